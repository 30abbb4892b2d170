//! The entries that hold any or all of some terms, in no particular order.

use super::cursor::{All, Cursor};
use super::scope::Filter;
use super::values::Entries;
use crate::index::segment::Segment;
use crate::index::segment::dictionary::List;
use crate::index::storage::bits::Bitmap;
use crate::index::storage::store::Pages;
use crate::index::{Result, Tid};

const BATCH: usize = 1024;
/// Searching a list for one doc costs about as much as listing this many of its postings.
const SEEK_COST: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    Any,
    All,
}

impl Entries<'_> {
    /// Emits, in batches, exactly the live entries that pass `filter`.
    pub fn matching(self, filter: &Filter, emit: &mut dyn FnMut(&[Tid])) -> Result<()> {
        let mut batch = Vec::new();
        let mut push = |tid| {
            batch.push(tid);
            if batch.len() == BATCH {
                emit(&batch);
                batch.clear();
            }
        };
        for (part, docs) in self.select(filter)?.0.iter().enumerate() {
            match self.segment(part) {
                Some(segment) => live_tids(self.pages, segment, docs, &mut push)?,
                None => {
                    docs.iter().for_each(|doc| push(self.view.pending.entries[doc as usize].tid))
                }
            }
        }
        if !batch.is_empty() {
            emit(&batch);
        }
        Ok(())
    }
}

pub fn union(pages: &dyn Pages, segment: &Segment, lists: &[List]) -> Result<Bitmap> {
    let mut docs = Bitmap::new(segment.entries());
    let mut postings = segment.cursor(pages);
    for &list in lists {
        postings.open(list)?;
        postings.add_to(&mut docs)?;
    }
    Ok(docs)
}

/// There must be a list.
pub fn intersection(pages: &dyn Pages, segment: &Segment, mut lists: Vec<List>) -> Result<Bitmap> {
    lists.sort_by_key(|list| list.df);
    // Lists of about the shortest one's size are read whole, and the longer ones only searched.
    let short = lists.partition_point(|list| list.df / SEEK_COST <= lists[0].df);
    let mut docs = union(pages, segment, &lists[..1])?;
    for list in lists[1..short].chunks(1) {
        docs.combine(&union(pages, segment, list)?, |a, b| a & b);
    }
    if short == lists.len() {
        return Ok(docs);
    }
    let long = lists[short..].iter().map(|&list| segment.postings(pages, list));
    let (mut long, mut kept) =
        (All::new(long.collect::<Result<_>>()?), Bitmap::new(segment.entries()));
    let mut next = 0;
    for doc in docs.iter() {
        if doc >= next {
            next = long.seek(doc)?.unwrap_or(u32::MAX);
        }
        if doc == next {
            kept.insert(doc);
        }
    }
    Ok(kept)
}

fn live_tids(
    pages: &dyn Pages,
    segment: &Segment,
    docs: &Bitmap,
    push: &mut impl FnMut(Tid),
) -> Result<()> {
    let (mut tids, mut liveness) = (segment.tids(pages), segment.liveness(pages));
    // Many TIDs are worth a walk over all, since the host takes them faster in their own order.
    if docs.iter().nth(segment.entries() as usize / 4).is_some() {
        let mut nth = 0;
        while let Some((tid, doc)) = tids.nth(nth)? {
            if docs.contains(doc) && liveness.is_live(doc)? {
                push(tid);
            }
            nth += 1;
        }
    } else {
        for doc in docs.iter() {
            if liveness.is_live(doc)? {
                push(tids.of(doc)?);
            }
        }
    }
    Ok(())
}
