//! One of a scan node's scores, for rows that the index has not ranked by it.
//!
//! A row's text is analysed, until that has cost as much as scoring all the index's entries. From then
//! on the row is looked up by its TID, where that is quicker: in long texts, or in the table's order.

use std::rc::Rc;

use pgrx::pg_sys::Oid;

use super::instructions::Score;
use super::request::Request;
use crate::index::{Entries, Scores, Tid};
use crate::pg::index::{Index, with_columns};
use crate::pg::sys::error::or_raise;
use crate::pg::sys::executor::{Executor, RowField};
use crate::pg::sys::settings;

/// Costs are in bytes analysed: of a row beyond its text, of scoring a posting, of making room for
/// 16 entries' scores, and of finding a page's entries when it does not follow the last.
const ROW_COST: u64 = 64;
const POSTING_COST: u64 = 4;
const ROOM_COST: u64 = 4;
const TURN_COST: u64 = 1024;
/// Until this much has been spent, it is not worth asking what the index would cost.
const FIRST_BUDGET: u64 = 16 << 10;
/// The scores take 8 bytes for each entry. They may have this much, however low `work_mem` is.
const LEAST_MEMORY: usize = 64 << 20;

/// Whether there is memory for the scores of so many entries.
pub fn have_room(entries: u64) -> bool {
    entries as usize <= settings::work_memory().max(LEAST_MEMORY) / size_of::<f64>()
}

pub struct Scoring {
    pub plan: Score,
    pub field: RowField,
    request: Option<Rc<Request>>,
    /// What analysis has cost, for how many rows, and what it may cost.
    spent: u64,
    rows: u64,
    budget: Option<u64>,
    /// The index that answers, once it has been asked.
    scores: Option<(Oid, Option<Scores>)>,
    /// That of the last row.
    block: u32,
}

impl Scoring {
    pub fn new(plan: Score, field: RowField) -> Self {
        Self { plan, field, request: None, spent: 0, rows: 0, budget: None, scores: None, block: 0 }
    }

    #[inline]
    pub fn request(&mut self, executor: Executor) -> &Rc<Request> {
        self.request.get_or_insert_with(|| {
            executor.lent(self.plan.request).expect("a request is never NULL")
        })
    }

    /// Puts a score, or else NULL if all are, in the row.
    #[inline]
    pub fn set(&mut self, executor: Executor, score: f64) {
        let is_null = self.request(executor).is_null();
        self.field.set_float((!is_null).then_some(score));
    }

    /// Scores the row. Its `tid` is given unless the row is newer than the snapshot.
    #[inline]
    pub fn score(&mut self, executor: Executor, tid: Option<Tid>) -> f64 {
        let score = tid
            .and_then(|tid| self.look_up(executor, tid))
            .unwrap_or_else(|| self.analyse(executor));
        self.set(executor, score);
        score
    }

    /// A row that was updated in place has no entry under its own TID.
    #[inline]
    fn look_up(&mut self, executor: Executor, tid: Tid) -> Option<f64> {
        let is_near =
            tid.block().wrapping_sub(std::mem::replace(&mut self.block, tid.block())) <= 1;
        let (id, scores) = self.scores.as_mut()?;
        if scores.as_ref().is_none_or(|scores| scores.block() != Some(tid.block())) {
            if !is_near && self.spent < self.rows * TURN_COST {
                return None;
            }
            let (index, request) = (Index(executor.index(*id)), self.request.as_ref()?);
            *scores = Some(index.retrying(|| {
                let pages = &index.pages();
                let make = |columns: &_| {
                    Scores::new(Entries { pages, view: &index.view(), columns }, &request.ranker())
                };
                let mut scores = scores.take().map_or_else(|| with_columns(make), Ok)?;
                scores.turn_to(pages, tid.block()).map(|()| scores)
            }));
        }
        scores.as_ref()?.at(tid.offset())
    }

    fn analyse(&mut self, executor: Executor) -> f64 {
        let request = self.request(executor).clone();
        let (score, size) =
            executor.with_text(self.plan.doc, |doc| (request.score(doc), doc.map_or(0, str::len)));
        (self.spent, self.rows) = (self.spent + ROW_COST + size as u64, self.rows + 1);
        if self.scores.is_none() && self.spent > self.budget.unwrap_or(FIRST_BUDGET) {
            self.consider_index(executor, &request);
        }
        or_raise(score)
    }

    #[cold]
    fn consider_index(&mut self, executor: Executor, request: &Request) {
        let answers = |index: Index| index.serves(executor.snapshot()) && request.suits(index);
        let id = Index(executor.index(self.plan.index.into())).or_twin(answers);
        let budget =
            id.map(|id| request.with_terms(|terms| Index(executor.index(id)).estimate(terms)));
        let budget = budget.filter(|&(entries, _)| have_room(entries)).map_or(
            u64::MAX,
            |(entries, found)| {
                found.doc_freqs.iter().sum::<u64>() * POSTING_COST + entries / 16 * ROOM_COST
            },
        );
        self.budget = Some(budget);
        self.scores = id.filter(|_| self.spent > budget).map(|id| (id, None));
        self.scores.iter().for_each(|&(id, _)| executor.index(id).count_scan());
    }
}
