//! A table as the planner sees it: its filters, its indexes, and the paths that read it.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, NodeTag, Oid};

use super::expression::{self, Node, TargetEntry};
use super::handle::{Field, List, allocate, duplicate, list};
use super::planner::Root;

handles! {
    Table(pg_sys::RelOptInfo = T_RelOptInfo) {
        relid: u32,
        rows / set_rows: f64,
        tuples: f64,
        reltarget: Target,
        pathlist: List<Path>,
        partial_pathlist: List<Path>,
        indexlist: List<PlannedIndex>,
        baserestrictinfo: List<Filter>,
        joininfo: List<Filter>,
    }
    PlannedIndex(pg_sys::IndexOptInfo = T_IndexOptInfo) {
        indexoid: Oid,
        relam: Oid,
        rel / set_rel: Table,
        tuples: f64,
        indpred / set_indpred: List<Node>,
        predOK: bool,
        indrestrictinfo: List<Filter>,
        indextlist: List<TargetEntry>,
    }
    /// A clause that rows must pass.
    Filter(pg_sys::RestrictInfo = T_RestrictInfo) { clause: Node, pseudoconstant: bool }
    IndexClause(pg_sys::IndexClause = T_IndexClause) { rinfo: Filter }
    Target(pg_sys::PathTarget = T_PathTarget) { exprs: List<Node> }
    PathKey(pg_sys::PathKey = T_PathKey) { pk_opfamily: Oid }
    /// A path of any type.
    Path(pg_sys::Path) { parent / set_parent: Table, rows / set_rows: f64 }
    IndexPath(pg_sys::IndexPath = T_IndexPath) {
        indexinfo / set_indexinfo: PlannedIndex,
        indexclauses: List<IndexClause>,
        indexorderbys: List<Node>,
    }
    BitmapHeapPath(pg_sys::BitmapHeapPath = T_BitmapHeapPath) { bitmapqual: Path }
    BitmapAndPath(pg_sys::BitmapAndPath = T_BitmapAndPath) { bitmapquals: List<Path> }
    BitmapOrPath(pg_sys::BitmapOrPath = T_BitmapOrPath) { bitmapquals: List<Path> }
    LimitPath(pg_sys::LimitPath = T_LimitPath) { subpath / set_subpath: Path }
    ProjectionPath(pg_sys::ProjectionPath = T_ProjectionPath) { subpath: Path }
}

routines! {
    pub fn whole_rows = clamp_row_est(rows: f64) -> f64;
    fn check_predicates = check_index_predicates(root: Root, table: Table) -> ();
    /// Adds the scans, plain and bitmap, that PostgreSQL finds for the table's indexes and filters.
    pub fn add_index_paths = create_index_paths(root: Root, table: Table) -> ();
    fn is_index_operand = match_index_to_operand(operand: Node, column: i32, index: PlannedIndex) -> bool;
    /// Whether a filter may be applied before those of row security.
    pub fn may_run_first = restriction_is_securely_promotable(filter: Filter, table: Table) -> bool;
    /// The filters, and the parts of the index's predicate that they do not imply.
    pub fn with_predicate = add_predicate_to_index_quals(index: PlannedIndex, filters: List<Filter>) -> List<Filter>;
}

/// What an access method says of a scan.
pub struct Costs {
    pub startup: f64,
    pub total: f64,
    pub selectivity: f64,
}

impl Table {
    /// A copy that is ours to change, with other filters and no paths yet. It has copies of the
    /// indexes that `keep` gives back.
    pub fn stand_in(
        self,
        root: Root,
        (filters, joins): (List<Filter>, List<Filter>),
        keep: impl FnMut(PlannedIndex) -> Option<PlannedIndex>,
    ) -> Self {
        // SAFETY: the table is live, and only the copy is changed.
        let copy: Self = unsafe {
            let copy = duplicate(self.as_ptr());
            ((*copy).pathlist, (*copy).partial_pathlist, (*copy).ppilist) =
                (null_mut(), null_mut(), null_mut());
            ((*copy).baserestrictinfo, (*copy).joininfo) = (filters.raw(), joins.raw());
            (*copy).indexlist =
                list(self.indexlist().iter().map(PlannedIndex::private_copy).filter_map(keep))
                    .raw();
            Field::read(copy)
        };
        copy.indexlist().iter().for_each(|index| index.set_rel(copy));
        check_predicates(root, copy);
        copy
    }

