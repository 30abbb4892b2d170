//! Folds a text to its one spelling, and remembers where each byte came from.
//!
//! Most characters fold to themselves, so the text is copied in stretches between those that don't.

use std::ops::Range;

use icu_normalizer::ComposingNormalizer;

use super::canonical::{Style, canonical, unaccent};
use super::chars::{Info, Kinds, is_space};
use super::edits::Edits;
use super::mend::{self, Role};
use super::pinned;
use super::shifts::Shifts;
use crate::budget::Footprint;
use crate::interrupt;

/// Follows the text, so that a word or a block of 64 bytes can be loaded from any place in it.
const PADDING: &str = "                                                                 ";

#[derive(Clone, Copy, Debug)]
pub struct Folding {
    pub style: Style,
    /// Whether each run of white space becomes one space, for matching phrases. A revised style keeps
    /// a blank line.
    pub collapse: bool,
    /// Python's `str.lower` and no normalisation.
    pub python: bool,
}

#[derive(Default)]
pub struct Folded {
    text: String,
    shifts: Shifts,
    /// The way back over each round of edits that has been made since.
    rounds: Vec<Shifts>,
    /// Those of its characters that are not ASCII.
    kinds: Kinds,
}

impl Folded {
    /// `source`, folded.
    pub fn text_of(source: &str, folding: Folding) -> String {
        let mut folded = Self::default();
        folded.set(source, folding);
        folded.text.truncate(folded.text().len());
        folded.text
    }

    pub fn text(&self) -> &str {
        &self.text[..self.text.len() - PADDING.len()]
    }

    /// The text, and then at least 65 spaces.
    #[inline]
    pub fn padded(&self) -> &str {
        &self.text
    }

    pub fn kinds(&self) -> Kinds {
        self.kinds
    }

    /// The part of `source` that gave `range`.
    pub fn place(&self, source: &str, range: Range<usize>) -> Range<usize> {
        let unedited = self.rounds.iter().rev().fold(range, |range, round| round.trace(range));
        self.shifts.place(source, unedited)
    }

    /// Makes `edits`, whose new texts are folded. `locate` finds each one's place in this text.
    pub fn edit(&mut self, edits: &Edits, locate: impl Fn(&str, Range<usize>) -> Range<usize>) {
        let old = std::mem::take(&mut self.text);
        let (mut round, mut copied) = (Shifts::default(), 0);
        self.text.reserve(old.len() + old.len() / 8);
        for (step, (place, new)) in edits.iter().enumerate() {
            interrupt::check_every(step);
            let place = locate(&old, place);
            self.text.push_str(&old[copied..place.start.max(copied)]);
            self.text.push_str(new);
            new.chars().filter(|c| !c.is_ascii()).for_each(|c| self.kinds.add(Info::of(c).kind()));
            copied = place.end.max(copied);
            round.record(self.text.len(), copied);
        }
        self.text.push_str(&old[copied..]);
        self.rounds.push(round);
    }

    #[inline]
    pub fn set(&mut self, source: &str, folding: Folding) {
        self.text.clear();
        self.shifts.clear();
        self.rounds.clear();
        self.kinds = Kinds::default();
        let watches_ascii = folding.collapse || folding.style.turkish;
        if !watches_ascii && source.is_ascii() {
            self.copy(source, folding.style);
        } else if folding.python {
            self.fold_as_python(source, folding.style);
        } else {
            self.fold(source, folding);
        }
        self.text.push_str(PADDING);
    }

    #[inline]
    fn copy(&mut self, stretch: &str, style: Style) {
        let start = self.text.len();
        self.text.push_str(stretch);
        if style.lowercase {
            self.text[start..].make_ascii_lowercase();
        }
    }

    fn fold(&mut self, source: &str, folding: Folding) {
        let (mut copied, mut at, mut checked) = (0, 0, 0);
        while let Some(suspect) = next_suspect(source.as_bytes(), at, folding) {
            if at - checked > super::PIECE {
                interrupt::check();
                checked = at;
            }
            let before = source[copied..suspect].chars().next_back();
            let before = before.or_else(|| self.text.chars().next_back());
            let (settled, unsettled) = self.skip_settled(before, &source[suspect..], folding.style);
            let found = suspect + settled;
            at = found + unsettled.map_or(0, char::len_utf8);
            let Some(c) = unsettled else { continue };
            let pending = &source[copied..found];
            let base = is_in_cluster(c).then(|| pending.rfind(|c| !is_in_cluster(c))).flatten();
            let start = base.map_or(found, |base| copied + base);
            at += prefix(&source[at..], is_in_cluster);
            self.copy(&source[copied..start], folding.style);
            self.push_cluster(&source[start..at], &source[at..], folding);
            if folding.collapse && self.text.ends_with(' ') {
                at += prefix(&source[at..], is_space);
                // Spaces before the first line break are copied already, and do no harm.
                if folding.style.revised && super::has_blank_line(&source.as_bytes()[start..at]) {
                    self.text.push_str("\n\n");
                }
            }
            copied = at;
            self.shifts.record(self.text.len(), at);
        }
        self.copy(&source[copied..], folding.style);
    }

