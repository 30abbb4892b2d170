//! Joins Vietnamese syllables into words.
//!
//! Syllables with only a space between them are read as their cheapest sequence of words. Every word
//! of several syllables costs about the same, and a syllable is the cheaper the commoner it is as a
//! word. So "không kích ứng" is không + kích ứng: không stands alone all the time, and ứng hardly ever.

mod layout;

use layout::*;

use super::canonical::{Style, canonical};
use super::dictionary::NO_WORD;
use super::fold::Folded;
use super::trie::{Trie, built};
use super::{Span, range};
use crate::budget::Footprint;
use crate::interrupt;
use crate::terms::Term;

/// The cost of a person's name of three syllables. One of two costs as much less as one of four more.
const NAME: u64 = 150;
const NAME_SYLLABLE: u64 = 30;
/// The bits of a reading that hold the length of its first word.
const LENGTH_BITS: u32 = 8;

#[derive(Clone, Copy)]
pub struct Syllables {
    table: &'static [[u8; 16]],
    words: Trie,
    /// Whether the text may have capitals.
    cased: bool,
}

/// For each syllable, what is known from there on.
#[derive(Default)]
pub struct Readings {
    /// The syllable, if only a space parts it from the one before; or else 0.
    onward: Vec<Syllable>,
    /// The cheapest reading: its cost, and below that the length of its first word.
    best: Vec<u64>,
}

impl Syllables {
    /// For text that `style` has folded.
    pub fn new(style: Style) -> Self {
        let (table, words) = match style.unaccent {
            false => (built!("vietnamese_syllables"), built!("vietnamese_words")),
            true => (built!("bare_vietnamese_syllables"), built!("bare_vietnamese_words")),
        };
        Self { table: table.as_chunks().0, words: Trie::new(words), cased: !style.lowercase }
    }

    pub fn knows(self, syllable: &str) -> bool {
        self.find(syllable.into()) as u16 != 0
    }

    #[inline(always)]
    fn find(self, word: Term) -> Syllable {
        if self.cased { self.find_in_any_case(word) } else { self.find_as_it_is(word) }
    }

    #[inline(never)]
    fn find_in_any_case(self, word: Term) -> Syllable {
        let start = String::from_utf8_lossy(word.cut(2 * KEY_BYTES).bytes());
        self.find_as_it_is(canonical(&start, Style::DEFAULT).as_str().into())
    }

    #[inline(always)]
    fn find_as_it_is(self, word: Term) -> Syllable {
        const UNKNOWN: Syllable = BOUND << COST_SHIFT;
        let Some(packed) = word.packed().filter(|_| word.len() <= KEY_BYTES) else {
            return UNKNOWN;
        };
        let key = packed & KEY_MASK;
        let mut at = slot(key);
        loop {
            match u128::from_le_bytes(self.table[at]) {
                0 => return UNKNOWN,
                entry if entry & KEY_MASK == key => return (entry >> (8 * KEY_BYTES)) as Syllable,
                _ => at = (at + 1) % SLOTS,
            }
        }
    }

    /// Makes each word of several syllables one of `words`.
    pub fn join(self, folded: &Folded, words: &mut Vec<Span>, readings: &mut Readings) {
        let (padded, count) = (folded.padded().as_bytes(), words.len());
        let Readings { onward, best } = readings;
        onward.clear();
        onward.resize(count + 1, 0);
        best.clear();
        best.resize(count + 1, 0);
        for at in (0..count).rev() {
            interrupt::check_every(at);
            let syllable = self.find(Term::within(padded, range(words[at])));
            best[at] = self.cheapest(syllable, &onward[at + 1..], &best[at + 1..]);
            let end_before = if at > 0 { words[at - 1][1] } else { words[at][0] };
            let is_spaced =
                (end_before + 1 == words[at][0]) & (padded[end_before as usize] == b' ');
            onward[at] = if is_spaced { syllable } else { 0 };
        }
        let (mut at, mut joined) = (0, 0);
        while at < count {
            let next = at + usize::from(best[at] as u8);
            words[joined] = [words[at][0], words[next - 1][1]];
            (at, joined) = (next, joined + 1);
        }
        words.truncate(joined);
    }

    /// The cheapest reading that starts with `first`. The slices start after it, and end with a 0.
    #[inline(always)]
    fn cheapest(self, first: Syllable, onward: &[Syllable], best: &[u64]) -> u64 {
        // Of two that cost the same, the one whose first word is shorter is the lesser.
        let reading = |length: usize, cost: u64| {
            ((best[length - 1] >> LENGTH_BITS) + cost) << LENGTH_BITS | length as u64
        };
        let mut cheapest = reading(1, u64::from((first >> COST_SHIFT) as u8));
        let mut base = self.words.step(self.words.root(), first as u16).base;
        // Few words have a third syllable, so this seldom goes round twice.
        for (length, (&last, &after)) in (2..).zip(onward.iter().zip(&onward[1..])) {
            let node = self.words.step(base, last as u16);
            let negates = (last & NEGATES != 0) & (after != 0);
            cheapest =
                cheapest.min(reading(length, if negates { NO_WORD } else { node.cost }.into()));
            base = node.base;
            if base == 0 {
                break;
            }
        }
        if first & FAMILY_NAME != 0 {
            for (middles, syllable) in onward.iter().enumerate().take(3) {
                if syllable & GIVEN_NAME != 0 {
                    let cost = NAME + NAME_SYLLABLE * middles as u64 - NAME_SYLLABLE;
                    cheapest = cheapest.min(reading(middles + 2, cost));
                }
                if syllable & MIDDLE_NAME == 0 {
                    break;
                }
            }
        }
        cheapest
    }
}

impl Footprint for Readings {
    #[inline]
    fn bytes(&self) -> usize {
        self.onward.bytes() + self.best.bytes()
    }
}
