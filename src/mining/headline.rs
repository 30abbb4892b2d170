//! The passage of a document that best matches a query, with the matches marked.

use std::ops::Range;

use super::are_unspaced;
use crate::analysis::{Analyzer, Query};
use crate::error::{Error, Result};
use crate::interrupt;

/// What fits in a PostgreSQL value.
const MAX_BYTES: usize = (1 << 30) - 8;

pub struct Markup<'a> {
    /// Go around each match, as they are.
    pub start: &'a str,
    pub stop: &'a str,
    /// Whether the document's text is escaped for HTML.
    pub escape: bool,
}

/// A word of the document that has one of the query's terms.
#[derive(Clone, Copy)]
struct Match {
    word: u32,
    term: u32,
    /// The term's length. With no corpus at hand, a longer term is the best guess at a rarer one.
    weight: u32,
}

/// Buffers that are reused from row to row.
#[derive(Default)]
pub struct Headlines {
    /// Where every word is, stop words too.
    words: Vec<Range<u32>>,
    matches: Vec<Match>,
    counts: Vec<u32>,
    text: String,
}

impl Headlines {
    /// At most `max_words` words of `doc`, which must be at least 1. With no match, its opening.
    pub fn make(
        &mut self,
        analyzer: &Analyzer,
        query: &Query,
        doc: &str,
        max_words: usize,
        markup: &Markup,
    ) -> Result<&str> {
        self.words.clear();
        self.matches.clear();
        analyzer.placed_words(
            doc,
            |place| self.words.push(place.start as u32..place.end as u32),
            |word, term| {
                let found = query.position(term).map(|position| position as u32);
                let (word, weight) = (word as u32, term.len() as u32);
                self.matches.extend(found.map(|term| Match { word, term, weight }));
            },
        );
        let matched = self.best_matches(query, max_words);
        let words = self.surround(doc, matched, max_words);
        self.write(doc, words, markup)?;
        Ok(&self.text)
    }

    /// The words from the first to the last match of the earliest best window. The best has the most
    /// distinct terms, then the longest ones, then the most matches.
    fn best_matches(&mut self, query: &Query, max_words: usize) -> Range<usize> {
        self.counts.clear();
        self.counts.resize(query.len(), 0);
        let (mut best, mut best_words) = ((0, 0, 0), 0..0);
        let (mut first, mut terms, mut weight) = (0, 0, 0u64);
        for (last, entering) in self.matches.iter().enumerate() {
            interrupt::check_every(last);
            let count = &mut self.counts[entering.term as usize];
            *count += 1;
            if *count == 1 {
                (terms, weight) = (terms + 1, weight + u64::from(entering.weight));
            }
            while (entering.word - self.matches[first].word) as usize >= max_words {
                let leaving = self.matches[first];
                let count = &mut self.counts[leaving.term as usize];
                *count -= 1;
                if *count == 0 {
                    (terms, weight) = (terms - 1, weight - u64::from(leaving.weight));
                }
                first += 1;
            }
            if (terms, weight, last - first) > best {
                best = (terms, weight, last - first);
                best_words = self.matches[first].word as usize..entering.word as usize + 1;
            }
        }
        best_words
    }

    /// Widens `matched` to `max_words` words, from the start of a sentence if one is in reach.
    fn surround(&self, doc: &str, matched: Range<usize>, max_words: usize) -> Range<usize> {
        if self.words.len() <= max_words {
            return 0..self.words.len();
        }
        let spare = max_words - matched.len();
        // Leaves a quarter of the spare words to follow the last match.
        let earliest = matched.start.saturating_sub(spare - spare / 4);
        let sentence =
            (earliest..=matched.start).rev().find(|&word| self.opens_sentence(doc, word));
        let start = sentence.unwrap_or_else(|| {
            matched.start.saturating_sub(spare / 2).min(self.words.len() - max_words)
        });
        start..self.words.len().min(start + max_words)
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
        let start = word.checked_sub(1).map_or(0, |before| self.words[before].end as usize);
        // Two words can come from one character, as from "½".
        start..self.words.get(word).map_or(doc.len(), |word| word.start as usize).max(start)
    }

    /// The bytes of `words`, with the punctuation that clings to either end.
    fn passage(&self, doc: &str, words: &Range<usize>) -> Range<usize> {
        let (before, after) = (self.gap(doc, words.start), self.gap(doc, words.end));
        let start = match words.start {
            0 => doc.len() - doc.trim_start().len(),
            first => {
                let clinging =
                    doc[before].rsplit_once(char::is_whitespace).map_or(0, |(_, rest)| rest.len());
                self.words[first].start as usize - clinging
            }
        };
        let end = match words.end == self.words.len() {
            true => doc.trim_end().len(),
            false => after.start + doc[after].find(char::is_whitespace).unwrap_or(0),
        };
        start..end.max(start)
    }

    fn write(&mut self, doc: &str, words: Range<usize>, markup: &Markup) -> Result<()> {
        let passage = self.passage(doc, &words);
        let shown = self.matches.iter().filter(|found| words.contains(&(found.word as usize)));
        let mut places = shown.map(|found| self.words[found.word as usize].clone()).peekable();
        let (text, mut done) = (&mut self.text, passage.start);
        text.clear();
        let mut add = |part: &str, escape: bool| push(text, part, escape);
        while let Some(mut place) = places.next() {
            // Matches that touch, as in Thai, share a mark.
            while let Some(next) = places.next_if(|next| next.start <= place.end) {
                place.end = next.end;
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

fn push(text: &mut String, mut part: &str, escape: bool) -> Result<()> {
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
