//! The query that reads a corpus, as if the user had written it.
//!
//! Nothing of a view owner's rights may carry over, or scores would tell of rows that the view
//! hides. So a table gets a fresh entry, a copied FROM item has its views and row security undone,
//! and the rewriter then applies both for the current user. The safety rule of `nodes` holds.

use std::ffi::CStr;
use std::ptr::null_mut;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, CommonTableExpr, Node, Query, RTEKind, RangeTblEntry, Var};

use super::nodes::{
    all, any, as_node, cast, copy, empty_select, items, levels_up, list, make, walk,
};
use super::trace::{self, CORRELATED, Corpus, Lost, Source, VOLATILE};
use crate::pg::{error, text};

/// `SELECT FROM source`, with the privileges that the document's columns need.
pub unsafe fn select_from<'a>(corpus: &Corpus) -> Result<&'a mut Query, Lost> {
    let query = empty_select();
    // SAFETY: see the module. The lock on the relation is held to the end of the transaction.
    unsafe {
        match &corpus.source {
            &Source::Relation { id, inherit } => {
                let (state, lock) =
                    (pg_sys::make_parsestate(null_mut()), pg_sys::AccessShareLock as i32);
                let relation = pg_sys::relation_open(id, lock);
                pg_sys::addRangeTableEntryForRelation(
                    state,
                    relation,
                    lock,
                    null_mut(),
                    inherit,
                    true,
                );
                pg_sys::relation_close(relation, pg_sys::NoLock as i32);
                for column in all::<Var>(corpus.doc) {
                    pg_sys::markVarForSelectPriv(state, column);
                }
                query.rtable = (*state).p_rtable;
                #[cfg(not(feature = "pg15"))]
                {
                    query.rteperminfos = (*state).p_rteperminfos;
                }
            }
            Source::Item { entry, scope } => {
                let entry = copy(*entry);
                // The planner sets `inh` when it flattens a UNION ALL.
                ((*entry).lateral, (*entry).inh) = (false, false);
                query.rtable = list([entry]);
                let mut ctes = Vec::new();
                detach(as_node(query), 1, scope, &mut ctes)?;
                query.cteList = list(ctes.iter().map(|&(_, copy)| copy));
                query.hasRecursive = ctes.iter().any(|&(_, copy)| (*copy).cterecursive);
                query.hasSubLinks =
                    any(query, |node, depth| depth == 1 && cast::<pg_sys::SubLink>(node).is_some());
                undo_rewriting(query);
                if pg_sys::contain_volatile_functions(as_node(query)) {
                    return Err(VOLATILE);
                }
            }
        }
        let reference = make::<pg_sys::RangeTblRef>();
        reference.rtindex = 1;
        (*query.jointree).fromlist = list([as_node(reference)]);
    }
    Ok(query)
}

/// Makes a copied tree stand alone: refuses what it takes from the queries around it, except CTEs,
/// which it copies to `ctes` beside their originals. The tree's nodes at depth `top` belong to the
/// last query of `scope`, and will belong to the new query.
unsafe fn detach(
    tree: *mut Node,
    top: u32,
    scope: &[*mut Query],
    ctes: &mut Vec<(*mut CommonTableExpr, *mut CommonTableExpr)>,
) -> Result<(), Lost> {
    let mut outer_ctes = Vec::new();
    // SAFETY: see the module. Only the copy is changed.
    unsafe {
        let is_correlated = any(tree, |node, depth| {
            let below = depth.saturating_sub(top);
            if let Some(entry) = cast::<RangeTblEntry>(node)
                && entry.rtekind == RTEKind::RTE_CTE
                && entry.ctelevelsup >= below
            {
                let up = std::mem::replace(&mut entry.ctelevelsup, below) - below;
                outer_ctes.push((entry, up));
            }
            levels_up(node).is_some_and(|up| up >= below) || trace::is_planned_subquery(node)
        });
        if is_correlated {
            return Err(CORRELATED);
        }
        for (entry, up) in outer_ctes {
            let (cte, scope) = trace::cte_of(entry, up, scope)?;
            let same_name = ctes
                .iter()
                .find(|known| CStr::from_ptr((*known.0).ctename) == CStr::from_ptr(entry.ctename));
            match same_name {
                Some(known) if known.0 == cte => continue,
                Some(_) => return Err("The document comes from two CTEs of one name."),
                None if entry.self_reference => return Err(CORRELATED),
                None => {}
            }
            let copied = copy(cte);
            if (*(*copied).ctequery.cast::<Query>()).commandType != pg_sys::CmdType::CMD_SELECT {
                return Err("The document comes from a CTE that writes.");
            }
            // Its count of references is no longer true, so it must not be inlined by that count.
            (*copied).ctematerialized = pg_sys::CTEMaterialize::CTEMaterializeAlways;
            ctes.push((cte, copied));
            detach((*copied).ctequery, 0, scope, ctes)?;
            // A CTE must follow those that it reads.
            ctes.sort_by_key(|known| known.0 == cte);
        }
    }
    Ok(())
}

