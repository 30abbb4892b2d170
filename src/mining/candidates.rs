//! The stretches of a document that could be key phrases: what lies between stop words and punctuation.

use std::ops::Range;

use super::are_unspaced;
use super::grammar::{Grammar, Role};
use super::links::Links;
use crate::analysis::{Analyzer, is_emoji};
use crate::terms::Term;

/// A run of more terms is a clause, and is cut at its commonest word.
pub const MOST_TERMS: usize = 6;
/// Runs are cut at this length as they are read, which keeps that search short.
const LONGEST_RUN: usize = 64;
/// Stop words in a row that hyphens can tie on.
const MOST_TIED: usize = 3;
const HYPHENS: [char; 3] = ['-', '\u{2010}', '\u{2011}'];

pub struct Word {
    /// The caller's number for its term, and how rare that is.
    pub term: u32,
    rarity: f64,
    /// How many terms come before it.
    pub number: usize,
    place: Range<usize>,
    /// A number or a negation, which says nothing alone.
    pub is_empty: bool,
    is_negation: bool,
    /// Tied to a neighbour by a hyphen.
    is_tied: bool,
}

/// Gives `found` the words and the place of each candidate of `doc`, in order.
pub fn candidates(
    analyzer: &Analyzer,
    doc: &str,
    know: impl Fn(Term) -> Option<(u32, f64)>,
    mut found: impl FnMut(&[Word], Range<usize>),
) {
    let (grammar, links) = (&Grammar::of(analyzer, doc), Links::of(doc));
    let (mut run, mut number) = (Vec::<Word>::new(), 0);
    analyzer.tokens(doc, |token| {
        if token.words > 1 {
            return;
        }
        let place = token.place;
        let (before, after) = (&doc[..place.start], &doc[place.end..]);
        let is_tied =
            after.strip_prefix(HYPHENS).is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
                || before
                    .strip_suffix(HYPHENS)
                    .is_some_and(|rest| rest.ends_with(char::is_alphanumeric));
        let role = grammar.role(token.spelling).filter(|_| !is_tied);
        let is_name = || {
            [&doc[place.clone()], after.trim_start()]
                .iter()
                .all(|word| word.starts_with(char::is_uppercase))
        };
        // A hashtag is followed by its own words, which stand for it.
        let is_sign =
            doc[place.clone()].starts_with(|c: char| c == '#' || !c.is_ascii() && is_emoji(c));
        // A negation keeps what it negates.
        let is_negated = token.follows
            && run.last().is_some_and(|last| last.is_negation)
            && analyzer.keeps_negated_words();
        let breaks = is_sign
            || links.touch(&place)
            || role == Some(Role::Stop) && !is_negated
            || role == Some(Role::Filler) && !is_name();
        let goes_on =
            run.last().is_some_and(|last| continues(doc, &last.place, &place, token.follows));
        if breaks || !goes_on || run.len() == LONGEST_RUN {
            divide(grammar, doc, &run, &mut found);
            run.clear();
        }
        if let Some((term, rarity)) = know(token.term).filter(|_| !breaks) {
            let is_negation = role == Some(Role::Negation);
            let is_number =
                token.term.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic());
            run.push(Word {
                term,
                rarity,
                number,
                place,
                is_empty: is_negation || is_number,
                is_negation,
                is_tied,
            });
        }
        number += 1;
    });
    divide(grammar, doc, &run, &mut found);
}

/// Trims a run, and cuts it until its parts are short enough.
fn divide(
    grammar: &Grammar,
    doc: &str,
    mut run: &[Word],
    found: &mut impl FnMut(&[Word], Range<usize>),
) {
    let text = |word: &Word| &doc[word.place.clone()];
    let ends_badly = |word: &Word| {
        let after = &doc[word.place.end..];
        word.is_negation
            || after.starts_with('%')
            || !word.is_tied && grammar.is_bad_end(text(word), after)
    };
    while let [rest @ .., last] = run
        && ends_badly(last)
    {
        run = rest;
    }
    while let [first, rest @ ..] = run
        && !first.is_tied
        && grammar.is_bad_start(&doc[..first.place.start], text(first))
    {
        run = rest;
    }
    if run.len() > MOST_TERMS {
        let key =
            |at: &usize| (run[*at].is_tied || run[*at].is_negation, run[*at].rarity.to_bits());
        let cut = (0..run.len()).min_by_key(key).unwrap_or(0);
        divide(grammar, doc, &run[..cut], found);
        divide(grammar, doc, &run[cut + 1..], found);
    } else if let (Some(first), Some(last)) = (run.first(), run.last()) {
        let (before, after) = (&doc[..first.place.start], &doc[last.place.end..]);
        found(run, before_tied(before).len()..doc.len() - after_tied(after).len());
    }
}

// A stop word that a hyphen ties on belongs to the phrase, as in "built-in" and "state-of-the-art".

/// What comes after the words that are tied to the start of `text`.
fn after_tied(mut text: &str) -> &str {
    for _ in 0..MOST_TIED {
        match text.strip_prefix(HYPHENS) {
            Some(rest) if rest.starts_with(is_letter) => text = rest.trim_start_matches(is_letter),
            _ => break,
        }
    }
    text
}

/// What comes before the words that are tied to the end of `text`.
fn before_tied(mut text: &str) -> &str {
    for _ in 0..MOST_TIED {
        match text.strip_suffix(HYPHENS) {
            Some(rest) if rest.ends_with(is_letter) => text = rest.trim_end_matches(is_letter),
            _ => break,
        }
    }
    text
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic()
}

/// Whether the words of `doc` at `last` and `next` can be neighbours in a phrase. `follows` is the
/// analyzer's view, which sees through invisible characters but not through hyphens.
fn continues(doc: &str, last: &Range<usize>, next: &Range<usize>, follows: bool) -> bool {
    let gap = doc.get(last.end..next.start).unwrap_or_default();
    let (before, after) = (&doc[last.clone()], &doc[next.clone()]);
    let gap = before_tied(after_tied(gap));
    if gap.strip_prefix(HYPHENS).unwrap_or(gap).is_empty() {
        return true;
    }
    if !follows && !gap.chars().all(char::is_whitespace) {
        return false;
    }
    // Where words have no spaces between them, a space ends a clause.
    if gap.contains(char::is_whitespace) && are_unspaced(before, after) {
        return false;
    }
    // One line break may only be wrapping, but before a capital it ends a heading or an item.
    match gap.bytes().filter(|&byte| byte == b'\n').count() {
        0 => true,
        1 => !after.starts_with(char::is_uppercase),
        _ => false,
    }
}
