//! Finds the words of Thai, Lao, Khmer, Burmese, Chinese and Japanese, which are written without spaces.
//!
//! A run is read as its cheapest sequence of dictionary words and unknown stretches, cut only between
//! clusters. Words are short, so one pass from left to right finds that sequence in linear time.
//! `build/` makes the tables from word lists; `layout` describes them.

mod layout;
#[cfg(test)]
mod tests;

use std::ops::Range;

use layout::{CLOSES, FOLLOWS, LEADS, Letter, SCRIPT_SHIFT, SPELLS, STRETCHES};
pub use layout::{NO_WORD, Node, Script};

use super::trie::{Trie, built};

/// Which list Thai is cut by.
#[derive(Clone, Copy, PartialEq)]
pub enum ThaiWords {
    /// That of the first analysis revision.
    First,
    /// Few compounds, as the parts search better.
    Short,
    /// Compounds too, for reading.
    Whole,
}

// Costs, on the scale of `Node::cost`.
const UNKNOWN_WORD: u32 = 130;
const UNKNOWN_CLUSTER: u32 = 50;
const UNKNOWN_LETTER: u32 = 20;
/// Of dropping a letter that repeats the one before.
const REPEAT: u32 = 50;
/// A reading that costs this much more than one that has got further is given up.
const BEAM: u32 = 60;
/// The same for words that are costed by their counts, which make a leading reading surer.
const NARROW_BEAM: u32 = 10;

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
fn letters() -> &'static [[u8; 4]] {
    built!("letters").as_chunks().0
}

#[inline]
fn letter(c: char) -> Letter {
    match (letters().get(c as usize), c) {
        (Some(&bytes), _) => Letter::from_le_bytes(bytes),
        // Historic kana, and the two planes of rare Han characters.
        (None, '\u{1B000}'..='\u{1B16F}' | '\u{20000}'..='\u{3FFFD}') => {
            (Script::Han as Letter) << SCRIPT_SHIFT
        }
        (None, _) => FOLLOWS,
    }
}

#[inline]
fn opens_triple(byte: u8) -> bool {
    byte & 0xf0 == 0xe0
}

/// [`letter`], for a character of three bytes.
#[inline]
fn letter_of([first, second, third]: [u8; 3]) -> Letter {
    let code = usize::from(first & 0xf) << 12
        | usize::from(second & 0x3f) << 6
        | usize::from(third & 0x3f);
    Letter::from_le_bytes(letters()[code])
}

/// The bytes at the start of `text` that are letters of `script`, three bytes each.
#[inline]
pub fn plain_opening(script: Script, text: &[u8]) -> usize {
    let is_letter = |&&triple: &&[u8; 3]| {
        opens_triple(triple[0]) && (letter_of(triple) >> SCRIPT_SHIFT) as u8 == script as u8
    };
    3 * text.as_chunks().0.iter().take_while(is_letter).count()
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
    pub fn split(
        &mut self,
        script: Script,
        thai: ThaiWords,
        run: &str,
        mut word: impl FnMut(Range<usize>),
    ) {
        debug_assert!(
            run.chars().all(|c| self::script(c) == Some(script) || letter(c) & FOLLOWS != 0)
        );
        self.find_clusters(run);
        let Some(&first) = self.cuts.first() else {
            return;
        };
        let (words, beam) = match (script, thai) {
            (Script::Thai, ThaiWords::Short) => (built!("short_thai_words"), NARROW_BEAM),
            (Script::Thai, ThaiWords::Whole) => (built!("whole_thai_words"), NARROW_BEAM),
            _ => (built!("words"), BEAM),
        };
        self.find_best(Trie::new(words), beam);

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
        // Nearly every run has only characters of three bytes, which need no general decoding.
        let (triples, rest) = run.as_bytes().as_chunks::<3>();
        if rest.is_empty() && triples.iter().fold(true, |all, triple| all & opens_triple(triple[0]))
        {
            self.letters.extend(triples.iter().map(|&triple| letter_of(triple)));
            self.offsets.extend((0..triples.len() as u32).map(|at| 3 * at));
        } else {
            for (offset, c) in run.char_indices() {
                self.letters.push(letter(c));
                self.offsets.push(offset as u32);
            }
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

    fn find_best(&mut self, trie: Trie, beam: u32) {
        let letters = &self.letters[..];
        self.best.clear();
        self.best.resize(letters.len() + 1, Step::UNREACHED);
        let best = &mut self.best[..];
        best[self.cuts[0] as usize] = Step::word(0, 0);

        let root = trie.root();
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

            if furthest > at && cost > best[furthest].cost() + beam {
                continue;
            }
            let mut base = root;
            for (end, (&letter, slot)) in
                (at + 1..).zip(letters[at..].iter().zip(&mut best[at + 1..]))
            {
                let Some(node) = trie.follow(base, letter as u16) else {
                    break;
                };
                *slot = Step::word(cost + u32::from(node.cost), at).min(*slot);
                furthest = furthest.max(if node.cost == NO_WORD { 0 } else { end });
                base = node.base;
            }
        }
        best[letters.len()] = best[letters.len()].min(unknown);
    }
}
