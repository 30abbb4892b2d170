//! The terms that a user asks about, and how often a document has each.

use memchr::memmem::Finder;

use super::{Analyzer, Document};
use crate::terms::{Term, TermTable};

/// Up to this many terms are first looked for as substrings, which rules out most documents.
const MOST_TO_SEARCH: usize = 8;

/// Distinct terms, in order of first appearance.
pub struct Query {
    /// How often each term was given.
    terms: TermTable<u32>,
    finders: Option<Vec<Finder<'static>>>,
}

impl Query {
    /// The terms of `text` under an analyzer, or else `text` as one term.
    pub fn new(analyzer: Option<&Analyzer>, text: &str) -> Self {
        analyzer.map_or_else(|| Self::verbatim(text), |analyzer| Self::analyze(analyzer, text))
    }

    /// The terms of `text`.
    pub fn analyze(analyzer: &Analyzer, text: &str) -> Self {
        let mut terms = TermTable::default();
        analyzer.terms(text, |term| *terms.entry(term) += 1);
        let finders = terms.iter().map(|(term, _)| Finder::new(&*term).into_owned());
        Self { finders: (terms.len() <= MOST_TO_SEARCH).then(|| finders.collect()), terms }
    }

    /// One term, as written.
    fn verbatim(term: &str) -> Self {
        let mut terms = TermTable::default();
        *terms.entry(term.into()) = 1;
        Self { terms, finders: None }
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn terms(&self) -> impl Iterator<Item = Term<'_>> {
        self.terms.iter().map(|(term, _)| term)
    }

    /// How often the query gives its term number `term`.
    pub fn repeats(&self, term: usize) -> u32 {
        *self.terms.value(term as u32)
    }

    /// The number of `term` in the query.
    #[inline]
    pub fn position(&self, term: Term) -> Option<usize> {
        self.terms.id(term).map(|id| id as usize)
    }

    /// Sets `counts` to each term's occurrences in `doc`, and returns the document's length.
    pub fn count(&self, doc: Document, counts: &mut Vec<u32>) -> u32 {
        self.tally(doc, counts, true)
    }

    /// [`Self::count`], but the length may be 0 where every count is.
    pub fn count_matches(&self, doc: Document, counts: &mut Vec<u32>) -> u32 {
        self.tally(doc, counts, false)
    }

    /// Whether the query has terms and `doc` has them all.
    pub fn is_in(&self, doc: Document, counts: &mut Vec<u32>) -> bool {
        self.count_matches(doc, counts) > 0 && !self.is_empty() && !counts.contains(&0)
    }

    #[inline]
    fn tally(&self, doc: Document, counts: &mut Vec<u32>, needs_length: bool) -> u32 {
        counts.clear();
        counts.resize(self.len(), 0);
        if let (Document::Text(analyzer, text), Some(finders)) = (doc, &self.finders)
            && let Some(length) = analyzer.length_without(text, finders, needs_length)
        {
            return length;
        }
        let mut length = 0u32;
        let only = self.terms().next().filter(|_| self.len() == 1).and_then(Term::packed);
        match only {
            Some(_) => doc.terms(|term| {
                length = length.saturating_add(1);
                counts[0] += u32::from(term.packed() == only);
            }),
            None => doc.terms(|term| {
                length = length.saturating_add(1);
                if let Some(position) = self.position(term) {
                    counts[position] += 1;
                }
            }),
        }
        length
    }
}
