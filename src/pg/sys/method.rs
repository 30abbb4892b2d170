//! The callbacks of an index access method, in terms of a safe trait.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use pgrx::PgSqlErrorCode::{ERRCODE_DATATYPE_MISMATCH, ERRCODE_FEATURE_NOT_SUPPORTED};
use pgrx::pg_sys::{self, Cost, Datum, ForkNumber, IndexBulkDeleteResult, IndexVacuumInfo};

use super::buffers::{Buffers, Writer};
use super::documents::{self, RowReader, Visit};
use super::error::Report;
use super::handle::{Field, allocate};
use super::heap::{Heap, pointer_of};
use super::parallel::{self, Share};
use super::parameter::Internal;
use super::paths::{Costs, IndexPath};
use super::planner::Root;
use super::relation::{IndexRelation, Relation};
use super::scan::{self, Scanner};
use super::{catalog, ffi, memory, options};
use crate::analysis::Analyzer;
use crate::index::{Row, Team, Tid};

/// An index of one column of documents and any included ones, which can filter by one operator.
pub trait Method {
    /// What a statement keeps from one insert to the next.
    type Inserter;
    type Scanner: Scanner;

    /// The names of the build's phases, for `pg_stat_progress_create_index`.
    const PHASES: &[&CStr];

    /// Raises an error if an index cannot have this analyzer.
    fn check_analyzer(options: &options::AnalyzerOptions);
    fn analyzer_for_build(index: IndexRelation) -> Rc<Analyzer>;
    /// Writes an index of the documents that `read` gives.
    fn build(index: IndexRelation, pages: &Buffers, analyzer: &Analyzer, read: impl FnOnce(Visit));
    /// The leader's part in a parallel build. The workers' is named by `in_build_worker!`.
    fn build_share(share: Share) -> Vec<u8>;
    /// Ends a parallel build, given what each process returned.
    fn join_shares(
        index: IndexRelation,
        pages: &Buffers,
        analyzer: &Analyzer,
        team: &Team,
        shares: &[Vec<u8>],
    );
    /// Follows the build of an index that will be used.
    fn built(index: IndexRelation, heap: Heap);
    fn inserter(index: IndexRelation) -> Self::Inserter;
    fn insert(inserter: &mut Self::Inserter, index: IndexRelation, tid: Tid, row: Row);
    /// Returns how many entries were removed, and how many remain.
    fn bulk_delete(index: IndexRelation, is_dead: impl FnMut(Tid) -> bool) -> (u64, u64);
    fn clean_up(index: IndexRelation) -> Cleaned;
    fn estimate(root: Root, path: IndexPath) -> Costs;
}

/// The index after a VACUUM.
pub struct Cleaned {
    pub entries: u64,
    pub pages: u32,
    pub free_pages: u32,
}

/// PostgreSQL's own first phase is number 1.
const FIRST_PHASE: usize = 2;

/// Tells `pg_stat_progress_create_index` which of [`Method::PHASES`] has begun.
pub fn report_phase(phase: usize) {
    let (column, value) = (pg_sys::PROGRESS_CREATEIDX_SUBPHASE, (FIRST_PHASE + phase) as i64);
    // SAFETY: this does nothing unless a command is reporting its progress.
    unsafe { pg!(pgstat_progress_update_param(column as i32, value)) }
}

/// What the access method's handler returns.
pub fn routine<M: Method>() -> Internal {
    let routine = allocate::<pg_sys::IndexAmRoutine>(pg_sys::NodeTag::T_IndexAmRoutine);
    // SAFETY: the node is new, and nobody else has it.
    let fields = unsafe { &mut *routine };
    fields.amstrategies = 2;
    // No query can name the operator that the class has for this.
    fields.amcanorderbyop = true;
    fields.amcaninclude = true;
    // So that it is we who refuse, with a hint.
    fields.amcanmulticol = true;
    fields.amusemaintenanceworkmem = true;
    fields.ambuild = Some(build::<M>);
    fields.ambuildempty = Some(build_empty::<M>);
    fields.ambuildphasename = Some(phase_name::<M>);
    fields.aminsert = Some(insert::<M>);
    fields.ambulkdelete = Some(bulk_delete::<M>);
    fields.amvacuumcleanup = Some(clean_up::<M>);
    fields.amcostestimate = Some(estimate::<M>);
    fields.amoptions = Some(parse_options::<M>);
    fields.amvalidate = Some(validate);
    fields.ambeginscan = Some(scan::begin::<M::Scanner>);
    fields.amrescan = Some(scan::restart::<M::Scanner>);
    fields.amgettuple = Some(scan::next::<M::Scanner>);
    fields.amgetbitmap = Some(scan::fill_bitmap::<M::Scanner>);
    fields.amendscan = Some(scan::end::<M::Scanner>);
    Internal(routine.into())
}

