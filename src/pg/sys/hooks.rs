//! The planner's hooks for adding paths.

use std::ffi::c_void;
use std::sync::OnceLock;

use pgrx::pg_sys::{self, PlannerInfo, RelOptInfo, UpperRelationKind};

use super::ffi;
use super::handle::Field;
use super::paths::Table;
use super::planner::Root;

/// Each is called when PostgreSQL has made its own paths.
pub struct Listeners {
    pub on_table: fn(Root, Table),
    /// It gets the rows that a query aggregates, and the result.
    pub on_aggregates: fn(Root, Table, Table),
}

struct Hooks {
    ours: Listeners,
    /// The hooks that were there before ours.
    earlier_on_table: pg_sys::set_rel_pathlist_hook_type,
    earlier_on_stage: pg_sys::create_upper_paths_hook_type,
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

pub fn install(ours: Listeners) {
    // SAFETY: a backend has one thread.
    HOOKS.get_or_init(|| unsafe {
        let earlier_on_table =
            (&raw mut pg_sys::set_rel_pathlist_hook).replace(Some(table_planned));
        let earlier_on_stage =
            (&raw mut pg_sys::create_upper_paths_hook).replace(Some(stage_planned));
        Hooks { ours, earlier_on_table, earlier_on_stage }
    });
}

/// Whether another extension also has a say in how tables are read.
pub fn are_shared() -> bool {
    let ours = table_planned as *const ();
    // SAFETY: a backend has one thread.
    let last = unsafe { pg_sys::set_rel_pathlist_hook };
    last.is_some_and(|last| last as *const () != ours)
        || HOOKS.get().is_some_and(|hooks| hooks.earlier_on_table.is_some())
}

unsafe extern "C-unwind" fn table_planned(
    root: *mut PlannerInfo,
    table: *mut RelOptInfo,
    number: pg_sys::Index,
    entry: *mut pg_sys::RangeTblEntry,
) {
    let Some(hooks) = HOOKS.get() else { return };
    // SAFETY: these are the planner's arguments, and this frame has nothing to drop.
    unsafe {
        // Ours come first, so that an extension that wraps or removes a table's paths gets them too.
        ffi::entry(|| (hooks.ours.on_table)(Field::read(root), Field::read(table)));
        if let Some(earlier) = hooks.earlier_on_table {
            earlier(root, table, number, entry);
        }
    }
}

unsafe extern "C-unwind" fn stage_planned(
    root: *mut PlannerInfo,
    stage: UpperRelationKind::Type,
    input: *mut RelOptInfo,
    output: *mut RelOptInfo,
    extra: *mut c_void,
) {
    let Some(hooks) = HOOKS.get() else { return };
    // SAFETY: these are the planner's arguments, and this frame has nothing to drop.
    unsafe {
        if let Some(earlier) = hooks.earlier_on_stage {
            earlier(root, stage, input, output, extra);
        }
        if stage == UpperRelationKind::UPPERREL_GROUP_AGG {
            ffi::entry(|| {
                (hooks.ours.on_aggregates)(
                    Field::read(root),
                    Field::read(input),
                    Field::read(output),
                )
            });
        }
    }
}
