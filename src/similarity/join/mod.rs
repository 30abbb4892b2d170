//! Finds the points whose cosine with a point reaches a floor, and misses none.
//!
//! Candidates are chosen by integer sums that are rounded up, and then their cosines are worked out
//! in full. There are two ways to the sums, and the choice never shows in a result. `pruning` reads
//! only as much of each term's points as the floor requires. Where the floor is too low for that to
//! spare much, `sweep` reads them all, for many searches at once.

mod lanes;
mod pruning;
mod sweep;

use self::lanes::LANES;
pub use self::pruning::Pruning;
use self::sweep::Sweep;
use super::points::{Points, RankedTerm};
use crate::interrupt;
use crate::scoring::cosine_from;

/// How many candidates ahead their entries are fetched.
const LOOKAHEAD: usize = 6;
/// What pruning costs is measured again after this many batches.
const BATCHES_PER_TRIAL: usize = 4;

/// What a search is for.
pub trait Goal {
    /// The share of the floor that [`Pruning`] leaves unread. A larger one leaves more candidates.
    const SLACK: f64;

    /// No lower cosine is of use. It may rise, and never falls.
    fn floor(&self) -> f64;

    /// How many of the best points are of use. `None` if all are, and the floor stays.
    fn wanted(&self) -> Option<usize>;

    /// Takes a point whose cosine is above 0 and reaches the floor. None is offered twice.
    fn offer(&mut self, point: u32, cosine: f64);
}

/// A point, and the sum that a search has for it. Candidates sort by their sums.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate(u64);

impl Candidate {
    #[inline]
    fn new(sum: u32, point: u32) -> Self {
        Self(u64::from(sum) << 32 | u64::from(point))
    }

    #[inline]
    fn sum(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    fn point(self) -> u32 {
        self.0 as u32
    }
}

/// Works out the cosine of `point`, whose weights `weight_of` gives, with each candidate.
#[inline(never)]
fn try_candidates(
    points: &Points,
    (point, weight_of): (u32, impl Fn(usize) -> f64),
    candidates: &[Candidate],
    goal: &mut impl Goal,
) {
    candidates.iter().take(LOOKAHEAD).for_each(|next| points.prefetch(next.point()));
    for (at, other) in candidates.iter().map(|candidate| candidate.point()).enumerate() {
        interrupt::check_every(at);
        candidates.get(at + LOOKAHEAD).inspect(|next| points.prefetch(next.point()));
        let add = |dot, (feature, weight)| dot + weight * weight_of(feature as usize);
        let dot = points.entries(other).fold(0.0, add);
        let cosine = cosine_from(dot, [points.squares(point), points.squares(other)]);
        if cosine >= goal.floor() {
            goal.offer(other, cosine);
        }
    }
}

/// The points, with those next to each other that share their commonest terms, and so most of their work.
fn in_order_of_likeness(points: &Points) -> Vec<u32> {
    /// This many terms fit above a point's number, if each gives only its low bits.
    const TERMS: usize = 4;
    const BITS: u32 = 24;
    let mut terms = Vec::new();
    let key = |point: u32| {
        interrupt::check();
        points.commonest_first(point, &mut terms);
        let feature =
            |at| terms.get(at).map_or(0, |term: &RankedTerm| (term.feature() + 1) % (1 << BITS));
        (0..TERMS).fold(0, |key, at| key << BITS | u128::from(feature(at))) << 32
            | u128::from(point)
    };
    let mut keys: Vec<_> = (0..points.count() as u32).map(key).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| key as u32).collect()
}

/// Searches for every point, in no order, with the goal that `start` gives it. No goal's floor is
/// below `floor`.
pub fn search_all<G: Goal>(
    points: &Points,
    floor: f64,
    mut start: impl FnMut(u32) -> G,
    mut finish: impl FnMut(u32, G),
) {
    let (mut pruning, mut sweep) = (Pruning::new::<G>(points, floor), Sweep::new(points));
    let (mut goals, mut cost_of_pruning) = (Vec::new(), None);
    for (step, batch) in in_order_of_likeness(points).chunks(LANES).enumerate() {
        goals.extend(batch.iter().map(|&point| start(point)));
        let tried = usize::from(step % BATCHES_PER_TRIAL == 0);
        if tried == 1 {
            // Half of the estimate is from earlier trials, so that one odd point does not decide.
            let cost = pruning.search(batch[0], &mut goals[0]);
            cost_of_pruning = Some(cost_of_pruning.unwrap_or(cost).midpoint(cost));
        }
        let (rest, their_goals) = (&batch[tried..], &mut goals[tried..]);
        if Some(sweep.load(rest) / rest.len().max(1)) < cost_of_pruning {
            sweep.search(rest, their_goals);
        } else {
            rest.iter().zip(their_goals).for_each(|(&point, goal)| _ = pruning.search(point, goal));
        }
        batch.iter().zip(goals.drain(..)).for_each(|(&point, goal)| finish(point, goal));
    }
}
