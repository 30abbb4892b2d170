//! An open index: what it was built with, its entries, and the wording of its errors.
//!
//! `sweep` finds the entries of one index that a snapshot sees, `corpus` adds up the indexes on a
//! corpus's tables, and `deferred` is a model that asks them only for what each call needs. `test`
//! is what a plan asks of entries, and `subset` the rows that a model is narrowed to. `floors` keeps
//! what it takes to rank under a norm. `checks` is what a sweep remembers of the heap's pages,
//! and `handover` passes that to other connections.
//!
//! The core keeps a label for us. Layout: the analysis revision, two bytes, then the analyzer's spec.
//! That, not the option, says how the index was built: ALTER INDEX changes the option alone.

mod checks;
pub mod corpus;
pub mod deferred;
pub mod floors;
mod handover;
pub mod subset;
pub mod sweep;
pub mod test;

use std::rc::Rc;

use pgrx::PgSqlErrorCode::*;
use pgrx::pg_sys::Oid;

use super::analyzers;
use super::sys::error::Report;
use super::sys::expression::Tree;
use super::sys::relation::{File, IndexRelation, Relation};
use super::sys::{catalog, pause};
use crate::analysis::{Analyzer, spec};
use crate::budget::Shelf;
use crate::index::{self, Columns, Entries, Error, Format, Info, View};
use crate::model::Frequencies;
use crate::query::search::Search;

const REBUILD: &str = "Rebuild it with REINDEX.";

#[derive(Clone, Copy)]
pub struct Index<'a>(pub IndexRelation<'a>);

impl<'a> std::ops::Deref for Index<'a> {
    type Target = IndexRelation<'a>;

    #[inline]
    fn deref(&self) -> &IndexRelation<'a> {
        &self.0
    }
}

/// What the relation cache keeps for us.
#[derive(Clone, Copy)]
struct Built {
    id: u64,
    format: Format,
    /// The length and hash of the analyzer's spec. `None` under an unknown analysis revision.
    spec: Option<(usize, u128)>,
}

/// More than the partitions of any one table.
const KEPT_VIEWS: usize = 1 << 15;

thread_local! {
    /// A statement asks for a view several times, so each index's last one is kept and renewed.
    static VIEWS: Shelf<File, Option<View>, KEPT_VIEWS> = Shelf::default();
    static COLUMNS: Columns = Columns::default();
}

/// Gives `work` what the connection has decoded of included columns.
#[inline]
pub fn with_columns<T>(work: impl FnOnce(&Columns) -> T) -> T {
    COLUMNS.with(work)
}

pub fn label_for(analyzer: &Analyzer) -> Vec<u8> {
    let (revision, stored) = spec::to_stored(analyzer.spec());
    [&revision.to_le_bytes(), stored.as_bytes()].concat()
}

