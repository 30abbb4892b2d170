//! Counts to numbers: weightings, scores and vectors.

mod scorer;
mod vector;
mod weigher;
mod weighting;

pub use scorer::{Scorer, idf};
pub use vector::{Probe, Vector, cosine};
pub use weigher::{Lookup, Weigher, Weight};
pub use weighting::{Weighting, WeightingSettings};
