//! An index build by several processes, which share one scan of the table.
//!
//! The leader and each worker index the rows that the scan deals them, and none waits for another.
//! A worker leaves its outcome in shared memory, which the leader reads once all have finished.
//!
//! A worker's error reaches the leader at its next check for interrupts. After any error, the abort
//! stops the workers and waits for them before it removes the index's file.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null_mut};

use pgrx::pg_sys::{self, ForkNumber, IndexInfo, Oid, shm_toc};

use super::buffers::BLOCK;
use super::documents::{self, Visit};
use super::heap::Heap;
use super::relation::{IndexRelation, Relation};
use super::{pause, settings};
use crate::index::Team;

/// As in the control file.
const LIBRARY: &CStr = c"$libdir/tfidf";
/// What [`in_build_worker`] defines.
const ENTRY: &CStr = c"tfidf_build_worker";

/// PostgreSQL leaves each process 32 MB, but ignores memory if the table sets `parallel_workers`.
const LEAST_MEMORY: usize = 1 << 20;
/// A process adds its entries to the team's count so many at a time.
const ENTRIES_PER_REPORT: u64 = 1024;

/// The parts of shared memory.
#[derive(Clone, Copy)]
enum Key {
    Task,
    Scan,
    /// C strings.
    Analyzer,
    Statement,
    /// An [`Outcome`] for each worker.
    Outcomes,
}

struct Task {
    index: Oid,
    is_concurrent: bool,
    memory: usize,
    team: Team,
}

/// Zeros are a valid value.
struct Outcome {
    rows: f64,
    met_broken_hot_chain: bool,
    size: usize,
    result: [u8; BLOCK],
}

/// One process's part in a build.
pub struct Share<'a> {
    pub index: IndexRelation<'a>,
    /// The spec of the leader's analyzer.
    pub analyzer: &'a str,
    /// The bytes that this process may use.
    pub memory: usize,
    pub team: &'a Team,
    /// Gives this process its rows. It must be called once.
    pub read: &'a mut dyn FnMut(Visit),
}

/// Indexes a share, and returns at most a page of bytes for the leader.
pub type Work = fn(Share) -> Vec<u8>;

/// What all the processes have done.
pub(super) struct Done {
    /// The table's live rows.
    pub rows: f64,
    pub team: Team,
    pub results: Vec<Vec<u8>>,
}

/// Names the [`Work`] that a worker does.
macro_rules! in_build_worker {
    ($work:path) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn tfidf_build_worker(
            _segment: *mut pgrx::pg_sys::dsm_segment,
            contents: *mut pgrx::pg_sys::shm_toc,
        ) {
            use $crate::pg::sys::{ffi, parallel};
            // SAFETY: PostgreSQL calls this in a worker, with the memory that the leader filled.
            unsafe { ffi::entry(|| parallel::help(contents, $work)) }
        }
    };
}

/// How many workers to ask for. PostgreSQL itself asks only for a btree before version 17.
fn plan_workers(heap: Heap, index: IndexRelation) -> usize {
    // SAFETY: both relations are open and locked.
    let planned = unsafe {
        // TRUNCATE rebuilds an empty table's index from a description that has no expressions.
        let is_empty = heap.pages_in(ForkNumber::MAIN_FORKNUM) == 0;
        if is_empty || pg!(IsInParallelMode()) || !pg!(ActiveSnapshotSet()) {
            return 0;
        }
        // This gives 0 for a temporary table, or an expression or predicate that is not parallel safe.
        pg!(plan_create_index_workers(heap.id(), index.id())) as usize
    };
    let processes = (settings::maintenance_memory() / LEAST_MEMORY).min(Team::MOST_BUILDERS);
    planned.min(processes.saturating_sub(1))
}

/// Has workers and this process each do `work`. `None`, with nothing done, if no worker can be had.
///
/// # Safety
/// `heap` is the table of `index`, which `info` describes and which is being built.
pub(super) unsafe fn lead(
    heap: Heap,
    index: IndexRelation,
    info: *mut IndexInfo,
    analyzer: &str,
    work: Work,
) -> Option<Done> {
    let workers = plan_workers(heap, index);
    if workers == 0 {
        return None;
    }
    let analyzer = CString::new(analyzer).expect("JSON has no NUL");
    // SAFETY: the caller's promise. Shared memory is filled before any worker starts, and lasts
    // until the context is destroyed. No worker writes its outcome after it has finished.
    unsafe {
        let is_concurrent = (*info).ii_Concurrent;
        // An ordinary build reads every row version, and judges each for itself.
        let snapshot = match is_concurrent {
            true => pg!(RegisterSnapshot(pg!(GetTransactionSnapshot()))),
            false => &raw mut pg_sys::SnapshotAnyData,
        };
        let memory = settings::maintenance_memory() / (workers + 1);
        let task = Task { index: index.id(), is_concurrent, memory, team: Team::default() };

        pg!(EnterParallelMode());
        let context = pg!(CreateParallelContext(LIBRARY.as_ptr(), ENTRY.as_ptr(), workers as i32));
        fill_memory(context, task, heap, snapshot, &analyzer);
        pg!(LaunchParallelWorkers(context));
        let (contents, launched) = ((*context).toc, (*context).nworkers_launched as usize);
        let done = (launched > 0).then(|| {
            pause::at("build-before-leader-reads");
            let (mut rows, result) = take_part(contents, heap, index, info, work);
            pg!(WaitForParallelWorkersToFinish(context));
            let mut results = vec![result];
            for outcome in
                std::slice::from_raw_parts(find::<Outcome>(contents, Key::Outcomes), launched)
            {
                rows += outcome.rows;
                (*info).ii_BrokenHotChain |= outcome.met_broken_hot_chain;
                results.push(outcome.result[..outcome.size].to_vec());
            }
            Done { rows, team: find::<Task>(contents, Key::Task).read().team, results }
        });
        if is_concurrent {
            pg!(UnregisterSnapshot(snapshot));
        }
        pg!(DestroyParallelContext(context));
        pg!(ExitParallelMode());
        done
    }
}

