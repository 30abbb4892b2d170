//! Reading, walking and making PostgreSQL's parse trees.
//!
//! Every function here is unsafe for one reason: each pointer must be NULL or a live node (or list)
//! of the type that it is said to be. That holds for the planner's trees while it plans.

use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, List, Node, NodeTag, Oid, Query};

use crate::pg::{memory, text};

/// A type of node.
pub trait Tagged {
    const TAG: NodeTag;
}

macro_rules! tagged {
    ($($type:ident = $tag:ident),* $(,)?) => {
        $(impl Tagged for pg_sys::$type {
            const TAG: NodeTag = NodeTag::$tag;
        })*
    };
}

tagged! {
    Aggref = T_Aggref,
    BoolExpr = T_BoolExpr,
    CoalesceExpr = T_CoalesceExpr,
    Const = T_Const,
    FromExpr = T_FromExpr,
    FuncExpr = T_FuncExpr,
    IndexAmRoutine = T_IndexAmRoutine,
    IndexClause = T_IndexClause,
    IndexOptInfo = T_IndexOptInfo,
    IndexPath = T_IndexPath,
    JoinExpr = T_JoinExpr,
    LimitPath = T_LimitPath,
    OpExpr = T_OpExpr,
    Param = T_Param,
    PlaceHolderVar = T_PlaceHolderVar,
    ProjectionPath = T_ProjectionPath,
    Query = T_Query,
    RangeTblEntry = T_RangeTblEntry,
    RangeTblRef = T_RangeTblRef,
    RelabelType = T_RelabelType,
    ReturnSetInfo = T_ReturnSetInfo,
    SubLink = T_SubLink,
    SupportRequestSimplify = T_SupportRequestSimplify,
    Var = T_Var,
}

#[inline]
pub unsafe fn tag<T>(node: *mut T) -> Option<NodeTag> {
    // SAFETY: every node opens with its tag.
    unsafe { node.cast::<Node>().as_ref() }.map(|node| node.type_)
}

/// The node, if it is a `T`.
#[inline]
pub unsafe fn cast<'a, T: Tagged>(node: *mut Node) -> Option<&'a mut T> {
    // SAFETY: the tag says what it is.
    unsafe { (tag(node) == Some(T::TAG)).then(|| &mut *node.cast()) }
}

/// A new node with every field zero.
pub fn make<'a, T: Tagged>() -> &'a mut T {
    // SAFETY: zero is valid for every field of a node, and the tag comes first.
    unsafe {
        let node = pg_sys::palloc0(size_of::<T>());
        (*node.cast::<Node>()).type_ = T::TAG;
        &mut *node.cast()
    }
}

pub fn as_node<T: Tagged>(node: &mut T) -> *mut Node {
    std::ptr::from_mut(node).cast()
}

pub unsafe fn copy<T>(node: *mut T) -> *mut T {
    // SAFETY: see the module.
    unsafe { pg_sys::copyObjectImpl(node.cast()).cast() }
}

pub unsafe fn items<T>(list: *mut List) -> impl DoubleEndedIterator<Item = *mut T> + Clone {
    // SAFETY: a list has `length` cells, and these hold pointers.
    unsafe {
        let length = list.as_ref().map_or(0, |list| list.length as usize);
        (0..length).map(move |at| (*(*list).elements.add(at)).ptr_value.cast())
    }
}

/// The items of a list of OIDs.
pub unsafe fn ids(list: *mut List) -> Vec<pg_sys::Oid> {
    // SAFETY: a list has `length` cells, and these hold OIDs.
    unsafe {
        let length = list.as_ref().map_or(0, |list| list.length as usize);
        (0..length).map(|at| (*(*list).elements.add(at)).oid_value).collect()
    }
}

/// Item `number` of a list, counting from 1 as range tables and columns do.
pub unsafe fn item<T>(list: *mut List, number: impl TryInto<usize>) -> Option<*mut T> {
    // SAFETY: see the module.
    unsafe { items::<T>(list) }
        .nth(number.try_into().ok()?.checked_sub(1)?)
        .filter(|item| !item.is_null())
}

pub fn list<T>(items: impl IntoIterator<Item = *mut T>) -> *mut List {
    // SAFETY: this only stores the pointers.
    items.into_iter().fold(null_mut(), |list, item| unsafe { pg_sys::lappend(list, item.cast()) })
}

