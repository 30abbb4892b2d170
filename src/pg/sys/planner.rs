//! The planner's state for a statement, and for each of its queries.

use std::any::Any;
use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;

use pgrx::pg_sys::{self, NodeTag, Oid};

use super::call::{Call, Parameter};
use super::expression::{FuncExpr, Node, SubPlan, TargetEntry, Tree};
use super::handle::{Field, List};
use super::memory;
use super::parameter::Internal;
use super::paths::{Filter, PathKey, Table};
use super::query::{Entry, Query};
use super::relation::Relation;

handles! {
    /// The state for one query.
    Root(pg_sys::PlannerInfo = T_PlannerInfo) {
        parse: Query,
        glob: Statement,
        parent_root: Option<Root>,
        init_plans: List<SubPlan>,
        query_pathkeys: List<PathKey>,
        limit_tuples: f64,
        tuple_fraction: f64,
        processed_tlist: List<TargetEntry>,
    }
    Statement(pg_sys::PlannerGlobal) {
        subroots: List<Root>,
        dependsOnRole / set_dependsOnRole: bool,
    }
}

unbound! {
    fn SS_process_sublinks(root: *mut pg_sys::PlannerInfo, expr: *mut pg_sys::Node, is_qual: bool) -> *mut pg_sys::Node;
}

routines! {
    /// The expression, with the values that its parameters and stable functions have now.
    pub fn estimate_value = estimate_expression_value(root: Root, expression: Node) -> Node;
}

thread_local! {
    /// What we keep for each statement that is being planned.
    static STATES: RefCell<Vec<(Statement, Rc<dyn Any>)>> = const { RefCell::new(Vec::new()) };
}

/// Forgets a statement when the planner's memory goes, before its address can be used again.
struct Forget(Statement);

impl Drop for Forget {
    fn drop(&mut self) {
        _ = STATES
            .try_with(|states| states.borrow_mut().retain(|(statement, _)| *statement != self.0));
    }
}

impl Root {
    /// This query's state, and then that of each query around it.
    pub fn levels(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |root| root.parent_root())
    }

    /// The outermost query's state. All the others can read its InitPlans.
    pub fn outermost(self) -> Self {
        self.levels().last().unwrap_or(self)
    }

    /// Runs `work`, which must not plan anything, on what we keep for the statement.
    pub fn with_state<T: Default + 'static, R>(self, work: impl FnOnce(&mut T) -> R) -> R {
        let statement = self.glob();
        let known = STATES.with_borrow(|states| {
            states.iter().rfind(|known| known.0 == statement).map(|known| known.1.clone())
        });
        let state = known.unwrap_or_else(|| {
            // SAFETY: the planner's context holds the statement, and `Forget` calls nothing.
            unsafe { memory::keep((*self.as_ptr()).planner_cxt, Forget(statement)) };
            let state = Rc::new(RefCell::<T>::default());
            STATES.with_borrow_mut(|states| states.push((statement, state.clone())));
            state
        });
        work(
            &mut state
                .downcast_ref::<RefCell<T>>()
                .expect("there is one type of state")
                .borrow_mut(),
        )
    }

    /// Plans the subqueries in an expression of this query, as it would itself in due course.
    pub fn plan_subqueries(self, expression: Node) -> Node {
        // SAFETY: the state is live. It may be gathering the parameters of another subquery, which
        // is being planned just now: those are set aside meanwhile.
        unsafe {
            let gathered = std::ptr::replace(&raw mut (*self.as_ptr()).plan_params, null_mut());
            let planned = SS_process_sublinks(self.as_ptr(), expression.raw(), false);
            (*self.as_ptr()).plan_params = gathered;
            Field::read(planned)
        }
    }

    /// Tells the statement of a subquery that it did not have when it judged what may run in parallel.
    pub fn admit(self, query: Query) {
        let statement = self.glob().as_ptr();
        // SAFETY: the state and the query are live.
        unsafe {
            // The letters of the three levels are not in their order.
            let hazard = pg!(max_parallel_hazard(query.raw()));
            let is_unsafe = hazard as u8 == pg_sys::PROPARALLEL_UNSAFE;
            if is_unsafe || (*statement).maxParallelHazard as u8 == pg_sys::PROPARALLEL_SAFE {
                (*statement).maxParallelHazard = hazard;
            }
            (*statement).parallelModeOK &= !is_unsafe;
            (*statement).parallelModeNeeded &= (*statement).parallelModeOK;
        }
    }

    /// The partitions of a table: the same that any scan of it in this statement is planned with.
    pub fn partitions_of(self, table: Relation) -> Vec<Oid> {
        if table.kind() != pg_sys::RELKIND_PARTITIONED_TABLE {
            return Vec::new();
        }
        // SAFETY: the table is open. The directory is made as the planner makes it, which also
        // destroys it, and it keeps each description until then.
        unsafe {
            let directory = &raw mut (*self.glob().as_ptr()).partition_directory;
            if (*directory).is_null() {
                *directory = pg!(CreatePartitionDirectory((*self.as_ptr()).planner_cxt, true));
            }
            let found = pg!(PartitionDirectoryLookup(*directory, table.as_ptr()));
            (0..(*found).nparts as usize).map(|at| *(*found).oids.add(at)).collect()
        }
    }

    /// The table with this number in the range table, once its paths are being made.
    pub fn table(self, number: u32) -> Option<Table> {
        // SAFETY: the array has the size that it states.
        unsafe {
            let is_there = (number as usize) < (*self.as_ptr()).simple_rel_array_size as usize;
            is_there
                .then(|| Field::read(*(*self.as_ptr()).simple_rel_array.add(number as usize)))?
        }
    }

    pub fn entry_of(self, table: Table) -> Entry {
        self.parse().rtable().numbered(table.relid()).expect("a base table has an entry")
    }

    /// The partitioned table, inheritance parent or UNION ALL that `table` is a part of.
    pub fn parent_of(self, table: Table) -> Option<Table> {
        // SAFETY: the array is NULL, or has a place for each table.
        unsafe {
            let parts = (*self.as_ptr()).append_rel_array;
            let part = (!parts.is_null()).then(|| *parts.add(table.relid() as usize))?;
            self.table((!part.is_null()).then(|| (*part).parent_relid)?)
        }
    }

    /// The query's columns and its HAVING, over the columns of `table`, if that is all that it reads
    /// or a part of all.
    pub fn outputs_over(self, table: Table) -> Option<List<Node>> {
        let whole = std::iter::successors(Some(table), |&table| self.parent_of(table)).last()?;
        let outputs = || {
            self.processed_tlist().iter().map(TargetEntry::expr).chain(self.parse().havingQual())
        };
        // SAFETY: the handles are live. Once HAVING is a list, it is still a node.
        unsafe {
            let (part, top) = (table.as_ptr(), whole.as_ptr());
            let outputs: List<Node> = pg!(bms_equal((*top).relids, (*self.as_ptr()).all_baserels))
                .then(|| outputs().collect())?;
            #[cfg(feature = "pg15")]
            let (part, top) = ((*part).relids, (*top).relids);
            Some(if part == top {
                outputs
            } else {
                Field::read(pg!(adjust_appendrel_attrs_multilevel(
                    self.raw(),
                    outputs.raw(),
                    part,
                    top
                )))
            })
        }
    }

    /// Runs `work`, which makes paths, as if the query wanted its rows in another order.
    pub fn wanting_order(self, order: List<PathKey>, work: impl FnOnce()) {
        // SAFETY: the state is live. After an error it is not used again.
        unsafe {
            let wanted = std::ptr::replace(&raw mut (*self.as_ptr()).query_pathkeys, order.raw());
            work();
            (*self.as_ptr()).query_pathkeys = wanted;
        }
    }

    /// Whether a parallel worker could evaluate these.
    pub fn is_parallel_safe(self, expressions: impl Tree) -> bool {
        // SAFETY: the handles are live.
        unsafe { pg!(is_parallel_safe(self.raw(), expressions.raw())) }
    }

    /// What it costs to evaluate an expression for one row.
    pub fn cost_of(self, expression: Node) -> f64 {
        let mut cost = pg_sys::QualCost::default();
        // SAFETY: the handles are live.
        unsafe { pg!(cost_qual_eval_node(&mut cost, expression.raw(), self.raw())) };
        cost.per_tuple
    }

    /// The share of the rows of `table` that pass all these filters.
    pub fn selectivity(self, filters: List<Filter>, table: Table) -> f64 {
        let (number, inner) = (table.relid() as i32, pg_sys::JoinType::JOIN_INNER);
        // SAFETY: the handles are live.
        unsafe { pg!(clauselist_selectivity(self.raw(), filters.raw(), number, inner, null_mut())) }
    }
}