/// Makes the context's memory, with a part for each [`Key`]. If no shared memory is to be had, it is
/// private, and no worker will start.
///
/// # Safety
/// `context` is new. `snapshot` is registered, or is `SnapshotAny`.
unsafe fn fill_memory(
    context: *mut pg_sys::ParallelContext,
    task: Task,
    heap: Heap,
    snapshot: pg_sys::Snapshot,
    analyzer: &CStr,
) {
    // SAFETY: the caller's promise. Each part is aligned for any type, and has the size of what is put in it.
    unsafe {
        let statement = pg_sys::debug_query_string;
        let statement = if statement.is_null() { c"" } else { CStr::from_ptr(statement) };
        let parts = [
            (Key::Task, size_of::<Task>()),
            (Key::Scan, pg!(table_parallelscan_estimate(heap.as_ptr(), snapshot))),
            (Key::Analyzer, analyzer.count_bytes() + 1),
            (Key::Statement, statement.count_bytes() + 1),
            (Key::Outcomes, (*context).nworkers as usize * size_of::<Outcome>()),
        ];
        // These are the macros `shm_toc_estimate_chunk` and `shm_toc_estimate_keys`.
        for (_, size) in parts {
            (*context).estimator.space_for_chunks +=
                size.next_multiple_of(pg_sys::ALIGNOF_BUFFER as usize);
            (*context).estimator.number_of_keys += 1;
        }
        pg!(InitializeParallelDSM(context));
        let contents = (*context).toc;
        for (key, size) in parts {
            let part: *mut c_void = pg!(shm_toc_allocate(contents, size));
            part.cast::<u8>().write_bytes(0, size);
            pg!(shm_toc_insert(contents, key as u64, part));
        }
        find::<Task>(contents, Key::Task).write(task);
        pg!(table_parallelscan_initialize(heap.as_ptr(), find(contents, Key::Scan), snapshot));
        for (key, text) in [(Key::Analyzer, analyzer), (Key::Statement, statement)] {
            ptr::copy_nonoverlapping(text.as_ptr(), find(contents, key), text.count_bytes());
        }
    }
}

/// # Safety
/// `contents` has been given its parts by [`fill_memory`].
unsafe fn find<T>(contents: *mut shm_toc, key: Key) -> *mut T {
    // SAFETY: the caller's promise.
    unsafe { pg!(shm_toc_lookup(contents, key as u64, false)).cast() }
}

/// All that a worker does.
///
/// # Safety
/// This process is a worker that [`lead`] launched, and `contents` is its shared memory.
pub unsafe fn help(contents: *mut shm_toc, work: Work) {
    // SAFETY: the caller's promise. The leader has checked that the index is ours, and holds the locks
    // that a build needs, which do not conflict with its workers'. Only this worker has this outcome.
    unsafe {
        let statement = find(contents, Key::Statement);
        pg_sys::debug_query_string = statement;
        pg!(pgstat_report_activity(pg_sys::BackendState::STATE_RUNNING, statement));
        let task = &*find::<Task>(contents, Key::Task);
        let outcome = &mut *find::<Outcome>(contents, Key::Outcomes)
            .add(pg_sys::ParallelWorkerNumber as usize);
        Relation::with(task.index, |index| {
            let index = IndexRelation::new(index.as_ptr());
            index.with_heap(|heap| {
                let info = pg!(BuildIndexInfo(index.as_ptr()));
                (*info).ii_Concurrent = task.is_concurrent;
                let (rows, result) = take_part(contents, heap, index, info, work);
                outcome.result[..result.len()].copy_from_slice(&result);
                (outcome.rows, outcome.size) = (rows, result.len());
                outcome.met_broken_hot_chain = (*info).ii_BrokenHotChain;
            });
        });
        // The worker lets go of shared memory before it exits.
        pg_sys::debug_query_string = null_mut();
    }
}

/// Joins the scan. Returns the live rows that this process met, and what `work` gave.
///
/// # Safety
/// As for [`lead`] and [`find`].
unsafe fn take_part(
    contents: *mut shm_toc,
    heap: Heap,
    index: IndexRelation,
    info: *mut IndexInfo,
    work: Work,
) -> (f64, Vec<u8>) {
    // SAFETY: the caller's promise. Of the task, other processes change only atomics.
    let (task, analyzer) = unsafe {
        (&*find::<Task>(contents, Key::Task), CStr::from_ptr(find(contents, Key::Analyzer)))
    };
    let (team, mut rows, mut entries) = (&task.team, 0.0, 0);
    let read = &mut |visit: Visit| {
        let counting: Visit = &mut |tid, row| {
            if entries == 0 {
                pause::at("build-at-first-row");
            }
            visit(tid, row);
            entries += 1;
            if entries % ENTRIES_PER_REPORT == 0 {
                team.count(ENTRIES_PER_REPORT);
                documents::report_entries(team.entries());
            }
        };
        // SAFETY: the caller's promise, and the scan is a new one of that table.
        rows = unsafe {
            let scan = pg!(table_beginscan_parallel(heap.as_ptr(), find(contents, Key::Scan)));
            documents::scan(heap, index, info, scan, counting)
        };
        team.count(entries % ENTRIES_PER_REPORT);
    };
    let analyzer = analyzer.to_str().expect("the leader wrote a string");
    let result = work(Share { index, analyzer, memory: task.memory, team, read });
    (rows, result)
}
