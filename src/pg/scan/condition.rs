//! `doc @~ condition`: the form that the planner gives `tfidf_contains(…)` and `tfidf(…) > 0`.
//!
//! A condition travels as JSON in a `bytea`.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::analysis::{Analyzer, Document};
use crate::error::{Error, Result};
use crate::index::{Filter, Match, Tid};
use crate::pg::analyzers;
use crate::pg::functions::arguments::{AnalyzerArgument, WeightingArgument};
use crate::pg::functions::cached::{Cached, Derived, Watch};
use crate::pg::functions::model_argument::ModelArgument;
use crate::pg::index::Index;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Bytea, StoredModel, Text};
use crate::pg::sys::value::{Kept, Made};
use crate::query::{self, Prepared, Query};
use crate::scoring::Weighting;

#[derive(Serialize, Deserialize)]
struct Written<'a> {
    analyzer: Cow<'a, str>,
    text: Cow<'a, str>,
    /// For each of the text's distinct terms, whether it is enough. `None`: all are needed.
    enough: Option<Vec<bool>>,
}

impl Written<'_> {
    fn keep(analyzer: &Analyzer, text: &str, enough: Option<Vec<bool>>) -> Kept {
        let written = Written { analyzer: analyzer.spec().into(), text: text.into(), enough };
        Kept::new(&serde_json::to_vec(&written).expect("strings and flags make JSON"))
    }
}

pub struct Condition {
    analyzer: Rc<Analyzer>,
    condition: query::Condition,
}

impl std::ops::Deref for Condition {
    type Target = query::Condition;

    fn deref(&self) -> &query::Condition {
        &self.condition
    }
}

impl Condition {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let corrupt = |cause: String| Error::corrupt("index condition", cause);
        let Written { analyzer, text, enough } =
            serde_json::from_slice(bytes).map_err(|cause| corrupt(cause.to_string()))?;
        let analyzer = analyzers::analyzer(&analyzer)?;
        let condition = query::Condition::new(Query::new(Some(&analyzer), &text), enough)?;
        Ok(Self { analyzer, condition })
    }

    /// Whether `index` can find the documents that meet this.
    pub fn suits(&self, index: Index) -> bool {
        index.has_terms_of(&self.analyzer) || self.terms().is_empty()
    }

    /// For an index that it suits.
    pub fn filter(&self) -> Filter {
        let mode = if self.needs_all() { Match::All } else { Match::Any };
        Filter::Terms(self.terms().into_iter().map(<[u8]>::to_vec).collect(), mode)
    }

    /// The entries that meet all of `conditions`, in batches. An entry may come more than once.
    pub fn search_all(conditions: &[Self], index: Index, emit: &mut dyn FnMut(&[Tid])) {
        let filter = Filter::All(conditions.iter().map(Self::filter).collect());
        index.read(|entries| entries.matching(&filter, emit));
    }

    pub fn is_met_by(&mut self, doc: &str) -> bool {
        self.condition.is_met_by(Document::Text(&self.analyzer, doc))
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
            let write = || Ok(Written::keep(analyzer, term.get().unwrap_or_default(), None));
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
                    Ok(Written::keep(analyzer, text, Some(enough)))
                })?;
                Ok(condition.result())
            })
        })
    }

    fn tfidf_internal_matches(call: &Call, doc: Text, condition: Bytea) -> Result<bool> {
        call.with_state(|cached: &mut Cached<Condition>| {
            let (condition, _) = cached
                .get(*condition, || Condition::parse(condition.bytes().unwrap_or_default()))?;
            Ok(condition.is_met_by(doc.scanned().unwrap_or_default()))
        })
    }
);
