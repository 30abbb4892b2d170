//! The model that the planner gives a call in place of an aggregate, where indexes cover its corpus.
//!
//! The function takes an `internal`, so only a plan can call it, and that plan also holds the
//! table's entry for the executor's check of privileges. Where the indexes turn out not to answer,
//! it counts the tables itself.

use std::rc::Rc;

use pgrx::pg_sys::{self, Datum, Oid, Snapshot};

use super::heap::Heap;
use super::relation::Index;
use super::{rows, sweep};
use crate::analysis::{Analyzer, Document, Query};
use crate::error::Result;
use crate::model::{self, Counter, Model, Totals};
use crate::pg::cached::{Cached, Derived, Kept};
use crate::pg::call::Call;
use crate::pg::memory::{self, Context};
use crate::scoring::Weighting;

/// Looking one query up in an index takes about as long as counting this many rows.
const ROWS_PER_LOOKUP: u64 = 16;
/// Fewer look-ups than this are never worth a count.
const FEW_LOOKUPS: u64 = 10_000;

/// One index for each table of a corpus.
struct Corpus {
    indexes: Vec<Oid>,
    snapshot: Snapshot,
}

impl Corpus {
    /// # Safety
    /// `indexes` is a `regclass[]` of one dimension and no NULLs, whose tables the plan has locked.
    unsafe fn new(indexes: Datum) -> Self {
        // SAFETY: such an array has its bounds after its header, and then its elements. A
        // statement runs with its own snapshot active.
        unsafe {
            let array =
                pg_sys::pg_detoast_datum(indexes.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
            let bounds = array.add(1).cast::<i32>();
            let indexes =
                std::slice::from_raw_parts(bounds.add(2).cast(), *bounds as usize).to_vec();
            Self { indexes, snapshot: pg_sys::GetActiveSnapshot() }
        }
    }

    /// Gives `visit` each index and its table, until it returns `None`.
    fn each(&self, mut visit: impl FnMut(Index, Heap) -> Option<()>) -> Option<()> {
        self.indexes.iter().try_for_each(|&id| {
            Index::with(id, |index| Heap::with(index.catalog().indrelid, |heap| visit(index, heap)))
        })
    }

    /// The totals and the query's document frequencies, if every index can give them.
    fn look_up(&self, analyzer: &Analyzer, query: &Query) -> Option<(Totals, Vec<u64>)> {
        let terms: Vec<_> = query.terms().map(|term| term.bytes()).collect();
        let (mut totals, mut doc_freqs) = (Totals::default(), vec![0; terms.len()]);
        self.each(|index, heap| {
            // SAFETY: the snapshot is the running statement's.
            let part = unsafe {
                let answers =
                    |index: Index| index.has_terms_of(analyzer) && index.serves(self.snapshot);
                Index::with(index.or_twin(answers)?, |index| {
                    index.count_scan();
                    Some(sweep::statistics(index, heap, self.snapshot, &terms))
                })?
            };
            totals.docs += part.docs;
            totals.length += part.total_length;
            doc_freqs.iter_mut().zip(part.doc_freqs).for_each(|(sum, df)| *sum += df);
            Some(())
        })?;
        Some((totals, doc_freqs))
    }

    /// The model of the tables' rows: of every term, or `only` of a query's.
    fn count(&self, analyzer: &Analyzer, only: Option<&Query>) -> Result<Kept> {
        let (mut counter, mut counts) = (Counter::new(Context::current()), Vec::new());
        counter.expect(Some(analyzer))?;
        self.each(|index, heap| {
            let mut add = |_, value: rows::Value| match (value.text(), only) {
                (Some(doc), Some(query)) => {
                    counter.add_only(query, Document::Text(analyzer, doc), &mut counts)
                }
                (Some(doc), None) => counter.add(Document::Text(analyzer, doc)),
                (None, _) => {}
            };
            // SAFETY: the snapshot is the running statement's.
            unsafe { rows::visible(heap, index, self.snapshot, &mut add) };
            Some(())
        });
        Ok(Kept::new(&counter.finish(Context::current())?))
    }
}

/// For `(term, analyzer, weighting, indexes, by_row)`. The analyzer and the indexes never change.
#[derive(Default)]
struct Reading {
    term: Cached<()>,
    analyzer: Cached<Rc<Analyzer>>,
    weighting: Cached<Weighting>,
    excerpt: Derived<u64, Kept>,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    /// Of one query in one index.
    lookups: u64,
    /// N, at the last look-up.
    docs: u64,
    whole: Derived<(), Kept>,
}

impl Drop for Reading {
    fn drop(&mut self) {
        sweep::trim();
    }
}

impl Reading {
    fn model(&mut self, call: &Call, indexes: Datum) -> Result<Datum> {
        // SAFETY: the planner made the argument.
        let corpus = || unsafe { Corpus::new(indexes) };
        let (analyzer, _) = self.analyzer.analyzer(call, 1)?;
        // A call for each row may as well have the whole model, but an InitPlan would copy it.
        let is_spent = call.flag(4) == Some(true) && !self.counts.is_worth_looking_up();
        if self.weighting.weighting(call, 2)?.has_norm() || is_spent {
            return Ok(self.counts.whole.get((), || corpus().count(analyzer, None))?.datum());
        }
        let (_, term) = self.term.get(call, 0, || Ok(()))?;
        let excerpt = self.excerpt.get(term, || {
            let query = Query::new(Some(analyzer), call.text(0).unwrap_or_default());
            self.counts.excerpt(&corpus(), analyzer, &query)
        })?;
        Ok(excerpt.datum())
    }
}

impl Counts {
    /// True until there have been so many queries that counting everything is quicker.
    fn is_worth_looking_up(&self) -> bool {
        self.lookups <= FEW_LOOKUPS.max(self.docs / ROWS_PER_LOOKUP)
    }

    fn excerpt(&mut self, corpus: &Corpus, analyzer: &Analyzer, query: &Query) -> Result<Kept> {
        let is_first = self.lookups == 0;
        let found = self.is_worth_looking_up().then(|| corpus.look_up(analyzer, query));
        self.lookups += corpus.indexes.len() as u64;
        let (totals, doc_freqs) = match found.flatten() {
            Some(found) => found,
            None if is_first => return corpus.count(analyzer, Some(query)),
            None => {
                let whole = self.whole.get((), || corpus.count(analyzer, None))?;
                // SAFETY: this is a plain varlena, kept while it is read.
                let whole = Model::open(unsafe { memory::contents(whole.datum()) })?;
                let df = |term| Ok(whole.find(term)?.map_or(0, |found| found.df));
                (whole.totals(), query.terms().map(|term| df(term.bytes())).collect::<Result<_>>()?)
            }
        };
        self.docs = totals.docs;
        let doc_freqs = query.terms().map(|term| term.bytes()).zip(doc_freqs);
        Ok(Kept::new(&model::excerpt(analyzer.spec(), totals, doc_freqs, Context::current())?))
    }
}

sql_function! {
    fn tfidf_internal_statistics(call) {
        let read = |indexes| call.with_state(|reading: &mut Reading| reading.model(call, indexes));
        call.datum(3).map(read).transpose()
    }
}
