//! Where in each doc a key's word stands. A list's positions lie just before its postings.
//!
//! Layout: a *record* for each posting; then for each block of postings but the first, 6 bytes that say
//! where its records start. A list whose records are all empty has none of this.
//!
//! A record is a sequence of numbers `(position - the one before) << 1 | follows`, where a 0 says
//! nothing. Each byte has 6 bits of a number, lowest first, under a bit for whether more follow and a
//! bit for whether it opens a record. So records can be counted without being read.

use super::block::BLOCK;
use super::dictionary::List;
use crate::analysis::Place;
use crate::index::storage::blob::{Blob, Reader, Writer};
use crate::index::storage::codec::fixed;
use crate::index::storage::store::Pages;
use crate::index::{Error, Result, ensure};

const OPENS: u8 = 0x80;
const GOES_ON: u8 = 0x40;
const BITS: u32 = 6;
const OFFSET_SIZE: usize = 6;
const MALFORMED: &str = "a list's positions are malformed";

/// A record with no position.
pub const EMPTY: u8 = OPENS;

/// Gives `sink` the bytes of a place that comes after position `before`.
#[inline(always)]
pub fn encode(place: Option<Place>, before: u32, opens_record: bool, mut sink: impl FnMut(u8)) {
    let number = |place: Place| u64::from(place.position - before) << 1 | u64::from(place.follows);
    let (mut rest, mut flags) = (place.map_or(0, number), if opens_record { OPENS } else { 0 });
    while rest >> BITS != 0 {
        sink(flags | GOES_ON | rest as u8 & (GOES_ON - 1));
        (rest, flags) = (rest >> BITS, 0);
    }
    sink(flags | rest as u8);
}

/// The places in a record.
#[inline]
pub fn decode(record: &[u8]) -> impl Iterator<Item = Place> {
    let (mut position, mut number, mut shift) = (0_u32, 0_u64, 0);
    record.iter().filter_map(move |&byte| {
        number |= u64::from(byte & (GOES_ON - 1)).wrapping_shl(shift);
        shift = shift.wrapping_add(BITS);
        if byte & GOES_ON != 0 {
            return None;
        }
        let whole = std::mem::take(&mut number);
        (position, shift) = (position.saturating_add((whole >> 1) as u32), 0);
        (whole > 1).then_some(Place { position, follows: whole & 1 == 1 })
    })
}

/// Whether `bytes` are one record.
pub fn is_record(bytes: &[u8]) -> bool {
    bytes.split_first().is_some_and(|(first, rest)| first & OPENS != 0 && skip(rest, 0).is_none())
}

/// Where the record that has `count` others before it opens.
#[inline]
fn skip(bytes: &[u8], mut count: u32) -> Option<usize> {
    let mut at = 0;
    for word in bytes.as_chunks::<8>().0 {
        let opened = (u64::from_le_bytes(*word) & u64::from_le_bytes([OPENS; 8])).count_ones();
        if opened > count {
            break;
        }
        (count, at) = (count - opened, at + 8);
    }
    (at..bytes.len()).filter(|&at| bytes[at] & OPENS != 0).nth(count as usize)
}

/// Takes the records of one list after another.
#[derive(Default)]
pub struct PositionsWriter {
    records: u64,
    /// The bytes so far. While all are empty records, none has been written.
    size: u64,
    has_written: bool,
    offsets: Vec<u8>,
}

impl PositionsWriter {
    /// Adds the next records, which are so many.
    #[inline]
    pub fn push(&mut self, out: &mut Writer, bytes: &[u8], records: u32) -> Result<()> {
        let mut before = (self.records.max(1).next_multiple_of(BLOCK as u64) - self.records) as u32;
        let (mut at, mut passed) = (0, 0);
        while passed + before < records {
            at += skip(&bytes[at..], before).ok_or(Error::Damaged(MALFORMED))?;
            self.offsets.extend(&(self.size + at as u64).to_le_bytes()[..OFFSET_SIZE]);
            (passed, before) = (passed + before, BLOCK as u32);
        }
        if !self.has_written && bytes.iter().any(|&byte| byte != EMPTY) {
            (0..self.size).try_for_each(|_| out.write(&[EMPTY]))?;
            self.has_written = true;
        }
        (self.records, self.size) =
            (self.records + u64::from(records), self.size + bytes.len() as u64);
        if self.has_written { out.write(bytes) } else { Ok(()) }
    }

    /// Ends the list, and returns the size of what was written.
    #[inline]
    pub fn finish(&mut self, out: &mut Writer) -> Result<u64> {
        let size = if self.has_written { self.size + self.offsets.len() as u64 } else { 0 };
        if self.has_written {
            out.write(&self.offsets)?;
        }
        (self.records, self.size, self.has_written) = (0, 0, false);
        self.offsets.clear();
        Ok(size)
    }
}

/// Reads the records of one list at a time. It is quickest when they ascend.
pub struct Positions<'a> {
    records: Reader<'a>,
    offsets: Reader<'a>,
    list: List,
    /// The block that was last read, and the place and size of its records.
    block: Option<(u32, [u64; 2])>,
    /// A record of that block, and where among them it opens.
    next: (u32, usize),
}

impl<'a> Positions<'a> {
    pub fn new(pages: &'a dyn Pages, blob: &'a Blob) -> Self {
        let [records, offsets] = [(); 2].map(|()| Reader::new(pages, blob));
        Self { records, offsets, list: List::default(), block: None, next: (0, 0) }
    }

    #[inline]
    pub fn open(&mut self, list: List) {
        (self.list, self.block) = (list, None);
    }

    /// The record of the `nth` posting.
    #[inline]
    pub fn record(&mut self, nth: u32) -> Result<&[u8]> {
        if self.list.positions == 0 {
            return Ok(&[EMPTY]);
        }
        let (block, nth) = (nth / BLOCK as u32, nth % BLOCK as u32);
        let [offset, size] = match self.block {
            Some((last, place)) if last == block && self.next.0 <= nth => place,
            _ => self.locate(block)?,
        };
        let (bytes, (passed, from)) = (self.records.get(offset, size)?, self.next);
        let start = from + skip(&bytes[from..], nth - passed).ok_or(Error::Damaged(MALFORMED))?;
        let end = skip(&bytes[start..], 1).map_or(bytes.len(), |length| start + length);
        self.next = (nth + 1, end);
        Ok(&bytes[start..end])
    }

    fn locate(&mut self, block: u32) -> Result<[u64; 2]> {
        let List { df, offset, positions, .. } = self.list;
        let (block, later_blocks) =
            (u64::from(block), u64::from(df.saturating_sub(1)) / BLOCK as u64);
        let table_size = later_blocks * OFFSET_SIZE as u64;
        ensure(table_size < positions && positions <= offset && block <= later_blocks, MALFORMED)?;
        let mut start_of = |block: u64| match block.checked_sub(1) {
            None => Ok(0),
            Some(nth) if nth == later_blocks => Ok(positions - table_size),
            Some(nth) => {
                let at = offset - table_size + nth * OFFSET_SIZE as u64;
                self.offsets.get(at, OFFSET_SIZE as u64).map(fixed::<OFFSET_SIZE>)
            }
        };
        let (start, end) = (start_of(block)?, start_of(block + 1)?);
        ensure(start < end && end <= positions, MALFORMED)?;
        let place = [offset - positions + start, end - start];
        (self.block, self.next) = (Some((block as u32, place)), (0, 0));
        Ok(place)
    }
}
