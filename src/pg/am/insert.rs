//! INSERT, UPDATE and COPY.

use std::rc::Rc;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, Datum, Relation};

use super::heap::tid_of;
use super::relation::Index;
use super::rows::{RowMemory, Value};
use crate::analysis::Analyzer;
use crate::index::Inserter;
use crate::pg::memory;

/// What a statement keeps from row to row.
struct Writing {
    analyzer: Rc<Analyzer>,
    inserter: Inserter,
    memory: RowMemory,
}

#[pg_guard]
#[expect(clippy::too_many_arguments, reason = "the signature is PostgreSQL's")]
pub unsafe extern "C-unwind" fn insert(
    index: Relation,
    values: *mut Datum,
    nulls: *mut bool,
    tid: pg_sys::ItemPointer,
    _heap: Relation,
    _unique: pg_sys::IndexUniqueCheck::Type,
    _unchanged: bool,
    info: *mut pg_sys::IndexInfo,
) -> bool {
    // SAFETY: PostgreSQL passes an open index of ours and a row of its one column. `ii_AmCache`
    // is ours, and null until we point it at a value that lives as long as `ii_Context`.
    let (index, writing, tid, value) = unsafe {
        let (index, info) = (Index::new(index), &mut *info);
        if info.ii_AmCache.is_null() {
            let (analyzer, memory) = (index.required_analyzer(), RowMemory::new(info.ii_Context));
            let writing = Writing { analyzer, inserter: Inserter::default(), memory };
            info.ii_AmCache = memory::keep(info.ii_Context, writing).cast();
        }
        (index, &mut *info.ii_AmCache.cast::<Writing>(), tid_of(*tid), Value::new(values, nulls))
    };
    let Writing { analyzer, inserter, memory } = writing;
    let budget = super::maintenance_memory();
    memory
        .run(|| index.expect(inserter.insert(&index.pages(), tid, value.text(), analyzer, budget)));
    false
}
