//! Folds a text to its one spelling, and remembers where each byte came from.
//!
//! Most characters fold to themselves, so the text is copied in stretches between those that don't.

use std::ops::Range;

use icu_normalizer::ComposingNormalizer;

use super::canonical::{Style, canonical, unaccent};
use super::chars::{Info, Kind};
use super::mend::{self, Role};
use crate::budget::Footprint;
use crate::interrupt;

/// Follows the text, so that a word or a block of 64 bytes can be loaded from any place in it.
const PADDING: &str = "                                                                 ";

#[derive(Clone, Copy, Debug)]
pub struct Folding {
    pub style: Style,
    /// Whether each run of white space becomes one space, for matching phrases.
    pub collapse: bool,
    /// Python's `str.lower` and no normalisation.
    pub python: bool,
}

#[derive(Default)]
pub struct Folded {
    text: String,
    /// `(place here, place in the source)` wherever the distance between the two changes.
    shifts: Vec<(u32, u32)>,
    /// Whether some character is neither ASCII nor a plain letter.
    irregular: bool,
}

impl Folded {
    pub fn text(&self) -> &str {
        &self.text[..self.text.len() - PADDING.len()]
    }

    /// The text, and then at least 65 spaces.
    #[inline]
    pub fn padded(&self) -> &str {
        &self.text
    }

    pub fn is_irregular(&self) -> bool {
        self.irregular
    }

    /// The part of `source` that gave `range`.
    pub fn place(&self, source: &str, range: Range<usize>) -> Range<usize> {
        let find = |at: usize| {
            let next = self.shifts.partition_point(|&(here, _)| here as usize <= at);
            let (here, there) = next.checked_sub(1).map_or((0, 0), |last| self.shifts[last]);
            let limit = self.shifts.get(next).map_or(source.len(), |&(_, there)| there as usize);
            (at - here as usize + there as usize).min(limit)
        };
        source.floor_char_boundary(find(range.start))..source.ceil_char_boundary(find(range.end))
    }

    #[inline]
    pub fn set(&mut self, source: &str, folding: Folding) {
        self.text.clear();
        self.shifts.clear();
        self.irregular = false;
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
                at += prefix(&source[at..], char::is_whitespace);
            }
            copied = at;
            self.record(at);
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
            self.irregular |= info.kind() != Kind::Letter;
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
    }

    fn push(&mut self, c: char, rest: &str, folding: Folding) {
        let info = Info::of(c);
        self.irregular |= !c.is_ascii() && info.kind() != Kind::Letter;
        let mends = |before: &char| info.role().may_mend(Info::of(*before).role());
        if let Some(before) = self.text.chars().next_back().filter(mends) {
            mend::push(&mut self.text, before, c, rest);
        } else if !(folding.collapse && c.is_whitespace()) {
            self.text.push(c);
        } else if !self.text.ends_with(' ') {
            self.text.push(' ');
        }
    }

    fn fold_as_python(&mut self, source: &str, style: Style) {
        // Only the whole text tells which sigma is final.
        let lower = if style.lowercase { &source.to_lowercase() } else { source };
        let mut rest = lower;
        for (step, (at, c)) in source.char_indices().enumerate() {
            interrupt::check_every(step);
            let length = match style.lowercase && !c.is_ascii() {
                true => c.to_lowercase().map(char::len_utf8).sum(),
                false => c.len_utf8(),
            };
            let piece;
            (piece, rest) = rest.split_at(length);
            match style.unaccent && !c.is_ascii() {
                true => self.text.push_str(&unaccent(piece)),
                false => self.text.push_str(piece),
            }
            self.record(at + c.len_utf8());
        }
    }

    /// Notes that the text so far came from the source up to `there`.
    #[inline]
    fn record(&mut self, there: usize) {
        let (here, there) = (self.text.len() as u32, there as u32);
        while self.shifts.pop_if(|last| last.0 > here).is_some() {}
        let distance = self.shifts.last().map_or(0, |&(here, there)| there.wrapping_sub(here));
        if there.wrapping_sub(here) != distance {
            self.shifts.push((here, there));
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
    if !(folding.collapse || folding.style.turkish) {
        while let Some(chunk) = bytes[at..].first_chunk::<8>() {
            match u64::from_le_bytes(*chunk) & 0x8080_8080_8080_8080 {
                0 => at += 8,
                high => return Some(at + high.trailing_zeros() as usize / 8),
            }
        }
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
        self.text.capacity() + self.shifts.bytes()
    }
}
