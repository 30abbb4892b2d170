//! What is left of a spelling without the things that people leave off when they type it.
//!
//! An index lists spellings by their *skeleton*, so that a word's other forms lie beside it. Skeletons
//! are stored: a change to them needs a new analysis revision.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::canonical::unaccent;

/// The marks across which the parts of a word join.
#[inline]
pub fn is_joiner(byte: u8) -> bool {
    matches!(byte, b'-' | b'.' | b'/' | b'_')
}

/// The ways in which a document's spelling may differ from what was typed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Leniency {
    accents: bool,
    katakana: bool,
    dotless: bool,
}

impl Leniency {
    const ALL: Self = Self { accents: true, katakana: true, dotless: true };

    /// Each way that `typed` does not use itself.
    pub fn of(typed: &str) -> Self {
        Self {
            accents: !typed.chars().any(|c| bare(c).is_some()),
            katakana: !typed.chars().any(|c| hiragana(c).is_some()),
            dotless: !typed.contains('ı'),
        }
    }

    #[inline]
    fn push(self, c: char, out: &mut impl Extend<char>) {
        if let Some(letters) = self.accents.then(|| bare(c)).flatten() {
            out.extend(letters);
        } else {
            let dotted = (self.dotless && c == 'ı').then_some('i');
            out.extend([hiragana(c).filter(|_| self.katakana).or(dotted).unwrap_or(c)]);
        }
    }

    /// `spelling` as it may have been typed.
    #[inline]
    pub fn apply<'a>(self, spelling: &'a str, buffer: &'a mut String) -> &'a str {
        if spelling.is_ascii() || !spelling.chars().any(may_change) {
            return spelling;
        }
        buffer.clear();
        spelling.chars().for_each(|c| self.push(c, buffer));
        buffer
    }
}

#[inline]
fn may_change(c: char) -> bool {
    may_have_accent(c) || hiragana(c).is_some()
}

/// `spelling` under every leniency, and without spaces and joiners.
#[inline]
pub fn skeleton<'a>(spelling: &'a [u8], buffer: &'a mut String) -> &'a [u8] {
    let is_left_out = |byte: u8| is_joiner(byte) | (byte == b' ');
    if !spelling.iter().fold(false, |found, &byte| found | is_left_out(byte) | !byte.is_ascii()) {
        return spelling;
    }
    buffer.clear();
    let letters = str::from_utf8(spelling).unwrap_or_default().chars();
    letters
        .filter(|&c| !u8::try_from(c).is_ok_and(is_left_out))
        .for_each(|c| Leniency::ALL.push(c, buffer));
    buffer.as_bytes()
}

#[inline]
fn hiragana(katakana: char) -> Option<char> {
    let distance = u32::from('ァ') - u32::from('ぁ');
    ('ァ'..='ヶ').contains(&katakana).then(|| char::from_u32(u32::from(katakana) - distance))?
}

/// Latin, Greek, Cyrillic, Hebrew and Arabic, and their marks.
#[inline]
fn may_have_accent(c: char) -> bool {
    matches!(c, '\u{c0}'..='\u{652}' | '\u{1ab0}'..='\u{1aff}' | '\u{1dc0}'..='\u{1fff}')
}

/// The letters of `c` without its accents, if it has any.
#[inline]
fn bare(c: char) -> Option<impl Iterator<Item = char>> {
    /// Up to two letters of 15 bits each, or 0 if that has not been worked out.
    static KNOWN: [AtomicU32; 0x2000] = [const { AtomicU32::new(0) }; 0x2000];
    const IS_KNOWN: u32 = 1 << 31;
    let cell = (may_have_accent(c) && c != 'ı').then(|| &KNOWN[c as usize])?;
    if cell.load(Relaxed) == 0 {
        let letters = unaccent(c.encode_utf8(&mut [0; 4]));
        let packed = letters.chars().zip([0, 16]).map(|(c, shift)| u32::from(c) << shift);
        cell.store(IS_KNOWN | packed.sum::<u32>(), Relaxed);
    }
    let packed = cell.load(Relaxed) & !IS_KNOWN;
    let letters = [packed & 0xffff, packed >> 16].into_iter().filter(|&letter| letter != 0);
    (packed != u32::from(c)).then(|| letters.filter_map(char::from_u32))
}
