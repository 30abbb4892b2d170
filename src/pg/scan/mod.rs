//! Index scans and bitmap scans.
//!
//! A plan gives a scan `condition`s to filter by, and perhaps a `request` to rank by. It may learn
//! only as it runs that its index cannot answer: a stored model has another analyzer, a parameter
//! brings a norm, or the snapshot is older than the index. The scan then reads another index of the
//! same documents, or else the table, and gives the same rows in the same order.

mod ahead;
mod batches;
mod condition;
mod ranked;
mod request;
mod visible;

use std::rc::Rc;

use pgrx::pg_sys::Oid;

use self::batches::{Batches, Key};
use self::condition::Condition;
use self::ranked::Ranked;
use self::request::Request;
use self::visible::Visible;
use super::index::Index;
use super::sys::error::or_raise;
use super::sys::scan::{Bitmap, Scan, Scanner};
use super::sys::{documents, settings};
use crate::index::Tid;

/// Where a scan's rows come from. An OID is that of the index that answers.
#[derive(Default)]
pub enum Source {
    #[default]
    Unstarted,
    Nothing,
    Ranked(Oid, Box<Ranked>),
    /// The entries that meet a condition, in the table's order.
    Matching(Oid, Box<Condition>, Batches, Option<Visible>),
    Table(Box<Keys>, Batches),
}

/// What a scan is asked for.
pub struct Keys {
    conditions: Vec<Condition>,
    request: Option<Rc<Request>>,
}

impl Keys {
    /// `None` if a condition is NULL, which no row meets.
    fn of(scan: Scan) -> Option<Self> {
        scan.count_search();
        let conditions = scan.conditions().map(|bytes| Some(or_raise(Condition::parse(bytes?))));
        Some(Self { conditions: conditions.collect::<Option<_>>()?, request: scan.order() })
    }

    /// The index that can answer, if one can.
    fn index(&self, scan: Scan) -> Option<Oid> {
        let id = Index(scan.index()).or_twin(|index| {
            index.serves(scan.snapshot())
                && self.conditions.iter().all(|condition| condition.suits(index))
                && self.request.as_ref().is_none_or(|request| request.suits(index))
        })?;
        with_index(scan, id, |index| index.count_scan());
        Some(id)
    }

    /// Gives `emit` each visible row that meets the conditions, with its score.
    fn read_table(&mut self, scan: Scan, mut emit: impl FnMut(f64, Tid)) {
        documents::visible(scan.index(), scan.snapshot(), &mut |tid, doc| {
            if self
                .conditions
                .iter_mut()
                .all(|condition| doc.is_some_and(|doc| condition.is_met_by(doc)))
            {
                emit(
                    self.request.as_ref().map_or(0.0, |request| or_raise(request.score(doc))),
                    tid,
                );
            }
        });
    }
}

#[inline]
fn with_index<T>(scan: Scan, id: Oid, work: impl FnOnce(Index) -> T) -> T {
    if id == scan.index().id() { work(Index(scan.index())) } else { Index::with(id, work) }
}

impl Source {
    fn choose(scan: Scan) -> Self {
        let Some(mut keys) = Keys::of(scan) else {
            return Self::Nothing;
        };
        let batches = Batches::new(settings::work_memory());
        let Some(id) = keys.index(scan) else {
            scan.set_needs_recheck(false);
            return Self::Table(Box::new(keys), batches);
        };
        with_index(scan, id, |index| {
            if let Some(request) = &keys.request {
                let ranked = Box::new(Ranked::new(index, request, keys.conditions));
                scan.set_needs_recheck(ranked.needs_recheck());
                return Self::Ranked(id, ranked);
            }
            scan.set_needs_recheck(keys.conditions.len() > 1);
            let visible = scan.is_index_only().then(|| Visible::new(index));
            Self::Matching(id, Box::new(keys.conditions.swap_remove(0)), batches, visible)
        })
    }
}

impl Scanner for Source {
    fn next(&mut self, scan: Scan) -> Option<Tid> {
        match self {
            Self::Unstarted => {
                *self = Self::choose(scan);
                self.next(scan)
            }
            Self::Nothing => None,
            Self::Ranked(id, ranked) => {
                with_index(scan, *id, |index| ranked.next(index, scan.heap()))
            }
            Self::Matching(id, condition, batches, visible) => with_index(scan, *id, |index| {
                let list = |emit: &mut dyn FnMut(Key)| {
                    condition.search(index, &mut |tids| {
                        tids.iter().for_each(|&tid| emit(Key::new(0.0, tid)))
                    });
                };
                let mut entries = std::iter::from_fn(|| batches.next(list));
                match visible {
                    Some(visible) => visible.next(index, scan.heap(), scan.snapshot(), entries),
                    None => entries.next(),
                }
            }),
            Self::Table(keys, batches) => {
                batches.next(|emit| keys.read_table(scan, |score, tid| emit(Key::new(score, tid))))
            }
        }
    }

    fn fill_bitmap(&mut self, scan: Scan, bitmap: &mut Bitmap) -> u64 {
        let Some(mut keys) = Keys::of(scan) else {
            return 0;
        };
        let mut count = 0;
        let mut add = |bitmap: &mut Bitmap, tids: &[Tid]| {
            bitmap.add(tids);
            count += tids.len() as u64;
        };
        let Some(id) = keys.index(scan) else {
            keys.read_table(scan, |_, tid| add(bitmap, &[tid]));
            return count;
        };
        with_index(scan, id, |index| {
            if let [condition] = &keys.conditions[..] {
                return condition.search(index, &mut |tids| add(bitmap, tids));
            }
            // `bitmap` may hold the rows of another branch of an OR.
            let each = keys.conditions.iter().map(|condition| {
                let mut rows = Bitmap::temporary();
                condition.search(index, &mut |tids| add(&mut rows, tids));
                rows
            });
            each.reduce(Bitmap::intersect).into_iter().for_each(|rows| bitmap.unite(rows));
        });
        count
    }
}
