//! The terms that a user asks about, and how often a document has each.

use memchr::memmem::Finder;

use super::{Analyzer, Document};
use crate::terms::{Term, TermTable};

/// Up to this many terms are first looked for as substrings, which rules out most documents.
const MOST_TO_SEARCH: usize = 8;
const FEW: usize = 3;

/// Distinct terms, in order of first appearance.
pub struct Query {
    /// How often each term was given.
    terms: TermTable<u32>,
    finders: Option<Vec<Finder<'static>>>,
    /// The terms, packed, if they are few and short.
    few: Option<[u128; FEW]>,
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
        let mut keys = [u128::MAX; FEW];
        for (key, (term, _)) in keys.iter_mut().zip(terms.iter()) {
            *key = term.packed().unwrap_or(0);
        }
        let few = (terms.len() <= FEW && !keys.contains(&0)).then_some(keys);
        Self { few, finders: (terms.len() <= MOST_TO_SEARCH).then(|| finders.collect()), terms }
    }

    /// One term, as written.
    fn verbatim(term: &str) -> Self {
        let mut terms = TermTable::default();
        *terms.entry(term.into()) = 1;
        Self { terms, finders: None, few: None }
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
        match self.few {
            // Comparing with each needs no branch.
            Some(keys) => {
                let mut few = [0u32; FEW];
                doc.terms(
                    #[inline(always)]
                    |term| {
                        length = length.saturating_add(1);
                        let packed = term.packed().unwrap_or(0);
                        few.iter_mut()
                            .zip(keys)
                            .for_each(|(count, key)| *count += u32::from(key == packed));
                    },
                );
                counts.copy_from_slice(&few[..self.len()]);
            }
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
