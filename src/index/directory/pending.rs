//! The pending area: entries appended one at a time, which every query reads until they are flushed.
//!
//! Layout of a page: its id (8 bytes), the bytes in use (2), whether it is sealed (2), a checksum of
//! the records (4), records. The rest stays zero, which keeps it out of WAL.
//! A record is a TID (6 bytes), the length and the size of the cells (varints), and the cells: a
//! varint size, a term, a count (1 byte) and, from format 2, a varint size and the term's record of
//! positions. A term takes several cells if its count is over 255, of which the first has the record.
//! All other keys have cells like terms.

use std::ops::Range;

use memchr::memmem;

use super::meta::{self, Meta, Slot};
use super::space;
use crate::index::segment::positions;
use crate::index::storage::blob::HEADER;
use crate::index::storage::codec::{self, Codec, checksum, fixed};
use crate::index::storage::store::{self, Pages, Store, pause};
use crate::index::{Error, Format, NULL_LENGTH, Result, Tid, ensure};
use crate::interrupt;
use crate::terms::{Term, TermTable};

const MALFORMED: &str = "a pending page is malformed";
/// However many writers there are, the metapage lists no more.
const MAX_PAGES: usize = 128;
const USED: usize = 8;
const SEALED: usize = 10;
const SUM: usize = HEADER;
const RECORDS: usize = SUM + 4;

impl Slot {
    /// Appends `record` if it fits, and otherwise seals the page. Returns whether it was appended.
    fn append_or_seal(self, store: &dyn Store, record: Option<&[u8]>) -> Result<bool> {
        let (mut is_ours, mut is_appended) = (false, false);
        store::update(store, &[self.page], |pages| {
            let page = &mut *pages[0];
            is_ours = fixed::<8>(page) == self.id;
            if !is_ours || page[SEALED] != 0 {
                return Ok(false);
            }
            is_appended = record.map_or(Ok(false), |record| push(page, record))?;
            page[SEALED] = u8::from(!is_appended);
            Ok(true)
        })?;
        if !is_ours {
            meta::excuse(store, Error::Reused(self.id))?;
        }
        Ok(is_appended)
    }

    /// Stops all further appends to the page.
    pub fn seal(self, store: &dyn Store) -> Result<()> {
        self.append_or_seal(store, None).map(drop)
    }
}

fn unchecked_records(page: &[u8]) -> Option<&[u8]> {
    page[RECORDS..].get(..fixed::<2>(&page[USED..]) as usize)
}

/// Sets the checksum of the page's records.
pub fn sign(page: &mut [u8]) {
    let sum = checksum(unchecked_records(page).unwrap_or_default());
    page[SUM..RECORDS].copy_from_slice(&sum.to_le_bytes());
}

fn records(page: &[u8]) -> Result<&[u8]> {
    let sum = fixed::<4>(&page[SUM..]);
    let records = unchecked_records(page).filter(|records| u64::from(checksum(records)) == sum);
    records.ok_or(Error::Damaged("a pending page fails its checksum"))
}

fn push(page: &mut [u8], record: &[u8]) -> Result<bool> {
    let used = records(page)?.len();
    let Some(room) = page[RECORDS + used..].get_mut(..record.len()) else {
        return Ok(false);
    };
    room.copy_from_slice(record);
    page[USED..SEALED].copy_from_slice(&((used + record.len()) as u16).to_le_bytes());
    sign(page);
    Ok(true)
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub key: Term<'a>,
    pub count: u8,
    pub record: &'a [u8],
}

/// Encodes an entry as `record`, unless that would not fit a page.
pub fn encode<'a>(
    (tid, length, cells): (Tid, u32, impl Iterator<Item = Cell<'a>>),
    format: Format,
    page_size: usize,
    record: &mut Vec<u8>,
) -> bool {
    record.clear();
    for cell in cells {
        if record.len() + cell.key.len() > page_size {
            return false;
        }
        cell.key.len().put(record);
        record.extend_from_slice(&cell.key);
        record.push(cell.count);
        if format.holds_a_model() {
            cell.record.len().put(record);
            record.extend_from_slice(cell.record);
        }
    }
    let size = record.len();
    record.extend_from_slice(&tid.0.to_le_bytes()[..6]);
    length.put(record);
    size.put(record);
    record.rotate_left(size);
    record.len() <= page_size - RECORDS
}

pub enum Appended {
    ToTail,
    /// With how many pages are now pending.
    ToNewPage(usize),
    /// The pending pages must be flushed first.
    No,
}

pub fn append(store: &dyn Store, record: &[u8]) -> Result<Appended> {
    loop {
        interrupt::check();
        let tail = Meta::tail(store)?;
        pause(store, "insert-after-tail");
        if let Some(tail) = tail
            && tail.append_or_seal(store, Some(record))?
        {
            return Ok(Appended::ToTail);
        }
        if let Some(appended) = add_page(store, tail, record)? {
            return Ok(appended);
        }
    }
}

/// Starts a page with `record` after the sealed `tail`, unless another writer gets in first.
fn add_page(store: &dyn Store, tail: Option<Slot>, record: &[u8]) -> Result<Option<Appended>> {
    let mut meta = Meta::read(store)?;
    if meta.pending.first() != tail.as_ref() {
        return Ok(None);
    }
    if meta.pending.len() >= MAX_PAGES {
        return Ok(Some(Appended::No));
    }
    let (sequence, extent) = (meta.sequence, space::find(&meta, 1, 1)?);
    space::grow_for(store, &meta, extent)?;
    let slot = Slot { page: extent.start, id: meta.new_id() };
    meta.pending.insert(0, slot);
    pause(store, "insert-before-page");
    let is_added = store::update(store, &[0, slot.page], |pages| {
        if Meta::decode(pages[0], store.page_size())?.sequence != sequence {
            return Ok(false);
        }
        meta.encode(pages[0])?;
        pages[1][..8].copy_from_slice(&slot.id.to_le_bytes());
        pages[1][USED..HEADER].fill(0);
        sign(pages[1]);
        push(pages[1], record)
    })?;
    Ok(is_added.then_some(Appended::ToNewPage(meta.pending.len())))
}

