//! The words of every script, each with its cost.

use std::collections::HashSet;

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_provider::prelude::*;
use icu_segmenter::provider::{
    Baked, DictionaryBreakData, SegmenterDictionaryAutoV2, SegmenterDictionaryExtendedV2,
};

use crate::layout::{FOLLOWS, Letter, SCRIPT_SHIFT};

/// The cost of a word whose frequency is unknown. With no better knowledge, the fewest words win.
pub const PLAIN: u16 = 120;
/// The cost of a very short Thai word that `thai.txt` leaves out. These are rare in fact, but turn up
/// by chance inside any name.
const OBSCURE: u16 = 180;
/// The least cost of a very short katakana word, for the same reason.
const KATAKANA_FRAGMENT: u16 = 200;
/// Two words of this many characters do not make a third by chance.
const SHORTEST_PART: usize = 5;

/// The words in NFC, each made of characters that have a script in `letters`. A word may be listed
/// twice: its lower cost holds.
pub fn all(letters: &[Letter]) -> Vec<(String, u16)> {
    let mut words = everyday_thai();
    for (word, _) in load::<SegmenterDictionaryExtendedV2>("thaidict") {
        // The signs for "twice" and "and so on" stand alone, so that a search finds the word before.
        let word = if word.starts_with('ฯ') { &word } else { word.trim_end_matches('ฯ') };
        let bases = word.chars().filter(|&c| letters[c as usize] & FOLLOWS == 0).count();
        let short = word.chars().count() <= 2 || bases <= 1;
        if !word.contains('ๆ') {
            words.push((word.to_owned(), if short { OBSCURE } else { PLAIN }));
        }
    }
    for word in ["laodict", "khmerdict", "burmesedict"].into_iter().flat_map(simple_words) {
        // Two Lao ligatures are also typed as their parts.
        words.push((word.replace('ໜ', "ຫນ").replace('ໝ', "ຫມ"), PLAIN));
        words.push((word, PLAIN));
    }
    let nfc = ComposingNormalizerBorrowed::new_nfc();
    for (word, _) in &mut words {
        *word = nfc.normalize(word).into_owned();
    }
    for (word, cost) in load::<SegmenterDictionaryAutoV2>("cjdict") {
        let fragment = word.chars().count() <= 2 && word.chars().all(|c| matches!(c, 'ァ'..='ー'));
        words.push((word, cost.max(if fragment { KATAKANA_FRAGMENT } else { 0 })));
    }

    let has_script =
        |c: char| letters.get(c as usize).is_some_and(|l| (l >> SCRIPT_SHIFT) as u8 != 0);
    words.retain(|(word, _)| word.chars().all(has_script));
    words
}

/// A dictionary less its long compounds, whose parts search better. The Thai one has few as it is.
fn simple_words(name: &str) -> Vec<String> {
    let words = load::<SegmenterDictionaryExtendedV2>(name);
    let parts: HashSet<&str> = words
        .iter()
        .map(|(word, _)| word.as_str())
        .filter(|word| word.chars().count() >= SHORTEST_PART)
        .collect();
    let compound = |word: &str| {
        word.char_indices()
            .any(|(at, _)| parts.contains(&word[..at]) && parts.contains(&word[at..]))
    };
    words.iter().map(|(word, _)| word.clone()).filter(|word| !compound(word)).collect()
}

fn everyday_thai() -> Vec<(String, u16)> {
    let lines = include_str!("thai.txt").lines().filter(|line| !line.starts_with('#'));
    let mut words = Vec::new();
    let mut cost = PLAIN;
    for item in lines.flat_map(str::split_whitespace) {
        match item.parse() {
            Ok(number) => cost = number,
            Err(_) => words.push((item.to_owned(), cost)),
        }
    }
    words
}

/// One of ICU4X's dictionaries. Only the Chinese and Japanese one has costs.
fn load<M>(name: &str) -> Vec<(String, u16)>
where
    M: DataMarker<DataStruct = DictionaryBreakData<'static>>,
    Baked: DataProvider<M>,
{
    let id = DataIdentifierBorrowed::for_marker_attributes(
        DataMarkerAttributes::from_str_or_panic(name),
    );
    let response = Baked.load(DataRequest { id, ..Default::default() });
    match response.expect("the dictionary is compiled in").payload.get() {
        DictionaryBreakData::Char16Trie(trie) => {
            trie.iter2().map(|(word, cost)| (word, cost as u16)).collect()
        }
        DictionaryBreakData::ZeroTrie { alphabet, trie } => {
            let alphabet: Vec<char> = alphabet.iter_chars().collect();
            let spell = |key: String| key.bytes().map(|at| alphabet[usize::from(at)]).collect();
            trie.iter().map(|(key, cost)| (spell(key), cost as u16)).collect()
        }
    }
}
