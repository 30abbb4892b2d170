//! A model of the rows that a WHERE, or a row security policy, leaves of an indexed table.
//!
//! Its subquery is made to list those rows, and the indexes give their model with no text analysed.
//! When the subquery is planned and its filters are all on included columns, it reads no row at all.

use pgrx::pg_sys::{self, BYTEAOID, Oid};

use super::family::Family;
use super::included::{Included, Tester};
use super::schema::{INDEXED_MODEL, LIST_ROWS, PASSING, Schema, seal};
use crate::pg::index::Index;
use crate::pg::index::test::Test;
use crate::pg::sys::catalog;
use crate::pg::sys::expression::{self, Aggref, Node, Tree};
use crate::pg::sys::handle::list;
use crate::pg::sys::paths::Table;
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::Query;

/// The query that gives the model of the rows of `query`, which reads one table as its `entry` and is
/// used up. The new one takes its place, and `analyzer` belongs there.
pub fn model(
    schema: Schema,
    query: Query,
    entry: u32,
    analyzer: Node,
    family: &Family,
    is_deferred: bool,
) -> Query {
    let [table, row] = [false, true].map(|is_tid| expression::system_column(entry, is_tid));
    query.set_hasAggs(true);
    query.selecting([expression::aggregate(
        schema.id_of(LIST_ROWS),
        BYTEAOID,
        &[table, row, family.indexes(), seal()],
    )]);
    // It is a subquery of its own, so that workers may list the rows.
    let subset = query.as_scalar().moved_in(1);
    Query::empty().selecting([schema.call(
        INDEXED_MODEL,
        [analyzer, family.indexes(), expression::flag(is_deferred), subset, seal()],
    )])
}

/// What gives the value of an aggregate over `table`, if it lists rows that its indexes can tell.
pub fn passing(root: Root, schema: Schema, table: Table, call: Aggref) -> Option<Node> {
    let indexes = (call.aggfnoid() == schema.id_of(LIST_ROWS))
        .then(|| call.args().nth(2))??
        .expr()
        .constant_relations();
    let parent = root.entry_of(table).relid();
    let columns_of = |&id: &Oid| {
        Index::with(id, |index| {
            index.columns()[1..]
                .iter()
                .map(|&column| catalog::inherited_column(index.table_id(), column, parent))
                .collect::<Vec<_>>()
        })
    };
    let mut all_columns = indexes.iter().map(columns_of);
    let columns = all_columns.next().filter(|first| all_columns.all(|other| other == *first))?;

    let (included, mut operands) = (Included { table: table.relid(), columns }, Vec::new());
    let mut tester = Tester { included: &included, operands: &mut operands, words: &|_| None };
    let tests = table.baserestrictinfo().iter().map(|filter| {
        tester.test(filter.clause()).filter(|tested| tested.is_whole).map(|tested| tested.test)
    });
    let test =
        serde_json::to_vec(&Test::All(tests.collect::<Option<_>>()?)).expect("numbers make JSON");
    let arguments = list([expression::bytes(&test), seal()].into_iter().chain(operands));
    (arguments.len() <= pg_sys::FUNC_MAX_ARGS as usize)
        .then(|| expression::call(schema.id_of(PASSING), BYTEAOID, arguments))
}
