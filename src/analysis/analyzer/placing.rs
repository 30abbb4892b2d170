//! A document's words with their places, a stretch at a time, so that memory does not follow its size.
//!
//! A stretch is cut anywhere, which may spoil the words near its end. So it yields only those before
//! a word that stands apart from the one before it, far enough from the end that no listed phrase
//! could reach there. The next stretch starts with that word.

use std::ops::Range;

use super::{Analyzer, Scratch};
use crate::analysis::splitter::Splitter;
use crate::analysis::{PIECE, range};
use crate::interrupt;
use crate::terms::Term;

/// More bytes than the rules for word boundaries look ahead.
const LOOKAHEAD: usize = 64;
/// Unit tests take short stretches, to cut often.
const STRETCH: usize = if cfg!(test) { 100 } else { PIECE };

pub enum Placed<'a> {
    /// The bytes of the next word, which may be one that is dropped.
    Word(Range<usize>),
    /// A term that comes from one word, after that word's number.
    Term(usize, Term<'a>),
}

impl Analyzer {
    /// Gives `sink` some of the words of `doc` from byte `start` on, and then their terms. The first
    /// has the number `first_word`. Returns where to go on, which is `doc.len()` at the end.
    pub fn placed_words(
        &self,
        doc: &str,
        start: usize,
        first_word: usize,
        mut sink: impl FnMut(Placed),
    ) -> usize {
        self.with_scratch(|scratch| {
            let (stretch, length) = self.split_stretch(&doc[start..], scratch);
            let Scratch { folded, words, memo, grams, .. } = scratch;
            for (step, &span) in words.iter().enumerate() {
                interrupt::check_every(step);
                let place = folded.place(stretch, range(span));
                sink(Placed::Word(start + place.start..start + place.end));
            }
            let mut keeps = self.accented_stops.keeps(stretch, folded, self.folding);
            self.walk_parts(folded, words, memo, grams, |number, token| {
                if token.words == 1 && (self.accented_stops.is_empty() || keeps(&words[number])) {
                    sink(Placed::Term(first_word + number, token.term));
                }
            });
            start + length
        })
    }

    /// Leaves the first words of `text` in `scratch`. Returns the stretch that was folded, and how
    /// many of its bytes are done with.
    fn split_stretch<'a>(&self, text: &'a str, scratch: &mut Scratch) -> (&'a str, usize) {
        // A pattern may look behind its match, so no place is safe to start from.
        let is_divisible = !matches!(self.splitter, Splitter::Pattern(_));
        let mut size = if is_divisible { STRETCH } else { text.len() };
        loop {
            interrupt::check();
            let stretch = &text[..text.floor_char_boundary(size)];
            scratch.folded.set(stretch, self.folding);
            self.split(scratch);
            if stretch.len() == text.len() {
                return (stretch, text.len());
            }
            let Scratch { folded, words, .. } = &mut *scratch;
            let sure = folded.text().len().saturating_sub(LOOKAHEAD + self.phrases.longest);
            let place = |word: usize| folded.place(stretch, range(words[word]));
            let stands_apart = |&word: &usize| {
                (words[word - 1][1] as usize..=sure).contains(&(words[word][0] as usize - 1))
                    && place(word - 1).end < place(word).start
            };
            if let Some(next) = (1..words.len()).rev().find(stands_apart) {
                let length = place(next).start;
                words.truncate(next);
                return (stretch, length);
            }
            size *= 4;
        }
    }
}