    /// Whether it is one item of FROM: not a join, and not a partition of one.
    pub fn is_base(self) -> bool {
        // SAFETY: the table is live.
        unsafe { (*self.as_ptr()).reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL }
    }

    /// A path that reads nothing and gives one row, with `columns` in place of those of its target.
    /// No parallel worker runs it.
    pub fn one_row(self, root: Root, columns: List<Node>) -> Path {
        assert_eq!(columns.len(), self.reltarget().exprs().len());
        // SAFETY: the handles are live. The target's copy is ours, and keeps its number of columns.
        unsafe {
            let target = pg!(copy_pathtarget(self.reltarget().raw()));
            (*target).exprs = columns.raw();
            let path = pg!(create_group_result_path(root.raw(), self.raw(), target, null_mut()));
            (*path).path.parallel_safe = false;
            Field::read(path)
        }
    }

    /// Offers a path, which must not be used again: PostgreSQL frees those that others beat.
    pub fn add_path(self, path: Path) {
        // SAFETY: the handles are live.
        unsafe { pg!(add_path(self.raw(), path.raw())) }
    }

    /// As [`Self::add_path`], for a path that parallel workers share.
    pub fn add_partial_path(self, path: Path) {
        // SAFETY: the handles are live.
        unsafe { pg!(add_partial_path(self.raw(), path.raw())) }
    }
}

impl PlannedIndex {
    pub fn private_copy(self) -> Self {
        // SAFETY: the index is live.
        unsafe { Field::read(duplicate(self.as_ptr())) }
    }

    /// Gives a private copy of a one-column index the collation of [`expression::operation`].
    pub fn with_default_collation(self) -> Self {
        // SAFETY: the array is replaced, and not changed.
        unsafe { (*self.as_ptr()).indexcollations = duplicate(&pg_sys::DEFAULT_COLLATION_OID) };
        self
    }

    /// Has a private copy of a one-column index claim that it can return that column.
    pub fn returning_its_column(self) -> Self {
        // SAFETY: the array is replaced, and not changed.
        unsafe { (*self.as_ptr()).canreturn = duplicate(&true) };
        self
    }

    /// Whether its first column is `expression`.
    pub fn is_on(self, expression: Node) -> bool {
        is_index_operand(expression, 0, self)
    }

    pub fn is_on_expression(self) -> bool {
        // SAFETY: an index has at least one column.
        unsafe { *(*self.as_ptr()).indexkeys == 0 }
    }

    /// A scan under these filters, each `column operator value`. It is in the order of a sort key by
    /// way of an ordering operation, or else index-only.
    pub fn path(self, root: Root, filters: &[Filter], order: Option<(Node, PathKey)>) -> Path {
        // SAFETY: the handles are live, and the clauses are new. Zeros say column 0, and not lossy.
        unsafe {
            let clause = |&filter: &Filter| {
                let clause = allocate::<pg_sys::IndexClause>(NodeTag::T_IndexClause);
                ((*clause).rinfo, (*clause).indexquals) = (filter.raw(), list([filter]).raw());
                IndexClause::read(clause)
            };
            let path = pg!(create_index_path(
                root.raw(),
                self.raw(),
                list(filters.iter().map(clause)).raw(),
                list(order.map(|(operation, _)| operation)).raw(),
                order.map_or(null_mut(), |_| pg!(lappend_int(null_mut(), 0))),
                list(order.map(|(_, key)| key)).raw(),
                pg_sys::ScanDirection::ForwardScanDirection,
                order.is_none(),
                (*self.rel().as_ptr()).lateral_relids,
                1.0,
                false,
            ));
            // The table's own flag covers its filters. A worker must also be able to compute the order.
            (*path).path.parallel_safe &=
                pg!(is_parallel_safe(root.raw(), (*path).indexorderbys.cast()));
            Field::read(path)
        }
    }
}

