//! A call's model from indexes, in place of an aggregate over its corpus.
//!
//! The subquery that names the indexes reads no table, but lists them all: so the executor checks
//! the user's privileges as it would for the aggregate, and a cached plan locks and depends on each.

use pgrx::pg_sys::TEXTOID;

use super::super::family::{Family, Purpose};
use super::super::schema::{INDEXED_MODEL, STATISTICS, seal};
use super::super::subsets;
use super::super::wanted::Wanted;
use super::counting::Need;
use super::shared;
use super::trace::Source;
use crate::pg::sys::catalog;
use crate::pg::sys::expression::{self, Node, Tree};
use crate::pg::sys::handle::List;
use crate::pg::sys::query::Query;
use crate::pg::sys::relation::Relation;

/// `None` if the corpus must be counted. `reading` selects from it, and is used up otherwise.
pub fn model(need: &Need, reading: Query) -> Option<Node> {
    let (&Source::Relation { id: table, inherit }, [stage]) =
        (&need.corpus.source, &need.corpus.stages[..])
    else {
        return None;
    };
    let (scoring, schema) = (need.scoring_without_norm(), need.schema);
    let hides_rows = catalog::hides_rows(table);
    if (hides_rows || scoring.is_none()) && !schema.has(INDEXED_MODEL) {
        return None;
    }
    let (doc, analyzer) = (stage.nth(0)?, Wanted::of_analyzer(need.analyzer));
    let family = Family::find(&Purpose {
        root: need.root,
        table,
        inherit,
        doc,
        analyzer,
        needs_model: scoring.is_none(),
    })?;
    // No call on the rows of a temporary table runs in a worker.
    let may_defer = !family.has_temporary || Relation::with(table, |table| table.is_temporary());
    if hides_rows {
        let model = subsets::model(schema, reading, 1, need.analyzer, &family, may_defer);
        return Some(shared::model(need.root, model, |query| family.listed_in(query.rewritten())));
    }
    let model = match scoring {
        Some(scoring)
            if may_defer
                || scoring.term.is_some() && scoring.weighting.is::<expression::Const>() =>
        {
            let term = scoring.term.unwrap_or_else(|| expression::null(TEXTOID));
            let by_row = expression::flag(scoring.term.is_none());
            schema.call(
                STATISTICS,
                [term, need.analyzer, scoring.weighting, family.indexes(), by_row, seal()],
            )
        }
        Some(_) => return None,
        None => schema.call(
            INDEXED_MODEL,
            [
                need.analyzer,
                family.indexes(),
                expression::flag(may_defer),
                expression::bytes(&[]),
                seal(),
            ],
        ),
    };
    reading.jointree().set_fromlist(List::default());
    Some(shared::model(need.root, reading.selecting([model]), |query| {
        family.listed_in(query.deep_copy())
    }))
}
