//! The heap pages that a sweep has checked, and which of them the next must read again.
//!
//! A page is *settled* when all its writers have ended, so that every later snapshot sees it alike
//! until it changes. Either the WAL since the last check tells which have changed, or their LSNs do.

use crate::budget::Footprint;
use crate::index::Hidden;
use crate::interrupt;
use crate::pg::sys::changes::{Changes, Mark};
use crate::pg::sys::heap::{Heap, Ring, SharedBuffer};
use crate::pg::sys::settings;
use crate::pg::sys::snapshot::Snapshot;

/// How far ahead of the page being compared its successors' headers are fetched.
const LOOKAHEAD: usize = 16;
/// Costs are in the bytes of WAL that can be decoded in the same time. This is of comparing an LSN.
const PEEK_COST: u64 = 16;
/// Of reading a page that has left its buffer, if the kernel still has it.
const READ_COST: u64 = 4096;
/// How many pages are looked for to estimate the share that have left their buffers.
const SAMPLE: usize = 64;

/// A heap page that was not all-visible.
#[derive(Clone, Copy)]
struct Checked {
    page: u32,
    /// Where the page was, if it is settled.
    buffer: Option<SharedBuffer>,
    lsn: u64,
}

impl Checked {
    /// Whether it is settled, and still in its buffer as it was.
    fn is_in_place(&self, heap: Heap) -> bool {
        self.buffer.and_then(|buffer| heap.peek_lsn(self.page, buffer)) == Some(self.lsn)
    }
}

#[derive(Default)]
pub struct Checks {
    /// In ascending order of page.
    pages: Vec<Checked>,
    /// Any change to a settled page that we have not seen is logged after this.
    mark: Option<Mark>,
    /// What updates have cost since this was last copied, in bytes of WAL.
    spent: u64,
}

impl Footprint for Checks {
    fn bytes(&self) -> usize {
        self.pages.bytes()
    }
}

impl Checks {
    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// How many pages could have been read in the time that updates have taken.
    pub fn effort(&self) -> usize {
        (self.spent / READ_COST) as usize
    }

    pub fn forget_effort(&mut self) {
        self.spent = 0;
    }

    /// The mark, then two words for each page. `None` if the heap is not logged, and so never settles.
    pub fn to_words(&self) -> Option<Vec<u64>> {
        let mut words = Vec::with_capacity(2 + 2 * self.pages.len());
        words.extend(self.mark?.to_words());
        for checked in &self.pages {
            let buffer = checked.buffer.map_or(0, SharedBuffer::number);
            words.extend([u64::from(checked.page) << 32 | u64::from(buffer), checked.lsn]);
        }
        Some(words)
    }

    pub fn from_words(words: &[u64]) -> Option<Self> {
        let (&mark, pages) = words.as_chunks().0.split_first()?;
        let checked = |&[place, lsn]: &[u64; 2]| Checked {
            page: (place >> 32) as u32,
            buffer: SharedBuffer::numbered(place as u32),
            lsn,
        };
        let pages = pages.iter().map(checked).collect();
        Some(Self { pages, mark: Some(Mark::from_words(mark)), spent: 0 })
    }

    /// Makes `hidden` right for `snapshot`, which follows the one of the last update.
    /// `changed` are the pages that are not all-visible, in ascending order.
    pub fn update(&mut self, heap: Heap, snapshot: Snapshot, changed: &[u32], hidden: &mut Hidden) {
        let has_mark = heap.needs_wal() && !changed.is_empty();
        let last = self.mark.filter(|_| has_mark);
        let mut budget = self.pages.len() as u64 * PEEK_COST;
        let is_worth = |cost| {
            if cost > budget {
                budget = self.cost_by_lsn(heap);
            }
            cost <= budget
        };
        let changes = last.and_then(|mark| Changes::since(mark, heap, is_worth));
        self.mark = match &changes {
            Some(changes) => Some(changes.next),
            None => has_mark.then(Mark::now),
        };
        if let Some((last, now)) = last.zip(self.mark) {
            self.spent += now.distance_from(last).min(budget);
        }
        self.keep_only(changed, hidden);
        self.add_missing(changed);
        let named = changes.as_ref().map(|changes| &changes.pages[..]);
        let overflows_cache = changed.len() > settings::shared_buffers() / 4 * 3;
        Ring::with(overflows_cache, |ring| self.check(heap, snapshot, named, hidden, ring));
    }

