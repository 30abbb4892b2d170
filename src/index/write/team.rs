//! Several builders that fill one index at once, each from its own share of the entries.
//!
//! Each makes finished segments in its scratch file. It then knows their size, takes just so many of
//! the index's pages and copies them there. So no page is left free, and all that remains for one
//! builder alone is to write the metapage.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::index::Result;
use crate::index::storage::blob::{Blob, Extent, TOO_LARGE};
use crate::index::storage::store::{Pages, read_owned};
use crate::interrupt;

/// All that the builders share. It holds no pointer, so it may lie in memory that processes share.
#[derive(Default)]
pub struct Team {
    /// The pages taken so far, which follow the metapage.
    pages: AtomicU32,
    entries: AtomicU64,
}

impl Team {
    /// Each builder leaves a segment or more, which the metapage must list and every query must search.
    pub const MOST_BUILDERS: usize = 16;

    /// Records that a builder has been given more entries.
    pub fn count(&self, entries: u64) {
        self.entries.fetch_add(entries, Relaxed);
    }

    pub fn entries(&self) -> u64 {
        self.entries.load(Relaxed)
    }

    pub(super) fn first_unused(&self) -> u32 {
        self.pages.load(Relaxed) + 1
    }

    /// Copies `blob` to unused pages of the `index`. Like any blob of a build, it gets the number of
    /// its first page as its id.
    pub(super) fn copy(&self, blob: &Blob, scratch: &dyn Pages, index: &dyn Pages) -> Result<Blob> {
        let pages = u32::try_from(blob.pages()).map_err(|_| TOO_LARGE)?;
        let take = |taken: u32| taken.checked_add(pages).filter(|&end| end < u32::MAX);
        let start = self.pages.fetch_update(Relaxed, Relaxed, take).map_err(|_| TOO_LARGE)? + 1;
        let (id, mut page) = (u64::from(start), vec![0; index.page_size()]);
        let sources = blob.extents.iter().flat_map(|extent| extent.start..extent.end());
        for (source, target) in sources.zip(start..) {
            interrupt::check();
            read_owned(scratch, source, blob.id, |bytes| {
                page.copy_from_slice(bytes);
                Ok(())
            })?;
            // A page's checksum does not cover its owner's id.
            page[..size_of_val(&id)].copy_from_slice(&id.to_le_bytes());
            index.write(target, &page);
        }
        Ok(Blob { id, size: blob.size, extents: vec![Extent { start, pages }] })
    }
}
