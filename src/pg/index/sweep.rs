//! Exact statistics: the index's totals, less the entries that a snapshot cannot see.
//!
//! Such entries lie only on heap pages that are not all-visible. After the snapshot, in this order:
//!
//! 1. Take a view of the index. Read later than the map, it would count new rows on clean pages.
//! 2. Read the visibility map.
//! 3. On each page that is not all-visible, find the line pointers that lead to no visible row.
//! 4. Read the vacuum epoch. If it has moved, VACUUM may have wiped the traces of entries that the
//!    view still holds, and we start again.
//!
//! A backend remembers the outcome for each index. An equal snapshot reuses all of it. A later one
//! reads again only the pages whose LSN has moved or whose writers had not ended.

use std::convert::Infallible;

use super::Index;
use crate::budget::{Footprint, Shelf};
use crate::index::{self, Error, Hidden, Statistics, View};
use crate::interrupt;
use crate::pg::sys::heap::{Heap, Ring, SharedBuffer};
use crate::pg::sys::relation::File;
use crate::pg::sys::snapshot::{Horizon, Snapshot};
use crate::pg::sys::{pause, settings};

/// How far ahead of the page being compared its successors' headers are fetched.
const LOOKAHEAD: usize = 16;
/// More than the partitions of any one table.
const REMEMBERED_INDEXES: usize = 1 << 15;

/// A heap page that was not all-visible at the last sweep.
#[derive(Clone, Copy)]
struct Checked {
    page: u32,
    /// Where the page was, if what we found holds for as long as it keeps this LSN.
    buffer: Option<SharedBuffer>,
    lsn: u64,
}

/// The outcome of the last sweep for one index.
#[derive(Default)]
struct Swept {
    /// The view that `hidden` is right for, under `horizon`.
    view: Option<View>,
    /// `None` when the statistics are not exact.
    horizon: Option<Horizon>,
    /// In ascending order of page.
    checked: Vec<Checked>,
    hidden: Hidden,
}

impl Footprint for Swept {
    fn bytes(&self) -> usize {
        self.view.bytes() + self.checked.bytes() + self.hidden.memory()
    }
}

/// Names one build of an index, over one file of its table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Build {
    index: File,
    heap: File,
    id: u64,
}

thread_local! {
    static SWEPT: Shelf<Build, Swept, REMEMBERED_INDEXES> = Shelf::default();
}

/// N, the total length and the document frequencies of `terms`, as `snapshot` sees them, or as the
/// index has them if it is not exact. The index must serve the snapshot.
pub fn statistics(index: Index, snapshot: Snapshot, terms: &[&[u8]]) -> Statistics {
    index.with_heap(|heap| {
        let build = Build { index: index.file(), heap: heap.file(), id: index.build_id() };
        let read =
            |swept: &mut Swept| Ok::<_, Infallible>(swept.statistics(index, heap, snapshot, terms));
        let Ok(statistics) = SWEPT.with(|shelf| shelf.with(build, || Ok(Swept::default()), read));
        statistics
    })
}

impl Swept {
    fn statistics(
        &mut self,
        index: Index,
        heap: Heap,
        snapshot: Snapshot,
        terms: &[&[u8]],
    ) -> Statistics {
        let horizon = index.is_exact().then(|| Horizon::of(snapshot));
        match (&horizon, &self.horizon) {
            (Some(now), Some(then)) if now == then && !settings::is_serializable() => {}
            (Some(now), Some(then)) if now.follows(then) => self.view = None,
            (None, None) => self.view = None,
            _ => *self = Self::default(),
        }
        self.horizon = horizon;
        index.retrying(|| {
            let view = match self.view.take() {
                Some(view) => view,
                None if self.horizon.is_some() => self.sweep(index, heap, snapshot)?,
                None => index.view(),
            };
            let statistics = view.statistics(&index.pages(), terms, &mut self.hidden)?;
            self.view = Some(view);
            Ok(statistics)
        })
    }

    /// Takes a view and makes `hidden` right for it.
    fn sweep(&mut self, index: Index, heap: Heap, snapshot: Snapshot) -> index::Result<View> {
        // Statistics depend on every row, and on rows yet to come.
        heap.note_read_of_all(**index, snapshot);
        pause::at("statistics-before-view");
        let view = index.view();
        pause::at("statistics-after-view");
        let changed = heap.changed_pages();
        pause::at("statistics-after-map");
        let overflows_cache = changed.len() > settings::shared_buffers() / 4 * 3;
        Ring::with(overflows_cache, |ring| self.check(heap, snapshot, &changed, ring));
        if index::epoch(&index.pages())? == view.epoch() { Ok(view) } else { Err(Error::Stale) }
    }

    /// `snapshot` follows the one of the last check.
    fn check(&mut self, heap: Heap, snapshot: Snapshot, changed: &[u32], ring: Option<&Ring>) {
        let is_logged = heap.needs_wal();
        let before = std::mem::replace(&mut self.checked, Vec::with_capacity(changed.len()));
        let mut next = 0;
        let mut offsets = Vec::new();
        for &page in changed {
            while before.get(next).is_some_and(|old| old.page < page) {
                self.hidden.set(before[next].page, &[]);
                next += 1;
            }
            let old = before.get(next).filter(|old| old.page == page);
            next += usize::from(old.is_some());
            if let Some(ahead) = before.get(next + LOOKAHEAD).and_then(|ahead| ahead.buffer) {
                ahead.prefetch_header();
            }
            let old = old.filter(|old| is_logged && old.buffer.is_some());
            let is_unchanged = |old: &&Checked| {
                old.buffer.and_then(|buffer| heap.peek_lsn(page, buffer)) == Some(old.lsn)
            };
            if let Some(&old) = old.filter(is_unchanged) {
                self.checked.push(old);
                continue;
            }
            interrupt::check();
            let checked = heap.with_page(page, ring, |locked| {
                let mut is_settled = old.is_some_and(|old| old.lsn == locked.lsn());
                if !is_settled {
                    is_settled = locked.invisible(snapshot, &mut offsets) && is_logged;
                    self.hidden.set(page, &offsets);
                }
                Checked { page, buffer: locked.buffer().filter(|_| is_settled), lsn: locked.lsn() }
            });
            self.checked.push(checked);
        }
        before[next..].iter().for_each(|old| self.hidden.set(old.page, &[]));
    }
}
