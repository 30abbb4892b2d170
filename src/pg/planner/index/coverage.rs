//! Finds, in the catalogs, the indexes on a document's expression: one for each table of a family.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, List, Node, Oid, Var};

use super::super::nodes::{bare, cast, ids, item, replace};
use super::calls::Wanted;
use crate::pg::am::Index;

const SHARE: i32 = pg_sys::AccessShareLock as i32;

server_functions! {
    fn find_all_inheritors(parent: Oid, lock: pg_sys::LOCKMODE, counts: *mut *mut List) -> *mut List;
    fn has_subclass(table: Oid) -> bool;
}

/// Locks and lists the tables whose rows a query of `parent` reads.
pub fn tables(parent: Oid, inherit: bool) -> Vec<Oid> {
    // SAFETY: catalog look-ups by OID, of tables that are locked.
    unsafe {
        let mut family = match inherit && has_subclass(parent) {
            true => ids(find_all_inheritors(parent, SHARE, null_mut())),
            false => vec![parent],
        };
        family.retain(|&table| {
            pg_sys::get_rel_relkind(table) as u8 != pg_sys::RELKIND_PARTITIONED_TABLE
                && (table == parent
                    || !pg_sys::isOtherTempNamespace(pg_sys::get_rel_namespace(table)))
        });
        family
    }
}

/// `doc`, an expression over the columns of `parent`, as an index on `table` would store it.
unsafe fn as_indexed(doc: *mut Node, parent: Oid, table: Oid) -> *mut Node {
    // SAFETY: see the module. A child has its parent's columns, under the same names.
    unsafe {
        let doc = replace(doc, |node| {
            let var = cast::<Var>(node)?;
            let column = match table != parent && var.varattno > 0 {
                true => pg_sys::get_attnum(table, pg_sys::get_attname(parent, var.varattno, false)),
                false => var.varattno,
            };
            Some(pg_sys::makeVar(1, column, var.vartype, var.vartypmod, var.varcollid, 0).cast())
        });
        bare(pg_sys::eval_const_expressions(null_mut(), doc))
    }
}

/// A valid index of `table` on `doc`, an expression over the columns of `parent`, that `accepts` does.
pub unsafe fn index_on(
    table: Oid,
    parent: Oid,
    doc: *mut Node,
    wanted: &Wanted,
    accepts: impl Fn(Index) -> bool,
) -> Option<Oid> {
    // SAFETY: see the module. The table is locked, and an index has at least one column.
    unsafe {
        let doc = as_indexed(doc, parent, table);
        let is_on_doc = |index: Index| match *index.catalog().indkey.values.as_ptr() {
            0 => item(pg_sys::RelationGetIndexExpressions(index.as_ptr()), 1)
                .is_some_and(|expression| pg_sys::equal(bare(expression).cast(), doc.cast())),
            column => cast::<Var>(doc).is_some_and(|var| var.varattno == column),
        };
        let fits = |index: Index| {
            (index.catalog().indisvalid
                && index.is_readable()
                && is_on_doc(index)
                && accepts(index)
                && wanted.may_be_in(index))
            .then_some(())
        };
        Index::all_on(table).find(|&id| Index::with(id, fits).is_some())
    }
}
