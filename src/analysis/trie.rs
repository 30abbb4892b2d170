//! Reads a trie of words in place. `dictionary/layout.rs` describes it.

use super::dictionary::{NO_WORD, Node};

/// Keeps a table's entries from straddling cache lines.
#[repr(align(16))]
pub struct Aligned<T: ?Sized>(pub T);

/// The bytes of a table that the build script has written.
macro_rules! built {
    ($name:literal) => {{
        static TABLE: &$crate::analysis::trie::Aligned<[u8]> =
            &$crate::analysis::trie::Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name)));
        &TABLE.0
    }};
}
pub(super) use built;

#[derive(Clone, Copy)]
pub struct Trie(&'static [[u8; 8]]);

#[inline(always)]
fn unpack(bits: u64) -> Node {
    Node { base: bits as u32, label: (bits >> 32) as u16, cost: (bits >> 48) as u16 }
}

impl Trie {
    pub fn new(bytes: &'static [u8]) -> Self {
        Self(bytes.as_chunks().0)
    }

    #[inline]
    fn node(self, at: usize) -> Option<Node> {
        Some(unpack(u64::from_le_bytes(*self.0.get(at)?)))
    }

    /// The base of the state where every word starts.
    #[inline]
    pub fn root(self) -> u32 {
        self.node(0).map_or(0, |node| node.base)
    }

    /// [`Self::follow`] without a branch. Where there is no edge, it gives one that ends no word
    /// and leads to the state with no edges.
    #[inline(always)]
    pub fn step(self, base: u32, label: u16) -> Node {
        const NOWHERE: u64 = (NO_WORD as u64) << 48;
        let bits =
            u64::from_le_bytes(self.0[(base as usize + usize::from(label)).min(self.0.len() - 1)]);
        let is_edge =
            ((bits >> 32) as u16 == label) & (base as usize + usize::from(label) < self.0.len());
        unpack(std::hint::select_unpredictable(is_edge, bits, NOWHERE))
    }

    /// The edge with this label out of the state with this base.
    #[inline]
    pub fn follow(self, base: u32, label: u16) -> Option<Node> {
        self.node(base as usize + usize::from(label)).filter(|node| node.label == label)
    }
}
