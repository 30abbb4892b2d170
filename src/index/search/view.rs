//! A view: the entries at one moment. It owns a copy of the metapage and of the pending records,
//! and holds no lock or pin, so any later read may find a page reused and fail with an error
//! that [`retrying`] excuses.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::values::Column;
use super::words::Expansion;
use crate::budget::Footprint;
use crate::index::directory::meta::{Meta, retrying};
use crate::index::directory::pending::Pending;
use crate::index::segment::dictionary::List;
use crate::index::segment::documents::{Lengths, Tally};
use crate::index::storage::store::Pages;
use crate::index::{Format, Result};
use crate::interrupt;
use crate::model::{Frequencies, Totals};

/// Planning, statistics and the scan each ask for a query's terms, so the last few are kept.
const KEPT_TERMS: usize = 32;
/// So is the last query of more, up to this many.
const KEPT_TOGETHER: usize = 4096;
const KEPT_EXPANSIONS: usize = 2;

#[derive(Clone)]
pub struct View {
    pub(in crate::index) meta: Rc<Meta>,
    pub(in crate::index) pending: Rc<Pending>,
    memo: Rc<Memo>,
}

struct Memo {
    /// Oldest first.
    terms: RefCell<Vec<(Vec<u8>, Rc<Found>)>>,
    /// By a hash of the terms.
    many: Cell<Option<(u128, Vec<Rc<Found>>)>>,
    /// By segment.
    lengths: Vec<OnceCell<Lengths>>,
    /// The included columns of the pending entries.
    columns: RefCell<HashMap<u8, Column>>,
    /// By the identity of their patterns, oldest first.
    expansions: RefCell<Vec<(u64, Rc<Expansion>)>>,
}

/// Where a term occurs in a view.
pub(in crate::index) struct Found {
    /// The pending entries that hold it, by their place, and its counts.
    pub pending: Vec<(usize, u32)>,
    /// By segment.
    pub lists: Vec<Option<List>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Info {
    pub segments: u64,
    /// The live entries, NULLs included.
    pub entries: u64,
    pub docs: u64,
    pub total_length: u64,
    pub dead_entries: u64,
    pub pending_entries: u64,
    pub pending_bytes: u64,
    /// Whether a merge is paused between steps.
    pub merging: bool,
    pub used_pages: u64,
    /// Pages held for a flush, merge or vacuum that is under way or was interrupted.
    pub reserved_pages: u64,
}

impl View {
    pub fn take(pages: &dyn Pages) -> Result<Self> {
        retrying(pages, || {
            let meta = Meta::read(pages)?;
            let pending = Pending::read(pages, &meta.pending, meta.format)?.into();
            let lengths = meta.segments.iter().map(|_| OnceCell::new()).collect();
            Ok(Self {
                meta: meta.into(),
                pending,
                memo: Rc::new(Memo {
                    terms: RefCell::default(),
                    many: Cell::default(),
                    lengths,
                    columns: RefCell::default(),
                    expansions: RefCell::default(),
                }),
            })
        })
    }

    /// As [`Self::take`] on the same file, but cheaper if nothing was written since this view.
    pub fn renew(self, pages: &dyn Pages) -> Result<Self> {
        let is_current = self.meta.is_current(pages)?
            && self.meta.pending.first().is_none_or(|&tail| self.pending.has_all_of(pages, tail));
        if is_current { Ok(self) } else { Self::take(pages) }
    }

    pub fn build_id(&self) -> u64 {
        self.meta.build_id
    }

    pub fn format(&self) -> Format {
        self.meta.format
    }

    /// See [`epoch`](crate::index::epoch).
    pub fn epoch(&self) -> u64 {
        self.meta.epoch
    }

    pub fn info(&self) -> Info {
        let Self { meta, pending, .. } = self;
        let sum =
            |figure: fn(&_) -> u32| meta.segments.iter().map(figure).map(u64::from).sum::<u64>();
        let tally = self.tally(|_| true);
        let published: u64 = meta.published().map(|blob| blob.pages()).sum();
        let used_pages = 1 + published + meta.pending.len() as u64;
        let owned: u64 = meta.owned().iter().map(|extent| u64::from(extent.pages)).sum();
        Info {
            segments: meta.segments.len() as u64,
            entries: sum(|segment| segment.live_entries()) + pending.entries.len() as u64,
            docs: tally.docs,
            total_length: tally.length,
            dead_entries: sum(|segment| segment.dead_entries),
            pending_entries: pending.entries.len() as u64,
            pending_bytes: pending.size() as u64,
            merging: meta.merge.is_some(),
            used_pages,
            reserved_pages: owned - used_pages,
        }
    }

    /// How many pages without an owner the file should have, for a vacuum on a full disk.
    pub fn spare_pages(&self, pages: &dyn Pages) -> u64 {
        self.meta.spare_pages(pages.page_size()).into()
    }

    /// The segments' live entries, and the pending ones that `counts` accepts by their place.
    pub(in crate::index) fn tally(&self, counts: impl Fn(usize) -> bool) -> Tally {
        let mut tally = Tally::default();
        self.meta.segments.iter().for_each(|segment| tally.add(segment.tally));
        for (nth, entry) in self.pending.entries.iter().enumerate() {
            tally.count(entry.length, counts(nth).into());
        }
        tally
    }

