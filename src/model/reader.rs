//! Reads a model in place: whole, or a few blocks at a time.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::{Deref, Range};

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;

use super::format::{Entry, FANOUT, Header, Totals, corrupt, full_spec, take_child};
use super::statistics::Statistics;
use crate::error::{Error, Result};
use crate::interrupt;

/// Finds `term` in a model of `size` bytes, of which `read` gives any range. `with` gets the
/// term's feature number and entry.
pub fn search<B: Deref<Target = [u8]>, T>(
    header: &Header,
    size: usize,
    read: impl Fn(Range<usize>) -> Result<B>,
    term: &[u8],
    with: impl FnOnce(u32, Entry) -> T,
) -> Result<Option<T>> {
    let (mut block, mut number) = (header.root..size, 0);
    for _ in 0..header.height() {
        let bytes = read(block)?;
        let mut rest = &*bytes;
        let children = std::iter::from_fn(|| take_child(&mut rest));
        let Some((position, (_, child))) =
            children.take_while(|(first, _)| !precedes(term, first)).enumerate().last()
        else {
            return Ok(None);
        };
        if child.end > size {
            return Err(corrupt("a block lies past its end"));
        }
        (block, number) = (child, number * FANOUT + position);
    }
    let bytes = read(block)?;
    let mut rest = &*bytes;
    let mut entries = std::iter::from_fn(|| Entry::take(&mut rest)).enumerate();
    let found = entries.find(|(_, entry)| entry.term == term);
    Ok(found.map(|(position, entry)| with((number * FANOUT + position + 1) as u32, entry)))
}

/// `a < b`, without a call: neighbouring terms differ within a few bytes.
#[inline]
fn precedes(a: &[u8], b: &[u8]) -> bool {
    a.iter().zip(b).find(|(a, b)| a != b).map_or(a.len() < b.len(), |(a, b)| a < b)
}

/// A whole model in memory.
#[derive(Clone)]
pub struct Model<'a> {
    header: Header,
    spec: Cow<'a, str>,
    bytes: &'a [u8],
}

impl<'a> Model<'a> {
    /// Opens bytes that a [`super::Writer`] wrote or [`super::validate`] passed.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::read(bytes, bytes.len())?;
        let spec =
            full_spec(header.revision, str::from_utf8(&bytes[header.spec()]).map_err(corrupt)?);
        Ok(Self { header, spec, bytes })
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn totals(&self) -> Totals {
        self.header.totals
    }

    pub fn checksum(&self) -> u128 {
        self.header.checksum
    }

    /// The analyzer's spec: [`super::ARRAY_SPEC`] for arrays, and empty if there are no documents.
    pub fn spec(&self) -> &str {
        &self.spec
    }

    /// How many terms it has.
    pub fn vocabulary(&self) -> usize {
        self.header.terms as usize
    }

    /// The terms in byte order.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + Clone + use<'a> {
        let mut rest = &self.bytes[self.header.leaves.clone()];
        (0..self.vocabulary()).map_while(move |step| {
            interrupt::check_every(step);
            Entry::take(&mut rest)
        })
    }

    /// The `top` terms in the most documents, with their feature numbers.
    pub fn commonest<A: Allocator>(&self, top: usize, memory: A) -> Vec<(u32, Entry<'a>), A> {
        let rank = |&(feature, entry): &(u32, Entry)| (Reverse(entry.df), feature);
        let mut terms = Vec::new_in(memory);
        for term in (1..).zip(self.entries()) {
            terms.push(term);
            if terms.len() >= top.saturating_mul(2).max(1024) {
                terms.select_nth_unstable_by_key(top, rank);
                terms.truncate(top);
            }
        }
        terms.sort_unstable_by_key(rank);
        terms.truncate(top);
        terms
    }
}

impl Statistics for Model<'_> {
    fn totals(&self) -> Totals {
        self.header.totals
    }

    fn term_count(&self) -> Option<u32> {
        Some(self.header.terms)
    }

    fn with_entry<T>(&self, term: &[u8], with: impl FnOnce(u32, Entry) -> T) -> Result<Option<T>> {
        search(&self.header, self.bytes.len(), |range| Ok(&self.bytes[range]), term, with)
    }

    fn postings(&self) -> Result<u64> {
        Ok(self.entries().map(|entry| entry.df).sum())
    }
}

/// The spec that two models share. An empty one, of no documents, agrees with any.
pub fn common_spec<'a>(left: &'a str, right: &'a str) -> Result<&'a str> {
    if left.is_empty() || right.is_empty() || left == right {
        return Ok(if left.is_empty() { right } else { left });
    }
    Err(Error::AnalyzerMismatch { left: left.to_owned(), right: right.to_owned() })
}
