//! Keeps a call without a model from taking one shard of a Citus table for the whole.
//!
//! Citus sends a query to its workers as text, with the shards' names put in, so the subquery that
//! we add on the coordinator never reaches them. Both ends refuse: some queries are not planned on
//! the coordinator at all.

use std::ffi::CStr;

use pgrx::pg_sys::{CmdType, RTEKind};

use super::Lost;
use crate::pg::sys::catalog;
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::{Entry, Query};
use crate::pg::sys::walk::any;

/// A worker without Citus's metadata knows a shard only by its name, and by who is asking.
const IS_TABLE_OR_SHARD: &CStr = c"
    SELECT EXISTS (SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid OPERATOR(pg_catalog.=) $1)
        OR pg_catalog.relation_is_a_known_shard($1)
        OR pg_catalog.current_setting('application_name') OPERATOR(pg_catalog.^@) 'citus_'
           AND $1::pg_catalog.regclass::pg_catalog.text OPERATOR(pg_catalog.~) '_[0-9]+\"?$'";

/// Refuses if the corpus query, or the statement around it, reads a table that Citus manages. Even
/// a local corpus would reach the workers only as the rows that the statement's filters leave.
pub fn check(root: Root, corpus: Query) -> Result<(), Lost> {
    if !catalog::has_extension(c"citus") {
        return Ok(());
    }
    let statement = root.outermost().parse();
    // An INSERT may take its rows from local tables, and then they are scored here.
    let filled = statement
        .rtable()
        .numbered(statement.resultRelation())
        .filter(|_| statement.commandType() == CmdType::CMD_INSERT);
    let is_managed = |entry: Entry| {
        entry.rtekind() == RTEKind::RTE_RELATION
            && filled != Some(entry)
            && catalog::ask(IS_TABLE_OR_SHARD, entry.relid())
    };
    if [corpus.rewritten(), statement]
        .into_iter()
        .any(|query| any(query, |node, _| node.cast().is_some_and(is_managed)))
    {
        return Err("The query reads a Citus table, and each shard sees only its own rows.");
    }
    Ok(())
}
