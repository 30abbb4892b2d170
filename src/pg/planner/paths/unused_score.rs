//! Spares the score of `SELECT id … ORDER BY tfidf(…) DESC LIMIT n` where the index gives the order.
//!
//! PostgreSQL computes a sort key even when nothing sorts by it, and that would analyse each row.

use pgrx::pg_sys::LimitOption;

use super::is_ours;
use crate::pg::sys::paths::{IndexPath, LimitPath, ProjectionPath, Table};
use crate::pg::sys::planner::Root;

/// For a query's finished paths.
pub fn remove(root: Root, result: Table) {
    let query = root.parse();
    // An outer query may merge by the key, and WITH TIES compares it.
    if root.parent_root().is_some() || query.limitOption() == LimitOption::LIMIT_OPTION_WITH_TIES {
        return;
    }
    let Some([key]) =
        query.sortClause().to_array().map(|keys| keys.map(|key| key.tleSortGroupRef()))
    else {
        return;
    };
    let is_hidden =
        query.targetList().iter().any(|target| target.ressortgroupref() == key && target.resjunk());
    for path in result.pathlist().iter().filter(|_| is_hidden) {
        if let Some(limit) = path.node().cast::<LimitPath>()
            && let Some(projection) = limit.subpath().node().cast::<ProjectionPath>()
            && let Some(scan) = projection.subpath().node().cast::<IndexPath>()
            && is_ours(scan.indexinfo())
            && !scan.indexorderbys().is_empty()
        {
            limit.set_subpath(projection.without_key(root, key));
        }
    }
}
