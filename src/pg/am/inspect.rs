//! `tfidf_index_info` and `tfidf_index_check`.

use std::hash::BuildHasher;
use std::ptr::null_mut;

use foldhash::quality::FixedState;
use pgrx::PgSqlErrorCode::{self, *};
use pgrx::pg_sys::{self, Oid};

use super::heap::Heap;
use super::relation::{Index, name_of};
use super::rows;
use crate::error::Result;
use crate::index::{Digest, Tid, View};
use crate::interrupt;
use crate::pg::call::Call;
use crate::pg::error;
use crate::pg::rows::Rows;

/// Opens the index that the first argument names, for a user who may read all of its table.
fn inspect<T>(call: &Call, work: impl FnOnce(Index, Heap) -> Result<T>) -> Result<T> {
    const SHARE: i32 = pg_sys::AccessShareLock as i32;
    let id = Oid::from(call.datum(0).map_or(0, |id| id.value() as u32));
    // SAFETY: both relations are open until `work` is done. The table is locked first, as all do.
    unsafe {
        let table_id = pg_sys::IndexGetRelation(id, true);
        let table = pg_sys::try_relation_open(table_id, SHARE);
        let relation = pg_sys::try_relation_open(id, SHARE);
        if relation.is_null() {
            error::report(
                ERRCODE_UNDEFINED_OBJECT,
                &format!("no index has OID {}", id.to_u32()),
                "",
                "",
            );
        }
        let refuse = |code: PgSqlErrorCode, fault: &str, hint: &str| -> ! {
            error::report(code, &format!("\"{}\" {fault}", name_of(relation)), "", hint)
        };
        if (*(*relation).rd_rel).relkind as u8 == pg_sys::RELKIND_PARTITIONED_INDEX {
            let hint = "Ask about the index of each partition: pg_partition_tree() lists them.";
            refuse(ERRCODE_WRONG_OBJECT_TYPE, "is a partitioned index", hint);
        }
        let Some(index) =
            Index::recognize(relation).filter(|index| index.catalog().indrelid == table_id)
        else {
            refuse(ERRCODE_WRONG_OBJECT_TYPE, "is not a tfidf index", "");
        };
        let may_select =
            pg_sys::pg_class_aclcheck(table_id, pg_sys::GetUserId(), pg_sys::ACL_SELECT as _);
        if may_select != pg_sys::AclResult::ACLCHECK_OK || super::hides_rows(table_id) {
            let message = format!("permission denied for index \"{}\"", index.name());
            let detail = "This needs SELECT on its table, with no row security in the way.";
            error::report(ERRCODE_INSUFFICIENT_PRIVILEGE, &message, detail, "");
        }
        if !index.catalog().indisvalid {
            refuse(
                ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                "is not valid",
                "Rebuild it with REINDEX.",
            );
        }
        if !index.is_readable() {
            let hint = "An unlogged index is on the primary alone, and a temporary one in its own session.";
            refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot be read here", hint);
        }
        let result = work(index, Heap::new(table));
        pg_sys::relation_close(relation, SHARE);
        pg_sys::relation_close(table, SHARE);
        result
    }
}

sql_function! {
    fn tfidf_index_info(call) {
        inspect(call, |index, heap| {
            let (mut info, mut rows) = (index.view().info(), Rows::new(call));
            let spare = index.view().spare_pages(&index.pages());
            info.used_pages += spare.min(index.pages().free(&info));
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
                index.pages().free(&info),
                u64::from(heap.page_count()),
                to_check as u64
            );
            rows.done()
        })
    }
}

/// A set of documents and their places, whatever their order.
#[derive(Default, PartialEq)]
struct Tally {
    rows: u64,
    sum: u64,
}

impl Tally {
    fn add(&mut self, tid: Tid, digest: Digest) {
        self.rows += 1;
        self.sum = self.sum.wrapping_add(FixedState::default().hash_one((tid, digest)));
    }
}

/// Verifies the index's structure, and tallies the entries that `snapshot` sees.
///
/// # Safety
/// `snapshot` is a live MVCC snapshot.
unsafe fn visible_entries(index: Index, heap: Heap, snapshot: pg_sys::Snapshot) -> Tally {
    let pages = index.pages();
    index.retrying(|| {
        let (view, mut tally) = (View::take(&pages)?, Tally::default());
        let heap_pages = heap.page_count();
        view.check(&pages, &mut |tid, digest| {
            interrupt::check();
            if tid.block() >= heap_pages || tid.offset() == 0 {
                index.damaged("an entry points outside the table");
            }
            // SAFETY: the caller's promise.
            if heap.with_page(tid.block(), null_mut(), |page| unsafe {
                page.has_visible_version(tid.offset(), snapshot)
            }) {
                tally.add(tid, digest);
            }
        })?;
        Ok(tally)
    })
}

sql_function! {
    fn tfidf_index_check(call) {
        inspect(call, |index, heap| {
            let (analyzer, mut table) = (index.required_analyzer(), Tally::default());
            // SAFETY: a statement runs with its own snapshot active.
            let entries = unsafe {
                let snapshot = pg_sys::GetActiveSnapshot();
                if !index.serves(snapshot) {
                    let message = format!("index \"{}\" is newer than this transaction's snapshot", index.name());
                    error::report(ERRCODE_T_R_SERIALIZATION_FAILURE, &message, "", "Check it in a new transaction.");
                }
                rows::visible(heap, index, snapshot, &mut |tid, value| table.add(tid, Digest::of(value.text(), &analyzer)));
                visible_entries(index, heap, snapshot)
            };
            if entries.rows != table.rows {
                index.damaged(&format!("it has {} of the table's {} rows", entries.rows, table.rows));
            }
            if entries != table {
                index.damaged("its entries differ from the table's rows");
            }
            Ok(table.rows)
        })
    }
}
