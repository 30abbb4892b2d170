//! Sparse vectors: their bytes (format 1), their text, and the cosine.
//!
//! Layout, little-endian: format u32, dimensions u32, the sum of the squared weights f64, then
//! `(feature u32, weight f64)` by rising feature. Features count from 1 and weights are above 0.

use std::fmt::Write;

use crate::budget::Footprint;
use crate::error::{Error, Result};
use crate::interrupt;

const FORMAT: u32 = 1;
const HEADER: usize = 16;
const ENTRY: usize = 12;
/// Within these, no sum or product in a cosine overflows or vanishes.
const WEIGHTS: std::ops::RangeInclusive<f64> = 1e-70..=1e70;

#[derive(Clone, Copy)]
pub struct Vector<'a> {
    bytes: &'a [u8],
}

fn corrupt(cause: impl ToString) -> Error {
    Error::corrupt("vector", cause)
}

#[inline]
fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("the size was checked")
}

#[inline]
fn decode(entry: &[u8; ENTRY]) -> (u32, f64) {
    (u32::from_le_bytes(field(entry, 0)), f64::from_le_bytes(field(entry, 4)))
}

impl<'a> Vector<'a> {
    /// Writes `entries`, which rise by feature, over `out`. Zeros are left out.
    pub fn write(
        dimensions: u32,
        entries: impl Iterator<Item = (u32, f64)>,
        out: &'a mut Vec<u8>,
    ) -> Self {
        out.clear();
        out.extend_from_slice([FORMAT, dimensions, 0, 0].map(u32::to_le_bytes).as_flattened());
        let mut squares = 0.0;
        for (feature, weight) in entries.filter(|&(_, weight)| weight != 0.0) {
            let mut entry = [0; ENTRY];
            entry[..4].copy_from_slice(&feature.to_le_bytes());
            entry[4..].copy_from_slice(&weight.to_le_bytes());
            out.extend_from_slice(&entry);
            squares += weight * weight;
        }
        out[8..HEADER].copy_from_slice(&f64::to_le_bytes(squares));
        Self { bytes: out }
    }

    /// Opens bytes that [`Self::write`] wrote or [`Self::validate`] passed.
    #[inline]
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        if bytes.len() < HEADER || !(bytes.len() - HEADER).is_multiple_of(ENTRY) {
            return Err(corrupt("it is cut short"));
        }
        match u32::from_le_bytes(field(bytes, 0)) {
            FORMAT => Ok(Self { bytes }),
            found => Err(Error::Unsupported { what: "vector format", found: found.into() }),
        }
    }

    /// Passes exactly the bytes that we would write.
    pub fn validate(self) -> Result<Self> {
        check(self.dimensions(), self.entries())?;
        let mut again = Vec::new();
        let is_same =
            Vector::write(self.dimensions(), self.entries(), &mut again).bytes == self.bytes;
        if is_same { Ok(self) } else { Err(corrupt("its norm does not match its weights")) }
    }

    /// Reads `{feature:weight,…}/dimensions`, with the features in any order.
    pub fn parse(text: &str, out: &'a mut Vec<u8>) -> Result<Self> {
        let bad = || corrupt("its text is not {feature:weight,...}/dimensions");
        let (body, dimensions) = text.rsplit_once('/').ok_or_else(bad)?;
        let dimensions = dimensions.trim().parse().map_err(|_| bad())?;
        let body = body.trim().strip_prefix('{').and_then(|body| body.strip_suffix('}'));
        let body = body.ok_or_else(bad)?.trim();
        let entry = |(step, text): (usize, &str)| {
            interrupt::check_every(step);
            let (feature, weight) = text.split_once(':')?;
            Some((feature.trim().parse::<u32>().ok()?, weight.trim().parse::<f64>().ok()?))
        };
        let entries = body.split(',').filter(|_| !body.is_empty()).enumerate().map(entry);
        let mut entries = entries.collect::<Option<Vec<_>>>().ok_or_else(bad)?;
        entries.sort_unstable_by_key(|&(feature, _)| feature);
        check(dimensions, entries.iter().copied())?;
        Ok(Self::write(dimensions, entries.into_iter(), out))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn dimensions(self) -> u32 {
        u32::from_le_bytes(field(self.bytes, 4))
    }

    #[inline]
    fn squares(self) -> f64 {
        f64::from_le_bytes(field(self.bytes, 8))
    }

    #[inline]
    fn raw_entries(self) -> &'a [[u8; ENTRY]] {
        self.bytes[HEADER..].as_chunks().0
    }

    /// `(feature, weight)`, by rising feature.
    #[inline]
    pub fn entries(self) -> impl ExactSizeIterator<Item = (u32, f64)> + use<'a> {
        self.raw_entries().iter().map(decode)
    }

    /// `feature:weight` for each entry, with `separator` between them. Weights read back exactly.
    pub fn pairs(self, separator: char) -> String {
        let mut text = String::with_capacity(self.entries().len() * 28);
        for (step, (feature, weight)) in self.entries().enumerate() {
            interrupt::check_every(step);
            text.extend((step > 0).then_some(separator));
            let _ = write!(text, "{feature}:{weight}");
        }
        text
    }

    /// The text that [`Self::parse`] and pgvector's `sparsevec` read.
    pub fn text(self) -> String {
        format!("{{{}}}/{}", self.pairs(','), self.dimensions())
    }
}

