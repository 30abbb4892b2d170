//! `doc @~ condition`: the form that the planner gives `tfidf_contains(…)` and `tfidf(…) > 0`.
//!
//! A condition travels as JSON in a `bytea`.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::normed::Threshold;
use crate::analysis::{Analyzer, Document};
use crate::error::{Error, Result};
use crate::index::{Filter, Match, Tid};
use crate::pg::functions::arguments::{AnalyzerArgument, WeightingArgument};
use crate::pg::functions::cached::{Cached, Derived, Watch};
use crate::pg::functions::model_argument::ModelArgument;
use crate::pg::functions::searches::Weighing;
use crate::pg::index::Index;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Bytea, DocText, StoredModel, StoredSearch, Text};
use crate::pg::sys::value::{Kept, Made};
use crate::pg::{analyzers, searches};
use crate::query::search::{Reading, Search};
use crate::query::{self, Prepared, Query};
use crate::scoring::Weighting;

#[derive(Serialize, Deserialize)]
struct Written<'a> {
    /// `None` if the text is a `tfidf_query`.
    analyzer: Option<Cow<'a, str>>,
    text: Cow<'a, str>,
    /// For each of the text's distinct terms, or each of a search's slots, whether it is enough. `None`:
    /// the document must have all the terms, or match the search.
    enough: Option<Vec<bool>>,
    /// The key of a [`Threshold`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    threshold: Option<u64>,
}

impl Written<'_> {
    fn keep(analyzer: Option<&Analyzer>, text: &str, enough: Option<Vec<bool>>) -> Kept {
        let analyzer = analyzer.map(|it| it.spec().into());
        Written { analyzer, text: text.into(), enough, threshold: None }.kept()
    }

    fn kept(&self) -> Kept {
        Kept::new(&serde_json::to_vec(self).expect("strings and flags make JSON"))
    }

    fn keep_search(query: StoredSearch, enough: Option<Vec<bool>>) -> Kept {
        Self::keep(None, &String::from_utf8_lossy(query.bytes().unwrap_or_default()), enough)
    }
}

pub enum Condition {
    Terms(Rc<Analyzer>, query::Condition, Option<Rc<Threshold>>),
    Search(Rc<Search>, Option<Vec<bool>>, Reading),
}

impl Condition {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let corrupt = |cause: &str| Error::corrupt("index condition", cause);
        let Written { analyzer, text, enough, threshold } =
            serde_json::from_slice(bytes).map_err(|cause| corrupt(&cause.to_string()))?;
        let Some(analyzer) = analyzer else {
            let search = searches::search(text.as_bytes())?;
            let fits = enough.as_ref().is_none_or(|enough| enough.len() == search.slots.len());
            return fits
                .then(|| Self::Search(search, enough, Reading::default()))
                .ok_or_else(|| corrupt("its words do not add up"));
        };
        let analyzer = analyzers::analyzer(&analyzer)?;
        let condition = query::Condition::new(Query::new(Some(&analyzer), &text), enough)?;
        Ok(Self::Terms(analyzer, condition, threshold.and_then(Threshold::find)))
    }

    pub fn write_threshold(analyzer: &Analyzer, text: &str, enough: Vec<bool>, key: u64) -> Kept {
        let (analyzer, text) = (Some(analyzer.spec().into()), text.into());
        Written { analyzer, text, enough: Some(enough), threshold: Some(key) }.kept()
    }

    /// Whether `index` can find the documents that meet this.
    pub fn suits(&self, index: Index) -> bool {
        match self {
            Self::Terms(analyzer, condition, _) => {
                index.has_terms_of(analyzer) || condition.terms().is_empty()
            }
            Self::Search(search, ..) => index.can_answer(search),
        }
    }

    /// For an index that it suits.
    pub fn filter(&self, index: Index) -> Filter {
        if let Self::Terms(.., Some(threshold)) = self
            && let Some(filter) = threshold.filter(index)
        {
            return filter;
        }
        match self {
            Self::Terms(_, condition, _) => {
                let mode = if condition.needs_all() { Match::All } else { Match::Any };
                Filter::Terms(condition.terms().into_iter().map(<[u8]>::to_vec).collect(), mode)
            }
            Self::Search(search, weighty, _) => Filter::Search(search.clone(), weighty.clone()),
        }
    }

    /// The entries that meet all of `conditions`, in batches. An entry may come more than once.
    pub fn search_all(conditions: &[Self], index: Index, emit: &mut dyn FnMut(&[Tid])) {
        let filter =
            Filter::All(conditions.iter().map(|condition| condition.filter(index)).collect());
        index.read(|entries| entries.matching(&filter, emit));
    }

    /// A NULL meets what an empty text does.
    pub fn is_met_by(&mut self, doc: Option<&str>) -> bool {
        let doc = doc.unwrap_or_default();
        match self {
            Self::Terms(analyzer, condition, _) => {
                condition.is_met_by(Document::Text(analyzer, doc))
            }
            Self::Search(search, weighty, reading) => {
                reading.passes(search, doc, weighty.as_deref())
            }
        }
    }
}

