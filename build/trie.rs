//! Packs words into a double array, in which states with the same future are one state.

use std::collections::HashMap;

use crate::layout::{NO_WORD, Node};

/// Labels, and a cost.
type Word = (Vec<u16>, u16);

/// No character has this label.
const FREE: Node = Node { base: 0, label: u16::MAX, cost: NO_WORD };

/// The bytes of the array. Of a word that is listed twice, the lower cost holds.
pub fn build(mut words: Vec<Word>) -> Vec<u8> {
    words.sort();
    words.dedup_by(|dearer, cheaper| dearer.0 == cheaper.0);
    let mut array = Array::default();
    array.nodes.push(FREE);
    array.taken.set(0);
    array.bases.set(0);
    array.nodes[0].base = array.state(&words, 0);
    let bits = |node: &Node| {
        u64::from(node.base) | u64::from(node.label) << 32 | u64::from(node.cost) << 48
    };
    array.nodes.iter().map(bits).flat_map(u64::to_le_bytes).collect()
}

#[derive(Default)]
struct Array {
    nodes: Vec<Node>,
    taken: Bits,
    bases: Bits,
    /// The base of each set of edges placed so far.
    states: HashMap<Vec<Node>, u32>,
    /// Where the last state of each rough size went. The array is too full for its like before that.
    resume: [usize; 32],
}

impl Array {
    /// The base of the state after the first `depth` labels, which `words` share and all go beyond.
    fn state(&mut self, words: &[Word], depth: usize) -> u32 {
        if words.is_empty() {
            return 0;
        }
        let edges: Vec<Node> = words
            .chunk_by(|a, b| a.0[depth] == b.0[depth])
            .map(|group| {
                let (labels, cost) = &group[0];
                let ends = labels.len() == depth + 1;
                Node {
                    base: self.state(&group[usize::from(ends)..], depth + 1),
                    label: labels[depth],
                    cost: if ends { *cost } else { NO_WORD },
                }
            })
            .collect();
        if let Some(&base) = self.states.get(&edges) {
            return base;
        }
        let base = self.place(&edges);
        self.states.insert(edges, base);
        base
    }

    /// Puts the edges at the first unused base where they all fit, trying 64 bases at a time.
    fn place(&mut self, edges: &[Node]) -> u32 {
        let resume = &mut self.resume[(edges.len() * edges.len()).ilog2() as usize];
        let base = loop {
            let mut fits = !self.bases.window(*resume);
            for edge in edges {
                fits &= !self.taken.window(*resume + usize::from(edge.label));
                if fits == 0 {
                    break;
                }
            }
            if fits != 0 {
                break *resume + fits.trailing_zeros() as usize;
            }
            *resume += 64;
        };
        self.bases.set(base);
        for &edge in edges {
            let at = base + usize::from(edge.label);
            self.nodes.resize(self.nodes.len().max(at + 1), FREE);
            self.nodes[at] = edge;
            self.taken.set(at);
        }
        base as u32
    }
}

/// A set of numbers that grows as needed.
#[derive(Default)]
struct Bits(Vec<u64>);

impl Bits {
    fn set(&mut self, at: usize) {
        self.0.resize(self.0.len().max(at / 64 + 1), 0);
        self.0[at / 64] |= 1 << (at % 64);
    }

    /// The 64 bits from `at` on.
    fn window(&self, at: usize) -> u64 {
        let word = |index| u128::from(self.0.get(index).copied().unwrap_or(0));
        ((word(at / 64 + 1) << 64 | word(at / 64)) >> (at % 64)) as u64
    }
}
