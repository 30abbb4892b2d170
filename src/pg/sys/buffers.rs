//! The index's pages, in shared buffers and under generic WAL.
//!
//! Layout: PostgreSQL's page header, then the core's bytes to the end of the block. The zeros that
//! end a page are declared as its hole, which keeps them out of WAL.

use std::cell::Cell;
use std::{ptr, slice};

use pgrx::PgSqlErrorCode::ERRCODE_DISK_FULL;
use pgrx::pg_sys::{self, Buffer, ForkNumber, ReadBufferMode};

use super::relation::Relation;
use super::wal::{self, Change, Image};
use super::{ffi, pause};
use crate::index::{Lock, Pages, Store};

pub const BLOCK: usize = pg_sys::BLCKSZ as usize;
pub const HEADER: usize = size_of::<pg_sys::PageHeaderData>();
/// The bytes of a page that the core sees.
pub const PAYLOAD: usize = BLOCK - HEADER;

const EXCLUSIVE: i32 = pg_sys::ExclusiveLock as i32;

/// Who is writing, which decides how a whole page is logged and paced.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    Statement,
    /// Logs nothing until [`Buffers::log_all`].
    Build,
    /// Obeys the cost-based delay whenever no inserter can be waiting for it, and outlives a full disk.
    Vacuum,
}

pub struct Buffers<'a> {
    relation: Relation<'a>,
    fork: ForkNumber::Type,
    writer: Writer,
    /// The file has at least this many pages: it never shrinks while it is open.
    known_pages: Cell<u32>,
    flushing: Cell<bool>,
}

impl<'a> Buffers<'a> {
    pub(super) fn new(relation: Relation<'a>, fork: ForkNumber::Type, writer: Writer) -> Self {
        // SAFETY: the index is open, and its storage manager is either null or valid.
        let storage = unsafe { (*relation.as_ptr()).rd_smgr.as_ref() };
        let cached = storage.map(|storage| storage.smgr_cached_nblocks[fork as usize]);
        let known_pages = cached.filter(|&pages| pages != pg_sys::InvalidBlockNumber).unwrap_or(0);
        Self { relation, fork, writer, known_pages: known_pages.into(), flushing: false.into() }
    }

    /// The size of the file now.
    pub fn count(&self) -> u32 {
        let pages = self.relation.pages_in(self.fork);
        self.known_pages.set(pages);
        pages
    }

    /// Ends a build by logging every page.
    pub fn log_all(&self) {
        // SAFETY: the index is open, and the build has written each page of this fork.
        unsafe { pg!(log_newpage_range(self.relation.as_ptr(), self.fork, 0, self.count(), true)) }
    }

    fn exists(&self, page: u32) -> bool {
        page < self.known_pages.get() || page < self.count()
    }

    fn pin(&self, page: u32, mode: ReadBufferMode::Type) -> Buffer {
        // SAFETY: the index is open. A page past the end of the file raises an error.
        unsafe {
            pg!(ReadBufferExtended(self.relation.as_ptr(), self.fork, page, mode, ptr::null_mut()))
        }
    }

    /// Adds pages up to `page`, which is about to be written, through shared buffers.
    fn extend_to(&self, page: u32) {
        self.extend_with(page, |_| {
            let added = self.pin(pg_sys::InvalidBlockNumber, ReadBufferMode::RBM_NORMAL);
            // SAFETY: it was just pinned.
            unsafe { pg!(ReleaseBuffer(added)) };
            true
        });
    }

    /// Has `add` append each page up to `last`, until it fails. Returns whether it never did.
    fn extend_with(&self, last: u32, add: impl FnMut(u32) -> bool) -> bool {
        if self.exists(last) {
            return true;
        }
        // SAFETY: the index is open. The lock makes us the only one to add pages.
        unsafe { pg!(LockRelationForExtension(self.relation.as_ptr(), EXCLUSIVE)) };
        let is_extended = (self.count()..=last).all(add);
        // SAFETY: it was locked above.
        unsafe { pg!(UnlockRelationForExtension(self.relation.as_ptr(), EXCLUSIVE)) };
        if is_extended {
            self.known_pages.set(self.known_pages.get().max(last + 1));
        }
        is_extended
    }

    /// Writes zeros just past the end of the file. It goes around shared buffers, so that a failure
    /// leaves nothing for an abort to clean up. Only VACUUM survives one, and gets `false`.
    fn append_blank(&self, page: u32) -> bool {
        #[repr(align(4096))]
        struct Aligned([u8; BLOCK]);
        static BLANK: Aligned = Aligned([0; BLOCK]);
        let append = || {
            pause::at("extend-file");
            // SAFETY: counting the pages has opened the storage manager, and nothing since can
            // have closed it. The block is only read.
            unsafe {
                let (storage, blank) = ((*self.relation.as_ptr()).rd_smgr, BLANK.0.as_ptr());
                pg!(smgrextend(storage, self.fork, page, blank as _, false));
            }
        };
        if self.writer != Writer::Vacuum {
            append();
            return true;
        }
        // SAFETY: `entry` turns unwinding back into a jump. No buffer is pinned by the call.
        unsafe { ffi::guard_unless(ERRCODE_DISK_FULL, || ffi::entry(append)) }.is_some()
    }
}

/// Sleeps if VACUUM has used up its cost limit. No page may be locked.
pub fn pace_vacuum() {
    // SAFETY: outside a VACUUM this only checks for interrupts.
    unsafe {
        #[cfg(feature = "pg18")]
        pg!(vacuum_delay_point(false));
        #[cfg(not(feature = "pg18"))]
        pg!(vacuum_delay_point());
    }
}

/// # Safety
/// `page` is a whole block that nobody else reads or writes during `'a`.
unsafe fn payload<'a>(page: pg_sys::Page) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(page.add(HEADER).cast(), PAYLOAD) }
}

