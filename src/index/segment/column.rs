//! A section that holds a number for each doc.
//!
//! Layout: the width in bits (1 byte), a packed field for each doc, and 8 spare bytes.

use super::sections::Section;
use crate::index::storage::bits::{self, Packer};
use crate::index::storage::blob::{Blob, Reader, Writer};
use crate::index::storage::store::Pages;
use crate::index::{Result, ensure};

const SPARE: usize = 8;

pub struct Column<'a> {
    reader: Reader<'a>,
    /// Where the fields start.
    offset: u64,
    width: u32,
}

impl<'a> Column<'a> {
    pub fn open(pages: &'a dyn Pages, blob: &'a Blob, section: Section, docs: u32) -> Result<Self> {
        let mut reader = Reader::new(pages, blob);
        let width = u32::from(reader.get(section.offset, 1)?[0]);
        let size = 1 + (u64::from(docs) * u64::from(width)).div_ceil(8) + SPARE as u64;
        ensure(width <= u32::BITS && size == section.size, "a column has the wrong size")?;
        Ok(Self { reader, offset: section.offset + 1, width })
    }

    /// No number in it is higher.
    pub fn bound(&self) -> u32 {
        ((1_u64 << self.width) - 1) as u32
    }

    #[inline]
    pub fn of(&mut self, doc: u32) -> Result<u32> {
        let bit = u64::from(doc) * u64::from(self.width);
        let bytes = self.reader.get(self.offset + bit / 8, 8)?;
        Ok(bits::field(bytes, (bit % 8) as usize, self.width) as u32)
    }
}

/// Takes each doc's number in turn.
pub struct ColumnWriter {
    width: u32,
    packer: Packer,
    bytes: Vec<u8>,
}

impl ColumnWriter {
    /// No number may be higher than `bound`.
    pub fn new(bound: u32) -> Self {
        let width = bits::width(bound.into());
        Self { width, packer: Packer::default(), bytes: vec![width as u8] }
    }

    #[inline]
    pub fn push(&mut self, out: &mut Writer, number: u32) -> Result<()> {
        self.packer.push(&mut self.bytes, number.into(), self.width);
        if self.bytes.len() >= 4096 {
            out.write(&self.bytes)?;
            self.bytes.clear();
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut Writer) -> Result<()> {
        self.packer.finish(&mut self.bytes);
        self.bytes.extend([0; SPARE]);
        out.write(&self.bytes)
    }
}
