//! A corpus that has an index on each of its tables, as the running statement sees it.
//!
//! An index may turn out not to answer: it has another analyzer, is newer than the snapshot, or is
//! of a format that holds no model. Each question then gives `None`, or counts the tables.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
use pgrx::pg_sys::Oid;

use super::Index;
use super::subset::Subset;
use super::sweep::{Exactness, Reading, with_visible};
use crate::analysis::{Analyzer, Document};
use crate::error::Result;
use crate::index::{self, Entries, Row, Scope, View, Visible};
use crate::model::{Counter, Frequencies, Model};
use crate::pg::sys::heap::Heap;
use crate::pg::sys::memory::Context;
use crate::pg::sys::snapshot::Snapshot;
use crate::pg::sys::value::Kept;
use crate::pg::sys::{documents, fetch};
use crate::query::search::{self, Patterns, Search, Spelled};
use crate::query::{Counts, Query};

/// Reading a subset's model from an index takes about as long as counting one row in this many.
const ROWS_PER_COUNTED: u64 = 5;

pub struct IndexedCorpus {
    /// One for each table. The plan has checked the user's privileges on the tables.
    indexes: Vec<Oid>,
    pub analyzer: Rc<Analyzer>,
    reading: Reading,
    subset: Subset,
    /// By index: the subset's entries in the view that was last read.
    scopes: RefCell<HashMap<Oid, (View, Option<Scope>)>>,
}

/// What a question needs of an index.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Frequencies,
    /// Words, for a search.
    Words,
    Model,
}

impl IndexedCorpus {
    pub fn new(
        indexes: Vec<Oid>,
        analyzer: Rc<Analyzer>,
        reading: Reading,
        subset: Subset,
    ) -> Self {
        Self { indexes, analyzer, reading, subset, scopes: RefCell::default() }
    }

    pub fn index_count(&self) -> usize {
        self.indexes.len()
    }

    /// Gives `add` each index's answer to `ask`, if all have one.
    fn ask_each<T>(
        &self,
        needs: Needs,
        mut ask: impl FnMut(&mut Visible) -> index::Result<T>,
        add: impl FnMut(T),
    ) -> Option<()> {
        let ask = |scope: Option<Scope>, visible: &mut Visible| {
            scope.map_or(Ok(()), |scope| visible.narrow(scope)).and_then(|()| ask(visible))
        };
        self.ask_each_whole(needs, ask, add)
    }

    /// [`Self::ask_each`], but `ask` is given all the visible entries, and the subset's scope.
    fn ask_each_whole<T>(
        &self,
        needs: Needs,
        mut ask: impl FnMut(Option<Scope>, &mut Visible) -> index::Result<T>,
        mut add: impl FnMut(T),
    ) -> Option<()> {
        let exactness = match (&self.subset, needs) {
            (Subset::Listed(_), _) => Exactness::Never,
            (_, Needs::Model) => Exactness::Always,
            (_, Needs::Frequencies | Needs::Words) => self.reading.exactness,
        };
        Snapshot::with_active(|snapshot| {
            let choose = |planned: Index| {
                planned.or_twin(|index| {
                    index.has_terms_of(&self.analyzer)
                        && index.serves(snapshot)
                        && (needs == Needs::Frequencies || index.format().holds_a_model())
                        && (!matches!(self.subset, Subset::Passing(_))
                            || index.columns() == planned.columns())
                })
            };
            // None is asked unless all can answer.
            let chosen: Option<Vec<_>> =
                self.indexes.iter().map(|&id| Index::with(id, choose)).collect();
            for id in chosen? {
                add(Index::with(id, |index| {
                    index.count_scan();
                    with_visible(
                        index,
                        snapshot,
                        Reading { exactness, ..self.reading },
                        |visible, heap| ask(self.scope_in(index, heap, visible.entries)?, visible),
                    )
                }));
            }
            Some(())
        })
    }

