//! The expression that gives a call its model.
//!
//! The safety rule of `nodes` holds.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, Node, Oid, PlannerInfo, Query};

use super::catalog::Schema;
use super::nodes::{as_node, cast, copy, is_statement_constant, list, make, select};
use super::trace::{Corpus, Lost};
use super::{reading, shared};
use crate::pg::{memory, text};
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

pub fn null_text() -> *mut Node {
    // SAFETY: this only allocates.
    unsafe { pg_sys::makeNullConst(pg_sys::TEXTOID, -1, pg_sys::DEFAULT_COLLATION_OID).cast() }
}

/// Whether a weighting has a norm, if the planner can tell.
pub unsafe fn has_norm(weighting: *mut Node) -> Option<bool> {
    // SAFETY: see the module. The argument is `text`.
    unsafe {
        let constant = cast::<pg_sys::Const>(weighting)?;
        let parse = || Weighting::parse(text::from_server(memory::contents(constant.constvalue)));
        let has_norm = || parse().unwrap_or_else(|error| crate::pg::error::raise(error)).has_norm();
        Some(!constant.constisnull && has_norm())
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
            let needed = match self.constant_scoring(root) {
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

    /// The term and the weighting, if counting just that term may be enough.
    unsafe fn constant_scoring(&self, root: &PlannerInfo) -> Option<[*mut Node; 2]> {
        let [term, weighting] = self.scoring?;
        // SAFETY: see the module.
        unsafe {
            let weighting = match has_norm(weighting) {
                Some(true) => return None,
                // Any weighting without a norm needs the same counts.
                Some(false) => null_text(),
                None => weighting,
            };
            (is_fixed(root, term) && is_fixed(root, weighting)).then_some([term, weighting])
        }
    }

    /// Makes `query` count the corpus.
    unsafe fn counting(&self, query: &mut Query, scoring: Option<[*mut Node; 2]>) -> *mut Query {
        // SAFETY: see the module.
        unsafe {
            let doc = self.with_error_context(copy(self.corpus.doc));
            let is_text = pg_sys::exprType(doc) == pg_sys::TEXTOID;
            let settings = [self.analyzer].into_iter().chain(scoring.into_iter().flatten());
            let settings = settings.filter(|_| is_text || scoring.is_some()).map(|setting| {
                let setting = copy(setting);
                pg_sys::IncrementVarSublevelsUp(setting, 1, 0);
                setting
            });
            let arguments: Vec<_> = [doc].into_iter().chain(settings).collect();
            let types: Vec<Oid> =
                arguments.iter().map(|&argument| pg_sys::exprType(argument)).collect();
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

    /// An expression may fail on a row that the user's WHERE leaves out, so its errors say why it ran.
    unsafe fn with_error_context(&self, doc: *mut Node) -> *mut Node {
        // SAFETY: see the module.
        unsafe {
            let bare = cast::<pg_sys::RelabelType>(doc).map_or(doc, |relabel| relabel.arg.cast());
            if cast::<pg_sys::Var>(bare).is_some() {
                return doc;
            }
            let call = |name: &CStr, types: &[Oid], result, arguments| {
                let (function, form) =
                    (self.schema.function(name, types), pg_sys::CoercionForm::COERCE_EXPLICIT_CALL);
                let collation = if result == pg_sys::INTERNALOID {
                    Oid::INVALID
                } else {
                    pg_sys::DEFAULT_COLLATION_OID
                };
                pg_sys::makeFuncExpr(function, result, arguments, collation, Oid::INVALID, form)
                    .cast::<Node>()
            };
            let internal = pg_sys::INTERNALOID;
            let nothing = pg_sys::makeNullConst(internal, -1, Oid::INVALID);
            let enter = call(c"tfidf_internal_enter", &[internal], internal, list([nothing]));
            let types = [internal, pg_sys::ANYELEMENTOID];
            call(c"tfidf_internal_leave", &types, pg_sys::exprType(doc), list([enter, doc]))
        }
    }
}

/// Whether an argument has one value for the whole statement, once its subqueries are planned.
pub unsafe fn is_fixed(root: &PlannerInfo, argument: *mut Node) -> bool {
    // SAFETY: see the module.
    unsafe { is_statement_constant(argument) || shared::is_result(root, argument) }
}

#[pgrx::pg_guard]
unsafe extern "C-unwind" fn explain_reading(_argument: *mut c_void) {
    unsafe extern "C" {
        fn errcontext_msg(format: *const std::ffi::c_char, ...) -> i32;
    }
    // SAFETY: this runs while an error is being raised, and the text has no `%`.
    unsafe {
        errcontext_msg(
            c"tfidf reading its corpus, which includes the rows that WHERE leaves out".as_ptr(),
        )
    };
}

sql_function! {
    /// The first argument of `tfidf_internal_leave`, which SQL cannot call either.
    fn tfidf_internal_enter(_) {
        // SAFETY: the record is in the row's memory, and comes off the stack within the same
        // expression; or, after an error, when the handler restores the stack.
        unsafe {
            let record = pg_sys::palloc0(size_of::<pg_sys::ErrorContextCallback>()).cast::<pg_sys::ErrorContextCallback>();
            (*record).previous = pg_sys::error_context_stack;
            (*record).callback = Some(explain_reading);
            pg_sys::error_context_stack = record;
            Ok(Datum::from(record))
        }
    }
}

sql_function! {
    fn tfidf_internal_leave(call) {
        if let Some(record) = call.datum(0) {
            // SAFETY: this is the record that `tfidf_internal_enter` pushed.
            unsafe { pg_sys::error_context_stack = (*record.cast_mut_ptr::<pg_sys::ErrorContextCallback>()).previous };
        }
        Ok(call.datum(1))
    }
}
