//! A table as the planner sees it: its filters, its indexes, and the paths that read it.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, Oid};

use super::expression::{self, Node};
use super::handle::{Field, List, duplicate, list};
use super::planner::Root;

handles! {
    Table(pg_sys::RelOptInfo = T_RelOptInfo) {
        relid: u32,
        rows / set_rows: f64,
        tuples: f64,
        pages: u32,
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
        amhasgetbitmap: bool,
    }
    /// A clause that rows must pass.
    Filter(pg_sys::RestrictInfo = T_RestrictInfo) { clause: Node, pseudoconstant: bool, security_level: u32 }
    IndexClause(pg_sys::IndexClause = T_IndexClause) { rinfo: Filter }
    Target(pg_sys::PathTarget = T_PathTarget) { exprs: List<Node> }
    PathKey(pg_sys::PathKey = T_PathKey) { pk_opfamily: Oid, pk_nulls_first: bool }
    /// A path of any type.
    Path(pg_sys::Path) {
        parent / set_parent: Table,
        pathtarget: Target,
        rows / set_rows: f64,
        startup_cost: f64,
        total_cost: f64,
        pathkeys / set_pathkeys: List<PathKey>,
        parallel_safe: bool,
    }
    IndexPath(pg_sys::IndexPath = T_IndexPath) {
        indexinfo / set_indexinfo: PlannedIndex,
        indexclauses: List<IndexClause>,
    }
    BitmapHeapPath(pg_sys::BitmapHeapPath = T_BitmapHeapPath) { bitmapqual: Path }
    BitmapAndPath(pg_sys::BitmapAndPath = T_BitmapAndPath) { bitmapquals: List<Path> }
    BitmapOrPath(pg_sys::BitmapOrPath = T_BitmapOrPath) { bitmapquals: List<Path> }
    GatherPath(pg_sys::GatherPath = T_GatherPath) { subpath: Path }
    ProjectionPath(pg_sys::ProjectionPath = T_ProjectionPath) { subpath: Path }
}

