//! Array arguments whose elements are numbers of eight bytes.

use pgrx::pg_sys;

use super::call::{Call, Parameter};

/// An array's elements, of however many dimensions. `None` if it, or any of them, is NULL.
pub struct Numbers<'a, T>(pub Option<&'a [T]>);

/// `bigint[]`.
pub type BigintArray<'a> = Numbers<'a, i64>;
/// `float8[]`.
pub type FloatArray<'a> = Numbers<'a, f64>;

impl<'a, T> Parameter<'a> for Numbers<'a, T> {
    unsafe fn read(call: &'a Call, position: usize) -> Self {
        // SAFETY: it is an array of `T`, which is aligned once it is detoasted and outlives the call.
        // Its header goes on with each dimension's length and lower bound. The elements follow those,
        // unless it says otherwise.
        let elements = |datum: pg_sys::Datum| unsafe {
            let array = pg!(pg_detoast_datum(datum.cast_mut_ptr())).cast::<pg_sys::ArrayType>();
            if pg!(array_contains_nulls(array)) {
                return None;
            }
            let count = pg!(ArrayGetNItems((*array).ndim, array.add(1).cast())) as usize;
            let start = match (*array).dataoffset {
                0 => size_of::<pg_sys::ArrayType>() + 8 * (*array).ndim as usize,
                offset => offset as usize,
            };
            Some(std::slice::from_raw_parts(array.byte_add(start).cast(), count))
        };
        Self(call.datum(position).and_then(elements))
    }
}
