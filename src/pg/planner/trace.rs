//! Follows a document back to the rows that are its corpus.
//!
//! A scope is the queries around an expression, outermost first. The safety rule of `nodes` holds
//! throughout: all pointers are into trees that the planner keeps alive.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Node, NodeTag, Oid, Query, RTEKind, RangeTblEntry, Var};

use super::catalog::is_built_in;
use super::nodes::{all, any, cast, copy, item, items, replace, tag};

/// Why a document has no corpus: a sentence for the error's detail.
pub type Lost = &'static str;

pub const NOT_A_COLUMN: Lost = "The document is a constant or a variable, not a column.";
pub const CORRELATED: Lost =
    "The document comes from rows that depend on another part of the query.";
pub const VOLATILE: Lost = "The document comes from something volatile.";

pub struct Corpus {
    pub source: Source,
    /// Over the source's columns, as range table entry 1.
    pub doc: *mut Node,
}

pub enum Source {
    /// A table or a view, with its partitions and children if `inherit`.
    Relation { id: Oid, inherit: bool },
    /// Any other item of the FROM list of the last query of `scope`.
    Item { entry: *mut RangeTblEntry, scope: Vec<*mut Query> },
}

/// The query `up` levels above the last one, and its own scope.
pub fn enclosing(scope: &[*mut Query], up: u32) -> Result<(*mut Query, &[*mut Query]), Lost> {
    let level = scope.len().checked_sub(1 + up as usize).ok_or(CORRELATED)?;
    Ok((scope[level], &scope[..=level]))
}

pub unsafe fn trace(doc: *mut Node, scope: &[*mut Query]) -> Result<Corpus, Lost> {
    // SAFETY: see the module. `doc` is a fresh copy before its columns are renumbered.
    unsafe {
        pg_sys::check_stack_depth();
        let doc = see_through_aliases(doc, scope);
        check_is_row_expression(doc)?;
        let mut columns = all::<Var>(doc);
        let (number, up) =
            columns.first().map(|var| (var.varno, var.varlevelsup)).ok_or(NOT_A_COLUMN)?;
        if columns.iter().any(|var| (var.varno, var.varlevelsup) != (number, up)) {
            return Err("The document joins columns of several tables.");
        }
        for var in &mut columns {
            **var = *pg_sys::makeVar(1, var.varattno, var.vartype, var.vartypmod, var.varcollid, 0);
        }
        let (query, scope) = enclosing(scope, up)?;
        let entry = &mut *item::<RangeTblEntry>((*query).rtable, number).ok_or(CORRELATED)?;
        let whole = match view_of(entry) {
            Some(id) => Source::Relation { id, inherit: true },
            None => Source::Item { entry, scope: scope.to_vec() },
        };
        let (inner, outer) = match entry.rtekind {
            RTEKind::RTE_RELATION => {
                return table(&*query, number, entry).map(|source| Corpus { source, doc });
            }
            RTEKind::RTE_SUBQUERY if entry.security_barrier => {
                return Ok(Corpus { source: whole, doc });
            }
            RTEKind::RTE_SUBQUERY if !entry.subquery.is_null() => (entry.subquery, scope),
            RTEKind::RTE_CTE if !entry.self_reference => {
                let (cte, scope) = cte_of(entry, entry.ctelevelsup, scope)?;
                ((*cte).ctequery.cast(), scope)
            }
            RTEKind::RTE_VALUES | RTEKind::RTE_TABLEFUNC => {
                return Ok(Corpus { source: whole, doc });
            }
            RTEKind::RTE_FUNCTION if calls_only_built_ins(entry) => {
                return Ok(Corpus { source: whole, doc });
            }
            RTEKind::RTE_FUNCTION => {
                return Err("The document comes from a function in FROM that is not built in.");
            }
            _ => return Err("The document comes from rows that cannot be read a second time."),
        };
        match in_terms_of(&*inner, doc) {
            Some(doc) => trace(doc, &[outer, &[inner]].concat()),
            None => Ok(Corpus { source: whole, doc }),
        }
    }
}

/// A copy of `doc` without join aliases, grouping columns or placeholders.
unsafe fn see_through_aliases(doc: *mut Node, scope: &[*mut Query]) -> *mut Node {
    // SAFETY: see the module.
    unsafe {
        replace(doc, |node| {
            if let Some(placeholder) = cast::<pg_sys::PlaceHolderVar>(node) {
                return Some(see_through_aliases(placeholder.phexpr.cast(), scope));
            }
            let var = cast::<Var>(node)?;
            let (query, _) = enclosing(scope, var.varlevelsup).ok()?;
            let entry = &*item::<RangeTblEntry>((*query).rtable, var.varno)?;
            let meanings = match entry.rtekind {
                RTEKind::RTE_JOIN => entry.joinaliasvars,
                #[cfg(feature = "pg18")]
                RTEKind::RTE_GROUP => entry.groupexprs,
                _ => return None,
            };
            let meaning = copy(item::<Node>(meanings, var.varattno)?);
            pg_sys::IncrementVarSublevelsUp(meaning, var.varlevelsup as i32, 0);
            Some(see_through_aliases(meaning, scope))
        })
    }
}

/// Whether a node takes its value from several rows, or gives several.
unsafe fn spans_rows(expression: *mut Node) -> bool {
    use NodeTag::{T_Aggref, T_GroupingFunc, T_WindowFunc};
    // SAFETY: see the module.
    unsafe {
        pg_sys::expression_returns_set(expression)
            || any(expression, |node, depth| {
                depth == 0 && matches!(tag(node), Some(T_Aggref | T_GroupingFunc | T_WindowFunc))
            })
    }
}

