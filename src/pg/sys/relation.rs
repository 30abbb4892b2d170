//! Open tables and indexes.

use std::any::TypeId;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;

use pgrx::PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED;
use pgrx::pg_sys::{self, ForkNumber, Oid};

use super::buffers::{Buffers, Writer};
use super::datum::Includable;
use super::error::Report;
use super::expression::Node;
use super::handle::{Field, List, ids};
use super::heap::Heap;
use super::snapshot::Snapshot;
use super::{catalog, options, text};

const SHARE: i32 = pg_sys::AccessShareLock as i32;
const KEEP_LOCK: i32 = pg_sys::NoLock as i32;

unbound! {
    fn has_partition_attrs(table: pg_sys::Relation, columns: *mut pg_sys::Bitmapset, is_in_expression: *mut bool) -> bool;
}

/// The tablespace, database and number of a relation's file.
pub type File = (Oid, Oid, Oid);

/// A relation that is open and locked.
#[derive(Clone, Copy)]
pub struct Relation<'a>(pg_sys::Relation, PhantomData<&'a ()>);

impl Relation<'_> {
    /// # Safety
    /// `relation` stays open while the result is used.
    pub(super) unsafe fn new(relation: pg_sys::Relation) -> Self {
        Self(relation, PhantomData)
    }

    /// Opens a relation for the time of `work`. It stays locked until the transaction ends.
    pub fn with<T>(id: Oid, work: impl FnOnce(Relation) -> T) -> T {
        // SAFETY: this opens it or raises an error.
        unsafe { Relation::new(pg!(relation_open(id, SHARE))).close_after(KEEP_LOCK, work) }
    }

    /// As [`Self::with`], but `None` if it has been dropped.
    pub fn try_with<T>(id: Oid, work: impl FnOnce(Relation) -> T) -> Option<T> {
        Self::try_closing(id, KEEP_LOCK, work)
    }

    /// As [`Self::try_with`], but the lock is given up too.
    pub fn try_briefly<T>(id: Oid, work: impl FnOnce(Relation) -> T) -> Option<T> {
        Self::try_closing(id, SHARE, work)
    }

    fn try_closing<T>(id: Oid, unlock: i32, work: impl FnOnce(Relation) -> T) -> Option<T> {
        // SAFETY: this opens it or gives NULL.
        unsafe {
            let relation = pg!(try_relation_open(id, SHARE));
            (!relation.is_null()).then(|| Relation::new(relation).close_after(unlock, work))
        }
    }

    /// # Safety
    /// The caller has opened it.
    unsafe fn close_after<T>(self, unlock: i32, work: impl FnOnce(Relation) -> T) -> T {
        let result = work(self);
        // SAFETY: the caller's promise. The result cannot borrow the relation.
        unsafe { pg!(relation_close(self.0, unlock)) };
        result
    }

    #[inline]
    pub(super) fn as_ptr(self) -> pg_sys::Relation {
        self.0
    }

    /// Reads its entry in the relation cache, which the next look at the catalogs may rebuild.
    #[inline]
    fn read<T>(
        self,
        read: impl FnOnce(&pg_sys::RelationData, &pg_sys::FormData_pg_class) -> T,
    ) -> T {
        // SAFETY: an open relation has a row of `pg_class`. No caller's `read` calls PostgreSQL.
        unsafe { read(&*self.0, &*(*self.0).rd_rel) }
    }

    #[inline]
    pub fn id(self) -> Oid {
        self.read(|entry, _| entry.rd_id)
    }

    pub fn name(self) -> String {
        let name = self.read(|_, class| class.relname.data);
        // SAFETY: a name ends with a zero.
        text::from_name(unsafe { CStr::from_ptr(name.as_ptr()) })
    }

    /// One of the `RELKIND_` letters.
    pub fn kind(self) -> u8 {
        self.read(|_, class| class.relkind as u8)
    }

    pub fn is_partition(self) -> bool {
        self.read(|_, class| class.relispartition)
    }

    /// False for a materialized view that cannot be read until it is refreshed.
    pub fn is_populated(self) -> bool {
        self.read(|_, class| class.relispopulated)
    }

    pub fn is_temporary(self) -> bool {
        self.read(|_, class| class.relpersistence as u8 == pg_sys::RELPERSISTENCE_TEMP)
    }

    /// Whether this server can read it: a standby has no unlogged data, and a temporary relation is
    /// in its own session's memory.
    pub fn is_readable(self) -> bool {
        match self.read(|_, class| class.relpersistence as u8) {
            // SAFETY: it takes no arguments.
            pg_sys::RELPERSISTENCE_UNLOGGED => !unsafe { pg!(RecoveryInProgress()) },
            pg_sys::RELPERSISTENCE_TEMP => self.read(|entry, _| entry.rd_islocaltemp),
            _ => true,
        }
    }

    pub fn is_barrier_view(self) -> bool {
        let options = self.read(|entry, _| entry.rd_options).cast::<pg_sys::ViewOptions>();
        // SAFETY: a view's options are NULL or of this type.
        self.kind() == pg_sys::RELKIND_VIEW
            && unsafe { options.as_ref() }.is_some_and(|options| options.security_barrier)
    }

    #[inline]
    pub fn file(self) -> File {
        #[cfg(feature = "pg15")]
        return self
            .read(|entry, _| (entry.rd_node.spcNode, entry.rd_node.dbNode, entry.rd_node.relNode));
        #[cfg(not(feature = "pg15"))]
        return self.read(|entry, _| {
            (entry.rd_locator.spcOid, entry.rd_locator.dbOid, entry.rd_locator.relNumber)
        });
    }

    /// Whether each change to it is logged, and so moves its page's LSN.
    pub fn needs_wal(self) -> bool {
        // SAFETY: a backend has one thread.
        let logs_all = unsafe { pg_sys::wal_level } >= pg_sys::WalLevel::WAL_LEVEL_REPLICA as i32;
        self.read(|entry, class| {
            #[cfg(feature = "pg15")]
            let new_file = entry.rd_firstRelfilenodeSubid;
            #[cfg(not(feature = "pg15"))]
            let new_file = entry.rd_firstRelfilelocatorSubid;
            class.relpersistence as u8 == pg_sys::RELPERSISTENCE_PERMANENT
                && (logs_all || (entry.rd_createSubid == 0 && new_file == 0))
        })
    }

    pub(super) fn pages_in(self, fork: ForkNumber::Type) -> u32 {
        // SAFETY: the relation is open, and callers know that it has storage.
        unsafe { pg!(RelationGetNumberOfBlocksInFork(self.0, fork)) }
    }

    /// Its indexes of every kind.
    pub fn indexes(self) -> Vec<Oid> {
        // SAFETY: the relation is open, and the list of OIDs is a copy.
        unsafe {
            let list = pg!(RelationGetIndexList(self.0));
            let indexes = ids(list);
            pg!(list_free(list));
            indexes
        }
    }

    /// Whether it is partitioned by one of these columns, or by an expression of one.
    pub fn is_partitioned_by(self, columns: impl Iterator<Item = i16>) -> bool {
        // SAFETY: the relation is open, and the set is of column numbers, with an offset.
        unsafe {
            let add = |set, column| {
                pg!(bms_add_member(
                    set,
                    i32::from(column) - pg_sys::FirstLowInvalidHeapAttributeNumber
                ))
            };
            has_partition_attrs(self.0, columns.fold(ptr::null_mut(), add), ptr::null_mut())
        }
    }

    /// Its virtual generated columns: the number of each, and its expression over entry 1.
    pub fn virtual_columns(self) -> Vec<(i16, Node)> {
        #[cfg(not(feature = "pg18"))]
        return Vec::new();
        #[cfg(feature = "pg18")]
        // SAFETY: the relation is open, and each expression is made from a column that has one.
        return unsafe {
            let is_virtual = |&column: &i16| {
                pg!(get_attgenerated(self.id(), column)) as u8
                    == pg_sys::ATTRIBUTE_GENERATED_VIRTUAL
            };
            let expression = |column: i16| {
                (column, Field::read(pg!(build_generation_expression(self.0, column.into()))))
            };
            (1..=self.read(|_, class| class.relnatts)).filter(is_virtual).map(expression).collect()
        };
    }

    /// The analyzer that an index of ours, partitioned or not, would be built with now.
    pub fn analyzer_options(self) -> Option<options::AnalyzerOptions> {
        // SAFETY: it is an open index of ours.
        self.is_ours().then(|| unsafe { options::analyzer((*self.0).rd_options) })
    }

    fn is_ours(self) -> bool {
        catalog::is_our_method(self.read(|_, class| class.relam))
    }
}

