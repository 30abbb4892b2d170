//! The rows of a set-returning function.

use std::ptr::null_mut;

use pgrx::PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED;
use pgrx::pg_sys::{self, Datum};

use super::call::{Call, Parameter};
use super::error::Report;
use super::memory;

/// Adds a row of values that are each a `Reply` to [`Rows`].
macro_rules! push_row {
    ($rows:expr, $($value:expr),+ $(,)?) => {
        $rows.push([$($crate::pg::sys::call::Reply::into_datum($value)),+])
    };
}

pub struct Rows<'a> {
    set: &'a mut pg_sys::ReturnSetInfo,
    count: usize,
}

/// A set-returning function takes its rows as a parameter, and returns `()`.
impl<'a> Parameter<'a> for Rows<'a> {
    const IS_ARGUMENT: bool = false;

    unsafe fn read(call: &'a Call, _: usize) -> Self {
        let materialize = pg_sys::SetFunctionReturnMode::SFRM_Materialize;
        // SAFETY: `resultinfo` is NULL or a node, which is ours to fill during the call.
        let set = unsafe {
            let node = (*call.info()).resultinfo;
            let is_set = !node.is_null() && (*node).type_ == pg_sys::NodeTag::T_ReturnSetInfo;
            is_set.then(|| &mut *node.cast::<pg_sys::ReturnSetInfo>())
        };
        let set = set.filter(|set| {
            set.allowedModes & materialize as i32 != 0 && !set.expectedDesc.is_null()
        });
        let Some(set) = set else {
            let message = "this function returns a set, which is not allowed here";
            Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, message).raise();
        };
        (set.returnMode, set.setResult) = (materialize, null_mut());
        Self { set, count: 0 }
    }
}

impl Rows<'_> {
    /// See `push_row!`. The columns must have the types that the DDL declares.
    pub fn push<const N: usize>(&mut self, columns: [Option<Datum>; N]) {
        crate::interrupt::check_every(self.count);
        self.count += 1;
        let mut values = columns.map(|column| column.unwrap_or(Datum::null()));
        let mut nulls = columns.map(|column| column.is_none());
        // SAFETY: the store is made in the query's memory, as the executor expects, and gets as
        // many values as the row type has columns.
        unsafe {
            assert_eq!((*self.set.expectedDesc).natts as usize, N);
            if self.set.setResult.is_null() {
                let random = pg_sys::SetFunctionReturnMode::SFRM_Materialize_Random as i32;
                let is_random = self.set.allowedModes & random != 0;
                let begin = || pg!(tuplestore_begin_heap(is_random, false, pg_sys::work_mem));
                self.set.setResult =
                    memory::within((*self.set.econtext).ecxt_per_query_memory, begin);
            }
            pg!(tuplestore_putvalues(
                self.set.setResult,
                self.set.expectedDesc,
                values.as_mut_ptr(),
                nulls.as_mut_ptr(),
            ));
        }
    }
}
