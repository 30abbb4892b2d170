//! Merging segments into one without their dead entries, in steps that can be stored and resumed.
//!
//! The first step writes the documents; each step then writes the terms that come next. Memory is
//! 4 bytes an entry, for the new doc numbers. Every step derives those anew, which is sound
//! because no input gains a dead entry while it is being merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::bits;
use super::blob::{Blob, Writer};
use super::codec::record;
use super::dictionary::{DictionaryWriter, List, Terms};
use super::documents::{Documents, DocumentsWriter, MAX_ENTRIES, Tally, TidRange};
use super::postings::{Postings, PostingsWriter};
use super::segment::Segment;
use super::space::Space;
use super::store::Pages;
use super::{Error, Result, Tid, ensure};
use crate::interrupt;

/// Marks a dead doc's new number, which is otherwise that of a neighbour, so that numbers ascend.
const DROPPED: u32 = 1 << 31;
/// Long lists are interleaved through an array of this many new docs.
const WINDOW: u32 = 1 << 14;

/// What a step leaves for the next, besides the output so far.
pub struct Progress {
    documents: Documents,
    tally: Tally,
    dictionary: DictionaryWriter,
    next_term: Vec<u8>,
}
record!(Progress: documents, tally, dictionary, next_term);

pub enum Step {
    Done(Segment),
    Paused(Blob, Progress),
}

/// Merges `inputs`, which lie in `pages`, in one step.
pub fn whole(pages: &dyn Pages, inputs: &[Segment], space: Space) -> Result<Segment> {
    match step(pages, inputs, space, None, u64::MAX)? {
        Step::Done(segment) => Ok(segment),
        Step::Paused(..) => unreachable!("no output is that large"),
    }
}

/// Starts or resumes a merge, and pauses it once about `budget` more bytes are written.
pub fn step(
    pages: &dyn Pages,
    inputs: &[Segment],
    space: Space,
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

    let mut sources = Vec::new();
    for (input, numbers) in inputs.iter().zip(&numbers) {
        let mut terms = input.terms(pages);
        if terms.seek(&progress.next_term)? {
            let prefix = prefix(terms.term());
            sources.push(Source { terms, prefix, postings: input.cursor(pages), numbers, next: 0 });
        }
    }
    let mut lists = Interleaver::default();
    let mut holders = Vec::new();
    // Every step takes some terms, however long its documents took.
    let stop = stop.max(out.position() + 1);
    while least_term(&sources, &mut holders) {
        interrupt::check();
        if out.position() >= stop && progress.dictionary.is_between_leaves() {
            progress.next_term = sources[holders[0]].terms.term().to_vec();
            return Ok(Step::Paused(out.pause()?, progress));
        }
        let list = lists.write(&mut sources, &holders, &mut out)?;
        if list.df > 0 {
            progress.dictionary.push(&mut out, sources[holders[0]].terms.term(), list)?;
        }
        for &holder in holders.iter().rev() {
            let source = &mut sources[holder];
            if source.terms.advance()? {
                source.prefix = prefix(source.terms.term());
            } else {
                sources.remove(holder);
            }
        }
    }
    let root = progress.dictionary.finish(&mut out)?;
    Ok(Step::Done(Segment::new(out.finish()?, progress.documents, root, progress.tally)))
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
    let dictionary = DictionaryWriter::default();
    Ok((numbers, Progress { documents, tally, dictionary, next_term: Vec::new() }))
}

/// An input that has terms left.
struct Source<'a> {
    terms: Terms<'a>,
    /// The current term's first bytes, as a number in the same order.
    prefix: u64,
    postings: Postings<'a>,
    numbers: &'a [u32],
    /// The first doc of the open list that has not been taken.
    next: u32,
}

fn prefix(term: &[u8]) -> u64 {
    let bytes = term.iter().zip((0..64).step_by(8).rev());
    bytes.fold(0, |prefix, (&byte, shift)| prefix | u64::from(byte) << shift)
}

/// Finds the sources that are at the least term, if any has a term left.
fn least_term(sources: &[Source], holders: &mut Vec<usize>) -> bool {
    let least = sources.iter().map(|source| source.prefix).min();
    holders.clear();
    for (at, source) in
        sources.iter().enumerate().filter(|(_, source)| Some(source.prefix) == least)
    {
        let order =
            holders.first().map(|&first| source.terms.term().cmp(sources[first].terms.term()));
        if order.is_some_and(|order| order.is_lt()) {
            holders.clear();
        }
        if order.is_none_or(|order| order.is_le()) {
            holders.push(at);
        }
    }
    least.is_some()
}

/// Writes one term's lists as one, in the new docs' order.
#[derive(Default)]
struct Interleaver {
    writer: PostingsWriter,
    /// `new doc << 32 | count`.
    gathered: Vec<u64>,
    counts: Vec<u32>,
}

impl Interleaver {
    fn write(
        &mut self,
        sources: &mut [Source],
        holders: &[usize],
        out: &mut Writer,
    ) -> Result<List> {
        let (mut postings, mut docs) = (0, 0);
        for &holder in holders {
            let source = &mut sources[holder];
            source.postings.open(source.terms.list())?;
            source.next = 0;
            postings += source.postings.df() as usize;
            docs += source.numbers.len();
        }
        if postings > 64 + docs / 256 {
            self.scatter(sources, holders, out)?;
        } else {
            self.sort(sources, holders, out)?;
        }
        self.writer.finish(out)
    }

    fn sort(&mut self, sources: &mut [Source], holders: &[usize], out: &mut Writer) -> Result<()> {
        self.gathered.clear();
        for &holder in holders {
            let Source { postings, numbers, .. } = &mut sources[holder];
            postings.for_each(0, u32::MAX, |doc, count| {
                if numbers[doc as usize] < DROPPED {
                    self.gathered.push(u64::from(numbers[doc as usize]) << 32 | u64::from(count));
                }
            })?;
        }
        self.gathered.sort_unstable();
        for &posting in &self.gathered {
            self.writer.push(out, (posting >> 32) as u32, posting as u32)?;
        }
        Ok(())
    }

    fn scatter(
        &mut self,
        sources: &mut [Source],
        holders: &[usize],
        out: &mut Writer,
    ) -> Result<()> {
        self.counts.resize(WINDOW as usize, 0);
        let mut low = 0;
        while holders.iter().any(|&at| (sources[at].next as usize) < sources[at].numbers.len()) {
            let mut present = [0_u64; WINDOW as usize / 64];
            for &holder in holders {
                let Source { postings, numbers, next, .. } = &mut sources[holder];
                let end = numbers.partition_point(|number| number & !DROPPED < low + WINDOW) as u32;
                postings.for_each(*next, end, |doc, count| {
                    let place = numbers[doc as usize].wrapping_sub(low) as usize;
                    if place < WINDOW as usize {
                        self.counts[place] = count;
                        present[place / 64] |= 1 << (place % 64);
                    }
                })?;
                *next = end;
            }
            for (word, first) in present.into_iter().zip((0..).step_by(64)) {
                for bit in bits::ones(word) {
                    self.writer.push(
                        out,
                        low + first + bit,
                        self.counts[(first + bit) as usize],
                    )?;
                }
            }
            low += WINDOW;
        }
        Ok(())
    }
}
