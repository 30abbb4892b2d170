//! The pipeline: fold, split, join phrases, drop and stem, form n-grams.

mod build;
mod placing;

use std::ops::Range;

pub use self::placing::Placed;
use super::accented::AccentedStops;
use super::dictionary::Segmenter;
use super::fold::{Folded, Folding};
use super::grams::Grams;
use super::lexicon::{Lexicon, Memo};
use super::phrases::{self, Phrases};
use super::splitter::Splitter;
use super::{PIECE, Span, range};
use crate::budget::{Cache, Footprint};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::terms::Term;

/// Buffers that grew past this are given back after use.
const KEPT_BUFFER: usize = 1 << 20;

/// A term, and where it came from.
#[derive(Clone)]
pub struct Token<'a> {
    pub term: Term<'a>,
    /// The term before stemming.
    pub spelling: Term<'a>,
    /// Its bytes in the original text.
    pub place: Range<usize>,
    /// How many words it spans: more than 1 for an n-gram, which comes after its last word.
    pub words: usize,
    /// Whether its last word follows the word before with neither punctuation nor a dropped word.
    pub follows: bool,
}

#[derive(Default)]
struct Scratch {
    folded: Folded,
    words: Vec<Span>,
    segmenter: Segmenter,
    phrases: phrases::Buffers,
    memo: Memo,
    grams: Grams,
}

pub struct Analyzer {
    spec: String,
    preset: &'static str,
    folding: Folding,
    splitter: Splitter,
    phrases: Phrases,
    accented_stops: AccentedStops,
    lexicon: Lexicon,
    ngrams: usize,
    char_ngrams: Option<usize>,
    longest_term: usize,
    scratch: Cache<Scratch>,
}

impl Analyzer {
    /// The text that [`Self::parse`] reads back. Equal analyzers have equal specs.
    pub fn spec(&self) -> &str {
        &self.spec
    }

