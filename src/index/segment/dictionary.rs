//! A segment's terms: a tree of small front-coded nodes, each written as soon as it is full.
//!
//! Layout of an item: a varint `suffix size << 4 | bytes shared with the term before`, the suffix,
//! and two varints. In a leaf those are the df and the size of the postings, which lie end to end
//! from the offset that opens the leaf; from format 2 a third gives the occurrences less the df, and a
//! fourth the size of the positions before the postings. Above, they are the offset and size of the child that
//! ends with the item's term.

use std::ops::Range;

use crate::index::storage::blob::{Blob, Writer};
use crate::index::storage::codec::{self, Codec, record};
use crate::index::storage::store::Pages;
use crate::index::{Format, Result, ensure};
use crate::terms::Term;

const FANOUT: u32 = 32;
/// A node with two items is full at this size, so that long terms make small nodes.
const NODE_SIZE: usize = 1024;
const MAX_SHARED: usize = 15;
const DISORDERED: &str = "a dictionary is out of order";

/// Where a term's postings are.
#[derive(Clone, Copy, Default)]
pub struct List {
    pub df: u32,
    /// The sum of the counts, if the format holds a model.
    pub occurrences: u64,
    pub offset: u64,
    pub size: u64,
    /// The size of its positions, which end at `offset`.
    pub positions: u64,
}

/// The root node. A dictionary with no terms has height 0.
#[derive(Clone, Copy, Default)]
pub struct Root {
    height: u8,
    offset: u64,
    size: u64,
}
record!(Root: height, offset, size);

/// Buffers have this many spare bytes, so that a short term is copied or read without a loop.
const SPARE: usize = 16;

#[derive(Default)]
struct Node {
    /// With spare bytes.
    bytes: Vec<u8>,
    /// The bytes that have not been decoded.
    rest: Range<usize>,
    /// The current term's `length` bytes, and at least the spare ones.
    buffer: Vec<u8>,
    length: usize,
    figures: (u64, u64),
    /// In a leaf, the offset of the current term's postings.
    offset: u64,
    /// The current term's occurrences less its df, and the size of its positions, where the node has them.
    more: Option<[u64; 2]>,
}

