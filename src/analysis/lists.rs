//! The built-in word lists: one entry a line, and `#` starts a comment line.

use crate::error::Result;
use crate::settings::choose;

macro_rules! stop_lists {
    ($($language:literal),*) => {
        [$(($language, include_str!(concat!("lists/stop/", $language, ".txt")))),*]
    };
}

static STOP_LISTS: [(&str, &str); 15] = stop_lists![
    "danish",
    "dutch",
    "english",
    "finnish",
    "french",
    "german",
    "italian",
    "norwegian",
    "portuguese",
    "russian",
    "spanish",
    "swedish",
    "thai",
    "turkish",
    "vietnamese"
];

fn entries(list: &'static str) -> impl Iterator<Item = &'static str> + Clone {
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The stop words of a language.
pub fn stopwords(language: &str) -> Result<impl Iterator<Item = &'static str> + Clone + use<>> {
    choose("stop word language", language, STOP_LISTS.into_iter()).map(entries)
}

/// Vietnamese words of several syllables.
pub fn vietnamese_words() -> impl Iterator<Item = &'static str> {
    entries(include_str!("lists/vietnamese_words.txt"))
}
