//! The idfs that floors assume.
//!
//! A model that holds its counts gives them once. For a corpus that lives in indexes, each df counts
//! every entry that has been met, visible or not, and N is taken a little low. Both err towards a lower
//! idf, under any snapshot. New entries raise the dfs, and when a term's idf has fallen by more than
//! [`TOLERANCE`] that goes in a log, from which the floors of its documents are lowered.

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::budget::Footprint;
use crate::index::Result;
use crate::index::search::scope::Scope;
use crate::index::search::values::Entries;
use crate::index::segment::dictionary::List;
use crate::index::segment::{Segment, keys};
use crate::index::storage::store::Pages;
use crate::interrupt;
use crate::model::{Model, Totals};
use crate::scoring::Weighting;
use crate::terms::{Queue, Term, TermTable};

/// The share of an assumed idf below which the real one may not fall unlogged.
const TOLERANCE: f32 = 0.99;
/// The idfs hold until the corpus has lost one document in this many.
const DOCS_PER_LOSS: u64 = 128;
/// An entry is counted again whenever it moves to another segment. So that dfs stay near the truth,
/// the idfs last only until one entry has been counted for this many documents, and a few more.
const DOCS_PER_GAIN: u64 = 8;
const FEW_GAINS: u64 = 32;
const RAREST: u64 = 64;

#[derive(Clone, Copy, Default)]
struct Known {
    /// It saturates, and then stands for every document.
    df: u32,
    /// `None` until a floor rests on it.
    assumed: Option<f32>,
}

/// A fall in one term's assumed idf.
#[derive(Clone, Copy)]
pub struct Fall {
    term: u32,
    pub from: f32,
    pub to: f32,
}

/// Names some entries for good: a build, a segment or the oldest pending page, and which of its entries.
pub type PartKey = [u64; 3];

pub struct Idfs {
    pub weighting: Weighting,
    /// The N that the idfs assume.
    docs: u64,
    /// The idfs of the lowest dfs, which most terms have.
    rarest: Vec<f32>,
    terms: TermTable<Known>,
    counted: HashSet<PartKey>,
    /// How many more entries may be counted. `None` once there have been too many.
    room: Option<u64>,
    pub log: Vec<Fall>,
    /// No real idf is below this share of the assumed one.
    pub least_share: f32,
}

/// Has `drain` take a segment's terms in batches, whose cache misses overlap. Each has the `tag` of its
/// list, and is left out if that has none.
#[inline]
fn in_batches<T: Copy>(
    pages: &dyn Pages,
    segment: &Segment,
    mut tag: impl FnMut(List) -> Result<Option<T>>,
    mut drain: impl FnMut(&mut Queue<T>) -> Result<()>,
) -> Result<()> {
    let (mut terms, mut queue) = (segment.terms(pages), Queue::default());
    let (mut has_key, mut step) = (terms.seek(b"")?, 0);
    while has_key && keys::is_in_model(terms.term()) {
        interrupt::check_every(step);
        if keys::is_term(terms.term())
            && let Some(tag) = tag(terms.list())?
        {
            queue.push(terms.hashable(), tag);
        }
        if queue.is_full() {
            interrupt::check();
            drain(&mut queue)?;
        }
        (has_key, step) = (terms.advance()?, step + 1);
    }
    drain(&mut queue)
}

/// The key of a segment's entries within the `corpus`.
pub fn key_of(entries: Entries, nth: usize, corpus: Option<&Scope>) -> PartKey {
    let docs = corpus.map_or(0, |corpus| xxh3_64(&corpus.0[nth].0));
    [entries.view.build_id(), entries.view.meta.segments[nth].id(), docs]
}

impl Idfs {
    fn new(weighting: Weighting, docs: u64) -> Self {
        let (terms, counted, log) = Default::default();
        let rarest = (0..docs.min(RAREST)).map(|df| weighting.idf(docs, df) as f32).collect();
        Self {
            weighting,
            docs,
            rarest,
            terms,
            counted,
            room: Some(u64::MAX),
            log,
            least_share: 1.0,
        }
    }

    pub fn of_model(weighting: Weighting, model: &Model) -> Self {
        let (mut idfs, mut queue) = (Self::new(weighting, model.totals().docs), Queue::default());
        for entry in model.entries() {
            queue.push(Term::new(entry.term), entry.df.try_into().unwrap_or(u32::MAX));
            queue.is_full().then(|| idfs.add(&mut queue));
        }
        idfs.add(&mut queue);
        idfs
    }

    /// For a corpus whose indexes are yet to be [counted](Self::count).
    pub fn uncounted(weighting: Weighting, totals: Totals) -> Self {
        Self::new(weighting, totals.docs - totals.docs / DOCS_PER_LOSS)
    }

    /// Whether they serve the corpus, now that it has these totals and each index has been counted.
    pub fn hold_for(&mut self, totals: Totals) -> bool {
        self.room = self.room.map(|room| room.min(self.docs / DOCS_PER_GAIN + FEW_GAINS));
        self.room.is_some() && totals.docs >= self.docs
    }

