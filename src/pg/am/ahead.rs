//! Starts loading the heap rows that a ranked scan is about to return. They lie anywhere in the
//! table, and each costs several cache misses in a row.

use pgrx::pg_sys::{self, Buffer, ForkNumber};

use super::heap::{self, Heap};
use crate::index::Tid;
use crate::prefetch;

/// How many rows ahead a page is looked up. Its row is located half as many ahead.
const DISTANCE: usize = 4;
const ROW_LINES: usize = 4;

#[derive(Default)]
pub struct Ahead {
    /// The shared buffers of the next rows' pages, or 0.
    buffers: [Buffer; DISTANCE],
    step: usize,
}

impl Ahead {
    /// For each row returned. `coming(n)` is the row `n` further on, if that is known.
    pub fn advance(&mut self, heap: Heap, coming: impl Fn(usize) -> Option<Tid>) {
        self.step += 1;
        let near = self.buffers[(self.step + DISTANCE / 2) % DISTANCE];
        if let Some(tid) = coming(DISTANCE / 2).filter(|_| near > 0) {
            // SAFETY: a shared buffer's block is always mapped. It is not pinned, so what it says
            // may be stale or torn, and serves only as a hint.
            let (page, pointer) =
                unsafe { (pg_sys::BufferGetPage(near), line_pointer(near, tid).read_volatile()) };
            let row = page.wrapping_add(pointer.lp_off() as usize);
            (0..ROW_LINES).for_each(|line| prefetch::line(row.wrapping_add(64 * line)));
        }
        self.buffers[self.step % DISTANCE] = coming(DISTANCE).map_or(0, |tid| {
            // SAFETY: the table is open, and has the page that its index names.
            let buffer = unsafe {
                pg_sys::PrefetchBuffer(heap.as_ptr(), ForkNumber::MAIN_FORKNUM, tid.block())
            }
            .recent_buffer;
            if buffer > 0 {
                heap::prefetch(buffer);
                // SAFETY: a positive number is a shared buffer.
                prefetch::line(unsafe { line_pointer(buffer, tid) });
            }
            buffer
        });
    }
}

/// # Safety
/// `buffer` is a shared buffer. The result lies in its block, whatever `tid` is.
unsafe fn line_pointer(buffer: Buffer, tid: Tid) -> *const pg_sys::ItemIdData {
    let nth = usize::from(tid.offset()).saturating_sub(1).min(super::pages::PAYLOAD / 4 - 1);
    // SAFETY: the caller's promise.
    unsafe {
        pg_sys::BufferGetPage(buffer)
            .add(super::pages::HEADER)
            .cast::<pg_sys::ItemIdData>()
            .add(nth)
    }
}
