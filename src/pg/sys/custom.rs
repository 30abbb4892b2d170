//! The callbacks of a scan node of our own, from its path to its `EXPLAIN`, in terms of a safe trait.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use pgrx::pg_sys::{self, CustomScanState, NodeTag, TupleTableSlot};

use super::executor::{self, Executor, State};
use super::expression::{self, Node};
use super::handle::{Field, List, allocate, list};
use super::heap::pointer_of;
use super::paths::{Path, PathKey, Table};
use super::planner::Root;
use super::{ffi, memory, text};

const NAME: &CStr = c"tfidf";

pub trait Driver: Sized + 'static {
    fn new(executor: Executor, instructions: &[u8]) -> Self;
    /// Fills the executor's row, unless there are no more.
    fn advance(&mut self, executor: Executor) -> bool;
    fn restart(&mut self);
    fn explain(&self, explain: Explain);
}

/// The tables of callbacks, which PostgreSQL keeps pointers to.
struct Methods {
    path: pg_sys::CustomPathMethods,
    plan: pg_sys::CustomScanMethods,
    run: pg_sys::CustomExecMethods,
}

static METHODS: AtomicPtr<Methods> = AtomicPtr::new(null_mut());

/// Lets plans, those of parallel workers too, have the node.
pub fn install<D: Driver>() {
    let name = NAME.as_ptr();
    let methods = Box::into_raw(Box::new(Methods {
        path: pg_sys::CustomPathMethods {
            CustomName: name,
            PlanCustomPath: Some(plan),
            ..Default::default()
        },
        plan: pg_sys::CustomScanMethods { CustomName: name, CreateCustomScanState: Some(create) },
        run: pg_sys::CustomExecMethods {
            CustomName: name,
            BeginCustomScan: Some(begin::<D>),
            ExecCustomScan: Some(next::<D>),
            ReScanCustomScan: Some(restart::<D>),
            EndCustomScan: Some(end),
            ExplainCustomScan: Some(explain::<D>),
            ..Default::default()
        },
    }));
    METHODS.store(methods, Relaxed);
    // SAFETY: the methods are never freed.
    unsafe { pg!(RegisterCustomScanMethods(&raw const (*methods).plan)) };
}

/// All that a node is made from.
pub struct Blueprint {
    /// What [`Driver::new`] gets.
    pub instructions: Vec<u8>,
    /// The columns of its row: `ctid` and other Vars of the table, and then anything else. An
    /// expression above the node that equals one is read from there.
    pub columns: List<Node>,
    pub expressions: List<Node>,
    /// A child that gives rows has the Vars as its columns. Of one that is marked, only the bitmap is made.
    pub children: Vec<(Path, bool)>,
    pub order: List<PathKey>,
    pub rows: f64,
    pub startup_cost: f64,
    pub total_cost: f64,
}

impl Blueprint {
    /// A path of `table`. It is shared among workers if its first child is.
    pub fn path(self, root: Root, table: Table) -> Path {
        let path = allocate::<pg_sys::CustomPath>(NodeTag::T_CustomPath);
        let children = || self.children.iter().map(|(child, _)| child.as_ptr());
        let bitmaps: Vec<u8> =
            self.children.iter().map(|&(_, is_bitmap)| is_bitmap.into()).collect();
        // SAFETY: the node is new, and the handles are live. A list is a node.
        unsafe {
            let base = &raw mut (*path).path;
            ((*base).pathtype, (*base).parent, (*base).pathtarget) =
                (NodeTag::T_CustomScan, table.raw(), table.reltarget().raw());
            (*base).parallel_safe = (*table.as_ptr()).consider_parallel
                && children().all(|child| (*child).parallel_safe)
                && root.is_parallel_safe(self.columns)
                && root.is_parallel_safe(self.expressions);
            (*base).parallel_workers =
                children().next().map_or(0, |child| (*child).parallel_workers);
            ((*base).rows, (*base).startup_cost, (*base).total_cost) =
                (self.rows, self.startup_cost, self.total_cost);
            (*base).pathkeys = self.order.raw();
            (*path).flags = pg_sys::CUSTOMPATH_SUPPORT_PROJECTION;
            (*path).custom_paths = list(self.children.iter().map(|&(child, _)| child)).raw();
            let constants = [expression::bytes(&self.instructions), expression::bytes(&bitmaps)];
            let lists = [self.columns, self.expressions]
                .map(|items| Node::read(Field::<*mut ()>::raw(items)));
            (*path).custom_private = list(constants.into_iter().chain(lists)).raw();
            (*path).methods = &raw const (*METHODS.load(Relaxed)).path;
            Field::read(path)
        }
    }
}

