//! PostgreSQL's memory contexts: as Rust allocators, and as owners of Rust values.

use std::ffi::c_void;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator, Layout};
use pgrx::pg_sys;

/// What `palloc` guarantees.
const ALIGNMENT: usize = pg_sys::MAXIMUM_ALIGNOF as usize;

/// Allocates in a memory context: hash aggregation sees it, and running out is a SQL error.
#[derive(Clone, Copy)]
pub struct Context(pg_sys::MemoryContext);

impl Context {
    /// For what is dropped before the current call returns.
    pub fn current() -> Self {
        // SAFETY: a backend has one thread, and always a current context.
        Self(unsafe { pg_sys::CurrentMemoryContext })
    }

    /// # Safety
    /// Nothing allocated here is used after `context` is reset.
    pub(super) unsafe fn new(context: pg_sys::MemoryContext) -> Self {
        Self(context)
    }
}

// SAFETY: blocks stay valid until they are freed or the context is reset, which the constructors
// rule out. A block that needs more alignment is moved up, with the distance in the byte before it.
unsafe impl Allocator for Context {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let slack = if layout.align() > ALIGNMENT { layout.align() } else { 0 };
        // SAFETY: the context is live, and the slack covers the move.
        let block = unsafe {
            let start = pg!(MemoryContextAllocHuge(self.0, layout.size() + slack)).cast::<u8>();
            let distance = if slack > 0 { slack - start.addr() % slack } else { 0 };
            if distance > 0 {
                start.add(distance - 1).write(distance as u8);
            }
            start.add(distance)
        };
        Ok(ready(block, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // After an error, the abort frees the context.
        if std::thread::panicking() {
            return;
        }
        // SAFETY: this undoes what `allocate` did for the same layout.
        unsafe {
            let distance = if layout.align() > ALIGNMENT { block.sub(1).read() } else { 0 };
            pg!(pfree(block.sub(distance.into()).as_ptr().cast()));
        }
    }

    unsafe fn grow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: `block` is ours and holds `old.size()` bytes, which the new block has room for.
        unsafe {
            if old.align().max(new.align()) <= ALIGNMENT {
                let grown = pg!(repalloc_huge(block.as_ptr().cast(), new.size()));
                return Ok(ready(grown.cast(), new.size()));
            }
            let grown = self.allocate(new)?;
            block.copy_to_nonoverlapping(grown.cast(), old.size());
            self.deallocate(block, old);
            Ok(grown)
        }
    }
}

/// A new block, on huge pages if it is large: a hash table on small ones misses the TLB as often
/// as the cache.
fn ready(block: *mut u8, size: usize) -> NonNull<[u8]> {
    #[cfg(target_os = "linux")]
    if size >= 4 << 20 {
        const PAGE: usize = 4096;
        // SAFETY: this is advice about pages that hold the block, and changes no contents.
        unsafe {
            libc::madvise(
                block.map_addr(|at| at / PAGE * PAGE).cast(),
                size + block.addr() % PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
    NonNull::slice_from_raw_parts(NonNull::new(block).expect("palloc does not return NULL"), size)
}

/// Moves `value` to the Rust heap until `context` is reset or deleted.
///
/// # Safety
/// `context` is live, and dropping `value` does not call PostgreSQL.
pub(super) unsafe fn keep<T>(context: pg_sys::MemoryContext, value: T) -> *mut T {
    unsafe extern "C-unwind" fn release<T>(value: *mut c_void) {
        // SAFETY: the callback runs once, with the box that `keep` leaked.
        drop(unsafe { Box::from_raw(value.cast::<T>()) });
    }
    // SAFETY: the callback record lives in the context that it is registered with.
    unsafe {
        let size = size_of::<pg_sys::MemoryContextCallback>();
        let callback =
            pg!(MemoryContextAllocZero(context, size)).cast::<pg_sys::MemoryContextCallback>();
        let value = Box::into_raw(Box::new(value));
        (*callback).func = Some(release::<T>);
        (*callback).arg = value.cast();
        pg!(MemoryContextRegisterResetCallback(context, callback));
        value
    }
}

/// Runs `work` with `context` as the current one. After an error, the abort switches back.
///
/// # Safety
/// `context` is live.
#[inline]
pub(super) unsafe fn within<T>(context: pg_sys::MemoryContext, work: impl FnOnce() -> T) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        let caller = pg_sys::MemoryContextSwitchTo(context);
        let result = work();
        pg_sys::MemoryContextSwitchTo(caller);
        result
    }
}

/// A context that is emptied after each row. It goes with the context that it was made in.
pub(super) struct RowMemory(pg_sys::MemoryContext);

impl RowMemory {
    /// # Safety
    /// `parent` outlives the result.
    pub unsafe fn new(parent: pg_sys::MemoryContext) -> Self {
        let (first, most) = (pg_sys::ALLOCSET_DEFAULT_INITSIZE, pg_sys::ALLOCSET_DEFAULT_MAXSIZE);
        let name = c"tfidf row".as_ptr();
        // SAFETY: the caller's promise; the name is static.
        Self(unsafe { pg!(AllocSetContextCreateInternal(parent, name, 0, first as _, most as _)) })
    }

    /// `work` must keep nothing that it allocates in the current context.
    #[inline]
    pub fn run(&self, work: impl FnOnce()) {
        // SAFETY: the context is live.
        unsafe {
            within(self.0, work);
            if !(*self.0).isReset {
                pg!(MemoryContextReset(self.0));
            }
        }
    }

    pub fn delete(self) {
        // SAFETY: this consumes the context's only handle.
        unsafe { pg!(MemoryContextDelete(self.0)) }
    }
}
