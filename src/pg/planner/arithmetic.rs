//! What can be told of built-in arithmetic without evaluating it.

use pgrx::pg_sys::{self, NodeTag, Oid};

use crate::pg::sys::catalog;
use crate::pg::sys::expression::{
    CoalesceExpr, FuncExpr, Node, OpExpr, Tree, is_integer, is_number,
};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::handle::List;
use crate::pg::sys::walk::any;

/// Casts and roundings: each keeps 0, and never gives a smaller result for a larger first argument.
const ROUNDINGS: [&str; 11] = [
    "numeric", "float4", "float8", "int2", "int4", "int8", "round", "trunc", "floor", "ceil",
    "ceiling",
];
/// With those, the functions that give a finite number, or else an error, for finite ones.
const BOUNDED: [&str; 8] = ["abs", "ln", "log", "log10", "sqrt", "exp", "power", "pow"];

/// The name and the arguments of a built-in function or operator on numbers.
pub fn operation(node: Node) -> Option<(String, Vec<Node>)> {
    let (name, arguments) = match (node.cast::<FuncExpr>(), node.cast::<OpExpr>()) {
        (Some(call), _) if catalog::is_built_in(call.funcid()) => {
            (catalog::function_name(call.funcid()), call.args())
        }
        (_, Some(call)) if catalog::is_built_in(call.opno()) => {
            (catalog::operator_name(call.opno()), call.args())
        }
        _ => return None,
    };
    let is_on_numbers =
        !arguments.is_empty() && arguments.iter().all(|argument| is_number(argument.type_id()));
    is_on_numbers
        .then(|| (name.as_c_str().to_string_lossy().into_owned(), arguments.iter().collect()))
}

/// What `node` casts or rounds, to a constant number of places if to any.
fn rounded(name: &str, arguments: &[Node]) -> Option<Node> {
    (ROUNDINGS.contains(&name)
        && arguments[1..].iter().all(|places| places.constant_number().is_some()))
    .then(|| arguments[0])
}

/// The part of `node` that it rises or falls with, and whether it falls. It is NULL when that is.
pub fn monotonic_core(node: Node) -> (Node, bool) {
    check_depth();
    let step = || {
        let (name, arguments) = operation(node)?;
        let number =
            |at: usize| arguments.get(at)?.constant_number().filter(|number| number.is_finite());
        // Dividing a `numeric` keeps a varying number of places.
        let divides_evenly = node.type_id() != pg_sys::NUMERICOID;
        match (&*name, number(0), number(1)) {
            ("-", None, None) if arguments.len() == 1 => Some((arguments[0], true)),
            ("+" | "-", None, Some(_)) => Some((arguments[0], false)),
            ("+" | "-", Some(_), None) if arguments.len() == 2 => Some((arguments[1], name == "-")),
            ("*", Some(by), None) if by != 0.0 => Some((arguments[1], by < 0.0)),
            ("*" | "/", None, Some(by)) if by != 0.0 && (name == "*" || divides_evenly) => {
                Some((arguments[0], by < 0.0))
            }
            _ => rounded(&name, &arguments).map(|inner| (inner, false)),
        }
    };
    step().map_or((node, false), |(inner, falls)| {
        let (core, inner_falls) = monotonic_core(inner);
        (core, falls != inner_falls)
    })
}

/// Whether `node` is never infinite or NaN.
fn is_finite(node: Node) -> bool {
    check_depth();
    let is_bounded = |(name, arguments): (String, Vec<Node>)| {
        let is_known = ["+", "-", "*", "/", "^"]
            .iter()
            .chain(&ROUNDINGS)
            .chain(&BOUNDED)
            .any(|known| *known == name);
        is_known && arguments.into_iter().all(is_finite)
    };
    is_integer(node.type_id())
        || node.constant_number().is_some_and(f64::is_finite)
        || node.cast::<CoalesceExpr>().is_some_and(|either| either.args().iter().all(is_finite))
        || operation(node).is_some_and(is_bounded)
}

/// Parts of `node` that pass `is_part`, such that it is 0 or NULL when they all are.
pub fn vanishes_with(node: Node, is_part: &impl Fn(Node) -> bool) -> Option<Vec<Node>> {
    check_depth();
    if is_part(node) {
        return Some(vec![node]);
    }
    let (name, arguments) = operation(node)?;
    // Zero times infinity is NaN, which PostgreSQL puts above all numbers.
    let scaled = |factor, other| is_finite(other).then(|| vanishes_with(factor, is_part))?;
    match (&*name, &arguments[..]) {
        ("+" | "-", _) => arguments
            .iter()
            .map(|&term| vanishes_with(term, is_part))
            .collect::<Option<Vec<_>>>()
            .map(|parts| parts.concat()),
        ("*", &[left, right]) => scaled(left, right).or_else(|| scaled(right, left)),
        ("/", &[left, right]) => scaled(left, right),
        _ => vanishes_with(rounded(&name, &arguments)?, is_part),
    }
}

/// Whether `node` is only built-in arithmetic on numbers and dates, over columns, constants and
/// parameters. It can then be tried on any value: it has no effect, and an error leaves nothing held.
pub fn is_harmless(node: Node) -> bool {
    use NodeTag::*;
    let is_plain_type = |id: Oid| {
        is_number(id)
            || matches!(
                id,
                pg_sys::BOOLOID
                    | pg_sys::DATEOID
                    | pg_sys::TIMESTAMPOID
                    | pg_sys::TIMESTAMPTZOID
                    | pg_sys::INTERVALOID
            )
    };
    let is_plain_call = |function: Oid, call: Node, arguments: List<Node>| {
        catalog::is_built_in(function)
            && (catalog::volatility(function) == pg_sys::PROVOLATILE_IMMUTABLE
                || function.to_u32() == pg_sys::F_NOW)
            // A constant text is the unit of `extract` or `date_part`.
            && arguments.iter().all(|it| is_plain_type(it.type_id()) || it.type_id() == pg_sys::TEXTOID && it.tag() == T_Const)
            && is_plain_type(call.type_id())
    };
    let is_plain = |node: Node| match (node.cast::<FuncExpr>(), node.cast::<OpExpr>()) {
        (Some(call), _) => is_plain_call(call.funcid(), node, call.args()),
        (_, Some(call)) => {
            is_plain_call(catalog::function_of_operator(call.opno()), node, call.args())
        }
        _ if node.tag() == T_SQLValueFunction => is_plain_type(node.type_id()),
        _ => matches!(
            node.tag(),
            T_Var
                | T_Const
                | T_Param
                | T_List
                | T_RelabelType
                | T_CoalesceExpr
                | T_MinMaxExpr
                | T_CaseExpr
                | T_CaseWhen
                | T_CaseTestExpr
                | T_BoolExpr
                | T_NullTest
        ),
    };
    !node.returns_set() && !any(node, |node, _| !is_plain(node))
}
