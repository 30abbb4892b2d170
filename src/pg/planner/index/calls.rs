//! Our functions in a query: recognising calls, making them, and telling their analyzer.

use std::ffi::CStr;
use std::rc::Rc;

use pgrx::pg_sys::{self, Const, FuncExpr, Node, Oid, PlannerInfo, TEXTOID};

use super::super::catalog::{Schema, is_built_in, is_ours};
use super::super::nodes::{cast, constant_text, item, items};
use crate::analysis::Analyzer;
use crate::model::{ARRAY_SPEC, Model};
use crate::pg::am::Index;
use crate::pg::{analyzers, memory};

pub const ALL_TERMS: &CStr = c"tfidf_internal_all_terms";
pub const SCORING_TERMS: &CStr = c"tfidf_internal_scoring_terms";
pub const STATISTICS: &CStr = c"tfidf_internal_statistics";

/// The name of a function, if it is one of ours.
fn name_of<'a>(function: Oid) -> Option<&'a CStr> {
    // SAFETY: a catalog look-up by OID. The name is a copy in the planner's memory.
    let name = || unsafe { CStr::from_ptr(pg_sys::get_func_name(function)) };
    (!is_built_in(function) && is_ours(function)).then(name)
}

/// The schema and the arguments of a call to our function `name`.
pub unsafe fn arguments_of<const N: usize>(
    node: *mut Node,
    name: &CStr,
) -> Option<(Schema, [*mut Node; N])> {
    // SAFETY: see the module.
    unsafe {
        let call = cast::<FuncExpr>(node).filter(|call| name_of(call.funcid) == Some(name))?;
        let arguments: Vec<*mut Node> = items(call.args).collect();
        Some((Schema::of(call.funcid), arguments.try_into().ok()?))
    }
}

/// `tfidf(term, doc, model, weighting)`, of a `text` document.
pub struct Score {
    pub schema: Schema,
    pub term: *mut Node,
    pub doc: *mut Node,
    pub model: *mut Node,
    pub weighting: *mut Node,
}

impl Score {
    pub unsafe fn recognize(node: *mut Node) -> Option<Self> {
        // SAFETY: see the module.
        unsafe {
            let (schema, [term, doc, model, weighting]) = arguments_of(node, c"tfidf")?;
            let has_types = pg_sys::exprType(doc) == TEXTOID && pg_sys::exprType(model) != TEXTOID;
            has_types.then_some(Self { schema, term, doc, model, weighting })
        }
    }
}

/// `doc <operator> right`, for our operator `name`.
pub unsafe fn operation(
    schema: Schema,
    name: &CStr,
    doc: *mut Node,
    right: *mut Node,
) -> *mut Node {
    // SAFETY: see the module.
    unsafe {
        let operator = schema.operator(name, [TEXTOID, pg_sys::exprType(right)]);
        let (result, none) = (pg_sys::get_op_rettype(operator), Oid::INVALID);
        let operation =
            pg_sys::make_opclause(operator, result, false, doc.cast(), right.cast(), none, none);
        pg_sys::set_opfuncid(operation.cast());
        operation.cast()
    }
}

/// The analyzer that a call will use, as far as the planner can tell.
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
    pub unsafe fn of_analyzer(argument: *mut Node) -> Self {
        // SAFETY: see the module.
        unsafe {
            match cast::<Const>(argument) {
                Some(_) => Self::parse(constant_text(argument).unwrap_or("standard")),
                None => Self::Unknown,
            }
        }
    }

    /// From a `model` argument: a constant, or what counts one, perhaps in an InitPlan.
    pub unsafe fn of_model(root: &PlannerInfo, model: *mut Node) -> Self {
        // SAFETY: see the module. Each function named here has its analyzer second, if it has one.
        unsafe {
            let model = cast::<pg_sys::Param>(model)
                .and_then(|param| planned(root, param))
                .unwrap_or(model);
            if let Some(constant) = cast::<Const>(model).filter(|constant| !constant.constisnull) {
                return match Model::open(memory::contents(constant.constvalue))
                    .map(|model| model.spec())
                {
                    Ok("") => Self::Unknown,
                    Ok(ARRAY_SPEC) | Err(_) => Self::None,
                    Ok(spec) => Self::parse(spec),
                };
            }
            if let Some((_, [_, analyzer, _, _, _, _])) = arguments_of(model, STATISTICS) {
                return Self::of_analyzer(analyzer);
            }
            let counts = |name: &CStr| name == c"tfidf_agg" || name == c"tfidf_internal_excerpt";
            match cast::<pg_sys::Aggref>(model)
                .filter(|call| name_of(call.aggfnoid).is_some_and(counts))
            {
                Some(call) => match item::<pg_sys::TargetEntry>(call.args, 2) {
                    Some(analyzer) => Self::of_analyzer((*analyzer).expr.cast()),
                    None => Self::parse("standard"),
                },
                None => Self::Unknown,
            }
        }
    }

    /// From the right side of `@~`.
    pub unsafe fn of_condition(root: &PlannerInfo, condition: *mut Node) -> Self {
        // SAFETY: see the module.
        unsafe {
            if let Some((_, [_, analyzer])) = arguments_of(condition, ALL_TERMS) {
                Self::of_analyzer(analyzer)
            } else if let Some((_, [_, model, _])) = arguments_of(condition, SCORING_TERMS) {
                Self::of_model(root, model)
            } else {
                Self::Unknown
            }
        }
    }

    pub fn may_be_in(&self, index: Index) -> bool {
        match self {
            Self::Known(analyzer) => index.has_terms_of(analyzer),
            Self::Unknown => index.analyzer().is_some(),
            Self::None => false,
        }
    }

    pub fn may_be_in_planned(&self, index: &pg_sys::IndexOptInfo) -> bool {
        Index::with(index.indexoid, |index| Some(self.may_be_in(index))) == Some(true)
    }
}

/// The one column of the InitPlan that sets `param`.
unsafe fn planned(root: &PlannerInfo, param: &pg_sys::Param) -> Option<*mut Node> {
    // SAFETY: see the module. Subplans are numbered from 1.
    unsafe {
        let sets_it = |&plan: &*mut pg_sys::SubPlan| {
            param.paramkind == pg_sys::ParamKind::PARAM_EXEC
                && (*plan).subLinkType == pg_sys::SubLinkType::EXPR_SUBLINK
                && pg_sys::list_member_int((*plan).setParam, param.paramid)
        };
        let roots = std::iter::successors(Some(root), |root| root.parent_root.as_ref());
        let plan = roots.flat_map(|root| items(root.init_plans)).find(sets_it)?;
        let query = (*item::<PlannerInfo>((*root.glob).subroots, (*plan).plan_id)?).parse;
        Some((*item::<pg_sys::TargetEntry>((*query).targetList, 1)?).expr.cast())
    }
}
