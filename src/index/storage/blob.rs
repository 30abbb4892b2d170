//! Blobs: immutable byte strings of any size, laid over extents of pages.
//!
//! Layout of a page: the blob's id (8 bytes), a checksum of the rest (4), the next bytes of the
//! blob. Ids are never reused, so a reader can tell when a page has passed to another owner.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::codec::{checksum, fixed, record};
use super::store::{Pages, read_owned};
use crate::index::{Error, Result, ensure};
use crate::interrupt;

pub const HEADER: usize = 12;
const OUTSIDE: &str = "a reference points outside its segment";

#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub start: u32,
    pub pages: u32,
}
record!(Extent: start, pages);

impl Extent {
    pub fn end(self) -> u32 {
        self.start + self.pages
    }

    pub fn validate(self) -> Result<()> {
        let fits = self.start > 0 && self.start.checked_add(self.pages).is_some();
        ensure(fits, "an extent is out of range")
    }
}

pub const TOO_LARGE: Error = Error::Limit("the index has too many pages");

/// Where a new blob's pages come from.
pub trait Space {
    fn pages(&self) -> &dyn Pages;

    /// Pages for a blob that may need `left` more of `total`, and an id that nothing has had.
    fn reserve(&self, left: u32, total: u32) -> Result<(Extent, u64)>;
}

/// A file with one writer and no readers yet, which is filled in order from page 1.
pub struct NewFile<'a> {
    pages: &'a dyn Pages,
    next: Cell<u32>,
}

impl<'a> NewFile<'a> {
    pub fn new(pages: &'a dyn Pages) -> Self {
        Self::from_page(pages, 1)
    }

    /// For a file whose earlier pages are written already.
    pub fn from_page(pages: &'a dyn Pages, first_unused: u32) -> Self {
        Self { pages, next: Cell::new(first_unused) }
    }

    pub fn first_unused(&self) -> u32 {
        self.next.get()
    }
}

impl Space for NewFile<'_> {
    fn pages(&self) -> &dyn Pages {
        self.pages
    }

    fn reserve(&self, _: u32, _: u32) -> Result<(Extent, u64)> {
        let start = self.next.replace(self.next.get().checked_add(1).ok_or(TOO_LARGE)?);
        Ok((Extent { start, pages: 1 }, start.into()))
    }
}

#[derive(Clone, Default)]
pub struct Blob {
    pub id: u64,
    pub size: u64,
    pub extents: Vec<Extent>,
}
record!(Blob: id, size, extents);

impl Blob {
    pub fn write(space: &dyn Space, bytes: &[u8]) -> Result<Self> {
        let mut writer = Writer::new(space, Self::default(), bytes.len() as u64);
        writer.write(bytes)?;
        writer.finish()
    }

    pub fn pages(&self) -> u64 {
        self.extents.iter().map(|extent| u64::from(extent.pages)).sum()
    }

    pub fn validate(&self, page_size: usize) -> Result<()> {
        self.extents.iter().try_for_each(|extent| extent.validate())?;
        ensure(self.size <= self.pages() * (page_size - HEADER) as u64, OUTSIDE)
    }

    /// The number in the file of the blob's `nth` page.
    fn page(&self, mut nth: u64) -> Option<u32> {
        for extent in &self.extents {
            match nth.checked_sub(extent.pages.into()) {
                Some(rest) => nth = rest,
                None => return Some(extent.start + nth as u32),
            }
        }
        None
    }

    /// Appends `size` bytes from `offset` to `out`, which grows only by what is really there.
    pub fn read(&self, pages: &dyn Pages, offset: u64, size: u64, out: &mut Vec<u8>) -> Result<()> {
        ensure(offset <= self.size && size <= self.size - offset, OUTSIDE)?;
        let room = (pages.page_size() - HEADER) as u64;
        let (mut nth, mut skip, mut left) = (offset / room, offset % room, size);
        while left > 0 {
            interrupt::check();
            let part = left.min(room - skip);
            let page = self.page(nth).ok_or(Error::Damaged(OUTSIDE))?;
            read_owned(pages, page, self.id, |bytes| {
                verify_once(self, page, bytes)?;
                out.extend_from_slice(&bytes[HEADER + skip as usize..][..part as usize]);
                Ok(())
            })?;
            (nth, skip, left) = (nth + 1, 0, left - part);
        }
        Ok(())
    }

    pub fn read_all(&self, pages: &dyn Pages) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read(pages, 0, self.size, &mut bytes)?;
        Ok(bytes)
    }

    /// Compares each page with its checksum, even those that passed before.
    pub fn verify(&self, pages: &dyn Pages) -> Result<()> {
        let numbers = self.extents.iter().flat_map(|extent| extent.start..extent.end());
        for page in numbers {
            interrupt::check();
            read_owned(pages, page, self.id, verify)?;
        }
        Ok(())
    }
}

fn verify(bytes: &[u8]) -> Result<()> {
    let is_sound = fixed::<4>(&bytes[8..]) == u64::from(checksum(&bytes[HEADER..]));
    ensure(is_sound, "a page fails its checksum")
}

