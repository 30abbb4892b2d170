//! A look, just before a transaction commits, at the relations that it has changed.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, Oid, XactEvent};

use super::ffi;

thread_local! {
    /// Those whose cache entries were invalidated while the transaction was writing.
    static TOUCHED: RefCell<Vec<Oid>> = const { RefCell::new(Vec::new()) };
    static REVIEW: Cell<fn(Oid)> = const { Cell::new(drop) };
}

/// From now on, `review` gets each index whose row of `pg_class` a committing transaction wrote.
pub fn review_changed_indexes(review: fn(Oid)) {
    REVIEW.set(review);
    // SAFETY: both callbacks ignore their argument.
    unsafe {
        pg!(CacheRegisterRelcacheCallback(Some(note), Datum::null()));
        pg!(RegisterXactCallback(Some(transaction_ends), null_mut()));
    }
}

/// This may not fail, nor read the catalogs.
unsafe extern "C-unwind" fn note(_: Datum, relation: Oid) {
    // SAFETY: PostgreSQL calls this, and the function reads a global.
    unsafe {
        ffi::entry(|| {
            if pg!(GetTopTransactionIdIfAny()) != pg_sys::TransactionId::INVALID {
                TOUCHED.with_borrow_mut(|touched| {
                    if touched.last() != Some(&relation) && touched.try_reserve(1).is_ok() {
                        touched.push(relation);
                    }
                });
            }
        });
    }
}

unsafe extern "C-unwind" fn transaction_ends(event: XactEvent::Type, _: *mut c_void) {
    let review = || {
        let mut touched = TOUCHED.take();
        if matches!(event, XactEvent::XACT_EVENT_PRE_COMMIT | XactEvent::XACT_EVENT_PRE_PREPARE) {
            touched.sort_unstable_by_key(|relation| relation.to_u32());
            touched.dedup();
            touched.into_iter().filter(|&id| is_index_written_here(id)).for_each(REVIEW.get());
        }
    };
    // SAFETY: PostgreSQL calls this.
    unsafe { ffi::entry(review) }
}

fn is_index_written_here(relation: Oid) -> bool {
    // SAFETY: a catalog look-up by OID. The row is pinned while it is read.
    unsafe {
        let row = pg!(SearchSysCache1(pg_sys::SysCacheIdentifier::RELOID as i32, relation.into()));
        if row.is_null() {
            return false;
        }
        let writer = pg_sys::HeapTupleHeaderGetRawXmin((*row).t_data);
        pg!(ReleaseSysCache(row));
        pg!(TransactionIdIsCurrentTransactionId(writer))
            && matches!(
                pg!(get_rel_relkind(relation)) as u8,
                pg_sys::RELKIND_INDEX | pg_sys::RELKIND_PARTITIONED_INDEX
            )
    }
}
