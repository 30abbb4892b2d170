//! Sets of one segment's docs, which can be searched without being listed.
//!
//! A term's postings are one kind. Any way of combining terms is another, made of cursors.

use crate::index::Result;
use crate::index::segment::postings::Postings;
use crate::index::storage::bits::Bitmap;

pub trait Cursor {
    /// The first doc that is not before `doc`. It is quickest when successive docs ascend.
    fn seek(&mut self, doc: u32) -> Result<Option<u32>>;

    /// At most how many docs it has.
    fn size(&self) -> u32;

    /// Adds its docs to a set that has room for them.
    fn add_to(&mut self, docs: &mut Bitmap) -> Result<()> {
        let mut next = 0;
        while let Some(doc) = self.seek(next)? {
            docs.insert(doc);
            next = doc + 1;
        }
        Ok(())
    }
}

impl Cursor for Postings<'_> {
    #[inline]
    fn seek(&mut self, doc: u32) -> Result<Option<u32>> {
        self.first_from(doc)
    }

    fn size(&self) -> u32 {
        self.df()
    }

    fn add_to(&mut self, docs: &mut Bitmap) -> Result<()> {
        self.insert_into(docs)
    }
}

/// The docs that each of some cursors has.
pub struct All<C>(Vec<C>);

impl<C: Cursor> All<C> {
    /// There must be at least one.
    pub fn new(mut parts: Vec<C>) -> Self {
        parts.sort_by_key(C::size);
        Self(parts)
    }
}

impl<C: Cursor> Cursor for All<C> {
    fn seek(&mut self, mut doc: u32) -> Result<Option<u32>> {
        let mut agreed = 0;
        while let Some(part) = self.0.get_mut(agreed) {
            let Some(next) = part.seek(doc)? else {
                return Ok(None);
            };
            // After a miss the smallest goes first again, as it leaps the furthest.
            agreed = if next == doc || agreed == 0 { agreed + 1 } else { 0 };
            doc = next;
        }
        Ok(Some(doc))
    }

    fn size(&self) -> u32 {
        self.0[0].size()
    }
}
