//! What our scan node scores by: the arguments of a call of `tfidf`, all but the document.
//!
//! A request has the type `internal`, which only a plan can hold.

use std::cell::RefCell;
use std::rc::Rc;

use crate::analysis::{Analyzer, Document};
use crate::error::{Error, Result};
use crate::index::Ranker;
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
    /// Whether every score is NULL.
    pub is_null: bool,
    analyzer: Rc<Analyzer>,
    /// The whole model, under a norm, which no index can rank by.
    model: Option<Vec<u8>>,
}

impl Request {
    fn new(term: &str, model: ModelRef, weighting: Weighting) -> Result<Self> {
        let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?.clone();
        let prepared = model.prepare(Query::new(Some(&analyzer), term), weighting)?.into();
        let whole = weighting.has_norm().then(|| model.whole()).transpose()?;
        Ok(Self {
            prepared,
            is_null: false,
            analyzer,
            model: whole.map(|whole| whole.bytes().to_vec()),
        })
    }

    /// For where all scores are NULL, and any order will do.
    fn indifferent() -> Result<Self> {
        let analyzer = analyzers::analyzer(analyzers::DEFAULT)?;
        let query = Query::new(Some(&analyzer), "");
        let prepared = Prepared::new(query, Weighting::CLASSIC, Frequencies::default()).into();
        Ok(Self { prepared, is_null: true, analyzer, model: None })
    }

    /// Whether `index` can rank by this.
    pub fn suits(&self, index: Index) -> bool {
        self.model.is_none() && index.has_terms_of(&self.analyzer)
            || self.prepared.borrow().weighty_terms().is_empty()
    }

    pub fn ranker(&self) -> Ranker {
        let prepared = self.prepared.borrow();
        Ranker::new(&prepared.query.keys(), prepared.scorer.clone())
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
        _expected: Option<i64>,
        _seal: Seal,
    ) -> Result<Internal> {
        call.with_state(|state: &mut Requesting| {
            let weighting = state.weighting.get(weighting)?;
            let request =
                |term| state.model.with(model, |model, ()| Request::new(term, model, weighting));
            let request = match term.get().map(request).transpose()?.flatten() {
                Some(request) => request,
                None => Request::indifferent()?,
            };
            Ok(state.request.insert(Loan::new(request)).result())
        })
    }

    /// The score negated. No plan has it, but an operator class cannot lose a member that 0.1.0 gave it.
    fn tfidf_internal_distance(doc: Text, ranking: Lent<Request>) -> Result<Option<f64>> {
        ranking.0.map(|request| Ok(-request.score(doc.get())?)).transpose()
    }
);
