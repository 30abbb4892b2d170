//! How often an expression's value can change while its statement runs.

use pgrx::pg_sys::{NodeTag, ParamKind};

use crate::pg::sys::expression::{Aggref, GroupingFunc, Node, Param, PlaceHolderVar, Tree, Var};
use crate::pg::sys::query::Entry;
use crate::pg::sys::walk::{any, walk};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Variation {
    Never,
    /// Each time that its query is run again.
    ByRun,
    ByRow,
}

/// How many queries up a column, an aggregate or a placeholder belongs.
pub fn levels_up(node: Node) -> Option<u32> {
    #[cfg(feature = "pg18")]
    if let Some(returned) = node.cast::<crate::pg::sys::expression::ReturningExpr>() {
        return Some(returned.retlevelsup() as u32);
    }
    let column = node.cast().map(Var::varlevelsup);
    column
        .or_else(|| node.cast().map(Aggref::agglevelsup))
        .or_else(|| node.cast().map(GroupingFunc::agglevelsup))
        .or_else(|| node.cast().map(PlaceHolderVar::phlevelsup))
}

/// The parameter, if a node is one that the plan sets: from a subquery, or from an outer row.
pub fn plan_parameter(node: Node) -> Option<Param> {
    node.cast::<Param>().filter(|param| param.paramkind() == ParamKind::PARAM_EXEC)
}

pub fn is_subplan(node: Node) -> bool {
    matches!(node.tag(), NodeTag::T_SubPlan | NodeTag::T_AlternativeSubPlan)
}

/// What one node brings, when it is `depth` subqueries inside the expression.
fn of_node(node: Node, depth: u32) -> Variation {
    #[cfg(any(feature = "pg17", feature = "pg18"))]
    if node.tag() == NodeTag::T_MergeSupportFunc {
        return Variation::ByRow;
    }
    let reads_outer_recursion =
        |entry: Entry| entry.self_reference() && entry.ctelevelsup() >= depth;
    match levels_up(node) {
        Some(up) if up == depth => Variation::ByRow,
        Some(up) if up > depth => Variation::ByRun,
        _ if depth == 0 && node.tag() == NodeTag::T_WindowFunc => Variation::ByRow,
        _ if is_subplan(node) || plan_parameter(node).is_some() => Variation::ByRun,
        _ if node.cast().is_some_and(reads_outer_recursion) => Variation::ByRun,
        _ => Variation::Never,
    }
}

fn variation(expression: Node) -> Variation {
    if expression.is_volatile() || expression.returns_set() {
        return Variation::ByRow;
    }
    let mut most = Variation::Never;
    walk(expression, |node, depth| {
        most = most.max(of_node(node, depth));
        most < Variation::ByRow
    });
    most
}

/// Whether an expression has one value for the whole statement.
pub fn is_statement_constant(expression: Node) -> bool {
    variation(expression) == Variation::Never
}

/// Whether an expression can be computed before a scan of its query starts.
pub fn is_same_for_all_rows(expression: Node) -> bool {
    variation(expression) < Variation::ByRow
}

/// Whether some expressions take a value from several rows, or give several.
pub fn spans_rows(expressions: impl Tree) -> bool {
    use NodeTag::{T_Aggref, T_GroupingFunc, T_WindowFunc};
    expressions.returns_set()
        || any(expressions, |node, depth| {
            depth == 0 && matches!(node.tag(), T_Aggref | T_GroupingFunc | T_WindowFunc)
        })
}
