//! The best docs of one segment, by MaxScore over windows of docs of nearly one length.
//!
//! In a window each term has a bound: its highest count there, at the shortest length. The terms
//! whose bounds together cannot reach the bar are optional. Only docs with one of the other terms
//! are candidates, and each optional term is looked up only for those still able to reach the bar.
//! Where a scope leaves few docs in a window, those are the candidates and every term is looked up.
//! A term that every match must have leads in their place, if it is rarer than they are.
//! The few that remain are scored from their integers.

use std::collections::BinaryHeap;

use super::boost::Factors;
use super::counts::Counts;
use crate::index::segment::Segment;
use crate::index::segment::documents::Lengths;
use crate::index::storage::bits::{self, Bitmap};
use crate::index::storage::store::Pages;
use crate::index::{NULL_LENGTH, Result, Tid};
use crate::interrupt;
use crate::query::Scorer;
use crate::vectors;

const MIN_WINDOW: u32 = 128;
const MAX_WINDOW: u32 = 8192;
/// Bounds are summed in another order than scores, so the bar is lowered by far more than that
/// can change a sum.
const SLACK: f64 = 1.0 - 1e-9;

/// Looking a doc up in a list costs about as much as passing this many of its postings.
const PROBE_COST: u64 = 12;

/// An entry's place in an order, the first being the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub rank: u64,
    pub length: u32,
    pub tid: Tid,
    /// The bits of its score, where the order is by that.
    pub score: u64,
}

/// A rank that falls as `result` rises.
#[inline]
pub fn rank_of(result: f64) -> u64 {
    // Adding 0 makes the two zeros one.
    let bits = (result + 0.0).to_bits();
    if bits >> 63 == 0 { !bits ^ 1 << 63 } else { bits }
}

#[inline]
fn result_of(rank: u64) -> f64 {
    f64::from_bits(if rank >> 63 == 0 { !rank ^ 1 << 63 } else { rank })
}

#[derive(Clone, Copy)]
pub struct Wanted {
    pub count: usize,
    pub after: Option<Key>,
}

pub struct Term<'a> {
    /// The term's place in the scorer.
    at: usize,
    postings: Counts<'a>,
    /// Of the neighbouring terms that share this, a doc must have one.
    requirement: Option<usize>,
    /// Whether in this window it must have this one.
    is_required: bool,
    /// Its highest count in this window, and what that adds.
    most: u32,
    bound: f64,
    /// Whether the window lies within one of its blocks.
    is_sparse: bool,
}

impl<'a> Term<'a> {
    pub fn new(at: usize, postings: Counts<'a>, requirement: Option<usize>) -> Self {
        Self {
            at,
            postings,
            requirement,
            is_required: false,
            most: 0,
            bound: 0.0,
            is_sparse: false,
        }
    }
}

/// Gives a doc's score, from its count of each of the scorer's terms and its length.
pub type Exact<'a> = &'a mut dyn FnMut(u32, &[u32], u32) -> Result<f64>;

/// A term's share of the score by count, at a window's shortest length.
struct Shares<'a> {
    scorer: &'a Scorer,
    at: usize,
    length: u32,
    common: [f64; 8],
}

impl<'a> Shares<'a> {
    #[inline(always)]
    fn new(scorer: &'a Scorer, at: usize, length: u32) -> Self {
        let common = std::array::from_fn(|count| scorer.term_score(at, count as u32, length));
        Self { scorer, at, length, common }
    }

    /// The lowest count, up to `most`, whose share is `least` or more.
    #[inline(always)]
    fn count_for(&self, least: f64, most: u32) -> u32 {
        let (mut low, mut high) = (1, most);
        while low < high {
            let middle = low + (high - low) / 2;
            (low, high) = if self.of(middle) >= least { (low, middle) } else { (middle + 1, high) };
        }
        low
    }

    #[inline(always)]
    fn of(&self, count: u32) -> f64 {
        match self.common.get(count as usize) {
            Some(&share) => share,
            None => self.scorer.term_score(self.at, count, self.length),
        }
    }
}

#[derive(Clone, Copy)]
struct Window {
    low: u32,
    high: u32,
    shortest: u32,
}

