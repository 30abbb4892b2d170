//! Counts to numbers: weightings, the weights of a document, and vectors.

mod product;
mod total;
mod vector;
mod weigher;
mod weighting;

pub use product::{Columns, Probe, Product, cosine_from};
pub use total::Total;
pub use vector::{Vector, Vocabulary};
pub use weigher::{Weigher, Weight, idf};
pub use weighting::{Weighting, WeightingSettings};
