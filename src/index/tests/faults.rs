//! Crashes at every write, and other writers at every pause point.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::*;

/// After a crash the index answers as before, and a vacuum leaves no page reserved.
fn recover(table: &mut Table, pages: &MemoryPages) {
    (table.hidden, table.view) = Default::default();
    assert_eq!(table::entries(pages).unwrap().len(), table.rows.len());
    tidy(pages, MEMORY).unwrap();
    assert_eq!((info(pages).reserved_pages, info(pages).merging), (0, false));
    table.compare(pages);
}

#[test]
fn inserts_that_crash_at_random_writes_lose_nothing() {
    let (mut table, pages) = Table::indexed(1, 0, 96, MEMORY);
    let (mut crashes, mut paused) = (0, 0);
    while table.rows.len() < 6000 {
        let (tid, doc) = (table.free_tid(), table.random.doc());
        let most = if table.random.below(2) == 0 { 40 } else { 1200 };
        let writes = table.random.below(most);
        if !pages.crash_after(writes, || table.insert_at(&pages, tid, doc.clone())) {
            crashes += 1;
            if info(&pages).entries > table.rows.len() as u64 {
                table.rows.insert(tid, doc);
            }
        }
        assert_eq!(info(&pages).entries, table.rows.len() as u64);
        paused += u32::from(info(&pages).merging);
    }
    assert!(crashes > 100 && paused > 0, "{crashes} crashes, {paused} paused");
    table.compare(&pages);
    recover(&mut table, &pages);
}

#[test]
fn a_vacuum_that_crashes_at_any_write_removes_all_or_nothing() {
    let (mut table, before) = Table::indexed(2, 150, 256, MEMORY);
    table.insert(&before, 150, Random::doc);
    let rows = table.rows.clone();
    let dead: BTreeSet<Tid> = rows.keys().copied().step_by(3).collect();
    for writes in 0.. {
        let pages = before.copy();
        let is_complete = pages.crash_after(writes, || {
            bulk_delete(&pages, &mut |tid| dead.contains(&tid)).unwrap();
            tidy(&pages, MEMORY).unwrap();
        });
        table.rows = rows.clone();
        if epoch(&pages).unwrap() == 1 {
            table.remove(&dead);
        }
        recover(&mut table, &pages);
        if is_complete {
            assert!(writes > 30 && table.rows.len() < rows.len());
            break;
        }
    }
}

#[test]
fn other_writers_may_run_at_every_pause_point() {
    let (mut table, pages) = Table::indexed(3, 500, 128, MEMORY);
    let other = Rc::new(RefCell::new((Table::new(4), BTreeSet::new())));
    let shared = Rc::clone(&other);
    let mut block = 1_000_000;
    pages.hook.replace(Some(Box::new(move |pages, name| {
        let (other, reached) = &mut *shared.borrow_mut();
        if !reached.insert(name)
            && other.random.below(if name == "insert-after-tail" { 400 } else { 8 }) != 0
        {
            return;
        }
        block += 1;
        // With the flush lock taken, many more would have to wait for it.
        for offset in 0..if pages.is_locked(Lock::Flush) { 9 } else { 150 } {
            let doc = other.random.short_doc();
            other.insert_at(pages, Tid::new(block, offset), doc);
        }
        if !pages.is_locked(Lock::Flush) && !pages.is_locked(Lock::Merge) && block % 16 == 0 {
            tidy(pages, MEMORY).unwrap();
        }
    })));
    for _ in 0..4 {
        table.insert(&pages, 900, Random::doc);
        table.flip(4);
        let dead = table.invisible.clone();
        bulk_delete(&pages, &mut |tid| dead.contains(&tid)).unwrap();
        table.remove(&dead);
        table.rows.append(&mut other.borrow_mut().0.rows);
        table.compare(&pages);
    }
    pages.hook.replace(None);
    let reached = &other.borrow().1;
    assert!(
        reached.contains("merge-before-checkpoint") && reached.contains("vacuum-before-publish")
    );
    recover(&mut table, &pages);
}