    /// Gives `visit` each index's entries and the subset's scope, for as long as the indexes answer.
    pub fn each_index(
        &self,
        mut visit: impl FnMut(Entries, Option<&Scope>) -> index::Result<()>,
    ) -> Option<()> {
        self.ask_each_whole(
            Needs::Frequencies,
            |scope, all| visit(all.entries, scope.as_ref()),
            drop,
        )
    }

    /// Whether `index` is on the documents of one of its tables, and can tell the subset.
    pub fn covers(&self, index: Index) -> bool {
        let is_like = |own: Index| {
            own.table_id() == index.table_id()
                && own.has_key_of(index)
                && (!matches!(self.subset, Subset::Passing(_)) || own.columns() == index.columns())
        };
        self.indexes.contains(&index.id())
            || self.indexes.iter().any(|&id| Index::with(id, is_like))
    }

    /// The subset's entries, visible or not, in an index that it covers. `None` if that is all.
    pub fn scope_in(
        &self,
        index: Index,
        heap: Heap,
        entries: Entries,
    ) -> index::Result<Option<Scope>> {
        if matches!(self.subset, Subset::All) {
            return Ok(None);
        }
        let (mut scopes, view) = (self.scopes.borrow_mut(), entries.view);
        if !scopes.get(&index.id()).is_some_and(|(known, _)| known.is(view)) {
            scopes.insert(index.id(), (view.clone(), self.subset.scope(entries, heap)?));
        }
        Ok(scopes[&index.id()].1.clone())
    }

    pub fn frequencies(&self, terms: &[&[u8]]) -> Option<Frequencies> {
        let mut sum = Frequencies { doc_freqs: vec![0; terms.len()], ..Frequencies::default() };
        let add = |part: Frequencies| {
            sum.totals.docs += part.totals.docs;
            sum.totals.length += part.totals.length;
            sum.doc_freqs.iter_mut().zip(part.doc_freqs).for_each(|(sum, df)| *sum += df);
        };
        self.ask_each(Needs::Frequencies, |visible| visible.frequencies(terms), add)?;
        Some(sum)
    }

    /// As [`Visible::spellings`].
    pub fn spellings(&self, patterns: &Patterns, visit: &mut dyn FnMut(Spelled)) -> Option<()> {
        self.ask_each(Needs::Words, |visible| visible.spellings(patterns, visit), drop)
    }

    /// What `tfidf_doc_freq` gives for a search.
    pub fn docs_matching(&self, search: &Search) -> u64 {
        let mut sum = 0;
        if self
            .ask_each(Needs::Words, |visible| visible.count_matches(search), |part| sum += part)
            .is_none()
        {
            let mut reading = search::Reading::default();
            self.each_document(|doc| sum += u64::from(reading.passes(search, doc, None)));
        }
        sum
    }

    /// The sum of every term's df.
    pub fn postings(&self) -> Option<u64> {
        let mut sum = 0;
        self.ask_each(Needs::Model, |visible| visible.postings(), |part| sum += part)?;
        Some(sum)
    }

    /// As [`Visible::commonest`]. Several indexes could not number their terms without the model.
    pub fn commonest(&self, top: usize) -> Option<Vec<(u32, Vec<u8>)>> {
        let mut terms = None;
        if self.indexes.len() == 1 && matches!(self.subset, Subset::All) {
            self.ask_each(
                Needs::Model,
                |visible| visible.commonest(top),
                |found| terms = Some(found),
            )?;
        }
        terms
    }

    /// The model of every term, or `only` of one.
    pub fn read_model(&self, only: Option<&[u8]>) -> Option<Result<Kept>> {
        let memory = Context::current();
        let read = |visible: &mut Visible| visible.model(self.analyzer.spec(), only, memory);
        if self.indexes.len() == 1 {
            let mut model = None;
            self.ask_each(Needs::Model, read, |bytes| {
                model = Some(bytes.map(|bytes| Kept::new(&bytes)))
            })?;
            return model;
        }
        let (mut counter, mut outcome) = (Counter::new(memory), Ok(()));
        self.ask_each(Needs::Model, read, |bytes| {
            if outcome.is_ok() {
                outcome = bytes.and_then(|bytes| counter.add_model(&Model::open(&bytes)?));
            }
        })?;
        Some(outcome.and_then(|()| Ok(Kept::new(&counter.finish(memory)?))))
    }

