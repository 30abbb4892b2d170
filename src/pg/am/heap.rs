//! Reading a heap for what a snapshot cannot see, a page at a time.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{Ordering, fence};

use pgrx::itemptr::{item_pointer_get_both, item_pointer_set_all};
use pgrx::pg_sys::{self, Buffer, ForkNumber, HeapTupleHeader, Relation, Snapshot};

use super::pages::{HEADER, PAYLOAD};
use super::snapshot::{has_ended, precedes};
use crate::index::Tid;

/// The visibility map has two bits for each heap page, of which the lower says all-visible.
const ALL_VISIBLE: u64 = 0x5555_5555_5555_5555;
const PAGES_IN_A_WORD: u32 = 32;
const PAGES_IN_A_MAP_PAGE: u32 = PAYLOAD as u32 / 8 * PAGES_IN_A_WORD;

pub fn tid_of(pointer: pg_sys::ItemPointerData) -> Tid {
    let (block, offset) = item_pointer_get_both(pointer);
    Tid::new(block, offset)
}

pub fn pointer_of(tid: Tid) -> pg_sys::ItemPointerData {
    let mut pointer = pg_sys::ItemPointerData::default();
    item_pointer_set_all(&mut pointer, tid.block(), tid.offset());
    pointer
}

/// A table that stays open and locked while this is used.
#[derive(Clone, Copy)]
pub struct Heap(Relation);

impl Heap {
    /// # Safety
    /// `relation` is an open heap, and stays so.
    pub unsafe fn new(relation: Relation) -> Self {
        Self(relation)
    }

    /// Opens a table that is already locked, for the time of `work`.
    pub fn with<T>(id: pg_sys::Oid, work: impl FnOnce(Self) -> T) -> T {
        // SAFETY: the table is open until `work` is done.
        unsafe {
            let table = pg_sys::table_open(id, pg_sys::NoLock as i32);
            let result = work(Self(table));
            pg_sys::table_close(table, pg_sys::NoLock as i32);
            result
        }
    }

    pub fn as_ptr(self) -> Relation {
        self.0
    }

    pub fn page_count(self) -> u32 {
        // SAFETY: the table is open.
        unsafe { pg_sys::RelationGetNumberOfBlocksInFork(self.0, ForkNumber::MAIN_FORKNUM) }
    }

    /// The pages that are not all-visible, in ascending order.
    pub fn changed_pages(self) -> Vec<u32> {
        let mut changed = Vec::new();
        let mut map: Buffer = 0;
        // SAFETY: the table is open. Asking for a page's status pins its page of the map, if there
        // is one; like PostgreSQL we read that with no lock, each word at once.
        unsafe {
            let pages = self.page_count();
            for start in (0..pages).step_by(PAGES_IN_A_MAP_PAGE as usize) {
                pg_sys::visibilitymap_get_status(self.0, start, &mut map);
                let end = pages.min(start.saturating_add(PAGES_IN_A_MAP_PAGE));
                if map == 0 {
                    changed.extend(start..end);
                    continue;
                }
                let words = pg_sys::BufferGetPage(map).add(HEADER).cast::<u64>();
                for (word, first) in (start..end).step_by(PAGES_IN_A_WORD as usize).enumerate() {
                    let mut clear = !u64::from_le(words.add(word).read_volatile()) & ALL_VISIBLE;
                    while clear != 0 {
                        changed.push(first + clear.trailing_zeros() / 2);
                        clear &= clear - 1;
                    }
                }
            }
            if map != 0 {
                pg_sys::ReleaseBuffer(map);
            }
            changed.truncate(changed.partition_point(|&page| page < pages));
        }
        changed
    }

    pub fn are_all_visible(self, pages: impl Iterator<Item = u32>) -> Vec<bool> {
        let mut map: Buffer = 0;
        // SAFETY: the table is open, and the page of the map that stays pinned is released here.
        unsafe {
            let status = |page| u32::from(pg_sys::visibilitymap_get_status(self.0, page, &mut map));
            let flags = pages
                .map(status)
                .map(|bits| bits & pg_sys::VISIBILITYMAP_ALL_VISIBLE != 0)
                .collect();
            if map != 0 {
                pg_sys::ReleaseBuffer(map);
            }
            flags
        }
    }

