//! A query's scores for entries that are not met in its order: all of them, by doc or by TID.

use std::rc::Rc;

use super::counts::Counts;
use super::matching::Match;
use super::maxscore::{Key, Part, Search, Term};
use super::scope::{Filter, Scope};
use super::values::Entries;
use super::view::View;
use crate::index::storage::store::Pages;
use crate::index::{Result, Tid};
use crate::query::Scorer;
use crate::query::search::Weighed;

/// What it takes to score an index's entries.
pub enum Ranker {
    Terms(Terms),
    Search(Rc<Weighed>),
}

pub struct Terms {
    scorer: Scorer,
    /// The terms that weigh something, and their places in the scorer.
    terms: Vec<Vec<u8>>,
    places: Vec<usize>,
    /// By those: whether only the entries that have it are wanted.
    required: Vec<bool>,
}

impl Terms {
    /// Whether a filter on `terms` passes no entry that scores 0, and whether it is needless.
    fn take_over(&mut self, terms: &[Vec<u8>], mode: Match) -> (bool, bool) {
        let places: foldhash::HashMap<_, _> = self.terms.iter().zip(0..).collect();
        let shared: Vec<usize> =
            terms.iter().filter_map(|term| places.get(term).copied()).collect();
        let are_all_shared = shared.len() == terms.len();
        if mode == Match::Any {
            return (are_all_shared, are_all_shared && shared.len() == self.terms.len());
        }
        shared.iter().for_each(|&at| self.required[at] = true);
        (are_all_shared || !shared.is_empty(), are_all_shared && !shared.is_empty())
    }
}

impl Ranker {
    /// `terms` are the scorer's.
    pub fn new(terms: &[&[u8]], scorer: Scorer) -> Self {
        let places: Vec<usize> = (0..terms.len()).filter(|&at| scorer.weighs(at)).collect();
        let terms = places.iter().map(|&at| terms[at].to_vec()).collect();
        Self::Terms(Terms { terms, required: vec![false; places.len()], places, scorer })
    }

    /// For a ranking: drops those of `filters` that every entry that it scores above 0 passes, and
    /// returns whether one that scores 0 can pass them all.
    pub fn take_over(&mut self, filters: &mut Vec<Filter>) -> bool {
        let mut zeros = true;
        filters.retain(|filter| {
            let (rules_out_zeros, is_implied) = match (&mut *self, filter) {
                (Self::Terms(own), Filter::Terms(terms, mode)) => own.take_over(terms, *mode),
                (Self::Search(weighed), Filter::Search(search, enough))
                    if Rc::ptr_eq(search, &weighed.search) =>
                {
                    let weighty = weighed.weighty();
                    let always_scores = !weighty.contains(&false) && !search.may_match_nothing();
                    let is_same =
                        enough.as_ref().map_or(always_scores, |enough| *enough == weighty);
                    (is_same, is_same)
                }
                _ => (false, false),
            };
            zeros &= !rules_out_zeros;
            !is_implied
        });
        zeros
    }

    /// No score is higher than this one's.
    pub(super) fn scorer(&self) -> &Scorer {
        match self {
            Self::Terms(terms) => &terms.scorer,
            Self::Search(weighed) => &weighed.scorer,
        }
    }

    /// The entries that score above 0. It requires no term.
    pub(super) fn matches(&self, entries: Entries) -> Result<Scope> {
        match self {
            Self::Terms(own) => entries.with_terms(&own.terms, Match::Any),
            Self::Search(weighed) => entries.with_search(&weighed.search, Some(&weighed.weighty())),
        }
    }

    /// Has `search` add the best entries of the `nth` segment to `keys`.
    pub(super) fn rank(
        &self,
        entries: Entries,
        (nth, part): (usize, Part),
        search: &mut Search,
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        let own = match self {
            Self::Terms(own) => own,
            Self::Search(weighed) => {
                return entries.rank_by_search(weighed, (nth, part), search, keys);
            }
        };
        let mut terms = Vec::with_capacity(own.terms.len());
        let found = entries.view.find(entries.pages, &own.terms)?;
        for ((found, &at), &is_required) in found.iter().zip(&own.places).zip(&own.required) {
            match found.lists[nth] {
                Some(list) => {
                    let postings =
                        Counts::Stored(part.segment.postings(entries.pages, list)?.into());
                    terms.push(Term::new(at, postings, is_required.then_some(at)));
                }
                None if is_required => return Ok(()),
                None => {}
            }
        }
        let required = || own.places.iter().zip(&own.required).filter(|it| *it.1);
        let mut score = |_, counts: &[u32], length| {
            let is_wanted = required().all(|(&at, _)| counts[at] > 0);
            Ok(if is_wanted { own.scorer.score(counts, length) } else { 0.0 })
        };
        search.run(entries.pages, part, terms, &mut score, keys)
    }

    /// The score of each doc of a part. The terms add up in the scorer's order, so it has those bits.
    pub(super) fn scores(&self, entries: Entries, part: usize) -> Result<Vec<f64>> {
        let (Entries { pages, view, .. }, own) = match self {
            Self::Terms(own) => (entries, own),
            Self::Search(weighed) => return entries.search_scores(weighed, part),
        };
        let (terms, mut scores) =
            (view.find(pages, &own.terms)?, vec![0.0; entries.size(part) as usize]);
        for (&at, found) in own.places.iter().zip(&terms) {
            let Some(segment) = entries.segment(part) else {
                for &(nth, count) in &found.pending {
                    scores[nth] +=
                        own.scorer.term_score(at, count, view.pending.entries[nth].length);
                }
                continue;
            };
            let Some(list) = found.lists[part] else { continue };
            let (runs, mut run) = (&view.lengths(pages, part)?.0, 0);
            segment.postings(pages, list)?.for_each(0, u32::MAX, |doc, count| {
                while runs[run].end <= doc {
                    run += 1;
                }
                scores[doc as usize] += own.scorer.term_score(at, count, runs[run].length);
            })?;
        }
        // Only a ranking requires terms, and it asks only for the pending part.
        let required: Vec<_> =
            terms.iter().zip(&own.required).filter(|it| *it.1).map(|it| it.0.clone()).collect();
        if !required.is_empty() {
            let lacking = scores
                .iter_mut()
                .zip(view.terms_held(&required))
                .filter(|it| it.1 < required.len());
            lacking.for_each(|(score, _)| *score = 0.0);
        }
        Ok(scores)
    }

    /// The score of each doc of each part.
    pub fn all_scores(&self, entries: Entries) -> Result<Vec<Vec<f64>>> {
        entries.parts().map(|part| self.scores(entries, part)).collect()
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
