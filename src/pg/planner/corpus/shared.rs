//! One InitPlan for each reading of a corpus, however many calls need it.

use pgrx::pg_sys::{Oid, SubLinkType};

use super::super::variation::plan_parameter;
use super::super::wanted::init_plan_of;
use crate::pg::sys::catalog;
use crate::pg::sys::expression::{Node, Param, SubLink, Tree};
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::{Permission, Query};
use crate::pg::sys::walk::any;

/// What we keep while one statement is planned.
#[derive(Default)]
struct Plans {
    done: Vec<Planned>,
    /// What is being planned just now, outermost first.
    under_way: Vec<Node>,
}

struct Planned {
    /// The query that the InitPlan is attached to.
    owner: Root,
    subquery: Node,
    result: Node,
}

fn find(owner: Root, subquery: Node) -> Option<Node> {
    owner.with_state(|plans: &mut Plans| {
        let found =
            plans.done.iter().find(|plan| plan.owner == owner && plan.subquery.equals(subquery));
        found.map(|plan| plan.result.deep_copy())
    })
}

/// The result of an InitPlan of `owner` for `subquery`. If there is none yet, it is made from the
/// scalar subquery that `prepare` gives.
fn plan_once(owner: Root, subquery: Node, prepare: impl FnOnce() -> Node) -> Node {
    find(owner, subquery).unwrap_or_else(|| {
        owner.with_state(|plans: &mut Plans| {
            if plans.under_way.iter().any(|outer| outer.equals(subquery)) {
                super::no_corpus(
                    "Reading the corpus needs this very score, as in a row security policy.",
                )
                .raise();
            }
            plans.under_way.push(subquery);
        });
        let result = owner.plan_subqueries(prepare());
        owner.with_state(|plans: &mut Plans| {
            plans.under_way.pop();
            plans.done.push(Planned { owner, subquery, result: result.deep_copy() });
        });
        result
    })
}

/// A statement's constant of the query of `root`. If it has a subquery, it is made an InitPlan's
/// result, so that all who read it get one value.
pub fn evaluate_once(root: Root, setting: Node) -> Node {
    if !setting.has_sublink() {
        return setting;
    }
    plan_once(root, setting, || match setting.cast::<SubLink>() {
        Some(link) if link.subLinkType() == SubLinkType::EXPR_SUBLINK => setting,
        _ => Query::empty().selecting([setting.moved_in(1)]).as_scalar(),
    })
}

/// The outermost query can share an InitPlan with all, but cannot see those of an inner one.
fn owner_of(root: Root, query: Query) -> Root {
    if any(query, |node, _| plan_parameter(node).is_some()) { root } else { root.outermost() }
}

/// The model that `query` gives, if it has been planned where `root` can read it.
pub fn planned_model(root: Root, query: Query) -> Option<Node> {
    find(owner_of(root, query), query.into())
}

/// The model that `query` gives, which `prepare` makes ready for planning.
pub fn model(root: Root, query: Query, prepare: impl FnOnce(Query) -> Query) -> Node {
    plan_once(owner_of(root, query), query.into(), || {
        let query = prepare(query);
        root.glob().set_dependsOnRole(true);
        root.admit(query);
        query.as_scalar()
    })
}

/// Whether a corpus may be read through this parameter. It must be an InitPlan's result, and tell
/// of nothing that only a view's owner may read.
pub fn may_reuse(root: Root, param: Param) -> bool {
    let is_beyond_user = |permission: Permission| {
        let (table, columns) = (permission.relid(), permission.selected_columns());
        ![Oid::INVALID, catalog::current_user()].contains(&permission.checkAsUser())
            && columns.is_some_and(|columns| {
                !catalog::may_select_columns(table, &columns) || catalog::hides_rows(table)
            })
    };
    let reads_beyond_user = |subquery: Root| {
        any(subquery.parse(), |node, _| {
            node.cast().map(Query::permissions).unwrap_or_default().iter().any(is_beyond_user)
        })
    };
    let is_our_model = |plan: &Planned| plan.subquery.is::<Query>() && plan.result.equals(param);
    init_plan_of(root, param).is_some_and(|plan| {
        // The subqueries and CTEs that it reads were planned before it.
        let mut earlier = (1..=plan.plan_id()).filter_map(|id| root.glob().subroots().numbered(id));
        root.with_state(|plans: &mut Plans| plans.done.iter().any(is_our_model))
            || !earlier.any(reads_beyond_user)
    })
}
