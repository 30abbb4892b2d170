//! Our scan node: it filters and scores the rows of its source, and sorts those that tie.
//!
//! Rows that the index does not put in order make a *group*, which is sorted by all the keys. The last
//! group of a ranking may be most of the table, so a child gives that one where it can.

use super::instructions::{Filter, Instructions, Order};
use super::scoring::Scoring;
use super::source::{Opening, Source};
use crate::index::Hit;
use crate::pg::index::sweep;
use crate::pg::sys::custom::{Driver, Explain};
use crate::pg::sys::executor::Executor;
use crate::pg::sys::sorter::SortColumn;

pub struct Node {
    plan: Instructions,
    /// By column: whether the output reads it, and whether that or a filter or key does in any case.
    is_output: Vec<bool>,
    is_read: Vec<bool>,
    sort_columns: Vec<SortColumn>,
    run: Option<Run>,
    /// For EXPLAIN.
    pages_checked: u64,
    rows_removed: u64,
}

/// One pass over the rows.
struct Run {
    source: Source,
    scorings: Vec<Scoring>,
    /// Those that the source has not applied.
    filters: Vec<Filter>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Each row is given as it comes.
    Streaming,
    /// The first row of the next group, if there is one, is held.
    Grouping { next: Option<Hit> },
    /// A child gives the last group, among other rows: those that tie with the one that is held, or
    /// else those that score 0.
    Rest { by_tie: bool },
}

/// What stands for a hit where the index has given none.
const NO_HIT: Hit = Hit { tid: crate::index::Tid::FIRST, score: 0.0, rank: 0 };

impl Driver for Node {
    fn new(executor: Executor, instructions: &[u8]) -> Self {
        let plan: Instructions =
            serde_json::from_slice(instructions).expect("the planner wrote them");
        let keys = || plan.search.iter().flat_map(|search| &search.keys);
        let untested =
            plan.filters.iter().filter(|filter| !filter.is_tested).map(|filter| filter.clause);
        Self {
            is_output: executor.columns_read(std::iter::empty()),
            is_read: executor.columns_read(untested.chain(keys().map(|key| key.0))),
            sort_columns: keys().map(|key| key.1).collect(),
            plan,
            run: None,
            pages_checked: 0,
            rows_removed: 0,
        }
    }

    #[inline]
    fn advance(&mut self, executor: Executor) -> bool {
        executor.start_row();
        if let Some(has_row) = executor.advance_rechecked() {
            return has_row && self.recheck(executor);
        }
        let checked = sweep::pages_checked();
        if self.run.is_none() {
            self.start(executor);
        }
        let has_row = self.advance_in_order(executor);
        self.pages_checked += sweep::pages_checked() - checked;
        has_row
    }

    fn restart(&mut self) {
        self.run = None;
    }

    fn explain(&self, explain: Explain) {
        let Instructions { search, filters, scores, hides_rows } = &self.plan;
        let executor = explain.executor();
        let clauses = |is_wanted: &dyn Fn(&Filter) -> bool| {
            filters
                .iter()
                .filter(|filter| is_wanted(filter))
                .map(|filter| explain.expression(filter.clause))
                .collect::<Vec<_>>()
        };
        let mut indexes: Vec<_> = search
            .iter()
            .map(|search| search.index)
            .chain(scores.iter().map(|score| score.index))
            .collect();
        indexes.dedup();
        explain.line(
            c"Index",
            indexes.into_iter().map(|id| executor.index(id.into()).name()),
            ", ",
        );
        if let Some(search) = search {
            let key = |&(key, column): &(usize, SortColumn)| {
                explain.expression(key) + if column.is_descending { " DESC" } else { "" }
            };
            explain.line(c"Ranked By", search.keys.iter().take(1).map(key), ", ");
            explain.line(c"Ties By", search.keys.iter().skip(1).map(key), ", ");
            explain.line(
                c"Index Cond",
                clauses(&|filter| filter.is_tested || filter.narrows),
                " AND ",
            );
        }
        explain.line(
            c"Filter",
            clauses(&|filter| !filter.is_tested && (search.is_some() || filter.follows_scores)),
            " AND ",
        );
        let handed_up = scores.iter().filter(|score| self.is_read[score.column]);
        explain.line(
            c"Counts",
            search.iter().flat_map(|search| search.count).map(|column| explain.column(column)),
            "",
        );
        explain.line(c"Scores", handed_up.map(|score| explain.column(score.column)), ", ");
        if !hides_rows && self.rows_removed > 0 {
            explain.count(c"Rows Removed by Filter", self.rows_removed);
        }
        explain.count(c"Changed Pages Checked", self.pages_checked);
    }
}

