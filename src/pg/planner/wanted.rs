//! What the planner can tell of a call's analyzer and weighting.

use std::rc::Rc;

use pgrx::pg_sys::SubLinkType;

use super::schema::{
    ALL_TERMS, COUNT_ALL, COUNT_TERM, DEFERRABLE, INDEXED_MODEL, REACHING, SCORING_TERMS, SEARCH,
    STATISTICS, Schema,
};
use super::variation::plan_parameter;
use crate::analysis::Analyzer;
use crate::model::{ARRAY_SPEC, Model};
use crate::pg::functions::arguments::parse_weighting;
use crate::pg::index::Index;
use crate::pg::sys::error::or_raise;
use crate::pg::sys::expression::{Const, Node, Param, SubPlan};
use crate::pg::sys::paths::PlannedIndex;
use crate::pg::sys::planner::Root;
use crate::pg::{analyzers, searches};

/// Whether a weighting has a norm, if it is a constant.
pub fn has_norm(weighting: Node) -> Option<bool> {
    weighting.is::<Const>().then(|| or_raise(parse_weighting(weighting.constant_text())).has_norm())
}

/// The InitPlan of this query, or of one around it, that sets `param`.
pub fn init_plan_of(root: Root, param: Param) -> Option<SubPlan> {
    root.levels().flat_map(|level| level.init_plans().iter()).find(|plan| plan.sets(param))
}

/// What a scalar subquery selects, if `node` is its result.
fn selected(root: Root, node: Node) -> Option<Node> {
    let plan = init_plan_of(root, plan_parameter(node)?)
        .filter(|plan| plan.subLinkType() == SubLinkType::EXPR_SUBLINK)?;
    Some(root.glob().subroots().numbered(plan.plan_id())?.parse().targetList().nth(0)?.expr())
}

/// The analyzer that a call will use.
pub enum Wanted {
    Known(Rc<Analyzer>),
    Unknown,
    /// The call will fail, or its model was made from arrays.
    None,
}

impl Wanted {
    fn parse(spec: &str) -> Self {
        analyzers::analyzer(spec).map_or(Self::None, Self::Known)
    }

    /// From an `analyzer` argument.
    pub fn of_analyzer(argument: Node) -> Self {
        match argument.is::<Const>() {
            true => Self::parse(argument.constant_text().unwrap_or(analyzers::DEFAULT)),
            false => Self::Unknown,
        }
    }

    /// From a `term` argument, if that is a search, and else from the `analyzer` argument.
    pub fn of_term(root: Root, schema: Schema, [term, analyzer]: [Node; 2]) -> Self {
        if !schema.is_search(term) {
            return Self::of_analyzer(analyzer);
        }
        let term = selected(root, term).unwrap_or(term);
        if let Some(value) = term.constant_bytes() {
            return searches::search(value)
                .map_or(Self::None, |search| Self::Known(search.analyzer.clone()));
        }
        schema
            .arguments_of(SEARCH, term)
            .map_or(Self::Unknown, |[_, analyzer, ..]| Self::of_analyzer(analyzer))
    }

    /// From a `model` argument: a constant, or what counts one, perhaps in InitPlans.
    pub fn of_model(root: Root, schema: Schema, model: Node) -> Self {
        if let Some(selected) = selected(root, model) {
            return Self::of_model(root, schema, selected);
        }
        if let Some(bytes) = model.constant_bytes() {
            return match Model::open(bytes).as_ref().map(Model::spec) {
                Ok("") => Self::Unknown,
                Ok(ARRAY_SPEC) | Err(_) => Self::None,
                Ok(spec) => Self::parse(spec),
            };
        }
        if let Some([_, analyzer, ..]) = schema.arguments_of(STATISTICS, model) {
            return Self::of_analyzer(analyzer);
        }
        if let Some([analyzer, ..]) = schema.arguments_of(INDEXED_MODEL, model) {
            return Self::of_analyzer(analyzer);
        }
        let count = schema.arguments_of(DEFERRABLE, model).map_or(model, |[count, _]| count);
        match [COUNT_ALL, COUNT_TERM]
            .into_iter()
            .find_map(|name| schema.aggregated(name, count))
            .as_deref()
        {
            Some(&[_, analyzer, ..]) => Self::of_analyzer(analyzer),
            Some(_) => Self::parse(analyzers::DEFAULT),
            None => Self::Unknown,
        }
    }

    /// From the right side of `@~`.
    pub fn of_condition(root: Root, schema: Schema, condition: Node) -> Self {
        if let Some(arguments) = schema.arguments_of(ALL_TERMS, condition) {
            Self::of_term(root, schema, arguments)
        } else if let Some([_, model, _]) = schema.arguments_of(SCORING_TERMS, condition) {
            Self::of_model(root, schema, model)
        } else if let Some([_, model, ..]) = schema.arguments_of(REACHING, condition) {
            Self::of_model(root, schema, model)
        } else {
            Self::Unknown
        }
    }

    pub fn may_be_in(&self, index: Index) -> bool {
        match self {
            Self::Known(analyzer) => index.has_terms_of(analyzer),
            Self::Unknown => index.analyzer().is_some(),
            Self::None => false,
        }
    }

    pub fn may_be_in_planned(&self, index: PlannedIndex) -> bool {
        Index::with(index.indexoid(), |index| self.may_be_in(index))
    }
}
