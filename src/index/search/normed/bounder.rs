//! Bounds on a query's scores, for the entries of a view.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashSet;

use super::floors::ViewFloors;
use super::rounding_of;
use super::windows::Windows;
use crate::index::search::matching::Match;
use crate::index::search::maxscore::{Key, rank_of};
use crate::index::search::scope::{Filter, Scope};
use crate::index::search::values::Entries;
use crate::index::storage::bits::Bitmap;
use crate::index::{Result, Tid};
use crate::interrupt;
use crate::query::Direction;

/// No weight is less, so that no sum vanishes and each entry with a term has a bound above 0.
const LEAST_WEIGHT: f32 = 1e-12;

/// What a search wants floors for.
pub struct Demand<'a> {
    pub entries: Entries<'a>,
    /// The only entries that are wanted.
    scope: Option<&'a Scope>,
    /// Whether other filters may leave out some of those.
    is_filter: bool,
    /// About how many entries must be scored if there are no floors.
    pub matches: u64,
    /// The pending entries that have a term.
    pub pending: &'a [u32],
}

impl Demand<'_> {
    /// Whether it surely wants some entry that is not in `corpus`.
    pub fn exceeds(&self, corpus: &Scope) -> bool {
        let mut inside = corpus.clone();
        self.scope.inspect(|scope| inside.intersect(scope));
        !self.is_filter
            && inside.count() < self.scope.map_or(size_of_all(self.entries), Scope::count)
    }
}

fn size_of_all(entries: Entries) -> u64 {
    entries.parts().map(|part| u64::from(entries.size(part))).sum()
}

/// Gives `None` if scoring all the matches is quicker.
type Supplier = dyn Fn(Demand) -> Result<Option<ViewFloors>>;

pub struct Bounder {
    direction: Direction,
    floors: Box<Supplier>,
}

impl Bounder {
    pub fn new(
        direction: Direction,
        floors: impl Fn(Demand) -> Result<Option<ViewFloors>> + 'static,
    ) -> Self {
        Self { direction, floors: Box::new(floors) }
    }

    /// An entry scores above 0 if it has one of these.
    fn terms(&self) -> Vec<&[u8]> {
        self.direction.needed_for(0.0)
    }

    /// The entries that score above 0.
    pub(in crate::index) fn matches(&self, entries: Entries) -> Result<Scope> {
        entries.with_terms(&self.terms(), Match::Any)
    }

    /// For a ranking: drops any of `filters` that just the entries that score above 0 pass, and returns
    /// whether one that scores 0 may pass them all.
    pub fn take_over(&self, filters: &mut Vec<Filter>) -> bool {
        let (own, before): (HashSet<_>, _) = (self.terms().into_iter().collect(), filters.len());
        let is_same = |terms: &[Vec<u8>]| {
            terms.len() == own.len() && terms.iter().all(|term| own.contains(&term[..]))
        };
        filters
            .retain(|filter| !matches!(filter, Filter::Terms(terms, Match::Any) if is_same(terms)));
        filters.len() == before
    }

    /// At least the entries that score `least`, which is above 0.
    pub(in crate::index) fn reaching(&self, entries: Entries, least: f64) -> Result<Scope> {
        let mut found = entries.scope(|part| Ok(Bitmap::new(entries.size(part))))?;
        self.search(entries, None, least, |part, doc, _| {
            found.0[part].insert(doc);
            Ok(least)
        })?;
        Ok(found)
    }

    /// Adds to `keys` the `count` live entries with the highest bounds, or all that have a term, but none
    /// that has been `given`. A key's score is its bound.
    pub(in crate::index) fn add_best(
        &self,
        entries: Entries,
        scope: Option<&Scope>,
        (count, given): (usize, &HashSet<Tid>),
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        let Entries { pages, view, .. } = entries;
        let segments = view.meta.segments.iter();
        let mut readers: Vec<_> =
            segments.map(|segment| (segment.tids(pages), segment.liveness(pages))).collect();
        let (mut best, mut bar) = (BinaryHeap::new(), 0.0);
        self.search(entries, scope, bar, |part, doc, bound| {
            let (tid, is_live) = match readers.get_mut(part) {
                Some((tids, liveness)) => (tids.of(doc)?, liveness.is_live(doc)?),
                None => (view.pending.entries[doc as usize].tid, true),
            };
            if bound > bar && is_live && !given.contains(&tid) {
                best.push(Key { rank: rank_of(bound), length: 0, tid, score: bound.to_bits() });
                (best.len() > count).then(|| best.pop());
                let worst = best.peek().filter(|_| best.len() == count);
                bar = worst.map_or(0.0, |worst| f64::from_bits(worst.score));
            }
            Ok(bar)
        })?;
        keys.extend(best);
        Ok(())
    }

