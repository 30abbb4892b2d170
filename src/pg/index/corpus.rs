//! A corpus that has an index on each of its tables, as the running statement sees it.

use std::rc::Rc;

use pgrx::pg_sys::Oid;

use super::{Index, sweep};
use crate::analysis::{Analyzer, Document, Query};
use crate::error::Result;
use crate::model::{Counter, Totals};
use crate::pg::sys::documents;
use crate::pg::sys::memory::Context;
use crate::pg::sys::snapshot::Snapshot;
use crate::pg::sys::value::Kept;

/// All that scoring one query without a norm needs of a corpus.
#[derive(Clone)]
pub struct Frequencies {
    pub totals: Totals,
    /// Of each of the query's terms.
    pub doc_freqs: Vec<u64>,
}

pub struct IndexedCorpus {
    /// One for each table. The plan has checked the user's privileges on the tables.
    pub indexes: Vec<Oid>,
    pub analyzer: Rc<Analyzer>,
}

impl IndexedCorpus {
    /// `None` if some index turns out to have another analyzer, or to be newer than the snapshot.
    pub fn look_up(&self, query: &Query) -> Option<Frequencies> {
        let terms: Vec<_> = query.terms().map(|term| term.bytes()).collect();
        let mut sum = Frequencies { totals: Totals::default(), doc_freqs: vec![0; terms.len()] };
        for &id in &self.indexes {
            let part = Snapshot::with_active(|snapshot| {
                let answers =
                    |index: Index| index.has_terms_of(&self.analyzer) && index.serves(snapshot);
                Some(Index::with(Index::with(id, |index| index.or_twin(answers))?, |index| {
                    index.count_scan();
                    sweep::statistics(index, snapshot, &terms)
                }))
            })?;
            sum.totals.docs += part.docs;
            sum.totals.length += part.total_length;
            sum.doc_freqs.iter_mut().zip(part.doc_freqs).for_each(|(sum, df)| *sum += df);
        }
        Some(sum)
    }

    /// The model of the tables' rows: of every term, or `only` of a query's.
    pub fn count(&self, only: Option<&Query>) -> Result<Kept> {
        let (mut counter, mut counts) = (Counter::new(Context::current()), Vec::new());
        counter.expect(Some(&self.analyzer))?;
        let mut add =
            |_, doc: Option<&str>| match (doc.map(|doc| Document::Text(&self.analyzer, doc)), only)
            {
                (Some(doc), Some(query)) => counter.add_only(query, doc, &mut counts),
                (Some(doc), None) => counter.add(doc),
                (None, _) => {}
            };
        for &id in &self.indexes {
            Snapshot::with_active(|snapshot| {
                Index::with(id, |index| documents::visible(*index, snapshot, &mut add))
            });
        }
        Ok(Kept::new(&counter.finish(Context::current())?))
    }
}
