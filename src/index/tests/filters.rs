//! Filters, boosts and orders by included columns, against trying every row.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::table::terms_filter;
use super::*;
use crate::query::Scorer;

/// A filter, and the rows that pass it.
pub fn random_filter(table: &mut Table, depth: u32) -> (Filter, BTreeSet<Tid>) {
    match table.random.below(if depth == 0 { 4 } else { 6 }) {
        0 => {
            let query = Query::analyze(&table.analyzer, &table.random.words(3));
            let (mode, needed) =
                [(Match::Any, 1), (Match::All, query.len())][table.random.below(2) as usize];
            let rows = table.counted(&query).into_iter();
            let rows =
                rows.filter(|row| row.2.iter().filter(|&&count| count > 0).count() >= needed);
            (terms_filter(&query, mode), rows.map(|row| row.0).collect())
        }
        1 => {
            let share = 1 << table.random.below(8);
            let rows: BTreeSet<_> =
                table.rows.keys().copied().filter(|_| table.random.below(share) == 0).collect();
            (
                Filter::Rows(Rc::new(rows.iter().copied().chain([Tid::new(77_777, 1)]).collect())),
                rows,
            )
        }
        kind @ (2 | 3) => {
            let (column, limit, step) =
                (kind as u8 - 2, 1 << table.random.below(10), 1 + table.random.below(2));
            let passes = move |value: Option<&[u8]>| {
                number(value).is_some_and(|number| number < limit && number % step == 0)
            };
            let test = move |values: &Values| {
                let passing: Vec<_> =
                    (0..values.count()).filter(|&id| passes(values.get(id))).collect();
                passing
                    .chunk_by(|a, b| a + 1 == *b)
                    .map(|run| run[0]..run[0] + run.len() as u32)
                    .collect()
            };
            let rows = table
                .rows
                .keys()
                .copied()
                .filter(|&tid| passes(table.values(tid)[usize::from(column)].as_deref()));
            (Filter::Values(column, Rc::new(test)), rows.collect())
        }
        kind => {
            let [(a, in_a), (b, in_b)] = [0; 2].map(|_| random_filter(table, depth - 1));
            if kind == 4 {
                (Filter::All(vec![a, b]), &in_a & &in_b)
            } else {
                (Filter::Any(vec![a, b]), &in_a | &in_b)
            }
        }
    }
}

fn number(value: Option<&[u8]>) -> Option<u32> {
    value.map(|bytes| bytes.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
}

/// What an order descends by, for a row's score and values.
type Descent = Box<dyn Fn(f64, &[Option<Vec<u8>>]) -> f64>;

pub fn random_order(table: &mut Table, query: &Query, scorer: &Scorer) -> (Order, Descent) {
    let (column, ranker) =
        (table.random.below(2) as u8, Ranker::new(&query.keys(), scorer.clone()).into());
    let value = move |values: &[Option<Vec<u8>>]| {
        number(values[usize::from(column)].as_deref()).map(f64::from)
    };
    let (steps, result): (_, fn(f64, f64) -> f64) = match table.random.below(5) {
        0 => {
            return (Order::Score { ranker, boost: None, zeros: true }, Box::new(|score, _| score));
        }
        1 => {
            let order = Order::Value { column, is_descending: true, are_nulls_first: true };
            return (order, Box::new(move |_, values| value(values).unwrap_or(f64::INFINITY)));
        }
        2 => (vec![Step::Multiply], |score, by| score * by),
        3 => (vec![Step::Subtract], |score, by| score - by),
        _ => (vec![Step::Multiply, Step::Add], |score, by| score * by + by),
    };
    let operands = |value: Option<&[u8]>| {
        number(value).map_or(Operands::Last, |by| Operands::Known([f64::from(by) / 7.0; MAX_STEPS]))
    };
    let boost = Some(Boost { column: Some(column), steps, operands: Box::new(operands) });
    let descent = move |score, values: &[_]| {
        value(values).map_or(f64::NEG_INFINITY, |by| result(score, by / 7.0))
    };
    (Order::Score { ranker, boost, zeros: true }, Box::new(descent))
}

fn compare(table: &mut Table, pages: &MemoryPages) {
    let (view, query) = (View::take(pages).unwrap(), table.query());
    let scorer = scorer(&query, "bm25", &table.statistics(&query));
    let ((filter, passing), (order, descent)) =
        (random_filter(table, 2), random_order(table, &query, &scorer));

    let (all, is_by_score) = (table.ranking(&query, &scorer), matches!(order, Order::Score { .. }));
    let lengths: std::collections::BTreeMap<_, _> =
        table.counted(&query).into_iter().map(|row| (row.0, (row.1.is_none(), row.1))).collect();
    let mut expected: Vec<_> = all.iter().copied().filter(|hit| passing.contains(&hit.0)).collect();
    expected.sort_by_key(|hit| (lengths[&hit.0], hit.0));
    let key = |hit: &(Tid, f64)| descent(hit.1, &table.values(hit.0)) + 0.0;
    expected.sort_by(|a, b| key(b).total_cmp(&key(a)));
    expected.iter_mut().filter(|_| !is_by_score).for_each(|hit| hit.1 = 0.0);
    let mut ranking = Ranking::new(view.clone(), order, Some(filter.clone()), 3);
    let mut found = drain(&mut ranking, pages, 5).unwrap();
    ranking.narrow(Filter::Rows(Rc::new(passing.iter().copied().collect())), 2);
    found.extend(drain(&mut ranking, pages, usize::MAX).unwrap());
    assert_eq!(found, expected);
    let in_place = drain(
        &mut Ranking::new(view.clone(), Order::Place, Some(filter.clone()), 9),
        pages,
        usize::MAX,
    );
    assert!(in_place.unwrap().into_iter().map(|hit| hit.0).eq(passing.iter().copied()));

    let columns = Columns::default();
    let entries = Entries { pages, view: &view, columns: &columns };
    let mut scores = Scores::new(entries, &Ranker::new(&query.keys(), scorer)).unwrap();
    for &(tid, score) in all.iter().take(300) {
        scores.turn_to(pages, tid.block()).unwrap();
        assert_eq!(scores.at(tid.offset()), Some(score));
    }

    let mut visible = Visible::new(entries, &mut table.hidden).unwrap();
    visible.narrow(entries.select(&filter).unwrap()).unwrap();
    let found = visible.frequencies(&query.keys()).unwrap();
    let rows = table.rows.clone();
    table.rows.retain(|tid, _| passing.contains(tid));
    assert_eq!(found, table.statistics(&query));
    table.rows = rows;
}

proptest! {
    #![proptest_config(crate::testing::seeded(10))]

    #[test]
    fn any_filter_under_any_order_equals_trying_every_row(
        seed: u64, rows in 0_u32..4000, page_size in 128_usize..600, steps in steps(),
    ) {
        let mut table = Table::new(seed);
        table.includes = true;
        let (mut table, pages) = table.with_rows(rows, Random::doc, page_size, MEMORY);
        for step in steps {
            take_step(&mut table, &pages, step, Random::doc);
            (0..4).for_each(|_| compare(&mut table, &pages));
            table.compare_entries(&pages);
            table.compare_model(&pages);
        }
    }
}
