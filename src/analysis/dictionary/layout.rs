//! The tables that the build script writes and the segmenter reads in place.
//!
//! Letters: one little-endian [`Letter`] for each code point below U+10000.
//!
//! Trie: a double array of [`Node`]s holding a list of words. The edge labelled `l` out of
//! the state with base `b` is the node at `b + l`, if that node's label is `l`. No two states share a
//! base, and base 0 is the state with no edges. Node 0 holds the root's base.

/// A writing system that puts no spaces between words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Script {
    Thai = 1,
    Lao,
    Khmer,
    Burmese,
    /// Chinese and Japanese: Han characters and kana.
    Han,
}

/// What the segmenter knows of a character: its label in the low half, then its [`Script`] (0 for
/// none) in one byte, then flags. A character that no word holds has label 0.
pub type Letter = u32;

pub const SCRIPT_SHIFT: u32 = 16;
/// A mark, or a vowel written after its consonant: no word starts with it.
pub const FOLLOWS: Letter = 1 << 24;
/// A vowel written before its consonant, or a sign that needs one more: no word ends with it.
pub const LEADS: Letter = 1 << 25;
/// A sign that makes the consonant under it the end of the syllable before.
pub const CLOSES: Letter = 1 << 26;
/// Spells a sound, so that several in a row may be one word that the dictionary lacks.
pub const SPELLS: Letter = 1 << 27;
/// Is repeated for emphasis at the end of a word, as in "sooo".
pub const STRETCHES: Letter = 1 << 28;

/// An edge of the trie.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    /// The base of the state that it leads to.
    pub base: u32,
    pub label: u16,
    /// The cost of the word that ends here, about −10 ln of its probability, or [`NO_WORD`].
    pub cost: u16,
}

/// Dearer than any other reading of the same letters.
pub const NO_WORD: u16 = u16::MAX;
