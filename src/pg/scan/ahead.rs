//! Starts loading the heap rows that a ranked scan is about to return. They lie anywhere in the
//! table, and each costs several cache misses in a row.

use crate::index::Tid;
use crate::pg::sys::heap::{Heap, SharedBuffer};

/// How many rows ahead a page is looked up. Its row is located half as many ahead.
const DISTANCE: usize = 4;
const ROW_LINES: usize = 4;

#[derive(Default)]
pub struct Ahead {
    /// Where the next rows' pages are.
    buffers: [Option<SharedBuffer>; DISTANCE],
    step: usize,
}

impl Ahead {
    /// For each row returned. `coming(n)` is the row `n` further on, if that is known.
    pub fn advance(&mut self, heap: Heap, coming: impl Fn(usize) -> Option<Tid>) {
        self.step += 1;
        let near = self.buffers[(self.step + DISTANCE / 2) % DISTANCE];
        if let Some((buffer, tid)) = near.zip(coming(DISTANCE / 2)) {
            buffer.prefetch_row(tid, ROW_LINES);
        }
        self.buffers[self.step % DISTANCE] = coming(DISTANCE).and_then(|tid| {
            let buffer = heap.find_buffer(tid.block())?;
            buffer.prefetch_header();
            buffer.prefetch_line_pointer(tid);
            Some(buffer)
        });
    }
}
