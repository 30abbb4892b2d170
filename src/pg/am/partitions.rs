//! Warns when a partitioned index adopts an index with another analyzer.
//!
//! PostgreSQL attaches any index of a partition that has the same columns, whatever its options, and
//! tells the access method nothing. Scores stay right, but they then count the whole table.

use pgrx::PgSqlErrorCode::ERRCODE_WARNING;
use pgrx::pg_sys::Oid;

use super::analyzer;
use crate::pg::sys::catalog;
use crate::pg::sys::error::Report;
use crate::pg::sys::options::AnalyzerOptions;
use crate::pg::sys::relation::Relation;

fn describe(index: Relation) -> Option<(String, AnalyzerOptions)> {
    Some((index.name(), index.analyzer_options()?))
}

/// For an index that the committing transaction has made or changed.
pub fn review(index: Oid) {
    let partition = |index: Relation| index.is_partition().then(|| describe(index))?;
    if catalog::is_our_index(index)
        && let Some((child, its_options)) = Relation::try_with(index, partition).flatten()
        && let Some((parent, options)) =
            Relation::try_with(catalog::parent_of(index), describe).flatten()
        && analyzer::are_same(&its_options, &options) == Some(false)
    {
        Report::new(
            ERRCODE_WARNING,
            format!("index \"{child}\" has another analyzer than its parent \"{parent}\""),
        )
        .detail("Until they agree, a score on the partitioned table counts every row.")
        .hint(format!(
            "Give \"{child}\" its parent's analyzer with ALTER INDEX ... SET, and then REINDEX it."
        ))
        .warn();
    }
}
