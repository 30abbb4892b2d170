//! Building an index within a memory budget.
//!
//! Each time memory fills, the batch becomes a segment in a scratch file. At the end those are
//! merged into the index's own file, which so has no free page but the spare ones.

use super::batch::Batch;
use super::merge;
use super::policy::Policy;
use crate::analysis::Analyzer;
use crate::index::directory::meta::Meta;
use crate::index::segment::Segment;
use crate::index::storage::blob::{Blob, NewFile, Space};
use crate::index::storage::store::Pages;
use crate::index::{Format, Result, Row, Tid};

pub struct Builder<'a> {
    pages: &'a dyn Pages,
    scratch: NewFile<'a>,
    build_id: u64,
    label: Vec<u8>,
    memory: usize,
    batch: Batch,
    runs: Vec<Segment>,
    /// For an index of these runs.
    policy: Policy,
    /// Only tests build any but the newest.
    pub(in crate::index) format: Format,
}

impl<'a> Builder<'a> {
    /// Both files must be empty. Each is written in order from page 1, and the metapage last.
    /// `build_id` tells this build from all others; `label` is kept for [`label`](crate::index::label).
    pub fn new(
        pages: &'a dyn Pages,
        scratch: &'a dyn Pages,
        build_id: u64,
        label: &[u8],
        memory: usize,
    ) -> Self {
        Self {
            pages,
            scratch: NewFile::new(scratch),
            build_id,
            label: label.to_vec(),
            memory,
            batch: Batch::default(),
            runs: Vec::new(),
            policy: Policy::new(&[], memory, pages.page_size()),
            format: Format::default(),
        }
    }

    /// Adds an entry. They may come in any order.
    pub fn add(&mut self, tid: Tid, row: Row, analyzer: &Analyzer) -> Result<()> {
        // The rest is for the moments when a table grows, and for the allocator's own slack.
        let is_heavy = self.batch.memory() > self.memory / 4 * 3;
        if is_heavy || self.batch.is_full() || self.batch.len() as u64 >= self.policy.max_entries {
            self.spill()?;
        }
        self.batch.add(tid, row, analyzer, self.format)
    }

    pub fn finish(mut self) -> Result<()> {
        let space = &NewFile::new(self.pages);
        let label = Blob::write(space, &self.label)?;
        let segments = if self.runs.is_empty() && self.batch.len() > 0 {
            vec![self.batch.write(space, self.format)?]
        } else {
            self.spill()?;
            self.merge_runs(space)?
        };
        let next_id = space.first_unused().into();
        let mut meta = Meta {
            build_id: self.build_id,
            next_id,
            label,
            segments,
            format: self.format,
            ..Meta::default()
        };
        let blank = vec![0; self.pages.page_size()];
        let spare = (space.first_unused()..).take(meta.spare_pages(blank.len()) as usize);
        spare.for_each(|page| self.pages.write(page, &blank));
        let mut page = vec![0; self.pages.metapage_size()];
        meta.encode(&mut page)?;
        self.pages.write(0, &page);
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        if self.batch.len() > 0 {
            self.runs.push(self.batch.write(&self.scratch, self.format)?);
            self.batch = Batch::default();
            self.policy = Policy::new(&self.runs, self.memory, self.pages.page_size());
        }
        Ok(())
    }

    fn merge_runs(&mut self, space: &dyn Space) -> Result<Vec<Segment>> {
        loop {
            let (groups, is_last_pass) = self.policy.group_runs(&self.runs);
            let target = if is_last_pass { space } else { &self.scratch };
            let merged =
                groups.into_iter().map(|group| merge::whole(self.scratch.pages(), group, target));
            let merged = merged.collect::<Result<_>>()?;
            if is_last_pass {
                return Ok(merged);
            }
            self.runs = merged;
        }
    }
}
