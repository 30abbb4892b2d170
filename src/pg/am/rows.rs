//! The documents that a table gives an index, each under the TID that its entry has.

use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_guard;
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, Datum, IndexInfo, ScanOptions, Snapshot};

use super::heap::{Heap, tid_of};
use super::owner;
use super::relation::Index;
use crate::index::Tid;
use crate::pg::{memory, text};

/// A `text` value in the database's encoding, perhaps toasted.
#[derive(Clone, Copy)]
pub struct Value(Option<Datum>);

impl Value {
    /// # Safety
    /// The two point at one column of type `text`, which outlives the result.
    pub unsafe fn new(values: *const Datum, nulls: *const bool) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { (!*nulls).then(|| *values) })
    }

    pub fn datum(self) -> Option<Datum> {
        self.0
    }

    /// Any copy is made in the current context, which must be a [`RowMemory`].
    pub fn text(&self) -> Option<&str> {
        // SAFETY: the value outlives `self`, which lives within one turn of a `RowMemory`.
        self.0.map(|datum| text::from_server(unsafe { memory::contents(datum) }))
    }
}

/// A context that is emptied after each row. It goes with the context that it was made in.
pub struct RowMemory(pg_sys::MemoryContext);

impl RowMemory {
    /// # Safety
    /// `parent` outlives the result.
    pub unsafe fn new(parent: pg_sys::MemoryContext) -> Self {
        let (first, most) = (pg_sys::ALLOCSET_DEFAULT_INITSIZE, pg_sys::ALLOCSET_DEFAULT_MAXSIZE);
        let name = c"tfidf row".as_ptr();
        // SAFETY: the caller's promise; the name is static.
        Self(unsafe {
            pg_sys::AllocSetContextCreateInternal(parent, name, 0, first as _, most as _)
        })
    }

    #[inline]
    pub fn run(&self, work: impl FnOnce()) {
        // SAFETY: the context is live, and `work` returns nothing that could point into it.
        unsafe {
            let caller = pg_sys::MemoryContextSwitchTo(self.0);
            work();
            pg_sys::MemoryContextSwitchTo(caller);
            if !(*self.0).isReset {
                pg_sys::MemoryContextReset(self.0);
            }
        }
    }
}

struct Visitor<'a> {
    memory: RowMemory,
    visit: &'a mut dyn FnMut(Tid, Value),
}

#[pg_guard]
unsafe extern "C-unwind" fn step(
    _index: pg_sys::Relation,
    tid: pg_sys::ItemPointer,
    values: *mut Datum,
    nulls: *mut bool,
    _is_alive: bool,
    visitor: *mut c_void,
) {
    // SAFETY: this is the visitor that `scan` lent, and a row of our one column.
    let (visitor, tid, value) =
        unsafe { (&mut *visitor.cast::<Visitor>(), tid_of(*tid), Value::new(values, nulls)) };
    visitor.memory.run(|| (visitor.visit)(tid, value));
}

/// Runs the heap's scan for an index build, over `rows` if that is not null. Returns the row count.
///
/// # Safety
/// `heap` is the table of `index`, which `info` describes. `rows` is null or a new scan of it.
pub unsafe fn scan(
    heap: Heap,
    index: Index,
    info: *mut IndexInfo,
    rows: pg_sys::TableScanDesc,
    visit: &mut dyn FnMut(Tid, Value),
) -> f64 {
    // SAFETY: the caller's promise. The heap's function ends the scan, and `visitor` outlives it.
    unsafe {
        let mut visitor = Visitor { memory: RowMemory::new(pg_sys::CurrentMemoryContext), visit };
        let (heap, index, state) = (heap.as_ptr(), index.as_ptr(), (&raw mut visitor).cast());
        let read = (*(*heap).rd_tableam).index_build_range_scan.expect("a heap can be indexed");
        // A build starts at the first page, so that it meets the rows nearly in order.
        let (is_build, all) = (rows.is_null(), pg_sys::InvalidBlockNumber);
        let count = pg_guard_ffi_boundary(|| {
            read(heap, index, info, !is_build, false, is_build, 0, all, Some(step), state, rows)
        });
        pg_sys::MemoryContextDelete(visitor.memory.0);
        count
    }
}

/// The rows that `snapshot` sees, from the table alone. As in a build, the index's expression and
/// predicate run as the table's owner.
///
/// # Safety
/// `heap` is the table of `index`, and `snapshot` is a live MVCC snapshot.
pub unsafe fn visible(
    heap: Heap,
    index: Index,
    snapshot: Snapshot,
    visit: &mut dyn FnMut(Tid, Value),
) {
    const FLAGS: u32 = ScanOptions::SO_TYPE_SEQSCAN
        | ScanOptions::SO_ALLOW_STRAT
        | ScanOptions::SO_ALLOW_SYNC
        | ScanOptions::SO_ALLOW_PAGEMODE;
    // SAFETY: the caller's promise.
    owner::run(heap, index, |info| unsafe {
        // A concurrent build is the kind that reads under a snapshot.
        (*info).ii_Concurrent = true;
        let table = heap.as_ptr();
        let begin = (*(*table).rd_tableam).scan_begin.expect("a heap can be scanned");
        let rows =
            pg_guard_ffi_boundary(|| begin(table, snapshot, 0, null_mut(), null_mut(), FLAGS));
        scan(heap, index, info, rows, visit);
    });
}
