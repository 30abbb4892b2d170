//! What the planner puts in place of our aggregates, where indexes cover their corpus.
//!
//! Only a plan can call these, and that plan also holds the table's entry for the executor's check
//! of privileges. Where the indexes turn out not to answer, they count the tables themselves.

use super::arguments::parse_weighting;
use crate::error::Result;
use crate::model::{self, Frequencies};
use crate::pg::analyzers;
use crate::pg::index::corpus::{IndexedCorpus, Reading};
use crate::pg::index::deferred::Deferred;
use crate::pg::sys::memory::Context;
use crate::pg::sys::parameter::{Passed, RelationArray, Seal, Text};
use crate::pg::sys::value::Made;
use crate::query::Query;

fn corpus(analyzer: Text, indexes: RelationArray, may_be_rough: bool) -> Result<IndexedCorpus> {
    let analyzer = analyzers::analyzer(analyzer.get().unwrap_or(analyzers::DEFAULT))?;
    Ok(IndexedCorpus {
        indexes: indexes.get(),
        analyzer,
        reading: Reading { may_be_rough, run: None },
    })
}

sql_functions!(
    /// For a score with no model written, which `exact = off` may make rough. With `by_row`, the
    /// term and the weighting are not known yet, and the model is a deferred one.
    fn tfidf_internal_statistics(
        term: Text,
        analyzer: Text,
        weighting: Text,
        indexes: RelationArray,
        by_row: Option<bool>,
        _seal: Seal,
    ) -> Result<Made> {
        let corpus = corpus(analyzer, indexes, true)?;
        if by_row == Some(true) || parse_weighting(weighting.get())?.has_norm() {
            return Ok(Made::new(&Deferred::write(&corpus)));
        }
        let query = Query::new(Some(&corpus.analyzer), term.get().unwrap_or_default());
        let terms = query.keys();
        let Some(Frequencies { totals, doc_freqs }) = corpus.frequencies(&terms) else {
            return Ok(Made::new(corpus.count(Some(&query))?.value().contents()));
        };
        let (spec, doc_freqs) = (corpus.analyzer.spec(), terms.into_iter().zip(doc_freqs));
        Ok(Made::new(&model::excerpt(spec, totals, doc_freqs, Context::current())?))
    }

    /// For `tfidf_agg`.
    fn tfidf_internal_model(
        analyzer: Text,
        indexes: RelationArray,
        deferred: Option<bool>,
        _seal: Seal,
    ) -> Result<Made> {
        let corpus = corpus(analyzer, indexes, false)?;
        Ok(match deferred {
            Some(true) => Made::new(&Deferred::write(&corpus)),
            _ => Made::new(corpus.whole()?.value().contents()),
        })
    }

    /// For `tfidf_doc_freq`.
    fn tfidf_internal_docs_with(
        term: Text,
        analyzer: Text,
        indexes: RelationArray,
        _seal: Seal,
    ) -> Result<u64> {
        let corpus = corpus(analyzer, indexes, false)?;
        Ok(corpus.docs_with(&Query::new(Some(&corpus.analyzer), term.get().unwrap_or_default())))
    }

    /// Tells the planner that a model goes straight to one of our functions, and so may be deferred.
    fn tfidf_internal_deferrable(model: Passed, _seal: Seal) -> Result<Passed> {
        Ok(model)
    }
);
