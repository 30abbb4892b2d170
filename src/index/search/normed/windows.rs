//! The docs of one segment whose bounds pass a bar, a window at a time.
//!
//! The postings of rare terms are added up. Those of common terms are most of all postings, and add
//! little, so they are looked up only for the docs that could pass with that much, unless those are many.
//! Two limits say how much. By Cauchy-Schwarz, it is at most the norm of those terms' weights in the
//! query times that in the doc. And each term adds at most its *peak*, the most that it gives any doc of
//! the window, which is the closer limit where the terms are few.

use std::cmp::Reverse;
use std::ops::Range;

use super::floors::{CommonTerm, LANES, SegmentFloors, Tf, WINDOW};
use crate::index::Result;
use crate::index::segment::Segment;
use crate::index::segment::dictionary::List;
use crate::index::segment::documents::Lengths;
use crate::index::segment::postings::Postings;
use crate::index::storage::bits::{self, Bitmap};
use crate::index::storage::store::Pages;
use crate::interrupt;

/// With more candidates in a window than this, it is quicker to add up more terms than to look them up.
const MOST_CANDIDATES: usize = WINDOW as usize / 64;
/// The peaks of more common terms than this add up to too much to be worth finding.
const MOST_WITH_PEAKS: usize = 6;

struct Term<'a> {
    postings: Postings<'a>,
    /// What it adds for each unit of tf.
    weight: f32,
    /// By window. Empty if they are not known.
    peaks: &'a [f32],
}

/// The most that the terms from some place on can add.
#[derive(Clone, Copy, Default)]
struct Rest {
    /// To a doc's sum, for each unit of the norm of its common terms. Infinite if some term is rare.
    reach: f32,
    /// To a bound in the window at hand.
    peak: f32,
}

impl Rest {
    #[inline(always)]
    fn may_pass(self, bar: f32, sum: f32, common: f32, floor: f32) -> bool {
        // An infinite peak over a floor of 0 gives no number, and so rules nothing out.
        let falls_short = sum <= (bar - self.peak) * floor;
        (sum + self.reach * common > bar * floor) & !falls_short
    }
}

pub struct Windows<'a> {
    known: &'a SegmentFloors,
    lengths: &'a Lengths,
    tf: &'a Tf,
    scope: Option<&'a Bitmap>,
    /// The rare ones, and then the common ones by falling reach.
    terms: Vec<Term<'a>>,
    /// For each place among the terms, and the end.
    rests: Vec<Rest>,
    /// By a doc's place in the window.
    sums: Vec<f32>,
    candidates: Vec<u32>,
}

/// A bit for each lane that passes. The compiler makes vector instructions of this.
#[inline(always)]
fn lanes_where(passes: impl Fn(usize) -> bool) -> u32 {
    let mut mask = 0;
    for at in 0..LANES {
        mask |= u32::from(passes(at)) << at;
    }
    mask
}

fn peaks_of<'a>(
    term: &'a CommonTerm,
    postings: &mut Postings,
    (known, tf): (&SegmentFloors, &Tf),
) -> Result<&'a [f32]> {
    if let Some(peaks) = term.peaks.get() {
        return Ok(peaks);
    }
    let mut peaks = vec![0.0_f32; known.windows.len()];
    postings.for_each(0, u32::MAX, |doc, count| {
        let (peak, doc) = (&mut peaks[(doc / WINDOW) as usize], doc as usize);
        *peak = peak.max(tf.of(count, || known.lengths[doc]) / known.floors[doc]);
    })?;
    Ok(term.peaks.get_or_init(|| peaks))
}