/// An open index of ours, with storage.
#[derive(Clone, Copy)]
pub struct IndexRelation<'a>(Relation<'a>);

impl<'a> std::ops::Deref for IndexRelation<'a> {
    type Target = Relation<'a>;

    #[inline]
    fn deref(&self) -> &Relation<'a> {
        &self.0
    }
}

impl<'a> IndexRelation<'a> {
    /// # Safety
    /// `relation` is an index of ours with storage, and stays open while the result is used.
    pub(super) unsafe fn new(relation: pg_sys::Relation) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Relation::new(relation) })
    }

    /// `None` if it is another kind of relation, or a partitioned index.
    pub fn recognize(relation: Relation<'a>) -> Option<Self> {
        (relation.kind() == pg_sys::RELKIND_INDEX && relation.is_ours()).then_some(Self(relation))
    }

    /// Reads its row of `pg_index`.
    fn row<T>(self, read: impl FnOnce(&pg_sys::FormData_pg_index) -> T) -> T {
        // SAFETY: an open index has one. No caller's `read` calls PostgreSQL.
        read(unsafe { &*(*self.as_ptr()).rd_index })
    }

    pub fn table_id(self) -> Oid {
        self.row(|row| row.indrelid)
    }

    /// Opens its table for the time of `work`.
    pub fn with_heap<T>(self, work: impl FnOnce(Heap) -> T) -> T {
        // SAFETY: a build refuses any other kind of table.
        Relation::with(self.table_id(), |table| work(unsafe { Heap::new(table) }))
    }

    pub fn is_valid(self) -> bool {
        self.row(|row| row.indisvalid)
    }

    /// The column that it is on, or 0 for an expression.
    pub fn column(self) -> i16 {
        self.columns()[0]
    }

    /// The table's column for each key, or 0 for an expression, and then those that it includes.
    pub fn columns(self) -> Vec<i16> {
        let count = self.row(|row| row.indnatts) as usize;
        // SAFETY: the vector has that many, and is copied out.
        unsafe {
            std::slice::from_raw_parts(
                (&raw const (*(*self.as_ptr()).rd_index).indkey.values).cast(),
                count,
            )
        }
        .to_vec()
    }

    pub(super) fn key_count(self) -> i16 {
        self.row(|row| row.indnkeyatts)
    }

    /// The type of each included column. It is an error if we cannot keep one.
    pub fn included_types(self) -> Vec<Includable> {
        let includable = |column: i16| {
            // SAFETY: look-ups by OID, which give C strings.
            unsafe {
                let type_id = pg!(get_atttype(self.id(), column));
                Includable::of(type_id).unwrap_or_else(|| {
                    let [name, kind] = [pg!(get_attname(self.id(), column, false)), pg!(format_type_be(type_id))].map(|name| text::from_name(CStr::from_ptr(name)));
                    Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, format!("a tfidf index cannot include column \"{name}\", of type {kind}"))
                        .hint("It can include integers, floats, numeric, boolean, dates and times, uuid, enums and text.")
                        .raise()
                })
            }
        };
        (2..=self.row(|row| row.indnatts)).map(includable).collect()
    }

    pub fn expressions(self) -> List<Node> {
        // SAFETY: the index is open, and the list is a copy.
        unsafe { Field::read(pg!(RelationGetIndexExpressions(self.as_ptr()))) }
    }

    /// The clauses that a row must pass to be in it.
    pub fn predicate(self) -> List<Node> {
        // SAFETY: the index is open, and the list is a copy.
        unsafe { Field::read(pg!(RelationGetIndexPredicate(self.as_ptr()))) }
    }

    /// The type that its operator class is for.
    pub(super) fn input_type(self) -> Oid {
        // SAFETY: an index has at least one column.
        unsafe { *(*self.as_ptr()).rd_opcintype }
    }

    pub fn is_exact(self) -> bool {
        // SAFETY: it is an open index of ours.
        unsafe { options::is_exact(self.as_ptr()) }
    }

    pub fn pages(self) -> Buffers<'a> {
        self.pages_for(Writer::Statement)
    }

    pub fn pages_for(self, writer: Writer) -> Buffers<'a> {
        Buffers::new(self.0, ForkNumber::MAIN_FORKNUM, writer)
    }

    /// What `make` gave, which the relation cache keeps until the index is changed or rebuilt.
    pub fn note<T: Copy + 'static>(self, make: impl FnOnce() -> T) -> T {
        #[repr(C)]
        struct Note<T>(TypeId, T);
        // SAFETY: `rd_amcache` is ours: NULL, or one chunk in the index's context that holds a note.
        unsafe {
            let kept = (*self.as_ptr()).rd_amcache.cast::<Note<T>>();
            if !kept.is_null() && kept.cast::<TypeId>().read_unaligned() == TypeId::of::<T>() {
                return kept.read_unaligned().1;
            }
            let value = make();
            self.forget_note();
            let chunk = pg!(MemoryContextAlloc((*self.as_ptr()).rd_indexcxt, size_of::<Note<T>>()));
            chunk.cast::<Note<T>>().write_unaligned(Note(TypeId::of::<T>(), value));
            (*self.as_ptr()).rd_amcache = chunk;
            value
        }
    }

    pub(super) fn forget_note(self) {
        // SAFETY: `rd_amcache` is NULL or one chunk, and nothing borrows it.
        unsafe {
            let chunk = ptr::replace(&raw mut (*self.as_ptr()).rd_amcache, ptr::null_mut());
            if !chunk.is_null() {
                pg!(pfree(chunk));
            }
        }
    }

    /// Whether the index has an entry for the very text of each row that `snapshot` sees.
    ///
    /// One built over updated rows has only their newest text. And concurrent commands wait for the
    /// primary's queries alone. So on a standby a new index may lack rows that an older snapshot
    /// still sees, and a planned one may have stopped getting rows before the snapshot was taken.
    pub fn serves(self, snapshot: Snapshot) -> bool {
        // SAFETY: the index is open, and its cached row pinned while it is read.
        unsafe {
            let sees = |row: pg_sys::HeapTuple| {
                snapshot.has_ended(pg_sys::HeapTupleHeaderGetXmin((*row).t_data))
            };
            if !snapshot.is_of_standby() {
                return !self.row(|row| row.indcheckxmin) || sees((*self.as_ptr()).rd_indextuple);
            }
            // Replay announced any such stop before it committed a row that the index lacks.
            pg!(AcceptInvalidationMessages());
            // REINDEX changes this row alone.
            let class =
                pg!(SearchSysCache1(pg_sys::SysCacheIdentifier::RELOID as i32, self.id().into()));
            let sees_class = sees(class);
            pg!(ReleaseSysCache(class));
            sees_class && sees((*self.as_ptr()).rd_indextuple) && self.row(|row| row.indisready)
        }
    }

    /// Adds one to `idx_scan` in the cumulative statistics.
    pub fn count_scan(self) {
        let index = self.as_ptr();
        // SAFETY: the index is open, and its counters are this backend's own.
        unsafe {
            if (*index).pgstat_info.is_null() && (*index).pgstat_enabled {
                pg!(pgstat_assoc_relation(index));
            }
            if let Some(status) = (*index).pgstat_info.as_mut() {
                #[cfg(feature = "pg15")]
                let scans = &mut status.t_counts.t_numscans;
                #[cfg(not(feature = "pg15"))]
                let scans = &mut status.counts.numscans;
                *scans += 1;
            }
        }
    }
}
