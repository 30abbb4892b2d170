//! Follows a search back to the call of `tfidf_search` that makes it.
//!
//! PostgreSQL pulls a function out of FROM only if it gives a constant. So under a generic plan, a
//! search in FROM is a column of another table, by which no index can rank. We put the call in that
//! column's place, by way of a marker, which is answered where its query is certain.

use pgrx::pg_sys::{JoinType, RTEKind, SubLinkType, TEXTOID};

use super::super::schema::{ANALYZER_OF, FIXED, SEARCH, Schema};
use super::super::variation::is_statement_constant;
use super::trace;
use crate::pg::sys::expression::{Const, FuncExpr, Node, SubLink, Tree, Var};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::handle::list;
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::{Entry, FromExpr, Join, Query, Reference};

/// The function that an item of FROM is, if its first column is all that that gives.
fn only_function(entry: Entry) -> Option<Node> {
    let is_function = entry.rtekind() == RTEKind::RTE_FUNCTION;
    is_function.then(|| entry.functions().to_array())?.map(|[only]| only.funcexpr())
}

/// Whether every row of a FROM clause has a row of the entry with this `number`.
fn is_in_every_row(from: Node, number: i32) -> bool {
    check_depth();
    if let Some(join) = from.cast::<Join>() {
        let (left, right) =
            (|| is_in_every_row(join.larg(), number), || is_in_every_row(join.rarg(), number));
        return match join.jointype() {
            JoinType::JOIN_INNER => left() || right(),
            JoinType::JOIN_LEFT | JoinType::JOIN_SEMI | JoinType::JOIN_ANTI => left(),
            JoinType::JOIN_RIGHT => right(),
            _ => false,
        };
    }
    let has_it =
        |items: FromExpr| items.fromlist().iter().any(|item| is_in_every_row(item, number));
    from.cast().is_some_and(has_it)
        || from.cast().is_some_and(|item: Reference| item.rtindex() == number)
}

/// What a search is equal to for the whole statement, if it is the column of a function in FROM.
fn fixed_value(root: Root, search: Node) -> Option<Node> {
    let column = search.cast::<Var>().filter(|column| column.varattno() == 1)?;
    let query = root.levels().nth(column.varlevelsup() as usize)?.parse();
    let call = only_function(query.rtable().numbered(column.varno())?)?;
    let is_fixed = call.type_id() == search.type_id()
        && is_statement_constant(call)
        && !call.has_sublink()
        && query.groupingSets().is_empty()
        && is_in_every_row(query.jointree().into(), column.varno());
    is_fixed.then(|| call.deep_copy())
}

/// `call` with a marker in place of its first argument, if that seems to be such a search. `root` need
/// not be that of its query, so this is only a guess, which the marker's answer does not depend on.
pub fn with_marker(root: Root, schema: Schema, call: FuncExpr) -> Option<FuncExpr> {
    let search =
        call.args().nth(0).filter(|&first| first.is::<Var>() && schema.is_search(first))?;
    fixed_value(root, search)?;
    let marker = Query::empty().selecting([schema.call(FIXED, [search.moved_in(1)])]).as_scalar();
    let call = call.deep_copy();
    call.set_args(list([marker].into_iter().chain(call.args().iter().skip(1))));
    Some(call)
}

/// What replaces the marker for `search`, an expression of the marker's own query.
pub fn answer(root: Root, search: Node) -> Node {
    fixed_value(root, search).map_or(search, Tree::simplified)
}

/// What tells the analyzer of a search: the argument for it, or else the search without any marker.
pub fn analyzer_source(schema: Schema, search: Node) -> Node {
    let unmarked = || {
        let link = search
            .cast::<SubLink>()
            .filter(|link| link.subLinkType() == SubLinkType::EXPR_SUBLINK)?;
        let [search] = schema
            .arguments_of(FIXED, link.subselect().cast::<Query>()?.targetList().nth(0)?.expr())?;
        Some(search.moved_in(-1))
    };
    let analyzer = schema.arguments_of(SEARCH, search).map(|[_, analyzer, ..]| analyzer);
    analyzer.or_else(unmarked).unwrap_or(search)
}

/// The analyzer of a search of the query of `root`. `None` if the search is NULL.
pub fn analyzer(root: Root, schema: Schema, mut search: Node) -> Option<Node> {
    let mut scope = trace::scope_of(root);
    loop {
        check_depth();
        search = trace::see_through(schema, search, &scope);
        if search.cast().is_some_and(Const::constisnull) {
            return None;
        }
        // Named arguments are put in order, and those that are left out filled in.
        let call = search.cast::<FuncExpr>().filter(|call| call.funcid() == schema.id_of(SEARCH));
        let source =
            call.map_or(search, |call| analyzer_source(schema, call.with_all_arguments().into()));
        if source.type_id() == TEXTOID {
            return Some(source.simplified());
        }
        let origin = |column: Var| {
            let (query, around) = trace::enclosing(&scope, column.varlevelsup()).ok()?;
            let entry = query.rtable().numbered(column.varno())?;
            if let Some(call) = only_function(entry) {
                return (call.type_id() == search.type_id()).then(|| (call, around.to_vec()));
            }
            let (inner, outer) = trace::query_of(entry, around).ok()??;
            let (_, output) = trace::outputs_for(inner, list([search]))?.pop()?;
            Some((output, [outer, &[inner]].concat()))
        };
        match search.cast().and_then(origin) {
            Some(found) => (search, scope) = found,
            None => return Some(schema.call(ANALYZER_OF, [search]).simplified()),
        }
    }
}
