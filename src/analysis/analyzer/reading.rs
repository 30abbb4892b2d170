//! A document as a search sees it: every word, stop words too, with its spelling and its position.
//!
//! Positions count from 1, and one is skipped before each text of a field, so no phrase crosses two.
//! Words that marks join, as in "wi-fi", are also given together, as a *run*.

use std::ops::Range;

use super::{Analyzer, Scratch};
use crate::analysis::chars::{Info, is_numeric};
use crate::analysis::fields::{self, Field, Item};
use crate::analysis::skeleton::is_joiner;
use crate::analysis::{LONGEST_TERM, PIECE, is_mere_space, range};
use crate::interrupt;
use crate::terms::Term;

/// The most words in a run.
pub const MOST_PARTS: usize = 4;

#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub spelling: Term<'a>,
    /// `None` for a stop word, for a run, and under `char_ngrams`.
    pub term: Option<Term<'a>>,
    /// More than 1 for a run.
    pub parts: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    pub position: u32,
    /// Whether at most white space or one joiner parts it from the word before.
    pub follows: bool,
}

pub enum Read<'a> {
    /// The words that come next have its weight.
    Field(Field<'a>),
    /// One of its texts starts here.
    Text(Field<'a>, u32),
    Word(Word<'a>, Place),
}

/// What parts two words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    Nothing,
    Joiner,
    Space,
    Other,
}

impl Gap {
    #[inline(always)]
    fn of(bytes: &[u8]) -> Self {
        match bytes {
            [b' '] => Self::Space,
            [] => Self::Nothing,
            &[byte] if is_joiner(byte) => Self::Joiner,
            _ if is_mere_space(bytes) => Self::Space,
            _ => Self::Other,
        }
    }
}

/// A word of a short text, such as a search.
#[derive(Clone, Debug)]
pub struct Typed {
    pub spelling: String,
    pub term: Option<String>,
    pub is_stop_word: bool,
    /// What parts it from the word before.
    pub gap: Gap,
    /// Its bytes in the text.
    pub place: Range<usize>,
}

/// Whether a letter meets a digit where `before` ends and `after` starts. `None` if either is neither.
pub fn letter_meets_digit(before: &str, after: &str) -> Option<bool> {
    let is_digit = |c: char| match c.is_ascii() {
        true => c.is_ascii_alphanumeric().then_some(c.is_ascii_digit()),
        false => Info::of(c).is_alphanumeric().then(|| is_numeric(c)),
    };
    Some(is_digit(before.chars().next_back()?)? != is_digit(after.chars().next()?)?)
}

/// Whether words written together would show a short number that none has, as 1/4 would 14. A long one
/// is a code, such as a telephone's, whose groups people run together.
pub fn fuse_numbers<'a>(parts: impl Iterator<Item = &'a str>) -> bool {
    const DIGITS_OF_A_CODE: usize = 6;
    // The digits in a row so far, and whether they come from several parts.
    let (mut digits, mut are_fused) = (0, false);
    for (at, c) in parts.flat_map(str::char_indices) {
        if is_numeric(c) {
            (digits, are_fused) = (digits + 1, are_fused || at == 0 && digits > 0);
        } else if are_fused && digits < DIGITS_OF_A_CODE {
            return true;
        } else {
            (digits, are_fused) = (0, false);
        }
    }
    are_fused && digits < DIGITS_OF_A_CODE
}

impl Analyzer {
    /// Gives `sink` each part of `doc`. A run comes after its last word.
    #[inline]
    pub fn read(&self, doc: &str, mut sink: impl FnMut(Read)) {
        let (mut field, mut position, mut run) = (None, 0, Vec::new());
        for item in fields::items(doc) {
            match item {
                Item::Field(new) => sink(Read::Field(*field.insert(new))),
                Item::Text(text) => {
                    if let Some(field) = field {
                        position += 1;
                        sink(Read::Text(field, position));
                    }
                    // What ends the last piece, from its last word on.
                    let mut tail = None;
                    self.in_pieces_of_text(text, |piece, scratch| {
                        self.find_all_words(piece, scratch);
                        let tail = (&mut tail, piece.len() >= PIECE);
                        self.read_piece(scratch, tail, &mut position, &mut run, &mut sink);
                    });
                }
            }
        }
    }