fn suitable_heap<'a>(table: Relation<'a>, index: IndexRelation) -> Heap<'a> {
    let Some(heap) = Heap::recognize(table) else {
        Report::new(
            ERRCODE_FEATURE_NOT_SUPPORTED,
            format!("table \"{}\" is not a heap", table.name()),
        )
        .detail("A tfidf index reads its table's pages and visibility map.")
        .hint("Every function works without an index.")
        .raise();
    };
    if index.key_count() > 1 {
        Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, "a tfidf index has one key")
            .hint("Make one document of several texts, as in (tfidf_fields('title', title, 'body', body)). Put the columns that you filter, sort or boost by in INCLUDE (…).")
            .raise();
    }
    if !catalog::is_document_type(index.input_type()) {
        Report::new(ERRCODE_DATATYPE_MISMATCH, "a tfidf index needs text, varchar or tfidf_doc")
            .raise();
    }
    heap
}

unsafe extern "C-unwind" fn build<M: Method>(
    table: pg_sys::Relation,
    index: pg_sys::Relation,
    info: *mut pg_sys::IndexInfo,
) -> *mut pg_sys::IndexBuildResult {
    // SAFETY: PostgreSQL passes an open table, an empty index of ours on it, and its description.
    unsafe {
        ffi::entry(|| {
            let index = IndexRelation::new(index);
            let heap = suitable_heap(Relation::new(table), index);
            // TRUNCATE may rebuild an index in place.
            index.forget_note();
            let (pages, mut rows, mut entries) = (index.pages_for(Writer::Build), 0.0, 0);
            let analyzer = M::analyzer_for_build(index);
            if let Some(done) = parallel::lead(heap, index, info, analyzer.spec(), M::build_share) {
                (rows, entries) = (done.rows, done.team.entries());
                documents::report_entries(entries);
                M::join_shares(index, &pages, &analyzer, &done.team, &done.results);
            } else {
                M::build(index, &pages, &analyzer, |visit| {
                    rows = documents::scan(heap, index, info, null_mut(), &mut |tid, row| {
                        visit(tid, row);
                        entries += 1;
                        if entries % 1024 == 0 {
                            documents::report_entries(entries);
                        }
                    });
                    documents::report_entries(entries);
                });
            }
            if index.needs_wal() {
                pages.log_all();
            }
            M::built(index, heap);
            let result = pg!(palloc(size_of::<pg_sys::IndexBuildResult>())).cast();
            std::ptr::write(
                result,
                pg_sys::IndexBuildResult { heap_tuples: rows, index_tuples: entries as f64 },
            );
            result
        })
    }
}

/// What an unlogged index is reset to after a crash.
unsafe extern "C-unwind" fn build_empty<M: Method>(index: pg_sys::Relation) {
    // SAFETY: PostgreSQL passes an open index of ours, with an empty init fork.
    unsafe {
        ffi::entry(|| {
            let index = IndexRelation::new(index);
            let pages = Buffers::new(*index, ForkNumber::INIT_FORKNUM, Writer::Build);
            M::build(index, &pages, &M::analyzer_for_build(index), |_| {});
            pages.log_all();
        });
    }
}

extern "C-unwind" fn phase_name<M: Method>(phase: i64) -> *mut c_char {
    let name = M::PHASES.get((phase as usize).wrapping_sub(FIRST_PHASE));
    name.map_or(null_mut(), |name| name.as_ptr().cast_mut())
}

