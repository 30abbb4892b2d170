//! Index scans and bitmap scans: the rows that meet some conditions, in the table's order.

use pgrx::pg_sys::Oid;

use super::batches::Batches;
use super::condition::Condition;
use crate::index::Tid;
use crate::pg::index::Index;
use crate::pg::sys::error::or_raise;
use crate::pg::sys::scan::{Bitmap, Scan, Scanner};
use crate::pg::sys::{documents, settings};

/// `None` before the first row.
#[derive(Default)]
pub struct Plain(Option<(Search, Batches)>);

/// What a scan is asked for.
struct Search {
    /// `None` if one is NULL, which no row meets.
    conditions: Option<Vec<Condition>>,
    /// The index that can answer, if one can.
    index: Option<Oid>,
}

impl Search {
    fn of(scan: Scan) -> Self {
        scan.count_search();
        let conditions: Option<Vec<_>> =
            scan.conditions().map(|bytes| Some(or_raise(Condition::parse(bytes?)))).collect();
        let index = Index(scan.index()).or_twin(|index| {
            index.serves(scan.snapshot())
                && conditions.iter().flatten().all(|condition| condition.suits(index))
        });
        index.inspect(|&id| with_index(scan, id, |index| index.count_scan()));
        Self { conditions, index }
    }

    /// Gives `emit` each row that meets the conditions, perhaps more than once.
    fn run(&mut self, scan: Scan, emit: &mut dyn FnMut(&[Tid])) {
        let Some(conditions) = &mut self.conditions else { return };
        match self.index {
            Some(id) => {
                with_index(scan, id, |index| Condition::search_all(conditions, index, emit))
            }
            None => documents::visible(scan.index(), scan.snapshot(), &mut |tid, row| {
                if conditions.iter_mut().all(|condition| condition.is_met_by(row.doc)) {
                    emit(&[tid]);
                }
            }),
        }
    }
}

#[inline]
fn with_index<T>(scan: Scan, id: Oid, work: impl FnOnce(Index) -> T) -> T {
    if id == scan.index().id() { work(Index(scan.index())) } else { Index::with(id, work) }
}

impl Scanner for Plain {
    fn next(&mut self, scan: Scan) -> Option<Tid> {
        let (search, batches) =
            self.0.get_or_insert_with(|| (Search::of(scan), Batches::new(settings::work_memory())));
        batches.next(|emit| search.run(scan, &mut |tids| tids.iter().for_each(|&tid| emit(tid))))
    }

    fn fill_bitmap(&mut self, scan: Scan, bitmap: &mut Bitmap) -> u64 {
        let mut count = 0;
        Search::of(scan).run(scan, &mut |tids| {
            bitmap.add(tids);
            count += tids.len() as u64;
        });
        count
    }
}
