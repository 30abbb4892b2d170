//! Puts entries that come in the order of their bounds into the order of their scores.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::index::search::maxscore::rank_of;
use crate::index::{Hit, Tid};

pub struct Reorder {
    /// By the bits of their scores, which are never negative and so in the same order.
    waiting: BinaryHeap<(u64, Reverse<Tid>)>,
    /// No entry that is still to come scores more.
    ceiling: f64,
}

impl Default for Reorder {
    fn default() -> Self {
        Self { waiting: BinaryHeap::new(), ceiling: f64::INFINITY }
    }
}

impl Reorder {
    /// Notes the bound of the next entry, or 0 if there are no more.
    pub fn lower_to(&mut self, bound: f64) {
        self.ceiling = bound;
    }

    pub fn push(&mut self, tid: Tid, score: f64) {
        self.waiting.push((score.to_bits(), Reverse(tid)));
    }

    /// The best entry, if none that is still to come can beat it.
    pub fn pop(&mut self) -> Option<Hit> {
        let &(bits, Reverse(tid)) = self.waiting.peek()?;
        let score = Some(f64::from_bits(bits)).filter(|&score| score >= self.ceiling)?;
        self.waiting.pop();
        Some(Hit { tid, score, rank: rank_of(score) })
    }
}
