//! The pipeline: read markup, fold, find the words, drop and stem, form n-grams.

mod build;
mod finding;
mod placing;
mod reading;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use self::finding::Texts;
pub use self::placing::Placed;
pub use self::reading::{
    Gap, MOST_PARTS, Place, Read, Typed, Word, fuse_numbers, letter_meets_digit,
};
use super::accented::AccentedStops;
use super::dictionary::Segmenter;
use super::edits::Edits;
use super::fold::{Folded, Folding};
use super::grams::Grams;
use super::html::{self, Visible};
use super::lexicon::{Lexicon, Memo, POSSESSIVE};
use super::negated::NegatedStops;
use super::phrases::{self, Phrases};
use super::social::Social;
use super::splitter::Splitter;
use super::syllables::{Readings, Syllables};
use super::{AnalyzerSettings, PIECE, Span, fields, is_ascii_space, is_mere_space, numbers, range};
use crate::budget::{Cache, Footprint};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::terms::{Term, TermTable};

/// Buffers that grew past this are given back after use.
const KEPT_BUFFER: usize = 1 << 20;

/// A term, and where it came from.
#[derive(Clone)]
pub struct Token<'a> {
    pub term: Term<'a>,
    /// The term before stemming, with its accents.
    pub spelling: Term<'a>,
    /// Its bytes in the original text. A hashtag's cover those of its words, which come after it.
    pub place: Range<usize>,
    /// How many words it spans: more than 1 for an n-gram, which comes after its last word.
    pub words: usize,
    /// Whether its last word follows the word before with neither punctuation nor a dropped word.
    pub follows: bool,
}

#[derive(Default)]
struct Scratch {
    visible: Visible,
    texts: Texts,
    words: Vec<Span>,
    /// Whether each of `words` stays, under an analyzer that [sifts](Analyzer::sifts) them.
    kept: Vec<bool>,
    edits: Edits,
    readings: Readings,
    segmenter: Segmenter,
    phrases: phrases::Buffers,
    memo: Memo,
    grams: Grams,
}

pub struct Analyzer {
    spec: String,
    languages: Vec<&'static str>,
    reads_html: bool,
    /// This analyzer without `html`, once it is needed.
    for_visible_text: OnceCell<Box<Analyzer>>,
    folding: Folding,
    splitter: Splitter,
    /// Whether 1.000 is a thousand.
    groups_with_dots: bool,
    social: Option<Social>,
    phrases: Phrases,
    syllables: Option<Syllables>,
    stop_phrases: Phrases,
    replacements: TermTable<Box<str>>,
    negated_stops: NegatedStops,
    accented_stops: AccentedStops,
    /// Whether none of those lists and settings touches the words once they are cut.
    is_plain: bool,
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

    /// The languages that its name lists.
    pub fn languages(&self) -> &[&'static str] {
        &self.languages
    }

