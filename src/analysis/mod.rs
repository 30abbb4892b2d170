//! Text to terms.

mod accented;
mod analyzer;
mod boundaries;
mod canonical;
mod chars;
mod dictionary;
mod fold;
mod grams;
mod lexicon;
mod lists;
mod masks;
mod mend;
mod phrases;
mod settings;
mod splitter;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use analyzer::{Analyzer, Placed, Token};
pub use canonical::stand_ins;
pub use lists::stopwords;
pub use phrases::is_dictionary_script;
pub use settings::{AnalyzerSettings, digest};

use crate::interrupt;
use crate::terms::Term;

/// Rises whenever some text gives other terms than before. Models and indexes record it.
pub const REVISION: u16 = 1;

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
