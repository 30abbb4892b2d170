//! The passage of a document that best matches a query, with the matches marked.

use std::ops::Range;

use itertools::Itertools;

use super::are_unspaced;
use crate::analysis::{Analyzer, Placed};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::query::Query;
use crate::query::search::{Reading, Search};

/// What fits in a PostgreSQL value.
const MAX_BYTES: usize = (1 << 30) - 8;

pub struct Markup<'a> {
    /// Go around each match, as they are.
    pub start: &'a str,
    pub stop: &'a str,
    /// Whether the document's text is escaped for HTML.
    pub escape: bool,
}

#[derive(Clone, Copy)]
pub enum Sought<'a> {
    Terms(&'a Query),
    Search(&'a Search),
}

/// A word of the document that has one of the query's terms.
#[derive(Clone, Copy)]
struct Match {
    word: u32,
    term: u32,
    /// The term's length. With no corpus at hand, a longer term is the best guess at a rarer one.
    weight: u32,
    /// Whether its mark goes on to the next word.
    goes_on: bool,
}

/// The last matches, as many as lie within `max_words` words.
#[derive(Default)]
struct Window {
    /// In `Headlines::matches`.
    matches: Range<usize>,
    /// How many distinct terms they have, and the sum of those terms' weights.
    terms: u32,
    weight: u64,
}

/// The earliest best window so far. The best has the most distinct terms, then the longest ones,
/// then the most matches.
#[derive(Default)]
struct Best {
    merit: (u32, u64, usize),
    /// From its first match to its last.
    words: Range<usize>,
    is_written: bool,
}

/// Buffers that are reused from row to row. They hold only the part of the document that was read
/// last, and the best passage so far.
#[derive(Default)]
pub struct Headlines {
    /// Where each word is, stop words too, after the first `forgotten`.
    words: Vec<Range<u32>>,
    forgotten: usize,
    matches: Vec<Match>,
    window: Window,
    /// The window's matches of each term.
    counts: Vec<u32>,
    best: Best,
    text: String,
}

impl Headlines {
    /// At most `max_words` words of `doc`, which must be at least 1. With no match, its opening.
    pub fn make(
        &mut self,
        analyzer: &Analyzer,
        sought: Sought,
        doc: &str,
        max_words: usize,
        markup: &Markup,
    ) -> Result<&str> {
        let (analyzer, doc) = analyzer.visible(doc);
        let doc = &*doc;
        // A search's marks are found first, and its n-grams as any query's terms are.
        let (query, mut marks, slots) = match sought {
            Sought::Terms(query) => (query, Vec::new().into_iter().peekable(), 0),
            Sought::Search(search) => (
                &search.grams,
                marks_of(search, analyzer, doc).into_iter().peekable(),
                search.slots.len(),
            ),
        };
        let takes_terms = slots == 0 || !analyzer.keeps_words_whole();
        self.words.clear();
        self.matches.clear();
        self.counts.clear();
        self.counts.resize(slots + query.len(), 0);
        (self.forgotten, self.window, self.best) = Default::default();
        let max_words = max_words.min(u32::MAX as usize);
        // A passage reaches this far to both sides of its first match, with a word to spare.
        let reach = max_words + 1;
        let mut rest = 0;
        loop {
            let known = self.matches.len();
            rest = analyzer.placed_words(doc, rest, self.word_count(), |placed| match placed {
                Placed::Word(place) => self.words.push(place.start as u32..place.end as u32),
                Placed::Term(word, term) => {
                    let found =
                        query.position(term).filter(|_| takes_terms).map(|at| (slots + at) as u32);
                    let (word, weight) = (word as u32, term.len() as u32);
                    self.matches.extend(found.map(|term| Match {
                        word,
                        term,
                        weight,
                        goes_on: false,
                    }));
                }
            });
            let read = self.word_count();
            self.matches.extend(marks.peeking_take_while(|mark| (mark.word as usize) < read));
            self.matches[known..].sort_by_key(|found| found.word);
            self.slide_window(max_words);
            let is_last = rest == doc.len();
            if !is_last && self.words.len() < 4 * reach {
                continue;
            }
            let is_settled = is_last || self.best.words.start + reach <= self.word_count();
            if is_settled && !std::mem::replace(&mut self.best.is_written, true) {
                let words = self.surround(doc, self.best.words.clone(), max_words);
                self.write(doc, words, markup)?;
            }
            if is_last {
                return Ok(&self.text);
            }
            self.forget_before(self.word_count() - 2 * reach);
        }
    }

    /// The words read so far.
    fn word_count(&self) -> usize {
        self.forgotten + self.words.len()
    }

    fn place(&self, word: usize) -> Range<usize> {
        let place = &self.words[word - self.forgotten];
        place.start as usize..place.end as usize
    }

    /// Moves the window over the new matches, and notes the best place for it.
    fn slide_window(&mut self, max_words: usize) {
        for last in self.window.matches.end..self.matches.len() {
            interrupt::check_every(last);
            let entering = self.matches[last];
            let count = &mut self.counts[entering.term as usize];
            *count += 1;
            if *count == 1 {
                self.window.terms += 1;
                self.window.weight += u64::from(entering.weight);
            }
            self.window.matches.end += 1;
            let end = entering.word as usize + 1;
            self.start_window_at(end.saturating_sub(max_words));
            let Window { matches, terms, weight } = &self.window;
            let merit = (*terms, *weight, matches.len());
            if merit > self.best.merit {
                let words = self.matches[matches.start].word as usize..end;
                self.best = Best { merit, words, is_written: false };
            }
        }
    }

    /// Takes the matches before word number `word` out of the window.
    fn start_window_at(&mut self, word: usize) {
        let matches = self.matches[self.window.matches.clone()].iter();
        for leaving in matches.take_while(|found| (found.word as usize) < word) {
            let count = &mut self.counts[leaving.term as usize];
            *count -= 1;
            if *count == 0 {
                self.window.terms -= 1;
                self.window.weight -= u64::from(leaving.weight);
            }
            self.window.matches.start += 1;
        }
    }

    fn forget_before(&mut self, word: usize) {
        self.start_window_at(word);
        self.words.drain(..word - self.forgotten);
        self.forgotten = word;
        let old = self.matches.partition_point(|found| (found.word as usize) < word);
        self.matches.drain(..old);
        self.window.matches = self.window.matches.start - old..self.matches.len();
    }

    /// Widens `matched` to `max_words` words, from the start of a sentence if one is in reach.
    fn surround(&self, doc: &str, matched: Range<usize>, max_words: usize) -> Range<usize> {
        if self.word_count() <= max_words {
            return 0..self.word_count();
        }
        let spare = max_words - matched.len();
        // Leaves a quarter of the spare words to follow the last match.
        let earliest = matched.start.saturating_sub(spare - spare / 4);
        let sentence =
            (earliest..=matched.start).rev().find(|&word| self.opens_sentence(doc, word));
        let start = sentence.unwrap_or_else(|| {
            matched.start.saturating_sub(spare / 2).min(self.word_count() - max_words)
        });
        start..self.word_count().min(start + max_words)
    }

    fn opens_sentence(&self, doc: &str, word: usize) -> bool {
        if word == 0 {
            return true;
        }
        let gap = self.gap(doc, word);
        let (before, between, after) = (&doc[..gap.start], &doc[gap.clone()], &doc[gap.end..]);
        let has_stop = between.contains(['.', '!', '?']) || between.matches('\n').count() > 1;
        between.contains(['。', '！', '？'])
            || between.contains(char::is_whitespace) && (has_stop || are_unspaced(before, after))
    }

    /// What lies before word number `word`, which may be one past the last.
    fn gap(&self, doc: &str, word: usize) -> Range<usize> {
        let start = word.checked_sub(1).map_or(0, |before| self.place(before).end);
        // Two words can come from one character, as from "½".
        let end = if word < self.word_count() { self.place(word).start } else { doc.len() };
        start..end.max(start)
    }

    /// The bytes of `words`, with the punctuation that clings to either end.
    fn passage(&self, doc: &str, words: &Range<usize>) -> Range<usize> {
        let (before, after) = (self.gap(doc, words.start), self.gap(doc, words.end));
        let start = match words.start {
            0 => doc.len() - doc.trim_start().len(),
            first => {
                let clinging =
                    doc[before].rsplit_once(char::is_whitespace).map_or(0, |(_, rest)| rest.len());
                self.place(first).start - clinging
            }
        };
        let end = match words.end == self.word_count() {
            true => doc.trim_end().len(),
            false => after.start + doc[after].find(char::is_whitespace).unwrap_or(0),
        };
        start..end.max(start)
    }

    fn write(&mut self, doc: &str, words: Range<usize>, markup: &Markup) -> Result<()> {
        let passage = self.passage(doc, &words);
        let shown = self.matches.iter().filter(|found| words.contains(&(found.word as usize)));
        let place =
            |found: &Match| (self.words[found.word as usize - self.forgotten].clone(), *found);
        let mut places = shown.map(place).peekable();
        let (text, mut done) = (&mut self.text, passage.start);
        text.clear();
        let mut add = |part: &str, escape: bool| push(text, part, escape);
        while let Some((mut place, first)) = places.next() {
            // The words of a phrase share a mark, and so do matches that touch, as in Thai.
            let mut last_word = first.word + u32::from(first.goes_on);
            while let Some((next, found)) =
                places.next_if(|(next, found)| next.start <= place.end || found.word <= last_word)
            {
                place.end = place.end.max(next.end);
                last_word = last_word.max(found.word + u32::from(found.goes_on));
            }
            let [start, end] =
                [place.start, place.end].map(|at| (at as usize).clamp(done, passage.end));
            add(&doc[done..start], markup.escape)?;
            add(markup.start, false)?;
            add(&doc[start..end], markup.escape)?;
            add(markup.stop, false)?;
            done = end;
        }
        add(&doc[done..passage.end], markup.escape)
    }
}

fn marks_of(search: &Search, analyzer: &Analyzer, doc: &str) -> Vec<Match> {
    let mut reading = Reading::default();
    reading.read(search, analyzer, doc);
    let marks = reading.marks(search).into_iter().map(|mark| {
        let weight = search.slots[mark.slot as usize].term.as_ref().map_or(1, String::len) as u32;
        Match { word: mark.position - 1, term: mark.slot, weight, goes_on: mark.goes_on }
    });
    marks.collect()
}

fn push(text: &mut String, mut part: &str, escape: bool) -> Result<()> {
    // Most text has nothing to escape, and a loop with no early exit finds that out in vectors.
    let escape = escape && part.bytes().fold(false, |found, byte| found | entity(byte).is_some());
    loop {
        interrupt::check();
        let special = escape
            .then(|| part.bytes().enumerate().find_map(|(at, byte)| Some((at, entity(byte)?))));
        let (end, entity) = special.flatten().unwrap_or((part.len(), ""));
        if text.len() + end + entity.len() > MAX_BYTES {
            return Err(Error::too_large("headline", "1 GB"));
        }
        text.extend([&part[..end], entity]);
        match part.get(end + 1..) {
            Some(rest) => part = rest,
            None => return Ok(()),
        }
    }
}

#[inline]
fn entity(byte: u8) -> Option<&'static str> {
    match byte {
        b'&' => Some("&amp;"),
        b'<' => Some("&lt;"),
        b'>' => Some("&gt;"),
        b'"' => Some("&quot;"),
        b'\'' => Some("&#39;"),
        _ => None,
    }
}
