//! Walking a tree of nodes, and copying it with changes. Both can be cancelled.

use std::ffi::c_void;

use pgrx::pg_sys::{self, NodeTag};

use super::expression::{Node, Tree};
use super::ffi;
use super::handle::{Field, Tagged};

type Step<R> = unsafe extern "C-unwind" fn(*mut pg_sys::Node, *mut c_void) -> R;

// From 16 on these are macros over functions of other names.
unbound! {
    #[cfg_attr(not(feature = "pg15"), link_name = "expression_tree_walker_impl")]
    fn expression_tree_walker(node: *mut pg_sys::Node, step: Step<bool>, with: *mut c_void) -> bool;
    #[cfg_attr(not(feature = "pg15"), link_name = "query_tree_walker_impl")]
    fn query_tree_walker(query: *mut pg_sys::Query, step: Step<bool>, with: *mut c_void, flags: i32) -> bool;
    #[cfg_attr(not(feature = "pg15"), link_name = "expression_tree_mutator_impl")]
    fn expression_tree_mutator(node: *mut pg_sys::Node, step: Step<*mut pg_sys::Node>, with: *mut c_void) -> *mut pg_sys::Node;
}

struct Walk<'a> {
    visit: &'a mut dyn FnMut(Node, u32) -> bool,
    depth: u32,
}

/// # Safety
/// `node` is NULL or a node, and `walk` is what [`walk`] lent.
unsafe fn descend(node: *mut pg_sys::Node, walk: *mut Walk) {
    unsafe extern "C-unwind" fn step(node: *mut pg_sys::Node, walk: *mut c_void) -> bool {
        // SAFETY: PostgreSQL's walkers call this with a node, and with what they were given.
        unsafe { ffi::entry(|| descend(node, walk.cast())) };
        false
    }
    ffi::check_for_interrupts();
    // SAFETY: the caller's promise.
    unsafe {
        let Some(handle) =
            Option::<Node>::read(node).filter(|&node| ((*walk).visit)(node, (*walk).depth))
        else {
            return;
        };
        match handle.tag() {
            // The query's walker goes on into an entry, and the others have nothing in them.
            NodeTag::T_RangeTblEntry | NodeTag::T_Var | NodeTag::T_Const | NodeTag::T_Param => {}
            NodeTag::T_Query => {
                (*walk).depth += 1;
                query_tree_walker(
                    node.cast(),
                    step,
                    walk.cast(),
                    pg_sys::QTW_EXAMINE_RTES_BEFORE as i32,
                );
                (*walk).depth -= 1;
            }
            _ => _ = expression_tree_walker(node, step, walk.cast()),
        }
    }
}

/// Gives `visit` each node, range table entries included, and the number of queries entered on the
/// way to it. `visit` says whether to go on into the node.
pub fn walk(tree: impl Tree, mut visit: impl FnMut(Node, u32) -> bool) {
    // SAFETY: the tree is live, and the walk outlives the call.
    unsafe { descend(tree.raw(), &mut Walk { visit: &mut visit, depth: 0 }) }
}

/// Whether `test` holds for some node, given as by [`walk`].
pub fn any(tree: impl Tree, mut test: impl FnMut(Node, u32) -> bool) -> bool {
    let mut found = false;
    walk(tree, |node, depth| {
        found = found || test(node, depth);
        !found
    });
    found
}

/// The nodes of one type in an expression, outside its subqueries.
pub fn all<T: Tagged>(expression: impl Tree) -> Vec<T> {
    let mut found = Vec::new();
    walk(expression, |node, _| {
        found.extend(node.cast::<T>());
        node.tag() != NodeTag::T_Query
    });
    found
}

/// A copy of some expressions, with whatever `with` gives in place of a node. Subqueries are shared.
pub fn replace<T: Tree>(expressions: T, mut with: impl FnMut(Node) -> Option<Node>) -> T {
    type With<'a> = &'a mut dyn FnMut(Node) -> Option<Node>;
    /// # Safety
    /// `node` is NULL or a node, and `with` is what `replace` lent.
    unsafe fn copy(node: *mut pg_sys::Node, with: *mut c_void) -> *mut pg_sys::Node {
        ffi::check_for_interrupts();
        // SAFETY: the caller's promise. The items of a list are offered, and not the list itself.
        unsafe {
            let offered = Option::<Node>::read(node).filter(|node| node.tag() != NodeTag::T_List);
            let replaced = offered.and_then(|node| (*with.cast::<With>())(node));
            replaced.map_or_else(|| expression_tree_mutator(node, step, with), Field::raw)
        }
    }
    unsafe extern "C-unwind" fn step(
        node: *mut pg_sys::Node,
        with: *mut c_void,
    ) -> *mut pg_sys::Node {
        // SAFETY: PostgreSQL's mutator calls this with a node, and with what it was given.
        unsafe { ffi::entry(|| copy(node, with)) }
    }
    let mut with: With = &mut with;
    // SAFETY: the tree is live. Callers pass a `Node`, or a list of them, so any result has its type.
    unsafe { T::read(copy(expressions.raw(), (&raw mut with).cast())) }
}
