//! What differs for a score that is divided by a norm, which an index can only bound.

use super::super::schema::{REACHING, SIMILARITY, Schema, seal};
use super::super::wanted::has_norm;
use crate::pg::sys::expression::{self, Node};

pub fn is_cosine(schema: Schema, score: Node) -> bool {
    schema.arguments_of(SIMILARITY, score).is_some()
}

/// Whether a score is known to have a norm.
pub fn is_normed(schema: Schema, score: Node) -> bool {
    let has_norm = |[.., weighting]: [Node; 4]| has_norm(weighting) == Some(true);
    is_cosine(schema, score) || schema.score_arguments(score).is_some_and(has_norm)
}

/// A condition that each row meets whose `score` is `least` or more, if that is a score with a norm.
pub fn reaching(schema: Schema, score: Node, least: f64) -> Option<Node> {
    let [term, _, model, weighting] = schema.score_arguments(score)?;
    (least > 0.0 && is_normed(schema, score) && schema.has(REACHING)).then(|| {
        let (is_cosine, least) =
            (expression::flag(is_cosine(schema, score)), expression::float(least));
        schema.call(REACHING, [term, model, weighting, is_cosine, least, seal()])
    })
}
