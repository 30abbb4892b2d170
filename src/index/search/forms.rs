//! Counts the forms of a search's words in one segment: from postings where those tell, and else from
//! positions.

use super::counts::{Counts, Pair, reduce};
use super::matching::union;
use super::words::Words;
use crate::index::Result;
use crate::index::segment::dictionary::List;
use crate::index::segment::positions::{self, Positions};
use crate::index::segment::postings::Postings;
use crate::index::segment::{Segment, keys};
use crate::index::storage::bits::Bitmap;
use crate::index::storage::store::Pages;
use crate::interrupt;
use crate::query::search::{Event, Findings, LAST, Piece, Search, Start};

/// The positions of this many docs are read together, a list at a time.
const CHUNK: usize = 1024;

type Cursor<'a> = Option<Box<(Postings<'a>, Positions<'a>)>>;

pub struct Forms<'a> {
    pub pages: &'a dyn Pages,
    pub segment: &'a Segment,
    pub search: &'a Search,
    pub words: &'a Words,
    /// By member, and then by field. Each is opened when it is first needed.
    cursors: Vec<Cursor<'a>>,
    events: Vec<(u32, Event)>,
    starts: Vec<(u32, Start)>,
    findings: Findings,
    /// Where a row of words may start, before and after a look at one more.
    row_starts: [Vec<u32>; 2],
}

impl<'a> Forms<'a> {
    pub fn new(
        pages: &'a dyn Pages,
        segment: &'a Segment,
        search: &'a Search,
        words: &'a Words,
    ) -> Self {
        let (cursors, events, starts, findings, row_starts) = Default::default();
        Self { pages, segment, search, words, cursors, events, starts, findings, row_starts }
    }

    /// Gives `visit` the record of each of `docs` that a list has.
    #[inline]
    fn records(
        &mut self,
        (cursor, list): (usize, List),
        mut docs: &[u32],
        mut visit: impl FnMut(&mut Self, u32, crate::analysis::Place),
    ) -> Result<()> {
        if list.positions == 0 {
            return Ok(());
        }
        self.cursors.resize_with(self.words.members.len() + self.words.fields.len(), || None);
        let mut open = match self.cursors[cursor].take() {
            Some(open) => open,
            None => Box::new((
                self.segment.postings(self.pages, list)?,
                self.segment.positions(self.pages, list),
            )),
        };
        let (postings, records) = &mut *open;
        while let Some((doc, nth)) = docs.first().map_or(Ok(None), |&doc| postings.nth_from(doc))? {
            if doc == docs[0] {
                positions::decode(records.record(nth)?).for_each(|place| visit(self, doc, place));
            }
            docs = &docs[docs.partition_point(|&next| next < doc).max(1)..];
        }
        self.cursors[cursor] = Some(open);
        Ok(())
    }

    /// Whether `doc` has words in a row that meet `patterns`, each of which only single words meet. Each
    /// comes with its place in the row.
    pub fn has_in_a_row(
        &mut self,
        doc: u32,
        patterns: impl Iterator<Item = (u32, u32)>,
    ) -> Result<bool> {
        let words = self.words;
        for (step, (place, pattern)) in patterns.enumerate() {
            self.row_starts.swap(0, 1);
            self.row_starts[1].clear();
            for &(_, member) in words.of(pattern) {
                let mut at = 0;
                self.records(
                    (member, words.members[member].list),
                    &[doc],
                    #[inline(always)]
                    |forms, _, found| {
                        let ([earlier, kept], Some(start)) =
                            (&mut forms.row_starts, found.position.checked_sub(place))
                        else {
                            return;
                        };
                        while earlier.get(at).is_some_and(|&other| other < start) {
                            at += 1;
                        }
                        if step == 0 || earlier.get(at) == Some(&start) {
                            kept.push(start);
                        }
                    },
                )?;
            }
            if self.row_starts[1].is_empty() {
                return Ok(false);
            }
            self.row_starts[1].sort_unstable();
        }
        Ok(true)
    }

