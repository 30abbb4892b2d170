//! Our own functions, operators and type, by OID.
//!
//! Each is found by its whole signature in the extension's schema, where nothing else can have that
//! signature. So neither `search_path` nor a user's overload is ever taken for it.

use std::ffi::CStr;

use pgrx::PgSqlErrorCode::ERRCODE_UNDEFINED_FUNCTION;
use pgrx::pg_sys::{
    self, BOOLOID, BYTEAOID, INT8OID, INTERNALOID, JSONBOID, Oid, REGCLASSARRAYOID, TEXTOID,
};

use crate::pg::sys::catalog;
use crate::pg::sys::error::Report;
use crate::pg::sys::expression::{self, Aggref, FuncExpr, Node};
use crate::pg::sys::handle::list;

/// A function's name, and the types of its arguments.
#[derive(Clone, Copy)]
pub struct Function<const N: usize>(&'static CStr, [Oid; N]);

// No type has any of these OIDs. They stand for ours, whose OIDs differ from one database to the next.
const MODEL: Oid = Oid::INVALID;
/// `text` or `tfidf_doc`.
const DOC: Oid = Oid::from_u32(1);
/// `text` or `tfidf_query`. It comes first.
const TERM: Oid = Oid::from_u32(2);
/// `text`, where the term is that. The overload for a search lacks it, and it reads as NULL there.
const SETTING: Oid = Oid::from_u32(3);

/// `(term, doc, model, weighting)`
pub const SCORE: Function<4> = Function(c"tfidf", [TERM, DOC, MODEL, SETTING]);
/// `(query, doc, model, weighting)`
pub const SIMILARITY: Function<4> = Function(c"tfidf_similarity", [TEXTOID, DOC, MODEL, TEXTOID]);
/// `(query, model, weighting, seal)`
pub const COSINE_RANKING: Function<4> =
    Function(c"tfidf_internal_cosine_ranking", [TEXTOID, MODEL, TEXTOID, INTERNALOID]);
/// `(term, model, weighting, is_cosine, threshold, seal)`
pub const REACHING: Function<6> = Function(
    c"tfidf_internal_reaching",
    [TEXTOID, MODEL, TEXTOID, BOOLOID, pg_sys::FLOAT8OID, INTERNALOID],
);
/// `(term, doc, analyzer)`
pub const CONTAINS: Function<3> = Function(c"tfidf_contains", [TERM, DOC, SETTING]);
/// `(term, analyzer)`
pub const ALL_TERMS: Function<2> = Function(c"tfidf_internal_all_terms", [TERM, SETTING]);
/// `(term, model, weighting)`
pub const SCORING_TERMS: Function<3> =
    Function(c"tfidf_internal_scoring_terms", [TERM, MODEL, SETTING]);
/// `(term, model, weighting, expected, seal)`
pub const RANKING: Function<5> =
    Function(c"tfidf_internal_ranking", [TERM, MODEL, SETTING, INT8OID, INTERNALOID]);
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
    Function(c"tfidf_internal_docs_with", [TERM, SETTING, REGCLASSARRAYOID, INTERNALOID]);
/// `(typed, analyzer, …)`
pub const SEARCH: Function<8> = Function(
    c"tfidf_search",
    [TEXTOID, TEXTOID, TEXTOID, TEXTOID, BOOLOID, BOOLOID, BOOLOID, JSONBOID],
);
/// `(query)`, both.
pub const FIXED: Function<1> = Function(c"tfidf_internal_fixed", [TERM]);
pub const ANALYZER_OF: Function<1> = Function(c"tfidf_internal_analyzer_of", [TERM]);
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

    /// Whether an expression is a `tfidf_query`.
    pub fn is_search(self, node: Node) -> bool {
        catalog::is_our_type(node.type_id(), c"tfidf_query")
    }

    /// The overload that takes the `given` arguments. Those that are not given are taken for text.
    fn find_overload<const N: usize>(
        self,
        Function(name, types): Function<N>,
        given: &[Node],
    ) -> Option<Oid> {
        let is_search =
            given.first().is_some_and(|&first| types[0] == TERM && self.is_search(first));
        let declared = types.into_iter().filter(|&id| !(is_search && id == SETTING)).enumerate();
        let declared = declared.map(|(at, id)| match id {
            MODEL => self.model_type,
            TERM if is_search => given[0].type_id(),
            DOC => given
                .get(at)
                .map(|doc| doc.type_id())
                .filter(|&id| catalog::is_document_type(id))
                .unwrap_or(TEXTOID),
            TERM | SETTING => TEXTOID,
            id => id,
        });
        self.find(name, &declared.collect::<Vec<_>>())
    }

    fn find_function<const N: usize>(self, function: Function<N>) -> Option<Oid> {
        self.find_overload(function, &[])
    }

    pub fn id_of<const N: usize>(self, function: Function<N>) -> Oid {
        self.find_function(function).unwrap_or_else(|| missing(function.0))
    }

    /// Whether the database has a function. Until `ALTER EXTENSION`, it lacks the newer ones.
    pub fn has<const N: usize>(self, function: Function<N>) -> bool {
        self.find_function(function).is_some()
    }

    /// The arguments of `node`, if it is a call of our aggregate of this name over texts, documents and searches.
    pub fn aggregated(self, name: &CStr, node: Node) -> Option<Vec<Node>> {
        let call = node.cast::<Aggref>().filter(|call| !catalog::is_built_in(call.aggfnoid()))?;
        let arguments: Vec<_> =
            call.args().iter().filter(|given| !given.resjunk()).map(|given| given.expr()).collect();
        let is_ours = |&it: &Node| catalog::is_document_type(it.type_id()) || self.is_search(it);
        let types: Vec<_> =
            arguments.iter().map(|it| if is_ours(it) { it.type_id() } else { TEXTOID }).collect();
        // A user's own overload may have any other types.
        let is_declared = (0..types.len())
            .all(|at| types[at] == TEXTOID || at <= usize::from(name == COUNT_DOCS));
        (is_declared && self.find(name, &types) == Some(call.aggfnoid())).then_some(arguments)
    }

    pub fn call<const N: usize>(self, function: Function<N>, arguments: [Node; N]) -> Node {
        let is_search = function.1[0] == TERM && self.is_search(arguments[0]);
        let given =
            arguments.into_iter().zip(function.1).filter(|&(_, id)| !(is_search && id == SETTING));
        let given: Vec<_> = given.map(|(argument, _)| argument).collect();
        let id = self.find_overload(function, &given).unwrap_or_else(|| missing(function.0));
        expression::call(id, catalog::result_type(id), list(given))
    }

    /// The arguments of `node`, if it is a call of `function`.
    pub fn arguments_of<const N: usize>(
        self,
        function: Function<N>,
        node: Node,
    ) -> Option<[Node; N]> {
        let call = node.cast::<FuncExpr>().filter(|call| !catalog::is_built_in(call.funcid()))?;
        let mut given: Vec<_> = call.args().iter().collect();
        (given.len().abs_diff(N) <= 1
            && Some(call.funcid()) == self.find_overload(function, &given))
        .then_some(())?;
        if let Some(at) =
            function.1.iter().position(|&id| id == SETTING).filter(|_| given.len() < N)
        {
            given.insert(at.min(given.len()), expression::null(TEXTOID));
        }
        given.try_into().ok()
    }

    /// The arguments of `node`, if it is a call of `tfidf` or of `tfidf_similarity` that plans can serve.
    pub fn score_arguments(self, node: Node) -> Option<[Node; 4]> {
        let of_cosine = || self.arguments_of(SIMILARITY, node).filter(|_| self.has(COSINE_RANKING));
        self.arguments_of(SCORE, node).or_else(of_cosine)
    }

    /// `@~`, which takes `doc` and a condition.
    pub fn matches_operator(self, doc: Node) -> Oid {
        let doc =
            Some(doc.type_id()).filter(|&id| catalog::is_document_type(id)).unwrap_or(TEXTOID);
        catalog::operator(self.namespace, c"@~", [doc, BYTEAOID]).unwrap_or_else(|| missing(c"@~"))
    }
}