    /// How many bytes at the start of `text` are not ASCII and need no change, and then the
    /// character that does need one, if that is what comes next.
    #[inline]
    fn skip_settled(
        &mut self,
        before: Option<char>,
        text: &str,
        style: Style,
    ) -> (usize, Option<char>) {
        let mut before = before.map_or(Role::NONE, |c| Info::of(c).role());
        for (at, c) in text.char_indices() {
            if c.is_ascii() || at > 1 << 12 {
                return (at, (at == 0).then_some(c));
            }
            let info = Info::under(c, style);
            if !info.is_settled(c) | info.role().may_mend(before) {
                return (at, Some(c));
            }
            self.kinds.add(info.kind());
            before = info.role();
        }
        (text.len(), None)
    }

    fn push_cluster(&mut self, cluster: &str, rest: &str, folding: Folding) {
        let style = folding.style;
        let alone = |c| Info::under(c, style).folded().filter(|_| !(style.turkish && c == 'I'));
        if let Some(c) = cluster.parse().ok().and_then(alone) {
            return self.push(c, rest, folding);
        }
        // The usual case in Indic scripts. A dot above may be the dot of İ.
        let is_folded = cluster.chars().all(|c| c != '\u{307}' && alone(c) == Some(c))
            && ComposingNormalizer::new_nfc().is_normalized(cluster);
        let folded = if is_folded { cluster } else { &canonical(cluster, style) };
        folded.chars().for_each(|c| self.push(c, rest, folding));
        // The Persian stemmer knows a verb's prefix by the non-joiner after it.
        if style.persian && cluster.ends_with('\u{200c}') && self.text.ends_with("می") {
            self.push('\u{200c}', rest, folding);
        }
    }

    fn push(&mut self, c: char, rest: &str, folding: Folding) {
        let info = Info::of(c);
        if !c.is_ascii() {
            self.kinds.add(info.kind());
        }
        let before = self.text.chars().next_back().map_or(Role::NONE, |c| Info::of(c).role());
        if info.role().may_mend(before) {
            mend::push(&mut self.text, c, rest, folding.style);
        } else if !(folding.collapse && is_space(c)) {
            self.text.push(c);
        } else if !self.text.ends_with(' ') {
            self.text.push(' ');
        }
    }

    fn fold_as_python(&mut self, source: &str, style: Style) {
        // Only the whole text tells which sigma is final.
        let lower = if style.lowercase { pinned::lowercase(source) } else { source.into() };
        let mut rest = &*lower;
        for (step, (at, c)) in source.char_indices().enumerate() {
            interrupt::check_every(step);
            let length = match style.lowercase && !c.is_ascii() {
                true => pinned::lowercase_length(c),
                false => c.len_utf8(),
            };
            let piece;
            (piece, rest) = rest.split_at(length);
            match style.unaccent && !c.is_ascii() {
                true => self.text.push_str(&unaccent(piece)),
                false => self.text.push_str(piece),
            }
            self.shifts.record(self.text.len(), at + c.len_utf8());
        }
    }
}

/// Whether `c` continues a cluster. Thai and Lao marks do, as other marks are ordered around them.
#[inline]
fn is_in_cluster(c: char) -> bool {
    !c.is_ascii() && {
        let info = Info::of(c);
        info.attaches() || info.role().is_mark()
    }
}

/// The length of the longest prefix of `text` whose characters all pass `test`.
fn prefix(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.find(|c| !test(c)).unwrap_or(text.len())
}

/// The first place from `at` on that lowering ASCII letters may not fold.
#[inline]
fn next_suspect(bytes: &[u8], mut at: usize, folding: Folding) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    const HIGH: u64 = ONES << 7;
    // Not 0 if some byte is below `limit`.
    let below = |eight: u64, limit: u8| eight.wrapping_sub(ONES * u64::from(limit)) & !eight & HIGH;
    while let Some(nine) = bytes[at..].first_chunk::<9>().filter(|_| !folding.style.turkish) {
        let load =
            |start: usize| u64::from_le_bytes(*nine[start..].first_chunk().expect("8 remain"));
        let (high, spaces) = (load(0) & HIGH, ONES * u64::from(b' '));
        let odd_spaces = match folding.collapse {
            true => below(load(0), b'\r' + 1) | below((load(0) ^ spaces) | (load(1) ^ spaces), 1),
            false => 0,
        };
        if odd_spaces != 0 {
            break;
        } else if high != 0 {
            return Some(at + high.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    (at..bytes.len()).find(|&at| match bytes[at] {
        0x80.. => true,
        b'I' => folding.style.turkish,
        b'\t'..=b'\r' => folding.collapse,
        byte => folding.collapse & (byte == b' ') & (bytes.get(at + 1) == Some(&b' ')),
    })
}

impl Footprint for Folded {
    #[inline]
    fn bytes(&self) -> usize {
        self.text.capacity()
            + self.shifts.bytes()
            + self.rounds.iter().map(Shifts::bytes).sum::<usize>()
    }
}