    /// Gives `each` what each of `docs` has of some distinct `patterns`, unless that is nothing. With
    /// `needs_fields`, that has the starts of its texts.
    pub fn visit(
        &mut self,
        docs: &[u32],
        (patterns, needs_fields): (&[u32], bool),
        mut each: impl FnMut(u32, &mut Findings),
    ) -> Result<()> {
        let words = self.words;
        self.events.clear();
        self.starts.clear();
        for &(piece, member) in patterns.iter().flat_map(|&pattern| words.of(pattern)) {
            interrupt::check();
            let list = (member, words.members[member].list);
            self.records(list, docs, |forms, doc, place| {
                forms.events.push((doc, Event { piece, place }))
            })?;
        }
        for ((key, list), cursor) in
            words.fields.iter().zip(words.members.len()..).filter(|_| needs_fields)
        {
            let Some(field) = keys::field_of(key) else { continue };
            let (weight, field) = (field.weight, self.search.number_of(field));
            self.records((cursor, *list), docs, |forms, doc, place| {
                forms.starts.push((doc, Start { position: place.position, weight, field }))
            })?;
        }
        if docs.len() > 1 {
            self.events.sort_unstable_by_key(|&(doc, _)| doc);
            self.starts.sort_unstable_by_key(|&(doc, _)| doc);
        }
        for events in self.events.chunk_by(|a, b| a.0 == b.0) {
            let doc = events[0].0;
            let starts = &self.starts[self.starts.partition_point(|start| start.0 < doc)..];
            self.findings.clear();
            self.findings.events.extend(events.iter().map(|it| it.1));
            self.findings.starts.extend(starts.iter().take_while(|it| it.0 == doc).map(|it| it.1));
            self.findings.seal();
            each(doc, &mut self.findings);
        }
        Ok(())
    }

