//! Safe handles over PostgreSQL. Every raw pointer and every `unsafe` block of the extension is here.
//!
//! | job | modules |
//! |---|---|
//! | crossing between C and Rust | `ffi`, `error` |
//! | values | `memory`, `value`, `text`, `datum`, `array`, `variadic` |
//! | SQL functions | `call`, `parameter`, `rows`, `window` |
//! | the server's state | `catalog`, `settings`, `snapshot`, `commit`, `board` |
//! | tables and indexes | `relation`, `heap`, `changes`, `documents`, `fetch`, `options`, `buffers`, `wal`, `scratch` |
//! | the access method | `method`, `parallel`, `scan` |
//! | our scan node | `custom`, `executor`, `sorter` |
//! | the planner | `handle`, `expression`, `query`, `walk`, `planner`, `paths`, `hooks` |
//! | tests | `pause` |
//!
//! A backend has one thread, so PostgreSQL's globals are read and written plainly. Nothing calls
//! PostgreSQL from a `Drop` while an error unwinds: the transaction's abort frees what was held.

#[macro_use]
pub mod ffi;
#[macro_use]
pub mod handle;
#[macro_use]
pub mod call;
#[macro_use]
pub mod rows;
#[macro_use]
pub mod parallel;

pub mod array;
pub mod board;
pub mod buffers;
pub mod catalog;
pub mod changes;
pub mod commit;
pub mod custom;
pub mod datum;
pub mod documents;
pub mod error;
pub mod executor;
pub mod expression;
pub mod fetch;
pub mod heap;
pub mod hooks;
pub mod memory;
pub mod method;
pub mod options;
pub mod parameter;
pub mod paths;
pub mod pause;
pub mod planner;
pub mod query;
pub mod relation;
pub mod scan;
pub mod scratch;
pub mod settings;
pub mod snapshot;
pub mod sorter;
pub mod text;
pub mod value;
pub mod variadic;
mod wal;
pub mod walk;
pub mod window;

pgrx::pg_module_magic!(name, version);

/// Names the function that runs when a backend loads the library.
macro_rules! on_load {
    ($function:path) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C-unwind" fn _PG_init() {
            $crate::pg::sys::ffi::install();
            // SAFETY: PostgreSQL calls this.
            unsafe { $crate::pg::sys::ffi::entry($function) }
        }
    };
}
