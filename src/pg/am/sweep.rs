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

use std::cell::RefCell;
use std::cmp::Reverse;
use std::ptr;

use foldhash::HashMap;
use pgrx::pg_sys::{self, Buffer, Snapshot};

use super::heap::{self, File, Heap, HeapPage};
use super::relation::Index;
use super::snapshot::Horizon;
use crate::index::{self, Error, Hidden, Statistics, View};
use crate::interrupt;
use crate::pg::pause;

server_functions! {
    fn PredicateLockRelation(relation: pg_sys::Relation, snapshot: Snapshot) -> ();
}

/// How far ahead of the page being compared its successors' headers are fetched.
const LOOKAHEAD: usize = 16;

/// A heap page that was not all-visible at the last sweep.
#[derive(Clone, Copy)]
struct Checked {
    page: u32,
    /// Where the page was, if what we found holds for as long as it keeps this LSN; otherwise 0.
    buffer: Buffer,
    lsn: u64,
}

#[derive(Default)]
struct Memory {
    /// The view that `hidden` is right for, under `horizon`.
    view: Option<View>,
    /// `None` when the statistics are not exact.
    horizon: Option<Horizon>,
    /// In ascending order of page.
    checked: Vec<Checked>,
    hidden: Hidden,
}

/// Names one build of an index, over one file of its table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    index: File,
    heap: File,
    build: u64,
}

#[derive(Default)]
struct Memories {
    /// Each with the time of its last use, and its size. An entry is taken out while it changes,
    /// so an error loses it whole.
    kept: HashMap<Key, (Memory, u64, usize)>,
    clock: u64,
}

thread_local! {
    static MEMORIES: RefCell<Memories> = RefCell::default();
}

/// N, the total length and the document frequencies of `terms`, as `snapshot` sees them, or as the
/// index has them if it is not exact.
///
/// # Safety
/// `snapshot` is a live MVCC snapshot that `index` serves, and `heap` is its table.
pub unsafe fn statistics(
    index: Index,
    heap: Heap,
    snapshot: Snapshot,
    terms: &[&[u8]],
) -> Statistics {
    let pages = index.pages();
    // SAFETY: the caller's promise.
    let (key, horizon) = unsafe {
        let (index_file, heap_file) = (heap::file_of(index.as_ptr()), heap::file_of(heap.as_ptr()));
        let key = Key { index: index_file, heap: heap_file, build: index.build_id() };
        (key, index.is_exact().then(|| Horizon::of(snapshot)))
    };
    let mut memory = recall(key);
    match (&horizon, &memory.horizon) {
        (Some(now), Some(then)) if now == then && !is_serializable() => {}
        (Some(now), Some(then)) if now.follows(then) => memory.view = None,
        (None, None) => memory.view = None,
        _ => memory = Memory::default(),
    }
    memory.horizon = horizon;
    let statistics = index.retrying(|| {
        let view = match memory.view.take() {
            Some(view) => view,
            // SAFETY: the caller's promise.
            None if memory.horizon.is_some() => unsafe { memory.sweep(index, heap, snapshot)? },
            None => index.view(),
        };
        let statistics = view.statistics(&pages, terms, &mut memory.hidden)?;
        memory.view = Some(view);
        Ok(statistics)
    });
    remember(key, memory);
    statistics
}

fn is_serializable() -> bool {
    // SAFETY: backends have one thread.
    unsafe { pg_sys::XactIsoLevel == pg_sys::XACT_SERIALIZABLE as i32 }
}

fn recall(key: Key) -> Memory {
    MEMORIES.with_borrow_mut(|memories| memories.kept.remove(&key)).unwrap_or_default().0
}

fn remember(key: Key, memory: Memory) {
    let bytes = memory.bytes();
    MEMORIES.with_borrow_mut(|Memories { kept, clock }| {
        *clock += 1;
        kept.insert(key, (memory, *clock, bytes));
    });
}

/// Keeps the most recently used indexes that fit in `work_mem` together. For a statement's end.
pub fn trim() {
    _ = MEMORIES.try_with(|memories| {
        let kept = &mut memories.borrow_mut().kept;
        let mut by_use: Vec<_> =
            kept.iter().map(|(&key, &(_, used, bytes))| (used, bytes, key)).collect();
        by_use.sort_unstable_by_key(|&(used, ..)| Reverse(used));
        let mut room = super::work_memory();
        for (_, bytes, key) in by_use {
            match room.checked_sub(bytes) {
                Some(left) => room = left,
                None => _ = kept.remove(&key),
            }
        }
    });
}

impl Memory {
    fn bytes(&self) -> usize {
        let pending = self.view.as_ref().map_or(0, |view| view.info().pending_bytes as usize);
        size_of::<(Key, Self)>() + size_of_val(&*self.checked) + self.hidden.memory() + pending
    }

    /// Takes a view and makes `hidden` right for it.
    ///
    /// # Safety
    /// As for [`statistics`].
    unsafe fn sweep(
        &mut self,
        index: Index,
        heap: Heap,
        snapshot: Snapshot,
    ) -> index::Result<View> {
        let pages = index.pages();
        // SAFETY: the caller's promise. Statistics depend on every row, and on rows yet to come.
        unsafe {
            PredicateLockRelation(heap.as_ptr(), snapshot);
            PredicateLockRelation(index.as_ptr(), snapshot);
        }
        pause::at("statistics-before-view");
        let view = index.view();
        pause::at("statistics-after-view");
        let changed = heap.changed_pages();
        pause::at("statistics-after-map");
        // SAFETY: the caller's promise.
        unsafe { self.check(heap, snapshot, &changed) };
        if index::epoch(&pages)? == view.epoch() { Ok(view) } else { Err(Error::Stale) }
    }

    /// # Safety
    /// `snapshot` is a live MVCC snapshot that follows the one of the last check.
    unsafe fn check(&mut self, heap: Heap, snapshot: Snapshot, changed: &[u32]) {
        // SAFETY: the table is open. A ring keeps a sweep that cannot fit from emptying the cache.
        let (logged, ring) = unsafe {
            let ring = (changed.len() > pg_sys::NBuffers as usize / 4 * 3)
                .then(|| pg_sys::GetAccessStrategy(pg_sys::BufferAccessStrategyType::BAS_BULKREAD));
            (heap::needs_wal(heap.as_ptr()), ring.unwrap_or(ptr::null_mut()))
        };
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
            heap::prefetch(before.get(next + LOOKAHEAD).map_or(0, |ahead| ahead.buffer));
            let old = old.filter(|old| logged && old.buffer > 0);
            if let Some(&old) = old.filter(|old| heap.peek_lsn(page, old.buffer) == Some(old.lsn)) {
                self.checked.push(old);
                continue;
            }
            interrupt::check();
            let checked = heap.with_page(page, ring, |locked: HeapPage| {
                let mut settled = old.is_some_and(|old| old.lsn == locked.lsn());
                if !settled {
                    // SAFETY: the caller's promise.
                    settled = unsafe { locked.invisible(snapshot, &mut offsets) } && logged;
                    self.hidden.set(page, &offsets);
                }
                Checked {
                    page,
                    buffer: if settled { locked.buffer() } else { 0 },
                    lsn: locked.lsn(),
                }
            });
            self.checked.push(checked);
        }
        before[next..].iter().for_each(|old| self.hidden.set(old.page, &[]));
        if !ring.is_null() {
            // SAFETY: it was made above, and no buffer is pinned.
            unsafe { pg_sys::FreeAccessStrategy(ring) };
        }
    }
}