/// The `internal` of a planner support function.
pub struct SupportRequest(Option<Node>);

impl Parameter<'_> for SupportRequest {
    unsafe fn read(call: &Call, position: usize) -> Self {
        // SAFETY: the planner passes a node.
        Self(
            call.datum(position)
                .and_then(|request| unsafe { Field::read(request.cast_mut_ptr::<()>()) }),
        )
    }
}

impl SupportRequest {
    /// If this is a request to simplify a call in some query, has `simplify` give what replaces it.
    ///
    /// The state that comes with the call need not be that of its own query. The call has all its
    /// arguments in order, and must be copied to be kept.
    pub fn simplify(self, simplify: impl FnOnce(Root, FuncExpr) -> Option<Node>) -> Internal {
        let request = self.0.filter(|request| request.tag() == NodeTag::T_SupportRequestSimplify);
        // SAFETY: the tag says what it is. Outside a query, the state is NULL or a stub with none.
        let replacement = request.and_then(|request| unsafe {
            let request = request.as_ptr().cast::<pg_sys::SupportRequestSimplify>();
            let root = Option::<Root>::read((*request).root)
                .filter(|root| !(*root.as_ptr()).parse.is_null())?;
            simplify(root, Field::read((*request).fcall))
        });
        Internal::of(replacement)
    }

    /// The call, if this is a request to simplify one, in a query or not.
    pub fn call(self) -> Option<FuncExpr> {
        let request =
            self.0.filter(|request| request.tag() == NodeTag::T_SupportRequestSimplify)?;
        // SAFETY: the tag says what it is.
        Some(unsafe {
            Field::read((*request.as_ptr().cast::<pg_sys::SupportRequestSimplify>()).fcall)
        })
    }
}

/// The first `internal` of a selectivity function.
impl Parameter<'_> for Root {
    unsafe fn read(call: &Call, position: usize) -> Self {
        // SAFETY: the planner passes its state.
        unsafe {
            Field::read(call.datum(position).map_or(null_mut::<()>(), pg_sys::Datum::cast_mut_ptr))
        }
    }
}

/// The second `internal` of a selectivity function.
pub struct Operands(pub List<Node>);

impl Parameter<'_> for Operands {
    unsafe fn read(call: &Call, position: usize) -> Self {
        // SAFETY: the planner passes a list of expressions.
        Self(unsafe {
            Field::read(call.datum(position).map_or(null_mut::<()>(), pg_sys::Datum::cast_mut_ptr))
        })
    }
}
