//! What a scan node of our own can do while it runs.
//!
//! The node has one *row*, of which its output is made: some of the table's columns, and then columns
//! that we fill. Its expressions, which go by their place in the plan's list, read that row. Its
//! first column is the `ctid`. All that a call allocates is gone at the next [`Executor::start_row`].

use std::any::Any;
use std::ptr::null_mut;
use std::rc::Rc;

use pgrx::pg_sys::{self, Datum, ExprState, NodeTag, Oid, PlanState, TupleTableSlot};

use super::datum::{self, Includable};
use super::expression::{self, Node, TargetEntry, Var};
use super::fetch::Fetcher;
use super::handle::{Field, List};
use super::heap::{Heap, tid_of};
use super::parameter::Lent;
use super::relation::{IndexRelation, Relation};
use super::snapshot::Snapshot;
use super::sorter::Sorter;
use super::value::Value;
use super::{ffi, memory, text, walk};
use crate::index::{Rows, Tid};

/// PostgreSQL's state for the node, and ours after it.
#[repr(C)]
pub(super) struct State {
    pub base: pg_sys::CustomScanState,
    pub own: *mut Own,
}

pub(super) struct Own {
    expressions: Vec<*mut ExprState>,
    /// How many of the row's columns are the table's, and what copies them from a row of the table.
    variables: usize,
    loading: *mut pg_sys::ProjectionInfo,
    fetcher: Option<Fetcher>,
    indexes: Vec<pg_sys::Relation>,
    pub sorter: Sorter,
    /// The safe part of the node. It is taken out while it runs.
    pub driver: Option<Box<dyn Any>>,
}

/// A node between its beginning and its end. It must not be kept longer.
#[derive(Clone, Copy)]
pub struct Executor(pub(super) *mut State);

/// What `ExecProject` does, in the current context.
///
/// # Safety
/// The projection's input is in its expression context, and its result slot is empty.
#[inline]
pub(super) unsafe fn project(projection: *mut pg_sys::ProjectionInfo) -> *mut TupleTableSlot {
    // SAFETY: the caller's promise.
    unsafe {
        let (state, context) = (&raw mut (*projection).pi_state, (*projection).pi_exprContext);
        // From 18 a projection has no result, and must be given no place for one.
        let mut is_null = false;
        let is_null = if cfg!(feature = "pg18") { null_mut() } else { &raw mut is_null };
        let function = (*state).evalfunc.expect("it has been compiled");
        ffi::guard(|| function(state, context, is_null));
        mark_full((*state).resultslot)
    }
}

/// # Safety
/// The slots that the expression reads are in `context`.
#[inline]
unsafe fn run(state: *mut ExprState, context: *mut pg_sys::ExprContext) -> Option<Datum> {
    let mut is_null = false;
    // SAFETY: the caller's promise.
    let value = unsafe {
        let function = (*state).evalfunc.expect("it has been compiled");
        ffi::guard(|| function(state, context, &mut is_null))
    };
    (!is_null).then_some(value)
}

/// What `ExecClearTuple` does.
///
/// # Safety
/// `slot` is virtual, so this raises no error.
#[inline]
pub(super) unsafe fn clear(slot: *mut TupleTableSlot) {
    // SAFETY: the caller's promise.
    unsafe { (*(*slot).tts_ops).clear.expect("every slot can be cleared")(slot) }
}

/// What `ExecStoreVirtualTuple` does.
///
/// # Safety
/// `slot` is virtual, and each of its columns is NULL or has a value before it is read.
#[inline]
unsafe fn mark_full(slot: *mut TupleTableSlot) -> *mut TupleTableSlot {
    // SAFETY: the caller's promise.
    unsafe {
        (*slot).tts_flags &= !(pg_sys::TTS_FLAG_EMPTY as u16);
        (*slot).tts_nvalid = (*(*slot).tts_tupleDescriptor).natts as i16;
    }
    slot
}

