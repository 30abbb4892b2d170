//! The one kind of query that cannot take markers.
//!
//! Before 18, a query with grouping sets finds the copies of a grouping expression by comparing
//! them, after their subqueries are planned. No two planned subqueries are equal, so a copy with a
//! marker would miss the NULLs of a subtotal. Such a query's calls get their shared model at once,
//! which is sound only if they cannot have come from one of its subqueries, or from a query
//! around it.

use pgrx::pg_sys::{NodeTag, SubLinkType};

use super::super::variation::levels_up;
use crate::pg::sys::catalog::is_built_in;
use crate::pg::sys::expression::{FuncExpr, Node, SubLink, Tree};
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::Query;
use crate::pg::sys::walk::{any, walk};

/// Whether `call` is to get its model now. It is refused if it must and cannot.
pub fn must_answer_now(root: Root, call: FuncExpr) -> bool {
    let query = root.parse();
    if cfg!(feature = "pg18") || query.groupingSets().is_empty() || call.funcretset() {
        return false;
    }
    // A scalar subquery is never simplified under the state of the query around it.
    let may_lend_a_call = |link: SubLink| {
        link.subLinkType() != SubLinkType::EXPR_SUBLINK
            && any(link.subselect(), |node, _| may_be_ours(node))
    };
    // An outer query's placeholder or aggregate is simplified where it is read. The walk counts
    // this query as the first that it enters.
    let is_borrowed_call = |node: Node, depth| {
        depth == 1
            && levels_up(node).is_some_and(|up| up > 0)
            && any(node, |node, _| may_be_ours(node))
    };
    let is_certain = !any(query, |node, depth| {
        node.cast().is_some_and(may_lend_a_call) || is_borrowed_call(node, depth)
    });
    if !is_certain && repeats_a_grouping_call(query) {
        super::no_corpus(
            "Before PostgreSQL 18, a query that repeats a score of its grouping sets cannot also score \
             in IN or EXISTS, or read an outer query's score: compute the score in a subquery in FROM.",
        )
        .raise();
    }
    is_certain
}

/// Any function that is not built in may be one of ours, or be inlined to one.
fn may_be_ours(node: Node) -> bool {
    node.cast::<FuncExpr>().is_some_and(|call| !is_built_in(call.funcid()))
}

/// How many nodes pass `test`, outside aggregates, subqueries and placeholders. The last are
/// matched by their number.
fn count(tree: impl Tree, test: impl Fn(Node) -> bool) -> usize {
    let mut count = 0;
    walk(tree, |node, _| {
        count += usize::from(test(node));
        !matches!(
            node.tag(),
            NodeTag::T_Aggref
                | NodeTag::T_GroupingFunc
                | NodeTag::T_Query
                | NodeTag::T_PlaceHolderVar
        )
    });
    count
}

fn repeats_a_grouping_call(query: Query) -> bool {
    let is_grouped =
        |reference| query.groupClause().iter().any(|clause| clause.tleSortGroupRef() == reference);
    let grouped = query.targetList().iter().filter(|target| is_grouped(target.ressortgroupref()));
    grouped.map(|target| target.expr()).filter(|&key| count(key, may_be_ours) > 0).any(|key| {
        let is_key = |node: Node| node.equals(key);
        count(query.targetList(), is_key)
            + query.havingQual().map_or(0, |having| count(having, is_key))
            > 1
    })
}
