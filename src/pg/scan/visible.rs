//! For an index-only scan: keeps the TIDs whose rows the snapshot sees.
//!
//! The executor counts a TID on an all-visible page without reading it. Were that a dead entry,
//! VACUUM could remove its row and mark the page after we had listed it. A row that the snapshot
//! sees cannot go, so only those are handed over.

use crate::index::{self, Tid};
use crate::interrupt;
use crate::pg::index::Index;
use crate::pg::sys::heap::Heap;
use crate::pg::sys::pause;
use crate::pg::sys::snapshot::Snapshot;

/// How many TIDs share one reading of the vacuum epoch.
const CHUNK: usize = 1024;

pub struct Visible {
    /// From before any entry was listed. While it holds, all-visible pages vouch for their entries.
    epoch: u64,
    ready: std::vec::IntoIter<Tid>,
}

impl Visible {
    pub fn new(index: Index) -> Self {
        Self { epoch: epoch(index), ready: Vec::new().into_iter() }
    }

    pub fn next(
        &mut self,
        index: Index,
        heap: Heap,
        snapshot: Snapshot,
        mut entries: impl Iterator<Item = Tid>,
    ) -> Option<Tid> {
        while self.ready.len() == 0 {
            let chunk: Vec<Tid> = entries.by_ref().take(CHUNK).collect();
            chunk.first()?;
            let pages = || chunk.chunk_by(|a, b| a.block() == b.block());
            pause::at("count-after-listing");
            let vouched = heap.are_all_visible(pages().map(|tids| tids[0].block()));
            let is_current = epoch(index) == self.epoch;
            let mut ready = Vec::with_capacity(chunk.len());
            for (tids, is_vouched) in pages().zip(vouched) {
                if is_vouched && is_current {
                    ready.extend_from_slice(tids);
                    continue;
                }
                interrupt::check();
                heap.with_page(tids[0].block(), None, |page| {
                    let is_visible = |tid: &&Tid| page.has_visible_version(tid.offset(), snapshot);
                    ready.extend(tids.iter().filter(is_visible));
                });
            }
            self.ready = ready.into_iter();
        }
        self.ready.next()
    }
}

fn epoch(index: Index) -> u64 {
    index.expect(index::epoch(&index.pages()))
}
