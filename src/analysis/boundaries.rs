//! The words of a folded text: UAX #29, with dictionaries for scripts that have no spaces.
//!
//! The text is dealt out in stretches: plain ones to `masks`, runs of one script to `dictionary`,
//! and the few words with some other character to the full rules.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::chars::{Info, Kind, is_emoji, is_letter};
use super::dictionary::{self, Segmenter, ThaiWords};
use super::fold::Folded;
use super::masks::{self, Leftovers};
use super::pinned::is_numeric;
use super::{Span, range, refine, span};
use crate::interrupt;

/// A longer run is segmented in pieces, which bounds memory and the wait for a cancel.
const LONGEST_RUN: usize = 60_000;

/// The ways in which analyzers differ over where a word ends.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Whether the rules of analysis revision 2 apply: underscores part words, emoji are words, and
    /// `refine` has its say.
    pub revised: bool,
    /// Whether "'s" comes off here, as no stemmer takes it off later.
    pub possessives: bool,
    pub thai: ThaiWords,
}

#[inline]
pub fn split(
    folded: &Folded,
    rules: Rules,
    segmenter: &mut Segmenter,
    words: &mut Vec<Span>,
) -> Leftovers {
    let (text, padded, kinds) = (folded.text(), folded.padded().as_bytes(), folded.kinds());
    let mut left = Leftovers::default();
    if kinds.are_all_letters() {
        masks::split(padded, 0..text.len(), !rules.revised, words, &mut left);
    } else {
        deal(text, padded, rules, segmenter, words, &mut left);
    }
    if left.underscored {
        words.retain(|&word| padded[range(word)].iter().any(|&byte| byte != b'_'));
    }
    if rules.revised && (kinds.has(Kind::Foreign) || kinds.has(Kind::Other)) {
        refine::cut_between_scripts(text, words);
    }
    if left.dotted {
        join_abbreviations(text, words);
    }
    if rules.revised && left.apostrophe {
        refine::trim_at_apostrophes(text, rules.possessives, words);
    }
    if rules.revised && left.signed {
        refine::keep_signs(text, words);
    }
    left
}

fn deal(
    text: &str,
    padded: &[u8],
    rules: Rules,
    segmenter: &mut Segmenter,
    words: &mut Vec<Span>,
    left: &mut Leftovers,
) {
    // `text[plain..at]` is plain and not yet split.
    let (mut plain, mut at, mut steps) = (0, 0, 0);
    let mut letter_end = None;
    while let Some(skipped) = text.as_bytes()[at..].iter().position(|byte| !byte.is_ascii()) {
        interrupt::check_every(steps);
        steps += 1;
        let found = at + skipped;
        let Some(c) = text[found..].chars().next() else {
            break;
        };
        at = found + c.len_utf8();
        let after_letter =
            || letter_end == Some(found) || found > 0 && padded[found - 1].is_ascii_alphabetic();
        let kind = match Info::of(c).kind() {
            Kind::Mark if after_letter() => Kind::Letter,
            kind => kind,
        };
        let end_of_plain = match kind {
            Kind::Letter | Kind::Foreign => {
                letter_end = Some(at);
                continue;
            }
            Kind::Break | Kind::Emoji | Kind::Dictionary => found,
            Kind::Mark | Kind::Other => text[plain..found].rfind(' ').map_or(plain, |n| plain + n),
        };
        if text[plain..end_of_plain].bytes().any(|byte| byte != b' ') {
            masks::split(padded, plain..end_of_plain, !rules.revised, words, left);
        }
        if kind == Kind::Dictionary {
            at = split_run(text, found, rules.thai, segmenter, words);
            left.dotted |= padded[at] == b'.';
        } else if kind == Kind::Emoji {
            words.extend(rules.revised.then(|| span(found..at)));
        } else if kind != Kind::Break {
            let ends = |c: char| c == ' ' || Info::of(c).kind() == Kind::Dictionary;
            at = text[at..].find(ends).map_or(text.len(), |n| at + n);
            split_by_the_rules(text, end_of_plain..at, rules.revised, words);
            *left = Leftovers { underscored: left.underscored, ..Leftovers::ALL };
        }
        plain = at;
    }
    masks::split(padded, plain..text.len(), !rules.revised, words, left);
}

