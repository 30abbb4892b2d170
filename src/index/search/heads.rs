//! The first bytes of a segment's words, in memory. A walk for typing errors tries a thousand places in
//! a dictionary, and these rule out nearly all of them without a page being read.

use crate::budget::Footprint;
use crate::index::Result;
use crate::index::segment::{Segment, keys};
use crate::index::storage::store::Pages;
use crate::interrupt;
use crate::query::search::{Reach, Step};

/// Reading the heads takes about as long as this many walks without them.
const WALKS_BEFORE_READING: usize = 8;
const SIZE: usize = 8;

#[derive(Default)]
pub struct Heads {
    walks: usize,
    /// Those of the terms and those of the skeletons: distinct, in order, and padded with zeros.
    spaces: Option<[Vec<u64>; 2]>,
}

impl Footprint for Heads {
    fn bytes(&self) -> usize {
        self.spaces.iter().flatten().map(Footprint::bytes).sum()
    }
}

#[inline]
fn head_of(word: &[u8]) -> u64 {
    word.iter().zip((0..SIZE).rev()).fold(0, |head, (&byte, at)| head | u64::from(byte) << (8 * at))
}

impl Heads {
    /// Counts some coming walks, and reads the heads once they would have paid.
    pub fn expect(&mut self, walks: usize, pages: &dyn Pages, segment: &Segment) -> Result<()> {
        self.walks = self.walks.saturating_add(walks);
        if self.spaces.is_some() || self.walks < WALKS_BEFORE_READING {
            return Ok(());
        }
        let (mut spaces, mut terms) = ([Vec::new(), Vec::new()], segment.terms(pages));
        let mut has_key = terms.seek(b"")?;
        for step in 0.. {
            interrupt::check_every(step);
            let (heads, key) = match has_key.then(|| terms.term()) {
                Some([keys::SKELETON, rest @ ..]) => (&mut spaces[1], rest),
                Some(key) if keys::is_in_model(key) => (&mut spaces[0], key),
                Some([keys::FIELD, ..]) => {
                    has_key = terms.advance()?;
                    continue;
                }
                _ => break,
            };
            let head = head_of(keys::split(key).0);
            heads.extend(heads.last().is_none_or(|&last| last < head).then_some(head));
            has_key = terms.advance()?;
        }
        spaces.iter_mut().for_each(Vec::shrink_to_fit);
        self.spaces = Some(spaces);
        Ok(())
    }

    /// Those of the keys that open with `space`, if they have been read.
    pub fn of(&self, space: &[u8]) -> Option<Ahead<'_>> {
        self.spaces.as_ref().map(|spaces| Ahead(&spaces[space.len()]))
    }
}

/// The heads that a walk has yet to pass.
pub struct Ahead<'a>(&'a [u64]);

impl Ahead<'_> {
    /// Moves `next` on, past the words whose heads show that `reach` does not want them. Returns whether
    /// any word is left.
    pub fn improve(&mut self, reach: &Reach, next: &mut Vec<u8>) -> bool {
        let mut least = head_of(next);
        while next.len() <= SIZE {
            let mut near = 1;
            while self.0.get(near).is_some_and(|&head| head < least) {
                (self.0, near) = (&self.0[near..], 2 * near);
            }
            self.0 =
                &self.0[self.0[..near.min(self.0.len())].partition_point(|&head| head < least)..];
            let Some(&head) = self.0.first() else { return false };
            let word = &head.to_be_bytes()[..SIZE - head.trailing_zeros() as usize / 8];
            match reach.step(word, next) {
                Step::Stop => return false,
                Step::Skip => least = head_of(next),
                Step::Pass if word.len() < SIZE => least = head + 1,
                Step::Pass | Step::Take => {
                    word.clone_into(next);
                    break;
                }
            }
        }
        true
    }
}
