//! The entries that hold any or all of some terms, in no particular order.

use super::cursor::{All, Cursor};
use super::view::{View, lists_in};
use crate::index::segment::Segment;
use crate::index::segment::dictionary::List;
use crate::index::storage::bits::Bitmap;
use crate::index::storage::store::Pages;
use crate::index::{Result, Tid};

const BATCH: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    Any,
    All,
}

impl View {
    /// Emits, in batches, exactly the live entries that match. With no terms none does.
    pub fn matching(
        &self,
        pages: &dyn Pages,
        terms: &[&[u8]],
        mode: Match,
        emit: &mut dyn FnMut(&[Tid]),
    ) -> Result<()> {
        let needed = if mode == Match::All { terms.len().max(1) } else { 1 };
        let mut batch = Vec::new();
        let mut push = |tid| {
            batch.push(tid);
            if batch.len() == BATCH {
                emit(&batch);
                batch.clear();
            }
        };
        let terms = self.find(pages, terms)?;
        let held = self.terms_held(&terms);
        for (entry, _) in self.pending.entries.iter().zip(held).filter(|(_, held)| *held >= needed)
        {
            push(entry.tid);
        }
        for (nth, segment) in self.meta.segments.iter().enumerate() {
            let lists = lists_in(nth, &terms);
            if lists.len() >= needed {
                let docs = match mode {
                    Match::All if lists.len() > 1 => intersection(pages, segment, &lists)?,
                    _ => union(pages, segment, &lists)?,
                };
                live_tids(pages, segment, &docs, &mut push)?;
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

pub fn intersection(pages: &dyn Pages, segment: &Segment, lists: &[List]) -> Result<Bitmap> {
    let parts = lists.iter().map(|&list| segment.postings(pages, list)).collect::<Result<_>>()?;
    let mut docs = Bitmap::new(segment.entries());
    All::new(parts).add_to(&mut docs)?;
    Ok(docs)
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