impl<'a> Windows<'a> {
    /// Each of the `lists` comes with its term's weight.
    pub fn new(
        (pages, segment, lengths): (&'a dyn Pages, &'a Segment, &'a Lengths),
        (known, tf): (&'a SegmentFloors, &'a Tf),
        lists: impl Iterator<Item = (List, f32)>,
        scope: Option<&'a Bitmap>,
    ) -> Result<Self> {
        let describe = |(list, weight): (List, f32)| {
            let common = known.common_terms.get(&list.offset);
            (common.map_or(f32::INFINITY, |term| weight / term.idf), common, list, weight)
        };
        let mut lists: Vec<_> = lists.map(describe).collect();
        lists.sort_by_key(|(reach, ..)| Reverse(reach.to_bits()));
        let mut rests = vec![Rest::default(); lists.len() + 1];
        (0..lists.len())
            .rev()
            .for_each(|at| rests[at].reach = lists[at].0.hypot(rests[at + 1].reach));
        let has_peaks = lists.iter().flat_map(|list| list.1).count() <= MOST_WITH_PEAKS;
        let mut terms = Vec::with_capacity(lists.len());
        for (_, common, list, weight) in lists {
            interrupt::check();
            let mut postings = segment.postings(pages, list)?;
            let peaks =
                common.filter(|_| has_peaks).map(|term| peaks_of(term, &mut postings, (known, tf)));
            terms.push(Term { postings, weight, peaks: peaks.unwrap_or(Ok(&[]))? });
        }
        let (sums, candidates) = Default::default();
        Ok(Self { known, lengths, tf, scope, terms, rests, sums, candidates })
    }

    /// Gives `visit` at least each doc in scope whose bound is above `bar`. It returns the new bar.
    pub fn search(
        &mut self,
        bar: &mut f32,
        mut visit: impl FnMut(u32, f32) -> Result<f32>,
    ) -> Result<()> {
        let size = self.known.floors.len() as u32;
        for low in (0..size).step_by(WINDOW as usize) {
            interrupt::check();
            let docs = low..size.min(low + WINDOW);
            if self.scope.is_some_and(|scope| !scope.has_any_within(docs.clone()))
                || self.add_up_peaks(docs.clone()) <= *bar
            {
                continue;
            }
            let added = self.find_candidates(docs, *bar)?;
            self.look_up(added, low, *bar)?;
            for &place in &self.candidates {
                let doc = low + place;
                let bound = self.sums[place as usize] / self.known.floors[doc as usize];
                if bound > *bar {
                    *bar = visit(doc, bound)?;
                }
            }
        }
        Ok(())
    }

    /// Sets the rests' peaks for a window, and returns that of all the terms. Where a term's own is not
    /// known, its highest count over the lowest floor stands for it.
    fn add_up_peaks(&mut self, docs: Range<u32>) -> f32 {
        let nth = (docs.start / WINDOW) as usize;
        let (window, mut sum) = (self.known.windows[nth], 0.0);
        for (term, rest) in self.terms.iter_mut().zip(&mut self.rests).rev() {
            let peak = term.peaks.get(nth).map(|peak| peak * window.fall).unwrap_or_else(|| {
                let (most, _) = term.postings.most(docs.start, docs.end);
                self.tf.of(most, || self.lengths.of(docs.start)) / window.lowest
            });
            // A term that no doc has, over a floor of 0, gives no number and adds nothing.
            sum += term.weight * peak.max(0.0);
            rest.peak = sum;
        }
        sum
    }

    /// Adds up terms until few docs can pass, and lists those. Returns how many terms that took.
    fn find_candidates(&mut self, docs: Range<u32>, bar: f32) -> Result<usize> {
        self.sums.clear();
        self.sums.resize(docs.len(), 0.0);
        let rare = self.rests.partition_point(|rest| rest.reach.is_infinite());
        let (mut added, mut wanted) = (0, rare);
        loop {
            let (sums, tf, lengths) = (&mut self.sums[..], self.tf, &self.known.lengths);
            for Term { postings, weight, .. } in &mut self.terms[added..wanted] {
                let (weight, low) = (*weight, docs.start);
                postings.for_each(
                    low,
                    docs.end,
                    #[inline(always)]
                    |doc, count| {
                        sums[(doc - low) as usize] +=
                            weight * tf.of(count, || lengths[doc as usize])
                    },
                )?;
            }
            added = wanted;
            let left = self.terms.len() - added;
            let most = if left == 0 { usize::MAX } else { MOST_CANDIDATES };
            if self.list(docs.clone(), self.rests[added], bar, most) {
                return Ok(added);
            }
            wanted += left.div_ceil(4);
        }
    }

    /// Lists the docs that the `rest` could take past the bar, unless they are more than `most`.
    fn list(&mut self, docs: Range<u32>, rest: Rest, bar: f32, most: usize) -> bool {
        let (low, docs) = (docs.start, docs.start as usize..docs.end as usize);
        let (common, floors) = (&self.known.common[docs.clone()], &self.known.floors[docs]);
        let lowest = &self.known.lowest[low as usize / LANES..];
        self.candidates.clear();
        let is_wanted = |place: &u32| self.scope.is_none_or(|scope| scope.contains(low + place));
        let [sums, common, floors] = [&self.sums, common, floors].map(<[f32]>::as_chunks::<LANES>);
        for (nth, sums) in sums.0.iter().enumerate() {
            // Most sums are too low for even the lowest floor, which spares reading their own.
            let needed = (bar - rest.peak) * lowest[nth];
            if bar > rest.peak && lanes_where(|at| sums[at] > needed) == 0 {
                continue;
            }
            let (common, floors) = (&common.0[nth], &floors.0[nth]);
            let passing = lanes_where(|at| rest.may_pass(bar, sums[at], common[at], floors[at]));
            for lane in bits::ones(passing.into()) {
                self.candidates.extend(Some((nth * LANES) as u32 + lane).filter(is_wanted));
            }
            if self.candidates.len() > most {
                return false;
            }
        }
        let last = (0..sums.1.len())
            .filter(|&at| rest.may_pass(bar, sums.1[at], common.1[at], floors.1[at]));
        self.candidates.extend(last.map(|at| (sums.0.len() * LANES + at) as u32).filter(is_wanted));
        true
    }

    /// Adds the terms from `first` on to the candidates' sums, and drops those that fall behind.
    fn look_up(&mut self, first: usize, low: u32, bar: f32) -> Result<()> {
        let SegmentFloors { floors, common, lengths, .. } = self.known;
        for (term, rest) in self.terms[first..].iter_mut().zip(&self.rests[first + 1..]) {
            let mut kept = 0;
            for at in 0..self.candidates.len() {
                let place = self.candidates[at];
                let (doc, sum) = ((low + place) as usize, &mut self.sums[place as usize]);
                *sum +=
                    term.weight * self.tf.of(term.postings.count(low + place)?, || lengths[doc]);
                self.candidates[kept] = place;
                kept += usize::from(rest.may_pass(bar, *sum, common[doc], floors[doc]));
            }
            self.candidates.truncate(kept);
        }
        Ok(())
    }
}
