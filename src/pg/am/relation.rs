//! An open index: what it was built with, which snapshots it serves, and the wording of its errors.
//!
//! The core keeps a label for us. Layout: the analysis revision, two bytes, then the analyzer's spec.
//! That, not the option, says how the index was built: ALTER INDEX changes the option alone.

use std::cell::Cell;
use std::ffi::CStr;
use std::rc::Rc;
use std::{ptr, slice};

use pgrx::PgSqlErrorCode::*;
use pgrx::pg_sys::{self, ForkNumber, Oid, Relation, Snapshot};

use super::heap::{File, file_of};
use super::pages::{Buffers, Writer};
use super::snapshot::has_ended;
use super::{build, options};
use crate::analysis::{Analyzer, REVISION};
use crate::index::{self, Error, Statistics, View};
use crate::interrupt;
use crate::pg::planner::nodes::ids;
use crate::pg::{analyzers, error, pause, text};

/// An index of ours, which stays open and locked while this is used.
#[derive(Clone, Copy)]
pub struct Index(Relation);

/// What the relation cache keeps for us. The label follows it.
#[repr(C)]
struct Known {
    build_id: u64,
    label_length: usize,
}

pub fn label_for(analyzer: &Analyzer) -> Vec<u8> {
    [&REVISION.to_le_bytes(), analyzer.spec().as_bytes()].concat()
}

/// # Safety
/// `relation` is open.
pub unsafe fn name_of(relation: Relation) -> String {
    // SAFETY: an open relation has a row of `pg_class`, whose name ends with a zero.
    let name = unsafe { CStr::from_ptr((*(*relation).rd_rel).relname.data.as_ptr()) };
    text::from_server(name.to_bytes()).to_owned()
}

impl Index {
    /// # Safety
    /// `relation` is an open index of ours with storage, and stays open.
    pub unsafe fn new(relation: Relation) -> Self {
        Self(relation)
    }

    /// `None` if it is another kind of relation, or a partitioned index.
    ///
    /// # Safety
    /// `relation` is open, and stays so.
    pub unsafe fn recognize(relation: Relation) -> Option<Self> {
        // SAFETY: the caller's promise.
        let (kind, routine) =
            unsafe { ((*(*relation).rd_rel).relkind, (*relation).rd_indam.as_ref()?) };
        let ours: pg_sys::ambuild_function = Some(build::build);
        let is_ours = ptr::fn_addr_eq(routine.ambuild?, ours?);
        (is_ours && kind as u8 == pg_sys::RELKIND_INDEX).then_some(Self(relation))
    }

    /// Opens an index for the time of `work`, if it is one of ours. Its table must be locked.
    pub fn with<T>(id: Oid, work: impl FnOnce(Self) -> Option<T>) -> Option<T> {
        // SAFETY: the index is open until `work` is done, and locked until the transaction is.
        unsafe {
            let relation = pg_sys::index_open(id, pg_sys::AccessShareLock as i32);
            let result = Self::recognize(relation).and_then(work);
            pg_sys::index_close(relation, pg_sys::NoLock as i32);
            result
        }
    }

    /// Lists and locks the indexes of every kind on a relation.
    pub fn all_on(table: Oid) -> impl Iterator<Item = Oid> {
        // SAFETY: the relation is open while its list is copied.
        unsafe {
            let relation = pg_sys::relation_open(table, pg_sys::AccessShareLock as i32);
            let indexes = ids(pg_sys::RelationGetIndexList(relation));
            pg_sys::relation_close(relation, pg_sys::NoLock as i32);
            pause::at("indexes-after-listing");
            // Replay of a concurrent drop does not wait for a lock on the table.
            indexes.into_iter().filter(|&id| {
                pg_sys::LockRelationOid(id, pg_sys::AccessShareLock as i32);
                pg_sys::get_rel_relkind(id) != 0
            })
        }
    }

