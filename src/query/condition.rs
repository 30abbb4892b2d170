//! Which documents a filter keeps: those with all of a query's terms, or those that score above 0.
//!
//! A condition needs no corpus: a score is above 0 exactly when the document has a term whose idf is.

use super::{Counts, Query};
use crate::analysis::Document;
use crate::error::{Error, Result};

pub struct Condition {
    query: Query,
    /// For each of the query's terms, whether it is enough. `None`: all are needed.
    enough: Option<Vec<bool>>,
    counts: Counts,
}

impl Condition {
    pub fn new(query: Query, enough: Option<Vec<bool>>) -> Result<Self> {
        if enough.as_ref().is_some_and(|enough| enough.len() != query.len()) {
            return Err(Error::corrupt("index condition", "its terms do not add up"));
        }
        Ok(Self { query, enough, counts: Counts::default() })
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

    pub fn is_met_by(&mut self, doc: Document) -> bool {
        let Some(enough) = &self.enough else {
            return self.query.is_in(doc, &mut self.counts);
        };
        self.query.count_matches(doc, &mut self.counts);
        self.counts.found().any(|(term, _)| enough[term])
    }
}
