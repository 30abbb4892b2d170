//! A document's key phrases, as it writes them.
//!
//! A candidate scores the sum of its distinct terms' `classic` scores, raised a little the earlier it first
//! appears. Each phrase that is listed lowers its terms' weights, so that the next says something new.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::candidates::{MOST_TERMS, Word, candidates};
use crate::analysis::{Analyzer, Document};
use crate::budget::Footprint;
use crate::error::{Error, Result};
use crate::interrupt;
use crate::model::Statistics;
use crate::scoring::{Weigher, Weighting};
use crate::terms::{Term, TermTable};

/// What a phrase gains by opening the document. The gain falls to half by term number `LEAD`.
const OPENING_GAIN: f64 = 1.0;
const LEAD: f64 = 20.0;
/// A word alone makes a poor phrase.
const SINGLE_WORD: f64 = 0.5;
/// What is left of a term's weight after a phrase with it is listed.
const REPEATED: f64 = 0.5;

struct Candidate {
    /// Its distinct terms that have weight, in `Keyphrases::terms`.
    terms: [u32; MOST_TERMS],
    length: u8,
    factor: f64,
    place: Range<usize>,
}

/// Remembers what it has looked up, so each use must pass the same model and analyzer.
pub struct Keyphrases {
    weigher: Weigher,
    /// The document's terms with their rarity, and the weight of each by its id.
    terms: TermTable<f64>,
    weights: Vec<f64>,
    /// By their sequences of terms, so that "green teas" does not follow "green tea".
    candidates: TermTable<Candidate>,
}

impl Keyphrases {
    pub fn new(analyzer: &Analyzer) -> Result<Self> {
        if analyzer.ngrams() == 1 && !analyzer.is_word_by_word() {
            return Err(Error::bad_value("char_ngrams", "cannot be used to find keyphrases"));
        }
        let (terms, weights, candidates) = Default::default();
        Ok(Self { weigher: Weigher::unordered(Weighting::CLASSIC), terms, weights, candidates })
    }

    /// Gives the `top` phrases of `doc` that score above 0, best first, with their scores.
    pub fn find(
        &mut self,
        model: &impl Statistics,
        analyzer: &Analyzer,
        doc: &str,
        top: usize,
        mut row: impl FnMut(&str, f64),
    ) -> Result<()> {
        let (analyzer, doc) = analyzer.visible(doc);
        let doc = &*doc;
        self.weigher.weigh(model, Document::Text(analyzer, doc))?;
        self.terms.clear();
        self.weights.clear();
        self.candidates.clear();
        for (step, term) in self.weigher.weights().iter().enumerate() {
            interrupt::check_every(step);
            self.terms.intern(self.weigher.term(term), || term.weight / f64::from(term.count));
            self.weights.push(term.weight);
        }
        let know = |term: Term| self.terms.id(term).map(|id| (id, *self.terms.value(id)));
        candidates(analyzer, doc, know, |words, place| {
            let mut key = [[0; 4]; MOST_TERMS];
            key.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.term.to_le_bytes());
            self.candidates.intern(Term::new(key[..words.len()].as_flattened()), || {
                Candidate::new(words, place)
            });
        });

        // A score only falls, so one that is still what the queue says is the best.
        let entry = |id: u32, weights: &[f64]| {
            let candidate = self.candidates.value(id);
            (candidate.score(weights).to_bits(), Reverse(&doc[candidate.place.clone()]), id)
        };
        let mut queue: BinaryHeap<_> =
            (0..self.candidates.len() as u32).map(|id| entry(id, &self.weights)).collect();
        let (mut listed, mut line) = (0, String::new());
        while let Some((bits, Reverse(text), id)) =
            queue.pop().filter(|&(bits, ..)| bits != 0 && listed < top)
        {
            interrupt::check();
            let now = entry(id, &self.weights);
            if now.0 != bits {
                queue.push(now);
                continue;
            }
            self.candidates.value(id).terms().for_each(|term| self.weights[term] *= REPEATED);
            line.clear();
            line.extend(text.split_whitespace().flat_map(|word| [" ", word]).skip(1));
            row(&line, f64::from_bits(bits));
            listed += 1;
        }
        Ok(())
    }
}

impl Candidate {
    fn new(words: &[Word], place: Range<usize>) -> Self {
        let (mut terms, mut length) = ([0; MOST_TERMS], 0);
        for word in words.iter().filter(|word| !word.is_empty) {
            if !terms[..length].contains(&word.term) {
                terms[length] = word.term;
                length += 1;
            }
        }
        let gain = OPENING_GAIN * LEAD / (LEAD + words[0].number as f64);
        let factor = (1.0 + gain) * if words.len() == 1 { SINGLE_WORD } else { 1.0 };
        Self { terms, length: length as u8, factor, place }
    }

    fn terms(&self) -> impl Iterator<Item = usize> {
        self.terms[..usize::from(self.length)].iter().map(|&term| term as usize)
    }

    fn score(&self, weights: &[f64]) -> f64 {
        self.terms().fold(0.0, |sum, term| sum + weights[term]) * self.factor
    }
}

impl Footprint for Keyphrases {
    #[inline]
    fn bytes(&self) -> usize {
        self.weigher.bytes() + self.terms.memory() + self.weights.bytes() + self.candidates.memory()
    }
}
