//! `tfidf`, `tfidf_explain` and `tfidf_contains`. The planner has turned each call without a model
//! into one with a model.

use std::rc::Rc;

use super::cached::{Cached, Derived};
use super::call::{Call, DocType};
use super::model_argument::{ModelArgument, ModelRef};
use super::rows::Rows;
use crate::analysis::{Analyzer, Document, Query};
use crate::error::Result;
use crate::scoring::{Lookup, Scorer, Weigher, Weighting};

/// A query, looked up in a model.
pub struct Prepared {
    pub query: Query,
    pub doc_freqs: Vec<u64>,
    pub scorer: Scorer,
}

impl Prepared {
    /// With no analyzer, `term` is one term as written.
    pub fn new(
        term: &str,
        analyzer: Option<&Analyzer>,
        model: ModelRef,
        weighting: Weighting,
    ) -> Result<Self> {
        let query = Query::new(analyzer, term);
        let doc_freqs = query.terms().enumerate().map(|(step, term)| {
            crate::interrupt::check_every(step);
            Ok(model.find(&term)?.map_or(0, |found| found.df))
        });
        let doc_freqs = doc_freqs.collect::<Result<Vec<_>>>()?;
        let scorer = Scorer::new(&query, weighting, model.totals(), &doc_freqs);
        Ok(Self { query, doc_freqs, scorer })
    }
}

#[derive(Default)]
struct ForModel {
    prepared: Derived<(u64, Weighting), Prepared>,
    weigher: Derived<Weighting, Weigher>,
}

/// For `(term, doc, model, weighting)`.
#[derive(Default)]
struct Scoring {
    term: Cached<()>,
    model: ModelArgument<ForModel>,
    weighting: Cached<Weighting>,
    counts: Vec<u32>,
}

/// All that goes into one score.
struct Parts<'a> {
    prepared: &'a Prepared,
    docs: u64,
    counts: &'a [u32],
    length: u32,
    norm: f64,
}

enum Outcome<'a> {
    Null,
    NullDocument,
    Scored(Parts<'a>),
}

impl Scoring {
    /// The length is exact only if `explains`, or some count is not 0.
    #[inline(always)]
    fn run<'a>(
        &'a mut self,
        call: &'a Call,
        doc_type: DocType,
        explains: bool,
    ) -> Result<Outcome<'a>> {
        let weighting = self.weighting.weighting(call, 3)?;
        let Some((model, known)) = self.model.get(call, 2)?.filter(|_| call.datum(0).is_some())
        else {
            return Ok(Outcome::Null);
        };
        let Some(doc) = call.doc(1, doc_type) else {
            return Ok(Outcome::NullDocument);
        };
        let analyzer = if doc_type == DocType::Text { model.analyzer()? } else { None };
        let doc = doc.under(analyzer)?;
        let (_, term) = self.term.get(call, 0, || Ok(()))?;
        let prepare =
            || Prepared::new(call.text(0).unwrap_or_default(), analyzer, model, weighting);
        let prepared = known.prepared.get((term, weighting), prepare)?;
        let length = match explains {
            true => prepared.query.count(doc, &mut self.counts),
            false => prepared.query.count_matches(doc, &mut self.counts),
        };
        let mut norm = 1.0;
        if weighting.has_norm() && self.counts.iter().any(|&count| count > 0) {
            let weigher = known.weigher.get(weighting, || Ok(Weigher::new(weighting)))?;
            weigher.weigh(&model, doc)?;
            norm = weigher.norm();
        }
        Ok(Outcome::Scored(Parts {
            prepared,
            docs: model.totals().docs,
            counts: &self.counts,
            length,
            norm,
        }))
    }
}

#[inline(always)]
fn score(call: &Call, doc_type: DocType) -> Result<Option<f64>> {
    call.with_state(|scoring: &mut Scoring| {
        Ok(match scoring.run(call, doc_type, false)? {
            Outcome::Null => None,
            Outcome::NullDocument => Some(0.0),
            Outcome::Scored(parts) => {
                Some(parts.prepared.scorer.score(parts.counts, parts.length) / parts.norm)
            }
        })
    })
}

fn explain(call: &Call, doc_type: DocType) -> Result<pgrx::pg_sys::Datum> {
    let mut rows = Rows::new(call);
    call.with_state(|scoring: &mut Scoring| {
        let Outcome::Scored(Parts { prepared, docs, counts, length, norm }) =
            scoring.run(call, doc_type, true)?
        else {
            return Ok(());
        };
        let Prepared { query, doc_freqs, scorer } = prepared;
        let score = |i: usize| scorer.tf(counts[i], length) * scorer.idf(i) / norm;
        let mut terms: Vec<_> = query.terms().map(|term| term.bytes()).enumerate().collect();
        terms.sort_by(|a, b| score(b.0).total_cmp(&score(a.0)).then(a.1.cmp(b.1)));
        for (i, term) in terms {
            let (count, tf) = (u64::from(counts[i]), scorer.tf(counts[i], length));
            for _ in 0..query.repeats(i) {
                push_row!(
                    rows,
                    term,
                    count,
                    u64::from(length),
                    tf,
                    doc_freqs[i],
                    docs,
                    scorer.idf(i),
                    score(i)
                );
            }
        }
        Ok(())
    })?;
    rows.done()
}

sql_function! {
    fn tfidf_score(call) {
        score(call, DocType::Text)
    }
}

sql_function! {
    fn tfidf_score_array(call) {
        score(call, DocType::Array)
    }
}

sql_function! {
    fn tfidf_explain(call) {
        explain(call, DocType::Text)
    }
}

sql_function! {
    fn tfidf_explain_array(call) {
        explain(call, DocType::Array)
    }
}

/// For `(term, doc, analyzer)`.
#[derive(Default)]
pub struct Matcher {
    term: Cached<()>,
    analyzer: Cached<Rc<Analyzer>>,
    query: Derived<(u64, u64), Query>,
    counts: Vec<u32>,
}

impl Matcher {
    /// The three arguments start at `first`.
    #[inline]
    pub fn contains(&mut self, call: &Call, first: usize) -> Result<Option<bool>> {
        let (analyzer, generation) = self.analyzer.analyzer(call, first + 2)?;
        if call.datum(first).is_none() {
            return Ok(None);
        }
        let key = (self.term.get(call, first, || Ok(()))?.1, generation);
        let query = self
            .query
            .get(key, || Ok(Query::new(Some(analyzer), call.text(first).unwrap_or_default())))?;
        let doc = call.column(first + 1).unwrap_or_default();
        Ok(Some(query.is_in(Document::Text(analyzer, doc), &mut self.counts)))
    }
}

sql_function! {
    fn tfidf_contains(call) {
        call.with_state(|matcher: &mut Matcher| matcher.contains(call, 0))
    }
}
