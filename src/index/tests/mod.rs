//! The index against scoring every row, on pages so small that a few rows cross every boundary.

mod damage;
mod faults;
mod filters;
mod memory;
mod normed;
mod room;
mod searches;
mod table;

use proptest::prelude::*;

use self::memory::MemoryPages;
use self::table::{MEMORY, Random, Table, by_score, drain, info, scorer};
use super::storage::codec::checksum;
use super::*;
use crate::analysis::Analyzer;
use crate::query::Query;

proptest! {
    #![proptest_config(crate::testing::seeded(16))]

    #[test]
    fn a_build_equals_the_table_and_has_only_its_spare_pages_free(
        seed: u64, rows in 0_u32..5000, page_size in 64_usize..400, memory_bits in 12_u32..22,
    ) {
        let (mut table, pages) = Table::indexed(seed, rows, page_size, 1_usize << memory_bits);
        table.compare(&pages);
        let spare = View::take(&pages).unwrap().spare_pages(&pages);
        prop_assert_eq!(info(&pages).used_pages + spare, pages.pages.borrow().len() as u64);
        prop_assert_eq!(label(&pages).unwrap(), b"label");
    }

    #[test]
    fn the_index_follows_inserts_snapshots_and_vacuums(
        seed: u64, rows in 0_u32..2000, page_size in 64_usize..300, steps in steps(),
        format in prop::sample::select(&[Format::One, Format::Two][..]),
    ) {
        let mut table = Table::new(seed);
        table.format = format;
        let (mut table, pages) = table.with_rows(rows, Random::doc, page_size, MEMORY);
        for step in steps {
            take_step(&mut table, &pages, step, Random::doc);
            table.compare(&pages);
        }
    }

    #[test]
    fn the_model_has_the_spellings_of_the_visible_rows(
        seed: u64, rows in 0_u32..1000, page_size in 128_usize..600, steps in steps(),
        spec in prop::sample::select(&["english", r#"{"preset": "english", "ngrams": 2}"#][..]),
    ) {
        let mut table = Table::new(seed);
        table.analyzer = Analyzer::parse(spec).unwrap();
        let (mut table, pages) = table.with_rows(rows, Random::english_doc, page_size, MEMORY / 8);
        for (kind, size) in steps {
            take_step(&mut table, &pages, (kind, size / 3 + 1), Random::english_doc);
            table.compare_entries(&pages);
            table.compare_model(&pages);
        }
    }
}

fn steps() -> impl Strategy<Value = Vec<(u8, u32)>> {
    prop::collection::vec((0..6_u8, 1_u32..900), 1..12)
}

fn take_step(
    table: &mut Table,
    pages: &MemoryPages,
    (kind, size): (u8, u32),
    doc: fn(&mut Random) -> Option<String>,
) {
    match kind {
        0 | 1 => table.insert(pages, size, doc),
        2 => table.flip(size),
        3 => table.flip(size % 4 + 1),
        4 => table.vacuum(pages),
        _ => assert!(tidy(pages, MEMORY).unwrap()),
    }
}

#[test]
fn remembered_frequencies_follow_small_and_large_changes() {
    let (mut table, pages) = Table::indexed(1, 9000, 512, 64 * MEMORY);
    let query = Query::analyze(&table.analyzer, "w0 w1 w2 w9");
    for round in 0..60 {
        table.flip(if round % 20 == 10 { 2 } else { 2500 });
        if round == 35 {
            table.vacuum(&pages);
        }
        let view = View::take(&pages).unwrap();
        let entries = Entries { pages: &pages, view: &view, columns: &table.columns };
        let found = Visible::new(entries, &mut table.hidden).unwrap().frequencies(&query.keys());
        assert_eq!(found.unwrap(), table.statistics(&query));
    }
}

#[test]
fn a_tid_hidden_before_its_entry_arrives_is_not_counted() {
    let (mut table, pages) = Table::indexed(2, 50, 128, MEMORY);
    let tid = Tid::new(900, 1);
    table.invisible.insert(tid);
    table.hidden.set(900, &[1]);
    table.compare(&pages);
    table.insert_at(&pages, tid, Some("w0 w1".into()));
    table.compare(&pages);
    tidy(&pages, MEMORY).unwrap();
    table.compare(&pages);
}

#[test]
fn a_view_is_renewed_after_each_single_insert_and_only_then() {
    let (mut table, pages) = Table::indexed(8, 50, 128, MEMORY);
    let mut view = View::take(&pages).unwrap();
    for _ in 0..200 {
        assert!(std::rc::Rc::ptr_eq(&view.meta, &view.clone().renew(&pages).unwrap().meta));
        table.insert(&pages, 1, Random::doc);
        view = view.renew(&pages).unwrap();
        assert_eq!(view.info().entries, table.rows.len() as u64);
    }
}

#[test]
fn a_scan_goes_on_after_its_pages_are_reused() {
    for taken in [3, 900] {
        let (mut table, pages) = Table::indexed(3, 1200, 128, MEMORY);
        let query = Query::analyze(&table.analyzer, "w3 w7");
        table.flip(3);
        let scorer = scorer(&query, "bm25", &table.statistics(&query));
        let mut expected = table.ranking(&query, &scorer);
        let view = View::take(&pages).unwrap();
        let mut ranking = by_score(&view, &query, scorer, true, 1);
        let mut hits = drain(&mut ranking, &pages, taken).unwrap();

        let mut unseen = table.invisible.clone();
        table.vacuum(&pages);
        tidy(&pages, MEMORY).unwrap();
        let old = table.rows.clone();
        table.insert(&pages, 1500, Random::doc);
        unseen.extend(table.rows.keys().filter(|tid| !old.contains_key(tid)));
        assert!(matches!(view.check(&pages, &mut |_, _| ()), Err(Error::Reused(_))));

        hits.extend(drain(&mut ranking, &pages, usize::MAX).unwrap());
        hits.retain(|hit| !unseen.contains(&hit.0));
        expected.retain(|hit| !unseen.contains(&hit.0));
        assert_eq!(hits, expected);
    }
}

#[test]
fn counts_beyond_the_block_bounds_range_rank_exactly() {
    let (mut table, pages) = Table::indexed(4, 0, 256, MEMORY);
    for offset in 0..300 {
        let repeats = if offset % 150 == 7 { 70_000 + offset } else { 1 + offset % 5 };
        table.insert_at(&pages, Tid::new(0, offset as u16), Some("w0 w1 ".repeat(repeats)));
    }
    table.insert(&pages, 20, Random::doc);
    tidy(&pages, MEMORY).unwrap();
    table.compare(&pages);
}

#[test]
fn churn_reuses_pages_and_keeps_segments_few() {
    let (mut table, pages) = Table::indexed(5, 8000, 128, 200_000);
    for _ in 0..25 {
        table.flip(5);
        table.insert(&pages, table.invisible.len() as u32, Random::doc);
        assert!(info(&pages).segments < 40);
        table.vacuum(&pages);
        tidy(&pages, MEMORY).unwrap();
        assert!(info(&pages).segments < 12);
    }
    table.compare(&pages);
    let (file, fresh) =
        (pages.pages.borrow().len(), table.build(128, 200_000).pages.borrow().len());
    assert!(file <= 2 * fresh, "{file} pages for {fresh}");
}

#[test]
fn estimates_are_exact_with_no_dead_entries_and_close_with_some() {
    let (mut table, pages) = Table::indexed(6, 0, 256, MEMORY);
    let query = Query::analyze(&table.analyzer, "w0 w5 absent");
    let estimate = || View::take(&pages).unwrap().estimate(&pages, &query.keys()).unwrap();
    table.insert(&pages, 20, Random::short_doc);
    assert_eq!(estimate(), table.statistics(&query));
    table.insert(&pages, 4000, Random::doc);
    table.flip(2);
    table.vacuum(&pages);
    for (guess, df) in estimate().doc_freqs.into_iter().zip(table.statistics(&query).doc_freqs) {
        assert!(guess.abs_diff(df) <= df / 5, "{guess} for {df}");
    }
}

/// If this fails, a format has changed. One that has been released must not.
#[test]
fn the_bytes_are_those_of_each_format() {
    for (format, sum) in [(Format::One, 2_603_761_972), (Format::Two, 1_503_507_037)] {
        let mut table = Table::new(7);
        table.format = format;
        let (mut table, pages) = table.with_rows(1000, Random::doc, 256, 64 * MEMORY);
        table.flip(9);
        table.vacuum(&pages);
        table.insert(&pages, 9, Random::short_doc);
        let mut pages = pages.pages.take();
        while pages.pop_if(|spare| spare.iter().all(|&byte| byte == 0)).is_some() {}
        assert_eq!((format, checksum(&pages.concat())), (format, sum));
    }
}
