//! Documents gathered in memory, and their inversion into a segment.
//!
//! A document is a stretch of *cells*, `term id << 8 | count`. A count over 255 takes several.
//! Only the last document can have terms whose ids do not fit a cell. Those are just counted.
//! Inversion is a counting sort of the cells by term, with the doc in place of the term id.

use crate::analysis::Analyzer;
use crate::index::segment::column::ColumnWriter;
use crate::index::segment::dictionary::DictionaryWriter;
use crate::index::segment::documents::{DocumentsWriter, TidRange};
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

#[derive(Default)]
struct Seen {
    /// For a term without cells, its count.
    cells: u32,
    /// One more than the place of the term's last cell.
    end: u32,
}

struct Entry {
    tid: Tid,
    length: u32,
    /// Where the document's cells end.
    end: u32,
}

#[derive(Default)]
pub struct Batch {
    terms: TermTable<Seen>,
    cells: Vec<u32>,
    entries: Vec<Entry>,
    /// Where the keys that are not terms are made.
    key: Vec<u8>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.terms.clear();
        self.cells.clear();
        self.entries.clear();
    }

    /// The bytes needed to hold the batch and to write it.
    pub fn memory(&self) -> usize {
        self.terms.memory() + self.terms.len() * 20 + self.cells.len() * 8 + self.entries.len() * 44
    }

    /// Whether the next document might overflow a cell.
    pub fn is_full(&self) -> bool {
        self.terms.len() >= TERMS_WITH_CELLS / 2
            || self.entries.len() >= MAX_ID / 2
            || self.cells.len() >= 1 << 30
    }

    pub fn add(&mut self, tid: Tid, row: Row, analyzer: &Analyzer, format: Format) -> Result<()> {
        let start = self.cells.len() as u32;
        let mut length = 0_u64;
        let mut buffer = std::mem::take(&mut self.key);
        keys::of_row(
            row,
            analyzer,
            format,
            &mut buffer,
            #[inline(always)]
            |key, is_term| {
                length += u64::from(is_term);
                self.count(key, start);
            },
        );
        self.key = buffer;
        if length >= NULL_LENGTH.into() {
            return Err(Error::Limit("a document has too many terms"));
        }
        self.end_entry(tid, if row.doc.is_some() { length as u32 } else { NULL_LENGTH });
        Ok(())
    }

    /// Counts an occurrence in the document whose cells begin at `start`.
    #[inline(always)]
    fn count(&mut self, term: Term, start: u32) {
        let id = self.terms.intern(term, Seen::default);
        let seen = self.terms.value_mut(id);
        if seen.end > start && self.cells[seen.end as usize - 1] & MAX_COUNT < MAX_COUNT {
            self.cells[seen.end as usize - 1] += 1;
        } else if id as usize >= TERMS_WITH_CELLS {
            seen.cells += 1;
        } else {
            self.cells.push(id << 8 | 1);
            *seen = Seen { cells: seen.cells + 1, end: self.cells.len() as u32 };
        }
    }

    /// Gives the next entry `count` more of a term.
    pub fn add_term(&mut self, term: Term, count: u8) {
        let id = self.terms.intern(term, Seen::default);
        self.terms.value_mut(id).cells += 1;
        self.cells.push(id << 8 | u32::from(count));
    }

    pub fn end_entry(&mut self, tid: Tid, length: u32) {
        self.entries.push(Entry { tid, length, end: self.cells.len() as u32 });
    }

    /// The `nth` entry's TID, length and cells.
    pub fn entry(&self, nth: usize) -> (Tid, u32, impl ExactSizeIterator<Item = (Term<'_>, u8)>) {
        let cells = self.cells_of(nth).iter().map(|&cell| (self.terms.term(cell >> 8), cell as u8));
        (self.entries[nth].tid, self.entries[nth].length, cells)
    }

    fn cells_of(&self, nth: usize) -> &[u32] {
        let start = nth.checked_sub(1).map_or(0, |before| self.entries[before].end);
        &self.cells[start as usize..self.entries[nth].end as usize]
    }

    /// Writes the entries, of which there must be some.
    pub fn write(&self, space: &dyn Space, format: Format) -> Result<Segment> {
        let expected = self.cells.len() * 2 + self.terms.len() * 8 + self.len() * 8 + 64;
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

        let (inverted, ends) = self.invert(by_length.iter().map(|&key| nth_of(key)));
        let mut postings = PostingsWriter::default();
        let mut dictionary = DictionaryWriter::default();
        let mut distinct_terms = vec![0; self.len()];
        for id in self.terms.sorted_ids() {
            let (term, size) = (self.terms.term(id), self.terms.value(id).cells);
            let is_term = u32::from(keys::is_term(&term));
            let mut push = |doc: u32, count| {
                distinct_terms[doc as usize] += is_term;
                postings.push(&mut out, doc, count)
            };
            if let Some(&end) = ends.get(id as usize) {
                let cells = &inverted[(end - size) as usize..end as usize];
                for same_doc in cells.chunk_by(|a, b| a >> 8 == b >> 8) {
                    push(same_doc[0] >> 8, same_doc.iter().map(|cell| cell & MAX_COUNT).sum())?;
                }
            } else {
                push(last_doc, size)?;
            }
            let list = postings.finish(&mut out)?;
            dictionary.push(&mut out, &term, list, format)?;
        }
        let root = dictionary.finish(&mut out)?;
        if format.holds_a_model() {
            write_sections(&mut out, &distinct_terms)?;
        }
        Ok(Segment::new(out.finish()?, documents, root, tally, format))
    }

    /// The cells by term and then doc, and where each term's end. `order` gives each doc's entry.
    fn invert(&self, order: impl Iterator<Item = usize>) -> (Vec<u32>, Vec<u32>) {
        let mut total = 0;
        let mut next: Vec<u32> = (self.terms.iter().take(TERMS_WITH_CELLS))
            .map(|(_, seen)| {
                total += seen.cells;
                total - seen.cells
            })
            .collect();
        let mut inverted = vec![0; self.cells.len()];
        for (doc, nth) in order.enumerate() {
            interrupt::check_every(doc);
            for &cell in self.cells_of(nth) {
                let place = &mut next[cell as usize >> 8];
                inverted[*place as usize] = (doc as u32) << 8 | cell & MAX_COUNT;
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
