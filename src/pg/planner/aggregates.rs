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
use super::included::is_fixed;
use super::schema::{COUNT_ALL, COUNT_DOCS, DEFERRABLE, DOCS_WITH, INDEXED_MODEL, Schema, seal};
use super::subsets;
use super::variation::is_same_for_all_rows;
use super::wanted::Wanted;
use crate::pg::sys::catalog;
use crate::pg::sys::expression::{self, Aggref, FuncExpr, Node, SubLink, Tree, Var};
use crate::pg::sys::handle::list;
use crate::pg::sys::paths::Table;
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::{Entry, Query, Reference};
use crate::pg::sys::relation::Relation;
use crate::pg::sys::walk::{all, replace};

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
pub fn mark_deferrable(root: Root, call: FuncExpr) -> Option<Node> {
    let marked = |argument: Node| {
        let link = argument
            .cast::<SubLink>()
            .filter(|link| link.subLinkType() == SubLinkType::EXPR_SUBLINK)?;
        let query = link.subselect().cast::<Query>().filter(|&query| only_aggregates(query))?;
        let ([target], schema) = (query.targetList().to_array()?, Schema::get());
        schema.aggregated(COUNT_ALL, target.expr()).filter(|_| schema.has(DEFERRABLE))?;
        let query = query.deep_copy();
        let count = query.targetList().nth(0)?;
        if let Some(query) = of_subset(root, schema, query, count.expr()) {
            return Some(query.as_scalar());
        }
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

/// The query that gives the model of `query` from indexes, if that counts some rows of one table.
/// It reads nothing of `root` but the statement's partitions, so that may be any query's.
fn of_subset(root: Root, schema: Schema, query: Query, count: Node) -> Option<Query> {
    let [item] = query.jointree().fromlist().to_array()?;
    let number = item.cast::<Reference>()?.rtindex();
    let entry = query.rtable().numbered(number).filter(|&entry| is_plain_table(entry))?;
    let (arguments, filter) = (schema.aggregated(COUNT_ALL, count)?, query.jointree().quals());
    // A filter that prunes partitions would be slowed by locking them all.
    let columns = filter
        .into_iter()
        .flat_map(all::<Var>)
        .filter(|column| column.varlevelsup() == 0)
        .map(Var::varattno);
    if filter.is_none() && entry.securityQuals().is_empty()
        || Relation::with(entry.relid(), |table| table.is_partitioned_by(columns))
    {
        return None;
    }
    let analyzer = arguments
        .get(1)
        .map_or_else(|| expression::null(TEXTOID), |analyzer| analyzer.simplified());
    let is_plain =
        takes_every_row(count.cast()?) && is_same_for_all_rows(analyzer) && !analyzer.has_sublink();
    let family = is_plain
        .then(|| family_of(root, entry, arguments[0], Wanted::of_analyzer(analyzer), true))??;
    let model =
        subsets::model(schema, query, number as u32, analyzer, &family, !family.has_temporary);
    Some(family.listed_in(model))
}

fn is_plain_table(entry: Entry) -> bool {
    entry.rtekind() == RTEKind::RTE_RELATION && entry.tablesample().is_none()
}

fn takes_every_row(call: Aggref) -> bool {
    call.aggorder().is_empty() && call.aggdistinct().is_empty() && call.aggfilter().is_none()
}

/// `doc` reads no table but that of `entry`, unless it is one of an outer query.
fn family_of(
    root: Root,
    entry: Entry,
    doc: Node,
    analyzer: Wanted,
    needs_model: bool,
) -> Option<Family> {
    let own_column = |node: Node| {
        Some(node.as_column(
            1,
            node.cast::<Var>().filter(|column| column.varlevelsup() == 0)?.varattno(),
        ))
    };
    let doc = replace(doc, own_column);
    Family::find(&Purpose {
        root,
        table: entry.relid(),
        inherit: has_parts(entry),
        doc,
        analyzer,
        needs_model,
    })
}

/// For the paths that make `result` by aggregating the rows of `table`.
pub fn add_path(root: Root, table: Table, result: Table) {
    let columns = result.reltarget().exprs();
    let may_be_ours = || {
        let calls = all::<Aggref>(columns);
        !calls.is_empty() && !calls.iter().any(|call| catalog::is_built_in(call.aggfnoid()))
    };
    // A set operation may want the row sorted.
    if !(only_aggregates(root.parse())
        && root.query_pathkeys().is_empty()
        && table.is_base()
        && is_plain_table(root.entry_of(table))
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
        let count = count.cast()?;
        subsets::passing(root, schema, table, count)
            .or_else(|| answer(root, schema, table, count, is_deferrable))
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
    if !takes_every_row(call) || !table.baserestrictinfo().is_empty() {
        return None;
    }
    let (term, arguments) = match schema.aggregated(COUNT_DOCS, call.into()) {
        Some(mut arguments) => (Some(arguments.remove(0)), arguments),
        None => (None, schema.aggregated(COUNT_ALL, call.into())?),
    };
    let analyzer = arguments.get(1).copied().unwrap_or_else(|| expression::null(TEXTOID));
    if !term.into_iter().chain([analyzer]).all(is_fixed) {
        return None;
    }
    let wanted = Wanted::of_term(root, schema, [term.unwrap_or(analyzer), analyzer]);
    let family = family_of(root, root.entry_of(table), arguments[0], wanted, term.is_none())?;
    let is_deferred = expression::flag(is_deferrable && !family.has_temporary);
    Some(match term {
        Some(term) => schema.call(DOCS_WITH, [term, analyzer, family.indexes(), seal()]),
        None => schema.call(
            INDEXED_MODEL,
            [analyzer, family.indexes(), is_deferred, expression::bytes(&[]), seal()],
        ),
    })
}
