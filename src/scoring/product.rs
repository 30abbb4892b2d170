//! The product of two vectors, and their cosine.
//!
//! Every way to a product adds the same terms by rising feature, so all give the same bits.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use super::vector::{Vector, Vocabulary, decode};
use crate::budget::Footprint;
use crate::error::Result;

/// A vector with this many times the other's entries is searched rather than read through.
const LOPSIDED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    dot: f64,
    /// The sum of each vector's squared weights.
    squares: [f64; 2],
}

impl Product {
    pub fn of(left: Vector, right: Vector) -> Result<Self> {
        left.vocabulary().shared_with(right.vocabulary())?;
        let is_left_shorter = left.entries().len() < right.entries().len();
        let (short, long) = if is_left_shorter { (left, right) } else { (right, left) };
        let is_lopsided = long.entries().len() > LOPSIDED * short.entries().len();
        let dot = if is_lopsided { by_searching(short, long) } else { by_merging(short, long) };
        Ok(Self { dot, squares: [left.squares(), right.squares()] })
    }

    #[inline]
    pub fn dot(self) -> f64 {
        self.dot
    }

    /// From -1 to 1; 0 if either vector is zero.
    #[inline]
    pub fn cosine(self) -> f64 {
        cosine_from(self.dot, self.squares)
    }
}

/// The cosine of two vectors, from their product and the sum of each one's squared weights.
#[inline]
pub fn cosine_from(dot: f64, [left, right]: [f64; 2]) -> f64 {
    if dot == 0.0 { 0.0 } else { (dot / (left * right).sqrt()).clamp(-1.0, 1.0) }
}

fn by_merging(left: Vector, right: Vector) -> f64 {
    let (mut a, mut b, mut dot) = (left.raw_entries(), right.raw_entries(), 0.0);
    while let (Some(x), Some(y)) = (a.first().map(decode), b.first().map(decode)) {
        dot += if x.0 == y.0 { x.1 * y.1 } else { 0.0 };
        (a, b) = (&a[usize::from(x.0 <= y.0)..], &b[usize::from(y.0 <= x.0)..]);
    }
    dot
}

fn by_searching(short: Vector, long: Vector) -> f64 {
    let entries = long.raw_entries();
    // A feature stands no further before its own number than there are zeros, so in a classifier's
    // weights, which have few, there is little to search.
    let zeros = (long.dimensions() as usize).saturating_sub(entries.len());
    short.entries().fold(0.0, |dot, (feature, weight)| {
        let end = entries.len().min(feature as usize);
        let near = &entries[(feature as usize).saturating_sub(zeros + 1).min(end)..end];
        match near.binary_search_by_key(&feature, |entry| decode(entry).0) {
            Ok(at) => dot + weight * decode(&near[at]).1,
            Err(_) => dot,
        }
    })
}

/// A vector made ready for its product with many others.
pub struct Probe {
    vocabulary: Vocabulary,
    squares: f64,
    weights: Weights,
}

enum Weights {
    Dense(Column),
    /// Entries by a hash of their feature, with linear probing; feature 0 is a free slot.
    Hashed(Vec<(u32, f64)>),
}

/// Weights by feature, in a table whose other columns may be those of other vectors.
struct Column {
    table: Rc<Vec<Cell<f64>>>,
    /// The place of feature 0, and how far on each next feature's is.
    start: usize,
    width: usize,
}

/// Puts dense vectors side by side. A document that meets each of a classifier's vectors in turn then
/// misses the cache once for a term and eight classes, rather than for each class.
#[derive(Default)]
pub struct Columns {
    table: Weak<Vec<Cell<f64>>>,
    dimensions: usize,
    width: usize,
    /// The starts of the table's free columns.
    free: std::ops::Range<usize>,
}

impl Columns {
    /// The weights in a cache line.
    const WIDEST: usize = 8;

    /// A column of zeros. Tables widen as more are needed, so that a single vector wastes nothing.
    fn next(&mut self, dimensions: usize) -> Column {
        if self.dimensions != dimensions {
            *self = Self { dimensions, ..Self::default() };
        }
        if let Some((table, start)) = self.table.upgrade().zip(self.free.next()) {
            return Column { table, start, width: self.width };
        }
        let width = (4 * self.width).clamp(1, Self::WIDEST);
        let table = Rc::new(vec![Cell::new(0.0); (dimensions + 2) * width]);
        // No row is to straddle two lines.
        let start = (table.as_ptr().addr() / size_of::<f64>()).wrapping_neg() % width;
        (self.table, self.width, self.free) =
            (Rc::downgrade(&table), width, start + 1..start + width);
        Column { table, start, width }
    }
}

