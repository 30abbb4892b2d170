//! A query's scores for entries that are not met in its order: all of them, by doc or by TID.

use std::rc::Rc;

use super::values::Entries;
use super::view::{Found, View};
use crate::index::storage::store::Pages;
use crate::index::{Result, Tid};
use crate::query::Scorer;

/// What it takes to score an index's entries.
pub struct Ranker {
    pub(super) scorer: Scorer,
    pub(super) scorer_terms: usize,
    /// The terms that weigh something, and their places in the scorer.
    pub(super) terms: Vec<Vec<u8>>,
    pub(super) places: Vec<usize>,
}

impl Ranker {
    /// `terms` are the scorer's.
    pub fn new(terms: &[&[u8]], scorer: Scorer) -> Self {
        let weighs = |&at: &usize| scorer.term_score(at, 1, 1) > 0.0;
        let places: Vec<usize> = (0..terms.len()).filter(weighs).collect();
        Self {
            terms: places.iter().map(|&at| terms[at].to_vec()).collect(),
            places,
            scorer,
            scorer_terms: terms.len(),
        }
    }

    /// The score of each pending entry. The terms add up in the scorer's order, so it has those bits.
    pub(super) fn pending_scores(&self, view: &View, terms: &[Rc<Found>]) -> Vec<f64> {
        let entries = &view.pending.entries;
        let mut scores = vec![0.0; entries.len()];
        for (&at, found) in self.places.iter().zip(terms) {
            for &(nth, count) in &found.pending {
                scores[nth] += self.scorer.term_score(at, count, entries[nth].length);
            }
        }
        scores
    }

    /// The score of each doc of each part.
    pub fn all_scores(&self, entries: Entries) -> Result<Vec<Vec<f64>>> {
        let Entries { pages, view, .. } = entries;
        let (terms, mut parts) = (view.find(pages, &self.terms)?, Vec::new());
        for (nth, segment) in view.meta.segments.iter().enumerate() {
            let (mut scores, runs) =
                (vec![0.0; segment.entries() as usize], &view.lengths(pages, nth)?.0);
            for (&at, found) in self.places.iter().zip(&terms) {
                let Some(list) = found.lists[nth] else { continue };
                let mut run = 0;
                segment.postings(pages, list)?.for_each(0, u32::MAX, |doc, count| {
                    while runs[run].end <= doc {
                        run += 1;
                    }
                    scores[doc as usize] += self.scorer.term_score(at, count, runs[run].length);
                })?;
            }
            parts.push(scores);
        }
        parts.push(self.pending_scores(view, &terms));
        Ok(parts)
    }
}

/// Finds scores by TID, a heap page at a time. It is quickest when the pages ascend.
pub struct Scores {
    view: View,
    by_doc: Vec<Vec<f64>>,
    /// The pending entries and their scores, in order.
    pending: Vec<(Tid, f64)>,
    /// By segment: the place in TID order that follows the entries of `block`.
    places: Vec<u32>,
    block: Option<u32>,
    /// By offset in `block`. NaN where there is no live entry.
    on_page: Vec<f64>,
}

impl Scores {
    pub fn new(entries: Entries, ranker: &Ranker) -> Result<Self> {
        let (view, mut by_doc) = (entries.view.clone(), ranker.all_scores(entries)?);
        let tids = view.pending.entries.iter().map(|entry| entry.tid);
        let mut pending: Vec<_> = tids.zip(by_doc.pop().unwrap_or_default()).collect();
        pending.sort_by_key(|&(tid, _)| tid);
        for (segment, scores) in view
            .meta
            .segments
            .iter()
            .zip(&mut by_doc)
            .filter(|(segment, _)| segment.dead_entries > 0)
        {
            let dead = segment.dead_docs(entries.pages)?;
            dead.within(0..segment.entries()).for_each(|doc| scores[doc as usize] = f64::NAN);
        }
        Ok(Self {
            places: vec![0; by_doc.len()],
            view,
            by_doc,
            pending,
            block: None,
            on_page: Vec::new(),
        })
    }

    /// The page that it last looked at.
    #[inline]
    pub fn block(&self) -> Option<u32> {
        self.block
    }

    /// The score of the live entry with this offset on that page, if there is one.
    #[inline]
    pub fn at(&self, offset: u16) -> Option<f64> {
        self.on_page.get(usize::from(offset)).copied().filter(|score| !score.is_nan())
    }

    pub fn turn_to(&mut self, pages: &dyn Pages, block: u32) -> Result<()> {
        if self.block.take().is_none_or(|last| last >= block) {
            self.places.fill(0);
        }
        let (first, on_page) = (Tid::new(block, 0), &mut self.on_page);
        on_page.clear();
        let mut note = |tid: Tid, score: f64| {
            let offset = usize::from(tid.offset());
            if offset >= on_page.len() {
                on_page.resize(offset + 64, f64::NAN);
            }
            // A dead entry may have the TID of a live one.
            on_page[offset] = on_page[offset].max(score);
        };
        for ((segment, scores), place) in
            self.view.meta.segments.iter().zip(&self.by_doc).zip(&mut self.places)
        {
            let range = segment.documents.range;
            if (range.first_block..=range.last_block).contains(&block) {
                let mut tids = segment.tids(pages);
                *place = tids.seek(*place, first)?;
                while let Some((tid, doc)) =
                    tids.nth(*place)?.filter(|(tid, _)| tid.block() == block)
                {
                    note(tid, scores[doc as usize]);
                    *place += 1;
                }
            }
        }
        let pending = &self.pending[self.pending.partition_point(|&(tid, _)| tid < first)..];
        pending
            .iter()
            .take_while(|(tid, _)| tid.block() == block)
            .for_each(|&(tid, score)| note(tid, score));
        self.block = Some(block);
        Ok(())
    }
}
