//! A query's score from a document's counts: the one sum that every plan uses.

use super::Query;
use crate::budget::Footprint;
use crate::model::{Frequencies, Totals};
use crate::scoring::{Weighting, idf};

/// The weights of a query's distinct terms, in the order of [`Query::terms`].
#[derive(Clone, Debug)]
pub struct Scorer {
    weighting: Weighting,
    mean_length: f64,
    /// Each term's idf, and how often the query repeats it.
    terms: Vec<(f64, f64)>,
}

impl Scorer {
    pub fn new(query: &Query, weighting: Weighting, frequencies: &Frequencies) -> Self {
        let terms = frequencies.doc_freqs.iter().enumerate();
        Self::weighted(
            weighting,
            frequencies.totals,
            terms.map(|(at, &df)| (df, query.repeats(at).into())),
        )
    }

    /// For terms that each have a df, and count so many times.
    pub fn weighted(
        weighting: Weighting,
        totals: Totals,
        terms: impl Iterator<Item = (u64, f64)>,
    ) -> Self {
        let terms = terms.map(|(df, times)| (idf(weighting, totals, df), times));
        Self { weighting, mean_length: totals.mean_length(), terms: terms.collect() }
    }

    pub fn term_count(&self) -> usize {
        self.terms.len()
    }

    /// Whether a term adds anything to a score.
    pub fn weighs(&self, term: usize) -> bool {
        self.term_score(term, 1, 1) > 0.0
    }

    pub fn idf(&self, term: usize) -> f64 {
        self.terms[term].0
    }

    #[inline]
    pub fn tf(&self, count: u32, length: u32) -> f64 {
        self.weighting.tf(count, length, self.mean_length)
    }

    /// What one term adds to [`Self::score`].
    #[inline]
    pub fn term_score(&self, term: usize, count: u32, length: u32) -> f64 {
        let (idf, repeats) = self.terms[term];
        self.tf(count, length) * idf * repeats
    }

    /// The score, before any norm, of a document of `length` terms with these `counts`.
    #[inline]
    pub fn score(&self, counts: &[u32], length: u32) -> f64 {
        self.sum(counts.iter().copied().enumerate(), length)
    }

    /// [`Self::score`], from each term's number and count in ascending order of number. A term whose
    /// count is 0 adds exactly 0, so leaving it out changes no bit.
    #[inline]
    pub fn sum(&self, terms: impl Iterator<Item = (usize, u32)>, length: u32) -> f64 {
        terms.fold(0.0, |sum, (term, count)| sum + self.term_score(term, count, length))
    }
}

impl Footprint for Scorer {
    #[inline]
    fn bytes(&self) -> usize {
        self.terms.bytes()
    }
}