    /// Forgets the pages that are not among `changed`, which hide nothing now.
    fn keep_only(&mut self, changed: &[u32], hidden: &mut Hidden) {
        let mut rest = changed;
        self.pages.retain(|old| {
            let is_kept = advance_to(&mut rest, old.page);
            if !is_kept {
                hidden.set(old.page, &[]);
            }
            is_kept
        });
    }

    /// Adds the rest of `changed`, unsettled. It merges from the end, so as to need no second list.
    fn add_missing(&mut self, changed: &[u32]) {
        let unsettled = |page| Checked { page, buffer: None, lsn: 0 };
        let mut unmoved = self.pages.len();
        self.pages.shrink_to(2 * changed.len());
        self.pages.reserve_exact(changed.len() - unmoved);
        self.pages.resize(changed.len(), unsettled(0));
        for (place, &page) in changed.iter().enumerate().rev() {
            if unmoved == place + 1 {
                break;
            }
            let old = self.pages[..unmoved].last().copied().filter(|old| old.page == page);
            unmoved -= usize::from(old.is_some());
            self.pages[place] = old.unwrap_or(unsettled(page));
        }
    }

    /// Roughly what it takes to learn the LSN of every settled page.
    fn cost_by_lsn(&self, heap: Heap) -> u64 {
        let step = self.pages.len().div_ceil(SAMPLE).max(1);
        let cost = |old: &Checked| match old.buffer {
            None => 0,
            Some(buffer) if heap.peek_lsn(old.page, buffer).is_some() => PEEK_COST,
            Some(_) => READ_COST,
        };
        self.pages.iter().step_by(step).map(cost).sum::<u64>() * step as u64
    }

    /// `named` are the pages that may have changed, in ascending order, if that is known.
    fn check(
        &mut self,
        heap: Heap,
        snapshot: Snapshot,
        mut named: Option<&[u32]>,
        hidden: &mut Hidden,
        ring: Option<&Ring>,
    ) {
        let is_logged = heap.needs_wal();
        let mut offsets = Vec::new();
        for nth in 0..self.pages.len() {
            let old = self.pages[nth];
            let was_settled = is_logged && old.buffer.is_some();
            let is_unchanged = match &mut named {
                Some(named) => !advance_to(named, old.page),
                None => {
                    if let Some(ahead) = self.pages.get(nth + LOOKAHEAD).and_then(|old| old.buffer)
                    {
                        ahead.prefetch_header();
                    }
                    old.is_in_place(heap)
                }
            };
            if was_settled && is_unchanged {
                continue;
            }
            interrupt::check();
            self.spent += READ_COST;
            self.pages[nth] = heap.with_page(old.page, ring, |locked| {
                let mut is_settled = was_settled && old.lsn == locked.lsn();
                if !is_settled {
                    is_settled = locked.invisible(snapshot, &mut offsets) && is_logged;
                    hidden.set(old.page, &offsets);
                }
                Checked { buffer: locked.buffer().filter(|_| is_settled), lsn: locked.lsn(), ..old }
            });
        }
    }
}

/// Drops the pages before `page` from an ascending list, and says whether it has `page`.
#[inline]
fn advance_to(pages: &mut &[u32], page: u32) -> bool {
    while let Some((&first, rest)) = pages.split_first() {
        if first >= page {
            return first == page;
        }
        *pages = rest;
    }
    false
}
