//! Patterns: the tests that a search puts to each word of a document, or of an index's dictionary.
//!
//! Most patterns are met by one word. Some can be met by several in a row, of which each is a *piece*.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::inside::{Inside, is_unspaced};
use super::typos::Near;
use crate::analysis::{Leniency, Word, is_joiner, letter_meets_digit, skeleton};
use crate::terms::{Term, TermTable};

/// The `to` of a piece that ends its pattern.
pub const LAST: u16 = u16::MAX;
/// A word whose letters meet digits more often is a hash, which nobody writes apart.
const MOST_CUTS: usize = 7;

/// The texts are folded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Term(String),
    Spelling(String),
    Prefix(String, Leniency),
    /// With the most errors.
    Typo(String, usize),
    /// These letters, together or apart. They may part at the offsets, where letters meet digits.
    Letters(String, Vec<usize>, Leniency),
    /// These letters, however they were cut. With `true`, they may end anywhere.
    Inside(String, bool, Leniency),
}

impl Shape {
    /// The letters of `parts`. They are not sought apart where the parts meet, as each part is.
    pub fn letters(parts: &[&str], is_lenient: bool) -> Self {
        let (mut text, mut cuts, mut buffer) = (String::new(), Vec::new(), String::new());
        for part in parts {
            let part = without_joiners(part, &mut buffer);
            let meets = |&at: &usize| letter_meets_digit(&part[..at], &part[at..]) == Some(true);
            cuts.extend(
                part.char_indices().map(|(at, _)| at).filter(meets).map(|at| text.len() + at),
            );
            text.push_str(part);
        }
        if cuts.len() > MOST_CUTS {
            cuts.clear();
        }
        let leniency = if is_lenient { Leniency::of(&text) } else { Leniency::default() };
        Self::Letters(text, cuts, leniency)
    }
}

/// A point between digits is part of a number, and stays.
fn without_joiners<'a>(word: &'a str, buffer: &'a mut String) -> &'a str {
    let bytes = word.as_bytes();
    if !bytes.iter().any(|&byte| is_joiner(byte)) {
        return word;
    }
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let stays = |&(at, c): &(usize, char)| {
        !is_joiner(bytes[at]) || c == '.' && is_digit(at.wrapping_sub(1)) && is_digit(at + 1)
    };
    buffer.clear();
    buffer.extend(word.char_indices().filter(stays).map(|(_, c)| c));
    buffer
}

/// How one word meets a pattern, or a stretch of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub pattern: u32,
    /// The stretch. One piece goes on where another has ended.
    pub from: u16,
    pub to: u16,
    /// Where in the word it starts and ends, in letters. An end of 0 is the word's.
    pub start: u16,
    pub end: u16,
    /// How many positions the word takes.
    pub parts: u8,
    /// Each term that a prefix or a typo finds is a form of its own. This tells them apart.
    pub variant: u64,
}

impl Piece {
    #[inline]
    pub fn is_whole(&self) -> bool {
        (self.from, self.to) == (0, LAST)
    }
}

/// A stretch of a pattern that a word with some skeleton may be.
struct Stretch {
    pattern: u32,
    from: u16,
    to: u16,
    text: String,
    /// `None` if only this very spelling will do.
    leniency: Option<Leniency>,
}

/// A pattern that each word must be tried on.
enum Test {
    Prefix(String, Leniency),
    /// Of the spelling, and of the skeleton, by which an index finds it.
    Typo([Near; 2]),
    Inside(Inside, Leniency),
}

