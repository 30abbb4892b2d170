//! A model's bytes: format 1. Integers are little-endian.
//!
//! ```text
//! header   checksum u128 (XXH3 of all that follows it), format u16, analysis revision u16,
//!          flags u32 (1 = pruned), documents u64, total length u64, terms u32,
//!          then the offsets of the leaves, of their end and of the root, each u32
//! spec     the analyzer, up to the leaves
//! leaves   for each term in byte order: term, df, 2 × count + (1 if spellings follow),
//!          [bytes of: (spelling, count)* in byte order]
//! levels   for each 32 entries of the level below: their first term, offset, size
//! ```
//!
//! After the header, numbers are varints and byte strings have a length in front. The root is the
//! first level of at most 32 entries, so finding a term reads one small block a level. Occurrences
//! that no spelling claims are spelled as the term. Equal counts give equal bytes.

use std::borrow::Cow;
use std::ops::Range;

use crate::analysis::{FIRST_REVISION, spec};
use crate::error::{Error, Result};
use crate::varint;

pub const FORMAT: u16 = 1;
pub const FANOUT: usize = 32;
/// What fits in a PostgreSQL value.
pub const MAX_BYTES: usize = (1 << 30) - 8;
/// No count may pass this, so that it fits a `bigint` and sums cannot overflow.
pub const MAX_COUNT: u64 = 1 << 62;
/// The spec of a model whose documents were arrays of terms.
pub const ARRAY_SPEC: &str = "text[]";

/// What scoring needs to know of the corpus as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub docs: u64,
    /// The sum of the documents' lengths in terms.
    pub length: u64,
    pub pruned: bool,
}

impl Totals {
    pub fn mean_length(self) -> f64 {
        self.length as f64 / self.docs.max(1) as f64
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// Tells models apart without reading them.
    pub checksum: u128,
    /// Of the analysis that made its terms.
    pub revision: u16,
    pub totals: Totals,
    pub terms: u32,
    pub leaves: Range<usize>,
    pub root: usize,
}

pub fn corrupt(cause: impl ToString) -> Error {
    Error::corrupt("model", cause)
}

pub fn check_versions(format: u64, revision: u64) -> Result<()> {
    match (format == u64::from(FORMAT), spec::is_known_revision(revision)) {
        (false, _) => Err(Error::Unsupported { what: "model format", found: format }),
        (_, false) => Err(Error::Unsupported { what: "analysis revision", found: revision }),
        _ => Ok(()),
    }
}

/// The revision and the text that a model stores for `spec`. One that no analyzer made is the same
/// under every revision, and records the first.
pub fn stored_spec(spec: &str) -> (u16, Cow<'_, str>) {
    match spec {
        "" | ARRAY_SPEC => (FIRST_REVISION, spec.into()),
        _ => spec::to_stored(spec),
    }
}

/// The inverse of [`stored_spec`].
pub fn full_spec(revision: u16, stored: &str) -> Cow<'_, str> {
    match stored {
        "" | ARRAY_SPEC => stored.into(),
        _ => spec::from_stored(revision, stored),
    }
}

/// The checksum that a model's `bytes` should open with.
pub fn checksum(bytes: &[u8]) -> [u8; Header::CHECKSUM_SIZE] {
    xxhash_rust::xxh3::xxh3_128(&bytes[Header::CHECKSUM_SIZE..]).to_le_bytes()
}

impl Header {
    pub const SIZE: usize = 56;
    pub const CHECKSUM_SIZE: usize = 16;

    /// Reads the start of a model of `size` bytes.
    pub fn read(bytes: &[u8], size: usize) -> Result<Self> {
        let mut rest = bytes.get(..Self::SIZE).ok_or_else(|| corrupt("it is cut short"))?;
        let mut field = |size: usize| {
            let bytes = rest.split_off(..size).unwrap_or_default();
            bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
        };
        let checksum = field(Self::CHECKSUM_SIZE);
        let (format, revision) = (field(2) as u16, field(2) as u16);
        check_versions(format.into(), revision.into())?;
        let pruned = field(4) != 0;
        let totals = Totals { docs: field(8) as u64, length: field(8) as u64, pruned };
        let terms = field(4) as u32;
        let (leaves, root) = (field(4) as usize..field(4) as usize, field(4) as usize);
        if ![Self::SIZE, leaves.start, leaves.end, size].is_sorted() || root > size {
            return Err(corrupt("its parts do not fit its size"));
        }
        Ok(Self { checksum, revision, totals, terms, leaves, root })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let offsets = [self.leaves.start, self.leaves.end, self.root].map(|at| at as u32);
        [
            &self.checksum.to_le_bytes()[..],
            &FORMAT.to_le_bytes(),
            &self.revision.to_le_bytes(),
            &u32::from(self.totals.pruned).to_le_bytes(),
            &self.totals.docs.to_le_bytes(),
            &self.totals.length.to_le_bytes(),
            &self.terms.to_le_bytes(),
            offsets.map(u32::to_le_bytes).as_flattened(),
        ]
        .concat()
    }

    pub fn spec(&self) -> Range<usize> {
        Self::SIZE..self.leaves.start
    }

    /// How many levels stand above the leaves.
    pub fn height(&self) -> u32 {
        self.terms.saturating_sub(1).checked_ilog(FANOUT as u32).unwrap_or(0)
    }
}

/// One term of a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    pub term: &'a [u8],
    /// The documents that have it.
    pub df: u64,
    /// Its occurrences.
    pub count: u64,
    spellings: &'a [u8],
}

impl<'a> Entry<'a> {
    pub const ABSENT: Self = Self { term: &[], df: 0, count: 0, spellings: &[] };

    #[inline]
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (term, df) = (varint::take_bytes(bytes)?, varint::take(bytes)?);
        let tagged = varint::take(bytes)?;
        let spellings = if tagged & 1 == 1 { varint::take_bytes(bytes)? } else { &[] };
        Some(Self { term, df, count: tagged >> 1, spellings })
    }

    /// Its spellings other than the term itself, with their occurrences, in byte order.
    #[inline]
    pub fn spellings(&self) -> impl Iterator<Item = (&'a [u8], u64)> + Clone + use<'a> {
        let mut rest = self.spellings;
        std::iter::from_fn(move || Some((varint::take_bytes(&mut rest)?, varint::take(&mut rest)?)))
    }

    /// Its commonest spelling.
    pub fn label(&self) -> &'a [u8] {
        let as_is = self.spellings().fold(self.count, |rest, (_, n)| rest.saturating_sub(n));
        let all = self.spellings().chain([(self.term, as_is)]);
        all.min_by_key(|&(spelling, count)| (u64::MAX - count, spelling)).map_or(self.term, |s| s.0)
    }
}

/// The entry of an upper level: a block's first term, and where the block is.
pub fn take_child<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], Range<usize>)> {
    let first = varint::take_bytes(bytes)?;
    let (start, size) = (varint::take(bytes)? as usize, varint::take(bytes)? as usize);
    Some((first, start..start.checked_add(size)?))
}
