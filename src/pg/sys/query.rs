//! Queries and their range tables: reading them, and making new ones.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, NodeTag, Oid, RTEKind};

use super::expression::{self, Node, TargetEntry, Tree};
use super::handle::{Field, List, Name, allocate, list};
use super::relation::Relation;

#[cfg(feature = "pg15")]
type RawPermission = pg_sys::RangeTblEntry;
#[cfg(not(feature = "pg15"))]
type RawPermission = pg_sys::RTEPermissionInfo;

handles! {
    Query(pg_sys::Query = T_Query) {
        commandType: pg_sys::CmdType::Type,
        resultRelation: i32,
        hasAggs / set_hasAggs: bool,
        hasSubLinks / set_hasSubLinks: bool,
        hasRecursive / set_hasRecursive: bool,
        cteList / set_cteList: List<Cte>,
        rtable / set_rtable: List<Entry>,
        jointree: FromExpr,
        targetList / set_targetList: List<TargetEntry>,
        returningList: List<TargetEntry>,
        groupClause: List<SortClause>,
        groupingSets: List<Node>,
        havingQual: Option<Node>,
        sortClause: List<SortClause>,
        distinctClause: List<SortClause>,
        hasWindowFuncs: bool,
        hasTargetSRFs: bool,
        limitOffset / set_limitOffset: Option<Node>,
        setOperations: Option<Node>,
    }
    FromExpr(pg_sys::FromExpr = T_FromExpr) { fromlist / set_fromlist: List<Node>, quals: Option<Node> }
    Join(pg_sys::JoinExpr = T_JoinExpr) { jointype: pg_sys::JoinType::Type, larg: Node, rarg: Node }
    /// An item of FROM that is one entry.
    Reference(pg_sys::RangeTblRef = T_RangeTblRef) { rtindex: i32 }
    SortClause(pg_sys::SortGroupClause) { tleSortGroupRef: u32 }
    /// An entry of a range table.
    Entry(pg_sys::RangeTblEntry = T_RangeTblEntry) {
        rtekind: RTEKind::Type,
        relid: Oid,
        relkind: u8,
        rellockmode: i32,
        inh / set_inh: bool,
        inFromCl: bool,
        lateral / set_lateral: bool,
        tablesample: Option<Node>,
        subquery: Option<Query>,
        security_barrier: bool,
        securityQuals / set_securityQuals: List<Node>,
        joinaliasvars: List<Node>,
        #[cfg(feature = "pg18")]
        groupexprs: List<Node>,
        functions: List<FunctionInFrom>,
        ctename: Option<Name>,
        ctelevelsup / set_ctelevelsup: u32,
        self_reference: bool,
    }
    FunctionInFrom(pg_sys::RangeTblFunction) { funcexpr: Node }
    Cte(pg_sys::CommonTableExpr = T_CommonTableExpr) {
        ctename: Name,
        ctequery: Query,
        cterecursive: bool,
        ctematerialized / set_ctematerialized: pg_sys::CTEMaterialize::Type,
    }
    /// The privileges that a query needs on one relation.
    Permission(RawPermission) { relid: Oid, checkAsUser / set_checkAsUser: Oid }
}

impl Query {
    /// `SELECT` with nothing in it yet.
    pub fn empty() -> Self {
        let query = allocate::<pg_sys::Query>(NodeTag::T_Query);
        // SAFETY: the node is new, and both lists may be empty.
        unsafe {
            ((*query).commandType, (*query).canSetTag) = (pg_sys::CmdType::CMD_SELECT, true);
            (*query).jointree = pg!(makeFromExpr(null_mut(), null_mut()));
            Field::read(query)
        }
    }

