//! Counting under an analyzer that stems, which also counts each spelling of a term.

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;

use super::{Counter, Tally};
use crate::analysis::Analyzer;
use crate::terms::{Copied, Queue, Term, TermTable};

/// Opens a key that joins a term and a spelling. UTF-8 never has this byte.
const JOINER: u8 = 0xff;
/// The term of a stop word.
const DROPPED: u32 = u32::MAX;
/// With a word's id, stands for its term until it has been stemmed.
const UNSTEMMED: u32 = 1 << 31;
/// Stemming is quicker many words at a time, so this many occurrences wait for it.
const BACKLOG: usize = 16 * 1024;
/// While one of the backlog is counted, the one this much further on is being fetched.
const AHEAD: usize = 64;

pub struct Spelling {
    pub count: u64,
    pub term: u32,
}

/// The spelling that a key of a counter's `spellings` stands for.
pub fn spelling_of(key: &[u8]) -> &[u8] {
    if key.first() == Some(&JOINER) { &key[5..] } else { key }
}

impl<A: Allocator + Clone> Counter<A> {
    /// Moves the words in the queue to the backlog.
    pub(super) fn count_words(&mut self, analyzer: &Analyzer) {
        let Self { queue, spellings, backlog, .. } = self;
        let (mut ids, mut end) = (spellings.len() as u32.., backlog.len());
        if end == 0 {
            self.unstemmed = ids.start;
        }
        backlog.resize(end + queue.len(), (0, 0));
        let new = |_: Term| Spelling { count: 0, term: UNSTEMMED | ids.next().unwrap_or(0) };
        let slots = &mut backlog[..];
        queue.drain(spellings, new, |_, spelling, stamp| {
            spelling.count += 1;
            // Every other word is a stop word, so a branch here would be a guess.
            slots[end] = (spelling.term, stamp);
            end += usize::from(spelling.term != DROPPED);
        });
        backlog.truncate(end);
        if end >= BACKLOG {
            self.clear_backlog(analyzer);
        }
    }

    pub(super) fn clear_backlog(&mut self, analyzer: &Analyzer) {
        let (remember, first) = (self.is_small(), self.unstemmed);
        let Self { queue, terms, spellings, totals, backlog, .. } = self;
        let ids = first..spellings.len() as u32;
        ids.clone().for_each(|id| spellings.value_mut(id).term = DROPPED);
        let words = ids.map(|id| spellings.term(id));
        analyzer.terms_of(words, remember, |number, term| queue.push(term, first + number as u32));
        queue.drain(terms, |_| Tally::default(), |term, _, id| spellings.value_mut(id).term = term);
        totals.length += backlog.len() as u64;
        for (at, &(mut term, stamp)) in backlog.iter().enumerate() {
            if let Some(ahead) = backlog.get(at + AHEAD) {
                terms.prefetch_value(ahead.0);
            }
            if term & UNSTEMMED != 0 {
                term = spellings.value(term & !UNSTEMMED).term;
                if term == DROPPED {
                    totals.length -= 1;
                    continue;
                }
            }
            terms.value_mut(term).see(stamp);
        }
        backlog.clear();
    }

    pub(super) fn add_stemmed_ngrams(&mut self, analyzer: &Analyzer, text: &str) {
        let (mut queue, mut long, mut joined) = (Queue::default(), Vec::new(), Joined::default());
        let mut drain = |queue: &mut Queue<Copied>, long: &mut Vec<u8>| {
            self.totals.length += queue.len() as u64;
            queue.drain(
                &mut self.terms,
                |_| Tally::default(),
                |id, tally, spelling| {
                    tally.see(self.stamp);
                    if !spelling.is_empty() {
                        joined.push(id, &spelling.term(long), 1);
                    }
                },
            );
            joined.drain(&mut self.spellings);
            long.clear();
        };
        analyzer.spelled_terms(text, |term, spelling| {
            let spelling = if *spelling == *term {
                Copied::default()
            } else {
                Copied::new(spelling, &mut long)
            };
            queue.push(term, spelling);
            if queue.is_full() {
                drain(&mut queue, &mut long);
            }
        });
        drain(&mut queue, &mut long);
    }
}

/// Spellings that wait to be counted, each under [`JOINER`] and its term.
#[derive(Default)]
pub struct Joined {
    queue: Queue<(u32, u64)>,
    key: std::vec::Vec<u8>,
}

impl Joined {
    pub fn push(&mut self, term: u32, spelling: &[u8], count: u64) {
        self.key.clear();
        self.key.push(JOINER);
        self.key.extend_from_slice(&term.to_le_bytes());
        self.key.extend_from_slice(spelling);
        self.queue.push(Term::new(&self.key), (term, count));
    }

    pub fn drain<A: Allocator + Clone>(&mut self, spellings: &mut TermTable<Spelling, A>) {
        let new = |_: Term| Spelling { count: 0, term: DROPPED };
        self.queue.drain(spellings, new, |_, spelling, (term, count)| {
            *spelling = Spelling { count: spelling.count + count, term };
        });
    }
}