/// Turns expanded views back into names, and takes off row security and owners' rights.
unsafe fn undo_rewriting(query: &mut Query) {
    // SAFETY: see the module. The walk enters an entry after it is changed.
    unsafe {
        walk(query, |node, _| {
            #[cfg(not(feature = "pg15"))]
            if let Some(query) = cast::<Query>(node) {
                for permission in items::<pg_sys::RTEPermissionInfo>(query.rteperminfos) {
                    (*permission).checkAsUser = pg_sys::Oid::INVALID;
                }
            }
            let Some(entry) = cast::<RangeTblEntry>(node) else {
                return true;
            };
            if let Some(&view) = trace::view_entry(entry) {
                let (alias, eref) = (entry.alias, entry.eref);
                *entry = RangeTblEntry { alias, eref, inh: true, inFromCl: true, ..view };
                (entry.rtekind, entry.subquery, entry.security_barrier) =
                    (RTEKind::RTE_RELATION, null_mut(), false);
            }
            entry.securityQuals = null_mut();
            #[cfg(feature = "pg15")]
            {
                entry.checkAsUser = pg_sys::Oid::INVALID;
            }
            true
        });
    }
}

/// Refuses early, to give a hint. The executor checks again whenever the plan runs.
pub unsafe fn check_privileges(query: &mut Query) {
    // SAFETY: see the module.
    unsafe {
        walk(query, |node, _| {
            let Some(query) = cast::<Query>(node) else {
                return true;
            };
            for entry in items::<RangeTblEntry>(query.rtable) {
                if (*entry).rtekind == RTEKind::RTE_RELATION && !may_read(query, entry) {
                    let name = text::from_server(
                        CStr::from_ptr(pg_sys::get_rel_name((*entry).relid)).to_bytes(),
                    );
                    let kind = if (*entry).relkind as u8 == pg_sys::RELKIND_VIEW {
                        "view"
                    } else {
                        "table"
                    };
                    error::report(
                        PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE,
                        &format!("permission denied for {kind} {name}"),
                        "Without a model, the corpus is the whole column, read with your own privileges.",
                        "If you may read it only through a view, use a model subquery written in the view, \
                         such as (SELECT tfidf_agg(body) FROM t), a model kept in a materialized view, \
                         or a security_barrier view.",
                    );
                }
            }
            true
        });
    }
}

#[cfg(feature = "pg15")]
unsafe fn may_read(_: &Query, entry: *mut RangeTblEntry) -> bool {
    // SAFETY: see the module.
    unsafe { pg_sys::ExecCheckRTPerms(list([entry]), false) }
}

#[cfg(not(feature = "pg15"))]
unsafe fn may_read(query: &Query, entry: *mut RangeTblEntry) -> bool {
    // SAFETY: see the module. The copy's permissions are the first of a list of one.
    unsafe {
        let permission = pg_sys::getRTEPermissionInfo(query.rteperminfos, entry);
        let entry = copy(entry);
        (*entry).perminfoindex = 1;
        pg_sys::ExecCheckPermissions(list([entry]), list([permission]), false)
    }
}

/// Expands views and applies row security.
pub unsafe fn rewrite<'a>(query: &mut Query) -> &'a mut Query {
    // SAFETY: see the module. A SELECT is rewritten to one query.
    unsafe {
        pg_sys::AcquireRewriteLocks(query, true, false);
        &mut *items::<Query>(pg_sys::QueryRewrite(query)).next().expect("a SELECT stays a SELECT")
    }
}
