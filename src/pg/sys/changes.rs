//! Which pages of a heap have changed since a point in the WAL, found without reading the heap.
//!
//! The flushed WAL names most of them. A page whose record is not yet flushed cannot have left
//! shared buffers, so the rest are found there, and a reader never waits for a flush.

use std::ffi::{OsStr, c_char, c_int};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::{ptr, slice};

use pgrx::pg_sys::{self, ForkNumber, XLogReaderState};

use super::ffi::check_for_interrupts;
use super::heap::Heap;
use super::{pause, settings};

/// Looking at a buffer's descriptor takes about as long as decoding this many bytes of WAL.
const BUFFER_COST: u64 = 4;
const PAGE_HEADER: u64 = size_of::<pg_sys::XLogPageHeaderData>().next_multiple_of(8) as u64;

/// A place in the WAL between two records.
#[derive(Clone, Copy)]
pub struct Mark {
    timeline: u32,
    lsn: u64,
}

impl Mark {
    /// Whoever locks a page from now on finds there each change that was logged before this.
    pub fn now() -> Self {
        let mut timeline = 0;
        // SAFETY: a server that has left recovery never returns to it, and has a timeline.
        unsafe {
            if pg!(RecoveryInProgress()) {
                let lsn = pg!(GetXLogReplayRecPtr(&mut timeline));
                return Self { timeline, lsn };
            }
            Self { timeline: pg!(GetWALInsertionTimeLine()), lsn: pg!(GetXLogInsertRecPtr()) }
        }
    }

    pub fn to_words(self) -> [u64; 2] {
        [self.timeline.into(), self.lsn]
    }

    /// The words must come from [`Self::to_words`], on this server since it last started.
    pub fn from_words([timeline, lsn]: [u64; 2]) -> Self {
        Self { timeline: timeline as u32, lsn }
    }

    /// How many bytes of WAL lie between `earlier` and this.
    pub fn distance_from(self, earlier: Self) -> u64 {
        self.lsn.saturating_sub(earlier.lsn)
    }
}

/// Where the WAL that is safe to read from its files ends, which may be within a record.
fn readable_end() -> u64 {
    // SAFETY: both take NULL for a timeline that is not wanted.
    unsafe {
        match pg!(RecoveryInProgress()) {
            true => pg!(GetXLogReplayRecPtr(ptr::null_mut())),
            false => pg!(GetFlushRecPtr(ptr::null_mut())),
        }
    }
}

/// What has happened to a heap since a mark.
pub struct Changes {
    /// In ascending order. It may list more, and may lack a page whose change is still under way.
    pub pages: Vec<u32>,
    /// Any change that is not listed is logged after this.
    pub next: Mark,
}

impl Changes {
    /// `None` if the WAL cannot tell, or unless `is_worth` the time to decode so many bytes of it.
    /// The heap's changes must have been logged ever since `mark`.
    pub fn since(mark: Mark, heap: Heap, is_worth: impl FnOnce(u64) -> bool) -> Option<Self> {
        let now = Mark::now();
        // A serializable reader must also meet a writer that has looked for readers and not yet
        // logged its change. That one has the page pinned.
        let needs_buffers = readable_end() < now.lsn || settings::is_serializable();
        let buffers = if needs_buffers { settings::shared_buffers() as u64 } else { 0 };
        if now.timeline != mark.timeline
            || !is_worth(now.distance_from(mark) + buffers * BUFFER_COST)
        {
            return None;
        }
        let pages = if needs_buffers { heap.buffered_since(mark.lsn) } else { Vec::new() };
        pause::at("statistics-after-buffers");
        // Asked again, because a page that left its buffer meanwhile had its record flushed first.
        let end = readable_end().min(now.lsn);
        let mut changes = Self { pages, next: mark };
        if mark.lsn < end {
            changes.read_up_to(end, heap)?;
        }
        changes.pages.sort_unstable();
        changes.pages.dedup();
        Some(changes)
    }

