//! The searches that a connection has compiled, so that the calls of a statement share one.

use std::rc::Rc;

use xxhash_rust::xxh3::xxh3_128;

use super::analyzers;
use crate::budget::Shelf;
use crate::error::Result;
use crate::query::search::{Search, SearchSettings};

const KEPT_SEARCHES: usize = 16;

thread_local! {
    static SEARCHES: Shelf<u128, Rc<Search>, KEPT_SEARCHES> = Shelf::default();
}

/// The search that the bytes of a `tfidf_query` stand for.
pub fn search(value: &[u8]) -> Result<Rc<Search>> {
    let compile = || {
        let settings = SearchSettings::parse(value)?;
        Search::new(&settings, analyzers::analyzer(&settings.analyzer)?).map(Rc::new)
    };
    SEARCHES.with(|shelf| shelf.with(xxh3_128(value), compile, |kept| Ok(kept.clone())))
}

/// The bytes of a `tfidf_query`, if the settings make a search.
pub fn value(mut settings: SearchSettings) -> Result<Vec<u8>> {
    settings.analyzer = analyzers::analyzer(&settings.analyzer)?.spec().into();
    let value = settings.to_json();
    search(&value).map(|_| value)
}
