//! A segment's terms: a tree of small front-coded nodes, each written as soon as it is full.
//!
//! Layout of an item: a varint `suffix size << 4 | bytes shared with the term before`, the suffix,
//! and two varints. In a leaf those are the df and the size of the postings, which lie end to end
//! from the offset that opens the leaf. Above, they are the offset and size of the child that
//! ends with the item's term.

use super::blob::{Blob, Writer};
use super::codec::{self, Codec, record};
use super::store::Pages;
use super::{Result, ensure};

const FANOUT: u32 = 32;
/// A node with two items is full at this size, so that long terms make small nodes.
const NODE_SIZE: usize = 1024;
const MAX_SHARED: usize = 15;

/// Where a term's postings are.
#[derive(Clone, Copy, Default)]
pub struct List {
    pub df: u32,
    pub offset: u64,
    pub size: u64,
}

/// The root node. A dictionary with no terms has height 0.
#[derive(Clone, Copy, Default)]
pub struct Root {
    height: u8,
    offset: u64,
    size: u64,
}
record!(Root: height, offset, size);

#[derive(Default)]
struct Node {
    bytes: Vec<u8>,
    /// How many of `bytes` have been decoded.
    done: usize,
    term: Vec<u8>,
    figures: (u64, u64),
    /// In a leaf, the offset of the current term's postings.
    offset: u64,
}

impl Node {
    fn load(
        &mut self,
        pages: &dyn Pages,
        blob: &Blob,
        place: (u64, u64),
        is_leaf: bool,
    ) -> Result<()> {
        self.bytes.clear();
        blob.read(pages, place.0, place.1, &mut self.bytes)?;
        let mut rest = &self.bytes[..];
        self.offset = if is_leaf { codec::take(&mut rest)? } else { 0 };
        self.done = self.bytes.len() - rest.len();
        self.term.clear();
        self.figures = (0, 0);
        ensure(!rest.is_empty(), "a dictionary node is empty")
    }

    #[inline]
    fn advance(&mut self) -> Result<bool> {
        let rest = &mut &self.bytes[self.done..];
        if rest.is_empty() {
            return Ok(false);
        }
        let sizes: usize = codec::take(rest)?;
        self.term.truncate(sizes & MAX_SHARED);
        self.term.extend_from_slice(codec::take_slice(rest, sizes >> 4)?);
        self.offset = self.offset.wrapping_add(self.figures.1);
        self.figures = (codec::take(rest)?, codec::take(rest)?);
        self.done = self.bytes.len() - rest.len();
        Ok(true)
    }

    /// Moves to the first item that is not before `term`.
    fn seek(&mut self, term: &[u8]) -> Result<bool> {
        while self.advance()? {
            if self.term.iter().ge(term) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn list(&self) -> List {
        let df = self.figures.0.try_into().unwrap_or(u32::MAX);
        List { df, offset: self.offset, size: self.figures.1 }
    }
}

/// A cursor over the terms.
pub struct Terms<'a> {
    pages: &'a dyn Pages,
    blob: &'a Blob,
    root: Root,
    /// From the leaf up.
    path: Vec<Node>,
    previous: Vec<u8>,
}

impl<'a> Terms<'a> {
    pub fn new(pages: &'a dyn Pages, blob: &'a Blob, root: Root) -> Self {
        Self { pages, blob, root, path: Vec::new(), previous: Vec::new() }
    }

    /// The term that a successful [`Self::seek`] or [`Self::advance`] came to.
    #[inline]
    pub fn term(&self) -> &[u8] {
        &self.path[0].term
    }

    pub fn list(&self) -> List {
        self.path[0].list()
    }

    pub fn find(&mut self, term: &[u8]) -> Result<Option<List>> {
        self.path.resize_with(1, Node::default);
        let node = &mut self.path[0];
        node.figures = (self.root.offset, self.root.size);
        for level in (0..self.root.height).rev() {
            node.load(self.pages, self.blob, node.figures, level == 0)?;
            if !node.seek(term)? {
                return Ok(None);
            }
        }
        Ok((self.root.height > 0 && node.term == term).then(|| node.list()))
    }

