//! Tells the user, once a connection, of an index that only its analyzer keeps from being used.

use std::cell::Cell;

use pgrx::PgSqlErrorCode::ERRCODE_SUCCESSFUL_COMPLETION;
use pgrx::pg_sys::Oid;

use super::wanted::Wanted;
use crate::analysis::spec;
use crate::pg::index::Index;
use crate::pg::sys::error::Report;
use crate::pg::wording::brief;

thread_local!(static HAS_TOLD: Cell<bool> = const { Cell::new(false) });

/// For a call that no index serves. `find` gives one that would, were it not for its analyzer.
pub fn tell(wanted: &Wanted, find: impl FnOnce() -> Option<Oid>) {
    let (Wanted::Known(wanted), false) = (wanted, HAS_TOLD.get()) else {
        return;
    };
    let describe = |index: Index| Some((index.name(), index.analyzer()?));
    let Some((name, own)) = find().and_then(|id| Index::with(id, describe)) else {
        return;
    };
    HAS_TOLD.set(true);
    let (message, hint) = match spec::to_stored(own.spec()).0 < spec::to_stored(wanted.spec()).0 {
        true => (
            format!("index \"{name}\" is not used, as it has the terms of analysis revision 1"),
            "Rebuild it with REINDEX, or give the call tfidf_analyzer(..., revision => 1).",
        ),
        false => (
            format!("index \"{name}\" is not used, as it has another analyzer"),
            "Give the call the index's analyzer, or create an index with the call's.",
        ),
    };
    let detail =
        format!("The index has {}, and the call has {}.", brief(own.spec()), brief(wanted.spec()));
    Report::new(ERRCODE_SUCCESSFUL_COMPLETION, message).detail(detail).hint(hint).notify();
}