    /// Pins and share-locks `page` for the time of `visit`.
    pub fn with_page<T>(
        self,
        page: u32,
        ring: pg_sys::BufferAccessStrategy,
        visit: impl FnOnce(HeapPage) -> T,
    ) -> T {
        // SAFETY: the table is open, and the buffer is pinned until it is released here.
        unsafe {
            let normal = pg_sys::ReadBufferMode::RBM_NORMAL;
            let buffer =
                pg_sys::ReadBufferExtended(self.0, ForkNumber::MAIN_FORKNUM, page, normal, ring);
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
            let result = visit(HeapPage { heap: self.0, number: page, buffer });
            pg_sys::UnlockReleaseBuffer(buffer);
            result
        }
    }

    /// The LSN of `page` if the shared buffer `buffer` still holds it. This takes no pin and no
    /// lock, so a change under way can be missed, but not one that committed before our snapshot.
    pub fn peek_lsn(self, page: u32, buffer: Buffer) -> Option<u64> {
        // SAFETY: `buffer` is a shared buffer, whose descriptor and block are always mapped. They
        // may change as we read: the tag is checked on both sides of the LSN, and a buffer is
        // marked invalid from when it is retagged until its new page has been read in.
        unsafe {
            let descriptor = descriptor(buffer);
            let holds_page = || {
                let tag = (&raw const (*descriptor).tag).read_volatile();
                fence(Ordering::Acquire);
                let state = (&raw const (*descriptor).state.value).read_volatile();
                fence(Ordering::Acquire);
                state & pg_sys::BM_VALID != 0 && self.owns(&tag) && tag.blockNum == page
            };
            let before = holds_page();
            let lsn = lsn_of(buffer);
            fence(Ordering::Acquire);
            (before && holds_page()).then_some(lsn)
        }
    }

    fn owns(self, tag: &pg_sys::BufferTag) -> bool {
        #[cfg(feature = "pg15")]
        let file = (tag.rnode.spcNode, tag.rnode.dbNode, tag.rnode.relNode);
        #[cfg(not(feature = "pg15"))]
        let file = (tag.spcOid, tag.dbOid, tag.relNumber);
        // SAFETY: the table is open.
        tag.forkNum == ForkNumber::MAIN_FORKNUM && file == unsafe { file_of(self.0) }
    }
}

/// The tablespace, database and number of a relation's file.
pub type File = (pg_sys::Oid, pg_sys::Oid, pg_sys::Oid);

/// # Safety
/// `relation` is open.
pub unsafe fn file_of(relation: Relation) -> File {
    // SAFETY: the caller's promise.
    let relation = unsafe { &*relation };
    #[cfg(feature = "pg15")]
    return (relation.rd_node.spcNode, relation.rd_node.dbNode, relation.rd_node.relNode);
    #[cfg(not(feature = "pg15"))]
    return (relation.rd_locator.spcOid, relation.rd_locator.dbOid, relation.rd_locator.relNumber);
}

/// Whether each change to the relation is logged, and so moves its page's LSN.
///
/// # Safety
/// `relation` is open.
pub unsafe fn needs_wal(relation: Relation) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let relation = &*relation;
        #[cfg(feature = "pg15")]
        let new_file = relation.rd_firstRelfilenodeSubid;
        #[cfg(not(feature = "pg15"))]
        let new_file = relation.rd_firstRelfilelocatorSubid;
        (*relation.rd_rel).relpersistence as u8 == pg_sys::RELPERSISTENCE_PERMANENT
            && (pg_sys::wal_level >= pg_sys::WalLevel::WAL_LEVEL_REPLICA as i32
                || (relation.rd_createSubid == 0 && new_file == 0))
    }
}

/// # Safety
/// `buffer` is a shared buffer.
unsafe fn descriptor(buffer: Buffer) -> *const pg_sys::BufferDesc {
    // SAFETY: the caller's promise. Buffers are numbered from 1.
    unsafe { pg_sys::BufferDescriptors.add(buffer as usize - 1).cast() }
}

/// # Safety
/// `buffer` is a shared buffer, or a pinned local one.
unsafe fn lsn_of(buffer: Buffer) -> u64 {
    // SAFETY: the caller's promise. The LSN opens the block, and is only compared for equality.
    unsafe { pg_sys::BufferGetPage(buffer).cast::<u64>().read_volatile() }
}

/// Starts loading what [`Heap::peek_lsn`] will read.
pub fn prefetch(buffer: Buffer) {
    if buffer > 0 {
        // SAFETY: a positive number is a shared buffer.
        unsafe {
            crate::prefetch::line(descriptor(buffer));
            crate::prefetch::line(pg_sys::BufferGetPage(buffer));
        }
    }
}