impl Window {
    fn starting_at(low: u32, end: u32, lengths: &Lengths) -> Self {
        let shortest = lengths.of(low).max(1);
        let similar = lengths.below(u64::from(shortest) + u64::from(shortest / 16) + 1);
        Self { low, high: similar.clamp(low + MIN_WINDOW, low + MAX_WINDOW).min(end), shortest }
    }
}

/// The best found so far.
struct Best<'a> {
    /// The best ranks, docs and scores of this segment, worst on top.
    heap: BinaryHeap<(u64, u32, u64)>,
    /// The `count` best ranks of all segments so far, worst on top.
    ranks: BinaryHeap<u64>,
    count: usize,
    factors: &'a Factors,
    /// The rank past which, and the score below which, a doc is of no interest.
    worst: u64,
    bar: f64,
}

impl Best<'_> {
    fn raise_bar(&mut self) {
        if let Some(&worst) = self.ranks.peek().filter(|_| self.ranks.len() == self.count) {
            (self.worst, self.bar) = (worst, self.factors.least_score(result_of(worst)) * SLACK);
        }
    }

    fn push(&mut self, rank: u64, doc: u32, score: f64) {
        keep_least(&mut self.heap, (rank, doc, score.to_bits()), self.count);
        keep_least(&mut self.ranks, rank, self.count);
        self.raise_bar();
    }
}

/// One segment, as a query sees it.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub segment: &'a Segment,
    pub lengths: &'a Lengths,
    /// The only docs that are wanted.
    pub scope: Option<&'a Bitmap>,
    pub factors: &'a Factors,
}

fn keep_least<T: Ord>(heap: &mut BinaryHeap<T>, item: T, count: usize) {
    if heap.len() < count {
        heap.push(item);
    } else if let Some(mut worst) = heap.peek_mut().filter(|worst| item < **worst) {
        *worst = item;
    }
}

/// Marks the terms that alone can meet a requirement in this window, and gives the rarest if there is
/// one. `None` if some requirement cannot be met.
fn mark_required(terms: &mut [Term]) -> Option<Option<usize>> {
    for same in terms.chunk_by_mut(|a, b| a.requirement == b.requirement) {
        let present = same.iter().filter(|term| term.bound > 0.0).count();
        if same[0].requirement.is_some() {
            (present > 0).then_some(())?;
            same.iter_mut().for_each(|term| term.is_required = present == 1 && term.bound > 0.0);
        }
    }
    let required = (0..terms.len()).filter(|&nth| terms[nth].is_required);
    Some(required.min_by_key(|&nth| terms[nth].postings.df()))
}

/// One query's buffers, reused from segment to segment.
pub struct Search<'a> {
    scorer: &'a Scorer,
    wanted: Wanted,
    counts: Vec<u32>,
    /// The window's terms, by their place among the segment's, lowest bound first, each with the
    /// sum of the bounds before it.
    order: Vec<(usize, f64)>,
    /// By a doc's place in the window. All zero between windows.
    sums: Vec<f64>,
    /// Docs, each with a bound on its score from the terms looked at so far.
    candidates: Vec<(u32, f64)>,
}

impl<'a> Search<'a> {
    pub fn new(scorer: &'a Scorer, wanted: Wanted) -> Self {
        let counts = vec![0; scorer.term_count()];
        Self { scorer, wanted, counts, order: Vec::new(), sums: Vec::new(), candidates: Vec::new() }
    }

    /// Adds to `keys`, which are no more than are wanted, every entry that may displace one.
    /// No score is higher than the scorer's.
    pub fn run(
        &mut self,
        pages: &dyn Pages,
        part: Part,
        mut terms: Vec<Term>,
        exact: Exact,
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        vectors::widest(
            #[inline(always)]
            || self.add_best(pages, part, &mut terms, exact, keys),
        )
    }

