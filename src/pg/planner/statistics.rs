//! The expression that gives a call its model.
//!
//! The safety rule of `nodes` holds.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, Node, PlannerInfo, Query};

use super::catalog::Schema;
use super::nodes::{
    as_node, cast, constant_text, copy, is_statement_constant, list, make, null, select, types,
};
use super::trace::{Corpus, Lost};
use super::{context, reading, shared};
use crate::pg::error;
use crate::scoring::Weighting;

/// What one call needs to know of its corpus.
pub struct Need {
    pub schema: Schema,
    pub corpus: Corpus,
    /// One value for the whole statement. A NULL constant if the document is an array.
    pub analyzer: *mut Node,
    /// The term and the weighting, for a function that weighs only the terms it is given.
    pub scoring: Option<[*mut Node; 2]>,
}

/// Whether a weighting has a norm, if the planner can tell.
pub unsafe fn has_norm(weighting: *mut Node) -> Option<bool> {
    // SAFETY: see the module. The argument is `text`.
    unsafe {
        cast::<pg_sys::Const>(weighting)?;
        let parse = |text| Weighting::parse(text).unwrap_or_else(|cause| error::raise(cause));
        Some(constant_text(weighting).is_some_and(|text| parse(text).has_norm()))
    }
}

impl Need {
    /// The model, as the result of an InitPlan that equal needs share; or, if not `shares`, as a
    /// subquery of its own.
    pub unsafe fn model(&self, root: &PlannerInfo, shares: bool) -> Result<*mut Node, Lost> {
        // SAFETY: see the module.
        unsafe {
            let query = reading::select_from(&self.corpus)?;
            reading::check_privileges(query);
            super::citus::check(query, root)?;
            let this = std::ptr::from_ref(root).cast_mut();
            if let Some(model) = super::index::statistics::model(self, this, query, shares) {
                return Ok(model);
            }
            let whole = self.counting(copy(query).as_mut().expect("a copy of a query"), None);
            let is_constant = |scoring: &[_; 2]| scoring.iter().all(|&part| is_fixed(root, part));
            let needed = match self.scoring_without_norm().filter(is_constant) {
                Some(scoring) => self.counting(query, Some(scoring)),
                None => whole,
            };
            let subquery = || shared::add_subquery(root, reading::rewrite(&mut *copy(needed)));
            if !shares {
                (*root.parse).hasSubLinks = true;
                return Ok(subquery());
            }
            // An InitPlan of this query, in the arguments, is out of the outermost query's sight.
            let is_local =
                super::nodes::any(needed, |node, _| super::trace::is_planned_subquery(node));
            let owner = if is_local { this } else { shared::outermost(this) };
            Ok(shared::find(owner, whole.cast())
                .unwrap_or_else(|| shared::plan_once(owner, needed.cast(), subquery)))
        }
    }

    /// The term and the weighting, if that term's counts alone may be enough.
    pub unsafe fn scoring_without_norm(&self) -> Option<[*mut Node; 2]> {
        let [term, weighting] = self.scoring?;
        // SAFETY: see the module.
        match unsafe { has_norm(weighting) } {
            Some(true) => None,
            // Any weighting without a norm needs the same counts.
            Some(false) => Some([term, null(pg_sys::TEXTOID)]),
            None => Some([term, weighting]),
        }
    }

    /// Makes `query` count the corpus.
    unsafe fn counting(&self, query: &mut Query, scoring: Option<[*mut Node; 2]>) -> *mut Query {
        // SAFETY: see the module.
        unsafe {
            let doc = context::explained(self.schema, copy(self.corpus.doc));
            let is_text = pg_sys::exprType(doc) == pg_sys::TEXTOID;
            let settings = [self.analyzer].into_iter().chain(scoring.into_iter().flatten());
            let settings = settings.filter(|_| is_text || scoring.is_some()).map(|setting| {
                let setting = copy(setting);
                pg_sys::IncrementVarSublevelsUp(setting, 1, 0);
                setting
            });
            let arguments: Vec<_> = [doc].into_iter().chain(settings).collect();
            let types = types(&arguments);
            let name = if scoring.is_some() { c"tfidf_internal_excerpt" } else { c"tfidf_agg" };

            let call = make::<pg_sys::Aggref>();
            call.aggfnoid = self.schema.function(name, &types);
            call.aggtype = self.schema.model_type();
            call.inputcollid = pg_sys::DEFAULT_COLLATION_OID;
            call.aggargtypes =
                types.iter().fold(null_mut(), |list, &id| pg_sys::lappend_oid(list, id));
            let entries = arguments.iter().zip(1..);
            call.args = list(entries.map(|(&argument, number)| {
                pg_sys::makeTargetEntry(argument.cast(), number, null_mut(), false)
            }));
            (call.aggkind, call.aggno, call.aggtransno, call.location) = (b'n' as _, -1, -1, -1);
            query.hasAggs = true;
            select(query, as_node(call));
            query
        }
    }
}

/// Whether an argument has one value for the whole statement, once its subqueries are planned.
pub unsafe fn is_fixed(root: &PlannerInfo, argument: *mut Node) -> bool {
    // SAFETY: see the module.
    unsafe { is_statement_constant(argument) || shared::is_result(root, argument) }
}
