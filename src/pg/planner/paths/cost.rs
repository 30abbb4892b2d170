//! What a scan of the index costs, and how many rows meet a condition.

use pgrx::PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE;
use pgrx::pg_sys::Oid;

use super::super::corpus::has_parts;
use super::super::schema::{ALL_TERMS, SCORING_TERMS, Schema};
use super::super::wanted::Wanted;
use super::access::{self, Sight};
use super::conditions::{Search, operands};
use super::{is_ours, lineage};
use crate::error::Result;
use crate::pg::index::Index;
use crate::pg::sys::error::Report;
use crate::pg::sys::expression::{Node, Var};
use crate::pg::sys::handle::List;
use crate::pg::sys::paths::{self, Costs, Filter, IndexPath, Table};
use crate::pg::sys::planner::{self, Operands, Root};
use crate::pg::sys::settings;
use crate::pg::sys::walk::all;
use crate::query::Query;

/// For a term that the planner cannot see, as PostgreSQL assumes for full-text search.
const UNKNOWN_SELECTIVITY: f64 = 0.005;
/// For a term from another table's rows, as `@~` assumes in a join.
const JOIN_SELECTIVITY: f64 = 0.001;
/// For an index with another analyzer: more than any other plan costs.
const PROHIBITIVE: f64 = 1e30;
/// In units of `cpu_operator_cost`: to start a scan; to find the best rows, for each row of the
/// index; to list a row that matches; and to put one in order.
const OPENING: f64 = 400.0;
const PRUNING: f64 = 0.02;
const LISTING: f64 = 0.5;
const RANKING: f64 = 10.0;

pub fn estimate_cost(root: Root, path: IndexPath) -> Costs {
    let (schema, index) = (Schema::get(), path.indexinfo());
    let filters: List<Filter> = path.indexclauses().iter().map(|clause| clause.rinfo()).collect();
    let selectivity = root.selectivity(paths::with_predicate(index, filters), index.rel());
    let suits = |filter: Filter| {
        operands(schema, filter.clause()).is_none_or(|[_, condition]| {
            Wanted::of_condition(root, schema, condition).may_be_in_planned(index)
        })
    };
    // Only for an `@~` that a user has written does PostgreSQL offer such a scan by itself.
    if !access::may_scan(root, schema, index, index.rel().baserestrictinfo()) {
        Report::new(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for operator @~")
            .detail("It could tell of rows of the table that are hidden from you.")
            .hint("Write tfidf_contains(term, doc), or tfidf(term, doc) > 0.")
            .raise();
    }
    if !filters.iter().all(suits) {
        return Costs { startup: PROHIBITIVE, total: PROHIBITIVE, selectivity };
    }
    let rows = selectivity * index.rel().tuples();
    let (before, after) = match path.indexorderbys().is_empty() {
        true => (rows * LISTING, 0.0),
        false => (index.tuples() * PRUNING, rows * RANKING),
    };
    let startup = (OPENING + before) * settings::cpu_operator_cost();
    let total =
        startup + after * settings::cpu_operator_cost() + rows * settings::cpu_index_tuple_cost();
    Costs { startup, total, selectivity }
}

/// PostgreSQL has guessed that a third of the rows pass each of our filters. This gives the table,
/// its paths and its joins the estimates that the stand-in's filters have.
pub fn correct_estimates(root: Root, schema: Schema, table: Table, stand_in: Table) {
    let (guess, rows) = (
        table.rows(),
        paths::whole_rows(table.tuples() * root.selectivity(stand_in.baserestrictinfo(), table)),
    );
    stand_in.set_rows(rows);
    for path in table
        .pathlist()
        .iter()
        .chain(table.partial_pathlist().iter())
        .filter(|path| !path.is_parameterized())
    {
        path.set_rows(paths::whole_rows(path.rows() * rows / guess));
    }
    for whole in lineage(root, table) {
        whole.set_rows(paths::whole_rows(whole.rows() - guess + rows));
        let searches = whole
            .joininfo()
            .iter()
            .filter(|join| Search::recognize(schema, join.clause()).is_some());
        searches.for_each(|join| join.set_selectivity(JOIN_SELECTIVITY));
    }
}

/// The share of rows that meet `doc @~ condition`, from an index's document frequencies.
fn selectivity(root: Root, [doc, condition]: [Node; 2]) -> Option<f64> {
    let schema = Schema::get();
    let needs_all = schema.arguments_of(ALL_TERMS, condition).map(|[term, _]| (term, true));
    let (term, needs_all) = needs_all.or_else(|| {
        schema.arguments_of(SCORING_TERMS, condition).map(|[term, ..]| (term, false))
    })?;
    let term = planner::estimate_value(root, term);
    let (term, table) =
        (term.constant_text()?, root.table(all::<Var>(doc).first()?.varno() as u32)?);
    let wanted = Wanted::of_condition(root, schema, condition);
    let index = table.indexlist().iter().find(|&index| {
        is_ours(index)
            && !has_parts(root.entry_of(table))
            && (index.indpred().is_empty() || index.predOK())
            && index.is_on(doc)
            && wanted.may_be_in_planned(index)
    })?;
    let shares = (access::sight(root, table) == Sight::AllRows)
        .then(|| Index::with(index.indexoid(), |index| shares(index, term)))?;
    Some(if needs_all {
        share_with_all(shares)
    } else {
        1.0 - shares.iter().map(|share| 1.0 - share).product::<f64>()
    })
}

/// The share of the index's rows that has each term of `text`.
fn shares(index: Index, text: &str) -> Vec<f64> {
    let query = Query::new(Some(&index.required_analyzer()), text);
    let (entries, statistics) = index.estimate(&query.keys());
    statistics.doc_freqs.iter().map(|&df| (df as f64 / entries.max(1) as f64).min(1.0)).collect()
}

/// Words asked for together tend to occur together, so each after the rarest counts half as much.
fn share_with_all(mut shares: Vec<f64>) -> f64 {
    shares.sort_by(f64::total_cmp);
    shares.into_iter().rev().reduce(|commoner, share| share * commoner.sqrt()).unwrap_or(0.0)
}

sql_functions!(
    fn tfidf_internal_selectivity(
        root: Root,
        _operator: Option<Oid>,
        operands: Operands,
        _table: Option<i32>,
    ) -> Result<f64> {
        Ok(operands
            .0
            .to_array()
            .and_then(|operands| selectivity(root, operands))
            .unwrap_or(UNKNOWN_SELECTIVITY))
    }
);