fn check(dimensions: u32, entries: impl Iterator<Item = (u32, f64)>) -> Result<()> {
    if i32::try_from(dimensions).is_err() {
        return Err(corrupt("it has too many dimensions"));
    }
    let mut last = 0;
    for (feature, weight) in entries {
        if !(1..=dimensions).contains(&feature) {
            return Err(corrupt(format!("feature {feature} is not from 1 to {dimensions}")));
        }
        if std::mem::replace(&mut last, feature) >= feature {
            return Err(corrupt(format!("feature {feature} is repeated or out of order")));
        }
        if weight != 0.0 && !WEIGHTS.contains(&weight) {
            return Err(corrupt(format!("weight {weight:e} is not from 1e-70 to 1e70")));
        }
    }
    Ok(())
}

/// A vector made ready for its cosine with many others.
pub struct Probe {
    dimensions: u32,
    squares: f64,
    /// Entries by the low bits of their feature, with linear probing; feature 0 is a free slot.
    slots: Vec<(u32, f64)>,
}

impl Probe {
    pub fn new(vector: Vector) -> Self {
        // Mostly free, so that the usual answer, no, is one predictable test.
        let entries = vector.entries().len();
        let size = (16 * entries).min(2 * entries + (1 << 14)).next_power_of_two();
        let mut probe = Self {
            dimensions: vector.dimensions(),
            squares: vector.squares(),
            slots: vec![(0, 0.0); size],
        };
        for entry in vector.entries() {
            let slot = probe.slot(entry.0);
            probe.slots[slot] = entry;
        }
        probe
    }

    #[inline]
    fn slot(&self, feature: u32) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot =
            (u64::from(feature).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & mask;
        while (self.slots[slot].0 != 0) & (self.slots[slot].0 != feature) {
            slot = (slot + 1) & mask;
        }
        slot
    }

    /// The same bits as [`cosine`].
    pub fn cosine(&self, other: Vector) -> Result<f64> {
        let dot = other
            .entries()
            .fold(0.0, |dot, (feature, weight)| dot + weight * self.slots[self.slot(feature)].1);
        cosine_of(dot, [self.dimensions, other.dimensions()], self.squares * other.squares())
    }
}

/// From 0 to 1; 0 if either vector is zero.
pub fn cosine(left: Vector, right: Vector) -> Result<f64> {
    let (mut a, mut b, mut dot) = (left.raw_entries(), right.raw_entries(), 0.0);
    while let (Some(x), Some(y)) = (a.first().map(decode), b.first().map(decode)) {
        dot += if x.0 == y.0 { x.1 * y.1 } else { 0.0 };
        (a, b) = (&a[usize::from(x.0 <= y.0)..], &b[usize::from(y.0 <= x.0)..]);
    }
    cosine_of(dot, [left.dimensions(), right.dimensions()], left.squares() * right.squares())
}

#[inline]
fn cosine_of(dot: f64, [left, right]: [u32; 2], squares: f64) -> Result<f64> {
    // A vector of no dimensions comes from an empty model, which combines with any.
    if left != right && left != 0 && right != 0 {
        return Err(Error::DimensionMismatch { left, right });
    }
    Ok(if dot > 0.0 { (dot / squares.sqrt()).min(1.0) } else { 0.0 })
}

impl Footprint for Probe {
    #[inline]
    fn bytes(&self) -> usize {
        self.slots.bytes()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn entries() -> impl Strategy<Value = BTreeMap<u32, f64>> {
        prop::collection::btree_map(1..=90u32, 1e-6..50.0, 0..40)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn cosine_equals_its_definition(a in entries(), b in entries()) {
            let (mut left, mut right) = (Vec::new(), Vec::new());
            let left = Vector::write(90, a.clone().into_iter(), &mut left);
            let right = Vector::write(90, b.clone().into_iter(), &mut right);
            let dot = |a: &BTreeMap<u32, f64>, b: &BTreeMap<u32, f64>| -> f64 {
                a.iter().map(|(feature, weight)| weight * b.get(feature).unwrap_or(&0.0)).sum()
            };
            let naive = dot(&a, &b) / (dot(&a, &a).sqrt() * dot(&b, &b).sqrt()).max(1e-300);
            prop_assert!((cosine(left, right).unwrap() - naive).abs() < 1e-12);
            prop_assert_eq!(cosine(left, right), Probe::new(right).cosine(left));
            prop_assert_eq!(cosine(left, left), Ok(if a.is_empty() { 0.0 } else { 1.0 }));
        }

        #[test]
        fn text_reads_back_and_damage_is_refused_or_whole(
            entries in entries(), at: prop::sample::Index, byte: u8,
        ) {
            let (mut bytes, mut again) = (Vec::new(), Vec::new());
            let text = Vector::write(90, entries.into_iter(), &mut bytes).text();
            prop_assert_eq!(Vector::parse(&text, &mut again).unwrap().bytes(), &bytes[..]);
            *at.get_mut(&mut bytes) = byte;
            if let Ok(vector) = Vector::open(&bytes).and_then(Vector::validate) {
                prop_assert_eq!(Vector::parse(&vector.text(), &mut again).unwrap().bytes(), &bytes[..]);
            }
        }
    }
}
