//! Which segments to merge, and how large one may grow.

use crate::index::directory::meta::Meta;
use crate::index::segment::Segment;

/// A writer merges a tier once it has this many segments. Each tier is this much larger.
const TIER: usize = 8;
/// A vacuum rewrites a segment once one entry in this many is dead.
const DEAD_SHARE: u32 = 8;
/// The most segments of full size: memory yields to the room on the metapage.
const MAX_FULL: u64 = 24;

#[derive(Clone, Copy)]
pub struct Policy {
    /// The most entries that a merge takes on.
    pub max_entries: u64,
    max_inputs: usize,
    /// The most for a writer, which merges their documents in one step, and does so when the
    /// file is at its fullest, before a vacuum.
    writer_entries: u64,
}

impl Policy {
    pub fn new(segments: &[Segment], memory: usize, page_size: usize) -> Self {
        let total = segments.iter().map(|segment| u64::from(segment.live_entries())).sum();
        Self::for_entries(total, memory, page_size)
    }

    /// For an index of `total` live entries.
    pub fn for_entries(total: u64, memory: usize, page_size: usize) -> Self {
        let step_entries = 64 * page_size as u64;
        // A merge needs room for its output beside its inputs, and the file never shrinks.
        let for_space = (total * 2 / 5).max(step_entries / 4);
        Self {
            max_entries: for_space.min(memory as u64 / 8).max(total / MAX_FULL),
            max_inputs: (memory / (16 * page_size)).clamp(TIER, 64),
            writer_entries: (total / 6).clamp(step_entries / 4, step_entries),
        }
    }

    /// The next merge for a writer: the lowest tier that has filled.
    pub fn for_writer(mut self, meta: &Meta) -> Option<Vec<Segment>> {
        self.max_entries = self.max_entries.min(self.writer_entries);
        self.lowest_full_tier(by_size(meta))
    }

    /// The next merge when the metapage is crowded: a full tier, or else the smallest segments.
    /// `None` if a vacuum has claimed nearly all, whose own merges will make room.
    pub fn for_crowding(self, meta: &Meta) -> Option<Vec<Segment>> {
        let free = by_size(meta);
        let smallest = free.get(..TIER).map(<[_]>::to_vec);
        self.lowest_full_tier(free).or(smallest)
    }

    fn lowest_full_tier(self, mut segments: Vec<Segment>) -> Option<Vec<Segment>> {
        segments.retain(|segment| u64::from(segment.entries()) <= self.max_entries / 2);
        segments.sort_by_key(tier);
        let mut tiers = segments.chunk_by(|a, b| tier(a) == tier(b));
        let tier = tiers.find_map(|tier| tier.get(..TIER))?;
        Some(tier[..self.fitting(tier)].to_vec())
    }

    /// The next merge for a vacuum: as many of the smallest segments as repay rewriting the
    /// largest of them, or else one with many dead entries. That goes first if the merge would grow
    /// the file, as it makes room.
    pub fn for_vacuum(self, meta: &Meta) -> Option<Vec<Segment>> {
        let free = by_size(meta);
        let is_dirty =
            |segment: &Segment| segment.dead_entries >= segment.entries().div_ceil(DEAD_SHARE);
        let repays = |group: &&[Segment]| {
            group.split_last().is_some_and(|(largest, rest)| {
                let gained: u64 = rest.iter().map(|segment| segment.blob.pages()).sum();
                is_dirty(largest) || 4 * gained >= largest.blob.pages()
            })
        };
        let group = (1..=self.fitting(&free)).rev().map(|count| &free[..count]).find(repays);
        let dirty = free.iter().find(|segment| is_dirty(segment)).map(std::slice::from_ref);
        let room: u32 = meta.gaps().0.iter().map(|gap| gap.pages).sum();
        let pages = |group: &[Segment]| {
            group
                .iter()
                .map(|segment| segment.blob.pages() as f64 * segment.live_share())
                .sum::<f64>()
        };
        let may_go_first = |group: &&[Segment]| {
            pages(group) <= room.into() || dirty.is_none_or(|dirty| pages(dirty) >= pages(group))
        };
        group.filter(may_go_first).or(dirty).map(<[_]>::to_vec)
    }

    /// Cuts a build's runs into merges, and tells whether their outputs are as large as they get.
    pub fn group_runs(self, mut runs: &[Segment]) -> (Vec<&[Segment]>, bool) {
        let (mut groups, mut is_last_pass) = (Vec::new(), true);
        while !runs.is_empty() {
            let (group, rest) = runs.split_at(self.fitting(runs));
            is_last_pass &= group.len() < self.max_inputs || rest.is_empty();
            groups.push(group);
            runs = rest;
        }
        (groups, is_last_pass)
    }

    /// How many of the first `segments` one merge can take. One always fits.
    fn fitting(self, segments: &[Segment]) -> usize {
        let mut entries = 0;
        let fitting = segments.iter().take(self.max_inputs).take_while(|segment| {
            entries += u64::from(segment.live_entries());
            entries <= self.max_entries
        });
        fitting.count().max(segments.len().min(1))
    }
}

/// The unclaimed segments, smallest first.
fn by_size(meta: &Meta) -> Vec<Segment> {
    let mut free: Vec<_> =
        meta.segments.iter().filter(|segment| !segment.is_claimed).cloned().collect();
    free.sort_by_key(Segment::live_entries);
    free
}

/// A flush makes a segment of tier 0.
fn tier(segment: &Segment) -> u32 {
    (segment.blob.pages() / 2).max(1).ilog(TIER as u64)
}
