//! The model of an index's visible entries, with the bytes that counting their rows would give.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use allocator_api2::alloc::Allocator;

use super::statistics::{UNSOUND, Visible};
use crate::index::segment::dictionary::List;
use crate::index::segment::keys;
use crate::index::segment::postings::Postings;
use crate::index::segment::union::Union;
use crate::index::storage::bits::Bitmap;
use crate::index::{Result, ensure};
use crate::model::{self, Totals};
use crate::{error, interrupt};

/// Looking for one doc in a list costs about as much as passing this many postings.
const PROBE_COST: usize = 128;

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub df: u64,
    pub occurrences: u64,
}

impl Counts {
    #[inline]
    fn add(&mut self, df: u64, occurrences: u64) {
        self.df += df;
        self.occurrences = self.occurrences.saturating_add(occurrences);
    }
}

/// A segment with docs that do not count.
pub(super) struct Masked<'a> {
    postings: Postings<'a>,
    docs: Bitmap,
    /// The first of them: all, if they are so few that any list is worth searching for each.
    listed: Vec<u32>,
}

impl Masked<'_> {
    /// Takes the postings of those docs out of `counts`.
    pub fn subtract(&mut self, list: List, counts: &mut Counts) -> Result<()> {
        let mut masked = Counts::default();
        self.postings.open(list)?;
        if self.listed.len() * PROBE_COST < list.df as usize {
            for &doc in &self.listed {
                let count = self.postings.count(doc)?;
                masked.add((count > 0).into(), count.into());
            }
        } else {
            self.postings.for_each(0, u32::MAX, |doc, count| {
                let is_masked = u64::from(self.docs.contains(doc));
                masked.add(is_masked, is_masked * u64::from(count));
            })?;
        }
        counts.df = counts.df.saturating_sub(masked.df);
        counts.occurrences = counts.occurrences.wrapping_sub(masked.occurrences);
        Ok(())
    }
}

/// Gathers each term's spellings, which follow it, and writes the term when they end.
struct Gatherer<A: Allocator> {
    writer: model::Writer<A>,
    totals: Totals,
    term: Vec<u8>,
    counts: Counts,
    /// Where each spelling ends in `letters`, and its occurrences.
    spellings: Vec<(usize, u64)>,
    letters: Vec<u8>,
    /// Whether the model has had room for all so far.
    outcome: error::Result<()>,
}

impl<A: Allocator> Gatherer<A> {
    #[inline]
    fn push(&mut self, key: &[u8], counts: Counts) -> Result<()> {
        let is_sound = counts.df <= self.totals.docs
            && (counts.df..=self.totals.length).contains(&counts.occurrences);
        ensure(is_sound, UNSOUND)?;
        if let Some(spelling) = keys::spelling_of(&self.term, key) {
            self.letters.extend_from_slice(spelling);
            self.spellings.push((self.letters.len(), counts.occurrences));
        } else {
            self.end_term();
            key.clone_into(&mut self.term);
            self.counts = counts;
        }
        Ok(())
    }

    #[inline]
    fn end_term(&mut self) {
        let mut start = 0;
        let spellings = self
            .spellings
            .drain(..)
            .map(|(end, count)| (&self.letters[std::mem::replace(&mut start, end)..end], count));
        let Counts { df, occurrences } = self.counts;
        if df > 0 && self.outcome.is_ok() {
            self.outcome = self.writer.push(&self.term[..], df, occurrences, spellings);
        } else {
            drop(spellings);
        }
        self.letters.clear();
    }
}

impl<'a> Visible<'a> {
    /// The `nth` segment, if some of its docs do not count.
    pub(super) fn masked(&mut self, nth: usize) -> Result<Option<Masked<'a>>> {
        let (pages, segment) = (self.entries.pages, &self.entries.view.meta.segments[nth]);
        Ok(self.left_out(nth)?.map(|docs| Masked {
            postings: segment.cursor(pages),
            listed: docs.iter().take(1 + segment.entries() as usize / PROBE_COST).collect(),
            docs,
        }))
    }

    /// The model, of every term or `only` of one, unless it is too large for a value. The format
    /// must hold a model, and `spec` be that of the analyzer.
    pub fn model<A: Allocator>(
        &mut self,
        spec: &str,
        only: Option<&[u8]>,
        memory: A,
    ) -> Result<error::Result<allocator_api2::vec::Vec<u8, A>>> {
        let totals = self.totals();
        let (writer, (term, counts, spellings, letters)) =
            (model::Writer::new(spec, totals, memory), Default::default());
        let mut gatherer =
            Gatherer { writer, totals, term, counts, spellings, letters, outcome: Ok(()) };
        self.each_key(only, |key, counts| gatherer.push(key, counts))?;
        gatherer.end_term();
        Ok(gatherer.outcome.and_then(|()| gatherer.writer.finish()))
    }

    /// The `top` terms in the most entries, in that order, with their feature numbers.
    pub fn commonest(&mut self, top: usize) -> Result<Vec<(u32, Vec<u8>)>> {
        let (mut best, mut feature, mut least_df) = (BinaryHeap::new(), 0_u32, 0);
        self.each_key(None, |key, Counts { df, .. }| {
            let is_term = keys::is_term(key);
            feature = feature.saturating_add(is_term.into());
            if df > least_df && is_term {
                best.push((Reverse(df), feature, key.to_vec()));
                if best.len() > top {
                    least_df = best.pop().map_or(0, |(Reverse(df), ..)| df);
                }
            }
            Ok(())
        })?;
        Ok(best.into_sorted_vec().into_iter().map(|(_, feature, term)| (feature, term)).collect())
    }

    /// Gives each key that some entry has, in byte order: all, or `only` a term and its spellings.
    #[inline]
    fn each_key(
        &mut self,
        only: Option<&[u8]>,
        mut visit: impl FnMut(&[u8], Counts) -> Result<()>,
    ) -> Result<()> {
        let is_wanted = |key: &[u8]| match only {
            Some(term) => key == term || keys::spelling_of(term, key).is_some(),
            None => keys::is_in_model(key),
        };
        let mut cells = Vec::new();
        self.each_pending(only, |key, count| cells.extend(is_wanted(key).then_some((key, count))))?;
        cells.sort_unstable();
        let sum = |same: &[(_, u64)]| Counts {
            df: same.len() as u64,
            occurrences: same.iter().map(|cell| cell.1).sum(),
        };
        let mut pending =
            cells.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, sum(same))).peekable();

        let (pages, segments) = (self.entries.pages, &self.entries.view.meta.segments);
        let mut masked: Vec<_> =
            (0..segments.len()).map(|nth| self.masked(nth)).collect::<Result<_>>()?;
        let mut terms = Union::new(pages, segments, only.unwrap_or_default())?;
        for step in 0.. {
            interrupt::check_every(step);
            if !terms.advance()? || !is_wanted(terms.term()) {
                break;
            }
            let key = terms.term();
            while let Some((earlier, counts)) = pending.next_if(|(other, _)| other.iter().lt(key)) {
                visit(earlier, counts)?;
            }
            let mut counts = pending.next_if(|(other, _)| *other == key).unwrap_or_default().1;
            for (nth, list) in terms.lists() {
                counts.add(list.df.into(), list.occurrences);
                if let Some(masked) = &mut masked[nth] {
                    masked.subtract(list, &mut counts)?;
                }
            }
            if counts.df > 0 {
                visit(key, counts)?;
            }
        }
        pending.try_for_each(|(key, counts)| visit(key, counts))
    }
}
