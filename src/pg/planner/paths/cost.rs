//! What a scan of the index costs, and how many rows meet a condition.

use pgrx::PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE;
use pgrx::pg_sys::Oid;

use super::super::corpus::has_parts;
use super::super::schema::{ALL_TERMS, SCORING_TERMS, Schema};
use super::super::wanted::Wanted;
use super::access::{self, Sight};
use super::conditions::{Search, Translator, operands};
use super::{is_ours, lineage};
use crate::error::Result;
use crate::pg::index::Index;
use crate::pg::searches;
use crate::pg::sys::error::Report;
use crate::pg::sys::expression::{Node, Var};
use crate::pg::sys::handle::List;
use crate::pg::sys::paths::{
    self, BitmapHeapPath, Costs, Filter, IndexPath, Path, PlannedIndex, Table,
};
use crate::pg::sys::planner::{self, Operands, Root};
use crate::pg::sys::settings;
use crate::pg::sys::walk::all;
use crate::query::Query;
use crate::query::search::{self, Use};

/// For a term that the planner cannot see, as PostgreSQL assumes for full-text search.
const UNKNOWN_SELECTIVITY: f64 = 0.005;
const STOP_WORD_SELECTIVITY: f64 = 0.2;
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
/// Finding this many rows of a bitmap in the index takes as long as ranking one and fetching it.
const ROWS_MAPPED_PER_FETCH: f64 = 4.0;
/// The rows to prepare for, where the query does not say, and the most: a scan that goes on asks for more.
const SOME_ROWS: f64 = 16.0;
const MANY_ROWS: f64 = 65_536.0;
/// Analysing this many terms takes as long as starting our scan node.
const FEW_TERMS: f64 = 4000.0;
/// What PostgreSQL assumes of a filter on a score.
const SCORED_PER_KEPT: f64 = 3.0;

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
    let startup = (OPENING + rows * LISTING) * settings::cpu_operator_cost();
    Costs { startup, total: startup + rows * settings::cpu_index_tuple_cost(), selectivity }
}

/// When a search turns to the bitmap of the table's other indexes.
pub enum Narrowing {
    AtOnce,
    /// When this many rows have failed, which has cost about as much.
    After(u64),
    Never,
}

/// What a search by our scan node will take.
pub struct Estimate {
    /// Before the first row, and in all.
    pub costs: [f64; 2],
    /// How far it is likely to be read, with room for ties and for rows that it cannot see.
    pub expected_rows: f64,
    pub expected_entries: f64,
    pub narrowing: Narrowing,
}

impl Estimate {
    /// The index applies the `narrowing` filters, in whole or in part, and the node the `untested`.
    pub fn of(
        root: Root,
        schema: Schema,
        index: PlannedIndex,
        [narrowing, untested]: [List<Filter>; 2],
        bitmap: Option<Path>,
        (is_ordered, needs_heap): (bool, bool),
    ) -> Self {
        let (table, operator) = (index.rel(), settings::cpu_operator_cost());
        let translated = Translator::new(root, schema, &[index]).filters(narrowing);
        let offered = (table.tuples() * root.selectivity(translated, table)).max(table.rows());
        let wanted = if root.limit_tuples() > 0.0 { root.limit_tuples() } else { SOME_ROWS };
        // A partition gives only its share of the rows, though not evenly.
        let whole = lineage(root, table).last().unwrap_or(table);
        let portion = (2.0 * table.rows() / whole.rows()).min(1.0);
        let room = |rows: f64| (rows * portion * 1.2 + 2.0).min(MANY_ROWS);
        let read = if is_ordered && root.tuple_fraction() > 0.0 {
            (wanted * portion / table.rows()).min(1.0)
        } else {
            1.0
        };

        let (bitmap_cost, share) = bitmap
            .and_then(|path| path.node().cast())
            .map_or((0.0, 1.0), |scan: BitmapHeapPath| scan.bitmapqual().bitmap_estimate());
        let patience = share * table.tuples() / ROWS_MAPPED_PER_FETCH;
        let narrowing = match bitmap {
            Some(_) if offered * read * (1.0 - share) > patience => Narrowing::AtOnce,
            Some(_) if is_ordered => Narrowing::After(patience.ceil() as u64 + 1),
            _ => Narrowing::Never,
        };
        let (bitmap_cost, offered) = match narrowing {
            Narrowing::AtOnce => (bitmap_cost, (offered * share).max(table.rows())),
            _ => (0.0, offered),
        };
        let (before, each) =
            if is_ordered { (index.tuples() * PRUNING, RANKING) } else { (offered * LISTING, 0.0) };
        let startup = (OPENING + before) * operator + bitmap_cost;
        let pages = if needs_heap { table.pages_cost(root, offered, !is_ordered) } else { 0.0 };
        // A score in a filter costs nothing more.
        let filters = untested
            .iter()
            .map(|filter| root.cost_of(filter.clause()).min(RANKING * operator))
            .sum::<f64>();
        let total =
            startup + pages + offered * (each * operator + settings::cpu_tuple_cost() + filters);
        Self {
            costs: [startup, total],
            expected_rows: room(wanted),
            expected_entries: room(wanted * offered / table.rows()),
            narrowing,
        }
    }
}

