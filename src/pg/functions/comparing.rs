//! The product of two vector arguments, of which one has mostly been seen before and is worth preparing.

use xxhash_rust::xxh3::xxh3_128;

use super::cached::Cached;
use crate::budget::Shelf;
use crate::error::Result;
use crate::pg::sys::parameter::StoredVector;
use crate::pg::sys::value::Value;
use crate::scoring::{Columns, Probe, Product, Vector};

/// One place in a statement forgets its toasted vectors when it has met this many.
const MOST_TOASTED: usize = 4096;
/// After this many changes in a row, the other side is watched.
const PATIENCE: u32 = 3;
/// To tell that a vector has not changed reads all of it. That is not worth it for one of this many
/// times the other's bytes.
const LOPSIDED: usize = 64;

#[inline]
pub fn open(vector: StoredVector<'_>) -> Result<Vector<'_>> {
    Vector::open(vector.scanned_bytes().unwrap_or_default())
}

#[derive(Default)]
pub struct Comparing {
    /// Toasted vectors by their pointers, each prepared when it comes for the second time. A
    /// classifier's come in turn, one for each class.
    toasted: Shelf<u128, Option<Probe>, MOST_TOASTED>,
    columns: Columns,
    /// Otherwise one side may stay the same from row to row.
    sides: [Cached<Option<Probe>>; 2],
    /// The side to watch, and its generation on the last row.
    watched: usize,
    generation: Option<u64>,
    /// For how many rows in a row the watched side has changed.
    changes: u32,
}

impl Comparing {
    #[inline]
    pub fn product(&mut self, [a, b]: [StoredVector; 2]) -> Result<Product> {
        let is_toasted = |value: &Value| value.is_toasted() && !value.is_in_memory_pointer();
        let known = match [a, b].map(|vector| vector.value().filter(is_toasted)) {
            [None, None] => self.by_watching([a, b])?,
            [Some(value), None] => self.by_pointer(value, b)?,
            [None, Some(value)] => self.by_pointer(value, a)?,
            [Some(left), Some(right)] => {
                let mut sides = [(left, b), (right, a)];
                sides.sort_by_key(|(value, _)| value.size().0);
                let [smaller, larger] = sides;
                match self.by_pointer(larger.0, larger.1)? {
                    None => self.by_pointer(smaller.0, smaller.1)?,
                    product => product,
                }
            }
        };
        known.map_or_else(|| Product::of(open(a)?, open(b)?), Ok)
    }

    /// `None` the first time that `value` comes.
    #[inline]
    fn by_pointer(&mut self, value: Value, other: StoredVector) -> Result<Option<Product>> {
        let is_new = std::cell::Cell::new(false);
        let note = || {
            is_new.set(true);
            Ok(None)
        };
        self.toasted.with(xxh3_128(value.raw()), note, |probe| match is_new.get() {
            true => Ok(None),
            false => prepared_product((probe, &mut self.columns), value, other).map(Some),
        })
    }

    /// `None` unless the watched side is as it was on the last row.
    #[inline]
    fn by_watching(&mut self, vectors: [StoredVector; 2]) -> Result<Option<Product>> {
        let (watched, other) = (vectors[self.watched], vectors[1 - self.watched]);
        let [size, other_size] =
            [watched, other].map(|it| it.value().map_or(0, |it| it.raw().len()));
        let is_lopsided = size > LOPSIDED * other_size || other_size > LOPSIDED * size;
        let Some(value) = watched.value().filter(|_| !is_lopsided) else {
            return Ok(None);
        };
        let (probe, generation) = self.sides[self.watched].get(*watched, || Ok(None))?;
        if self.generation.replace(generation) == Some(generation) {
            self.changes = 0;
            return prepared_product((probe, &mut Columns::default()), value, other).map(Some);
        }
        self.changes += 1;
        if self.changes == PATIENCE {
            (self.watched, self.generation, self.changes) = (1 - self.watched, None, 0);
        }
        Ok(None)
    }
}

/// The product of `value` and `other`, through the probe of `value`, which is made if need be.
#[inline]
fn prepared_product(
    (probe, columns): (&mut Option<Probe>, &mut Columns),
    value: Value,
    other: StoredVector,
) -> Result<Product> {
    let probe = match probe {
        Some(probe) => probe,
        None => probe.insert(Probe::among(columns, Vector::open(value.contents())?)),
    };
    probe.product(open(other)?)
}
