//! The pieces that one document has, and the matches that they add up to.
//!
//! Reading a text and reading an index's positions both fill this, so both find the same.

use std::collections::VecDeque;

use super::patterns::{LAST, Piece};
use super::{Form, Phrase, Search, Slot};
use crate::analysis::Place;
use crate::interrupt;

#[derive(Clone, Copy)]
pub struct Event {
    pub piece: Piece,
    pub place: Place,
}

/// Where a text of a field starts.
#[derive(Clone, Copy)]
pub struct Start {
    pub position: u32,
    pub weight: u8,
    /// The field's number in the search, if that names it.
    pub field: Option<u32>,
}

/// A place between letters: a position, above an offset in that word.
type Point = u64;
/// Typed words that one form stands for share its match. These offsets stand for where they meet.
const BETWEEN_PARTS: u64 = 1 << 16;

fn point(position: u32, offset: u16) -> Point {
    u64::from(position) << 32 | u64::from(offset)
}

/// One match. The next word starts at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    start: Point,
    end: Point,
    variant: u64,
}

impl Span {
    /// The positions of its first and last words.
    pub fn words(self) -> [u32; 2] {
        [self.start, self.end - 1].map(|point| (point >> 32) as u32)
    }
}

#[derive(Default)]
pub struct Findings {
    pub events: Vec<Event>,
    /// None for a document that has no fields.
    pub starts: Vec<Start>,
    /// Lists that are out of use, and empty.
    spare: Vec<Vec<Span>>,
}

impl Findings {
    pub fn clear(&mut self) {
        self.events.clear();
        self.starts.clear();
    }

    /// Ends the filling.
    #[inline]
    pub fn seal(&mut self) {
        self.events.sort_unstable_by_key(|event| (event.piece.pattern, event.place.position));
        self.starts.sort_unstable_by_key(|start| start.position);
    }

    fn list(&mut self) -> Vec<Span> {
        self.spare.pop().unwrap_or_default()
    }

    fn recycle(&mut self, mut list: Vec<Span>) {
        list.clear();
        self.spare.push(list);
    }

    #[inline]
    fn events_of(&self, pattern: u32) -> &[Event] {
        let rest = &self.events[self.events.partition_point(|it| it.piece.pattern < pattern)..];
        &rest[..rest.partition_point(|it| it.piece.pattern == pattern)]
    }

    /// The number of the text that has this position, and where that starts.
    #[inline]
    fn text_at(&self, position: u32) -> Option<(usize, Start)> {
        let nth = self.starts.partition_point(|start| start.position <= position).checked_sub(1)?;
        Some((nth, self.starts[nth]))
    }

    fn add_pattern(&self, pattern: u32, out: &mut Vec<Span>) {
        // Matches under way: where each started, how far it has come, and its next word's position.
        let mut open: Vec<(Point, u16, u32)> = Vec::new();
        for (step, &Event { piece, place }) in self.events_of(pattern).iter().enumerate() {
            interrupt::check_every(step);
            open.retain(|&(.., next)| next >= place.position);
            let next = place.position.saturating_add(piece.parts.into());
            let end =
                if piece.end == 0 { point(next, 0) } else { point(place.position, piece.end) };
            let earlier = if piece.from == 0 { 1 } else { open.len() * usize::from(place.follows) };
            for nth in 0..earlier {
                let start = match piece.from {
                    0 => point(place.position, piece.start),
                    from if (open[nth].1, open[nth].2) == (from, place.position) => open[nth].0,
                    _ => continue,
                };
                match piece.to {
                    LAST => out.push(Span { start, end, variant: piece.variant }),
                    to => open.push((start, to, next)),
                }
            }
        }
    }

    /// Leaves in `spans` those that one of the next word's follows directly, with that one's end.
    fn extend(&mut self, spans: &mut Vec<Span>, fill_next: impl FnOnce(&mut Self, &mut Vec<Span>)) {
        if spans.is_empty() {
            return;
        }
        let (mut next, mut joined) = (self.list(), self.list());
        fill_next(self, &mut next);
        next.sort_unstable();
        next.dedup_by_key(|span| (span.start, span.end));
        for (step, span) in spans.iter().enumerate() {
            interrupt::check_every(step);
            let from = &next[next.partition_point(|next| next.start < span.end)..];
            let following = from.iter().take_while(|next| next.start == span.end);
            joined.extend(following.map(|next| Span { end: next.end, ..*span }));
        }
        joined.sort_unstable();
        joined.dedup();
        std::mem::swap(spans, &mut joined);
        [next, joined].into_iter().for_each(|list| self.recycle(list));
    }

    /// The matches of patterns in a row. The list is to be recycled.
    fn spans(&mut self, patterns: &[u32], field: Option<u32>) -> Vec<Span> {
        let mut spans = self.list();
        self.add_pattern(patterns[0], &mut spans);
        for &pattern in &patterns[1..] {
            self.extend(&mut spans, |findings, next| findings.add_pattern(pattern, next));
        }
        if field.is_some() {
            spans
                .retain(|span| self.text_at(span.words()[0]).is_some_and(|it| it.1.field == field));
        }
        spans
    }

