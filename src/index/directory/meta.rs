//! The metapage: everything that can change, so that one write publishes any change.
//!
//! Layout: magic, version, checksum of the body and size of the body, 4 bytes each; then the body,
//! a [`Meta`] record. A page that it does not name is free, so no page can leak.

use crate::index::segment::Segment;
use crate::index::storage::blob::{self, Blob, Extent};
use crate::index::storage::codec::{self, Codec, checksum, fixed, record};
use crate::index::storage::store::{self, Pages, Store};
use crate::index::{Error, Format, MISPLACED, Result, ensure};
use crate::interrupt;

const MAGIC: &[u8; 4] = b"tfid";
const HEADER: usize = 16;
/// Half of the page.
const CROWDED: usize = 4096;

pub const TOO_MANY_SEGMENTS: Error = Error::Limit("the index has too many segments");

#[derive(Clone, Default)]
pub struct Meta {
    /// The pending pages, newest first. All but the newest are sealed.
    pub pending: Vec<Slot>,
    pub build_id: u64,
    /// Counts the times that entries were marked dead.
    pub epoch: u64,
    /// Counts the changes to this record.
    pub sequence: u64,
    /// The next id for a blob or a pending page.
    pub next_id: u64,
    pub label: Blob,
    pub segments: Vec<Segment>,
    /// The unfinished merge of the claimed segments.
    pub merge: Option<Paused>,
    /// Pages that a lock's holder is filling.
    pub reserved: Vec<Reservation>,
    /// Stored as the version.
    pub format: Format,
}
record!(Meta: pending, build_id, epoch, sequence, next_id, label, segments, merge, reserved; format);

/// A pending page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    pub page: u32,
    pub id: u64,
}
record!(Slot: page, id);

impl Slot {
    pub fn extent(&self) -> Extent {
        Extent { start: self.page, pages: 1 }
    }
}

#[derive(Clone)]
pub struct Paused {
    pub output: Blob,
    pub progress: Blob,
}
record!(Paused: output, progress);

#[derive(Clone)]
pub struct Reservation {
    /// The [`Lock`](crate::index::Lock), as an integer.
    pub lock: u8,
    pub extent: Extent,
}
record!(Reservation: lock, extent);

impl Meta {
    pub fn read(pages: &dyn Pages) -> Result<Self> {
        store::read(pages, 0, |page| Self::decode(page, pages.page_size()))
    }

    /// The format, without decoding the rest.
    pub fn format(pages: &dyn Pages) -> Result<Format> {
        store::read(pages, 0, format_of)
    }

    /// The newest pending page, without decoding the rest.
    pub fn tail(pages: &dyn Pages) -> Result<Option<Slot>> {
        store::read(pages, 0, |page| {
            let bytes = &mut body(page)?;
            (codec::take::<usize>(bytes)? > 0).then(|| codec::take(bytes)).transpose()
        })
    }

    /// Whether the metapage still holds this record.
    pub fn is_current(&self, pages: &dyn Pages) -> Result<bool> {
        store::read(pages, 0, |page| {
            let bytes = &mut body(page)?;
            codec::take::<Vec<Slot>>(bytes)?;
            let now: [u64; 3] = [codec::take(bytes)?, codec::take(bytes)?, codec::take(bytes)?];
            Ok(now == [self.build_id, self.epoch, self.sequence])
        })
    }

    /// Applies `change` atomically.
    pub fn change(
        store: &dyn Store,
        mut change: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        store::update(store, &[0], |pages| {
            let mut meta = Self::decode(pages[0], store.page_size())?;
            change(&mut meta)?;
            meta.encode(pages[0])?;
            Ok(true)
        })?;
        Ok(())
    }

    pub fn decode(page: &[u8], page_size: usize) -> Result<Self> {
        let format = format_of(page)?;
        let mut meta = Self { format, ..codec::take(&mut body(page)?)? };
        meta.segments.iter_mut().for_each(|segment| segment.format = format);
        let counters = meta.epoch | meta.sequence | meta.next_id;
        ensure(counters < 1 << 63, "a counter on the metapage is out of range")?;
        meta.blobs().try_for_each(|blob| blob.validate(page_size))?;
        meta.reserved.iter().try_for_each(|reserved| reserved.extent.validate())?;
        meta.pending.iter().try_for_each(|slot| slot.extent().validate())?;
        meta.segments.iter().try_for_each(Segment::validate)?;
        Ok(meta)
    }

