//! Marking entries dead, and compacting afterwards. Both hold the merge lock throughout.

use super::blob::Blob;
use super::meta::Meta;
use super::segment::Segment;
use super::space::{Held, Space};
use super::store::{Lock, Store, pause};
use super::{Result, Tid, ensure, upkeep};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deleted {
    pub removed: u64,
    pub remaining: u64,
}

/// Asks about every live entry, and marks the dead ones all at once, moving the epoch.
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

        let mut deleted = Deleted::default();
        for segment in &mut claimed {
            deleted.removed += u64::from(mark(merge, segment, is_dead)?);
            deleted.remaining += u64::from(segment.live_entries());
        }
        pause(store, "vacuum-before-publish");
        merge.publish(|meta| {
            meta.segments.retain(|segment| !upkeep::is_among(segment, &claimed));
            meta.segments
                .extend(claimed.iter().filter(|segment| segment.live_entries() > 0).cloned());
            meta.epoch += u64::from(deleted.removed > 0);
        })?;
        pause(store, "vacuum-after-publish");
        Ok(deleted)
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
        segment.dead = Blob::write(Space::Shared(merge), &dead.0)?;
    }
    Ok(removed)
}

/// Flushes, finishes a paused merge, merges small segments, rewrites those with many dead
/// entries, and frees the pages that failed writers left reserved.
pub fn tidy(store: &dyn Store, memory: usize) -> Result<()> {
    Held::wait(store, Lock::Merge, |merge| {
        finish_paused(merge)?;
        Held::wait(store, Lock::Flush, upkeep::flush_all)?;
        // Bounded, because writers may add segments as fast as these are merged.
        for _ in 0..=2 * Meta::read(store)?.segments.len() {
            let choose = |meta: &Meta| upkeep::policy(store, meta, memory).for_vacuum(meta);
            if !Held::wait(store, Lock::Flush, |flush| upkeep::claim(flush, choose))? {
                break;
            }
            upkeep::merge_claimed(merge, u64::MAX)?;
        }
        Ok(())
    })
}

fn finish_paused(merge: Held) -> Result<()> {
    let is_paused = Meta::read(merge.store)?.merge.is_some();
    if is_paused { upkeep::merge_claimed(merge, u64::MAX) } else { Ok(()) }
}
