//! Gives each call without a model the model of its document's column.
//!
//! `tfidf(term, doc, analyzer, …)` becomes `tfidf(term, doc, (SELECT tfidf_agg(doc, analyzer) FROM
//! source), …)` while PostgreSQL simplifies expressions. Any function with `tfidf_support`, an
//! argument named `doc` and an overload with a model after `doc` is treated so. `timing` picks the
//! moment, `trace` finds the source, `reading` and `statistics` write the subquery, and `shared`
//! plans it once. The safety rule of `nodes` holds throughout.

pub mod catalog;
mod citus;
mod context;
pub mod index;
pub mod nodes;
mod reading;
mod shared;
mod statistics;
mod timing;
mod trace;

use std::ptr::null_mut;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Datum, FuncExpr, Node, Oid, PlannerInfo, SupportRequestSimplify};

use self::catalog::{Schema, Signature};
use self::nodes::{
    all, as_node, cast, copy, empty_select, is_statement_constant, items, list, make, null,
    scalar_subquery, select,
};
use self::statistics::Need;
use self::timing::Moment;
use super::error;
use crate::error::Result;

const SWAPPED: &str = "The first argument is a column and the document, which comes second, is not. Are they swapped?";

fn no_corpus(cause: &str) -> ! {
    error::report(
        PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED,
        "cannot find the corpus of this document",
        cause,
        "Pass a model after the document, as in tfidf(term, doc, (SELECT tfidf_agg(body) FROM t)).",
    )
}

/// Whether one of our functions is an overload that takes its corpus from a column.
fn lacks_model(function: Oid) -> bool {
    // SAFETY: a catalog look-up by OID.
    unsafe { pg_sys::func_volatile(function) as u8 == pg_sys::PROVOLATILE_STABLE }
}

sql_function! {
    /// The body of every overload without a model, which runs only if the planner never saw it.
    fn tfidf_internal_no_corpus(_) {
        no_corpus("Here the document is a single value, not a column of a query.") as Result<Datum>
    }
}

/// The call, and the planner's state, if it is early enough in planning to add a subquery.
unsafe fn simplification<'a>(
    request: *mut Node,
) -> Option<(&'a mut FuncExpr, &'a mut PlannerInfo)> {
    // SAFETY: see the module. The state is NULL or a stub for expressions outside a query.
    unsafe {
        let request = cast::<SupportRequestSimplify>(request)?;
        let root = request
            .root
            .as_mut()
            .filter(|root| !root.parse.is_null() && root.simple_rel_array.is_null())?;
        Some((request.fcall.as_mut()?, root))
    }
}

sql_function! {
    fn tfidf_support(call) {
        let request = call.datum(0).map_or(null_mut(), Datum::cast_mut_ptr);
        // SAFETY: the planner passes a request node.
        let reply = unsafe {
            let support = (*(*call.info()).flinfo).fn_oid;
            let simplification = simplification(request).filter(|(call, _)| lacks_model(call.funcid));
            simplification.and_then(|(call, root)| with_model(call, root, support))
        };
        Ok(Datum::from(reply.unwrap_or(null_mut())))
    }
}

unsafe fn with_model(
    call: &mut FuncExpr,
    root: &mut PlannerInfo,
    support: Oid,
) -> Option<*mut Node> {
    let signature = Signature::of(call.funcid);
    let doc_at = signature.position(c"doc")?;
    // SAFETY: see the module. The call has all its arguments, in order.
    unsafe {
        let result = &mut *copy(call);
        let mut arguments: Vec<*mut Node> = items(result.args).collect();
        let doc = arguments[doc_at];
        let is_sure = match timing::moment(root, support, doc) {
            Moment::Right => true,
            Moment::Unsure => false,
            Moment::TooEarly => {
                result.location = timing::SEEN_ONCE;
                return Some(as_node(result));
            }
            Moment::Foreign => return unhashable(result, doc),
        };
        let roots = std::iter::successors(Some(&*root), |root| {
            root.parent_root.as_ref().filter(|_| is_sure)
        });
        let mut scope: Vec<_> = roots.map(|root| root.parse).collect();
        scope.reverse();
        let corpus = trace::trace(doc, &scope).unwrap_or_else(|cause| {
            let seems_swapped =
                cause == trace::NOT_A_COLUMN && pg_sys::contain_var_clause(arguments[0]);
            no_corpus(if seems_swapped { SWAPPED } else { cause })
        });

        // A subquery in an argument runs once, for the count and the call together.
        for argument in arguments.iter_mut().filter(|_| is_sure) {
            if pg_sys::checkExprHasSubLink(*argument) && is_statement_constant(*argument) {
                *argument = shared::plan_once(root, *argument, || *argument);
            }
        }
        let named = |name| signature.position(name).map(|at| arguments[at]);
        let scoring = named(c"term").zip(named(c"weighting")).map(<[_; 2]>::from);
        let mut types = signature.types.clone();
        let analyzer = signature.position(c"analyzer").map_or_else(
            || null(pg_sys::TEXTOID),
            |at| {
                types.remove(at);
                arguments.remove(at)
            },
        );
        if !statistics::is_fixed(root, analyzer) {
            no_corpus(
                "The analyzer changes from row to row. A constant, a parameter or a scalar subquery does not.",
            );
        }
        let schema = Schema::of(call.funcid);
        let model = Need { schema, corpus, analyzer, scoring }.model(root, is_sure);
        arguments.insert(doc_at + 1, model.unwrap_or_else(|cause| no_corpus(cause)));
        types.insert(doc_at + 1, schema.model_type());
        (result.funcid, result.args) = (schema.function(signature.name, &types), list(arguments));
        Some(as_node(result))
    }
}

/// A hashed EXISTS takes what reads the outer row out of the subquery, never to be simplified
/// again. It does not if that holds a subquery, so this adds one that changes nothing.
unsafe fn unhashable(call: &mut FuncExpr, doc: *mut Node) -> Option<*mut Node> {
    // SAFETY: see the module.
    unsafe {
        all::<pg_sys::Var>(doc).iter().find(|var| var.varlevelsup > 0)?;
        let nothing = empty_select();
        select(nothing, null(call.funcresulttype));
        let either = make::<pg_sys::CoalesceExpr>();
        (either.coalescetype, either.coalescecollid) = (call.funcresulttype, call.funccollid);
        either.args = list([as_node(call), scalar_subquery(nothing)]);
        Some(as_node(either))
    }
}

sql_function! {
    /// Makes `f((SELECT …))` into `(SELECT f((SELECT …)))`, which runs once and not for every row.
    fn tfidf_support_once(call) {
        let request = call.datum(0).map_or(null_mut(), Datum::cast_mut_ptr);
        // SAFETY: the planner passes a request node.
        let reply = unsafe {
            simplification(request).and_then(|(call, root)| {
                let call = as_node(&mut *copy(call));
                let mut entries = items::<pg_sys::RangeTblEntry>((*root.parse).rtable);
                let has_rows = entries.any(|entry| (*entry).rtekind != pg_sys::RTEKind::RTE_RESULT);
                (has_rows && pg_sys::checkExprHasSubLink(call) && is_statement_constant(call)).then(|| {
                    let query = empty_select();
                    pg_sys::IncrementVarSublevelsUp(call, 1, 0);
                    select(query, call);
                    scalar_subquery(query)
                })
            })
        };
        Ok(Datum::from(reply.unwrap_or(null_mut())))
    }
}
