//! A segment's entries, numbered from 0 in the order (length, TID). The number is called `doc`.
//!
//! Layout, from the segment's first byte: each doc's TID; then (TID, doc) in TID order, all as
//! packed fields; 8 spare bytes; then the lengths, as runs of (length, entries) varints.

use std::cmp::Ordering;

use crate::index::storage::bits::{self, Packer};
use crate::index::storage::blob::{Blob, Reader, Writer};
use crate::index::storage::codec::{self, Codec, record};
use crate::index::storage::store::Pages;
use crate::index::{Error, NULL_LENGTH, Result, Tid, ensure};

/// Keeps every sum of doc numbers and gaps within 32 bits.
pub const MAX_ENTRIES: u32 = 1 << 30;

/// The range of some TIDs, which fixes how few bits one takes.
#[derive(Clone, Copy)]
pub struct TidRange {
    pub first_block: u32,
    pub last_block: u32,
    offset_bits: u32,
}
record!(TidRange: first_block, last_block, offset_bits);

impl TidRange {
    pub const EMPTY: Self = Self { first_block: u32::MAX, last_block: 0, offset_bits: 0 };

    pub fn of(tid: Tid) -> Self {
        let offset_bits = bits::width(tid.offset().into());
        Self { first_block: tid.block(), last_block: tid.block(), offset_bits }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            first_block: self.first_block.min(other.first_block),
            last_block: self.last_block.max(other.last_block),
            offset_bits: self.offset_bits.max(other.offset_bits),
        }
    }

    #[inline]
    fn width(self) -> u32 {
        bits::width((self.last_block - self.first_block).into()) + self.offset_bits
    }

    fn pack(self, tid: Tid) -> u64 {
        u64::from(tid.block() - self.first_block) << self.offset_bits | u64::from(tid.offset())
    }

    #[inline]
    fn unpack(self, field: u64) -> Result<Tid> {
        let block = (field >> self.offset_bits) + u64::from(self.first_block);
        ensure(block <= self.last_block.into(), "a row's address is out of range")?;
        Ok(Tid::new(block as u32, (field & ((1 << self.offset_bits) - 1)) as u16))
    }
}

/// What it takes to read the tables.
#[derive(Clone, Copy)]
pub struct Documents {
    pub entries: u32,
    pub range: TidRange,
    lengths_size: u64,
}
record!(Documents: entries, range, lengths_size);

impl Documents {
    pub fn validate(&self, blob: &Blob) -> Result<()> {
        let is_sound = (1..=MAX_ENTRIES).contains(&self.entries)
            && self.range.first_block <= self.range.last_block
            && self.range.offset_bits <= 16
            && self.lengths_offset() <= blob.size;
        ensure(is_sound, "a segment's header is out of range")
    }

    #[inline]
    fn doc_width(&self) -> u32 {
        bits::width((self.entries - 1).into())
    }

    /// The bit at which the `nth` pair in TID order starts.
    #[inline]
    fn pair_bit(&self, nth: u32) -> u64 {
        let [tid, doc] = [self.range.width(), self.doc_width()].map(u64::from);
        u64::from(self.entries) * tid + u64::from(nth) * (tid + doc)
    }

    fn lengths_offset(&self) -> u64 {
        self.pair_bit(self.entries).div_ceil(8) + 8
    }

    pub fn lengths(&self, pages: &dyn Pages, blob: &Blob) -> Result<Lengths> {
        let mut bytes = Vec::new();
        blob.read(pages, self.lengths_offset(), self.lengths_size, &mut bytes)?;
        let mut runs: Vec<Run> = codec::take(&mut &bytes[..])?;
        let mut end = 0_u32;
        for run in &mut runs {
            end = end.saturating_add(run.end);
            run.end = end;
        }
        let is_sound = end == self.entries && runs.is_sorted_by(|a, b| a.length < b.length);
        ensure(is_sound, "a segment's lengths do not add up")?;
        Ok(Lengths(runs))
    }
}

/// A count of documents, which NULLs are not, and the sum of their lengths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub docs: u64,
    pub length: u64,
}
record!(Tally: docs, length);

impl Tally {
    /// Adds `times` entries of this length. Wrapping lets damaged figures pass without a panic.
    #[inline]
    pub fn count(&mut self, length: u32, times: i64) {
        if length != NULL_LENGTH {
            self.docs = self.docs.wrapping_add_signed(times);
            self.length = self.length.wrapping_add_signed(times * i64::from(length));
        }
    }

    pub fn add(&mut self, other: Self) {
        self.docs = self.docs.wrapping_add(other.docs);
        self.length = self.length.wrapping_add(other.length);
    }
}

/// The docs of one length. On disk `end` counts from the end of the run before.
#[derive(Clone, Copy)]
pub struct Run {
    pub length: u32,
    pub end: u32,
}
record!(Run: length, end);

pub struct Lengths(pub Vec<Run>);

impl Lengths {
    #[inline]
    pub fn of(&self, doc: u32) -> u32 {
        self.0[self.0.partition_point(|run| run.end <= doc)].length
    }

    /// The number of docs shorter than `length`.
    #[inline]
    pub fn below(&self, length: u64) -> u32 {
        let runs = self.0.partition_point(|run| u64::from(run.length) < length);
        runs.checked_sub(1).map_or(0, |last| self.0[last].end)
    }
}

