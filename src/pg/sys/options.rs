//! `WITH (analyzer = …, exact = …)`.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;

use pgrx::pg_sys::{self, Datum};

use super::text;

const DEFAULT_ANALYZER: &CStr = c"standard";

/// A varlena, which the analyzer's text follows.
#[repr(C)]
struct Options {
    header: i32,
    /// Where that text starts.
    analyzer: i32,
    exact: bool,
}

/// With `check`, it refuses unknown options, and has the analyzer checked.
///
/// # Safety
/// `options` is what PostgreSQL gives `amoptions`.
pub(super) unsafe fn parse(
    options: Datum,
    check: pg_sys::validate_string_relopt,
) -> *mut pg_sys::bytea {
    let mut known = pg_sys::local_relopts::default();
    // SAFETY: the offsets are those of fields of the right types, and the names are static.
    unsafe {
        pg!(init_local_reloptions(&mut known, size_of::<Options>()));
        pg!(add_local_string_reloption(
            &mut known,
            c"analyzer".as_ptr(),
            c"How documents are cut into terms".as_ptr(),
            DEFAULT_ANALYZER.as_ptr(),
            check,
            None,
            offset_of!(Options, analyzer) as i32,
        ));
        pg!(add_local_bool_reloption(
            &mut known,
            c"exact".as_ptr(),
            c"Whether statistics leave out the rows that a query cannot see".as_ptr(),
            true,
            offset_of!(Options, exact) as i32,
        ));
        pg!(build_local_reloptions(&mut known, options, check.is_some())).cast()
    }
}

/// The analyzer for the index's next build.
///
/// # Safety
/// `index` is an open index of ours.
pub(super) unsafe fn analyzer(index: pg_sys::Relation) -> String {
    // SAFETY: the relation cache holds what `parse` made, if there are any options.
    let value = unsafe {
        let options = (*index).rd_options.cast::<Options>();
        let text = |known: &Options| options.cast::<c_char>().add(known.analyzer as usize);
        options.as_ref().map_or(DEFAULT_ANALYZER, |known| CStr::from_ptr(text(known)))
    };
    text::from_name(value)
}

/// # Safety
/// `index` is an open index of ours.
pub(super) unsafe fn is_exact(index: pg_sys::Relation) -> bool {
    // SAFETY: the relation cache holds what `parse` made, if there are any options.
    unsafe { (*index).rd_options.cast::<Options>().as_ref() }.is_none_or(|options| options.exact)
}
