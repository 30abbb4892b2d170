//! The entries that a snapshot cannot see.
//!
//! The host keeps a set of such TIDs up to date. From it each segment gets a mask of its dead and
//! hidden docs, and each long list a count of its masked postings. Both are patched from a log of
//! changes, so a query pays for what changed since the last one and not for what is hidden.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::index::segment::Segment;
use crate::index::segment::dictionary::List;
use crate::index::segment::documents::{Lengths, Tally};
use crate::index::storage::bits::{self, Bitmap};
use crate::index::storage::store::Pages;
use crate::index::{Result, Tid, ensure};

/// Past this many changes, starting over is cheaper than patching.
const MAX_LOG: usize = 4096;
/// A shorter list is counted again each time.
const REMEMBERED_DF: u32 = 1024;
const MAX_REMEMBERED: usize = 2048;

/// The TIDs that a snapshot cannot see. It serves one build of one index, through any views and
/// snapshots, and stays valid when a call fails or unwinds.
#[derive(Default)]
pub struct Hidden {
    tids: TidSet,
    /// The TIDs that came or went since the masks were last patched.
    changes: Vec<Tid>,
    /// By the ids of the segment and of its dead bitmap.
    masks: HashMap<(u64, u64), Mask>,
}

impl Hidden {
    /// Replaces the block's hidden offsets, which ascend. Those with no live entry have no effect.
    pub fn set(&mut self, block: u32, offsets: &[u16]) {
        let old: Vec<u16> = self.tids.block(block).collect();
        let gone = old.iter().filter(|offset| offsets.binary_search(offset).is_err());
        let new = offsets.iter().filter(|offset| old.binary_search(offset).is_err());
        for tid in gone.chain(new).map(|&offset| Tid::new(block, offset)) {
            self.tids.toggle(tid);
            if self.changes.len() == MAX_LOG {
                self.changes.clear();
                self.masks.clear();
            }
            if !self.masks.is_empty() {
                self.changes.push(tid);
            }
        }
    }

    /// The bytes held, roughly.
    pub fn memory(&self) -> usize {
        let mask = |mask: &Mask| {
            mask.docs.0.len() + mask.log.capacity() * 8 + mask.overlaps.capacity() * 25
        };
        self.tids.words * 32
            + self.tids.groups.len() * 96
            + self.masks.values().map(mask).sum::<usize>()
    }

    /// A copy for another process: the number of words of TIDs, each of those after its key, then
    /// the masks if they are current. Each is its key, its correction, its size in bytes and its docs.
    pub fn to_words(&self) -> Vec<u64> {
        let mut words = Vec::with_capacity(self.memory() / 8);
        words.push(self.tids.words as u64);
        self.tids.groups.values().for_each(|group| words.extend(group.as_flattened()));
        for (&(segment, dead), mask) in self.masks.iter().filter(|_| self.changes.is_empty()) {
            let (Tally { docs, length }, size) = (mask.correction, mask.docs.0.len());
            words.extend([segment, dead, docs, length, size as u64]);
            words.extend((0..size).step_by(8).map(|byte| mask.docs.word_at(byte)));
        }
        words
    }

    pub fn from_words(words: &[u64]) -> Option<Self> {
        let (&count, mut rest) = words.split_first()?;
        let tids = rest.split_off(..2 * count as usize)?.as_chunks().0;
        let tids = TidSet::of(tids);
        let mut masks = HashMap::default();
        while let Some((&[segment, dead, docs, length, size], after)) = rest.split_first_chunk() {
            rest = after;
            let bits = rest.split_off(..size.div_ceil(8) as usize)?;
            let bits: Vec<[u8; 8]> = bits.iter().map(|word| word.to_le_bytes()).collect();
            let mut bytes = bits.into_flattened();
            bytes.truncate(size as usize);
            let correction = Tally { docs, length };
            masks.insert(
                (segment, dead),
                Mask { docs: Bitmap(bytes), correction, ..Mask::default() },
            );
        }
        Some(Self { tids, changes: Vec::new(), masks })
    }

    pub(super) fn contains(&self, tid: Tid) -> bool {
        self.tids.contains(tid)
    }

