//! The terms that a user asks about, and how often a document has each.

use allocator_api2::alloc::Allocator;
use memchr::memmem::Finder;

use super::Counts;
use crate::analysis::{Analyzer, Document};
use crate::budget::Footprint;
use crate::model::Counter;
use crate::terms::{Term, TermTable};

/// Up to this many terms are first looked for as substrings, which rules out most documents.
const MOST_TO_SEARCH: usize = 8;
const FEW: usize = 3;
/// The table of a longer query outgrows the processor's cache, so terms are looked up in batches.
const MANY: usize = 2048;

/// Distinct terms, in order of first appearance.
pub struct Query {
    /// How often each term was given.
    terms: TermTable<u32>,
    finders: Option<Vec<Finder<'static>>>,
    /// The terms, packed, if they are few and short; otherwise empty.
    few: Vec<u128>,
}

impl Query {
    /// The terms of `text` under an analyzer, or else `text` as one term.
    pub fn new(analyzer: Option<&Analyzer>, text: &str) -> Self {
        analyzer.map_or_else(|| Self::of_terms([text]), |analyzer| Self::analyze(analyzer, text))
    }

    /// The terms of `text`.
    pub fn analyze(analyzer: &Analyzer, text: &str) -> Self {
        let mut terms = TermTable::default();
        analyzer.terms(text, |term| *terms.entry(term) += 1);
        let finders = terms.iter().map(|(term, _)| Finder::new(&*term).into_owned());
        let keys =
            (terms.len() <= FEW).then(|| terms.iter().map(|(term, _)| term.packed()).collect());
        let few = keys.flatten().unwrap_or_default();
        Self { few, finders: (terms.len() <= MOST_TO_SEARCH).then(|| finders.collect()), terms }
    }

    /// Terms as they are written.
    pub fn of_terms<'a>(given: impl IntoIterator<Item = &'a str>) -> Self {
        let mut terms = TermTable::default();
        given.into_iter().for_each(|term| *terms.entry(term.into()) += 1);
        Self { terms, finders: None, few: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn terms(&self) -> impl Iterator<Item = Term<'_>> {
        self.terms.iter().map(|(term, _)| term)
    }

    /// The bytes of each term.
    pub fn keys(&self) -> Vec<&[u8]> {
        self.terms().map(Term::bytes).collect()
    }

    /// How often the query gives its term number `term`.
    pub fn repeats(&self, term: usize) -> u32 {
        *self.terms.value(term as u32)
    }

    /// The number of `term` in the query.
    #[inline]
    pub fn position(&self, term: Term) -> Option<usize> {
        self.terms.id(term).map(|id| id as usize)
    }

    /// Sets `counts` to each term's occurrences in `doc`, and returns the document's length.
    pub fn count(&self, doc: Document, counts: &mut Vec<u32>) -> u32 {
        Counts::fill(counts, |counts| self.tally(doc, counts, true))
    }

    /// [`Self::count`], at a cost that does not follow the query's length. The document's length may
    /// be 0 where every count is.
    pub fn count_matches(&self, doc: Document, counts: &mut Counts) -> u32 {
        self.tally(doc, counts, false)
    }

    /// Has `counter` count the length of `doc`, but of its terms only the query's.
    #[inline]
    pub fn count_into(
        &self,
        counter: &mut Counter<impl Allocator + Clone>,
        doc: Document,
        counts: &mut Counts,
    ) {
        let length = self.tally(doc, counts, true);
        let found = counts.found().map(|(term, count)| (self.terms.term(term as u32), count));
        counter.add_counts(length, found);
    }

    /// Whether the query has terms and `doc` has them all.
    pub fn is_in(&self, doc: Document, counts: &mut Counts) -> bool {
        self.count_matches(doc, counts) > 0
            && !self.is_empty()
            && counts.found().len() == self.len()
    }

    #[inline]
    pub(super) fn tally(&self, doc: Document, counts: &mut Counts, needs_length: bool) -> u32 {
        counts.reset(self.len());
        match *self.few.as_slice() {
            [a] => self.compare([a], doc, counts, needs_length),
            [a, b] => self.compare([a, b], doc, counts, needs_length),
            [a, b, c] => self.compare([a, b, c], doc, counts, needs_length),
            _ if self.len() > MANY => {
                let length = self.read(doc, needs_length, |term| counts.enqueue(term, &self.terms));
                counts.catch_up(&self.terms);
                length
            }
            _ => self.read(doc, needs_length, |term| {
                if let Some(position) = self.position(term) {
                    counts.add(position, 1);
                }
            }),
        }
    }

    /// Comparing with each of a few terms needs no branch.
    #[inline]
    fn compare<const N: usize>(
        &self,
        keys: [u128; N],
        doc: Document,
        counts: &mut Counts,
        needs_length: bool,
    ) -> u32 {
        let mut few = [0u32; N];
        let length = self.read(
            doc,
            needs_length,
            #[inline(always)]
            |term| {
                let packed = term.packed().unwrap_or(u128::MAX);
                few.iter_mut()
                    .zip(keys)
                    .for_each(|(count, key)| *count += u32::from(key == packed));
            },
        );
        few.into_iter().enumerate().for_each(|(term, count)| counts.add(term, count));
        length
    }

    /// Gives `sink` the terms of `doc` that may be the query's, and returns the length.
    #[inline(always)]
    fn read(&self, doc: Document, needs_length: bool, mut sink: impl FnMut(Term)) -> u32 {
        let mut length = 0u64;
        let sink = |term: Term| {
            length += 1;
            sink(term);
        };
        let left_out = match doc {
            Document::Text(analyzer, text) => {
                analyzer.terms_near(text, self.finders.as_deref(), needs_length, sink)
            }
            Document::Terms(_) => {
                doc.terms(sink);
                0
            }
        };
        u32::try_from(length + u64::from(left_out)).unwrap_or(u32::MAX)
    }
}

impl Footprint for Query {
    #[inline]
    fn bytes(&self) -> usize {
        self.terms.memory() + self.finders.bytes()
    }
}