#[derive(Default)]
struct AllTerms {
    term: Watch,
    analyzer: AnalyzerArgument,
    condition: Derived<(u64, u64), Kept>,
}

#[derive(Default)]
struct ScoringTerms {
    term: Watch,
    model: ModelArgument,
    weighting: WeightingArgument,
    condition: Derived<(u64, u128, Weighting), Kept>,
}

sql_functions!(
    fn tfidf_internal_all_terms(call: &Call, term: Text, analyzer: Text) -> Result<Option<Made>> {
        call.with_state(|state: &mut AllTerms| {
            let (analyzer, generation) = state.analyzer.get(analyzer)?;
            let key = (state.term.generation(*term), generation);
            let write = || Ok(Written::keep(Some(analyzer), term.get().unwrap_or_default(), None));
            let condition = state.condition.get(key, write)?;
            Ok((!term.is_null()).then(|| condition.result()))
        })
    }

    fn tfidf_internal_scoring_terms(
        call: &Call,
        term: Text,
        model: StoredModel,
        weighting: Text,
    ) -> Result<Option<Made>> {
        call.with_state(|state: &mut ScoringTerms| {
            let weighting = state.weighting.get(weighting)?;
            if term.is_null() {
                return Ok(None);
            }
            state.model.with(model, |model, ()| {
                let key = (state.term.generation(*term), model.identity(), weighting);
                let condition = state.condition.get(key, || {
                    let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?;
                    let text = term.get().unwrap_or_default();
                    let Prepared { query, scorer, .. } =
                        model.prepare(Query::new(Some(analyzer), text), weighting)?;
                    let enough = (0..query.len()).map(|term| scorer.idf(term) > 0.0).collect();
                    Ok(Written::keep(Some(analyzer), text, Some(enough)))
                })?;
                Ok(condition.result())
            })
        })
    }

    fn tfidf_internal_search_matches(call: &Call, query: StoredSearch) -> Result<Option<Made>> {
        call.with_state(|cached: &mut Cached<Kept>| {
            let (condition, _) = cached.get(*query, || Ok(Written::keep_search(query, None)))?;
            Ok((!query.is_null()).then(|| condition.result()))
        })
    }

    fn tfidf_internal_search_scores(
        call: &Call,
        query: StoredSearch,
        model: StoredModel,
    ) -> Result<Option<Made>> {
        let weighed = call.with_state(|weighing: &mut Weighing| weighing.get(query, model))?;
        Ok(weighed.map(|it| {
            Made::new(Written::keep_search(query, Some(it.weighty())).value().contents())
        }))
    }

    fn tfidf_internal_matches(call: &Call, doc: DocText, condition: Bytea) -> Result<bool> {
        if condition.is_null() {
            return Ok(false);
        }
        call.with_state(|cached: &mut Cached<Condition>| {
            let (condition, _) = cached
                .get(*condition, || Condition::parse(condition.bytes().unwrap_or_default()))?;
            Ok(condition.is_met_by(doc.scanned()))
        })
    }
);
