//! Where a scan node's rows come from, which it chooses when the first is asked for.

use std::cell::RefCell;
use std::rc::Rc;

use pgrx::pg_sys::Oid;

use super::ahead::Ahead;
use super::condition::Condition;
use super::instructions::{self, Search};
use super::listed::Listed;
use super::rescored::Rescored;
use super::scoring::{Scoring, have_room};
use crate::index::{Boost, Filter, Hit, MAX_STEPS, Operands, Order, Ranking};
use crate::pg::index::sweep::{Exactness, Reading, with_visible};
use crate::pg::index::test::Test;
use crate::pg::index::{Index, with_columns};
use crate::pg::sys::error::or_raise;
use crate::pg::sys::executor::Executor;
use crate::pg::sys::heap::note_read_of;
use crate::pg::sys::relation::IndexRelation;
use crate::pg::sys::settings;

/// Checking this many changed pages costs less than finding out how many rows would be read.
const FEW_PAGES: usize = 64;
/// An unordered scan lists this many entries at first.
const UNORDERED_BATCH: usize = 1 << 16;

/// A scan that has met this many invisible rows has lost more time than finding all of them takes.
const MANY_MISSES: u32 = 2000;
const MOST_CLUTTERED: usize = 64;

thread_local! {
    /// The indexes that last had many invisible entries, the latest first.
    static CLUTTERED: RefCell<Vec<Oid>> = const { RefCell::new(Vec::new()) };
}

pub enum Source {
    Child(usize),
    Table,
    Ranked(Box<Ranked>),
    Rescored(Box<Rescored>),
    Listed(Box<Listed>),
}

/// Rows fetched by the TIDs that the index gives.
pub struct Ranked {
    index: Oid,
    ranking: Ranking,
    ahead: Ahead,
    /// As in [`Search`], until it has been used, less the rows that have failed.
    narrowing: Option<(usize, u64)>,
    expected_rows: usize,
    /// How many more rows may be invisible before all such are ruled out, unless they have been.
    misses_left: Option<u32>,
}

/// What a search is opened with.
pub struct Opening<'a> {
    pub executor: Executor,
    pub search: &'a Search,
    /// Those that something reads, the first being any that orders the rows.
    pub scorings: &'a mut [Scoring],
    /// The included columns that are read, if no other column of the table is.
    pub only_included: Option<Vec<(usize, u8)>>,
    pub filters: &'a [instructions::Filter],
    pub hides_rows: bool,
}

impl Opening<'_> {
    /// The source, and whether it gives the rows in order.
    pub fn open(mut self) -> (Source, bool) {
        let (executor, search) = (self.executor, self.search);
        let is_by_score = matches!(search.order, instructions::Order::Score(_));
        let request = is_by_score.then(|| self.scorings[0].request(executor).clone());
        let planned = Index(executor.index(search.index.into()));
        // A boost is worked out in the index, from the score itself.
        let is_plain = matches!(search.order, instructions::Order::Score(None));
        let bounder = |index: Index| request.as_ref().filter(|_| is_plain)?.bounder(index);
        let mut filters = None;
        let answers = |index: Index| {
            index.serves(executor.snapshot())
                && request
                    .as_ref()
                    .is_none_or(|request| request.suits(index) || bounder(index).is_some())
                && index.columns() == planned.columns()
                && {
                    filters = self.filters(index);
                    filters.is_some()
                }
        };
        let (Some(id), Some(mut filters)) = (planned.or_twin(answers), filters) else {
            return (Source::Table, search.keys.is_empty());
        };
        let index = Index(executor.index(id));
        index.count_scan();
        note_read_of(**index, executor.snapshot());

        let order = match (&search.order, &request, bounder(index)) {
            (.., Some(bounder)) => Order::Bound { zeros: bounder.take_over(&mut filters), bounder },
            (instructions::Order::Score(boost), Some(request), _) => {
                let (mut ranker, boost) =
                    (request.ranker(), boost.as_ref().map(|boost| self.boost(boost)));
                Order::Score { zeros: ranker.take_over(&mut filters), ranker: ranker.into(), boost }
            }
            (&instructions::Order::Value { column, is_descending, are_nulls_first }, ..) => {
                Order::Value { column, is_descending, are_nulls_first }
            }
            _ => Order::Place,
        };
        let filter = (!filters.is_empty()).then_some(Filter::All(filters));
        let is_unordered = matches!(order, Order::Place);
        let is_by_bound = matches!(order, Order::Bound { .. });
        if let Some(listed) =
            filter.as_ref().filter(|_| is_unordered).and_then(|filter| self.list(index, filter))
        {
            return (Source::Listed(listed.into()), true);
        }
        let expected = if is_unordered { UNORDERED_BATCH } else { search.expected_entries };
        let ranking = Ranking::new(index.view(), order, filter, expected);
        let expected_rows = if is_unordered { UNORDERED_BATCH } else { search.expected_rows };
        let mut ranked = Ranked {
            index: id,
            ranking,
            ahead: Ahead::default(),
            narrowing: search.narrowing,
            expected_rows,
            misses_left: Some(MANY_MISSES),
        };
        if CLUTTERED.with_borrow(|indexes| indexes.contains(&id)) {
            ranked.keep_to_visible(executor);
        }
        ranked.narrow_if_due(executor);
        if is_by_bound {
            return (Source::Rescored(Rescored::new(ranked, self.filters).into()), true);
        }
        let is_in_order = index
            .expect(with_columns(|columns| ranked.ranking.is_in_order(&index.pages(), columns)));
        (Source::Ranked(ranked.into()), is_in_order)
    }

    /// `None` if the index has other terms than some condition.
    fn filters(&self, index: Index) -> Option<Vec<Filter>> {
        let words = |at| {
            // No row meets a condition that is NULL.
            let condition = self
                .executor
                .with_bytes(at, |bytes| bytes.map(|bytes| or_raise(Condition::parse(bytes))));
            condition.map_or(Some(Filter::Any(Vec::new())), |condition| {
                condition.suits(index).then(|| condition.filter(index))
            })
        };
        let filter = |test: &Test| test.filter(&|at| self.executor.operand(at), &words);
        self.search.tests.iter().map(filter).collect()
    }

    fn boost(&self, plan: &instructions::Boost) -> Boost {
        let (executor, plan) = (self.executor, plan.clone());
        plan.parameters.iter().for_each(|&at| executor.evaluate(at));
        let (steps, field) = (
            plan.steps.iter().map(|&(step, _)| step).collect(),
            plan.column.map(|(column, _)| executor.field(column)),
        );
        let column = plan.column.map(|(_, number)| number);
        // The row is free whenever the index is read.
        let operands = move |value: Option<&[u8]>| {
            executor.start_row();
            field.inspect(|field| field.set(value));
            let mut known = [0.0; MAX_STEPS];
            for (operand, &(_, at)) in known.iter_mut().zip(&plan.steps) {
                match executor.try_arithmetic(at) {
                    Some(Some(number)) => *operand = number,
                    Some(None) if plan.are_nulls_last => return Operands::Last,
                    _ => return Operands::Unknown,
                }
            }
            Operands::Known(known)
        };
        Boost { column, steps, operands: Box::new(operands) }
    }

    /// The rows from the index alone, if that has all that is read, and is quicker than the heap.
    fn list(&mut self, index: Index, filter: &Filter) -> Option<Listed> {
        let (executor, columns) = (
            self.executor,
            self.only_included.take().filter(|_| settings::allows_index_only_scans())?,
        );
        let mut rankers = Vec::new();
        for scoring in self.scorings.iter_mut() {
            let is_of_index = is_twin(*index, executor.index(scoring.plan.index.into()));
            let request = scoring.request(executor);
            rankers.push(
                (is_of_index && request.suits(index) && have_room(index.view().info().entries))
                    .then(|| request.ranker())?,
            );
        }
        // The choice shows in EXPLAIN, so it must not depend on the words of hidden rows.
        let changed = executor.heap().changed_pages().len();
        let is_quicker = changed <= FEW_PAGES
            || self.hides_rows
            || index.read(|entries| Ok(entries.select(filter)?.count())) >= changed as u64;
        is_quicker.then(|| {
            Listed::new(
                executor,
                index,
                filter,
                &columns,
                &rankers,
                self.search.count.map(|column| executor.field(column)),
            )
        })
    }
}

