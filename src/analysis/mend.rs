//! Spellings that look the same and that Unicode normalisation leaves apart: Thai and Lao key
//! sequences, and the two places for a Vietnamese tone mark.

use icu_normalizer::properties::{CanonicalComposition, CanonicalDecomposition, Decomposed};

use super::canonical::is_invisible;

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

/// Whether [`push`] ever does more than append `c`.
pub fn is_mendable(c: char) -> bool {
    rank(c).is_some() || matches!(c, 'เ' | 'า' | 'ເ' | 'າ') || toned_vowel(c).is_some()
}

/// Whether [`push`] may do more than append the mendable `c` after `before`.
#[inline]
pub fn may_mend(before: char, c: char) -> bool {
    match c {
        'เ' | 'ເ' => before == c,
        'า' | 'າ' => rank(before) == Some(4),
        '\u{e00}'..='\u{eff}' => rank(before) >= rank(c),
        _ => matches!(before, 'o' | 'u' | 'O' | 'U'),
    }
}

/// Appends the folded, mendable `c` to `out`. `rest` is the text still to be folded.
pub fn push(out: &mut String, c: char, rest: &str) {
    let Some(before) = out
        .chars()
        .next_back()
        .filter(|&before| may_mend(before, c))
    else {
        return out.push(c);
    };
    let stem = out.len() - before.len_utf8();
    let replacement = match c {
        'เ' => [Some('แ'), None],
        'ເ' => [Some('ແ'), None],
        'า' => [Some('ำ'), None],
        'າ' => [Some('ຳ'), None],
        '\u{e00}'..='\u{eff}' => return insert_mark(out, c),
        _ => move_tone(&out[..stem], before, c, rest).unwrap_or([Some(before), Some(c)]),
    };
    out.truncate(stem);
    out.extend(replacement.into_iter().flatten());
}

/// Puts `mark` in its place among the marks that end `out`, unless it is there already.
fn insert_mark(out: &mut String, mark: char) {
    let stack = out
        .char_indices()
        .rev()
        .take_while(|&(_, c)| rank(c) >= rank(mark))
        .take(8);
    if stack.clone().all(|(_, c)| c != mark) {
        let higher = stack.filter(|&(_, c)| rank(c) > rank(mark)).last();
        out.insert(higher.map_or(out.len(), |(at, _)| at), mark);
    }
}

/// Moves the tone of a Vietnamese syllable that ends in oa, oe or uy to the first of the two.
fn move_tone(stem: &str, glide: char, toned: char, rest: &str) -> Option<[Option<char>; 2]> {
    const ONSETS: [&str; 24] = [
        "", "b", "c", "ch", "d", "đ", "g", "gi", "h", "k", "kh", "l", "m", "n", "ng", "nh", "ph",
        "r", "s", "t", "th", "tr", "v", "x",
    ];
    let (vowel, tone) = toned_vowel(toned)?;
    let pair = (glide.to_ascii_lowercase(), vowel.to_ascii_lowercase());
    let goes_on = rest
        .chars()
        .find(|&c| !is_invisible(c))
        .is_some_and(char::is_alphabetic);
    if goes_on || !matches!(pair, ('o', 'a' | 'e') | ('u', 'y')) {
        return None;
    }
    let letters = stem
        .char_indices()
        .rev()
        .take_while(|(_, c)| c.is_alphabetic())
        .take(3);
    let onset = stem[letters.last().map_or(stem.len(), |(at, _)| at)..].to_lowercase();
    let moved = CanonicalComposition::new().compose(glide, tone)?;
    ONSETS
        .contains(&onset.as_str())
        .then_some([Some(moved), Some(vowel)])
}
