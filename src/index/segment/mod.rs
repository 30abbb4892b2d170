//! A segment: one immutable blob of documents, postings, dictionary and sections, and a bitmap of
//! its dead.
//!
//! The metapage holds this description, so a look-up goes straight to the bytes that it needs.

mod block;
pub mod column;
pub mod dictionary;
pub mod documents;
pub mod keys;
pub mod positions;
pub mod postings;
pub mod sections;
pub mod union;

use self::column::Column;
use self::dictionary::{List, Root, Terms};
use self::documents::{Documents, Lengths, Tally, Tids};
use self::positions::Positions;
use self::postings::Postings;
use self::sections::{Kind, Sections};
use crate::index::storage::bits::Bitmap;
use crate::index::storage::blob::Blob;
use crate::index::storage::codec::record;
use crate::index::storage::store::Pages;
use crate::index::{Error, Format, Result, ensure};

#[derive(Clone)]
pub struct Segment {
    pub blob: Blob,
    pub documents: Documents,
    pub root: Root,
    /// Of the live entries.
    pub tally: Tally,
    pub dead_entries: u32,
    /// A bit for each doc, or no bytes if none is dead. A vacuum replaces it whole.
    pub dead: Blob,
    /// Whether only the holder of the merge lock may replace the segment.
    pub is_claimed: bool,
    /// That of its index.
    pub format: Format,
}
record!(Segment: blob, documents, root, tally, dead_entries, dead, is_claimed; format);

impl Segment {
    pub fn new(blob: Blob, documents: Documents, root: Root, tally: Tally, format: Format) -> Self {
        Self {
            blob,
            documents,
            root,
            tally,
            dead_entries: 0,
            dead: Blob::default(),
            is_claimed: false,
            format,
        }
    }

    pub fn validate(&self) -> Result<()> {
        self.documents.validate(&self.blob)?;
        let dead_size = if self.dead_entries > 0 { self.entries().div_ceil(8) } else { 0 };
        let is_sound = self.dead_entries < self.entries() && self.dead.size == u64::from(dead_size);
        ensure(is_sound, "a segment's dead entries do not add up")
    }

    pub fn id(&self) -> u64 {
        self.blob.id
    }

    pub fn blobs(&self) -> [&Blob; 2] {
        [&self.blob, &self.dead]
    }

    pub fn entries(&self) -> u32 {
        self.documents.entries
    }

    pub fn live_share(&self) -> f64 {
        f64::from(self.live_entries()) / f64::from(self.entries())
    }

    pub fn live_entries(&self) -> u32 {
        self.entries() - self.dead_entries
    }

    pub fn lengths(&self, pages: &dyn Pages) -> Result<Lengths> {
        self.documents.lengths(pages, &self.blob)
    }

    pub fn tids<'a>(&'a self, pages: &'a dyn Pages) -> Tids<'a> {
        Tids::new(pages, &self.blob, &self.documents)
    }

    pub fn terms<'a>(&'a self, pages: &'a dyn Pages) -> Terms<'a> {
        Terms::new(pages, &self.blob, self.root, self.format)
    }

    /// How many different terms each doc has. The format must hold a model.
    pub fn distinct_terms<'a>(&'a self, pages: &'a dyn Pages) -> Result<Column<'a>> {
        let section = Sections::read(pages, &self.blob)?.find(Kind::DistinctTerms);
        let section = section.ok_or(Error::Damaged("a segment lacks a section"))?;
        Column::open(pages, &self.blob, section, self.entries())
    }

    /// A cursor that has no list open yet.
    pub fn cursor<'a>(&'a self, pages: &'a dyn Pages) -> Postings<'a> {
        Postings::new(pages, &self.blob, self.entries())
    }

    pub fn postings<'a>(&'a self, pages: &'a dyn Pages, list: List) -> Result<Postings<'a>> {
        let mut postings = self.cursor(pages);
        postings.open(list)?;
        Ok(postings)
    }

    pub fn positions<'a>(&'a self, pages: &'a dyn Pages, list: List) -> Positions<'a> {
        let mut positions = Positions::new(pages, &self.blob);
        positions.open(list);
        positions
    }

    /// The dead docs, with room for all.
    pub fn dead_docs(&self, pages: &dyn Pages) -> Result<Bitmap> {
        if self.dead_entries > 0 {
            return self.dead.read_all(pages).map(Bitmap);
        }
        Ok(Bitmap::new(self.entries()))
    }

    pub fn liveness<'a>(&'a self, pages: &'a dyn Pages) -> Liveness<'a> {
        Liveness { pages, dead: &self.dead, questions: 0, copy: Bitmap::default() }
    }
}

/// Tells whether docs are live, and copies the whole bitmap once that is cheaper than asking.
pub struct Liveness<'a> {
    pages: &'a dyn Pages,
    dead: &'a Blob,
    questions: u64,
    copy: Bitmap,
}

impl Liveness<'_> {
    #[inline]
    pub fn is_live(&mut self, doc: u32) -> Result<bool> {
        if self.copy.0.len() as u64 == self.dead.size {
            return Ok(!self.copy.contains(doc));
        }
        self.ask(doc)
    }

    fn ask(&mut self, doc: u32) -> Result<bool> {
        self.questions += 1;
        if self.questions * 2048 > self.dead.size {
            self.copy = Bitmap(self.dead.read_all(self.pages)?);
            return Ok(!self.copy.contains(doc));
        }
        self.copy.0.clear();
        self.dead.read(self.pages, u64::from(doc / 8), 1, &mut self.copy.0)?;
        Ok(!self.copy.contains(doc % 8))
    }
}
