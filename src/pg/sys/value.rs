//! Variable-length values: reading those that we are given, and making results.

use std::marker::PhantomData;
use std::ops::Range;

use pgrx::pg_sys::{self, Datum};
use pgrx::varlena;

use super::error::or_raise;
use super::memory::Context;
use crate::error::{Error, Result};

pub const HEADER: usize = 4;
/// The most bytes in one value, header included.
const MAX_VALUE: usize = (1 << 30) - 1;

/// A varlena as it was passed: perhaps compressed, or a TOAST pointer.
#[derive(Clone, Copy)]
pub struct Value<'a>(Datum, PhantomData<&'a [u8]>);

impl<'a> Value<'a> {
    /// # Safety
    /// `datum` is a varlena. It and the current memory context outlive `'a`.
    #[inline]
    pub(super) unsafe fn new(datum: Datum) -> Self {
        Self(datum, PhantomData)
    }

    /// Its bytes as they are, header included.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        let start = self.0.cast_mut_ptr::<u8>();
        // SAFETY: the header gives the size.
        unsafe { std::slice::from_raw_parts(start, varlena::varsize_any(start.cast())) }
    }

    /// Whether it is compressed or stored elsewhere.
    #[inline]
    pub fn is_toasted(self) -> bool {
        let value = self.0.cast_mut_ptr();
        // SAFETY: these read the first byte, which every varlena has.
        unsafe { varlena::varatt_is_1b_e(value) || varlena::varatt_is_4b_c(value) }
    }

    /// Such a pointer, unlike one to disk, says nothing about the value behind it.
    #[inline]
    pub fn is_in_memory_pointer(self) -> bool {
        // SAFETY: this reads the first byte.
        (unsafe { varlena::varatt_is_1b_e(self.0.cast_mut_ptr()) })
            && u32::from(self.raw()[1]) != pg_sys::vartag_external::VARTAG_ONDISK
    }

    /// Its contents, detoasted into the current context if need be.
    #[inline]
    pub fn contents(self) -> &'a [u8] {
        let mut value = self.0.cast_mut_ptr();
        // SAFETY: after detoasting, the header gives the size of plain contents.
        unsafe {
            if self.is_toasted() {
                value = pg!(pg_detoast_datum_packed(value));
            }
            varlena::varlena_to_byte_slice(value)
        }
    }

    /// The size of its contents, and whether they are compressed.
    pub fn size(self) -> (usize, bool) {
        // SAFETY: these only read the header.
        let (size, stored) =
            unsafe { (pg!(toast_raw_datum_size(self.0)) - HEADER, pg!(toast_datum_size(self.0))) };
        (size, stored < size)
    }

    /// A part of its contents, without fetching the rest.
    pub fn fetch(self, range: Range<usize>) -> Vec<u8> {
        let (start, length) = (range.start as i32, range.len() as i32);
        // SAFETY: the slice is a new varlena, which is freed once it is copied.
        unsafe {
            let slice = pg!(detoast_attr_slice(self.0.cast_mut_ptr(), start, length));
            let bytes = Value::new(slice.into()).contents().to_vec();
            pg!(pfree(slice.cast()));
            bytes
        }
    }
}

/// Starts loading what lies below a value. Rows fill a page from its end, so in a scan that is the
/// next rows, which the processor does not foresee.
#[inline]
pub fn prefetch_next_row(value: &[u8]) {
    (1..=12).for_each(|line| crate::prefetch::line(value.as_ptr().wrapping_sub(64 * line)));
}

/// A value that has been made to be the result of the call under way.
pub struct Made(pub(super) Datum);

impl Made {
    /// A varlena in the current context.
    pub fn new(contents: &[u8]) -> Self {
        let size = HEADER + contents.len();
        // SAFETY: `palloc` gives `size` bytes or raises an error, as it does past `MAX_VALUE`.
        unsafe {
            let value = pg!(palloc(size)).cast::<u8>();
            varlena::set_varsize_4b(value.cast(), size as i32);
            value.add(HEADER).copy_from_nonoverlapping(contents.as_ptr(), contents.len());
            Self(value.into())
        }
    }
}

/// A large result, returned again without a copy while the arguments stay the same. It is replaced
/// only by a later call from the same place, by when the executor has finished with the row.
pub struct Kept(Vec<u32>);

impl Kept {
    /// A varlena with these contents.
    pub fn new(contents: &[u8]) -> Self {
        let size = HEADER + contents.len();
        let mut words = vec![0u32; size.div_ceil(4)];
        // SAFETY: the words have room for the header and then the contents.
        unsafe {
            varlena::set_varsize_4b(words.as_mut_ptr().cast(), size as i32);
            let data = words.as_mut_ptr().add(1).cast::<u8>();
            data.copy_from_nonoverlapping(contents.as_ptr(), contents.len());
        }
        Self(words)
    }

    pub fn result(&self) -> Made {
        Made(self.0.as_ptr().into())
    }

    pub fn value(&self) -> Value<'_> {
        // SAFETY: the words are a plain varlena.
        unsafe { Value::new(self.0.as_ptr().into()) }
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

    pub(super) fn leak(self) -> Made {
        Made(self.bytes.leak().as_ptr().into())
    }

    /// Starts a one-dimensional array with no NULLs, whose elements are then appended.
    pub fn array(what: &'static str) -> Result<Self> {
        let mut buffer = Self::new(what);
        buffer.grow(size_of::<pg_sys::ArrayType>() + 8)?;
        Ok(buffer)
    }

    /// Ends what [`Self::array`] started.
    pub fn into_array(mut self, element: pg_sys::Oid, length: usize) -> Made {
        // An empty array has no dimensions, and so no bounds.
        let dimensions = u32::from(length > 0);
        let header = [0, dimensions, 0, element.to_u32(), length as u32, 1].map(u32::to_ne_bytes);
        self.bytes[..24].copy_from_slice(header.as_flattened());
        let size = if length > 0 { self.bytes.len() } else { size_of::<pg_sys::ArrayType>() };
        // SAFETY: the buffer is aligned by `palloc`, and opens with room for the header.
        unsafe { varlena::set_varsize_4b(self.bytes.as_mut_ptr().cast(), size as i32) };
        self.leak()
    }
}

impl std::io::Write for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        or_raise(self.push(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
