//! N-grams of words and of characters.

use super::Token;
use crate::terms::Term;

/// Words with a space after each, and zeros so that a short n-gram can be read with one load.
#[derive(Default)]
struct Line {
    bytes: Vec<u8>,
    length: usize,
}

impl Line {
    /// Appends a word, and returns where it starts.
    #[inline]
    fn push(&mut self, word: Term) -> usize {
        let (start, end) = (self.length, self.length + word.len());
        if self.bytes.len() < end + 17 {
            self.bytes.resize(2 * end + 17, 0);
        }
        match word.packed() {
            Some(packed) => self.bytes[start..start + 16].copy_from_slice(&packed.to_le_bytes()),
            None => self.bytes[start..end].copy_from_slice(&word),
        }
        self.bytes[end] = b' ';
        self.length = end + 1;
        start
    }

    #[inline]
    fn since(&self, start: usize) -> Term<'_> {
        Term::within(&self.bytes, start..self.length - 1)
    }
}

/// The words since the last break, which n-grams do not bridge.
#[derive(Default)]
pub struct Grams {
    terms: Line,
    spellings: Line,
    /// Where each word starts in `terms`, in `spellings` and in the text.
    starts: Vec<[usize; 3]>,
}

impl Grams {
    #[inline]
    pub fn restart(&mut self) {
        (self.terms.length, self.spellings.length) = (0, 0);
        self.starts.clear();
    }

    /// Gives `word`, and then each n-gram of up to `most` words that ends with it.
    #[inline]
    pub fn push(
        &mut self,
        word: Token,
        most: usize,
        longest: usize,
        stems: bool,
        sink: &mut impl FnMut(Token),
    ) {
        let spelled_at = if stems { self.spellings.push(word.spelling) } else { 0 };
        self.starts.push([self.terms.push(word.term), spelled_at, word.place.start]);
        for (words, start) in (1..=most).zip(self.starts.iter().rev()) {
            let term = self.terms.since(start[0]).cut(longest);
            let spelling = if stems { self.spellings.since(start[1]).cut(longest) } else { term };
            sink(Token { term, spelling, place: start[2]..word.place.end, words, ..word });
        }
    }
}

/// Gives each run of `size` characters in a word, or the word if it is shorter. All have the
/// word's place.
pub fn characters(word: Token, size: usize, sink: &mut impl FnMut(Token)) {
    let bytes = word.term.bytes();
    let starts = (0..bytes.len()).filter(|&at| bytes[at] & 0xc0 != 0x80);
    let ends = starts.clone().skip(size).chain([bytes.len()]);
    for (start, end) in starts.zip(ends) {
        let term = word.term.part(start..end);
        sink(Token { term, spelling: term, place: word.place.clone(), ..word });
    }
}
