//! Spellings that look the same and that Unicode normalisation leaves apart: Thai and Lao key
//! sequences, the two places for a Vietnamese tone mark, and Icelandic Ð for Vietnamese Đ.

use icu_casemap::CaseMapper;
use icu_normalizer::properties::{CanonicalComposition, CanonicalDecomposition, Decomposed};

use super::canonical::{Style, is_invisible};
use super::pinned::is_alphabetic;

/// Marks stack on a Thai or Lao consonant in the order of their rank.
#[inline]
fn rank(c: char) -> Option<u8> {
    match c {
        '\u{e3a}' | '\u{eba}' => Some(0),
        '\u{e38}' | '\u{e39}' | '\u{eb8}' | '\u{eb9}' => Some(1),
        '\u{e31}' | '\u{e34}'..='\u{e37}' | '\u{e47}' => Some(2),
        '\u{eb1}' | '\u{eb4}'..='\u{eb7}' | '\u{ebb}' | '\u{ebc}' => Some(2),
        '\u{e48}'..='\u{e4c}' | '\u{ec8}'..='\u{ecc}' => Some(3),
        '\u{e4d}' | '\u{ecd}' => Some(4),
        'ำ' | 'ຳ' => Some(5),
        _ => None,
    }
}

/// A Vietnamese a, e or y with a tone mark, taken apart.
fn toned_vowel(c: char) -> Option<(char, char)> {
    match CanonicalDecomposition::new().decompose(c) {
        Decomposed::Expansion(
            vowel @ ('a' | 'e' | 'y' | 'A' | 'E' | 'Y'),
            tone @ ('\u{300}' | '\u{301}' | '\u{303}' | '\u{309}' | '\u{323}'),
        ) => Some((vowel, tone)),
        _ => None,
    }
}

/// The part that a character plays in mending, below 16. Marks are their rank + 1.
#[derive(Clone, Copy, PartialEq)]
pub struct Role(pub u8);

impl Role {
    pub const NONE: Self = Self(0);
    const NIKHAHIT: Self = Self(5);
    const SARA_E: Self = Self(7);
    const SARA_AA: Self = Self(8);
    const TONED: Self = Self(9);
    const GLIDE: Self = Self(10);
    const ETH: Self = Self(11);

    pub fn of(c: char) -> Self {
        match (c, rank(c)) {
            (_, Some(rank)) => Self(rank + 1),
            ('เ' | 'ເ', _) => Self::SARA_E,
            ('า' | 'າ', _) => Self::SARA_AA,
            ('o' | 'u' | 'O' | 'U', _) => Self::GLIDE,
            ('ð' | 'Ð', _) => Self::ETH,
            _ if toned_vowel(c).is_some() => Self::TONED,
            _ => Self::NONE,
        }
    }

    /// Whether it is a Thai or Lao combining mark.
    #[inline]
    pub fn is_mark(self) -> bool {
        (1..=Self::NIKHAHIT.0).contains(&self.0)
    }

    /// Whether [`push`] may do more than append a character in this role after one in `before`.
    #[inline]
    pub fn may_mend(self, before: Self) -> bool {
        // For each role, a bit for each role before it.
        const AFTER: [u16; 16] = {
            let mut after = [0; 16];
            let mut mark = 1;
            while mark < Role::SARA_E.0 {
                after[mark as usize] = (1 << Role::SARA_E.0) - (1 << mark);
                mark += 1;
            }
            after[Role::SARA_E.0 as usize] = 1 << Role::SARA_E.0;
            after[Role::SARA_AA.0 as usize] = 1 << Role::NIKHAHIT.0;
            after[Role::TONED.0 as usize] = 1 << Role::GLIDE.0;
            after[Role::ETH.0 as usize] = u16::MAX;
            after
        };
        AFTER[usize::from(self.0 & 15)] >> (before.0 & 15) & 1 == 1
    }
}

/// Appends the folded `c` to `out`, whose last character, if any, it may mend. `rest` is the text
/// still to be folded.
pub fn push(out: &mut String, c: char, rest: &str, style: Style) {
    let before = out.chars().next_back().unwrap_or(' ');
    if matches!(c, 'ð' | 'Ð') {
        // No Icelandic word starts with it, and a Vietnamese syllable has đ nowhere else.
        let is_vietnamese = style.revised && !is_alphabetic(before);
        return out.push(if !is_vietnamese {
            c
        } else if c == 'ð' {
            'đ'
        } else {
            'Đ'
        });
    }
    let stem = out.len() - before.len_utf8();
    let replacement = match c {
        'เ' => [Some('แ'), None],
        'ເ' => [Some('ແ'), None],
        'า' => [Some('ำ'), None],
        'າ' => [Some('ຳ'), None],
        '\u{e00}'..='\u{eff}' => return insert_mark(out, c),
        _ => move_tone(&out[..stem], before, c, rest, style).unwrap_or([Some(before), Some(c)]),
    };
    out.truncate(stem);
    out.extend(replacement.into_iter().flatten());
}

/// Puts `mark` in its place among the marks that end `out`, unless it is there already.
fn insert_mark(out: &mut String, mark: char) {
    let stack = out.char_indices().rev().take_while(|&(_, c)| rank(c) >= rank(mark)).take(8);
    if stack.clone().all(|(_, c)| c != mark) {
        let higher = stack.filter(|&(_, c)| rank(c) > rank(mark)).last();
        out.insert(higher.map_or(out.len(), |(at, _)| at), mark);
    }
}

/// Moves the tone of a Vietnamese syllable that ends in oa, oe or uy to the first of the two.
fn move_tone(
    stem: &str,
    glide: char,
    toned: char,
    rest: &str,
    style: Style,
) -> Option<[Option<char>; 2]> {
    /// The onsets of the syllables that Vietnamese has, so that a name such as Noé is left alone.
    const BEFORE_OA: [&str; 15] =
        ["", "ch", "d", "đ", "g", "h", "kh", "l", "ng", "nh", "s", "t", "th", "tr", "x"];
    const BEFORE_OE: [&str; 9] = ["", "ch", "h", "kh", "l", "ng", "nh", "t", "x"];
    /// The first revision takes any onset, as all do before uy.
    const ONSETS: [&str; 24] = [
        "", "b", "c", "ch", "d", "đ", "g", "gi", "h", "k", "kh", "l", "m", "n", "ng", "nh", "ph",
        "r", "s", "t", "th", "tr", "v", "x",
    ];
    let (vowel, tone) = toned_vowel(toned)?;
    let pair = (glide.to_ascii_lowercase(), vowel.to_ascii_lowercase());
    let goes_on = rest.chars().find(|&c| !is_invisible(c)).is_some_and(is_alphabetic);
    if goes_on || !matches!(pair, ('o', 'a' | 'e') | ('u', 'y')) {
        return None;
    }
    let letters = stem.char_indices().rev().take_while(|&(_, c)| is_alphabetic(c)).take(3);
    let onset = &stem[letters.last().map_or(stem.len(), |(at, _)| at)..];
    let onset: String = onset.chars().map(|c| CaseMapper::new().simple_lowercase(c)).collect();
    let onsets: &[&str] = match pair {
        ('o', 'a') if style.revised => &BEFORE_OA,
        ('o', 'e') if style.revised => &BEFORE_OE,
        _ => &ONSETS,
    };
    let moved = CanonicalComposition::new().compose(glide, tone)?;
    onsets.contains(&onset.as_str()).then_some([Some(moved), Some(vowel)])
}