impl Node {
    #[inline(always)]
    fn term(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<bool> {
        if self.rest.is_empty() {
            return Ok(false);
        }
        let rest = &mut &self.bytes[self.rest.clone()];
        let sizes: usize = codec::take(rest)?;
        let (shared, start) = (sizes & MAX_SHARED, self.rest.end - rest.len());
        let suffix = codec::take_slice(rest, sizes >> 4)?;
        // A node's first term has none before it, and may be empty.
        let follows = |dropped: &[u8]| match (dropped.first(), suffix.first()) {
            (Some(old), Some(new)) if old != new => old < new,
            (None, new) => new.is_some() || self.length == 0,
            _ => dropped < suffix,
        };
        ensure(self.term().get(shared..).is_some_and(follows), DISORDERED)?;
        self.length = shared + suffix.len();
        if self.buffer.len() < self.length + SPARE {
            self.buffer.resize(self.length + SPARE, 0);
        }
        if suffix.len() <= SPARE {
            self.buffer[shared..][..SPARE].copy_from_slice(&self.bytes[start..][..SPARE]);
        } else {
            self.buffer[shared..self.length].copy_from_slice(suffix);
        }
        self.offset = self.offset.wrapping_add(self.figures.1);
        self.figures = (codec::take(rest)?, codec::take(rest)?);
        if let Some(more) = &mut self.more {
            *more = [codec::take(rest)?, codec::take(rest)?];
            self.offset = self.offset.wrapping_add(more[1]);
        }
        self.rest.start = self.rest.end - rest.len();
        Ok(true)
    }

    /// Moves on to the first item that is not before `wanted`.
    fn seek(&mut self, wanted: Sought) -> Result<bool> {
        while self.advance()? {
            if !self.is_before(wanted) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(always)]
    fn is_before(&self, sought: Sought) -> bool {
        let own = self.prefix();
        if own == sought.prefix && !own.is_whole() {
            self.term() < sought.term
        } else {
            own < sought.prefix
        }
    }

    #[inline(always)]
    fn prefix(&self) -> Prefix {
        Prefix::new(self.buffer.first_chunk().copied().unwrap_or_default(), self.length)
    }

    #[inline]
    fn list(&self) -> List {
        let df = self.figures.0.try_into().unwrap_or(u32::MAX);
        let [repeats, positions] = self.more.unwrap_or_default();
        let occurrences = self.figures.0.saturating_add(repeats);
        List { df, occurrences, offset: self.offset, size: self.figures.1, positions }
    }
}

/// Where a dictionary's nodes are read from.
#[derive(Clone, Copy)]
struct Tree<'a> {
    pages: &'a dyn Pages,
    blob: &'a Blob,
    root: Root,
    format: Format,
}

impl Tree<'_> {
    /// Makes `node` the one at `place`, and moves to its first item that is not before `term`.
    fn enter(self, node: &mut Node, place: (u64, u64), level: usize, term: Sought) -> Result<bool> {
        node.bytes.clear();
        self.blob.read(self.pages, place.0, place.1, &mut node.bytes)?;
        let mut rest = &node.bytes[..];
        node.offset = if level == 0 { codec::take(&mut rest)? } else { 0 };
        ensure(!rest.is_empty(), "a dictionary node is empty")?;
        node.rest = node.bytes.len() - rest.len()..node.bytes.len();
        node.bytes.extend([0; SPARE]);
        (node.length, node.figures) = (0, (0, 0));
        node.more = (level == 0 && self.format.holds_a_model()).then_some([0; 2]);
        node.seek(term)
    }
}

/// A term's first 15 bytes and then its length up to 16, as a number in the terms' own order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prefix(u128);

/// A term, ready to be compared with many.
#[derive(Clone, Copy)]
struct Sought<'a> {
    term: &'a [u8],
    prefix: Prefix,
}

impl<'a> Sought<'a> {
    #[inline]
    fn new(term: &'a [u8]) -> Self {
        let (mut bytes, length) = ([0; SPARE], term.len().min(SPARE));
        bytes[..length].copy_from_slice(&term[..length]);
        Self { term, prefix: Prefix::new(bytes, length) }
    }
}

impl Prefix {
    #[inline(always)]
    fn new(bytes: [u8; SPARE], length: usize) -> Self {
        let past_the_end = u128::MAX >> (8 * length.min(SPARE - 1));
        Self(u128::from_be_bytes(bytes) & !past_the_end | length.min(SPARE) as u128)
    }

    /// Whether no other term has it.
    #[inline]
    pub fn is_whole(self) -> bool {
        usize::from(self.0 as u8) < SPARE
    }
}

/// A cursor over the terms.
pub struct Terms<'a> {
    tree: Tree<'a>,
    /// From the leaf up.
    path: Vec<Node>,
    /// The last term of the leaf before.
    previous: Vec<u8>,
}

impl<'a> Terms<'a> {
    pub fn new(pages: &'a dyn Pages, blob: &'a Blob, root: Root, format: Format) -> Self {
        Self { tree: Tree { pages, blob, root, format }, path: Vec::new(), previous: Vec::new() }
    }

    /// The term that a successful [`Self::seek`] or [`Self::advance`] came to.
    #[inline]
    pub fn term(&self) -> &[u8] {
        self.path[0].term()
    }

