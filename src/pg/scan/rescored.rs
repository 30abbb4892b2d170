//! Rows in the order of a score under a norm. The index gives them in the order of their bounds, and
//! each waits, with its score from its text, until no later one can beat it.

use super::instructions::Filter;
use super::scoring::Scoring;
use super::source::Ranked;
use crate::index::{Hit, Reorder};
use crate::pg::sys::executor::Executor;

pub struct Rescored {
    pub ranked: Ranked,
    /// The clauses that a row must pass before it is scored, so policies come first.
    clauses: Vec<usize>,
    reorder: Reorder,
    is_drained: bool,
}

impl Rescored {
    /// It applies those of the `filters` that the index has not, and that need no score.
    pub fn new(ranked: Ranked, filters: &[Filter]) -> Self {
        let own = filters.iter().filter(|filter| !filter.is_tested && !filter.follows_scores);
        let clauses = own.map(|filter| filter.clause).collect();
        Self { ranked, clauses, reorder: Reorder::default(), is_drained: false }
    }

    /// Loads the next row. Adds to `removed` the rows that fail a filter.
    pub fn advance(
        &mut self,
        executor: Executor,
        scoring: &mut Scoring,
        removed: &mut u64,
    ) -> Option<Hit> {
        loop {
            while let Some(hit) = self.reorder.pop() {
                executor.start_row();
                if executor.fetch(hit.tid) {
                    return Some(hit);
                }
            }
            if self.is_drained {
                return None;
            }
            let next = self.ranked.advance(executor);
            self.reorder.lower_to(next.map_or(0.0, |hit| hit.score));
            match next {
                None => self.is_drained = true,
                Some(hit) if self.clauses.iter().all(|&clause| executor.is_true(clause)) => {
                    let score = if hit.score == 0.0 { 0.0 } else { scoring.score(executor, None) };
                    self.reorder.push(hit.tid, score);
                }
                Some(_) => {
                    *removed += 1;
                    self.ranked.note_failure(executor);
                }
            }
        }
    }
}
