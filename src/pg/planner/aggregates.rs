//! Answers `SELECT tfidf_agg(doc) FROM t` and `tfidf_doc_freq` from indexes.
//!
//! When PostgreSQL has made the paths that aggregate a whole table, we add one that reads no row. The
//! table stays in the range table, so its privileges are checked and it is locked as before.
//!
//! That path gives the whole model, unless the subquery is itself an argument of one of our
//! functions. `mark_deferrable` has then said so, before the subquery was planned.

use pgrx::pg_sys::{RTEKind, SubLinkType, TEXTOID};

use super::corpus::has_parts;
use super::family::{Family, Purpose};
use super::schema::{COUNT_ALL, COUNT_DOCS, DEFERRABLE, DOCS_WITH, INDEXED_MODEL, Schema, seal};
use super::variation::{is_same_for_all_rows, is_subplan};
use super::wanted::Wanted;
use crate::pg::sys::catalog;
use crate::pg::sys::expression::{self, Aggref, FuncExpr, Node, SubLink, Tree, Var};
use crate::pg::sys::handle::list;
use crate::pg::sys::paths::Table;
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::Query;
use crate::pg::sys::walk::{all, any, replace};

/// Whether a query gives one row of aggregates, which nothing sorts or compares.
fn only_aggregates(query: Query) -> bool {
    query.hasAggs()
        && query.groupClause().is_empty()
        && query.groupingSets().is_empty()
        && query.havingQual().is_none()
        && query.sortClause().is_empty()
        && query.distinctClause().is_empty()
        && !query.hasWindowFuncs()
        && !query.hasTargetSRFs()
}

/// A call of one of our functions with each `(SELECT tfidf_agg(…) …)` among its arguments marked,
/// if it has any.
pub fn mark_deferrable(call: FuncExpr) -> Option<Node> {
    let marked = |argument: Node| {
        let link = argument
            .cast::<SubLink>()
            .filter(|link| link.subLinkType() == SubLinkType::EXPR_SUBLINK)?;
        let query = link.subselect().cast::<Query>().filter(|&query| only_aggregates(query))?;
        let ([target], schema) = (query.targetList().to_array()?, Schema::get());
        schema.aggregated(COUNT_ALL, target.expr()).filter(|_| schema.has(DEFERRABLE))?;
        let query = query.deep_copy();
        let count = query.targetList().nth(0)?;
        count.set_expr(schema.call(DEFERRABLE, [count.expr(), seal()]));
        Some(query.as_scalar())
    };
    let arguments: Vec<_> =
        call.args().iter().map(|given| marked(given).unwrap_or(given)).collect();
    (!call.args().iter().eq(arguments.iter().copied())).then(|| {
        let call = call.deep_copy();
        call.set_args(list(arguments));
        call.into()
    })
}

/// For the paths that make `result` by aggregating the rows of `table`.
pub fn add_path(root: Root, table: Table, result: Table) {
    let reads_every_row = || {
        let entry = root.entry_of(table);
        entry.rtekind() == RTEKind::RTE_RELATION
            && entry.tablesample().is_none()
            && table.baserestrictinfo().is_empty()
    };
    let columns = result.reltarget().exprs();
    let may_be_ours = || {
        let calls = all::<Aggref>(columns);
        !calls.is_empty() && !calls.iter().any(|call| catalog::is_built_in(call.aggfnoid()))
    };
    // A set operation may want the row sorted.
    if !(only_aggregates(root.parse())
        && root.query_pathkeys().is_empty()
        && table.is_base()
        && reads_every_row()
        && may_be_ours())
    {
        return;
    }
    let Some(schema) = Schema::find_own().filter(|schema| schema.has(INDEXED_MODEL)) else {
        return;
    };
    let answers = replace(columns, |node| {
        let (count, is_deferrable) =
            schema.arguments_of(DEFERRABLE, node).map_or((node, false), |[count, _]| (count, true));
        answer(root, schema, table, count.cast()?, is_deferrable)
    });
    if all::<Aggref>(answers).is_empty() {
        result.add_path(result.one_row(root, answers));
    }
}

/// What gives the value of an aggregate over all of `table`, if it is ours and has its indexes.
fn answer(
    root: Root,
    schema: Schema,
    table: Table,
    call: Aggref,
    is_deferrable: bool,
) -> Option<Node> {
    if !call.aggorder().is_empty() || !call.aggdistinct().is_empty() || call.aggfilter().is_some() {
        return None;
    }
    let (term, arguments) = match schema.aggregated(COUNT_DOCS, call.into()) {
        Some(mut arguments) => (Some(arguments.remove(0)), arguments),
        None => (None, schema.aggregated(COUNT_ALL, call.into())?),
    };
    let analyzer = arguments.get(1).copied().unwrap_or_else(|| expression::null(TEXTOID));
    let is_fixed =
        |setting: Node| is_same_for_all_rows(setting) && !any(setting, |node, _| is_subplan(node));
    if !term.into_iter().chain([analyzer]).all(is_fixed) {
        return None;
    }
    let entry = root.entry_of(table);
    let family = Family::find(&Purpose {
        root,
        table: entry.relid(),
        inherit: has_parts(entry),
        doc: replace(arguments[0], |node| Some(node.as_column(1, node.cast::<Var>()?.varattno()))),
        analyzer: Wanted::of_analyzer(analyzer),
        needs_model: term.is_none(),
    })?;
    let is_deferred = expression::flag(is_deferrable && !family.has_temporary);
    Some(match term {
        Some(term) => schema.call(DOCS_WITH, [term, analyzer, family.indexes(), seal()]),
        None => schema.call(INDEXED_MODEL, [analyzer, family.indexes(), is_deferred, seal()]),
    })
}
