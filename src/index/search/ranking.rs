//! The ordered scan: every live entry once, best first, computed in growing batches.
//!
//! The order is (score descending, length, TID). It does not depend on how entries are spread over
//! segments, so each batch is simply the best entries past the last key, in any later view too.

use std::cmp::Reverse;
use std::rc::Rc;

use super::matching;
use super::maxscore::{Key, Search, Wanted};
use super::view::{Found, View, lists_in};
use crate::index::directory::meta::excuse;
use crate::index::segment::documents::bisect;
use crate::index::storage::store::Pages;
use crate::index::{Result, Tid};
use crate::query::Scorer;

const GROWTH: usize = 8;
/// A batch is at most this large, or a 32nd of the entries, so that a full scan takes few.
const MAX_BATCH: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub tid: Tid,
    pub score: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Matches,
    Zeros,
    Done,
}

pub struct Ranking {
    view: View,
    /// The terms that weigh something, and their places in the scorer.
    terms: Vec<Vec<u8>>,
    places: Vec<usize>,
    scorer: Scorer,
    scorer_terms: usize,
    zeros: bool,
    phase: Phase,
    batch_size: usize,
    /// The last key of the batch before, in this phase.
    after: Option<Key>,
    batch: std::vec::IntoIter<Key>,
}

impl Ranking {
    /// `terms` are the scorer's, and `expected` is about how many hits will be asked for.
    /// With `zeros`, the entries that score 0 follow the others, NULLs last.
    pub fn new(view: View, terms: &[&[u8]], scorer: Scorer, expected: usize, zeros: bool) -> Self {
        let weighs = |&at: &usize| scorer.term_score(at, 1, 1) > 0.0;
        let places: Vec<usize> = (0..terms.len()).filter(weighs).collect();
        Self {
            view,
            terms: places.iter().map(|&at| terms[at].to_vec()).collect(),
            places,
            scorer,
            scorer_terms: terms.len(),
            zeros,
            phase: Phase::Matches,
            batch_size: expected.clamp(1, MAX_BATCH),
            after: None,
            batch: Vec::new().into_iter(),
        }
    }

    /// The next entry. If the view has gone stale this takes a new one, whose additions the
    /// caller's snapshot cannot see and whose losses it could not see either.
    pub fn next(&mut self, pages: &dyn Pages) -> Result<Option<Hit>> {
        loop {
            if let Some(key) = self.batch.next() {
                return Ok(Some(Hit { tid: key.tid, score: key.score() }));
            }
            let batch = match self.phase {
                Phase::Matches => self.best_matches(pages),
                Phase::Zeros => self.first_zeros(pages),
                Phase::Done => return Ok(None),
            };
            match batch {
                Ok(batch) => self.start(batch),
                Err(error) => self.view = excuse(pages, error).and_then(|()| View::take(pages))?,
            }
        }
    }

    /// The entry `distance` after the last one given, if it has been worked out.
    pub fn coming(&self, distance: usize) -> Option<Tid> {
        self.batch.as_slice().get(distance - 1).map(|key| key.tid)
    }

    fn start(&mut self, mut batch: Vec<Key>) {
        batch.sort_unstable();
        if batch.len() < self.batch_size {
            let has_more = self.phase == Phase::Matches && self.zeros;
            (self.phase, self.after) = (if has_more { Phase::Zeros } else { Phase::Done }, None);
        } else {
            let entries = self.view.meta.segments.iter().map(|segment| segment.entries() as usize);
            let most = MAX_BATCH.max(entries.sum::<usize>() / 32);
            self.batch_size = (self.batch_size * GROWTH).min(most);
            self.after = batch.last().copied();
        }
        self.batch = batch.into_iter();
    }

    /// Keeps a batch's worth of `keys`. Returns the worst one if they are that many.
    fn trim(&self, keys: &mut Vec<Key>) -> Option<Key> {
        let worst = (keys.len() >= self.batch_size)
            .then(|| *keys.select_nth_unstable(self.batch_size - 1).1);
        keys.truncate(self.batch_size);
        worst
    }

    /// The pending entries past `after` that have some term, or those that have none.
    fn pending_keys(&self, terms: &[Rc<Found>], matching: bool) -> Vec<Key> {
        let pending = &self.view.pending;
        let mut postings = Vec::new();
        for (&at, found) in self.places.iter().zip(terms) {
            postings.extend(found.pending.iter().map(|&(nth, count)| (nth, at, count)));
        }
        postings.sort();
        let mut scores = vec![None; pending.entries.len()];
        let mut counts = vec![0; self.scorer_terms];
        for same_entry in postings.chunk_by(|a, b| a.0 == b.0) {
            counts.fill(0);
            same_entry.iter().for_each(|&(_, at, count)| counts[at] = count);
            let nth = same_entry[0].0;
            scores[nth] = Some(self.scorer.score(&counts, pending.entries[nth].length));
        }
        let keys = (pending.entries.iter().zip(scores))
            .filter(|(_, score)| score.is_some() == matching)
            .map(|(entry, score)| Key::new(score.unwrap_or(0.0), entry.length, entry.tid));
        keys.filter(|&key| Some(key) > self.after).collect()
    }

    fn best_matches(&self, pages: &dyn Pages) -> Result<Vec<Key>> {
        let terms = self.view.find(pages, &self.terms)?;
        let mut best = self.pending_keys(&terms, true);
        let mut segments: Vec<_> = self.view.meta.segments.iter().enumerate().collect();
        // The largest comes first, as it likely sets the highest bar for the rest.
        segments.sort_by_key(|(_, segment)| Reverse(segment.entries()));
        let wanted = Wanted { count: self.batch_size, after: self.after };
        let mut search = Search::new(&self.scorer, self.scorer_terms, wanted);
        for (nth, segment) in segments {
            let lists = self.places.iter().zip(&terms);
            let lists: Vec<_> =
                lists.filter_map(|(&at, found)| Some((at, found.lists[nth]?))).collect();
            if !lists.is_empty() {
                self.trim(&mut best);
                search.run(pages, segment, self.view.lengths(pages, nth)?, &lists, &mut best)?;
            }
        }
        self.trim(&mut best);
        Ok(best)
    }

    fn first_zeros(&self, pages: &dyn Pages) -> Result<Vec<Key>> {
        let terms = self.view.find(pages, &self.terms)?;
        let mut first = self.pending_keys(&terms, false);
        for (nth, segment) in self.view.meta.segments.iter().enumerate() {
            let worst = self.trim(&mut first);
            let lengths = self.view.lengths(pages, nth)?;
            let matches = matching::union(pages, segment, &lists_in(nth, &terms))?;
            let (mut tids, mut liveness) = (segment.tids(pages), segment.liveness(pages));
            let mut key = |doc| Ok(Key::new(0.0, lengths.of(doc), tids.of(doc)?));
            let start = match self.after {
                Some(after) => bisect(0, segment.entries(), |doc| Ok(key(doc)? <= after))?,
                None => 0,
            };
            let enough = first.len() + self.batch_size;
            for doc in (start..segment.entries()).filter(|&doc| !matches.contains(doc)) {
                let key = key(doc)?;
                if first.len() == enough || worst.is_some_and(|worst| key > worst) {
                    break;
                }
                if liveness.is_live(doc)? && Some(key) > self.after {
                    first.push(key);
                }
            }
        }
        self.trim(&mut first);
        Ok(first)
    }
}
