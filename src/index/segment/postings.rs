//! A term's postings: the docs that hold it, ascending, each with its count.
//!
//! Layout: blocks of 128 postings; the postings left over; then 8 bytes for each block: its last
//! doc (4), its size (2) and its highest count (2, saturating). As docs are numbered by length,
//! that count and the first doc's length bound every score in the block.

use std::ops::Range;

use bitpacking::{BitPacker, BitPacker4x};

use super::block::{self, BLOCK, Block, MALFORMED};
use super::dictionary::List;
use super::positions::PositionsWriter;
use crate::index::storage::bits::Bitmap;
use crate::index::storage::blob::{Blob, Reader, Writer};
use crate::index::storage::codec::fixed;
use crate::index::storage::store::Pages;
use crate::index::{Result, ensure};
use crate::vectors;

const SKIP_SIZE: u64 = 8;

/// Holds a list's postings, a few bytes for each, while its positions go out before them.
pub struct PostingsWriter {
    pub positions: PositionsWriter,
    packer: BitPacker4x,
    docs: [u32; BLOCK],
    counts: [u32; BLOCK],
    held: usize,
    /// The doc after the last one encoded.
    base: u32,
    /// The sums of what has been encoded.
    list: List,
    skips: Vec<u8>,
    block: Vec<u8>,
    bytes: Vec<u8>,
}

impl Default for PostingsWriter {
    fn default() -> Self {
        let (positions, list, skips, block, bytes) = Default::default();
        let (packer, docs, counts) = (BitPacker4x::new(), [0; BLOCK], [0; BLOCK]);
        Self { positions, packer, docs, counts, held: 0, base: 0, list, skips, block, bytes }
    }
}

impl PostingsWriter {
    /// Docs must ascend, and counts be positive.
    #[inline]
    pub fn push(&mut self, doc: u32, count: u32) {
        self.docs[self.held] = doc;
        self.counts[self.held] = count;
        self.held += 1;
        if self.held == BLOCK {
            self.end_block();
        }
    }

    /// Ends the list and readies the writer for the next.
    pub fn finish(&mut self, out: &mut Writer) -> Result<List> {
        let positions = self.positions.finish(out)?;
        block::encode_rest(&self.docs[..self.held], &self.counts, self.base, &mut self.bytes);
        self.bytes.append(&mut self.skips);
        self.add_up_held();
        let (offset, size) = (out.position(), self.bytes.len() as u64);
        out.write(&self.bytes)?;
        self.bytes.clear();
        self.base = 0;
        Ok(List { offset, size, positions, ..std::mem::take(&mut self.list) })
    }

    fn end_block(&mut self) {
        let most = block::encode(self.packer, &self.docs, &self.counts, self.base, &mut self.block);
        let last = self.docs[BLOCK - 1];
        self.skips.extend(last.to_le_bytes());
        self.skips.extend((self.block.len() as u16).to_le_bytes());
        self.skips.extend(u16::try_from(most).unwrap_or(u16::MAX).to_le_bytes());
        self.bytes.append(&mut self.block);
        self.base = last + 1;
        self.add_up_held();
    }

    fn add_up_held(&mut self) {
        self.list.occurrences +=
            self.counts[..self.held].iter().map(|&count| u64::from(count)).sum::<u64>();
        self.list.df += std::mem::take(&mut self.held) as u32;
    }
}

#[derive(Clone, Copy)]
struct Skip {
    last: u32,
    most: u32,
    /// Where the block ends, from the start of the list.
    end: u64,
}

/// A cursor over one list at a time. Every doc that it yields is below the segment's `entries`.
pub struct Postings<'a> {
    reader: Reader<'a>,
    packer: BitPacker4x,
    entries: u32,
    list: List,
    /// One for each block, and for the postings left over.
    skips: Vec<Skip>,
    /// The block that the last search came to.
    at: usize,
    /// The block that is decoded.
    loaded: Option<usize>,
    block: Block,
}

impl<'a> Postings<'a> {
    pub fn new(pages: &'a dyn Pages, blob: &'a Blob, entries: u32) -> Self {
        let block = Block::new();
        let (reader, packer, list) =
            (Reader::new(pages, blob), BitPacker4x::new(), List::default());
        Self { reader, packer, entries, list, skips: Vec::new(), at: 0, loaded: None, block }
    }

    pub fn open(&mut self, list: List) -> Result<()> {
        (self.list, self.at, self.loaded) = (list, 0, None);
        self.skips.clear();
        let table_size = u64::from(list.df) / BLOCK as u64 * SKIP_SIZE;
        let is_sound = (1..=self.entries).contains(&list.df)
            && table_size <= list.size
            && list.offset.checked_add(list.size).is_some();
        ensure(is_sound, MALFORMED)?;
        let postings_size = list.size - table_size;
        let (mut base, mut end) = (0, 0);
        if table_size > 0 {
            // A short list is fetched whole, which also serves its blocks.
            let from = if list.size <= 2048 { 0 } else { postings_size };
            let bytes = self.reader.get(list.offset + from, list.size - from)?;
            let mut ascends = true;
            let table = bytes[(postings_size - from) as usize..].as_chunks::<8>().0;
            self.skips.extend(table.iter().map(|skip| {
                let (last, most) = (fixed::<4>(skip), fixed::<2>(&skip[6..]) as u32);
                ascends &= last >= base;
                (base, end) = (last + 1, end + fixed::<2>(&skip[4..]));
                Skip { last: last as u32, most: if most == 0xffff { u32::MAX } else { most }, end }
            }));
            ensure(ascends && base <= self.entries.into() && end <= postings_size, MALFORMED)?;
        }
        let len = list.df as usize % BLOCK;
        if len > 0 {
            let bytes = self.reader.get(list.offset + end, postings_size - end)?;
            let most = self.block.decode_rest(bytes, len, base as u32, self.entries)?;
            self.loaded = Some(self.skips.len());
            self.skips.push(Skip { last: self.block.last(), most, end: postings_size });
        }
        Ok(())
    }

