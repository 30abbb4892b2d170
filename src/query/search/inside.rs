//! Finds typed letters however a document was cut into words.
//!
//! The letters are a sequence of *units*: graphemes, or in Vietnamese syllables. A word of the document
//! may hold them all, end with the first few, be some of the middle ones, or start with the last few.

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

use super::patterns::{LAST, Piece};
use crate::analysis::is_dictionary_script;

/// Whether `c` is of a script whose words the spaces of a text do not tell.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{1100}'..='\u{11ff}' | '\u{3040}'..='\u{318f}' | '\u{ac00}'..='\u{d7ff}')
        || is_dictionary_script(c)
}

pub struct Inside {
    text: String,
    /// Where each unit starts.
    starts: Vec<usize>,
    is_by_syllable: bool,
    /// Whether the last unit may be only the start of the document's.
    is_prefix: bool,
}

impl Inside {
    pub fn new(text: &str, is_prefix: bool) -> Self {
        let is_by_syllable = !text.contains(is_unspaced);
        let text = if is_by_syllable { text.to_owned() } else { text.replace(' ', "") };
        let mut starts: Vec<_> = match is_by_syllable {
            true => [0].into_iter().chain(text.match_indices(' ').map(|(at, _)| at + 1)).collect(),
            false => text.grapheme_indices(true).map(|(at, _)| at).collect(),
        };
        starts.truncate(LAST.into());
        Self { text, starts, is_by_syllable, is_prefix }
    }

    fn is_boundary(&self, word: &str, at: usize) -> bool {
        at == 0
            || at == word.len()
            || match self.is_by_syllable {
                true => word.as_bytes()[at - 1..=at].contains(&b' '),
                false => GraphemeCursor::new(at, word.len(), true).is_boundary(word, 0) == Ok(true),
            }
    }

    /// Gives `found` each way in which `word` has some of the units, as a variation of `piece`.
    #[inline]
    pub fn find_in(&self, word: &str, piece: Piece, mut found: impl FnMut(Piece)) {
        let (text, bytes) = (self.text.as_bytes(), word.as_bytes());
        let separator = usize::from(self.is_by_syllable);
        let letters_before = |at: usize| word[..at].chars().count().min(0x7fff) as u16;
        let mut align = |unit: usize, at: usize| {
            let (typed, rest) = (&text[self.starts[unit]..], &bytes[at..]);
            let shared = typed.iter().zip(rest).take_while(|(a, b)| a == b).count();
            if shared < typed.len().min(rest.len()) || !self.is_boundary(word, at) {
                return;
            }
            let piece = Piece { from: unit as u16, start: letters_before(at), ..piece };
            if shared < typed.len() {
                let next = self.starts.binary_search(&(self.starts[unit] + shared + separator));
                next.into_iter().for_each(|to| found(Piece { to: to as u16, ..piece }));
            } else if shared == rest.len() {
                found(piece);
            } else if self.is_prefix || self.is_boundary(word, at + shared) {
                found(Piece { end: letters_before(at + shared) + separator as u16, ..piece });
            }
        };
        let (Some(first), Some(opening)) = (text.first(), bytes.first()) else { return };
        (0..bytes.len()).filter(|&at| bytes[at] == *first).for_each(|at| align(0, at));
        let later = 1..self.starts.len();
        later
            .filter(|&unit| text.get(self.starts[unit]) == Some(opening))
            .for_each(|at| align(at, 0));
    }
}
