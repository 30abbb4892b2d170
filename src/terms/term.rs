//! A term, and the one integer that a short term packs into.

use std::ops::{Deref, Range};

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;

/// The longest term that packs.
pub const INLINE: usize = 15;
const MASKS: [u128; INLINE + 1] = {
    let mut masks = [0; INLINE + 1];
    let mut length = 0;
    while length <= INLINE {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// A term's UTF-8 bytes. It also sees the bytes that follow it in its buffer, so that a short
/// term can be read with one load.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    onward: &'a [u8],
    length: usize,
}

impl<'a> Term<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { onward: bytes, length: bytes.len() }
    }

    /// The term at `range` of `buffer`.
    #[inline]
    pub fn within(buffer: &'a [u8], range: Range<usize>) -> Self {
        Self { onward: &buffer[range.start..], length: range.end - range.start }
    }

    /// The term `part`, which lies in `buffer`.
    #[inline]
    pub fn inside(buffer: &'a [u8], part: &'a [u8]) -> Self {
        let start = part.as_ptr().addr() - buffer.as_ptr().addr();
        Self::within(buffer, start..start + part.len())
    }

    #[inline]
    pub fn part(self, range: Range<usize>) -> Self {
        Self::within(self.onward, range)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.onward[..self.length]
    }

    /// The longest prefix of whole characters within `limit` bytes.
    #[inline]
    pub fn cut(mut self, limit: usize) -> Self {
        if self.length > limit {
            self.length = limit;
            while self.length > 0 && self.onward[self.length] & 0xc0 == 0x80 {
                self.length -= 1;
            }
        }
        self
    }

    /// Quicker than comparing bytes, for short terms.
    #[inline]
    pub fn equals(self, other: Term) -> bool {
        self.length == other.length
            && self.packed().map_or_else(|| *self == *other, |own| Some(own) == other.packed())
    }

    /// Whether it is short, and has only ASCII letters in lower case. This takes no loop.
    #[inline]
    pub fn is_plain_ascii(self) -> bool {
        const ONES: u128 = u128::MAX / 255;
        self.packed().is_some_and(|packed| {
            let tops = MASKS[self.length] & ONES << 7;
            // Such a letter has its second and third bits set, and not its first.
            !packed & packed << 1 & packed << 2 & tops == tops
        })
    }

    /// The term that [`Self::packed`] made `key` from.
    #[inline]
    pub(super) fn unpack(key: &'a [u8; 16]) -> Self {
        Self::within(key, 0..usize::from(key[INLINE]))
    }

    /// The bytes and the length as one integer, if they fit.
    #[inline]
    pub fn packed(self) -> Option<u128> {
        let mask = MASKS.get(self.length)?;
        let bytes = match self.onward.first_chunk::<16>() {
            Some(chunk) => *chunk,
            None => padded(self.bytes()),
        };
        Some(u128::from_le_bytes(bytes) & mask | (self.length as u128) << 120)
    }
}

fn padded(bytes: &[u8]) -> [u8; 16] {
    let mut chunk = [0; 16];
    chunk[..bytes.len()].copy_from_slice(bytes);
    chunk
}

/// A copy of a term: packed, or else its start (8 bytes) and length (4) in a buffer of long ones.
#[derive(Clone, Copy, Default)]
pub struct Copied([u8; 16]);

impl Copied {
    #[inline(always)]
    pub fn new(term: Term, long: &mut Vec<u8, impl Allocator>) -> Self {
        Self(term.packed().unwrap_or_else(|| Self::append(term, long)).to_le_bytes())
    }

    #[inline(never)]
    fn append(term: Term, long: &mut Vec<u8, impl Allocator>) -> u128 {
        let start = long.len();
        long.extend_from_slice(&term);
        start as u128 | (term.len() as u128) << 64 | 0xff << 120
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0[INLINE] == 0
    }

    #[inline(always)]
    pub fn term<'a>(&'a self, long: &'a [u8]) -> Term<'a> {
        if usize::from(self.0[INLINE]) <= INLINE {
            return Term::unpack(&self.0);
        }
        let place = u128::from_le_bytes(self.0);
        let start = place as u64 as usize;
        Term::within(long, start..start + (place >> 64) as u32 as usize)
    }
}

impl Deref for Term<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

impl<'a> From<&'a [u8]> for Term<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self::new(bytes)
    }
}

impl<'a> From<&'a str> for Term<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::new(text.as_bytes())
    }
}
