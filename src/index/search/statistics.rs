//! Exact statistics: a view's figures, less the entries that a snapshot cannot see.

use std::rc::Rc;

use super::hidden::{Hidden, Mask};
use super::matching::intersection;
use super::view::{Found, View, lists_in, totals_of};
use crate::index::segment::spelling;
use crate::index::storage::store::Pages;
use crate::index::{Result, ensure};
use crate::interrupt;
use crate::model::{Frequencies, Totals};

pub(super) const UNSOUND: &str = "the totals disagree with the postings";

/// The entries of a view that are neither dead nor hidden.
pub struct Visible<'a> {
    pub(super) pages: &'a dyn Pages,
    pub(super) view: &'a View,
    /// By segment.
    pub(super) masks: Vec<&'a mut Mask>,
    /// For each pending entry, whether it is one.
    pub(super) pending: Vec<bool>,
}

impl<'a> Visible<'a> {
    pub fn new(pages: &'a dyn Pages, view: &'a View, hidden: &'a mut Hidden) -> Result<Self> {
        let pending =
            view.pending.entries.iter().map(|entry| !hidden.contains(entry.tid)).collect();
        Ok(Self { pages, view, masks: hidden.masks(pages, &view.meta.segments)?, pending })
    }

    pub fn totals(&self) -> Totals {
        let mut tally = self.view.tally(|nth| self.pending[nth]);
        self.masks.iter().for_each(|mask| tally.add(mask.correction));
        totals_of(tally)
    }

    pub fn frequencies(&mut self, terms: &[&[u8]]) -> Result<Frequencies> {
        let (terms, totals) = (self.view.find(self.pages, terms)?, self.totals());
        let visible = |found: &Rc<Found>| {
            found.pending.iter().filter(|&&(nth, _)| self.pending[nth]).count() as u64
        };
        let mut doc_freqs: Vec<u64> = terms.iter().map(visible).collect();
        for (nth, segment) in self.view.meta.segments.iter().enumerate() {
            for (doc_freq, found) in doc_freqs.iter_mut().zip(&terms) {
                if let Some(list) = found.lists[nth] {
                    *doc_freq += u64::from(self.masks[nth].doc_freq(self.pages, segment, list)?);
                }
            }
        }
        ensure(doc_freqs.iter().all(|&df| df <= totals.docs.min(totals.length)), UNSOUND)?;
        Ok(Frequencies { totals, doc_freqs })
    }

    /// How many have all of `terms`, which are distinct. With no terms none has.
    pub fn count_with_all(&mut self, terms: &[&[u8]]) -> Result<u64> {
        if terms.len() < 2 {
            return Ok(self.frequencies(terms)?.doc_freqs.pop().unwrap_or(0));
        }
        let (pages, terms) = (self.pages, self.view.find(self.pages, terms)?);
        let pending = self.view.terms_held(&terms).into_iter().zip(&self.pending);
        let mut count =
            pending.filter(|&(held, &is_visible)| is_visible && held == terms.len()).count();
        for (nth, segment) in self.view.meta.segments.iter().enumerate() {
            let lists = lists_in(nth, &terms);
            if lists.len() == terms.len() {
                let masked = self.masks[nth].docs(pages, segment)?;
                let is_visible = |&doc: &u32| masked.is_none_or(|masked| !masked.contains(doc));
                count += intersection(pages, segment, &lists)?.iter().filter(is_visible).count();
            }
        }
        Ok(count as u64)
    }

    /// The sum of every term's df. The format must hold a model.
    pub fn postings(&mut self) -> Result<u64> {
        let mut sum = 0;
        for (segment, mask) in self.view.meta.segments.iter().zip(&mut self.masks) {
            let masked = mask.docs(self.pages, segment)?;
            let mut column = segment.distinct_terms(self.pages)?;
            for doc in 0..segment.entries() {
                if masked.is_none_or(|masked| !masked.contains(doc)) {
                    sum += u64::from(column.of(doc)?);
                }
            }
        }
        self.each_pending(None, |key, _| sum += u64::from(!spelling::is_key(key)))?;
        Ok(sum)
    }

    /// Gives each key of each pending entry, with its count. With a `term`, it may leave out the
    /// entries that lack it.
    pub(super) fn each_pending(
        &self,
        term: Option<&[u8]>,
        mut visit: impl FnMut(&'a [u8], u64),
    ) -> Result<()> {
        let (pending, mut cells) = (&*self.view.pending, Vec::new());
        let entries: Vec<_> = match term.filter(|term| !term.is_empty()) {
            Some(term) => pending.candidates(term).collect(),
            None => (0..pending.entries.len()).collect(),
        };
        for nth in entries.into_iter().filter(|&nth| self.pending[nth]) {
            interrupt::check();
            cells.clear();
            for cell in pending.cells(&pending.entries[nth]) {
                cells.push(cell.map(|(key, count)| (key.bytes(), u64::from(count)))?);
            }
            if cells.iter().any(|&(_, count)| count == u64::from(u8::MAX)) {
                cells.sort_unstable();
            }
            for same in cells.chunk_by(|a, b| a.0 == b.0) {
                visit(same[0].0, same.iter().map(|cell| cell.1).sum());
            }
        }
        Ok(())
    }
}