impl Path {
    /// Whether a [`Blueprint`] made it.
    pub fn is_ours(self) -> bool {
        // SAFETY: the tag says what it is.
        self.node().tag() == NodeTag::T_CustomPath
            && unsafe {
                (*self.as_ptr().cast::<pg_sys::CustomPath>()).methods
                    == &raw const (*METHODS.load(Relaxed)).path
            }
    }
}

unsafe extern "C-unwind" fn plan(
    _root: *mut pg_sys::PlannerInfo,
    table: *mut pg_sys::RelOptInfo,
    path: *mut pg_sys::CustomPath,
    output: *mut pg_sys::List,
    _filters: *mut pg_sys::List,
    children: *mut pg_sys::List,
) -> *mut pg_sys::Plan {
    // SAFETY: these are the planner's arguments, for a path that a blueprint made. It has no
    // parameters, so its filters are the table's, which are among its expressions.
    unsafe {
        ffi::entry(|| {
            let private = List::<Node>::read((*path).custom_private).to_array();
            let [instructions, bitmaps, columns, expressions] =
                private.expect("a blueprint has four parts");
            let child = |(child, &is_bitmap): (Node, &u8)| {
                let mut plan = child.as_ptr().cast::<pg_sys::Plan>();
                if is_bitmap != 0 {
                    assert!((*plan).type_ == NodeTag::T_BitmapHeapScan);
                    plan = (*plan).lefttree;
                }
                Node::read(plan)
            };
            let children = List::<Node>::read(children)
                .iter()
                .zip(bitmaps.constant_bytes().unwrap_or_default());
            let plan = allocate::<pg_sys::CustomScan>(NodeTag::T_CustomScan);
            ((*plan).scan.plan.targetlist, (*plan).scan.scanrelid) = (output, (*table).relid);
            ((*plan).flags, (*plan).custom_plans) =
                ((*path).flags, list(children.map(child)).raw());
            (*plan).custom_scan_tlist =
                expression::targets(List::<Node>::read(columns.as_ptr()).iter()).raw();
            ((*plan).custom_exprs, (*plan).custom_private) =
                (expressions.raw(), list([instructions]).raw());
            (*plan).methods = &raw const (*METHODS.load(Relaxed)).plan;
            plan.cast()
        })
    }
}

unsafe extern "C-unwind" fn create(_plan: *mut pg_sys::CustomScan) -> *mut pg_sys::Node {
    // SAFETY: PostgreSQL calls this, and the node is new.
    unsafe {
        ffi::entry(|| {
            let state = allocate::<State>(NodeTag::T_CustomScanState);
            (*state).base.methods = &raw const (*METHODS.load(Relaxed)).run;
            state.cast()
        })
    }
}

unsafe extern "C-unwind" fn begin<D: Driver>(
    state: *mut CustomScanState,
    _: *mut pg_sys::EState,
    flags: i32,
) {
    // SAFETY: PostgreSQL passes the state that `create` made, for the plan that `plan` made.
    unsafe {
        ffi::entry(|| {
            let executor = Executor::begin(state.cast(), flags);
            let instructions = List::<Node>::read((*executor.plan()).custom_private)
                .nth(0)
                .expect("the plan has instructions");
            let driver = D::new(executor, instructions.constant_bytes().unwrap_or_default());
            (*executor.own()).driver = Some(Box::new(driver));
        });
    }
}

/// # Safety
/// `state` has been begun with the same `D`, and PostgreSQL is calling us about it.
#[inline(always)]
unsafe fn resume<D: Driver, R>(
    state: *mut CustomScanState,
    work: impl FnOnce(&mut D, Executor) -> R,
) -> R {
    // SAFETY: the caller's promise.
    unsafe {
        ffi::entry(|| {
            let executor = Executor(state.cast());
            let mut driver = (*executor.own()).driver.take().expect("the node has not failed");
            let result = work(&mut *(&raw mut *driver).cast::<D>(), executor);
            (*executor.own()).driver = Some(driver);
            result
        })
    }
}