impl Node {
    fn scorings(&self, executor: Executor, is_wanted: impl Fn(usize) -> bool) -> Vec<Scoring> {
        let scores = self.plan.scores.iter().filter(|score| is_wanted(score.column));
        scores.map(|&score| Scoring::new(score, executor.field(score.column))).collect()
    }

    /// Applies every filter to a row that is newer than the snapshot, and so than the index's view.
    #[cold]
    fn recheck(&self, executor: Executor) -> bool {
        let mut scorings = self.scorings(executor, |_| true);
        passes(executor, &self.plan.filters, || {
            scorings.iter_mut().for_each(|scoring| _ = scoring.score(executor, None))
        })
    }

    #[inline(never)]
    fn start(&mut self, executor: Executor) {
        let mut scorings = self.scorings(executor, |column| self.is_read[column]);
        let (source, is_in_order) =
            self.plan.search.as_ref().map_or((Source::Child(0), true), |search| {
                let only_included = search.included.clone().and_then(|mut included| {
                    included.retain(|&(column, _)| self.is_read[column]);
                    let read = self.is_read[..executor.variable_count()]
                        .iter()
                        .filter(|&&is_read| is_read);
                    (read.count() == included.len()).then_some(included)
                });
                Opening {
                    executor,
                    search,
                    scorings: &mut scorings,
                    only_included,
                    filters: &self.plan.filters,
                    hides_rows: self.plan.hides_rows,
                }
                .open()
            });
        // Unless the source says otherwise, each row stands for itself.
        let count = self.plan.search.iter().flat_map(|search| search.count);
        count.for_each(|column| executor.field(column).set_count(1));
        self.run = Some(Run {
            source: Source::Table,
            scorings,
            filters: Vec::new(),
            stage: Stage::Streaming,
        });
        self.take_rows_from(executor, source);
        if !is_in_order || self.sort_columns.len() > 1 || self.is_ranked_roughly() {
            executor.start_group(&self.sort_columns);
            let next = self.advance_source(executor);
            next.inspect(|_| self.hold(executor));
            if next.is_some() && !is_in_order {
                self.gather_all(executor);
            }
            self.run().stage = Stage::Grouping { next: next.filter(|_| is_in_order) };
        }
    }

    /// Whether the index orders by only a part of the first key.
    fn is_ranked_roughly(&self) -> bool {
        self.plan.search.as_ref().is_some_and(|search| matches!(search.order, Order::Value { .. }))
    }

    #[inline]
    fn run(&mut self) -> &mut Run {
        self.run.as_mut().expect("the node has started")
    }

    fn take_rows_from(&mut self, executor: Executor, source: Source) {
        let is_due = |filter: &Filter| match source {
            Source::Child(_) => filter.follows_scores,
            Source::Table => true,
            Source::Rescored(_) => filter.follows_scores && !filter.is_tested,
            Source::Ranked(_) | Source::Listed(_) => !filter.is_tested,
        };
        let filters: Vec<_> = self.plan.filters.iter().copied().filter(is_due).collect();
        // A filter that the index would have applied may read a score that nothing else does.
        let mut more = Vec::new();
        if filters.iter().any(|filter| filter.is_tested) {
            let is_read = executor.columns_read(filters.iter().map(|filter| filter.clause));
            more = self.scorings(executor, |column| is_read[column] && !self.is_read[column]);
        }
        let run = self.run();
        run.scorings.append(&mut more);
        (run.source, run.filters) = (source, filters);
    }

    /// Makes the source's next row that passes the filters the node's.
    #[inline]
    fn advance_source(&mut self, executor: Executor) -> Option<Hit> {
        let is_by_score =
            self.plan.search.as_ref().is_some_and(|search| matches!(search.order, Order::Score(_)));
        let Run { source, scorings, filters, .. } = self.run.as_mut()?;
        loop {
            executor.start_row();
            // The scores that the source has not given, and the TID that they go by.
            let (mut hit, given, tid) = match source {
                Source::Listed(listed) => {
                    (listed.advance(executor, scorings).then_some(NO_HIT)?, scorings.len(), None)
                }
                Source::Ranked(ranked) => {
                    let hit = ranked.advance(executor)?;
                    is_by_score.then(|| scorings[0].set(executor, hit.score));
                    (hit, is_by_score.into(), Some(hit.tid))
                }
                Source::Rescored(rescored) => {
                    let hit =
                        rescored.advance(executor, &mut scorings[0], &mut self.rows_removed)?;
                    scorings[0].set(executor, hit.score);
                    (hit, 1, Some(hit.tid))
                }
                Source::Child(child) => {
                    (executor.advance_child(*child).then_some(NO_HIT)?, 0, executor.tid())
                }
                Source::Table => (executor.advance_table().then_some(NO_HIT)?, 0, executor.tid()),
            };
            let score = || {
                for (nth, scoring) in scorings.iter_mut().enumerate().skip(given) {
                    let score = scoring.score(executor, tid);
                    hit.score = if nth == 0 { score } else { hit.score };
                }
            };
            if passes(executor, filters, score) {
                return Some(hit);
            }
            self.rows_removed += 1;
            if let Some(ranked) = source.ranked() {
                ranked.note_failure(executor);
            }
        }
    }

