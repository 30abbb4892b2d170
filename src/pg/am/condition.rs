//! `doc @~ condition`: the form that the planner gives `tfidf_contains(…)` and `tfidf(…) > 0`.
//!
//! A condition travels as JSON in a `bytea`. It holds no model: a score is above 0 exactly when the
//! document has a term whose idf is.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::relation::Index;
use crate::analysis::{Analyzer, Document, Query};
use crate::error::{Error, Result};
use crate::index::{Match, Tid};
use crate::pg::analyzers;
use crate::pg::cached::{Cached, Derived, Kept};
use crate::pg::model_argument::ModelArgument;
use crate::pg::scores::Prepared;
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
    term: Cached<()>,
    analyzer: Cached<Rc<Analyzer>>,
    condition: Derived<(u64, u64), Kept>,
}

sql_function! {
    fn tfidf_internal_all_terms(call) {
        call.with_state(|state: &mut AllTerms| {
            let (analyzer, generation) = state.analyzer.analyzer(call, 1)?;
            let key = (state.term.get(call, 0, || Ok(()))?.1, generation);
            let write = || Ok(Written::keep(analyzer, call.text(0).unwrap_or_default(), None));
            let condition = state.condition.get(key, write)?;
            Ok(call.datum(0).map(|_| condition.datum()))
        })
    }
}

#[derive(Default)]
struct ScoringTerms {
    term: Cached<()>,
    model: ModelArgument<Derived<(u64, Weighting), Kept>>,
    weighting: Cached<Weighting>,
}

sql_function! {
    fn tfidf_internal_scoring_terms(call) {
        call.with_state(|state: &mut ScoringTerms| {
            let weighting = state.weighting.weighting(call, 2)?;
            let Some((model, known)) = state.model.get(call, 1)?.filter(|_| call.datum(0).is_some()) else {
                return Ok(None);
            };
            let key = (state.term.get(call, 0, || Ok(()))?.1, weighting);
            let condition = known.get(key, || {
                let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?;
                let text = call.text(0).unwrap_or_default();
                let Prepared { query, scorer, .. } = Prepared::new(text, Some(analyzer), model, weighting)?;
                let enough = (0..query.len()).map(|term| scorer.idf(term) > 0.0).collect();
                Ok(Written::keep(analyzer, text, Some(enough)))
            })?;
            Ok(Some(condition.datum()))
        })
    }
}

sql_function! {
    fn tfidf_internal_matches(call) {
        call.with_state(|cached: &mut Cached<Condition>| {
            let (condition, _) = cached.get(call, 1, || Condition::parse(call.bytes(1).unwrap_or_default()))?;
            Ok(condition.is_met_by(call.text(0).unwrap_or_default()))
        })
    }
}
