//! Text to terms.

mod accented;
mod analyzer;
mod boundaries;
mod canonical;
mod chars;
mod dictionary;
mod edits;
pub mod fields;
mod fold;
mod grams;
mod html;
mod languages;
mod lexicon;
mod links;
mod lists;
mod marks;
mod masks;
mod mend;
mod negated;
mod numbers;
mod phrases;
mod pinned;
mod quick;
mod refine;
mod settings;
mod shifts;
mod skeleton;
mod social;
pub mod spec;
mod splitter;
mod syllables;
#[cfg(test)]
mod tests;
mod trie;
#[cfg(test)]
mod writing_tests;

use std::ops::Range;

pub use analyzer::{
    Analyzer, Gap, MOST_PARTS, Place, Placed, Read, Token, Typed, Word, fuse_numbers,
    letter_meets_digit,
};
pub use canonical::{is_invisible, stand_ins};
pub use chars::{is_emoji, is_in_word, is_letter, is_space};
pub use links::links;
pub use lists::{negations, stopwords, thai_particles};
pub use phrases::is_dictionary_script;
pub use settings::{AnalyzerSettings, digest, replacements};
pub use skeleton::{Leniency, is_joiner, skeleton};

use crate::interrupt;
use crate::terms::Term;

/// Rises whenever some text gives other terms than before. Models and indexes record it.
pub const REVISION: u16 = 2;
/// That of release 0.1.0, whose models and indexes go on analysing as they did.
pub const FIRST_REVISION: u16 = 1;

/// A longer term is cut here, except under `sklearn_tokens`.
pub const LONGEST_TERM: usize = 255;

/// A long document is analysed in pieces of about this size, where the analyzer allows.
const PIECE: usize = 32 * 1024;

/// A word's start and end in a folded text.
type Span = [u32; 2];

#[inline]
fn span(range: Range<usize>) -> Span {
    [range.start as u32, range.end as u32]
}

#[inline]
fn range([start, end]: Span) -> Range<usize> {
    start as usize..end as usize
}

/// Whether `gap` is at most white space, and holds no blank line.
#[inline]
fn is_mere_space(gap: &[u8]) -> bool {
    gap.iter().all(is_ascii_space) && (gap.len() < 2 || !has_blank_line(gap))
}

#[inline]
fn is_ascii_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Whether two lines end in the white space `gap`.
fn has_blank_line(gap: &[u8]) -> bool {
    [b'\n', b'\r'].iter().any(|end| gap.iter().filter(|&byte| byte == end).nth(1).is_some())
}

/// What is scored or counted.
#[derive(Clone, Copy)]
pub enum Document<'a> {
    Text(&'a Analyzer, &'a str),
    /// Already cut into terms, which are used as they are.
    Terms(&'a [Term<'a>]),
}

impl Document<'_> {
    /// Gives each term, in order.
    #[inline]
    pub fn terms(self, mut sink: impl FnMut(Term)) {
        match self {
            Self::Text(analyzer, text) => analyzer.terms(text, sink),
            Self::Terms(terms) => {
                for (step, &term) in terms.iter().enumerate() {
                    interrupt::check_every(step);
                    sink(term);
                }
            }
        }
    }
}