    /// The counts of the best of some forms, in any field. Each form is patterns in a row.
    pub fn best<'f>(
        &mut self,
        forms: impl Iterator<Item = &'f [u32]>,
    ) -> Result<Option<Counts<'a>>> {
        let (mut sums, mut pairs) = (Vec::new(), Vec::new());
        for form in forms {
            // The lists of words are then those of n-grams too.
            let has_ngrams = self.search.analyzer.ngrams() > 1;
            let unsure = match *form {
                [pattern] if !has_ngrams => {
                    self.add_sums(pattern, &mut sums);
                    self.docs_with_pieces(pattern, false)?
                }
                _ => self.docs_with_each(form)?,
            };
            unsure.into_iter().try_for_each(|docs| self.count_exactly(form, &docs, &mut pairs))?;
        }
        if let ([(_, list, 1)], []) = (&sums[..], &pairs[..]) {
            return Ok(Some(Counts::Stored(self.segment.postings(self.pages, *list)?.into())));
        }
        if sums.is_empty() && pairs.is_empty() {
            return Ok(None);
        }
        let (mut postings, mut own, docs) =
            (self.segment.cursor(self.pages), Vec::new(), self.segment.entries());
        pairs.reserve(sums.iter().map(|sum| sum.1.df as usize).sum());
        for lists in sums.chunk_by(|a, b| a.0 == b.0) {
            let out = if lists.len() == 1 { &mut pairs } else { &mut own };
            for &(_, list, times) in lists {
                postings.open(list)?;
                postings.for_each(0, u32::MAX, |doc, count| {
                    out.push((doc, count.wrapping_mul(times as u32)))
                })?;
            }
            if lists.len() > 1 {
                reduce(&mut own, docs, u32::wrapping_add);
                pairs.append(&mut own);
            }
        }
        reduce(&mut pairs, docs, u32::max);
        Ok(Counts::listed(pairs))
    }

    /// Appends the lists that count the words that meet a pattern by themselves. Each has the pattern and
    /// the variant that it counts for, and how often. A term's own list also counts its other spellings,
    /// so theirs may be taken from it.
    fn add_sums(&self, pattern: u32, sums: &mut Vec<((u32, u64), List, i32)>) {
        let members = &self.words.members;
        let whole: Vec<_> = self.words.of(pattern).iter().filter(|it| it.0.is_whole()).collect();
        for pieces in whole.chunk_by(|a, b| members[a.1].family == members[b.1].family) {
            let (family, variant) =
                (members[pieces[0].1].family.clone(), (pattern, pieces[0].0.variant));
            let times = |member: usize| pieces.iter().filter(|it| it.1 == member).count() as i32;
            let spelled = || family.clone().skip(1);
            let is_only_spelled = members[family.start].list.positions == 0;
            let of_all = match is_only_spelled {
                true => spelled().map(times).min().unwrap_or(0),
                false => times(family.start),
            };
            let each = spelled().map(|member| (member, times(member) - of_all));
            let each = [(family.start, of_all)].into_iter().chain(each).filter(|it| it.1 != 0);
            sums.extend(each.map(|(member, times)| (variant, members[member].list, times)));
        }
    }

    /// The docs that may meet each of `patterns`.
    fn docs_with_each(&self, patterns: &[u32]) -> Result<Option<Bitmap>> {
        let mut all: Option<Bitmap> = None;
        for &pattern in patterns {
            let Some(mut docs) = self.docs_with_pieces(pattern, true)? else { return Ok(None) };
            all.iter().for_each(|all| docs.combine(all, |a, b| a & b));
            all = Some(docs);
        }
        Ok(all)
    }

    /// The docs that have pieces enough for a pattern: several, or with `or_whole` one. `None` for none.
    fn docs_with_pieces(&self, pattern: u32, or_whole: bool) -> Result<Option<Bitmap>> {
        let stretch = |&(piece, _): &(Piece, usize)| (piece.from, piece.to);
        let pieces = self.words.of(pattern).iter().copied();
        let mut pieces: Vec<_> = pieces.filter(|it| or_whole || !it.0.is_whole()).collect();
        pieces.sort_by_key(stretch);
        // The stretches from which some way leads to the end, the last first.
        let mut stretches: Vec<&[(Piece, usize)]> = Vec::new();
        for same in pieces.chunk_by(|a, b| stretch(a) == stretch(b)).rev() {
            let to = same[0].0.to;
            stretches.extend(
                (to == LAST || stretches.iter().any(|it| it[0].0.from == to)).then_some(same),
            );
        }
        // The docs that may have come so far.
        let mut reached: Vec<(u16, Bitmap)> = Vec::new();
        for same in stretches.into_iter().rev() {
            let (from, to) = stretch(&same[0]);
            let earlier = reached.iter().find(|it| it.0 == from);
            if from == 0 || earlier.is_some() {
                let lists: Vec<_> = same.iter().map(|it| self.words.members[it.1].list).collect();
                let mut docs = union(self.pages, self.segment, &lists)?;
                earlier.into_iter().for_each(|(_, earlier)| docs.combine(earlier, |a, b| a & b));
                match reached.iter_mut().find(|it| it.0 == to) {
                    Some((_, others)) => others.combine(&docs, |a, b| a | b),
                    None if docs.has_any_within(0..self.segment.entries()) => {
                        reached.push((to, docs))
                    }
                    None => {}
                }
            }
        }
        Ok(reached.into_iter().find(|it| it.0 == LAST).map(|it| it.1))
    }

    fn count_exactly(&mut self, form: &[u32], docs: &Bitmap, pairs: &mut Vec<Pair>) -> Result<()> {
        let (patterns, mut docs) = (distinct(form.iter().copied()), docs.iter().peekable());
        while docs.peek().is_some() {
            let chunk: Vec<_> = docs.by_ref().take(CHUNK).collect();
            self.visit(&chunk, (&patterns, true), |doc, found| {
                pairs.push((doc, found.count(form, None).0))
            })?;
        }
        Ok(())
    }
}

pub fn distinct(patterns: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut patterns: Vec<_> = patterns.collect();
    patterns.sort_unstable();
    patterns.dedup();
    patterns
}