    /// This index if it `fits`, or else another of the same documents that does: a plan cannot
    /// always know which analyzer it will be asked for.
    pub fn or_twin(self, fits: impl Fn(Self) -> bool) -> Option<Oid> {
        // SAFETY: the index is open, and has one column. The lists are copies.
        let definition = |index: Self| unsafe {
            let column = *index.catalog().indkey.values.as_ptr();
            (
                column,
                pg_sys::RelationGetIndexExpressions(index.0),
                pg_sys::RelationGetIndexPredicate(index.0),
            )
        };
        let is_twin = |other: Self| {
            let (ours, theirs) = (definition(self), definition(other));
            // SAFETY: both are lists of expressions.
            let equal = |a: *mut pg_sys::List, b: *mut pg_sys::List| unsafe {
                pg_sys::equal(a.cast(), b.cast())
            };
            let is_same = ours.0 == theirs.0 && equal(ours.1, theirs.1) && equal(ours.2, theirs.2);
            (is_same && other.catalog().indisvalid && fits(other)).then_some(())
        };
        let catalog = self.catalog();
        if fits(self) {
            return Some(catalog.indexrelid);
        }
        Self::all_on(catalog.indrelid).find(|&id| Self::with(id, is_twin).is_some())
    }

    pub fn as_ptr(self) -> Relation {
        self.0
    }

    /// Its row of `pg_index`.
    pub fn catalog(&self) -> &pg_sys::FormData_pg_index {
        // SAFETY: an open index has one.
        unsafe { &*(*self.0).rd_index }
    }

    pub fn name(self) -> String {
        // SAFETY: the index is open.
        unsafe { name_of(self.0) }
    }

    pub fn pages(self) -> Buffers {
        Buffers::new(self, ForkNumber::MAIN_FORKNUM, Writer::Statement)
    }

    pub fn is_exact(self) -> bool {
        // SAFETY: the index is open.
        unsafe { options::is_exact(self.0) }
    }

    /// Whether this server can read it: a standby has no unlogged data, and a temporary index is
    /// in its own session's memory.
    pub fn is_readable(self) -> bool {
        // SAFETY: the index is open.
        unsafe {
            match (*(*self.0).rd_rel).relpersistence as u8 {
                pg_sys::RELPERSISTENCE_UNLOGGED => !pg_sys::RecoveryInProgress(),
                pg_sys::RELPERSISTENCE_TEMP => (*self.0).rd_islocaltemp,
                _ => true,
            }
        }
    }

    /// Gives `read` the build id and the label. They last only until the catalogs are next read.
    fn known<T>(self, read: impl FnOnce(u64, &[u8]) -> T) -> T {
        // SAFETY: `rd_amcache` is ours: null, or one chunk in the index's context, as laid out here.
        unsafe {
            if (*self.0).rd_amcache.is_null() {
                let label = self.retrying(|| index::label(&self.pages()));
                let build_id = self.view().build_id();
                let size = size_of::<Known>() + label.len();
                let known = pg_sys::MemoryContextAlloc((*self.0).rd_indexcxt, size).cast::<Known>();
                known.write(Known { build_id, label_length: label.len() });
                known.add(1).cast::<u8>().copy_from_nonoverlapping(label.as_ptr(), label.len());
                (*self.0).rd_amcache = known.cast();
            }
            let known = (*self.0).rd_amcache.cast::<Known>();
            read(
                (*known).build_id,
                slice::from_raw_parts(known.add(1).cast(), (*known).label_length),
            )
        }
    }

    /// For a build: TRUNCATE may rebuild an index in place.
    pub fn forget(self) {
        // SAFETY: `rd_amcache` is null or one chunk, and nothing borrows it.
        unsafe {
            if !(*self.0).rd_amcache.is_null() {
                pg_sys::pfree(ptr::replace(&raw mut (*self.0).rd_amcache, ptr::null_mut()));
            }
        }
    }

    pub fn build_id(self) -> u64 {
        self.known(|build_id, _| build_id)
    }

    /// Whether the index holds the terms that `analyzer` makes.
    pub fn has_terms_of(self, analyzer: &Analyzer) -> bool {
        self.known(|_, label| spec_of(label) == Some(analyzer.spec().as_bytes()))
    }

    /// The analyzer that it was built with. `None` if that was under another analysis revision.
    pub fn analyzer(self) -> Option<Rc<Analyzer>> {
        let spec =
            self.known(|_, label| Some(String::from_utf8_lossy(spec_of(label)?).into_owned()))?;
        let analyzer = analyzers::analyzer(&spec);
        Some(analyzer.unwrap_or_else(|_| self.fail(Error::Damaged("its analyzer cannot be read"))))
    }

    /// The analyzer that it was built with, or an error.
    pub fn required_analyzer(self) -> Rc<Analyzer> {
        self.analyzer().unwrap_or_else(|| {
            self.outdated("It was built by a release that cuts text into other terms.")
        })
    }

