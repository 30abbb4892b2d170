//! The rows of a set-returning function.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum};

use super::call::Call;
use super::planner::nodes::cast;
use crate::error::Result;

/// Adds a row of values that are each a [`Reply`] to [`Rows`].
macro_rules! push_row {
    ($rows:expr, $($value:expr),+ $(,)?) => {
        $rows.push([$($crate::pg::call::Reply::into_datum($value)),+])
    };
}

pub struct Rows<'a> {
    set: &'a mut pg_sys::ReturnSetInfo,
    count: usize,
}

impl<'a> Rows<'a> {
    pub fn new(call: &'a Call) -> Self {
        // SAFETY: `resultinfo` is NULL or a node, which is ours to fill during the call.
        let set = unsafe { cast::<pg_sys::ReturnSetInfo>((*call.info()).resultinfo) };
        let materialize = pg_sys::SetFunctionReturnMode::SFRM_Materialize;
        let usable = |set: &&mut pg_sys::ReturnSetInfo| {
            set.allowedModes & materialize as i32 != 0 && !set.expectedDesc.is_null()
        };
        let Some(set) = set.filter(usable) else {
            let code = pgrx::PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED;
            super::error::report(
                code,
                "this function returns a set, which is not allowed here",
                "",
                "",
            );
        };
        (set.returnMode, set.setResult) = (materialize, null_mut());
        Self { set, count: 0 }
    }

    /// What the function returns.
    pub fn done(self) -> Result<Datum> {
        Ok(Datum::null())
    }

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
                let old = pg_sys::MemoryContextSwitchTo((*self.set.econtext).ecxt_per_query_memory);
                self.set.setResult = pg_sys::tuplestore_begin_heap(
                    self.set.allowedModes & random != 0,
                    false,
                    pg_sys::work_mem,
                );
                pg_sys::MemoryContextSwitchTo(old);
            }
            pg_sys::tuplestore_putvalues(
                self.set.setResult,
                self.set.expectedDesc,
                values.as_mut_ptr(),
                nulls.as_mut_ptr(),
            );
        }
    }
}
