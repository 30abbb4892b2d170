//! A corpus that has an index on each of its tables, as the running statement sees it.
//!
//! An index may turn out not to answer: it has another analyzer, is newer than the snapshot, or is
//! of a format that holds no model. Each question then gives `None`, or counts the tables.

use std::rc::Rc;

use pgrx::pg_sys::Oid;

use super::Index;
pub use super::sweep::Reading;
use super::sweep::with_visible;
use crate::analysis::{Analyzer, Document};
use crate::error::Result;
use crate::index::{self, Visible};
use crate::model::{Counter, Frequencies, Model};
use crate::pg::sys::documents;
use crate::pg::sys::memory::Context;
use crate::pg::sys::snapshot::Snapshot;
use crate::pg::sys::value::Kept;
use crate::query::Query;

pub struct IndexedCorpus {
    /// One for each table. The plan has checked the user's privileges on the tables.
    pub indexes: Vec<Oid>,
    pub analyzer: Rc<Analyzer>,
    pub reading: Reading,
}

/// What a question needs of an index.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Frequencies,
    Model,
}

impl IndexedCorpus {
    /// Gives `add` each index's answer to `ask`, for as long as they have one.
    fn ask_each<T>(
        &self,
        needs: Needs,
        ask: impl Fn(&mut Visible) -> index::Result<T>,
        mut add: impl FnMut(T),
    ) -> Option<()> {
        let may_be_rough = self.reading.may_be_rough && needs == Needs::Frequencies;
        Snapshot::with_active(|snapshot| {
            let answers = |index: Index| {
                index.has_terms_of(&self.analyzer)
                    && index.serves(snapshot)
                    && (needs == Needs::Frequencies || index.format().holds_a_model())
            };
            self.indexes.iter().try_for_each(|&id| {
                add(Index::with(Index::with(id, |index| index.or_twin(answers))?, |index| {
                    index.count_scan();
                    with_visible(index, snapshot, Reading { may_be_rough, ..self.reading }, &ask)
                }));
                Some(())
            })
        })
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

    /// The sum of every term's df.
    pub fn postings(&self) -> Option<u64> {
        let mut sum = 0;
        self.ask_each(Needs::Model, |visible| visible.postings(), |part| sum += part)?;
        Some(sum)
    }

    /// As [`Visible::commonest`]. Several indexes could not number their terms without the model.
    pub fn commonest(&self, top: usize) -> Option<Vec<(u32, Vec<u8>)>> {
        let mut terms = None;
        if self.indexes.len() == 1 {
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
        self.read_model(None).unwrap_or_else(|| self.count(None))
    }

    /// What `tfidf_doc_freq` gives.
    pub fn docs_with(&self, query: &Query) -> u64 {
        let (terms, mut sum) = (query.keys(), 0);
        let count = |visible: &mut Visible| visible.count_with_all(&terms);
        if self.ask_each(Needs::Frequencies, count, |part| sum += part).is_none() {
            let mut counts = Vec::new();
            sum = 0;
            self.each_document(|doc| sum += u64::from(query.is_in(doc, &mut counts)));
        }
        sum
    }

    /// The model of the tables' rows: of every term, or `only` of a query's.
    pub fn count(&self, only: Option<&Query>) -> Result<Kept> {
        let (mut counter, mut counts) = (Counter::new(Context::current()), Vec::new());
        counter.expect(Some(&self.analyzer))?;
        self.each_document(|doc| match only {
            Some(query) => query.count_into(&mut counter, doc, &mut counts),
            None => counter.add(doc),
        });
        Ok(Kept::new(&counter.finish(Context::current())?))
    }

    fn each_document(&self, mut visit: impl FnMut(Document)) {
        let mut visit_row = |_, doc: Option<&str>| {
            doc.into_iter().for_each(|doc| visit(Document::Text(&self.analyzer, doc)))
        };
        for &id in &self.indexes {
            Snapshot::with_active(|snapshot| {
                Index::with(id, |index| documents::visible(*index, snapshot, &mut visit_row))
            });
        }
    }
}
