//! Scores under a norm: the index's bounds and the order made from them, against scoring every row.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use allocator_api2::alloc::Global;
use proptest::prelude::*;

use super::memory::MemoryPages;
use super::table::{MEMORY, Random, Table, drain};
use super::{steps, take_step};
use crate::analysis::Document;
use crate::index::*;
use crate::model::{Counter, Model};
use crate::query::{Measure, Normed};
use crate::scoring::{Product, Vocabulary, Weigher, Weighting};

const SCORES: [(Measure, &str); 8] = [
    (Measure::Cosine, "classic"),
    (Measure::Cosine, "bm25"),
    (Measure::Cosine, "sublinear"),
    (Measure::Cosine, r#"{"epsilon": 0.5, "norm": "l1"}"#),
    (Measure::Sum, "sklearn"),
    (Measure::Sum, "gensim"),
    (Measure::Sum, r#"{"preset": "sublinear", "norm": "l1"}"#),
    (Measure::Sum, r#"{"preset": "bm25", "norm": "l2", "b": 1}"#),
];

/// Which rows the model counts.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Corpus {
    Visible,
    /// The visible ones that pass [`tenant`].
    Tenant,
    /// Those that were visible at first.
    Stored,
}

fn tenant() -> Filter {
    let low = |values: &Values| 0..values.partition_point(|value| value[0] < 2);
    Filter::Values(0, Rc::new(move |values| [low(values)].into()))
}

/// A connection that asks for one kind of score again and again.
struct Asker {
    measure: Measure,
    weighting: Weighting,
    corpus: Corpus,
    model: Vec<u8>,
    floors: Rc<RefCell<Option<Floors>>>,
}

impl Asker {
    fn new((measure, weighting): (Measure, &str), corpus: Corpus) -> Self {
        let (weighting, (model, floors)) =
            (Weighting::parse(weighting).unwrap(), Default::default());
        Self { measure, weighting, corpus, model, floors }
    }

    /// Counts the model, and has the floors follow it.
    fn follow(&mut self, table: &Table, entries: Entries) {
        if self.corpus == Corpus::Stored && !self.model.is_empty() {
            return;
        }
        let mut counter = Counter::new(Global);
        for (&tid, doc) in table.rows.iter().filter(|(tid, _)| !table.invisible.contains(tid)) {
            let row = Row { doc: None, values: &table.values(tid) };
            let doc =
                doc.as_ref().filter(|_| self.corpus != Corpus::Tenant || tenant().admits(tid, row));
            doc.inspect(|doc| counter.add(Document::Text(&table.analyzer, doc)));
        }
        self.model = counter.finish(Global).unwrap().to_vec();
        let (model, weighting) =
            (Model::open(&self.model).unwrap(), self.measure.dividing(self.weighting));
        let scope = (self.corpus == Corpus::Tenant).then(|| entries.select(&tenant()).unwrap());
        let holds = |floors: &mut Floors| {
            floors.count(entries, scope.as_ref()).unwrap();
            floors.hold_for(model.totals())
        };
        let mut floors = self.floors.borrow_mut();
        if self.corpus == Corpus::Stored {
            *floors = Some(Floors::of_model(weighting, &model));
        } else if !floors.as_mut().is_some_and(holds) {
            assert!(holds(floors.insert(Floors::of_indexes(weighting, model.totals()))));
        }
    }

    /// Each visible row's score, and what bounds those.
    fn ask(
        &self,
        table: &Table,
        text: &str,
        has_floors: bool,
    ) -> (BTreeMap<Tid, f64>, Rc<Bounder>) {
        let (model, analyzer) = (Model::open(&self.model).unwrap(), &table.analyzer);
        let (mut normed, mut prepared) =
            Normed::new((analyzer, text), &model, self.weighting, self.measure).unwrap();
        let mut weigher = Weigher::new(self.weighting);
        let mut score = |doc: &str| {
            let score = normed.score(&mut prepared, &model, Document::Text(analyzer, doc)).unwrap();
            if self.measure == Measure::Cosine {
                let [mut left, mut right] = [Vec::new(), Vec::new()];
                let [left, right] = [(text, &mut left), (doc, &mut right)].map(|(text, bytes)| {
                    weigher.weigh(&model, Document::Text(analyzer, text)).unwrap();
                    weigher.vector(Vocabulary::unmarked(model.vocabulary() as u32), bytes)
                });
                assert_eq!(score, Product::of(left, right).unwrap().cosine());
            }
            score
        };
        let rows = table.rows.iter().filter(|(tid, _)| !table.invisible.contains(tid));
        let scores = rows.map(|(&tid, doc)| (tid, score(doc.as_deref().unwrap_or("")))).collect();
        let (floors, totals, corpus) = (self.floors.clone(), model.totals(), self.corpus);
        let supply = move |Demand { entries, pending, .. }: Demand| {
            let scope =
                (corpus == Corpus::Tenant).then(|| entries.select(&tenant())).transpose()?;
            let mut floors = floors.borrow_mut();
            let floors = floors.as_mut().filter(|_| has_floors);
            floors
                .map(|floors| floors.of_view(entries, scope.as_ref(), totals, pending))
                .transpose()
        };
        (scores, Bounder::new(normed.direction, supply).into())
    }

    /// Checks a random query, or a row's own text. Returns how many rows far below the tenth score have
    /// a bound that reaches it.
    fn compare(&mut self, table: &mut Table, pages: &MemoryPages) -> usize {
        let (view, columns) = (View::take(pages).unwrap(), Columns::default());
        let entries = Entries { pages, view: &view, columns: &columns };
        self.follow(table, entries);
        let own =
            table.rows.values().nth(table.random.below(2 * table.rows.len() as u32 + 1) as usize);
        let text = own.cloned().flatten().unwrap_or_else(|| table.random.words(30));
        let has_floors = table.random.below(8) > 0;
        let (scores, bounder) = self.ask(table, &text, has_floors);
        let mut expected: Vec<f64> = scores.values().copied().collect();
        expected.sort_by(|a, b| b.total_cmp(a));

        let order = Order::Bound { bounder: bounder.clone(), zeros: true };
        let mut ranking = Ranking::new(view.clone(), order, None, table.random.below(20) as usize);
        let mut bounds = drain(&mut ranking, pages, usize::MAX).unwrap();
        assert_eq!(bounds.len(), table.rows.len());
        bounds.retain(|(tid, _)| scores.contains_key(tid));
        let (mut reorder, mut found) = (Reorder::default(), Vec::new());
        for &(tid, bound) in &bounds {
            assert!(
                bound >= scores[&tid] && (bound == 0.0) == (scores[&tid] == 0.0),
                "{bound} for {}",
                scores[&tid]
            );
            reorder.lower_to(bound);
            reorder.push(tid, scores[&tid]);
            found.extend(std::iter::from_fn(|| reorder.pop()).map(|hit| hit.score));
        }
        reorder.lower_to(0.0);
        found.extend(std::iter::from_fn(|| reorder.pop()).map(|hit| hit.score));
        assert_eq!(found, expected);

        let Some(&tenth) = expected.get(9).filter(|&&score| score > 0.0) else { return 0 };
        let reaching =
            entries.tids_of(&entries.select(&Filter::Reaching(bounder, tenth)).unwrap()).unwrap();
        assert!(scores.iter().all(|(tid, &score)| score < tenth || reaching.contains(tid)));
        let needless =
            bounds.iter().filter(|(tid, bound)| *bound >= tenth && scores[tid] < tenth * 0.8);
        if has_floors { needless.count() } else { 0 }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(48))]

    #[test]
    fn bounds_hold_through_inserts_snapshots_and_vacuums(
        seed: u64, rows in 0_u32..1500, page_size in 128_usize..600, steps in steps(),
        score in prop::sample::select(&SCORES[..]),
        corpus in prop::sample::select(&[Corpus::Visible, Corpus::Visible, Corpus::Tenant, Corpus::Stored][..]),
    ) {
        let mut table = Table::new(seed);
        table.includes = true;
        let (mut table, pages) = table.with_rows(rows, Random::doc, page_size, MEMORY / 8);
        let mut asker = Asker::new(score, corpus);
        asker.compare(&mut table, &pages);
        for (kind, size) in steps {
            // Few inserts, so that the floors are mostly lowered and not made again.
            take_step(&mut table, &pages, (kind, if kind < 2 { size / 30 } else { size }), Random::doc);
            asker.compare(&mut table, &pages);
        }
    }
}

#[test]
fn bounds_stay_close_over_many_windows_while_rare_words_become_common() {
    for score in [SCORES[0], SCORES[2]] {
        let (mut table, pages) = Table::indexed(1, 10_000, 512, 64 * MEMORY);
        let mut asker = Asker::new(score, Corpus::Visible);
        for _ in 0..8 {
            assert_eq!(asker.compare(&mut table, &pages), 0);
            table.insert(&pages, 25, |random| Some(format!("w1000 w1001 {}", random.words(3))));
        }
    }
}

#[test]
fn a_scan_by_bounds_goes_on_after_its_pages_are_reused() {
    let (mut table, pages) = Table::indexed(3, 1200, 128, MEMORY);
    table.flip(3);
    let (view, mut asker) = (View::take(&pages).unwrap(), Asker::new(SCORES[2], Corpus::Stored));
    asker.follow(&table, Entries { pages: &pages, view: &view, columns: &table.columns });
    let (scores, bounder) = asker.ask(&table, "w0 w3 w7", true);
    let mut ranking = Ranking::new(view, Order::Bound { bounder, zeros: true }, None, 1);
    let mut hits = drain(&mut ranking, &pages, 3).unwrap();
    table.vacuum(&pages);
    tidy(&pages, MEMORY).unwrap();
    table.insert(&pages, 1500, Random::doc);
    hits.extend(drain(&mut ranking, &pages, usize::MAX).unwrap());
    hits.retain(|(tid, _)| scores.contains_key(tid));
    assert!(hits.iter().all(|(tid, bound)| *bound >= scores[tid]));
    hits.sort_by_key(|hit| hit.0);
    assert!(hits.iter().map(|hit| &hit.0).eq(scores.keys()));
}
