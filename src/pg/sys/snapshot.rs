//! Snapshots, and what one sees in a form that outlives it and can be compared with another's.

use std::marker::PhantomData;
use std::slice;

use pgrx::pg_sys::{self, TransactionId};

/// Whether `a` is the older of two normal transaction ids, which wrap around.
pub(super) fn precedes(a: TransactionId, b: TransactionId) -> bool {
    (a.into_inner().wrapping_sub(b.into_inner()) as i32) < 0
}

/// A statement's MVCC snapshot.
#[derive(Clone, Copy)]
pub struct Snapshot<'a>(pg_sys::Snapshot, PhantomData<&'a ()>);

impl Snapshot<'_> {
    /// # Safety
    /// `snapshot` is an MVCC snapshot that outlives the result.
    pub(super) unsafe fn new(snapshot: pg_sys::Snapshot) -> Self {
        Self(snapshot, PhantomData)
    }

    /// Gives `work` the snapshot of the statement that is running.
    pub fn with_active<T>(work: impl FnOnce(Snapshot) -> T) -> T {
        // SAFETY: there is an active snapshot, and whoever made it so is waiting for us.
        work(unsafe {
            assert!(pg!(ActiveSnapshotSet()));
            Snapshot::new(pg!(GetActiveSnapshot()))
        })
    }

    pub(super) fn as_ptr(self) -> pg_sys::Snapshot {
        self.0
    }

    /// Every transaction before this one has ended.
    #[inline]
    pub(super) fn oldest_running(self) -> TransactionId {
        // SAFETY: the snapshot is live.
        unsafe { (*self.0).xmin }
    }

    pub(super) fn is_of_standby(self) -> bool {
        // SAFETY: the snapshot is live.
        unsafe { (*self.0).takenDuringRecovery }
    }

    /// Whether it knows the outcome of `xid`, so that every later snapshot sees its rows alike.
    pub(super) fn has_ended(self, xid: TransactionId) -> bool {
        // SAFETY: the snapshot is live.
        unsafe {
            !pg_sys::TransactionIdIsNormal(xid)
                || precedes(xid, self.oldest_running())
                || !(pg!(XidInMVCCSnapshot(xid, self.0))
                    || pg!(TransactionIdIsCurrentTransactionId(xid)))
        }
    }
}

/// Which transactions' rows a snapshot sees.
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
    pub fn of(snapshot: Snapshot) -> Self {
        // SAFETY: the snapshot is live, and its arrays have the lengths that it states.
        unsafe {
            let snapshot = &*snapshot.0;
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
            let now = pg!(ReadNextFullTransactionId()).value;
            let age = (now as u32).wrapping_sub(snapshot.xmax.into_inner()) as i32;
            let xid = pg!(GetTopTransactionIdIfAny());
            let own = (xid != TransactionId::INVALID)
                .then(|| (xid, snapshot.curcid, pg!(GetCurrentSubTransactionId())));
            Self { next: now.wrapping_add_signed(-i64::from(age)), running, own }
        }
    }

    /// The horizon as another connection would have it, to which our own transaction is under way.
    pub fn to_words(&self) -> Vec<u64> {
        let own = self.own.map(|(xid, ..)| xid.into_inner());
        let running = self.running.iter().copied().chain(own);
        [self.next].into_iter().chain(running.map(u64::from)).collect()
    }

    pub fn from_words(words: &[u64]) -> Option<Self> {
        let (&next, running) = words.split_first()?;
        let mut running: Vec<u32> = running.iter().map(|&xid| xid as u32).collect();
        running.sort_unstable();
        Some(Self { next, running, own: None })
    }

    /// Whether all snapshots with this horizon see the same rows. Once we have written they may not:
    /// a trigger or a volatile function sees what its outer command has written so far.
    pub fn fixes_rows(&self) -> bool {
        self.own.is_none()
    }

    /// Whether every transaction that had ended for `earlier` has ended for this one.
    pub fn follows(&self, earlier: &Self) -> bool {
        let began_since = |xid: u32| xid.wrapping_sub(earlier.next as u32) as i32 >= 0;
        let was_open = |xid: &u32| began_since(*xid) || earlier.running.binary_search(xid).is_ok();
        self.next.checked_sub(earlier.next).is_some_and(|gap| gap < 1 << 30)
            && self.running.iter().all(was_open)
    }
}
