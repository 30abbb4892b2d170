//! Fields of up to 56 bits packed end to end, and bitmaps. Both fill a byte from its lowest bit.

use std::ops::Range;

use super::codec::fixed;

/// The bits that `value` needs.
pub fn width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// The field at `bit`. Eight bytes must follow the byte where it starts.
#[inline]
pub fn field(bytes: &[u8], bit: usize, width: u32) -> u64 {
    fixed::<8>(&bytes[bit / 8..]) >> (bit % 8) & ((1 << width) - 1)
}

#[derive(Default)]
pub struct Packer {
    word: u64,
    filled: u32,
}

impl Packer {
    #[inline]
    pub fn push(&mut self, out: &mut Vec<u8>, value: u64, width: u32) {
        self.word |= value << self.filled;
        self.filled += width;
        if self.filled >= 64 {
            out.extend_from_slice(&self.word.to_le_bytes());
            self.filled -= 64;
            self.word = value >> (width - self.filled);
        }
    }

    /// Writes what is left, up to a whole byte.
    pub fn finish(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.word.to_le_bytes()[..self.filled.div_ceil(8) as usize]);
    }
}

/// A set of small integers.
#[derive(Clone, Default)]
pub struct Bitmap(pub Vec<u8>);

impl Bitmap {
    /// An empty set with room for the integers below `size`.
    pub fn new(size: u32) -> Self {
        Self(vec![0; size.div_ceil(8) as usize])
    }

    #[inline]
    pub fn contains(&self, value: u32) -> bool {
        self.0.get(value as usize / 8).is_some_and(|byte| byte >> (value % 8) & 1 == 1)
    }

    #[inline]
    pub fn insert(&mut self, value: u32) {
        self.0[value as usize / 8] |= 1 << (value % 8);
    }

    pub fn toggle(&mut self, value: u32) {
        self.0[value as usize / 8] ^= 1 << (value % 8);
    }

    /// The 64 bits that start at `byte`, with zeros past the end.
    #[inline]
    pub fn word_at(&self, byte: usize) -> u64 {
        let rest = self.0.get(byte..).unwrap_or_default();
        match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.within(0..self.0.len() as u32 * 8)
    }

    /// Its words over `range`, each with the integer of its first bit.
    #[inline]
    fn words(&self, range: Range<u32>) -> impl Iterator<Item = (u32, u64)> {
        (range.start / 64..range.end.div_ceil(64)).map(move |word| {
            let (first, all) = (word * 64, u64::MAX);
            let from_start = all << range.start.saturating_sub(first);
            let to_end = all >> (first + 64).saturating_sub(range.end);
            (first, self.word_at(first as usize / 8) & from_start & to_end)
        })
    }

    #[inline]
    pub fn within(&self, range: Range<u32>) -> impl Iterator<Item = u32> {
        self.words(range).flat_map(|(first, word)| ones(word).map(move |bit| first + bit))
    }

    #[inline]
    pub fn count_within(&self, range: Range<u32>) -> u32 {
        self.words(range).map(|(_, word)| word.count_ones()).sum()
    }

    #[inline]
    pub fn has_any_within(&self, range: Range<u32>) -> bool {
        self.words(range).any(|(_, word)| word != 0)
    }

    /// Adds the 64 bits that start at `byte`. Those past the end must be zeros.
    #[inline]
    pub fn insert_word(&mut self, byte: usize, word: u64) {
        match self.0[byte..].first_chunk_mut() {
            Some(old) => *old = (u64::from_le_bytes(*old) | word).to_le_bytes(),
            None => {
                self.0[byte..].iter_mut().zip(word.to_le_bytes()).for_each(|(old, new)| *old |= new)
            }
        }
    }

    /// Makes each byte what `combine` gives for it and that of `other`, as far as both go.
    #[inline]
    pub fn combine(&mut self, other: &Self, combine: impl Fn(u8, u8) -> u8) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = combine(*own, other));
    }

    /// The integers below `size` that it lacks. It was made with that room.
    pub fn inverted(mut self, size: u32) -> Self {
        self.0.iter_mut().for_each(|byte| *byte = !*byte);
        if let Some(last) = self.0.last_mut() {
            *last &= u8::MAX >> (size.wrapping_neg() % 8);
        }
        self
    }
}

/// The places of the set bits, ascending.
#[inline]
pub fn ones(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros());
        word &= word.wrapping_sub(1);
        bit
    })
}
