//! Building an index within a memory budget.
//!
//! Each time memory fills, the batch becomes a segment in a scratch file. At the end those are
//! merged into the index's own file, which so has no free page but the spare ones.
//! Builders may also share the work, as a [`Team`].

use super::batch::Batch;
use super::merge;
use super::policy::Policy;
use super::team::Team;
use crate::analysis::Analyzer;
use crate::index::directory::meta::{Meta, TOO_MANY_SEGMENTS};
use crate::index::segment::Segment;
use crate::index::storage::blob::{Blob, NewFile, Space};
use crate::index::storage::codec::{self, Codec};
use crate::index::storage::store::Pages;
use crate::index::{Format, Result, Row, Tid};

pub struct Builder<'a> {
    pages: &'a dyn Pages,
    scratch: NewFile<'a>,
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
    pub fn new(pages: &'a dyn Pages, scratch: &'a dyn Pages, memory: usize) -> Self {
        Self {
            pages,
            scratch: NewFile::new(scratch),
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

    /// `build_id` tells this build from all others; `label` is kept for [`label`](crate::index::label).
    pub fn finish(mut self, build_id: u64, label: &[u8]) -> Result<()> {
        let space = &NewFile::new(self.pages);
        let label = Blob::write(space, label)?;
        let segments = if self.runs.is_empty() && self.batch.len() > 0 {
            vec![self.batch.write(space, self.format)?]
        } else {
            self.spill()?;
            self.merge_runs(|scratch, group| merge::whole(scratch.pages(), group, space))?
        };
        publish(space, Meta { build_id, label, segments, format: self.format, ..Meta::default() })
    }

    /// Writes this builder's segments beside those of the rest of its `team`, which has counted its
    /// entries. Returns their description for [`join_shares`], which is no larger than a metapage.
    pub fn finish_share(mut self, team: &Team) -> Result<Vec<u8>> {
        self.spill()?;
        // A segment may be as large as the whole index allows, so that there are few.
        let pages = self.pages;
        self.policy = Policy::for_entries(team.entries(), self.memory, pages.page_size());
        let segments = self.merge_runs(|scratch, group| {
            let segment = match group {
                [only] => only.clone(),
                _ => merge::whole(scratch.pages(), group, scratch)?,
            };
            Ok(Segment { blob: team.copy(&segment.blob, scratch.pages(), pages)?, ..segment })
        })?;
        let mut share = Vec::new();
        segments.put(&mut share);
        if share.len() <= pages.metapage_size() { Ok(share) } else { Err(TOO_MANY_SEGMENTS) }
    }

    fn spill(&mut self) -> Result<()> {
        if self.batch.len() > 0 {
            self.runs.push(self.batch.write(&self.scratch, self.format)?);
            self.batch = Batch::default();
            self.policy = Policy::new(&self.runs, self.memory, self.pages.page_size());
        }
        Ok(())
    }

    /// Merges the runs in passes. Those of the last pass go to `finish`, with the file that they are in.
    fn merge_runs(
        &mut self,
        finish: impl Fn(&NewFile, &[Segment]) -> Result<Segment>,
    ) -> Result<Vec<Segment>> {
        let scratch = &self.scratch;
        loop {
            let (groups, is_last_pass) = self.policy.group_runs(&self.runs);
            if is_last_pass {
                return groups.into_iter().map(|group| finish(scratch, group)).collect();
            }
            let merged =
                groups.into_iter().map(|group| merge::whole(scratch.pages(), group, scratch));
            self.runs = merged.collect::<Result<_>>()?;
        }
    }
}

/// Ends a team's build, given what [`Builder::finish_share`] returned to each of its builders.
pub fn join_shares(
    pages: &dyn Pages,
    team: &Team,
    shares: &[Vec<u8>],
    build_id: u64,
    label: &[u8],
) -> Result<()> {
    let mut segments = Vec::new();
    for share in shares {
        segments.extend(codec::take::<Vec<Segment>>(&mut &share[..])?);
    }
    let space = &NewFile::from_page(pages, team.first_unused());
    let label = Blob::write(space, label)?;
    publish(space, Meta { build_id, label, segments, ..Meta::default() })
}

/// Writes the spare pages and then the metapage.
fn publish(space: &NewFile, mut meta: Meta) -> Result<()> {
    let pages = space.pages();
    meta.next_id = space.first_unused().into();
    let blank = vec![0; pages.page_size()];
    let spare = (space.first_unused()..).take(meta.spare_pages(blank.len()) as usize);
    spare.for_each(|page| pages.write(page, &blank));
    let mut page = vec![0; pages.metapage_size()];
    meta.encode(&mut page)?;
    pages.write(0, &page);
    Ok(())
}
