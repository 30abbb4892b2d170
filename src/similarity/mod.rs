//! Every row of a corpus against every other: groups of duplicates, and nearest neighbours.
//!
//! `corpus` reads each distinct text once. `points` weighs the texts, and makes one *point* of those
//! that no other text can tell apart. `join` finds the points that are near a point, and
//! `duplicates` and `neighbors` turn its answers back into rows.
//!
//! A cosine here has the bits of [`crate::scoring::Product::cosine`] under the corpus's model.

mod corpus;
mod duplicates;
mod join;
mod neighbors;
mod points;
#[cfg(test)]
mod tests;

pub use corpus::Corpus;
pub use duplicates::duplicates;
pub use neighbors::Neighbors;

use crate::error::{Error, Result};
use crate::terms::TermTable;

/// The least cosine that counts.
#[derive(Clone, Copy)]
pub struct Threshold(f64);

impl Threshold {
    pub fn new(cosine: f64) -> Result<Self> {
        match (0.0..=1.0).contains(&cosine) {
            true => Ok(Self(cosine)),
            false => {
                Err(Error::bad_value("threshold", format!("must be from 0 to 1, not {cosine}")))
            }
        }
    }
}

/// Numbers values from 0 in order of first sight. It keeps only a 128-bit hash of each.
#[derive(Default)]
struct Numbering(TermTable<()>);

impl Numbering {
    /// The value's number, and whether it is new.
    fn number(&mut self, value: &[u8]) -> (u32, bool) {
        let (hash, known) = (xxhash_rust::xxh3::xxh3_128(value).to_le_bytes(), self.0.len());
        (self.0.intern(hash[..].into(), || ()), self.0.len() > known)
    }
}
