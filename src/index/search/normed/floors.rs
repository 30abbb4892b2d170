//! A floor under each entry's norm, which a connection keeps for one corpus and one weighting.
//!
//! The floors are `f32`, and every step rounds them down. An entry outside the corpus has the floor 0,
//! since the model may lack any of its terms, and those would then weigh nothing.

use std::cell::OnceCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::idfs::{Idfs, PartKey, key_of};
use super::rounding_of;
use crate::budget::Footprint;
use crate::index::directory::pending::Cell;
use crate::index::search::scope::Scope;
use crate::index::search::values::Entries;
use crate::index::segment::Segment;
use crate::index::segment::documents::Lengths;
use crate::index::storage::bits::Bitmap;
use crate::index::storage::store::Pages;
use crate::index::{NULL_LENGTH, Result};
use crate::interrupt;
use crate::model::{Model, Totals};
use crate::scoring::Weighting;

/// The docs that are searched together.
pub const WINDOW: u32 = 4096;
/// The docs that are compared with a bar together, which takes no branch.
pub const LANES: usize = 32;
/// A term is *common* in a segment if one doc in this many has it.
const DOCS_PER_COMMON: u32 = 32;
/// Looking a term up takes about as long as passing this many occurrences.
const LOOKUP_COST: u64 = 256;
/// Where tf depends on the mean length, floors last until that has moved by this factor.
const MOST_STRETCH: f64 = 1.02;
const SMALL_COUNTS: usize = 64;

/// The tf that floors assume. It may differ from the real one by a factor that a norm cancels.
#[derive(Clone)]
pub struct Tf {
    weighting: Weighting,
    mean_length: f64,
    /// By count, unless the length matters.
    small: Option<[f32; SMALL_COUNTS]>,
}

impl Tf {
    fn new(weighting: Weighting, mean_length: f64) -> Self {
        let small = std::array::from_fn(|count| weighting.tf(count as u32, 1, mean_length) as f32);
        Self { weighting, mean_length, small: (!weighting.saturates()).then_some(small) }
    }

    #[inline(always)]
    pub fn of(&self, count: u32, length: impl FnOnce() -> u32) -> f32 {
        match self.small.as_ref().and_then(|small| small.get(count as usize)) {
            Some(&tf) => tf,
            None => self.work_out(count, if self.small.is_some() { 1 } else { length() }),
        }
    }

    #[inline(never)]
    fn work_out(&self, count: u32, length: u32) -> f32 {
        self.weighting.tf(count, length, self.mean_length) as f32
    }

    /// The most by which a score can differ under another mean length, as a factor.
    fn stretch(&self, totals: Totals) -> f64 {
        let (then, now) = (self.mean_length, totals.mean_length());
        if self.small.is_some() || then == now { 1.0 } else { (then / now).max(now / then) }
    }
}

/// A norm is the root of a sum of powers.
#[derive(Clone, Copy)]
struct Power {
    is_square: bool,
}

impl Power {
    #[inline(always)]
    fn of(self, weight: f32) -> f32 {
        if self.is_square { weight * weight } else { weight }
    }

    #[inline(always)]
    fn root(self, sum: f32) -> f32 {
        if self.is_square { sum.sqrt() } else { sum }
    }
}

#[derive(Clone)]
pub struct CommonTerm {
    pub idf: f32,
    /// By window: the highest tf over floor that a doc had, when a search first asked.
    pub peaks: OnceCell<Vec<f32>>,
}

/// What is known of all the floors of a window.
#[derive(Clone, Copy)]
pub struct Window {
    pub lowest: f32,
    /// The largest factor by which one has been lowered.
    pub fall: f32,
}

#[derive(Clone)]
pub struct SegmentFloors {
    /// By doc.
    pub floors: Vec<f32>,
    /// The lowest of each [`LANES`] floors.
    pub lowest: Vec<f32>,
    pub windows: Vec<Window>,
    /// What each floor that has been lowered was at first.
    first_floors: HashMap<u32, f32>,
    /// By doc: at least the L2 norm of its common terms, under their idfs in `common_terms`.
    pub common: Vec<f32>,
    /// By the offset of the term's list.
    pub common_terms: HashMap<u64, CommonTerm>,
    /// By doc, if tf depends on them.
    pub lengths: Vec<u32>,
    /// How much of the log of falls they have taken in.
    logged: usize,
}

/// What it takes to work out one segment's floors.
struct Survey<'a> {
    pages: &'a dyn Pages,
    segment: &'a Segment,
    lengths: &'a Lengths,
    corpus: Option<&'a Bitmap>,
    tf: &'a Tf,
    power: Power,
}

