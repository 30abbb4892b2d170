//! Turns ICU4X's dictionaries into the tables that `analysis::dictionary` reads in place.
//!
//! The tables decide what a term is: a change to them needs a new analysis revision.

#[path = "../src/analysis/dictionary/layout.rs"]
mod layout;
mod letters;
mod trie;
mod words;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rerun-if-changed=src/analysis/dictionary/layout.rs");

    let mut letters = letters::classify();
    let words = words::all(&letters);
    letters::label(&mut letters, words.iter().flat_map(|(word, _)| word.chars()));
    let labels = |word: &str| word.chars().map(|c| letters[c as usize] as u16).collect();
    let nodes = trie::build(words.iter().map(|(word, cost)| (labels(word), *cost)).collect());

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let letters: Vec<u8> = letters.iter().flat_map(|letter| letter.to_le_bytes()).collect();
    fs::write(out.join("letters"), letters)?;
    let nodes: Vec<u8> = nodes
        .iter()
        .map(|node| u64::from(node.base) | u64::from(node.label) << 32 | u64::from(node.cost) << 48)
        .flat_map(u64::to_le_bytes)
        .collect();
    fs::write(out.join("trie"), nodes)
}
