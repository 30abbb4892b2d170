//! The Thai words of analysis revision 2, each costed by how common it is.
//!
//! The `kham-core` crate supplies PyThaiNLP's word list and the word counts of the Thai National
//! Corpus, both CC0. To those come the Thai words of `words`, and our own lists.

use std::collections::{BTreeMap, BTreeSet};

use kham_core::dict::BUILTIN_WORDS;
use kham_core::freq::FreqMap;

use crate::layout::{FOLLOWS, Letter, SCRIPT_SHIFT, Script};
use crate::marks::entries;
use crate::words::PLAIN;

/// About the number of words that the corpus has.
const CORPUS_SIZE: f64 = 3e7;
/// The most that a word costs, however rare.
const RARE: u16 = 150;
/// The most that a very short word costs. The rare ones turn up by chance inside any name.
const OBSCURE: u16 = 190;
/// The most that a word of our own lists costs: the corpus is older than many of them.
const EVERYDAY: u16 = 105;
const NEGATION: &str = "ไม่";
/// A word after or before one of these is a phrase, not a compound.
const NEVER_FIRST: [&str; 7] = ["ก็", "จะ", "ใน", "และ", "เป็น", "มี", "ทุก"];
const NEVER_LAST: [&str; 5] = ["กับ", "ว่า", "สำหรับ", "แล้ว", "มาก"];
/// An entry of the word list with more characters is a saying or a title.
const LONGEST: usize = 20;

type Costs<'a> = BTreeMap<&'a str, u16>;

/// The words for searching, with few compounds; and the whole words of the `thai` analyzer.
pub fn lists(letters: &[Letter], first_words: &[(String, u16)]) -> [Vec<(String, u16)>; 2] {
    let letter = |c: char| letters.get(c as usize).copied().unwrap_or(0);
    // A letter without a label is obsolete, and giving it one would change the first revision's cuts.
    let is_known =
        |letter: Letter| (letter >> SCRIPT_SHIFT) as u8 == Script::Thai as u8 && letter as u16 != 0;
    let is_thai = |word: &str| !word.is_empty() && word.chars().map(letter).all(is_known);
    let counts = FreqMap::builtin();
    let cost = |word: &str| {
        let bases = word.chars().filter(|&c| letter(c) & FOLLOWS == 0).count();
        let most = if word.chars().count() <= 2 || bases <= 1 { OBSCURE } else { RARE };
        let share = f64::from(counts.get(word).max(1)) / CORPUS_SIZE;
        ((-10.0 * libm::log(share)) as u16).min(most)
    };

    let mut short = Costs::new();
    for (word, first_cost) in first_words.iter().filter(|(word, _)| is_thai(word)) {
        let most = if *first_cost < PLAIN { EVERYDAY } else { OBSCURE };
        short
            .entry(word)
            .and_modify(|known| *known = most.min(*known))
            .or_insert(cost(word).min(most));
    }

    let stop_list = entries(include_str!("../src/analysis/lists/stop/thai.txt"), 2);
    let stop_words: BTreeSet<&str> = stop_list.map(|entry| entry.text).collect();
    let function_words = entries(include_str!("../src/analysis/lists/stop/thai.txt"), 1);
    let function_words: BTreeSet<&str> = function_words.map(|entry| entry.text).collect();
    let listed: BTreeSet<&str> =
        BUILTIN_WORDS.lines().map(str::trim).filter(|word| is_thai(word)).collect();
    let is_word = |rest: &str| listed.contains(rest) && rest.chars().count() > 1;
    let mut whole = short.clone();
    for &word in &listed {
        let is_phrase = is_made_of(word, &|part| function_words.contains(part))
            || NEVER_FIRST.iter().filter_map(|first| word.strip_prefix(first)).any(is_word)
            || NEVER_LAST.iter().filter_map(|last| word.strip_suffix(last)).any(is_word);
        if (3..=LONGEST).contains(&word.chars().count()) && !word.contains(['ๆ', 'ฯ']) && !is_phrase
        {
            whole.entry(word).or_insert_with(|| cost(word));
        }
    }
    whole.retain(|word, _| !word.contains(NEGATION) || *word == NEGATION);
    for word in own_words().chain(stop_words).filter(|word| is_thai(word) && !word.contains('ๆ'))
    {
        whole.insert(word, cost(word).min(EVERYDAY));
    }

    // Loan words and names are no compounds, so they serve a search too.
    let is_common = |part: &str| short.get(part).is_some_and(|&cost| cost < RARE);
    let simple: Vec<_> = whole.iter().filter(|(word, _)| !is_made_of(word, &is_common)).collect();
    let short = short.iter().chain(simple).map(|(word, cost)| (word.to_string(), *cost)).collect();
    [short, whole.iter().map(|(word, cost)| (word.to_string(), *cost)).collect()]
}

/// Whether `word` is two or more parts in a row that pass `test`.
fn is_made_of(word: &str, test: &dyn Fn(&str) -> bool) -> bool {
    let is_joint =
        |at: usize| test(&word[..at]) && (test(&word[at..]) || is_made_of(&word[at..], test));
    word.char_indices().any(|(at, _)| at > 0 && is_joint(at))
}

/// Chat spellings are among them, so that `social` finds them.
fn own_words() -> impl Iterator<Item = &'static str> {
    let lists =
        [include_str!("whole_thai.txt"), include_str!("../src/analysis/lists/chat/thai.txt")];
    let lines = lists.into_iter().flat_map(|list| entries(list, 2));
    lines.flat_map(|line| line.text.split([' ', ':'])).filter(|word| !word.is_empty())
}
