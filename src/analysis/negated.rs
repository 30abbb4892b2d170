//! Stop words beside a negation.
//!
//! In Thai and Vietnamese many function words are verbs or adjectives too, and after a negation they
//! are the point: "không có" is "there is none", and ไม่ถึง is "did not arrive". So these are dropped
//! only where no negation stands before them.

use super::fold::Folded;
use super::quick::QuickTable;
use super::{Span, range};
use crate::budget::Footprint;
use crate::interrupt;
use crate::terms::Term;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Part {
    #[default]
    Ordinary,
    Stop,
    /// A stop word, except after a negation.
    Negatable,
    Negation,
}

#[derive(Default)]
pub struct NegatedStops(pub QuickTable<Part>);

impl NegatedStops {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn negates(&self, word: &str) -> bool {
        self.0.get(word.into()) == Part::Negation
    }

    /// Makes `word` no stop word.
    pub fn keep(&mut self, word: &str) {
        if !self.is_empty() && !self.negates(word) {
            *self.0.entry(word) = Part::Ordinary;
        }
    }

    /// Appends whether each of `words` is kept.
    pub fn sift(&self, folded: &Folded, words: &[Span], kept: &mut Vec<bool>) {
        let padded = folded.padded().as_bytes();
        let mut negation_end = None;
        kept.extend(words.iter().enumerate().map(|(step, &word)| {
            interrupt::check_every(step);
            let part = self.0.get(Term::within(padded, range(word)));
            let is_negated = negation_end.is_some_and(|end| {
                padded.get(end..word[0] as usize).is_some_and(super::is_mere_space)
            });
            negation_end = (part == Part::Negation).then_some(word[1] as usize);
            (part != Part::Stop) & ((part != Part::Negatable) | is_negated)
        }));
    }
}

impl Footprint for NegatedStops {
    #[inline]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}
