//! A query that has been looked up in a corpus, and so can score documents.

use super::{Counts, Query, Scorer};
use crate::analysis::Document;
use crate::budget::Footprint;
use crate::error::Result;
use crate::model::{Frequencies, Statistics};
use crate::scoring::{Weigher, Weighting};

pub struct Prepared {
    pub query: Query,
    pub frequencies: Frequencies,
    pub scorer: Scorer,
    counts: Counts,
    /// Under a norm, which depends on all of a document's terms.
    weigher: Option<Box<Weigher>>,
}

/// All that goes into one document's score.
pub struct Score<'a> {
    prepared: &'a Prepared,
    length: u32,
    norm: f64,
}

/// What one of the query's terms adds to a score.
pub struct Share<'a> {
    pub term: &'a [u8],
    pub count: u32,
    pub length: u32,
    pub tf: f64,
    pub df: u64,
    pub docs: u64,
    pub idf: f64,
    pub score: f64,
}

impl Prepared {
    /// The frequencies are those of the query's terms.
    pub fn new(query: Query, weighting: Weighting, frequencies: Frequencies) -> Self {
        let scorer = Scorer::new(&query, weighting, &frequencies);
        let weigher = weighting.has_norm().then(|| Box::new(Weigher::new(weighting)));
        Self { query, frequencies, scorer, counts: Counts::default(), weigher }
    }

    /// Takes over what `earlier`, of the same corpus and weighting, has learnt of documents' terms.
    pub fn follow(&mut self, earlier: Self) {
        self.weigher = earlier.weigher;
    }

    /// The terms that add to a score.
    pub fn weighty_terms(&self) -> Vec<&[u8]> {
        let terms = self.query.terms().enumerate();
        terms.filter(|(at, _)| self.scorer.idf(*at) > 0.0).map(|(_, term)| term.bytes()).collect()
    }

    /// `corpus` is the one that the query was looked up in. Only a norm reads it again.
    #[inline(always)]
    pub fn score(&mut self, corpus: &impl Statistics, doc: Document) -> Result<f64> {
        Ok(self.score_before_norm(doc) / self.norm(corpus, doc)?)
    }

    #[inline(always)]
    pub fn score_before_norm(&mut self, doc: Document) -> f64 {
        let length = self.query.count_matches(doc, &mut self.counts);
        self.scorer.sum(self.counts.in_order(), length)
    }

    pub fn explain(&mut self, corpus: &impl Statistics, doc: Document) -> Result<Score<'_>> {
        let length = self.query.tally(doc, &mut self.counts, true);
        let norm = self.norm(corpus, doc)?;
        Ok(Score { prepared: self, length, norm })
    }

    #[inline(always)]
    fn norm(&mut self, corpus: &impl Statistics, doc: Document) -> Result<f64> {
        match &mut self.weigher {
            Some(weigher) if self.counts.found().len() > 0 => {
                weigher.weigh(corpus, doc).map(|()| weigher.norm())
            }
            _ => Ok(1.0),
        }
    }
}

impl<'a> Score<'a> {
    /// A share for each time that the query gives a term, the largest first.
    pub fn shares(&self) -> impl Iterator<Item = Share<'a>> {
        let (Prepared { query, frequencies, scorer, counts, .. }, length, norm) =
            (self.prepared, self.length, self.norm);
        let counts = counts.all();
        let score = move |at: usize| scorer.tf(counts[at], length) * scorer.idf(at) / norm;
        let mut terms: Vec<_> = query.keys().into_iter().enumerate().collect();
        terms.sort_by(|a, b| score(b.0).total_cmp(&score(a.0)).then(a.1.cmp(b.1)));
        let repeated = terms
            .into_iter()
            .flat_map(|term| std::iter::repeat_n(term, query.repeats(term.0) as usize));
        repeated.map(move |(at, term)| Share {
            term,
            count: counts[at],
            length,
            tf: scorer.tf(counts[at], length),
            df: frequencies.doc_freqs[at],
            docs: frequencies.totals.docs,
            idf: scorer.idf(at),
            score: score(at),
        })
    }
}

impl Footprint for Prepared {
    #[inline]
    fn bytes(&self) -> usize {
        let weigher = self.weigher.as_ref().map_or(0, |weigher| weigher.bytes());
        self.query.bytes() + self.frequencies.doc_freqs.bytes() + self.scorer.bytes() + weigher
    }
}
