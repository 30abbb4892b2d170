//! Runs an index's expression and predicate as the table's owner, for whoever reads the table.
//!
//! The reader must have no say in which functions that calls. So names are not looked up in their
//! `search_path`, nor is the relation cache's copy used: it has SQL functions inlined under that path.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, GucAction, GucContext, GucSource, IndexInfo};

use super::heap::Heap;
use super::relation::Index;

/// Gives `work` a description of `index`, whose table is `heap`.
pub fn run(heap: Heap, index: Index, work: impl FnOnce(*mut IndexInfo)) {
    // SAFETY: both relations are open. After an error, the abort restores the user and the settings.
    unsafe {
        let owner = (*(*heap.as_ptr()).rd_rel).relowner;
        let (mut user, mut context) = (pg_sys::Oid::INVALID, 0);
        pg_sys::GetUserIdAndSecContext(&mut user, &mut context);
        pg_sys::SetUserIdAndSecContext(
            owner,
            context | pg_sys::SECURITY_RESTRICTED_OPERATION as i32,
        );
        let settings = pg_sys::NewGUCNestLevel();
        if user != owner {
            pg_sys::set_config_option(
                c"search_path".as_ptr(),
                c"pg_catalog, pg_temp".as_ptr(),
                GucContext::PGC_USERSET,
                GucSource::PGC_S_SESSION,
                GucAction::GUC_ACTION_SAVE,
                true,
                0,
                false,
            );
        }
        let info = pg_sys::BuildIndexInfo(index.as_ptr());
        (*info).ii_Expressions = as_written(index, pg_sys::Anum_pg_index_indexprs);
        (*info).ii_Predicate =
            pg_sys::make_ands_implicit(as_written(index, pg_sys::Anum_pg_index_indpred));
        work(info);
        pg_sys::AtEOXact_GUC(false, settings);
        pg_sys::SetUserIdAndSecContext(user, context);
    }
}

/// The tree in a column of the index's row of `pg_index`, or null.
fn as_written<T>(index: Index, column: u32) -> *mut T {
    let (cache, mut is_null) = (pg_sys::SysCacheIdentifier::INDEXRELID as i32, true);
    // SAFETY: an open index has its row, and both such columns are text that names a tree.
    unsafe {
        let row = (*index.as_ptr()).rd_indextuple;
        let tree = pg_sys::SysCacheGetAttr(cache, row, column as i16, &mut is_null);
        if is_null {
            return null_mut();
        }
        pg_sys::stringToNode(pg_sys::text_to_cstring(tree.cast_mut_ptr())).cast()
    }
}
