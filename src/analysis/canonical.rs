//! One spelling for what reads the same, defined on a base character and its marks.
//!
//! This is the definition and is slow. `chars` caches its answer for single characters, and
//! `fold` calls it only for the clusters that need it.

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};

use super::chars::is_space;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Style {
    pub lowercase: bool,
    pub unaccent: bool,
    /// Whether the lower case of I is ı.
    pub turkish: bool,
    /// Whether the letters that Arabic and Persian write differently take their Persian forms.
    pub persian: bool,
    /// Whether the rules of analysis revision 2 apply.
    pub revised: bool,
}

impl Style {
    pub const DEFAULT: Self =
        Self { lowercase: true, unaccent: false, turkish: false, persian: false, revised: true };
}

/// The one way to write a character that keyboards and scripts write in several, if it needs any.
fn usual_form(c: char, style: Style) -> Option<char> {
    let is_digit =
        |c| CodePointMapData::<GeneralCategory>::new().get(c) == GeneralCategory::DecimalNumber;
    match c {
        'ك' | 'ک' => Some(if style.persian { 'ک' } else { 'ك' }),
        'ي' | 'ی' => Some(if style.persian { 'ی' } else { 'ي' }),
        '٫' => Some('.'),
        '٬' => Some(','),
        '׳' => Some('\''),
        '״' => Some('"'),
        // The stroke that stretches an Arabic word, and the skin tones of emoji.
        'ـ' | '\u{1f3fb}'..='\u{1f3ff}' => None,
        // The nukta of Devanagari, Bengali and Gurmukhi, which is often left off.
        '\u{93c}' | '\u{9bc}' | '\u{a3c}' if style.unaccent => None,
        'ऩ' | 'ऱ' | 'ऴ' if style.unaccent => char::from_u32(u32::from(c) - 1),
        // Unicode keeps every script's digits in order, in runs of ten.
        _ if !c.is_ascii() && is_digit(c) => {
            let before = ('\0'..c).rev().take_while(|&c| is_digit(c)).count();
            char::from_digit(before as u32 % 10, 10)
        }
        _ => Some(c),
    }
}

pub fn is_invisible(c: char) -> bool {
    CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

/// Appends `c` without its typography. Compatibility decomposition applies only to width variants,
/// ligatures, subscripts and styled alphabets: in full it would glue ™ to a brand and take Thai ำ apart.
pub fn push_plain(out: &mut String, c: char) {
    match c {
        '‘' | '’' | '‛' | 'ʼ' | '´' | '\u{1ffd}' => out.push('\''),
        '“' | '”' | '„' | '‟' => out.push('"'),
        '\u{2010}' | '\u{2011}' => out.push('-'),
        // The frame around the digit of a keycap emoji.
        '\u{20e3}' => {}
        'Ĳ'
        | 'ĳ'
        | 'Ǆ'..='ǌ'
        | 'Ǳ'..='ǳ'
        | 'և'
        | '₀'..='₉'
        | '\u{2f00}'..='\u{2fd5}'
        | '\u{fb00}'..='\u{fdef}'
        | '\u{fe50}'..='\u{fefc}'
        | '\u{ff01}'..='\u{ff9f}'
        | '\u{ffa1}'..='\u{ffee}'
        | '\u{1d400}'..='\u{1d7ff}' => {
            out.extend(DecomposingNormalizer::new_nfkd().normalize_iter([c].into_iter()));
        }
        _ if c.is_ascii() => out.push(c),
        _ if is_space(c) => out.push(' '),
        _ if is_invisible(c) => {}
        _ => out.push(c),
    }
}

/// The spelling of `cluster` under `style`, in NFC.
pub fn canonical(cluster: &str, style: Style) -> String {
    let (nfc, nfd) = (ComposingNormalizer::new_nfc(), DecomposingNormalizer::new_nfd());
    let mut text = String::with_capacity(cluster.len());
    cluster.chars().for_each(|c| push_plain(&mut text, c));
    if style.lowercase {
        if style.turkish {
            text = nfc.normalize(&text).replace('I', "ı");
        }
        text = CaseMapper::new().fold_string(&nfd.normalize(&text)).replace("i\u{307}", "i");
    }
    if style.revised {
        text = nfc.normalize_iter(text.chars()).filter_map(|c| usual_form(c, style)).collect();
    }
    if style.unaccent { unaccent(&text) } else { nfc.normalize(&text).into_owned() }
}

/// Other ways to write a folded character, for an encoding that lacks it.
pub fn stand_ins(c: char) -> impl Iterator<Item = String> {
    let parts: Vec<char> =
        DecomposingNormalizer::new_nfd().normalize_iter([c].into_iter()).collect();
    // Windows-1258 has ê and a dot below, but neither ệ nor a circumflex on its own.
    let with_one_mark_apart = (1..parts.len()).map(move |apart| {
        let mut rest = parts.clone();
        let mark = rest.remove(apart);
        ComposingNormalizer::new_nfc().normalize_iter(rest.into_iter()).chain([mark]).collect()
    });
    let micro = (c == 'μ').then(|| "µ".to_owned());
    micro.into_iter().chain(with_one_mark_apart).chain([c.to_uppercase().collect()])
}

/// `text` in NFC, without Latin, Greek and Cyrillic accents or Hebrew and Arabic vowel points.
pub fn unaccent(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in DecomposingNormalizer::new_nfd().normalize_iter(text.chars()) {
        let bare = match c {
            // Й is a letter of its own.
            '\u{306}' if out.ends_with(['и', 'И']) => "\u{306}",
            '\u{300}'..='\u{36f}'
            | '\u{591}'..='\u{5bd}'
            | '\u{5bf}'
            | '\u{5c1}'
            | '\u{5c2}'
            | '\u{64b}'..='\u{652}'
            | '\u{1ab0}'..='\u{1aff}'
            | '\u{1dc0}'..='\u{1dff}' => "",
            'đ' | 'ð' => "d",
            'Đ' | 'Ð' => "D",
            'ħ' => "h",
            'Ħ' => "H",
            'ı' => "i",
            'ł' => "l",
            'Ł' => "L",
            'ø' => "o",
            'Ø' => "O",
            'æ' => "ae",
            'Æ' => "AE",
            'œ' => "oe",
            'Œ' => "OE",
            _ => {
                out.push(c);
                continue;
            }
        };
        out.push_str(bare);
    }
    ComposingNormalizer::new_nfc().normalize(&out).into_owned()
}
