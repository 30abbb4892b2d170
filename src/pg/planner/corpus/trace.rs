//! Follows a document back to the rows that are its corpus.
//!
//! A scope is the queries around an expression, outermost first.

use itertools::Itertools;
use pgrx::pg_sys::{self, CmdType, Oid, RTEKind};

use super::super::schema::Schema;
use super::super::variation::{is_subplan, plan_parameter, spans_rows};
use super::{Lost, marker, shared};
use crate::pg::sys::catalog::is_built_in;
use crate::pg::sys::expression::{FuncExpr, Node, PlaceHolderVar, SubLink, Tree, Var};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::handle::{List, list};
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::{Cte, Entry, Query};
use crate::pg::sys::relation::Relation;
use crate::pg::sys::walk::{all, any, replace, walk};

pub const CORRELATED: Lost =
    "The document comes from rows that depend on another part of the query.";
pub const VOLATILE: Lost = "The document comes from something volatile.";

/// Writing a subquery's columns into an expression that repeats them can multiply its size at each
/// level. Past this many nodes, they are computed in a stage of their own.
const LARGE_EXPRESSION: usize = 1000;

pub struct Corpus {
    pub source: Source,
    /// Select lists over range table entry 1. The first reads the source, each other one reads the
    /// list before it, and the last is the document alone. Mostly there is just one.
    pub stages: Vec<List<Node>>,
}

pub enum Source {
    /// A table or a view, with its partitions and children if `inherit`.
    Relation { id: Oid, inherit: bool },
    /// Any other item of the FROM list of the last query of `scope`.
    Item { entry: Entry, scope: Vec<Query> },
}

/// The query `up` levels above the last one, and its own scope.
pub fn enclosing(scope: &[Query], up: u32) -> Result<(Query, &[Query]), Lost> {
    let level = scope.len().checked_sub(1 + up as usize).ok_or(CORRELATED)?;
    Ok((scope[level], &scope[..=level]))
}

pub fn scope_of(root: Root) -> Vec<Query> {
    let mut scope: Vec<Query> = root.levels().map(Root::parse).collect();
    scope.reverse();
    scope
}

/// The corpus of `doc`, an expression of the query of `root`.
pub fn trace(root: Root, schema: Schema, doc: Node) -> Result<Corpus, Lost> {
    let mut scope = scope_of(root);
    let (mut values, mut stages) = (list([doc]), Vec::new());
    let source = loop {
        values = see_through(schema, values, &scope);
        check_are_row_expressions(root, values)?;
        let places =
            all::<Var>(values).into_iter().map(|column| (column.varno(), column.varlevelsup()));
        let (number, up) =
            places.dedup().exactly_one().map_err(|mut places| match places.next() {
                None => "The document is a constant or a variable, not a column.",
                Some(_) => "The document joins columns of several tables.",
            })?;
        values = renumbered(values, |column| column);
        let (query, around) = enclosing(&scope, up)?;
        let entry = query.rtable().numbered(number).ok_or(CORRELATED)?;
        if entry.rtekind() == RTEKind::RTE_RELATION {
            break table(query, number, entry)?;
        }
        let inner = query_of(entry, around)?;
        let Some(((inner, outer), outputs)) =
            inner.and_then(|inner| Some((inner, outputs_for(inner.0, values)?)))
        else {
            break match entry.view() {
                Some(view) => Source::Relation { id: view.relid(), inherit: true },
                None => Source::Item { entry, scope: around.to_vec() },
            };
        };
        values = in_terms_of(&outputs, values, &mut stages);
        scope = [outer, &[inner]].concat();
    };
    stages.push(values);
    stages.reverse();
    Ok(Corpus { source, stages })
}

/// A copy whose columns are those of entry 1, each with the number that `new` gives for its own.
fn renumbered(values: List<Node>, new: impl Fn(i16) -> i16) -> List<Node> {
    replace(values, |node| Some(node.as_column(1, new(node.cast::<Var>()?.varattno()))))
}

/// A copy without what only stands for another expression: join aliases, grouping columns,
/// placeholders, and our own markers.
pub fn see_through<T: Tree>(schema: Schema, values: T, scope: &[Query]) -> T {
    check_depth();
    let meaning_of_column = |column: Var| {
        let (query, _) = enclosing(scope, column.varlevelsup()).ok()?;
        let entry = query.rtable().numbered(column.varno())?;
        let meanings = match entry.rtekind() {
            RTEKind::RTE_JOIN => entry.joinaliasvars(),
            #[cfg(feature = "pg18")]
            RTEKind::RTE_GROUP => entry.groupexprs(),
            _ => return None,
        };
        Some(meanings.numbered(column.varattno())?.moved_in(column.varlevelsup() as i32))
    };
    replace(values, |node| {
        let meaning = node.cast().map(PlaceHolderVar::phexpr);
        #[cfg(feature = "pg18")]
        let meaning =
            meaning.or_else(|| node.cast().map(crate::pg::sys::expression::ReturningExpr::retexpr));
        let meaning = meaning
            .or_else(|| meaning_of_column(node.cast()?))
            .or_else(|| marker::unmarked(schema, node));
        meaning.map(|meaning| see_through(schema, meaning, scope))
    })
}

