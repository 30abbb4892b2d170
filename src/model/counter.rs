//! Counts documents, and other models, into a model.

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;

use super::algebra::{add, refuse_pruned};
use super::{ARRAY_SPEC, Model, Totals, Writer, common_spec};
use crate::analysis::{Analyzer, Document, Query};
use crate::error::{Error, Result};
use crate::terms::{Term, TermTable};

const STAMP_BITS: u32 = 24;
const STAMP_MASK: u64 = (1 << STAMP_BITS) - 1;
const MAX_DOCS: u64 = u64::MAX >> STAMP_BITS;
/// Opens a key that joins a term and a spelling. UTF-8 never has this byte.
const JOINER: u8 = 0xff;
/// Stands for every stop word, and is never written.
const DROPPED: &[u8] = &[0xff];
/// Below this many words a counter may be one of many groups, which share a memo of stems.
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
    fn see(&mut self, stamp: u64) {
        let is_new = self.df_and_stamp & STAMP_MASK != stamp;
        self.df_and_stamp =
            (self.df_and_stamp & !STAMP_MASK | stamp) + (u64::from(is_new) << STAMP_BITS);
        self.count += 1;
    }
}

#[derive(Default)]
struct Spelling {
    count: u64,
    term: u32,
}

pub struct Counter<A: Allocator + Clone> {
    spec: Vec<u8, A>,
    /// Of what is in the tables.
    totals: Totals,
    stamp: u64,
    terms: TermTable<Tally, A>,
    /// Keyed by a word, which leads to its term without stemming it again; or by [`JOINER`], term id
    /// and spelling.
    spellings: TermTable<Spelling, A>,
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
            terms: TermTable::new_in(memory.clone()),
            spellings: TermTable::new_in(memory.clone()),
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
        self.totals.docs += 1;
        if self.stamp == STAMP_MASK {
            self.stamp = 0;
            self.terms
                .values_mut()
                .for_each(|tally| tally.df_and_stamp &= !STAMP_MASK);
        }
        self.stamp += 1;
        match doc {
            Document::Text(analyzer, text) if analyzer.stems() => self.add_stemmed(analyzer, text),
            _ => {
                let (stamp, mut length) = (self.stamp, 0);
                let mut batch = self.terms.batch(move |_, tally, _| tally.see(stamp));
                doc.terms(
                    #[inline(always)]
                    |term| {
                        batch.push(term);
                        length += 1;
                    },
                );
                batch.flush();
                self.totals.length += length;
            }
        }
    }

    /// Counts a document's length, but of its terms only those in `query`.
    #[inline]
    pub fn add_only(&mut self, query: &Query, doc: Document, counts: &mut std::vec::Vec<u32>) {
        self.totals.docs += 1;
        self.totals.length += u64::from(query.count(doc, counts));
        for (term, &count) in query.terms().zip(&*counts).filter(|&(_, &count)| count > 0) {
            self.terms.entry(term).add(1, count.into());
        }
    }

    fn add_stemmed(&mut self, analyzer: &Analyzer, text: &str) {
        let (terms, spellings, stamp) = (&mut self.terms, &mut self.spellings, self.stamp);
        let mut length = 0;
        if analyzer.is_word_by_word() {
            let remember = spellings.len() < SMALL;
            // Stop words are tallied too, under a term of their own: a branch would cost more.
            let dropped = terms.intern(Term::new(DROPPED), Tally::default);
            let before = terms.value(dropped).count;
            let mut batch = spellings.batch(
                #[inline(always)]
                |_, spelling, new| {
                    if let Some(word) = new {
                        let intern = |term: Term| terms.intern(term, Tally::default);
                        spelling.term = analyzer.term_of(word, remember, intern).unwrap_or(dropped);
                    }
                    spelling.count += 1;
                    terms.value_mut(spelling.term).see(stamp);
                },
            );
            analyzer.words(
                text,
                #[inline(always)]
                |word| {
                    batch.push(word);
                    length += 1;
                },
            );
            batch.flush();
            length -= terms.value(dropped).count - before;
        } else {
            let mut key = std::vec::Vec::new();
            analyzer.spelled_terms(text, |term, spelling| {
                let id = terms.intern(term, Tally::default);
                terms.value_mut(id).see(stamp);
                length += 1;
                if *spelling != *term {
                    add_spelling(spellings, &mut key, id, &spelling, 1);
                }
            });
        }
        self.totals.length += length;
    }

    pub fn add_model(&mut self, model: &Model) -> Result<()> {
        refuse_pruned(model, "merge")?;
        self.expect_spec(model.spec())?;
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
        let mut key = std::vec::Vec::new();
        for entry in model.entries() {
            let id = self
                .terms
                .intern(Term::inside(model.bytes(), entry.term), Tally::default);
            self.terms.value_mut(id).add(entry.df, entry.count);
            for (spelling, count) in entry.spellings() {
                add_spelling(&mut self.spellings, &mut key, id, spelling, count);
            }
        }
    }

    /// The model of everything so far. Counting can go on afterwards.
    pub fn finish<B: Allocator + Clone>(&self, memory: B) -> Result<Vec<u8, B>> {
        if self.totals.docs > MAX_DOCS {
            return Err(Error::too_large(
                "aggregate",
                "2^40 documents in one process",
            ));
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

    fn write_tables<B: Allocator + Clone>(&self, memory: B) -> Result<Vec<u8, B>> {
        // The spellings of each term as a linked list: `first` by term, `next` by spelling.
        let lists = if self.spellings.is_empty() {
            0
        } else {
            self.terms.len()
        };
        let mut first = allocator_api2::vec![in memory.clone(); None; lists];
        let mut next = Vec::with_capacity_in(self.spellings.len(), memory.clone());
        for (id, (_, spelling)) in (0u32..).zip(self.spellings.iter()) {
            next.push(first[spelling.term as usize].replace(id));
        }
        let mut spellings = std::vec::Vec::new();
        let mut writer = Writer::new(self.spec(), self.totals, memory);
        for id in self.terms.sorted_ids() {
            let (term, tally) = (self.terms.term(id).bytes(), self.terms.value(id));
            if term == DROPPED {
                continue;
            }
            let head = first.get(id as usize).copied().flatten();
            let list = std::iter::successors(head, |&id| next[id as usize]).map(|id| {
                let key = self.spellings.term(id).bytes();
                let spelling = if key.first() == Some(&JOINER) {
                    &key[5..]
                } else {
                    key
                };
                (spelling, self.spellings.value(id).count)
            });
            spellings.extend(list.filter(|&(spelling, _)| spelling != term));
            spellings.sort_unstable();
            writer.push(
                term,
                tally.df_and_stamp >> STAMP_BITS,
                tally.count,
                spellings.drain(..),
            )?;
        }
        writer.finish()
    }
}

fn add_spelling<A: Allocator + Clone>(
    spellings: &mut TermTable<Spelling, A>,
    key: &mut std::vec::Vec<u8>,
    term: u32,
    spelling: &[u8],
    count: u64,
) {
    key.clear();
    key.push(JOINER);
    key.extend_from_slice(&term.to_le_bytes());
    key.extend_from_slice(spelling);
    let id = spellings.intern(Term::new(key), || Spelling { count: 0, term });
    spellings.value_mut(id).count += count;
}
