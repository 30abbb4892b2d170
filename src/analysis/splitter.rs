//! The ways to find the words of a folded text.

use regex_automata::Input;
use regex_automata::meta::Regex;

use super::chars::{Info, is_space};
use super::dictionary::Segmenter;
use super::fold::Folded;
use super::masks::Leftovers;
use super::{Span, boundaries, span};
use crate::error::{Error, Result};
use crate::interrupt;

const MAX_PATTERN_BYTES: usize = 10_000;
const MAX_COMPILED_BYTES: usize = 10 << 20;
/// How far a pattern is sure to see past the start of a match. With no bound, each of many short
/// matches could read to the end of the text, as those of `.*x|a` do.
const LOOKAHEAD: usize = 256;

pub enum Splitter {
    Unicode(boundaries::Rules),
    Whitespace,
    /// Python's `\b\w\w+\b`.
    Python,
    Pattern(Regex),
}

impl Splitter {
    pub fn pattern(pattern: &str) -> Result<Self> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(Error::too_large("pattern", format!("{MAX_PATTERN_BYTES} bytes")));
        }
        let config = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let regex =
            Regex::builder().configure(config).build(pattern).map_err(|error| {
                match error.syntax_error() {
                    Some(syntax) => Error::BadPattern { cause: syntax.to_string() },
                    None => Error::too_large("pattern", "10 MB once compiled"),
                }
            })?;
        Ok(Self::Pattern(regex))
    }

    #[inline]
    pub fn split(
        &self,
        folded: &Folded,
        segmenter: &mut Segmenter,
        words: &mut Vec<Span>,
    ) -> Leftovers {
        words.clear();
        match self {
            Self::Unicode(rules) => return boundaries::split(folded, *rules, segmenter, words),
            Self::Whitespace => runs(folded.text(), 1, words, |c| !is_space(c)),
            Self::Python => runs(folded.text(), 2, words, |c| match c.is_ascii() {
                true => c.is_ascii_alphanumeric() | (c == '_'),
                false => Info::of(c).is_alphanumeric(),
            }),
            Self::Pattern(regex) => matches(regex, folded.text(), words),
        }
        Leftovers::default()
    }
}

/// Appends each run of at least `shortest` characters that pass `test`.
fn runs(text: &str, shortest: usize, words: &mut Vec<Span>, test: impl Fn(char) -> bool) {
    let mut chars = text.char_indices();
    while let Some((start, _)) = chars.find(|&(_, c)| test(c)) {
        let mut length = 1;
        let end = chars.find(|&(_, c)| {
            length += 1;
            !test(c)
        });
        if length - usize::from(end.is_some()) >= shortest {
            interrupt::check_every(words.len());
            words.push(span(start..end.map_or(text.len(), |(at, _)| at)));
        }
    }
}

/// Appends each match, or its group if the pattern has exactly one, as scikit-learn does.
fn matches(regex: &Regex, text: &str, words: &mut Vec<Span>) {
    let mut captures = (regex.captures_len() == 2).then(|| regex.create_captures());
    let (mut at, mut width) = (0, 2 * LOOKAHEAD);
    while at < text.len() {
        interrupt::check();
        let end = text.ceil_char_boundary(at + width);
        let input = Input::new(text).span(at..end);
        let is_last = end == text.len();
        match regex.search(&input) {
            None if is_last => break,
            None => at = text.floor_char_boundary(end - LOOKAHEAD),
            // The end of the window may have cut the match short, or hidden an earlier one.
            Some(found) if !is_last && found.end() + LOOKAHEAD > end => {
                let sure = text.floor_char_boundary(found.start().min(end - LOOKAHEAD));
                width *= if sure - at < LOOKAHEAD / 2 { 2 } else { 1 };
                at = sure;
                continue;
            }
            Some(found) => {
                let word = captures.as_mut().map_or(Some(found.span()), |captures| {
                    regex.search_captures(&input.span(found.span()), captures);
                    captures.get_group(1)
                });
                words.extend(word.filter(|word| !word.is_empty()).map(|word| span(word.range())));
                at = text.ceil_char_boundary(found.end() + usize::from(found.is_empty()));
            }
        }
        width = 2 * LOOKAHEAD;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(100))]

        #[test]
        fn windows_find_what_one_search_finds(
            text in "(a{1,3}|é{1,700}| {1,700}|[ b#]){0,60}",
            pattern in prop::sample::select(&["[aéb]+", "#[ab]", "a*", "(?m)^a|b$", "[^ ]+"][..]),
        ) {
            let regex = Regex::new(pattern).unwrap();
            let mut words = Vec::new();
            matches(&regex, &text, &mut words);
            let whole = regex.find_iter(&text).filter(|found| !found.is_empty());
            prop_assert_eq!(words, whole.map(|found| span(found.range())).collect::<Vec<_>>());
        }
    }
}