    /// Rough statistics, which take the dead entries to be spread evenly over the terms.
    pub fn estimate(&self, pages: &dyn Pages, terms: &[&[u8]]) -> Result<Frequencies> {
        let tally = self.tally(|_| true);
        let doc_freq = |found: &Rc<Found>| {
            let lists = self.meta.segments.iter().zip(&found.lists);
            let live = lists.map(|(segment, list)| {
                let df = list.map_or(0, |list| u64::from(list.df));
                (df * u64::from(segment.live_entries())).div_ceil(segment.entries().into())
            });
            (live.sum::<u64>() + found.pending.len() as u64).min(tally.docs)
        };
        let doc_freqs = self.find(pages, terms)?.iter().map(doc_freq).collect();
        Ok(Frequencies { totals: totals_of(tally), doc_freqs })
    }

    pub(in crate::index) fn find(
        &self,
        pages: &dyn Pages,
        terms: &[impl AsRef<[u8]>],
    ) -> Result<Vec<Rc<Found>>> {
        if terms.len() > KEPT_TERMS {
            let terms: Vec<_> = terms.iter().map(AsRef::as_ref).collect();
            let identity = terms
                .iter()
                .fold(0, |seed, term| xxh3_128_with_seed(term, (seed ^ seed >> 64) as u64));
            let kept = self.memo.many.take().filter(|kept| kept.0 == identity);
            let found = kept.map_or_else(|| self.find_many(pages, &terms), |kept| Ok(kept.1))?;
            self.memo.many.set((terms.len() <= KEPT_TOGETHER).then(|| (identity, found.clone())));
            return Ok(found);
        }
        terms.iter().map(|term| self.find_one(pages, term.as_ref())).collect()
    }

    /// Takes one pass over each dictionary, and one over the pending entries.
    fn find_many(&self, pages: &dyn Pages, terms: &[&[u8]]) -> Result<Vec<Rc<Found>>> {
        let segments = &self.meta.segments;
        let pending = self.pending.postings_of_all(terms)?.into_iter();
        let mut found: Vec<_> =
            pending.map(|pending| Found { pending, lists: vec![None; segments.len()] }).collect();
        let mut order: Vec<usize> = (0..terms.len()).collect();
        order.sort_by_key(|&at| terms[at]);
        for (nth, segment) in segments.iter().enumerate() {
            let mut dictionary = segment.terms(pages);
            for (step, &at) in order.iter().enumerate() {
                interrupt::check_every(step);
                let term = terms[at];
                if !(if step == 0 { dictionary.seek(term)? } else { dictionary.skip_to(term)? }) {
                    break;
                }
                found[at].lists[nth] = (dictionary.term() == term).then(|| dictionary.list());
            }
        }
        Ok(found.into_iter().map(Rc::new).collect())
    }

    fn find_one(&self, pages: &dyn Pages, term: &[u8]) -> Result<Rc<Found>> {
        if let Some((_, found)) = self.memo.terms.borrow().iter().find(|(kept, _)| kept == term) {
            return Ok(Rc::clone(found));
        }
        let lists = self.meta.segments.iter().map(|segment| segment.terms(pages).find(term));
        let found = Rc::new(Found {
            pending: self.pending.postings(term)?,
            lists: lists.collect::<Result<_>>()?,
        });
        let mut kept = self.memo.terms.borrow_mut();
        if kept.len() == KEPT_TERMS {
            kept.remove(0);
        }
        kept.push((term.to_vec(), Rc::clone(&found)));
        Ok(found)
    }

    pub(super) fn remember_column(
        &self,
        column: u8,
        read: impl FnOnce() -> Result<Column>,
    ) -> Result<Column> {
        let kept = self.memo.columns.borrow().get(&column).cloned();
        let found = kept.map_or_else(read, Ok)?;
        self.memo.columns.borrow_mut().insert(column, found.clone());
        Ok(found)
    }

    pub(super) fn remember_expansion(
        &self,
        identity: u64,
        expand: impl FnOnce() -> Result<Expansion>,
    ) -> Result<Rc<Expansion>> {
        if let Some((_, kept)) =
            self.memo.expansions.borrow().iter().find(|kept| kept.0 == identity)
        {
            return Ok(Rc::clone(kept));
        }
        let (expansion, mut kept) = (Rc::new(expand()?), self.memo.expansions.borrow_mut());
        if kept.len() == KEPT_EXPANSIONS {
            kept.remove(0);
        }
        kept.push((identity, Rc::clone(&expansion)));
        Ok(expansion)
    }

    /// Whether both are one view, so that a scope of one is a scope of the other.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.memo, &other.memo)
    }

    /// How many of `terms` each pending entry has.
    pub(super) fn terms_held(&self, terms: &[Rc<Found>]) -> Vec<usize> {
        let mut held = vec![0; self.pending.entries.len()];
        terms.iter().flat_map(|found| &found.pending).for_each(|&(nth, _)| held[nth] += 1);
        held
    }

    /// The lengths of the `nth` segment.
    pub(in crate::index) fn lengths(&self, pages: &dyn Pages, nth: usize) -> Result<&Lengths> {
        if let Some(lengths) = self.memo.lengths[nth].get() {
            return Ok(lengths);
        }
        let lengths = self.meta.segments[nth].lengths(pages)?;
        Ok(self.memo.lengths[nth].get_or_init(|| lengths))
    }
}

pub(super) fn totals_of(Tally { docs, length }: Tally) -> Totals {
    Totals { docs, length, pruned: false }
}

/// The lists that the `nth` segment has for some terms.
pub(in crate::index) fn lists_in(nth: usize, terms: &[Rc<Found>]) -> Vec<List> {
    terms.iter().filter_map(|found| found.lists[nth]).collect()
}

impl Footprint for View {
    #[inline]
    fn bytes(&self) -> usize {
        let expansions: usize =
            self.memo.expansions.borrow().iter().map(|kept| kept.1.bytes()).sum();
        self.pending.size() + self.pending.entries.bytes() + self.meta.segments.bytes() + expansions
    }
}