    /// Moves to the first term that is not before `term`, if there is one.
    pub fn seek(&mut self, term: &[u8]) -> Result<bool> {
        self.path.resize_with(self.root.height.into(), Node::default);
        let place = (self.root.offset, self.root.size);
        Ok(self.root.height > 0 && self.descend(self.path.len(), place, term)?)
    }

    /// Loads the lowest `levels` of the path, starting with the node at `place`.
    fn descend(&mut self, levels: usize, mut place: (u64, u64), term: &[u8]) -> Result<bool> {
        for (level, node) in self.path[..levels].iter_mut().enumerate().rev() {
            node.load(self.pages, self.blob, place, level == 0)?;
            if !node.seek(term)? {
                return Ok(false);
            }
            place = node.figures;
        }
        Ok(true)
    }

    /// Moves to the next term, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.previous.clone_from(&self.path[0].term);
        for level in 0..self.path.len() {
            if self.path[level].advance()? {
                self.descend(level, self.path[level].figures, b"")?;
                ensure(self.previous.iter().lt(self.term()), "a dictionary is out of order")?;
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[derive(Default)]
struct OpenNode {
    bytes: Vec<u8>,
    items: u32,
    last_term: Vec<u8>,
}
record!(OpenNode: bytes, items, last_term);

/// Takes terms in order, each just after its postings are written. It can be stored between steps.
#[derive(Default)]
pub struct DictionaryWriter {
    /// From the leaf up.
    path: Vec<OpenNode>,
}
record!(DictionaryWriter: path);

impl DictionaryWriter {
    pub fn push(&mut self, out: &mut Writer, term: &[u8], list: List) -> Result<()> {
        if self.node(0).items == 0 {
            list.offset.put(&mut self.path[0].bytes);
        }
        self.push_item(out, 0, term, (list.df.into(), list.size))
    }

    /// Whether other bytes may come before the next term's postings.
    pub fn is_between_leaves(&self) -> bool {
        self.path.first().is_none_or(|leaf| leaf.items == 0)
    }

    pub fn finish(mut self, out: &mut Writer) -> Result<Root> {
        let mut level = 0;
        while level + 1 < self.path.len() {
            if self.path[level].items > 0 {
                self.close(out, level)?;
            }
            level += 1;
        }
        let Some(root) = self.path.last() else {
            return Ok(Root::default());
        };
        let offset = out.position();
        out.write(&root.bytes)?;
        Ok(Root { height: self.path.len() as u8, offset, size: root.bytes.len() as u64 })
    }

    fn node(&mut self, level: usize) -> &mut OpenNode {
        if level == self.path.len() {
            self.path.push(OpenNode::default());
        }
        &mut self.path[level]
    }

    fn push_item(
        &mut self,
        out: &mut Writer,
        level: usize,
        term: &[u8],
        figures: (u64, u64),
    ) -> Result<()> {
        let node = self.node(level);
        let pairs = term.iter().zip(&node.last_term).take(MAX_SHARED);
        let shared = pairs.take_while(|(a, b)| a == b).count();
        ((term.len() - shared) << 4 | shared).put(&mut node.bytes);
        node.bytes.extend_from_slice(&term[shared..]);
        figures.0.put(&mut node.bytes);
        figures.1.put(&mut node.bytes);
        term.clone_into(&mut node.last_term);
        node.items = node.items.saturating_add(1);
        if node.items >= FANOUT || node.items >= 2 && node.bytes.len() >= NODE_SIZE {
            self.close(out, level)?;
        }
        Ok(())
    }

    fn close(&mut self, out: &mut Writer, level: usize) -> Result<()> {
        let node = &mut self.path[level];
        let place = (out.position(), node.bytes.len() as u64);
        out.write(&node.bytes)?;
        node.bytes.clear();
        node.items = 0;
        let last_term = std::mem::take(&mut node.last_term);
        self.push_item(out, level + 1, &last_term, place)
    }
}