/// Segments the run of one dictionary script at `start`, and returns where it ends.
fn split_run(
    text: &str,
    start: usize,
    thai: ThaiWords,
    segmenter: &mut Segmenter,
    words: &mut Vec<Span>,
) -> usize {
    let rest = &text[start..];
    let script = rest.chars().next().and_then(dictionary::script).expect("a run starts here");
    let ends = |&(at, c): &(usize, char)| match dictionary::script(c) {
        _ if at >= LONGEST_RUN => at >= LONGEST_RUN + 100 || is_letter(c),
        Some(other) => other != script,
        None => Info::of(c).kind() != Kind::Mark,
    };
    let known = dictionary::plain_opening(script, &rest.as_bytes()[..rest.len().min(LONGEST_RUN)]);
    let mut others = rest[known..].char_indices().map(|(at, c)| (known + at, c));
    let run = &rest[..others.find(ends).map_or(rest.len(), |(at, _)| at)];
    segmenter.split(script, thai, run, |word| {
        if has_letter_or_digit(&run[word.clone()]) {
            words.push(span(start + word.start..start + word.end));
        }
    });
    interrupt::check();
    start + run.len()
}

#[inline]
fn has_letter_or_digit(text: &str) -> bool {
    text.chars().any(|c| Info::of(c).is_alphanumeric())
}

fn is_mark(c: char) -> bool {
    Info::of(c).kind() == Kind::Mark
}

/// UAX #29, and then a cut at each `.` or `:` between letters. If `revised`, `_` cuts too, and emoji
/// are words.
fn split_by_the_rules(text: &str, stretch: Range<usize>, revised: bool, words: &mut Vec<Span>) {
    for (step, (at, segment)) in text[stretch.clone()].split_word_bound_indices().enumerate() {
        interrupt::check_every(step);
        let base = stretch.start + at;
        if revised && segment.starts_with(is_emoji) && !has_letter_or_digit(segment) {
            words.push(span(base..base + segment.trim_end_matches(is_mark).len()));
            continue;
        }
        let is_cut = |&(at, sign): &(usize, &str)| match sign {
            "_" => revised,
            _ => !segment[..at].trim_end_matches(is_mark).ends_with(is_numeric),
        };
        let cuts = segment.match_indices(['.', ':', '_']).filter(is_cut).map(|(at, _)| at);
        let mut start = 0;
        for end in cuts.chain([segment.len()]) {
            let piece = segment[start..end].trim_start_matches(is_mark);
            if has_letter_or_digit(piece) {
                words.push(span(base + end - piece.len()..base + end));
            }
            start = end + 1;
        }
    }
}

/// Joins single letters that have only a dot between them.
fn join_abbreviations(text: &str, words: &mut Vec<Span>) {
    let is_initial = |word: Span| {
        let mut chars = text[range(word)].chars();
        // Thai abbreviates so too, as in ก.ค. for July.
        let is_alphabetic = |c| Info::of(c).kind().is_letter() || matches!(c, 'ก'..='ฮ');
        chars.next().is_some_and(is_alphabetic)
            && chars.all(|c| is_mark(c) || Info::of(c).role().is_mark())
    };
    let mut previous = [0, 0];
    let mut is_first = true;
    words.dedup_by(|word, joined| {
        let before = if std::mem::take(&mut is_first) { *joined } else { previous };
        previous = *word;
        let joins = text.as_bytes()[before[1] as usize] == b'.'
            && word[0] == before[1] + 1
            && is_initial(*word)
            && is_initial(before);
        if joins {
            joined[1] = word[1];
        }
        joins
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::analysis::canonical::Style;
    use crate::analysis::fold::Folding;

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]

        #[test]
        fn fast_path_equals_the_full_rules(
            source in prop_oneof![
                "[abZ019_'.,;:\" \n!-]{0,300}",
                "[ -~]{0,300}",
                "[ab1_'.,: éđяא\"·—²٣‿😀Ⓐक\u{93f}\u{94d}\u{301}\u{332}한]{0,150}",
                "([a1'. ]|\\PC){0,40}",
            ],
            revised: bool,
        ) {
            let style = Style { revised, ..Style::DEFAULT };
            let rules = Rules { revised, possessives: true, thai: ThaiWords::Short };
            let mut folded = Folded::default();
            folded.set(&source, Folding { style, collapse: false, python: false });
            if folded.text().contains(|c| dictionary::script(c).is_some()) {
                return Ok(());
            }
            let (mut fast, mut full) = (Vec::new(), Vec::new());
            split(&folded, rules, &mut Segmenter::default(), &mut fast);
            split_by_the_rules(folded.text(), 0..folded.text().len(), revised, &mut full);
            if revised {
                refine::cut_between_scripts(folded.text(), &mut full);
            }
            join_abbreviations(folded.text(), &mut full);
            if revised {
                refine::trim_at_apostrophes(folded.text(), true, &mut full);
                refine::keep_signs(folded.text(), &mut full);
            }
            prop_assert_eq!(fast, full);
        }
    }
}
