//! A `tfidf_model` argument: a model that holds its counts, or one that a plan has deferred.

use std::rc::Rc;

use super::stored_model::{StoredModels, StoredRef};
use crate::analysis::Analyzer;
use crate::budget::{Cache, Footprint};
use crate::error::Result;
use crate::model::{Entry, Found, Frequencies, Model, Statistics, Totals, common_spec};
use crate::pg::index::deferred::Deferred;
use crate::pg::sys::parameter::StoredModel;
use crate::query::search::{Patterns, Search, Spelled, Vocabulary, Weighed};
use crate::query::{Prepared, Query};
use crate::scoring::Weighting;

/// The models that one argument has been, each with a `T` that was worked out from it.
pub struct ModelArgument<T = ()> {
    stored: StoredModels<T>,
    deferred: Option<(Rc<Deferred>, Cache<T>)>,
}

impl<T: 'static> Default for ModelArgument<T> {
    fn default() -> Self {
        Self { stored: StoredModels::default(), deferred: None }
    }
}

impl<T: Default + Footprint + 'static> ModelArgument<T> {
    /// Runs `work` on the model and its `T`. `None` if the argument is NULL.
    #[inline(always)]
    pub fn with<R>(
        &mut self,
        model: StoredModel,
        work: impl FnOnce(ModelRef, &mut T) -> Result<R>,
    ) -> Result<Option<R>> {
        self.open(model, Deferred::is_spent, work)
    }

    /// [`Self::with`], for work that needs the model's terms to be numbered.
    #[inline(always)]
    pub fn with_numbered<R>(
        &mut self,
        model: StoredModel,
        work: impl FnOnce(ModelRef, &mut T) -> Result<R>,
    ) -> Result<Option<R>> {
        self.open(model, |_| true, work)
    }

    /// [`Self::with`], for work that looks for spellings, which indexes do sooner than a whole model.
    #[inline(always)]
    pub fn with_spellings<R>(
        &mut self,
        model: StoredModel,
        work: impl FnOnce(ModelRef, &mut T) -> Result<R>,
    ) -> Result<Option<R>> {
        self.open(model, |_| false, work)
    }

    /// [`Self::with`], for work that follows a deferred model's indexes however much it has been asked.
    pub fn with_deferred<R>(
        &mut self,
        model: StoredModel,
        work: impl FnOnce(ModelRef, &mut T) -> Result<R>,
    ) -> Result<Option<R>> {
        self.open(model, |deferred| deferred.totals().docs == 0, work)
    }

    /// A deferred model and the whole one that takes its place each have their own `T`.
    #[inline(always)]
    fn open<R>(
        &mut self,
        model: StoredModel,
        wants_whole: impl FnOnce(&Deferred) -> bool,
        work: impl FnOnce(ModelRef, &mut T) -> Result<R>,
    ) -> Result<Option<R>> {
        let Some(mut value) = model.value() else {
            return Ok(None);
        };
        if let Some((key, rest)) = Deferred::recognize(value) {
            self.deferred.take_if(|(known, _)| known.key() != key);
            let (deferred, derived) = match &mut self.deferred {
                Some(known) => known,
                empty => empty.insert((Deferred::open(key, rest)?, Cache::default())),
            };
            if !wants_whole(deferred) {
                let model = ModelRef::Deferred(deferred);
                return derived.with(|derived| work(model, derived).map(Some));
            }
            value = deferred.whole()?;
        }
        self.stored.with(
            value,
            #[inline(always)]
            |model, derived| work(ModelRef::Stored(model), derived).map(Some),
        )
    }
}

/// A model, for the length of one call.
#[derive(Clone, Copy)]
pub enum ModelRef<'a> {
    Stored(StoredRef<'a>),
    Deferred(&'a Rc<Deferred>),
}

impl<'a> ModelRef<'a> {
    /// `None` if the model was made from arrays.
    #[inline]
    pub fn analyzer(self) -> Result<Option<&'a Rc<Analyzer>>> {
        match self {
            Self::Stored(model) => model.analyzer(),
            Self::Deferred(model) => Ok(Some(model.analyzer())),
        }
    }

    /// As [`Model::spec`].
    pub fn spec(self) -> String {
        match self {
            Self::Stored(model) => model.spec(),
            Self::Deferred(model) => model.analyzer().spec().to_owned(),
        }
    }

    /// Tells models apart.
    pub fn identity(self) -> u128 {
        match self {
            Self::Stored(model) => model.checksum(),
            Self::Deferred(model) => model.key(),
        }
    }

    pub fn whole(self) -> Result<Model<'a>> {
        match self {
            Self::Stored(model) => model.whole(),
            Self::Deferred(model) => Model::open(model.whole()?.contents()),
        }
    }

    pub fn prepare(self, query: Query, weighting: Weighting) -> Result<Prepared> {
        let frequencies = self.frequencies(&query.keys())?;
        Ok(Prepared::new(query, weighting, frequencies))
    }
}

impl ModelRef<'_> {
    pub fn weigh(self, search: &Rc<Search>) -> Result<Rc<Weighed>> {
        // A model of no documents has no analyzer.
        if self.totals().docs > 0 {
            common_spec(search.analyzer.spec(), &self.spec())?;
        }
        Weighed::new(search.clone(), &self).map(Rc::new)
    }
}

impl Vocabulary for ModelRef<'_> {
    fn spellings(&self, patterns: &Patterns, visit: &mut dyn FnMut(Spelled)) -> Result<()> {
        match self {
            Self::Deferred(model) => model.spellings(patterns, visit),
            Self::Stored(model) => model.whole()?.spellings(patterns, visit),
        }
    }
}

/// Evaluates `$work` on whichever kind of model `$any` is.
macro_rules! either {
    ($any:expr, $model:ident => $work:expr) => {
        match $any {
            ModelRef::Stored($model) => $work,
            ModelRef::Deferred($model) => $work,
        }
    };
}

impl Statistics for ModelRef<'_> {
    #[inline]
    fn totals(&self) -> Totals {
        either!(self, model => model.totals())
    }

    #[inline]
    fn term_count(&self) -> Option<u32> {
        either!(self, model => model.term_count())
    }

    fn with_entry<T>(&self, term: &[u8], with: impl FnOnce(u32, Entry) -> T) -> Result<Option<T>> {
        either!(self, model => model.with_entry(term, with))
    }

    fn postings(&self) -> Result<u64> {
        either!(self, model => model.postings())
    }

    fn find(&self, term: &[u8]) -> Result<Found> {
        either!(self, model => model.find(term))
    }

    fn find_all(&self, terms: &[&[u8]]) -> Result<Vec<Found>> {
        either!(self, model => model.find_all(terms))
    }

    fn frequencies(&self, terms: &[&[u8]]) -> Result<Frequencies> {
        either!(self, model => model.frequencies(terms))
    }
}
