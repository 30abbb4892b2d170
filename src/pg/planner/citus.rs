//! Keeps a call without a model from taking one shard of a Citus table for the whole.
//!
//! Citus sends a query to its workers as text, with the shards' names put in, so the subquery that
//! we add on the coordinator never reaches them. Both ends refuse: some queries are not planned on
//! the coordinator at all. The safety rule of `nodes` holds.

use pgrx::Spi;
use pgrx::pg_sys::{self, Oid, PlannerInfo, Query, RTEKind, RangeTblEntry};

use super::nodes::{any, cast, copy, item};
use super::trace::Lost;
use super::{reading, shared};

/// A worker without Citus's metadata knows a shard only by its name, and by who is asking.
const IS_TABLE_OR_SHARD: &str = "
    SELECT EXISTS (SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid OPERATOR(pg_catalog.=) $1)
        OR pg_catalog.relation_is_a_known_shard($1)
        OR pg_catalog.current_setting('application_name') OPERATOR(pg_catalog.^@) 'citus_'
           AND $1::pg_catalog.regclass::pg_catalog.text OPERATOR(pg_catalog.~) '_[0-9]+\"?$'";

/// Refuses if the corpus query, or the statement around it, reads a table that Citus manages. Even
/// a local corpus would reach the workers only as the rows that the statement's filters leave.
pub unsafe fn check(corpus: &mut Query, root: &PlannerInfo) -> Result<(), Lost> {
    // SAFETY: see the module. Only a copy is rewritten.
    unsafe {
        if pg_sys::get_extension_oid(c"citus".as_ptr(), true) == Oid::INVALID {
            return Ok(());
        }
        let statement = (*shared::outermost(std::ptr::from_ref(root).cast_mut())).parse;
        // An INSERT may take its rows from local tables, and then they are scored here.
        let filled = item::<RangeTblEntry>((*statement).rtable, (*statement).resultRelation)
            .filter(|_| (*statement).commandType == pg_sys::CmdType::CMD_INSERT);
        let reads_citus = |query: *mut Query| {
            any(query, |node, _| {
                cast::<RangeTblEntry>(node).is_some_and(|entry| {
                    entry.rtekind == RTEKind::RTE_RELATION
                        && filled != Some(std::ptr::from_mut(entry))
                        && is_table_or_shard(entry.relid)
                })
            })
        };
        if reads_citus(reading::rewrite(&mut *copy(corpus))) || reads_citus(statement) {
            return Err("The query reads a Citus table, and each shard sees only its own rows.");
        }
    }
    Ok(())
}

fn is_table_or_shard(relation: Oid) -> bool {
    let answer = Spi::connect(|client| {
        let rows = client.select(IS_TABLE_OR_SHARD, None, &[relation.into()])?;
        rows.first().get_one::<bool>()
    });
    answer.expect("the query gives one boolean") == Some(true)
}
