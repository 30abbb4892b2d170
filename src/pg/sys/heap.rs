//! Reading a heap for what a snapshot cannot see, a page at a time.

use std::mem::MaybeUninit;
use std::num::NonZeroI32;
use std::ptr;
use std::sync::atomic::{Ordering, fence};

use pgrx::itemptr::{item_pointer_get_both, item_pointer_set_all};
use pgrx::pg_sys::{self, Buffer, ForkNumber, HeapTupleHeader};

use super::buffers::{HEADER, PAYLOAD};
use super::relation::{File, Relation};
use super::settings;
use super::snapshot::{Snapshot, precedes};
use crate::index::Tid;
use crate::prefetch;

/// The visibility map has two bits for each heap page, of which the lower says all-visible.
const ALL_VISIBLE: u64 = 0x5555_5555_5555_5555;
const PAGES_IN_A_WORD: u32 = 32;
const PAGES_IN_A_MAP_PAGE: u32 = PAYLOAD as u32 / 8 * PAGES_IN_A_WORD;

pub(super) fn tid_of(pointer: pg_sys::ItemPointerData) -> Tid {
    let (block, offset) = item_pointer_get_both(pointer);
    Tid::new(block, offset)
}

pub(super) fn pointer_of(tid: Tid) -> pg_sys::ItemPointerData {
    let mut pointer = pg_sys::ItemPointerData::default();
    item_pointer_set_all(&mut pointer, tid.block(), tid.offset());
    pointer
}

unbound! {
    fn PredicateLockRelation(relation: pg_sys::Relation, snapshot: pg_sys::Snapshot) -> ();
}

/// Tells a serializable transaction that it depends on all of a table or an index.
pub fn note_read_of(relation: Relation, snapshot: Snapshot) {
    // SAFETY: the relation is open.
    unsafe { PredicateLockRelation(relation.as_ptr(), snapshot.as_ptr()) }
}

/// An open table whose access method is PostgreSQL's heap.
#[derive(Clone, Copy)]
pub struct Heap<'a>(Relation<'a>);

impl<'a> std::ops::Deref for Heap<'a> {
    type Target = Relation<'a>;

    fn deref(&self) -> &Relation<'a> {
        &self.0
    }
}

impl<'a> Heap<'a> {
    pub fn recognize(relation: Relation<'a>) -> Option<Self> {
        // SAFETY: the relation is open.
        let is_heap = unsafe { (*relation.as_ptr()).rd_tableam == pg!(GetHeapamTableAmRoutine()) };
        is_heap.then_some(Self(relation))
    }

    /// # Safety
    /// `relation` is a heap, as the table of each of our indexes is.
    pub(super) unsafe fn new(relation: Relation<'a>) -> Self {
        Self(relation)
    }

