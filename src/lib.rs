//! Exact TF-IDF and BM25 inside PostgreSQL. `docs/architecture.md` has the map.

#![cfg_attr(feature = "pg", feature(alloc_error_hook))]

pub mod analysis;
pub mod budget;
pub mod error;
pub mod index;
pub mod interrupt;
mod least;
pub mod mining;
pub mod model;
#[cfg(feature = "pg")]
mod pg;
pub mod prefetch;
pub mod query;
pub mod scoring;
mod settings;
pub mod similarity;
pub mod terms;
#[cfg(test)]
mod testing;
pub mod varint;
mod vectors;
