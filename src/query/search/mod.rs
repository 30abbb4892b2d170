//! What a person types into a search box.
//!
//! | module | job |
//! |---|---|
//! | `settings` | the value: the typed text, and how to take it |
//! | `syntax` | operators and text |
//! | `patterns`, `inside`, `typos` | which of a document's words a typed word may be |
//! | `compile` | the `tree` of conditions, over *slots* |
//! | `findings`, `reading` | what one document has of all that: the definition, which the index must equal |
//! | `scoring` | idfs, and a document's score |
//! | `spelling` | completions and corrections |
//!
//! A slot is a typed word with all its forms. It has two counts in a document: of the form that was
//! typed, and of the commonest other.

mod compile;
mod findings;
mod inside;
mod patterns;
mod reading;
mod scoring;
mod settings;
mod spelling;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod typos;

use std::rc::Rc;

pub use findings::{Event, Findings, Start};
pub use patterns::{Buffers, LAST, Patterns, Piece, Reach, Step};
pub use reading::{Mark, Reading};
pub use scoring::{Spelled, Vocabulary, Weighed};
pub use settings::SearchSettings;
pub use spelling::{complete, suggest};
pub use tree::{Added, Clause, Facts, Form, Group, Node, Phrase, Role, Slot, Use};

use super::Query;
use crate::analysis::Analyzer;
use crate::budget::Footprint;
use crate::scoring::Weighting;

pub struct Search {
    pub analyzer: Rc<Analyzer>,
    pub weighting: Weighting,
    pub patterns: Patterns,
    /// In the order in which their shares of a score add up.
    pub slots: Vec<Slot>,
    pub phrases: Vec<Phrase>,
    /// The names that it takes for fields, where a document has them.
    pub fields: Vec<String>,
    /// `None` if nothing was typed that a document could have.
    pub root: Option<Node>,
    /// The terms that are not counted word by word: all, under an analyzer of n-grams.
    pub grams: Query,
}

impl Footprint for Search {
    fn bytes(&self) -> usize {
        /// About what a slot or a pattern holds.
        const EACH: usize = 400;
        (self.slots.len() + self.patterns.count()) * EACH + self.grams.bytes()
    }
}