    pub fn df(&self) -> u32 {
        self.list.df
    }

    #[inline]
    fn load(&mut self, at: usize) -> Result<&Block> {
        if self.loaded != Some(at) {
            self.decode(at)?;
        }
        Ok(&self.block)
    }

    fn decode(&mut self, at: usize) -> Result<()> {
        let before = at.checked_sub(1).map(|before| self.skips[before]);
        let (base, start) = before.map_or((0, 0), |skip| (skip.last + 1, skip.end));
        let Skip { last, end, .. } = self.skips[at];
        let bytes = self.reader.get(self.list.offset + start, end - start)?;
        self.loaded = None;
        if at < self.list.df as usize / BLOCK {
            vectors::widest(
                #[inline(always)]
                || self.block.decode(self.packer, bytes, base, last),
            )?;
        } else {
            self.block.decode_rest(bytes, self.list.df as usize % BLOCK, base, last + 1)?;
            ensure(self.block.last() == last, MALFORMED)?;
        }
        self.loaded = Some(at);
        Ok(())
    }

    /// Walks to the first block that does not end before `doc`, which may be one past the last.
    #[inline]
    fn find(&mut self, doc: u32) -> usize {
        while self.at > 0 && self.skips[self.at - 1].last >= doc {
            self.at -= 1;
        }
        while self.skips.get(self.at).is_some_and(|skip| skip.last < doc) {
            self.at += 1;
        }
        self.at
    }

    /// The term's count in `doc`.
    #[inline(always)]
    pub fn count(&mut self, doc: u32) -> Result<u32> {
        let at = self.find(doc);
        if at == self.skips.len() {
            return Ok(0);
        }
        Ok(self.load(at)?.count_of(doc))
    }

    /// The first doc that is not before `doc`.
    #[inline]
    pub fn first_from(&mut self, doc: u32) -> Result<Option<u32>> {
        let at = self.find(doc);
        if at == self.skips.len() {
            return Ok(None);
        }
        Ok(Some(self.load(at)?.first_from(doc)))
    }

    /// [`Self::first_from`], and the number of postings before that doc's.
    #[inline]
    pub fn nth_from(&mut self, doc: u32) -> Result<Option<(u32, u32)>> {
        let at = self.find(doc);
        if at == self.skips.len() {
            return Ok(None);
        }
        let block = self.load(at)?;
        let (before, is_present) = block.rank(doc);
        Ok(Some((
            if is_present { doc } else { block.first_from(doc) },
            (at * BLOCK + before) as u32,
        )))
    }

    /// A bound on the counts of the docs in `low..high`, and whether one block holds them all.
    #[inline(always)]
    pub fn most(&mut self, low: u32, high: u32) -> (u32, bool) {
        let first = self.find(low);
        let (mut most, mut blocks) = (0, 0);
        for skip in &self.skips[first..] {
            (most, blocks) = (most.max(skip.most), blocks + 1);
            if skip.last + 1 >= high {
                break;
            }
        }
        (most, blocks == 1)
    }

    /// Visits each doc in `low..high` with its count.
    #[inline(always)]
    pub fn for_each(&mut self, low: u32, high: u32, visit: impl FnMut(u32, u32)) -> Result<()> {
        self.for_each_from(low..high, 1, visit)
    }

    /// [`Self::for_each`], but only those whose count is `least` or more.
    #[inline(always)]
    pub fn for_each_from(
        &mut self,
        Range { start: low, end: high }: Range<u32>,
        least: u32,
        mut visit: impl FnMut(u32, u32),
    ) -> Result<()> {
        for at in self.find(low)..self.skips.len() {
            if least <= 1 {
                self.load(at)?.for_each(low, high, &mut visit);
            } else if self.skips[at].most >= least {
                self.load(at)?.for_each_from(low..high, least, &mut visit);
            }
            if self.skips[at].last + 1 >= high {
                break;
            }
        }
        Ok(())
    }

    pub fn verify_bounds(&mut self) -> Result<()> {
        for at in 0..self.skips.len() {
            let mut most = 0;
            self.load(at)?.for_each(0, u32::MAX, &mut |_, count| most = most.max(count));
            ensure(most <= self.skips[at].most, "a block's bound is too low")?;
        }
        Ok(())
    }

    /// How many of the docs are in `set`.
    pub fn overlap(&mut self, set: &Bitmap) -> Result<u32> {
        let (mut overlap, mut start) = (0, 0);
        for at in 0..self.skips.len() {
            let end = self.skips[at].last + 1;
            if set.has_any_within(std::mem::replace(&mut start, end)..end) {
                overlap += self.load(at)?.overlap(set);
            }
        }
        Ok(overlap)
    }

    /// Adds the docs to a set that has room for them.
    pub fn insert_into(&mut self, set: &mut Bitmap) -> Result<()> {
        (0..self.skips.len()).try_for_each(|at| self.load(at).map(|block| block.add_to(set)))
    }
}