/// Whether `page` has a header of ours.
///
/// # Safety
/// `page` is a whole block, locked.
unsafe fn is_formatted(page: pg_sys::Page) -> bool {
    // SAFETY: the caller's promise.
    let header = unsafe { &*page.cast::<pg_sys::PageHeaderData>() };
    usize::from(header.pd_upper) == BLOCK
        && (HEADER..=BLOCK).contains(&usize::from(header.pd_lower))
}

/// Starts the hole where the page's last zeros start.
///
/// # Safety
/// As for [`payload`].
unsafe fn mark_hole(page: pg_sys::Page) {
    // SAFETY: the caller's promise.
    unsafe {
        let (words, _) = payload(page).as_chunks::<8>();
        let used = words.iter().rposition(|word| *word != [0; 8]).map_or(0, |last| last + 1);
        (*page.cast::<pg_sys::PageHeaderData>()).pd_lower = (HEADER + used * 8) as u16;
    }
}

/// # Safety
/// As for [`payload`].
unsafe fn fill(page: pg_sys::Page, bytes: &[u8]) {
    // SAFETY: the caller's promise.
    unsafe {
        pg!(PageInit(page, BLOCK, 0));
        payload(page).copy_from_slice(bytes);
        mark_hole(page);
    }
}

impl Pages for Buffers<'_> {
    fn page_size(&self) -> usize {
        PAYLOAD
    }

    fn read(&self, page: u32, visit: &mut dyn FnMut(&[u8])) {
        if !self.exists(page) {
            return;
        }
        let buffer = self.pin(page, ReadBufferMode::RBM_NORMAL);
        // SAFETY: the pin and the share lock keep the block in place and unchanged for the visit.
        unsafe {
            pg!(LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as i32));
            let page = pg_sys::BufferGetPage(buffer);
            if is_formatted(page) {
                visit(slice::from_raw_parts(page.add(HEADER).cast(), PAYLOAD));
            }
            pg!(UnlockReleaseBuffer(buffer));
        }
    }

    fn write(&self, page: u32, bytes: &[u8]) {
        pause::at("write-page");
        if self.writer == Writer::Vacuum && !self.flushing.get() {
            pace_vacuum();
        }
        self.extend_to(page);
        let buffer = self.pin(page, ReadBufferMode::RBM_ZERO_AND_LOCK);
        // SAFETY: that mode returns the buffer pinned and exclusively locked. A registered page
        // is a private copy until the record is finished.
        unsafe {
            if self.writer == Writer::Build {
                fill(pg_sys::BufferGetPage(buffer), bytes);
                pg!(MarkBufferDirty(buffer));
            } else {
                let record = pg!(GenericXLogStart(self.relation.as_ptr()));
                let whole = pg_sys::GENERIC_XLOG_FULL_IMAGE as i32;
                fill(pg!(GenericXLogRegisterBuffer(record, buffer, whole)), bytes);
                pg!(GenericXLogFinish(record));
            }
            pg!(UnlockReleaseBuffer(buffer));
        }
    }
}

impl Store for Buffers<'_> {
    fn update(&self, pages: &[u32], change: &mut dyn FnMut(&mut [&mut [u8]]) -> bool) {
        pages.iter().for_each(|&page| self.extend_to(page));
        let buffers: Vec<_> =
            pages.iter().map(|&page| self.pin(page, ReadBufferMode::RBM_NORMAL)).collect();
        // SAFETY: each buffer is pinned, and locked before it is copied. A copy is a whole block.
        unsafe {
            let copy = |&buffer: &Buffer| {
                pg!(LockBuffer(buffer, pg_sys::BUFFER_LOCK_EXCLUSIVE as i32));
                let page = pg_sys::BufferGetPage(buffer);
                let mut image = Box::new(Image(*page.cast()));
                let is_whole = !is_formatted(page);
                if is_whole {
                    pg!(PageInit(image.0.as_mut_ptr().cast(), BLOCK, 0));
                }
                Change { buffer, image, is_whole }
            };
            let mut changes: Vec<_> = buffers.iter().map(copy).collect();
            let mut payloads: Vec<_> =
                changes.iter_mut().map(|change| &mut change.image.0[HEADER..]).collect();
            if change(&mut payloads) {
                changes.iter_mut().for_each(|change| mark_hole(change.image.0.as_mut_ptr().cast()));
                wal::apply(self.relation, &changes);
            }
            buffers.iter().for_each(|&buffer| pg!(UnlockReleaseBuffer(buffer)));
        }
    }

    fn grow_to(&self, pages: u32) -> bool {
        self.extend_with(pages.saturating_sub(1), |page| self.append_blank(page))
    }

    fn lock(&self, lock: Lock) {
        // SAFETY: the index is open.
        unsafe { pg!(LockPage(self.relation.as_ptr(), lock as u32, EXCLUSIVE)) };
        self.flushing.set(self.flushing.get() || matches!(lock, Lock::Flush));
    }

    fn try_lock(&self, lock: Lock) -> bool {
        // SAFETY: the index is open.
        let locked =
            unsafe { pg!(ConditionalLockPage(self.relation.as_ptr(), lock as u32, EXCLUSIVE)) };
        self.flushing.set(self.flushing.get() || (locked && matches!(lock, Lock::Flush)));
        locked
    }

    fn unlock(&self, lock: Lock) {
        // SAFETY: the index is open.
        unsafe { pg!(UnlockPage(self.relation.as_ptr(), lock as u32, EXCLUSIVE)) };
        self.flushing.set(self.flushing.get() && !matches!(lock, Lock::Flush));
    }

    #[cfg(feature = "pause-points")]
    fn pause(&self, name: &'static str) {
        pause::at(name);
    }
}
