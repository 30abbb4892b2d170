//! Turns word lists into the tables that `analysis::dictionary` and `analysis::syllables` read in place.
//!
//! The tables decide what a term is: a change to them needs a new analysis revision.

#[path = "../src/analysis/dictionary/layout.rs"]
mod layout;
mod letters;
#[path = "../src/analysis/marks.rs"]
#[allow(dead_code, reason = "the tables need only some of the marks")]
mod marks;
#[path = "../src/analysis/syllables/layout.rs"]
mod syllable_layout;
mod thai;
mod trie;
mod vietnamese;
mod words;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    for input in [
        "build",
        "src/analysis/lists",
        "src/analysis/marks.rs",
        "src/analysis/dictionary/layout.rs",
        "src/analysis/syllables/layout.rs",
    ] {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));

    let mut letters = letters::classify();
    let words = words::all(&letters);
    letters::label(&mut letters, words.iter().flat_map(|(word, _)| word.chars()));
    let [short_thai, whole_thai] = thai::lists(&letters, &words);
    for (name, list) in
        [("words", words), ("short_thai_words", short_thai), ("whole_thai_words", whole_thai)]
    {
        let labels = |word: &str| word.chars().map(|c| letters[c as usize] as u16).collect();
        let labelled = list.iter().map(|(word, cost)| (labels(word), *cost)).collect();
        fs::write(out.join(name), trie::build(labelled))?;
    }
    let letters: Vec<u8> = letters.iter().flat_map(|letter| letter.to_le_bytes()).collect();
    fs::write(out.join("letters"), letters)?;

    for (prefix, is_bare) in [("", false), ("bare_", true)] {
        let (syllables, words) = vietnamese::tables(is_bare);
        fs::write(out.join(format!("{prefix}vietnamese_syllables")), syllables)?;
        fs::write(out.join(format!("{prefix}vietnamese_words")), words)?;
    }
    Ok(())
}
