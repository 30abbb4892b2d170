//! Sparse vectors: their bytes and their text.
//!
//! Layout, little-endian: format u32, dimensions u32, the sum of the squared weights f64, in format 2
//! the mark of the vocabulary u64, then `(feature u32, weight f64)` by rising feature. Features count
//! from 1 and no weight is 0. A vector without a mark is written in format 1.

use std::fmt::Write;
use std::num::NonZeroU64;

use xxhash_rust::xxh3::Xxh3;

use crate::budget::Footprint;
use crate::error::{Error, Result};
use crate::interrupt;
use crate::model::Model;

const UNMARKED: u32 = 1;
const MARKED: u32 = 2;
const HEADER: usize = 16;
const MARK: usize = 8;
const ENTRY: usize = 12;
/// Between these magnitudes, no sum or product in a cosine overflows or vanishes.
pub(super) const MAGNITUDES: std::ops::RangeInclusive<f64> = 1e-70..=1e70;

/// What a vector's features stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vocabulary {
    pub dimensions: u32,
    /// A hash of the terms, if they are known.
    pub mark: Option<NonZeroU64>,
}

impl Vocabulary {
    pub fn unmarked(dimensions: u32) -> Self {
        Self { dimensions, mark: None }
    }

    /// Models that have the same terms have the same vocabulary, whatever their counts.
    pub fn of(model: &Model) -> Self {
        let mut hash = Xxh3::new();
        for entry in model.entries() {
            hash.update(&(entry.term.len() as u32).to_le_bytes());
            hash.update(entry.term);
        }
        let dimensions = model.vocabulary() as u32;
        Self { dimensions, mark: NonZeroU64::new(hash.digest()).filter(|_| dimensions > 0) }
    }

    /// What is known of both, if their vectors may be combined.
    #[inline]
    pub fn shared_with(self, other: Self) -> Result<Self> {
        let (left, right) = (self.dimensions, other.dimensions);
        // A vector of no dimensions comes from an empty model, which combines with any.
        if left != right && left != 0 && right != 0 {
            return Err(Error::DimensionMismatch { left, right });
        }
        if self.mark.zip(other.mark).is_some_and(|(left, right)| left != right) {
            return Err(Error::VocabularyMismatch);
        }
        Ok(Self { dimensions: left.max(right), mark: self.mark.or(other.mark) })
    }
}

impl Footprint for Vocabulary {
    fn bytes(&self) -> usize {
        0
    }
}

#[derive(Clone, Copy)]
pub struct Vector<'a> {
    bytes: &'a [u8],
    entries: &'a [[u8; ENTRY]],
}

fn corrupt(cause: impl ToString) -> Error {
    Error::corrupt("vector", cause)
}

#[inline]
fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("the size was checked")
}

#[inline]
pub(super) fn decode(entry: &[u8; ENTRY]) -> (u32, f64) {
    (u32::from_le_bytes(field(entry, 0)), f64::from_le_bytes(field(entry, 4)))
}

impl<'a> Vector<'a> {
    /// Writes `entries`, which rise by feature, over `out`. Zeros are left out.
    pub fn write(
        Vocabulary { dimensions, mark }: Vocabulary,
        entries: impl Iterator<Item = (u32, f64)>,
        out: &'a mut Vec<u8>,
    ) -> Self {
        out.clear();
        let format = if mark.is_some() { MARKED } else { UNMARKED };
        out.extend_from_slice([format, dimensions, 0, 0].map(u32::to_le_bytes).as_flattened());
        mark.inspect(|mark| out.extend_from_slice(&mark.get().to_le_bytes()));
        let (start, mut squares) = (out.len(), 0.0);
        for (feature, weight) in entries.filter(|&(_, weight)| weight != 0.0) {
            let mut entry = [0; ENTRY];
            entry[..4].copy_from_slice(&feature.to_le_bytes());
            entry[4..].copy_from_slice(&weight.to_le_bytes());
            out.extend_from_slice(&entry);
            squares += weight * weight;
        }
        out[8..HEADER].copy_from_slice(&f64::to_le_bytes(squares));
        Self { bytes: out, entries: out[start..].as_chunks().0 }
    }

    /// [`Self::write`], for entries from outside, which may be in any order.
    fn write_checked(
        vocabulary: Vocabulary,
        mut entries: Vec<(u32, f64)>,
        out: &'a mut Vec<u8>,
    ) -> Result<Self, String> {
        entries.sort_unstable_by_key(|&(feature, _)| feature);
        check(vocabulary.dimensions, entries.iter().copied())?;
        Ok(Self::write(vocabulary, entries.into_iter(), out))
    }

