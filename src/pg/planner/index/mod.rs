//! Brings queries to the index.
//!
//! `statistics` reads a call's model from indexes. `conditions` turns filters into an operator that
//! PostgreSQL knows how to plan, and `paths` adds the scans that it cannot find, whose
//! sort key `unused_score` may spare. `calls`
//! recognises our functions, `coverage` finds indexes in the catalogs, and `cost` gives estimates.
//! The safety rule of `nodes` holds throughout.

mod calls;
mod conditions;
mod cost;
mod coverage;
mod paths;
pub mod statistics;
mod unused_score;

use once_cell::sync::OnceCell;
use pgrx::pg_guard;
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, IndexOptInfo, Oid, PlannerInfo, RangeTblEntry, RelOptInfo};

pub use self::cost::estimate_cost;
use super::nodes::items;

/// The hooks that were there before ours.
static EARLIER: OnceCell<(
    pg_sys::get_relation_info_hook_type,
    pg_sys::set_rel_pathlist_hook_type,
    pg_sys::create_upper_paths_hook_type,
)> = OnceCell::new();

/// For when the library is loaded. A query that calls one of our functions has done that, through
/// the function's planner support, before any hook is due.
pub fn install() {
    // SAFETY: a backend has one thread.
    EARLIER.get_or_init(|| unsafe {
        let earlier = (
            pg_sys::get_relation_info_hook,
            pg_sys::set_rel_pathlist_hook,
            pg_sys::create_upper_paths_hook,
        );
        pg_sys::get_relation_info_hook = Some(table_opened);
        pg_sys::set_rel_pathlist_hook = Some(paths_made);
        pg_sys::create_upper_paths_hook = Some(stage_planned);
        earlier
    });
}

/// The table's indexes that are ours.
unsafe fn our_indexes<'a>(
    table: &RelOptInfo,
) -> impl Iterator<Item = &'a mut IndexOptInfo> + use<'a> {
    let ours = estimate_cost as *const ();
    // SAFETY: see the module.
    unsafe { items::<IndexOptInfo>(table.indexlist).map(|index| &mut *index) }.filter(
        move |index| index.amcostestimate.is_some_and(|estimate| estimate as *const () == ours),
    )
}

#[pg_guard]
unsafe extern "C-unwind" fn table_opened(
    root: *mut PlannerInfo,
    id: Oid,
    is_parent: bool,
    table: *mut RelOptInfo,
) {
    // SAFETY: these are the planner's arguments.
    unsafe {
        if let Some((Some(earlier), ..)) = EARLIER.get() {
            pg_guard_ffi_boundary(|| earlier(root, id, is_parent, table));
        }
        let mut is_indexed = false;
        for index in our_indexes(&*table) {
            // Terms are bytes under any collation.
            *index.indexcollations = Oid::INVALID;
            is_indexed = true;
        }
        if (is_indexed || is_parent) && (*table).reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL {
            conditions::rewrite(&*root, (*table).relid, id, is_parent);
        }
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn paths_made(
    root: *mut PlannerInfo,
    table: *mut RelOptInfo,
    number: pg_sys::Index,
    entry: *mut RangeTblEntry,
) {
    // SAFETY: these are the planner's arguments.
    unsafe {
        if let Some((_, Some(earlier), _)) = EARLIER.get() {
            pg_guard_ffi_boundary(|| earlier(root, table, number, entry));
        }
        for index in our_indexes(&*table) {
            if !(*entry).inh && (*entry).tablesample.is_null() && !pg_sys::is_dummy_rel(table) {
                paths::add(root, index);
            }
        }
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn stage_planned(
    root: *mut PlannerInfo,
    stage: pg_sys::UpperRelationKind::Type,
    input: *mut RelOptInfo,
    output: *mut RelOptInfo,
    extra: *mut std::ffi::c_void,
) {
    // SAFETY: these are the planner's arguments.
    unsafe {
        if let Some((.., Some(earlier))) = EARLIER.get() {
            pg_guard_ffi_boundary(|| earlier(root, stage, input, output, extra));
        }
        if stage == pg_sys::UpperRelationKind::UPPERREL_FINAL {
            unused_score::remove(&mut *root, &*output);
        }
    }
}
