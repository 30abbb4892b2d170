//! The ordered scan: every live entry that passes a filter, once, computed in growing batches.
//!
//! The order is (rank, length, TID). It does not depend on how entries are spread over segments, so
//! each batch is simply the first entries past the last key, in any later view too. Bounds do depend on
//! the view, so a batch of those is the best entries that have not been given.

use std::cmp::Reverse;
use std::rc::Rc;

use foldhash::HashSet;

use super::boost::{Boost, Factors};
use super::maxscore::{Key, Part, Search, Wanted, rank_of};
use super::normed::Bounder;
use super::scope::{Filter, Scope};
use super::scores::Ranker;
use super::values::{Column, Columns, Entries};
use super::view::View;
use crate::index::directory::meta::excuse;
use crate::index::storage::bits::Bitmap;
use crate::index::storage::store::Pages;
use crate::index::{Result, Tid};
use crate::interrupt;

const GROWTH: usize = 8;
/// A batch is at most this large, or a 32nd of the entries, so that a full scan takes few.
const MAX_BATCH: usize = 1 << 16;

pub enum Order {
    /// The highest score first, after any boost. Entries that score 0 are left out unless `zeros`.
    Score { ranker: Rc<Ranker>, boost: Option<Boost>, zeros: bool },
    /// The same by a bound on the score, which stands in its place. It is 0 only if the score is.
    Bound { bounder: Rc<Bounder>, zeros: bool },
    /// By the first 8 bytes of an included column's values.
    Value { column: u8, is_descending: bool, are_nulls_first: bool },
    /// By TID.
    Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub tid: Tid,
    /// 0 unless the order is by score.
    pub score: f64,
    /// It never falls from one hit to the next.
    pub rank: u64,
}

pub struct Ranking {
    view: View,
    order: Order,
    filter: Option<Filter>,
    /// The filter's scope and each part's factors, once they are worked out for the view.
    scope: Option<Scope>,
    factors: Vec<Factors>,
    /// The view's entries that are worth giving, if the caller has said.
    visible: Option<Scope>,
    batch_size: usize,
    /// The last key given.
    after: Option<Key>,
    /// The entries that have been given with a bound above 0.
    given: HashSet<Tid>,
    batch: std::vec::IntoIter<Key>,
    is_last_batch: bool,
}

impl Ranking {
    /// `expected` is about how many hits will be asked for.
    pub fn new(view: View, order: Order, filter: Option<Filter>, expected: usize) -> Self {
        let (batch_size, batch) = (expected.clamp(1, MAX_BATCH), Vec::new().into_iter());
        Self {
            view,
            order,
            filter,
            scope: None,
            factors: Vec::new(),
            visible: None,
            batch_size,
            after: None,
            given: HashSet::default(),
            batch,
            is_last_batch: false,
        }
    }

    /// From here on, gives only the entries that also pass `filter`.
    pub fn narrow(&mut self, filter: Filter, expected: usize) {
        self.filter = Some(Filter::All(self.filter.take().into_iter().chain([filter]).collect()));
        self.start_over(expected);
    }

    /// Goes on in another view, and while that lasts passes over all but its `visible` entries.
    pub fn keep_to(&mut self, view: View, visible: Scope, expected: usize) {
        (self.view, self.visible, self.factors) = (view, Some(visible), Vec::new());
        self.start_over(expected);
    }

    fn start_over(&mut self, expected: usize) {
        (self.scope, self.batch, self.is_last_batch) = (None, Vec::new().into_iter(), false);
        self.batch_size = expected.clamp(1, MAX_BATCH);
    }