impl Executor {
    /// Compiles the node's expressions, and begins its children.
    ///
    /// # Safety
    /// PostgreSQL is beginning the node, with these flags.
    pub(super) unsafe fn begin(state: *mut State, flags: i32) -> Self {
        let executor = Self(state);
        // SAFETY: the caller's promise. The row's leading Vars are those of the table.
        unsafe {
            let (parent, row) = (state.cast::<PlanState>(), executor.row());
            for child in List::<Node>::read((*executor.plan()).custom_plans).iter() {
                let child = pg!(ExecInitNode(child.raw(), (*parent).state, flags));
                (*state).base.custom_ps = pg!(lappend((*state).base.custom_ps, child.cast()));
            }
            let compile = |expression: Node| pg!(ExecInitExpr(expression.raw(), parent));
            let expressions = executor.expressions().iter().map(compile).collect();
            let variables = executor
                .columns()
                .iter()
                .map(TargetEntry::expr)
                .take_while(|column| column.is::<Var>());
            let variables = expression::targets(variables);
            let loading = pg!(ExecBuildProjectionInfo(
                variables.raw(),
                executor.context(),
                row,
                null_mut(),
                null_mut()
            ));
            (*row).tts_isnull.write_bytes(1, executor.columns().len());
            let (fetcher, indexes, sorter, driver) = Default::default();
            let own = Own {
                expressions,
                variables: variables.len(),
                loading,
                fetcher,
                indexes,
                sorter,
                driver,
            };
            (*state).own = memory::keep(pg_sys::CurrentMemoryContext, own);
        }
        executor
    }

    /// # Safety
    /// PostgreSQL is starting the node again.
    pub(super) unsafe fn restart(self) {
        // SAFETY: the caller's promise. A child whose parameters have changed restarts when it is run.
        unsafe {
            let changed = (*self.0).base.ss.ps.chgParam;
            for child in self.children() {
                if !changed.is_null() {
                    pg!(UpdateChangedParamSet(child, changed));
                }
                if (*child).chgParam.is_null() {
                    pg!(ExecReScan(child));
                }
            }
            pg!(ExecScanReScan(self.0.cast()));
            (*self.own()).fetcher.iter_mut().for_each(Fetcher::rewind);
            (*self.own()).sorter.forget();
        }
    }

    /// # Safety
    /// PostgreSQL is ending the node.
    pub(super) unsafe fn end(self) {
        // SAFETY: the caller's promise. Indexes stay locked, as after any scan.
        unsafe {
            let own = self.own();
            (*own).driver = None;
            (*own).sorter.close();
            (*own).fetcher.take().into_iter().for_each(Fetcher::close);
            (*own)
                .indexes
                .drain(..)
                .for_each(|index| pg!(relation_close(index, pg_sys::NoLock as i32)));
            self.children().for_each(|child| pg!(ExecEndNode(child)));
        }
    }

    #[inline]
    pub(super) fn own(self) -> *mut Own {
        // SAFETY: the node is live.
        unsafe { (*self.0).own }
    }

    pub(super) fn plan(self) -> *mut pg_sys::CustomScan {
        // SAFETY: the node is live.
        unsafe { (*self.0).base.ss.ps.plan.cast() }
    }

    #[inline]
    pub(super) fn row(self) -> *mut TupleTableSlot {
        // SAFETY: the node is live.
        unsafe { (*self.0).base.ss.ss_ScanTupleSlot }
    }

    #[inline]
    pub(super) fn context(self) -> *mut pg_sys::ExprContext {
        // SAFETY: the node is live.
        unsafe { (*self.0).base.ss.ps.ps_ExprContext }
    }

