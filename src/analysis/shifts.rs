//! The way back from a rewritten text to its source.

use std::ops::Range;

use crate::budget::Footprint;

/// `(place here, place in the source)` wherever the distance between the two changes.
#[derive(Default)]
pub struct Shifts(Vec<(u32, u32)>);

impl Shifts {
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Notes that the text up to `here` came from the source up to `there`.
    #[inline]
    pub fn record(&mut self, here: usize, there: usize) {
        let (here, there) = (here as u32, there as u32);
        while self.0.pop_if(|last| last.0 > here).is_some() {}
        let distance = self.0.last().map_or(0, |&(here, there)| there.wrapping_sub(here));
        if there.wrapping_sub(here) != distance {
            self.0.push((here, there));
        }
    }

    /// Where `range` came from. What was deleted belongs to the text before it.
    pub fn trace(&self, range: Range<usize>) -> Range<usize> {
        let find = |at: usize| {
            let next = self.0.partition_point(|&(here, _)| here as usize <= at);
            let (here, there) = next.checked_sub(1).map_or((0, 0), |last| self.0[last]);
            let limit = self.0.get(next).map_or(u32::MAX, |&(_, there)| there);
            (at - here as usize + there as usize).min(limit as usize)
        };
        find(range.start)..find(range.end)
    }

    /// [`Self::trace`], widened to whole characters of `source`.
    pub fn place(&self, source: &str, range: Range<usize>) -> Range<usize> {
        let Range { start, end } = self.trace(range);
        source.floor_char_boundary(start)..source.ceil_char_boundary(end)
    }
}

impl Footprint for Shifts {
    #[inline]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}