    #[inline(always)]
    fn add_best(
        &mut self,
        pages: &dyn Pages,
        part: Part,
        terms: &mut [Term],
        exact: Exact,
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        let Part { segment, lengths, factors, .. } = part;
        if terms.is_empty() {
            return Ok(());
        }
        let (mut tids, mut liveness) = (segment.tids(pages), segment.liveness(pages));
        let (heap, ranks) = (BinaryHeap::new(), keys.iter().map(|key| key.rank).collect());
        let mut best =
            Best { heap, ranks, count: self.wanted.count, factors, worst: u64::MAX, bar: 0.0 };
        best.raise_bar();
        let ceilings: Vec<u32> =
            terms.iter_mut().map(|term| term.postings.most(0, u32::MAX).0).collect();
        self.counts.fill(0);

        let (mut low, end) = (0, lengths.below(NULL_LENGTH.into()));
        let mut shortest = 0;
        while low < end {
            interrupt::check();
            let window = Window::starting_at(low, end, lengths);
            low = window.high;
            if std::mem::replace(&mut shortest, window.shortest) != window.shortest {
                let shares = terms.iter().zip(&ceilings);
                let ceiling =
                    shares.map(|(term, &most)| self.scorer.term_score(term.at, most, shortest));
                if ceiling.sum::<f64>() < best.bar {
                    break;
                }
            }
            self.find_candidates(terms, part, window, best.bar)?;
            for &(doc, bound) in &self.candidates {
                if bound < best.bar || rank_of(factors.result(bound / SLACK, doc)) > best.worst {
                    continue;
                }
                interrupt::check();
                for term in terms.iter_mut() {
                    self.counts[term.at] =
                        if term.bound > 0.0 { term.postings.count(doc)? } else { 0 };
                }
                let length = lengths.of(doc);
                let score = exact(doc, &self.counts, length)?;
                let rank = rank_of(factors.result(score, doc));
                let is_new = match self.wanted.after {
                    Some(after) if rank == after.rank => {
                        (length, tids.of(doc)?) > (after.length, after.tid)
                    }
                    after => after.is_none_or(|after| rank > after.rank),
                };
                if score > 0.0 && rank <= best.worst && is_new && liveness.is_live(doc)? {
                    best.push(rank, doc, score);
                }
            }
        }

        let mut found = best.heap.into_vec();
        found.retain(|&(rank, ..)| rank <= best.worst);
        found.sort_unstable_by_key(|&(_, doc, _)| doc);
        for (rank, doc, score) in found {
            keys.push(Key { rank, length: lengths.of(doc), tid: tids.of(doc)?, score });
        }
        Ok(())
    }

    /// Leaves in `candidates` every doc of the window that is in scope and may score `bar`.
    #[inline(always)]
    fn find_candidates(
        &mut self,
        terms: &mut [Term],
        part: Part,
        window: Window,
        bar: f64,
    ) -> Result<()> {
        self.candidates.clear();
        let docs = window.low..window.high;
        let in_scope = part.scope.map(|scope| (scope, scope.count_within(docs.clone())));
        if in_scope.is_some_and(|(_, count)| count == 0) || !self.bound_terms(terms, window, bar)? {
            return Ok(());
        }
        let mut optional = self.choose_optional(terms, bar);
        if terms.iter().any(|term| term.requirement.is_some()) {
            let Some(lead) = mark_required(terms) else { return Ok(()) };
            let df = |nth: usize| u64::from(terms[nth].postings.df());
            let essential: u64 = self.order[optional..].iter().map(|&(nth, _)| df(nth)).sum();
            if let Some(lead) = lead.filter(|&lead| df(lead) <= essential) {
                // The rarest of the other required terms are looked up first.
                let urgency =
                    |nth: usize| (nth == lead, terms[nth].is_required, terms[nth].bound.to_bits());
                self.order.sort_unstable_by_key(|&(nth, _)| urgency(nth));
                self.sum_bounds(terms);
                optional = self.order.len() - 1;
            }
        }
        let Some(&(_, optional_bound)) = self.order.get(optional) else {
            return Ok(());
        };
        let are_few = |&(_, count): &(&Bitmap, u32)| {
            let postings =
                self.order[optional..].iter().map(|&(nth, _)| u64::from(terms[nth].postings.df()));
            u64::from(count) * PROBE_COST
                < postings.sum::<u64>() * docs.len() as u64 / u64::from(part.segment.entries())
        };
        if let Some((scope, _)) = in_scope.filter(are_few) {
            self.candidates.extend(scope.within(docs).map(|doc| (doc, 0.0)));
            optional = self.order.len();
        } else {
            self.gather(terms, optional, window, bar - optional_bound)?;
            if let Some(scope) = part.scope {
                self.candidates.retain(|&(doc, _)| scope.contains(doc));
            }
        }
        for &(nth, before) in self.order[..optional].iter().rev() {
            if self.candidates.is_empty() {
                break;
            }
            interrupt::check();
            let term = &mut terms[nth];
            let shares = Shares::new(self.scorer, term.at, window.shortest);
            let mut kept = 0;
            for at in 0..self.candidates.len() {
                let (doc, sum) = self.candidates[at];
                let count = term.postings.count(doc)?;
                let sum = sum + shares.of(count);
                self.candidates[kept] = (doc, sum);
                kept += usize::from((sum + before >= bar) & (count >= term.is_required.into()));
            }
            self.candidates.truncate(kept);
        }
        Ok(())
    }

