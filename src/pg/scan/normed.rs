//! Requests whose scores are divided by a norm, and the conditions that such a score reach a number.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::condition::Condition;
use super::request::{Requesting, Terms};
use crate::analysis::Document;
use crate::budget::Shelf;
use crate::error::Result;
use crate::index::{Bounder, Filter};
use crate::model::Model;
use crate::pg::functions::arguments::WeightingArgument;
use crate::pg::functions::cached::{Derived, Watch};
use crate::pg::functions::model_argument::{ModelArgument, ModelRef};
use crate::pg::index::Index;
use crate::pg::index::floors::HeldModel;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Internal, Seal, StoredModel, Text};
use crate::pg::sys::settings;
use crate::pg::sys::value::{Kept, Made};
use crate::query::{Measure, Normed, Prepared};
use crate::scoring::Weighting;

const KEPT_MODELS: usize = 16;

thread_local! {
    /// Stored models by their checksums, so that not every query fetches its own.
    static MODELS: Shelf<u128, Rc<Vec<u8>>, KEPT_MODELS> = Shelf::default();
    /// Those of the running statements' conditions.
    static THRESHOLDS: RefCell<Vec<Weak<Threshold>>> = const { RefCell::new(Vec::new()) };
}

/// What a request needs under a norm.
pub struct Norming {
    normed: RefCell<Normed>,
    model: HeldModel,
    /// The one whose norm divides the scores.
    weighting: Weighting,
}

impl Norming {
    pub fn new(normed: Normed, model: ModelRef, weighting: Weighting) -> Result<Self> {
        let model = match model {
            ModelRef::Deferred(model) => {
                model.read_whole_if_spent()?;
                HeldModel::Deferred(model.clone())
            }
            ModelRef::Stored(model) => {
                let copy = || model.whole().map(|whole| whole.bytes().to_vec().into());
                let share = |kept: &mut Rc<Vec<u8>>| Ok(kept.clone());
                HeldModel::Stored(MODELS.with(|models| models.with(model.checksum(), copy, share))?)
            }
        };
        Ok(Self { normed: normed.into(), model, weighting })
    }

    pub fn score(&self, prepared: &mut Prepared, doc: Document) -> Result<f64> {
        let mut normed = self.normed.borrow_mut();
        match &self.model {
            HeldModel::Stored(bytes) => normed.score(prepared, &Model::open(bytes)?, doc),
            HeldModel::Deferred(model) => {
                model.read_whole_if_spent()?;
                normed.score(prepared, &**model, doc)
            }
        }
    }

    /// For an index that has the terms of the model's analyzer.
    pub fn bounder(&self, index: Index) -> Rc<Bounder> {
        let (model, id, weighting) = (self.model.clone(), index.id(), self.weighting);
        let direction = self.normed.borrow().direction.clone();
        Bounder::new(direction, move |demand| model.floors(id, weighting, demand)).into()
    }
}

/// That a request's score is at least some number above 0.
///
/// A condition is only bytes, and asks for one of the terms that such a score needs. It also has the key
/// of one of these, with which an index leaves out more. The plan applies the comparison itself too.
pub struct Threshold {
    key: u64,
    request: Terms,
    least: f64,
}

impl Threshold {
    pub fn find(key: u64) -> Option<Rc<Self>> {
        THRESHOLDS.with_borrow(|all| all.iter().flat_map(Weak::upgrade).find(|one| one.key == key))
    }

    /// `None` if the index cannot bound the scores.
    pub fn filter(&self, index: Index) -> Option<Filter> {
        Some(Filter::Reaching(self.request.bounder(index)?, self.least))
    }

    fn new(request: Terms, least: f64) -> Rc<Self> {
        let new = Rc::new(Self { key: settings::random(), request, least });
        THRESHOLDS.with_borrow_mut(|all| {
            all.retain(|one| one.strong_count() > 0);
            all.push(Rc::downgrade(&new));
        });
        new
    }

    fn condition(&self, text: &str) -> Kept {
        let normed = self.request.norming.as_ref().map(|norming| norming.normed.borrow());
        let prepared = self.request.prepared.borrow();
        let needed = match &normed {
            Some(normed) => normed.direction.needed_for(self.least),
            None => prepared.weighty_terms(),
        };
        let mut enough = vec![false; prepared.query.len()];
        let places = needed.into_iter().flat_map(|term| prepared.query.position(term.into()));
        places.for_each(|at| enough[at] = true);
        Condition::write_threshold(&self.request.analyzer, text, enough, self.key)
    }
}

#[derive(Default)]
struct Reaching {
    term: Watch,
    model: ModelArgument,
    weighting: WeightingArgument,
    condition: Derived<(u64, u128, Weighting), (Kept, Rc<Threshold>)>,
}

sql_functions!(
    fn tfidf_internal_cosine_ranking(
        call: &Call,
        query: Text,
        model: StoredModel,
        weighting: Text,
        _seal: Seal,
    ) -> Result<Internal> {
        call.with_state(|state: &mut Requesting| {
            state.lend(query, model, weighting, Measure::Cosine)
        })
    }

    /// The plan passes constants for `is_cosine` and `threshold`.
    fn tfidf_internal_reaching(
        call: &Call,
        term: Text,
        model: StoredModel,
        weighting: Text,
        is_cosine: Option<bool>,
        threshold: Option<f64>,
        _seal: Seal,
    ) -> Result<Option<Made>> {
        call.with_state(|state: &mut Reaching| {
            let measure = if is_cosine == Some(true) { Measure::Cosine } else { Measure::Sum };
            let weighting = state.weighting.get(weighting)?;
            let Some((text, least)) = term.get().zip(threshold) else { return Ok(None) };
            state.model.with_deferred(model, |model, ()| {
                let key = (state.term.generation(*term), model.identity(), weighting);
                let (condition, _) = state.condition.get(key, || {
                    let threshold =
                        Threshold::new(Terms::new(text, model, weighting, measure)?, least);
                    Ok((threshold.condition(text), threshold))
                })?;
                Ok(condition.result())
            })
        })
    }
);
