//! A window function's view of its partition.
//!
//! A window function is passed no values. Each of its parameters is a [`Column`], which is evaluated
//! for a [`Row`] of the partition when it is asked for.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;

use pgrx::pg_sys::{self, Datum, Oid};

use super::call::{Call, Parameter};
use super::memory::RowMemory;
use super::text;
use super::value::{Made, Value};
use crate::interrupt;

/// Positions count from the partition's first row.
const WINDOW_SEEK_HEAD: c_int = 1;

unbound! {
    fn WinGetCurrentPosition(window: *mut c_void) -> i64;
    fn WinGetPartitionRowCount(window: *mut c_void) -> i64;
    fn WinGetFuncArgInPartition(
        window: *mut c_void,
        argument: c_int,
        position: c_int,
        seek: c_int,
        set_mark: bool,
        is_null: *mut bool,
        is_out: *mut bool,
    ) -> Datum;
    fn datumGetSize(value: Datum, by_value: bool, length: c_int) -> usize;
}

/// An argument of a window function, whose values are read as `T`.
pub struct Column<T>(c_int, PhantomData<T>);

/// `anyelement`.
pub struct Element;

impl<T> Parameter<'_> for Column<T> {
    unsafe fn read(_: &Call, position: usize) -> Self {
        Self(position as c_int, PhantomData)
    }
}

/// The partition of the call under way. Only a function declared `WINDOW` may take it.
#[derive(Clone, Copy)]
pub struct Window<'a>(&'a Call);

impl<'a> Parameter<'a> for Window<'a> {
    const IS_ARGUMENT: bool = false;

    unsafe fn read(call: &'a Call, _: usize) -> Self {
        Self(call)
    }
}

impl Window<'_> {
    fn object(self) -> *mut c_void {
        // SAFETY: the call is in progress.
        unsafe { (*self.0.info()).context.cast() }
    }

    fn row_count(self) -> usize {
        // SAFETY: the object is that of a window function's call.
        unsafe { WinGetPartitionRowCount(self.object()) as usize }
    }

    /// The result for the current row. `prepare` runs once for each partition, and `answer` gets what
    /// it made and the row's number.
    pub fn answer<T: 'static, R, E>(
        self,
        prepare: impl FnOnce() -> Result<T, E>,
        answer: impl FnOnce(&mut T, usize) -> R,
    ) -> Result<R, E> {
        // SAFETY: the object is that of a window function's call.
        let row = unsafe { WinGetCurrentPosition(self.object()) } as usize;
        self.0.with_state(|kept: &mut Option<T>| {
            // A scan that starts again may have left the last partition unfinished.
            kept.take_if(|_| row == 0);
            let result = match kept {
                Some(prepared) => answer(prepared, row),
                None => answer(kept.insert(prepare()?), row),
            };
            kept.take_if(|_| row + 1 == self.row_count());
            Ok(result)
        })
    }

    /// A column's value in the partition's first row.
    pub fn first<T: Cell>(self, column: &Column<T>) -> Option<T> {
        T::read(&mut Row(self, 0), column)
    }

    /// Gives each row in turn, and frees what was allocated to read it. `visit` must refuse more rows
    /// than an `i32` counts.
    pub fn each_row<E>(self, mut visit: impl FnMut(&mut Row) -> Result<(), E>) -> Result<(), E> {
        // SAFETY: the current context outlives the call.
        let memory = unsafe { RowMemory::new(pg_sys::CurrentMemoryContext) };
        let result = (0..self.row_count()).try_for_each(|position| {
            interrupt::check();
            let mut result = Ok(());
            memory.run(|| result = visit(&mut Row(self, position as c_int)));
            result
        });
        memory.delete();
        result
    }

    /// Whether a column could have different values in different rows.
    pub fn may_vary<T>(self, column: &Column<T>) -> bool {
        // SAFETY: a window function's expression is a `WindowFunc`, with an argument for each column.
        unsafe {
            let call = (*(*self.0.info()).flinfo).fn_expr.cast::<pg_sys::WindowFunc>();
            let argument = (*(*(*call).args).elements.add(column.0 as usize)).ptr_value.cast();
            pg!(contain_var_clause(argument)) || pg!(contain_volatile_functions(argument))
        }
    }
}

/// Reading one of its columns ends the life of what was read before.
pub struct Row<'a>(Window<'a>, c_int);

