//! `WITH (analyzer = …, analyzer_function = …, exact = …)`.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;

use pgrx::pg_sys::{self, Datum};

use super::text;

/// Those that say which analyzer the index's next build takes.
#[derive(Default)]
pub struct AnalyzerOptions {
    pub analyzer: Option<String>,
    pub function: Option<String>,
}

/// A varlena, which the texts follow.
#[repr(C)]
struct Options {
    header: i32,
    /// Where each text starts, or 0 if it is not set.
    analyzer: i32,
    function: i32,
    exact: bool,
}

/// With `validate`, it refuses unknown options.
///
/// # Safety
/// `options` is what PostgreSQL gives `amoptions`.
pub(super) unsafe fn parse(options: Datum, validate: bool) -> *mut pg_sys::bytea {
    let mut known = pg_sys::local_relopts::default();
    // SAFETY: the offsets are those of fields of the right types, and the names are static.
    unsafe {
        pg!(init_local_reloptions(&mut known, size_of::<Options>()));
        for (name, purpose, offset) in [
            (c"analyzer", c"How documents are cut into terms", offset_of!(Options, analyzer)),
            (
                c"analyzer_function",
                c"A function that returns the analyzer",
                offset_of!(Options, function),
            ),
        ] {
            let (name, purpose, unset) = (name.as_ptr(), purpose.as_ptr(), std::ptr::null());
            pg!(add_local_string_reloption(
                &mut known,
                name,
                purpose,
                unset,
                None,
                None,
                offset as i32
            ));
        }
        pg!(add_local_bool_reloption(
            &mut known,
            c"exact".as_ptr(),
            c"Whether statistics leave out the rows that a query cannot see".as_ptr(),
            true,
            offset_of!(Options, exact) as i32,
        ));
        pg!(build_local_reloptions(&mut known, options, validate)).cast()
    }
}

/// # Safety
/// `options` is what [`parse`] made, or NULL.
pub(super) unsafe fn analyzer(options: *const pg_sys::bytea) -> AnalyzerOptions {
    // SAFETY: the caller's promise. An offset that is set leads to a string within the options.
    unsafe {
        let text = |at: i32| {
            (at > 0)
                .then(|| text::from_name(CStr::from_ptr(options.cast::<c_char>().add(at as usize))))
        };
        let read = |known: &Options| AnalyzerOptions {
            analyzer: text(known.analyzer),
            function: text(known.function),
        };
        options.cast::<Options>().as_ref().map(read).unwrap_or_default()
    }
}

/// # Safety
/// `index` is an open index of ours.
pub(super) unsafe fn is_exact(index: pg_sys::Relation) -> bool {
    // SAFETY: the relation cache holds what `parse` made, if there are any options.
    unsafe { (*index).rd_options.cast::<Options>().as_ref() }.is_none_or(|options| options.exact)
}
