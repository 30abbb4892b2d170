//! What a scan of the index costs, and how many rows meet a condition.

use std::ptr::null_mut;

use pgrx::pg_guard;
use pgrx::pg_sys::{
    self, Cost, Datum, IndexClause, IndexPath, List, Node, OpExpr, PlannerInfo, RelOptInfo,
    RestrictInfo,
};

use super::super::nodes::{all, cast, constant_text, item, items, list};
use super::calls::{self, ALL_TERMS, SCORING_TERMS, Wanted};
use super::our_indexes;
use crate::analysis::Query;
use crate::pg::am::Index;

/// For a term that the planner cannot see, as PostgreSQL assumes for full-text search.
const UNKNOWN_SELECTIVITY: f64 = 0.005;
/// More than any other plan, even one that is switched off.
const PROHIBITIVE: Cost = 1e30;
/// In units of `cpu_operator_cost`: to start a scan; to find the best rows, for each row of the
/// index; to list a row that matches; and to put one in order.
const OPENING: f64 = 400.0;
const PRUNING: f64 = 0.02;
const LISTING: f64 = 0.5;
const RANKING: f64 = 10.0;

#[pg_guard]
#[expect(clippy::too_many_arguments, reason = "the signature is PostgreSQL's")]
pub unsafe extern "C-unwind" fn estimate_cost(
    root: *mut PlannerInfo,
    path: *mut IndexPath,
    _loops: f64,
    startup: *mut Cost,
    total: *mut Cost,
    selectivity: *mut f64,
    correlation: *mut f64,
    pages: *mut f64,
) {
    // SAFETY: these are the planner's arguments. Each clause of our index is `doc @~ condition`.
    unsafe {
        let index = (*path).indexinfo;
        let filters =
            list(items::<IndexClause>((*path).indexclauses).map(|clause| (*clause).rinfo));
        let (table, inner) = ((*index).rel, pg_sys::JoinType::JOIN_INNER);
        let all_filters = pg_sys::add_predicate_to_index_quals(index, filters);
        *selectivity = pg_sys::clauselist_selectivity(
            root,
            all_filters,
            (*table).relid as i32,
            inner,
            null_mut(),
        );
        let rows = *selectivity * (*table).tuples;
        let (before, after) = match (*path).indexorderbys.is_null() {
            true => (rows * LISTING, 0.0),
            false => ((*index).tuples * PRUNING, rows * RANKING),
        };
        *startup = (OPENING + before) * pg_sys::cpu_operator_cost;
        *total = *startup + after * pg_sys::cpu_operator_cost + rows * pg_sys::cpu_index_tuple_cost;
        (*correlation, *pages) = (0.0, 1.0);

        let suits = |filter| {
            condition_of(filter)
                .is_none_or(|found| Wanted::of_condition(&*root, found).may_be_in_planned(&*index))
        };
        if !items(filters).all(suits) {
            (*startup, *total) = (PROHIBITIVE, PROHIBITIVE);
        }
    }
}

/// The right side of a filter that is an operator's call.
unsafe fn condition_of(filter: *mut RestrictInfo) -> Option<*mut Node> {
    // SAFETY: see the module.
    unsafe { item(cast::<OpExpr>((*filter).clause.cast())?.args, 2) }
}

/// The share of the best-scoring rows that pass a table's filters. Ours are taken to pass them all.
pub unsafe fn selectivity_of_other_filters(root: &PlannerInfo, table: &RelOptInfo) -> f64 {
    // SAFETY: see the module.
    unsafe {
        let is_other = |&filter: &*mut RestrictInfo| {
            condition_of(filter).and_then(|found| term_of(found)).is_none()
        };
        let (others, root) = (
            list(items(table.baserestrictinfo).filter(is_other)),
            std::ptr::from_ref(root).cast_mut(),
        );
        pg_sys::clauselist_selectivity(root, others, 0, pg_sys::JoinType::JOIN_INNER, null_mut())
    }
}

/// A condition's text, and whether a document needs all of its terms.
unsafe fn term_of(condition: *mut Node) -> Option<(*mut Node, bool)> {
    // SAFETY: see the module.
    unsafe {
        let all = calls::arguments_of(condition, ALL_TERMS).map(|(_, [term, _])| (term, true));
        all.or_else(|| {
            calls::arguments_of(condition, SCORING_TERMS).map(|(_, [term, _, _])| (term, false))
        })
    }
}

/// The share of rows that meet `doc @~ condition`, from an index's document frequencies.
unsafe fn selectivity(root: *mut PlannerInfo, operands: *mut List) -> Option<f64> {
    // SAFETY: see the module. A column's number is that of a table with a place in the array.
    unsafe {
        // An estimate would tell of the rows that a policy hides.
        if (*root).qual_security_level > 0 {
            return None;
        }
        let (doc, condition) = (item(operands, 1)?, item(operands, 2)?);
        let (term, needs_all) = term_of(condition)?;
        let term = constant_text(pg_sys::estimate_expression_value(root, term))?;
        let number = all::<pg_sys::Var>(doc).first()?.varno;
        let table = (number < (*root).simple_rel_array_size)
            .then(|| *(*root).simple_rel_array.add(number as usize))?;
        let wanted = Wanted::of_condition(&*root, condition);
        let shares = our_indexes(table.as_ref()?).find_map(|planned| {
            let fits = (planned.indpred.is_null() || planned.predOK)
                && pg_sys::match_index_to_operand(doc, 0, planned);
            Index::with(planned.indexoid, |index| {
                (fits && wanted.may_be_in(index)).then(|| shares(index, term))
            })
        })?;
        Some(if needs_all {
            share_with_all(shares)
        } else {
            1.0 - shares.iter().map(|share| 1.0 - share).product::<f64>()
        })
    }
}

/// The share of the index's rows that has each term of `text`.
fn shares(index: Index, text: &str) -> Vec<f64> {
    let query = Query::new(Some(&index.required_analyzer()), text);
    let terms: Vec<_> = query.terms().map(|term| term.bytes()).collect();
    let (entries, statistics) = index.estimate(&terms);
    statistics.doc_freqs.iter().map(|&df| (df as f64 / entries.max(1) as f64).min(1.0)).collect()
}

/// Words asked for together tend to occur together, so each after the rarest counts half as much.
fn share_with_all(mut shares: Vec<f64>) -> f64 {
    shares.sort_by(f64::total_cmp);
    shares.into_iter().rev().reduce(|commoner, share| share * commoner.sqrt()).unwrap_or(0.0)
}

sql_function! {
    fn tfidf_internal_selectivity(call) {
        let pointer = |index| call.datum(index).unwrap_or(Datum::null());
        // SAFETY: the planner passes its state and the operator's operands.
        let estimate = unsafe { selectivity(pointer(0).cast_mut_ptr(), pointer(2).cast_mut_ptr()) };
        Ok(estimate.unwrap_or(UNKNOWN_SELECTIVITY))
    }
}
