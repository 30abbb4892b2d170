//! Writers that outrun their merges, and vacuums on a disk that is full.

use super::*;

fn own_words(doc: u32, count: u32) -> Option<String> {
    Some((0..count).map(|word| format!("d{doc}w{word} ")).collect())
}

#[test]
fn documents_larger_than_a_step_of_merging_load_in_any_number() {
    let (mut table, pages) = Table::indexed(1, 0, 128, MEMORY);
    for doc in 0..700 {
        table.insert_at(&pages, Tid::new(doc, 1), own_words(doc, 900));
    }
    table.flip(2);
    table.vacuum(&pages);
    assert!(tidy(&pages, MEMORY).unwrap());
    assert_eq!(table::entries(&pages).unwrap().len(), table.rows.len());
}

#[test]
fn a_document_may_have_more_terms_than_cells_can_name() {
    let (mut table, pages) = Table::indexed(2, 50, 256, MEMORY);
    let huge = own_words(0, 20_000).map(|words| words.repeat(2) + "w0 w1 w1 w9");
    table.insert_at(&pages, Tid::new(0, 99), huge);
    table.compare(&pages);
    let built = table.build(256, 64 * MEMORY);
    (table.hidden, table.view) = Default::default();
    table.compare(&built);
}

proptest! {
    #![proptest_config(crate::testing::seeded(24))]

    #[test]
    fn a_full_disk_stops_writers_and_never_a_vacuum(
        seed: u64, rows in 0_u32..3000, inserted in 0_u32..2500, page_size in 128_usize..400,
    ) {
        let (mut table, pages) = Table::indexed(seed, rows, page_size, MEMORY);
        table.insert(&pages, inserted, Random::doc);
        pages.is_full.set(true);
        for _ in 0..4 {
            table.flip(3);
            table.vacuum(&pages);
            tidy(&pages, MEMORY).unwrap();
            prop_assert_eq!((info(&pages).reserved_pages, info(&pages).merging), (0, false));
            table.compare(&pages);

            // An insert may fail after it has added its entry, whose row is then a dead one.
            let refusal = loop {
                let (tid, doc) = (table.free_tid(), table.random.doc());
                let result = Inserter::default().insert(&pages, tid, Row { doc: doc.as_deref(), values: &[] }, &table.analyzer, MEMORY);
                if info(&pages).entries > table.rows.len() as u64 {
                    table.rows.insert(tid, doc);
                }
                if let Err(refusal) = result {
                    break refusal;
                }
            };
            prop_assert_eq!(refusal, Error::NoRoom);
        }
    }
}
