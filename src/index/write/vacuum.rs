//! Marking entries dead, and compacting afterwards. Both hold the merge lock throughout.
//!
//! Marking needs only the spare pages. Merging needs more, and is given up where there is no room.

use super::upkeep;
use crate::index::directory::meta::Meta;
use crate::index::directory::space::{Held, Spare};
use crate::index::segment::Segment;
use crate::index::storage::blob::Blob;
use crate::index::storage::store::{Lock, Store, pause};
use crate::index::{Error, Result, Tid, ensure};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deleted {
    pub removed: u64,
    pub remaining: u64,
}

/// Asks about every live entry and marks the dead ones, moving the epoch.
/// `is_dead` runs with no page locked and without the flush lock.
pub fn bulk_delete(store: &dyn Store, is_dead: &mut dyn FnMut(Tid) -> bool) -> Result<Deleted> {
    Held::wait(store, Lock::Merge, |merge| {
        finish_paused(merge)?;
        let mut claimed = Vec::new();
        Held::wait(store, Lock::Flush, |flush| {
            upkeep::flush_all(flush)?;
            upkeep::claim(flush, |meta| {
                claimed.clone_from(&meta.segments);
                Some(claimed.clone())
            })
        })?;
        pause(store, "vacuum-after-claim");

        let (mut deleted, mut marked, mut removed) = (Deleted::default(), Vec::new(), 0);
        let count = claimed.len();
        for (nth, mut segment) in claimed.into_iter().enumerate() {
            removed += u64::from(mark(merge, &mut segment, is_dead)?);
            deleted.remaining += u64::from(segment.live_entries());
            marked.push(segment);
            // A bitmap takes less of the metapage once it is no longer a reservation.
            if nth + 1 == count || Meta::read(store)?.is_crowded() {
                publish_marks(merge, &std::mem::take(&mut marked), removed > 0)?;
                deleted.removed += std::mem::take(&mut removed);
            }
        }
        pause(store, "vacuum-after-publish");
        Ok(deleted)
    })
}

/// Puts the `marked` segments, which have no claim, in place of the claimed ones.
fn publish_marks(merge: Held, marked: &[Segment], has_removed: bool) -> Result<()> {
    pause(merge.store, "vacuum-before-publish");
    merge.publish(|meta| {
        meta.segments.retain(|segment| !upkeep::is_among(segment, marked));
        meta.segments.extend(marked.iter().filter(|segment| segment.live_entries() > 0).cloned());
        meta.epoch += u64::from(has_removed);
    })
}

/// Gives `segment` a new bitmap if more of its entries are dead, and returns how many more.
fn mark(merge: Held, segment: &mut Segment, is_dead: &mut dyn FnMut(Tid) -> bool) -> Result<u32> {
    let store = merge.store;
    let lengths = segment.lengths(store)?;
    segment.dead.verify(store)?;
    let mut dead = segment.dead_docs(store)?;
    let (mut tally, mut removed, mut nth) = (segment.tally, 0, 0);
    let mut tids = segment.tids(store);
    while let Some((tid, doc)) = tids.nth(nth)? {
        if !dead.contains(doc) && is_dead(tid) {
            dead.insert(doc);
            tally.count(lengths.of(doc), -1);
            removed += 1;
        }
        nth += 1;
    }
    ensure(removed <= segment.live_entries(), "a segment's dead entries do not add up")?;
    segment.tally = tally;
    segment.dead_entries += removed;
    if removed > 0 && segment.live_entries() > 0 {
        segment.dead = Blob::write(&Spare(merge), &dead.0)?;
    }
    Ok(removed)
}

/// Flushes, finishes a paused merge, merges small segments, rewrites those with many dead
/// entries, and frees the pages that failed writers left reserved. Returns whether there was room
/// for all of that.
pub fn tidy(store: &dyn Store, memory: usize) -> Result<bool> {
    Held::wait(store, Lock::Merge, |merge| {
        finish_paused(merge)?;
        Held::wait(store, Lock::Flush, upkeep::flush_all)?;
        // Bounded, because writers may add segments as fast as these are merged.
        for _ in 0..=2 * Meta::read(store)?.segments.len() {
            let choose = |meta: &Meta| upkeep::policy(store, meta, memory).for_vacuum(meta);
            if !Held::wait(store, Lock::Flush, |flush| upkeep::claim(flush, choose))? {
                break;
            }
            if !merge_or_give_up(merge)? {
                return Ok(false);
            }
        }
        Ok(true)
    })
}

fn finish_paused(merge: Held) -> Result<()> {
    let is_paused = Meta::read(merge.store)?.merge.is_some();
    if is_paused { merge_or_give_up(merge).map(drop) } else { Ok(()) }
}

/// Merges the claimed segments. If there is no room for that, frees its output and returns false.
fn merge_or_give_up(merge: Held) -> Result<bool> {
    match upkeep::merge_claimed(merge, u64::MAX) {
        Err(Error::NoRoom | Error::Limit(_)) => {
            merge.publish(|meta| {
                meta.merge = None;
                meta.segments.iter_mut().for_each(|segment| segment.is_claimed = false);
            })?;
            Ok(false)
        }
        result => result.map(|()| true),
    }
}
