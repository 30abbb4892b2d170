//! Says why a corpus's expression ran, should it fail on a row that the user's WHERE leaves out.
//!
//! The safety rule of `nodes` holds.

use std::ffi::c_void;

use pgrx::pg_sys::{self, Datum, Node};

use super::catalog::Schema;
use super::nodes::{bare, cast, function_call, seal};

/// `doc`, with a line of context for its errors.
pub unsafe fn explained(schema: Schema, doc: *mut Node) -> *mut Node {
    // SAFETY: see the module.
    unsafe {
        if cast::<pg_sys::Var>(bare(doc)).is_some() {
            return doc;
        }
        let enter = schema.call(c"tfidf_internal_enter", &[seal()]);
        let leave =
            schema.function(c"tfidf_internal_leave", &[pg_sys::INTERNALOID, pg_sys::ANYELEMENTOID]);
        function_call(leave, pg_sys::exprType(doc), &[enter, doc])
    }
}

#[pgrx::pg_guard]
unsafe extern "C-unwind" fn explain_reading(_argument: *mut c_void) {
    unsafe extern "C" {
        fn errcontext_msg(format: *const std::ffi::c_char, ...) -> i32;
    }
    // SAFETY: this runs while an error is being raised, and the text has no `%`.
    unsafe {
        errcontext_msg(
            c"tfidf reading its corpus, which includes the rows that WHERE leaves out".as_ptr(),
        )
    };
}

sql_function! {
    /// The first argument of `tfidf_internal_leave`, which SQL cannot call either.
    fn tfidf_internal_enter(_) {
        // SAFETY: the record is in the row's memory, and comes off the stack within the same
        // expression; or, after an error, when the handler restores the stack.
        unsafe {
            let record = pg_sys::palloc0(size_of::<pg_sys::ErrorContextCallback>()).cast::<pg_sys::ErrorContextCallback>();
            (*record).previous = pg_sys::error_context_stack;
            (*record).callback = Some(explain_reading);
            pg_sys::error_context_stack = record;
            Ok(Datum::from(record))
        }
    }
}

sql_function! {
    fn tfidf_internal_leave(call) {
        if let Some(record) = call.datum(0) {
            // SAFETY: this is the record that `tfidf_internal_enter` pushed.
            unsafe { pg_sys::error_context_stack = (*record.cast_mut_ptr::<pg_sys::ErrorContextCallback>()).previous };
        }
        Ok(call.datum(1))
    }
}
