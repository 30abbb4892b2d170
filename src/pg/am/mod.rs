//! The index access method: `crate::index` inside PostgreSQL.

mod analyzer;
mod build;
mod partitions;

use std::ffi::CStr;
use std::rc::Rc;

use pgrx::PgSqlErrorCode::{ERRCODE_DISK_FULL, ERRCODE_SUCCESSFUL_COMPLETION};

use super::index::Index;
use super::sys::buffers::{Buffers, Writer, pace_vacuum};
use super::sys::documents::Visit;
use super::sys::error::Report;
use super::sys::heap::Heap;
use super::sys::method::{self, Cleaned, Method};
use super::sys::options::AnalyzerOptions;
use super::sys::parallel::Share;
use super::sys::parameter::{Internal, Seal};
use super::sys::paths::{Costs, IndexPath};
use super::sys::planner::Root;
use super::sys::relation::IndexRelation;
use super::sys::{commit, settings};
use super::{planner, scan};
use crate::analysis::Analyzer;
use crate::error::Result;
use crate::index::{self, Inserter, Row, Team, Tid};

/// With fewer pages to check than this, a query does not need VACUUM to be quick.
const FEW_PAGES: usize = 1000;
/// About as many entries as one page of the index lists.
const ENTRIES_PER_PAUSE: usize = 2048;

pub fn install() {
    commit::review_changed_indexes(partitions::review);
}

struct Tfidf;

impl Method for Tfidf {
    type Inserter = (Rc<Analyzer>, Inserter);
    type Scanner = scan::Plain;

    const PHASES: &[&CStr] = build::PHASES;

    fn check_analyzer(options: &AnalyzerOptions) {
        analyzer::check(options);
    }

    fn analyzer_for_build(index: IndexRelation) -> Rc<Analyzer> {
        analyzer::for_build(&index.analyzer_options().unwrap_or_default())
    }

    fn build(index: IndexRelation, pages: &Buffers, analyzer: &Analyzer, read: impl FnOnce(Visit)) {
        build::alone(Index(index), pages, analyzer, read);
    }

    fn build_share(share: Share) -> Vec<u8> {
        build::share(share)
    }

    fn join_shares(
        index: IndexRelation,
        pages: &Buffers,
        analyzer: &Analyzer,
        team: &Team,
        shares: &[Vec<u8>],
    ) {
        build::join(Index(index), pages, analyzer, team, shares);
    }

    fn built(index: IndexRelation, heap: Heap) {
        let pages = if index.is_exact() { heap.changed_pages().len() } else { 0 };
        if pages >= FEW_PAGES {
            let message =
                format!("queries must check {pages} pages of the table until it is vacuumed");
            Report::new(ERRCODE_SUCCESSFUL_COMPLETION, message)
                .hint("Run VACUUM on the table.")
                .notify();
        }
    }

    fn inserter(index: IndexRelation) -> Self::Inserter {
        (Index(index).required_analyzer(), Inserter::default())
    }

    fn insert((analyzer, inserter): &mut Self::Inserter, index: IndexRelation, tid: Tid, row: Row) {
        Index(index).expect(inserter.insert(
            &index.pages(),
            tid,
            row,
            analyzer,
            settings::maintenance_memory(),
        ));
    }

    fn bulk_delete(index: IndexRelation, mut is_dead: impl FnMut(Tid) -> bool) -> (u64, u64) {
        let mut asked = 0;
        let deleted =
            Index(index).expect(index::bulk_delete(&index.pages_for(Writer::Vacuum), &mut |tid| {
                asked += 1;
                if asked % ENTRIES_PER_PAUSE == 0 {
                    pace_vacuum();
                }
                is_dead(tid)
            }));
        (deleted.removed, deleted.remaining)
    }

    fn clean_up(index: IndexRelation) -> Cleaned {
        let (index, pages) = (Index(index), index.pages_for(Writer::Vacuum));
        if !index.expect(index::tidy(&pages, settings::maintenance_memory())) {
            Report::new(
                ERRCODE_DISK_FULL,
                format!("there is no room to compact index \"{}\"", index.name()),
            )
            .detail("Its dead entries are marked, and the table's space is freed as usual.")
            .hint("Free some disk space. The next VACUUM compacts the index.")
            .warn();
        }
        let (info, free_pages) = index.info();
        Cleaned { entries: info.entries, pages: pages.count(), free_pages: free_pages as u32 }
    }

    fn estimate(root: Root, path: IndexPath) -> Costs {
        planner::estimate_cost(root, path)
    }
}

sql_functions!(
    fn tfidf_internal_handler(_seal: Seal) -> Result<Internal> {
        Ok(method::routine::<Tfidf>())
    }
);
