//! The table of letters: each one's script, its part in a cluster, and its label in the trie.

use std::cmp::Reverse;

use icu_properties::CodePointMapData;
use icu_properties::props::{self, GeneralCategory, GeneralCategoryGroup};

use crate::layout::{CLOSES, FOLLOWS, LEADS, Letter, SCRIPT_SHIFT, SPELLS, STRETCHES, Script};

/// Every letter below U+10000, without labels.
pub fn classify() -> Vec<Letter> {
    (0..=0xFFFF).map(|code| char::from_u32(code).map_or(0, describe)).collect()
}

/// Numbers the letters that occur in `text`. The trie packs best when a state's labels are close
/// together, so the alphabets keep their order and Han characters go by frequency.
pub fn label(letters: &mut [Letter], text: impl Iterator<Item = char>) {
    let mut uses = vec![0_u32; letters.len()];
    text.for_each(|c| uses[c as usize] += 1);
    let mut used: Vec<usize> = (0..letters.len()).filter(|&code| uses[code] > 0).collect();
    used.sort_by_key(|&code| {
        ((letters[code] >> SCRIPT_SHIFT) as u8 == Script::Han as u8).then_some(Reverse(uses[code]))
    });
    for (label, code) in (1..).zip(used) {
        letters[code] |= label;
    }
}

fn describe(c: char) -> Letter {
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    let mark = GeneralCategoryGroup::Mark.contains(category);
    let written = mark || GeneralCategoryGroup::Letter.contains(category) || c == '〇';
    // Whatever else turns up in a run is a stray mark.
    let Some(script) = script(c).filter(|_| written) else {
        return FOLLOWS;
    };

    let vowel_after = matches!(c, 'ะ' | 'า' | 'ๅ' | 'ະ' | 'າ');
    let small_kana = "ーぁぃぅぇぉゃゅょゎァィゥェォャュョヮッ".contains(c);
    let follows = mark
        || vowel_after
        || small_kana
        || matches!(c, 'ำ' | 'ຳ' | 'ຽ' | '々' | 'ゝ' | 'ゞ' | 'ヽ' | 'ヾ');
    // Vowels written first, vowels that need a final consonant, and the signs that stack consonants.
    let leads = matches!(c, 'เ'..='ไ' | 'ເ'..='ໄ' | '\u{E31}' | '\u{EB1}' | '\u{EBB}' | '\u{17D2}' | '\u{1039}');
    // The signs that silence a consonant or take its vowel away.
    let closes =
        matches!(c, '\u{E4C}' | '\u{ECC}' | '\u{17CB}' | '\u{17CD}' | '\u{1039}' | '\u{103A}');
    // The signs for "twice" and "and so on" are no part of the word before them.
    let sign = matches!(c, 'ๆ' | 'ฯ' | 'ໆ' | 'ຯ' | 'ៗ');
    let spells = if script == Script::Han { matches!(c, 'ァ'..='ヺ') } else { !sign };
    let stretches = sign || vowel_after || matches!(c, 'ก'..='ฮ' | 'ກ'..='ຮ');

    let flags = [
        (follows, FOLLOWS),
        (leads, LEADS),
        (closes, CLOSES),
        (spells, SPELLS),
        (stretches, STRETCHES),
    ];
    let flags: Letter = flags.iter().filter(|(set, _)| *set).map(|(_, flag)| flag).sum();
    (script as Letter) << SCRIPT_SHIFT | flags
}

fn script(c: char) -> Option<Script> {
    match CodePointMapData::<props::Script>::new().get(c) {
        props::Script::Thai => Some(Script::Thai),
        props::Script::Lao => Some(Script::Lao),
        props::Script::Khmer => Some(Script::Khmer),
        props::Script::Myanmar => Some(Script::Burmese),
        props::Script::Han | props::Script::Hiragana | props::Script::Katakana => Some(Script::Han),
        // Unicode gives these to no one script: both kinds of kana use them.
        _ => matches!(c, 'ー' | '〆' | '\u{3099}' | '\u{309A}').then_some(Script::Han),
    }
}
