//! Sorts a scan node's rows a group at a time, and holds one row aside to compare others with.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, Oid, TupleTableSlot};

use super::executor::Executor;
use super::{ffi, settings};

/// A column of the node's row, and how to sort by it.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct SortColumn {
    pub column: usize,
    /// The OIDs of a btree's ordering operator for the column's type, and of a collation.
    pub operator: u32,
    pub collation: u32,
    pub is_descending: bool,
    pub are_nulls_first: bool,
}

#[derive(Default)]
pub(super) struct Sorter {
    parts: Option<Parts>,
    is_sorted: bool,
}

#[derive(Clone, Copy)]
struct Parts {
    sort: *mut pg_sys::Tuplesortstate,
    /// Compares by the first column.
    first: pg_sys::SortSupport,
    held: *mut TupleTableSlot,
    sorted: *mut TupleTableSlot,
}

impl Sorter {
    /// Drops the group.
    pub fn forget(&mut self) {
        // SAFETY: the sort is live.
        self.parts.inspect(|parts| unsafe { pg!(tuplesort_reset(parts.sort)) });
        self.is_sorted = false;
    }

    pub fn close(&mut self) {
        // SAFETY: this takes the sort's only handle. The executor drops the slots.
        self.parts.take().inspect(|parts| unsafe { pg!(tuplesort_end(parts.sort)) });
    }
}

impl Executor {
    fn with_sorter<T>(self, work: impl FnOnce(&mut Sorter) -> T) -> T {
        // SAFETY: the node is live, and no caller's `work` comes back to the sorter.
        work(unsafe { &mut (*self.own()).sorter })
    }

    #[inline]
    fn parts(self) -> Parts {
        self.with_sorter(|sorter| sorter.parts.expect("a group has been started"))
    }

    /// Starts an empty group. The columns are the same each time.
    pub fn start_group(self, columns: &[SortColumn]) {
        self.with_sorter(|sorter| {
            sorter.forget();
            sorter.parts.get_or_insert_with(|| self.lasting(|| self.new_parts(columns)));
        });
    }

    fn new_parts(self, columns: &[SortColumn]) -> Parts {
        let mut numbers: Vec<_> = columns.iter().map(|key| key.column as i16 + 1).collect();
        let mut operators: Vec<Oid> = columns.iter().map(|key| key.operator.into()).collect();
        let mut collations: Vec<Oid> = columns.iter().map(|key| key.collation.into()).collect();
        let mut nulls_first: Vec<_> = columns.iter().map(|key| key.are_nulls_first).collect();
        let (count, memory) = (columns.len() as i32, (settings::work_memory() / 1024) as i32);
        // SAFETY: the planner has chosen each operator for its column. The arrays are copied, and all
        // that is made lasts as long as the node.
        unsafe {
            let (layout, state) = ((*self.row()).tts_tupleDescriptor, (*self.0).base.ss.ps.state);
            let first = pg!(palloc0(size_of::<pg_sys::SortSupportData>()))
                .cast::<pg_sys::SortSupportData>();
            ((*first).ssup_cxt, (*first).ssup_collation) =
                (pg_sys::CurrentMemoryContext, collations[0]);
            (*first).ssup_attno = numbers[0];
            pg!(PrepareSortSupportFromOrderingOp(operators[0], first));
            let sort = pg!(tuplesort_begin_heap(
                layout,
                count,
                numbers.as_mut_ptr(),
                operators.as_mut_ptr(),
                collations.as_mut_ptr(),
                nulls_first.as_mut_ptr(),
                memory,
                null_mut(),
                0
            ));
            let slot = |kind| pg!(ExecInitExtraTupleSlot(state, layout, kind));
            Parts {
                sort,
                first,
                held: slot(&raw const pg_sys::TTSOpsVirtual),
                sorted: slot(&raw const pg_sys::TTSOpsMinimalTuple),
            }
        }
    }

    /// Keeps a copy of the row, in place of any that was held.
    pub fn hold(self) {
        let (held, row) = (self.parts().held, self.row());
        // SAFETY: this is `ExecCopySlot`, between slots of one layout.
        unsafe {
            let copy = (*(*held).tts_ops).copyslot.expect("a slot can be copied to");
            ffi::guard(|| copy(held, row));
        }
    }

    /// Whether the row has the first sort column of the one that is held.
    pub fn ties_with_held(self) -> bool {
        let Parts { first, held, .. } = self.parts();
        // SAFETY: both slots are virtual and have that column, which is NULL before a row is held.
        unsafe {
            let at = (*first).ssup_attno as usize - 1;
            let value = |slot: *mut TupleTableSlot| {
                ((*slot).tts_nvalid > 0 && !*(*slot).tts_isnull.add(at))
                    .then(|| *(*slot).tts_values.add(at))
            };
            let compare = (*first).comparator.expect("it has been prepared");
            match [value(held), value(self.row())] {
                [Some(a), Some(b)] => ffi::guard(|| compare(a, b, first)) == 0,
                [a, b] => a.is_none() && b.is_none(),
            }
        }
    }

    /// Adds the row to the group, or else the one that is held.
    pub fn add_to_group(self, is_held: bool) {
        let Parts { sort, held, .. } = self.parts();
        // SAFETY: the group has not been sorted, and the slot is of its layout.
        unsafe {
            let slot = if is_held { held } else { self.row() };
            assert!((*slot).tts_nvalid > 0 && !self.with_sorter(|sorter| sorter.is_sorted));
            pg!(tuplesort_puttupleslot(sort, slot));
        }
    }

    /// Makes the group's next row in order the node's, if there is one.
    pub fn advance_group(self) -> bool {
        let Parts { sort, sorted, .. } = self.parts();
        // SAFETY: the sort's row stays until the next is taken or the group is dropped.
        unsafe {
            if !self.with_sorter(|sorter| std::mem::replace(&mut sorter.is_sorted, true)) {
                pg!(tuplesort_performsort(sort));
            }
            let is_found =
                self.lasting(|| pg!(tuplesort_gettupleslot(sort, true, false, sorted, null_mut())));
            if is_found {
                self.copy_from(sorted, (*(*sorted).tts_tupleDescriptor).natts as usize);
            }
            is_found
        }
    }
}
