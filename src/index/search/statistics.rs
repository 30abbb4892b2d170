//! Exact statistics: a view's figures, less the entries that a snapshot cannot see.

use std::rc::Rc;

use super::hidden::{Hidden, Mask};
use super::matching::Match;
use super::scope::Scope;
use super::values::Entries;
use super::view::{Found, totals_of};
use crate::index::segment::documents::Tally;
use crate::index::segment::keys;
use crate::index::storage::bits::Bitmap;
use crate::index::{NULL_LENGTH, Result, ensure};
use crate::interrupt;
use crate::model::{Frequencies, Totals};
use crate::query::search::Search;

pub(super) const UNSOUND: &str = "the totals disagree with the postings";

/// The entries of a view that are neither dead nor hidden, perhaps only within a scope.
pub struct Visible<'a> {
    pub entries: Entries<'a>,
    /// By segment.
    masks: Vec<&'a mut Mask>,
    /// For each pending entry, whether it is one.
    pending: Vec<bool>,
    /// All of them, if there is a scope.
    scope: Option<Scope>,
    totals: Totals,
}

impl<'a> Visible<'a> {
    pub fn new(entries: Entries<'a>, hidden: &'a mut Hidden) -> Result<Self> {
        let Entries { pages, view, .. } = entries;
        let pending: Vec<_> =
            view.pending.entries.iter().map(|entry| !hidden.contains(entry.tid)).collect();
        let (masks, mut tally) =
            (hidden.masks(pages, &view.meta.segments)?, view.tally(|nth| pending[nth]));
        masks.iter().for_each(|mask| tally.add(mask.correction));
        Ok(Self { entries, masks, pending, scope: None, totals: totals_of(tally) })
    }

    /// Those of a scope's entries that are among these.
    pub fn among(&mut self, mut scope: Scope) -> Result<Scope> {
        for (part, docs) in scope.0.iter_mut().enumerate() {
            if let Some(segment) = self.entries.segment(part) {
                self.masks[part].remove_from(self.entries.pages, segment, docs)?;
            } else {
                let hidden = (0..)
                    .zip(&self.pending)
                    .filter(|&(doc, &is_visible)| !is_visible && docs.contains(doc));
                hidden
                    .map(|(doc, _)| doc)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|doc| docs.toggle(doc));
            }
        }
        self.scope.iter().for_each(|own| scope.intersect(own));
        Ok(scope)
    }

    /// Leaves only the entries of `scope`.
    pub fn narrow(&mut self, scope: Scope) -> Result<()> {
        let (scope, mut tally) = (self.among(scope)?, Tally::default());
        let Entries { pages, view, .. } = self.entries;
        let (pending, segments) = scope.0.split_last().expect("a scope has a pending part");
        for (nth, docs) in segments.iter().enumerate() {
            let mut start = 0;
            for run in &view.lengths(pages, nth)?.0 {
                tally.count(
                    run.length,
                    docs.count_within(std::mem::replace(&mut start, run.end)..run.end).into(),
                );
            }
        }
        for ((entry, is_visible), doc) in
            view.pending.entries.iter().zip(&mut self.pending).zip(0..)
        {
            *is_visible = pending.contains(doc);
            tally.count(entry.length, (*is_visible).into());
        }
        (self.scope, self.totals) = (Some(scope), totals_of(tally));
        Ok(())
    }

    /// All of them, if they have been narrowed.
    pub fn scope(&self) -> Option<&Scope> {
        self.scope.as_ref()
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// The docs of a segment that are not among these, unless none of those is a document.
    pub(super) fn left_out(&mut self, nth: usize) -> Result<Option<Bitmap>> {
        let segment = &self.entries.view.meta.segments[nth];
        match &self.scope {
            Some(scope) => Ok(Some(scope.0[nth].clone().inverted(segment.entries()))),
            None => Ok(self.masks[nth].docs(self.entries.pages, segment)?.cloned()),
        }
    }

    pub fn frequencies(&mut self, terms: &[&[u8]]) -> Result<Frequencies> {
        let Entries { pages, view, .. } = self.entries;
        let (terms, totals) = (view.find(pages, terms)?, self.totals);
        let visible = |found: &Rc<Found>| {
            found.pending.iter().filter(|&&(nth, _)| self.pending[nth]).count() as u64
        };
        let mut doc_freqs: Vec<u64> = terms.iter().map(visible).collect();
        for (nth, segment) in view.meta.segments.iter().enumerate() {
            for (doc_freq, found) in doc_freqs.iter_mut().zip(&terms) {
                let Some(list) = found.lists[nth] else { continue };
                *doc_freq += u64::from(match &self.scope {
                    Some(scope) => segment.postings(pages, list)?.overlap(&scope.0[nth])?,
                    None => self.masks[nth].doc_freq(pages, segment, list)?,
                });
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
        Ok(self.among(self.entries.with_terms(terms, Match::All)?)?.count())
    }

    /// How many match `search`, NULLs aside.
    pub fn count_matches(&mut self, search: &Search) -> Result<u64> {
        let (entries, mut count) = (self.entries, 0);
        let scope = self.among(entries.with_search(search, None)?)?;
        for part in entries.parts() {
            let is_document =
                |&doc: &u32| entries.view.pending.entries[doc as usize].length != NULL_LENGTH;
            count += match entries.segment(part) {
                Some(_) => scope.0[part]
                    .count_within(
                        0..entries.view.lengths(entries.pages, part)?.below(NULL_LENGTH.into()),
                    )
                    .into(),
                None => scope.docs(part, 0).filter(is_document).count() as u64,
            };
        }
        Ok(count)
    }

    /// Whether the `nth` pending entry is one of these.
    pub(super) fn has_pending(&self, nth: usize) -> bool {
        self.pending[nth]
    }

    /// The sum of every term's df. The format must hold a model.
    pub fn postings(&mut self) -> Result<u64> {
        let mut sum = 0;
        for (nth, segment) in self.entries.view.meta.segments.iter().enumerate() {
            let left_out = self.left_out(nth)?.unwrap_or_default();
            let mut column = segment.distinct_terms(self.entries.pages)?;
            for doc in (0..segment.entries()).filter(|&doc| !left_out.contains(doc)) {
                sum += u64::from(column.of(doc)?);
            }
        }
        self.each_pending(None, |key, _| sum += u64::from(keys::is_term(key)))?;
        Ok(sum)
    }

    /// Gives each key of each pending entry, with its count. With a `term`, it may leave out the
    /// entries that lack it.
    pub(super) fn each_pending(
        &self,
        term: Option<&[u8]>,
        mut visit: impl FnMut(&'a [u8], u64),
    ) -> Result<()> {
        let (pending, mut cells) = (&*self.entries.view.pending, Vec::new());
        let entries: Vec<_> = match term.filter(|term| !term.is_empty()) {
            Some(term) => pending.candidates(term).collect(),
            None => (0..pending.entries.len()).collect(),
        };
        for nth in entries.into_iter().filter(|&nth| self.pending[nth]) {
            interrupt::check();
            cells.clear();
            for cell in pending.cells(&pending.entries[nth]) {
                cells.push(cell.map(|cell| (cell.key.bytes(), u64::from(cell.count)))?);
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
