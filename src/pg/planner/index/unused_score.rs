//! Spares the score of `SELECT id … ORDER BY tfidf(…) DESC LIMIT n` where the index gives the order.
//!
//! PostgreSQL computes a sort key even when nothing sorts by it, and that would analyse each row.

use pgrx::pg_sys::{self, IndexPath, LimitPath, PlannerInfo, ProjectionPath, RelOptInfo};

use super::super::nodes::{cast, item, items, null};
use super::our_indexes;

/// For the statement's finished paths.
pub unsafe fn remove(root: &mut PlannerInfo, result: &RelOptInfo) -> Option<()> {
    // SAFETY: see the module. A target has a reference for each expression, and the copy is ours.
    unsafe {
        let query = &*root.parse;
        let keys = query.sortClause.as_ref()?.length;
        // An outer query may merge by the key, and WITH TIES compares it.
        let has_ties = query.limitOption == pg_sys::LimitOption::LIMIT_OPTION_WITH_TIES;
        let key = pg_sys::get_sortgroupclause_tle(item(query.sortClause, 1)?, query.targetList);
        if !root.parent_root.is_null() || keys != 1 || has_ties || !(*key).resjunk {
            return None;
        }
        for path in items(result.pathlist) {
            let Some(limit) = cast::<LimitPath>(path) else { continue };
            let Some(projection) = cast::<ProjectionPath>(limit.subpath.cast()) else { continue };
            let Some(scan) = cast::<IndexPath>(projection.subpath.cast()) else { continue };
            let is_ours =
                our_indexes(&*scan.path.parent).any(|index| std::ptr::eq(index, scan.indexinfo));
            let target = &mut *pg_sys::copy_pathtarget(projection.path.pathtarget);
            if !is_ours || scan.indexorderbys.is_null() || target.sortgrouprefs.is_null() {
                continue;
            }
            for at in 0..items::<pg_sys::Node>(target.exprs).count() {
                if *target.sortgrouprefs.add(at) == (*key).ressortgroupref {
                    (*(*target.exprs).elements.add(at)).ptr_value = null(pg_sys::FLOAT8OID).cast();
                }
            }
            let parent = projection.path.parent;
            limit.subpath =
                pg_sys::create_projection_path(root, parent, projection.subpath, target).cast();
        }
    }
    Some(())
}
