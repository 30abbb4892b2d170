//! Keeps the index from telling a user about rows that are hidden from them.
//!
//! A plain index scan finds rows before any other filter sees them, so EXPLAIN ANALYZE would count the
//! hidden rows that have a word. A row estimate would show the same count. Our own node counts neither.

use pgrx::pg_sys::RTEKind;

use super::super::schema::Schema;
use super::conditions::{Search, operands};
use super::lineage;
use crate::pg::index::Index;
use crate::pg::sys::catalog;
use crate::pg::sys::handle::List;
use crate::pg::sys::paths::{Filter, PlannedIndex, Table};
use crate::pg::sys::planner::Root;

#[derive(PartialEq)]
pub enum Sight {
    AllRows,
    /// The table is read with the rights of a view's owner, which the user lacks.
    ThroughView,
    UnderPolicy,
}

/// What the current user may see of a table.
pub fn sight(root: Root, table: Table) -> Sight {
    // Privileges and policies are those of the table that the query names.
    let entries = lineage(root, table).map(|table| root.entry_of(table));
    let Some(named) = entries.take_while(|entry| entry.rtekind() == RTEKind::RTE_RELATION).last()
    else {
        return Sight::AllRows;
    };
    if !named.securityQuals().is_empty() {
        return Sight::UnderPolicy;
    }
    if named.reader(root.parse()).is_none() {
        return Sight::AllRows;
    }
    root.glob().set_dependsOnRole(true);
    let may_read_all = catalog::may_select(named.relid()) && !catalog::hides_rows(named.relid());
    if may_read_all { Sight::AllRows } else { Sight::ThroughView }
}

/// Whether the current user may scan `index`, on a table with these filters.
pub fn may_scan(root: Root, schema: Schema, index: PlannedIndex, filters: List<Filter>) -> bool {
    let is_search = |filter: Filter| {
        operands(schema, filter.clause()).is_some()
            || Search::recognize(schema, filter.clause()).is_some()
    };
    let hides_nothing = match sight(root, index.rel()) {
        Sight::AllRows => true,
        // Any other filter may be the one by which the view hides rows.
        Sight::ThroughView => filters.iter().all(is_search),
        Sight::UnderPolicy => false,
    };
    // With `exact = off`, the owner has let the index tell of all rows.
    hides_nothing || !Index::with(index.indexoid(), |index| index.is_exact())
}
