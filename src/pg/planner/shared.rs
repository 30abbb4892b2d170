//! One InitPlan for each reading of a corpus, however many calls need it.
//!
//! The safety rule of `nodes` holds.

use std::cell::RefCell;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Node, PlannerGlobal, PlannerInfo, Query};

use super::nodes::{copy, scalar_subquery};
use crate::pg::memory;

server_functions! {
    fn SS_process_sublinks(root: *mut PlannerInfo, expr: *mut Node, is_qual: bool) -> *mut Node;
}

/// What we keep while one statement is planned.
pub struct Planning {
    statement: *mut PlannerGlobal,
    /// The query that each InitPlan is attached to, what it computes, and its result.
    plans: Vec<(*mut PlannerInfo, *mut Node, *mut Node)>,
    /// What is being planned just now, outermost first.
    under_way: Vec<*mut Node>,
    /// See `timing`.
    pub stamped: Vec<*mut PlannerInfo>,
}

thread_local! {
    static PLANNINGS: RefCell<Vec<Planning>> = const { RefCell::new(Vec::new()) };
}

/// Forgets a statement when the planner's memory goes, before its address can be used again.
struct Forget(*mut PlannerGlobal);

impl Drop for Forget {
    fn drop(&mut self) {
        _ = PLANNINGS.try_with(|plannings| {
            plannings.borrow_mut().retain(|planning| planning.statement != self.0)
        });
    }
}

impl Planning {
    /// `work` must not plan anything.
    pub unsafe fn with<T>(root: &PlannerInfo, work: impl FnOnce(&mut Self) -> T) -> T {
        let statement = root.glob;
        PLANNINGS.with_borrow_mut(|plannings| {
            let position = plannings.iter().rposition(|planning| planning.statement == statement);
            let position = position.unwrap_or_else(|| {
                // SAFETY: the planner's context holds `statement`, and `Forget` calls nothing.
                unsafe { memory::keep(root.planner_cxt, Forget(statement)) };
                plannings.push(Self {
                    statement,
                    plans: Vec::new(),
                    under_way: Vec::new(),
                    stamped: Vec::new(),
                });
                plannings.len() - 1
            });
            work(&mut plannings[position])
        })
    }
}

/// The result of an InitPlan already made for `key`.
pub unsafe fn find(owner: *mut PlannerInfo, key: *mut Node) -> Option<*mut Node> {
    // SAFETY: see the module.
    unsafe {
        Planning::with(&*owner, |planning| {
            let plan = planning
                .plans
                .iter()
                .find(|plan| plan.0 == owner && pg_sys::equal(plan.1.cast(), key.cast()));
            plan.map(|plan| copy(plan.2))
        })
    }
}

/// Whether `expression` is what [`plan_once`] gave.
pub unsafe fn is_result(root: &PlannerInfo, expression: *mut Node) -> bool {
    // SAFETY: see the module.
    unsafe {
        Planning::with(root, |planning| {
            planning.plans.iter().any(|plan| pg_sys::equal(plan.2.cast(), expression.cast()))
        })
    }
}

/// Plans the uncorrelated subqueries in what `make` gives as InitPlans of `owner`, once for each `key`.
pub unsafe fn plan_once(
    owner: *mut PlannerInfo,
    key: *mut Node,
    make: impl FnOnce() -> *mut Node,
) -> *mut Node {
    // SAFETY: see the module. `owner` may be in the middle of planning another subquery, whose
    // parameters it is gathering: those are set aside meanwhile.
    unsafe {
        find(owner, key).unwrap_or_else(|| {
            let key = copy(key);
            let is_circular = Planning::with(&*owner, |planning| {
                let is_circular =
                    planning.under_way.iter().any(|&outer| pg_sys::equal(outer.cast(), key.cast()));
                planning.under_way.push(key);
                is_circular
            });
            if is_circular {
                super::no_corpus(
                    "Reading the corpus needs this very score, as in a row security policy.",
                );
            }
            let expression = make();
            let gathered = std::mem::replace(&mut (*owner).plan_params, null_mut());
            let result = SS_process_sublinks(owner, expression, false);
            (*owner).plan_params = gathered;
            Planning::with(&*owner, |planning| planning.under_way.pop());
            Planning::with(&*owner, |planning| planning.plans.push((owner, key, copy(result))));
            result
        })
    }
}

/// The outermost query, whose InitPlans all the others can read.
pub unsafe fn outermost(root: *mut PlannerInfo) -> *mut PlannerInfo {
    let parent = |&root: &*mut PlannerInfo| {
        // SAFETY: see the module.
        Some(unsafe { (*root).parent_root }).filter(|parent| !parent.is_null())
    };
    std::iter::successors(Some(root), parent).last().unwrap_or(root)
}

/// `(query)`, with the statement told what it learnt too early to know of it.
pub unsafe fn add_subquery(root: &PlannerInfo, query: &mut Query) -> *mut Node {
    // SAFETY: see the module.
    unsafe {
        let statement = &mut *root.glob;
        statement.dependsOnRole = true;
        // The letters of the three levels are not in their order.
        let hazard = pg_sys::max_parallel_hazard(query);
        if hazard as u8 == pg_sys::PROPARALLEL_UNSAFE
            || statement.maxParallelHazard as u8 == pg_sys::PROPARALLEL_SAFE
        {
            statement.maxParallelHazard = hazard;
        }
        statement.parallelModeOK &= hazard as u8 != pg_sys::PROPARALLEL_UNSAFE;
        statement.parallelModeNeeded &= statement.parallelModeOK;
    }
    scalar_subquery(query)
}
