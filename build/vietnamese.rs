//! The syllables and the words of Vietnamese, with their costs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use icu_normalizer::DecomposingNormalizerBorrowed;

use crate::marks::entries;
use crate::syllable_layout::*;
use crate::trie;

/// Less than any two syllables, so that a listed word is one term unless another overlaps it.
const COMMON_WORD: u16 = 95;
const OTHER_WORD: u16 = 105;

/// The table of syllables and the trie of words, perhaps for text without accents.
pub fn tables(is_bare: bool) -> (Vec<u8>, Vec<u8>) {
    let spell = |syllable: &str| if is_bare { bare(syllable) } else { syllable.to_owned() };
    let words: Vec<(Vec<String>, u16)> =
        words().map(|(word, cost)| (word.split(' ').map(spell).collect(), cost)).collect();

    let mut known = BTreeMap::<String, Known>::new();
    for syllable in words.iter().flat_map(|(word, _)| word) {
        known.entry(syllable.clone()).or_default().uses += 1;
    }
    let mut heading = "";
    for item in
        entries(include_str!("vietnamese_syllables.txt"), 2).flat_map(|line| line.text.split(' '))
    {
        if let Some(name) = item.strip_suffix(':') {
            heading = name;
            continue;
        }
        let syllable = known.entry(spell(item)).or_default();
        match heading {
            "negates" => syllable.flags |= NEGATES,
            // Without accents, nearly any syllable could be part of a name.
            "family" | "middle" | "given" if is_bare => {}
            "family" => syllable.flags |= FAMILY_NAME,
            "middle" => syllable.flags |= MIDDLE_NAME,
            "given" => syllable.flags |= GIVEN_NAME,
            cost => syllable.cost = syllable.cost.min(cost.parse().expect("a heading is a cost")),
        }
    }

    // The commonest go first: they get the slots that are tried first, and labels close together.
    let mut order: Vec<_> = known.iter().collect();
    order.sort_by_key(|(_, syllable)| (syllable.cost, Reverse(syllable.uses)));
    assert!(order.len() < SLOTS / 2, "the table of syllables must stay sparse");
    let (mut table, mut labels) = (vec![0_u128; SLOTS], BTreeMap::new());
    for (label, (text, syllable)) in (1..).zip(order) {
        assert!(text.len() <= KEY_BYTES, "{text} is too long for a syllable");
        let key = text.bytes().rev().fold(0, |key, byte| key << 8 | u128::from(byte));
        let free =
            (slot(key)..).map(|at| at % SLOTS).find(|&at| table[at] == 0).expect("it is sparse");
        let value = Syllable::from(label) | syllable.cost << COST_SHIFT | syllable.flags;
        table[free] = key & KEY_MASK | u128::from(value) << (8 * KEY_BYTES);
        labels.insert(text, label);
    }
    let labelled =
        |word: &[String]| word.iter().map(|syllable| labels[syllable]).collect::<Vec<u16>>();
    let trie = trie::build(words.iter().map(|(word, cost)| (labelled(word), *cost)).collect());
    (table.into_iter().flat_map(u128::to_le_bytes).collect(), trie)
}

struct Known {
    cost: Syllable,
    flags: Syllable,
    /// How many words have it.
    uses: u32,
}

impl Default for Known {
    fn default() -> Self {
        Self { cost: BOUND, flags: 0, uses: 0 }
    }
}

/// Those of several syllables. A stop word is among them, so that it is dropped only as a whole word.
fn words() -> impl Iterator<Item = (String, u16)> {
    let common = [
        include_str!("../src/analysis/lists/vietnamese_words.txt"),
        include_str!("../src/analysis/lists/stop/vietnamese.txt"),
    ];
    let common = common
        .into_iter()
        .flat_map(|list| entries(list, 2))
        .map(|entry| (entry.text.to_owned(), COMMON_WORD));
    let other = entries(include_str!("vietnamese_words.txt"), 2).flat_map(|line| {
        let (first, rests) = line.text.split_once(": ").expect("a line opens with a syllable");
        rests
            .split(' ')
            .map(move |rest| (format!("{first} {}", rest.replace('_', " ")), OTHER_WORD))
    });
    common.chain(other).filter(|(word, _)| word.contains(' '))
}

fn bare(syllable: &str) -> String {
    let letters = DecomposingNormalizerBorrowed::new_nfd().normalize_iter(syllable.chars());
    letters.map(|c| if c == 'đ' { 'd' } else { c }).filter(char::is_ascii).collect()
}
