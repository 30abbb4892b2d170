//! Counts documents, and other models, into a model.

mod output;
mod stemming;

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;

use self::stemming::{Joined, Spelling};
use super::algebra::{add, refuse_pruned};
use super::{ARRAY_SPEC, Model, Totals, common_spec};
use crate::analysis::{Analyzer, Document};
use crate::error::{Error, Result};
use crate::terms::{Queue, Term, TermTable};

const STAMP_BITS: u32 = 24;
const STAMP_MASK: u64 = (1 << STAMP_BITS) - 1;
const MAX_DOCS: u64 = u64::MAX >> STAMP_BITS;
const SMALL: usize = 20_000;

#[derive(Default)]
struct Tally {
    count: u64,
    /// The df, above a stamp of the last document that raised it.
    df_and_stamp: u64,
}

impl Tally {
    #[inline]
    fn add(&mut self, df: u64, count: u64) {
        self.df_and_stamp += df << STAMP_BITS;
        self.count += count;
    }

    #[inline(always)]
    fn see(&mut self, stamp: u32) {
        let stamp = u64::from(stamp);
        let is_new = self.df_and_stamp & STAMP_MASK != stamp;
        self.df_and_stamp =
            (self.df_and_stamp & !STAMP_MASK | stamp) + (u64::from(is_new) << STAMP_BITS);
        self.count += 1;
    }
}

pub struct Counter<A: Allocator + Clone> {
    spec: Vec<u8, A>,
    /// Of what is in the tables.
    totals: Totals,
    stamp: u32,
    /// Terms or words, with the stamps of their documents.
    queue: Queue<u32, A>,
    terms: TermTable<Tally, A>,
    /// Keyed by a word, which leads to its term without stemming it again; or by a term and a
    /// spelling, [`Joined`].
    spellings: TermTable<Spelling, A>,
    /// The term and the stamp of each word that `spellings` has counted and `terms` has not.
    backlog: Vec<(u32, u32), A>,
    /// The first of the words that are still to be stemmed.
    unstemmed: u32,
    /// The sum of the models that were large enough to merge in order rather than hash.
    merged: Option<Vec<u8, A>>,
    memory: A,
}

impl<A: Allocator + Clone> Counter<A> {
    pub fn new(memory: A) -> Self {
        Self {
            spec: Vec::new_in(memory.clone()),
            totals: Totals::default(),
            stamp: 0,
            queue: Queue::new_in(memory.clone()),
            terms: TermTable::new_in(memory.clone()),
            spellings: TermTable::new_in(memory.clone()),
            backlog: Vec::new_in(memory.clone()),
            unstemmed: 0,
            merged: None,
            memory,
        }
    }

    fn spec(&self) -> &str {
        str::from_utf8(&self.spec).expect("copied from a str")
    }

    /// Says what made the documents that follow. It must be the same throughout.
    pub fn expect(&mut self, analyzer: Option<&Analyzer>) -> Result<()> {
        self.expect_spec(analyzer.map_or(ARRAY_SPEC, Analyzer::spec))
    }

    fn expect_spec(&mut self, spec: &str) -> Result<()> {
        if self.spec.is_empty() {
            self.spec.extend_from_slice(spec.as_bytes());
        } else if self.spec != spec.as_bytes() {
            common_spec(self.spec(), spec)?;
        }
        Ok(())
    }

    #[inline]
    pub fn add(&mut self, doc: Document) {
        let stemming = match doc {
            Document::Text(analyzer, text) if analyzer.stems() => Some((analyzer, text)),
            _ => None,
        };
        let analyzer = stemming.map(|(analyzer, _)| analyzer);
        if self.stamp == STAMP_MASK as u32 {
            self.catch_up(analyzer);
            self.stamp = 0;
            self.terms.values_mut().for_each(|tally| tally.df_and_stamp &= !STAMP_MASK);
        }
        self.stamp += 1;
        self.totals.docs += 1;
        match stemming {
            None => doc.terms(
                #[inline(always)]
                |term| self.enqueue(term, None),
            ),
            Some((stemmer, text)) if stemmer.is_word_by_word() => {
                stemmer.words(
                    text,
                    #[inline(always)]
                    |word| self.enqueue(word, analyzer),
                );
            }
            Some((stemmer, text)) => self.add_stemmed_ngrams(stemmer, text),
        }
        if self.is_small() {
            self.catch_up(analyzer);
        }
    }

    /// A small counter may be one of many groups. It keeps nothing waiting, and shares the
    /// analyzer's memo of stems.
    fn is_small(&self) -> bool {
        self.terms.len() < SMALL
    }