/// Where, in a list of words by skeleton, those that meet a pattern are.
pub enum Reach<'a> {
    /// The words of this term, and no others.
    Term(&'a [u8]),
    Skeleton(&'a [u8]),
    Prefix(Vec<u8>),
    Near(&'a Near),
}

/// What a walk through skeletons in byte order is to do at one.
pub enum Step {
    Take,
    Pass,
    /// To the one that is left in the buffer.
    Skip,
    Stop,
}

impl Reach<'_> {
    /// No skeleton that it wants comes before this.
    pub fn start(&self) -> &[u8] {
        match self {
            Self::Term(start) | Self::Skeleton(start) => start,
            Self::Prefix(start) => start,
            Self::Near(_) => b"",
        }
    }

    #[inline]
    pub fn step(&self, skeleton: &[u8], next: &mut Vec<u8>) -> Step {
        match self {
            Self::Term(wanted) | Self::Skeleton(wanted) if skeleton == *wanted => Step::Take,
            Self::Prefix(start) if skeleton.starts_with(start) => Step::Take,
            Self::Near(near) => match str::from_utf8(skeleton).map(|it| near.look_at(it, next)) {
                Ok(Ok(true)) => Step::Take,
                Ok(Ok(false)) | Err(_) => Step::Pass,
                Ok(Err(())) if next.is_empty() => Step::Stop,
                Ok(Err(())) => Step::Skip,
            },
            _ => Step::Stop,
        }
    }
}

#[derive(Default)]
pub struct Buffers([String; 3]);

pub struct Patterns {
    identity: u64,
    ids: HashMap<(Shape, Option<u32>), u32>,
    /// By pattern: that of the word as it was typed. A word that meets that one is not another form.
    typed: Vec<Option<u32>>,
    by_term: TermTable<u32>,
    by_skeleton: TermTable<Vec<Stretch>>,
    tests: Vec<(u32, Test)>,
}

impl Default for Patterns {
    fn default() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (ids, typed, by_term, by_skeleton, tests) = Default::default();
        Self { identity: MADE.fetch_add(1, Relaxed), ids, typed, by_term, by_skeleton, tests }
    }
}

impl Patterns {
    /// No other in this process has it.
    pub fn identity(&self) -> u64 {
        self.identity
    }

    pub fn count(&self) -> usize {
        self.typed.len()
    }

    /// Whether each is met by the words of one term, and no others.
    pub fn are_terms(&self) -> bool {
        self.by_term.len() == self.count()
    }

    /// The patterns that are terms.
    pub fn terms(&self) -> impl Iterator<Item = (Term<'_>, u32)> {
        self.by_term.iter().map(|(term, &pattern)| (term, pattern))
    }

    /// The pattern that all the words of `term` meet.
    #[inline]
    pub fn of_term(&self, term: &[u8]) -> Option<u32> {
        self.by_term.get(term.into()).copied()
    }

    /// The number of a pattern, which is another form of the one that is `typed`, if any is.
    pub(super) fn add(&mut self, shape: Shape, typed: Option<u32>) -> u32 {
        let typed = typed.filter(|_| !matches!(shape, Shape::Term(_) | Shape::Spelling(_)));
        let (pattern, key) = (self.count() as u32, (shape, typed));
        if let Some(&known) = self.ids.get(&key) {
            return known;
        }
        let buffer = &mut String::new();
        let mut list = |from, to, text: &str, leniency| {
            let stretch = Stretch { pattern, from, to, text: text.into(), leniency };
            self.by_skeleton.entry(skeleton(text.as_bytes(), buffer).into()).push(stretch);
        };
        match &key.0 {
            Shape::Term(term) => *self.by_term.entry(term.as_str().into()) = pattern,
            Shape::Spelling(text) => list(0, LAST, text, None),
            Shape::Letters(text, cuts, leniency) => {
                let ends: Vec<_> =
                    (1..).zip(cuts.iter().copied()).chain([(LAST, text.len())]).collect();
                for (from, start) in (0..).zip([0].iter().chain(cuts)) {
                    for &(to, end) in &ends[usize::from(from)..] {
                        list(from, to, &text[*start..end], Some(*leniency));
                    }
                }
            }
            Shape::Prefix(text, leniency) => {
                self.tests.push((pattern, Test::Prefix(text.clone(), *leniency)))
            }
            Shape::Typo(text, errors) => {
                let bare = String::from_utf8_lossy(skeleton(text.as_bytes(), buffer));
                let both = Near::new(text, *errors).zip(Near::new(&bare, *errors));
                self.tests.extend(both.map(|both| (pattern, Test::Typo(both.into()))));
            }
            Shape::Inside(text, is_prefix, leniency) => {
                self.tests.push((pattern, Test::Inside(Inside::new(text, *is_prefix), *leniency)))
            }
        }
        self.typed.push(typed);
        self.ids.insert(key, pattern);
        pattern
    }