    /// `SELECT FROM entry`.
    pub fn over(entry: Entry) -> Self {
        let query = Self::empty();
        let reference = allocate::<pg_sys::RangeTblRef>(NodeTag::T_RangeTblRef);
        // SAFETY: the node is new.
        let reference = unsafe {
            (*reference).rtindex = 1;
            Field::read(reference)
        };
        query.set_rtable(list([entry]));
        query.jointree().set_fromlist(list([reference]));
        query
    }

    /// `SELECT FROM relation`, which needs the current user's privileges on `columns`.
    pub fn over_relation(relation: Relation, inherit: bool, columns: &[i16]) -> Self {
        // SAFETY: the relation is open. The parser's state is new, and gets it as entry 1.
        unsafe {
            let (state, lock) = (pg!(make_parsestate(null_mut())), pg_sys::AccessShareLock as i32);
            pg!(addRangeTableEntryForRelation(
                state,
                relation.as_ptr(),
                lock,
                null_mut(),
                inherit,
                true
            ));
            for &column in columns {
                pg!(markVarForSelectPriv(
                    state,
                    pg!(makeVar(1, column, Oid::INVALID, -1, Oid::INVALID, 0))
                ));
            }
            let query = Self::over(Field::read((*(*(*state).p_rtable).elements).ptr_value));
            #[cfg(not(feature = "pg15"))]
            {
                (*query.as_ptr()).rteperminfos = (*state).p_rteperminfos;
            }
            query
        }
    }

    /// Makes these its columns.
    pub fn selecting(self, expressions: impl IntoIterator<Item = Node>) -> Self {
        self.set_targetList(expression::targets(expressions));
        self.set_hasSubLinks(self.hasSubLinks() || self.targetList().has_sublink());
        self
    }

    /// `(query)`, as an expression.
    pub fn as_scalar(self) -> Node {
        let link = allocate::<pg_sys::SubLink>(NodeTag::T_SubLink);
        // SAFETY: the node is new.
        unsafe {
            (*link).subLinkType = pg_sys::SubLinkType::EXPR_SUBLINK;
            ((*link).subselect, (*link).location) = (self.raw(), -1);
            Field::read(link)
        }
    }

    /// `(query) AS corpus`, as an entry.
    pub fn as_entry(self) -> Entry {
        // SAFETY: the parser's state is new, and this only reads the query's select list.
        unsafe {
            let (state, alias) =
                (pg!(make_parsestate(null_mut())), pg!(makeAlias(c"corpus".as_ptr(), null_mut())));
            Field::read(
                (*pg!(addRangeTableEntryForSubquery(state, self.raw(), alias, false, true))).p_rte,
            )
        }
    }

    /// On 15, an entry that names no relation gives a permission with no OID.
    pub fn permissions(self) -> List<Permission> {
        // SAFETY: the node is live.
        unsafe {
            #[cfg(feature = "pg15")]
            return Field::read((*self.as_ptr()).rtable);
            #[cfg(not(feature = "pg15"))]
            return Field::read((*self.as_ptr()).rteperminfos);
        }
    }

    /// A copy of a SELECT, with views expanded and row security applied for the current user.
    pub fn rewritten(self) -> Self {
        let copy = self.deep_copy();
        // SAFETY: the copy is ours to change.
        let queries: List<Self> = unsafe {
            pg!(AcquireRewriteLocks(copy.raw(), true, false));
            Field::read(pg!(QueryRewrite(copy.raw())))
        };
        queries.nth(0).expect("a SELECT stays a SELECT")
    }

    /// Plans a copy of a SELECT from one table, and says whether another extension's scan, or a
    /// foreign one, would give some of its rows.
    pub fn needs_foreign_scan(self) -> bool {
        /// # Safety
        /// `plan` is NULL or a plan.
        unsafe fn has_one(plan: *mut pg_sys::Plan) -> bool {
            // SAFETY: the caller's promise, and the tag says what it is.
            !plan.is_null()
                && unsafe {
                    match (*plan).type_ {
                        NodeTag::T_CustomScan | NodeTag::T_ForeignScan => true,
                        NodeTag::T_Append => {
                            let parts: List<Node> =
                                Field::read((*plan.cast::<pg_sys::Append>()).appendplans);
                            parts.iter().any(|part| has_one(part.raw()))
                        }
                        _ => has_one((*plan).lefttree),
                    }
                }
        }
        // SAFETY: the planner may be entered again, and gets a query of its own to change.
        unsafe {
            has_one((*pg!(planner(self.rewritten().raw(), c"".as_ptr(), 0, null_mut()))).planTree)
        }
    }
}