/// Whether a scan has so much text to score that the index may do it sooner.
pub fn scoring_is_worthwhile(table: Table, index: PlannedIndex) -> bool {
    let mean_length = Index::with(index.indexoid(), |index| {
        let info = index.view().info();
        info.total_length as f64 / info.docs.max(1) as f64
    });
    table.tuples().min(table.rows() * SCORED_PER_KEPT) * (mean_length + 1.0) > FEW_TERMS
}

/// PostgreSQL has guessed that a third of the rows pass each of our filters. This gives the table,
/// its paths and its joins the estimates that the stand-in's filters have.
pub fn correct_estimates(root: Root, schema: Schema, table: Table, stand_in: Table) {
    let (guess, rows) = (table.rows(), stand_in.rows());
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
    let (value, table) =
        (term.constant_bytes()?, root.table(all::<Var>(doc).first()?.varno() as u32)?);
    let wanted = Wanted::of_condition(root, schema, condition);
    let index = table.indexlist().iter().find(|&index| {
        is_ours(index)
            && !has_parts(root.entry_of(table))
            && (index.indpred().is_empty() || index.predOK())
            && index.is_on(doc)
            && wanted.may_be_in_planned(index)
    })?;
    (access::sight(root, table) == Sight::AllRows).then_some(())?;
    if schema.is_search(term) {
        let search = searches::search(value).ok()?;
        return Some(Index::with(index.indexoid(), |index| share_matching(index, &search)));
    }
    let shares = Index::with(index.indexoid(), |index| {
        shares(
            index,
            &Query::new(Some(&index.required_analyzer()), term.constant_text().unwrap_or_default())
                .keys(),
        )
    });
    Some(if needs_all { share_with_all(shares) } else { share_with_any(shares) })
}

/// The share of the index's rows that has each of `terms`.
fn shares(index: Index, terms: &[&[u8]]) -> Vec<f64> {
    let (entries, statistics) = index.estimate(terms);
    statistics.doc_freqs.iter().map(|&df| (df as f64 / entries.max(1) as f64).min(1.0)).collect()
}

/// Goes by the words as they were typed. One that no row has may be a prefix or a typo.
fn share_matching(index: Index, search: &search::Search) -> f64 {
    let uses = search.uses(|_| None);
    let shares = |wanted: Use| {
        let slots = || search.slots.iter().zip(&uses).filter(|it| *it.1 == wanted).map(|it| it.0);
        let terms: Vec<_> =
            slots().filter_map(|slot| slot.term.as_deref()).map(str::as_bytes).collect();
        let known = shares(index, &terms)
            .into_iter()
            .map(|it| if it > 0.0 { it } else { UNKNOWN_SELECTIVITY });
        known
            .chain(slots().filter(|slot| slot.term.is_none()).map(|_| STOP_WORD_SELECTIVITY))
            .collect()
    };
    match uses.contains(&Use::Required) {
        true => share_with_all(shares(Use::Required)),
        false if search.may_match_nothing() => 1.0 - share_with_any(shares(Use::Excluded)),
        false => share_with_any(shares(Use::Optional)),
    }
}

fn share_with_any(shares: Vec<f64>) -> f64 {
    1.0 - shares.iter().map(|share| 1.0 - share).product::<f64>()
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
