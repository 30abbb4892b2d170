//! A call's model from indexes, in place of an aggregate over its corpus.
//!
//! That needs a whole, matching index on every table of the corpus, no row security, and no rows
//! that are kept elsewhere. The subquery that names the indexes reads no table, but lists them all:
//! so the executor checks the user's privileges as it would for the aggregate, and a cached plan
//! locks and depends on each.

use pgrx::pg_sys::{self, Oid, TEXTOID};

use super::super::schema::{STATISTICS, seal};
use super::super::wanted::Wanted;
use super::counting::Need;
use super::shared;
use super::trace::Source;
use crate::pg::index::Index;
use crate::pg::sys::expression::{self, Node, Tree, Var};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::handle::List;
use crate::pg::sys::query::{Entry, Query};
use crate::pg::sys::relation::Relation;
use crate::pg::sys::walk::replace;
use crate::pg::sys::{catalog, hooks};

/// `None` if the corpus must be counted. `reading` selects from it, and is used up otherwise.
pub fn model(need: &Need, reading: Query) -> Option<Node> {
    let scoring = need.scoring_without_norm()?;
    let (&Source::Relation { id: parent, inherit }, [stage]) =
        (&need.corpus.source, &need.corpus.stages[..])
    else {
        return None;
    };
    let wanted = Wanted::of_analyzer(need.analyzer);
    let mut family = Family {
        need,
        parent,
        doc: stage.nth(0)?,
        wanted,
        parts: Vec::new(),
        indexes: Vec::new(),
        is_partly_temporary: false,
    };
    Relation::with(parent, |table| family.add_all(table, inherit))?;
    // A parallel worker may come to read a deferred model, and cannot read a temporary table.
    let is_deferred = scoring.term.is_none();
    if family.indexes.is_empty()
        || is_deferred && family.is_partly_temporary
        || catalog::hides_rows(parent)
        || hooks::are_shared() && reading.deep_copy().selecting([family.doc]).needs_foreign_scan()
    {
        return None;
    }
    reading.jointree().set_fromlist(List::default());
    reading.set_rtable(
        reading.rtable().iter().chain(family.parts.into_iter().map(Entry::unread)).collect(),
    );
    let (term, indexes) = (
        scoring.term.unwrap_or_else(|| expression::null(TEXTOID)),
        expression::relations(&family.indexes),
    );
    let arguments =
        [term, need.analyzer, scoring.weighting, indexes, expression::flag(is_deferred), seal()];
    Some(shared::model(
        need.root,
        reading.selecting([need.schema.call(STATISTICS, arguments)]),
        |query| query,
    ))
}

/// A table with its partitions or children.
struct Family<'a> {
    need: &'a Need,
    parent: Oid,
    /// Over the parent's columns.
    doc: Node,
    wanted: Wanted,
    /// Those at every level below the parent.
    parts: Vec<Oid>,
    /// One for each table that holds rows.
    indexes: Vec<Oid>,
    /// Whether the parent is not temporary, and some child is.
    is_partly_temporary: bool,
}

impl Family<'_> {
    /// `None` as soon as a table lacks its index.
    fn add_all(&mut self, table: Relation, inherit: bool) -> Option<()> {
        check_depth();
        let is_partitioned = table.kind() == pg_sys::RELKIND_PARTITIONED_TABLE;
        if !is_partitioned {
            self.indexes.push(self.index_on(table)?);
        }
        let parts = match (inherit, is_partitioned) {
            (false, _) => Vec::new(),
            (true, true) => self.need.root.partitions_of(table),
            (true, false) => catalog::with_heirs(table.id()).split_off(1),
        };
        for id in parts {
            let add = |part: Relation| {
                self.parts.push(id);
                self.is_partly_temporary |= part.is_temporary() && !table.is_temporary();
                self.add_all(part, is_partitioned)
            };
            // One that has just been detached and dropped is passed over, as by a scan.
            Relation::try_with(id, add).unwrap_or(Some(()))?;
        }
        Some(())
    }

    fn index_on(&self, table: Relation) -> Option<Oid> {
        // A child has its parent's columns, under the same names.
        let own_column = |node: Node| {
            let column = node.cast::<Var>()?.varattno();
            (table.id() != self.parent && column > 0).then(|| {
                node.as_column(1, catalog::inherited_column(self.parent, column, table.id()))
            })
        };
        let doc = replace(self.doc, own_column).simplified().bare();
        Index::find_on(table, |index| {
            let is_on_doc = match index.column() {
                0 => index
                    .expressions()
                    .nth(0)
                    .is_some_and(|expression| expression.bare().equals(doc)),
                column => doc.cast::<Var>().is_some_and(|doc| doc.varattno() == column),
            };
            is_on_doc
                && index.is_readable()
                && index.predicate().is_empty()
                && self.wanted.may_be_in(index)
        })
    }
}
