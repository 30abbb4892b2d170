//! VACUUM, and the pass with which a concurrent build learns what the index already has.

use std::ffi::c_void;

use pgrx::pg_guard;
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, ForkNumber, IndexBulkDeleteResult, IndexVacuumInfo};

use super::heap::pointer_of;
use super::pages::{Buffers, Writer};
use super::relation::Index;
use crate::index;

/// About as many entries as one page of the index lists.
const ENTRIES_PER_PAUSE: usize = 2048;

/// Sleeps if VACUUM has used up its cost limit.
pub fn pace() {
    // SAFETY: no page is locked.
    unsafe {
        #[cfg(feature = "pg18")]
        pg_sys::vacuum_delay_point(false);
        #[cfg(not(feature = "pg18"))]
        pg_sys::vacuum_delay_point();
    }
}

/// # Safety
/// The arguments are those that PostgreSQL gave.
unsafe fn open<'a>(
    info: *mut IndexVacuumInfo,
    result: *mut IndexBulkDeleteResult,
) -> (Index, Buffers, &'a mut IndexBulkDeleteResult) {
    // SAFETY: the caller's promise. Zeros are a result with nothing counted.
    unsafe {
        let index = Index::new((*info).index);
        let new = || &mut *pg_sys::palloc0(size_of::<IndexBulkDeleteResult>()).cast();
        let pages = Buffers::new(index, ForkNumber::MAIN_FORKNUM, Writer::Vacuum);
        (index, pages, result.as_mut().unwrap_or_else(new))
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn bulk_delete(
    info: *mut IndexVacuumInfo,
    result: *mut IndexBulkDeleteResult,
    callback: pg_sys::IndexBulkDeleteCallback,
    state: *mut c_void,
) -> *mut IndexBulkDeleteResult {
    // SAFETY: these are PostgreSQL's arguments.
    let (index, pages, result) = unsafe { open(info, result) };
    let is_dead = callback.expect("a bulk delete has a callback");
    let mut asked = 0;
    let deleted = index.expect(index::bulk_delete(&pages, &mut |tid| {
        asked += 1;
        if asked % ENTRIES_PER_PAUSE == 0 {
            pace();
        }
        let mut pointer = pointer_of(tid);
        // SAFETY: the callback gets the state that came with it.
        unsafe { pg_guard_ffi_boundary(|| is_dead(&mut pointer, state)) }
    }));
    result.tuples_removed += deleted.removed as f64;
    result.num_index_tuples = deleted.remaining as f64;
    result
}

#[pg_guard]
pub unsafe extern "C-unwind" fn clean_up(
    info: *mut IndexVacuumInfo,
    result: *mut IndexBulkDeleteResult,
) -> *mut IndexBulkDeleteResult {
    // SAFETY: these are PostgreSQL's arguments.
    let (index, pages, result) = unsafe {
        if (*info).analyze_only {
            return result;
        }
        open(info, result)
    };
    index.expect(index::tidy(&pages, super::maintenance_memory()));
    let info = index.view().info();
    result.num_pages = pages.count();
    result.num_index_tuples = info.entries as f64;
    result.pages_free = pages.free(&info) as u32;
    result.pages_deleted = result.pages_free;
    result
}