impl Index<'_> {
    /// Opens an index of ours for the time of `work`. Its table must be locked.
    pub fn with<T>(id: Oid, work: impl FnOnce(Index) -> T) -> T {
        Relation::with(id, |relation| {
            work(Index(IndexRelation::recognize(relation).expect("the index is ours")))
        })
    }

    /// The first valid index of ours on `table` that `fits`.
    pub fn find_on(table: Relation, mut fits: impl FnMut(Index) -> bool) -> Option<Oid> {
        let indexes = table.indexes();
        pause::at("indexes-after-listing");
        let mut fits = |relation: Relation| {
            IndexRelation::recognize(relation)
                .is_some_and(|index| index.is_valid() && fits(Index(index)))
        };
        // Replay of a concurrent drop does not wait for a lock on the table, so one may be gone.
        indexes.into_iter().find(|&id| {
            catalog::is_our_index(id) && Relation::try_with(id, &mut fits) == Some(true)
        })
    }

    /// This index if it `fits`, or else another of the same documents that does: a plan cannot
    /// always know which analyzer it will be asked for.
    pub fn or_twin(self, mut fits: impl FnMut(Index) -> bool) -> Option<Oid> {
        if fits(self) {
            return Some(self.id());
        }
        self.with_heap(|table| {
            Self::find_on(*table, |other| other.has_documents_of(self) && fits(other))
        })
    }

    /// Whether both are on the same key of the same rows. They are on one table.
    pub fn has_documents_of(self, other: Index) -> bool {
        self.has_key_of(other) && other.predicate().equals(self.predicate())
    }

    fn has_key_of(self, other: Index) -> bool {
        other.column() == self.column() && other.expressions().equals(self.expressions())
    }

    /// `None` if it was built under an unknown analysis revision.
    fn spec(self) -> Option<String> {
        let label = self.retrying(|| index::label(&self.pages()));
        let (revision, stored) = label.split_first_chunk()?;
        let revision = u16::from_le_bytes(*revision);
        spec::is_known_revision(revision.into())
            .then(|| spec::from_stored(revision, &String::from_utf8_lossy(stored)).into_owned())
    }

    fn built(self) -> Built {
        self.note(|| {
            let spec = self.spec().map(|spec| (spec.len(), analyzers::hash(spec.as_bytes())));
            let view = self.view();
            Built { id: view.build_id(), format: view.format(), spec }
        })
    }

    pub fn build_id(self) -> u64 {
        self.built().id
    }

    pub fn format(self) -> Format {
        self.built().format
    }

    /// Whether the index holds the terms that `analyzer` makes.
    pub fn has_terms_of(self, analyzer: &Analyzer) -> bool {
        let wanted = analyzer.spec().as_bytes();
        self.built()
            .spec
            .is_some_and(|(length, hash)| length == wanted.len() && hash == analyzers::hash(wanted))
    }

    /// Whether the index holds all that a search asks of a document.
    pub fn can_answer(self, search: &Search) -> bool {
        self.has_terms_of(&search.analyzer) && self.format().holds_a_model()
    }

    /// The analyzer that it was built with. `None` if that was under an unknown analysis revision.
    pub fn analyzer(self) -> Option<Rc<Analyzer>> {
        let (_, hash) = self.built().spec?;
        let analyzer =
            analyzers::by_hash(hash, || Analyzer::parse(&self.spec().unwrap_or_default()));
        Some(analyzer.unwrap_or_else(|_| self.damaged("its analyzer cannot be read")))
    }

    /// The analyzer that it was built with, or an error.
    pub fn required_analyzer(self) -> Rc<Analyzer> {
        self.analyzer().unwrap_or_else(|| {
            self.outdated("It was built by a release that cuts text into other terms.")
        })
    }

    /// The entries now.
    pub fn view(self) -> View {
        let renew = |last: &mut Option<View>| {
            let view = last
                .take()
                .map_or_else(|| View::take(&self.pages()), |view| view.renew(&self.pages()))?;
            Ok(last.insert(view).clone())
        };
        self.expect(VIEWS.with(|views| views.with(self.file(), || Ok(None), renew)))
    }

    /// Repeats `work` on the entries as they are now, until no merge or VACUUM gets in its way.
    pub fn read<T>(self, mut work: impl FnMut(Entries) -> index::Result<T>) -> T {
        with_columns(|columns| {
            self.retrying(|| work(Entries { pages: &self.pages(), view: &self.view(), columns }))
        })
    }

    /// Its figures, with the pages kept spare for VACUUM among the used; and its free pages.
    pub fn info(self) -> (Info, u64) {
        let (view, pages) = (self.view(), self.pages());
        let mut info = view.info();
        let unowned =
            u64::from(pages.count()).saturating_sub(info.used_pages + info.reserved_pages);
        let spare = view.spare_pages(&pages).min(unowned);
        info.used_pages += spare;
        (info, unowned - spare)
    }

    /// For the planner: the live entries, and roughly how many have each of `terms`.
    pub fn estimate(self, terms: &[&[u8]]) -> (u64, Frequencies) {
        self.retrying(|| {
            let view = self.view();
            Ok((view.info().entries, view.estimate(&self.pages(), terms)?))
        })
    }

    /// Repeats `work`, which takes its own view, until no merge or VACUUM gets in its way.
    pub fn retrying<T>(self, work: impl FnMut() -> index::Result<T>) -> T {
        self.expect(index::retrying(&self.pages(), work))
    }

    #[inline]
    pub fn expect<T>(self, result: index::Result<T>) -> T {
        result.unwrap_or_else(|cause| self.fail(cause))
    }

    #[cold]
    fn fail(self, cause: Error) -> ! {
        let cannot_add =
            |code| Report::new(code, format!("cannot add to index \"{}\": {cause}", self.name()));
        match cause {
            Error::Damaged(_) | Error::Reused(_) | Error::Stale => self.damaged(&cause.to_string()),
            Error::Version(_) => self.outdated(&format!("In its first page, {cause}.")),
            Error::Limit(_) => cannot_add(ERRCODE_PROGRAM_LIMIT_EXCEEDED).raise(),
            Error::NoRoom => cannot_add(ERRCODE_DISK_FULL).hint("Free some disk space.").raise(),
        }
    }

    pub fn damaged(self, cause: &str) -> ! {
        let message = format!("index \"{}\" is damaged: {cause}", self.name());
        Report::new(ERRCODE_INDEX_CORRUPTED, message).hint(REBUILD).raise()
    }

    fn outdated(self, detail: &str) -> ! {
        let message = format!("index \"{}\" was made by another release of tfidf", self.name());
        Report::new(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            .detail(detail)
            .hint(REBUILD)
            .raise()
    }
}
