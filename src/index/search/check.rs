//! Verifying the structure, and recounting every entry from its postings.

use xxhash_rust::xxh3::xxh3_64;

use super::view::View;
use crate::analysis::{Analyzer, Place};
use crate::index::segment::documents::Tally;
use crate::index::segment::{Segment, keys, positions};
use crate::index::storage::store::Pages;
use crate::index::{Format, NULL_LENGTH, Result, Row, Tid, ensure};

/// A document's length, and a hash of its keys that does not depend on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Digest {
    length: u32,
    hash: u32,
}

impl Digest {
    pub fn of(row: Row, analyzer: &Analyzer, format: Format) -> Self {
        let mut digest = Self::default();
        keys::of_row(row, analyzer, format, &mut Default::default(), |key, occurrence| {
            digest.add(hash(&key), occurrence.is_term, occurrence.count.into());
            digest.add_places(hash(&key), occurrence.place);
        });
        Self { length: if row.doc.is_some() { digest.length } else { NULL_LENGTH }, ..digest }
    }

    fn add(&mut self, hash: u32, is_term: bool, count: u32) {
        self.length = self.length.wrapping_add(if is_term { count } else { 0 });
        self.hash = self.hash.wrapping_add(hash.wrapping_mul(count));
    }

    fn add_places(&mut self, hash: u32, places: impl IntoIterator<Item = Place>) {
        for Place { position, follows } in places {
            self.add(hash.rotate_left(16), false, position << 1 | u32::from(follows));
        }
    }

    /// The digest of an entry whose counts should add up to its recorded `length`.
    fn with_length(self, length: u32) -> Result<Self> {
        let terms = if length == NULL_LENGTH { 0 } else { length };
        ensure(self.length == terms, "an entry's counts do not add up to its length")?;
        Ok(Self { length, ..self })
    }
}

fn hash(term: &[u8]) -> u32 {
    xxh3_64(term) as u32 | 1
}

impl View {
    /// Verifies checksums, page owners, orders, bounds and totals, and reports every live entry
    /// with the digest of its postings, for the caller to compare with the row.
    pub fn check(&self, pages: &dyn Pages, entry: &mut dyn FnMut(Tid, Digest)) -> Result<()> {
        let owned = self.meta.owned();
        ensure(owned.is_sorted_by(|a, b| a.end() <= b.start), "a page has two owners")?;
        self.meta.label.verify(pages)?;
        // Writers replace the smallest segments soonest.
        let mut segments: Vec<_> = self.meta.segments.iter().collect();
        segments.sort_by_key(|segment| segment.blob.size);
        for segment in segments {
            check_segment(pages, segment, entry)?;
        }
        for pending in &self.pending.entries {
            let mut digest = Digest::default();
            for cell in self.pending.cells(pending) {
                let cell = cell?;
                digest.add(hash(&cell.key), keys::is_term(&cell.key), cell.count.into());
                digest.add_places(hash(&cell.key), positions::decode(cell.record));
            }
            entry(pending.tid, digest.with_length(pending.length)?);
        }
        Ok(())
    }
}

fn check_segment(
    pages: &dyn Pages,
    segment: &Segment,
    entry: &mut dyn FnMut(Tid, Digest),
) -> Result<()> {
    segment.blobs().into_iter().try_for_each(|blob| blob.verify(pages))?;
    let lengths = segment.lengths(pages)?;
    let dead = segment.dead_docs(pages)?;
    let mut digests = recount(pages, segment)?;

    let mut tids = segment.tids(pages);
    let mut by_doc = Vec::with_capacity(digests.len());
    let (mut tally, mut dead_entries, mut before) = (Tally::default(), 0, None);
    for (digest, doc) in digests.iter_mut().zip(0..) {
        let (length, tid) = (lengths.of(doc), tids.of(doc)?);
        ensure(
            before.replace((length, tid)) < Some((length, tid)),
            "a segment's entries are out of order",
        )?;
        *digest = digest.with_length(length)?;
        by_doc.push(tid);
        tally.count(length, (!dead.contains(doc)).into());
        dead_entries += u32::from(dead.contains(doc));
    }
    ensure(
        (tally, dead_entries) == (segment.tally, segment.dead_entries),
        "a segment's totals are wrong",
    )?;

    let (mut nth, mut before) = (0, None);
    while let Some((tid, doc)) = tids.nth(nth)? {
        let agrees = before.replace(tid) < Some(tid) && by_doc[doc as usize] == tid;
        ensure(agrees, "a segment's two tables of rows disagree")?;
        if !dead.contains(doc) {
            entry(tid, digests[doc as usize]);
        }
        nth += 1;
    }
    Ok(())
}

/// Each doc's digest, from the postings. What the segment says of their sums must be so.
fn recount(pages: &dyn Pages, segment: &Segment) -> Result<Vec<Digest>> {
    let has_sums = segment.format.holds_a_model();
    let mut digests = vec![Digest::default(); segment.entries() as usize];
    let mut distinct_terms = vec![0_u32; digests.len()];
    let (mut terms, mut finder) = (segment.terms(pages), segment.terms(pages));
    let (mut postings, mut records) =
        (segment.cursor(pages), segment.positions(pages, Default::default()));
    let mut buffers = keys::Buffers::default();
    let mut has_term = terms.seek(b"")?;
    while has_term {
        let (list, hash, is_term) = (terms.list(), hash(terms.term()), keys::is_term(terms.term()));
        let found = finder.find(terms.term())?.map(|list| list.offset);
        ensure(found == Some(list.offset), "a term cannot be looked up")?;
        if keys::is_alias(terms.term()) {
            has_term = terms.advance()?;
            continue;
        }
        if let Some(alias) =
            keys::alias_for(terms.term(), &mut buffers).filter(|_| list.positions > 0)
        {
            ensure(finder.find(&alias)?.is_some(), "a spelling cannot be looked up")?;
        }
        postings.open(list)?;
        records.open(list);
        postings.verify_bounds()?;
        let (mut occurrences, mut nth, mut outcome) = (0, 0, Ok(()));
        postings.for_each(0, u32::MAX, |doc, count| {
            digests[doc as usize].add(hash, is_term, count);
            distinct_terms[doc as usize] += u32::from(is_term);
            let record = records.record(nth);
            outcome = outcome.and(
                record.map(|it| digests[doc as usize].add_places(hash, positions::decode(it))),
            );
            (occurrences, nth) = (occurrences + u64::from(count), nth + 1);
        })?;
        outcome?;
        ensure(!has_sums || occurrences == list.occurrences, "a term's occurrences are wrong")?;
        has_term = terms.advance()?;
    }
    if has_sums {
        let mut column = segment.distinct_terms(pages)?;
        for (count, doc) in distinct_terms.into_iter().zip(0..) {
            ensure(column.of(doc)? == count, "an entry's number of terms is wrong")?;
        }
    }
    Ok(digests)
}
