//! A call's model from indexes, in place of an aggregate over its corpus.
//!
//! That needs a whole, matching index on every table of the corpus, and no row security. The
//! subquery that names the indexes reads no table, but lists them all: so the executor checks the
//! user's privileges as it would for the aggregate, and a cached plan locks and depends on each.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, Node, Oid, PlannerInfo, Query};

use super::super::nodes::{any, copy, levels_up, make, seal, select};
use super::super::shared;
use super::super::statistics::{Need, is_fixed};
use super::super::trace::{Source, is_planned_subquery};
use super::calls::{STATISTICS, Wanted};
use super::coverage;
use crate::pg::am::{self, Index};

/// `None` if the corpus must be counted. `reading` selects from it, and is used up otherwise.
pub unsafe fn model(
    need: &Need,
    root: *mut PlannerInfo,
    reading: &mut Query,
    shares: bool,
) -> Option<*mut Node> {
    // SAFETY: see the module. The arguments are copied before they move to another level.
    unsafe {
        let [term, weighting] = need.scoring_without_norm()?;
        let settings = [term, need.analyzer, weighting];
        // Two copies of such an argument might disagree, or cannot both be planned.
        let is_unique = |setting| {
            pg_sys::contain_volatile_functions(setting) || pg_sys::expression_returns_set(setting)
        };
        if settings.into_iter().any(is_unique) {
            return None;
        }
        let indexes = name_indexes(need, reading)?;
        (*reading.jointree).fromlist = null_mut();
        let call = |[term, analyzer, weighting]: [*mut Node; 3], indexes, by_row| {
            let by_row = pg_sys::makeBoolConst(by_row, false);
            need.schema.call(STATISTICS, &[term, analyzer, weighting, indexes, by_row, seal()])
        };
        let mut plan = |column, owner| {
            select(reading, column);
            let key = std::ptr::from_mut(reading).cast();
            let mut subquery = || shared::add_subquery(&*root, reading);
            if shares {
                return shared::plan_once(owner, key, subquery);
            }
            (*(*root).parse).hasSubLinks = true;
            subquery()
        };

        // An InitPlan, run again only when an outer row changes the term, if the term allows one.
        let is_outer = |setting| !any(setting, |node, _| varies_here(node));
        let is_local = |setting| any(setting, |node, _| is_planned_subquery(node));
        let is_fixed = |setting| is_fixed(&*root, setting);
        if settings.into_iter().all(|setting| is_fixed(setting) || is_outer(setting)) {
            let is_global =
                settings.into_iter().all(|setting| is_fixed(setting) && !is_local(setting));
            let inner = settings.map(|setting| {
                let setting = copy(setting);
                pg_sys::IncrementVarSublevelsUp(setting, 1, 0);
                setting
            });
            return Some(plan(
                call(inner, indexes, false),
                if is_global { shared::outermost(root) } else { root },
            ));
        }
        let indexes = plan(indexes, shared::outermost(root));
        let statement = &mut *(*root).glob;
        if statement.maxParallelHazard as u8 == pg_sys::PROPARALLEL_SAFE {
            statement.maxParallelHazard = pg_sys::PROPARALLEL_RESTRICTED as _;
        }
        Some(call(settings.map(|setting| copy(setting)), indexes, true))
    }
}

/// Whether a node may change from one row of this query to the next.
unsafe fn varies_here(node: *mut Node) -> bool {
    use pg_sys::NodeTag::{T_SubLink, T_SubPlan, T_WindowFunc};
    // SAFETY: see the module.
    unsafe {
        levels_up(node) == Some(0) || matches!((*node).type_, T_SubLink | T_SubPlan | T_WindowFunc)
    }
}

/// The covering indexes, as a constant. Their tables are added to the range table of `reading`.
unsafe fn name_indexes(need: &Need, reading: &mut Query) -> Option<*mut Node> {
    let Source::Relation { id: parent, inherit } = need.corpus.source else {
        return None;
    };
    // SAFETY: see the module.
    unsafe {
        let wanted = Wanted::of_analyzer(need.analyzer);
        let is_whole = |index: Index| pg_sys::RelationGetIndexPredicate(index.as_ptr()).is_null();
        let tables = coverage::tables(parent, inherit);
        let index = |&table| {
            coverage::index_on(table, parent, need.corpus.doc, &wanted, is_whole).map(Datum::from)
        };
        let mut indexes: Vec<Datum> = tables.iter().map(index).collect::<Option<_>>()?;
        if indexes.is_empty() || am::hides_rows(parent) {
            return None;
        }
        for table in tables.into_iter().filter(|&table| table != parent) {
            let entry = make::<pg_sys::RangeTblEntry>();
            (entry.relid, entry.relkind) = (table, pg_sys::get_rel_relkind(table));
            entry.rellockmode = pg_sys::AccessShareLock as i32;
            entry.eref = pg_sys::makeAlias(pg_sys::get_rel_name(table), null_mut());
            reading.rtable = pg_sys::lappend(reading.rtable, std::ptr::from_mut(entry).cast());
        }
        let (count, align) = (indexes.len() as i32, pg_sys::TYPALIGN_INT as _);
        let array = pg_sys::construct_array(
            indexes.as_mut_ptr(),
            count,
            pg_sys::REGCLASSOID,
            4,
            true,
            align,
        );
        Some(
            pg_sys::makeConst(
                pg_sys::REGCLASSARRAYOID,
                -1,
                Oid::INVALID,
                -1,
                array.into(),
                false,
                false,
            )
            .cast(),
        )
    }
}