    /// Sets the terms' bounds and their order, unless together they cannot reach `bar`.
    #[inline(always)]
    fn bound_terms(&mut self, terms: &mut [Term], window: Window, bar: f64) -> Result<bool> {
        let Window { low, high, shortest } = window;
        let mut total = 0.0;
        for term in terms.iter_mut() {
            (term.most, term.is_sparse) = term.postings.most(low, high);
            term.bound = self.scorer.term_score(term.at, term.most, shortest);
            total += term.bound;
        }
        if total < bar {
            return Ok(false);
        }
        self.order.clear();
        for (nth, term) in terms.iter_mut().enumerate() {
            // A block that spans many windows bounds each poorly, and is decoded just once.
            if term.is_sparse {
                let mut most = 0;
                term.postings.for_each(low, high, |_, count| most = most.max(count))?;
                (term.most, term.bound) = (most, self.scorer.term_score(term.at, most, shortest));
            }
            if term.bound > 0.0 {
                self.order.push((nth, term.bound / f64::from(term.postings.df())));
            }
        }
        Ok(true)
    }

    /// Puts first, and counts, the terms that spare the most postings for what they may add.
    fn choose_optional(&mut self, terms: &[Term], bar: f64) -> usize {
        self.order.sort_unstable_by_key(|&(_, price)| price.to_bits());
        let (mut optional, mut sum) = (0, 0.0);
        for at in 0..self.order.len() {
            let bound = terms[self.order[at].0].bound;
            if sum + bound < bar {
                sum += bound;
                self.order.swap(optional, at);
                optional += 1;
            }
        }
        self.order[..optional].sort_unstable_by_key(|&(nth, _)| terms[nth].bound.to_bits());
        self.sum_bounds(terms);
        optional
    }

    fn sum_bounds(&mut self, terms: &[Term]) {
        let mut sum = 0.0;
        for (nth, before) in &mut self.order {
            *before = sum;
            sum += terms[*nth].bound;
        }
    }

    /// Makes candidates of the docs that get `least` from the terms after the `optional` ones.
    #[inline(always)]
    fn gather(
        &mut self,
        terms: &mut [Term],
        optional: usize,
        window: Window,
        least: f64,
    ) -> Result<()> {
        let Window { low, high, shortest } = window;
        if let [(nth, _)] = self.order[optional..] {
            let shares = Shares::new(self.scorer, terms[nth].at, shortest);
            let needed = shares.count_for(least, terms[nth].most);
            return terms[nth].postings.for_each_from(
                low..high,
                needed,
                #[inline(always)]
                |doc, count| self.candidates.push((doc, shares.of(count))),
            );
        }
        self.sums.resize(self.sums.len().max((high - low) as usize), 0.0);
        let mut present = [0_u64; MAX_WINDOW as usize / 64];
        for &(nth, _) in &self.order[optional..] {
            let shares = Shares::new(self.scorer, terms[nth].at, shortest);
            terms[nth].postings.for_each(
                low,
                high,
                #[inline(always)]
                |doc, count| {
                    let place = (doc - low) as usize;
                    self.sums[place] += shares.of(count);
                    present[place / 64] |= 1 << (place % 64);
                },
            )?;
        }
        let present = &present[..(high - low).div_ceil(64) as usize];
        self.candidates
            .resize(present.iter().map(|word| word.count_ones() as usize).sum(), (0, 0.0));
        let mut kept = 0;
        for (&word, first) in present.iter().zip((0..).step_by(64)) {
            for bit in bits::ones(word) {
                let sum = std::mem::take(&mut self.sums[(first + bit) as usize]);
                self.candidates[kept] = (low + first + bit, sum);
                kept += usize::from(sum >= least);
            }
        }
        self.candidates.truncate(kept);
        Ok(())
    }
}
