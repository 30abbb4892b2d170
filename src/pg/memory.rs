//! PostgreSQL's memory: contexts as Rust allocators, and variable-length values.

use std::ffi::c_void;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator, Layout};
use pgrx::pg_sys::{self, Datum};
use pgrx::varlena;

use crate::error::{Error, Result};

/// What `palloc` guarantees.
const ALIGNMENT: usize = pg_sys::MAXIMUM_ALIGNOF as usize;
pub const VARLENA_HEADER: usize = 4;
/// The most bytes in one value, header included.
const MAX_VALUE: usize = (1 << 30) - 1;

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
    pub unsafe fn new(context: pg_sys::MemoryContext) -> Self {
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
            let start = pg_sys::MemoryContextAllocHuge(self.0, layout.size() + slack).cast::<u8>();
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
            pg_sys::pfree(block.sub(distance.into()).as_ptr().cast());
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
                let grown = pg_sys::repalloc_huge(block.as_ptr().cast(), new.size());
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
pub unsafe fn keep<T>(context: pg_sys::MemoryContext, value: T) -> *mut T {
    unsafe extern "C-unwind" fn release<T>(value: *mut c_void) {
        // SAFETY: the callback runs once, with the box that `keep` leaked.
        drop(unsafe { Box::from_raw(value.cast::<T>()) });
    }
    // SAFETY: the callback record lives in the context that it is registered with.
    unsafe {
        let size = size_of::<pg_sys::MemoryContextCallback>();
        let callback =
            pg_sys::MemoryContextAllocZero(context, size).cast::<pg_sys::MemoryContextCallback>();
        let value = Box::into_raw(Box::new(value));
        (*callback).func = Some(release::<T>);
        (*callback).arg = value.cast();
        pg_sys::MemoryContextRegisterResetCallback(context, callback);
        value
    }
}

/// A varlena as it was passed, header included: perhaps compressed, or a TOAST pointer.
///
/// # Safety
/// `datum` is a varlena that outlives `'a`.
#[inline]
pub unsafe fn raw<'a>(datum: Datum) -> &'a [u8] {
    // SAFETY: the header gives the size.
    unsafe {
        std::slice::from_raw_parts(datum.cast_mut_ptr(), varlena::varsize_any(datum.cast_mut_ptr()))
    }
}

/// Whether a [`raw`] varlena is compressed or stored elsewhere.
#[inline]
pub fn is_toasted(raw: &[u8]) -> bool {
    let value = raw.as_ptr().cast();
    // SAFETY: these read the first byte, which every varlena has.
    unsafe { varlena::varatt_is_1b_e(value) || varlena::varatt_is_4b_c(value) }
}

/// A varlena's contents, detoasted into the current context if need be.
///
/// # Safety
/// `datum` is a varlena. It and the current context outlive `'a`.
#[inline]
pub unsafe fn contents<'a>(datum: Datum) -> &'a [u8] {
    // SAFETY: after detoasting, the header gives the size of plain contents.
    unsafe {
        let mut value = datum.cast_mut_ptr();
        if is_toasted(raw(datum)) {
            value = pg_sys::pg_detoast_datum_packed(value);
        }
        varlena::varlena_to_byte_slice(value)
    }
}

/// Starts loading what lies below a value. Rows fill a page from its end, so in a scan that is the
/// next rows, which the processor does not foresee.
#[inline]
pub fn prefetch_next_row(value: &[u8]) {
    (1..=12).for_each(|line| crate::prefetch::line(value.as_ptr().wrapping_sub(64 * line)));
}

/// A new varlena in the current context.
pub fn varlena(contents: &[u8]) -> Datum {
    let size = VARLENA_HEADER + contents.len();
    // SAFETY: `palloc` gives `size` bytes or raises an error, as it does past `MAX_VALUE`.
    unsafe {
        let value = pg_sys::palloc(size).cast::<u8>();
        varlena::set_varsize_4b(value.cast(), size as i32);
        value.add(VARLENA_HEADER).copy_from_nonoverlapping(contents.as_ptr(), contents.len());
        value.into()
    }
}

/// A value that is built in place in the current context, and may not pass 1 GB.
pub struct Buffer {
    bytes: allocator_api2::vec::Vec<u8, Context>,
    what: &'static str,
}

impl Buffer {
    pub fn new(what: &'static str) -> Self {
        Self { bytes: allocator_api2::vec::Vec::with_capacity_in(1024, Context::current()), what }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Appends `length` zeros, and returns them.
    #[inline]
    pub fn grow(&mut self, length: usize) -> Result<&mut [u8]> {
        let start = self.bytes.len();
        if start + length > MAX_VALUE {
            return Err(Error::too_large(self.what, "1 GB"));
        }
        self.bytes.resize(start + length, 0);
        Ok(&mut self.bytes[start..])
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.grow(bytes.len()).map(|space| space.copy_from_slice(bytes))
    }

    pub fn into_datum(self) -> Datum {
        self.bytes.leak().as_ptr().into()
    }

    /// Starts a one-dimensional array with no NULLs, whose elements are then appended.
    pub fn array(what: &'static str) -> Result<Self> {
        let mut buffer = Self::new(what);
        buffer.grow(size_of::<pg_sys::ArrayType>() + 8)?;
        Ok(buffer)
    }

    /// Ends what [`Self::array`] started.
    pub fn into_array(mut self, element: pg_sys::Oid, length: usize) -> Datum {
        // An empty array has no dimensions, and so no bounds.
        let dimensions = u32::from(length > 0);
        let header = [0, dimensions, 0, element.to_u32(), length as u32, 1].map(u32::to_ne_bytes);
        self.bytes[..24].copy_from_slice(header.as_flattened());
        let size = if length > 0 { self.bytes.len() } else { size_of::<pg_sys::ArrayType>() };
        // SAFETY: the buffer is aligned by `palloc`, and opens with room for the header.
        unsafe { varlena::set_varsize_4b(self.bytes.as_mut_ptr().cast(), size as i32) };
        self.into_datum()
    }
}

impl std::io::Write for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes).unwrap_or_else(|error| super::error::raise(error));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
