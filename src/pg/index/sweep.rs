//! Exact statistics: the index's totals, less the entries that a snapshot cannot see.
//!
//! Such entries lie only on heap pages that are not all-visible. After the snapshot, in this order:
//!
//! 1. Take a view of the index. Read later than the map, it would count new rows on clean pages.
//! 2. Read the visibility map.
//! 3. On each page that is not all-visible, find the line pointers that lead to no visible row.
//! 4. Read the vacuum epoch. If it has moved, VACUUM may have wiped the traces of entries that the
//!    view still holds, and we start again.
//!
//! A backend remembers the outcome for each index. A snapshot that must see the same rows reuses all
//! of it. A later one reads again only the pages that have changed or whose writers had not ended.
//! A backend that remembers nothing starts from what another has handed over.

use std::cell::Cell;
use std::convert::Infallible;

use super::checks::Checks;
use super::{Index, handover, with_columns};
use crate::budget::{Footprint, Shelf};
use crate::index::{self, Entries, Error, Hidden, View, Visible};
use crate::pg::sys::heap::{Heap, note_read_of};
use crate::pg::sys::relation::File;
use crate::pg::sys::snapshot::{Horizon, Snapshot};
use crate::pg::sys::{pause, settings};

/// More than the partitions of any one table.
const REMEMBERED_INDEXES: usize = 1 << 15;

/// The outcome of the last sweep for one index.
#[derive(Default)]
struct Swept {
    /// The view that `hidden` is right for, under `horizon`.
    view: Option<View>,
    /// `None` when the statistics are not exact.
    horizon: Option<Horizon>,
    /// That of the last [`Reading`].
    run: Option<u128>,
    checks: Checks,
    hidden: Hidden,
}

impl Footprint for Swept {
    fn bytes(&self) -> usize {
        self.view.bytes() + self.checks.bytes() + self.hidden.memory()
    }
}

/// Names one build of an index, over one file of its table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Build {
    index: File,
    heap: File,
    id: u64,
    is_exact: bool,
}

thread_local! {
    static SWEPT: Shelf<Build, Swept, REMEMBERED_INDEXES> = Shelf::default();
    static PAGES_CHECKED: Cell<u64> = const { Cell::new(0) };
}

/// When to leave out the entries that a snapshot cannot see.
#[derive(Clone, Copy, PartialEq)]
pub enum Exactness {
    Always,
    /// Unless the index has `exact = off`.
    AsIndexed,
    /// The reader keeps only rows that it has seen.
    Never,
}

/// How a statement reads its indexes.
#[derive(Clone, Copy)]
pub struct Reading {
    pub exactness: Exactness,
    /// Tells apart the runs of statements that read an index more than once.
    pub run: Option<u128>,
}

/// How many heap pages this connection's sweeps have had to check, in all.
pub fn pages_checked() -> u64 {
    PAGES_CHECKED.get()
}

/// Gives `read` the entries that `snapshot` sees, and their table. The index must serve the snapshot.
pub fn with_visible<T>(
    index: Index,
    snapshot: Snapshot,
    reading: Reading,
    mut read: impl FnMut(&mut Visible, Heap) -> index::Result<T>,
) -> T {
    index.with_heap(|heap| {
        let is_exact = match reading.exactness {
            Exactness::AsIndexed => index.is_exact(),
            exactness => exactness == Exactness::Always,
        };
        let build =
            Build { index: index.file(), heap: heap.file(), id: index.build_id(), is_exact };
        let work = |swept: &mut Swept| {
            swept.move_to(is_exact.then(|| Horizon::of(snapshot)), reading.run);
            Ok::<_, Infallible>(index.retrying(|| {
                let view = match swept.view.take() {
                    Some(view) => view,
                    None if is_exact => swept.sweep(build, index, heap, snapshot)?,
                    None => index.view(),
                };
                let result = with_columns(|columns| {
                    let entries = Entries { pages: &index.pages(), view: &view, columns };
                    read(&mut Visible::new(entries, &mut swept.hidden)?, heap)
                })?;
                swept.view = Some(view);
                if let Some(horizon) = &swept.horizon {
                    handover::offer(build, horizon, &mut swept.checks, &swept.hidden);
                }
                Ok(result)
            }))
        };
        let Ok(result) = SWEPT.with(|shelf| shelf.with(build, || Ok(Swept::default()), work));
        result
    })
}

impl Swept {
    /// Forgets what may not hold under `horizon`.
    fn move_to(&mut self, horizon: Option<Horizon>, run: Option<u128>) {
        // Within a run nothing changes. Between two, a serializable transaction must note its reads.
        let sees_the_same = |now: &Horizon| {
            run.is_some() && run == self.run || now.fixes_rows() && !settings::is_serializable()
        };
        match (&horizon, &self.horizon) {
            (Some(now), Some(then)) if now == then && sees_the_same(now) => {}
            (Some(now), Some(then)) if now.follows(then) => self.view = None,
            (None, None) if run.is_some() && run == self.run => {}
            (None, None) => self.view = None,
            _ => *self = Self::default(),
        }
        (self.horizon, self.run) = (horizon, run);
    }

    /// Takes a view and makes `hidden` right for it.
    fn sweep(
        &mut self,
        build: Build,
        index: Index,
        heap: Heap,
        snapshot: Snapshot,
    ) -> index::Result<View> {
        // Statistics depend on every row, and on rows yet to come.
        [*heap, **index].into_iter().for_each(|read| note_read_of(read, snapshot));
        pause::at("statistics-before-view");
        let view = index.view();
        pause::at("statistics-after-view");
        let changed = heap.changed_pages();
        pause::at("statistics-after-map");
        PAGES_CHECKED.set(pages_checked() + changed.len() as u64);
        if self.checks.page_count() == 0
            && let Some(horizon) = &self.horizon
            && let Some(found) = handover::take(build, horizon, changed.len())
        {
            (self.checks, self.hidden) = found;
        }
        self.checks.update(heap, snapshot, &changed, &mut self.hidden);
        if index::epoch(&index.pages())? == view.epoch() { Ok(view) } else { Err(Error::Stale) }
    }
}
