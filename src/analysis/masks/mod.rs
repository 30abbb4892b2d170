//! Word boundaries 64 bytes at a time, for text of ASCII and plain letters.
//!
//! There UAX #29 comes down to this: letters, digits and `_` join; `'` joins two letters; and
//! `'`, `.`, `,` or `;` joins two digits. Each class is a bit mask, with one bit a byte.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;

use std::ops::Range;

use super::Span;
use crate::interrupt;

#[derive(Default, Debug, PartialEq)]
struct Masks {
    /// ASCII letters, and every byte of another character.
    letter: u64,
    digit: u64,
    underscore: u64,
    apostrophe: u64,
    dot: u64,
    /// `,` and `;`.
    comma: u64,
    /// `+` and `#`.
    sign: u64,
}

/// What the caller must still see to.
#[derive(Default, Clone, Copy)]
pub struct Leftovers {
    /// A dot stands between letters, and may be inside an abbreviation.
    pub dotted: bool,
    /// A word starts with `_`, and may have nothing else.
    pub underscored: bool,
    /// A word has an apostrophe between letters.
    pub apostrophe: bool,
    /// A number has a comma in it.
    pub comma_in_number: bool,
    pub dot_in_number: bool,
    /// `+` or `#` follows a letter.
    pub signed: bool,
}

impl Leftovers {
    /// For words that were found some other way.
    pub const ALL: Self = Self {
        dotted: true,
        underscored: true,
        apostrophe: true,
        comma_in_number: true,
        dot_in_number: true,
        signed: true,
    };
}

/// Appends the words of `padded[range]`. At least 65 bytes must follow the range. Unless
/// `underscores` join, they part words.
#[inline]
pub fn split(
    padded: &[u8],
    range: Range<usize>,
    underscores: bool,
    words: &mut Vec<Span>,
    left: &mut Leftovers,
) {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_available() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx512::split(padded, range, underscores, words, left) };
    } else if avx2::is_available() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx2::split(padded, range, underscores, words, left) };
    }
    split_with(classify, list, padded, range, underscores, words, left);
}

#[inline(always)]
fn split_with(
    classify: impl Fn(&[u8; 64]) -> Masks,
    list: impl Fn(u64, u32, &mut [u32; 64]),
    padded: &[u8],
    range: Range<usize>,
    underscores: bool,
    words: &mut Vec<Span>,
    left: &mut Leftovers,
) {
    // Starts and ends in turn. A block adds at most 64.
    let mut edges = [0u32; 128 + 64];
    let mut count = 0;
    let (mut letter_carry, mut digit_carry, mut word_carry) = (0, 0, 0);
    let joining = if underscores { u64::MAX } else { 0 };
    let mut at = range.start;
    while at <= range.end {
        let block: &[u8; 65] = padded[at..].first_chunk().expect("the text is padded");
        let masks = classify(block.first_chunk().expect("65 is more than 64"));
        let remaining = range.end - at;
        let (valid, next) = match remaining {
            ..64 => ((1 << remaining) - 1, b' '),
            64 => (u64::MAX, b' '),
            _ => (u64::MAX, block[64]),
        };
        let (letter, digit) = (masks.letter & valid, masks.digit & valid);
        let between = |class: u64, carry: u64, next: bool| {
            (class << 1 | carry) & (class >> 1 | u64::from(next) << 63)
        };
        let in_letters = between(letter, letter_carry, is_letter(next));
        let in_digits = between(digit, digit_carry, next.is_ascii_digit());
        let word = letter
            | digit
            | masks.underscore & valid & joining
            | masks.apostrophe & in_letters
            | (masks.apostrophe | masks.dot | masks.comma) & in_digits;
        let changes = word ^ (word << 1 | word_carry);
        left.dotted |= masks.dot & in_letters != 0;
        left.apostrophe |= masks.apostrophe & in_letters != 0;
        left.comma_in_number |= masks.comma & in_digits != 0;
        left.dot_in_number |= masks.dot & in_digits != 0;
        left.signed |= masks.sign & (letter << 1 | letter_carry) != 0;
        left.underscored |= masks.underscore & word & changes != 0;
        (letter_carry, digit_carry, word_carry) = (letter >> 63, digit >> 63, word >> 63);

        list(changes, at as u32, edges[count..].first_chunk_mut().expect("kept below 128"));
        count += changes.count_ones() as usize;
        if count >= 128 {
            words.extend_from_slice(edges[..count].as_chunks().0);
            edges[0] = edges[count - 1];
            count %= 2;
        }
        at += 64;
        interrupt::check_every(at / 64);
    }
    words.extend_from_slice(edges[..count].as_chunks().0);
}

/// Writes `base` plus the place of each set bit to the front of `out`, and anything after those.
#[inline(always)]
fn list(mut bits: u64, base: u32, out: &mut [u32; 64]) {
    for (round, places) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        // Prose has about 22 a block, so testing sooner would only mispredict.
        if round >= 3 && bits == 0 {
            break;
        }
        for place in places {
            *place = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
    }
}

#[inline]
fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() | (byte >= 0x80)
}

fn classify(block: &[u8; 64]) -> Masks {
    // Written so that the compiler vectorises the tests; a product gathers eight flags into a byte.
    #[inline(always)]
    fn mask(block: &[u8; 64], test: impl Fn(u8) -> bool) -> u64 {
        let flags = block.map(|byte| u8::from(test(byte)));
        let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |mask, &eight| mask << 8 | gather(eight))
    }
    Masks {
        letter: mask(block, is_letter),
        digit: mask(block, |byte| byte.is_ascii_digit()),
        underscore: mask(block, |byte| byte == b'_'),
        apostrophe: mask(block, |byte| byte == b'\''),
        dot: mask(block, |byte| byte == b'.'),
        comma: mask(block, |byte| (byte == b',') | (byte == b';')),
        sign: mask(block, |byte| (byte == b'+') | (byte == b'#')),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn every_processor_finds_the_same_words(text in "[aZ19_'.,;@\\[`{é /:]{0,700}", underscores: bool) {
            let padded = format!("{text}{:65}", "");
            let (mut chosen, mut portable) = (Vec::new(), Vec::new());
            let left = &mut Leftovers::default();
            split(padded.as_bytes(), 0..text.len(), underscores, &mut chosen, left);
            split_with(classify, list, padded.as_bytes(), 0..text.len(), underscores, &mut portable, left);
            prop_assert_eq!(&chosen, &portable);
            #[cfg(target_arch = "x86_64")]
            if avx2::is_available() {
                chosen.clear();
                // SAFETY: the processor has the features that the function is compiled for.
                unsafe { avx2::split(padded.as_bytes(), 0..text.len(), underscores, &mut chosen, left) };
                prop_assert_eq!(chosen, portable);
            }
        }
    }
}
