//! Searches for a batch of points at once, each in a lane of the processor's vectors.
//!
//! Every term of the batch adds its weights, times that of each point that has the term, to that
//! point's lanes. The points are taken a block at a time, so that their sums stay in the cache. A sum
//! is never below its cosine, and above it by at most a known error, so the highest sums give a floor
//! before any cosine has been worked out.

use super::super::points::Points;
use super::lanes::{self, Job, LANES, Lanes};
use super::{Candidate, Goal, try_candidates};
use crate::{interrupt, prefetch};

/// The sums of a block take 256 kB.
const BLOCK: usize = if cfg!(test) { 64 } else { 4096 };
/// A sum of 1, and a weight of 1 in a lane.
const FULL_SUM: f64 = (1 << 15) as f64;
/// A weight of 1 in a posting. The low 16 bits of a product are dropped.
const FULL_WEIGHT: f64 = (1 << 16) as f64;
/// How many terms ahead their postings are fetched.
const LOOKAHEAD: usize = 4;

#[derive(Clone, Copy)]
struct Posting {
    /// The point's place in its block.
    place: u16,
    weight: u16,
}

/// The points that have a term, in order.
#[derive(Clone, Default)]
struct List {
    postings: Vec<Posting>,
    /// Each block that has any, and how many.
    blocks: Vec<(u32, u32)>,
}

/// A term of the batch.
struct Term {
    feature: usize,
    rounded: Lanes,
    weights: [f64; LANES],
}

/// What is left of a term's list.
struct Cursor<'a> {
    postings: &'a [Posting],
    blocks: &'a [(u32, u32)],
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn prefetch(&self) {
        prefetch::line(self.blocks.as_ptr());
        for line in 0..4 {
            prefetch::line(self.postings.as_ptr().wrapping_byte_add(64 * line));
        }
    }

    /// Takes off the postings of a block. Blocks must be asked for in turn.
    #[inline(always)]
    fn take(&mut self, block: u32) -> &'a [Posting] {
        match self.blocks {
            [(next, count), rest @ ..] if *next == block => {
                self.blocks = rest;
                self.postings.split_off(..*count as usize).unwrap_or_default()
            }
            _ => &[],
        }
    }
}

pub struct Sweep<'a> {
    points: &'a Points,
    /// One for each feature, from the first search on.
    lists: Vec<List>,
    /// The first is of zeros, and stands for all that the batch lacks.
    terms: Vec<Term>,
    /// For each feature, its place in `terms`.
    slots: Vec<u32>,
    /// Zeros between blocks.
    sums: Vec<Lanes>,
}

fn lists_of(points: &Points) -> Vec<List> {
    let with_room =
        |&count: &u32| List { postings: Vec::with_capacity(count as usize), blocks: vec![] };
    let mut lists: Vec<_> = points.frequencies.iter().map(with_room).collect();
    for point in 0..points.count() as u32 {
        interrupt::check();
        let (block, place) = (point / BLOCK as u32, (point % BLOCK as u32) as u16);
        let scale = FULL_WEIGHT / points.squares(point).sqrt();
        for (feature, weight) in points.entries(point) {
            let List { postings, blocks } = &mut lists[feature as usize];
            postings.push(Posting { place, weight: ((weight * scale) as u16).saturating_add(1) });
            let earlier = blocks.pop_if(|(last, _)| *last == block).map_or(0, |(_, count)| count);
            blocks.push((block, earlier + 1));
        }
    }
    lists
}

impl<'a> Sweep<'a> {
    pub fn new(points: &'a Points) -> Self {
        let (slots, terms) = (vec![0; points.frequencies.len()], vec![Term::new(0)]);
        Self { points, lists: Vec::new(), terms, slots, sums: Vec::new() }
    }

    /// Makes ready to search for these points. Returns how many sums that will read or write.
    pub fn load(&mut self, batch: &[u32]) -> usize {
        let Self { points, terms, slots, .. } = self;
        terms.drain(1..).for_each(|term| slots[term.feature] = 0);
        let mut cost = points.count();
        for (lane, &point) in batch.iter().enumerate() {
            let scale = FULL_SUM / points.squares(point).sqrt();
            for (feature, weight) in points.entries(point) {
                let slot = &mut slots[feature as usize];
                if *slot == 0 {
                    *slot = terms.len() as u32;
                    terms.push(Term::new(feature as usize));
                    cost += points.frequencies[feature as usize] as usize;
                }
                let term = &mut terms[*slot as usize];
                (term.weights[lane], term.rounded.0[lane]) = (weight, (weight * scale) as u16 + 1);
            }
        }
        cost
    }