pub struct Entry {
    pub tid: Tid,
    pub length: u32,
    cells: Range<usize>,
}

/// A copy of some pending pages.
pub struct Pending {
    bytes: Vec<u8>,
    /// How many of the bytes came from the newest page.
    tail_size: usize,
    pub entries: Vec<Entry>,
    format: Format,
}

impl Pending {
    pub fn read(pages: &dyn Pages, slots: &[Slot], format: Format) -> Result<Self> {
        let mut bytes = Vec::with_capacity(slots.len() * pages.page_size());
        let mut tail_size = 0;
        for slot in slots.iter().rev() {
            store::read_owned(pages, slot.page, slot.id, |page| {
                let records = records(page)?;
                bytes.extend_from_slice(records);
                tail_size = records.len();
                Ok(())
            })?;
        }
        let mut entries = Vec::with_capacity(bytes.len() / 128);
        let rest = &mut &bytes[..];
        while !rest.is_empty() {
            let tid = Tid(fixed::<6>(codec::take_slice(rest, 6)?));
            let (length, size) = (codec::take(rest)?, codec::take(rest)?);
            ensure(size > 0 || length == 0 || length == NULL_LENGTH, MALFORMED)?;
            let start = bytes.len() - rest.len();
            codec::take_slice(rest, size)?;
            entries.push(Entry { tid, length, cells: start..start + size });
        }
        Ok(Self { bytes, tail_size, entries, format })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Whether `tail`, the newest page, has gained no record since it was copied.
    pub fn has_all_of(&self, pages: &dyn Pages, tail: Slot) -> bool {
        store::read_owned(pages, tail.page, tail.id, |page| Ok(records(page)?.len()))
            == Ok(self.tail_size)
    }

    /// Each of the entry's terms with a part of its count. Only the last part is under 255.
    #[inline]
    pub fn cells<'a>(&'a self, entry: &Entry) -> impl Iterator<Item = Result<Cell<'a>>> {
        let (mut rest, end) = (&self.bytes[entry.cells.clone()], entry.cells.end);
        let take_cell = move |rest: &mut &'a [u8]| {
            let size = codec::take(rest)?;
            let start = end - rest.len();
            codec::take_slice(rest, size)?;
            let count = codec::take_slice(rest, 1)?[0];
            let record_size = if self.format.holds_a_model() { codec::take(rest)? } else { 0 };
            let record = codec::take_slice(rest, record_size)?;
            ensure(count > 0 && (record.is_empty() || positions::is_record(record)), MALFORMED)?;
            Ok(Cell { key: Term::within(&self.bytes, start..start + size), count, record })
        };
        std::iter::from_fn(move || (!rest.is_empty()).then(|| take_cell(&mut rest)))
    }

    /// The places of the entries whose records have these `bytes`, perhaps by chance.
    pub fn candidates(&self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        let finder = (!self.entries.is_empty()).then(|| memmem::Finder::new(bytes));
        let (mut from, mut nth) = (0, 0);
        std::iter::from_fn(move || {
            let found = from + finder.as_ref()?.find(&self.bytes[from..])?;
            nth += self.entries[nth..].partition_point(|entry| entry.cells.end <= found);
            from = self.entries.get(nth)?.cells.end;
            Some(nth)
        })
    }

    /// The entries that hold `term`, by their place in `entries`, and its counts.
    pub fn postings(&self, term: &[u8]) -> Result<Vec<(usize, u32)>> {
        let mut postings = Vec::new();
        if self.entries.is_empty() {
            return Ok(postings);
        }
        let mut start = Vec::with_capacity(term.len() + 2);
        term.len().put(&mut start);
        start.extend_from_slice(term);
        for nth in self.candidates(&start) {
            for cell in self.cells(&self.entries[nth]) {
                let Cell { key: other, count, .. } = cell?;
                if *other == *term {
                    add_cell(&mut postings, nth, count);
                    if count < u8::MAX {
                        break;
                    }
                }
            }
        }
        Ok(postings)
    }

    /// [`Self::postings`] of each of `terms`, from one pass.
    pub fn postings_of_all(&self, terms: &[&[u8]]) -> Result<Vec<Vec<(usize, u32)>>> {
        if self.entries.is_empty() {
            return Ok(vec![Vec::new(); terms.len()]);
        }
        let mut wanted = TermTable::default();
        let ids: Vec<_> =
            terms.iter().map(|&term| wanted.intern(Term::new(term), Vec::new)).collect();
        for (nth, entry) in self.entries.iter().enumerate() {
            for cell in self.cells(entry) {
                let Cell { key, count, .. } = cell?;
                if let Some(id) = wanted.id(key) {
                    add_cell(wanted.value_mut(id), nth, count);
                }
            }
        }
        Ok(ids.into_iter().map(|id| wanted.value(id).clone()).collect())
    }
}

/// Adds a cell of the `nth` entry, which no entry in `postings` follows.
fn add_cell(postings: &mut Vec<(usize, u32)>, nth: usize, count: u8) {
    match postings.last_mut() {
        Some((last, total)) if *last == nth => *total += u32::from(count),
        _ => postings.push((nth, count.into())),
    }
}