#[inline]
fn slot_of(slots: &[(u32, f64)], feature: u32) -> usize {
    let mask = slots.len() - 1;
    let mut slot = (u64::from(feature).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & mask;
    while (slots[slot].0 != 0) & (slots[slot].0 != feature) {
        slot = (slot + 1) & mask;
    }
    slot
}

impl Probe {
    pub fn new(vector: Vector) -> Self {
        Self::among(&mut Columns::default(), vector)
    }

    /// One of several that are used in turn.
    pub fn among(columns: &mut Columns, vector: Vector) -> Self {
        // Mostly free, so that the usual answer, no, is one predictable test.
        let (entries, dimensions) = (vector.entries().len(), vector.dimensions() as usize);
        let size = (16 * entries).min(2 * entries + (1 << 14)).next_power_of_two();
        // A slot is as large as two weights.
        let weights = if dimensions <= 2 * size {
            let column = columns.next(dimensions);
            for (feature, weight) in vector.entries() {
                column.table[column.start + feature as usize * column.width].set(weight);
            }
            Weights::Dense(column)
        } else {
            let mut slots = vec![(0, 0.0); size];
            for entry in vector.entries() {
                let slot = slot_of(&slots, entry.0);
                slots[slot] = entry;
            }
            Weights::Hashed(slots)
        };
        Self { vocabulary: vector.vocabulary(), squares: vector.squares(), weights }
    }

    #[inline]
    pub fn product(&self, other: Vector) -> Result<Product> {
        self.vocabulary.shared_with(other.vocabulary())?;
        let entries = other.entries();
        let dot = match &self.weights {
            Weights::Dense(Column { table, start, width }) => {
                entries.fold(0.0, |dot, (feature, weight)| {
                    dot + weight
                        * table.get(start + feature as usize * width).map_or(0.0, Cell::get)
                })
            }
            Weights::Hashed(slots) => entries.fold(0.0, |dot, (feature, weight)| {
                dot + weight * slots[slot_of(slots, feature)].1
            }),
        };
        Ok(Product { dot, squares: [self.squares, other.squares()] })
    }
}

impl Footprint for Probe {
    #[inline]
    fn bytes(&self) -> usize {
        match &self.weights {
            Weights::Dense(column) => column.table.bytes() / column.width,
            Weights::Hashed(slots) => slots.bytes(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn entries() -> impl Strategy<Value = BTreeMap<u32, f64>> {
        let some = |count| prop::collection::btree_map(1..=90u32, -50.0..50.0, count);
        let most =
            prop::collection::vec(prop::option::weighted(0.95, -50.0..50.0), 90).prop_map(|all| {
                (1..).zip(all).filter_map(|(feature, weight)| Some((feature, weight?))).collect()
            });
        prop_oneof![some(0..4), some(0..40), most]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn every_way_gives_the_bits_of_the_definition(
            a in entries(), b in entries(), dimensions in prop::sample::select(vec![90, 1 << 20]),
        ) {
            let (vocabulary, mut left, mut right) = (Vocabulary::unmarked(dimensions), vec![], vec![]);
            let left = Vector::write(vocabulary, a.clone().into_iter(), &mut left);
            let right = Vector::write(vocabulary, b.clone().into_iter(), &mut right);
            let dot = |a: &BTreeMap<u32, f64>, b: &BTreeMap<u32, f64>| -> f64 {
                a.iter().map(|(feature, weight)| weight * b.get(feature).unwrap_or(&0.0)).sum()
            };
            let product = Product::of(left, right).unwrap();
            prop_assert_eq!(product.dot(), dot(&a, &b));
            let cosine = dot(&a, &b) / (dot(&a, &a).sqrt() * dot(&b, &b).sqrt()).max(1e-300);
            prop_assert!((product.cosine() - cosine).abs() < 1e-12);
            let mut columns = Columns::default();
            let probes: Vec<_> = (0..15).map(|n| Probe::among(&mut columns, [left, right][n % 2])).collect();
            prop_assert!(probes.iter().step_by(2).all(|probe| probe.product(right) == Ok(product)));
            let own = Product::of(left, left).unwrap().cosine();
            prop_assert_eq!(own, if a.is_empty() { 0.0 } else { 1.0 });
        }
    }
}
