//! Index scans and bitmap scans.
//!
//! A plan may learn only as it runs that its index cannot answer: a stored model has another
//! analyzer, a parameter brings a norm, or the snapshot is older than the index. The scan then reads
//! another index of the same documents, or else the table, and gives the same rows in the same order.

use std::ptr::null_mut;
use std::slice;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, IndexScanDesc, IndexScanDescData, ScanKey, ScanKeyData, TIDBitmap};

use super::batches::{Batches, Key};
use super::condition::Condition;
use super::heap::{Heap, pointer_of};
use super::ranked::Ranked;
use super::relation::Index;
use super::request::Request;
use super::rows;
use super::visible::Visible;
use crate::index::Tid;
use crate::pg::{error, memory};

/// Where a scan's rows come from.
enum Source {
    /// It has not begun since it last got its keys.
    Unstarted,
    Nothing,
    Ranked(Index, Box<Ranked>),
    /// The entries that meet the first condition, in the table's order.
    Matching(Index, Vec<Condition>, Batches, Option<Visible>),
    Table(Vec<Condition>, Batches),
}

/// What a scan keeps between calls.
struct State {
    source: Source,
    /// The index that answers, if one can. It is open until the scan starts again or ends.
    answering: Option<Index>,
}

impl State {
    const NEW: Self = Self { source: Source::Unstarted, answering: None };

    fn reset(&mut self) {
        if let Some(index) = std::mem::replace(self, Self::NEW).answering {
            // SAFETY: `Scan::choose_index` opened it.
            unsafe { pg_sys::index_close(index.as_ptr(), pg_sys::NoLock as i32) }
        }
    }
}

/// A scan in progress.
struct Scan<'a>(&'a mut IndexScanDescData);

impl<'a> Scan<'a> {
    /// # Safety
    /// `scan` came from [`begin`] and has not ended, and nothing else borrows it.
    unsafe fn new(scan: IndexScanDesc) -> (Self, &'a mut State) {
        // SAFETY: the caller's promise.
        unsafe { (Self(&mut *scan), &mut *(*scan).opaque.cast()) }
    }

    /// The index that the plan names.
    fn planned(&self) -> Index {
        // SAFETY: the index is open while it is scanned.
        unsafe { Index::new(self.0.indexRelation) }
    }

    /// Reads the conditions and finds who answers them. `None` if one is NULL, which no row meets.
    fn start(&mut self, state: &mut State) -> Option<Vec<Condition>> {
        #[cfg(feature = "pg18")]
        // SAFETY: the counters are null, or the executor's for this scan.
        if let Some(counters) = unsafe { self.0.instrument.as_mut() } {
            counters.nsearches += 1;
        }
        let parse = |key: &ScanKeyData| {
            (key.sk_flags & pg_sys::SK_ISNULL as i32 == 0).then(|| {
                // SAFETY: the operator takes a `bytea`, which lasts until the scan starts again.
                let bytes = unsafe { memory::contents(key.sk_argument) };
                Condition::parse(bytes).unwrap_or_else(|cause| error::raise(cause))
            })
        };
        // SAFETY: a scan has room for its keys, which `restart` has filled.
        let keys = unsafe { keys(self.0.keyData, self.0.numberOfKeys) };
        let conditions: Vec<_> = keys.iter().map(parse).collect::<Option<_>>()?;
        state.answering = self.choose_index(&conditions);
        Some(conditions)
    }

    fn request(&self) -> Option<&Request> {
        // SAFETY: as for the keys. A plan orders by nothing but a request, which is never NULL.
        unsafe {
            let key = keys(self.0.orderByData, self.0.numberOfOrderBys).first()?;
            key.sk_argument.cast_mut_ptr::<Request>().as_ref()
        }
    }

    fn choose_index(&self, conditions: &[Condition]) -> Option<Index> {
        let id = self.planned().or_twin(|index| {
            // SAFETY: the executor scans under its statement's snapshot.
            (unsafe { index.serves(self.0.xs_snapshot) })
                && conditions.iter().all(|condition| condition.suits(index))
                && self.request().is_none_or(|request| request.suits(index))
        })?;
        // SAFETY: this is an index of ours, which the state closes.
        let index = unsafe { Index::new(pg_sys::index_open(id, pg_sys::AccessShareLock as i32)) };
        index.count_scan();
        Some(index)
    }

    /// Gives `emit` each visible row that meets the conditions, with its score.
    fn read_table(&self, conditions: &mut [Condition], emit: &mut dyn FnMut(f64, Tid)) {
        let (index, request) = (self.planned(), self.request());
        let mut visit = |tid, value: rows::Value| {
            let meets = |condition: &mut Condition| {
                value.text().is_some_and(|doc| condition.is_met_by(doc))
            };
            if conditions.iter_mut().all(meets) {
                emit(request.map_or(0.0, |request| request.score(value.datum())), tid);
            }
        };
        // SAFETY: the executor scans under its statement's snapshot.
        Heap::with(index.catalog().indrelid, |heap| unsafe {
            rows::visible(heap, index, self.0.xs_snapshot, &mut visit)
        });
    }

    fn choose_source(&mut self, state: &mut State) -> Source {
        let Some(conditions) = self.start(state) else {
            return Source::Nothing;
        };
        let batches = Batches::new(super::work_memory());
        let (recheck, source) = match (state.answering, self.request()) {
            (None, _) => (false, Source::Table(conditions, batches)),
            (Some(index), Some(request)) => {
                let ranked = Box::new(Ranked::new(index, request, conditions));
                (ranked.needs_recheck(), Source::Ranked(index, ranked))
            }
            (Some(index), None) => {
                let visible = self.0.xs_want_itup.then(|| Visible::new(index));
                (conditions.len() > 1, Source::Matching(index, conditions, batches, visible))
            }
        };
        (self.0.xs_recheck, self.0.xs_recheckorderby) = (recheck, false);
        source
    }