fn check_are_row_expressions(root: Root, values: List<Node>) -> Result<(), Lost> {
    let is_subquery = |node: Node, _| {
        node.is::<SubLink>()
            || is_subplan(node)
            || plan_parameter(node).is_some_and(|param| !shared::may_reuse(root, param))
    };
    if spans_rows(values) {
        Err(
            "The document is made by an aggregate, a window or a set function outside FROM: move that into a subquery in FROM.",
        )
    } else if any(values, is_subquery) {
        Err("The document is made by a subquery outside FROM.")
    } else if values.is_volatile() {
        Err(VOLATILE)
    } else {
        Ok(())
    }
}

/// The query behind an item of FROM, and the scope around that. `None` if the item's own rows are
/// the corpus.
pub fn query_of(entry: Entry, scope: &[Query]) -> Result<Option<(Query, &[Query])>, Lost> {
    let is_built_in =
        |call: Node| call.cast::<FuncExpr>().is_some_and(|call| is_built_in(call.funcid()));
    match (entry.rtekind(), entry.subquery()) {
        (RTEKind::RTE_SUBQUERY, _) if entry.security_barrier() => Ok(None),
        (RTEKind::RTE_SUBQUERY, Some(query)) => Ok(Some((query, scope))),
        (RTEKind::RTE_CTE, _) if !entry.self_reference() => {
            cte_of(entry, entry.ctelevelsup(), scope)
                .map(|(cte, scope)| Some((cte.ctequery(), scope)))
        }
        (RTEKind::RTE_VALUES | RTEKind::RTE_TABLEFUNC, _) => Ok(None),
        (RTEKind::RTE_FUNCTION, _)
            if entry.functions().iter().all(|item| is_built_in(item.funcexpr())) =>
        {
            Ok(None)
        }
        (RTEKind::RTE_FUNCTION, _) => {
            Err("The document comes from a function in FROM that is not built in.")
        }
        _ => Err("The document comes from rows that cannot be read a second time."),
    }
}

/// The columns of `query` that `values` read, by number, unless `query` itself makes the rows.
pub fn outputs_for(query: Query, values: List<Node>) -> Option<Vec<(i16, Node)>> {
    let targets = match query.commandType() {
        CmdType::CMD_SELECT => query.targetList(),
        _ => query.returningList(),
    };
    let output = |number| {
        let expression = targets.iter().find(|target| target.resno() == number)?.expr();
        (query.setOperations().is_none() && !spans_rows(expression)).then_some((number, expression))
    };
    all::<Var>(values).into_iter().map(Var::varattno).unique().map(output).collect()
}

/// `values` with the `outputs` written in. If that is too large, the outputs alone, after `values`
/// have been made a stage that reads them.
fn in_terms_of(
    outputs: &[(i16, Node)],
    values: List<Node>,
    stages: &mut Vec<List<Node>>,
) -> List<Node> {
    let place = |number| {
        outputs.iter().position(|output| output.0 == number).expect("each column has its output")
    };
    let size = |&(_, output): &(i16, Node)| {
        let mut nodes = 0;
        walk(output, |_, _| {
            nodes += 1;
            true
        });
        nodes
    };
    let (sizes, columns): (Vec<usize>, _) =
        (outputs.iter().map(size).collect(), all::<Var>(values));
    let written_in: usize = columns.iter().map(|column| sizes[place(column.varattno())] - 1).sum();
    let once_each: usize = sizes.iter().map(|size| size - 1).sum();
    if written_in > LARGE_EXPRESSION.max(once_each) {
        stages.push(renumbered(values, |number| place(number) as i16 + 1));
        return outputs.iter().map(|&(_, output)| output).collect();
    }
    replace(values, |node| Some(outputs[place(node.cast::<Var>()?.varattno())].1))
}

/// Whether a table's entry stands for its partitions or children too. An extension that expands a
/// table by itself, as TimescaleDB does, clears `inh` and claims the entry with a `ctename`, which
/// PostgreSQL never gives a table.
pub fn has_parts(entry: Entry) -> bool {
    entry.inh() || entry.ctename().is_some()
}

fn table(query: Query, number: i32, entry: Entry) -> Result<Source, Lost> {
    // Writing to a view puts its table in its place, so the view's own rows are out of sight.
    let is_written_barrier = |entry: Entry| {
        entry.rtekind() == RTEKind::RTE_RELATION
            && entry.relkind() == pg_sys::RELKIND_VIEW
            && entry.rellockmode() == pg_sys::RowExclusiveLock as i32
            && Relation::with(entry.relid(), |view| view.is_barrier_view())
    };
    let is_excluded = entry.relkind() == pg_sys::RELKIND_COMPOSITE_TYPE;
    let is_target = query.resultRelation() == number || is_excluded;
    if is_target
        && entry.relkind() != pg_sys::RELKIND_VIEW
        && query.rtable().iter().any(is_written_barrier)
    {
        return Err("The document comes from a security_barrier view that is being written to.");
    }
    // INSERT has no ONLY, and its entry never says that it inherits.
    let inherit = has_parts(entry) || is_target && query.commandType() == CmdType::CMD_INSERT;
    Ok(Source::Relation { id: entry.relid(), inherit })
}

/// The CTE that `entry` names, `up` levels above the last query of `scope`; and its own scope.
pub fn cte_of(entry: Entry, up: u32, scope: &[Query]) -> Result<(Cte, &[Query]), Lost> {
    let ((query, scope), name) = (enclosing(scope, up)?, entry.ctename().ok_or(CORRELATED)?);
    let cte = query.cteList().iter().find(|cte| cte.ctename().as_c_str() == name.as_c_str());
    Ok((cte.ok_or(CORRELATED)?, scope))
}
