//! `doc @~ condition`: the form that the planner gives `tfidf_contains(…)` and `tfidf(…) > 0`.
//!
//! A condition travels as JSON in a `bytea`. It holds no model: a score is above 0 exactly when the
//! document has a term whose idf is.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::analysis::{Analyzer, Document, Query};
use crate::error::{Error, Result};
use crate::index::{Match, Tid};
use crate::pg::analyzers;
use crate::pg::functions::arguments::{AnalyzerArgument, WeightingArgument};
use crate::pg::functions::cached::{Cached, Derived, Watch};
use crate::pg::functions::scoring_model::{Prepared, ScoringModelArgument};
use crate::pg::index::Index;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Bytea, StoredModel, Text};
use crate::pg::sys::value::{Kept, Made};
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
    query: Query,
    enough: Option<Vec<bool>>,
    counts: Vec<u32>,
}

impl Condition {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let corrupt = |cause: String| Error::corrupt("index condition", cause);
        let Written { analyzer, text, enough } =
            serde_json::from_slice(bytes).map_err(|cause| corrupt(cause.to_string()))?;
        let analyzer = analyzers::analyzer(&analyzer)?;
        let query = Query::new(Some(&analyzer), &text);
        if enough.as_ref().is_some_and(|enough| enough.len() != query.len()) {
            return Err(corrupt("its terms do not add up".into()));
        }
        Ok(Self { analyzer, query, enough, counts: Vec::new() })
    }

    pub fn needs_all(&self) -> bool {
        self.enough.is_none()
    }

    /// The terms of which a document needs all, or any.
    pub fn terms(&self) -> Vec<&[u8]> {
        let matters = |at: &usize| self.enough.as_ref().is_none_or(|enough| enough[*at]);
        let terms = self.query.terms().enumerate();
        terms.filter(|(at, _)| matters(at)).map(|(_, term)| term.bytes()).collect()
    }

    /// Whether `index` can find the documents that meet this.
    pub fn suits(&self, index: Index) -> bool {
        index.has_terms_of(&self.analyzer) || self.terms().is_empty()
    }

    /// The entries that meet this, in batches. An entry may come more than once.
    pub fn search(&self, index: Index, emit: &mut dyn FnMut(&[Tid])) {
        let (pages, terms) = (index.pages(), self.terms());
        let mode = if self.needs_all() { Match::All } else { Match::Any };
        index.retrying(|| index.view().matching(&pages, &terms, mode, emit));
    }

    pub fn is_met_by(&mut self, doc: &str) -> bool {
        let doc = Document::Text(&self.analyzer, doc);
        let Some(enough) = &self.enough else {
            return self.query.is_in(doc, &mut self.counts);
        };
        self.query.count_matches(doc, &mut self.counts);
        enough.iter().zip(&self.counts).any(|(&enough, &count)| enough && count > 0)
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
    model: ScoringModelArgument,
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
