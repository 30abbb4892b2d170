//! Puts in order rows that come in none, a batch at a time.
//!
//! Each batch is the first of what follows the last one, from one more pass over the source. The
//! first fits `work_mem` and each next is twice as long, so memory follows what is really read.

use crate::index::Tid;

pub struct Batches {
    size: usize,
    batch: std::vec::IntoIter<Tid>,
    last: Option<Tid>,
    is_final: bool,
}

impl Batches {
    pub fn new(memory: usize) -> Self {
        let size = (memory / size_of::<Tid>() / 2).max(1);
        Self { size, batch: Vec::new().into_iter(), last: None, is_final: false }
    }

    /// `source` gives every row to its argument, once or more.
    pub fn next(&mut self, source: impl FnOnce(&mut dyn FnMut(Tid))) -> Option<Tid> {
        if self.batch.len() == 0 && !self.is_final {
            self.refill(source);
        }
        self.batch.next()
    }

    fn refill(&mut self, source: impl FnOnce(&mut dyn FnMut(Tid))) {
        let (mut batch, mut cut) = (Vec::new(), None);
        source(&mut |key| {
            if Some(key) > self.last && cut.is_none_or(|cut| key <= cut) {
                batch.push(key);
                if batch.len() == 2 * self.size {
                    cut = Some(*batch.select_nth_unstable(self.size - 1).1);
                    batch.truncate(self.size);
                }
            }
        });
        batch.sort_unstable();
        batch.dedup();
        (self.last, self.is_final, self.size) = (cut, cut.is_none(), 2 * self.size);
        self.batch = batch.into_iter();
    }
}
