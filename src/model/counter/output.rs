//! Writes a counter's tables as a model.

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;

use super::stemming::spelling_of;
use super::{Counter, STAMP_BITS};
use crate::error::Result;
use crate::model::Writer;
use crate::prefetch;

/// While a term is written, the one this much further on is being fetched.
const AHEAD: usize = 16;

impl<A: Allocator + Clone> Counter<A> {
    pub(super) fn write_tables<B: Allocator + Clone>(&self, memory: B) -> Result<Vec<u8, B>> {
        // The spellings of each term as a linked list: `first` by term, `next` by spelling.
        let lists = if self.spellings.is_empty() { 0 } else { self.terms.len() };
        let mut first = allocator_api2::vec![in memory.clone(); None; lists];
        let mut next = Vec::with_capacity_in(self.spellings.len(), memory.clone());
        for (id, (_, spelling)) in (0u32..).zip(self.spellings.iter()) {
            next.push(first.get_mut(spelling.term as usize).and_then(|first| first.replace(id)));
        }
        let mut spellings = std::vec::Vec::new();
        let mut writer = Writer::new(self.spec(), self.totals, memory.clone());
        let mut order = Vec::new_in(memory.clone());
        order.extend(self.terms.sorted_ids());
        let head = |id: u32| first.get(id as usize).copied().flatten();
        for (at, &id) in order.iter().enumerate() {
            if let Some((&near, &far)) =
                order.get(at + AHEAD / 2).zip(order.get(at + AHEAD)).filter(|_| !self.is_small())
            {
                self.terms.prefetch(far);
                prefetch::line(first.as_ptr().wrapping_add(far as usize));
                prefetch::line(self.terms.term(near).as_ptr());
                if let Some(spelling) = head(near) {
                    self.spellings.prefetch(spelling);
                    prefetch::line(&next[spelling as usize]);
                }
            }
            let (term, tally) = (self.terms.term(id), self.terms.value(id));

            let list = std::iter::successors(head(id), |&id| next[id as usize]).map(|id| {
                (spelling_of(self.spellings.term(id).bytes()), self.spellings.value(id).count)
            });
            spellings.extend(list.filter(|&(spelling, _)| spelling != term.bytes()));
            spellings.sort_unstable();
            writer.push(
                term,
                tally.df_and_stamp >> STAMP_BITS,
                tally.count,
                spellings.drain(..),
            )?;
        }
        writer.finish()
    }
}
