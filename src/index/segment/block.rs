//! A block of 128 postings, or the fewer that are left over at the end of a list.
//!
//! A block is the width of its gaps or [`BITMAP`], the width of its counts, its docs, and its
//! counts less one. Docs are gaps packed in four lanes, or where that is hardly smaller a bitmap,
//! which is searched without decoding. A posting left over is a varint `gap << 1 | (count > 1)`
//! and, if it is over 1, the count.

use std::hint::select_unpredictable;
use std::ops::Range;

use bitpacking::{BitPacker, BitPacker4x};

use crate::index::storage::bits::{self, Bitmap, Packer};
use crate::index::storage::codec::{self, Codec};
use crate::index::{Result, ensure};

pub const BLOCK: usize = 128;
pub const MALFORMED: &str = "a posting list is malformed";
const BITMAP: u8 = 0xff;
const BITMAP_WORDS: usize = 16;

/// Writes to an empty `out` a block whose docs are `base` or more, and returns its highest count.
pub fn encode(
    packer: BitPacker4x,
    docs: &[u32; BLOCK],
    counts: &[u32; BLOCK],
    base: u32,
    out: &mut Vec<u8>,
) -> u32 {
    let (before, last) = (base.checked_sub(1), docs[BLOCK - 1]);
    let gap_width = packer.num_bits_strictly_sorted(before, docs);
    let packed_size = usize::from(gap_width) * BLOCK / 8;
    let bitmap_size = bitmap_size(base, last);
    let most = counts.iter().copied().fold(1, u32::max);
    let count_width = bits::width((most - 1).into());
    out.extend([gap_width, count_width as u8]);
    if bitmap_size <= (packed_size * 5 / 4).clamp(17, BITMAP_WORDS * 8) {
        out[0] = BITMAP;
        out.resize(2 + bitmap_size, 0);
        for doc in docs {
            out[2 + (doc / 8 - base / 8) as usize] |= 1 << (doc % 8);
        }
    } else {
        out.resize(2 + packed_size, 0);
        packer.compress_strictly_sorted(before, docs, &mut out[2..], gap_width);
    }
    if count_width > 0 {
        let mut packer = Packer::default();
        for count in counts {
            packer.push(out, (count - 1).into(), count_width);
        }
    }
    most
}

pub fn encode_rest(docs: &[u32], counts: &[u32], mut base: u32, out: &mut Vec<u8>) {
    for (&doc, &count) in docs.iter().zip(counts) {
        ((doc - base) << 1 | u32::from(count > 1)).put(out);
        if count > 1 {
            count.put(out);
        }
        base = doc + 1;
    }
}

/// A bitmap starts at the byte that holds `base` in a bitmap of the whole segment.
fn bitmap_size(base: u32, last: u32) -> usize {
    (last / 8 - base / 8 + 1) as usize
}

/// One block, or the postings left over, ready to search.
pub struct Block {
    is_bitmap: bool,
    /// How many of `words`, or else of `docs`, are in use.
    len: usize,
    /// Those not in use are `u32::MAX`.
    docs: [u32; BLOCK],
    /// The doc of the bitmap's first bit.
    origin: u32,
    words: [u64; BITMAP_WORDS],
    /// The postings before each word.
    ranks: [u8; BITMAP_WORDS],
    count_width: u32,
    counts: [u8; BLOCK * 4 + 8],
}

impl Block {
    pub fn new() -> Self {
        Self {
            is_bitmap: false,
            len: 0,
            docs: [0; BLOCK],
            origin: 0,
            words: [0; BITMAP_WORDS],
            ranks: [0; BITMAP_WORDS],
            count_width: 0,
            counts: [0; BLOCK * 4 + 8],
        }
    }

    #[inline(always)]
    fn count(&self, nth: usize) -> u32 {
        // The remainder changes nothing, but spares a bounds check.
        let bit = nth * self.count_width as usize % (BLOCK * 32);
        (bits::field(&self.counts, bit, self.count_width) as u32).saturating_add(1)
    }

