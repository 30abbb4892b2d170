//! Documents gathered in memory, and their inversion into a segment.
//!
//! A document is a stretch of *cells*, `term id << 8 | count`. A count over 255 takes several.
//! Only the last document can have terms whose ids do not fit a cell. Those are just counted.
//! Inversion is a counting sort of the cells by term, with the doc in place of the term id.
//!
//! Its positions are a stretch of *marks*, `term id << 8 | byte`, which are sorted in the same way.

use crate::analysis::Analyzer;
use crate::index::directory::pending::Cell;
use crate::index::segment::column::ColumnWriter;
use crate::index::segment::dictionary::{DictionaryWriter, List};
use crate::index::segment::documents::{DocumentsWriter, TidRange};
use crate::index::segment::keys::Occurrence;
use crate::index::segment::positions;
use crate::index::segment::postings::PostingsWriter;
use crate::index::segment::sections::{Kind, Sections};
use crate::index::segment::{Segment, keys};
use crate::index::storage::blob::{Blob, Space, Writer};
use crate::index::{Error, Format, NULL_LENGTH, Result, Row, Tid};
use crate::interrupt;
use crate::terms::{Term, TermTable};

/// A term id or a doc must fit a cell.
const MAX_ID: usize = 1 << 24;
/// The terms that have cells. Unit tests give cells to few, to meet the others.
const TERMS_WITH_CELLS: usize = if cfg!(test) { 1 << 13 } else { MAX_ID };
const MAX_COUNT: u32 = 0xff;

/// The two kinds of items that are inverted.
const CELLS: usize = 0;
const MARKS: usize = 1;

#[derive(Default)]
struct Seen {
    /// For a term without cells, its count.
    cells: u32,
    /// One more than the place of the term's last cell.
    end: u32,
    marks: u32,
    /// Its last position in the document of that cell.
    position: u32,
}

struct Entry {
    tid: Tid,
    length: u32,
    /// Where the document's cells end, and its marks.
    ends: [u32; 2],
}