    /// Offers each goal the other points that reach its floor. The batch must have been loaded.
    pub fn search<G: Goal>(&mut self, batch: &[u32], goals: &mut [G]) {
        let Self { points, lists, terms, slots, sums } = self;
        if sums.is_empty() {
            (*lists, *sums) = (lists_of(points), vec![Lanes::default(); BLOCK.min(points.count())]);
        }
        let cursor = |term: &Term| {
            let List { postings, blocks } = &lists[term.feature];
            Cursor { postings, blocks }
        };
        let mut cursors: Vec<_> = terms[1..].iter().map(cursor).collect();
        let (terms, slots) = (&terms[..], &slots[..]);
        let shortlist = |(lane, (&point, goal)): (usize, (&u32, _))| {
            let weight_of = move |feature: usize| terms[slots[feature] as usize].weights[lane];
            Shortlist::new(points, (point, weight_of), goal)
        };
        let mut shortlists: Vec<_> = batch.iter().zip(goals).enumerate().map(shortlist).collect();
        // A lane that is not in use has sums of 0.
        let mut needed = Lanes([1; LANES]);
        shortlists.iter().enumerate().for_each(|(lane, list)| needed.0[lane] = list.needed);

        for number in 0..points.count().div_ceil(BLOCK) as u32 {
            interrupt::check();
            let found = |lane: usize, candidate| shortlists[lane].add(candidate);
            let (terms, cursors, needed) = (&terms[1..], &mut cursors[..], &mut needed);
            lanes::run(Block { number, terms, cursors, sums, needed, found });
        }
        shortlists.iter_mut().for_each(Shortlist::finish);
    }
}

impl Term {
    fn new(feature: usize) -> Self {
        Self { feature, rounded: Lanes::default(), weights: [0.0; LANES] }
    }
}

/// The sweep of one block of points.
struct Block<'a, 'lists, F> {
    number: u32,
    terms: &'a [Term],
    /// One for each term.
    cursors: &'a mut [Cursor<'lists>],
    sums: &'a mut [Lanes],
    needed: &'a mut Lanes,
    /// Takes a lane and a candidate, and returns the sum that the lane needs from then on.
    found: F,
}

impl<F: FnMut(usize, Candidate) -> u16> Job for Block<'_, '_, F> {
    #[inline(always)]
    fn run(self, add: impl Fn(&mut Lanes, &Lanes, u16), reaching: impl Fn(&Lanes, &Lanes) -> u32) {
        let Self { number, terms, cursors, sums, needed, mut found } = self;
        for (at, term) in terms.iter().enumerate() {
            cursors.get(at + LOOKAHEAD).inspect(|later| later.prefetch());
            let weights = term.rounded;
            for posting in cursors[at].take(number) {
                add(&mut sums[usize::from(posting.place)], &weights, posting.weight);
            }
        }
        for (point, sums) in (number * BLOCK as u32..).zip(sums) {
            let mut lanes = reaching(sums, needed);
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                needed.0[lane] = found(lane, Candidate::new(sums.0[lane].into(), point));
                lanes &= lanes - 1;
            }
            *sums = Lanes::default();
        }
    }
}

/// The candidates of one lane.
struct Shortlist<'a, W, G> {
    points: &'a Points,
    /// The lane's point, and what gives its weights.
    own: (u32, W),
    goal: &'a mut G,
    candidates: Vec<Candidate>,
    /// The least sum of a candidate.
    needed: u16,
    /// The most by which a sum is too high.
    error: u32,
}

impl<'a, W: Fn(usize) -> f64 + Copy, G: Goal> Shortlist<'a, W, G> {
    /// A list is narrowed when it has this many more than twice the points that are wanted.
    const SPARE: usize = 12;

    fn new(points: &'a Points, own: (u32, W), goal: &'a mut G) -> Self {
        // Each product is rounded up by at most 1. So is each weight, and the weights of a vector of
        // length 1 add up to at most the root of their number.
        let terms = points.entries(own.0).len() as u32;
        let error = terms + terms / (1 << 16) + 2 * terms.isqrt() + 4;
        let mut list = Self { points, own, goal, candidates: Vec::new(), needed: 1, error };
        list.follow_floor();
        list
    }

    fn follow_floor(&mut self) {
        self.needed = self.needed.max(((self.goal.floor() * FULL_SUM) as u16).saturating_sub(1));
    }

    /// Returns the least sum of the next candidate.
    #[inline(never)]
    fn add(&mut self, candidate: Candidate) -> u16 {
        if candidate.point() != self.own.0 {
            self.candidates.push(candidate);
        }
        let wanted = self.goal.wanted().unwrap_or(0);
        if self.candidates.len() >= wanted.saturating_mul(2).saturating_add(Self::SPARE) {
            self.narrow();
            // Only their cosines can part so many that are so close.
            if self.candidates.len() > wanted + wanted / 2 + Self::SPARE / 2 {
                self.try_all();
            }
        }
        self.needed
    }

    /// Drops the candidates that enough others are certain to beat.
    fn narrow(&mut self) {
        let spare = self.goal.wanted().and_then(|wanted| self.candidates.len().checked_sub(wanted));
        if let Some(spare) = spare.filter(|&spare| spare < self.candidates.len()) {
            let (_, last_wanted, _) = self.candidates.select_nth_unstable(spare);
            self.needed = self.needed.max(last_wanted.sum().saturating_sub(self.error) as u16);
            self.candidates.retain(|candidate| candidate.sum() >= u32::from(self.needed));
        }
    }

    fn try_all(&mut self) {
        try_candidates(self.points, self.own, &self.candidates, self.goal);
        self.candidates.clear();
        self.follow_floor();
    }

    fn finish(&mut self) {
        self.narrow();
        self.try_all();
    }
}
