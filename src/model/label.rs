//! A term's spelling as people write it.

use std::borrow::Cow;

use crate::analysis::is_dictionary_script;

/// A label as people write it. An n-gram has a space between its words, which Thai and Chinese do
/// not, and folding has lost Greek's final sigma.
pub fn readable(label: &[u8]) -> Cow<'_, str> {
    let label = String::from_utf8_lossy(label);
    if label.is_ascii() || !label.contains([' ', 'σ']) {
        return label;
    }
    let mut joined = String::with_capacity(label.len());
    for (number, word) in label.split(' ').enumerate() {
        if number > 0 && !are_unspaced(&joined, word) {
            joined.push(' ');
        }
        match word.strip_suffix('σ').filter(|rest| rest.ends_with(char::is_alphabetic)) {
            Some(rest) => joined.extend([rest, "ς"]),
            None => joined.push_str(word),
        }
    }
    joined.into()
}

/// Whether `before` ends, and `after` starts, in a script that puts no space between words.
pub fn are_unspaced(before: &str, after: &str) -> bool {
    before.ends_with(is_dictionary_script) && after.starts_with(is_dictionary_script)
}