type Callback<R> = unsafe extern "C-unwind" fn(*mut Node, *mut c_void) -> R;

// From 16 on these are macros over functions of other names.
server_functions! {
    #[cfg_attr(not(feature = "pg15"), link_name = "expression_tree_walker_impl")]
    fn expression_tree_walker(node: *mut Node, step: Callback<bool>, with: *mut c_void) -> bool;
    #[cfg_attr(not(feature = "pg15"), link_name = "query_tree_walker_impl")]
    fn query_tree_walker(
        query: *mut Query, step: Callback<bool>, with: *mut c_void, flags: i32,
    ) -> bool;
    #[cfg_attr(not(feature = "pg15"), link_name = "expression_tree_mutator_impl")]
    fn expression_tree_mutator(
        node: *mut Node, step: Callback<*mut Node>, with: *mut c_void,
    ) -> *mut Node;
}

struct Walk<'a> {
    visit: &'a mut dyn FnMut(*mut Node, u32) -> bool,
    depth: u32,
}

#[pg_guard]
unsafe extern "C-unwind" fn step(node: *mut Node, context: *mut c_void) -> bool {
    // SAFETY: the context is the `Walk` that `walk` lent, and the walkers pass nodes.
    unsafe {
        let walk = context.cast::<Walk>();
        if node.is_null() || !((*walk).visit)(node, (*walk).depth) {
            return false;
        }
        match (*node).type_ {
            // The query's walker goes on into the entry.
            NodeTag::T_RangeTblEntry => {}
            NodeTag::T_Query => {
                (*walk).depth += 1;
                query_tree_walker(
                    node.cast(),
                    step,
                    context,
                    pg_sys::QTW_EXAMINE_RTES_BEFORE as i32,
                );
                (*walk).depth -= 1;
            }
            _ => _ = expression_tree_walker(node, step, context),
        }
        false
    }
}

/// Gives `visit` each node, range table entries included, and the number of queries entered on the
/// way to it. `visit` says whether to go on into the node.
pub unsafe fn walk<T>(node: *mut T, mut visit: impl FnMut(*mut Node, u32) -> bool) {
    let mut walk = Walk { visit: &mut visit, depth: 0 };
    // SAFETY: see the module.
    unsafe { step(node.cast(), (&raw mut walk).cast()) };
}

/// Whether `test` holds for some node, given as by [`walk`].
pub unsafe fn any<T>(node: *mut T, mut test: impl FnMut(*mut Node, u32) -> bool) -> bool {
    let mut found = false;
    // SAFETY: see the module.
    unsafe {
        walk(node, |node, depth| {
            found = found || test(node, depth);
            !found
        });
    }
    found
}

/// The nodes of one type in an expression, outside its subqueries.
pub unsafe fn all<'a, T: Tagged>(expression: *mut Node) -> Vec<&'a mut T> {
    let mut found = Vec::new();
    // SAFETY: see the module.
    unsafe {
        walk(expression, |node, _| {
            found.extend(cast::<T>(node));
            tag(node) != Some(NodeTag::T_Query)
        });
    }
    found
}

type Replace<'a> = &'a mut dyn FnMut(*mut Node) -> Option<*mut Node>;

#[pg_guard]
unsafe extern "C-unwind" fn replace_step(node: *mut Node, context: *mut c_void) -> *mut Node {
    // SAFETY: the context is the closure that `replace` lent, and the mutator passes nodes.
    unsafe {
        let replaced = if node.is_null() { Some(node) } else { (*context.cast::<Replace>())(node) };
        replaced.unwrap_or_else(|| expression_tree_mutator(node, replace_step, context))
    }
}

/// A copy of an expression, with whatever `with` gives in place of a node. Subqueries are shared.
pub unsafe fn replace(
    expression: *mut Node,
    mut with: impl FnMut(*mut Node) -> Option<*mut Node>,
) -> *mut Node {
    let mut with: Replace = &mut with;
    // SAFETY: see the module.
    unsafe { replace_step(expression, (&raw mut with).cast()) }
}