    /// Whether the index has an entry for the very text of each row that `snapshot` sees.
    ///
    /// One built over updated rows has only their newest text. And concurrent commands wait for the
    /// primary's queries alone. So on a standby a new index may lack rows that an older snapshot
    /// still sees, and a planned one may have stopped getting rows before the snapshot was taken.
    ///
    /// # Safety
    /// `snapshot` is a live MVCC snapshot.
    pub unsafe fn serves(self, snapshot: Snapshot) -> bool {
        // SAFETY: the caller's promise. The index is open, and its cached row pinned while it is read.
        unsafe {
            let sees = |row: pg_sys::HeapTuple| {
                has_ended(pg_sys::HeapTupleHeaderGetXmin((*row).t_data), snapshot)
            };
            if !(*snapshot).takenDuringRecovery {
                return !self.catalog().indcheckxmin || sees((*self.0).rd_indextuple);
            }
            // Replay announced any such stop before it committed a row that the index lacks.
            pg_sys::AcceptInvalidationMessages();
            // REINDEX changes this row alone.
            let cache = pg_sys::SysCacheIdentifier::RELOID as i32;
            let class = pg_sys::SearchSysCache1(cache, (*self.0).rd_id.into());
            let sees_class = sees(class);
            pg_sys::ReleaseSysCache(class);
            sees_class && sees((*self.0).rd_indextuple) && self.catalog().indisready
        }
    }

    /// The entries now. A statement asks several times, so the backend's last view is renewed.
    pub fn view(self) -> View {
        thread_local!(static LAST: Cell<Option<(File, View)>> = const { Cell::new(None) });
        // SAFETY: the index is open.
        let file = unsafe { file_of(self.0) };
        let view = self.expect(match LAST.take() {
            Some((last_file, last)) if last_file == file => last.renew(&self.pages()),
            _ => View::take(&self.pages()),
        });
        LAST.set(Some((file, view.clone())));
        view
    }

    /// For the planner: the live entries, and roughly how many have each of `terms`.
    pub fn estimate(self, terms: &[&[u8]]) -> (u64, Statistics) {
        self.retrying(|| {
            let view = self.view();
            Ok((view.info().entries, view.estimate(&self.pages(), terms)?))
        })
    }

    /// Adds one to `idx_scan` in the cumulative statistics.
    pub fn count_scan(self) {
        // SAFETY: the index is open, and its counters are this backend's own.
        unsafe {
            if (*self.0).pgstat_info.is_null() && (*self.0).pgstat_enabled {
                pg_sys::pgstat_assoc_relation(self.0);
            }
            if let Some(status) = (*self.0).pgstat_info.as_mut() {
                #[cfg(feature = "pg15")]
                let scans = &mut status.t_counts.t_numscans;
                #[cfg(not(feature = "pg15"))]
                let scans = &mut status.counts.numscans;
                *scans += 1;
            }
        }
    }

    /// Repeats `work`, which takes its own view, until no merge or VACUUM gets in its way.
    pub fn retrying<T>(self, mut work: impl FnMut() -> index::Result<T>) -> T {
        loop {
            match work() {
                Err(Error::Stale) => interrupt::check(),
                result => return self.expect(result),
            }
        }
    }

    #[inline]
    pub fn expect<T>(self, result: index::Result<T>) -> T {
        result.unwrap_or_else(|cause| self.fail(cause))
    }

    #[cold]
    fn fail(self, cause: Error) -> ! {
        match cause {
            Error::Damaged(_) | Error::Stale => self.damaged(&cause.to_string()),
            Error::Version(_) => self.outdated(&format!("In its first page, {cause}.")),
            Error::Limit(_) | Error::NoRoom => {
                let message = format!("cannot add to index \"{}\": {cause}", self.name());
                error::report(ERRCODE_PROGRAM_LIMIT_EXCEEDED, &message, "", "")
            }
        }
    }

    pub fn damaged(self, cause: &str) -> ! {
        let message = format!("index \"{}\" is damaged: {cause}", self.name());
        error::report(ERRCODE_INDEX_CORRUPTED, &message, "", REBUILD)
    }

    fn outdated(self, detail: &str) -> ! {
        let message = format!("index \"{}\" was made by another release of tfidf", self.name());
        error::report(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, &message, detail, REBUILD)
    }
}

const REBUILD: &str = "Rebuild it with REINDEX.";

fn spec_of(label: &[u8]) -> Option<&[u8]> {
    label.strip_prefix(&REVISION.to_le_bytes())
}