    /// What `tfidf_agg` gives.
    pub fn whole(&self) -> Result<Kept> {
        self.count_few().or_else(|| self.read_model(None)).unwrap_or_else(|| self.count(None))
    }

    /// The model of a subset so small that its rows are quicker to fetch and count.
    fn count_few(&self) -> Option<Result<Kept>> {
        let is_on_column = |&id: &Oid| Index::with(id, |index| index.column() > 0);
        if matches!(self.subset, Subset::All) || !self.indexes.iter().all(is_on_column) {
            return None;
        }
        let (mut rows, mut all) = (0, 0);
        let sizes = |visible: &mut Visible| {
            Ok((visible.scope().map_or(0, Scope::count), visible.entries.view.info().entries))
        };
        self.ask_each(Needs::Frequencies, sizes, |part| {
            (rows, all) = (rows + part.0, all + part.1)
        })?;
        let mut tables = Vec::new();
        let list = |visible: &mut Visible| {
            visible.scope().map_or(Ok(Vec::new()), |scope| visible.entries.tids_of(scope))
        };
        (rows * ROWS_PER_COUNTED < all)
            .then(|| self.ask_each(Needs::Frequencies, list, |tids| tables.push(tids)))??;
        Some(self.counting(|counter| {
            for (&id, mut tids) in self.indexes.iter().zip(tables) {
                tids.sort_unstable();
                let mut add = |doc: &str| counter.add(Document::Text(&self.analyzer, doc));
                Snapshot::with_active(|snapshot| {
                    Index::with(id, |index| fetch::texts(*index, snapshot, &tids, &mut add))
                });
            }
        }))
    }

    /// What `tfidf_doc_freq` gives.
    pub fn docs_with(&self, query: &Query) -> u64 {
        let (terms, mut sum) = (query.keys(), 0);
        let count = |visible: &mut Visible| visible.count_with_all(&terms);
        if self.ask_each(Needs::Frequencies, count, |part| sum += part).is_none() {
            let mut counts = Counts::default();
            self.each_document(|doc| {
                sum += u64::from(query.is_in(Document::Text(&self.analyzer, doc), &mut counts))
            });
        }
        sum
    }

    /// The model of the tables' rows: of every term, or `only` of a query's.
    pub fn count(&self, only: Option<&Query>) -> Result<Kept> {
        let mut counts = Counts::default();
        self.counting(|counter| {
            self.each_document(|doc| match only {
                Some(query) => {
                    query.count_into(counter, Document::Text(&self.analyzer, doc), &mut counts)
                }
                None => counter.add(Document::Text(&self.analyzer, doc)),
            })
        })
    }

    fn counting(&self, fill: impl FnOnce(&mut Counter<Context>)) -> Result<Kept> {
        let mut counter = Counter::new(Context::current());
        counter.expect(Some(&self.analyzer))?;
        fill(&mut counter);
        Ok(Kept::new(&counter.finish(Context::current())?))
    }

    fn each_document(&self, mut visit: impl FnMut(&str)) {
        for &id in &self.indexes {
            Index::with(id, |index| {
                let filter = index.with_heap(|heap| self.subset.filter(heap));
                let mut visit_row = |tid, row: Row| {
                    let doc = row.doc.filter(|_| filter.admits(tid, row));
                    doc.into_iter().for_each(&mut visit);
                };
                Snapshot::with_active(|snapshot| {
                    documents::visible(*index, snapshot, &mut visit_row)
                });
            });
        }
    }
}
