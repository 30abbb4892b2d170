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
use crate::pg::functions::searches::Weighing;
use crate::pg::index::Index;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Internal, Lent, Loan, Seal, StoredModel, StoredSearch, Text};
use crate::query::search::{Reading, Weighed};
use crate::query::{Prepared, Query};
use crate::scoring::Weighting;

pub enum Request {
    Terms(Terms),
    Search(Rc<Weighed>, RefCell<Reading>),
}

pub struct Terms {
    prepared: RefCell<Prepared>,
    is_null: bool,
    analyzer: Rc<Analyzer>,
    /// The whole model, under a norm, which no index can rank by.
    model: Option<Vec<u8>>,
}

impl Terms {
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
}

impl Request {
    /// Whether every score is NULL.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Terms(terms) if terms.is_null)
    }

    /// The terms that add to a score, or for a search those that were typed.
    pub fn with_terms<T>(&self, work: impl FnOnce(&[&[u8]]) -> T) -> T {
        match self {
            Self::Terms(terms) => work(&terms.prepared.borrow().weighty_terms()),
            Self::Search(weighed, _) => {
                work(&weighed.search.patterns.terms().map(|it| it.0.bytes()).collect::<Vec<_>>())
            }
        }
    }

    /// Whether `index` can rank by this.
    pub fn suits(&self, index: Index) -> bool {
        match self {
            Self::Terms(Terms { model, analyzer, .. }) => {
                model.is_none() && index.has_terms_of(analyzer)
                    || self.with_terms(|terms| terms.is_empty())
            }
            Self::Search(weighed, _) => index.can_answer(&weighed.search),
        }
    }

    pub fn ranker(&self) -> Ranker {
        match self {
            Self::Terms(terms) => {
                let prepared = terms.prepared.borrow();
                Ranker::new(&prepared.query.keys(), prepared.scorer.clone())
            }
            Self::Search(weighed, _) => Ranker::Search(weighed.clone()),
        }
    }

    /// What `tfidf` gives `doc`, or 0 in place of NULL.
    pub fn score(&self, doc: Option<&str>) -> Result<f64> {
        let doc = doc.unwrap_or_default();
        let Terms { prepared, analyzer, model, .. } = match self {
            Self::Terms(terms) => terms,
            Self::Search(weighed, reading) => {
                return Ok(weighed.score_text(doc, &mut reading.borrow_mut()));
            }
        };
        let (mut prepared, doc) = (prepared.borrow_mut(), Document::Text(analyzer, doc));
        match model {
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
                |term| state.model.with(model, |model, ()| Terms::new(term, model, weighting));
            let request = match term.get().map(request).transpose()?.flatten() {
                Some(request) => request,
                None => Terms::indifferent()?,
            };
            Ok(state.request.insert(Loan::new(Request::Terms(request))).result())
        })
    }

    fn tfidf_internal_search_ranking(
        call: &Call,
        query: StoredSearch,
        model: StoredModel,
        _expected: Option<i64>,
        _seal: Seal,
    ) -> Result<Internal> {
        call.with_state(|(weighing, loan): &mut (Weighing, Option<Loan>)| {
            let request = match weighing.get(query, model)? {
                Some(weighed) => Request::Search(weighed, RefCell::default()),
                None => Request::Terms(Terms::indifferent()?),
            };
            Ok(loan.insert(Loan::new(request)).result())
        })
    }

    /// The score negated. No plan has it, but an operator class cannot lose a member that 0.1.0 gave it.
    fn tfidf_internal_distance(doc: Text, ranking: Lent<Request>) -> Result<Option<f64>> {
        ranking.0.map(|request| Ok(-request.score(doc.get())?)).transpose()
    }
);
