//! Finds the words of Thai, Lao, Khmer, Burmese, Chinese and Japanese, which are written without spaces.
//!
//! A run is read as its cheapest sequence of dictionary words and unknown stretches, cut only between
//! clusters. Words are short, so one pass from left to right finds that sequence in linear time.
//! `build/` makes the tables from ICU4X's dictionaries; `layout` describes them.

mod layout;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use layout::Script;
use layout::{CLOSES, FOLLOWS, LEADS, Letter, Node, SCRIPT_SHIFT, SPELLS, STRETCHES};

/// Keeps a table's entries from straddling cache lines.
#[repr(align(8))]
struct Aligned<T: ?Sized>(T);

static LETTERS: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/letters")));
static TRIE: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/trie")));

// Costs, on the scale of `Node::cost`.
const UNKNOWN_WORD: u32 = 130;
const UNKNOWN_CLUSTER: u32 = 50;
const UNKNOWN_LETTER: u32 = 20;
/// Of dropping a letter that repeats the one before.
const REPEAT: u32 = 50;
/// A reading that costs this much more than one that has got further is given up.
const BEAM: u32 = 60;

/// The script of a letter or mark, if its words are found by dictionary.
#[inline]
pub fn script(c: char) -> Option<Script> {
    const SCRIPTS: [Script; 5] =
        [Script::Thai, Script::Lao, Script::Khmer, Script::Burmese, Script::Han];
    if c < '\u{E00}' {
        return None;
    }
    let number = usize::from((letter(c) >> SCRIPT_SHIFT) as u8);
    SCRIPTS.get(number.wrapping_sub(1)).copied()
}

#[inline]
fn letter(c: char) -> Letter {
    match (LETTERS.0.as_chunks().0.get(c as usize), c) {
        (Some(&bytes), _) => Letter::from_le_bytes(bytes),
        // Historic kana, and the two planes of rare Han characters.
        (None, '\u{1B000}'..='\u{1B16F}' | '\u{20000}'..='\u{3FFFD}') => {
            (Script::Han as Letter) << SCRIPT_SHIFT
        }
        (None, _) => FOLLOWS,
    }
}

#[inline]
fn node(at: usize) -> Option<Node> {
    let bits = u64::from_le_bytes(*TRIE.0.as_chunks().0.get(at)?);
    Some(Node { base: bits as u32, label: (bits >> 32) as u16, cost: (bits >> 48) as u16 })
}

/// The last step of a reading, packed so that the cheaper of two is the lesser: the reading's cost,
/// the letter where the step starts, and whether the step is dropped instead of being a word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Step(u64);

impl Step {
    const UNREACHED: Step = Step(1 << 63);

    fn word(cost: u32, start: usize) -> Step {
        Step(u64::from(cost) << 32 | (start as u64) << 1)
    }

    fn dropped(cost: u32, start: usize) -> Step {
        Step(Step::word(cost, start).0 | 1)
    }

    fn plus(self, cost: u32) -> Step {
        Step(self.0 + (u64::from(cost) << 32))
    }

    fn cost(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn start(self) -> usize {
        (self.0 as u32 >> 1) as usize
    }

    fn is_word(self) -> bool {
        self.0 & 1 == 0
    }
}

/// Buffers that are reused from run to run.
#[derive(Default)]
pub struct Segmenter {
    letters: Vec<Letter>,
    /// Where each letter starts in the run, and where the last ends.
    offsets: Vec<u32>,
    /// The letters where a cluster starts.
    cuts: Vec<u32>,
    /// The cheapest reading of each prefix.
    best: Vec<Step>,
}

impl Segmenter {
    /// Calls `word` with the byte range of each word of `run`, in order.
    ///
    /// `run` is at most 64 kB of NFC letters of `script`, and marks. The words cover it, except for
    /// marks with no letter before them and the repeats of a stretched letter.
    pub fn split(&mut self, script: Script, run: &str, mut word: impl FnMut(Range<usize>)) {
        debug_assert!(
            run.chars().all(|c| self::script(c) == Some(script) || letter(c) & FOLLOWS != 0)
        );
        self.find_clusters(run);
        let Some(&first) = self.cuts.first() else {
            return;
        };
        self.find_best();

        // The steps lead backwards: `cuts` is free to stack their ends.
        self.cuts.clear();
        let mut end = self.letters.len();
        while end > first as usize {
            self.cuts.push(end as u32);
            end = self.best[end].start();
        }
        for &end in self.cuts.iter().rev() {
            let step = self.best[end as usize];
            if step.is_word() {
                word(self.offsets[step.start()] as usize..self.offsets[end as usize] as usize);
            }
        }
    }