/// A heap page, pinned and share-locked.
pub struct HeapPage {
    heap: Relation,
    number: u32,
    buffer: Buffer,
}

impl HeapPage {
    pub fn buffer(&self) -> Buffer {
        self.buffer
    }

    pub fn lsn(&self) -> u64 {
        // SAFETY: the buffer is pinned.
        unsafe { lsn_of(self.buffer) }
    }

    /// Lists the line pointers that an index entry can name and that lead to no visible row.
    /// Returns whether every later snapshot would get the same list from this page as it stands.
    ///
    /// # Safety
    /// `snapshot` is a live MVCC snapshot.
    pub unsafe fn invisible(&self, snapshot: Snapshot, offsets: &mut Vec<u16>) -> bool {
        offsets.clear();
        let mut settled = true;
        // SAFETY: the caller's promise. The lock keeps the line pointers and their tuples in place.
        unsafe {
            let page = pg_sys::BufferGetPage(self.buffer);
            let header = page.cast::<pg_sys::PageHeaderData>();
            let pointers = (&raw const (*header).pd_linp).cast::<pg_sys::ItemIdData>();
            let count = usize::from((*header).pd_lower).saturating_sub(HEADER) / 4;
            for offset in 1..=count as u16 {
                let pointer = &*pointers.add(usize::from(offset) - 1);
                match pointer.lp_flags() {
                    pg_sys::LP_UNUSED => continue,
                    pg_sys::LP_NORMAL => {
                        let tuple: HeapTupleHeader = page.add(pointer.lp_off() as usize).cast();
                        if is_plainly_visible(tuple, snapshot) {
                            continue;
                        }
                        settled = settled && writers_have_ended(tuple, snapshot);
                        if pg_sys::HeapTupleHeaderIsHeapOnly(tuple) {
                            continue;
                        }
                    }
                    _ => {}
                }
                if !self.has_visible_version(offset, snapshot) {
                    offsets.push(offset);
                }
            }
        }
        settled
    }

    /// Follows the chain of heap-only versions that starts at `offset`.
    ///
    /// # Safety
    /// `snapshot` is a live MVCC snapshot.
    pub unsafe fn has_visible_version(&self, offset: u16, snapshot: Snapshot) -> bool {
        let mut tid = pointer_of(Tid::new(self.number, offset));
        let mut tuple = MaybeUninit::uninit();
        // SAFETY: the caller's promise; the buffer is locked, and `tuple` is only written.
        unsafe {
            let (heap, buffer, tuple) = (self.heap, self.buffer, tuple.as_mut_ptr());
            pg_sys::heap_hot_search_buffer(
                &mut tid,
                heap,
                buffer,
                snapshot,
                tuple,
                ptr::null_mut(),
                true,
            )
        }
    }
}

/// The common case, from hint bits alone: inserted by a transaction long committed, never deleted.
///
/// # Safety
/// `tuple` is on a locked page, and `snapshot` is live.
unsafe fn is_plainly_visible(tuple: HeapTupleHeader, snapshot: Snapshot) -> bool {
    const LIVE: u32 = pg_sys::HEAP_XMIN_COMMITTED | pg_sys::HEAP_XMAX_INVALID;
    // SAFETY: the caller's promise.
    unsafe {
        u32::from((*tuple).t_infomask) & LIVE == LIVE
            && (pg_sys::HeapTupleHeaderFrozen(tuple)
                || precedes(pg_sys::HeapTupleHeaderGetRawXmin(tuple), (*snapshot).xmin))
    }
}

/// # Safety
/// `tuple` is on a locked page, and `snapshot` is a live MVCC snapshot.
unsafe fn writers_have_ended(tuple: HeapTupleHeader, snapshot: Snapshot) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let flags = u32::from((*tuple).t_infomask);
        let deleter = if flags & (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_LOCK_ONLY) != 0 {
            pg_sys::TransactionId::INVALID
        } else if flags & pg_sys::HEAP_XMAX_IS_MULTI != 0 {
            pg_sys::HeapTupleGetUpdateXid(tuple)
        } else {
            (*tuple).t_choice.t_heap.t_xmax
        };
        has_ended(pg_sys::HeapTupleHeaderGetXmin(tuple), snapshot) && has_ended(deleter, snapshot)
    }
}
