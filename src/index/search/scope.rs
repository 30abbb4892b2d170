//! Filters, and the entries that pass them.

use std::ops::Range;
use std::rc::Rc;

use super::matching::{self, Match};
use super::normed::Bounder;
use super::rows::Rows;
use super::values::{Entries, Values};
use super::view::lists_in;
use crate::index::storage::bits::Bitmap;
use crate::index::{Result, Row, Tid};
use crate::interrupt;
use crate::query::search::Search;

/// Reading one posting of a value costs about as much as passing this many docs' numbers, and
/// opening its list as much as this many postings.
const POSTING_COST: u64 = 8;
const LIST_COST: u64 = 32;

/// Gives the numbers of the values that pass, as ascending ranges that do not overlap.
type Test = dyn Fn(&Values) -> Vec<Range<u32>>;

#[derive(Clone)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    /// The terms are distinct. With none, no entry passes.
    Terms(Vec<Vec<u8>>, Match),
    /// The entries that match; or with the flags, those to whose score a flagged slot adds.
    Search(Rc<Search>, Option<Vec<bool>>),
    /// A test of an included column.
    Values(u8, Rc<Test>),
    Rows(Rc<Rows>),
    /// At least the entries that score this much, which is above 0.
    Reaching(Rc<Bounder>, f64),
}

impl Filter {
    /// Whether a row passes. The filter must not ask about terms.
    pub fn admits(&self, tid: Tid, row: Row) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.admits(tid, row)),
            Self::Any(parts) => parts.iter().any(|part| part.admits(tid, row)),
            Self::Terms(..) | Self::Search(..) | Self::Reaching(..) => {
                unreachable!("only an index answers for terms")
            }
            Self::Values(column, test) => {
                test(&Values::only(row.values[usize::from(*column)].as_deref()))
                    .iter()
                    .any(|ids| !ids.is_empty())
            }
            Self::Rows(rows) => rows.contains(tid),
        }
    }
}

/// Some docs of each part of one view. They may be dead.
#[derive(Clone)]
pub struct Scope(pub(super) Vec<Bitmap>);

impl Scope {
    pub fn count(&self) -> u64 {
        (0..self.0.len()).map(|part| self.count_in(part)).sum()
    }

    pub fn count_in(&self, part: usize) -> u64 {
        self.0[part].count_within(0..self.0[part].0.len() as u32 * 8).into()
    }

    /// The docs of a part, in order.
    pub fn docs(&self, part: usize, from: u32) -> impl Iterator<Item = u32> {
        self.0[part].within(from..self.0[part].0.len() as u32 * 8)
    }

    pub fn unite(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| own.combine(other, |a, b| a | b));
    }

    pub(super) fn intersect(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| own.combine(other, |a, b| a & b));
    }
}