    /// Moves `next` past each record that ends by `end`, and adds the pages that it names.
    fn read_up_to(&mut self, end: u64, heap: Heap) -> Option<()> {
        let file = heap.file();
        let mut routine =
            pg_sys::XLogReaderRoutine { page_read: Some(read_page), ..Default::default() };
        // SAFETY: `source` outlives the reader, and `next` is between two records. A record and its
        // blocks last until the next is read. After an error the reader goes with its memory context.
        unsafe {
            let size = pg_sys::wal_segment_size;
            let mut source = Source {
                timeline: self.next.timeline,
                segment_size: size as u64,
                end,
                has_ended: false,
                open: None,
            };
            let private = (&raw mut source).cast();
            let reader = pg!(XLogReaderAllocate(size, ptr::null(), &mut routine, private));
            if reader.is_null() {
                return None;
            }
            pg!(XLogBeginRead(reader, source.past_header(self.next.lsn)));
            let mut complaint = ptr::null_mut();
            while self.next.lsn < end && !pg!(XLogReadRecord(reader, &mut complaint)).is_null() {
                let record = (*reader).record;
                // A database can be copied or moved, files and all, with no record for any page.
                if (*record).header.xl_rmid == pg_sys::RmgrIds::RM_DBASE_ID as u8 {
                    break;
                }
                let blocks = (&raw const (*record).blocks).cast::<pg_sys::DecodedBkpBlock>();
                for nth in 0..((*record).max_block_id + 1) as usize {
                    self.pages.extend(page_named(blocks.add(nth), file));
                }
                self.next.lsn = (*reader).EndRecPtr;
                check_for_interrupts();
            }
            pg!(XLogReaderFree(reader));
            (self.next.lsn >= end || source.has_ended).then_some(())
        }
    }
}

/// # Safety
/// `block` is of a decoded record. One that is not in use has nothing else set.
unsafe fn page_named(
    block: *const pg_sys::DecodedBkpBlock,
    file: super::relation::File,
) -> Option<u32> {
    // SAFETY: the caller's promise.
    unsafe {
        if !(*block).in_use || (*block).forknum != ForkNumber::MAIN_FORKNUM {
            return None;
        }
        #[cfg(feature = "pg15")]
        let pg_sys::RelFileNode { spcNode: space, dbNode: database, relNode: number } =
            (*block).rnode;
        #[cfg(not(feature = "pg15"))]
        let pg_sys::RelFileLocator { spcOid: space, dbOid: database, relNumber: number } =
            (*block).rlocator;
        ((space, database, number) == file).then_some((*block).blkno)
    }
}

/// The WAL's files. PostgreSQL's own way to read them raises an error for one that is gone, which
/// here is routine. One that was recycled fails the reader's checks of addresses and checksums.
struct Source {
    timeline: u32,
    segment_size: u64,
    end: u64,
    /// Whether the reader has asked for bytes past `end`.
    has_ended: bool,
    open: Option<(u64, File)>,
}

impl Source {
    /// Where a record starts if the one before ends at `lsn`. PostgreSQL 15 asserts that it is told this.
    fn past_header(&self, lsn: u64) -> u64 {
        if lsn.is_multiple_of(self.segment_size) {
            lsn + size_of::<pg_sys::XLogLongPageHeaderData>() as u64
        } else if lsn.is_multiple_of(pg_sys::XLOG_BLCKSZ.into()) {
            lsn + PAGE_HEADER
        } else {
            lsn
        }
    }

    /// Reads at least `least` bytes of the page at `start`, and says how many. It never unwinds.
    fn read(&mut self, start: u64, least: u64, page: &mut [u8]) -> Option<usize> {
        // The reader takes a page that ends with its header for a broken one.
        if start + least.max(PAGE_HEADER + 1) > self.end {
            self.has_ended = true;
            return None;
        }
        let segment = start / self.segment_size;
        if self.open.as_ref().is_none_or(|(open, _)| *open != segment) {
            let per_high_half = (1 << 32) / self.segment_size;
            let (high, low) = (segment / per_high_half, segment % per_high_half);
            let mut path = [0; "pg_wal/".len() + 3 * 8];
            write!(&mut path[..], "pg_wal/{:08X}{high:08X}{low:08X}", self.timeline).ok()?;
            self.open = Some((segment, File::open(OsStr::from_bytes(&path)).ok()?));
        }
        let (_, file) = self.open.as_ref()?;
        file.read_exact_at(page, start % self.segment_size).ok()?;
        Some((self.end - start).min(page.len() as u64) as usize)
    }
}

/// # Safety
/// The reader's private data is a [`Source`], and `page` has room for a page of WAL.
unsafe extern "C-unwind" fn read_page(
    reader: *mut XLogReaderState,
    start: u64,
    least: c_int,
    _record: u64,
    page: *mut c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    let (source, page) = unsafe {
        let page = slice::from_raw_parts_mut(page.cast(), pg_sys::XLOG_BLCKSZ as usize);
        (&mut *(*reader).private_data.cast::<Source>(), page)
    };
    source.read(start, least as u64, page).map_or(-1, |bytes| bytes as c_int)
}