    #[inline(always)]
    fn enqueue(&mut self, term: Term, stemmer: Option<&Analyzer>) {
        self.queue.push(term, self.stamp);
        if self.queue.is_full() {
            self.drain(stemmer);
        }
    }

    /// Empties the queue, which has terms, or the words of an analyzer that stems.
    fn drain(&mut self, stemmer: Option<&Analyzer>) {
        if let Some(analyzer) = stemmer {
            return self.count_words(analyzer);
        }
        self.totals.length += self.queue.len() as u64;
        self.queue.drain(&mut self.terms, |_| Tally::default(), |_, tally, stamp| tally.see(stamp));
    }

    /// Counts all that waits.
    fn catch_up(&mut self, stemmer: Option<&Analyzer>) {
        self.drain(stemmer);
        if let Some(analyzer) = stemmer.filter(|_| !self.backlog.is_empty()) {
            self.clear_backlog(analyzer);
        }
    }

    /// [`Self::catch_up`], where the analyzer is not at hand. Only a large counter has need of it.
    fn catch_up_alone(&mut self) -> Result<()> {
        if !self.queue.is_empty() || !self.backlog.is_empty() {
            let are_words = !self.spellings.is_empty();
            let stemmer = are_words.then(|| Analyzer::parse(self.spec())).transpose()?;
            self.catch_up(stemmer.as_ref());
        }
        Ok(())
    }

    /// Counts a document of this length, of whose terms only some have been counted.
    #[inline]
    pub fn add_counts<'a>(&mut self, length: u32, counts: impl Iterator<Item = (Term<'a>, u32)>) {
        self.totals.docs += 1;
        self.totals.length += u64::from(length);
        let counts = counts.filter(|&(_, count)| count > 0);
        if self.is_small() || !self.queue.is_empty() {
            return counts.for_each(|(term, count)| self.terms.entry(term).add(1, count.into()));
        }
        // The queue is borrowed for the moment, with counts in place of stamps.
        counts.for_each(|(term, count)| self.queue.push(term, count));
        self.queue.drain(
            &mut self.terms,
            |_| Tally::default(),
            |_, tally, count| tally.add(1, count.into()),
        );
    }

    pub fn add_model(&mut self, model: &Model) -> Result<()> {
        refuse_pruned(model, "merge")?;
        self.expect_spec(model.spec())?;
        self.catch_up_alone()?;
        let Totals { docs, length, .. } = model.totals();
        let merged = self.merged.as_deref().map(Model::open).transpose()?;
        // In order, a merge costs the size of both; so it is for the first few, or the largest.
        let is_large = |sum: &Model| 3 * model.bytes().len() >= 2 * sum.bytes().len();
        let fits = self.totals.docs + docs <= MAX_DOCS && self.totals.length + length < 1 << 62;
        self.merged = Some(match merged {
            None => allocator_api2::SliceExt::to_vec_in(model.bytes(), self.memory.clone()),
            Some(sum) if is_large(&sum) || !fits => add(&sum, model, self.memory.clone())?,
            Some(_) => {
                self.hash_in(model);
                return Ok(());
            }
        });
        Ok(())
    }

    fn hash_in(&mut self, model: &Model) {
        self.totals.docs += model.totals().docs;
        self.totals.length += model.totals().length;
        let mut joined = Joined::default();
        let (mut queue, mut entries) = (Queue::default(), model.entries().peekable());
        while let Some(entry) = entries.next() {
            queue.push(Term::inside(model.bytes(), entry.term), entry);
            if queue.is_full() || entries.peek().is_none() {
                queue.drain(
                    &mut self.terms,
                    |_| Tally::default(),
                    |id, tally, entry| {
                        tally.add(entry.df, entry.count);
                        for (spelling, count) in entry.spellings() {
                            joined.push(id, spelling, count);
                        }
                    },
                );
                joined.drain(&mut self.spellings);
            }
        }
    }

    /// The model of everything so far. Counting can go on afterwards.
    pub fn finish<B: Allocator + Clone>(&mut self, memory: B) -> Result<Vec<u8, B>> {
        self.catch_up_alone()?;
        if self.totals.docs > MAX_DOCS {
            return Err(Error::too_large("aggregate", "2^40 documents in one process"));
        }
        match &self.merged {
            None => self.write_tables(memory),
            Some(merged) if self.totals.docs == 0 => {
                Ok(allocator_api2::SliceExt::to_vec_in(&merged[..], memory))
            }
            Some(merged) => {
                let counted = self.write_tables(memory.clone())?;
                add(&Model::open(merged)?, &Model::open(&counted)?, memory)
            }
        }
    }
}
