//! Merges one key's lists, with their positions, under the new doc numbers.

use crate::index::Result;
use crate::index::segment::dictionary::List;
use crate::index::segment::positions::Positions;
use crate::index::segment::postings::{Postings, PostingsWriter};
use crate::index::storage::bits;
use crate::index::storage::blob::Writer;

/// Marks a dead doc's new number, which is otherwise that of a neighbour, so that numbers ascend.
pub const DROPPED: u32 = 1 << 31;
/// Long lists are interleaved through an array of this many new docs.
const WINDOW: u32 = 1 << 14;

/// An input's list of the key at hand.
pub struct Source<'a> {
    pub postings: Postings<'a>,
    pub positions: Positions<'a>,
    pub numbers: &'a [u32],
    /// The first doc of the list that has not been taken, and how many postings come before it.
    pub next: u32,
    pub taken: u32,
}

/// A posting's count, its source, and its place in the list there.
#[derive(Clone, Copy, Default)]
struct Posting {
    count: u32,
    source: u32,
    nth: u32,
}

/// Writes one key's lists as one, in the new docs' order.
#[derive(Default)]
pub struct Interleaver {
    /// Whether any of the lists has.
    pub has_positions: bool,
    writer: PostingsWriter,
    gathered: Vec<(u32, Posting)>,
    window: Vec<Posting>,
}

impl Source<'_> {
    /// Gives `visit` the postings before doc `end` that have not been taken, each under its new number.
    #[inline]
    fn take(&mut self, source: usize, end: u32, mut visit: impl FnMut(u32, Posting)) -> Result<()> {
        let start = std::mem::replace(&mut self.next, end);
        self.postings.for_each(start, end, |doc, count| {
            visit(
                self.numbers[doc as usize],
                Posting { count, source: source as u32, nth: self.taken },
            );
            self.taken += 1;
        })
    }
}

impl Interleaver {
    pub fn write(
        &mut self,
        sources: &mut [Source],
        holders: &[usize],
        out: &mut Writer,
    ) -> Result<List> {
        let (mut postings, mut docs) = (0, 0);
        for &holder in holders {
            let source = &mut sources[holder];
            (source.next, source.taken) = (0, 0);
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

    #[inline]
    fn push(
        &mut self,
        doc: u32,
        posting: Posting,
        sources: &mut [Source],
        out: &mut Writer,
    ) -> Result<()> {
        self.writer.push(doc, posting.count);
        if !self.has_positions {
            return Ok(());
        }
        self.writer.positions.push(
            out,
            sources[posting.source as usize].positions.record(posting.nth)?,
            1,
        )
    }

    fn sort(&mut self, sources: &mut [Source], holders: &[usize], out: &mut Writer) -> Result<()> {
        self.gathered.clear();
        for &holder in holders {
            sources[holder].take(holder, u32::MAX, |doc, posting| {
                self.gathered.extend((doc < DROPPED).then_some((doc, posting)))
            })?;
        }
        self.gathered.sort_unstable_by_key(|&(doc, _)| doc);
        (0..self.gathered.len())
            .try_for_each(|at| self.push(self.gathered[at].0, self.gathered[at].1, sources, out))
    }

    fn scatter(
        &mut self,
        sources: &mut [Source],
        holders: &[usize],
        out: &mut Writer,
    ) -> Result<()> {
        self.window.resize(WINDOW as usize, Posting::default());
        let mut low = 0;
        while holders.iter().any(|&at| (sources[at].next as usize) < sources[at].numbers.len()) {
            let mut present = [0_u64; WINDOW as usize / 64];
            for &holder in holders {
                let end = sources[holder]
                    .numbers
                    .partition_point(|number| number & !DROPPED < low + WINDOW);
                sources[holder].take(holder, end as u32, |doc, posting| {
                    let place = doc.wrapping_sub(low) as usize;
                    if place < WINDOW as usize {
                        self.window[place] = posting;
                        present[place / 64] |= 1 << (place % 64);
                    }
                })?;
            }
            for (word, first) in present.into_iter().zip((0..).step_by(64)) {
                for place in bits::ones(word).map(|bit| first + bit) {
                    self.push(low + place, self.window[place as usize], sources, out)?;
                }
            }
            low += WINDOW;
        }
        Ok(())
    }
}