impl Entry {
    /// An entry that no FROM names. A cached plan still locks its table, and depends on it.
    pub fn unread(table: Oid) -> Self {
        let entry = allocate::<pg_sys::RangeTblEntry>(NodeTag::T_RangeTblEntry);
        // SAFETY: the node is new, and the rest are look-ups by OID.
        unsafe {
            ((*entry).relid, (*entry).relkind) = (table, pg!(get_rel_relkind(table)));
            (*entry).rellockmode = pg_sys::AccessShareLock as i32;
            (*entry).eref = pg!(makeAlias(pg!(get_rel_name(table)), null_mut()));
            Field::read(entry)
        }
    }

    /// If this is the expansion of a view: the entry that names it, and holds its privileges.
    pub fn view(self) -> Option<Self> {
        if self.rtekind() != RTEKind::RTE_SUBQUERY {
            return None;
        }
        // On 15 it is the OLD entry, which comes first in the view's query and is not in its FROM.
        let entry = match cfg!(feature = "pg15") {
            true => self
                .subquery()?
                .rtable()
                .nth(0)
                .filter(|old| old.rtekind() == RTEKind::RTE_RELATION && !old.inFromCl())?,
            false => self,
        };
        (entry.relid() != Oid::INVALID && entry.relkind() == pg_sys::RELKIND_VIEW).then_some(entry)
    }

    /// Turns the expansion of a view back into its name.
    pub fn collapse_view(self) {
        let Some(view) = self.view() else { return };
        // SAFETY: both entries are live, and are copied out before the write.
        unsafe {
            let (alias, eref) = ((*self.as_ptr()).alias, (*self.as_ptr()).eref);
            let mut entry =
                pg_sys::RangeTblEntry { alias, eref, inh: true, inFromCl: true, ..*view.as_ptr() };
            (entry.rtekind, entry.subquery, entry.security_barrier) =
                (RTEKind::RTE_RELATION, null_mut(), false);
            self.as_ptr().write(entry);
        }
    }

    /// Whose privileges a table of `query` is read with, if not the current user's.
    pub fn reader(self, query: Query) -> Option<Oid> {
        // SAFETY: the entry is live.
        #[cfg(feature = "pg15")]
        let (permission, _): (Permission, _) = (unsafe { Field::read(self.as_ptr()) }, query);
        // SAFETY: the entry is live.
        #[cfg(not(feature = "pg15"))]
        let permission = query.permissions().numbered(unsafe { (*self.as_ptr()).perminfoindex })?;
        Some(permission.checkAsUser()).filter(|&user| user != Oid::INVALID)
    }
}

impl Permission {
    /// The columns that it must be allowed to select, unless it selects nothing.
    pub fn selected_columns(self) -> Option<Vec<i16>> {
        // SAFETY: the node is live, and the set is of column numbers, with an offset.
        unsafe {
            let next = |&member: &i32| {
                Some(pg!(bms_next_member((*self.as_ptr()).selectedCols, member)))
                    .filter(|&next| next >= 0)
            };
            let members = std::iter::successors(next(&-1), next);
            let column = |member| (member + pg_sys::FirstLowInvalidHeapAttributeNumber) as i16;
            ((*self.as_ptr()).requiredPerms & pg_sys::ACL_SELECT as pg_sys::AclMode != 0)
                .then(|| members.map(column).collect())
        }
    }
}
