//! What the planner puts in place of our aggregates, where indexes cover their corpus.
//!
//! Only a plan can call these, and that plan also holds the table's entry for the executor's check
//! of privileges. Where the indexes turn out not to answer, they count the tables themselves.

use std::rc::Rc;

use allocator_api2::vec::Vec;
use pgrx::pg_sys::Oid;

use super::arguments::parse_weighting;
use crate::analysis::Analyzer;
use crate::error::Result;
use crate::index::{Rows, Tid};
use crate::model::{self, Frequencies};
use crate::pg::index::corpus::IndexedCorpus;
use crate::pg::index::deferred::Deferred;
use crate::pg::index::subset::Subset;
use crate::pg::index::sweep::{Exactness, Reading};
use crate::pg::sys::call::Call;
use crate::pg::sys::memory::Context;
use crate::pg::sys::parameter::{
    Bytea, Compared, Internal, Passed, RelationArray, Seal, State, StoredSearch, Text,
};
use crate::pg::sys::value::Made;
use crate::pg::{analyzers, searches};
use crate::query::Query;

/// The words of [`Subset::write_listed`].
type Listed = Vec<[u64; 3], Context>;

fn parse_analyzer(analyzer: Text) -> Result<Rc<Analyzer>> {
    analyzers::analyzer(analyzer.get().unwrap_or(analyzers::DEFAULT))
}

fn corpus(
    analyzer: Rc<Analyzer>,
    indexes: RelationArray,
    exactness: Exactness,
    subset: &[u8],
) -> IndexedCorpus {
    IndexedCorpus::new(
        indexes.get(),
        analyzer,
        Reading { exactness, run: None },
        Subset::read(subset),
    )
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
        let analyzer = parse_analyzer(analyzer)?;
        if by_row == Some(true) || parse_weighting(weighting.get())?.has_norm() {
            return Ok(Made::new(&Deferred::write(
                &indexes.get(),
                &analyzer,
                Exactness::AsIndexed,
                &[],
            )));
        }
        let query = Query::new(Some(&analyzer), term.get().unwrap_or_default());
        let (corpus, terms) = (corpus(analyzer, indexes, Exactness::AsIndexed, &[]), query.keys());
        let Some(Frequencies { totals, doc_freqs }) = corpus.frequencies(&terms) else {
            return Ok(Made::new(corpus.count(Some(&query))?.value().contents()));
        };
        let (spec, doc_freqs) = (corpus.analyzer.spec(), terms.into_iter().zip(doc_freqs));
        Ok(Made::new(&model::excerpt(spec, totals, doc_freqs, Context::current())?))
    }

    /// For `tfidf_agg`. A subquery that gives no row gives no subset, and then no model.
    fn tfidf_internal_model(
        analyzer: Text,
        indexes: RelationArray,
        deferred: Option<bool>,
        subset: Bytea,
        _seal: Seal,
    ) -> Result<Option<Made>> {
        let Some(subset) = subset.bytes() else { return Ok(None) };
        let analyzer = parse_analyzer(analyzer)?;
        Ok(Some(match deferred {
            Some(true) => {
                Made::new(&Deferred::write(&indexes.get(), &analyzer, Exactness::Always, subset))
            }
            _ => Made::new(
                corpus(analyzer, indexes, Exactness::Always, subset).whole()?.value().contents(),
            ),
        }))
    }

    /// For `tfidf_doc_freq`.
    fn tfidf_internal_docs_with(
        term: Text,
        analyzer: Text,
        indexes: RelationArray,
        _seal: Seal,
    ) -> Result<u64> {
        let corpus = corpus(parse_analyzer(analyzer)?, indexes, Exactness::Always, &[]);
        Ok(corpus.docs_with(&Query::new(Some(&corpus.analyzer), term.get().unwrap_or_default())))
    }

    fn tfidf_internal_search_docs(
        query: StoredSearch,
        indexes: RelationArray,
        _seal: Seal,
    ) -> Result<u64> {
        let search = query.bytes().map(searches::search).transpose()?;
        Ok(search.map_or(0, |search| {
            corpus(search.analyzer.clone(), indexes, Exactness::Always, &[]).docs_matching(&search)
        }))
    }

    /// A marker, which runs only if the planner has not seen it.
    fn tfidf_internal_fixed(query: Passed) -> Result<Passed> {
        Ok(query)
    }

    /// Tells the planner that a model goes straight to one of our functions, and so may be deferred.
    fn tfidf_internal_deferrable(model: Passed, _seal: Seal) -> Result<Passed> {
        Ok(model)
    }

    /// The subset of the rows whose included columns pass a test.
    fn tfidf_internal_passing(test: Bytea, _seal: Seal, operands: Compared) -> Result<Made> {
        let test =
            serde_json::from_slice(test.bytes().unwrap_or_default()).expect("the plan wrote it");
        Ok(Made::new(&Subset::write_passing(&test, &operands.0)))
    }

    /// The steps of `tfidf_internal_rows`, whose result is the subset of the rows that it is given.
    /// Its indexes are there for the planner, which may find that they can tell those rows.
    fn tfidf_internal_add_row(
        state: State<Listed>,
        tableoid: Option<Oid>,
        ctid: Option<Tid>,
        _indexes: RelationArray,
        _seal: Seal,
    ) -> Result<Internal> {
        let words = state.get_or_make(Listed::new_in);
        if let Some((table, tid)) = tableoid.map(|table| u64::from(table.to_u32())).zip(ctid) {
            let last = words
                .last_mut()
                .filter(|last| last[0] == table)
                .and_then(|last| last.last_chunk_mut());
            if let Some([number, word]) = Rows::extend(last, tid) {
                words.push([table, number, word]);
            }
        }
        Ok(state.result())
    }

    fn tfidf_internal_combine_rows(state: State<Listed>, other: State<Listed>) -> Result<Internal> {
        state
            .get_or_make(Listed::new_in)
            .extend(other.get().into_iter().flatten().map(|word| *word));
        Ok(state.result())
    }

    /// The final function, and the serial function too.
    fn tfidf_internal_finish_rows(state: State<Listed>) -> Result<Made> {
        Ok(Made::new(&Subset::write_listed(state.get().map_or(&[], |words| words))))
    }

    fn tfidf_internal_deserialize_rows(
        call: &Call,
        subset: Bytea,
        _seal: Seal,
    ) -> Result<Internal> {
        let mut words = Listed::new_in(Context::current());
        words.extend(Subset::words(subset.bytes().unwrap_or_default()));
        Ok(State::passing(call, words).result())
    }
);