    pub fn page_count(self) -> u32 {
        self.0.pages_in(ForkNumber::MAIN_FORKNUM)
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
                pg!(visibilitymap_get_status(self.as_ptr(), start, &mut map));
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
                pg!(ReleaseBuffer(map));
            }
            changed.truncate(changed.partition_point(|&page| page < pages));
        }
        changed
    }

    /// Pins and share-locks `page` for the time of `visit`.
    pub fn with_page<T>(
        self,
        page: u32,
        ring: Option<&Ring>,
        visit: impl FnOnce(&HeapPage) -> T,
    ) -> T {
        // SAFETY: the table is open, and the buffer is pinned until it is released here.
        unsafe {
            let ring = ring.map_or(ptr::null_mut(), |ring| ring.0);
            let normal = pg_sys::ReadBufferMode::RBM_NORMAL;
            let buffer = pg!(ReadBufferExtended(
                self.as_ptr(),
                ForkNumber::MAIN_FORKNUM,
                page,
                normal,
                ring
            ));
            pg!(LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as i32));
            let result = visit(&HeapPage { heap: self, number: page, buffer });
            pg!(UnlockReleaseBuffer(buffer));
            result
        }
    }

    /// The LSN of `page` if `buffer` still holds it and nobody has it pinned. This takes no pin and
    /// no lock. A writer keeps its pin until it has set the LSN, so no logged change is missed.
    pub fn peek_lsn(self, page: u32, SharedBuffer(buffer): SharedBuffer) -> Option<u64> {
        let (buffer, file) = (buffer.get(), self.file());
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
                state & (pg_sys::BM_VALID | pg_sys::BUF_REFCOUNT_MASK) == pg_sys::BM_VALID
                    && is_of(file, &tag)
                    && tag.blockNum == page
            };
            let before = holds_page();
            let lsn = lsn_of(buffer);
            fence(Ordering::Acquire);
            (before && holds_page()).then_some(lsn)
        }
    }

    /// Its pages in shared buffers that are pinned, or have an unwritten change logged after `lsn`.
    /// One that leaves its buffer meanwhile may be missed, and one too many may be listed.
    pub(super) fn buffered_since(self, lsn: u64) -> Vec<u32> {
        let (mut pages, file) = (Vec::new(), self.file());
        for buffer in 1..=settings::shared_buffers() as Buffer {
            // SAFETY: a shared buffer's descriptor and block are always mapped. They may change as
            // we read, but the tag does so only once the page has been written.
            unsafe {
                let descriptor = descriptor(buffer);
                let state = (&raw const (*descriptor).state.value).read_volatile();
                let is_pinned = state & pg_sys::BUF_REFCOUNT_MASK != 0;
                if !is_pinned && state & pg_sys::BM_DIRTY == 0 {
                    continue;
                }
                fence(Ordering::Acquire);
                let tag = (&raw const (*descriptor).tag).read_volatile();
                if is_of(file, &tag) && (is_pinned || lsn_of(buffer) > lsn) {
                    pages.push(tag.blockNum);
                }
            }
        }
        fence(Ordering::Acquire);
        pages
    }

    /// Where `page` is in shared buffers just now. If it is not there, it starts being read.
    pub fn find_buffer(self, page: u32) -> Option<SharedBuffer> {
        // SAFETY: the table is open.
        SharedBuffer::new(
            unsafe { pg!(PrefetchBuffer(self.as_ptr(), ForkNumber::MAIN_FORKNUM, page)) }
                .recent_buffer,
        )
    }
}

fn is_of(file: File, tag: &pg_sys::BufferTag) -> bool {
    #[cfg(feature = "pg15")]
    let tagged = (tag.rnode.spcNode, tag.rnode.dbNode, tag.rnode.relNode);
    #[cfg(not(feature = "pg15"))]
    let tagged = (tag.spcOid, tag.dbOid, tag.relNumber);
    tag.forkNum == ForkNumber::MAIN_FORKNUM && tagged == file
}

/// A few buffers that a long read uses in turn, so that it does not empty the cache.
pub struct Ring(pg_sys::BufferAccessStrategy);

impl Ring {
    pub fn with<T>(is_wanted: bool, work: impl FnOnce(Option<&Self>) -> T) -> T {
        let kind = pg_sys::BufferAccessStrategyType::BAS_BULKREAD;
        // SAFETY: the ring is freed after its last use.
        unsafe {
            let ring = is_wanted.then(|| Self(pg!(GetAccessStrategy(kind))));
            let result = work(ring.as_ref());
            ring.inspect(|ring| pg!(FreeAccessStrategy(ring.0)));
            result
        }
    }
}

/// A buffer that held some page a moment ago. It is not pinned, so it serves only as a hint.
#[derive(Clone, Copy)]
pub struct SharedBuffer(NonZeroI32);

impl SharedBuffer {
    /// Local buffers have negative numbers.
    fn new(buffer: Buffer) -> Option<Self> {
        NonZeroI32::new(buffer.max(0)).map(Self)
    }

    /// It is never 0.
    pub fn number(self) -> u32 {
        self.0.get() as u32
    }

    /// `None` if no shared buffer has this number.
    pub fn numbered(number: u32) -> Option<Self> {
        Self::new(number as Buffer).filter(|_| number as usize <= settings::shared_buffers())
    }

    fn page(self) -> pg_sys::Page {
        // SAFETY: this only computes the address of a shared buffer's block.
        unsafe { pg_sys::BufferGetPage(self.0.get()) }
    }

    /// It lies in the block, whatever `tid` is.
    fn line_pointer(self, tid: Tid) -> *const pg_sys::ItemIdData {
        let most = PAYLOAD / size_of::<pg_sys::ItemIdData>();
        let nth = usize::from(tid.offset()).saturating_sub(1).min(most - 1);
        self.page().wrapping_add(HEADER).cast::<pg_sys::ItemIdData>().wrapping_add(nth)
    }

    /// Starts loading what [`Heap::peek_lsn`] and a pin will read.
    pub fn prefetch_header(self) {
        // SAFETY: it is a shared buffer.
        prefetch::line(unsafe { descriptor(self.0.get()) });
        prefetch::line(self.page());
    }

