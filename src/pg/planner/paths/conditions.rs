//! Writes a table's filters as `doc @~ condition`.
//!
//! PostgreSQL matches only operators to an index without checking each row again. With one in place
//! it plans bitmaps, ORs and joins itself. The operator is NULL for a NULL document where the
//! original is false, which a filter cannot tell apart as long as only AND and OR lie above it.

use pgrx::pg_sys::{self, BoolExprType};

use super::super::schema::{ALL_TERMS, CONTAINS, SCORE, SCORING_TERMS, Schema};
use super::super::variation::is_subplan;
use super::super::wanted::Wanted;
use crate::pg::sys::expression::{self, BoolExpr, Node, OpExpr, Tree};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::handle::{List, list};
use crate::pg::sys::paths::{Filter, PlannedIndex};
use crate::pg::sys::planner::Root;
use crate::pg::sys::walk::any;

/// A clause that only documents with certain terms can pass.
pub struct Search {
    doc: Node,
    condition: Node,
    /// Whether all such documents pass it.
    is_whole: bool,
}

impl Search {
    pub fn recognize(schema: Schema, clause: Node) -> Option<Self> {
        if let Some([term, doc, analyzer]) = schema.arguments_of(CONTAINS, clause) {
            return Some(Self {
                doc,
                condition: schema.call(ALL_TERMS, [term, analyzer]),
                is_whole: true,
            });
        }
        // Otherwise it is a comparison that no score of 0 passes.
        let comparison = clause.cast::<OpExpr>()?;
        let [left, right] = comparison.args().to_array()?;
        let (score, bound, is_strict) = match comparison.opfuncid().to_u32() {
            pg_sys::F_FLOAT8GT => (left, right, true),
            pg_sys::F_FLOAT8LT => (right, left, true),
            pg_sys::F_FLOAT8GE => (left, right, false),
            pg_sys::F_FLOAT8LE => (right, left, false),
            _ => return None,
        };
        let (bound, [term, doc, model, weighting]) =
            (bound.constant_float()?, schema.arguments_of(SCORE, score)?);
        let is_whole = bound == 0.0 && is_strict;
        let can_repeat = || !score.is_volatile() && !any(score, |node, _| is_subplan(node));
        (is_whole || bound > 0.0 && can_repeat()).then(|| Self {
            doc,
            condition: schema.call(SCORING_TERMS, [term, model, weighting]),
            is_whole,
        })
    }
}

/// The two sides of a clause, if it is `doc @~ condition`.
pub fn operands(schema: Schema, clause: Node) -> Option<[Node; 2]> {
    clause
        .cast::<OpExpr>()
        .filter(|operation| operation.opno() == schema.matches_operator())?
        .args()
        .to_array()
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
        let Search { doc, condition, is_whole } = Search::recognize(self.schema, original)?;
        let wanted = Wanted::of_condition(self.root, self.schema, condition);
        self.indexes.iter().find(|&&index| index.is_on(doc) && wanted.may_be_in_planned(index))?;
        let operation = expression::operation(self.schema.matches_operator(), doc, condition);
        self.done.push(Translation { original, operation, is_whole });
        Some(if is_whole { vec![operation] } else { vec![operation, original] })
    }
}