    pub fn preset(&self) -> &'static str {
        self.preset
    }

    /// The most words in a term.
    pub fn ngrams(&self) -> usize {
        self.ngrams
    }

    /// Whether a term's spelling can differ from it.
    pub fn stems(&self) -> bool {
        self.lexicon.stemmer.is_some() && self.char_ngrams.is_none()
    }

    /// Whether each term comes from one word alone, through [`Self::terms_of`].
    pub fn is_word_by_word(&self) -> bool {
        self.ngrams == 1 && self.char_ngrams.is_none()
    }

    /// Gives each term of `doc`, in order.
    #[inline]
    pub fn terms(&self, doc: &str, mut sink: impl FnMut(Term)) {
        self.in_pieces(doc, |scratch| {
            if !self.is_word_by_word() {
                self.walk(scratch, |token| sink(token.term));
            } else if self.lexicon.is_identity() {
                self.each_word(&scratch.folded, &scratch.words, &mut sink);
            } else {
                let words = scratch.words.iter().map(|&word| self.word(&scratch.folded, word));
                self.lexicon.terms(
                    words,
                    &mut scratch.memo,
                    #[inline(always)]
                    |_, term| sink(term.cut(self.longest_term)),
                );
            }
        });
    }

    /// Gives each word of `doc` before it is dropped or stemmed.
    #[inline]
    pub fn words(&self, doc: &str, mut sink: impl FnMut(Term)) {
        self.in_pieces(doc, |scratch| self.each_word(&scratch.folded, &scratch.words, &mut sink));
    }

    /// Gives the number and the term of each of these [`Self::words`] that is not dropped.
    /// `remember` trades memory for stemming a word once.
    pub fn terms_of<'a>(
        &self,
        words: impl Iterator<Item = Term<'a>>,
        remember: bool,
        mut sink: impl FnMut(usize, Term),
    ) {
        let mut sink = |number, term: Term| sink(number, term.cut(self.longest_term));
        if remember {
            return self.with_scratch(|scratch| self.lexicon.terms(words, &mut scratch.memo, sink));
        }
        for (number, word) in words.enumerate() {
            self.lexicon.term(word, |term| sink(number, term));
        }
    }

    /// Gives each term of `doc` with its spelling and place, in the order of [`Self::terms`].
    pub fn tokens(&self, doc: &str, mut sink: impl FnMut(Token)) {
        self.with_scratch(|scratch| {
            self.find_words(doc, scratch);
            let Scratch { folded, words, memo, grams, .. } = scratch;
            self.walk_parts(folded, words, memo, grams, |_, token| {
                sink(Token { place: folded.place(doc, token.place.clone()), ..token });
            });
        });
    }

    /// The one term that `text` stands for, if any. Several words may be one n-gram.
    pub fn single_term(&self, text: &str) -> Result<Option<Vec<u8>>> {
        let (mut words, mut last) = (0, None);
        self.tokens(text, |token| {
            words += usize::from(token.words == 1);
            last = (token.words == words).then(|| token.term.to_vec());
        });
        if last.is_none() && words > 0 {
            return Err(Error::SeveralTerms { text: text.to_owned(), terms: words });
        }
        Ok(last)
    }

    /// Whether it has stop words.
    pub fn drops_words(&self) -> bool {
        self.lexicon.drops || !self.accented_stops.is_empty()
    }

    /// Gives each term of `doc` and its spelling.
    pub fn spelled_terms(&self, doc: &str, mut sink: impl FnMut(Term, Term)) {
        self.in_pieces(doc, |scratch| self.walk(scratch, |token| sink(token.term, token.spelling)));
    }

    /// [`Self::terms`], but it may leave out the text in which a quick look finds none of `sought`.
    /// Returns how many terms that was, or perhaps 0 if it was all of them and that is not `wanted`.
    #[inline]
    pub fn terms_near(
        &self,
        doc: &str,
        sought: Option<&[memchr::memmem::Finder]>,
        wanted: bool,
        mut sink: impl FnMut(Term),
    ) -> u32 {
        let Some(sought) = sought.filter(|_| self.is_word_by_word() && self.lexicon.is_identity())
        else {
            self.terms(doc, sink);
            return 0;
        };
        self.with_scratch(|scratch| {
            let mut left_out = 0;
            for piece in self.pieces(doc) {
                scratch.folded.set(piece, self.folding);
                let text = scratch.folded.padded().as_bytes();
                let is_near = sought.iter().any(|term| term.find(text).is_some());
                if !is_near && !wanted && piece.len() == doc.len() {
                    break;
                }
                self.split(scratch);
                self.drop_accented_stops(piece, scratch);
                if is_near {
                    self.each_word(&scratch.folded, &scratch.words, &mut sink);
                } else {
                    left_out += scratch.words.len() as u32;
                }
            }
            left_out
        })
    }

    #[inline]
    fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        self.scratch.with(
            #[inline(always)]
            |scratch| {
                let result = work(scratch);
                if scratch.folded.bytes() > KEPT_BUFFER {
                    *scratch = Scratch::default();
                }
                result
            },
        )
    }

    #[inline]
    fn pieces<'a>(&self, mut doc: &'a str) -> impl Iterator<Item = &'a str> {
        // Phrases, n-grams and patterns reach across spaces.
        let divisible = self.ngrams == 1
            && self.phrases.is_empty()
            && !matches!(self.splitter, Splitter::Pattern(_));
        std::iter::from_fn(move || {
            let beyond = doc.as_bytes().get(PIECE..).filter(|_| divisible);
            let space = beyond.and_then(|bytes| memchr::memchr2(b' ', b'\n', bytes));
            let piece;
            (piece, doc) = doc.split_at(space.map_or(doc.len(), |at| PIECE + at));
            if space.is_some() {
                interrupt::check();
            }
            (!piece.is_empty()).then_some(piece)
        })
    }

    #[inline]
    fn in_pieces(&self, doc: &str, mut work: impl FnMut(&mut Scratch)) {
        self.with_scratch(|scratch| {
            for piece in self.pieces(doc) {
                self.find_words(piece, scratch);
                work(scratch);
            }
        });
    }

    #[inline]
    fn find_words(&self, text: &str, scratch: &mut Scratch) {
        scratch.folded.set(text, self.folding);
        self.split(scratch);
        self.drop_accented_stops(text, scratch);
    }

    #[inline]
    fn drop_accented_stops(&self, source: &str, Scratch { folded, words, .. }: &mut Scratch) {
        if !self.accented_stops.is_empty() {
            words.retain(self.accented_stops.keeps(source, folded, self.folding));
        }
    }

    fn split(&self, Scratch { folded, words, segmenter, phrases, .. }: &mut Scratch) {
        self.splitter.split(folded, segmenter, words);
        if !self.phrases.is_empty() {
            self.phrases.join(folded.text(), folded.padded().as_bytes(), words, phrases);
        }
    }

    #[inline(always)]
    fn word<'a>(&self, folded: &'a Folded, word: Span) -> Term<'a> {
        Term::within(folded.padded().as_bytes(), range(word)).cut(self.longest_term)
    }

    #[inline]
    fn each_word(&self, folded: &Folded, words: &[Span], sink: &mut impl FnMut(Term)) {
        for (step, batch) in words.chunks(PIECE).enumerate() {
            if step > 0 {
                interrupt::check();
            }
            for &word in batch {
                sink(self.word(folded, word));
            }
        }
    }

    #[inline]
    fn walk(&self, scratch: &mut Scratch, mut sink: impl FnMut(Token)) {
        let Scratch { folded, words, memo, grams, .. } = scratch;
        self.walk_parts(folded, words, memo, grams, |_, token| sink(token));
    }

    /// Gives the tokens, each with the number of its last word and its place in the folded text.
    fn walk_parts(
        &self,
        folded: &Folded,
        words: &[Span],
        memo: &mut Memo,
        grams: &mut Grams,
        mut sink: impl FnMut(usize, Token),
    ) {
        let padded = folded.padded().as_bytes();
        let mut next = None;
        grams.restart();
        self.lexicon.terms(
            words.iter().map(|&word| self.word(folded, word)),
            memo,
            |number, term| {
                let (spelling, place) = (self.word(folded, words[number]), range(words[number]));
                let follows = next.replace(number + 1) == Some(number)
                    && padded[range(words[number - 1]).end..place.start]
                        .iter()
                        .all(|byte| matches!(byte, b' ' | b'\t'..=b'\r'));
                let token =
                    Token { term: term.cut(self.longest_term), spelling, place, words: 1, follows };
                let mut sink = |token: Token| sink(number, token);
                if let Some(size) = self.char_ngrams {
                    super::grams::characters(token, size, &mut sink);
                } else if self.ngrams == 1 {
                    sink(token);
                } else {
                    if !follows && !self.folding.python {
                        grams.restart();
                    }
                    grams.push(token, self.ngrams, self.longest_term, self.stems(), &mut sink);
                }
            },
        );
    }
}

impl Footprint for Scratch {
    #[inline]
    fn bytes(&self) -> usize {
        self.folded.bytes() + self.words.bytes() + self.memo.bytes()
    }
}

/// Without its buffers and its memo, which are a cache of their own.
impl Footprint for Analyzer {
    fn bytes(&self) -> usize {
        let pattern = match &self.splitter {
            Splitter::Pattern(regex) => regex.memory_usage(),
            _ => 0,
        };
        let lists =
            self.phrases.bytes() + self.accented_stops.bytes() + self.lexicon.rules.memory();
        self.spec.len() + lists + pattern
    }
}