    /// Writes the next version of the record over `page`.
    pub fn encode(&mut self, page: &mut [u8]) -> Result<()> {
        self.sequence += 1;
        let body = self.body();
        let room = page.get_mut(HEADER..HEADER + body.len());
        room.ok_or(TOO_MANY_SEGMENTS)?.copy_from_slice(&body);
        page[..4].copy_from_slice(MAGIC);
        for (at, word) in [(4, self.format as u32), (8, checksum(&body)), (12, body.len() as u32)] {
            page[at..at + 4].copy_from_slice(&word.to_le_bytes());
        }
        Ok(())
    }

    fn body(&self) -> Vec<u8> {
        let mut body = Vec::new();
        self.put(&mut body);
        body
    }

    /// Whether the record fills so much of the page that writers must shrink it. The rest is for
    /// pending pages, reservations, and the bitmaps that a vacuum adds.
    pub fn is_crowded(&self) -> bool {
        self.body().len() > CROWDED
    }

    /// The free pages that a vacuum may need to mark dead entries: twice each segment's bitmap,
    /// since the old one goes only after the new one is written, and a flush of the pending pages,
    /// whose segment has a bitmap too.
    pub fn spare_pages(&self, page_size: usize) -> u32 {
        let entries_in_a_page = 8 * (page_size - blob::HEADER) as u32;
        let bitmap = |segment: &Segment| segment.entries().div_ceil(entries_in_a_page);
        let flush = if self.pending.is_empty() { 0 } else { self.pending.len() as u32 + 1 };
        2 * (self.segments.iter().map(bitmap).sum::<u32>() + flush)
    }

    pub fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }

    /// The blobs that readers use.
    pub fn published(&self) -> impl Iterator<Item = &Blob> {
        self.segments.iter().flat_map(Segment::blobs).chain([&self.label])
    }

    fn blobs(&self) -> impl Iterator<Item = &Blob> {
        let paused = self.merge.iter().flat_map(|paused| [&paused.output, &paused.progress]);
        self.published().chain(paused)
    }

    /// Every extent that has an owner, ascending.
    pub fn owned(&self) -> Vec<Extent> {
        let mut owned = vec![Extent { start: 0, pages: 1 }];
        owned.extend(self.blobs().flat_map(|blob| &blob.extents));
        owned.extend(self.pending.iter().map(Slot::extent));
        owned.extend(self.reserved.iter().map(|reserved| reserved.extent));
        owned.sort_unstable_by_key(|extent| extent.start);
        owned
    }

    /// The free extents between the owned ones, and the page after the last.
    pub fn gaps(&self) -> (Vec<Extent>, u32) {
        let (mut gaps, mut end) = (Vec::new(), 0);
        for extent in self.owned() {
            if extent.start > end {
                gaps.push(Extent { start: end, pages: extent.start - end });
            }
            end = end.max(extent.end());
        }
        (gaps, end)
    }
}

fn format_of(page: &[u8]) -> Result<Format> {
    ensure(page.starts_with(MAGIC), "the metapage is not one")?;
    let version = fixed::<4>(&page[4..]) as u32;
    let known = [Format::One, Format::Two].into_iter().find(|&format| format as u32 == version);
    known.ok_or(Error::Version(version))
}

fn body(page: &[u8]) -> Result<&[u8]> {
    format_of(page)?;
    let [sum, size] = [8, 12].map(|at| fixed::<4>(&page[at..]) as u32);
    let body = page[HEADER..].get(..size as usize).filter(|body| checksum(body) == sum);
    body.ok_or(Error::Damaged("the metapage fails its checksum"))
}

/// Succeeds if `error` says only that the index has changed, so that the work can be repeated.
pub fn excuse(pages: &dyn Pages, error: Error) -> Result<()> {
    interrupt::check();
    match error {
        Error::Stale => Ok(()),
        Error::Reused(owner) => {
            let meta = Meta::read(pages)?;
            let exists = meta.blobs().any(|blob| blob.id == owner)
                || meta.pending.iter().any(|slot| slot.id == owner);
            ensure(!exists, MISPLACED)
        }
        error => Err(error),
    }
}

/// Repeats `work`, which takes its own view, until no merge or vacuum gets in its way.
pub fn retrying<T>(pages: &dyn Pages, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match work() {
            Err(error) => excuse(pages, error)?,
            done => return done,
        }
    }
}

/// The number that moves whenever entries are marked dead.
pub fn epoch(pages: &dyn Pages) -> Result<u64> {
    Ok(Meta::read(pages)?.epoch)
}

/// The bytes given to the build.
pub fn label(pages: &dyn Pages) -> Result<Vec<u8>> {
    Meta::read(pages)?.label.read_all(pages)
}