impl Filter {
    /// A filter that applies wherever this one does. If it `replaces` this one, a join above a scan
    /// that has applied it does not apply this one again.
    pub fn with_clause(self, root: Root, clause: Node, replaces: bool) -> Self {
        // SAFETY: the handles are live, and the filter is copied out.
        unsafe {
            let old = *self.as_ptr();
            #[cfg(feature = "pg15")]
            let (new, _) = (
                pg!(make_restrictinfo(
                    root.raw(),
                    clause.raw(),
                    old.is_pushed_down,
                    old.outerjoin_delayed,
                    false,
                    old.security_level,
                    old.required_relids,
                    old.outer_relids,
                    old.nullable_relids,
                )),
                replaces,
            );
            #[cfg(not(feature = "pg15"))]
            let new = pg!(make_restrictinfo(
                root.raw(),
                clause.raw(),
                old.is_pushed_down,
                old.has_clone,
                old.is_clone,
                false,
                old.security_level,
                old.required_relids,
                old.incompatible_relids,
                old.outer_relids,
            ));
            #[cfg(not(feature = "pg15"))]
            if replaces {
                (*new).rinfo_serial = old.rinfo_serial;
            }
            Field::read(new)
        }
    }

    /// Fills in the planner's cache of the share of rows that pass, unless it has marked the filter
    /// as redundant there.
    pub fn set_selectivity(self, share: f64) {
        // SAFETY: the filter is live.
        unsafe {
            if (*self.as_ptr()).norm_selec <= 1.0 {
                ((*self.as_ptr()).norm_selec, (*self.as_ptr()).outer_selec) = (share, share);
            }
        }
    }
}

impl PathKey {
    /// The btree strategy that it sorts by, unless it sorts by something volatile.
    pub fn strategy(self) -> Option<i16> {
        // SAFETY: the key is live, and has a class.
        unsafe {
            #[cfg(feature = "pg18")]
            let strategy = (*self.as_ptr()).pk_cmptype as i16;
            #[cfg(not(feature = "pg18"))]
            let strategy = (*self.as_ptr()).pk_strategy as i16;
            (!(*(*self.as_ptr()).pk_eclass).ec_has_volatile).then_some(strategy)
        }
    }

    /// The ways to compute it from just this table.
    pub fn expressions_over(self, table: Table) -> Vec<Node> {
        // SAFETY: the handles are live, and a class has members.
        unsafe {
            let (class, tables) = ((*self.as_ptr()).pk_eclass, (*table.as_ptr()).relids);
            #[cfg(feature = "pg18")]
            let members = {
                let mut cursor = pg_sys::EquivalenceMemberIterator::default();
                pg!(setup_eclass_member_iterator(&mut cursor, class, tables));
                std::iter::from_fn(move || {
                    Option::<Node>::read(pg!(eclass_member_iterator_next(&mut cursor)))
                })
            };
            #[cfg(not(feature = "pg18"))]
            let members = List::<Node>::read((*class).ec_members).iter();
            let members = members.map(|member| member.as_ptr().cast::<pg_sys::EquivalenceMember>());
            let is_theirs = |&member: &*mut pg_sys::EquivalenceMember| {
                pg!(bms_equal((*member).em_relids, tables))
            };
            members.filter(is_theirs).map(|member| Field::read((*member).em_expr)).collect()
        }
    }
}

impl Path {
    pub fn node(self) -> Node {
        // SAFETY: a path is a node.
        unsafe { Field::read(self.as_ptr()) }
    }

    /// Whether it takes values from another table's rows.
    pub fn is_parameterized(self) -> bool {
        // SAFETY: the path is live.
        unsafe { !(*self.as_ptr()).param_info.is_null() }
    }
}

impl ProjectionPath {
    /// A projection like this one, but with NULL in place of the sort key with this reference.
    pub fn without_key(self, root: Root, reference: u32) -> Path {
        // SAFETY: the path is live. The copy of its target is ours, and has no references or one
        // for each expression.
        unsafe {
            let path = (*self.as_ptr()).path;
            let target = pg!(copy_pathtarget(path.pathtarget));
            let references = (*target).sortgrouprefs;
            let column = |(at, column): (usize, Node)| match !references.is_null()
                && *references.add(at) == reference
            {
                true => expression::null(column.type_id()),
                false => column,
            };
            (*target).exprs =
                list(Target::read(target).exprs().iter().enumerate().map(column)).raw();
            Field::read(pg!(create_projection_path(
                root.raw(),
                path.parent,
                self.subpath().raw(),
                target
            )))
        }
    }
}
