//! The paths that PostgreSQL cannot find by itself.
//!
//! - `ORDER BY tfidf(…) DESC`. It matches an index only to an ascending order by an operator, so we
//!   order a path by `doc <@~> request` and give it the query's own first sort key.
//! - Counting the rows that meet one condition. It makes an index-only scan only if the index can
//!   return the column, though this one never reads it. So the path claims that the index can.

use std::ptr::null_mut;

use pgrx::pg_sys::{
    self, EquivalenceMember, IndexOptInfo, Node, Oid, PathKey, PlannerInfo, RestrictInfo,
};

use super::super::nodes::{cast, item, items, list, make, seal};
use super::super::statistics::has_norm;
use super::calls::{self, Score, Wanted};
use crate::pg::am;

/// The rows to prepare for, where the query does not say.
const SOME_ROWS: f64 = 16.0;
/// The most to prepare for: a scan that goes on asks for more.
const MANY_ROWS: f64 = 65_536.0;

pub unsafe fn add(root: *mut PlannerInfo, index: &mut IndexOptInfo) {
    if index.indpred.is_null() || index.predOK {
        // SAFETY: see the module.
        unsafe {
            add_ranking(root, index);
            add_counting(root, index);
        }
    }
}

/// A path that is ordered by `order`, or else index-only.
unsafe fn add_path(
    root: *mut PlannerInfo,
    index: *mut IndexOptInfo,
    order: Option<(*mut Node, *mut PathKey)>,
) {
    // SAFETY: see the module.
    unsafe {
        let table = (*index).rel;
        let path = pg_sys::create_index_path(
            root,
            index,
            list(conditions(&*root, index)),
            list(order.map(|(operation, _)| operation)),
            order.map_or(null_mut(), |_| pg_sys::lappend_int(null_mut(), 0)),
            list(order.map(|(_, key)| key)),
            pg_sys::ScanDirection::ForwardScanDirection,
            order.is_none(),
            (*table).lateral_relids,
            1.0,
            false,
        );
        // The table's own flag covers its filters. A worker must also be able to compute the order.
        (*path).path.parallel_safe &= pg_sys::is_parallel_safe(root, (*path).indexorderbys.cast());
        pg_sys::add_path(table, path.cast());
    }
}

unsafe fn add_ranking(root: *mut PlannerInfo, index: &mut IndexOptInfo) -> Option<()> {
    // SAFETY: see the module.
    unsafe {
        let key = item::<PathKey>((*root).query_pathkeys, 1).filter(|&key| is_descending(&*key))?;
        let members = members(&*key, (*index.rel).relids);
        let score = members.into_iter().find_map(|member| rankable(&*root, index, member))?;
        let expected = (expected_rows(&*root, &*index.rel) as i64).into();
        let expected =
            pg_sys::makeConst(pg_sys::INT8OID, -1, Oid::INVALID, 8, expected, false, true);
        let arguments = [score.term, score.model, score.weighting, expected.cast(), seal()];
        let request = score.schema.call(c"tfidf_internal_ranking", &arguments);
        add_path(
            root,
            index,
            Some((calls::operation(score.schema, c"<@~>", score.doc, request), key)),
        );
    }
    Some(())
}

unsafe fn add_counting(root: *mut PlannerInfo, index: &mut IndexOptInfo) -> Option<()> {
    // SAFETY: see the module. The copy and its flag are in the planner's memory.
    unsafe {
        let needs_no_column = (*(*index.rel).reltarget).exprs.is_null();
        let filter = item::<RestrictInfo>(index.indrestrictinfo, 1).filter(|_| needs_no_column)?;
        let doc = item::<Node>(cast::<pg_sys::OpExpr>((*filter).clause.cast())?.args, 1)?;
        let column = item::<pg_sys::TargetEntry>(index.indextlist, 1)?;
        // The plan restates its condition over the index's column, and must find it there.
        let is_column = *index.indexkeys != 0 || pg_sys::equal(doc.cast(), (*column).expr.cast());
        if is_column
            && (*index.indrestrictinfo).length == 1
            && !conditions(&*root, index).is_empty()
        {
            let claimed = make::<IndexOptInfo>();
            *claimed = *index;
            claimed.canreturn = pg_sys::palloc(size_of::<bool>()).cast();
            *claimed.canreturn = true;
            add_path(root, claimed, None);
        }
    }
    Some(())
}