    /// [`Self::term`], ready to be hashed.
    #[inline(always)]
    pub fn hashable(&self) -> Term<'_> {
        Term::within(&self.path[0].buffer, 0..self.path[0].length)
    }

    #[inline(always)]
    pub fn prefix(&self) -> Prefix {
        self.path[0].prefix()
    }

    #[inline]
    pub fn list(&self) -> List {
        self.path[0].list()
    }

    /// Looks up one term, and leaves the cursor nowhere.
    pub fn find(&mut self, term: &[u8]) -> Result<Option<List>> {
        self.path.resize_with(1, Node::default);
        let (node, root) = (&mut self.path[0], self.tree.root);
        node.figures = (root.offset, root.size);
        for level in (0..root.height).rev() {
            if !self.tree.enter(node, node.figures, level.into(), Sought::new(term))? {
                return Ok(None);
            }
        }
        Ok((root.height > 0 && node.term() == term).then(|| node.list()))
    }

    /// Moves to the first term that is not before `term`, if there is one.
    pub fn seek(&mut self, term: &[u8]) -> Result<bool> {
        let root = self.tree.root;
        self.path.resize_with(root.height.into(), Node::default);
        Ok(root.height > 0
            && self.descend(self.path.len(), (root.offset, root.size), Sought::new(term))?)
    }

    /// [`Self::seek`], from a term that is not after `term`. It reads only the nodes that it must.
    pub fn skip_to(&mut self, term: &[u8]) -> Result<bool> {
        // An item above the leaves has the last term of its child.
        let term = Sought::new(term);
        let ends_before = |parent: &&Node| parent.is_before(term);
        let level = self.path[1..].iter().take_while(ends_before).count();
        if !self.path[level].is_before(term) {
            return Ok(true);
        }
        Ok(self.path[level].seek(term)? && self.descend(level, self.path[level].figures, term)?)
    }

    /// Loads the lowest `levels` of the path, starting with the node at `place`.
    fn descend(&mut self, levels: usize, mut place: (u64, u64), term: Sought) -> Result<bool> {
        for (level, node) in self.path[..levels].iter_mut().enumerate().rev() {
            if !self.tree.enter(node, place, level, term)? {
                return Ok(false);
            }
            place = node.figures;
        }
        Ok(true)
    }

    /// Moves to the next term, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        Ok(self.path[0].advance()? || self.next_leaf()?)
    }

    #[inline(never)]
    fn next_leaf(&mut self) -> Result<bool> {
        self.path[0].term().clone_into(&mut self.previous);
        for level in 1..self.path.len() {
            if self.path[level].advance()? {
                self.descend(level, self.path[level].figures, Sought::new(b""))?;
                ensure(self.previous.iter().lt(self.term()), DISORDERED)?;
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
    pub fn push(
        &mut self,
        out: &mut Writer,
        term: &[u8],
        list: List,
        format: Format,
    ) -> Result<()> {
        if self.node(0).items == 0 {
            (list.offset - list.positions).put(&mut self.path[0].bytes);
        }
        let figures =
            [list.df.into(), list.size, list.occurrences - u64::from(list.df), list.positions];
        self.push_item(out, 0, term, &figures[..if format.holds_a_model() { 4 } else { 2 }])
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
        figures: &[u64],
    ) -> Result<()> {
        let node = self.node(level);
        let pairs = term.iter().zip(&node.last_term).take(MAX_SHARED);
        let shared = pairs.take_while(|(a, b)| a == b).count();
        ((term.len() - shared) << 4 | shared).put(&mut node.bytes);
        node.bytes.extend_from_slice(&term[shared..]);
        figures.iter().for_each(|figure| figure.put(&mut node.bytes));
        term.clone_into(&mut node.last_term);
        node.items = node.items.saturating_add(1);
        if node.items >= FANOUT || node.items >= 2 && node.bytes.len() >= NODE_SIZE {
            self.close(out, level)?;
        }
        Ok(())
    }

    fn close(&mut self, out: &mut Writer, level: usize) -> Result<()> {
        let node = &mut self.path[level];
        let place = [out.position(), node.bytes.len() as u64];
        out.write(&node.bytes)?;
        node.bytes.clear();
        node.items = 0;
        let last_term = std::mem::take(&mut node.last_term);
        self.push_item(out, level + 1, &last_term, &place)
    }
}