/// A type that a [`Column`] can be read as.
pub trait Cell: PartialEq + Sized {
    fn read(row: &mut Row, column: &Column<Self>) -> Option<Self>;
}

impl Cell for i64 {
    fn read(row: &mut Row, column: &Column<Self>) -> Option<Self> {
        row.datum(column).map(|datum| datum.value() as i64)
    }
}

impl Cell for f64 {
    fn read(row: &mut Row, column: &Column<Self>) -> Option<Self> {
        row.datum(column).map(|datum| f64::from_bits(datum.value() as u64))
    }
}

impl Cell for String {
    fn read(row: &mut Row, column: &Column<Self>) -> Option<Self> {
        row.text(column).map(str::to_owned)
    }
}

impl Row<'_> {
    fn datum<T>(&mut self, column: &Column<T>) -> Option<Datum> {
        let (window, mut is_null, mut is_out) = (self.0.object(), true, true);
        // SAFETY: the object is that of a window function's call, which has this argument.
        let datum = unsafe {
            let (is_null, is_out) = (&raw mut is_null, &raw mut is_out);
            WinGetFuncArgInPartition(
                window,
                column.0,
                self.1,
                WINDOW_SEEK_HEAD,
                false,
                is_null,
                is_out,
            )
        };
        (!is_null).then_some(datum)
    }

    pub fn text(&mut self, column: &Column<String>) -> Option<&str> {
        // SAFETY: it is a `text`, which lasts until the next read or the end of this row's turn.
        let value = self.datum(column).map(|datum| unsafe { Value::new(datum) });
        value.map(|value| text::from_server(value.contents()))
    }
}

/// Copies of the values of a column of any type, of which arrays can be made.
pub struct Elements {
    type_id: Oid,
    /// As in `pg_type`.
    length: i16,
    is_by_value: bool,
    alignment: std::ffi::c_char,
    /// Each is the value itself, or where it starts in `words`.
    values: Vec<Option<usize>>,
    words: Vec<u64>,
}

impl Elements {
    pub fn new(window: Window, column: &Column<Element>) -> Self {
        let (mut length, mut is_by_value, mut alignment) = (0, false, 0);
        // SAFETY: the call is in progress, and the three places are ours to fill.
        let type_id = unsafe {
            let type_id = pg!(get_fn_expr_argtype((*window.0.info()).flinfo, column.0));
            pg!(get_typlenbyvalalign(type_id, &mut length, &mut is_by_value, &mut alignment));
            type_id
        };
        Self { type_id, length, is_by_value, alignment, values: Vec::new(), words: Vec::new() }
    }

    /// Keeps the value that `column`, which was given to [`Self::new`], has in `row`.
    pub fn push(&mut self, row: &mut Row, column: &Column<Element>) {
        let value = row.datum(column).map(|datum| match self.is_by_value {
            true => datum.value(),
            false => self.copy(datum),
        });
        self.values.push(value);
    }

    fn copy(&mut self, mut datum: Datum) -> usize {
        let start = self.words.len();
        // SAFETY: the datum points to a value of our type, for whose bytes room is made.
        unsafe {
            if self.length == -1 {
                datum = pg!(pg_detoast_datum(datum.cast_mut_ptr())).into();
            }
            let size = datumGetSize(datum, false, self.length.into());
            self.words.resize(start + size.div_ceil(8), 0);
            let copy = self.words.as_mut_ptr().add(start).cast::<u8>();
            copy.copy_from_nonoverlapping(datum.cast_mut_ptr(), size);
        }
        start
    }

    /// An array of the values at these places.
    pub fn array(&self, places: &[u32]) -> Made {
        let datum = |value: usize| match self.is_by_value {
            true => Datum::from(value),
            false => Datum::from(self.words[value..].as_ptr()),
        };
        let values = places.iter().map(|&place| self.values[place as usize]);
        let (mut values, mut nulls): (Vec<_>, Vec<_>) =
            values.map(|value| (value.map_or(Datum::null(), datum), value.is_none())).unzip();
        let (mut count, mut lower_bound) = (places.len() as c_int, 1);
        // SAFETY: there are `count` values of our type and as many flags, which this copies.
        let array = unsafe {
            pg!(construct_md_array(
                values.as_mut_ptr(),
                nulls.as_mut_ptr(),
                1,
                &mut count,
                &mut lower_bound,
                self.type_id,
                self.length.into(),
                self.is_by_value,
                self.alignment,
            ))
        };
        Made(array.into())
    }
}