    /// Whether each entry has its place in the order. If not, those that lack one come last.
    pub fn is_in_order(&mut self, pages: &dyn Pages, columns: &Columns) -> Result<bool> {
        self.retrying(pages, columns, |ranking, entries| {
            for part in entries
                .parts()
                .filter(|&part| ranking.factors.get(part).is_some_and(Factors::has_unknown))
            {
                let mut docs = ranking.docs_of(entries, part);
                if let Some(segment) = entries.segment(part) {
                    docs.combine(&segment.dead_docs(pages)?, |wanted, dead| wanted & !dead);
                }
                if docs.iter().any(|doc| ranking.factors[part].is_unknown(doc)) {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// The next entry.
    #[inline]
    pub fn next(&mut self, pages: &dyn Pages, columns: &Columns) -> Result<Option<Hit>> {
        if self.batch.len() == 0 && !self.is_last_batch {
            self.refill(pages, columns)?;
        }
        let key = self.batch.next();
        self.after = key.or(self.after);
        if let Order::Bound { .. } = self.order {
            self.given.extend(key.filter(|key| key.score != 0).map(|key| key.tid));
        }
        Ok(key.map(|key| Hit { tid: key.tid, score: f64::from_bits(key.score), rank: key.rank }))
    }

    /// How many entries pass the filter, dead ones too, and how many there are. It has given a hit.
    pub fn selection(&self) -> (u64, u64) {
        let entries = self.view.info().entries;
        (self.scope.as_ref().map_or(entries, Scope::count), entries)
    }

    /// The entry `distance` after the last one given, if it has been worked out.
    pub fn coming(&self, distance: usize) -> Option<Tid> {
        self.batch.as_slice().get(distance - 1).map(|key| key.tid)
    }

    /// If the view has gone stale this takes a new one, whose additions the caller's snapshot
    /// cannot see and whose losses it could not see either.
    fn retrying<T>(
        &mut self,
        pages: &dyn Pages,
        columns: &Columns,
        work: impl Fn(&Self, Entries) -> Result<T>,
    ) -> Result<T> {
        loop {
            let view = self.view.clone();
            let entries = Entries { pages, view: &view, columns };
            match self.prepare(entries).and_then(|()| work(self, entries)) {
                Err(error) => self.view = excuse(pages, error).and_then(|()| View::take(pages))?,
                done => return done,
            }
            (self.scope, self.visible, self.factors) = (None, None, Vec::new());
        }
    }

    fn prepare(&mut self, entries: Entries) -> Result<()> {
        if self.scope.is_none() {
            self.scope = self.filter.as_ref().map(|filter| entries.select(filter)).transpose()?;
            if let Some(visible) = &self.visible {
                self.scope.get_or_insert_with(|| visible.clone()).intersect(visible);
            }
        }
        if let Order::Score { boost, .. } = &mut self.order
            && self.factors.is_empty()
        {
            let factors = |part| {
                boost.as_mut().map_or(Ok(Factors::none()), |boost| boost.factors(entries, part))
            };
            self.factors = entries.parts().map(factors).collect::<Result<_>>()?;
        } else if let Order::Bound { .. } = self.order {
            self.factors.resize_with(entries.parts().end, Factors::none);
        }
        Ok(())
    }

    fn refill(&mut self, pages: &dyn Pages, columns: &Columns) -> Result<()> {
        let mut batch = self.retrying(pages, columns, Self::first_keys)?;
        self.trim(&mut batch);
        batch.sort_unstable();
        self.is_last_batch = batch.len() < self.batch_size;
        let entries = self.view.meta.segments.iter().map(|segment| segment.entries() as usize);
        self.batch_size =
            (self.batch_size * GROWTH).min(MAX_BATCH.max(entries.sum::<usize>() / 32));
        self.batch = batch.into_iter();
        Ok(())
    }

    /// Keeps a batch's worth of `keys`. Returns the last one if they are that many.
    fn trim(&self, keys: &mut Vec<Key>) -> Option<Key> {
        let last = (keys.len() >= self.batch_size)
            .then(|| *keys.select_nth_unstable(self.batch_size - 1).1);
        keys.truncate(self.batch_size);
        last
    }

    /// The docs of a part that pass the filter.
    fn docs_of(&self, entries: Entries, part: usize) -> Bitmap {
        let all = || Bitmap::new(entries.size(part)).inverted(entries.size(part));
        self.scope.as_ref().map_or_else(all, |scope| scope.0[part].clone())
    }

    /// At least the keys of the next batch.
    fn first_keys(&self, entries: Entries) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        match self.order {
            Order::Score { ref ranker, zeros, .. } => {
                self.add_matches(entries, ranker, &mut keys)?;
                if zeros {
                    self.add_zeros(entries, || ranker.matches(entries), &mut keys)?;
                }
            }
            Order::Bound { ref bounder, zeros } => {
                if self.after.is_none_or(|after| after.score != 0) {
                    let wanted = (self.batch_size, &self.given);
                    bounder.add_best(entries, self.scope.as_ref(), wanted, &mut keys)?;
                }
                if zeros {
                    self.add_zeros(entries, || bounder.matches(entries), &mut keys)?;
                }
            }
            Order::Value { column, is_descending, are_nulls_first } => {
                for part in entries.parts() {
                    let Column { values, ids } = entries.column(part, column)?;
                    let (of_null, flip) = (
                        if are_nulls_first { 0 } else { u64::MAX },
                        if is_descending { u64::MAX } else { 0 },
                    );
                    // Values are in order, so once one is too late, all that follow it need no look.
                    let mut too_late = u32::MAX;
                    let rank = |doc: u32, last: u64| {
                        let (id, is_null) = (ids[doc as usize], ids[doc as usize] < values.first());
                        if !is_null && id ^ flip as u32 > too_late {
                            return Some(u64::MAX);
                        }
                        let rank = values.get(id).map_or(of_null, |value| prefix(value) ^ flip);
                        if !is_null && rank > last {
                            too_late = id ^ flip as u32;
                        }
                        Some(rank)
                    };
                    self.add_each(
                        entries,
                        part,
                        &self.docs_of(entries, part),
                        None,
                        rank,
                        &mut keys,
                    )?;
                }
            }
            Order::Place => {
                for part in entries.parts() {
                    self.add_each(
                        entries,
                        part,
                        &self.docs_of(entries, part),
                        None,
                        |_, _| None,
                        &mut keys,
                    )?;
                }
            }
        }
        Ok(keys)
    }

    fn add_matches(&self, entries: Entries, ranker: &Ranker, keys: &mut Vec<Key>) -> Result<()> {
        let is_past_matches =
            |after: Key| after.score == 0 && matches!(self.order, Order::Score { boost: None, .. });
        if self.after.is_some_and(is_past_matches) {
            return Ok(());
        }
        let Entries { pages, view, .. } = entries;
        let pending = entries.parts().end - 1;
        let scope = |part: usize| self.scope.as_ref().map(|scope| &scope.0[part]);
        for ((entry, score), doc) in
            view.pending.entries.iter().zip(ranker.scores(entries, pending)?).zip(0..)
        {
            if score > 0.0 && scope(pending).is_none_or(|scope| scope.contains(doc)) {
                let rank = rank_of(self.factors[pending].result(score, doc));
                let key =
                    Key { rank, length: entry.length, tid: entry.tid, score: score.to_bits() };
                keys.extend(Some(key).filter(|&key| Some(key) > self.after));
            }
        }
        let mut segments: Vec<_> = view.meta.segments.iter().enumerate().collect();
        // The largest comes first, as it likely sets the highest bar for the rest.
        segments.sort_by_key(|(_, segment)| Reverse(segment.entries()));
        let wanted = Wanted { count: self.batch_size, after: self.after };
        let mut search = Search::new(ranker.scorer(), wanted);
        for (nth, segment) in segments {
            if scope(nth).is_none_or(|scope| scope.has_any_within(0..segment.entries())) {
                self.trim(keys);
                let part = Part {
                    segment,
                    lengths: view.lengths(pages, nth)?,
                    scope: scope(nth),
                    factors: &self.factors[nth],
                };
                ranker.rank(entries, (nth, part), &mut search, keys)?;
            }
        }
        Ok(())
    }

    fn add_zeros(
        &self,
        entries: Entries,
        matching: impl Fn() -> Result<Scope>,
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        let mut matches = None;
        for (part, factors) in self.factors.iter().enumerate() {
            let least = rank_of(factors.of_zero);
            if self.trim(keys).is_some_and(|last| last.rank < least) {
                continue;
            }
            let matches = match &matches {
                Some(matches) => matches,
                None => matches.insert(matching()?),
            };
            let mut docs = self.docs_of(entries, part);
            docs.combine(&matches.0[part], |wanted, matches| wanted & !matches);
            self.add_each(
                entries,
                part,
                &docs,
                Some(least),
                |doc, _| Some(rank_of(factors.result(0.0, doc))),
                keys,
            )?;
        }
        Ok(())
    }

    /// Adds those of a part's `docs` that may be in the next batch. None has a rank below `least`,
    /// and one that is given none has that of its TID. `rank_of` is told the rank past which none matters.
    #[inline]
    fn add_each(
        &self,
        entries: Entries,
        part: usize,
        docs: &Bitmap,
        least: Option<u64>,
        mut rank_of: impl FnMut(u32, u64) -> Option<u64>,
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        let key = |rank: Option<u64>, length, tid: Tid| match rank {
            Some(rank) => Key { rank, length, tid, score: 0 },
            None => Key { rank: tid.0, length: 0, tid, score: 0 },
        };
        let Some(segment) = entries.segment(part) else {
            let pending = docs.iter().map(|doc| (doc, &entries.view.pending.entries[doc as usize]));
            let pending =
                pending.map(|(doc, entry)| key(rank_of(doc, u64::MAX), entry.length, entry.tid));
            keys.extend(pending.filter(|&key| self.is_new(key)));
            return Ok(());
        };
        let lengths = entries.view.lengths(entries.pages, part)?;
        let (mut tids, mut liveness) =
            (segment.tids(entries.pages), segment.liveness(entries.pages));
        let (mut last, first) = (
            self.trim(keys),
            self.after.unwrap_or(Key { rank: 0, length: 0, tid: Tid(0), score: 0 }),
        );
        let shortest = lengths.below(first.length.into());
        for (step, doc) in docs.iter().enumerate() {
            interrupt::check_every(step);
            let rank = rank_of(doc, last.map_or(u64::MAX, |last| last.rank));
            let is_out = |rank: u64| {
                (rank, doc) < (first.rank, shortest) || last.is_some_and(|last| rank > last.rank)
            };
            if rank.is_some_and(is_out) {
                continue;
            }
            let key = key(rank, rank.map_or(0, |_| lengths.of(doc)), tids.of(doc)?);
            if last.is_some_and(|last| key > last) {
                // Docs are in the order of (length, TID), so no later one can do better.
                if rank.is_some() && rank == least {
                    break;
                }
            } else if self.is_new(key) && liveness.is_live(doc)? {
                keys.push(key);
                if keys.len() >= 2 * self.batch_size {
                    last = self.trim(keys);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn is_new(&self, key: Key) -> bool {
        Some(key) > self.after
    }
}

/// A value's first 8 bytes, as a number in the same order.
#[inline]
fn prefix(value: &[u8]) -> u64 {
    let whole = value
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| value.get(at).copied().unwrap_or(0)));
    u64::from_be_bytes(whole)
}