    fn find_clusters(&mut self, run: &str) {
        self.letters.clear();
        self.offsets.clear();
        for (offset, c) in run.char_indices() {
            self.letters.push(letter(c));
            self.offsets.push(offset as u32);
        }
        self.offsets.push(run.len() as u32);

        // Written with few branches, which text would make unpredictable.
        self.cuts.clear();
        self.cuts.resize(self.letters.len() + 1, 0);
        let (mut count, mut before, mut leading) = (0, 0, false);
        for (at, &letter) in self.letters.iter().enumerate() {
            let follows = letter & FOLLOWS != 0;
            let stretched = (letter == before) & (letter & STRETCHES != 0) & (count > 0);
            // One other sign may stand between a closing sign and its consonant.
            if letter & CLOSES != 0 && count > 1 && at <= self.cuts[count - 1] as usize + 2 {
                count -= 1;
            }
            self.cuts[count] = at as u32;
            count += usize::from(!(follows | leading) | stretched);
            // A tone mark may stand between a leading sign and its consonant.
            leading = (letter & LEADS != 0) | (leading & follows);
            before = letter;
        }
        self.cuts.truncate(count);
    }

    fn find_best(&mut self) {
        let letters = &self.letters[..];
        self.best.clear();
        self.best.resize(letters.len() + 1, Step::UNREACHED);
        let best = &mut self.best[..];
        best[self.cuts[0] as usize] = Step::word(0, 0);

        let root = node(0).map_or(0, |node| node.base);
        // The cheapest reading that ends here in an unknown stretch.
        let mut unknown = Step::UNREACHED;
        // The end of the word that reaches furthest.
        let mut furthest = 0;
        let mut before = 0;
        for (cluster, &at) in self.cuts.iter().enumerate() {
            let at = at as usize;
            let next = self.cuts.get(cluster + 1).map_or(letters.len(), |&next| next as usize);
            let first = letters[at];
            best[at] = best[at].min(unknown);
            let cost = best[at].cost();

            if before & first & SPELLS == 0 {
                unknown = Step::UNREACHED;
            }
            before = first;
            unknown = unknown
                .min(Step::word(cost + UNKNOWN_WORD, at))
                .plus(UNKNOWN_CLUSTER + UNKNOWN_LETTER * (next - at) as u32);

            if cluster > 0 && first == letters[at - 1] && first & STRETCHES != 0 && next == at + 1 {
                best[next] = best[next].min(Step::dropped(cost + REPEAT, at));
                // No word starts in the middle of a stretch, though งง would fit.
                if letters.get(next) == Some(&first) {
                    continue;
                }
            }

            if furthest > at && cost > best[furthest].cost() + BEAM {
                continue;
            }
            let mut base = root;
            let mut end = at;
            for (&letter, slot) in letters[at..].iter().zip(&mut best[at + 1..]) {
                let label = letter as u16;
                match node(base as usize + usize::from(label)) {
                    Some(node) if node.label == label => {
                        end += 1;
                        *slot = Step::word(cost + u32::from(node.cost), at).min(*slot);
                        furthest = furthest.max(if node.cost == layout::NO_WORD { 0 } else { end });
                        base = node.base;
                    }
                    _ => break,
                }
            }
        }
        best[letters.len()] = best[letters.len()].min(unknown);
    }
}