/// Reads the two tables of TIDs.
pub struct Tids<'a> {
    documents: &'a Documents,
    reader: Reader<'a>,
}

impl<'a> Tids<'a> {
    pub fn new(pages: &'a dyn Pages, blob: &'a Blob, documents: &'a Documents) -> Self {
        Self { documents, reader: Reader::new(pages, blob).looking_back() }
    }

    #[inline]
    fn field(&mut self, bit: u64, width: u32) -> Result<u64> {
        Ok(bits::field(self.reader.get(bit / 8, 8)?, (bit % 8) as usize, width))
    }

    #[inline]
    fn tid_at(&mut self, bit: u64) -> Result<Tid> {
        let range = self.documents.range;
        range.unpack(self.field(bit, range.width())?)
    }

    #[inline]
    pub fn of(&mut self, doc: u32) -> Result<Tid> {
        self.tid_at(u64::from(doc) * u64::from(self.documents.range.width()))
    }

    /// The `nth` entry in TID order and its doc, if there are that many.
    #[inline]
    pub fn nth(&mut self, nth: u32) -> Result<Option<(Tid, u32)>> {
        let documents = self.documents;
        if nth >= documents.entries {
            return Ok(None);
        }
        let bit = documents.pair_bit(nth);
        let tid = self.tid_at(bit)?;
        let doc = self.field(bit + u64::from(documents.range.width()), documents.doc_width())?;
        ensure(doc < documents.entries.into(), "an entry's number is out of range")?;
        Ok(Some((tid, doc as u32)))
    }

    /// The place in TID order, `from` or later, of the first entry that is not before `tid`.
    pub fn seek(&mut self, from: u32, tid: Tid) -> Result<u32> {
        let documents = self.documents;
        if tid.block() > documents.range.last_block {
            return Ok(documents.entries);
        }
        // Pages hold about as many entries each, so a few guesses mostly find the place.
        const GUESSES: usize = 6;
        let blocks = f64::from(documents.range.last_block - documents.range.first_block) + 1.0;
        let per_block = f64::from(documents.entries) / blocks;
        let (mut low, mut high, mut guess) = (from, documents.entries, from);
        for _ in 0..GUESSES {
            if low >= high {
                break;
            }
            guess = guess.clamp(low, high - 1);
            let found = self.tid_at(documents.pair_bit(guess))?;
            match found.cmp(&tid) {
                Ordering::Equal => return Ok(guess),
                Ordering::Less => low = guess + 1,
                Ordering::Greater => high = guess,
            }
            let blocks_on = f64::from(tid.block()) - f64::from(found.block());
            guess = (f64::from(guess) + blocks_on * per_block + f64::from(tid.offset())
                - f64::from(found.offset())) as u32;
        }
        bisect(low, high, |nth| Ok(self.tid_at(documents.pair_bit(nth))? < tid))
    }
}

/// The first of `low..high` that is not `before`, or else `high`.
pub fn bisect(
    mut low: u32,
    mut high: u32,
    mut before: impl FnMut(u32) -> Result<bool>,
) -> Result<u32> {
    while low < high {
        let middle = low + (high - low) / 2;
        if before(middle)? {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
}

/// Takes every entry in doc order, and then every entry in TID order.
pub struct DocumentsWriter<'w, 'a> {
    out: &'w mut Writer<'a>,
    documents: Documents,
    packer: Packer,
    bytes: Vec<u8>,
    runs: Vec<Run>,
}

impl<'w, 'a> DocumentsWriter<'w, 'a> {
    pub fn new(out: &'w mut Writer<'a>, entries: u32, range: TidRange) -> Self {
        let documents = Documents { entries, range, lengths_size: 0 };
        Self { out, documents, packer: Packer::default(), bytes: Vec::new(), runs: Vec::new() }
    }

    pub fn push(&mut self, length: u32, tid: Tid) -> Result<()> {
        match self.runs.last_mut() {
            Some(run) if run.length == length => run.end += 1,
            _ => self.runs.push(Run { length, end: 1 }),
        }
        self.push_tid(tid)
    }

    pub fn push_pair(&mut self, tid: Tid, doc: u32) -> Result<()> {
        self.push_tid(tid)?;
        self.packer.push(&mut self.bytes, doc.into(), self.documents.doc_width());
        Ok(())
    }

    fn push_tid(&mut self, tid: Tid) -> Result<()> {
        let range = self.documents.range;
        self.packer.push(&mut self.bytes, range.pack(tid), range.width());
        if self.bytes.len() >= 4096 {
            self.out.write(&self.bytes)?;
            self.bytes.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(Documents, Tally)> {
        self.packer.finish(&mut self.bytes);
        self.bytes.extend([0; 8]);
        let start = self.out.position() + self.bytes.len() as u64;
        if start != self.documents.lengths_offset() {
            return Err(Error::Damaged("a segment's entries do not add up"));
        }
        self.runs.put(&mut self.bytes);
        self.out.write(&self.bytes)?;
        let mut tally = Tally::default();
        self.runs.iter().for_each(|run| tally.count(run.length, run.end.into()));
        Ok((Documents { lengths_size: self.out.position() - start, ..self.documents }, tally))
    }
}