unsafe extern "C-unwind" fn next<D: Driver>(state: *mut CustomScanState) -> *mut TupleTableSlot {
    // SAFETY: PostgreSQL calls this. A projection reads the row, which is in the expression context.
    unsafe {
        resume(
            state,
            #[inline(always)]
            |driver: &mut D, executor| {
                memory::within((*executor.context()).ecxt_per_tuple_memory, || {
                    let (row, projection) = (executor.row(), (*state).ss.ps.ps_ProjInfo);
                    if !driver.advance(executor) {
                        executor::clear(row);
                        return null_mut();
                    }
                    // `WHERE CURRENT OF` looks here.
                    executor.tid().inspect(|&tid| (*row).tts_tid = pointer_of(tid));
                    (*row).tts_tableOid = executor.heap().id();
                    if projection.is_null() {
                        return row;
                    }
                    executor::clear((*projection).pi_state.resultslot);
                    executor::project(projection)
                })
            },
        )
    }
}

unsafe extern "C-unwind" fn restart<D: Driver>(state: *mut CustomScanState) {
    // SAFETY: PostgreSQL calls this.
    unsafe {
        resume(state, |driver: &mut D, executor| {
            executor.restart();
            driver.restart();
        });
    }
}

unsafe extern "C-unwind" fn end(state: *mut CustomScanState) {
    // SAFETY: PostgreSQL calls this.
    unsafe { ffi::entry(|| Executor(state.cast()).end()) }
}

unsafe extern "C-unwind" fn explain<D: Driver>(
    state: *mut CustomScanState,
    ancestors: *mut pg_sys::List,
    output: *mut pg_sys::ExplainState,
) {
    // SAFETY: PostgreSQL calls this.
    unsafe {
        resume(state, |driver: &mut D, executor| {
            driver.explain(Explain { executor, ancestors, output })
        })
    }
}

/// Adds lines to the node's part of `EXPLAIN`.
#[derive(Clone, Copy)]
pub struct Explain {
    executor: Executor,
    ancestors: *mut pg_sys::List,
    output: *mut pg_sys::ExplainState,
}

impl Explain {
    pub fn executor(self) -> Executor {
        self.executor
    }

    /// One of the node's expressions, in SQL.
    pub fn expression(self, at: usize) -> String {
        self.deparse(self.executor.expressions().nth(at))
    }

    /// One of the columns of the node's row, in SQL.
    pub fn column(self, at: usize) -> String {
        self.deparse(self.executor.columns().nth(at).map(|column| column.expr()))
    }

    fn deparse(self, expression: Option<Node>) -> String {
        // SAFETY: these are what EXPLAIN has given us, and the result is a C string.
        unsafe {
            let context = pg!(set_deparse_context_plan(
                (*self.output).deparse_cxt,
                self.executor.plan().cast(),
                self.ancestors
            ));
            text::from_name(CStr::from_ptr(pg!(deparse_expression(
                expression.raw(),
                context,
                (*self.output).verbose,
                false
            ))))
        }
    }

    /// A line with these parts between `separator`s, unless there are none.
    pub fn line(self, label: &CStr, parts: impl IntoIterator<Item = String>, separator: &str) {
        let line = parts.into_iter().collect::<Vec<_>>().join(separator);
        let line = CString::new(text::to_server(line.as_bytes())).unwrap_or_default();
        if !line.is_empty() {
            // SAFETY: both are C strings.
            unsafe { pg!(ExplainPropertyText(label.as_ptr(), line.as_ptr(), self.output)) };
        }
    }

    /// A count that only `ANALYZE` shows.
    pub fn count(self, label: &CStr, count: u64) {
        // SAFETY: the label is a C string.
        unsafe {
            if (*self.output).analyze {
                pg!(ExplainPropertyInteger(label.as_ptr(), null_mut(), count as i64, self.output));
            }
        }
    }
}
