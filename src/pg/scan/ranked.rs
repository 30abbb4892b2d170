//! The ordered scan, under the conditions that came with it.
//!
//! Conditions are first left to the executor, which checks each row's text. If that goes on for
//! long, the index lists the rows that meet one of them, and the scan ends when all have been seen.

use foldhash::HashSet;

use super::ahead::Ahead;
use super::condition::Condition;
use super::request::Request;
use crate::index::{Ranking, Tid};
use crate::interrupt;
use crate::pg::index::Index;
use crate::pg::sys::heap::Heap;
use crate::pg::sys::settings;

/// How many rows are offered for checking before the index is asked which can pass.
const PATIENCE: usize = 256;
/// What a listed row takes, with the slack of a hash table that has just grown.
const BYTES_PER_ROW: usize = 24;

enum Filter {
    /// Every row is offered.
    None,
    /// The rows offered so far.
    Patient(Vec<Tid>),
    /// The rows still worth offering.
    Listed(HashSet<Tid>),
}

pub struct Ranked {
    ranking: Ranking,
    /// Those that a score above 0 does not already imply.
    conditions: Vec<Condition>,
    filter: Filter,
    ahead: Ahead,
}

impl Ranked {
    /// The request and the conditions all suit `index`.
    pub fn new(index: Index, request: &Request, mut conditions: Vec<Condition>) -> Self {
        let prepared = request.prepared.borrow();
        let weighty: HashSet<&[u8]> = prepared.weighty_terms().into_iter().collect();
        let mut zeros = true;
        conditions.retain(|condition| {
            let terms = condition.terms();
            let shared = terms.iter().filter(|term| weighty.contains(**term)).count();
            zeros &= shared < terms.len() && !(condition.needs_all() && shared > 0);
            let needs_any = !condition.needs_all() || terms.len() == 1;
            !(needs_any && shared == terms.len() && shared == weighty.len())
        });
        let (terms, scorer) = (prepared.query.keys(), prepared.scorer.clone());
        let ranking = Ranking::new(index.view(), &terms, scorer, request.expected, zeros);
        let filter = if conditions.is_empty() { Filter::None } else { Filter::Patient(Vec::new()) };
        Self { ranking, conditions, filter, ahead: Ahead::default() }
    }

    /// Whether the executor must check the conditions on each row.
    pub fn needs_recheck(&self) -> bool {
        !self.conditions.is_empty()
    }

    pub fn next(&mut self, index: Index, heap: Heap) -> Option<Tid> {
        let tid = self.next_offer(index)?;
        if !matches!(self.filter, Filter::Listed(_)) {
            self.ahead.advance(heap, |distance| self.ranking.coming(distance));
        }
        Some(tid)
    }

    fn next_offer(&mut self, index: Index) -> Option<Tid> {
        if let Filter::Patient(offered) = &self.filter
            && offered.len() == PATIENCE
        {
            self.filter = self.list(index, offered).map_or(Filter::None, Filter::Listed);
        }
        let pages = index.pages();
        let mut hit = || Some(index.expect(self.ranking.next(&pages))?.tid);
        match &mut self.filter {
            Filter::None => hit(),
            Filter::Patient(offered) => hit().inspect(|&tid| offered.push(tid)),
            Filter::Listed(rows) if rows.is_empty() => None,
            Filter::Listed(rows) => std::iter::from_fn(hit).find(|tid| {
                interrupt::check();
                rows.remove(tid)
            }),
        }
    }

    /// The rows not yet `offered` that meet the narrowest condition, unless they overflow `work_mem`.
    fn list(&self, index: Index, offered: &[Tid]) -> Option<HashSet<Tid>> {
        let most = settings::work_memory() / BYTES_PER_ROW;
        let lists = self.conditions.iter().map(|condition| {
            let mut rows = Vec::new();
            condition.search(index, &mut |tids| {
                if rows.len() <= most {
                    rows.extend_from_slice(tids);
                }
            });
            rows
        });
        let narrowest = lists.min_by_key(Vec::len).filter(|rows| rows.len() <= most)?;
        let mut rows: HashSet<Tid> = narrowest.into_iter().collect();
        offered.iter().for_each(|tid| _ = rows.remove(tid));
        Some(rows)
    }
}