/// How many queries up a column, an aggregate or a placeholder belongs.
pub unsafe fn levels_up(node: *mut Node) -> Option<u32> {
    // SAFETY: each cast follows the tag.
    unsafe {
        match tag(node)? {
            NodeTag::T_Var => Some((*node.cast::<pg_sys::Var>()).varlevelsup),
            NodeTag::T_Aggref => Some((*node.cast::<pg_sys::Aggref>()).agglevelsup),
            NodeTag::T_GroupingFunc => Some((*node.cast::<pg_sys::GroupingFunc>()).agglevelsup),
            NodeTag::T_PlaceHolderVar => Some((*node.cast::<pg_sys::PlaceHolderVar>()).phlevelsup),
            _ => None,
        }
    }
}

/// Whether an expression has one value for the whole statement.
pub unsafe fn is_statement_constant(expression: *mut Node) -> bool {
    // SAFETY: see the module.
    unsafe {
        let varies = any(expression, |node, depth| {
            levels_up(node).is_some_and(|up| up >= depth)
                || depth == 0
                    && matches!(tag(node), Some(NodeTag::T_WindowFunc | NodeTag::T_SubPlan))
                || cast::<pg_sys::Param>(node).is_some_and(|param| {
                    depth == 0 && param.paramkind != pg_sys::ParamKind::PARAM_EXTERN
                })
                || cast::<pg_sys::RangeTblEntry>(node)
                    .is_some_and(|entry| entry.self_reference && entry.ctelevelsup + 2 >= depth)
        });
        !varies
            && !pg_sys::contain_volatile_functions(expression)
            && !pg_sys::expression_returns_set(expression)
    }
}

/// `SELECT` with nothing in it yet.
pub fn empty_select<'a>() -> &'a mut Query {
    let query = make::<Query>();
    (query.commandType, query.canSetTag) = (pg_sys::CmdType::CMD_SELECT, true);
    // SAFETY: both lists may be empty.
    query.jointree = unsafe { pg_sys::makeFromExpr(null_mut(), null_mut()) };
    query
}

/// Makes `expression` the one column of `query`.
pub unsafe fn select(query: &mut Query, expression: *mut Node) {
    // SAFETY: see the module.
    unsafe {
        let name = pg_sys::pstrdup(c"tfidf".as_ptr());
        query.targetList = list([pg_sys::makeTargetEntry(expression.cast(), 1, name, false)]);
        query.hasSubLinks |= pg_sys::checkExprHasSubLink(expression);
    }
}

/// `(query)`, as an expression.
pub fn scalar_subquery(query: &mut Query) -> *mut Node {
    let link = make::<pg_sys::SubLink>();
    (link.subLinkType, link.subselect, link.location) =
        (pg_sys::SubLinkType::EXPR_SUBLINK, as_node(query), -1);
    as_node(link)
}

/// A NULL of a type.
pub fn null(type_id: Oid) -> *mut Node {
    // SAFETY: catalog look-ups by OID.
    unsafe { pg_sys::makeNullConst(type_id, -1, pg_sys::get_typcollation(type_id)).cast() }
}

/// The argument that keeps SQL from calling a function.
pub fn seal() -> *mut Node {
    null(pg_sys::INTERNALOID)
}

/// `function(arguments)`, of type `result`.
pub unsafe fn function_call(function: Oid, result: Oid, arguments: &[*mut Node]) -> *mut Node {
    let (arguments, form) =
        (list(arguments.iter().copied()), pg_sys::CoercionForm::COERCE_EXPLICIT_CALL);
    // SAFETY: see the module.
    unsafe {
        let collation = pg_sys::get_typcollation(result);
        pg_sys::makeFuncExpr(function, result, arguments, collation, Oid::INVALID, form).cast()
    }
}

/// The types of expressions.
pub unsafe fn types(expressions: &[*mut Node]) -> Vec<Oid> {
    // SAFETY: see the module.
    expressions.iter().map(|&expression| unsafe { pg_sys::exprType(expression) }).collect()
}

/// An expression without the casts around it that change no bytes.
pub unsafe fn bare(mut expression: *mut Node) -> *mut Node {
    // SAFETY: see the module.
    while let Some(relabel) = unsafe { cast::<pg_sys::RelabelType>(expression) } {
        expression = relabel.arg.cast();
    }
    expression
}

/// The value of a `text` constant.
pub unsafe fn constant_text<'a>(node: *mut Node) -> Option<&'a str> {
    // SAFETY: see the module.
    unsafe {
        let constant = cast::<pg_sys::Const>(node).filter(|constant| !constant.constisnull)?;
        Some(text::from_server(memory::contents(constant.constvalue)))
    }
}
