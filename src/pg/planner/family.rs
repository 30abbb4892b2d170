//! The indexes that cover a corpus: a whole, matching one on a table and on each of its parts, with
//! no rows that are kept elsewhere.

use pgrx::pg_sys::{self, Oid};

use super::mismatch;
use super::wanted::Wanted;
use crate::pg::index::Index;
use crate::pg::sys::expression::{self, Node, Tree, Var};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::{Entry, Query};
use crate::pg::sys::relation::Relation;
use crate::pg::sys::walk::replace;
use crate::pg::sys::{catalog, hooks};

/// What the indexes are wanted for.
pub struct Purpose {
    pub root: Root,
    pub table: Oid,
    /// Whether the table's partitions or children count.
    pub inherit: bool,
    /// Over the table's columns, as entry 1.
    pub doc: Node,
    pub analyzer: Wanted,
    /// Whether document frequencies are not enough.
    pub needs_model: bool,
}

/// A table with its partitions or children.
#[derive(Default)]
pub struct Family {
    /// Those at every level below the table.
    parts: Vec<Oid>,
    /// One for each table that holds rows.
    indexes: Vec<Oid>,
    /// Whether the table or some part is temporary. A parallel worker could not read that one.
    pub has_temporary: bool,
}

impl Family {
    pub fn find(purpose: &Purpose) -> Option<Self> {
        let mut family = Self::default();
        Relation::with(purpose.table, |table| {
            family.add_all(purpose, table, purpose.inherit)?;
            let reading =
                || Query::over_relation(table, purpose.inherit, &[]).selecting([purpose.doc]);
            let is_covered = !(family.indexes.is_empty()
                || hooks::are_shared() && reading().needs_foreign_scan());
            is_covered.then_some(family)
        })
    }

    /// Adds the parts to the range table of `query`, which has been rewritten. A cached plan then
    /// locks and depends on each, though it reads none.
    pub fn listed_in(&self, query: Query) -> Query {
        query.set_rtable(
            query.rtable().iter().chain(self.parts.iter().copied().map(Entry::unread)).collect(),
        );
        query
    }

    /// A `regclass[]`.
    pub fn indexes(&self) -> Node {
        expression::relations(&self.indexes)
    }

    /// `None` as soon as a table lacks its index.
    fn add_all(&mut self, purpose: &Purpose, table: Relation, inherit: bool) -> Option<()> {
        check_depth();
        self.has_temporary |= table.is_temporary();
        let is_partitioned = table.kind() == pg_sys::RELKIND_PARTITIONED_TABLE;
        if !is_partitioned {
            self.indexes.push(purpose.index_on(table)?);
        }
        let parts = match (inherit, is_partitioned) {
            (false, _) => Vec::new(),
            (true, true) => purpose.root.partitions_of(table),
            (true, false) => catalog::with_heirs(table.id()).split_off(1),
        };
        for id in parts {
            let add = |part: Relation| {
                self.parts.push(id);
                self.add_all(purpose, part, is_partitioned)
            };
            // One that has just been detached and dropped is passed over, as by a scan.
            Relation::try_with(id, add).unwrap_or(Some(()))?;
        }
        Some(())
    }
}

impl Purpose {
    fn index_on(&self, table: Relation) -> Option<Oid> {
        // A child has its parent's columns, under the same names.
        let own_column = |node: Node| {
            let column = node.cast::<Var>()?.varattno();
            (table.id() != self.table && column > 0).then(|| {
                node.as_column(1, catalog::inherited_column(self.table, column, table.id()))
            })
        };
        let doc = replace(self.doc, own_column).simplified().bare();
        let covers = |index: Index| {
            let is_on_doc = match index.column() {
                0 => index
                    .expressions()
                    .nth(0)
                    .is_some_and(|expression| expression.bare().equals(doc)),
                column => doc.cast::<Var>().is_some_and(|doc| doc.varattno() == column),
            };
            is_on_doc && table.is_populated() && index.is_readable() && index.predicate().is_empty()
        };
        let matches = |index: Index| covers(index) && self.analyzer.may_be_in(index);
        let suffices = |index: Index| !self.needs_model || index.format().holds_a_model();
        let found = Index::find_on(table, |index| matches(index) && suffices(index));
        if found.is_none() {
            let other = || {
                Index::find_on(table, covers).filter(|_| Index::find_on(table, matches).is_none())
            };
            mismatch::tell(&self.analyzer, other);
        }
        found
    }
}
