//! Reading whole rows of a heap, by the TID that an index has or one after another.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, ScanOptions, TupleTableSlot};

use super::ffi;
use super::heap::{Heap, pointer_of};
use super::snapshot::Snapshot;
use super::text;
use super::value::Value;
use crate::index::Tid;

/// Puts rows in a slot of its own. It must be closed, unless there is an error.
pub(super) struct Fetcher {
    table: pg_sys::Relation,
    pub slot: *mut TupleTableSlot,
    by_tid: *mut pg_sys::IndexFetchTableData,
    scan: pg_sys::TableScanDesc,
}

/// A scan of all of a table.
///
/// # Safety
/// The scan is ended while the table is open.
pub(super) unsafe fn begin_scan(heap: Heap, snapshot: Snapshot) -> pg_sys::TableScanDesc {
    const FLAGS: u32 = ScanOptions::SO_TYPE_SEQSCAN
        | ScanOptions::SO_ALLOW_STRAT
        | ScanOptions::SO_ALLOW_SYNC
        | ScanOptions::SO_ALLOW_PAGEMODE;
    let (table, snapshot) = (heap.as_ptr(), snapshot.as_ptr());
    // SAFETY: the table is open.
    unsafe {
        let begin = (*(*table).rd_tableam).scan_begin.expect("a heap can be scanned");
        ffi::guard(|| begin(table, snapshot, 0, null_mut(), null_mut(), FLAGS))
    }
}

/// Calls a function of the table's access method.
macro_rules! method {
    ($fetcher:expr, $name:ident($($argument:expr),*)) => {{
        let function = (*(*$fetcher.table).rd_tableam).$name.expect("a heap has every function");
        ffi::guard(|| function($($argument),*))
    }};
}

impl Fetcher {
    /// # Safety
    /// The table stays open, and the current context stays, until it is closed.
    pub unsafe fn new(heap: Heap) -> Self {
        let table = heap.as_ptr();
        // SAFETY: the table is open.
        unsafe {
            let mut fetcher = Self {
                table,
                slot: pg!(table_slot_create(table, null_mut())),
                by_tid: null_mut(),
                scan: null_mut(),
            };
            fetcher.by_tid = method!(fetcher, index_fetch_begin(table));
            fetcher
        }
    }

    /// Whether `snapshot` sees a version of the row that an index names.
    #[inline]
    pub fn fetch(&mut self, tid: Tid, snapshot: Snapshot) -> bool {
        let (mut pointer, mut has_more) = (pointer_of(tid), false);
        let (by_tid, slot, snapshot) = (self.by_tid, self.slot, snapshot.as_ptr());
        // SAFETY: it has not been closed.
        unsafe {
            method!(
                self,
                index_fetch_tuple(by_tid, &mut pointer, snapshot, slot, &mut has_more, null_mut())
            )
        }
    }

    /// Moves to the next row of the table, if there is one.
    ///
    /// # Safety
    /// The snapshot and the current context stay until it is closed.
    pub unsafe fn advance(&mut self, snapshot: Snapshot) -> bool {
        // SAFETY: it has not been closed, and the scan ends when it is.
        unsafe {
            if self.scan.is_null() {
                self.scan =
                    begin_scan(Heap::new(super::relation::Relation::new(self.table)), snapshot);
            }
            let (scan, slot) = (self.scan, self.slot);
            (*slot).tts_tableOid = (*self.table).rd_id;
            method!(self, scan_getnextslot(scan, pg_sys::ScanDirection::ForwardScanDirection, slot))
        }
    }

    /// Makes [`Self::advance`] start again.
    pub fn rewind(&mut self) {
        let scan = std::mem::replace(&mut self.scan, null_mut());
        if !scan.is_null() {
            // SAFETY: the scan is ours, and is not used again.
            unsafe { method!(self, scan_end(scan)) };
        }
    }

    pub fn close(mut self) {
        // SAFETY: this consumes their only handles.
        unsafe {
            pg!(ExecDropSingleTupleTableSlot(self.slot));
            self.rewind();
            let by_tid = self.by_tid;
            method!(self, index_fetch_end(by_tid));
        }
    }
}

/// Gives `visit` the text in one column of each of these rows that `snapshot` sees, unless it is NULL.
///
/// The column is the key of an index of ours, so its type is `text` or has the same bytes.
pub fn texts(
    index: super::relation::IndexRelation,
    snapshot: Snapshot,
    tids: &[Tid],
    visit: &mut dyn FnMut(&str),
) {
    let column = usize::try_from(index.column() - 1).expect("the index is on a column");
    // SAFETY: the fetcher and the memory end here, and the slot has that column once it is read.
    index.with_heap(|heap| unsafe {
        let (mut rows, memory) =
            (Fetcher::new(heap), super::memory::RowMemory::new(pg_sys::CurrentMemoryContext));
        for &tid in tids {
            ffi::check_for_interrupts();
            if rows.fetch(tid, snapshot) {
                let slot = rows.slot;
                pg!(slot_getsomeattrs_int(slot, column as i32 + 1));
                if !*(*slot).tts_isnull.add(column) {
                    memory.run(|| {
                        visit(text::from_server(
                            Value::new(*(*slot).tts_values.add(column)).contents(),
                        ))
                    });
                }
            }
        }
        memory.delete();
        rows.close();
    });
}
