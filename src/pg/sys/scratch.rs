//! Pages in a temporary file, for the runs of a build that outgrows its memory.

use std::cell::Cell;
use std::ptr;

use pgrx::pg_sys;

use super::buffers::{BLOCK, PAYLOAD};
use super::{memory, pause};
use crate::index::Pages;

/// The file is made at the first write. After an error the transaction's abort removes it.
pub struct Scratch {
    file: Cell<*mut pg_sys::BufFile>,
    pages: Cell<u32>,
    /// The build's own context: the callback that spills a run has one that is reset at each row.
    context: pg_sys::MemoryContext,
}

impl Scratch {
    pub fn with<T>(work: impl FnOnce(&Self) -> T) -> T {
        // SAFETY: a backend has one thread.
        let context = unsafe { pg_sys::CurrentMemoryContext };
        let scratch = Self { file: Cell::new(ptr::null_mut()), pages: Cell::new(0), context };
        let result = work(&scratch);
        if !scratch.file.get().is_null() {
            // SAFETY: the file is open, and this was its only handle.
            unsafe { pg!(BufFileClose(scratch.file.get())) }
        }
        result
    }

    fn seek(&self, page: u32) -> *mut pg_sys::BufFile {
        // SAFETY: the context outlives the build, and the file is open once it is not null.
        unsafe {
            if self.file.get().is_null() {
                self.file.set(memory::within(self.context, || pg!(BufFileCreateTemp(false))));
            }
            assert_eq!(pg!(BufFileSeekBlock(self.file.get(), page.into())), 0);
        }
        self.file.get()
    }
}

impl Pages for Scratch {
    fn page_size(&self) -> usize {
        PAYLOAD
    }

    fn read(&self, page: u32, visit: &mut dyn FnMut(&[u8])) {
        let mut block = [0; BLOCK];
        if page < self.pages.get()
            // SAFETY: the file is open, and `block` has room for what is read.
            && unsafe { pg!(BufFileRead(self.seek(page), block.as_mut_ptr().cast(), BLOCK)) } == BLOCK
        {
            visit(&block[..PAYLOAD]);
        }
    }

    fn write(&self, page: u32, bytes: &[u8]) {
        pause::at("write-page");
        let mut block = [0; BLOCK];
        block[..PAYLOAD].copy_from_slice(bytes);
        // SAFETY: the file is open, and `block` is as long as what is written.
        unsafe { pg!(BufFileWrite(self.seek(page), block.as_mut_ptr().cast(), BLOCK)) };
        self.pages.set(self.pages.get().max(page + 1));
    }
}
