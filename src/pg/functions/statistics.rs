//! The model that the planner gives a call in place of an aggregate, where indexes cover its corpus.
//!
//! Only a plan can call this, and that plan also holds the table's entry for the executor's check
//! of privileges. Where the indexes turn out not to answer, it counts the tables itself.

use super::arguments::parse_weighting;
use crate::analysis::Query;
use crate::error::Result;
use crate::model;
use crate::pg::analyzers;
use crate::pg::index::corpus::{Frequencies, IndexedCorpus};
use crate::pg::index::deferred::Deferred;
use crate::pg::sys::memory::Context;
use crate::pg::sys::parameter::{RelationArray, Seal, Text};
use crate::pg::sys::value::Made;

sql_functions!(
    /// With `by_row`, the term and the weighting are not known yet, and the model is a deferred one.
    fn tfidf_internal_statistics(
        term: Text,
        analyzer: Text,
        weighting: Text,
        indexes: RelationArray,
        by_row: Option<bool>,
        _seal: Seal,
    ) -> Result<Made> {
        let analyzer = analyzers::analyzer(analyzer.get().unwrap_or(analyzers::DEFAULT))?;
        let corpus = IndexedCorpus { indexes: indexes.get(), analyzer };
        if by_row == Some(true) {
            return Ok(Made::new(&Deferred::write(&corpus)));
        }
        let query = Query::new(Some(&corpus.analyzer), term.get().unwrap_or_default());
        let only = (!parse_weighting(weighting.get())?.has_norm()).then_some(&query);
        let Some(Frequencies { totals, doc_freqs }) = only.and_then(|query| corpus.look_up(query))
        else {
            return Ok(Made::new(corpus.count(only)?.value().contents()));
        };
        let doc_freqs = query.terms().map(|term| term.bytes()).zip(doc_freqs);
        Ok(Made::new(&model::excerpt(
            corpus.analyzer.spec(),
            totals,
            doc_freqs,
            Context::current(),
        )?))
    }
);
