//! Searches for one point, and reads only the postings that its floor requires.
//!
//! Scale each vector to length 1 and put its terms in order, rarest first. A vector's *tail* at a term
//! is the length of what is left of it from that term on. By Cauchy-Schwarz, a term and all that
//! follow it add at most the product of the two tails to a cosine.
//!
//! Each term lists its points by falling tail. A search reads a list only while the product of the
//! tails is at least a *slack*, which is a share of the floor, and adds up the products of the weights
//! that it meets. All that it has not read of a pair adds less than the slack, so only the points whose
//! sum reaches the floor less the slack are candidates. Common terms come last, where tails are short,
//! so their long lists are mostly left unread.

use super::super::points::{Points, RankedTerm};
use super::{Candidate, Goal, try_candidates};
use crate::interrupt;

/// A weight or a tail of 1.
const ONE: f64 = (1 << 15) as f64;
/// A product of two weights loses this many bits before it is added to a sum.
const DROPPED_BITS: u32 = 16;
/// A sum of 1.
const FULL_SUM: f64 = ONE * ONE / (1 << DROPPED_BITS) as f64;
/// A search that can raise its floor tries to after this many postings, and then after ever more.
const FIRST_ROUND: usize = if cfg!(test) { 8 } else { 256 };
const ROUND_GROWTH: usize = 4;
/// What a posting and a cosine cost, as measured, where a sum of a sweep costs 1.
const POSTING_COST: usize = 2;
const COSINE_COST: usize = 80;

/// A term of a point.
#[derive(Clone, Copy)]
struct Posting {
    point: u32,
    weight: u16,
    tail: u16,
}

#[derive(Clone, Default)]
struct List {
    /// By falling tail.
    postings: Vec<Posting>,
    /// Those before this one were of points that have been removed.
    start: usize,
}

impl List {
    /// The postings whose tail is at least `least`, less those of the `removed` points.
    fn down_to(&mut self, least: u32, removed: Option<&[bool]>) -> &[Posting] {
        let end = self.start + reaching(&self.postings[self.start..], least);
        if let Some(removed) = removed {
            let mut kept = end;
            for at in (self.start..end).rev() {
                let posting = self.postings[at];
                self.postings[kept - 1] = posting;
                kept -= usize::from(!removed[posting.point as usize]);
            }
            self.start = kept;
        }
        &self.postings[self.start..end]
    }
}

/// How many of `postings` have a tail of at least `least`.
fn reaching(postings: &[Posting], least: u32) -> usize {
    postings.partition_point(|posting| u32::from(posting.tail) >= least)
}

/// The least tail whose product with `tail` may reach `slack`.
fn least_tail(slack: f64, tail: u16) -> u32 {
    (slack * ONE * ONE) as u32 / u32::from(tail)
}

pub struct Pruning<'a> {
    points: &'a Points,
    /// One for each feature.
    lists: Vec<List>,
    /// For each point, once any has been removed.
    removed: Option<Vec<bool>>,
    terms: Terms,
    sums: Sums,
    /// The weights of the point that is being searched for, by feature. Zeros between searches.
    weights: Vec<f64>,
}

/// The terms of one point.
#[derive(Default)]
struct Terms {
    sorted: Vec<RankedTerm>,
    /// Each with its feature, the commonest first.
    postings: Vec<(u32, Posting)>,
}

impl Terms {
    /// A point's features and postings, rarest first, while their tails may reach `slack`.
    fn of(
        &mut self,
        points: &Points,
        point: u32,
        slack: f64,
    ) -> impl Iterator<Item = (usize, Posting)> {
        points.commonest_first(point, &mut self.sorted);
        let (scale, mut squares) = (ONE / points.squares(point).sqrt(), 0.0);
        let rounded_up = |value: f64| (value * scale) as u16 + 1;
        self.postings.clear();
        self.postings.extend(self.sorted.iter().map(|term| {
            let weight = term.weight;
            squares += weight * weight;
            let (weight, tail) = (rounded_up(weight), rounded_up(f64::sqrt(squares)));
            (term.feature(), Posting { point, weight, tail })
        }));
        let rarest_first = self.postings.iter().rev().map(|&(feature, it)| (feature as usize, it));
        rarest_first.take_while(move |(_, posting)| f64::from(posting.tail) >= slack * ONE)
    }
}

/// What a search has added up for each point, and the candidates.
struct Sums {
    /// Counted from `zero`. Anything lower is left from an earlier search, and means 0.
    sums: Vec<u32>,
    zero: u32,
    /// No sum of this search reaches this. A point that is not to be a candidate again is set to it.
    limit: u32,
    /// The least sum of a candidate. It never falls during a search.
    needed: u32,
    /// Each point that has the needed sum and has not been tried.
    candidates: Vec<Candidate>,
}

impl Sums {
    /// Starts a search for a point with this many terms.
    fn restart(&mut self, point: u32, terms: usize) {
        // Rounding adds at most 1 for each term, and twice that for its two weights.
        let span = 2 * FULL_SUM as u32 + 3 * terms as u32;
        // Sums that were set to the limit may have grown as far again.
        self.zero += 2 * (self.limit - self.zero);
        if self.zero.checked_add(2 * span).is_none() {
            self.sums.fill(0);
            self.zero = 0;
        }
        (self.limit, self.needed) = (self.zero + span, self.zero + 1);
        self.sums[point as usize] = self.limit;
    }

