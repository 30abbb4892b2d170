//! The `model` argument of a function that scores a query, which a plan may make a deferred one.

use std::rc::Rc;

use super::model_argument::{ModelArgument, ModelRef};
use crate::analysis::{Analyzer, Document, Query};
use crate::budget::{Cache, Footprint};
use crate::error::Result;
use crate::model::Model;
use crate::pg::index::corpus::Frequencies;
use crate::pg::index::deferred::Deferred;
use crate::pg::sys::parameter::StoredModel;
use crate::scoring::{Lookup, Scorer, Weigher, Weighting};

/// As [`ModelArgument`].
pub struct ScoringModelArgument<T = ()> {
    counted: ModelArgument<T>,
    deferred: Option<(Rc<Deferred>, Cache<T>)>,
}

impl<T: 'static> Default for ScoringModelArgument<T> {
    fn default() -> Self {
        Self { counted: ModelArgument::default(), deferred: None }
    }
}

impl<T: Default + Footprint + 'static> ScoringModelArgument<T> {
    /// Runs `work` on the model and its `T`. `None` if the argument is NULL.
    #[inline(always)]
    pub fn with<R>(
        &mut self,
        model: StoredModel,
        work: impl FnOnce(ScoringModel, &mut T) -> Result<R>,
    ) -> Result<Option<R>> {
        let Some((key, rest)) = model.value().and_then(Deferred::recognize) else {
            return self.counted.with(
                model,
                #[inline(always)]
                |model, derived| work(ScoringModel::Counted(model), derived),
            );
        };
        let (deferred, derived) = match &mut self.deferred {
            Some(known) if known.0.key() == key => known,
            other => other.insert((Deferred::open(key, rest)?, Cache::default())),
        };
        derived.with(|derived| work(ScoringModel::Deferred(deferred), derived).map(Some))
    }
}

#[derive(Clone, Copy)]
pub enum ScoringModel<'a> {
    Counted(ModelRef<'a>),
    Deferred(&'a Deferred),
}

impl<'a> ScoringModel<'a> {
    /// `None` if the model was made from arrays.
    #[inline]
    pub fn analyzer(self) -> Result<Option<&'a Rc<Analyzer>>> {
        match self {
            Self::Counted(model) => model.analyzer(),
            Self::Deferred(model) => Ok(Some(model.analyzer())),
        }
    }

    /// Tells models apart.
    pub fn identity(self) -> u128 {
        match self {
            Self::Counted(model) => model.checksum(),
            Self::Deferred(model) => model.key(),
        }
    }

    pub fn whole(self) -> Result<Model<'a>> {
        match self {
            Self::Counted(model) => model.whole(),
            Self::Deferred(model) => model.whole(),
        }
    }

    pub fn weigh(self, weigher: &mut Weigher, doc: Document) -> Result<()> {
        match self {
            Self::Counted(model) => weigher.weigh(&model, doc),
            Self::Deferred(model) => weigher.weigh(&model.whole()?, doc),
        }
    }

    pub fn prepare(self, query: Query, weighting: Weighting) -> Result<Prepared> {
        let frequencies = match self {
            Self::Counted(model) => frequencies_in(&model, &query)?,
            Self::Deferred(model) => match model.look_up(&query) {
                Some(found) => found,
                None => frequencies_in(&model.whole()?, &query)?,
            },
        };
        Ok(Prepared::new(query, frequencies, weighting))
    }
}

fn frequencies_in(model: &impl Lookup, query: &Query) -> Result<Frequencies> {
    let doc_freqs = query.terms().enumerate().map(|(step, term)| {
        crate::interrupt::check_every(step);
        Ok(model.find(&term)?.map_or(0, |found| found.df))
    });
    Ok(Frequencies { totals: model.totals(), doc_freqs: doc_freqs.collect::<Result<_>>()? })
}

/// A query, looked up in a model.
pub struct Prepared {
    pub query: Query,
    pub frequencies: Frequencies,
    pub scorer: Scorer,
}

impl Prepared {
    pub fn new(query: Query, frequencies: Frequencies, weighting: Weighting) -> Self {
        let scorer = Scorer::new(&query, weighting, frequencies.totals, &frequencies.doc_freqs);
        Self { query, frequencies, scorer }
    }
}

impl Footprint for Prepared {
    #[inline]
    fn bytes(&self) -> usize {
        self.query.bytes() + self.frequencies.doc_freqs.bytes() + self.scorer.bytes()
    }
}