impl Survey<'_> {
    fn run(&self, idfs: &mut Idfs) -> Result<SegmentFloors> {
        let Self { pages, segment, tf, power, .. } = *self;
        let (size, mut postings) = (segment.entries(), segment.cursor(pages));
        let (mut floors, mut common) = (vec![0.0; size as usize], vec![0.0; size as usize]);
        let (mut common_terms, mut lengths) = (HashMap::default(), Vec::new());
        for run in self.lengths.0.iter().filter(|_| tf.small.is_none()) {
            lengths.resize(run.end as usize, run.length);
        }
        let powers: Vec<f32> = tf.small.iter().flatten().map(|&tf| power.of(tf)).collect();
        idfs.assume_each(pages, segment, |list, idf| {
            let (powers, lengths) = (&powers[..], &lengths[..]);
            let is_common = list.df > size / DOCS_PER_COMMON;
            if is_common {
                interrupt::check();
                common_terms.insert(list.offset, CommonTerm { idf, peaks: OnceCell::new() });
            }
            let sums: &mut [f32] = if is_common { &mut common } else { &mut floors };
            postings.open(list)?;
            let idf = power.of(idf);
            postings.for_each(
                0,
                u32::MAX,
                #[inline(always)]
                move |doc, count| {
                    let known = powers.get(count as usize).copied();
                    let work_out = || power.of(tf.of(count, || lengths[doc as usize]));
                    sums[doc as usize] += known.unwrap_or_else(work_out) * idf;
                },
            )
        })?;
        let mut start = 0;
        for run in &self.lengths.0 {
            let docs = std::mem::replace(&mut start, run.end as usize)..run.end as usize;
            let error = rounding_of(if run.length == NULL_LENGTH { 0 } else { run.length });
            for (floor, common) in floors[docs.clone()].iter_mut().zip(&mut common[docs]) {
                (*floor, *common) =
                    (power.root(*floor + *common) / error, power.root(*common) * error);
            }
        }
        if let Some(corpus) = self.corpus {
            corpus.clone().inverted(size).iter().for_each(|doc| floors[doc as usize] = 0.0);
        }
        let least = |floors: &[f32]| floors.iter().copied().fold(f32::MAX, f32::min);
        let lowest: Vec<f32> = floors.chunks(LANES).map(least).collect();
        let window = |lowest: &[f32]| Window { lowest: least(lowest), fall: 1.0 };
        let windows = lowest.chunks(WINDOW as usize / LANES).map(window).collect();
        let (first_floors, logged) = (HashMap::default(), idfs.log.len());
        Ok(SegmentFloors {
            floors,
            lowest,
            windows,
            first_floors,
            common,
            common_terms,
            lengths,
            logged,
        })
    }

    /// Lowers the floors of the docs whose terms' idfs have fallen.
    fn catch_up(&self, idfs: &Idfs, known: &mut SegmentFloors) -> Result<()> {
        let Self { pages, segment, tf, power, .. } = *self;
        let (mut terms, mut postings) = (segment.terms(pages), segment.cursor(pages));
        let SegmentFloors { floors, lowest, windows, first_floors, lengths, logged, .. } = known;
        let error = rounding_of(0);
        for &fall in &idfs.log[*logged..] {
            interrupt::check();
            let Some(list) = terms.find(idfs.term_of(fall))? else { continue };
            let loss = power.of(fall.from) * error - power.of(fall.to);
            postings.open(list)?;
            postings.for_each(0, u32::MAX, |doc, count| {
                let (floor, window) =
                    (&mut floors[doc as usize], &mut windows[(doc / WINDOW) as usize]);
                let first = *first_floors.entry(doc).or_insert(*floor);
                let lost = power.of(tf.of(count, || lengths[doc as usize])) * loss;
                *floor = power.root((power.of(*floor) / error - lost).max(0.0));
                lowest[doc as usize / LANES] = lowest[doc as usize / LANES].min(*floor);
                *window = Window {
                    lowest: window.lowest.min(*floor),
                    fall: window.fall.max(first / *floor),
                };
            })?;
        }
        *logged = idfs.log.len();
        Ok(())
    }
}

pub struct Floors {
    idfs: Idfs,
    tf: Tf,
    segments: HashMap<PartKey, Rc<SegmentFloors>>,
}

/// The floors of one view's entries.
pub struct ViewFloors {
    pub(super) tf: Tf,
    pub(super) segments: Vec<Rc<SegmentFloors>>,
    /// Of the pending entries that were asked for.
    pub(super) pending: Vec<f32>,
    /// The most by which the model's drift from what the floors assume raises a score, as a factor.
    pub(super) drift: f32,
    /// Whether some entries are outside the corpus.
    pub(super) is_partial: bool,
}

