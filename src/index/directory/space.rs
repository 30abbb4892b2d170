//! Where a shared index's new pages come from: gaps between the owned extents, or the end of the file.
//!
//! Writers keep the file longer than what they own, by the pages that a vacuum needs to mark dead
//! entries. So a full disk stops them and not the vacuum, which is what frees room.

use super::meta::{Meta, Reservation};
use crate::index::storage::blob::{Extent, Space, TOO_LARGE};
use crate::index::storage::store::{Lock, Pages, Store};
use crate::index::{Error, Result};

/// The pages that a writer merges in one go. Unit tests take short steps, to pause often.
pub const STEP_PAGES: u64 = if cfg!(test) { 48 } else { 128 };

impl Space for Held<'_> {
    fn pages(&self) -> &dyn Pages {
        self.store
    }

    fn reserve(&self, left: u32, total: u32) -> Result<(Extent, u64)> {
        let meta = Meta::read(self.store)?;
        grow_for(self.store, &meta, find(&meta, left, total)?)?;
        Spare(*self).reserve(left, total)
    }
}

/// The space of a lock's holder that may use up the spare pages.
pub struct Spare<'a>(pub Held<'a>);

impl Space for Spare<'_> {
    fn pages(&self) -> &dyn Pages {
        self.0.store
    }

    fn reserve(&self, left: u32, total: u32) -> Result<(Extent, u64)> {
        let mut reserved = (Extent::default(), 0);
        Meta::change(self.0.store, |meta| {
            reserved = (find(meta, left, total)?, meta.new_id());
            meta.reserved.push(Reservation { lock: self.0.lock as u8, extent: reserved.0 });
            Ok(())
        })?;
        Ok(reserved)
    }
}

/// Makes the file hold `extent`, and the spare pages after the last owner.
pub fn grow_for(store: &dyn Store, meta: &Meta, extent: Extent) -> Result<()> {
    /// What the first pending page, or one more small segment, adds to the spare pages.
    const NEW_SPARE: u32 = 4;
    let end = meta.gaps().1.max(extent.end());
    let pages =
        end.checked_add(meta.spare_pages(store.page_size()) + NEW_SPARE).ok_or(TOO_LARGE)?;
    if store.grow_to(pages) { Ok(()) } else { Err(Error::NoRoom) }
}

/// Free pages, `left` at most: the tightest gap that holds them, else the widest that is worth an
/// extent of a blob of `total` pages, else some past the last owner.
pub fn find(meta: &Meta, left: u32, total: u32) -> Result<Extent> {
    let (gaps, end) = meta.gaps();
    let worthwhile = total / if meta.is_crowded() { 2 } else { 24 };
    let tightest = gaps.iter().filter(|gap| gap.pages >= left).min_by_key(|gap| gap.pages);
    let widest = gaps.iter().filter(|gap| gap.pages >= worthwhile).max_by_key(|gap| gap.pages);
    // The file grows by these pages at once, and the blob may need fewer, so they are few.
    let beyond = Extent { start: end, pages: worthwhile.max(STEP_PAGES as u32) };
    let gap = tightest.or(widest).unwrap_or(&beyond);
    let extent = Extent { start: gap.start, pages: gap.pages.min(left) };
    extent.validate().map_or(Err(TOO_LARGE), |()| Ok(extent))
}

/// Proof that a lock is held.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub store: &'a dyn Store,
    lock: Lock,
}

impl<'a> Held<'a> {
    /// Waits for `lock` and does `work` under it.
    pub fn wait<T>(
        store: &'a dyn Store,
        lock: Lock,
        work: impl FnOnce(Self) -> Result<T>,
    ) -> Result<T> {
        store.lock(lock);
        Self { store, lock }.run(work)
    }

    /// Does `work` under `lock` if that is free.
    pub fn attempt<T>(
        store: &'a dyn Store,
        lock: Lock,
        work: impl FnOnce(Self) -> Result<T>,
    ) -> Result<Option<T>> {
        store.try_lock(lock).then(|| Self { store, lock }.run(work)).transpose()
    }

    fn run<T>(self, work: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let result = self.free_leftovers().and_then(|()| work(self));
        self.store.unlock(self.lock);
        result
    }

    /// Frees what the lock's last holder had reserved when it failed.
    fn free_leftovers(self) -> Result<()> {
        let reserved = Meta::read(self.store)?.reserved;
        if reserved.iter().any(|reserved| reserved.lock == self.lock as u8) {
            self.publish(|_| ())?;
        }
        Ok(())
    }

    /// Applies `change`, and in the same write frees the reserved pages that it gives no owner.
    pub fn publish(self, mut change: impl FnMut(&mut Meta)) -> Result<()> {
        Meta::change(self.store, |meta| {
            meta.reserved.retain(|reserved| reserved.lock != self.lock as u8);
            change(meta);
            Ok(())
        })
    }
}
