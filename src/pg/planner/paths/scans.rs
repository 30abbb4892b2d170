//! The paths that PostgreSQL cannot find by itself.
//!
//! - `ORDER BY tfidf(…) DESC`. It matches an index only to an ascending order by an operator, so we
//!   order a path by `doc <@~> request` and give it the query's own first sort key.
//! - Counting the rows that meet one condition. It makes an index-only scan only if the index can
//!   return the column, though this one never reads it. So the path claims that the index can.

use pgrx::pg_sys::{self, FLOAT8OID};

use super::super::schema::{RANKING, SCORE, Schema, seal};
use super::super::variation::is_same_for_all_rows;
use super::super::wanted::{Wanted, has_norm};
use super::conditions::operands;
use crate::pg::sys::expression::{self, Node, Tree};
use crate::pg::sys::paths::{self, Filter, PathKey, PlannedIndex, Table};
use crate::pg::sys::planner::Root;
use crate::pg::sys::{catalog, settings};

/// The rows to prepare for, where the query does not say.
const SOME_ROWS: f64 = 16.0;
/// The most to prepare for: a scan that goes on asks for more.
const MANY_ROWS: f64 = 65_536.0;

/// A query's first sort key, if that is a score of one table's rows, descending.
pub struct Ranking {
    key: PathKey,
    /// The arguments of each call that the key is known to equal.
    calls: Vec<[Node; 4]>,
}

impl Ranking {
    pub fn of(root: Root, schema: Schema, table: Table) -> Option<Self> {
        let key = root.query_pathkeys().nth(0)?;
        // Scores are all NULL or none is, so the place of NULLs does not matter.
        let operator =
            catalog::operator_in_family(key.pk_opfamily(), FLOAT8OID, FLOAT8OID, key.strategy()?);
        if catalog::function_of_operator(operator).to_u32() != pg_sys::F_FLOAT8GT {
            return None;
        }
        let can_rank = |&[term, _, model, weighting]: &[Node; 4]| {
            [term, model, weighting].into_iter().all(is_same_for_all_rows)
                && has_norm(weighting) != Some(true)
        };
        let calls = key
            .expressions_over(table)
            .into_iter()
            .filter_map(|call| schema.arguments_of(SCORE, call));
        Some(Self { key, calls: calls.filter(can_rank).collect() })
            .filter(|ranking| !ranking.calls.is_empty())
    }

    /// The operation that has `index` give rows in this order, if it may be able to.
    fn operation(&self, root: Root, schema: Schema, index: PlannedIndex) -> Option<Node> {
        let suits = |&&[_, doc, model, _]: &&[Node; 4]| {
            index.is_on(doc) && Wanted::of_model(root, schema, model).may_be_in_planned(index)
        };
        let [term, doc, model, weighting] = *self.calls.iter().find(suits)?;
        let expected = expression::bigint(expected_rows(root, schema, index.rel()) as i64);
        let request = schema.call(RANKING, [term, model, weighting, expected, seal()]);
        Some(expression::operation(schema.distance_operator(), doc, request))
    }
}

/// For an index of a stand-in.
pub fn add(root: Root, schema: Schema, index: PlannedIndex, ranking: Option<&Ranking>) {
    if !index.indpred().is_empty() && !index.predOK() {
        return;
    }
    let applies = |&filter: &Filter| {
        operands(schema, filter.clause()).is_some_and(|[doc, condition]| {
            paths::may_run_first(filter, index.rel())
                && index.is_on(doc)
                && is_same_for_all_rows(condition)
                && Wanted::of_condition(root, schema, condition).may_be_in_planned(index)
        })
    };
    let filters: Vec<_> = index.indrestrictinfo().iter().filter(applies).collect();
    if let Some(order) =
        ranking.and_then(|ranking| Some((ranking.operation(root, schema, index)?, ranking.key)))
    {
        index.rel().add_path(index.path(root, &filters, Some(order)));
    }
    if let [filter] = filters[..]
        && can_count(schema, index, filter)
    {
        index
            .rel()
            .add_path(index.private_copy().returning_its_column().path(root, &filters, None));
    }
}

/// Whether the query needs nothing of the table but how many rows pass `filter`.
fn can_count(schema: Schema, index: PlannedIndex, filter: Filter) -> bool {
    // The plan restates its condition over the index's column, and must find it there.
    let is_column = |[doc, _]: [Node; 2]| {
        !index.is_on_expression()
            || index.indextlist().nth(0).is_some_and(|column| column.expr().equals(doc))
    };
    settings::allows_index_only_scans()
        && index.rel().reltarget().exprs().is_empty()
        && index.indrestrictinfo().len() == 1
        && operands(schema, filter.clause()).is_some_and(is_column)
}

/// How far a ranked scan is likely to be read, with room for ties and for rows that it cannot see.
fn expected_rows(root: Root, schema: Schema, table: Table) -> f64 {
    let wanted = if root.limit_tuples() > 0.0 { root.limit_tuples() } else { SOME_ROWS };
    // The best rows are taken to pass all of our conditions.
    let others = table
        .baserestrictinfo()
        .iter()
        .filter(|filter| operands(schema, filter.clause()).is_none());
    (wanted / root.selectivity(others.collect(), table) * 1.2 + 2.0).min(MANY_ROWS)
}
