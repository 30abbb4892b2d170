//! The inverted index, over any store of pages. `docs/index-format.md` argues the protocols.
//!
//! Each of these imports only those above it.
//!
//! | folder | job |
//! |---|---|
//! | `storage` | pages and blobs |
//! | `segment` | the parts of one immutable segment |
//! | `directory` | the metapage, free space and pending entries |
//! | `write` | building, inserting, merging and vacuuming |
//! | `search` | statistics, the model, matching, ranking and checking |
//!
//! An *entry* is one row version: a TID, a document, which may be empty or NULL, and the values of
//! any included columns.

mod directory;
mod search;
mod segment;
mod storage;
#[cfg(test)]
mod tests;
mod write;

use std::fmt;

pub use directory::meta::{epoch, label, retrying};
pub use search::boost::{Boost, MAX_STEPS, Operands, Step};
pub use search::check::Digest;
pub use search::hidden::Hidden;
pub use search::matching::Match;
pub use search::normed::{Bounder, Demand, Floors, Reorder, ViewFloors};
pub use search::ranking::{Hit, Order, Ranking};
pub use search::rows::Rows;
pub use search::scope::{Filter, Scope};
pub use search::scores::{Ranker, Scores};
pub use search::statistics::Visible;
pub use search::values::{Column, Columns, Entries, Values};
pub use search::view::{Info, View};
pub use storage::store::{Lock, Pages, Store};
pub use write::build::{Builder, join_shares};
pub use write::insert::Inserter;
pub use write::team::Team;
pub use write::vacuum::{Deleted, bulk_delete, tidy};

/// A row version's place in its table, ordered by block and then offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tid(u64);

impl Tid {
    pub const FIRST: Self = Self(0);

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

/// What an index is given of one row.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub doc: Option<&'a str>,
    /// The included columns. The host encodes them, and the index keeps each column's in byte order.
    pub values: &'a [Option<Vec<u8>>],
}

/// How an index is laid out. It keeps the format that it was built in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Of release 0.1.0: postings and document frequencies alone.
    One = 1,
    /// Adds each term's occurrences and spellings, and a table of sections to each segment.
    #[default]
    Two = 2,
}

impl Format {
    /// Whether the index has all that a model has.
    pub fn holds_a_model(self) -> bool {
        self != Self::One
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
    /// A page does not bear the id of its owner, which is given. It was freed and reused, unless the
    /// owner still exists. [`retrying`] tells which.
    Reused(u64),
    /// The index has changed under a reader, which must take a new view and repeat.
    Stale,
    /// The format cannot hold this.
    Limit(&'static str),
    /// The file cannot grow.
    NoRoom,
}

const MISPLACED: &str = "a page does not belong to its owner";

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Damaged(cause) | Self::Limit(cause) => f.write_str(cause),
            Self::Version(found) => write!(f, "the format version is {found}"),
            Self::Reused(_) => f.write_str(MISPLACED),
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
