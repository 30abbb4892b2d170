//! Index scans and bitmap scans.
//!
//! A plan may learn only as it runs that its index cannot answer: a stored model has another
//! analyzer, a parameter brings a norm, or the snapshot is older than the index. The scan then reads
//! the table instead, and gives the same rows in the same order of score.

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
    Ranked(Box<Ranked>),
    /// The entries that meet the first condition, in the table's order.
    Matching(Vec<Condition>, Batches, Option<Visible>),
    Table(Vec<Condition>, Batches),
}

/// A scan in progress.
struct Scan<'a>(&'a mut IndexScanDescData);

impl Scan<'_> {
    /// # Safety
    /// `scan` came from [`begin`], and has not ended.
    unsafe fn new(scan: IndexScanDesc) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { &mut *scan })
    }

    fn index(&self) -> Index {
        // SAFETY: the index is open while it is scanned.
        unsafe { Index::new(self.0.indexRelation) }
    }

    /// Counts the scan and reads its conditions. `None` if one is NULL, which no row meets.
    fn start(&mut self) -> Option<Vec<Condition>> {
        self.index().count_scan();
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
        unsafe { keys(self.0.keyData, self.0.numberOfKeys) }
            .iter()
            .map(parse)
            .collect()
    }

    fn request(&self) -> Option<&Request> {
        // SAFETY: as for the keys. A plan orders by nothing but a request, which is never NULL.
        unsafe {
            let key = keys(self.0.orderByData, self.0.numberOfOrderBys).first()?;
            key.sk_argument.cast_mut_ptr::<Request>().as_ref()
        }
    }

    fn index_can_answer(&self, conditions: &[Condition]) -> bool {
        let index = self.index();
        // SAFETY: the executor scans under its statement's snapshot.
        (unsafe { index.serves(self.0.xs_snapshot) })
            && conditions.iter().all(|condition| condition.suits(index))
            && self.request().is_none_or(|request| request.suits(index))
    }

    /// Gives `emit` each visible row that meets the conditions, with its score.
    fn read_table(&self, conditions: &mut [Condition], emit: &mut dyn FnMut(f64, Tid)) {
        let (index, request) = (self.index(), self.request());
        // SAFETY: the statement has locked the table, which is a heap since it has this index.
        unsafe {
            let table = pg_sys::table_open(index.catalog().indrelid, pg_sys::NoLock as i32);
            rows::visible(
                Heap::new(table),
                index,
                self.0.xs_snapshot,
                &mut |tid, value| {
                    let meets = |condition: &mut Condition| {
                        value.text().is_some_and(|doc| condition.is_met_by(doc))
                    };
                    if conditions.iter_mut().all(meets) {
                        emit(
                            request.map_or(0.0, |request| request.score(value.datum())),
                            tid,
                        );
                    }
                },
            );
            pg_sys::table_close(table, pg_sys::NoLock as i32);
        }
    }

    fn choose_source(&mut self) -> Source {
        let Some(conditions) = self.start() else {
            return Source::Nothing;
        };
        let batches = Batches::new(super::work_memory());
        let (source, recheck) = match self.request() {
            _ if !self.index_can_answer(&conditions) => (Source::Table(conditions, batches), false),
            Some(request) => {
                let ranked = Box::new(Ranked::new(self.index(), request, conditions));
                let recheck = ranked.needs_recheck();
                (Source::Ranked(ranked), recheck)
            }
            None => {
                let recheck = conditions.len() > 1;
                let visible = self.0.xs_want_itup.then(|| Visible::new(self.index()));
                (Source::Matching(conditions, batches, visible), recheck)
            }
        };
        if self.0.xs_want_itup && self.0.xs_itup.is_null() {
            // SAFETY: the row is made beside the scan, and its one column is NULL. The planner
            // makes an index-only scan only where nothing reads that.
            unsafe {
                let caller = pg_sys::MemoryContextSwitchTo(pg_sys::GetMemoryChunkContext(
                    std::ptr::from_mut(self.0).cast(),
                ));
                self.0.xs_itupdesc = (*self.0.indexRelation).rd_att;
                self.0.xs_itup = pg_sys::index_form_tuple(
                    self.0.xs_itupdesc,
                    [0.into()].as_mut_ptr(),
                    [true].as_mut_ptr(),
                );
                pg_sys::MemoryContextSwitchTo(caller);
            }
        }
        (self.0.xs_recheck, self.0.xs_recheckorderby) = (recheck, false);
        source
    }

    fn next(&mut self, source: &mut Source) -> Option<Tid> {
        match source {
            Source::Unstarted => {
                *source = self.choose_source();
                self.next(source)
            }
            Source::Nothing => None,
            Source::Ranked(ranked) => ranked.next(self.index()),
            Source::Matching(conditions, batches, visible) => {
                let index = self.index();
                let mut entries = std::iter::from_fn(|| {
                    batches.next(|emit| {
                        let mut each =
                            |tids: &[Tid]| tids.iter().for_each(|&tid| emit(Key::new(0.0, tid)));
                        conditions[0].search(index, &mut each);
                    })
                });
                let Some(visible) = visible else {
                    return entries.next();
                };
                // SAFETY: an index-only scan has its table open, and runs under its statement's snapshot.
                unsafe {
                    visible.next(
                        index,
                        Heap::new(self.0.heapRelation),
                        self.0.xs_snapshot,
                        entries,
                    )
                }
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
    // SAFETY: the index is open. The source lives as long as the context that holds the scan.
    unsafe {
        let scan = pg_sys::RelationGetIndexScan(index, keys, orders);
        (*scan).opaque = memory::keep(pg_sys::CurrentMemoryContext, Source::Unstarted).cast();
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
        let scan = &mut *scan;
        let copies = [
            (keys, scan.keyData, scan.numberOfKeys),
            (orders, scan.orderByData, scan.numberOfOrderBys),
        ];
        for (from, to, count) in copies {
            if !from.is_null() && count > 0 {
                to.copy_from(from, count as usize);
            }
        }
        *scan.opaque.cast() = Source::Unstarted;
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn next(
    scan: IndexScanDesc,
    _forward: pg_sys::ScanDirection::Type,
) -> bool {
    // SAFETY: the scan is ours, and `opaque` is its source, which nothing else borrows.
    let (source, mut scan) = unsafe { (&mut *(*scan).opaque.cast(), Scan::new(scan)) };
    scan.next(source)
        .map(|tid| scan.0.xs_heaptid = pointer_of(tid))
        .is_some()
}

#[pg_guard]
pub unsafe extern "C-unwind" fn bitmap(scan: IndexScanDesc, bitmap: *mut TIDBitmap) -> i64 {
    // SAFETY: the scan is ours.
    let mut scan = unsafe { Scan::new(scan) };
    let Some(mut conditions) = scan.start() else {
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
    if !scan.index_can_answer(&conditions) {
        scan.read_table(&mut conditions, &mut |_, tid| add(bitmap, &[tid]));
    } else if let [condition] = &conditions[..] {
        condition.search(scan.index(), &mut |tids| add(bitmap, tids));
    } else {
        // `bitmap` may hold the rows of another branch of an OR.
        // SAFETY: each bitmap is made here, and freed after its last use.
        unsafe {
            let each = conditions.iter().map(|condition| {
                let rows = pg_sys::tbm_create(super::work_memory() as _, null_mut());
                condition.search(scan.index(), &mut |tids| add(rows, tids));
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
    // SAFETY: the scan is ours, and `opaque` is its source.
    unsafe { *(*scan).opaque.cast() = Source::Nothing };
}
