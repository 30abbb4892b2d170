//! `ORDER BY doc <@~> request`: the form that the planner gives `ORDER BY tfidf(…) DESC`.
//!
//! A request has the type `internal`, which only a plan can hold.

use std::cell::RefCell;
use std::rc::Rc;

use crate::analysis::{Analyzer, Document, Query};
use crate::error::{Error, Result};
use crate::model::{Model, Totals};
use crate::pg::analyzers;
use crate::pg::functions::arguments::WeightingArgument;
use crate::pg::functions::scoring_model::{Prepared, ScoringModel, ScoringModelArgument};
use crate::pg::index::Index;
use crate::pg::index::corpus::Frequencies;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Internal, Lent, Loan, Seal, StoredModel, Text};
use crate::scoring::{Weigher, Weighting};

pub struct Request {
    pub prepared: Prepared,
    /// How many rows the plan is likely to read.
    pub expected: usize,
    analyzer: Rc<Analyzer>,
    /// Under a norm, which no index can rank by: the whole model, and what works the norm out.
    norm: Option<(Vec<u8>, RefCell<Weigher>)>,
}

impl Request {
    fn new(term: &str, model: ScoringModel, weighting: Weighting, expected: usize) -> Result<Self> {
        let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?.clone();
        let prepared = model.prepare(Query::new(Some(&analyzer), term), weighting)?;
        let norm = || Ok((model.whole()?.bytes().to_vec(), Weigher::new(weighting).into()));
        Ok(Self {
            prepared,
            expected,
            analyzer,
            norm: weighting.has_norm().then(norm).transpose()?,
        })
    }

    /// For where all scores are NULL, and any order will do.
    fn indifferent(expected: usize) -> Result<Self> {
        let analyzer = analyzers::analyzer(analyzers::DEFAULT)?;
        let nothing = Frequencies { totals: Totals::default(), doc_freqs: Vec::new() };
        let prepared = Prepared::new(Query::new(Some(&analyzer), ""), nothing, Weighting::CLASSIC);
        Ok(Self { prepared, expected, analyzer, norm: None })
    }

    /// The terms that add to a score.
    pub fn weighty_terms(&self) -> Vec<&[u8]> {
        let Prepared { query, scorer, .. } = &self.prepared;
        let terms = query.terms().enumerate();
        terms.filter(|(at, _)| scorer.idf(*at) > 0.0).map(|(_, term)| term.bytes()).collect()
    }

    /// Whether `index` can rank by this.
    pub fn suits(&self, index: Index) -> bool {
        self.norm.is_none() && index.has_terms_of(&self.analyzer) || self.weighty_terms().is_empty()
    }

    /// What `tfidf` gives `doc`, or 0 in place of NULL.
    pub fn score(&self, doc: Option<&str>, counts: &mut Vec<u32>) -> Result<f64> {
        let doc = Document::Text(&self.analyzer, doc.unwrap_or_default());
        let length = self.prepared.query.count_matches(doc, counts);
        let score = self.prepared.scorer.score(counts, length);
        let Some((model, weigher)) = self.norm.as_ref().filter(|_| score > 0.0) else {
            return Ok(score);
        };
        let mut weigher = weigher.borrow_mut();
        weigher.weigh(&Model::open(model)?, doc)?;
        Ok(score / weigher.norm())
    }
}

#[derive(Default)]
struct Requesting {
    model: ScoringModelArgument,
    weighting: WeightingArgument,
    request: Option<Loan>,
}

sql_functions!(
    fn tfidf_internal_ranking(
        call: &Call,
        term: Text,
        model: StoredModel,
        weighting: Text,
        expected: Option<i64>,
        _seal: Seal,
    ) -> Result<Internal> {
        call.with_state(|state: &mut Requesting| {
            let (weighting, expected) =
                (state.weighting.get(weighting)?, expected.unwrap_or(1) as usize);
            let request = |term| {
                state.model.with(model, |model, ()| Request::new(term, model, weighting, expected))
            };
            let request = match term.get().map(request).transpose()?.flatten() {
                Some(request) => request,
                None => Request::indifferent(expected)?,
            };
            Ok(state.request.insert(Loan::new(request)).result())
        })
    }

    /// Ordering operators ascend, so this is the score negated.
    fn tfidf_internal_distance(doc: Text, ranking: Lent<Request>) -> Result<Option<f64>> {
        ranking.0.map(|request| Ok(-request.score(doc.get(), &mut Vec::new())?)).transpose()
    }
);
