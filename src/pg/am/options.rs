//! `WITH (analyzer = …, exact = …)`.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, Datum};

use crate::error::Error;
use crate::pg::{analyzers, error, text};

/// Options are part of the index's row in `pg_class`, which must fit a page.
const LONGEST_ANALYZER: usize = pg_sys::BLCKSZ as usize - 392;

const DEFAULT_ANALYZER: &CStr = c"standard";

/// A varlena, which the analyzer's text follows.
#[repr(C)]
struct Options {
    header: i32,
    /// Where that text starts.
    analyzer: i32,
    exact: bool,
}

#[pg_guard]
pub unsafe extern "C-unwind" fn parse(options: Datum, validate: bool) -> *mut pg_sys::bytea {
    let mut known = pg_sys::local_relopts::default();
    // SAFETY: the offsets are those of fields of the right types, and the names are static.
    unsafe {
        pg_sys::init_local_reloptions(&mut known, size_of::<Options>());
        pg_sys::add_local_string_reloption(
            &mut known,
            c"analyzer".as_ptr(),
            c"How documents are cut into terms".as_ptr(),
            DEFAULT_ANALYZER.as_ptr(),
            validate.then_some(check_analyzer),
            None,
            offset_of!(Options, analyzer) as i32,
        );
        pg_sys::add_local_bool_reloption(
            &mut known,
            c"exact".as_ptr(),
            c"Whether statistics leave out the rows that a query cannot see".as_ptr(),
            true,
            offset_of!(Options, exact) as i32,
        );
        pg_sys::build_local_reloptions(&mut known, options, validate).cast()
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn check_analyzer(value: *const c_char) {
    // SAFETY: PostgreSQL passes the option's text.
    let value = unsafe { CStr::from_ptr(value) }.to_bytes();
    if value.len() > LONGEST_ANALYZER {
        let limit = format!("{LONGEST_ANALYZER} bytes, as it must fit in a catalog row");
        error::raise(Error::too_large("analyzer of an index", limit));
    }
    analyzers::analyzer(text::from_server(value)).unwrap_or_else(|cause| error::raise(cause));
}

/// The analyzer for the index's next build.
///
/// # Safety
/// `index` is an open index of ours.
pub unsafe fn analyzer(index: pg_sys::Relation) -> String {
    // SAFETY: the relation cache holds what `parse` made, if there are any options.
    let value = unsafe {
        let options = (*index).rd_options.cast::<Options>();
        let text = |known: &Options| options.cast::<c_char>().add(known.analyzer as usize);
        options.as_ref().map_or(DEFAULT_ANALYZER, |known| CStr::from_ptr(text(known)))
    };
    text::from_server(value.to_bytes()).to_owned()
}

/// # Safety
/// `index` is an open index of ours.
pub unsafe fn is_exact(index: pg_sys::Relation) -> bool {
    // SAFETY: the relation cache holds what `parse` made, if there are any options.
    unsafe { (*index).rd_options.cast::<Options>().as_ref() }.is_none_or(|options| options.exact)
}
