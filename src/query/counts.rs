//! How often one document has each of a query's terms.
//!
//! The terms that it has are listed too, so that neither reading the counts nor clearing them for
//! the next document takes longer for a longer query.

use crate::terms::{Queue, Term, TermTable};

#[derive(Default)]
pub struct Counts {
    /// By the term's number in the query.
    all: Vec<u32>,
    /// The numbers of the terms whose count is not 0.
    found: Vec<u32>,
    /// The document's terms that wait to be looked up together, and the numbers that this gives.
    queue: Queue<()>,
    looked_up: Vec<(Option<u32>, ())>,
}

impl Counts {
    /// Has `count` fill a plain list, with a count for each term of the query.
    #[inline]
    pub(super) fn fill<T>(all: &mut Vec<u32>, count: impl FnOnce(&mut Self) -> T) -> T {
        all.clear();
        let mut counts = Self { all: std::mem::take(all), ..Self::default() };
        let result = count(&mut counts);
        *all = counts.all;
        result
    }

    /// Sets each count to 0, for a query of so many `terms`.
    #[inline]
    pub(super) fn reset(&mut self, terms: usize) {
        self.found.drain(..).for_each(|term| self.all[term as usize] = 0);
        self.all.resize(terms, 0);
        self.queue.clear();
    }

    #[inline]
    pub(super) fn add(&mut self, term: usize, count: u32) {
        if self.all[term] == 0 && count > 0 {
            self.found.push(term as u32);
        }
        self.all[term] += count;
    }

    /// Counts `term` if it is among the `query`'s, by the next [`Self::catch_up`] at the latest.
    #[inline(always)]
    pub(super) fn enqueue(&mut self, term: Term, query: &TermTable<u32>) {
        self.queue.push(term, ());
        if self.queue.is_full() {
            self.catch_up(query);
        }
    }

    pub(super) fn catch_up(&mut self, query: &TermTable<u32>) {
        self.looked_up.clear();
        self.queue.look_up(query, &mut self.looked_up);
        for at in 0..self.looked_up.len() {
            if let (Some(term), ()) = self.looked_up[at] {
                self.add(term as usize, 1);
            }
        }
    }

    /// A count for each term of the query.
    #[inline]
    pub fn all(&self) -> &[u32] {
        &self.all
    }

    /// The number and count of each term that the document has, in no particular order.
    #[inline]
    pub fn found(&self) -> impl ExactSizeIterator<Item = (usize, u32)> {
        self.found.iter().map(|&term| (term as usize, self.all[term as usize]))
    }

    /// [`Self::found`], in the query's order.
    #[inline]
    pub fn in_order(&mut self) -> impl Iterator<Item = (usize, u32)> {
        self.found.sort_unstable();
        self.found()
    }
}