    #[inline(always)]
    fn read_piece(
        &self,
        Scratch { texts, words, kept, memo, .. }: &mut Scratch,
        (tail, may_go_on): (&mut Option<Vec<u8>>, bool),
        position: &mut u32,
        run: &mut Vec<u8>,
        sink: &mut impl FnMut(Read),
    ) {
        let (folded, text) = (&texts.folded, texts.folded.text());
        let head = &text.as_bytes()[..words.first().map_or(text.len(), |word| word[0] as usize)];
        tail.iter_mut().for_each(|tail| tail.extend_from_slice(head));
        let gap = |number: usize| match number.checked_sub(1) {
            Some(before) => {
                (text.as_bytes().get(words[before][1] as usize..words[number][0] as usize))
                    .map_or(Gap::Other, Gap::of)
            }
            None => tail.as_deref().map_or(Gap::Other, Gap::of),
        };
        // How many words before this one its runs may have.
        let mut joined = 0;
        self.each_word_and_term(
            (folded, words, kept),
            memo,
            #[inline(always)]
            |number, term| {
                *position += 1;
                let (spelling, own_gap) = (self.word(folded, words[number]), gap(number));
                let place = Place { position: *position, follows: own_gap != Gap::Other };
                let term = term.filter(|_| self.char_ngrams.is_none());
                sink(Read::Word(Word { spelling, term, parts: 1 }, place));
                // Where letters meet digits, a search looks for the parts by itself.
                let joins = own_gap == Gap::Joiner && number > 0 && {
                    let [before, after] = [number - 1, number].map(|at| &text[range(words[at])]);
                    letter_meets_digit(before, after) == Some(false)
                };
                joined = if joins { (joined + 1).min(MOST_PARTS - 1) } else { 0 };
                for back in 1..=joined {
                    let parts = &words[number - back..=number];
                    if range([parts[0][0], parts[back][1]]).len() > LONGEST_TERM {
                        break;
                    }
                    if fuse_numbers(parts.iter().map(|&part| &text[range(part)])) {
                        continue;
                    }
                    run.clear();
                    parts.iter().for_each(|&part| run.extend(text[range(part)].as_bytes()));
                    let follows = gap(number - back) != Gap::Other;
                    let word = Word { spelling: Term::new(run), term: None, parts: back as u8 + 1 };
                    sink(Read::Word(word, Place { position: *position - back as u32, follows }));
                }
            },
        );
        if let Some(last) = words.last().filter(|_| may_go_on) {
            *tail = Some(text.as_bytes()[last[1] as usize..].to_vec());
        }
    }

    /// Gives `sink` the number of each word, and its term unless it is dropped.
    #[inline(always)]
    fn each_word_and_term(
        &self,
        (folded, words, kept): (&super::Folded, &[super::Span], &[bool]),
        memo: &mut super::Memo,
        mut sink: impl FnMut(usize, Option<Term>),
    ) {
        let (mut next, sifts) = (0, self.sifts());
        let spellings = words.iter().map(|&word| self.word(folded, word));
        self.lexicon.terms(
            spellings,
            memo,
            #[inline(always)]
            |number, term| {
                let term = (!sifts || kept[number]).then(|| term.cut(self.longest_term));
                for at in std::mem::replace(&mut next, number + 1)..=number {
                    sink(at, term.filter(|_| at == number));
                }
            },
        );
        for at in next..words.len() {
            interrupt::check_every(at);
            sink(at, None);
        }
    }

    /// The words of a short text.
    pub fn typed(&self, text: &str) -> Vec<Typed> {
        let owned = |bytes: Term| String::from_utf8_lossy(&bytes).into_owned();
        self.with_placed_text(text, |text, locate, scratch| {
            self.find_all_words(text, scratch);
            let Scratch { texts, words, kept, memo, .. } = scratch;
            let (folded, mut typed) = (&texts.folded, Vec::with_capacity(words.len()));
            self.each_word_and_term((folded, words, kept), memo, |number, term| {
                let between = |before: usize| {
                    folded.text().get(words[before][1] as usize..words[number][0] as usize)
                };
                let gap = number.checked_sub(1).and_then(between);
                typed.push(Typed {
                    spelling: owned(self.word(folded, words[number])),
                    term: term.filter(|_| self.char_ngrams.is_none()).map(owned),
                    is_stop_word: term.is_none(),
                    gap: gap.map_or(Gap::Other, |gap| Gap::of(gap.as_bytes())),
                    place: locate(folded.place(text, range(words[number]))),
                });
            });
            typed
        })
    }
}
