//! The callbacks of index scans and bitmap scans, in terms of a safe trait.

use std::any::Any;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::rc::Rc;

use pgrx::pg_sys::{self, IndexScanDesc, ScanKey, ScanKeyData, TIDBitmap};

use super::heap::{Heap, pointer_of};
use super::memory;
use super::parameter::Lent;
use super::relation::{IndexRelation, Relation};
use super::snapshot::Snapshot;
use super::value::Value;
use super::{ffi, settings};
use crate::index::Tid;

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

    /// For any scan but a bitmap scan.
    #[inline]
    pub fn heap(self) -> Heap<'a> {
        // SAFETY: the table is open while it is scanned, and a build refuses any but a heap.
        unsafe {
            assert!(!(*self.0).heapRelation.is_null());
            Heap::new(Relation::new((*self.0).heapRelation))
        }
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

    /// The right side of `<@~>`, if the scan is ordered.
    pub fn order<T: Any>(self) -> Option<Rc<T>> {
        // SAFETY: as for the conditions. Only a plan can hold the operator, and it lends this.
        unsafe {
            Lent::new(argument(keys((*self.0).orderByData, (*self.0).numberOfOrderBys).first()?)).0
        }
    }

    pub fn is_index_only(self) -> bool {
        // SAFETY: the scan is in progress.
        unsafe { (*self.0).xs_want_itup }
    }

    /// Says whether the executor must check the conditions on each row.
    pub fn set_needs_recheck(self, needs_recheck: bool) {
        // SAFETY: the scan is in progress.
        unsafe { ((*self.0).xs_recheck, (*self.0).xs_recheckorderby) = (needs_recheck, false) };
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
    /// An empty one, which must end up in [`Self::intersect`] or [`Self::unite`].
    pub fn temporary() -> Self {
        // SAFETY: it is made in the current context, which outlasts the scan's call.
        let rows = unsafe { pg!(tbm_create(settings::work_memory() as _, null_mut())) };
        Self { rows, pointers: Vec::new() }
    }

    pub fn add(&mut self, tids: &[Tid]) {
        self.pointers.clear();
        self.pointers.extend(tids.iter().map(|&tid| pointer_of(tid)));
        // SAFETY: the bitmap is live, and the pointers come with their number.
        unsafe {
            pg!(tbm_add_tuples(self.rows, self.pointers.as_mut_ptr(), tids.len() as i32, false))
        };
    }

    pub fn intersect(self, other: Self) -> Self {
        // SAFETY: both are live, and one that is owned is temporary.
        unsafe {
            pg!(tbm_intersect(self.rows, other.rows));
            pg!(tbm_free(other.rows));
        }
        self
    }

    pub fn unite(&mut self, other: Self) {
        // SAFETY: as above.
        unsafe {
            pg!(tbm_union(self.rows, other.rows));
            pg!(tbm_free(other.rows));
        }
    }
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
            // What an index-only scan returns. The planner makes one only where nothing reads it.
            let (mut values, mut nulls) = ([pg_sys::Datum::null()], [true]);
            (*scan).xs_itupdesc = (*index).rd_att;
            (*scan).xs_itup =
                pg!(index_form_tuple((*index).rd_att, values.as_mut_ptr(), nulls.as_mut_ptr()));
            scan
        })
    }
}

pub(super) unsafe extern "C-unwind" fn restart<S: Scanner>(
    scan: IndexScanDesc,
    keys: ScanKey,
    _key_count: i32,
    orders: ScanKey,
    _order_count: i32,
) {
    // SAFETY: the scan is ours, and new keys are as many as it was begun with.
    unsafe {
        let copies = [
            (keys, (*scan).keyData, (*scan).numberOfKeys),
            (orders, (*scan).orderByData, (*scan).numberOfOrderBys),
        ];
        for (from, to, count) in copies {
            if !from.is_null() && count > 0 {
                to.copy_from(from, count as usize);
            }
        }
        end::<S>(scan);
    }
}

pub(super) unsafe extern "C-unwind" fn next<S: Scanner>(
    scan: IndexScanDesc,
    _forward: pg_sys::ScanDirection::Type,
) -> bool {
    // SAFETY: the scan is ours.
    unsafe { resume(scan, S::next).map(|tid| (*scan).xs_heaptid = pointer_of(tid)).is_some() }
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