routines! {
    pub fn whole_rows = clamp_row_est(rows: f64) -> f64;
    fn check_predicates = check_index_predicates(root: Root, table: Table) -> ();
    /// Adds the scans, plain and bitmap, that PostgreSQL finds for the table's indexes and filters.
    pub fn add_index_paths = create_index_paths(root: Root, table: Table) -> ();
    fn is_index_operand = match_index_to_operand(operand: Node, column: i32, index: PlannedIndex) -> bool;
    /// Whether rows in the order `given` are also in the order `wanted`.
    pub fn is_in_order = pathkeys_contained_in(wanted: List<PathKey>, given: List<PathKey>) -> bool;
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
        copy.set_rows(whole_rows(copy.tuples() * root.selectivity(filters, copy)));
        copy
    }

    /// Makes these the columns of a stand-in.
    pub fn select(self, root: Root, columns: List<Node>) {
        // SAFETY: the handles are live, and the target is new.
        unsafe {
            let target = pg!(create_empty_pathtarget());
            (*target).exprs = columns.raw();
            (*self.as_ptr()).reltarget = pg!(set_pathtarget_cost_width(root.raw(), target));
        }
    }

    /// Whether its paths must take values from another table's rows.
    pub fn is_lateral(self) -> bool {
        // SAFETY: the table is live.
        unsafe { pg!(bms_num_members((*self.as_ptr()).lateral_relids)) > 0 }
    }

    /// Adds to a stand-in a scan of the whole heap, and one that workers share if they may.
    pub fn add_sequential_scans(self, root: Root) {
        // SAFETY: the handles are live.
        unsafe {
            let scan = |workers| {
                Path::read(pg!(create_seqscan_path(root.raw(), self.raw(), null_mut(), workers)))
            };
            self.add_path(scan(0));
            let workers = pg!(compute_parallel_worker(
                self.raw(),
                self.pages().into(),
                -1.0,
                pg_sys::max_parallel_workers_per_gather
            ));
            if (*self.as_ptr()).consider_parallel && workers > 0 {
                self.add_partial_path(scan(workers));
            }
        }
    }

    /// What it costs to read the pages of so many rows, in the table's order or at random.
    pub fn pages_cost(self, root: Root, rows: f64, is_in_order: bool) -> f64 {
        let (mut random, mut sequential) = (0.0, 0.0);
        // SAFETY: the handles are live.
        let pages = unsafe {
            pg!(get_tablespace_page_costs(
                (*self.as_ptr()).reltablespace,
                &mut random,
                &mut sequential
            ));
            pg!(index_pages_fetched(rows, self.pages(), 0.0, root.raw()))
        };
        // As for a bitmap, the more of the pages are read the nearer they lie.
        let nearness = if is_in_order {
            (pages / f64::from(self.pages().max(1))).min(1.0).sqrt()
        } else {
            0.0
        };
        pages * (random - (random - sequential) * nearness)
    }

    /// A scan of the heap by the bitmap of an index path, or of several combined.
    pub fn bitmap_scan(self, root: Root, bitmap: Path) -> Path {
        // SAFETY: the handles are live.
        unsafe {
            Field::read(pg!(create_bitmap_heap_path(
                root.raw(),
                self.raw(),
                bitmap.raw(),
                null_mut(),
                1.0,
                0
            )))
        }
    }

    /// Whether it is one item of FROM: not a join, and not a partition of one.
    pub fn is_base(self) -> bool {
        // SAFETY: the table is live.
        unsafe { (*self.as_ptr()).reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL }
    }

    /// Makes `path`, of `self`, give `partial` too, and aggregates its rows into those of `result` as
    /// if workers had begun. `None` unless the query's groups can be hashed.
    pub fn finish_counting(
        self,
        root: Root,
        path: Path,
        partial: Node,
        result: Self,
    ) -> Option<Path> {
        // SAFETY: the handles are live, the path is new, and its target is a copy.
        unsafe {
            #[cfg(feature = "pg15")]
            let keys: *mut pg_sys::List = root.parse().groupClause().raw();
            #[cfg(not(feature = "pg15"))]
            let keys = (*root.as_ptr()).processed_groupClause;
            let is_grouped = !root.parse().groupClause().is_empty();
            let groups = result.pathlist().nth(0)?.rows();
            if is_grouped && (keys.is_null() || !pg!(grouping_is_hashable(keys))) {
                return None;
            }
            let strategy = if is_grouped {
                pg_sys::AggStrategy::AGG_HASHED
            } else {
                pg_sys::AggStrategy::AGG_PLAIN
            };
            (*path.as_ptr()).pathtarget = pg!(copy_pathtarget(self.reltarget().raw()));
            path.pathtarget().push(partial);
            path.set_rows(groups.min(path.rows()));
            let (split, having) =
                (pg_sys::AggSplit::AGGSPLIT_FINAL_DESERIAL, root.parse().havingQual().raw());
            let costs = &pg_sys::AggClauseCosts::default();
            let target = result.reltarget().raw();
            Some(Field::read(pg!(create_agg_path(
                root.raw(),
                result.raw(),
                path.raw(),
                target,
                strategy,
                split,
                keys,
                having,
                costs,
                groups
            ))))
        }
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

    /// Whether its first column is `expression`.
    pub fn is_on(self, expression: Node) -> bool {
        is_index_operand(expression, 0, self)
    }

    /// The columns of its table that it includes beside its one key.
    pub fn included(self) -> Vec<i16> {
        // SAFETY: the array has an item for each column.
        unsafe {
            (1..(*self.as_ptr()).ncolumns as usize)
                .map(|at| *(*self.as_ptr()).indexkeys.add(at) as i16)
                .collect()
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

    pub fn collation(self) -> Oid {
        // SAFETY: the key is live, and has a class.
        unsafe { (*(*self.as_ptr()).pk_eclass).ec_collation }
    }

    /// The ways to compute it from just this table, each with its type among the family's operators.
    pub fn expressions_over(self, table: Table) -> Vec<(Node, Oid)> {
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
            members
                .filter(is_theirs)
                .map(|member| (Field::read((*member).em_expr), (*member).em_datatype))
                .collect()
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

    /// For a bitmap, or an index path taken as one: the cost of making it, and the share of rows in it.
    pub fn bitmap_estimate(self) -> (f64, f64) {
        let (mut cost, mut share) = (0.0, 0.0);
        // SAFETY: the path is live. It is an error if it is of another kind.
        unsafe { pg!(cost_bitmap_tree_node(self.raw(), &mut cost, &mut share)) };
        (cost, share)
    }

    /// Makes a new path count as one that the `enable_` settings forbid, if `other` does.
    pub fn disable_like(self, _other: Self) {
        // Before 18 that is a part of the cost.
        #[cfg(feature = "pg18")]
        // SAFETY: both paths are live.
        unsafe {
            (*self.as_ptr()).disabled_nodes = (*_other.as_ptr()).disabled_nodes;
        }
    }
}

impl Target {
    /// Adds a column that nothing sorts or groups by.
    pub fn push(self, column: Node) {
        // SAFETY: the handles are live. The list may be another target's too, so it is copied.
        unsafe {
            (*self.as_ptr()).exprs = list(self.exprs().iter()).raw();
            let references = (*self.as_ptr()).sortgrouprefs;
            if !references.is_null() {
                (*self.as_ptr()).sortgrouprefs = pg!(palloc(4 * self.exprs().len() + 4)).cast();
                (*self.as_ptr())
                    .sortgrouprefs
                    .copy_from_nonoverlapping(references, self.exprs().len());
            }
            pg!(add_column_to_pathtarget(self.raw(), column.raw(), 0));
        }
    }

    /// Puts NULL in place of the columns that are `unwanted`.
    pub fn blank(self, unwanted: impl Fn(Node) -> bool) {
        let column = |column: Node| {
            if unwanted(column) { expression::null(column.type_id()) } else { column }
        };
        // SAFETY: the target is live, and keeps its number of columns.
        unsafe { (*self.as_ptr()).exprs = list(self.exprs().iter().map(column)).raw() };
    }
}