    /// What a reader sees of `doc`, and an analyzer that finds in that the terms that this one
    /// finds in `doc`.
    pub fn visible<'a>(&self, doc: &'a str) -> (&Self, Cow<'a, str>) {
        if !self.reads_html || !html::has_markup(doc) {
            return (self, doc.into());
        }
        let twin = self.for_visible_text.get_or_init(|| {
            let twin = AnalyzerSettings::parse(&self.spec)
                .and_then(|own| Self::new(AnalyzerSettings { html: None, ..own }));
            Box::new(twin.expect("an analyzer's own spec is valid"))
        });
        (twin, self.with_scratch(|scratch| scratch.visible.read(doc, false).0.to_owned().into()))
    }

    /// The most words in a term.
    pub fn ngrams(&self) -> usize {
        self.ngrams
    }

    /// Whether a term's spelling can differ from it.
    pub fn stems(&self) -> bool {
        self.lexicon.respells() && self.char_ngrams.is_none()
    }

    /// Whether each term comes from one word alone, through [`Self::terms_of`].
    pub fn is_word_by_word(&self) -> bool {
        self.ngrams == 1 && self.char_ngrams.is_none()
    }

    /// Whether its terms are words, and not runs of their letters.
    pub fn keeps_words_whole(&self) -> bool {
        self.char_ngrams.is_none()
    }

    /// Whether it joins Vietnamese syllables into words.
    pub fn joins_syllables(&self) -> bool {
        self.languages.contains(&"vietnamese")
    }

    /// Gives each term of `doc`, in order. Those of a field come as often as its weight says.
    #[inline]
    pub fn terms(&self, doc: &str, mut sink: impl FnMut(Term)) {
        self.in_pieces(doc, |scratch| {
            if !self.is_word_by_word() {
                self.walk(scratch, |token| sink(token.term));
            } else if self.lexicon.is_identity() {
                self.each_word(&scratch.texts.folded, &scratch.words, &mut sink);
            } else {
                let words =
                    scratch.words.iter().map(|&word| self.word(&scratch.texts.folded, word));
                self.lexicon.terms(
                    words,
                    &mut scratch.memo,
                    #[inline(always)]
                    |_, term| sink(term.cut(self.longest_term)),
                );
            }
        });
    }

    /// Gives each word of `doc` before it is dropped or stemmed. Stop words that depend on their
    /// surroundings, as those of Thai and Vietnamese do, are gone already.
    #[inline]
    pub fn words(&self, doc: &str, mut sink: impl FnMut(Term)) {
        self.in_pieces(doc, |scratch| {
            self.each_word(&scratch.texts.folded, &scratch.words, &mut sink)
        });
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
        self.with_placed_text(doc, |text, locate, scratch| {
            self.find_words(text, scratch);
            let Scratch { texts: Texts { folded, .. }, words, memo, grams, .. } = scratch;
            self.walk_parts(folded, words, memo, grams, |_, token| {
                sink(Token { place: locate(folded.place(text, token.place.clone())), ..token });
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
        self.lexicon.drops || self.sifts()
    }

    /// Whether a stop word may stay because a negation stands before it.
    pub fn keeps_negated_words(&self) -> bool {
        !self.negated_stops.is_empty()
    }

    /// Whether some words are stop words only in some places.
    #[inline]
    fn sifts(&self) -> bool {
        !self.negated_stops.is_empty() || !self.accented_stops.is_empty()
    }

    /// The bytes of the longest word or phrase that it may join from several.
    #[inline]
    fn reach(&self) -> usize {
        let listed = self.phrases.longest.max(self.stop_phrases.longest);
        if self.syllables.is_some() { listed.max(super::LONGEST_TERM) } else { listed }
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
        // The look is at the folded text, which must spell the terms as they are.
        let is_verbatim = self.is_word_by_word()
            && self.lexicon.is_identity()
            && !fields::has_fields(doc.as_bytes())
            && !(self.reads_html || self.social.is_some() || !self.replacements.is_empty());
        let Some(sought) = sought.filter(|_| is_verbatim) else {
            self.terms(doc, sink);
            return 0;
        };
        self.with_scratch(|scratch| {
            let mut left_out = 0;
            for piece in self.pieces(doc) {
                scratch.texts.folded.set(piece, self.folding);
                let text = scratch.texts.folded.padded().as_bytes();
                let is_near = sought.iter().any(|term| {
                    term.find(text).is_some() || numbers::may_be_grouped(term.needle(), text)
                });
                if !is_near && !wanted && piece.len() == doc.len() {
                    break;
                }
                self.split(piece, scratch);
                self.leave_kept(scratch);
                if is_near {
                    self.each_word(&scratch.texts.folded, &scratch.words, &mut sink);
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
                if scratch.texts.folded.bytes().max(scratch.visible.bytes()) > KEPT_BUFFER {
                    *scratch = Scratch::default();
                }
                result
            },
        )
    }

    #[inline]
    fn pieces<'a>(&self, mut doc: &'a str) -> impl Iterator<Item = &'a str> {
        // Phrases, n-grams, negations and patterns reach across spaces.
        let divisible = self.ngrams == 1
            && self.reach() == 0
            && self.negated_stops.is_empty()
            && self.social.is_none()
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
        for (text, weight) in fields::texts(doc) {
            self.in_pieces_of_text(
                text,
                #[inline(always)]
                |piece, scratch| {
                    self.find_words(piece, scratch);
                    (0..weight).for_each(|_| work(scratch));
                },
            );
        }
    }

    /// Gives `work` each piece of what a reader sees of `text`.
    #[inline]
    fn in_pieces_of_text(&self, text: &str, mut work: impl FnMut(&str, &mut Scratch)) {
        self.with_scratch(|scratch| {
            let mut visible = self.take_visible(text, scratch);
            let text = visible.as_mut().map_or(text, |visible| visible.read(text, false).0);
            for piece in self.pieces(text) {
                work(piece, scratch);
            }
            if let Some(visible) = visible {
                scratch.visible = visible;
            }
        });
    }

    /// The buffer for the visible text of `doc`, if that is not all of it.
    #[inline]
    fn take_visible(&self, doc: &str, scratch: &mut Scratch) -> Option<Visible> {
        (self.reads_html && html::has_markup(doc)).then(|| std::mem::take(&mut scratch.visible))
    }

    /// Gives `work` the visible text of `doc`, and the way from a place in that to one in `doc`.
    #[inline]
    fn with_placed_text<T>(
        &self,
        doc: &str,
        work: impl FnOnce(&str, &dyn Fn(Range<usize>) -> Range<usize>, &mut Scratch) -> T,
    ) -> T {
        self.with_scratch(|scratch| {
            let Some(mut visible) = self.take_visible(doc, scratch) else {
                return work(doc, &|place| place, scratch);
            };
            let (text, shifts) = visible.read(doc, true);
            let result = work(text, &|place| shifts.place(doc, place), scratch);
            scratch.visible = visible;
            result
        })
    }

    #[inline]
    fn find_words(&self, text: &str, scratch: &mut Scratch) {
        self.find_all_words(text, scratch);
        self.leave_kept(scratch);
    }

    /// [`Self::find_words`], with those that their surroundings make stop words.
    #[inline]
    fn find_all_words(&self, text: &str, scratch: &mut Scratch) {
        scratch.texts.folded.set(text, self.folding);
        self.split(text, scratch);
    }

    #[inline]
    fn leave_kept(&self, Scratch { words, kept, .. }: &mut Scratch) {
        if !self.is_plain && self.sifts() {
            // Many words are stop words, so a branch here would be a guess.
            let mut count = 0;
            for (number, &stays) in kept.iter().enumerate() {
                words[count] = words[number];
                count += usize::from(stays);
            }
            words.truncate(count);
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

    /// Whether an n-gram may bridge this gap between two words.
    #[inline(always)]
    fn is_no_break(&self, gap: &[u8]) -> bool {
        match gap {
            [b' '] => true,
            _ if !self.folding.style.revised => gap.iter().all(is_ascii_space),
            _ => is_mere_space(gap.strip_prefix(POSSESSIVE).unwrap_or(gap)),
        }
    }

    #[inline]
    fn walk(&self, scratch: &mut Scratch, mut sink: impl FnMut(Token)) {
        let Scratch { texts: Texts { folded, .. }, words, memo, grams, .. } = scratch;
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
                    && padded
                        .get(range(words[number - 1]).end..place.start)
                        .is_some_and(|gap| self.is_no_break(gap));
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
        let rewriting = self.visible.bytes() + self.edits.bytes() + self.readings.bytes();
        self.texts.bytes() + self.words.bytes() + self.memo.bytes() + rewriting
    }
}

/// Without its buffers and its memo, which are a cache of their own.
impl Footprint for Analyzer {
    fn bytes(&self) -> usize {
        let pattern = match &self.splitter {
            Splitter::Pattern(regex) => regex.memory_usage(),
            _ => 0,
        };
        let lists = self.phrases.bytes()
            + self.stop_phrases.bytes()
            + self.accented_stops.bytes()
            + self.negated_stops.bytes()
            + self.social.as_ref().map_or(0, Social::bytes)
            + self.replacements.memory()
            + self.lexicon.rules.memory();
        // One that reads HTML may come to hold a twin.
        (self.spec.len() + lists + pattern) * if self.reads_html { 2 } else { 1 }
    }
}
