//! Merging segments into one without their dead entries, in steps that can be stored and resumed.
//!
//! The first step writes the documents and sections; each step then writes the terms that come next. Memory is
//! 4 bytes an entry, for the new doc numbers. Every step derives those anew, which is sound
//! because no input gains a dead entry while it is being merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::lists::{DROPPED, Interleaver, Source};
use crate::index::segment::column::{Column, ColumnWriter};
use crate::index::segment::dictionary::{DictionaryWriter, List};
use crate::index::segment::documents::{Documents, DocumentsWriter, MAX_ENTRIES, Tally, TidRange};
use crate::index::segment::sections::{Kind, Sections};
use crate::index::segment::union::Union;
use crate::index::segment::{Segment, keys};
use crate::index::storage::blob::{Blob, Space, Writer};
use crate::index::storage::codec::{self, Codec};
use crate::index::storage::store::Pages;
use crate::index::{Error, Result, Tid, ensure};
use crate::interrupt;

/// What a step leaves for the next, besides the output so far.
pub struct Progress {
    documents: Documents,
    tally: Tally,
    dictionary: DictionaryWriter,
    next_term: Vec<u8>,
    /// `None` in format 1, whose record ends before it.
    sections: Option<Sections>,
}

impl Codec for Progress {
    fn put(&self, out: &mut Vec<u8>) {
        self.documents.put(out);
        self.tally.put(out);
        self.dictionary.put(out);
        self.next_term.put(out);
        self.sections.iter().for_each(|sections| sections.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        Ok(Self {
            documents: codec::take(bytes)?,
            tally: codec::take(bytes)?,
            dictionary: codec::take(bytes)?,
            next_term: codec::take(bytes)?,
            sections: (!bytes.is_empty()).then(|| codec::take(bytes)).transpose()?,
        })
    }
}

pub enum Step {
    Done(Segment),
    Paused(Blob, Progress),
}

/// Merges `inputs`, which lie in `pages`, in one step.
pub fn whole(pages: &dyn Pages, inputs: &[Segment], space: &dyn Space) -> Result<Segment> {
    match step(pages, inputs, space, None, u64::MAX)? {
        Step::Done(segment) => Ok(segment),
        Step::Paused(..) => unreachable!("no output is that large"),
    }
}

/// Starts or resumes a merge, and pauses it once about `budget` more bytes are written.
pub fn step(
    pages: &dyn Pages,
    inputs: &[Segment],
    space: &dyn Space,
    paused: Option<(Blob, Progress)>,
    budget: u64,
) -> Result<Step> {
    let live_size = |input: &Segment| input.blob.size as f64 * input.live_share();
    let (output, progress) = paused.unzip();
    let expected = inputs.iter().map(live_size).sum::<f64>() as u64;
    let mut out = Writer::new(space, output.unwrap_or_default(), expected);
    let stop = out.position().saturating_add(budget);
    let (numbers, mut progress) = match progress {
        Some(progress) => (renumber(pages, inputs, |_, _| Ok(()))?, progress),
        None => write_documents(pages, inputs, &mut out)?,
    };

    let format = inputs[0].format;
    let mut terms = Union::new(pages, inputs, &progress.next_term)?;
    let mut sources: Vec<_> = (inputs.iter().zip(&numbers))
        .map(|(input, numbers)| Source {
            postings: input.cursor(pages),
            positions: input.positions(pages, List::default()),
            numbers,
            next: 0,
            taken: 0,
        })
        .collect();
    let (mut lists, mut holders, mut buffers) =
        (Interleaver::default(), Vec::new(), Default::default());
    // Every step takes some terms, however long its documents took.
    let stop = stop.max(out.position() + 1);
    while terms.advance()? {
        interrupt::check();
        if out.position() >= stop && progress.dictionary.is_between_leaves() {
            progress.next_term = terms.term().to_vec();
            return Ok(Step::Paused(out.pause()?, progress));
        }
        if let Some(target) = keys::target_of(terms.term(), &mut buffers) {
            let mut holders =
                terms.lists().map(|(nth, _)| has_live(pages, &inputs[nth], &numbers[nth], &target));
            if holders.find(|has| *has != Ok(false)).transpose()?.is_some() {
                let list = List { offset: out.position(), ..List::default() };
                progress.dictionary.push(&mut out, terms.term(), list, format)?;
            }
            continue;
        }
        holders.clear();
        lists.has_positions = terms.lists().any(|(_, list)| list.positions > 0);
        for (nth, list) in terms.lists() {
            sources[nth].postings.open(list)?;
            sources[nth].positions.open(list);
            holders.push(nth);
        }
        let list = lists.write(&mut sources, &holders, &mut out)?;
        if list.df > 0 {
            progress.dictionary.push(&mut out, terms.term(), list, format)?;
        }
    }
    let root = progress.dictionary.finish(&mut out)?;
    progress.sections.into_iter().try_for_each(|sections| sections.finish(&mut out))?;
    Ok(Step::Done(Segment::new(out.finish()?, progress.documents, root, progress.tally, format)))
}

/// Whether a live entry has a key that the segment has an alias for.
fn has_live(pages: &dyn Pages, segment: &Segment, numbers: &[u32], key: &[u8]) -> Result<bool> {
    if segment.dead_entries == 0 {
        return Ok(true);
    }
    let Some(list) = segment.terms(pages).find(key)? else { return Ok(false) };
    let (mut postings, mut next) = (segment.postings(pages, list)?, 0);
    while let Some(doc) = postings.first_from(next)? {
        if numbers[doc as usize] < DROPPED {
            return Ok(true);
        }
        next = doc + 1;
    }
    Ok(false)
}

/// Visits the items of `sources` ascending sequences in order, each with its source.
fn interleave<T: Ord + Copy>(
    sources: usize,
    mut next: impl FnMut(usize) -> Result<Option<T>>,
    mut visit: impl FnMut(T, usize) -> Result<()>,
) -> Result<()> {
    let mut heads = BinaryHeap::new();
    for source in 0..sources {
        heads.extend(next(source)?.map(|item| Reverse((item, source))));
    }
    while let Some(mut head) = heads.peek_mut() {
        let Reverse((item, source)) = *head;
        visit(item, source)?;
        match next(source)? {
            Some(item) => head.0.0 = item,
            None => drop(PeekMut::pop(head)),
        }
    }
    Ok(())
}

/// Visits the live entries by (length, TID), and returns the new number of each input's docs.
fn renumber(
    pages: &dyn Pages,
    inputs: &[Segment],
    mut visit: impl FnMut(u32, Tid) -> Result<()>,
) -> Result<Vec<Vec<u32>>> {
    let mut readers = Vec::new();
    for input in inputs {
        let runs = input.lengths(pages)?.0.into_iter().peekable();
        readers.push((runs, input.tids(pages), input.liveness(pages), 0));
    }
    let mut numbers: Vec<_> =
        inputs.iter().map(|input| vec![DROPPED; input.entries() as usize]).collect();
    let next = |input: usize| {
        let (runs, tids, liveness, doc) = &mut readers[input];
        while let Some(&run) = runs.peek() {
            if *doc == run.end {
                runs.next();
                continue;
            }
            *doc += 1;
            if liveness.is_live(*doc - 1)? {
                return Ok(Some((run.length, tids.of(*doc - 1)?, *doc - 1)));
            }
        }
        Ok(None)
    };
    let mut number = 0;
    interleave(inputs.len(), next, |(length, tid, doc), input| {
        numbers[input][doc as usize] = number;
        number += 1;
        visit(length, tid)
    })?;
    for numbers in &mut numbers {
        let mut before = 0;
        for number in numbers {
            before = if *number == DROPPED { before | DROPPED } else { *number };
            *number = before;
        }
    }
    Ok(numbers)
}

fn write_documents(
    pages: &dyn Pages,
    inputs: &[Segment],
    out: &mut Writer,
) -> Result<(Vec<Vec<u32>>, Progress)> {
    let entries: u64 = inputs.iter().map(|input| u64::from(input.live_entries())).sum();
    if entries > MAX_ENTRIES.into() {
        return Err(Error::Limit("the index has too many entries"));
    }
    let ranges = inputs.iter().map(|input| input.documents.range);
    let range = ranges.fold(TidRange::EMPTY, TidRange::union);
    let mut tables = DocumentsWriter::new(out, entries as u32, range);
    let mut written = 0;
    let numbers = renumber(pages, inputs, |length, tid| {
        written += 1;
        tables.push(length, tid)
    })?;
    ensure(written == entries, "a segment's dead entries do not add up")?;

    let mut readers: Vec<_> = inputs.iter().map(|input| (input.tids(pages), 0)).collect();
    let next = |input: usize| {
        let (tids, nth) = &mut readers[input];
        while let Some((tid, doc)) = tids.nth(*nth)? {
            *nth += 1;
            if numbers[input][doc as usize] < DROPPED {
                return Ok(Some((tid, numbers[input][doc as usize])));
            }
        }
        Ok(None)
    };
    interleave(inputs.len(), next, |(tid, doc), _| tables.push_pair(tid, doc))?;
    let (documents, tally) = tables.finish()?;
    let has_sections = inputs[0].format.holds_a_model();
    let sections =
        has_sections.then(|| write_sections(pages, inputs, &numbers, out)).transpose()?;
    let dictionary = DictionaryWriter::default();
    Ok((numbers, Progress { documents, tally, dictionary, next_term: Vec::new(), sections }))
}

fn write_sections(
    pages: &dyn Pages,
    inputs: &[Segment],
    numbers: &[Vec<u32>],
    out: &mut Writer,
) -> Result<Sections> {
    let mut sections = Sections::default();
    let columns = inputs.iter().map(|input| input.distinct_terms(pages)).collect::<Result<_>>()?;
    sections.add(out, Kind::DistinctTerms, |out| write_column(columns, numbers, out))?;
    Ok(sections)
}

/// Writes the inputs' `columns` as one, in the new docs' order.
fn write_column(mut columns: Vec<Column>, numbers: &[Vec<u32>], out: &mut Writer) -> Result<()> {
    let mut merged = ColumnWriter::new(columns.iter().map(Column::bound).max().unwrap_or(0));
    let mut docs: Vec<_> = numbers.iter().map(|numbers| numbers.iter().copied().zip(0..)).collect();
    let next = |input: usize| Ok(docs[input].find(|&(number, _)| number < DROPPED));
    interleave(numbers.len(), next, |(_, doc), input| merged.push(out, columns[input].of(doc)?))?;
    merged.finish(out)
}