impl Floors {
    fn new(idfs: Idfs, totals: Totals) -> Self {
        let tf = Tf::new(idfs.weighting, totals.mean_length());
        Self { idfs, tf, segments: HashMap::default() }
    }

    /// Under a model that holds its counts. The weighting has a norm.
    pub fn of_model(weighting: Weighting, model: &Model) -> Self {
        Self::new(Idfs::of_model(weighting, model), model.totals())
    }

    /// Under the model of some indexes' entries. For each new snapshot, [`Self::count`] each index
    /// and then ask [`Self::hold_for`].
    pub fn of_indexes(weighting: Weighting, totals: Totals) -> Self {
        Self::new(Idfs::uncounted(weighting, totals), totals)
    }

    /// Takes in any of an index's entries that are new. The `corpus` has those that the model counts
    /// if they are visible, unless that is all.
    pub fn count(&mut self, entries: Entries, corpus: Option<&Scope>) -> Result<()> {
        self.idfs.count(entries, corpus)
    }

    /// Whether they serve a model with these totals. If not, it has changed too much.
    pub fn hold_for(&mut self, totals: Totals) -> bool {
        self.idfs.hold_for(totals) && self.tf.stretch(totals) <= MOST_STRETCH
    }

    /// The floors of the segments' entries, and of some `pending` ones.
    pub fn of_view(
        &mut self,
        entries: Entries,
        corpus: Option<&Scope>,
        totals: Totals,
        pending: &[u32],
    ) -> Result<ViewFloors> {
        let Entries { pages, view, .. } = entries;
        let (idfs, tf, parts) = (&mut self.idfs, &self.tf, 0..view.meta.segments.len());
        let power = Power { is_square: idfs.weighting.has_l2_norm() };
        let keys: Vec<_> = parts.map(|nth| key_of(entries, nth, corpus)).collect();
        let mut segments = Vec::with_capacity(keys.len());
        for (nth, segment) in view.meta.segments.iter().enumerate() {
            let (lengths, corpus) = (view.lengths(pages, nth)?, corpus.map(|all| &all.0[nth]));
            let survey = Survey { pages, segment, lengths, corpus, tf, power };
            let is_near = |known: &Rc<SegmentFloors>| {
                (idfs.log.len() - known.logged) as u64 * LOOKUP_COST <= segment.tally.length
            };
            let known = match self.segments.remove(&keys[nth]).filter(is_near) {
                Some(mut known) if known.logged < idfs.log.len() => {
                    survey.catch_up(idfs, Rc::make_mut(&mut known)).map(|()| known)?
                }
                Some(known) => known,
                None => {
                    self.segments.retain(|key, _| key[0] != view.build_id() || keys.contains(key));
                    survey.run(idfs)?.into()
                }
            };
            self.segments.insert(keys[nth], known.clone());
            segments.push(known);
        }
        let floor = |&doc: &u32| {
            interrupt::check();
            if corpus.is_some_and(|corpus| !corpus.0[keys.len()].contains(doc)) {
                return Ok(0.0);
            }
            let (entry, mut sum) = (&view.pending.entries[doc as usize], 0.0);
            for cell in view.pending.cells(entry) {
                // Of a count that takes several cells, the last part will do.
                let Cell { key: term, count, .. } = cell?;
                if count < u8::MAX {
                    sum += power.of(tf.of(count.into(), || entry.length) * idfs.assume(term));
                }
            }
            Ok(power.root(sum) / rounding_of(if sum > 0.0 { entry.length } else { 0 }))
        };
        Ok(ViewFloors {
            pending: pending.iter().map(floor).collect::<Result<_>>()?,
            drift: tf.stretch(totals) as f32 / idfs.least_share,
            tf: tf.clone(),
            segments,
            is_partial: corpus.is_some(),
        })
    }
}

impl Footprint for SegmentFloors {
    fn bytes(&self) -> usize {
        let peaks = self.common_terms.len() * self.windows.bytes();
        let first_floors = self.first_floors.capacity() * size_of::<(u32, f32)>();
        self.floors.bytes()
            + self.lowest.bytes()
            + self.common.bytes()
            + self.lengths.bytes()
            + peaks
            + first_floors
    }
}

impl Footprint for Floors {
    fn bytes(&self) -> usize {
        self.idfs.bytes() + self.segments.values().map(Rc::bytes).sum::<usize>()
    }
}
