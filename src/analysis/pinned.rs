//! Three questions that the first analysis revision answered by Unicode 17, from the compiler's tables.
//!
//! No term may depend on the compiler. So they are put to ICU4X, which has Unicode 18, and the
//! characters that came with that version are taken as unassigned.

use std::borrow::Cow;

use icu_casemap::CaseMapper;
use icu_locale_core::LanguageIdentifier;
use icu_properties::CodePointSetData;
use icu_properties::props::Alphabetic;

/// The first and the last of each run of new characters for which some answer would differ.
#[rustfmt::skip]
const NEWER: [[u32; 2]; 36] = [
    [0x558, 0x558], [0x58b, 0x58c], [0x5c8, 0x5c9], [0xb53, 0xb54], [0x1ade, 0x1adf], [0x1aec, 0x1af0],
    [0x208f, 0x208f], [0x209d, 0x209f], [0xa7dd, 0xa7dd], [0xa7e2, 0xa7e2], [0xab6c, 0xab6d],
    [0x107bb, 0x107bf], [0x10ec9, 0x10ecf], [0x10ed9, 0x10eee], [0x10ef0, 0x10ef9], [0x11b0a, 0x11b0a],
    [0x11df0, 0x11df1], [0x1246f, 0x1246f], [0x12475, 0x1247f], [0x12550, 0x12686], [0x18cd6, 0x18cda],
    [0x18d1f, 0x18d20], [0x18e00, 0x19191], [0x191a0, 0x191d2], [0x1b123, 0x1b128], [0x1b168, 0x1b168],
    [0x1d127, 0x1d128], [0x1d25b, 0x1d25c], [0x1d6a6, 0x1d6a6], [0x1df1f, 0x1df24], [0x1df2b, 0x1df7f],
    [0x1df80, 0x1df81], [0x1df90, 0x1df96], [0x1dfcd, 0x1dfff], [0x2b81e, 0x2b81e], [0x3d000, 0x3fc3f],
];

#[inline]
fn is_newer(c: char) -> bool {
    let code = u32::from(c);
    code >= NEWER[0][0]
        && NEWER.get(NEWER.partition_point(|run| run[1] < code)).is_some_and(|run| run[0] <= code)
}

#[inline]
pub fn is_alphabetic(c: char) -> bool {
    match c.is_ascii() {
        true => c.is_ascii_alphabetic(),
        false => CodePointSetData::new::<Alphabetic>().contains(c) && !is_newer(c),
    }
}

pub fn is_numeric(c: char) -> bool {
    super::chars::is_numeric(c) && !is_newer(c)
}

/// Python's `str.lower`.
pub fn lowercase(text: &str) -> Cow<'_, str> {
    let lower = |part| CaseMapper::new().lowercase_to_string(part, &LanguageIdentifier::UNKNOWN);
    if !text.contains(is_newer) {
        return lower(text);
    }
    let parts = text.split_inclusive(is_newer).flat_map(|part| {
        let known = part.strip_suffix(is_newer).unwrap_or(part);
        [lower(known), part[known.len()..].into()]
    });
    parts.collect::<String>().into()
}

/// The bytes of `c` in [`lowercase`]. Only İ becomes two characters, the second a dot.
pub fn lowercase_length(c: char) -> usize {
    match c {
        'İ' => "i\u{307}".len(),
        _ if is_newer(c) => c.len_utf8(),
        _ => CaseMapper::new().simple_lowercase(c).len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_with_unicode_17_agrees_on_every_character() {
        if char::UNICODE_VERSION.0 != 17 {
            return;
        }
        for c in '\0'..='\u{3ffff}' {
            assert_eq!(
                (is_alphabetic(c), is_numeric(c)),
                (c.is_alphabetic(), c.is_numeric()),
                "{c:?}"
            );
            assert_eq!(crate::analysis::is_space(c), c.is_whitespace());
            assert_eq!(lowercase_length(c), c.to_lowercase().map(char::len_utf8).sum::<usize>());
            let around_sigma = format!("aΣ{c} aΣ{c}a {c}Σ a{c}Σ");
            assert_eq!(lowercase(&around_sigma), around_sigma.to_lowercase());
        }
    }
}
