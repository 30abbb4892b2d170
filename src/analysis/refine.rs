//! Where words end otherwise than UAX #29 says: at a change of script, around an apostrophe, and
//! after the signs of "c++".

use icu_properties::CodePointMapData;
use icu_properties::props::Script;

use super::chars::{is_letter, is_numeric};
use super::{Span, range, span};
use crate::interrupt;

/// Articles and pronouns of French, Italian and Catalan, as they stand before a vowel.
const ELIDED: [&str; 27] = [
    "all", "anch", "c", "coll", "com", "d", "dagl", "dall", "degl", "dell", "dov", "j", "jusqu",
    "l", "lorsqu", "m", "nell", "puisqu", "qu", "quell", "quest", "quoiqu", "s", "sull", "t", "un",
    "v",
];
/// Elided too, but it stays, as a word of its own.
const FRENCH_NEGATION: &str = "n";
const VOWELS: &str = "aeiouyhàáâäæèéêëìíîïòóôöœùúûüAEIOUYHÀÁÂÄÆÈÉÊËÌÍÎÏÒÓÔÖŒÙÚÛÜ";
/// After these, "'s" is a verb and no possessive.
const CONTRACTED: [&str; 13] = [
    "he", "here", "how", "it", "let", "she", "that", "there", "what", "when", "where", "who", "why",
];

fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(word))
}

/// Calls `visit` for each of `places`, in order, with the last word that starts at or before it.
#[inline]
fn words_at(
    places: impl Iterator<Item = usize>,
    words: &mut [Span],
    mut visit: impl FnMut(usize, &mut Span),
) {
    for (step, at) in places.enumerate() {
        interrupt::check_every(step);
        if let Some(last) = words.partition_point(|word| word[0] as usize <= at).checked_sub(1) {
            visit(at, &mut words[last]);
        }
    }
}

/// Takes off the "l'" of "l'avion" and, with `possessives`, the "'s" of "baker's".
pub fn trim_at_apostrophes(text: &str, possessives: bool, words: &mut Vec<Span>) {
    let mut negations = Vec::new();
    words_at(memchr::memchr_iter(b'\'', text.as_bytes()), words, |at, word| {
        if at >= word[1] as usize {
            return;
        }
        let (before, after) = (&text[word[0] as usize..at], &text[at + 1..word[1] as usize]);
        if after.eq_ignore_ascii_case("s") {
            if possessives && !before.is_empty() && !is_one_of(before, &CONTRACTED) {
                word[1] = at as u32;
            }
        } else if after.starts_with(|c| VOWELS.contains(c)) {
            let negates = before.eq_ignore_ascii_case(FRENCH_NEGATION);
            negations.extend(negates.then_some([word[0], at as u32]));
            if negates || is_one_of(before, &ELIDED) {
                word[0] = at as u32 + 1;
            }
        }
    });
    insert(words, negations);
}

/// Puts the sorted `more` among `words`, each before any word that starts later.
pub fn insert(words: &mut Vec<Span>, more: Vec<Span>) {
    if !more.is_empty() {
        *words = itertools::merge(std::mem::take(words), more).collect();
    }
}

/// Gives a single letter the "++" or "#" that follows it.
pub fn keep_signs(text: &str, words: &mut [Span]) {
    words_at(memchr::memchr2_iter(b'+', b'#', text.as_bytes()), words, |at, word| {
        let rest = text[at..].strip_prefix("++").or_else(|| text[at..].strip_prefix('#'));
        if range(*word) == (at.wrapping_sub(1)..at)
            && text.as_bytes()[at - 1].is_ascii_alphabetic()
            && let Some(rest) = rest
            && !rest.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '+' | '#'))
        {
            word[1] = (text.len() - rest.len()) as u32;
        }
    });
}

/// Cuts words where Latin letters meet those of another script, or digits meet Hangul. Greek letters
/// stay, as in "μm".
pub fn cut_between_scripts(text: &str, words: &mut Vec<Span>) {
    let script = |c: char| match CodePointMapData::<Script>::new().get(c) {
        _ if is_numeric(c) => Some(Script::Common),
        Script::Common | Script::Inherited | Script::Greek => None,
        script => is_letter(c).then_some(script),
    };
    let mut parts = Vec::new();
    for (step, word) in words.iter_mut().enumerate() {
        interrupt::check_every(step);
        let (start, written) = (word[0] as usize, &text[range(*word)]);
        if !written.bytes().any(|byte| byte.is_ascii_alphanumeric()) || written.is_ascii() {
            continue;
        }
        let (mut last, mut after_digit) = (None, false);
        for (at, c) in written.char_indices() {
            interrupt::check_every(at);
            let Some(now) = script(c) else { continue };
            let is_digit = now == Script::Common;
            let changes = match is_digit {
                true => last == Some(Script::Hangul) && !after_digit,
                false if after_digit && now == Script::Hangul => true,
                false => last.is_some_and(|last| (last == Script::Latin) != (now == Script::Latin)),
            };
            if changes {
                let part = text[word[0] as usize..start + at].trim_end_matches(['\'', '"', '.']);
                parts.push(span(word[0] as usize..word[0] as usize + part.len()));
                (word[0], last) = ((start + at) as u32, None);
            }
            (last, after_digit) = (if is_digit { last } else { Some(now) }, is_digit);
        }
    }
    insert(words, parts);
}
