//! The callbacks of index scans and bitmap scans, in terms of a safe trait.

use std::marker::PhantomData;

use pgrx::pg_sys::{self, IndexScanDesc, ScanKey, ScanKeyData, TIDBitmap};

use super::ffi;
use super::heap::pointer_of;
use super::memory;
use super::relation::IndexRelation;
use super::snapshot::Snapshot;
use super::value::Value;
use crate::index::{Rows, Tid};

/// What a scan keeps between calls. It is made anew whenever the scan gets new keys.
pub trait Scanner: Default {
    fn next(&mut self, scan: Scan) -> Option<Tid>;
    /// Adds all the rows to `bitmap`, and returns about how many.
    fn fill_bitmap(&mut self, scan: Scan, bitmap: &mut Bitmap) -> u64;
}

/// A scan in progress.
#[derive(Clone, Copy)]
pub struct Scan<'a>(IndexScanDesc, PhantomData<&'a ()>);

impl<'a> Scan<'a> {
    /// The index that the plan names.
    #[inline]
    pub fn index(self) -> IndexRelation<'a> {
        // SAFETY: the index is ours, and open while it is scanned.
        unsafe { IndexRelation::new((*self.0).indexRelation) }
    }

    pub fn snapshot(self) -> Snapshot<'a> {
        // SAFETY: the executor scans under its statement's snapshot.
        unsafe { Snapshot::new((*self.0).xs_snapshot) }
    }

    /// The right side of each `@~`, or `None` where that is NULL.
    pub fn conditions(self) -> impl Iterator<Item = Option<&'a [u8]>> {
        // SAFETY: `restart` has filled the keys. The operator takes a `bytea`, which lasts until
        // the scan starts again.
        unsafe {
            let keys = keys((*self.0).keyData, (*self.0).numberOfKeys);
            keys.iter().map(|key| argument(key).map(|datum| Value::new(datum).contents()))
        }
    }

    /// Adds one to the "Index Searches" of EXPLAIN.
    pub fn count_search(self) {
        #[cfg(feature = "pg18")]
        // SAFETY: the counters are null, or the executor's for this scan.
        if let Some(counters) = unsafe { (*self.0).instrument.as_mut() } {
            counters.nsearches += 1;
        }
    }
}

/// # Safety
/// `first` points at `count` keys that outlive `'a`, unless there are none.
unsafe fn keys<'a>(first: ScanKey, count: i32) -> &'a [ScanKeyData] {
    // SAFETY: the caller's promise.
    if count > 0 { unsafe { std::slice::from_raw_parts(first, count as usize) } } else { &[] }
}

fn argument(key: &ScanKeyData) -> Option<pg_sys::Datum> {
    (key.sk_flags & pg_sys::SK_ISNULL as i32 == 0).then_some(key.sk_argument)
}

/// A set of rows, which forgets all but their pages when it outgrows `work_mem`.
pub struct Bitmap {
    rows: *mut TIDBitmap,
    pointers: Vec<pg_sys::ItemPointerData>,
}

impl Bitmap {
    pub fn add(&mut self, tids: &[Tid]) {
        self.pointers.clear();
        self.pointers.extend(tids.iter().map(|&tid| pointer_of(tid)));
        // SAFETY: the bitmap is live, and the pointers come with their number.
        unsafe {
            pg!(tbm_add_tuples(self.rows, self.pointers.as_mut_ptr(), tids.len() as i32, false))
        };
    }
}

