//! Adding one entry, and the share of upkeep that falls to its writer.

use super::batch::Batch;
use super::upkeep;
use crate::analysis::Analyzer;
use crate::index::directory::meta::Meta;
use crate::index::directory::pending::{self, Appended};
use crate::index::directory::space::Held;
use crate::index::storage::store::{Lock, Store, pause};
use crate::index::{Result, Row, Tid};

/// Every query reads the pending pages, so they are flushed once this many are full.
const FLUSH_PAGES: usize = 16;

/// Buffers that are reused from one entry to the next.
#[derive(Default)]
pub struct Inserter {
    batch: Batch,
    record: Vec<u8>,
}

impl Inserter {
    /// Adds an entry. Now and then that includes a flush and one short step of merging.
    pub fn insert(
        &mut self,
        store: &dyn Store,
        tid: Tid,
        row: Row,
        analyzer: &Analyzer,
        memory: usize,
    ) -> Result<()> {
        // Taken, so that a huge document's buffers are freed however this ends.
        let mut batch = std::mem::take(&mut self.batch);
        batch.clear();
        let format = Meta::format(store)?;
        batch.add(tid, row, analyzer, format)?;
        let encode = |tid, length, cells: &mut dyn Iterator<Item = pending::Cell>| {
            pending::encode((tid, length, cells), format, store.page_size(), &mut self.record)
        };
        let is_merge_due = if batch.may_fit(store.page_size()) && batch.with_only_entry(encode) {
            self.batch = batch;
            self.append(store, memory)?
        } else {
            Held::wait(store, Lock::Flush, |flush| {
                upkeep::relieve_metapage(flush, memory)?;
                let segment = batch.write(&flush, format)?;
                pause(store, "insert-before-publish");
                flush.publish(|meta| meta.segments.push(segment.clone()))?;
                upkeep::merge_small(flush, memory)
            })?
        };
        if is_merge_due { upkeep::advance_large(store, memory) } else { Ok(()) }
    }

    /// Returns whether a large merge is due.
    fn append(&self, store: &dyn Store, memory: usize) -> Result<bool> {
        let flush = |flush| {
            upkeep::relieve_metapage(flush, memory)?;
            upkeep::flush_sealed(flush, FLUSH_PAGES)?;
            upkeep::merge_small(flush, memory)
        };
        loop {
            match pending::append(store, &self.record)? {
                Appended::ToTail | Appended::ToNewPage(..=FLUSH_PAGES) => return Ok(false),
                Appended::ToNewPage(_) => {
                    return Ok(Held::attempt(store, Lock::Flush, flush)?.unwrap_or(false));
                }
                Appended::No => Held::wait(store, Lock::Flush, flush)?,
            };
        }
    }
}