    /// Places that together hold every word that has a piece.
    pub fn reaches(&self) -> Vec<Reach<'_>> {
        if self.tests.iter().any(|(_, test)| matches!(test, Test::Inside(..))) {
            return vec![Reach::Prefix(Vec::new())];
        }
        let tests = self.tests.iter().filter_map(|(_, test)| match test {
            Test::Prefix(text, _) => {
                Some(Reach::Prefix(skeleton(text.as_bytes(), &mut String::new()).to_vec()))
            }
            Test::Typo([_, near]) => Some(Reach::Near(near)),
            Test::Inside(..) => None,
        });
        let terms = self.by_term.iter().map(|(term, _)| Reach::Term(term.bytes()));
        let skeletons = self.by_skeleton.iter().map(|(it, _)| Reach::Skeleton(it.bytes()));
        terms.chain(skeletons).chain(tests).collect()
    }

    /// Appends the pieces that `word` is.
    #[inline(always)]
    pub fn pieces(&self, word: Word, buffers: &mut Buffers, out: &mut Vec<Piece>) {
        let of_term = word.term.and_then(|term| self.by_term.get(term)).copied();
        let stretches = match self.by_skeleton.is_empty() {
            true => None,
            false if word.spelling.is_plain_ascii() => self.by_skeleton.get(word.spelling),
            false => self.by_skeleton.get(skeleton(&word.spelling, &mut buffers.0[0]).into()),
        };
        if of_term.is_some() || stretches.is_some() || !self.tests.is_empty() {
            self.try_each(word, of_term, stretches.map_or(&[], Vec::as_slice), buffers, out);
        }
    }

    fn try_each(
        &self,
        word: Word,
        of_term: Option<u32>,
        stretches: &[Stretch],
        Buffers([bare, tight, lenient]): &mut Buffers,
        out: &mut Vec<Piece>,
    ) {
        let (first, parts) = (out.len(), word.parts);
        let whole =
            |pattern| Piece { pattern, from: 0, to: LAST, start: 0, end: 0, parts, variant: 0 };
        let own_form = |pattern| Piece {
            variant: xxh3_64_with_seed(&word.term.unwrap_or(word.spelling), parts.into()),
            ..whole(pattern)
        };
        let Ok(spelling) = str::from_utf8(&word.spelling) else { return };
        out.extend(of_term.map(whole));
        for &Stretch { pattern, from, to, ref text, leniency } in stretches {
            let fits = match leniency {
                Some(leniency) => leniency.apply(without_joiners(spelling, tight), lenient) == text,
                None => parts == 1 && spelling == text,
            };
            out.extend(fits.then(|| Piece { from, to, ..whole(pattern) }));
        }
        for (pattern, test) in
            self.tests.iter().filter(|it| parts == 1 || matches!(it.1, Test::Prefix(..)))
        {
            match test {
                Test::Prefix(text, leniency) => {
                    let fits = leniency.apply(spelling, lenient).starts_with(text);
                    out.extend(fits.then(|| own_form(*pattern)));
                }
                Test::Typo([near, near_skeleton]) => {
                    let fits = near.errors_in(spelling).is_some() && !has_digit(spelling) && {
                        let bare = String::from_utf8_lossy(skeleton(&word.spelling, bare));
                        near_skeleton.errors_in(&bare).is_some()
                    };
                    out.extend(fits.then(|| own_form(*pattern)));
                }
                Test::Inside(inside, leniency) => {
                    let spelling = leniency.apply(spelling, lenient);
                    inside.find_in(spelling, whole(*pattern), |piece| out.push(piece));
                }
            }
        }
        let mut at = first;
        while let Some(piece) = out.get(at) {
            let typed = self.typed[piece.pattern as usize].filter(|_| piece.is_whole());
            match typed.is_some_and(|typed| out[first..].iter().any(|it| it.pattern == typed)) {
                true => _ = out.remove(at),
                false => at += 1,
            }
        }
    }
}

pub(super) fn has_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether a typed word is to be sought inside the document's words, and across them.
pub(super) fn may_be_cut_otherwise(word: &str, joins_syllables: bool) -> bool {
    joins_syllables || word.contains(is_unspaced)
}
