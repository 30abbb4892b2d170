//! What a snapshot sees, in a form that outlives it and can be compared with another's.

use std::slice;

use pgrx::pg_sys::{self, TransactionId};

/// Whether `a` is the older of two normal transaction ids, which wrap around.
pub fn precedes(a: TransactionId, b: TransactionId) -> bool {
    (a.into_inner().wrapping_sub(b.into_inner()) as i32) < 0
}

/// Whether the snapshot knows the outcome of `xid`, so that every later snapshot sees its rows alike.
///
/// # Safety
/// `snapshot` is a live MVCC snapshot.
pub unsafe fn has_ended(xid: TransactionId, snapshot: pg_sys::Snapshot) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        !pg_sys::TransactionIdIsNormal(xid)
            || precedes(xid, (*snapshot).xmin)
            || !(pg_sys::XidInMVCCSnapshot(xid, snapshot)
                || pg_sys::TransactionIdIsCurrentTransactionId(xid))
    }
}

/// Snapshots with equal horizons see the same rows.
#[derive(PartialEq)]
pub struct Horizon {
    /// The first transaction not yet ended, with its epoch: a connection can outlast a wraparound.
    next: u64,
    /// The transactions and subtransactions under way, in ascending order.
    running: Vec<u32>,
    /// If we have written: our transaction, the command, and the savepoint it runs under.
    own: Option<(TransactionId, pg_sys::CommandId, pg_sys::SubTransactionId)>,
}

impl Horizon {
    /// # Safety
    /// `snapshot` is a live MVCC snapshot.
    pub unsafe fn of(snapshot: pg_sys::Snapshot) -> Self {
        // SAFETY: the caller's promise; a snapshot's arrays have the lengths that it states.
        unsafe {
            let snapshot = &*snapshot;
            let mut running = Vec::new();
            let subtransactions = snapshot.suboverflowed && !snapshot.takenDuringRecovery;
            let subtransactions = if subtransactions { 0 } else { snapshot.subxcnt as usize };
            for (ids, count) in
                [(snapshot.xip, snapshot.xcnt as usize), (snapshot.subxip, subtransactions)]
            {
                if count > 0 {
                    running.extend_from_slice(slice::from_raw_parts(ids.cast::<u32>(), count));
                }
            }
            running.sort_unstable();
            let now = pg_sys::ReadNextFullTransactionId().value;
            let age = (now as u32).wrapping_sub(snapshot.xmax.into_inner()) as i32;
            let xid = pg_sys::GetTopTransactionIdIfAny();
            let own = (xid != TransactionId::INVALID)
                .then(|| (xid, snapshot.curcid, pg_sys::GetCurrentSubTransactionId()));
            Self { next: now.wrapping_add_signed(-i64::from(age)), running, own }
        }
    }

    /// Whether every transaction that had ended for `earlier` has ended for this one.
    pub fn follows(&self, earlier: &Self) -> bool {
        let began_since = |xid: u32| xid.wrapping_sub(earlier.next as u32) as i32 >= 0;
        let was_open = |xid: &u32| began_since(*xid) || earlier.running.binary_search(xid).is_ok();
        self.next.checked_sub(earlier.next).is_some_and(|gap| gap < 1 << 30)
            && self.running.iter().all(was_open)
    }
}
