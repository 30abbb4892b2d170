//! Included columns, read back from their keys.
//!
//! A view's *parts* are its segments, and then its pending entries, whose places are their docs. In
//! each part a column's distinct values are numbered in byte order. A segment never changes, so a
//! connection decodes its values once, and which doc has which only when that is first asked.

use std::rc::Rc;

use super::heads::Heads;
use super::view::View;
use crate::budget::{Footprint, Shelf};
use crate::index::segment::dictionary::List;
use crate::index::segment::documents::bisect;
use crate::index::segment::{Segment, keys};
use crate::index::storage::store::Pages;
use crate::index::{Result, ensure};
use crate::interrupt;

const MISSING: &str = "an entry lacks an included value";
/// More than all the segments of a table's partitions.
const KEPT: usize = 1 << 16;

/// The distinct values that one column has in one part. A NULL comes first.
#[derive(Default)]
pub struct Values {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    has_null: bool,
    /// By value, in a segment.
    pub(super) lists: Vec<List>,
}

impl Values {
    pub fn only(value: Option<&[u8]>) -> Self {
        let mut values = Self::default();
        values.push(value);
        values
    }

    fn push(&mut self, value: Option<&[u8]>) {
        self.has_null |= value.is_none() && self.ends.is_empty();
        self.bytes.extend_from_slice(value.unwrap_or_default());
        self.ends.push(self.bytes.len());
    }

    pub fn count(&self) -> u32 {
        self.ends.len() as u32
    }

    /// The number of the first that is not NULL.
    #[inline]
    pub fn first(&self) -> u32 {
        self.has_null.into()
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&[u8]> {
        let start = id.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        (id >= self.first()).then(|| &self.bytes[start..self.ends[id as usize]])
    }

    /// The number of the first that is not NULL and not `before`. Those that are must come first.
    pub fn partition_point(&self, before: impl Fn(&[u8]) -> bool) -> u32 {
        let found = bisect(self.first(), self.count(), |id| Ok(self.get(id).is_some_and(&before)));
        found.unwrap_or(self.count())
    }
}

impl Footprint for Values {
    fn bytes(&self) -> usize {
        self.bytes.bytes() + self.ends.bytes() + self.lists.bytes()
    }
}

/// One column in one part.
#[derive(Clone)]
pub struct Column {
    pub values: Rc<Values>,
    /// The number of each doc's value.
    pub ids: Rc<Vec<u32>>,
}

/// What a connection has decoded, by the build, the segment and any column.
#[derive(Default)]
pub struct Columns {
    values: Shelf<(u64, u64, u8), Rc<Values>, KEPT>,
    ids: Shelf<(u64, u64, u8), Rc<Vec<u32>>, KEPT>,
    pub(super) heads: Shelf<(u64, u64), Heads, KEPT>,
}

/// A view, with all that it takes to read it.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub pages: &'a dyn Pages,
    pub view: &'a View,
    pub columns: &'a Columns,
}

impl<'a> Entries<'a> {
    pub fn parts(self) -> std::ops::Range<usize> {
        0..self.view.meta.segments.len() + 1
    }

    /// `None` for the pending part.
    pub(super) fn segment(self, part: usize) -> Option<&'a Segment> {
        self.view.meta.segments.get(part)
    }

    /// How many docs a part has, dead or alive.
    pub(super) fn size(self, part: usize) -> u32 {
        self.segment(part).map_or(self.view.pending.entries.len() as u32, Segment::entries)
    }

    pub(super) fn values(self, part: usize, column: u8) -> Result<Rc<Values>> {
        let Some(segment) = self.segment(part) else {
            return Ok(self.pending_column(column)?.values);
        };
        let read = || {
            let (mut values, mut terms) = (Values::default(), segment.terms(self.pages));
            let mut has_key = terms.seek(&keys::start_of_values(column))?;
            while let Some(value) = has_key.then(|| keys::value_of(column, terms.term())).flatten()
            {
                values.push(value);
                values.lists.push(terms.list());
                has_key = terms.advance()?;
            }
            let postings: u64 = values.lists.iter().map(|list| u64::from(list.df)).sum();
            ensure(postings == u64::from(segment.entries()), MISSING).map(|()| Rc::new(values))
        };
        self.columns
            .values
            .with((self.view.build_id(), segment.id(), column), read, |kept| Ok(kept.clone()))
    }

    pub fn column(self, part: usize, column: u8) -> Result<Column> {
        let Some(segment) = self.segment(part) else {
            return self.pending_column(column);
        };
        let values = self.values(part, column)?;
        let read = || {
            let (mut ids, mut postings) =
                (vec![0; segment.entries() as usize], segment.cursor(self.pages));
            for (&list, id) in values.lists.iter().zip(0..) {
                postings.open(list)?;
                postings.for_each(0, u32::MAX, |doc, _| ids[doc as usize] = id)?;
            }
            Ok(Rc::new(ids))
        };
        let key = (self.view.build_id(), segment.id(), column);
        Ok(Column { ids: self.columns.ids.with(key, read, |kept| Ok(kept.clone()))?, values })
    }

    fn pending_column(self, column: u8) -> Result<Column> {
        self.view.remember_column(column, || {
            let (pending, mut held) = (&self.view.pending, Vec::new());
            for (doc, entry) in pending.entries.iter().enumerate() {
                interrupt::check_every(doc);
                // A record opens with its values.
                let cell = pending.cells(entry).nth(column.into()).transpose()?;
                let value = cell.and_then(|cell| keys::value_of(column, cell.key.bytes()));
                ensure(value.is_some(), MISSING)?;
                held.push((value.flatten(), doc));
            }
            held.sort_unstable();
            let (mut values, mut ids) = (Values::default(), vec![0; held.len()]);
            for same in held.chunk_by(|a, b| a.0 == b.0) {
                same.iter().for_each(|&(_, doc)| ids[doc] = values.count());
                values.push(same[0].0);
            }
            Ok(Column { values: values.into(), ids: ids.into() })
        })
    }
}
