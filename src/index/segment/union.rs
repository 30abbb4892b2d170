//! The terms of several segments as one sequence in byte order.

use super::Segment;
use super::dictionary::{List, Prefix, Terms};
use crate::index::Result;
use crate::index::storage::store::Pages;

/// A segment that has terms left.
struct Source<'a> {
    nth: usize,
    terms: Terms<'a>,
    prefix: Prefix,
}

pub struct Union<'a> {
    sources: Vec<Source<'a>>,
    /// The sources that are at the current term.
    holders: Vec<usize>,
}

impl<'a> Union<'a> {
    /// [`Self::advance`] will come to the first term that is not before `from`.
    pub fn new(pages: &'a dyn Pages, segments: &'a [Segment], from: &[u8]) -> Result<Self> {
        let mut sources = Vec::with_capacity(segments.len());
        for (nth, segment) in segments.iter().enumerate() {
            let mut terms = segment.terms(pages);
            if terms.seek(from)? {
                sources.push(Source { nth, prefix: terms.prefix(), terms });
            }
        }
        Ok(Self { sources, holders: Vec::new() })
    }

    /// Moves to the next term, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        let Self { sources, holders } = self;
        while let Some(holder) = holders.pop() {
            let source = &mut sources[holder];
            if source.terms.advance()? {
                source.prefix = source.terms.prefix();
            } else {
                sources.remove(holder);
            }
        }
        let Some(least) = sources.iter().map(|source| source.prefix).min() else {
            return Ok(false);
        };
        // Which segments have a term is anyone's guess, so this has no branch.
        holders.resize(sources.len(), 0);
        let mut count = 0;
        for (at, source) in sources.iter().enumerate() {
            holders[count] = at;
            count += usize::from(source.prefix == least);
        }
        holders.truncate(count);
        if !least.is_whole() && count > 1 {
            let term = |at: &usize| sources[*at].terms.term();
            let least = holders.iter().map(term).min();
            holders.retain(|at| Some(term(at)) == least);
        }
        Ok(true)
    }

    #[inline]
    pub fn term(&self) -> &[u8] {
        self.sources[self.holders[0]].terms.term()
    }

    /// The segments that have the term, by their place, with its list in each.
    #[inline]
    pub fn lists(&self) -> impl Iterator<Item = (usize, List)> {
        self.holders.iter().map(|&at| (self.sources[at].nth, self.sources[at].terms.list()))
    }
}