    /// The weighted count of the commonest variant of a form, and one of its matches.
    pub fn count(&mut self, patterns: &[u32], field: Option<u32>) -> (u32, Option<Span>) {
        if self.events_of(patterns[0]).is_empty() {
            return (0, None);
        }
        let mut spans = self.spans(patterns, field);
        spans.sort_by_key(|span| span.variant);
        let weight = |span: &Span| self.text_at(span.words()[0]).map_or(1, |it| it.1.weight.into());
        let variants = spans.chunk_by(|a, b| a.variant == b.variant);
        let counts = variants
            .map(|same| (same.iter().map(weight).fold(0, u32::saturating_add), Some(same[0])));
        let best = counts.max().unwrap_or_default();
        self.recycle(spans);
        best
    }

    /// [`Self::count`] of the commonest of a slot's other forms.
    pub fn count_others(&mut self, slot: &Slot) -> (u32, Option<Span>) {
        slot.others
            .iter()
            .map(|form| self.count(&form.patterns, slot.field))
            .max()
            .unwrap_or_default()
    }

    /// Appends the matches of all of a slot's forms. With `is_part`, each is cut down to the slot's part.
    pub fn add_slot(&mut self, slot: &Slot, is_part: bool, out: &mut Vec<Span>) {
        let others = slot.others.iter().map(|Form { patterns, part }| (&patterns[..], *part));
        for (patterns, [nth, parts]) in
            [(std::slice::from_ref(&slot.typed), [0, 1])].into_iter().chain(others)
        {
            if self.events_of(patterns[0]).is_empty() {
                continue;
            }
            let spans = self.spans(patterns, slot.field);
            out.extend(spans.iter().map(|&span| {
                let between = |nth: u16| span.start + BETWEEN_PARTS + u64::from(nth);
                let start = if is_part && nth > 0 { between(nth) } else { span.start };
                let end = if is_part && nth + 1 < parts { between(nth + 1) } else { span.end };
                Span { start, end, variant: 0 }
            }));
            self.recycle(spans);
        }
    }

    /// Gives `with` the matches of a phrase.
    pub fn phrase<T>(
        &mut self,
        search: &Search,
        phrase: &Phrase,
        with: impl FnOnce(&[Span]) -> T,
    ) -> T {
        let (mut spans, mut slots) =
            (self.list(), phrase.slots.iter().map(|&at| &search.slots[at as usize]));
        match phrase.slop {
            Some(slop) => self.add_near(slots, slop, &mut spans),
            None => {
                slots.next().into_iter().for_each(|first| self.add_slot(first, true, &mut spans));
                for slot in slots {
                    self.extend(&mut spans, |findings, next| findings.add_slot(slot, true, next));
                }
            }
        }
        let result = with(&spans);
        self.recycle(spans);
        result
    }

    /// Appends the stretches that have all of `slots`, and at most `slop` other words.
    fn add_near<'a>(
        &mut self,
        slots: impl Iterator<Item = &'a Slot>,
        slop: u32,
        out: &mut Vec<Span>,
    ) {
        // For each word that was typed: its pattern, how often it was, and its last matches.
        let mut words: Vec<(u32, usize, VecDeque<Span>)> = Vec::new();
        let mut spans = self.list();
        for slot in slots {
            let word = words.iter().position(|word| word.0 == slot.typed).unwrap_or_else(|| {
                words.push((slot.typed, 0, VecDeque::new()));
                words.len() - 1
            });
            words[word].1 += 1;
            let first = spans.len();
            self.add_slot(slot, true, &mut spans);
            spans[first..].iter_mut().for_each(|span| span.variant = word as u64);
        }
        spans.sort_unstable_by_key(|span| (span.end, span.variant, span.start));
        spans.dedup_by_key(|span| (span.end, span.variant));
        for last in &spans {
            interrupt::check();
            let (_, needed, latest) = &mut words[last.variant as usize];
            latest.push_back(*last);
            if latest.len() > *needed {
                latest.pop_front();
            }
            if words.iter().any(|(_, needed, latest)| latest.len() < *needed) {
                continue;
            }
            let chosen = || words.iter().flat_map(|(.., latest)| latest);
            let whole = Span { start: chosen().map(|span| span.start).min().unwrap_or(0), ..*last };
            let size = |span: &Span| u64::from(span.words()[1].saturating_sub(span.words()[0])) + 1;
            let [first, last] = whole.words().map(|position| self.text_at(position).map(|it| it.0));
            if first == last && size(&whole) <= chosen().map(size).sum::<u64>() + u64::from(slop) {
                out.push(whole);
            }
        }
        self.recycle(spans);
    }
}