    #[inline]
    fn advance_in_order(&mut self, executor: Executor) -> bool {
        loop {
            match self.run().stage {
                Stage::Streaming => match self.advance_source(executor) {
                    Some(hit) if self.turn_to_rest(executor, hit, false) => {}
                    hit => return hit.is_some(),
                },
                Stage::Rest { by_tie } => {
                    let Some(hit) = self.advance_source(executor) else { return false };
                    if if by_tie { self.ties_with_held(executor) } else { hit.score == 0.0 } {
                        return true;
                    }
                }
                Stage::Grouping { next: Some(first) } => {
                    if executor.advance_group() {
                        return true;
                    }
                    self.run().stage = self.gather(executor, first);
                }
                Stage::Grouping { next: None } => return executor.advance_group(),
            }
        }
    }

    /// If `hit` is the first that scores 0, and a child is quicker for such rows, has that give them.
    #[inline]
    fn turn_to_rest(&mut self, executor: Executor, hit: Hit, by_tie: bool) -> bool {
        let rest =
            self.plan.search.as_ref().and_then(|search| search.rest).filter(|_| hit.score == 0.0);
        let Some(child) = rest else { return false };
        let run = self.run();
        let is_quicker = run.source.ranked().is_some_and(|ranked| ranked.is_wide(by_tie));
        if is_quicker {
            run.stage = Stage::Rest { by_tie };
            self.take_rows_from(executor, Source::Child(child));
        }
        is_quicker
    }

    /// Makes a group of the row that is held, which is `first`, and of those that tie with it.
    fn gather(&mut self, executor: Executor, first: Hit) -> Stage {
        executor.start_group(&self.sort_columns);
        executor.add_to_group(true);
        let mut last = first;
        while !self.turn_to_rest(executor, last, true) {
            let Some(hit) = self.advance_source(executor) else {
                return Stage::Grouping { next: None };
            };
            if !self.ties_with_held(executor) && hit.rank != last.rank {
                self.hold(executor);
                return Stage::Grouping { next: Some(hit) };
            }
            self.prepare_to_sort(executor);
            executor.add_to_group(false);
            last = hit;
        }
        Stage::Rest { by_tie: true }
    }

    /// Makes a group of the row that is held, and of all the others.
    fn gather_all(&mut self, executor: Executor) {
        executor.add_to_group(true);
        while self.advance_source(executor).is_some() {
            self.prepare_to_sort(executor);
            executor.add_to_group(false);
        }
    }

    fn keys(&self) -> &[(usize, SortColumn)] {
        self.plan.search.as_ref().map_or(&[], |search| &search.keys)
    }

    fn ties_with_held(&self, executor: Executor) -> bool {
        let (key, SortColumn { column, .. }) = self.keys()[0];
        executor.store(key, column);
        executor.ties_with_held()
    }

    fn hold(&self, executor: Executor) {
        self.prepare_to_sort(executor);
        executor.hold();
    }

    /// Works out the keys, and drops the table's columns that only filters and keys needed.
    fn prepare_to_sort(&self, executor: Executor) {
        self.keys()
            .iter()
            .for_each(|&(key, SortColumn { column, .. })| executor.store(key, column));
        (1..executor.variable_count())
            .filter(|&column| !self.is_output[column])
            .for_each(|column| executor.set_null(column));
    }
}

/// Applies `filters` to the row, and has it scored before any needs that, if it gets so far.
#[inline(always)]
fn passes(executor: Executor, filters: &[Filter], score: impl FnOnce()) -> bool {
    let (before, after) =
        filters.split_at(filters.partition_point(|filter| !filter.follows_scores));
    let all_hold =
        |filters: &[Filter]| filters.iter().all(|filter| executor.is_true(filter.clause));
    all_hold(before) && {
        score();
        all_hold(after)
    }
}
