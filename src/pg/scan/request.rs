//! `ORDER BY doc <@~> request`: the form that the planner gives `ORDER BY tfidf(…) DESC`.
//!
//! A request has the type `internal`, which only a plan can hold.

use std::cell::RefCell;
use std::rc::Rc;

use crate::analysis::{Analyzer, Document};
use crate::error::{Error, Result};
use crate::model::{Frequencies, Model};
use crate::pg::analyzers;
use crate::pg::functions::arguments::WeightingArgument;
use crate::pg::functions::model_argument::{ModelArgument, ModelRef};
use crate::pg::index::Index;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Internal, Lent, Loan, Seal, StoredModel, Text};
use crate::query::{Prepared, Query};
use crate::scoring::Weighting;

pub struct Request {
    pub prepared: RefCell<Prepared>,
    /// How many rows the plan is likely to read.
    pub expected: usize,
    analyzer: Rc<Analyzer>,
    /// The whole model, under a norm, which no index can rank by.
    model: Option<Vec<u8>>,
}

impl Request {
    fn new(term: &str, model: ModelRef, weighting: Weighting, expected: usize) -> Result<Self> {
        let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?.clone();
        let prepared = model.prepare(Query::new(Some(&analyzer), term), weighting)?.into();
        let whole = weighting.has_norm().then(|| model.whole()).transpose()?;
        Ok(Self { prepared, expected, analyzer, model: whole.map(|whole| whole.bytes().to_vec()) })
    }

    /// For where all scores are NULL, and any order will do.
    fn indifferent(expected: usize) -> Result<Self> {
        let analyzer = analyzers::analyzer(analyzers::DEFAULT)?;
        let query = Query::new(Some(&analyzer), "");
        let prepared = Prepared::new(query, Weighting::CLASSIC, Frequencies::default()).into();
        Ok(Self { prepared, expected, analyzer, model: None })
    }

    /// Whether `index` can rank by this.
    pub fn suits(&self, index: Index) -> bool {
        self.model.is_none() && index.has_terms_of(&self.analyzer)
            || self.prepared.borrow().weighty_terms().is_empty()
    }

    /// What `tfidf` gives `doc`, or 0 in place of NULL.
    pub fn score(&self, doc: Option<&str>) -> Result<f64> {
        let doc = Document::Text(&self.analyzer, doc.unwrap_or_default());
        let mut prepared = self.prepared.borrow_mut();
        match &self.model {
            Some(model) => prepared.score(&Model::open(model)?, doc),
            None => Ok(prepared.score_before_norm(doc)),
        }
    }
}

#[derive(Default)]
struct Requesting {
    model: ModelArgument,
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
        ranking.0.map(|request| Ok(-request.score(doc.get())?)).transpose()
    }
);