    /// The vector that gives each of `features` the weight at the same place in `weights`.
    pub fn from_lists(
        vocabulary: Vocabulary,
        features: &[i64],
        weights: &[f64],
        out: &'a mut Vec<u8>,
    ) -> Result<Self> {
        let bad = |cause| Error::BadEntries { cause };
        if features.len() != weights.len() {
            let (features, weights) = (features.len(), weights.len());
            return Err(bad(format!("there are {features} features and {weights} weights")));
        }
        let entry = |(&feature, &weight)| match u32::try_from(feature) {
            Ok(feature) => Ok((feature, weight)),
            Err(_) => Err(bad(no_such_feature(feature, vocabulary.dimensions))),
        };
        let entries = features.iter().zip(weights).map(entry).collect::<Result<_>>()?;
        Self::write_checked(vocabulary, entries, out).map_err(bad)
    }

    /// Opens bytes that [`Self::write`] wrote or [`Self::validate`] passed.
    #[inline]
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let cut_short = || corrupt("it is cut short");
        let start = match u32::from_le_bytes(*bytes.first_chunk().ok_or_else(cut_short)?) {
            UNMARKED => HEADER,
            MARKED => HEADER + MARK,
            found => return Err(Error::Unsupported { what: "vector format", found: found.into() }),
        };
        match bytes.get(start..).map(<[u8]>::as_chunks) {
            Some((entries, [])) => Ok(Self { bytes, entries }),
            _ => Err(cut_short()),
        }
    }

    /// Passes exactly the bytes that we would write.
    pub fn validate(self) -> Result<Self> {
        check(self.dimensions(), self.entries()).map_err(corrupt)?;
        let mut again = Vec::new();
        let is_same =
            Vector::write(self.vocabulary(), self.entries(), &mut again).bytes == self.bytes;
        if is_same { Ok(self) } else { Err(corrupt("its header does not match its weights")) }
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
        let entries = entries.collect::<Option<Vec<_>>>().ok_or_else(bad)?;
        Self::write_checked(Vocabulary::unmarked(dimensions), entries, out).map_err(corrupt)
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn dimensions(self) -> u32 {
        u32::from_le_bytes(field(self.bytes, 4))
    }

    #[inline]
    pub fn vocabulary(self) -> Vocabulary {
        let is_marked = u32::from_le_bytes(field(self.bytes, 0)) == MARKED;
        let mark = if is_marked { u64::from_le_bytes(field(self.bytes, HEADER)) } else { 0 };
        Vocabulary { dimensions: self.dimensions(), mark: NonZeroU64::new(mark) }
    }

    #[inline]
    pub(super) fn squares(self) -> f64 {
        f64::from_le_bytes(field(self.bytes, 8))
    }

    #[inline]
    pub(super) fn raw_entries(self) -> &'a [[u8; ENTRY]] {
        self.entries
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

fn no_such_feature(feature: i64, dimensions: u32) -> String {
    format!("feature {feature} is not from 1 to {dimensions}")
}

/// Says what is wrong with entries, if anything is.
fn check(dimensions: u32, entries: impl Iterator<Item = (u32, f64)>) -> Result<(), String> {
    if i32::try_from(dimensions).is_err() {
        return Err("it has too many dimensions".into());
    }
    let mut last = 0;
    for (feature, weight) in entries {
        if !(1..=dimensions).contains(&feature) {
            return Err(no_such_feature(feature.into(), dimensions));
        }
        if std::mem::replace(&mut last, feature) >= feature {
            return Err(format!("feature {feature} is repeated or out of order"));
        }
        if weight != 0.0 && !MAGNITUDES.contains(&weight.abs()) {
            return Err(format!("the magnitude of weight {weight:e} is not from 1e-70 to 1e70"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn text_reads_back_and_damage_is_refused_or_whole(
            entries in prop::collection::btree_map(1..=90u32, -50.0..50.0, 0..40),
            mark in 0..2u64, at: prop::sample::Index, byte: u8,
        ) {
            let (mut bytes, mut again) = (Vec::new(), Vec::new());
            let vocabulary = Vocabulary { dimensions: 90, mark: NonZeroU64::new(mark) };
            let vector = Vector::write(vocabulary, entries.clone().into_iter(), &mut bytes);
            prop_assert_eq!(Vector::open(vector.bytes()).and_then(Vector::validate).unwrap().vocabulary(), vocabulary);
            let read = Vector::parse(&vector.text(), &mut again).unwrap();
            prop_assert!(read.entries().eq(entries) && read.vocabulary() == Vocabulary::unmarked(90));
            *at.get_mut(&mut bytes) = byte;
            if let Ok(vector) = Vector::open(&bytes).and_then(Vector::validate) {
                prop_assert!(Vector::parse(&vector.text(), &mut again).unwrap().entries().eq(vector.entries()));
            }
        }
    }
}