    /// No higher than the idf of a term in at most `df` documents, among `docs` or more.
    #[inline]
    fn idf(&self, df: u32) -> f32 {
        if let Some(&idf) = self.rarest.get(df as usize) {
            return idf;
        }
        let is_everywhere = df == u32::MAX || u64::from(df) >= self.docs;
        // Under some formulas, the idf of a term that is in every document falls as they get more.
        let (docs, df) = if is_everywhere { (u64::MAX, u64::MAX) } else { (self.docs, df.into()) };
        self.weighting.idf(docs, df) as f32
    }

    /// Adds to the df of each of the terms its tag.
    fn add(&mut self, terms: &mut Queue<u32>) {
        let mut assumed = Vec::new();
        terms.drain(
            &mut self.terms,
            |_| Known::default(),
            |term, known, df| {
                known.df = known.df.saturating_add(df);
                assumed.extend(known.assumed.map(|_| term));
            },
        );
        for term in assumed {
            let Known { df, assumed } = *self.terms.value(term);
            let (from, to) = (assumed.unwrap_or(0.0), self.idf(df));
            if to < from * TOLERANCE {
                self.log.push(Fall { term, from, to });
                self.terms.value_mut(term).assumed = Some(to);
            } else if to < from {
                self.least_share = self.least_share.min(to / from);
            }
        }
    }

    /// Whether there is room to count so many more entries.
    fn admit(&mut self, entries: u64) -> bool {
        self.room = self.room.and_then(|room| room.checked_sub(entries));
        self.room.is_some()
    }

    /// Counts those of the entries within the `corpus` that it has not met.
    pub fn count(&mut self, entries: Entries, corpus: Option<&Scope>) -> Result<()> {
        let Entries { pages, view, .. } = entries;
        for (nth, segment) in view.meta.segments.iter().enumerate() {
            let key = key_of(entries, nth, corpus);
            let size = || corpus.map_or(segment.entries().into(), |corpus| corpus.count_in(nth));
            if self.counted.contains(&key) || !self.admit(size()) {
                continue;
            }
            let mut postings = segment.cursor(pages);
            let df = |list: List| match corpus {
                Some(corpus) => {
                    postings.open(list)?;
                    Ok(Some(postings.overlap(&corpus.0[nth])?).filter(|&df| df > 0))
                }
                None => Ok(Some(list.df)),
            };
            in_batches(pages, segment, df, |queue| {
                self.add(queue);
                Ok(())
            })?;
            self.counted.insert(key);
        }
        // Entries keep their places for as long as the oldest page stays.
        let (oldest, part) = (view.meta.pending.last(), view.meta.segments.len());
        for (entry, doc) in view.pending.entries.iter().zip(0..) {
            let key = [view.build_id(), oldest.map_or(0, |page| page.id), u64::from(doc)];
            let is_inside = corpus.is_none_or(|corpus| corpus.0[part].contains(doc));
            if is_inside && !self.counted.contains(&key) && self.admit(1) {
                interrupt::check();
                let mut queue = Queue::default();
                for cell in view.pending.cells(entry) {
                    let term = cell?.key;
                    keys::is_term(&term).then(|| queue.push(term, 1));
                }
                self.add(&mut queue);
                self.counted.insert(key);
            }
        }
        Ok(())
    }

    #[inline]
    fn assume_known(&mut self, term: u32) -> f32 {
        let Known { df, assumed } = *self.terms.value(term);
        let idf = assumed.unwrap_or_else(|| self.idf(df));
        *self.terms.value_mut(term).assumed.insert(idf)
    }

    /// A term's idf, for a floor to rest on. That of an unknown term is 0.
    #[inline]
    pub fn assume(&mut self, term: Term) -> f32 {
        self.terms.id(term).map_or(0.0, |term| self.assume_known(term))
    }

    /// Gives `visit` the list of each of a segment's terms whose assumed idf is above 0, and that idf.
    #[inline]
    pub fn assume_each(
        &mut self,
        pages: &dyn Pages,
        segment: &Segment,
        mut visit: impl FnMut(List, f32) -> Result<()>,
    ) -> Result<()> {
        let mut found = Vec::new();
        in_batches(
            pages,
            segment,
            |list| Ok(Some(list)),
            |queue| {
                queue.look_up(&self.terms, &mut found);
                found.drain(..).try_for_each(|(term, list)| {
                    let idf = term.map_or(0.0, |term| self.assume_known(term));
                    if idf > 0.0 { visit(list, idf) } else { Ok(()) }
                })
            },
        )
    }

    pub fn term_of(&self, fall: Fall) -> &[u8] {
        self.terms.term(fall.term).bytes()
    }
}

impl Footprint for Idfs {
    fn bytes(&self) -> usize {
        self.terms.memory() + self.log.bytes() + self.counted.capacity() * size_of::<PartKey>()
    }
}
