//! The sum of many vectors, with the same bits in whatever order and pieces they are added.
//!
//! A weight is a whole number of 53 bits times a power of two. The powers are cut into *bands* of 32,
//! and each feature has an exact integer for each band that its weights fall in: mostly just one. Only
//! the result is rounded, once.

use std::num::NonZeroU64;

use allocator_api2::alloc::Allocator;
use itertools::Itertools;

use super::vector::{MAGNITUDES, Vector, Vocabulary};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::terms::{Term, TermTable};

const BAND_BITS: u32 = 32;
/// The bits of a float's fraction, and what its exponent field adds to the power of its last bit.
const FRACTION_BITS: u32 = 52;
const BIAS: i32 = 1075;
/// Added to the exponent field, so that one band holds the weights from 2^-23 to 2^9.
const BAND_SHIFT: u32 = 24;
/// A weight takes up to 85 bits of a band's 127.
const MAX_VECTORS: u64 = 1 << 42;

/// A feature, big-endian so that keys sort by it, and a band.
type Key = [u8; 5];
/// In [`Total::to_bytes`]: the count, the mark and the dimensions; then keys, each with its integer.
const HEADER: usize = 20;
const PART: usize = size_of::<Key>() + size_of::<i128>();

pub struct Total<A: Allocator> {
    vectors: u64,
    vocabulary: Vocabulary,
    parts: TermTable<i128, A>,
}

impl<A: Allocator + Clone> Total<A> {
    pub fn new(memory: A) -> Self {
        Self { vectors: 0, vocabulary: Vocabulary::default(), parts: TermTable::new_in(memory) }
    }

    fn admit(&mut self, vectors: u64, vocabulary: Vocabulary) -> Result<()> {
        self.vocabulary = self.vocabulary.shared_with(vocabulary)?;
        self.vectors += vectors;
        match self.vectors < MAX_VECTORS {
            true => Ok(()),
            false => Err(Error::too_large("aggregate", "2^42 vectors")),
        }
    }

    pub fn add(&mut self, vector: Vector) -> Result<()> {
        self.admit(1, vector.vocabulary())?;
        for (step, (feature, weight)) in vector.entries().enumerate() {
            interrupt::check_every(step);
            let bits = weight.abs().to_bits();
            let whole = i128::from(bits & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS);
            let power = (bits >> FRACTION_BITS) as u32 + BAND_SHIFT;
            let key = u128::from(feature.swap_bytes()) | u128::from(power / BAND_BITS) << 32;
            let part = self.parts.entry(Term::within(&key.to_le_bytes(), 0..size_of::<Key>()));
            *part += (if weight < 0.0 { -whole } else { whole }) << (power % BAND_BITS);
        }
        Ok(())
    }

    /// What [`Self::add_bytes`] takes, in another process of the same build.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Vocabulary { dimensions, mark } = self.vocabulary;
        let mut bytes = Vec::with_capacity(HEADER + PART * self.parts.len());
        bytes
            .extend([self.vectors, mark.map_or(0, u64::from)].map(u64::to_le_bytes).as_flattened());
        bytes.extend(dimensions.to_le_bytes());
        for (step, (key, part)) in self.parts.iter().enumerate() {
            interrupt::check_every(step);
            bytes.extend(key.bytes());
            bytes.extend(part.to_le_bytes());
        }
        bytes
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |sum, &byte| sum << 8 | u128::from(byte));
        let [vectors, mark, dimensions] =
            [0..8, 8..16, 16..HEADER].map(|at| number(&bytes[at]) as u64);
        self.admit(
            vectors,
            Vocabulary { dimensions: dimensions as u32, mark: NonZeroU64::new(mark) },
        )?;
        for (step, part) in bytes[HEADER..].chunks_exact(PART).enumerate() {
            interrupt::check_every(step);
            let key = Term::within(part, 0..size_of::<Key>());
            *self.parts.entry(key) += number(&part[key.len()..]) as i128;
        }
        Ok(())
    }

    /// `None` if no vector has been added.
    pub fn sum<'a>(&self, out: &'a mut Vec<u8>) -> Result<Option<Vector<'a>>> {
        self.divided_by(1.0, out)
    }

    /// `None` if no vector has been added.
    pub fn mean<'a>(&self, out: &'a mut Vec<u8>) -> Result<Option<Vector<'a>>> {
        self.divided_by(self.vectors as f64, out)
    }

    /// A weight that is too small for a vector becomes 0.
    fn divided_by<'a>(&self, divisor: f64, out: &'a mut Vec<u8>) -> Result<Option<Vector<'a>>> {
        let parts = self.parts.sorted_ids().enumerate().map(|(step, id)| {
            interrupt::check_every(step);
            let [feature @ .., band] =
                Key::try_from(self.parts.term(id).bytes()).expect("it is a key");
            (u32::from_be_bytes(feature), usize::from(band), *self.parts.value(id))
        });
        let (features, mut digits) = (parts.chunk_by(|&(feature, ..)| feature), Vec::new());
        let weights = features.into_iter().map(|(feature, parts)| {
            (feature, rounded(parts.map(|(_, band, part)| (band, part)), &mut digits) / divisor)
        });
        let weights = weights.filter(|(_, weight)| weight.abs() >= *MAGNITUDES.start());
        let vector = Vector::write(self.vocabulary, weights, out);
        if vector.entries().any(|(_, weight)| weight.abs() > *MAGNITUDES.end()) {
            return Err(Error::too_large("weight", "1e70"));
        }
        Ok((self.vectors > 0).then_some(vector))
    }
}

/// The float nearest to the sum of one feature's parts, which come by rising band.
fn rounded(parts: impl Iterator<Item = (usize, i128)>, digits: &mut Vec<i128>) -> f64 {
    // Long addition, with a digit for each band. The last takes what is carried out of the others.
    let mut lowest = None;
    digits.clear();
    for (band, part) in parts {
        digits.resize(band - *lowest.get_or_insert(band), 0);
        digits.push(part);
    }
    for at in 1..digits.len() {
        digits[at] += digits[at - 1] >> BAND_BITS;
        digits[at - 1] &= (1 << BAND_BITS) - 1;
    }
    // Takes digits from the top until there are more bits than a float has.
    let mut top = digits.pop().unwrap_or(0);
    while let Some(digit) = digits.pop_if(|_| top.unsigned_abs() < 1 << 64) {
        top = (top << BAND_BITS) + digit;
    }
    // What is left only breaks a tie. It is never negative, so an odd last bit stands for it.
    top |= i128::from(digits.iter().any(|&digit| digit != 0));
    let band = (lowest.unwrap_or(0) + digits.len()) as i32;
    libm::scalbn(top as f64, band * BAND_BITS as i32 - BAND_SHIFT as i32 - BIAS)
}
