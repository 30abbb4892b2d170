//! Counts to numbers: weightings, the weights of a document, and vectors.

mod vector;
mod weigher;
mod weighting;

pub use vector::{Probe, Vector, cosine};
pub use weigher::{Weigher, Weight, idf};
pub use weighting::{Weighting, WeightingSettings};
