//! The index access method: `crate::index` inside PostgreSQL.
//!
//! | job | modules |
//! |---|---|
//! | an index and its pages | `relation`, `options`, `pages`, `wal`, `scratch` |
//! | its table | `heap`, `rows`, `owner`, `snapshot` |
//! | writing | `build`, `insert`, `vacuum` |
//! | scans | `condition`, `request`, `scan`, `ranked`, `batches`, `visible` |
//! | statistics | `statistics`, `sweep` |
//! | for operators | `inspect` |
//!
//! `planner::index` brings queries here.

mod ahead;
mod batches;
mod build;
mod condition;
mod heap;
mod insert;
mod inspect;
mod options;
mod owner;
mod pages;
mod ranked;
mod relation;
mod request;
mod rows;
mod scan;
mod scratch;
mod snapshot;
mod statistics;
mod sweep;
mod vacuum;
mod visible;
mod wal;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, Datum, IndexAmRoutine};

pub use self::relation::Index;
use super::planner::index::estimate_cost;
use super::planner::nodes::{as_node, make};

/// The strategy numbers of the operator class's two operators.
pub const MATCHES: i16 = 1;
pub const DISTANCE: i16 = 2;

sql_function! {
    fn tfidf_internal_handler(_) {
        let routine = make::<IndexAmRoutine>();
        routine.amstrategies = DISTANCE as u16;
        routine.amcanorderbyop = true;
        routine.amusemaintenanceworkmem = true;
        routine.ambuild = Some(build::build);
        routine.ambuildempty = Some(build::build_empty);
        routine.ambuildphasename = Some(build::phase_name);
        routine.aminsert = Some(insert::insert);
        routine.ambulkdelete = Some(vacuum::bulk_delete);
        routine.amvacuumcleanup = Some(vacuum::clean_up);
        routine.amcostestimate = Some(estimate_cost);
        routine.amoptions = Some(options::parse);
        routine.amvalidate = Some(validate);
        routine.ambeginscan = Some(scan::begin);
        routine.amrescan = Some(scan::restart);
        routine.amgettuple = Some(scan::next);
        routine.amgetbitmap = Some(scan::bitmap);
        routine.amendscan = Some(scan::end);
        Ok(Datum::from(as_node(routine)))
    }
}

/// An operator class needs no support function. It only has to be for `text`.
#[pg_guard]
unsafe extern "C-unwind" fn validate(class: pg_sys::Oid) -> bool {
    // SAFETY: a catalog look-up by OID.
    unsafe { pg_sys::get_opclass_input_type(class) == pg_sys::TEXTOID }
}

/// `work_mem`, in bytes.
fn work_memory() -> usize {
    // SAFETY: a backend has one thread.
    unsafe { pg_sys::work_mem as usize * 1024 }
}

/// What a build or a merge may use, in bytes.
fn maintenance_memory() -> usize {
    unsafe extern "C" {
        static mut autovacuum_work_mem: i32;
    }
    // SAFETY: a backend has one thread.
    let kilobytes = unsafe {
        let is_autovacuum = pg_sys::MyBackendType == pg_sys::BackendType::B_AUTOVAC_WORKER;
        if is_autovacuum && autovacuum_work_mem > 0 {
            autovacuum_work_mem
        } else {
            pg_sys::maintenance_work_mem
        }
    };
    kilobytes as usize * 1024
}

/// Whether row security applies to the current user on `table`.
pub fn hides_rows(table: pg_sys::Oid) -> bool {
    // SAFETY: a catalog look-up by OID.
    let state = unsafe { pg_sys::check_enable_rls(table, pg_sys::Oid::INVALID, true) };
    state == pg_sys::CheckEnableRlsResult::RLS_ENABLED as i32
}
