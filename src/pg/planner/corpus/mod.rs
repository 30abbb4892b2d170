//! Gives each call without a model the model of its document's column.
//!
//! Our only chance comes while PostgreSQL simplifies expressions, and the planner state that it
//! passes then is not always that of the call's own query. So the work has two steps.
//!
//! 1. `marker` rewrites `tfidf(term, doc, analyzer)` as `tfidf(term, doc, (SELECT marker(doc, …)))`.
//!    That reads nothing of the state. PostgreSQL moves the subquery about with the call, and keeps
//!    its columns right, as it would for any subquery.
//! 2. PostgreSQL plans the subquery, and simplifies the marker. A scalar subquery is only ever
//!    simplified under a state of its own, whose parent is that of the call's query. From there
//!    `trace` finds the source, `reading` writes a query of it, `counting` or `indexed` makes that
//!    give a model, and `shared` plans it once for all the calls that need it.
//!
//! A search brings its own analyzer, which `searches` finds.

mod citus;
mod counting;
mod grouping;
mod indexed;
mod marker;
mod reading;
mod searches;
mod shared;
mod trace;

use pgrx::PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED;
use pgrx::pg_sys::{self, Oid};

use self::counting::Need;
use self::marker::{Overload, Question};
pub use self::trace::has_parts;
use super::schema::{FIXED, Schema};
use super::variation::is_statement_constant;
use crate::pg::sys::catalog;
use crate::pg::sys::error::Report;
use crate::pg::sys::expression::{self, FuncExpr, Node, Tree, Var};
use crate::pg::sys::planner::Root;

/// Why a document has no corpus: a sentence for the error's detail.
type Lost = &'static str;

fn no_corpus(cause: Lost) -> Report {
    Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, "cannot find the corpus of this document")
        .detail(cause)
        .hint("Pass a model after the document, as in tfidf(term, doc, (SELECT tfidf_agg(body) FROM t)).")
}

sql_functions!(
    /// The body of every overload without a model, which runs only if the planner never saw it.
    fn tfidf_internal_no_corpus() -> Result<(), Report> {
        Err(no_corpus("Here the document is a single value, not a column of a query."))
    }
);

/// Whether a function that has `tfidf_support` is an overload that takes its corpus from a column.
fn lacks_model(function: Oid) -> bool {
    catalog::volatility(function) == pg_sys::PROVOLATILE_STABLE
}

/// `call` with a marker in place of a search that comes from FROM, if it has one and is no marker itself.
pub fn mark_search(root: Root, call: FuncExpr) -> Option<FuncExpr> {
    let schema = call
        .args()
        .nth(0)
        .filter(|first| first.is::<Var>() && !catalog::is_built_in(first.type_id()))
        .map(|_| Schema::get())?;
    let is_marker = call.funcresulttype() == schema.model_type || call.args().len() == 1;
    (!is_marker).then(|| searches::with_marker(root, schema, call))?
}

/// What replaces a call of a function that has `tfidf_support`.
pub fn simplify(root: Root, call: FuncExpr) -> Option<Node> {
    // The query is told of the marker each time that the call is seen: at least once, the state
    // is that of the query that will plan it.
    let announce = || root.parse().set_hasSubLinks(true);
    if !lacks_model(call.funcid()) {
        call.has_sublink().then(announce);
        return None;
    }
    let schema = Schema::get();
    if let Some([search]) = schema.arguments_of(FIXED, call.into()) {
        return Some(searches::answer(root, search));
    }
    let overload = Overload::of(schema, call.funcid())?;
    match overload.question_in(call) {
        Some(question) => Some(answer(root.parent_root()?, &overload, question)),
        None if grouping::must_answer_now(root, call) => {
            Some(overload.with_model(call, |question| answer(root, &overload, question)))
        }
        None => {
            announce();
            Some(overload.with_markers(call))
        }
    }
}

/// The expression that answers a question about a call in the query of `root`.
fn answer(root: Root, overload: &Overload, question: Question) -> Node {
    let (doc, analyzer, scoring) = match question {
        Question::Setting(setting) => return shared::evaluate_once(root, setting),
        Question::Model { doc, analyzer, scoring } => (doc, analyzer, scoring),
    };
    let schema = overload.schema;
    let of_search = schema.is_search(analyzer).then(|| searches::analyzer(root, schema, analyzer));
    let Some(analyzer) = of_search.unwrap_or(Some(analyzer)) else {
        return expression::null(schema.model_type);
    };
    let model = trace::trace(root, overload.schema, doc).and_then(|corpus| {
        if !is_statement_constant(analyzer) && of_search.is_some() {
            return Err("The search changes from row to row, and is not a call of tfidf_search with one analyzer.");
        } else if !is_statement_constant(analyzer) {
            return Err("The analyzer changes from row to row. A constant, a parameter or a scalar subquery does not.");
        }
        let once = |setting| shared::evaluate_once(root, setting);
        let (analyzer, scoring) = (once(analyzer), scoring.map(|scoring| scoring.map(once)));
        let need = Need { root, schema: overload.schema, corpus, analyzer, scoring };
        let reading = reading::select_from(root, &need.corpus)?;
        reading::check_privileges(reading);
        citus::check(root, reading)?;
        Ok(indexed::model(&need, reading).unwrap_or_else(|| need.counted(reading)))
    });
    model.unwrap_or_else(|cause| no_corpus(cause).raise())
}