unsafe extern "C-unwind" fn insert<M: Method>(
    index: pg_sys::Relation,
    values: *mut Datum,
    nulls: *mut bool,
    tid: pg_sys::ItemPointer,
    _table: pg_sys::Relation,
    _unique: pg_sys::IndexUniqueCheck::Type,
    _is_unchanged: bool,
    info: *mut pg_sys::IndexInfo,
) -> bool {
    // SAFETY: PostgreSQL passes an open index of ours and a row of its columns. `ii_AmCache`
    // is ours, and null until we point it at a value that lives as long as `ii_Context`.
    unsafe {
        ffi::entry(|| {
            let (index, context) = (IndexRelation::new(index), (*info).ii_Context);
            if (*info).ii_AmCache.is_null() {
                (*info).ii_AmCache =
                    memory::keep(context, (M::inserter(index), RowReader::new(index, context)))
                        .cast();
            }
            let (inserter, reader) = &mut *(*info).ii_AmCache.cast::<(M::Inserter, RowReader)>();
            reader.visit((tid, values, nulls), |tid, row| M::insert(inserter, index, tid, row));
        });
    }
    false
}

/// # Safety
/// `result` is null, or what an earlier pass returned.
unsafe fn or_new(result: *mut IndexBulkDeleteResult) -> *mut IndexBulkDeleteResult {
    if !result.is_null() {
        return result;
    }
    // SAFETY: zeros are a result with nothing counted.
    unsafe { pg!(palloc0(size_of::<IndexBulkDeleteResult>())).cast() }
}

unsafe extern "C-unwind" fn bulk_delete<M: Method>(
    info: *mut IndexVacuumInfo,
    result: *mut IndexBulkDeleteResult,
    callback: pg_sys::IndexBulkDeleteCallback,
    state: *mut c_void,
) -> *mut IndexBulkDeleteResult {
    // SAFETY: these are PostgreSQL's arguments, and the callback gets the state that came with it.
    unsafe {
        ffi::entry(|| {
            let (result, is_dead) =
                (or_new(result), callback.expect("a bulk delete has a callback"));
            let (removed, remaining) = M::bulk_delete(IndexRelation::new((*info).index), |tid| {
                let mut pointer = pointer_of(tid);
                ffi::guard(|| is_dead(&mut pointer, state))
            });
            (*result).tuples_removed += removed as f64;
            (*result).num_index_tuples = remaining as f64;
            result
        })
    }
}

unsafe extern "C-unwind" fn clean_up<M: Method>(
    info: *mut IndexVacuumInfo,
    result: *mut IndexBulkDeleteResult,
) -> *mut IndexBulkDeleteResult {
    // SAFETY: these are PostgreSQL's arguments.
    unsafe {
        ffi::entry(|| {
            if (*info).analyze_only {
                return result;
            }
            let (result, cleaned) =
                (or_new(result), M::clean_up(IndexRelation::new((*info).index)));
            (*result).num_pages = cleaned.pages;
            (*result).num_index_tuples = cleaned.entries as f64;
            ((*result).pages_free, (*result).pages_deleted) =
                (cleaned.free_pages, cleaned.free_pages);
            result
        })
    }
}

unsafe extern "C-unwind" fn estimate<M: Method>(
    root: *mut pg_sys::PlannerInfo,
    path: *mut pg_sys::IndexPath,
    _loops: f64,
    startup: *mut Cost,
    total: *mut Cost,
    selectivity: *mut f64,
    correlation: *mut f64,
    pages: *mut f64,
) {
    // SAFETY: these are the planner's arguments.
    unsafe {
        let costs = ffi::entry(|| M::estimate(Field::read(root), Field::read(path)));
        (*startup, *total, *selectivity) = (costs.startup, costs.total, costs.selectivity);
        (*correlation, *pages) = (0.0, 1.0);
    }
}

unsafe extern "C-unwind" fn parse_options<M: Method>(
    options: Datum,
    validate: bool,
) -> *mut pg_sys::bytea {
    // SAFETY: these are PostgreSQL's arguments, and `analyzer` gets what `parse` made.
    unsafe {
        ffi::entry(|| {
            let parsed = options::parse(options, validate);
            if validate {
                M::check_analyzer(&options::analyzer(parsed));
            }
            parsed
        })
    }
}

/// An operator class needs no support function. It only has to be for documents.
unsafe extern "C-unwind" fn validate(class: pg_sys::Oid) -> bool {
    // SAFETY: PostgreSQL calls this, and it is a look-up by OID.
    unsafe { ffi::entry(|| catalog::is_document_type(pg!(get_opclass_input_type(class)))) }
}
