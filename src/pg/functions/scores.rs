//! `tfidf`, `tfidf_explain` and `tfidf_contains`.

use super::arguments::{AnalyzerArgument, DocArgument, TermArgument, WeightingArgument};
use super::cached::{Derived, Watch};
use super::model_argument::{ModelArgument, ModelRef};
use crate::analysis::Document;
use crate::error::Result;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{DocText, StoredModel, Text, TextArray};
use crate::pg::sys::rows::Rows;
use crate::query::{Counts, Prepared, Query, Share};
use crate::scoring::Weighting;

#[derive(Default)]
struct Scoring {
    term: Watch,
    model: ModelArgument<Derived<(u64, Weighting), Prepared>>,
    weighting: WeightingArgument,
}

/// Gives `work` the query, its model and the document. The result is `None` if the score is NULL,
/// and the default for a NULL document.
#[inline(always)]
fn with_query<'a, D: DocArgument<'a>, R: Default>(
    call: &Call,
    (term, doc, model, weighting): (Text, D, StoredModel, Text),
    work: impl FnOnce(&mut Prepared, &ModelRef, Document) -> Result<R>,
) -> Result<Option<R>> {
    call.with_state(|state: &mut Scoring| {
        let weighting = state.weighting.get(weighting)?;
        if term.is_null() {
            return Ok(None);
        }
        let key = (state.term.generation(*term), weighting);
        state.model.with(
            model,
            #[inline(always)]
            |model, known| {
                let Some(doc) = doc.doc() else {
                    return Ok(R::default());
                };
                let analyzer = if D::IS_TEXT { model.analyzer()?.map(AsRef::as_ref) } else { None };
                let doc = doc.under(analyzer)?;
                let prepare = |earlier: Option<((u64, Weighting), Prepared)>| {
                    let query = Query::new(analyzer, term.get().unwrap_or_default());
                    let mut prepared = model.prepare(query, weighting)?;
                    if let Some((_, earlier)) = earlier.filter(|((_, then), _)| *then == weighting)
                    {
                        prepared.follow(earlier);
                    }
                    Ok(prepared)
                };
                work(known.renew(key, prepare)?, &model, doc)
            },
        )
    })
}

#[inline(always)]
fn score<'a>(
    call: &Call,
    arguments: (Text, impl DocArgument<'a>, StoredModel, Text),
) -> Result<Option<f64>> {
    with_query(
        call,
        arguments,
        #[inline(always)]
        |prepared, model, doc| prepared.score(model, doc),
    )
}

fn explain<'a>(
    call: &Call,
    mut rows: Rows,
    arguments: (Text, impl DocArgument<'a>, StoredModel, Text),
) -> Result<()> {
    with_query(call, arguments, |prepared, model, doc| {
        for Share { term, count, length, tf, df, docs, idf, score } in
            prepared.explain(model, doc)?.shares()
        {
            push_row!(rows, term, u64::from(count), u64::from(length), tf, df, docs, idf, score);
        }
        Ok(())
    })
    .map(drop)
}

/// The state of a function that asks whether a document has every term of a query.
#[derive(Default)]
pub struct Matcher {
    term: TermArgument,
    analyzer: AnalyzerArgument,
    counts: Counts,
}

impl Matcher {
    #[inline]
    pub fn contains(&mut self, term: Text, doc: Text, analyzer: Text) -> Result<Option<bool>> {
        let (analyzer, generation) = self.analyzer.get(analyzer)?;
        if term.is_null() {
            return Ok(None);
        }
        let query = self.term.get(term, Some(analyzer), generation)?;
        let doc = Document::Text(analyzer, doc.scanned().unwrap_or_default());
        Ok(Some(query.is_in(doc, &mut self.counts)))
    }
}

sql_functions!(
    fn tfidf_score(
        call: &Call,
        term: Text,
        doc: DocText,
        model: StoredModel,
        weighting: Text,
    ) -> Result<Option<f64>> {
        score(call, (term, doc, model, weighting))
    }

    fn tfidf_score_array(
        call: &Call,
        term: Text,
        doc: TextArray,
        model: StoredModel,
        weighting: Text,
    ) -> Result<Option<f64>> {
        score(call, (term, doc, model, weighting))
    }

    fn tfidf_explain(
        call: &Call,
        rows: Rows,
        term: Text,
        doc: DocText,
        model: StoredModel,
        weighting: Text,
    ) -> Result<()> {
        explain(call, rows, (term, doc, model, weighting))
    }

    fn tfidf_explain_array(
        call: &Call,
        rows: Rows,
        term: Text,
        doc: TextArray,
        model: StoredModel,
        weighting: Text,
    ) -> Result<()> {
        explain(call, rows, (term, doc, model, weighting))
    }

    fn tfidf_contains(
        call: &Call,
        term: Text,
        doc: DocText,
        analyzer: Text,
    ) -> Result<Option<bool>> {
        call.with_state(|matcher: &mut Matcher| matcher.contains(term, doc, analyzer))
    }
);
