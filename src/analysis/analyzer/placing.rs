//! A document's words with their places, a stretch at a time, so that memory does not follow its size.
//!
//! A stretch is cut anywhere, which may spoil the words near its end. So it yields only those before
//! a word that stands apart from the one before it, far enough from the end that no listed phrase
//! could reach there. The next stretch starts with that word.

use std::ops::Range;

use super::{Analyzer, Scratch, Texts};
use crate::analysis::splitter::Splitter;
use crate::analysis::{PIECE, is_dictionary_script, is_mere_space, range};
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
        let rest = &doc[start..];
        self.with_placed_text(rest, |text, locate, scratch| {
            // No place in markup is safe to start from, nor any under a pattern, which may look behind.
            let is_divisible =
                std::ptr::eq(text, rest) && !matches!(self.splitter, Splitter::Pattern(_));
            let (stretch, length) = self.split_stretch(text, is_divisible, scratch);
            let Scratch { texts: Texts { folded, .. }, words, kept, memo, grams, .. } = scratch;
            for (step, &span) in words.iter().enumerate() {
                interrupt::check_every(step);
                let place = locate(folded.place(stretch, range(span)));
                sink(Placed::Word(start + place.start..start + place.end));
            }
            self.walk_parts(folded, words, memo, grams, |number, token| {
                if token.words == 1 && (!self.sifts() || kept[number]) {
                    sink(Placed::Term(first_word + number, token.term));
                }
            });
            if is_divisible { start + length } else { doc.len() }
        })
    }

    /// Leaves the first words of `text` in `scratch`. Returns the stretch that was folded, and how
    /// many of its bytes are done with.
    fn split_stretch<'a>(
        &self,
        text: &'a str,
        is_divisible: bool,
        scratch: &mut Scratch,
    ) -> (&'a str, usize) {
        let mut size = if is_divisible { STRETCH } else { text.len() };
        loop {
            interrupt::check();
            let stretch = &text[..text.floor_char_boundary(size)];
            scratch.texts.folded.set(stretch, self.folding);
            self.split(stretch, scratch);
            if stretch.len() == text.len() {
                return (stretch, text.len());
            }
            let Scratch { texts: Texts { folded, .. }, words, .. } = &mut *scratch;
            let sure = folded.text().len().saturating_sub(LOOKAHEAD + self.reach());
            let place = |word: usize| folded.place(stretch, range(words[word]));
            let stands_apart = |&word: &usize| {
                let gap = words[word - 1][1] as usize..words[word][0] as usize;
                gap.start < gap.end
                    && gap.end <= sure + 1
                    && place(word - 1).end < place(word).start
                    && self.may_start_after(
                        &folded.text()[range(words[word - 1])],
                        &folded.text()[gap],
                    )
            };
            if let Some(next) = (1..words.len()).rev().find(stands_apart) {
                let length = place(next).start;
                words.truncate(next);
                return (stretch, length);
            }
            size *= 4;
        }
    }

    /// Whether what follows `word` and `gap` is read the same without them.
    fn may_start_after(&self, word: &str, gap: &str) -> bool {
        // Negations, chains of Vietnamese syllables and chat look across a space.
        let looks_back = self.syllables.is_some() || self.social.is_some() || self.sifts();
        let is_clause_end = !is_mere_space(gap.as_bytes()) || word.ends_with(is_dictionary_script);
        // Without a space, what stands before a word may belong to it, as "#" and "l'" do.
        let is_clear = gap.ends_with(|c: char| !c.is_ascii_graphic());
        !self.folding.style.revised
            || is_clear && (!looks_back || is_clause_end && !self.negated_stops.negates(word))
    }
}
