//! `tfidf`, `tfidf_explain` and `tfidf_contains`.

use super::arguments::{AnalyzerArgument, DocArgument, TermArgument, WeightingArgument};
use super::cached::{Derived, Watch};
use super::scoring_model::{Prepared, ScoringModelArgument};
use crate::analysis::{Document, Query};
use crate::budget::Footprint;
use crate::error::Result;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{StoredModel, Text, TextArray};
use crate::pg::sys::rows::Rows;
use crate::scoring::{Weigher, Weighting};

#[derive(Default)]
struct ForModel {
    prepared: Derived<(u64, Weighting), Prepared>,
    weigher: Derived<Weighting, Weigher>,
}

impl Footprint for ForModel {
    #[inline]
    fn bytes(&self) -> usize {
        self.prepared.bytes() + self.weigher.bytes()
    }
}

#[derive(Default)]
struct Scoring {
    term: Watch,
    model: ScoringModelArgument<ForModel>,
    weighting: WeightingArgument,
    counts: Vec<u32>,
}

/// All that goes into one score.
struct Parts<'a> {
    prepared: &'a Prepared,
    counts: &'a [u32],
    length: u32,
    norm: f64,
}

/// Gives `with` the parts of the score, or `None` for a NULL document. The result is `None` if the
/// score is NULL. The length is exact only if `EXPLAINS`, or some count is not 0.
#[inline(always)]
fn with_parts<'a, const EXPLAINS: bool, D: DocArgument<'a>, R>(
    call: &Call,
    (term, doc, model, weighting): (Text, D, StoredModel, Text),
    with: impl FnOnce(Option<Parts>) -> R,
) -> Result<Option<R>> {
    call.with_state(|state: &mut Scoring| {
        let (weighting, counts) = (state.weighting.get(weighting)?, &mut state.counts);
        if term.is_null() {
            return Ok(None);
        }
        let key = (state.term.generation(*term), weighting);
        state.model.with(model, |model, known| {
            let Some(doc) = doc.doc() else {
                return Ok(with(None));
            };
            let analyzer = if D::IS_TEXT { model.analyzer()?.map(AsRef::as_ref) } else { None };
            let doc = doc.under(analyzer)?;
            let prepare =
                || model.prepare(Query::new(analyzer, term.get().unwrap_or_default()), weighting);
            let prepared = known.prepared.get(key, prepare)?;
            let length = match EXPLAINS {
                true => prepared.query.count(doc, counts),
                false => prepared.query.count_matches(doc, counts),
            };
            let mut norm = 1.0;
            if weighting.has_norm() && counts.iter().any(|&count| count > 0) {
                let weigher = known.weigher.get(weighting, || Ok(Weigher::new(weighting)))?;
                model.weigh(weigher, doc)?;
                norm = weigher.norm();
            }
            Ok(with(Some(Parts { prepared, counts, length, norm })))
        })
    })
}

#[inline(always)]
fn score<'a>(
    call: &Call,
    arguments: (Text, impl DocArgument<'a>, StoredModel, Text),
) -> Result<Option<f64>> {
    with_parts::<false, _, _>(call, arguments, |parts| {
        parts.map_or(0.0, |parts| {
            parts.prepared.scorer.score(parts.counts, parts.length) / parts.norm
        })
    })
}

fn explain<'a>(
    call: &Call,
    mut rows: Rows,
    arguments: (Text, impl DocArgument<'a>, StoredModel, Text),
) -> Result<()> {
    let list = |parts: Option<Parts>| {
        let Some(Parts { prepared: Prepared { query, frequencies, scorer }, counts, length, norm }) =
            parts
        else {
            return;
        };
        let score = |i: usize| scorer.tf(counts[i], length) * scorer.idf(i) / norm;
        let mut terms: Vec<_> = query.terms().map(|term| term.bytes()).enumerate().collect();
        terms.sort_by(|a, b| score(b.0).total_cmp(&score(a.0)).then(a.1.cmp(b.1)));
        for (i, term) in terms {
            let (count, tf) = (u64::from(counts[i]), scorer.tf(counts[i], length));
            let (df, docs) = (frequencies.doc_freqs[i], frequencies.totals.docs);
            for _ in 0..query.repeats(i) {
                push_row!(
                    rows,
                    term,
                    count,
                    u64::from(length),
                    tf,
                    df,
                    docs,
                    scorer.idf(i),
                    score(i)
                );
            }
        }
    };
    with_parts::<true, _, _>(call, arguments, list).map(drop)
}

/// The state of a function that asks whether a document has every term of a query.
#[derive(Default)]
pub struct Matcher {
    term: TermArgument,
    analyzer: AnalyzerArgument,
    counts: Vec<u32>,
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
        doc: Text,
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
        doc: Text,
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

    fn tfidf_contains(call: &Call, term: Text, doc: Text, analyzer: Text) -> Result<Option<bool>> {
        call.with_state(|matcher: &mut Matcher| matcher.contains(term, doc, analyzer))
    }
);
