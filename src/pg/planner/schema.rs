//! Our own functions, operators and type, by OID.
//!
//! Each is found by its whole signature in the extension's schema, where nothing else can have that
//! signature. So neither `search_path` nor a user's overload is ever taken for it.

use std::ffi::CStr;

use pgrx::PgSqlErrorCode::ERRCODE_UNDEFINED_FUNCTION;
use pgrx::pg_sys::{self, BOOLOID, INT8OID, INTERNALOID, Oid, REGCLASSARRAYOID, TEXTOID};

use crate::pg::sys::catalog;
use crate::pg::sys::error::Report;
use crate::pg::sys::expression::{self, FuncExpr, Node};
use crate::pg::sys::handle::list;

/// A function's name, and the types of its arguments.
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
/// `(seal)`
pub const ENTER: Function<1> = Function(c"tfidf_internal_enter", [INTERNALOID]);
/// `(what ENTER gave, value)`
pub const LEAVE: Function<2> =
    Function(c"tfidf_internal_leave", [INTERNALOID, pg_sys::ANYELEMENTOID]);

/// The aggregates that count a corpus: `(doc [, analyzer])` and `(doc, analyzer, term, weighting)`.
pub const COUNT_ALL: &CStr = c"tfidf_agg";
pub const COUNT_TERM: &CStr = c"tfidf_internal_excerpt";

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
    /// For when one of the extension's functions or indexes has been met.
    pub fn get() -> Self {
        let namespace = catalog::our_namespace().unwrap_or_else(|| missing(c"the access method"));
        let model_type = catalog::type_named(namespace, c"tfidf_model")
            .unwrap_or_else(|| missing(c"tfidf_model"));
        Self { namespace, model_type }
    }

    pub fn find(self, name: &CStr, types: &[Oid]) -> Option<Oid> {
        catalog::function(self.namespace, name, types)
    }

    pub fn overload(self, name: &CStr, types: &[Oid]) -> Oid {
        self.find(name, types).unwrap_or_else(|| missing(name))
    }

    pub fn id_of<const N: usize>(self, Function(name, types): Function<N>) -> Oid {
        self.overload(name, &types.map(|id| if id == MODEL { self.model_type } else { id }))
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
        call.args().to_array().filter(|_| call.funcid() == self.id_of(function))
    }

    /// `@~`, which takes a condition.
    pub fn matches_operator(self) -> Oid {
        self.operator(c"@~", pg_sys::BYTEAOID)
    }

    /// `<@~>`, which takes a request.
    pub fn distance_operator(self) -> Oid {
        self.operator(c"<@~>", INTERNALOID)
    }

    fn operator(self, name: &CStr, right: Oid) -> Oid {
        catalog::operator(self.namespace, name, [TEXTOID, right]).unwrap_or_else(|| missing(name))
    }
}
