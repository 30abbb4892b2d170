//! The documents that a table gives an index, each under the TID that its entry has.

use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, GucAction, GucContext, GucSource, IndexInfo};

use super::datum::Includable;
use super::fetch::begin_scan;
use super::heap::{Heap, tid_of};
use super::memory::RowMemory;
use super::relation::IndexRelation;
use super::snapshot::Snapshot;
use super::value::Value;
use super::{ffi, text};
use crate::index::{Row, Tid};

/// Gets each row's place, and what an index keeps of it.
pub type Visit<'a> = &'a mut dyn FnMut(Tid, Row);

/// Reads the rows that PostgreSQL hands to one index.
pub(super) struct RowReader {
    memory: RowMemory,
    included: Vec<Includable>,
    values: Vec<Option<Vec<u8>>>,
}

impl RowReader {
    /// # Safety
    /// `parent` outlives the result.
    pub unsafe fn new(index: IndexRelation, parent: pg_sys::MemoryContext) -> Self {
        // SAFETY: the caller's promise.
        let memory = unsafe { RowMemory::new(parent) };
        Self { included: index.included_types(), values: Vec::new(), memory }
    }

    /// Gives `visit` one row, in memory that is emptied afterwards.
    ///
    /// # Safety
    /// The pointers are a row's TID and the index's columns, of which the first is `text`.
    #[inline]
    pub unsafe fn visit(
        &mut self,
        (tid, values, nulls): (pg_sys::ItemPointer, *mut Datum, *mut bool),
        visit: impl FnOnce(Tid, Row),
    ) {
        // SAFETY: the caller's promise. A detoasted copy is not used past the visit.
        self.memory.run(|| unsafe {
            let column = |at: usize| (!*nulls.add(at)).then(|| *values.add(at));
            self.values.clear();
            self.values.extend(
                self.included
                    .iter()
                    .zip(1..)
                    .map(|(kind, at)| column(at).map(|value| kind.encode(value))),
            );
            let doc = column(0).map(|doc| text::from_server(Value::new(doc).contents()));
            visit(tid_of(*tid), Row { doc, values: &self.values });
        });
    }
}

/// Runs the heap's scan for an index build, over `rows` if that is not null. Returns the row count.
///
/// # Safety
/// `heap` is the table of `index`, which `info` describes. `rows` is null or a new scan of it.
pub(super) unsafe fn scan(
    heap: Heap,
    index: IndexRelation,
    info: *mut IndexInfo,
    rows: pg_sys::TableScanDesc,
    visit: Visit,
) -> f64 {
    unsafe extern "C-unwind" fn step(
        _index: pg_sys::Relation,
        tid: pg_sys::ItemPointer,
        values: *mut Datum,
        nulls: *mut bool,
        _is_alive: bool,
        visitor: *mut c_void,
    ) {
        // SAFETY: PostgreSQL calls this with a row of our columns, and what `scan` lent it.
        unsafe {
            let (reader, visit) = &mut *visitor.cast::<(RowReader, Visit)>();
            ffi::entry(|| reader.visit((tid, values, nulls), visit));
        }
    }
    // SAFETY: the caller's promise. The heap's function ends the scan, and `visitor` outlives it.
    unsafe {
        let mut visitor = (RowReader::new(index, pg_sys::CurrentMemoryContext), visit);
        let (heap, index, state) = (heap.as_ptr(), index.as_ptr(), (&raw mut visitor).cast());
        let read = (*(*heap).rd_tableam).index_build_range_scan.expect("a heap can be indexed");
        // A build in one process starts at the first page, so that it meets the rows nearly in order.
        let (may_sync, all) = (!rows.is_null(), pg_sys::InvalidBlockNumber);
        // Only a build reports its progress, and only a build's scan is parallel.
        let is_build = rows.is_null() || !(*rows).rs_parallel.is_null();
        let count = ffi::guard(|| {
            read(heap, index, info, may_sync, false, is_build, 0, all, Some(step), state, rows)
        });
        visitor.0.memory.delete();
        count
    }
}

/// Tells `pg_stat_progress_create_index` how many entries a build has read.
pub(super) fn report_entries(entries: u64) {
    let column = pg_sys::PROGRESS_CREATEIDX_TUPLES_DONE as i32;
    // SAFETY: this has no effect unless this process is reporting a command's progress.
    unsafe { pg!(pgstat_progress_update_param(column, entries as i64)) }
}

/// The rows of the index's table that `snapshot` sees, from the table alone.
pub fn visible(index: IndexRelation, snapshot: Snapshot, visit: Visit) {
    index.with_heap(|heap| {
        // SAFETY: the heap is the index's table, and `info` describes the index.
        as_owner(heap, index, |info| unsafe {
            // A concurrent build is the kind that reads under a snapshot.
            (*info).ii_Concurrent = true;
            scan(heap, index, info, begin_scan(heap, snapshot), visit);
        });
    });
}

/// Gives `work` a description of `index`, whose expression and predicate run as the table's owner.
///
/// The reader must have no say in which functions they call. So names are not looked up in their
/// `search_path`, nor is the relation cache's copy used: it has SQL functions inlined under that path.
fn as_owner(heap: Heap, index: IndexRelation, work: impl FnOnce(*mut IndexInfo)) {
    // SAFETY: both relations are open. After an error, the abort restores the user and the settings.
    unsafe {
        let owner = (*(*heap.as_ptr()).rd_rel).relowner;
        let (mut user, mut context) = (pg_sys::Oid::INVALID, 0);
        pg!(GetUserIdAndSecContext(&mut user, &mut context));
        pg!(SetUserIdAndSecContext(owner, context | pg_sys::SECURITY_RESTRICTED_OPERATION as i32,));
        let settings = pg!(NewGUCNestLevel());
        if user != owner {
            pg!(set_config_option(
                c"search_path".as_ptr(),
                c"pg_catalog, pg_temp".as_ptr(),
                GucContext::PGC_USERSET,
                GucSource::PGC_S_SESSION,
                GucAction::GUC_ACTION_SAVE,
                true,
                0,
                false,
            ));
        }
        let info = pg!(BuildIndexInfo(index.as_ptr()));
        (*info).ii_Expressions = as_written(index, pg_sys::Anum_pg_index_indexprs);
        (*info).ii_Predicate =
            pg!(make_ands_implicit(as_written(index, pg_sys::Anum_pg_index_indpred)));
        work(info);
        pg!(AtEOXact_GUC(false, settings));
        pg!(SetUserIdAndSecContext(user, context));
    }
}

/// The tree in a column of the index's row of `pg_index`, or null.
fn as_written<T>(index: IndexRelation, column: u32) -> *mut T {
    let (cache, mut is_null) = (pg_sys::SysCacheIdentifier::INDEXRELID as i32, true);
    // SAFETY: an open index has its row, and both such columns are text that names a tree.
    unsafe {
        let row = (*index.as_ptr()).rd_indextuple;
        let tree = pg!(SysCacheGetAttr(cache, row, column as i16, &mut is_null));
        if is_null {
            return null_mut();
        }
        pg!(stringToNode(pg!(text_to_cstring(tree.cast_mut_ptr())))).cast()
    }
}
