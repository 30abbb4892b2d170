//! The extension: everything that knows PostgreSQL. The DDL is in `sql/`.

#[macro_use]
mod call;
#[macro_use]
mod rows;

mod aggregates;
mod am;
mod analyzers;
mod cached;
mod error;
mod memory;
mod mining;
mod model_argument;
mod models;
mod pause;
mod planner;
mod scores;
mod text;
mod vectors;

use pgrx::pg_guard;

pgrx::pg_module_magic!(name, version);

#[pg_guard]
pub extern "C-unwind" fn _PG_init() {
    error::install_panic_hook();
    crate::interrupt::set_hook(|| {
        pause::at("interrupt");
        pgrx::check_for_interrupts!();
    });
    planner::index::install();
}