impl Source {
    /// Its search of the index, if it fetches rows by one.
    #[inline]
    pub fn ranked(&mut self) -> Option<&mut Ranked> {
        match self {
            Self::Ranked(ranked) => Some(ranked),
            Self::Rescored(rescored) => Some(&mut rescored.ranked),
            _ => None,
        }
    }
}

fn is_twin(index: IndexRelation, other: IndexRelation) -> bool {
    index.id() == other.id() || Index(index).has_documents_of(Index(other))
}

impl Ranked {
    /// Loads the next visible row.
    #[inline]
    pub fn advance(&mut self, executor: Executor) -> Option<Hit> {
        let index = Index(executor.index(self.index));
        loop {
            let hit =
                index.expect(with_columns(|columns| self.ranking.next(&index.pages(), columns)))?;
            self.ahead.advance(executor.heap(), |distance| self.ranking.coming(distance));
            executor.start_row();
            if executor.fetch(hit.tid) {
                return Some(hit);
            }
            match &mut self.misses_left {
                Some(0) => self.keep_to_visible(executor),
                Some(left) => *left -= 1,
                None => {}
            }
        }
    }

    /// Rules out at once the entries that the snapshot cannot see, such as those of a load that was
    /// rolled back. While they are a quarter of the index, the next scan starts with that.
    #[cold]
    fn keep_to_visible(&mut self, executor: Executor) {
        let (index, reading) = (
            Index(executor.index(self.index)),
            Reading { exactness: Exactness::Always, run: None },
        );
        let (view, scope) = with_visible(index, executor.snapshot(), reading, |visible, _| {
            let entries = visible.entries;
            Ok((entries.view.clone(), visible.among(entries.select(&Filter::All(Vec::new()))?)?))
        });
        let is_cluttered = 4 * scope.count() < 3 * view.info().entries;
        CLUTTERED.with_borrow_mut(|indexes| {
            indexes.retain(|&id| id != self.index);
            indexes.splice(..0, is_cluttered.then_some(self.index));
            indexes.truncate(MOST_CLUTTERED);
        });
        self.misses_left = None;
        self.ranking.keep_to(view, scope, self.expected_rows);
    }

    /// Notes that a row has failed a filter.
    #[inline]
    pub fn note_failure(&mut self, executor: Executor) {
        if let Some((_, patience)) = &mut self.narrowing {
            *patience -= 1;
            self.narrow_if_due(executor);
        }
    }

    fn narrow_if_due(&mut self, executor: Executor) {
        if let Some((child, _)) = self.narrowing.take_if(|(_, patience)| *patience == 0) {
            self.ranking
                .narrow(Filter::Rows(Rc::new(executor.rows_of_child(child))), self.expected_rows);
        }
    }

    /// Whether so many entries pass the index's tests that a scan of the table finds the first of them
    /// sooner, in the order wanted, or else all of them.
    pub fn is_wide(&self, is_sorted: bool) -> bool {
        let (passing, all) = self.ranking.selection();
        if is_sorted {
            passing.saturating_mul(passing) >= self.expected_rows as u64 * all
        } else {
            passing >= all / 8
        }
    }
}
