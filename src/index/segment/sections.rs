//! The optional parts of a segment, and the table that ends its blob and says where they are.
//!
//! Layout: a list of (kind, offset, size) varints, then the list's size in 4 bytes. A reader asks for
//! the kinds that it knows, so a new kind needs no new format.

use crate::index::storage::blob::{Blob, Writer};
use crate::index::storage::codec::{self, Codec, fixed, record};
use crate::index::storage::store::Pages;
use crate::index::{Result, ensure};

const TRAILER: u64 = 4;

/// The numbers are stored, and none is ever used for anything else.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A column of how many different terms each doc has.
    DistinctTerms = 1,
}

#[derive(Clone, Copy)]
pub struct Section {
    kind: u32,
    pub offset: u64,
    pub size: u64,
}
record!(Section: kind, offset, size);

#[derive(Default)]
pub struct Sections {
    list: Vec<Section>,
}
record!(Sections: list);

impl Sections {
    pub fn read(pages: &dyn Pages, blob: &Blob) -> Result<Self> {
        let mut bytes = Vec::new();
        let end = blob.size.wrapping_sub(TRAILER);
        blob.read(pages, end, TRAILER, &mut bytes)?;
        let size = fixed::<4>(&std::mem::take(&mut bytes));
        blob.read(pages, end.wrapping_sub(size), size, &mut bytes)?;
        let sections: Self = codec::take(&mut &bytes[..])?;
        let fits = |section: &Section| section.offset.saturating_add(section.size) <= end;
        ensure(sections.list.iter().all(fits), "a section lies outside its segment")?;
        Ok(sections)
    }

    pub fn find(&self, kind: Kind) -> Option<Section> {
        self.list.iter().copied().find(|section| section.kind == kind as u32)
    }

    /// Makes a section of what `write` writes.
    pub fn add(
        &mut self,
        out: &mut Writer,
        kind: Kind,
        write: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        let offset = out.position();
        write(out)?;
        self.list.push(Section { kind: kind as u32, offset, size: out.position() - offset });
        Ok(())
    }

    /// Writes the table, which nothing may follow.
    pub fn finish(self, out: &mut Writer) -> Result<()> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        bytes.extend((bytes.len() as u32).to_le_bytes());
        out.write(&bytes)
    }
}
