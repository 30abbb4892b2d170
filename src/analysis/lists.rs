//! The built-in word lists that are read at run time. `marks` describes their lines.

use super::marks::{Entry, entries};
use super::{FIRST_REVISION, REVISION};
use crate::error::Result;
use crate::settings::choose;

macro_rules! by_language {
    ($folder:literal: $($language:literal),*) => {
        [$(($language, include_str!(concat!("lists/", $folder, "/", $language, ".txt")))),*]
    };
}

static STOP_LISTS: [(&str, &str); 15] = by_language![
    "stop": "danish", "dutch", "english", "finnish", "french", "german", "italian", "norwegian",
    "portuguese", "russian", "spanish", "swedish", "thai", "turkish", "vietnamese"
];

static CHAT_LISTS: [(&str, &str); 3] = by_language!["chat": "english", "thai", "vietnamese"];

/// The words that negate the next one, in the languages where phrases look out for them.
pub fn negations(language: &str) -> &'static [&'static str] {
    match language {
        "english" => &["no", "not", "without"],
        "thai" => &["ไม่", "ไม่ค่อย", "อย่า", "มิ", "ไร้"],
        "vietnamese" => {
            &["không", "ko", "khong", "chưa", "chẳng", "chả", "đừng", "không thể", "chưa thể"]
        }
        _ => &[],
    }
}

/// The stop words of a language.
pub fn stopwords(language: &str) -> Result<impl Iterator<Item = &'static str> + Clone + use<>> {
    let list = choose("stop word language", language, STOP_LISTS.into_iter())?;
    Ok(entries(list, REVISION).map(|entry| entry.text))
}

/// The stop words of a language under a revision, if it has any.
pub fn stop_entries(language: &str, revision: u16) -> impl Iterator<Item = Entry> + use<> {
    let list = STOP_LISTS.iter().find(|(name, _)| *name == language);
    entries(list.map_or("", |(_, list)| list), revision)
}

/// Thai words that are terms, but only add a question, a degree or a tone to others.
pub fn thai_particles() -> impl Iterator<Item = &'static str> {
    let once_stopped = stop_entries("thai", FIRST_REVISION).filter(|entry| entry.has_left);
    once_stopped
        .map(|entry| entry.text)
        .chain(include_str!("lists/thai_particles.txt").lines().skip(1))
}

/// The Vietnamese words of several syllables that the first revision knows.
pub fn first_vietnamese_words() -> impl Iterator<Item = &'static str> {
    entries(include_str!("lists/vietnamese_words.txt"), FIRST_REVISION).map(|entry| entry.text)
}

/// Each chat spelling of a language, and its plain word. A line is `plain word: spellings`.
pub fn chat_spellings(
    language: &str,
) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let list = CHAT_LISTS.iter().find(|(name, _)| *name == language).map_or("", |(_, list)| list);
    let lines = entries(list, REVISION).filter_map(|entry| entry.text.split_once(": "));
    lines.flat_map(|(plain, spellings)| spellings.split(' ').map(move |chat| (chat, plain)))
}

/// English words that keep a double letter when they are stretched.
pub fn doubled_words() -> impl Iterator<Item = &'static str> {
    entries(include_str!("lists/doubled.txt"), REVISION).flat_map(|entry| entry.text.split(' '))
}