    /// A current mask for each of `segments`. Those of all others are dropped.
    pub(super) fn masks(
        &mut self,
        pages: &dyn Pages,
        segments: &[Segment],
    ) -> Result<Vec<&mut Mask>> {
        self.masks.retain(|key, _| segments.iter().any(|segment| *key == key_of(segment)));
        self.changes.sort_unstable();
        for segment in segments {
            // A mask is out of the map while it changes, so a failure only loses it.
            let mask = match self.masks.remove(&key_of(segment)) {
                Some(mut mask) => {
                    let next =
                        |from| self.changes.get(self.changes.partition_point(|&tid| tid < from));
                    mask.patch(pages, segment, &self.tids, |from| next(from).copied())?;
                    mask
                }
                None => {
                    let mut mask = Mask::default();
                    mask.patch(pages, segment, &self.tids, |from| self.tids.next(from))?;
                    mask
                }
            };
            self.masks.insert(key_of(segment), mask);
        }
        self.changes.clear();
        let mut masks: Vec<_> = self.masks.iter_mut().collect();
        masks.sort_by_key(|(key, _)| segments.iter().position(|segment| **key == key_of(segment)));
        ensure(masks.len() == segments.len(), "a segment is listed twice")?;
        Ok(masks.into_iter().map(|(_, mask)| mask).collect())
    }
}

fn key_of(segment: &Segment) -> (u64, u64) {
    (segment.id(), segment.dead.id)
}

/// Words of 64 neighbouring TIDs, none of them zero, each after its key and in order of that.
/// They are kept in groups, so that a change moves few and a copy takes few allocations.
#[derive(Default)]
struct TidSet {
    groups: BTreeMap<u64, Vec<[u64; 2]>>,
    words: usize,
}

/// The words of 64 blocks share a group.
fn group_of(key: u64) -> u64 {
    u64::from(Tid(key * 64).block() / 64)
}

impl TidSet {
    fn of(words: &[[u64; 2]]) -> Self {
        let groups = words.chunk_by(|a, b| group_of(a[0]) == group_of(b[0]));
        let groups = groups.map(|group| (group_of(group[0][0]), group.to_vec())).collect();
        Self { groups, words: words.len() }
    }

    fn contains(&self, tid: Tid) -> bool {
        let key = tid.0 / 64;
        self.groups.get(&group_of(key)).is_some_and(|group| {
            let found = group.binary_search_by_key(&key, |&[key, _]| key);
            found.is_ok_and(|place| group[place][1] >> (tid.0 % 64) & 1 == 1)
        })
    }

    fn toggle(&mut self, tid: Tid) {
        let key = tid.0 / 64;
        let group = self.groups.entry(group_of(key)).or_default();
        let place = group.binary_search_by_key(&key, |&[key, _]| key).unwrap_or_else(|place| {
            group.insert(place, [key, 0]);
            self.words += 1;
            place
        });
        group[place][1] ^= 1 << (tid.0 % 64);
        if group[place][1] == 0 {
            group.remove(place);
            self.words -= 1;
        }
        if group.is_empty() {
            self.groups.remove(&group_of(key));
        }
    }

    fn from(&self, first: Tid) -> impl Iterator<Item = Tid> {
        let least = first.0 / 64;
        let groups = self.groups.range(group_of(least)..).map(|(_, group)| group);
        let words =
            groups.flat_map(move |group| &group[group.partition_point(|&[key, _]| key < least)..]);
        words.flat_map(move |&[key, word]| {
            let wanted = if key == least { u64::MAX << (first.0 % 64) } else { u64::MAX };
            bits::ones(word & wanted).map(move |bit| Tid(key * 64 + u64::from(bit)))
        })
    }

    fn next(&self, first: Tid) -> Option<Tid> {
        self.from(first).next()
    }

    fn block(&self, block: u32) -> impl Iterator<Item = u16> {
        self.from(Tid::new(block, 0)).take_while(move |tid| tid.block() == block).map(Tid::offset)
    }
}

#[derive(Default)]
pub(super) struct Mask {
    /// The dead and the hidden docs. It has no bytes until it is needed.
    docs: Bitmap,
    lengths: Option<Lengths>,
    /// What the hidden docs add to the segment's tally: a negative amount.
    pub correction: Tally,
    /// The docs that were hidden (true) or shown again, in order.
    log: Vec<(u32, bool)>,
    /// By a list's offset: its masked postings, when the log had this length.
    overlaps: HashMap<u64, (u32, usize)>,
}

impl Mask {
    fn load(&mut self, pages: &dyn Pages, segment: &Segment) -> Result<&Lengths> {
        let lengths = match self.lengths.take() {
            Some(lengths) => lengths,
            None => {
                let lengths = segment.lengths(pages)?;
                // A copy comes with its docs and without its lengths.
                if self.docs.0.is_empty() {
                    self.docs = segment.dead_docs(pages)?;
                }
                lengths
            }
        };
        Ok(self.lengths.insert(lengths))
    }

