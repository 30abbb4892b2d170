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
        let budget = self.cost_by_lsn(heap);
        let changes = last.and_then(|mark| Changes::since(mark, heap, budget));
        self.mark = match &changes {
            Some(changes) => Some(changes.next),
            None => has_mark.then(Mark::now),
        };
        if let Some((last, now)) = last.zip(self.mark) {
            self.spent += now.distance_from(last).min(budget);
        }
        let named = changes.as_ref().map(|changes| &changes.pages[..]);
        let overflows_cache = changed.len() > settings::shared_buffers() / 4 * 3;
        Ring::with(overflows_cache, |ring| {
            self.check(heap, snapshot, changed, named, hidden, ring)
        });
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
        changed: &[u32],
        mut named: Option<&[u32]>,
        hidden: &mut Hidden,
        ring: Option<&Ring>,
    ) {
        let is_logged = heap.needs_wal();
        let before = std::mem::replace(&mut self.pages, Vec::with_capacity(changed.len()));
        let mut next = 0;
        let mut offsets = Vec::new();
        for &page in changed {
            while before.get(next).is_some_and(|old| old.page < page) {
                hidden.set(before[next].page, &[]);
                next += 1;
            }
            let old = before.get(next).filter(|old| old.page == page);
            next += usize::from(old.is_some());
            let old = old.filter(|old| is_logged && old.buffer.is_some());
            let is_unchanged = |old: &&Checked| match &mut named {
                Some(named) => {
                    while named.first().is_some_and(|&first| first < page) {
                        *named = &named[1..];
                    }
                    named.first() != Some(&page)
                }
                None => {
                    if let Some(ahead) = before.get(next + LOOKAHEAD).and_then(|old| old.buffer) {
                        ahead.prefetch_header();
                    }
                    old.is_in_place(heap)
                }
            };
            if let Some(&old) = old.filter(is_unchanged) {
                self.pages.push(old);
                continue;
            }
            interrupt::check();
            self.spent += READ_COST;
            let checked = heap.with_page(page, ring, |locked| {
                let mut is_settled = old.is_some_and(|old| old.lsn == locked.lsn());
                if !is_settled {
                    is_settled = locked.invisible(snapshot, &mut offsets) && is_logged;
                    hidden.set(page, &offsets);
                }
                Checked { page, buffer: locked.buffer().filter(|_| is_settled), lsn: locked.lsn() }
            });
            self.pages.push(checked);
        }
        before[next..].iter().for_each(|old| hidden.set(old.page, &[]));
    }
}
