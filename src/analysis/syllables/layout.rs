//! The table of Vietnamese syllables that the build script writes and `syllables` reads in place.
//!
//! It is a hash table of [`SLOTS`] little-endian `u128`s, probed linearly from [`slot`]. A slot holds
//! a syllable's bytes, padded with zeros, and above them its [`Syllable`]. An empty slot is 0.

pub const SLOTS: usize = 1 << 14;
pub const KEY_BYTES: usize = 12;
pub const KEY_MASK: u128 = (1 << (8 * KEY_BYTES)) - 1;

/// Its label in the trie of words in the low half, then its cost as a word in one byte, then flags.
pub type Syllable = u32;

pub const COST_SHIFT: u32 = 16;
/// The cost of a syllable that is seldom a word on its own.
pub const BOUND: Syllable = 130;
/// The parts of a person's name.
pub const FAMILY_NAME: Syllable = 1 << 24;
pub const MIDDLE_NAME: Syllable = 1 << 25;
pub const GIVEN_NAME: Syllable = 1 << 26;
/// Ends a word only where nothing follows for it to negate.
pub const NEGATES: Syllable = 1 << 27;

#[inline]
pub fn slot(key: u128) -> usize {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (key as u64 ^ ((key >> 64) as u64).wrapping_mul(ODD)).wrapping_mul(ODD);
    (mixed >> (64 - SLOTS.ilog2())) as usize
}