impl Entries<'_> {
    pub(super) fn scope(self, docs: impl FnMut(usize) -> Result<Bitmap>) -> Result<Scope> {
        self.parts().map(docs).collect::<Result<_>>().map(Scope)
    }

    /// The entries that pass `filter`.
    pub fn select(self, filter: &Filter) -> Result<Scope> {
        interrupt::check();
        match filter {
            Filter::All(parts) if parts.is_empty() => {
                self.scope(|part| Ok(Bitmap::new(self.size(part)).inverted(self.size(part))))
            }
            Filter::All(parts) => {
                parts[1..].iter().try_fold(self.select(&parts[0])?, |mut all, part| {
                    all.intersect(&self.select(part)?);
                    Ok(all)
                })
            }
            Filter::Any(parts) => parts.iter().try_fold(
                self.scope(|part| Ok(Bitmap::new(self.size(part))))?,
                |mut any, part| {
                    any.unite(&self.select(part)?);
                    Ok(any)
                },
            ),
            Filter::Terms(terms, mode) => self.with_terms(terms, *mode),
            Filter::Search(search, weighty) => self.with_search(search, weighty.as_deref()),
            Filter::Values(column, test) => {
                self.scope(|part| self.with_values(part, *column, &**test))
            }
            Filter::Rows(rows) => Ok(self.among(rows)?.0),
            Filter::Reaching(bounder, least) => bounder.reaching(self, *least),
        }
    }

    pub(super) fn with_terms(self, terms: &[impl AsRef<[u8]>], mode: Match) -> Result<Scope> {
        let terms = self.view.find(self.pages, terms)?;
        let needed = if mode == Match::All { terms.len().max(1) } else { 1 };
        self.scope(|part| {
            let mut docs = Bitmap::new(self.size(part));
            let Some(segment) = self.segment(part) else {
                let held = self.view.terms_held(&terms).into_iter().zip(0..);
                held.filter(|&(held, _)| held >= needed).for_each(|(_, doc)| docs.insert(doc));
                return Ok(docs);
            };
            let lists = lists_in(part, &terms);
            match mode {
                _ if lists.len() < needed => Ok(docs),
                Match::All => matching::intersection(self.pages, segment, lists),
                Match::Any => matching::union(self.pages, segment, &lists),
            }
        })
    }

    /// Reads the lists of the values that pass, or of those that fail, or else each doc's number.
    fn with_values(self, part: usize, column: u8, test: &Test) -> Result<Bitmap> {
        let (values, size) = (self.values(part, column)?, self.size(part));
        let passing = test(&values);
        if let Some(segment) = self.segment(part) {
            let ends = passing.iter().map(|ids| ids.start).chain([values.count()]);
            let starts = [0].into_iter().chain(passing.iter().map(|ids| ids.end));
            let failing: Vec<_> = starts.zip(ends).map(|(start, end)| start..end).collect();
            for (ranges, is_inverse) in [(&passing, false), (&failing, true)] {
                let lists = || {
                    ranges
                        .iter()
                        .flat_map(|ids| &values.lists[ids.start as usize..ids.end as usize])
                };
                // A dense list is a bitmap, which takes hardly any time for each posting.
                let postings = |df: u32| u64::from(if df > size / 6 { size / 48 } else { df });
                let mut costs = lists().scan(0, |cost, list| {
                    *cost += (postings(list.df) + LIST_COST) * POSTING_COST;
                    Some(*cost)
                });
                if costs.all(|cost| cost <= size.into()) {
                    let docs = matching::union(
                        self.pages,
                        segment,
                        &lists().copied().collect::<Vec<_>>(),
                    )?;
                    return Ok(if is_inverse { docs.inverted(size) } else { docs });
                }
            }
        }
        let ids = self.column(part, column)?.ids;
        if let [range] = &passing[..] {
            let (start, count) = (range.start, range.len() as u32);
            return Ok(docs_where(&ids, |id| id.wrapping_sub(start) < count));
        }
        let mut passes = vec![false; values.count() as usize];
        passing.into_iter().for_each(|ids| passes[ids.start as usize..ids.end as usize].fill(true));
        Ok(docs_where(&ids, |id| passes[id as usize]))
    }

    /// The live entries that are among `rows`, and the rows that have none.
    pub fn among(self, rows: &Rows) -> Result<(Scope, Rows)> {
        let mut missing = rows.words().to_vec();
        let scope = self.scope(|part| {
            let mut docs = Bitmap::new(self.size(part));
            let mut add = |at: usize, tid: Tid, doc| {
                docs.insert(doc);
                missing[at][1] &= !(1 << (tid.0 % 64));
            };
            if let Some(segment) = self.segment(part) {
                let (range, mut liveness) = (segment.documents.range, segment.liveness(self.pages));
                let blocks = range.first_block.into()..u64::from(range.last_block) + 1;
                rows.find_in(segment.tids(self.pages), blocks, |at, tid, doc| {
                    liveness.is_live(doc).map(|is_live| {
                        if is_live {
                            add(at, tid, doc)
                        }
                    })
                })?;
            } else {
                for (entry, doc) in self.view.pending.entries.iter().zip(0..) {
                    rows.place_of(entry.tid).into_iter().for_each(|at| add(at, entry.tid, doc));
                }
            }
            Ok(docs)
        })?;
        Ok((scope, Rows::new(missing)))
    }

    /// The TIDs of a scope's entries.
    pub fn tids_of(self, scope: &Scope) -> Result<Vec<Tid>> {
        let mut found = Vec::new();
        for part in self.parts() {
            let mut tids = self.segment(part).map(|segment| segment.tids(self.pages));
            for doc in scope.docs(part, 0) {
                let pending = || Ok(self.view.pending.entries[doc as usize].tid);
                found.push(tids.as_mut().map_or_else(pending, |tids| tids.of(doc))?);
            }
        }
        Ok(found)
    }
}

#[inline(always)]
fn docs_where(ids: &[u32], passes: impl Fn(u32) -> bool) -> Bitmap {
    // A byte for each of 64 docs is worked out many at a time, and a product gathers 8 into bits.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut docs = Bitmap::new(ids.len() as u32);
    let (groups, rest) = ids.as_chunks::<64>();
    for (group, bytes) in groups.iter().zip(docs.0.as_chunks_mut::<8>().0) {
        let mut flags = [0_u8; 64];
        flags.iter_mut().zip(group).for_each(|(flag, &id)| *flag = passes(id).into());
        for (byte, &flags) in bytes.iter_mut().zip(flags.as_chunks().0) {
            *byte = (u64::from_le_bytes(flags).wrapping_mul(GATHER) >> 56) as u8;
        }
    }
    let rest = rest.iter().zip(groups.len() as u32 * 64..);
    rest.filter(|&(&id, _)| passes(id)).for_each(|(_, doc)| docs.insert(doc));
    docs
}
