//! The query that reads a corpus, as if the user had written it.
//!
//! Nothing of a view owner's rights may carry over, or scores would tell of rows that the view
//! hides. So a table gets a fresh entry, a copied FROM item has its views and row security undone,
//! and the rewriter then applies both for the current user.

use pgrx::PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE;
use pgrx::pg_sys::{self, CmdType, Oid, RTEKind};

use super::super::variation::{is_subplan, levels_up, plan_parameter};
use super::trace::{self, CORRELATED, Corpus, Source, VOLATILE};
use super::{Lost, shared};
use crate::pg::sys::error::Report;
use crate::pg::sys::expression::{Node, SubLink, Tree, Var};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::handle::List;
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::{Cte, Entry, Query};
use crate::pg::sys::relation::Relation;
use crate::pg::sys::walk::{all, any, replace, walk};
use crate::pg::sys::{catalog, text};

/// `SELECT FROM source`, with the privileges that the document's columns need.
pub fn select_from(root: Root, corpus: &Corpus) -> Result<Query, Lost> {
    let (entry, scope) = match &corpus.source {
        &Source::Relation { id, inherit } => {
            let select = |table: Relation| {
                Query::over_relation(table, inherit, &columns_read(table, corpus.stages[0]))
            };
            return Ok(Relation::with(id, select));
        }
        Source::Item { entry, scope } => (entry.deep_copy(), scope),
    };
    entry.set_lateral(false);
    // The planner sets `inh` when it flattens a UNION ALL.
    entry.set_inh(false);
    let (query, mut ctes) = (Query::over(entry), Vec::new());
    detach(root, query, 1, scope, &mut ctes)?;
    query.set_cteList(ctes.iter().map(|cte| cte.copy).collect());
    query.set_hasRecursive(ctes.iter().any(|cte| cte.copy.cterecursive()));
    query.set_hasSubLinks(any(query, |node, depth| depth == 1 && node.is::<SubLink>()));
    undo_rewriting(query);
    if query.is_volatile() { Err(VOLATILE) } else { Ok(query) }
}

/// The columns that `values` need privileges on. The planner has written out each virtual generated
/// column, and a user may be allowed that column and not those that it is made from.
fn columns_read(table: Relation, values: List<Node>) -> Vec<i16> {
    let columns_of =
        |values: Node| all::<Var>(values).into_iter().map(Var::varattno).collect::<Vec<_>>();
    let columns: Vec<_> = values.iter().flat_map(columns_of).collect();
    if catalog::may_select_columns(table.id(), &columns) {
        return columns;
    }
    let mut generated = table.virtual_columns();
    generated.retain(|&(column, _)| catalog::may_select_columns(table.id(), &[column]));
    generated.iter_mut().for_each(|(_, expression)| *expression = expression.simplified());
    let fold = |node: Node| {
        generated.iter().find(|known| known.1.equals(node)).map(|known| node.as_column(1, known.0))
    };
    values.iter().flat_map(|value| columns_of(replace(value.simplified(), fold))).collect()
}

struct CopiedCte {
    original: Cte,
    copy: Cte,
}

/// Makes a copied query stand alone: refuses what it takes from the queries around it, except CTEs,
/// which it adds to `ctes`. Its nodes at depth `top` belong to the last query of `scope`, and will
/// belong to the new query.
fn detach(
    root: Root,
    query: Query,
    top: u32,
    scope: &[Query],
    ctes: &mut Vec<CopiedCte>,
) -> Result<(), Lost> {
    check_depth();
    let mut outer_ctes = Vec::new();
    let is_correlated = any(query, |node, depth| {
        let below = depth.saturating_sub(top);
        if let Some(entry) = node.cast::<Entry>()
            && entry.rtekind() == RTEKind::RTE_CTE
            && entry.ctelevelsup() >= below
        {
            outer_ctes.push((entry, entry.ctelevelsup() - below));
            entry.set_ctelevelsup(below);
        }
        levels_up(node).is_some_and(|up| up >= below)
            || is_subplan(node)
            || plan_parameter(node).is_some_and(|param| !shared::may_reuse(root, param))
    });
    if is_correlated {
        return Err(CORRELATED);
    }
    for (entry, up) in outer_ctes {
        let (original, scope) = trace::cte_of(entry, up, scope)?;
        match ctes
            .iter()
            .find(|known| known.original.ctename().as_c_str() == original.ctename().as_c_str())
        {
            Some(known) if known.original == original => continue,
            Some(_) => return Err("The document comes from two CTEs of one name."),
            None if entry.self_reference() => return Err(CORRELATED),
            None => {}
        }
        let copy = original.deep_copy();
        if copy.ctequery().commandType() != CmdType::CMD_SELECT {
            return Err("The document comes from a CTE that writes.");
        }
        // Its count of references is no longer true, so it must not be inlined by that count.
        copy.set_ctematerialized(pg_sys::CTEMaterialize::CTEMaterializeAlways);
        ctes.push(CopiedCte { original, copy });
        detach(root, copy.ctequery(), 0, scope, ctes)?;
        // A CTE must follow those that it reads.
        ctes.sort_by_key(|known| known.original == original);
    }
    Ok(())
}

/// Turns expanded views back into names, and takes off row security and owners' rights.
fn undo_rewriting(query: Query) {
    walk(query, |node, _| {
        if let Some(query) = node.cast::<Query>() {
            query.rtable().iter().for_each(|entry| {
                entry.collapse_view();
                entry.set_securityQuals(List::default());
            });
            query
                .permissions()
                .iter()
                .for_each(|permission| permission.set_checkAsUser(Oid::INVALID));
        }
        true
    });
}

/// Refuses early, to give a hint. The executor checks again whenever the plan runs.
pub fn check_privileges(query: Query) {
    walk(query, |node, _| {
        for permission in node.cast().map(Query::permissions).unwrap_or_default().iter() {
            let table = permission.relid();
            if permission
                .selected_columns()
                .is_some_and(|columns| !catalog::may_select_columns(table, &columns))
            {
                let name = text::from_name(catalog::relation_name(table).as_c_str());
                let kind = if catalog::relation_kind(table) == pg_sys::RELKIND_VIEW {
                    "view"
                } else {
                    "table"
                };
                Report::new(ERRCODE_INSUFFICIENT_PRIVILEGE, format!("permission denied for {kind} {name}"))
                    .detail("Without a model, the corpus is the whole column, read with your own privileges.")
                    .hint(
                        "Ask for SELECT on that column. If you may read it only through a view, use a model subquery written in the view, \
                         such as (SELECT tfidf_agg(body) FROM t), a model kept in a materialized view, \
                         or a security_barrier view.",
                    )
                    .raise();
            }
        }
        true
    });
}
