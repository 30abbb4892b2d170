//! Flushes and merges in a shared index: write new pages first, then publish with one write.
//!
//! The holder of the flush lock may replace unclaimed segments. The holder of the merge lock may
//! replace claimed ones, and claims them under the flush lock, so no segment has two writers.

use super::batch::Batch;
use super::merge::{self, Step};
use super::policy::Policy;
use crate::index::directory::meta::{Meta, Paused, Slot};
use crate::index::directory::pending::Pending;
use crate::index::directory::space::{Held, STEP_PAGES, Spare};
use crate::index::segment::Segment;
use crate::index::storage::blob::{Blob, Space};
use crate::index::storage::codec::{self, Codec};
use crate::index::storage::store::{Lock, Store, pause};
use crate::index::{Result, ensure};

/// Flushes the pending pages before the newest, if there are `at_least` of them.
pub fn flush_sealed(flush: Held, at_least: usize) -> Result<()> {
    let slots = Meta::read(flush.store)?.pending;
    if slots.len() > at_least { flush_pages(flush, &slots[1..], &flush) } else { Ok(()) }
}

/// Flushes every entry that is pending now, for a vacuum: into the spare pages if need be.
pub fn flush_all(flush: Held) -> Result<()> {
    let slots = Meta::read(flush.store)?.pending;
    let Some(tail) = slots.first() else {
        return Ok(());
    };
    tail.seal(flush.store)?;
    flush_pages(flush, &slots, &Spare(flush))
}

fn flush_pages(flush: Held, slots: &[Slot], space: &dyn Space) -> Result<()> {
    let format = Meta::format(flush.store)?;
    let pending = Pending::read(flush.store, slots, format)?;
    pause(flush.store, "flush-after-read");
    let mut batch = Batch::default();
    for entry in &pending.entries {
        for cell in pending.cells(entry) {
            batch.add_cell(cell?);
        }
        batch.end_entry(entry.tid, entry.length);
    }
    ensure(batch.len() > 0, "a pending page is empty")?;
    let segment = batch.write(space, format)?;
    pause(flush.store, "flush-before-publish");
    flush.publish(|meta| {
        meta.pending.retain(|slot| !slots.contains(slot));
        meta.segments.push(segment.clone());
    })?;
    pause(flush.store, "flush-after-publish");
    Ok(())
}

pub fn policy(store: &dyn Store, meta: &Meta, memory: usize) -> Policy {
    Policy::new(&meta.segments, memory, store.page_size())
}

/// Does the next merge if it is small. Returns whether the merge lock has work instead.
pub fn merge_small(flush: Held, memory: usize) -> Result<bool> {
    let store = flush.store;
    let meta = Meta::read(store)?;
    let has_claims = meta.segments.iter().any(|segment| segment.is_claimed);
    let Some(inputs) = policy(store, &meta, memory).for_writer(&meta) else {
        return Ok(has_claims);
    };
    // A vacuum may keep the merge lock for long, and segments must not pile up meanwhile.
    let is_vacuuming = has_claims && meta.merge.is_none();
    let limit = if is_vacuuming { 4 * STEP_PAGES } else { STEP_PAGES };
    if inputs.iter().map(|input| input.blob.pages()).sum::<u64>() > limit {
        return Ok(true);
    }
    merge_unclaimed(flush, &inputs).map(|()| false)
}

/// For a writer that is about to add a segment: merges, however long that takes, until the metapage
/// has room. So writers can never add segments faster than they are merged.
pub fn relieve_metapage(flush: Held, memory: usize) -> Result<()> {
    loop {
        let meta = Meta::read(flush.store)?;
        let choose = || policy(flush.store, &meta, memory).for_crowding(&meta);
        match meta.is_crowded().then(choose).flatten() {
            Some(inputs) => merge_unclaimed(flush, &inputs)?,
            None => return Ok(()),
        }
    }
}

fn merge_unclaimed(flush: Held, inputs: &[Segment]) -> Result<()> {
    verify(flush.store, inputs)?;
    let merged = merge::whole(flush.store, inputs, &flush)?;
    pause(flush.store, "small-merge-before-publish");
    flush.publish(|meta| replace(meta, inputs, &merged))
}

/// Takes one step of a large merge, unless that would mean waiting.
pub fn advance_large(store: &dyn Store, memory: usize) -> Result<()> {
    let step = |merge| {
        if Meta::read(store)?.merge.is_none() {
            let choose = |meta: &Meta| policy(store, meta, memory).for_writer(meta);
            if Held::attempt(store, Lock::Flush, |flush| claim(flush, choose))? != Some(true) {
                return Ok(());
            }
        }
        merge_claimed(merge, STEP_PAGES * store.page_size() as u64)
    };
    Held::attempt(store, Lock::Merge, step).map(drop)
}

/// Claims the segments that `choose` picks, in place of any that a failed holder left claimed.
/// The caller also holds the merge lock, and no merge is paused. Returns whether any were picked.
pub fn claim(flush: Held, choose: impl FnOnce(&Meta) -> Option<Vec<Segment>>) -> Result<bool> {
    let mut meta = Meta::read(flush.store)?;
    let mut had_claims = false;
    for segment in &mut meta.segments {
        had_claims |= std::mem::take(&mut segment.is_claimed);
    }
    let chosen = choose(&meta).unwrap_or_default();
    if had_claims || !chosen.is_empty() {
        flush.publish(|meta| {
            for segment in &mut meta.segments {
                segment.is_claimed = is_among(segment, &chosen);
            }
        })?;
    }
    Ok(!chosen.is_empty())
}

/// Starts or resumes the merge of the claimed segments, for about `budget` bytes of output.
pub fn merge_claimed(merge: Held, budget: u64) -> Result<()> {
    let store = merge.store;
    let Meta { segments: mut inputs, merge: paused, .. } = Meta::read(store)?;
    inputs.retain(|segment| segment.is_claimed);
    ensure(!inputs.is_empty(), "a merge has no inputs")?;
    pause(store, "merge-after-claim");
    let paused = match paused {
        Some(Paused { output, progress }) => {
            progress.verify(store)?;
            Some((output, codec::take(&mut &progress.read_all(store)?[..])?))
        }
        None => verify(store, &inputs).map(|()| None)?,
    };
    match merge::step(store, &inputs, &merge, paused, budget)? {
        Step::Done(merged) => {
            pause(store, "merge-before-publish");
            merge.publish(|meta| {
                replace(meta, &inputs, &merged);
                meta.merge = None;
            })?;
        }
        Step::Paused(output, progress) => {
            let mut bytes = Vec::new();
            progress.put(&mut bytes);
            let paused = Paused { output, progress: Blob::write(&merge, &bytes)? };
            pause(store, "merge-before-checkpoint");
            merge.publish(|meta| meta.merge = Some(paused.clone()))?;
        }
    }
    pause(store, "merge-after-step");
    Ok(())
}

/// Keeps a merge from giving damaged bytes a good checksum.
fn verify(store: &dyn Store, inputs: &[Segment]) -> Result<()> {
    inputs.iter().flat_map(Segment::blobs).try_for_each(|blob| blob.verify(store))
}

fn replace(meta: &mut Meta, inputs: &[Segment], merged: &Segment) {
    meta.segments.retain(|segment| !is_among(segment, inputs));
    meta.segments.push(merged.clone());
}

pub fn is_among(segment: &Segment, segments: &[Segment]) -> bool {
    segments.iter().any(|other| other.id() == segment.id())
}