    /// Makes the mask agree with `hidden` on some TIDs: `next` gives the first from a TID on.
    fn patch(
        &mut self,
        pages: &dyn Pages,
        segment: &Segment,
        hidden: &TidSet,
        next: impl Fn(Tid) -> Option<Tid>,
    ) -> Result<()> {
        let (mut tids, mut liveness) = (segment.tids(pages), segment.liveness(pages));
        let (mut nth, mut from) = (0, Tid::new(segment.documents.range.first_block, 0));
        while let Some(wanted) = next(from) {
            nth = tids.seek(nth, wanted)?;
            let Some((tid, doc)) = tids.nth(nth)? else {
                break;
            };
            ensure(tid >= wanted, "a segment's entries are out of order")?;
            from = Tid(tid.0 + u64::from(tid == wanted));
            if tid != wanted || !liveness.is_live(doc)? {
                continue;
            }
            let length = self.load(pages, segment)?.of(doc);
            let is_hidden = hidden.contains(tid);
            if self.docs.contains(doc) != is_hidden {
                self.docs.toggle(doc);
                self.correction.count(length, if is_hidden { -1 } else { 1 });
                if self.log.len() == MAX_LOG {
                    self.forget();
                }
                if !self.overlaps.is_empty() {
                    self.log.push((doc, is_hidden));
                }
            }
        }
        Ok(())
    }

    fn forget(&mut self) {
        self.log.clear();
        self.overlaps.clear();
    }

    /// The dead and the hidden docs, unless none of them is a document.
    pub fn docs(&mut self, pages: &dyn Pages, segment: &Segment) -> Result<Option<&Bitmap>> {
        if segment.dead_entries == 0 && self.correction.docs == 0 {
            return Ok(None);
        }
        self.load(pages, segment)?;
        Ok(Some(&self.docs))
    }

    /// Takes the dead and the hidden docs out of `docs`, NULLs too.
    pub fn remove_from(
        &mut self,
        pages: &dyn Pages,
        segment: &Segment,
        docs: &mut Bitmap,
    ) -> Result<()> {
        self.docs(pages, segment)?;
        docs.combine(&self.docs, |wanted, masked| wanted & !masked);
        Ok(())
    }

    /// The list's postings that are neither dead nor hidden.
    pub fn doc_freq(&mut self, pages: &dyn Pages, segment: &Segment, list: List) -> Result<u32> {
        if self.docs(pages, segment)?.is_none() {
            return Ok(list.df);
        }
        let overlap = match self.overlaps.get(&list.offset) {
            Some(&(overlap, logged)) if logged == self.log.len() => overlap,
            Some(&(mut overlap, logged)) if self.log.len() - logged < list.df as usize / 256 => {
                let mut postings = segment.postings(pages, list)?;
                let mut changes = self.log[logged..].to_vec();
                changes.sort_unstable();
                for (doc, is_hidden) in changes {
                    if postings.count(doc)? > 0 {
                        overlap = overlap.wrapping_add_signed(if is_hidden { 1 } else { -1 });
                    }
                }
                overlap
            }
            _ => segment.postings(pages, list)?.overlap(&self.docs)?,
        };
        if list.df >= REMEMBERED_DF {
            if self.overlaps.len() == MAX_REMEMBERED {
                self.forget();
            }
            self.overlaps.insert(list.offset, (overlap, self.log.len()));
        }
        Ok(list.df.saturating_sub(overlap))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_copy_of_the_tids_equals_a_plain_set(
            toggled in prop::collection::vec((0..12_u32, 1..4_u16), 0..200),
        ) {
            let (mut hidden, mut plain) = (Hidden::default(), BTreeSet::new());
            let spread = |&(block, offset): &(u32, u16)| Tid::new(block * 32, offset * 31);
            for tid in toggled.iter().map(spread) {
                hidden.tids.toggle(tid);
                if !plain.remove(&tid) {
                    plain.insert(tid);
                }
            }
            let copy = Hidden::from_words(&hidden.to_words()).unwrap();
            for tid in toggled.iter().map(spread).chain([Tid::FIRST]) {
                prop_assert_eq!(copy.contains(tid), plain.contains(&tid));
                prop_assert!(copy.tids.from(tid).eq(plain.range(tid..).copied()));
            }
        }
    }
}
