//! Our own functions, operators and type, by OID.
//!
//! Each is found by its whole signature in the extension's schema, where nothing else can have that
//! signature. So neither `search_path` nor a user's overload is ever taken for it.

use std::ffi::CStr;

use pgrx::PgSqlErrorCode::ERRCODE_UNDEFINED_FUNCTION;
use pgrx::pg_sys::{self, BOOLOID, BYTEAOID, INT8OID, INTERNALOID, Oid, REGCLASSARRAYOID, TEXTOID};

use crate::pg::sys::catalog;
use crate::pg::sys::error::Report;
use crate::pg::sys::expression::{self, Aggref, FuncExpr, Node};
use crate::pg::sys::handle::list;

/// A function's name, and the types of its arguments.
#[derive(Clone, Copy)]
pub struct Function<const N: usize>(&'static CStr, [Oid; N]);

/// Stands for `tfidf_model`, whose OID differs from one database to the next.
const MODEL: Oid = Oid::INVALID;

/// `(term, doc, model, weighting)`
pub const SCORE: Function<4> = Function(c"tfidf", [TEXTOID, TEXTOID, MODEL, TEXTOID]);
/// `(term, doc, analyzer)`
pub const CONTAINS: Function<3> = Function(c"tfidf_contains", [TEXTOID; 3]);
/// `(term, analyzer)`
pub const ALL_TERMS: Function<2> = Function(c"tfidf_internal_all_terms", [TEXTOID; 2]);
/// `(term, model, weighting)`
pub const SCORING_TERMS: Function<3> =
    Function(c"tfidf_internal_scoring_terms", [TEXTOID, MODEL, TEXTOID]);
/// `(term, model, weighting, expected, seal)`
pub const RANKING: Function<5> =
    Function(c"tfidf_internal_ranking", [TEXTOID, MODEL, TEXTOID, INT8OID, INTERNALOID]);
/// `(term, analyzer, weighting, indexes, by_row, seal)`
pub const STATISTICS: Function<6> = Function(
    c"tfidf_internal_statistics",
    [TEXTOID, TEXTOID, TEXTOID, REGCLASSARRAYOID, BOOLOID, INTERNALOID],
);
/// `(analyzer, indexes, deferred, subset, seal)`
pub const INDEXED_MODEL: Function<5> =
    Function(c"tfidf_internal_model", [TEXTOID, REGCLASSARRAYOID, BOOLOID, BYTEAOID, INTERNALOID]);
/// An aggregate: `(tableoid, ctid, indexes, seal)`
pub const LIST_ROWS: Function<4> = Function(
    c"tfidf_internal_rows",
    [pg_sys::OIDOID, pg_sys::TIDOID, REGCLASSARRAYOID, INTERNALOID],
);
/// `(test, seal, operands…)`
pub const PASSING: Function<3> =
    Function(c"tfidf_internal_passing", [BYTEAOID, INTERNALOID, pg_sys::ANYOID]);
/// `(term, analyzer, indexes, seal)`
pub const DOCS_WITH: Function<4> =
    Function(c"tfidf_internal_docs_with", [TEXTOID, TEXTOID, REGCLASSARRAYOID, INTERNALOID]);
/// `(model, seal)`
pub const DEFERRABLE: Function<2> = Function(c"tfidf_internal_deferrable", [MODEL, INTERNALOID]);
/// `(seal)`
pub const ENTER: Function<1> = Function(c"tfidf_internal_enter", [INTERNALOID]);
/// `(what ENTER gave, value)`
pub const LEAVE: Function<2> =
    Function(c"tfidf_internal_leave", [INTERNALOID, pg_sys::ANYELEMENTOID]);

/// The aggregates that count a corpus: `(doc [, analyzer])` and `(doc, analyzer, term, weighting)`.
pub const COUNT_ALL: &CStr = c"tfidf_agg";
pub const COUNT_TERM: &CStr = c"tfidf_internal_excerpt";
/// `(term, doc [, analyzer])`
pub const COUNT_DOCS: &CStr = c"tfidf_doc_freq";

/// The argument that keeps SQL from calling a function.
pub fn seal() -> Node {
    expression::null(INTERNALOID)
}

/// The schema that the extension is in.
#[derive(Clone, Copy)]
pub struct Schema {
    namespace: Oid,
    pub model_type: Oid,
}

fn missing(name: &CStr) -> ! {
    Report::new(
        ERRCODE_UNDEFINED_FUNCTION,
        format!("{} of the extension tfidf is missing", name.to_string_lossy()),
    )
    .hint("The extension's objects must keep their names, and stay in its schema.")
    .raise()
}

impl Schema {
    /// `None` in a database that lacks the extension.
    pub fn find_own() -> Option<Self> {
        let namespace = catalog::our_namespace()?;
        Some(Self { namespace, model_type: catalog::type_named(namespace, c"tfidf_model")? })
    }

    /// For when one of the extension's functions or indexes has been met.
    pub fn get() -> Self {
        Self::find_own().unwrap_or_else(|| missing(c"the access method or tfidf_model"))
    }

    pub fn find(self, name: &CStr, types: &[Oid]) -> Option<Oid> {
        catalog::function(self.namespace, name, types)
    }

    pub fn overload(self, name: &CStr, types: &[Oid]) -> Oid {
        self.find(name, types).unwrap_or_else(|| missing(name))
    }

    fn find_function<const N: usize>(self, Function(name, types): Function<N>) -> Option<Oid> {
        self.find(name, &types.map(|id| if id == MODEL { self.model_type } else { id }))
    }

    pub fn id_of<const N: usize>(self, function: Function<N>) -> Oid {
        self.find_function(function).unwrap_or_else(|| missing(function.0))
    }

    /// Whether the database has a function. Until `ALTER EXTENSION`, it lacks the newer ones.
    pub fn has<const N: usize>(self, function: Function<N>) -> bool {
        self.find_function(function).is_some()
    }

    /// The arguments of `node`, if it is a call of our aggregate of this name over texts alone.
    pub fn aggregated(self, name: &CStr, node: Node) -> Option<Vec<Node>> {
        let call = node.cast::<Aggref>().filter(|call| !catalog::is_built_in(call.aggfnoid()))?;
        let arguments: Vec<_> =
            call.args().iter().filter(|given| !given.resjunk()).map(|given| given.expr()).collect();
        (self.find(name, &vec![TEXTOID; arguments.len()]) == Some(call.aggfnoid()))
            .then_some(arguments)
    }

    pub fn call<const N: usize>(self, function: Function<N>, arguments: [Node; N]) -> Node {
        let id = self.id_of(function);
        expression::call(id, catalog::result_type(id), list(arguments))
    }

    /// The arguments of `node`, if it is a call of `function`.
    pub fn arguments_of<const N: usize>(
        self,
        function: Function<N>,
        node: Node,
    ) -> Option<[Node; N]> {
        let call = node.cast::<FuncExpr>().filter(|call| !catalog::is_built_in(call.funcid()))?;
        call.args().to_array().filter(|_| Some(call.funcid()) == self.find_function(function))
    }

    /// `@~`, which takes a condition.
    pub fn matches_operator(self) -> Oid {
        catalog::operator(self.namespace, c"@~", [TEXTOID, BYTEAOID])
            .unwrap_or_else(|| missing(c"@~"))
    }
}
