//! A view: the entries at one moment. It owns a copy of the metapage and of the pending records,
//! and holds no lock or pin, so any later read may find a page reused and report [`Error::Stale`].

use std::rc::Rc;

use super::documents::Tally;
use super::meta::Meta;
use super::pending::Pending;
use super::store::Pages;
use super::{Error, Result};
use crate::interrupt;

#[derive(Clone)]
pub struct View {
    pub(super) meta: Rc<Meta>,
    pub(super) pending: Rc<Pending>,
}

/// Views of equal version have the same entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    build_id: u64,
    sequence: u64,
    pending_size: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statistics {
    /// The documents that are not NULL.
    pub docs: u64,
    pub total_length: u64,
    /// One for each term asked about.
    pub doc_freqs: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Info {
    pub segments: u64,
    /// The live entries, NULLs included.
    pub entries: u64,
    pub docs: u64,
    pub total_length: u64,
    pub dead_entries: u64,
    pub pending_entries: u64,
    pub pending_bytes: u64,
    /// Whether a merge is paused between steps.
    pub merging: bool,
    pub used_pages: u64,
    /// Pages held for a flush, merge or vacuum that is under way or was interrupted.
    pub reserved_pages: u64,
}

impl View {
    pub fn take(pages: &dyn Pages) -> Result<Self> {
        loop {
            let meta = Meta::read(pages)?;
            match Pending::read(pages, &meta.pending) {
                Err(Error::Stale) => interrupt::check(),
                pending => {
                    return Ok(Self {
                        meta: meta.into(),
                        pending: pending?.into(),
                    });
                }
            }
        }
    }

    pub fn build_id(&self) -> u64 {
        self.meta.build_id
    }

    /// See [`epoch`](super::epoch).
    pub fn epoch(&self) -> u64 {
        self.meta.epoch
    }

    pub fn version(&self) -> Version {
        let Meta {
            build_id, sequence, ..
        } = *self.meta;
        Version {
            build_id,
            sequence,
            pending_size: self.pending.size(),
        }
    }

    pub fn info(&self) -> Info {
        let Self { meta, pending } = self;
        let sum =
            |figure: fn(&_) -> u32| meta.segments.iter().map(figure).map(u64::from).sum::<u64>();
        let tally = self.tally(|_| true);
        let published: u64 = meta.published().map(|blob| blob.pages()).sum();
        let used_pages = 1 + published + meta.pending.len() as u64;
        let owned: u64 = meta
            .owned()
            .iter()
            .map(|extent| u64::from(extent.pages))
            .sum();
        Info {
            segments: meta.segments.len() as u64,
            entries: sum(|segment| segment.live_entries()) + pending.entries.len() as u64,
            docs: tally.docs,
            total_length: tally.length,
            dead_entries: sum(|segment| segment.dead_entries),
            pending_entries: pending.entries.len() as u64,
            pending_bytes: pending.size() as u64,
            merging: meta.merge.is_some(),
            used_pages,
            reserved_pages: owned - used_pages,
        }
    }

    /// The segments' live entries, and the pending ones that `counts` accepts by their place.
    pub(super) fn tally(&self, counts: impl Fn(usize) -> bool) -> Tally {
        let mut tally = Tally::default();
        self.meta
            .segments
            .iter()
            .for_each(|segment| tally.add(segment.tally));
        for (nth, entry) in self.pending.entries.iter().enumerate() {
            tally.count(entry.length, counts(nth).into());
        }
        tally
    }

    /// Rough statistics, from the segments' dictionaries alone where they hold most entries.
    pub fn estimate(&self, pages: &dyn Pages, terms: &[&[u8]]) -> Result<Statistics> {
        let tally = self.tally(|_| true);
        let mut found = vec![0.0; terms.len()];
        let mut segments: Vec<_> = self.meta.segments.iter().collect();
        segments.sort_by_key(|segment| std::cmp::Reverse(segment.tally.docs));
        let mut sampled = 0.0;
        let is_enough = |sampled: f64| sampled >= 0.9 * tally.docs as f64;
        for segment in segments {
            if is_enough(sampled) {
                break;
            }
            let live = f64::from(segment.live_entries()) / f64::from(segment.entries());
            let mut dictionary = segment.terms(pages);
            for (found, term) in found.iter_mut().zip(terms) {
                *found += dictionary
                    .find(term)?
                    .map_or(0.0, |list| f64::from(list.df) * live);
            }
            sampled += segment.tally.docs as f64;
        }
        if !is_enough(sampled) {
            for (found, term) in found.iter_mut().zip(terms) {
                *found += self.pending.postings(term)?.len() as f64;
            }
            sampled = tally.docs as f64;
        }
        let scale = tally.docs as f64 / sampled.max(1.0);
        let doc_freqs = found
            .iter()
            .map(|df| ((df * scale).round() as u64).min(tally.docs))
            .collect();
        Ok(Statistics {
            docs: tally.docs,
            total_length: tally.length,
            doc_freqs,
        })
    }
}
