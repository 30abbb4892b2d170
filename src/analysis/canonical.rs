//! One spelling for what reads the same, defined on a base character and its marks.
//!
//! This is the definition and is slow. `chars` caches its answer for single characters, and
//! `fold` calls it only for the clusters that need it.

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Style {
    pub lowercase: bool,
    pub unaccent: bool,
    /// Whether the lower case of I is ı.
    pub turkish: bool,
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
        _ if c.is_whitespace() => out.push(' '),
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