    pub fn prefetch_line_pointer(self, tid: Tid) {
        prefetch::line(self.line_pointer(tid));
    }

    /// Starts loading the first `lines` cache lines of a row.
    pub fn prefetch_row(self, tid: Tid, lines: usize) {
        // SAFETY: a shared buffer's block is always mapped. What it says may be stale or torn.
        let pointer = unsafe { self.line_pointer(tid).read_volatile() };
        let row = self.page().wrapping_add(pointer.lp_off() as usize);
        (0..lines).for_each(|line| prefetch::line(row.wrapping_add(64 * line)));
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
    // SAFETY: the caller's promise. The LSN opens the block as two halves, the high one first.
    let halves = unsafe { pg_sys::BufferGetPage(buffer).cast::<u64>().read_volatile() };
    if cfg!(target_endian = "little") { halves.rotate_left(32) } else { halves }
}

/// A heap page, pinned and share-locked.
pub struct HeapPage<'a> {
    heap: Heap<'a>,
    number: u32,
    buffer: Buffer,
}

impl HeapPage<'_> {
    pub fn buffer(&self) -> Option<SharedBuffer> {
        SharedBuffer::new(self.buffer)
    }

    pub fn lsn(&self) -> u64 {
        // SAFETY: the buffer is pinned.
        unsafe { lsn_of(self.buffer) }
    }

    /// Lists the line pointers that an index entry can name and that lead to no visible row.
    /// Returns whether every later snapshot would get the same list from this page as it stands.
    pub fn invisible(&self, snapshot: Snapshot, offsets: &mut Vec<u16>) -> bool {
        offsets.clear();
        let mut settled = true;
        // SAFETY: the lock keeps the line pointers and their tuples in place.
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

    /// By a row's offset less 1: the offset that indexes know its chain of versions by, or 0.
    pub fn roots(&self) -> Vec<u16> {
        let mut roots = vec![0; PAYLOAD / size_of::<pg_sys::ItemIdData>()];
        // SAFETY: the page is locked, and no page has more line pointers.
        unsafe {
            pg!(heap_get_root_tuples(pg_sys::BufferGetPage(self.buffer), roots.as_mut_ptr()))
        };
        roots
    }

    /// Follows the chain of heap-only versions that starts at `offset`.
    pub fn has_visible_version(&self, offset: u16, snapshot: Snapshot) -> bool {
        let mut tid = pointer_of(Tid::new(self.number, offset));
        let mut tuple = MaybeUninit::uninit();
        // SAFETY: the buffer is locked, and `tuple` is only written.
        unsafe {
            let (heap, buffer, tuple) = (self.heap.as_ptr(), self.buffer, tuple.as_mut_ptr());
            pg!(heap_hot_search_buffer(
                &mut tid,
                heap,
                buffer,
                snapshot.as_ptr(),
                tuple,
                ptr::null_mut(),
                true,
            ))
        }
    }
}

/// The common case, from hint bits alone: inserted by a transaction long committed, never deleted.
///
/// # Safety
/// `tuple` is on a locked page.
unsafe fn is_plainly_visible(tuple: HeapTupleHeader, snapshot: Snapshot) -> bool {
    const LIVE: u32 = pg_sys::HEAP_XMIN_COMMITTED | pg_sys::HEAP_XMAX_INVALID;
    // SAFETY: the caller's promise.
    unsafe {
        u32::from((*tuple).t_infomask) & LIVE == LIVE
            && (pg_sys::HeapTupleHeaderFrozen(tuple)
                || precedes(pg_sys::HeapTupleHeaderGetRawXmin(tuple), snapshot.oldest_running()))
    }
}

/// # Safety
/// `tuple` is on a locked page.
unsafe fn writers_have_ended(tuple: HeapTupleHeader, snapshot: Snapshot) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let flags = u32::from((*tuple).t_infomask);
        let deleter = if flags & (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_LOCK_ONLY) != 0 {
            pg_sys::TransactionId::INVALID
        } else if flags & pg_sys::HEAP_XMAX_IS_MULTI != 0 {
            pg!(HeapTupleGetUpdateXid(tuple))
        } else {
            (*tuple).t_choice.t_heap.t_xmax
        };
        snapshot.has_ended(pg_sys::HeapTupleHeaderGetXmin(tuple)) && snapshot.has_ended(deleter)
    }
}
