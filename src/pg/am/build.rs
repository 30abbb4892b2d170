//! CREATE INDEX and REINDEX.

use std::ffi::c_char;
use std::ptr::null_mut;

use pgrx::PgSqlErrorCode::*;
use pgrx::pg_sys::panic::ErrorReport;
use pgrx::pg_sys::{self, ForkNumber, IndexBuildResult, Relation};
use pgrx::{PgLogLevel, pg_guard};

use super::heap::{Heap, needs_wal};
use super::pages::{Buffers, Writer};
use super::relation::{Index, label_for, name_of};
use super::scratch::Scratch;
use super::{options, rows};
use crate::analysis::Analyzer;
use crate::index::Builder;
use crate::pg::{analyzers, error};

/// Phases in `pg_stat_progress_create_index`, after PostgreSQL's own first.
const READING: i64 = 2;
const WRITING: i64 = 3;

/// With fewer pages to check than this, a query does not need VACUUM to be quick.
const FEW_PAGES: usize = 1000;

#[pg_guard]
pub unsafe extern "C-unwind" fn build(
    heap: Relation,
    index: Relation,
    info: *mut pg_sys::IndexInfo,
) -> *mut IndexBuildResult {
    // SAFETY: PostgreSQL passes an open table, an empty index of ours on it, and its description.
    unsafe {
        refuse_unsuitable(heap, index);
        let (heap, index) = (Heap::new(heap), Index::new(index));
        let (mut rows, mut entries) = (0.0, 0);
        let pages = write(index, ForkNumber::MAIN_FORKNUM, |builder, analyzer| {
            report(pg_sys::PROGRESS_CREATEIDX_SUBPHASE, READING);
            rows = rows::scan(heap, index, info, null_mut(), &mut |tid, value| {
                index.expect(builder.add(tid, value.text(), analyzer));
                entries += 1;
                if entries % 1024 == 0 {
                    report(pg_sys::PROGRESS_CREATEIDX_TUPLES_DONE, entries);
                }
            });
            report(pg_sys::PROGRESS_CREATEIDX_TUPLES_DONE, entries);
            report(pg_sys::PROGRESS_CREATEIDX_SUBPHASE, WRITING);
        });
        if needs_wal(index.as_ptr()) {
            pages.log_all();
        }
        if index.is_exact() {
            advise_vacuum(heap);
        }
        let result = pg_sys::palloc(size_of::<IndexBuildResult>()).cast::<IndexBuildResult>();
        result.write(IndexBuildResult { heap_tuples: rows, index_tuples: entries as f64 });
        result
    }
}

/// What an unlogged index is reset to after a crash.
#[pg_guard]
pub unsafe extern "C-unwind" fn build_empty(index: Relation) {
    // SAFETY: PostgreSQL passes an open index of ours, with an empty init fork.
    write(unsafe { Index::new(index) }, ForkNumber::INIT_FORKNUM, |_, _| {}).log_all();
}

#[pg_guard]
pub unsafe extern "C-unwind" fn phase_name(phase: i64) -> *mut c_char {
    match phase {
        READING => c"reading documents".as_ptr().cast_mut(),
        WRITING => c"writing postings".as_ptr().cast_mut(),
        _ => null_mut(),
    }
}

/// Writes an index of the rows that `fill` adds, with no WAL.
fn write(
    index: Index,
    fork: ForkNumber::Type,
    fill: impl FnOnce(&mut Builder, &Analyzer),
) -> Buffers {
    index.forget();
    // SAFETY: the index is open.
    let analyzer = analyzers::analyzer(&unsafe { options::analyzer(index.as_ptr()) });
    let analyzer = analyzer.unwrap_or_else(|cause| error::raise(cause));
    let mut build_id = 0u64;
    // SAFETY: this fills the eight bytes that it is given.
    assert!(unsafe { pg_sys::pg_strong_random((&raw mut build_id).cast(), 8) });
    let (pages, scratch) = (Buffers::new(index, fork, Writer::Build), Scratch::new());
    let memory = super::maintenance_memory();
    let mut builder = Builder::new(&pages, &scratch, build_id, &label_for(&analyzer), memory);
    fill(&mut builder, &analyzer);
    index.expect(builder.finish());
    scratch.close();
    pages
}

fn report(column: u32, value: i64) {
    // SAFETY: this does nothing unless a command is reporting its progress.
    unsafe { pg_sys::pgstat_progress_update_param(column as i32, value) }
}

/// # Safety
/// Both relations are open.
unsafe fn refuse_unsuitable(heap: Relation, index: Relation) {
    // SAFETY: the caller's promise. An index has at least one column.
    unsafe {
        if (*heap).rd_tableam != pg_sys::GetHeapamTableAmRoutine() {
            error::report(
                ERRCODE_FEATURE_NOT_SUPPORTED,
                &format!("table \"{}\" is not a heap", name_of(heap)),
                "A tfidf index reads its table's pages and visibility map.",
                "Every function works without an index.",
            );
        }
        if *(*index).rd_opcintype != pg_sys::TEXTOID {
            error::report(ERRCODE_DATATYPE_MISMATCH, "a tfidf index needs text or varchar", "", "");
        }
    }
}

fn advise_vacuum(heap: Heap) {
    let pages = heap.changed_pages().len();
    if pages >= FEW_PAGES {
        let message = format!("queries must check {pages} pages of the table until it is vacuumed");
        ErrorReport::new(ERRCODE_SUCCESSFUL_COMPLETION, message, "tfidf")
            .set_hint("Run VACUUM on the table.")
            .report(PgLogLevel::NOTICE);
    }
}
