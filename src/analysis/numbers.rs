//! What a number is, and the separators between its thousands.

use std::ops::Range;

use itertools::Itertools;

use super::Span;
use super::chars::{is_letter, is_numeric};
use super::edits::Edits;
use crate::interrupt;

/// Whether `word` has a digit and no letter.
pub fn is_number(word: &str) -> bool {
    word.contains(is_numeric) && !word.contains(is_letter)
}

/// Whether `text` may write the number in `term` with separators.
#[inline]
pub fn may_be_grouped(term: &[u8], text: &[u8]) -> bool {
    let digits = |bytes: &[u8]| bytes.iter().all(u8::is_ascii_digit);
    let is_separator = |at: usize| {
        at > 0 && digits(&text[at - 1..at]) && text.get(at + 1..at + 4).is_some_and(digits)
    };
    term.windows(4).any(digits) && memchr::memchr2_iter(b',', b'.', text).any(is_separator)
}

/// Those of `words` that have a comma or a dot after a digit.
pub fn candidates<'a>(text: &'a str, words: &'a [Span]) -> impl Iterator<Item = Span> + 'a {
    let bytes = text.as_bytes();
    let signs =
        memchr::memchr2_iter(b',', b'.', bytes).enumerate().filter_map(move |(step, at)| {
            interrupt::check_every(step);
            bytes[..at].last().is_some_and(u8::is_ascii_digit).then_some(at as u32)
        });
    let around = |at: u32| {
        words[..words.partition_point(|word| word[0] <= at)].last().filter(|word| at < word[1])
    };
    signs.filter_map(around).copied().dedup()
}

/// Takes the separators out of a number in the word `text[word]`, as in "12,000". With `dots`,
/// "12.000" is that number too.
#[inline]
pub fn ungroup(text: &[u8], word: Range<usize>, dots: bool, edits: &mut Edits) {
    const SHORTEST: usize = "1,000".len();
    if word.len() < SHORTEST {
        return;
    }
    let Some(skipped) = text[word.clone()].iter().position(u8::is_ascii_digit) else {
        return;
    };
    let start = word.start + skipped;
    let is_in_number = |byte: &&u8| byte.is_ascii_digit() || matches!(byte, b',' | b'.');
    let number = &text[start..][..text[start..word.end].iter().take_while(is_in_number).count()];
    let Some(&separator) = number.iter().find(|byte| !byte.is_ascii_digit()) else {
        return;
    };
    // After a letter, a dot is that of a version.
    if separator == b'.' && !(dots && skipped == 0) || number[0] == b'0' {
        return;
    }
    let whole = number.iter().take_while(|&&byte| byte == separator || byte.is_ascii_digit());
    let (whole, fraction) = number.split_at(whole.count());
    let mut sizes = whole.split(|&byte| byte == separator).map(<[u8]>::len);
    // India writes 1,00,000.
    let is_grouped = sizes.next() <= Some(3)
        && sizes.next_back() == Some(3)
        && sizes.all(|size| size == 3 || size == 2 && separator == b',')
        && fraction.iter().skip(1).all(u8::is_ascii_digit);
    if is_grouped {
        for at in memchr::memchr_iter(separator, whole) {
            edits.replace(start + at..start + at + 1, "");
        }
    }
}
