//! Writes a model from its terms in byte order.

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;

use super::format::{Entry, FANOUT, Header, MAX_BYTES, MAX_COUNT, Totals, stored_spec};
use crate::error::{Error, Result};
use crate::terms::Term;
use crate::{interrupt, varint};

pub struct Writer<A: Allocator> {
    out: Vec<u8, A>,
    revision: u16,
    totals: Totals,
    terms: usize,
    leaves: usize,
    /// Where each block of the leaves starts.
    blocks: std::vec::Vec<usize>,
    /// The last block, which is not in `out` yet.
    block: std::vec::Vec<u8>,
    spellings: std::vec::Vec<u8>,
}

#[inline(always)]
fn put_bytes(out: &mut std::vec::Vec<u8>, bytes: Term) {
    varint::put(out, bytes.len() as u64);
    // Copying a fixed size needs no call, and no guess at the length.
    match bytes.packed() {
        Some(packed) => {
            let end = out.len() + bytes.len();
            out.extend_from_slice(&packed.to_le_bytes());
            out.truncate(end);
        }
        None => out.extend_from_slice(&bytes),
    }
}

impl<A: Allocator> Writer<A> {
    /// A model of no documents has no analyzer, whatever `spec` says.
    pub fn new(spec: &str, totals: Totals, memory: A) -> Self {
        let (spec, totals) =
            if totals.docs == 0 { ("", Totals::default()) } else { (spec, totals) };
        let (revision, spec) = stored_spec(spec);
        let mut out = Vec::with_capacity_in(4096, memory);
        out.resize(Header::SIZE, 0);
        out.extend_from_slice(spec.as_bytes());
        let (blocks, spellings, block) =
            (std::vec::Vec::new(), std::vec::Vec::new(), std::vec::Vec::with_capacity(1024));
        Self { leaves: out.len(), out, revision, totals, terms: 0, blocks, block, spellings }
    }

    /// Adds a term after all smaller ones. `spellings` are those other than the term, in order.
    #[inline]
    pub fn push<'a>(
        &mut self,
        term: impl Into<Term<'a>>,
        df: u64,
        count: u64,
        spellings: impl IntoIterator<Item = (&'a [u8], u64)>,
    ) -> Result<()> {
        if self.terms.is_multiple_of(FANOUT) {
            self.end_block()?;
            self.blocks.push(self.out.len());
        }
        interrupt::check_every(self.terms);
        self.terms += 1;
        self.spellings.clear();
        for (spelling, count) in spellings {
            put_bytes(&mut self.spellings, spelling.into());
            varint::put(&mut self.spellings, count);
        }
        put_bytes(&mut self.block, term.into());
        varint::put(&mut self.block, df);
        varint::put(&mut self.block, count << 1 | u64::from(!self.spellings.is_empty()));
        if !self.spellings.is_empty() {
            put_bytes(&mut self.block, Term::new(&self.spellings));
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<()> {
        let start = self.out.len();
        self.out.resize(start + self.block.len(), 0);
        self.out[start..].copy_from_slice(&self.block);
        self.block.clear();
        self.check_size()
    }

    /// Adds a term of another model.
    #[inline]
    pub fn copy(&mut self, entry: Entry) -> Result<()> {
        self.push(entry.term, entry.df, entry.count, entry.spellings())
    }

    #[inline]
    fn check_size(&self) -> Result<()> {
        if self.out.len() > MAX_BYTES { Err(Error::too_large("model", "1 GB")) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Vec<u8, A>> {
        if self.totals.docs.max(self.totals.length) > MAX_COUNT {
            return Err(Error::too_large("model", "2^62 documents or occurrences"));
        }
        self.end_block()?;
        let leaves = self.leaves..self.out.len();
        let (mut blocks, mut root) = (std::mem::take(&mut self.blocks), leaves.start);
        while blocks.len() > 1 {
            root = self.out.len();
            blocks.push(root);
            let mut parents = std::vec::Vec::new();
            for (number, block) in blocks.windows(2).enumerate() {
                if number % FANOUT == 0 {
                    parents.push(self.out.len());
                }
                // At every level a block opens with its first term.
                let mut rest = &self.out[block[0]..];
                varint::take_bytes(&mut rest);
                self.out.extend_from_within(block[0]..self.out.len() - rest.len());
                varint::put(&mut self.out, block[0] as u64);
                varint::put(&mut self.out, (block[1] - block[0]) as u64);
            }
            blocks = parents;
        }
        self.check_size()?;
        let header = Header {
            checksum: 0,
            revision: self.revision,
            totals: self.totals,
            terms: self.terms as u32,
            leaves,
            root,
        };
        self.out[..Header::SIZE].copy_from_slice(&header.to_bytes());
        let checksum = super::checksum(&self.out);
        self.out[..checksum.len()].copy_from_slice(&checksum);
        Ok(self.out)
    }
}

/// A model that knows the totals and only some terms' document frequencies: enough to score those
/// terms under a weighting without a norm. Terms come in any order, and a df of 0 is left out.
pub fn excerpt<'a, A: Allocator>(
    spec: &str,
    totals: Totals,
    doc_freqs: impl Iterator<Item = (&'a [u8], u64)>,
    memory: A,
) -> Result<Vec<u8, A>> {
    let mut sorted: std::vec::Vec<_> =
        doc_freqs.filter(|&(_, df)| df > 0 && totals.docs > 0).collect();
    sorted.sort_unstable();
    let mut writer = Writer::new(spec, totals, memory);
    sorted.into_iter().try_for_each(|(term, df)| writer.push(term, df, df, []))?;
    writer.finish()
}
