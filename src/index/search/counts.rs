//! How often each of a segment's docs has something: from a stored list, or worked out from several.

use std::ops::Range;

use crate::index::Result;
use crate::index::segment::postings::Postings;
use crate::index::storage::bits::{self, Bitmap};
use crate::{interrupt, vectors};

/// Sorting a pair costs about as much as passing this many docs in a bitmap.
const DOCS_PER_SORTED: usize = 512;

/// A doc and a count.
pub type Pair = (u32, u32);

/// Puts `pairs` in order, makes one of each doc's, and drops those whose count is then 0. Every doc is
/// below `docs`, and `combine` keeps a count that meets 0.
pub fn reduce(pairs: &mut Vec<Pair>, docs: u32, combine: impl Fn(u32, u32) -> u32) {
    if pairs.len() * DOCS_PER_SORTED < docs as usize {
        pairs.sort_unstable_by_key(|pair| pair.0);
        pairs.dedup_by(|later, kept| {
            (later.0 == kept.0).then(|| kept.1 = combine(kept.1, later.1)).is_some()
        });
    } else if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
        // A word of 64 docs, after how many come before it.
        let mut words = vec![(0_usize, 0_u64); docs.div_ceil(64) as usize];
        pairs.iter().for_each(|&(doc, _)| words[doc as usize / 64].1 |= 1 << (doc % 64));
        let mut reduced = Vec::with_capacity(pairs.len().min(docs as usize));
        for ((before, word), first) in words.iter_mut().zip((0..).step_by(64)) {
            *before = reduced.len();
            reduced.extend(bits::ones(*word).map(|bit| (first + bit, 0)));
        }
        interrupt::check();
        vectors::widest(
            #[inline(always)]
            || {
                for &(doc, count) in pairs.iter() {
                    let (before, word) = words[doc as usize / 64];
                    let kept = &mut reduced
                        [before + (word & ((1 << (doc % 64)) - 1)).count_ones() as usize]
                        .1;
                    *kept = combine(*kept, count);
                }
            },
        );
        *pairs = reduced;
    }
    pairs.retain(|&(_, count)| count > 0);
}

/// The methods are those of [`Postings`].
pub enum Counts<'a> {
    Stored(Box<Postings<'a>>),
    Listed(Listed),
}

pub struct Listed {
    /// In order.
    pairs: Vec<Pair>,
    /// Where the last search came to.
    at: usize,
}

impl Listed {
    /// The pairs from `doc` on.
    #[inline]
    fn from(&mut self, doc: u32) -> &[Pair] {
        if self.at > 0 && self.pairs[self.at - 1].0 >= doc {
            self.at = self.pairs[..self.at].partition_point(|pair| pair.0 < doc);
        }
        let mut step = 1;
        while self.pairs.get(self.at + step - 1).is_some_and(|pair| pair.0 < doc) {
            (self.at, step) = (self.at + step, 2 * step);
        }
        let near = &self.pairs[self.at..self.pairs.len().min(self.at + step - 1)];
        self.at += near.partition_point(|pair| pair.0 < doc);
        &self.pairs[self.at..]
    }

    #[inline]
    fn within(&mut self, low: u32, high: u32) -> impl Iterator<Item = Pair> {
        self.from(low).iter().copied().take_while(move |pair| pair.0 < high)
    }
}

impl Counts<'_> {
    /// `None` if there are no pairs. They have been reduced.
    pub fn listed(pairs: Vec<Pair>) -> Option<Self> {
        (!pairs.is_empty()).then_some(Self::Listed(Listed { pairs, at: 0 }))
    }

    #[inline]
    pub fn df(&self) -> u32 {
        match self {
            Self::Stored(postings) => postings.df(),
            Self::Listed(listed) => listed.pairs.len() as u32,
        }
    }

    #[inline(always)]
    pub fn count(&mut self, doc: u32) -> Result<u32> {
        match self {
            Self::Stored(postings) => postings.count(doc),
            Self::Listed(listed) => {
                Ok(listed.from(doc).first().filter(|it| it.0 == doc).map_or(0, |it| it.1))
            }
        }
    }

    #[inline(always)]
    pub fn most(&mut self, low: u32, high: u32) -> (u32, bool) {
        match self {
            Self::Stored(postings) => postings.most(low, high),
            Self::Listed(listed) => {
                (listed.within(low, high).map(|pair| pair.1).max().unwrap_or(0), false)
            }
        }
    }

    #[inline(always)]
    pub fn for_each(&mut self, low: u32, high: u32, visit: impl FnMut(u32, u32)) -> Result<()> {
        self.for_each_from(low..high, 1, visit)
    }

    #[inline(always)]
    pub fn for_each_from(
        &mut self,
        docs: Range<u32>,
        least: u32,
        mut visit: impl FnMut(u32, u32),
    ) -> Result<()> {
        match self {
            Self::Stored(postings) => return postings.for_each_from(docs, least, visit),
            Self::Listed(listed) => {
                for (doc, count) in
                    listed.within(docs.start, docs.end).filter(|pair| pair.1 >= least)
                {
                    visit(doc, count);
                }
            }
        }
        Ok(())
    }

    pub fn insert_into(&mut self, set: &mut Bitmap) -> Result<()> {
        match self {
            Self::Stored(postings) => return postings.insert_into(set),
            Self::Listed(listed) => listed.pairs.iter().for_each(|pair| set.insert(pair.0)),
        }
        Ok(())
    }
}
