//! What our scan node scores by: the arguments of a call of `tfidf` or `tfidf_similarity`, all but the document.
//!
//! A request has the type `internal`, which only a plan can hold.

use std::cell::RefCell;
use std::rc::Rc;

use super::normed::Norming;
use crate::analysis::{Analyzer, Document};
use crate::error::{Error, Result};
use crate::index::{Bounder, Ranker};
use crate::model::Frequencies;
use crate::pg::analyzers;
use crate::pg::functions::arguments::WeightingArgument;
use crate::pg::functions::model_argument::{ModelArgument, ModelRef};
use crate::pg::functions::searches::Weighing;
use crate::pg::index::Index;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Internal, Lent, Loan, Seal, StoredModel, StoredSearch, Text};
use crate::query::search::{Reading, Weighed};
use crate::query::{Measure, Normed, Prepared, Query};
use crate::scoring::Weighting;

pub enum Request {
    Terms(Terms),
    Search(Rc<Weighed>, RefCell<Reading>),
}

pub struct Terms {
    pub prepared: RefCell<Prepared>,
    is_null: bool,
    pub analyzer: Rc<Analyzer>,
    pub norming: Option<Box<Norming>>,
}

impl Terms {
    pub fn new(
        term: &str,
        model: ModelRef,
        weighting: Weighting,
        measure: Measure,
    ) -> Result<Self> {
        let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?.clone();
        let (prepared, norming) = if measure.dividing(weighting).has_norm() {
            let (normed, prepared) = Normed::new((&analyzer, term), &model, weighting, measure)?;
            (prepared, Some(Norming::new(normed, model, measure.dividing(weighting))?.into()))
        } else {
            (model.prepare(Query::new(Some(&analyzer), term), weighting)?, None)
        };
        Ok(Self { prepared: prepared.into(), is_null: false, analyzer, norming })
    }

    /// For where all scores are NULL, and any order will do.
    fn indifferent() -> Result<Self> {
        let analyzer = analyzers::analyzer(analyzers::DEFAULT)?;
        let query = Query::new(Some(&analyzer), "");
        let prepared = Prepared::new(query, Weighting::CLASSIC, Frequencies::default()).into();
        Ok(Self { prepared, is_null: true, analyzer, norming: None })
    }

    /// What bounds its scores under a norm, if `index` can.
    pub fn bounder(&self, index: Index) -> Option<Rc<Bounder>> {
        let norming = self.norming.as_ref().filter(|_| index.has_terms_of(&self.analyzer));
        norming.map(|norming| norming.bounder(index))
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

    /// Whether `index` has its scores.
    pub fn suits(&self, index: Index) -> bool {
        match self {
            Self::Terms(Terms { norming, analyzer, .. }) => {
                norming.is_none() && index.has_terms_of(analyzer)
                    || self.with_terms(|terms| terms.is_empty())
            }
            Self::Search(weighed, _) => index.can_answer(&weighed.search),
        }
    }

    /// As [`Terms::bounder`]. A search has no norm.
    pub fn bounder(&self, index: Index) -> Option<Rc<Bounder>> {
        if let Self::Terms(terms) = self { terms.bounder(index) } else { None }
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

    /// What the call gives `doc`, or 0 in place of NULL.
    pub fn score(&self, doc: Option<&str>) -> Result<f64> {
        let doc = doc.unwrap_or_default();
        let Terms { prepared, analyzer, norming, .. } = match self {
            Self::Terms(terms) => terms,
            Self::Search(weighed, reading) => {
                return Ok(weighed.score_text(doc, &mut reading.borrow_mut()));
            }
        };
        let (mut prepared, doc) = (prepared.borrow_mut(), Document::Text(analyzer, doc));
        match norming {
            Some(norming) => norming.score(&mut prepared, doc),
            None => Ok(prepared.score_before_norm(doc)),
        }
    }
}

#[derive(Default)]
pub struct Requesting {
    model: ModelArgument,
    weighting: WeightingArgument,
    request: Option<Loan>,
}

impl Requesting {
    pub fn lend(
        &mut self,
        term: Text,
        model: StoredModel,
        weighting: Text,
        measure: Measure,
    ) -> Result<Internal> {
        let weighting = self.weighting.get(weighting)?;
        let terms = |term| {
            let new = |model: ModelRef, _: &mut ()| Terms::new(term, model, weighting, measure);
            match measure.dividing(weighting).has_norm() {
                true => self.model.with_deferred(model, new),
                false => self.model.with(model, new),
            }
        };
        let terms = term.get().map(terms).transpose()?.flatten();
        let request = Request::Terms(terms.map_or_else(Terms::indifferent, Ok)?);
        Ok(self.request.insert(Loan::new(request)).result())
    }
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
        call.with_state(|state: &mut Requesting| state.lend(term, model, weighting, Measure::Sum))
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
