//! Finishes and corrects what was typed, from a corpus's own spellings.

use std::cmp::Reverse;
use std::ops::Range;

use super::patterns::{Patterns, Shape, has_digit, may_be_cut_otherwise};
use super::scoring::{Vocabulary, each_whole_word};
use super::syntax::{self, Kind, Operand};
use super::typos::Near;
use crate::analysis::{Analyzer, Gap, Leniency, Typed, fields, is_in_word, is_space};
use crate::error::{Error, Result};
use crate::model::readable;
use crate::terms::TermTable;

/// An unfinished word of Thai or Vietnamese may have been cut into this many.
const MOST_PIECES: usize = 4;
/// A correction may mend one error from the first number of letters, and two from the second.
const LETTERS_FOR_ERRORS: [usize; 2] = [3, 5];
const MAX_WORDS: usize = 1000;

/// For each shape, the spellings that meet it, with their occurrences.
fn find(
    corpus: &impl Vocabulary,
    analyzer: &Analyzer,
    shapes: Vec<Shape>,
) -> Result<Vec<TermTable<u64>>> {
    let mut patterns = Patterns::default();
    let ids: Vec<_> = shapes.into_iter().map(|shape| patterns.add(shape, None)).collect();
    let mut found: Vec<_> = ids.iter().map(|_| TermTable::default()).collect();
    each_whole_word(corpus, analyzer, &patterns, |pattern, spelled| {
        for (_, found) in ids.iter().zip(&mut found).filter(|(id, _)| **id == pattern) {
            *found.entry(spelled.spelling.into()) += spelled.occurrences;
        }
    })?;
    Ok(found)
}

/// The words outside operators, with their places in `typed`, whether each has a `*`, and where the text
/// that it is in ends.
fn words_in(analyzer: &Analyzer, typed: &str) -> Result<Vec<(Typed, bool, usize)>> {
    fn gather(operands: &[Operand], texts: &mut Vec<(Range<usize>, bool)>) {
        for operand in operands {
            match &operand.kind {
                Kind::Words { text, prefix, .. } => texts.push((text.clone(), *prefix)),
                Kind::Phrase { text, .. } => texts.push((text.clone(), false)),
                Kind::Sequence(inner) | Kind::Either(inner) | Kind::Both(inner) => {
                    gather(inner, texts)
                }
            }
        }
    }
    let (mut texts, mut words) = (Vec::new(), Vec::new());
    gather(&syntax::parse(typed)?, &mut texts);
    for (text, is_prefix) in texts {
        crate::interrupt::check();
        for word in analyzer.typed(&typed[text.clone()]) {
            let place = text.start + word.place.start..text.start + word.place.end;
            let is_prefix = is_prefix && place.end == text.end;
            words.push((Typed { place, ..word }, is_prefix, text.end));
        }
        if words.len() > MAX_WORDS {
            return Err(Error::too_large("search", "1,000 words"));
        }
    }
    Ok(words)
}

/// The `top` ways to finish the last word of `typed`, each with that spelling's occurrences.
pub fn complete(
    corpus: &impl Vocabulary,
    analyzer: &Analyzer,
    typed: &str,
    top: usize,
) -> Result<Vec<(String, u64)>> {
    let words = words_in(analyzer, typed)?;
    let Some(&(Typed { place: ref last, .. }, _, end)) = words.last() else {
        return Ok(Vec::new());
    };
    // Each text that the last word may end, the shortest first, after where that starts.
    // Marks that cling to it are its next letters, as in "c+" on the way to "c++".
    let marks = typed[last.end..end].split(is_space).next().unwrap_or_default();
    let (mut starts, mut shapes, mut text) =
        (Vec::new(), Vec::new(), fields::folded_name(marks).into_owned());
    for (word, ..) in words.iter().rev().take(MOST_PIECES) {
        text.insert_str(0, &word.spelling);
        starts.push(word.place.start);
        shapes.push(Shape::Prefix(text.clone(), Leniency::of(&text)));
        match word.gap {
            Gap::Nothing => {}
            Gap::Space if analyzer.joins_syllables() => text.insert(0, ' '),
            _ => break,
        }
    }
    let mut found = find(corpus, analyzer, shapes)?.into_iter().zip(starts);
    let Some((spellings, start)) = found.rfind(|(spellings, _)| !spellings.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut best: Vec<_> =
        spellings.iter().map(|(spelling, &count)| (Reverse(count), spelling.bytes())).collect();
    crate::least::keep_least(&mut best, top, |&key| key);
    let (before, after) =
        (&typed[..start], typed[last.end + marks.len()..].trim_start_matches('*').trim_end());
    let finish =
        |(Reverse(count), spelling)| (format!("{before}{}{after}", readable(spelling)), count);
    Ok(best.into_iter().map(finish).collect())
}

/// `typed` with each word that the corpus lacks replaced by its likeliest correction, if any has one.
pub fn suggest(
    corpus: &impl Vocabulary,
    analyzer: &Analyzer,
    typed: &str,
) -> Result<Option<String>> {
    let words = words_in(analyzer, typed)?.into_iter();
    let may_change = |(word, is_prefix, _): &(Typed, bool, usize)| {
        !is_prefix
            && !word.is_stop_word
            && !has_digit(&word.spelling)
            && word.spelling.starts_with(is_in_word)
    };
    let mut unknown: Vec<_> = words.filter(may_change).map(|(word, ..)| word).collect();
    // A word that a search finds in another form is not misspelt.
    let shapes = unknown.iter().map(|Typed { spelling, .. }| {
        match may_be_cut_otherwise(spelling, analyzer.joins_syllables()) {
            true => Shape::Inside(spelling.clone(), false, Leniency::of(spelling)),
            false => Shape::letters(&[spelling], true),
        }
    });
    let mut seen = find(corpus, analyzer, shapes.collect())?.into_iter();
    unknown.retain(|_| seen.next().is_some_and(|seen| seen.is_empty()));

    let mut corrections = Vec::new();
    for (least, errors) in LETTERS_FOR_ERRORS.into_iter().zip(1..) {
        unknown.retain(|word| {
            word.spelling.chars().count() >= least && Near::new(&word.spelling, errors).is_some()
        });
        let shapes = unknown.iter().map(|word| Shape::Typo(word.spelling.clone(), errors));
        let mut found = find(corpus, analyzer, shapes.collect())?.into_iter();
        unknown.retain(|word| {
            let near = found.next().unwrap_or_default();
            let best =
                near.iter().map(|(spelling, &count)| (Reverse(count), spelling.bytes())).min();
            corrections.extend(
                best.map(|(_, spelling)| (word.place.clone(), readable(spelling).into_owned())),
            );
            best.is_none()
        });
    }
    corrections.sort_by_key(|(place, _)| place.start);
    let (mut corrected, mut done) = (String::new(), 0);
    for (place, spelling) in &corrections {
        corrected.extend([&typed[done..place.start.max(done)], spelling]);
        done = place.end.max(done);
    }
    Ok((!corrections.is_empty()).then(|| corrected + &typed[done..]))
}
