//! The inverted index, over any store of pages. `docs/index-format.md` argues the protocols.
//!
//! | layer | modules |
//! |---|---|
//! | pages | `store`, `meta`, `space`, `blob` |
//! | a segment | `segment`, of `documents`, `dictionary`, `postings` and `block`, in `bits` and `codec` |
//! | writing | `batch`, `build`, `pending`, `insert`, `merge`, `policy`, `upkeep`, `vacuum` |
//! | reading | `view`, `hidden`, `matching`, `ranking`, `search`, `check` |
//!
//! An *entry* is one row version: a TID and a document, which may be empty or NULL.

mod batch;
mod bits;
mod blob;
mod block;
mod build;
mod check;
mod codec;
mod dictionary;
mod documents;
mod hidden;
mod insert;
mod matching;
mod merge;
mod meta;
mod pending;
mod policy;
mod postings;
mod ranking;
mod search;
mod segment;
mod space;
mod store;
#[cfg(test)]
mod tests;
mod upkeep;
mod vacuum;
mod view;

use std::fmt;

pub use build::Builder;
pub use check::Digest;
pub use hidden::Hidden;
pub use insert::Inserter;
pub use matching::Match;
pub use meta::{epoch, label};
pub use ranking::{Hit, Ranking};
pub use store::{Lock, Pages, Store};
pub use vacuum::{Deleted, bulk_delete, tidy};
pub use view::{Info, Statistics, View};

/// A row version's place in its table, ordered by block and then offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tid(u64);

impl Tid {
    pub fn new(block: u32, offset: u16) -> Self {
        Self(u64::from(block) << 16 | u64::from(offset))
    }

    pub fn block(self) -> u32 {
        (self.0 >> 16) as u32
    }

    pub fn offset(self) -> u16 {
        self.0 as u16
    }
}

/// The length recorded for a NULL document, which sorts it after all others.
const NULL_LENGTH: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The pages hold what no writer leaves there.
    Damaged(&'static str),
    /// The index has this other format version.
    Version(u32),
    /// A page of the view has been reused. Take a new view and repeat.
    Stale,
    /// The format cannot hold this.
    Limit(&'static str),
    /// The file cannot grow.
    NoRoom,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Damaged(cause) | Self::Limit(cause) => f.write_str(cause),
            Self::Version(found) => {
                write!(f, "the format version is {found}, not {}", meta::VERSION)
            }
            Self::Stale => f.write_str("the index changed while it was read"),
            Self::NoRoom => f.write_str("its file cannot grow"),
        }
    }
}

/// Fails with `damage` unless the invariant `holds`.
#[inline]
fn ensure(holds: bool, damage: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Damaged(damage)) }
}
