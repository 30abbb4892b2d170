//! Our part in planning: `corpus` gives a model to each call that has none, `aggregates` reads a
//! written one from the index, and `paths` brings queries to the index.
//!
//! They use `schema` to recognise and call our functions, `variation` to tell what an expression
//! depends on, `wanted` to tell a call's analyzer, `family` to find the indexes of a corpus,
//! `subsets` to narrow one, `included` to test included columns, and `arithmetic` to see through that.
//! `mismatch` tells the user of an index with another analyzer, and `fields` spells `tfidf_fields` one way.

mod aggregates;
mod arithmetic;
mod corpus;
mod family;
mod fields;
mod included;
mod mismatch;
mod paths;
mod schema;
mod subsets;
mod variation;
mod wanted;

pub use self::paths::estimate_cost;
use self::variation::is_statement_constant;
use super::sys::expression::Tree;
use super::sys::hooks::{self, Listeners};
use super::sys::parameter::Internal;
use super::sys::planner::SupportRequest;
use super::sys::query::Query;
use crate::error::Result;

pub fn install() {
    let on_aggregates = |root, table, result| {
        paths::add_to_aggregates(root, table, result);
        aggregates::add_path(root, table, result);
    };
    hooks::install(Listeners { on_table: paths::add, on_aggregates });
}

sql_functions!(
    fn tfidf_support(request: SupportRequest) -> Result<Internal> {
        Ok(request.simplify(|root, call| {
            let marked = corpus::mark_search(root, call);
            let call = marked.unwrap_or(call);
            let simplified =
                corpus::simplify(root, call).or_else(|| aggregates::mark_deferrable(root, call));
            simplified.or(marked.map(Into::into))
        }))
    }

    /// Makes `f((SELECT …))` into `(SELECT f((SELECT …)))`, which runs once and not for every row.
    fn tfidf_support_once(request: SupportRequest) -> Result<Internal> {
        Ok(request.simplify(|root, call| {
            let mut entries = root.parse().rtable().iter();
            let has_rows =
                entries.any(|entry| entry.rtekind() != pgrx::pg_sys::RTEKind::RTE_RESULT);
            (has_rows && call.has_sublink() && is_statement_constant(call.into()))
                .then(|| Query::empty().selecting([call.moved_in(1).into()]).as_scalar())
        }))
    }
);