    /// Asks for a sum that may stand for `cosine`. Brings the candidates' sums up to date, and drops
    /// those that fall short.
    fn require(&mut self, cosine: f64) {
        let needed = self.zero + ((cosine * FULL_SUM) as u32).saturating_sub(1);
        self.needed = self.needed.max(needed);
        let mut kept = 0;
        for at in 0..self.candidates.len() {
            let point = self.candidates[at].point();
            let sum = self.sums[point as usize];
            self.candidates[kept] = Candidate::new(sum, point);
            kept += usize::from(sum >= self.needed);
        }
        self.candidates.truncate(kept);
    }

    #[inline(never)]
    fn add(&mut self, weight: u16, postings: &[Posting]) {
        let (zero, needed, sums) = (self.zero, self.needed, &mut self.sums[..]);
        for posting in postings {
            let sum = &mut sums[posting.point as usize];
            let before = zero.max(*sum);
            let product = ((u32::from(weight) * u32::from(posting.weight)) >> DROPPED_BITS) + 1;
            *sum = before + product;
            // One test for `before < needed && needed <= *sum`.
            if (needed - 1).wrapping_sub(before) < product {
                self.candidates.push(Candidate::new(*sum, posting.point));
            }
        }
    }
}

impl<'a> Pruning<'a> {
    /// For searches by a `G` whose floor is at least `floor`.
    pub fn new<G: Goal>(points: &'a Points, floor: f64) -> Self {
        let (mut lists, mut terms) =
            (vec![List::default(); points.frequencies.len()], Terms::default());
        for point in 0..points.count() as u32 {
            interrupt::check();
            for (feature, posting) in terms.of(points, point, G::SLACK * floor) {
                lists[feature].postings.push(posting);
            }
        }
        for list in &mut lists {
            interrupt::check();
            list.postings.sort_unstable_by_key(|posting| std::cmp::Reverse(posting.tail));
        }
        let (sums, candidates) = (vec![0; points.count()], Vec::new());
        let sums = Sums { sums, zero: 0, limit: 0, needed: 0, candidates };
        Self { points, weights: vec![0.0; lists.len()], lists, removed: None, terms, sums }
    }

    /// Leaves a point out of what later searches find.
    pub fn remove(&mut self, point: u32) {
        self.removed.get_or_insert_with(|| vec![false; self.sums.sums.len()])[point as usize] =
            true;
    }

    /// Offers `goal` the other points that reach its floor. Returns what that cost.
    pub fn search<G: Goal>(&mut self, point: u32, goal: &mut G) -> usize {
        interrupt::check();
        let Self { points, lists, removed, terms, sums, weights } = self;
        points.entries(point).for_each(|(feature, weight)| weights[feature as usize] = weight);
        sums.restart(point, points.entries(point).len());
        let mut search = Search { points, point, weights, sums, goal, cost: 0 };

        let mut slack = search.take_slack();
        let mut round = search.goal.wanted().map_or(usize::MAX, |_| FIRST_ROUND);
        let mut left_in_round = round;
        for (feature, Posting { weight, tail, .. }) in terms.of(points, point, slack) {
            let mut postings = lists[feature].down_to(least_tail(slack, tail), removed.as_deref());
            while postings.len() > left_in_round {
                let (now, later) = postings.split_at(left_in_round);
                search.add(weight, now);
                search.try_likeliest();
                slack = search.take_slack();
                postings = &later[..reaching(later, least_tail(slack, tail))];
                round *= ROUND_GROWTH;
                left_in_round = round;
            }
            search.add(weight, postings);
            left_in_round -= postings.len();
        }
        search.try_likeliest();
        search.sums.require(search.goal.floor() - slack);
        search.try_from(0);

        let cost = search.cost;
        points.entries(point).for_each(|(feature, _)| weights[feature as usize] = 0.0);
        cost
    }
}

/// One search under way.
struct Search<'a, G> {
    points: &'a Points,
    point: u32,
    weights: &'a [f64],
    sums: &'a mut Sums,
    goal: &'a mut G,
    cost: usize,
}

impl<G: Goal> Search<'_, G> {
    fn add(&mut self, weight: u16, postings: &[Posting]) {
        self.cost += POSTING_COST * postings.len();
        self.sums.add(weight, postings);
    }

    /// The slack that the floor now allows. Candidates must make up the rest.
    fn take_slack(&mut self) -> f64 {
        let slack = G::SLACK * self.goal.floor();
        self.sums.require(self.goal.floor() - slack);
        slack
    }

    /// Tries the candidates with the highest sums, to raise the floor.
    fn try_likeliest(&mut self) {
        let Some(wanted) = self.goal.wanted() else { return };
        interrupt::check();
        self.sums.require(0.0);
        let candidates = &mut self.sums.candidates;
        let others = candidates.len().saturating_sub(wanted);
        if (1..candidates.len()).contains(&others) {
            candidates.select_nth_unstable(others);
        }
        self.try_from(others);
    }

    /// Tries the candidates from `start` on, and takes them off the list.
    fn try_from(&mut self, start: usize) {
        let Sums { sums, candidates, limit, .. } = self.sums;
        let tried = &candidates[start..];
        try_candidates(
            self.points,
            (self.point, |feature| self.weights[feature]),
            tried,
            self.goal,
        );
        tried.iter().for_each(|candidate| sums[candidate.point() as usize] = *limit);
        self.cost += COSINE_COST * tried.len();
        candidates.truncate(start);
    }
}