/// A query reads a few bytes of a page, and cannot afford to sum all of it each time. So this skips
/// a page that has passed with the same checksum at the same place in memory.
fn verify_once(blob: &Blob, page: u32, bytes: &[u8]) -> Result<()> {
    const REMEMBERED: usize = 1 << 15;
    static PASSED: [AtomicU64; REMEMBERED] = [const { AtomicU64::new(0) }; REMEMBERED];
    let mark = (bytes.as_ptr().addr() as u64).rotate_left(20) ^ fixed::<4>(&bytes[8..]);
    // By number within a blob, so that a query touches few pages of the table. The size tells apart
    // the blobs of partitions, whose ids are alike.
    let start = (blob.id ^ blob.size).wrapping_mul(0x9e37_79b9) as usize;
    let passed = &PASSED[start.wrapping_add(page as usize) % REMEMBERED];
    if passed.load(Relaxed) != mark {
        verify(bytes)?;
        passed.store(mark, Relaxed);
    }
    Ok(())
}

/// Reads a blob through a buffer, which grows while the reads move forward in small steps.
pub struct Reader<'a> {
    pages: &'a dyn Pages,
    blob: &'a Blob,
    start: u64,
    buffer: Vec<u8>,
    ahead: u64,
    behind: u64,
}

impl<'a> Reader<'a> {
    const LEAST_AHEAD: u64 = 256;

    pub fn new(pages: &'a dyn Pages, blob: &'a Blob) -> Self {
        Self { pages, blob, start: 0, buffer: Vec::new(), ahead: Self::LEAST_AHEAD, behind: 0 }
    }

    /// For reads that may step back a little.
    pub fn looking_back(self) -> Self {
        Self { behind: Self::LEAST_AHEAD, ..self }
    }

    #[inline]
    pub fn get(&mut self, offset: u64, size: u64) -> Result<&[u8]> {
        let held = self.buffer.len() as u64;
        let skip = offset.wrapping_sub(self.start);
        if skip > held || size > held - skip {
            self.fill(offset, size)?;
        }
        Ok(&self.buffer[(offset - self.start) as usize..][..size as usize])
    }

    #[inline(never)]
    fn fill(&mut self, offset: u64, size: u64) -> Result<()> {
        let page_size = self.pages.page_size() as u64;
        let is_near = offset.wrapping_sub(self.start) < self.buffer.len() as u64 + self.ahead;
        self.ahead = if is_near { (4 * self.ahead).min(page_size) } else { Self::LEAST_AHEAD };
        let size = size.max(self.ahead.min(self.blob.size.saturating_sub(offset)));
        self.start = offset.saturating_sub(self.behind);
        self.buffer.clear();
        self.blob.read(
            self.pages,
            self.start,
            size.saturating_add(offset - self.start),
            &mut self.buffer,
        )
    }
}

pub struct Writer<'a> {
    space: &'a dyn Space,
    blob: Blob,
    expected: u64,
    page_size: usize,
    /// The page being filled, header included.
    page: Vec<u8>,
}

impl<'a> Writer<'a> {
    /// Continues `blob`, which is empty or was paused, up to about `expected` bytes in all.
    pub fn new(space: &'a dyn Space, blob: Blob, expected: u64) -> Self {
        let page_size = space.pages().page_size();
        Self { space, blob, expected, page_size, page: vec![0; HEADER] }
    }

    pub fn position(&self) -> u64 {
        self.blob.size + (self.page.len() - HEADER) as u64
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some(part) = bytes.split_off(..self.page_size - self.page.len()) {
            self.page.extend_from_slice(part);
            self.write_page()?;
        }
        self.page.extend_from_slice(bytes);
        Ok(())
    }

    /// Pads the last page, so that a later writer can go on without rewriting it.
    pub fn pause(mut self) -> Result<Blob> {
        if self.page.len() > HEADER {
            self.page.resize(self.page_size, 0);
            self.write_page()?;
        }
        Ok(self.blob)
    }

    /// The blob, without the pages that it did not need.
    pub fn finish(self) -> Result<Blob> {
        let size = self.position();
        let mut left = size.div_ceil(self.room());
        let mut blob = Blob { size, ..self.pause()? };
        blob.extents.retain_mut(|extent| {
            extent.pages = left.min(extent.pages.into()) as u32;
            left -= u64::from(extent.pages);
            extent.pages > 0
        });
        Ok(blob)
    }

    fn room(&self) -> u64 {
        (self.page_size - HEADER) as u64
    }

    fn write_page(&mut self) -> Result<()> {
        interrupt::check();
        let nth = self.blob.size / self.room();
        let number = self.blob.page(nth).map_or_else(|| self.grow(nth), Ok)?;
        let sum = checksum(&self.page[HEADER..]);
        self.page[..8].copy_from_slice(&self.blob.id.to_le_bytes());
        self.page[8..HEADER].copy_from_slice(&sum.to_le_bytes());
        self.space.pages().write(number, &self.page);
        self.page.truncate(HEADER);
        self.blob.size += self.room();
        Ok(())
    }

    /// Adds pages to the `written` ones, and returns the first.
    fn grow(&mut self, written: u64) -> Result<u32> {
        let total = self.expected.div_ceil(self.room()).max(written + written / 8 + 1);
        let [left, total] = [total - written, total].map(|n| n.try_into().unwrap_or(u32::MAX));
        let (extent, id) = self.space.reserve(left, total)?;
        if self.blob.extents.is_empty() {
            self.blob.id = id;
        }
        match self.blob.extents.last_mut() {
            Some(last) if last.end() == extent.start => last.pages += extent.pages,
            _ => self.blob.extents.push(extent),
        }
        Ok(extent.start)
    }
}