    fn next(&mut self, state: &mut State) -> Option<Tid> {
        match &mut state.source {
            Source::Unstarted => {
                state.source = self.choose_source(state);
                self.next(state)
            }
            Source::Nothing => None,
            Source::Ranked(index, ranked) => {
                // SAFETY: an index scan has its table open.
                ranked.next(*index, unsafe { Heap::new(self.0.heapRelation) })
            }
            Source::Matching(index, conditions, batches, visible) => {
                let list = |emit: &mut dyn FnMut(Key)| {
                    let mut each =
                        |tids: &[Tid]| tids.iter().for_each(|&tid| emit(Key::new(0.0, tid)));
                    conditions[0].search(*index, &mut each);
                };
                let mut entries = std::iter::from_fn(|| batches.next(list));
                let Some(visible) = visible else {
                    return entries.next();
                };
                let (heap, snapshot) = (self.0.heapRelation, self.0.xs_snapshot);
                // SAFETY: an index-only scan has its table open, and its statement's snapshot.
                unsafe { visible.next(*index, Heap::new(heap), snapshot, entries) }
            }
            Source::Table(conditions, batches) => batches.next(|emit| {
                self.read_table(conditions, &mut |score, tid| emit(Key::new(score, tid)));
            }),
        }
    }
}

/// # Safety
/// `first` points at `count` keys that outlive `'a`, unless there are none.
unsafe fn keys<'a>(first: ScanKey, count: i32) -> &'a [ScanKeyData] {
    if count > 0 {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(first, count as usize) }
    } else {
        &[]
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn begin(
    index: pg_sys::Relation,
    keys: i32,
    orders: i32,
) -> IndexScanDesc {
    // SAFETY: the index is open. The state lives as long as the context that holds the scan.
    unsafe {
        let scan = pg_sys::RelationGetIndexScan(index, keys, orders);
        (*scan).opaque = memory::keep(pg_sys::CurrentMemoryContext, State::NEW).cast();
        // What an index-only scan returns. The planner makes one only where nothing reads it.
        (*scan).xs_itupdesc = (*index).rd_att;
        (*scan).xs_itup =
            pg_sys::index_form_tuple((*index).rd_att, [0.into()].as_mut_ptr(), [true].as_mut_ptr());
        scan
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn restart(
    scan: IndexScanDesc,
    keys: ScanKey,
    _key_count: i32,
    orders: ScanKey,
    _order_count: i32,
) {
    // SAFETY: the scan is ours, and new keys are as many as it was begun with.
    unsafe {
        let (Scan(scan), state) = Scan::new(scan);
        let copies = [
            (keys, scan.keyData, scan.numberOfKeys),
            (orders, scan.orderByData, scan.numberOfOrderBys),
        ];
        for (from, to, count) in copies {
            if !from.is_null() && count > 0 {
                to.copy_from(from, count as usize);
            }
        }
        state.reset();
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn next(
    scan: IndexScanDesc,
    _forward: pg_sys::ScanDirection::Type,
) -> bool {
    // SAFETY: the scan is ours.
    let (mut scan, state) = unsafe { Scan::new(scan) };
    scan.next(state).map(|tid| scan.0.xs_heaptid = pointer_of(tid)).is_some()
}

#[pg_guard]
pub unsafe extern "C-unwind" fn bitmap(scan: IndexScanDesc, bitmap: *mut TIDBitmap) -> i64 {
    // SAFETY: the scan is ours.
    let (mut scan, state) = unsafe { Scan::new(scan) };
    let Some(mut conditions) = scan.start(state) else {
        return 0;
    };
    let (mut count, mut pointers) = (0, Vec::new());
    let mut add = |bitmap: *mut TIDBitmap, tids: &[Tid]| {
        pointers.clear();
        pointers.extend(tids.iter().map(|&tid| pointer_of(tid)));
        // SAFETY: the bitmap is live, and the pointers come with their number.
        unsafe { pg_sys::tbm_add_tuples(bitmap, pointers.as_mut_ptr(), tids.len() as i32, false) };
        count += tids.len() as i64;
    };
    let Some(index) = state.answering else {
        scan.read_table(&mut conditions, &mut |_, tid| add(bitmap, &[tid]));
        return count;
    };
    if let [condition] = &conditions[..] {
        condition.search(index, &mut |tids| add(bitmap, tids));
    } else {
        // `bitmap` may hold the rows of another branch of an OR.
        // SAFETY: each bitmap is made here, and freed after its last use.
        unsafe {
            let each = conditions.iter().map(|condition| {
                let rows = pg_sys::tbm_create(super::work_memory() as _, null_mut());
                condition.search(index, &mut |tids| add(rows, tids));
                rows
            });
            let both = |these: *mut TIDBitmap, those: *mut TIDBitmap| {
                pg_sys::tbm_intersect(these, those);
                pg_sys::tbm_free(those);
                these
            };
            if let Some(rows) = each.reduce(both) {
                pg_sys::tbm_union(bitmap, rows);
                pg_sys::tbm_free(rows);
            }
        }
    }
    count
}

#[pg_guard]
pub unsafe extern "C-unwind" fn end(scan: IndexScanDesc) {
    // SAFETY: the scan is ours.
    unsafe { Scan::new(scan) }.1.reset();
}
