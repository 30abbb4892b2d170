//! Building an index within a memory budget.
//!
//! Each time memory fills, the batch becomes a segment in a scratch file. At the end those are
//! merged into the index's own file, which so has no free page but the spare ones.

use std::cell::Cell;

use super::batch::Batch;
use super::blob::Blob;
use super::merge;
use super::meta::Meta;
use super::policy::Policy;
use super::segment::Segment;
use super::space::Space;
use super::store::Pages;
use super::{Result, Tid};
use crate::analysis::Analyzer;

pub struct Builder<'a> {
    pages: &'a dyn Pages,
    scratch: &'a dyn Pages,
    next_scratch_page: Cell<u32>,
    build_id: u64,
    label: Vec<u8>,
    memory: usize,
    batch: Batch,
    runs: Vec<Segment>,
    /// For an index of these runs.
    policy: Policy,
}

impl<'a> Builder<'a> {
    /// Both files must be empty. Each is written in order from page 1, and the metapage last.
    /// `build_id` tells this build from all others; `label` is kept for [`label`](super::label).
    pub fn new(
        pages: &'a dyn Pages,
        scratch: &'a dyn Pages,
        build_id: u64,
        label: &[u8],
        memory: usize,
    ) -> Self {
        Self {
            pages,
            scratch,
            next_scratch_page: Cell::new(1),
            build_id,
            label: label.to_vec(),
            memory,
            batch: Batch::default(),
            runs: Vec::new(),
            policy: Policy::new(&[], memory, pages.page_size()),
        }
    }

    /// Adds an entry. They may come in any order.
    pub fn add(&mut self, tid: Tid, doc: Option<&str>, analyzer: &Analyzer) -> Result<()> {
        // The rest is for the moments when a table grows, and for the allocator's own slack.
        let is_heavy = self.batch.memory() > self.memory / 4 * 3;
        if is_heavy || self.batch.is_full() || self.batch.len() as u64 >= self.policy.max_entries {
            self.spill()?;
        }
        self.batch.add(tid, doc, analyzer)
    }

    pub fn finish(mut self) -> Result<()> {
        let next_page = Cell::new(1);
        let space = Space::Private(self.pages, &next_page);
        let label = Blob::write(space, &self.label)?;
        let segments = if self.runs.is_empty() && self.batch.len() > 0 {
            vec![self.batch.write(space)?]
        } else {
            self.spill()?;
            self.merge_runs(space)?
        };
        let next_id = next_page.get().into();
        let mut meta =
            Meta { build_id: self.build_id, next_id, label, segments, ..Meta::default() };
        let blank = vec![0; self.pages.page_size()];
        let spare = (next_page.get()..).take(meta.spare_pages(blank.len()) as usize);
        spare.for_each(|page| self.pages.write(page, &blank));
        let mut page = vec![0; self.pages.metapage_size()];
        meta.encode(&mut page)?;
        self.pages.write(0, &page);
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        if self.batch.len() > 0 {
            self.runs
                .push(self.batch.write(Space::Private(self.scratch, &self.next_scratch_page))?);
            self.batch = Batch::default();
            self.policy = Policy::new(&self.runs, self.memory, self.pages.page_size());
        }
        Ok(())
    }

    fn merge_runs(&mut self, space: Space) -> Result<Vec<Segment>> {
        loop {
            let (groups, is_last_pass) = self.policy.group_runs(&self.runs);
            let scratch = Space::Private(self.scratch, &self.next_scratch_page);
            let target = if is_last_pass { space } else { scratch };
            let merged = groups.into_iter().map(|group| merge::whole(self.scratch, group, target));
            let merged = merged.collect::<Result<_>>()?;
            if is_last_pass {
                return Ok(merged);
            }
            self.runs = merged;
        }
    }
}