    /// The number of postings before `doc`, and whether the next is `doc`'s.
    #[inline(always)]
    pub fn rank(&self, doc: u32) -> (usize, bool) {
        if !self.is_bitmap {
            let groups = self.docs.as_chunks::<16>().0;
            let group = groups[..7].iter().filter(|group| group[15] < doc).count();
            let nth = group * 16
                + groups[group].iter().map(|&other| u32::from(other < doc)).sum::<u32>() as usize;
            return (nth, self.docs[nth % BLOCK] == doc);
        }
        let bit = (doc - self.origin) as usize;
        let word = self.words[bit / 64];
        let before = (word & ((1 << (bit % 64)) - 1)).count_ones() as usize;
        (usize::from(self.ranks[bit / 64]) + before, word >> (bit % 64) & 1 == 1)
    }

    /// The count in `doc`, which lies within the block's range.
    #[inline(always)]
    pub fn count_of(&self, doc: u32) -> u32 {
        let (nth, is_present) = self.rank(doc);
        select_unpredictable(is_present, self.count(nth), 0)
    }

    /// The first doc that is not before `doc`, which lies within the block's range.
    #[inline]
    pub fn first_from(&self, doc: u32) -> u32 {
        if !self.is_bitmap {
            return self.docs[self.rank(doc).0 % BLOCK];
        }
        let bit = (doc - self.origin) as usize;
        let (mut at, mut word) = (bit / 64, self.words[bit / 64] & u64::MAX << (bit % 64));
        // The bit of the block's last doc is set, so this ends.
        while word == 0 {
            at += 1;
            word = self.words[at];
        }
        self.origin + at as u32 * 64 + word.trailing_zeros()
    }

    /// How many of the docs are in `set`.
    pub fn overlap(&self, set: &Bitmap) -> u32 {
        if self.is_bitmap {
            let words = self.words[..self.len].iter().enumerate();
            let first = self.origin as usize / 8;
            words.map(|(at, word)| (word & set.word_at(first + at * 8)).count_ones()).sum::<u32>()
        } else {
            self.docs[..self.len].iter().map(|&doc| u32::from(set.contains(doc))).sum()
        }
    }

    /// Adds the docs to a set that has room for them.
    #[inline]
    pub fn add_to(&self, set: &mut Bitmap) {
        if self.is_bitmap {
            let bytes = (self.origin as usize / 8..).step_by(8);
            self.words[..self.len]
                .iter()
                .zip(bytes)
                .for_each(|(&word, byte)| set.insert_word(byte, word));
        } else {
            self.docs[..self.len].iter().for_each(|&doc| set.insert(doc));
        }
    }

    /// Visits the postings from `low`, which is not past the last, up to `high`.
    #[inline(always)]
    pub fn for_each(&self, low: u32, high: u32, visit: &mut impl FnMut(u32, u32)) {
        let low = low.max(self.origin);
        let mut nth = if low == self.origin { 0 } else { self.rank(low).0 };
        if !self.is_bitmap {
            for (&doc, nth) in self.docs[nth..self.len].iter().zip(nth..) {
                if doc >= high {
                    break;
                }
                visit(doc, self.count(nth));
            }
            return;
        }
        let first = (low - self.origin) as usize;
        let mut wanted = u64::MAX << (first % 64);
        for at in first / 64..self.len {
            for bit in bits::ones(self.words[at] & wanted) {
                let doc = self.origin + at as u32 * 64 + bit;
                if doc >= high {
                    return;
                }
                visit(doc, self.count(nth));
                nth += 1;
            }
            wanted = u64::MAX;
        }
    }

    /// [`Self::for_each`], but only those whose count is `least` or more, which is over 1. Most counts
    /// are 1 and stored as 0, so this passes a word of them at a time.
    #[inline(always)]
    pub fn for_each_from(&self, docs: Range<u32>, least: u32, visit: &mut impl FnMut(u32, u32)) {
        let (width, mut nth) = (
            self.count_width as usize,
            if docs.start <= self.origin { 0 } else { self.rank(docs.start).0 },
        );
        let end = if docs.end > self.last() {
            self.postings()
        } else {
            self.rank(docs.end.max(self.origin)).0
        };
        // A count of at least `least` has one of these bits of its field set.
        let (fields, high_bits) =
            (56 / width.max(1), (1_u64 << width).saturating_sub(1 << (least - 1).ilog2()));
        let telling = ((1 << (fields * width)) - 1) / ((1_u64 << width) - 1).max(1) * high_bits;
        while nth < end {
            let word = bits::field(&self.counts, nth * width, 56) & telling;
            if word == 0 {
                nth += fields;
                continue;
            }
            nth += (word.trailing_zeros() / self.count_width) as usize;
            if nth < end && self.count(nth) >= least {
                visit(self.doc(nth), self.count(nth));
            }
            nth += 1;
        }
    }

