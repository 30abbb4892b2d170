//! Changes that wait to be made to a folded text.

use std::ops::Range;

use crate::budget::Footprint;

/// The most that replacements may add to one text.
const MAX_BYTES: usize = 1 << 30;

/// In the order of the text, and none overlaps another.
#[derive(Default)]
pub struct Edits {
    /// What each takes out, and where in `texts` its replacement ends.
    changes: Vec<(Range<u32>, u32)>,
    texts: String,
}

impl Edits {
    #[inline]
    pub fn clear(&mut self) {
        self.changes.clear();
        self.texts.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Where the last one ends in the text.
    #[inline]
    pub fn end(&self) -> usize {
        self.changes.last().map_or(0, |(old, _)| old.end as usize)
    }

    pub fn replace(&mut self, old: Range<usize>, new: &str) {
        if self.texts.len() > MAX_BYTES {
            // Places have 32 bits. The host reports this as it does any lack of memory.
            std::alloc::handle_alloc_error(std::alloc::Layout::for_value(self.texts.as_str()));
        }
        self.texts.push_str(new);
        self.changes.push((old.start as u32..old.end as u32, self.texts.len() as u32));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Range<usize>, &str)> {
        let mut start = 0;
        self.changes.iter().map(move |(old, end)| {
            let new = &self.texts[std::mem::replace(&mut start, *end as usize)..*end as usize];
            (old.start as usize..old.end as usize, new)
        })
    }
}

impl Footprint for Edits {
    #[inline]
    fn bytes(&self) -> usize {
        self.changes.bytes() + self.texts.capacity()
    }
}
