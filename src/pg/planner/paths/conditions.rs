//! Writes a table's filters as `doc @~ condition`.
//!
//! PostgreSQL matches only operators to an index without checking each row again. With one in place
//! it plans bitmaps, ORs and joins itself. The operator is false where the original is NULL,
//! which a filter cannot tell apart as long as only AND and OR lie above it.

use pgrx::pg_sys::{BoolExprType, BoolTestType};

use super::super::schema::{ALL_TERMS, CONTAINS, SCORING_TERMS, Schema};
use super::super::variation::is_subplan;
use super::super::wanted::Wanted;
use super::super::{arithmetic, mismatch};
use super::norms;
use crate::pg::sys::expression::{self, BoolExpr, BooleanTest, Node, OpExpr, Tree};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::handle::{List, list};
use crate::pg::sys::paths::{Filter, PlannedIndex};
use crate::pg::sys::planner::Root;
use crate::pg::sys::walk::any;

/// A clause that only documents with certain terms can pass.
pub struct Search {
    /// Documents, each with a condition. A row that passes meets one.
    pub conditions: Vec<[Node; 2]>,
    /// Whether all such rows pass.
    pub is_whole: bool,
}

impl Search {
    pub fn recognize(schema: Schema, clause: Node) -> Option<Self> {
        if let Some(test) = clause.cast::<BooleanTest>() {
            return (test.booltesttype() == BoolTestType::IS_TRUE)
                .then(|| Self::recognize(schema, test.arg()))?;
        }
        if let Some([term, doc, analyzer]) = schema.arguments_of(CONTAINS, clause) {
            return Some(Self {
                conditions: vec![[doc, schema.call(ALL_TERMS, [term, analyzer])]],
                is_whole: true,
            });
        }
        // Otherwise it is a comparison that 0 does not pass, of something that is 0 when some scores are.
        let is_score = |node| schema.score_arguments(node).is_some();
        let (name, arguments) = (clause.is::<OpExpr>() && any(clause, |node, _| is_score(node)))
            .then(|| arithmetic::operation(clause))??;
        let &[left, right] = &arguments[..] else { return None };
        let (value, bound, sign) = match right.constant_number() {
            Some(bound) => (left, bound, 1.0),
            None => (right, left.constant_number()?, -1.0),
        };
        let passes = |score: f64| match (sign * (score - bound), &*name) {
            (gap, ">") => Some(gap > 0.0),
            (gap, ">=") => Some(gap >= 0.0),
            (gap, "<") => Some(gap < 0.0),
            (gap, "<=") => Some(gap <= 0.0),
            (gap, "=") => Some(gap == 0.0),
            (gap, "<>") => Some(gap != 0.0),
            _ => None,
        };
        let scores = (bound.is_finite() && !passes(0.0)?)
            .then(|| arithmetic::vanishes_with(value, &is_score))??;
        // A term that the model has never seen may add to a score, but not to a cosine.
        let is_whole =
            is_score(value) && !norms::is_cosine(schema, value) && bound == 0.0 && passes(1.0)?;
        let condition = |score| {
            let [term, doc, model, weighting] = schema.score_arguments(score)?;
            let can_repeat = || !score.is_volatile() && !any(score, |node, _| is_subplan(node));
            let terms = || schema.call(SCORING_TERMS, [term, model, weighting]);
            // As 0 fails, so does all that is below a bound above it.
            (is_whole || can_repeat())
                .then(|| [doc, norms::reaching(schema, value, bound).unwrap_or_else(terms)])
        };
        Some(Self {
            conditions: scores.into_iter().map(condition).collect::<Option<_>>()?,
            is_whole,
        })
    }
}

/// The two sides of a clause, if it is `doc @~ condition`.
pub fn operands(schema: Schema, clause: Node) -> Option<[Node; 2]> {
    let operation = clause.cast::<OpExpr>()?;
    operation.args().to_array().filter(|&[doc, _]| operation.opno() == schema.matches_operator(doc))
}

pub struct Translation {
    pub original: Node,
    pub operation: Node,
    /// Whether the operation keeps just the rows that the original does.
    pub is_whole: bool,
}

pub struct Translator<'a> {
    root: Root,
    schema: Schema,
    /// Ours, on one table.
    indexes: &'a [PlannedIndex],
    done: Vec<Translation>,
}

impl<'a> Translator<'a> {
    pub fn new(root: Root, schema: Schema, indexes: &'a [PlannedIndex]) -> Self {
        Self { root, schema, indexes, done: Vec::new() }
    }

    pub fn finish(self) -> Vec<Translation> {
        self.done
    }

    /// Filters that together keep the same rows.
    pub fn filters(&mut self, filters: List<Filter>) -> List<Filter> {
        let root = self.root;
        let translate = |filter: Filter| {
            let clauses = if filter.pseudoconstant() {
                vec![filter.clause()]
            } else {
                self.clause(filter.clause())
            };
            let replaces = clauses.len() == 1;
            let restate = move |clause| {
                if clause == filter.clause() {
                    filter
                } else {
                    filter.with_clause(root, clause, replaces)
                }
            };
            clauses.into_iter().map(restate)
        };
        filters.iter().flat_map(translate).collect()
    }

    /// Clauses that together keep the same rows as `clause`. They may include that very node.
    fn clause(&mut self, clause: Node) -> Vec<Node> {
        check_depth();
        let before = self.done.len();
        let logic = clause.cast::<BoolExpr>();
        let translated = match logic.map(|logic| (logic.boolop(), logic.args().iter())) {
            Some((BoolExprType::AND_EXPR, parts)) => {
                parts.flat_map(|part| self.clause(part)).collect()
            }
            Some((BoolExprType::OR_EXPR, branches)) => {
                vec![expression::any_of(
                    branches.map(|branch| expression::all_of(list(self.clause(branch)))).collect(),
                )]
            }
            _ => self.search(clause).unwrap_or_default(),
        };
        if self.done.len() == before { vec![clause] } else { translated }
    }

    fn search(&mut self, original: Node) -> Option<Vec<Node>> {
        let Search { conditions, is_whole } = Search::recognize(self.schema, original)?;
        let operation = |[doc, condition]: [Node; 2]| {
            let wanted = Wanted::of_condition(self.root, self.schema, condition);
            let on_doc = || self.indexes.iter().copied().filter(|index| index.is_on(doc));
            if !on_doc().any(|index| wanted.may_be_in_planned(index)) {
                let is_usable = |index: &PlannedIndex| index.indpred().is_empty() || index.predOK();
                mismatch::tell(&wanted, || on_doc().find(is_usable).map(|index| index.indexoid()));
                return None;
            }
            Some(expression::operation(self.schema.matches_operator(doc), doc, condition))
        };
        let operations: List<Node> =
            conditions.into_iter().map(operation).collect::<Option<_>>()?;
        let operation =
            operations.to_array().map_or_else(|| expression::any_of(operations), |[only]| only);
        self.done.push(Translation { original, operation, is_whole });
        Some(if is_whole { vec![operation] } else { vec![operation, original] })
    }
}
