//! A short list of words that every word of a text is looked up in.
//!
//! Whether a word is listed cannot be foreseen, so a hash table spends most of its time on wrong
//! guesses at branches. Here a word's hash picks the one entry that it could be, and a comparison
//! without a branch tells whether it is.

use crate::budget::Footprint;
use crate::terms::{Term, TermTable};

const SLOT_BITS: u32 = 13;
/// In a slot that several entries share, or one that is too long to compare at once.
const ASK_THE_TABLE: u16 = u16::MAX;
/// The bytes of a word that its key holds.
const KEY_BYTES: usize = 15;

#[derive(Default)]
pub struct QuickTable<V> {
    table: TermTable<V>,
    /// Each slot's place in `entries`, of which the first matches nothing. Empty until it is sealed.
    slots: Vec<u16>,
    entries: Vec<(u128, V)>,
}

/// The word's opening and its length, and their slot.
#[inline(always)]
fn key_and_slot(word: Term) -> (u128, usize) {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let opening = word.part(0..word.len().min(KEY_BYTES)).packed().unwrap_or(0);
    let key = opening | u128::from(word.len() > KEY_BYTES) << 127;
    let mixed =
        (key as u64 ^ ((key >> 64) as u64).wrapping_mul(ODD)).wrapping_add(word.len() as u64);
    (key, (mixed.wrapping_mul(ODD) >> (64 - SLOT_BITS)) as usize)
}

impl<V: Copy + Default> QuickTable<V> {
    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// For filling it, before it is sealed.
    pub fn entry(&mut self, word: &str) -> &mut V {
        self.table.entry(word.into())
    }

    pub fn seal(&mut self) {
        self.slots = vec![0; if self.is_empty() { 0 } else { 1 << SLOT_BITS }];
        self.entries = vec![Default::default()];
        for (word, &value) in self.table.iter() {
            let (key, slot) = key_and_slot(word);
            if self.slots[slot] == 0 && word.len() <= KEY_BYTES {
                self.slots[slot] = self.entries.len() as u16;
                self.entries.push((key, value));
            } else {
                self.slots[slot] = ASK_THE_TABLE;
            }
        }
    }

    /// The default for a word that is not listed.
    #[inline(always)]
    pub fn get(&self, word: Term) -> V {
        let (key, slot) = key_and_slot(word);
        let entry = self.slots.get(slot).and_then(|&at| self.entries.get(usize::from(at)));
        match entry {
            Some(&(listed, value)) => {
                std::hint::select_unpredictable(listed == key, value, V::default())
            }
            None => self.table.get(word).copied().unwrap_or_default(),
        }
    }
}

impl<V> Footprint for QuickTable<V> {
    fn bytes(&self) -> usize {
        self.table.memory() + self.slots.bytes() + self.entries.bytes()
    }
}
