//! A set of TIDs that comes from outside the index.

use std::ops::Range;

use crate::index::segment::documents::Tids;
use crate::index::storage::bits;
use crate::index::{Result, Tid};
use crate::interrupt;

/// Words of 64 neighbouring TIDs, in order, each after its number.
#[derive(Clone, Default)]
pub struct Rows(Vec<[u64; 2]>);

impl Rows {
    /// The set of some words, which may come in any order and more than once.
    pub fn new(mut words: Vec<[u64; 2]>) -> Self {
        words.sort_by_key(|word| word[0]);
        words.dedup_by(|later, kept| {
            let is_same = later[0] == kept[0];
            kept[1] |= if is_same { later[1] } else { 0 };
            is_same
        });
        words.retain(|word| word[1] != 0);
        Self(words)
    }

    /// Adds `tid` to the `last` word, or else gives the word that is to follow it.
    #[inline]
    pub fn extend(last: Option<&mut [u64; 2]>, tid: Tid) -> Option<[u64; 2]> {
        let word = [tid.0 / 64, 1 << (tid.0 % 64)];
        match last {
            Some(last) if last[0] == word[0] => last[1] |= word[1],
            _ => return Some(word),
        }
        None
    }

    pub fn words(&self) -> &[[u64; 2]] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = Tid> {
        self.0.iter().flat_map(|&[nth, word]| {
            bits::ones(word).map(move |bit| Tid(nth * 64 + u64::from(bit)))
        })
    }

    pub fn contains(&self, tid: Tid) -> bool {
        self.place_of(tid).is_some()
    }

    /// The place of the word that has `tid`.
    pub(super) fn place_of(&self, tid: Tid) -> Option<usize> {
        let at = self.0.binary_search_by_key(&(tid.0 / 64), |word| word[0]).ok()?;
        (self.0[at][1] >> (tid.0 % 64) & 1 == 1).then_some(at)
    }

    /// Gives `visit` each of a segment's entries that is in the set, with the place of its word.
    #[inline]
    pub(super) fn find_in(
        &self,
        mut tids: Tids,
        blocks: Range<u64>,
        mut visit: impl FnMut(usize, Tid, u32) -> Result<()>,
    ) -> Result<()> {
        let [first, end] = [blocks.start, blocks.end]
            .map(|block| self.0.partition_point(|word| word[0] < (block << 16) / 64));
        let mut nth = 0;
        for (at, &[number, word]) in self.0.iter().enumerate().take(end).skip(first) {
            interrupt::check_every(at);
            let [low, high] =
                [word.trailing_zeros(), word.ilog2()].map(|bit| Tid(number * 64 + u64::from(bit)));
            nth = tids.seek(nth, low)?;
            while let Some((tid, doc)) = tids.nth(nth)?.filter(|&(tid, _)| tid <= high) {
                nth += 1;
                if word >> (tid.0 % 64) & 1 == 1 {
                    visit(at, tid, doc)?;
                }
            }
        }
        Ok(())
    }
}

impl FromIterator<Tid> for Rows {
    fn from_iter<I: IntoIterator<Item = Tid>>(tids: I) -> Self {
        let mut words = Vec::new();
        for tid in tids {
            let next = Self::extend(words.last_mut(), tid);
            words.extend(next);
        }
        Self::new(words)
    }
}