/// Whether a node is a subquery's result, which the planner may already have turned into a plan.
pub unsafe fn is_planned_subquery(node: *mut Node) -> bool {
    // SAFETY: see the module.
    unsafe {
        matches!(tag(node), Some(NodeTag::T_SubPlan | NodeTag::T_AlternativeSubPlan))
            || cast::<pg_sys::Param>(node)
                .is_some_and(|param| param.paramkind == pg_sys::ParamKind::PARAM_EXEC)
    }
}

unsafe fn check_is_row_expression(doc: *mut Node) -> Result<(), Lost> {
    // SAFETY: see the module.
    unsafe {
        if spans_rows(doc) {
            Err(
                "The document is made by an aggregate, a window or a set function outside FROM: move that into a subquery in FROM.",
            )
        } else if any(doc, |node, _| {
            tag(node) == Some(NodeTag::T_SubLink) || is_planned_subquery(node)
        }) {
            Err("The document is made by a subquery outside FROM.")
        } else if pg_sys::contain_volatile_functions(doc) {
            Err(VOLATILE)
        } else {
            Ok(())
        }
    }
}

/// `doc` over the inputs of `query`, unless `query` itself makes the rows.
unsafe fn in_terms_of(query: &Query, doc: *mut Node) -> Option<*mut Node> {
    let outputs = if query.commandType == pg_sys::CmdType::CMD_SELECT {
        query.targetList
    } else {
        query.returningList
    };
    let mut is_complete = query.setOperations.is_null();
    // SAFETY: see the module.
    unsafe {
        let doc = replace(doc, |node| {
            let output = pg_sys::get_tle_by_resno(outputs, cast::<Var>(node)?.varattno).as_ref();
            is_complete &= output.is_some();
            Some(copy(output?.expr).cast())
        });
        (is_complete && !spans_rows(doc)).then_some(doc)
    }
}

unsafe fn table(query: &Query, number: i32, entry: &RangeTblEntry) -> Result<Source, Lost> {
    // Writing to a view puts its table in its place, so the view's own rows are out of sight.
    let is_written_barrier = |entry: &RangeTblEntry| {
        let is_written_view = entry.rtekind == RTEKind::RTE_RELATION
            && entry.relkind as u8 == pg_sys::RELKIND_VIEW
            && entry.rellockmode == pg_sys::RowExclusiveLock as i32;
        // SAFETY: the statement holds a lock on the view, and a view's options are `ViewOptions`.
        is_written_view
            && unsafe {
                let view = pg_sys::relation_open(entry.relid, pg_sys::NoLock as i32);
                let options = (*view).rd_options.cast::<pg_sys::ViewOptions>().as_ref();
                let is_barrier = options.is_some_and(|options| options.security_barrier);
                pg_sys::relation_close(view, pg_sys::NoLock as i32);
                is_barrier
            }
    };
    let is_excluded = entry.relkind as u8 == pg_sys::RELKIND_COMPOSITE_TYPE;
    let is_target = query.resultRelation == number || is_excluded;
    // SAFETY: see the module.
    let mut entries = unsafe { items::<RangeTblEntry>(query.rtable).map(|entry| &*entry) };
    if is_target && entry.relkind as u8 != pg_sys::RELKIND_VIEW && entries.any(is_written_barrier) {
        return Err("The document comes from a security_barrier view that is being written to.");
    }
    // INSERT has no ONLY, and its entry never says that it inherits.
    let inherit = entry.inh || is_target && query.commandType == pg_sys::CmdType::CMD_INSERT;
    Ok(Source::Relation { id: entry.relid, inherit })
}

/// The view that an entry is the expansion of.
pub unsafe fn view_of(entry: &RangeTblEntry) -> Option<Oid> {
    // SAFETY: see the module.
    unsafe { view_entry(entry) }.map(|entry| entry.relid)
}

/// The entry that names an expanded view and holds the privileges asked of it.
pub unsafe fn view_entry(entry: &RangeTblEntry) -> Option<&RangeTblEntry> {
    if entry.rtekind != RTEKind::RTE_SUBQUERY {
        return None;
    }
    // On 15 it is the OLD entry, which comes first in the view's query and is not in its FROM.
    // SAFETY: see the module.
    #[cfg(feature = "pg15")]
    let entry = unsafe { item::<RangeTblEntry>(entry.subquery.as_ref()?.rtable, 1)?.as_ref() }
        .filter(|old| old.rtekind == RTEKind::RTE_RELATION && !old.inFromCl)?;
    (entry.relid != Oid::INVALID && entry.relkind as u8 == pg_sys::RELKIND_VIEW).then_some(entry)
}

/// The CTE that `entry` names, `up` levels above the last query of `scope`; and its own scope.
pub unsafe fn cte_of<'a>(
    entry: &RangeTblEntry,
    up: u32,
    scope: &'a [*mut Query],
) -> Result<(*mut pg_sys::CommonTableExpr, &'a [*mut Query]), Lost> {
    let (query, scope) = enclosing(scope, up)?;
    // SAFETY: see the module. Names are C strings.
    unsafe {
        let mut ctes = items::<pg_sys::CommonTableExpr>((*query).cteList);
        let cte = ctes.find(|cte| CStr::from_ptr((**cte).ctename) == CStr::from_ptr(entry.ctename));
        Ok((cte.ok_or(CORRELATED)?, scope))
    }
}

unsafe fn calls_only_built_ins(entry: &RangeTblEntry) -> bool {
    // SAFETY: see the module.
    unsafe {
        items::<pg_sys::RangeTblFunction>(entry.functions).all(|function| {
            cast::<pg_sys::FuncExpr>((*function).funcexpr)
                .is_some_and(|call| is_built_in(call.funcid))
        })
    }
}