#[derive(Default)]
pub struct Batch {
    terms: TermTable<Seen>,
    cells: Vec<u32>,
    entries: Vec<Entry>,
    marks: Vec<u32>,
    /// The id and the byte of each mark of a term without cells.
    other_marks: Vec<(u32, u8)>,
    buffers: keys::Buffers,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.terms.clear();
        self.cells.clear();
        self.marks.clear();
        self.other_marks.clear();
        self.entries.clear();
    }

    /// The bytes needed to hold the batch and to write it.
    pub fn memory(&self) -> usize {
        let lists = self.cells.len() * 8 + self.marks.len() * 5;
        self.terms.memory() + self.terms.len() * 44 + lists + self.entries.len() * 48
    }

    /// Whether the next document might overflow a cell.
    pub fn is_full(&self) -> bool {
        self.terms.len() >= TERMS_WITH_CELLS / 2
            || self.entries.len() >= MAX_ID / 2
            || self.cells.len().max(self.marks.len()) >= 1 << 30
    }

    pub fn add(&mut self, tid: Tid, row: Row, analyzer: &Analyzer, format: Format) -> Result<()> {
        let start = self.cells.len() as u32;
        let mut length = 0_u64;
        let mut buffers = std::mem::take(&mut self.buffers);
        keys::of_row(
            row,
            analyzer,
            format,
            &mut buffers,
            #[inline(always)]
            |key, occurrence| {
                length += u64::from(occurrence.count) * u64::from(occurrence.is_term);
                self.count(key, occurrence, start);
            },
        );
        self.buffers = buffers;
        if length.max(self.marks.len() as u64) >= NULL_LENGTH.into() {
            return Err(Error::Limit("a document has too many terms"));
        }
        self.end_entry(tid, if row.doc.is_some() { length as u32 } else { NULL_LENGTH });
        Ok(())
    }

    /// Counts an occurrence in the document whose cells begin at `start`.
    #[inline(always)]
    fn count(&mut self, term: Term, Occurrence { count, place, .. }: Occurrence, start: u32) {
        let id = self.terms.intern(term, Seen::default);
        let (seen, has_cells) = (self.terms.value_mut(id), (id as usize) < TERMS_WITH_CELLS);
        let is_first = if has_cells { seen.end <= start } else { seen.cells == 0 };
        if is_first || place.is_some() {
            let before = if is_first { 0 } else { seen.position };
            seen.position = place.map_or(before, |place| place.position);
            positions::encode(place, before, is_first, |byte| {
                seen.marks = seen.marks.wrapping_add(1);
                match has_cells {
                    true => self.marks.push(id << 8 | u32::from(byte)),
                    false => self.other_marks.push((id, byte)),
                }
            });
        }
        let mut count = u32::from(count);
        if !has_cells {
            return seen.cells += count;
        }
        if !is_first {
            let cell = &mut self.cells[seen.end as usize - 1];
            let added = count.min(MAX_COUNT - (*cell & MAX_COUNT));
            (*cell, count) = (*cell + added, count - added);
        }
        if count > 0 {
            self.cells.push(id << 8 | count);
            (seen.cells, seen.end) = (seen.cells + 1, self.cells.len() as u32);
        }
    }

    /// Gives the next entry a cell of a pending one.
    pub fn add_cell(&mut self, Cell { key, count, record }: Cell) {
        let id = self.terms.intern(key, Seen::default);
        let seen = self.terms.value_mut(id);
        (seen.cells, seen.marks) = (seen.cells + 1, seen.marks + record.len() as u32);
        self.cells.push(id << 8 | u32::from(count));
        self.marks.extend(record.iter().map(|&byte| id << 8 | u32::from(byte)));
    }

    pub fn end_entry(&mut self, tid: Tid, length: u32) {
        let ends = [self.cells.len(), self.marks.len()].map(|end| end as u32);
        self.entries.push(Entry { tid, length, ends });
    }

    /// Whether it could be written in so many bytes.
    pub fn may_fit(&self, bytes: usize) -> bool {
        self.terms.len().max(self.cells.len()) < bytes.min(TERMS_WITH_CELLS)
    }

    /// Gives `with` the TID, length and cells of a batch's only entry.
    pub fn with_only_entry<T>(
        &self,
        with: impl FnOnce(Tid, u32, &mut dyn Iterator<Item = Cell>) -> T,
    ) -> T {
        let (records, mut ends) = self.invert(MARKS, 0..1, |_, byte| byte);
        let mut cells = self.cells.iter().map(|&cell| {
            let (id, end) = (cell >> 8, std::mem::take(&mut ends[cell as usize >> 8]));
            let record =
                &records[end.saturating_sub(self.terms.value(id).marks) as usize..end as usize];
            Cell { key: self.terms.term(id), count: cell as u8, record }
        });
        with(self.entries[0].tid, self.entries[0].length, &mut cells)
    }

    /// Writes the entries, of which there must be some.
    pub fn write(&mut self, space: &dyn Space, format: Format) -> Result<Segment> {
        let expected =
            self.cells.len() * 2 + self.marks.len() + self.terms.len() * 8 + self.len() * 8 + 64;
        let mut out = Writer::new(space, Blob::default(), expected as u64);

        let mut order: Vec<u32> = (0..self.len() as u32).collect();
        order.sort_by_key(|&nth| self.entries[nth as usize].tid);
        let mut by_length: Vec<u64> = (order.iter().zip(0..))
            .map(|(&nth, place)| u64::from(self.entries[nth as usize].length) << 32 | place)
            .collect();
        interrupt::check();
        by_length.sort_unstable();
        let nth_of = |key: u64| order[key as u32 as usize] as usize;

        let ranges = self.entries.iter().map(|entry| TidRange::of(entry.tid));
        let range = ranges.fold(TidRange::EMPTY, TidRange::union);
        let mut tables = DocumentsWriter::new(&mut out, self.len() as u32, range);
        let (mut docs, mut last_doc) = (vec![0; self.len()], 0);
        for (&key, doc) in by_length.iter().zip(0..) {
            let entry = &self.entries[nth_of(key)];
            tables.push(entry.length, entry.tid)?;
            docs[key as u32 as usize] = doc;
            if nth_of(key) + 1 == self.len() {
                last_doc = doc;
            }
        }
        for (&nth, doc) in order.iter().zip(docs) {
            tables.push_pair(self.entries[nth as usize].tid, doc)?;
        }
        let (documents, tally) = tables.finish()?;

        let order = || by_length.iter().map(|&key| nth_of(key));
        let (inverted, ends) =
            self.invert(CELLS, order(), |doc, count| doc << 8 | u32::from(count));
        let (records, record_ends) = self.invert(MARKS, order(), |_, byte| byte);
        let mut postings = PostingsWriter::default();
        let mut dictionary = DictionaryWriter::default();
        let mut distinct_terms = vec![0; self.len()];
        self.other_marks.sort_by_key(|&(id, _)| id);
        let aliases = if format.holds_a_model() {
            self.aliases(&records, &record_ends)
        } else {
            TermTable::default()
        };
        let mut aliases = aliases.sorted_ids().map(|id| aliases.term(id).bytes()).peekable();
        let mut add_aliases = |dictionary: &mut DictionaryWriter,
                               out: &mut Writer,
                               before: Option<&[u8]>| {
            while let Some(alias) = aliases.next_if(|&alias| before.is_none_or(|key| alias < key)) {
                dictionary.push(
                    out,
                    alias,
                    List { offset: out.position(), ..List::default() },
                    format,
                )?;
            }
            Ok(())
        };
        for id in self.terms.sorted_ids() {
            let (term, seen) = (self.terms.term(id), self.terms.value(id));
            if !keys::is_in_model(&term) {
                add_aliases(&mut dictionary, &mut out, Some(&term))?;
            }
            let (is_term, mut df) = (u32::from(keys::is_term(&term)), 0);
            let mut push = |doc: u32, count| {
                (distinct_terms[doc as usize], df) =
                    (distinct_terms[doc as usize] + is_term, df + 1);
                postings.push(doc, count)
            };
            let others: Vec<u8>;
            let records = if let Some((&end, &record_end)) =
                ends.get(id as usize).zip(record_ends.get(id as usize))
            {
                let cells = &inverted[(end - seen.cells) as usize..end as usize];
                for same_doc in cells.chunk_by(|a, b| a >> 8 == b >> 8) {
                    push(same_doc[0] >> 8, same_doc.iter().map(|cell| cell & MAX_COUNT).sum());
                }
                &records[(record_end - seen.marks) as usize..record_end as usize]
            } else {
                push(last_doc, seen.cells);
                let own = &self.other_marks[self.other_marks.partition_point(|mark| mark.0 < id)..];
                others = own[..seen.marks as usize].iter().map(|mark| mark.1).collect();
                &others
            };
            if format.holds_a_model() {
                postings.positions.push(&mut out, records, df)?;
            }
            let list = postings.finish(&mut out)?;
            dictionary.push(&mut out, &term, list, format)?;
        }
        add_aliases(&mut dictionary, &mut out, None)?;
        let root = dictionary.finish(&mut out)?;
        if format.holds_a_model() {
            write_sections(&mut out, &distinct_terms)?;
        }
        Ok(Segment::new(out.finish()?, documents, root, tally, format))
    }

    /// Those of the keys that have a position. `records` and their `ends` are the inverted marks.
    fn aliases(&self, records: &[u8], ends: &[u32]) -> TermTable<()> {
        let (mut aliases, mut buffers) = (TermTable::default(), keys::Buffers::default());
        for (id, (key, seen)) in self.terms.iter().enumerate() {
            interrupt::check_every(id);
            let own = ends.get(id).map(|&end| &records[(end - seen.marks) as usize..end as usize]);
            let is_placed = own.is_none_or(|own| own.iter().any(|&byte| byte != positions::EMPTY));
            if let Some(alias) = is_placed.then(|| keys::alias_for(&key, &mut buffers)).flatten() {
                aliases.entry(alias);
            }
        }
        aliases
    }

    /// The cells or the marks by term and then doc, each as `make` gives it from its doc and its low byte;
    /// and where each term's end. `order` gives each doc's entry.
    #[inline]
    fn invert<T: Copy + Default>(
        &self,
        kind: usize,
        order: impl Iterator<Item = usize>,
        make: impl Fn(u32, u8) -> T,
    ) -> (Vec<T>, Vec<u32>) {
        let (items, mut total) = ([&self.cells, &self.marks][kind], 0);
        let mut next: Vec<u32> = (self.terms.iter().take(TERMS_WITH_CELLS))
            .map(|(_, seen)| {
                let start = total;
                total += [seen.cells, seen.marks][kind];
                start
            })
            .collect();
        let mut inverted = vec![T::default(); items.len()];
        for (doc, nth) in order.enumerate() {
            interrupt::check_every(doc);
            let start = nth.checked_sub(1).map_or(0, |before| self.entries[before].ends[kind]);
            for &item in &items[start as usize..self.entries[nth].ends[kind] as usize] {
                let place = &mut next[item as usize >> 8];
                inverted[*place as usize] = make(doc as u32, item as u8);
                *place += 1;
            }
        }
        (inverted, next)
    }
}

fn write_sections(out: &mut Writer, distinct_terms: &[u32]) -> Result<()> {
    let mut sections = Sections::default();
    sections.add(out, Kind::DistinctTerms, |out| {
        let mut column = ColumnWriter::new(distinct_terms.iter().copied().max().unwrap_or(0));
        distinct_terms.iter().try_for_each(|&count| column.push(out, count))?;
        column.finish(out)
    })?;
    sections.finish(out)
}
