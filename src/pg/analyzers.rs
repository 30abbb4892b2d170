//! The analyzers that a connection has built.

use std::rc::Rc;

use xxhash_rust::xxh3::xxh3_128;

use crate::analysis::Analyzer;
use crate::budget::Shelf;
use crate::error::Result;

/// What an `analyzer` argument means when it is NULL or left out.
pub const DEFAULT: &str = "standard";

const KEPT_ANALYZERS: usize = 64;

thread_local! {
    static ANALYZERS: Shelf<u128, Rc<Analyzer>, KEPT_ANALYZERS> = Shelf::default();
}

/// The analyzer for a preset's name or JSON.
pub fn analyzer(text: &str) -> Result<Rc<Analyzer>> {
    by_hash(hash(text.as_bytes()), || Analyzer::parse(text))
}

/// Tells the texts of analyzers apart.
pub fn hash(text: &[u8]) -> u128 {
    xxh3_128(text)
}

/// The analyzer whose text has this hash, which `build` gives unless it has been kept.
pub fn by_hash<E>(
    hash: u128,
    build: impl FnOnce() -> Result<Analyzer, E>,
) -> Result<Rc<Analyzer>, E> {
    ANALYZERS.with(|shelf| shelf.with(hash, || build().map(Rc::new), |kept| Ok(kept.clone())))
}
