//! Fields of up to 56 bits packed end to end, and bitmaps. Both fill a byte from its lowest bit.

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
        let starts = (0..self.0.len()).step_by(8);
        starts.flat_map(|byte| ones(self.word_at(byte)).map(move |bit| byte as u32 * 8 + bit))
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