    /// Gives `visit` the part, the doc and the bound of at least each entry in scope that has a term
    /// and may score `least`. It returns a new `least`, which does not fall.
    fn search(
        &self,
        entries: Entries,
        scope: Option<&Scope>,
        least: f64,
        mut visit: impl FnMut(usize, u32, f64) -> Result<f64>,
    ) -> Result<()> {
        let Entries { pages, view, .. } = entries;
        let (terms, needed) = (self.terms(), self.direction.needed_for(least));
        let (found, last) = (view.find(pages, &terms)?, entries.parts().end - 1);
        let mut pending: Vec<u32> =
            found.iter().flat_map(|found| &found.pending).map(|&(doc, _)| doc as u32).collect();
        pending.sort_unstable();
        pending.dedup();
        pending.retain(|&doc| scope.is_none_or(|scope| scope.0[last].contains(doc)));

        // The needed terms are the first.
        let lists = found[..needed.len()].iter().flat_map(|found| &found.lists).flatten();
        let postings = lists.map(|list| u64::from(list.df)).sum::<u64>() + pending.len() as u64;
        let (all, is_filter) = (size_of_all(entries), least > 0.0);
        let matches = postings.min(all) * scope.map_or(all, Scope::count) / all.max(1);
        let floors =
            (self.floors)(Demand { entries, scope, is_filter, matches, pending: &pending })?;

        let error = f64::from(rounding_of(terms.len() as u32));
        let highest = self.direction.length() * error;
        let mut narrowed = None;
        if floors.as_ref().is_none_or(|floors| floors.is_partial && is_filter) {
            let docs = narrowed.insert(entries.with_terms(&needed, Match::Any)?);
            scope.inspect(|scope| docs.intersect(scope));
        }
        let scope = narrowed.as_ref().or(scope);
        let Some(floors) = floors else {
            let docs = |part| {
                narrowed.iter().flat_map(move |all| all.docs(part, 0).map(move |doc| (part, doc)))
            };
            return entries.parts().flat_map(docs).enumerate().try_for_each(
                |(step, (part, doc))| {
                    interrupt::check_every(step);
                    visit(part, doc, highest).map(drop)
                },
            );
        };

        let slack = error * f64::from(floors.drift);
        let weights: Vec<f32> = self
            .direction
            .weights()
            .map(|weight| ((weight * slack) as f32).max(LEAST_WEIGHT))
            .collect();
        let mut visit = |part, doc, bound: f32| {
            visit(part, doc, highest.min(bound.into())).map(|least| least as f32)
        };
        let mut bar = least as f32;
        let mut sums = vec![0.0; view.pending.entries.len()];
        for (found, weight) in found.iter().zip(&weights) {
            for &(doc, count) in &found.pending {
                sums[doc] += weight * floors.tf.of(count, || view.pending.entries[doc].length);
            }
        }
        for (&doc, floor) in pending.iter().zip(&floors.pending) {
            let bound = sums[doc as usize] / floor;
            if bound > bar {
                bar = visit(last, doc, bound)?;
            }
        }
        let mut segments: Vec<_> = view.meta.segments.iter().enumerate().collect();
        // The largest comes first, as it likely sets the highest bar for the rest.
        segments.sort_by_key(|(_, segment)| Reverse(segment.entries()));
        for (nth, segment) in segments {
            let lists = found.iter().zip(&weights);
            let lists = lists.filter_map(|(found, &weight)| Some((found.lists[nth]?, weight)));
            let (part, known) =
                ((pages, segment, view.lengths(pages, nth)?), (&*floors.segments[nth], &floors.tf));
            Windows::new(part, known, lists, scope.map(|scope| &scope.0[nth]))?
                .search(&mut bar, |doc, bound| visit(nth, doc, bound))?;
        }
        Ok(())
    }
}
