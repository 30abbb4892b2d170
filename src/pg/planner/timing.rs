//! Whether this is the moment to look for a call's corpus.
//!
//! PostgreSQL simplifies some expressions with a planner state that is not theirs. Following a
//! column then would silently find the wrong table. The safety rule of `nodes` holds.
//!
//! - Functions in FROM are simplified once before subqueries are pulled up, when the chain of
//!   outer queries may skip a level, and again later if they are lateral.
//! - The WHERE clause of an EXISTS, just after it is planned, is simplified again under the outer
//!   query's state, to see if it can be hashed. If so it is then planned properly.

use pgrx::pg_sys::{self, FuncExpr, Node, Oid, PlannerInfo, RTEKind, RangeTblEntry, Var};

use super::catalog::{is_built_in, is_written_in_sql};
use super::nodes::{all, cast, items, tag, walk};
use super::shared::Planning;

/// A location that no parser gives: the call has been through the first pass over FROM.
pub const SEEN_ONCE: i32 = -2;

pub enum Moment {
    /// The planner's state is the call's own.
    Right,
    /// The call will come again.
    TooEarly,
    /// Perhaps the first pass over FROM, for a call inside an inlined function that will not come
    /// again: only this query's own columns can be followed.
    Unsure,
    /// The state is the outer query's.
    Foreign,
}

pub unsafe fn moment(root: &mut PlannerInfo, support: Oid, doc: *mut Node) -> Moment {
    // SAFETY: see the module.
    unsafe {
        let columns = all::<Var>(doc);
        let pointer = &raw mut *root;
        if Planning::with(root, |planning| planning.stamped.contains(&pointer))
            && columns.iter().any(|var| var.location != stamp(var))
        {
            return Moment::Foreign;
        }
        // An EXISTS that might be hashed has lost its select list by now.
        if let Some(parent) =
            root.parent_root.as_mut().filter(|_| (*root.parse).targetList.is_null())
        {
            stamp_own_columns(parent);
        }
        let mut moment = Moment::Right;
        for entry in items::<RangeTblEntry>((*root.parse).rtable)
            .filter(|entry| (**entry).rtekind == RTEKind::RTE_FUNCTION)
        {
            for call in all::<FuncExpr>((*entry).functions.cast())
                .into_iter()
                .filter(|call| !is_built_in(call.funcid))
            {
                if pg_sys::get_func_support(call.funcid) == support
                    && super::lacks_model(call.funcid)
                    && call.location != SEEN_ONCE
                {
                    (*entry).lateral = true;
                    moment = Moment::TooEarly;
                } else if matches!(moment, Moment::Right) && is_written_in_sql(call.funcid) {
                    let is_doc = |var: &&mut Var| {
                        columns.iter().any(|column| {
                            (column.varno, column.varattno, column.location)
                                == (var.varno, var.varattno, var.location)
                        })
                    };
                    if all::<Var>(call.args.cast()).iter().any(is_doc) {
                        moment = Moment::Unsure;
                    }
                }
            }
        }
        moment
    }
}

/// A location that no parser gives, and that a column loses if it moves to another level.
fn stamp(var: &Var) -> i32 {
    -16 - var.varlevelsup as i32
}

/// Marks the columns in a query's own expressions, to tell them from those of its subqueries.
unsafe fn stamp_own_columns(root: &mut PlannerInfo) {
    // SAFETY: see the module. The planner owns its trees, and needs locations only for errors.
    unsafe {
        let pointer = &raw mut *root;
        Planning::with(root, |planning| planning.stamped.push(pointer));
        for (tree, own_depth) in [(root.parse.cast::<Node>(), 1), (root.append_rel_list.cast(), 0)]
        {
            walk(tree, |node, depth| {
                if let Some(var) = cast::<Var>(node) {
                    var.location = stamp(var);
                }
                depth < own_depth || tag(node) != Some(pg_sys::NodeTag::T_Query)
            });
        }
    }
}
