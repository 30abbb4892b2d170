//! `tfidf_index_info` and `tfidf_index_check`.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use pgrx::PgSqlErrorCode::*;
use pgrx::pg_sys::{self, Oid};

use crate::error::Result;
use crate::index::{Digest, Tid, View};
use crate::interrupt;
use crate::pg::index::Index;
use crate::pg::sys::error::Report;
use crate::pg::sys::heap::Heap;
use crate::pg::sys::relation::{IndexRelation, Relation};
use crate::pg::sys::rows::Rows;
use crate::pg::sys::snapshot::Snapshot;
use crate::pg::sys::{catalog, documents};

/// Opens an index for a user who may read all of its table.
fn inspect<T>(id: Option<Oid>, work: impl FnOnce(Index, Heap) -> T) -> T {
    let id = id.unwrap_or(Oid::INVALID);
    let open = |table: Option<Relation>| {
        Relation::try_briefly(id, |relation| {
            let (index, heap) = admit(relation, table);
            work(index, heap)
        })
    };
    // The table is locked first, as all do.
    let result = match catalog::table_of(id) {
        Some(table) => Relation::try_briefly(table, |table| open(Some(table))).flatten(),
        None => open(None),
    };
    result.unwrap_or_else(|| {
        Report::new(ERRCODE_UNDEFINED_OBJECT, format!("no index has OID {}", id.to_u32())).raise()
    })
}

fn admit<'a>(relation: Relation<'a>, table: Option<Relation<'a>>) -> (Index<'a>, Heap<'a>) {
    let refusal = |code, fault| Report::new(code, format!("\"{}\" {fault}", relation.name()));
    if relation.kind() == pg_sys::RELKIND_PARTITIONED_INDEX {
        let hint = "Ask about the index of each partition: pg_partition_tree() lists them.";
        refusal(ERRCODE_WRONG_OBJECT_TYPE, "is a partitioned index").hint(hint).raise();
    }
    let found = IndexRelation::recognize(relation).zip(table.and_then(Heap::recognize));
    let Some((index, heap)) = found.filter(|(index, heap)| index.table_id() == heap.id()) else {
        refusal(ERRCODE_WRONG_OBJECT_TYPE, "is not a tfidf index").raise();
    };
    if !catalog::may_select(heap.id()) || catalog::hides_rows(heap.id()) {
        Report::new(
            ERRCODE_INSUFFICIENT_PRIVILEGE,
            format!("permission denied for index \"{}\"", index.name()),
        )
        .detail("This needs SELECT on its table, with no row security in the way.")
        .raise();
    }
    if !index.is_valid() {
        refusal(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "is not valid")
            .hint("Rebuild it with REINDEX.")
            .raise();
    }
    if !index.is_readable() {
        let hint =
            "An unlogged index is on the primary alone, and a temporary one in its own session.";
        refusal(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot be read here").hint(hint).raise();
    }
    (Index(index), heap)
}

/// A set of documents and their places, whatever their order.
#[derive(Default, PartialEq)]
struct Fingerprint {
    rows: u64,
    sum: u64,
}

impl Fingerprint {
    fn add(&mut self, tid: Tid, digest: Digest) {
        self.rows += 1;
        self.sum = self.sum.wrapping_add(FixedState::default().hash_one((tid, digest)));
    }
}

/// Verifies the index's structure, and takes the fingerprint of the entries that `snapshot` sees.
fn visible_entries(index: Index, heap: Heap, snapshot: Snapshot) -> Fingerprint {
    let pages = index.pages();
    index.retrying(|| {
        let (view, mut entries) = (View::take(&pages)?, Fingerprint::default());
        let heap_pages = heap.page_count();
        view.check(&pages, &mut |tid, digest| {
            interrupt::check();
            if tid.block() >= heap_pages || tid.offset() == 0 {
                index.damaged("an entry points outside the table");
            }
            if heap.with_page(tid.block(), None, |page| {
                page.has_visible_version(tid.offset(), snapshot)
            }) {
                entries.add(tid, digest);
            }
        })?;
        Ok(entries)
    })
}

/// Returns the number of rows compared.
fn check(index: Index, heap: Heap, snapshot: Snapshot) -> u64 {
    let (analyzer, mut table) = (index.required_analyzer(), Fingerprint::default());
    if !index.serves(snapshot) {
        let message =
            format!("index \"{}\" is newer than this transaction's snapshot", index.name());
        Report::new(ERRCODE_T_R_SERIALIZATION_FAILURE, message)
            .hint("Check it in a new transaction.")
            .raise();
    }
    let format = index.format();
    documents::visible(*index, snapshot, &mut |tid, row| {
        table.add(tid, Digest::of(row, &analyzer, format))
    });
    let entries = visible_entries(index, heap, snapshot);
    if entries.rows != table.rows {
        index.damaged(&format!("it has {} of the table's {} rows", entries.rows, table.rows));
    }
    if entries != table {
        index.damaged("its entries differ from the table's rows");
    }
    table.rows
}

sql_functions!(
    fn tfidf_index_info(rows: Rows, index: Option<Oid>) -> Result<()> {
        inspect(index, |index, heap| {
            let (info, free_pages) = index.info();
            let to_check = if index.is_exact() { heap.changed_pages().len() } else { 0 };
            push_row!(
                rows,
                index.analyzer().map(|analyzer| analyzer.spec().to_owned()),
                index.is_exact(),
                info.segments,
                info.entries,
                info.docs,
                info.dead_entries,
                info.pending_entries,
                info.pending_bytes,
                info.merging,
                info.used_pages,
                info.reserved_pages,
                free_pages,
                u64::from(heap.page_count()),
                to_check as u64
            );
        });
        Ok(())
    }

    fn tfidf_index_check(index: Option<Oid>) -> Result<u64> {
        Ok(inspect(index, |index, heap| {
            Snapshot::with_active(|snapshot| check(index, heap, snapshot))
        }))
    }
);
