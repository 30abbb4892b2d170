//! Fuzzing: whatever the pages hold, every reader and writer returns, and none panics.

use std::rc::Rc;

use allocator_api2::alloc::Global;

use super::*;
use crate::index::directory::meta::{Meta, excuse};
use crate::index::storage::blob::HEADER;
use crate::index::storage::codec::fixed;
use crate::model::{self, Frequencies, Model, Totals};
use crate::query::search::{Search, SearchSettings, Weighed};

/// An index with dead entries, pending pages and a paused merge.
fn busy_index() -> (Table, MemoryPages) {
    let mut table = Table::new(1);
    table.includes = true;
    let (mut table, pages) = table.with_rows(900, Random::doc, 128, MEMORY);
    table.flip(12);
    table.vacuum(&pages);
    while !info(&pages).merging {
        table.insert(&pages, 1, Random::doc);
    }
    table.flip(9);
    (table, pages)
}

fn exercise(table: &mut Table, pages: &MemoryPages, writes: bool) -> Result<()> {
    let view = View::take(pages)?;
    let query = table.query();
    let terms = query.keys();
    let mut hidden = Hidden::default();
    table.invisible.iter().for_each(|tid| hidden.set(tid.block(), &[tid.offset()]));
    let figures = Frequencies {
        totals: Totals { docs: 100, length: 500, pruned: false },
        doc_freqs: vec![9; terms.len()],
    };
    let (columns, scorer) = (&Columns::default(), scorer(&query, "bm25", &figures));
    let (entries, ranker) =
        (Entries { pages, view: &view, columns }, Ranker::new(&terms, scorer.clone()));
    let mut outcomes = vec![
        view.estimate(pages, &terms).map(drop),
        entries.matching(&table::terms_filter(&query, Match::Any), &mut |_| ()),
        entries.matching(&table::terms_filter(&query, Match::All), &mut |_| ()),
        drain(&mut by_score(&view, &query, scorer.clone(), true, 200), pages, usize::MAX).map(drop),
        Scores::new(entries, &ranker)
            .and_then(|mut scores| (0..40).try_for_each(|block| scores.turn_to(pages, block))),
        view.check(pages, &mut |_, _| ()),
        label(pages).map(drop),
    ];
    if table.includes {
        let (filter, order) =
            (filters::random_filter(table, 2), filters::random_order(table, &query, &scorer));
        outcomes.push(
            drain(&mut Ranking::new(view.clone(), order.0, Some(filter.0), 200), pages, usize::MAX)
                .map(drop),
        );
    }
    let typed =
        format!(r#""w0 {}"~2 OR w1* OR "w2 w0" OR éééééé~ OR title:w3"#, table.random.word());
    let settings = SearchSettings { typed, ..SearchSettings::default() };
    let search =
        Rc::new(Search::new(&settings, Analyzer::parse("whitespace").unwrap().into()).unwrap());
    let model = model::excerpt("whitespace", figures.totals, [].into_iter(), Global).unwrap();
    let weighed = Weighed::new(search.clone(), &Model::open(&model).unwrap()).unwrap();
    let order =
        Order::Score { ranker: Ranker::Search(weighed.into()).into(), boost: None, zeros: true };
    outcomes.push(
        drain(&mut Ranking::new(view.clone(), order, None, 200), pages, usize::MAX).map(drop),
    );
    match Visible::new(entries, &mut hidden) {
        Ok(mut visible) => outcomes.extend([
            visible.frequencies(&terms).map(drop),
            visible.count_with_all(&terms[..terms.len().min(2)]).map(drop),
            visible.spellings(&search.patterns, &mut |_| ()),
            visible.count_matches(&search).map(drop),
            visible.postings().map(drop),
            visible.commonest(3).map(drop),
            visible.model("whitespace", Some(terms[0]), Global).map(drop),
            visible.model("whitespace", None, Global).map(drop),
        ]),
        Err(error) => outcomes.push(Err(error)),
    }
    std::hint::black_box(view.info());
    let verdict = |error| excuse(pages, error).expect_err("a caller would retry for ever");
    let mut outcomes: Vec<_> =
        outcomes.into_iter().map(|outcome| outcome.map_err(verdict)).collect();
    if writes {
        let tid = Tid::new(9999, 1);
        let row = Row { doc: Some("w0"), values: &table.values(tid) };
        outcomes.push(
            Inserter::default().insert(pages, tid, row, &table.analyzer, MEMORY).map_err(verdict),
        );
        outcomes
            .push(bulk_delete(pages, &mut |tid| tid.offset() % 3 == 0).map(drop).map_err(verdict));
        outcomes.push(tidy(pages, MEMORY).map(drop).map_err(verdict));
    }
    outcomes.into_iter().collect()
}

/// Set `FUZZ_ROUNDS` for a longer run.
#[test]
fn damage_under_good_checksums_never_panics() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(600, |rounds| rounds.parse().unwrap());
    let (mut table, sound) = busy_index();
    let meta = Meta::read(&sound).unwrap();
    let mut owned: Vec<u32> =
        meta.owned().iter().flat_map(|extent| extent.start..extent.end()).collect();
    owned.retain(|&page| (page as usize) < sound.pages.borrow().len());
    let mut refused = 0;
    for round in 0..rounds {
        let pages = sound.copy();
        let random = &mut table.random;
        for _ in 0..1 << random.below(5) {
            let number = if round % 4 == 0 {
                0
            } else {
                owned[1 + random.below(owned.len() as u32 - 1) as usize]
            };
            let page = &mut pages.pages.borrow_mut()[number as usize];
            let body = if number == 0 {
                16..16 + fixed::<4>(&page[12..]) as usize
            } else {
                HEADER..page.len()
            };
            let at = body.start + random.below(body.len() as u32) as usize;
            match random.below(4) {
                0 => page[at] = random.below(256) as u8,
                1 => page[at..body.end.min(at + 9)].fill([0, 0xff][random.below(2) as usize]),
                _ => page[at] ^= 1 << random.below(8),
            }
            if meta.pending.iter().all(|slot| slot.extent().start != number) {
                let sum = checksum(&page[body]);
                page[8..12].copy_from_slice(&sum.to_le_bytes());
            } else {
                crate::index::directory::pending::sign(page);
            }
            if number == 0 {
                break;
            }
        }
        refused += u32::from(exercise(&mut table, &pages, round % 3 == 0).is_err());
    }
    assert!(refused > rounds / 2);
}

#[test]
fn the_check_finds_a_changed_bit_or_a_lost_page_anywhere() {
    let (mut table, sound) = Table::indexed(2, 300, 128, MEMORY);
    table.insert(&sound, 20, Random::short_doc);
    let entries = table::entries(&sound);
    for number in 0..Meta::read(&sound).unwrap().gaps().1 as usize {
        let (flipped, zeroed, cut) = (sound.copy(), sound.copy(), sound.copy());
        flipped.pages.borrow_mut()[number][17] ^= 4;
        zeroed.pages.borrow_mut()[number].fill(0);
        cut.pages.borrow_mut().truncate(number);
        assert_ne!(table::entries(&flipped), entries);
        for pages in [zeroed, cut] {
            assert!(matches!(exercise(&mut table, &pages, true), Err(Error::Damaged(_))));
        }
    }
}

#[test]
fn another_format_version_is_refused() {
    let (_, pages) = Table::indexed(3, 5, 128, MEMORY);
    pages.pages.borrow_mut()[0][4] = 9;
    assert_eq!(View::take(&pages).err(), Some(Error::Version(9)));
}