    /// Runs `work` in the memory that lasts as long as the node.
    #[inline]
    pub(super) fn lasting<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the node is live.
        unsafe { memory::within((*self.context()).ecxt_per_query_memory, work) }
    }

    fn children(self) -> impl Iterator<Item = *mut PlanState> {
        // SAFETY: the node is live, and the list is of its children's states.
        unsafe { List::<Node>::read((*self.0).base.custom_ps) }
            .iter()
            .map(|child| child.as_ptr().cast())
    }

    pub(super) fn expressions(self) -> List<Node> {
        // SAFETY: the plan is live.
        unsafe { Field::read((*self.plan()).custom_exprs) }
    }

    pub(super) fn columns(self) -> List<TargetEntry> {
        // SAFETY: the plan is live.
        unsafe { Field::read((*self.plan()).custom_scan_tlist) }
    }

    fn expression(self, at: usize) -> Node {
        self.expressions().nth(at).expect("the plan has the expression")
    }

    /// How many of the row's columns are the table's.
    #[inline]
    pub fn variable_count(self) -> usize {
        // SAFETY: the node is live.
        unsafe { (*self.own()).variables }
    }

    /// For each of the row's columns, whether the node's output or one of these expressions reads it.
    pub fn columns_read(self, expressions: impl Iterator<Item = usize>) -> Vec<bool> {
        // SAFETY: the plan is live.
        let output: List<TargetEntry> = unsafe { Field::read((*self.plan()).scan.plan.targetlist) };
        let mut is_read = vec![false; self.columns().len()];
        let readers =
            output.iter().map(TargetEntry::expr).chain(expressions.map(|at| self.expression(at)));
        readers
            .flat_map(walk::all::<Var>)
            .for_each(|column| is_read[column.varattno() as usize - 1] = true);
        is_read
    }

    #[inline]
    pub fn heap<'a>(self) -> Heap<'a> {
        // SAFETY: the table is open while the node is live, and has an index of ours.
        unsafe { Heap::new(Relation::new((*self.0).base.ss.ss_currentRelation)) }
    }

    #[inline]
    pub fn snapshot<'a>(self) -> Snapshot<'a> {
        // SAFETY: the executor scans under its statement's snapshot.
        unsafe { Snapshot::new((*(*self.0).base.ss.ps.state).es_snapshot) }
    }

    /// An index of ours, which stays open until the node ends, so that nothing rebuilds it meanwhile.
    pub fn index<'a>(self, id: Oid) -> IndexRelation<'a> {
        // SAFETY: the node is live, and closes its indexes when it ends.
        unsafe {
            let open = (*self.own()).indexes.iter().copied().find(|&index| (*index).rd_id == id);
            let index = open.unwrap_or_else(|| {
                let index = pg!(relation_open(id, pg_sys::AccessShareLock as i32));
                (*self.own()).indexes.push(index);
                index
            });
            IndexRelation::recognize(Relation::new(index)).expect("the index is ours")
        }
    }

    /// Forgets the row.
    #[inline]
    pub fn start_row(self) {
        ffi::check_for_interrupts();
        // SAFETY: the node is live, and nothing of the last row is used again. Columns that are not
        // filled again are NULL, or are never read.
        unsafe {
            let (row, context) = (self.row(), self.context());
            clear(row);
            if !(*(*context).ecxt_per_tuple_memory).isReset {
                pg!(MemoryContextReset((*context).ecxt_per_tuple_memory));
            }
            (*context).ecxt_scantuple = mark_full(row);
        }
    }

    /// Fills the row's columns from a row of the table.
    ///
    /// # Safety
    /// `slot` holds one.
    #[inline]
    unsafe fn load(self, slot: *mut TupleTableSlot) {
        // SAFETY: the caller's promise.
        unsafe {
            (*self.context()).ecxt_scantuple = slot;
            (*self.context()).ecxt_scantuple = project((*self.own()).loading);
        }
    }

    /// Has `read` put a row of the table in the fetcher's slot, and loads it if it does.
    #[inline]
    fn read_table(self, read: impl FnOnce(&mut Fetcher) -> bool) -> bool {
        // SAFETY: the node is live, and closes the fetcher when it ends. No other code has it meanwhile.
        unsafe {
            let fetcher = (*self.own())
                .fetcher
                .get_or_insert_with(|| self.lasting(|| Fetcher::new(self.heap())));
            let is_found = self.lasting(|| read(fetcher));
            if is_found {
                self.load(fetcher.slot);
            }
            is_found
        }
    }

    /// Loads the visible version of the row that an index names, if there is one.
    #[inline]
    pub fn fetch(self, tid: Tid) -> bool {
        self.read_table(|fetcher| fetcher.fetch(tid, self.snapshot()))
    }

    /// Loads the table's next row, if there is one.
    pub fn advance_table(self) -> bool {
        // SAFETY: the snapshot and the lasting memory outlive the node.
        self.read_table(|fetcher| unsafe { fetcher.advance(self.snapshot()) })
    }

    /// If a row of the table has changed under `FOR UPDATE` or a write, and the plan is run again for
    /// its new version alone: loads that, or says that it has been given.
    pub fn advance_rechecked(self) -> Option<bool> {
        // SAFETY: the node is live. This is what `ExecScan` does, whose arrays have a place for each table.
        unsafe {
            let (recheck, table) =
                ((*(*self.0).base.ss.ps.state).es_epq_active, (*self.plan()).scan.scanrelid);
            if recheck.is_null() {
                return None;
            }
            let at = table as usize - 1;
            let (slot, is_done) =
                (*(*recheck).relsubs_slot.add(at), (*recheck).relsubs_done.add(at));
            if !*is_done && slot.is_null() && (*(*recheck).relsubs_rowmark.add(at)).is_null() {
                return None;
            }
            Some(
                !is_done.replace(true)
                    && if slot.is_null() {
                        self.read_table(|fetcher| {
                            pg!(EvalPlanQualFetchRowMark(recheck, table, fetcher.slot))
                        })
                    } else {
                        let is_found = (*slot).tts_flags & pg_sys::TTS_FLAG_EMPTY as u16 == 0;
                        is_found.then(|| self.load(slot)).is_some()
                    },
            )
        }
    }

    fn child(self, nth: usize) -> *mut PlanState {
        self.children().nth(nth).expect("the plan has the child")
    }

    /// Loads the next row of a child that gives the table's columns, if there is one.
    #[inline]
    pub fn advance_child(self, nth: usize) -> bool {
        let child = self.child(nth);
        // SAFETY: this is `ExecProcNode`. The child's columns are the row's first ones.
        unsafe {
            let slot = self.lasting(|| {
                if !(*child).chgParam.is_null() {
                    pg!(ExecReScan(child));
                }
                let next = (*child).ExecProcNode.expect("a node can be run");
                ffi::guard(|| next(child))
            });
            let is_found =
                !slot.is_null() && (*slot).tts_flags & pg_sys::TTS_FLAG_EMPTY as u16 == 0;
            if is_found {
                self.copy_from(slot, (*self.own()).variables);
            }
            is_found
        }
    }

    /// # Safety
    /// `slot` holds a row whose first `count` columns are like ours, until ours is next started.
    #[inline]
    pub(super) unsafe fn copy_from(self, slot: *mut TupleTableSlot, count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if ((*slot).tts_nvalid as usize) < count {
                pg!(slot_getsomeattrs_int(slot, count as i32));
            }
            let row = self.row();
            for at in 0..count {
                *(*row).tts_values.add(at) = *(*slot).tts_values.add(at);
                *(*row).tts_isnull.add(at) = *(*slot).tts_isnull.add(at);
            }
        }
    }

    /// The rows that a child, which makes a bitmap, may have.
    pub fn rows_of_child(self, nth: usize) -> Rows {
        // SAFETY: the bitmap is checked to be one, and is ours to free.
        self.lasting(|| unsafe {
            let bitmap = pg!(MultiExecProcNode(self.child(nth)));
            assert!((*bitmap).type_ == NodeTag::T_TIDBitmap);
            super::scan::take_rows(bitmap.cast())
        })
    }

    /// The place of the row's own version, unless it was not read from the table.
    #[inline]
    pub fn tid(self) -> Option<Tid> {
        // SAFETY: the first column is a `tid`.
        unsafe {
            (!*(*self.row()).tts_isnull)
                .then(|| tid_of(*(*(*self.row()).tts_values).cast_mut_ptr()))
        }
    }

    /// # Safety
    /// `value` is of the column's type, and lasts until the next row is started.
    #[inline]
    unsafe fn set(self, column: usize, value: Option<Datum>) {
        // SAFETY: the caller's promise, and the column is checked to be there.
        unsafe {
            let row = self.row();
            assert!(column < (*(*row).tts_tupleDescriptor).natts as usize);
            *(*row).tts_values.add(column) = value.unwrap_or(Datum::null());
            *(*row).tts_isnull.add(column) = value.is_none();
        }
    }

    #[inline]
    pub fn set_null(self, column: usize) {
        // SAFETY: NULL is of every type.
        unsafe { self.set(column, None) }
    }

    /// What fills one of the row's columns, whose type is one that an index can include.
    pub fn field(self, column: usize) -> RowField {
        let type_id = self.columns().nth(column).expect("the row has the column").expr().type_id();
        RowField {
            executor: self,
            column,
            kind: Includable::of(type_id).expect("the planner has checked the type"),
        }
    }

    /// Puts an expression's value in a column of its type.
    #[inline]
    pub fn store(self, at: usize, column: usize) {
        debug_assert!(
            self.columns()
                .nth(column)
                .is_some_and(|column| column.expr().type_id() == self.expression(at).type_id())
        );
        // SAFETY: the planner has made the column for that expression.
        unsafe { self.set(column, self.value(at)) }
    }

    #[inline]
    fn value(self, at: usize) -> Option<Datum> {
        // SAFETY: the node is live, and its row is in its expression context.
        unsafe { run((&(*self.own()).expressions)[at], self.context()) }
    }

    /// Evaluates an expression, for the errors that it may raise.
    pub fn evaluate(self, at: usize) {
        self.value(at);
    }

    #[inline]
    pub fn is_true(self, at: usize) -> bool {
        self.value(at).is_some_and(|flag| flag.value() as u8 != 0)
    }

    /// An expression that gives a `bytea`.
    pub fn with_bytes<T>(self, at: usize, work: impl FnOnce(Option<&[u8]>) -> T) -> T {
        // SAFETY: the planner has put a varlena there, and the row's memory outlasts `work`.
        work(self.value(at).map(|value| unsafe { Value::new(value) }.contents()))
    }

    #[inline]
    pub fn with_text<T>(self, at: usize, work: impl FnOnce(Option<&str>) -> T) -> T {
        self.with_bytes(at, |bytes| work(bytes.map(text::from_server)))
    }

    /// An expression that gives a loan.
    pub fn lent<T: Any>(self, at: usize) -> Option<Rc<T>> {
        assert!(self.expression(at).type_id() == pg_sys::INTERNALOID);
        // SAFETY: the only `internal` that a plan of ours holds is a loan, and it has just been given.
        unsafe { Lent::new(self.value(at)).0 }
    }

    /// As [`datum::encode_operand`].
    pub fn operand(self, at: usize) -> Vec<Vec<u8>> {
        // SAFETY: an expression's value is of its type.
        unsafe { datum::encode_operand(self.expression(at).type_id(), self.value(at)) }
    }

    /// An expression of built-in arithmetic that gives a `float8`. `None` if it fails on its numbers.
    pub fn try_arithmetic(self, at: usize) -> Option<Option<f64>> {
        let mut is_null = false;
        // SAFETY: the node is live. Such an expression holds nothing when it fails but memory.
        let value = unsafe {
            let (state, context) = ((&(*self.own()).expressions)[at], self.context());
            let function = (*state).evalfunc.expect("it has been compiled");
            ffi::guard_unless(pgrx::PgSqlErrorCode::ERRCODE_DATA_EXCEPTION, || {
                function(state, context, &mut is_null)
            })
        };
        value.map(|value| (!is_null).then(|| f64::from_bits(value.value() as u64)))
    }
}

#[derive(Clone, Copy)]
pub struct RowField {
    executor: Executor,
    column: usize,
    kind: Includable,
}

impl RowField {
    /// Gives it the value that an index keeps as `bytes`.
    #[inline]
    pub fn set(self, bytes: Option<&[u8]>) {
        // SAFETY: the value is made for the column's type, in the row's memory.
        unsafe { self.executor.set(self.column, bytes.map(|bytes| self.kind.decode(bytes))) }
    }

    /// For a `bigint`. It stays for later rows, until it is set again.
    #[inline]
    pub fn set_count(self, count: u64) {
        assert!(self.kind.id() == pg_sys::INT8OID);
        // SAFETY: the column has that type.
        unsafe { self.executor.set(self.column, Some(count.into())) }
    }

    /// For a `float8`.
    #[inline]
    pub fn set_float(self, number: Option<f64>) {
        assert!(self.kind.id() == pg_sys::FLOAT8OID);
        // SAFETY: the column has that type.
        unsafe { self.executor.set(self.column, number.map(|number| number.to_bits().into())) }
    }
}