/// The rows of a bitmap, with all that there may be on a page whose rows it has forgotten.
///
/// # Safety
/// `bitmap` is live, and nobody else has it. It is freed.
pub(super) unsafe fn take_rows(bitmap: *mut TIDBitmap) -> Rows {
    // More rows than fit any page.
    const OFFSETS: usize = pg_sys::BLCKSZ as usize / 24;
    let mut words = Vec::new();
    let mut add = |block, offsets: Option<&[u16]>| {
        ffi::check_for_interrupts();
        let mut add = |offset| {
            let next = Rows::extend(words.last_mut(), Tid::new(block, offset));
            words.extend(next);
        };
        match offsets {
            Some(offsets) => offsets.iter().copied().for_each(add),
            None => (1..OFFSETS as u16).for_each(&mut add),
        }
    };
    // SAFETY: the caller's promise. A page has as many offsets as it says, unless it is lossy.
    unsafe {
        #[cfg(feature = "pg18")]
        {
            let (pages, mut page, mut offsets) = (
                pg!(tbm_begin_private_iterate(bitmap)),
                pg_sys::TBMIterateResult::default(),
                [0; OFFSETS],
            );
            while pg!(tbm_private_iterate(pages, &mut page)) {
                let count = (!page.lossy).then(|| {
                    pg!(tbm_extract_page_tuple(&mut page, offsets.as_mut_ptr(), OFFSETS as u32))
                });
                add(page.blockno, count.map(|count| &offsets[..count as usize]));
            }
            pg!(tbm_end_private_iterate(pages));
        }
        #[cfg(not(feature = "pg18"))]
        {
            let pages = pg!(tbm_begin_iterate(bitmap));
            while let Some(page) = Some(pg!(tbm_iterate(pages))).filter(|page| !page.is_null()) {
                let offsets =
                    |count| std::slice::from_raw_parts((&raw const (*page).offsets).cast(), count);
                add((*page).blockno, usize::try_from((*page).ntuples).ok().map(offsets));
            }
            pg!(tbm_end_iterate(pages));
        }
        pg!(tbm_free(bitmap));
    }
    Rows::new(words)
}

/// # Safety
/// `scan` came from [`begin`] with the same `S`, and PostgreSQL is calling us about it.
#[inline]
unsafe fn resume<S, R>(scan: IndexScanDesc, work: impl FnOnce(&mut S, Scan) -> R) -> R {
    // SAFETY: the caller's promise.
    unsafe { ffi::entry(|| work(&mut *(*scan).opaque.cast(), Scan(scan, PhantomData))) }
}

pub(super) unsafe extern "C-unwind" fn begin<S: Scanner>(
    index: pg_sys::Relation,
    keys: i32,
    orders: i32,
) -> IndexScanDesc {
    // SAFETY: the index is open. The state lives as long as the context that holds the scan.
    unsafe {
        ffi::entry(|| {
            let scan = pg!(RelationGetIndexScan(index, keys, orders));
            (*scan).opaque = memory::keep(pg_sys::CurrentMemoryContext, S::default()).cast();
            scan
        })
    }
}

pub(super) unsafe extern "C-unwind" fn restart<S: Scanner>(
    scan: IndexScanDesc,
    keys: ScanKey,
    _key_count: i32,
    _orders: ScanKey,
    _order_count: i32,
) {
    // SAFETY: the scan is ours, and new keys are as many as it was begun with.
    unsafe {
        if !keys.is_null() && (*scan).numberOfKeys > 0 {
            (*scan).keyData.copy_from(keys, (*scan).numberOfKeys as usize);
        }
        end::<S>(scan);
    }
}

pub(super) unsafe extern "C-unwind" fn next<S: Scanner>(
    scan: IndexScanDesc,
    _forward: pg_sys::ScanDirection::Type,
) -> bool {
    // SAFETY: the scan is ours.
    unsafe {
        (*scan).xs_recheck = false;
        resume(scan, S::next).map(|tid| (*scan).xs_heaptid = pointer_of(tid)).is_some()
    }
}

pub(super) unsafe extern "C-unwind" fn fill_bitmap<S: Scanner>(
    scan: IndexScanDesc,
    rows: *mut TIDBitmap,
) -> i64 {
    let fill = |scanner: &mut S, scan: Scan| {
        scanner.fill_bitmap(scan, &mut Bitmap { rows, pointers: Vec::new() })
    };
    // SAFETY: the scan is ours.
    unsafe { resume(scan, fill) as i64 }
}

pub(super) unsafe extern "C-unwind" fn end<S: Scanner>(scan: IndexScanDesc) {
    // SAFETY: the scan is ours.
    unsafe { resume(scan, |scanner: &mut S, _| *scanner = S::default()) }
}
