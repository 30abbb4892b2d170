//! The extension: everything that knows PostgreSQL. The DDL is in `sql/`.
//!
//! Each of these imports only those above it.
//!
//! | module | job |
//! |---|---|
//! | `sys` | safe handles over PostgreSQL, and all the `unsafe` code |
//! | `wording`, `analyzers`, `searches` | the core's errors in words, and a connection's analyzers and searches |
//! | `index` | an open index, and exact statistics from indexes |
//! | `functions` | the SQL functions and types |
//! | `scan` | our scan node, plain index scans, and what plans ask of them |
//! | `planner` | a call's corpus, and the index's paths |
//! | `am` | the access method: building, writing, vacuuming |

#![deny(unsafe_code)]

#[allow(unsafe_code)]
#[macro_use]
mod sys;

mod am;
mod analyzers;
mod functions;
mod index;
mod planner;
mod scan;
mod searches;
mod wording;

on_load!(install);

/// Nothing is preloaded. A query that calls one of our functions loads the library while its
/// expressions are simplified, which is before any of our hooks is due.
fn install() {
    crate::interrupt::set_hook(|| {
        sys::pause::at("interrupt");
        sys::ffi::check_for_interrupts();
    });
    scan::install();
    planner::install();
    am::install();
}