    #[inline(always)]
    fn postings(&self) -> usize {
        if self.is_bitmap { BLOCK } else { self.len }
    }

    #[inline(always)]
    pub fn last(&self) -> u32 {
        match self.is_bitmap {
            true => {
                self.origin + self.len as u32 * 64 - 1 - self.words[self.len - 1].leading_zeros()
            }
            false => self.docs[self.len - 1],
        }
    }

    /// The doc of the `nth` posting.
    #[inline(always)]
    fn doc(&self, nth: usize) -> u32 {
        if !self.is_bitmap {
            return self.docs[nth];
        }
        let at = self.ranks[1..self.len].iter().filter(|&&rank| usize::from(rank) <= nth).count();
        let word =
            (usize::from(self.ranks[at])..nth).fold(self.words[at], |word, _| word & (word - 1));
        self.origin + at as u32 * 64 + word.trailing_zeros()
    }

    #[inline(always)]
    pub fn decode(
        &mut self,
        packer: BitPacker4x,
        mut bytes: &[u8],
        base: u32,
        last: u32,
    ) -> Result<()> {
        let widths = codec::take_slice(&mut bytes, 2)?;
        let (gap_width, count_width) = (widths[0], widths[1]);
        self.is_bitmap = gap_width == BITMAP;
        if self.is_bitmap {
            self.decode_bitmap(
                codec::take_slice(&mut bytes, bitmap_size(base, last))?,
                base,
                last,
            )?;
        } else {
            ensure(gap_width <= 32, MALFORMED)?;
            let gaps = codec::take_slice(&mut bytes, usize::from(gap_width) * BLOCK / 8)?;
            packer.decompress_strictly_sorted(base.checked_sub(1), gaps, &mut self.docs, gap_width);
            // Narrow gaps cannot wrap around.
            let ascends =
                gap_width <= 24 || self.docs[0] >= base && self.docs.is_sorted_by(|a, b| a < b);
            ensure(ascends && self.docs[BLOCK - 1] == last, MALFORMED)?;
            (self.origin, self.len) = (base, BLOCK);
        }
        ensure(
            count_width <= 32 && bytes.len() == usize::from(count_width) * BLOCK / 8,
            MALFORMED,
        )?;
        self.count_width = count_width.into();
        self.counts[..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    #[inline(always)]
    fn decode_bitmap(&mut self, bitmap: &[u8], base: u32, last: u32) -> Result<()> {
        let mut padded = [0; BITMAP_WORDS * 8];
        let fits = bitmap.len() <= padded.len()
            && bitmap[0].trailing_zeros() >= base % 8
            && bitmap[bitmap.len() - 1] >> (last % 8) == 1;
        ensure(fits, MALFORMED)?;
        padded[..bitmap.len()].copy_from_slice(bitmap);
        (self.origin, self.len) = (base / 8 * 8, bitmap.len().div_ceil(8));
        let mut postings = 0;
        for (at, word) in padded.as_chunks().0[..self.len].iter().enumerate() {
            self.words[at] = u64::from_le_bytes(*word);
            self.ranks[at] = postings as u8;
            postings += self.words[at].count_ones();
        }
        ensure(postings == BLOCK as u32, MALFORMED)
    }

    /// Decodes the postings left over, and returns their highest count.
    pub fn decode_rest(
        &mut self,
        mut bytes: &[u8],
        len: usize,
        mut base: u32,
        entries: u32,
    ) -> Result<u32> {
        (self.is_bitmap, self.origin, self.len, self.count_width) = (false, base, len, 32);
        self.docs.fill(u32::MAX);
        let mut most = 0;
        for (doc, stored) in self.docs[..len].iter_mut().zip(self.counts.as_chunks_mut().0) {
            let gap: u32 = codec::take(&mut bytes)?;
            let count: u32 = if gap & 1 == 1 { codec::take(&mut bytes)? } else { 1 };
            *doc = base + (gap >> 1);
            ensure(*doc < entries && count > 0, MALFORMED)?;
            *stored = (count - 1).to_le_bytes();
            base = *doc + 1;
            most = most.max(count);
        }
        Ok(most)
    }
}