/// Scores are all NULL or none is, so the place of NULLs does not matter.
unsafe fn is_descending(key: &PathKey) -> bool {
    #[cfg(feature = "pg18")]
    let strategy = key.pk_cmptype as i16;
    #[cfg(not(feature = "pg18"))]
    let strategy = key.pk_strategy as i16;
    // SAFETY: catalog look-ups by OID.
    unsafe {
        let operator = pg_sys::get_opfamily_member(
            key.pk_opfamily,
            pg_sys::FLOAT8OID,
            pg_sys::FLOAT8OID,
            strategy,
        );
        !(*key.pk_eclass).ec_has_volatile
            && pg_sys::get_opcode(operator).to_u32() == pg_sys::F_FLOAT8GT
    }
}

/// The ways to compute a sort key from just these tables.
unsafe fn members(key: &PathKey, tables: pg_sys::Relids) -> Vec<*mut Node> {
    // SAFETY: see the module.
    unsafe {
        #[cfg(feature = "pg18")]
        let members = {
            let mut cursor = pg_sys::EquivalenceMemberIterator::default();
            pg_sys::setup_eclass_member_iterator(&mut cursor, key.pk_eclass, tables);
            std::iter::from_fn(move || {
                Some(pg_sys::eclass_member_iterator_next(&mut cursor))
                    .filter(|member| !member.is_null())
            })
        };
        #[cfg(not(feature = "pg18"))]
        let members = items((*key.pk_eclass).ec_members);
        let is_theirs =
            |&member: &*mut EquivalenceMember| pg_sys::bms_equal((*member).em_relids, tables);
        members.filter(is_theirs).map(|member| (*member).em_expr.cast()).collect()
    }
}

/// The call, if `index` may be able to rank by it.
unsafe fn rankable(root: &PlannerInfo, index: &mut IndexOptInfo, key: *mut Node) -> Option<Score> {
    // SAFETY: see the module.
    unsafe {
        Score::recognize(key).filter(|score| {
            pg_sys::match_index_to_operand(score.doc, 0, index)
                && ![score.term, score.model, score.weighting]
                    .into_iter()
                    .any(|argument| pg_sys::contain_var_clause(argument))
                && has_norm(score.weighting) != Some(true)
                && Wanted::of_model(root, score.model).may_be_in_planned(index)
        })
    }
}

/// The table's own filters that `index` can apply.
unsafe fn conditions(
    root: &PlannerInfo,
    index: *mut IndexOptInfo,
) -> Vec<*mut pg_sys::IndexClause> {
    // SAFETY: see the module.
    unsafe {
        let operator = pg_sys::get_opfamily_member(
            *(*index).opfamily,
            pg_sys::TEXTOID,
            pg_sys::BYTEAOID,
            am::MATCHES,
        );
        items::<RestrictInfo>((*index).indrestrictinfo)
            .filter_map(|filter| {
                let operation = cast::<pg_sys::OpExpr>((*filter).clause.cast())
                    .filter(|found| found.opno == operator)?;
                let (doc, condition) = (item(operation.args, 1)?, item(operation.args, 2)?);
                let applies = pg_sys::restriction_is_securely_promotable(filter, (*index).rel)
                    && pg_sys::match_index_to_operand(doc, 0, index)
                    && !pg_sys::contain_var_clause(condition)
                    && !pg_sys::contain_volatile_functions(condition)
                    && Wanted::of_condition(root, condition).may_be_in_planned(&*index);
                applies.then(|| {
                    let clause = make::<pg_sys::IndexClause>();
                    (clause.rinfo, clause.indexquals) = (filter, list([filter]));
                    std::ptr::from_mut(clause)
                })
            })
            .collect()
    }
}

/// How far the scan is likely to be read, with room for ties and for rows that it cannot see.
unsafe fn expected_rows(root: &PlannerInfo, table: &pg_sys::RelOptInfo) -> f64 {
    let wanted = if root.limit_tuples > 0.0 { root.limit_tuples } else { SOME_ROWS };
    // SAFETY: see the module.
    let passing = unsafe { super::cost::selectivity_of_other_filters(root, table) };
    (wanted / passing * 1.2 + 2.0).min(MANY_ROWS)
}
