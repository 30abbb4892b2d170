//! What scoring and mining ask of a corpus, whether a model or an index answers.

use super::format::{Entry, Totals};
use crate::error::Result;
use crate::interrupt;

/// What a corpus knows of a term. All zeros if it has never seen it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Found {
    /// The term's number in byte order, from 1, or [`Found::UNNUMBERED`].
    pub feature: u32,
    pub df: u64,
}

impl Found {
    /// The feature of each term of a source that does not number them.
    pub const UNNUMBERED: u32 = u32::MAX;
}

/// All that scoring some terms needs, under a weighting without a norm.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frequencies {
    pub totals: Totals,
    /// One for each term.
    pub doc_freqs: Vec<u64>,
}

pub trait Statistics {
    fn totals(&self) -> Totals;

    /// How many terms there are, if they are numbered. An index would have to read them all to tell.
    fn term_count(&self) -> Option<u32>;

    /// Gives `with` a term's feature and its entry, unless the term has never been seen.
    fn with_entry<T>(&self, term: &[u8], with: impl FnOnce(u32, Entry) -> T) -> Result<Option<T>>;

    /// The sum of every term's df.
    fn postings(&self) -> Result<u64>;

    fn find(&self, term: &[u8]) -> Result<Found> {
        Ok(self
            .with_entry(term, |feature, entry| Found { feature, df: entry.df })?
            .unwrap_or_default())
    }

    /// [`Self::find`] for each of `terms`, which an index does sooner together.
    fn find_all(&self, terms: &[&[u8]]) -> Result<Vec<Found>> {
        let find = |(step, term): (usize, &&[u8])| {
            interrupt::check_every(step);
            self.find(term)
        };
        terms.iter().enumerate().map(find).collect()
    }

    fn frequencies(&self, terms: &[&[u8]]) -> Result<Frequencies> {
        let doc_freqs = self.find_all(terms)?.into_iter().map(|found| found.df).collect();
        Ok(Frequencies { totals: self.totals(), doc_freqs })
    }
}
