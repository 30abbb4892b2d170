//! What the entries of a view have of a search: which match, and what they score.
//!
//! A segment's lists give a set of docs that may match. Each of those that matters is then put to the
//! search's own tree, which asks for counts, fields and phrases as it would of a text.

use super::counts::Counts;
use super::forms::{Forms, distinct};
use super::matching::union;
use super::maxscore::{self, Key, Part, Term};
use super::scope::Scope;
use super::values::Entries;
use super::words::Expansion;
use crate::index::segment::{keys, positions};
use crate::index::storage::bits::Bitmap;
use crate::index::{Error, NULL_LENGTH, Result};
use crate::interrupt;
use crate::query::search::{
    Added, Buffers, Event, Facts, Node, Reading, Role, Search, Start, Use, Weighed,
};

/// Tells the facts of one doc of a segment at a time.
struct Judge<'a> {
    forms: Forms<'a>,
    /// By slot: the counts of its typed form and of its others, in any field, unless they are `given`.
    counts: Vec<[Option<Counts<'a>>; 2]>,
    given: Vec<u32>,
    uses: Vec<Use>,
    /// By the search's field: whether all the documents have it or lack it, or else those that have it.
    fields: Vec<std::result::Result<bool, Bitmap>>,
    /// By phrase and by slot: the patterns that it has, once they are needed.
    patterns: [Vec<Vec<u32>>; 2],
    /// A phrase's words: the doc's count of each, its place and its pattern.
    row: Vec<(u32, u32, u32)>,
    doc: u32,
}

impl<'a> Judge<'a> {
    /// `None` if the segment lacks a word that is required.
    fn new(
        entries: Entries<'a>,
        part: usize,
        search: &'a Search,
        expansion: &'a Expansion,
    ) -> Result<Option<Self>> {
        let (Entries { pages, view, .. }, words) = (entries, &expansion.segments[part]);
        let segment = &view.meta.segments[part];
        let field = |number: u32| {
            let is_it = |key: &[u8]| {
                keys::field_of(key).and_then(|it| search.number_of(it)) == Some(number)
            };
            let lists: Vec<_> =
                words.fields.iter().filter(|it| is_it(&it.0)).map(|it| it.1).collect();
            Ok(match lists.iter().map(|list| u64::from(list.df)).sum() {
                0 => Ok(false),
                docs if docs == u64::from(view.lengths(pages, part)?.below(NULL_LENGTH.into())) => {
                    Ok(true)
                }
                _ => Err(union(pages, segment, &lists)?),
            })
        };
        let fields: Vec<_> = (0..search.fields.len() as u32).map(field).collect::<Result<_>>()?;
        let uses = search.uses(|field| fields[field as usize].as_ref().ok().copied());
        let (mut forms, mut counts) = (Forms::new(pages, segment, search, words), Vec::new());
        for (slot, &meaning) in search.slots.iter().zip(&uses) {
            interrupt::check();
            let of_term = slot.term.as_ref().map(|_| words.of(slot.typed).first());
            let both = match (meaning, of_term) {
                (Use::None, _) => [None, None],
                (_, of_term) => [
                    match of_term {
                        Some(Some(&(_, term))) => Some(Counts::Stored(
                            segment.postings(pages, words.members[term].list)?.into(),
                        )),
                        Some(None) => None,
                        None => forms.best([std::slice::from_ref(&slot.typed)].into_iter())?,
                    },
                    forms.best(slot.others.iter().map(|form| &form.patterns[..]))?,
                ],
            };
            if meaning == Use::Required && both.iter().all(Option::is_none) {
                return Ok(None);
            }
            counts.push(both);
        }
        let patterns =
            [search.phrases.len(), search.slots.len()].map(|count| vec![Vec::new(); count]);
        Ok(Some(Self {
            forms,
            given: vec![0; 2 * counts.len()],
            counts,
            uses,
            fields,
            patterns,
            row: Vec::new(),
            doc: 0,
        }))
    }

    /// Gives `with` what the doc has of the slots of a phrase or else of one slot, unless that is nothing.
    fn with_findings<T: Default>(
        &mut self,
        (kind, number): (usize, u32),
        slots: &[u32],
        needs_fields: bool,
        with: impl Fn(&mut crate::query::search::Findings) -> T,
    ) -> Result<T> {
        let (patterns, all) = (&mut self.patterns[kind][number as usize], &self.forms.search.slots);
        if patterns.is_empty() {
            *patterns = distinct(slots.iter().flat_map(|&slot| all[slot as usize].patterns()));
        }
        let mut result = T::default();
        self.forms
            .visit(&[self.doc], (patterns, needs_fields), |_, findings| result = with(findings))?;
        Ok(result)
    }

    /// Docs among which are all that meet `node`, and whether they all do.
    fn candidates(&mut self, node: &Node) -> Result<(Bitmap, bool)> {
        interrupt::check();
        let (search, size) = (self.forms.search, self.forms.segment.entries());
        let mut all: Option<Bitmap> = None;
        let mut narrow = |mut docs: Bitmap| {
            all.iter().for_each(|all| docs.combine(all, |a, b| a & b));
            all = Some(docs);
        };
        let mut is_exact = true;
        for &slot in node.slots(&search.phrases).0 {
            let mut docs = Bitmap::new(size);
            self.counts[slot as usize]
                .iter_mut()
                .flatten()
                .try_for_each(|counts| counts.insert_into(&mut docs))?;
            narrow(docs);
            is_exact =
                matches!(node, Node::Word { .. }) && search.slots[slot as usize].field.is_none();
        }
        if let Node::Group(group) = node {
            let fields = &self.fields;
            let (clauses, needed) =
                group.clauses_for(&|field| fields[field as usize].as_ref().ok().copied());
            let mut any = Bitmap::new(size);
            is_exact = needed.is_some_and(|needed| needed <= 1)
                && clauses.iter().any(|it| it.role != Role::Extra);
            for clause in clauses.into_iter().filter(|it| needed.is_some() || it.when.is_none()) {
                if clause.role == Role::Extra
                    || clause.role == Role::Optional && needed.unwrap_or(0) == 0
                {
                    continue;
                }
                let (docs, is_sure) = self.candidates(&clause.node)?;
                is_exact &= is_sure;
                match clause.role {
                    Role::Required => narrow(docs),
                    Role::Excluded if is_sure => narrow(docs.inverted(size)),
                    Role::Optional => any.combine(&docs, |a, b| a | b),
                    Role::Excluded | Role::Extra => {}
                }
            }
            if needed.unwrap_or(0) > 0 {
                narrow(any);
            }
        }
        Ok((all.unwrap_or_else(|| Bitmap::new(size).inverted(size)), is_exact))
    }
}

impl Facts for Judge<'_> {
    type Error = Error;

    #[inline]
    fn counts(&mut self, number: u32) -> Result<[u32; 2]> {
        let (at, doc, search) = (number as usize, self.doc, self.forms.search);
        let mut count = |form: usize| match &mut self.counts[at][form] {
            Some(counts) => counts.count(doc),
            None => Ok(self.given[2 * at + form]),
        };
        let (counts, slot) = ([count(0)?, count(1)?], &search.slots[at]);
        if slot.field.is_none() || counts == [0; 2] {
            return Ok(counts);
        }
        self.with_findings((1, number), &[number], true, |found| {
            [found.count(&[slot.typed], slot.field).0, found.count_others(slot).0]
        })
    }

    fn has_phrase(&mut self, number: u32) -> Result<bool> {
        let search = self.forms.search;
        let phrase = &search.phrases[number as usize];
        let needs_fields =
            phrase.slop.is_some() || search.slots[phrase.slots[0] as usize].field.is_some();
        // Most docs have only the typed forms, and their rarest two settle it without the other positions.
        self.row.clear();
        for (place, &slot) in (0..).zip(&phrase.slots).take_while(|_| !needs_fields) {
            let [typed, others] = self.counts(slot)?;
            self.row.extend((others == 0).then_some((
                typed,
                place,
                search.slots[slot as usize].typed,
            )));
        }
        if self.row.len() == phrase.slots.len() {
            self.row.sort_unstable();
            return self.forms.has_in_a_row(
                self.doc,
                self.row.iter().map(|&(_, place, pattern)| (place, pattern)),
            );
        }
        self.with_findings((0, number), &phrase.slots, needs_fields, |found| {
            found.phrase(search, phrase, |spans| !spans.is_empty())
        })
    }

    #[inline]
    fn has_field(&mut self, field: u32) -> Result<bool> {
        Ok(self.fields[field as usize]
            .as_ref()
            .map_or_else(|docs| docs.contains(self.doc), |&all| all))
    }
}

impl Entries<'_> {
    /// Gives `each` the place and the reading of each pending entry that could match.
    fn read_pending(
        self,
        search: &Search,
        mut each: impl FnMut(usize, &mut Reading),
    ) -> Result<()> {
        let (expansion, pending) = (self.expand(&search.patterns)?, &self.view.pending);
        let all =
            search.may_match_nothing().then(|| (0..pending.entries.len()).collect::<Vec<_>>());
        let (mut reading, buffers, mut pieces) =
            (Reading::default(), &mut Buffers::default(), Vec::new());
        for &nth in all.as_ref().unwrap_or(&expansion.pending) {
            interrupt::check();
            reading.clear(search);
            for cell in pending.cells(&pending.entries[nth]) {
                let cell = cell?;
                if let Some(word) = keys::word_of(&cell.key) {
                    search.patterns.pieces(word, buffers, &mut pieces);
                    for piece in pieces.drain(..) {
                        reading.findings.events.extend(
                            positions::decode(cell.record).map(|place| Event { piece, place }),
                        );
                    }
                    search
                        .grams
                        .position(cell.key)
                        .into_iter()
                        .for_each(|at| reading.grams[at] += u32::from(cell.count));
                } else if let Some(own) = keys::field_of(&cell.key) {
                    let (weight, field) = (own.weight, search.number_of(own));
                    let start = |place: crate::analysis::Place| Start {
                        position: place.position,
                        weight,
                        field,
                    };
                    reading.findings.starts.extend(positions::decode(cell.record).map(start));
                    reading.fields.extend(field);
                }
            }
            reading.findings.seal();
            each(nth, &mut reading);
        }
        Ok(())
    }

    /// The entries that match. With `weighty`, only those to whose score such a slot adds.
    pub(super) fn with_search(self, search: &Search, weighty: Option<&[bool]>) -> Result<Scope> {
        let (expansion, added) = (self.expand(&search.patterns)?, &mut Vec::new());
        let weighty =
            weighty.filter(|weighty| weighty.contains(&false) || search.may_match_nothing());
        let mut nothing = Reading::default();
        nothing.clear(search);
        let Ok(has_nulls) = search.passes(&mut nothing.facts(search), weighty, added);
        self.scope(|part| {
            let mut docs = Bitmap::new(self.size(part));
            if self.segment(part).is_none() {
                self.read_pending(search, |nth, reading| {
                    if search.passes(&mut reading.facts(search), weighty, added) == Ok(true) {
                        docs.insert(nth as u32);
                    }
                })?;
                return Ok(docs);
            }
            if let Some((mut judge, root)) =
                Judge::new(self, part, search, &expansion)?.zip(search.root.as_ref())
            {
                let (candidates, is_exact) = judge.candidates(root)?;
                docs = candidates.clone();
                for (step, doc) in
                    candidates.iter().enumerate().take_while(|_| !is_exact || weighty.is_some())
                {
                    interrupt::check_every(step);
                    judge.doc = doc;
                    if !search.passes(&mut judge, weighty, added)? {
                        docs.toggle(doc);
                    }
                }
            }
            // A NULL has no fields, whatever the segment's documents have.
            for doc in
                self.view.lengths(self.pages, part)?.below(NULL_LENGTH.into())..self.size(part)
            {
                if docs.contains(doc) != has_nulls {
                    docs.toggle(doc);
                }
            }
            Ok(docs)
        })
    }

    /// The score of each doc of a part.
    pub(super) fn search_scores(self, weighed: &Weighed, part: usize) -> Result<Vec<f64>> {
        let (search, added) = (&*weighed.search, &mut Vec::new());
        let mut scores = vec![0.0; self.size(part) as usize];
        if self.segment(part).is_none() {
            self.read_pending(search, |nth, reading| {
                let Ok(score) = weighed.score(
                    &mut reading.facts(search),
                    self.view.pending.entries[nth].length,
                    added,
                );
                scores[nth] = score;
            })?;
            return Ok(scores);
        }
        let (expansion, lengths) =
            (self.expand(&search.patterns)?, self.view.lengths(self.pages, part)?);
        if let Some((mut judge, root)) =
            Judge::new(self, part, search, &expansion)?.zip(search.root.as_ref())
        {
            for (step, doc) in judge.candidates(root)?.0.iter().enumerate() {
                interrupt::check_every(step);
                judge.doc = doc;
                scores[doc as usize] = weighed.score(&mut judge, lengths.of(doc), added)?;
            }
        }
        Ok(scores)
    }

    /// Has `best` add the `nth` segment's entries to `keys`.
    pub(super) fn rank_by_search(
        self,
        weighed: &Weighed,
        (nth, part): (usize, Part),
        best: &mut maxscore::Search,
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        let expansion = self.expand(&weighed.search.patterns)?;
        let Some(mut judge) = Judge::new(self, nth, &weighed.search, &expansion)? else {
            return Ok(());
        };
        let (mut terms, added) = (Vec::new(), &mut Vec::<Added>::new());
        for (slot, both) in judge.counts.iter_mut().enumerate() {
            let requirement = (judge.uses[slot] == Use::Required).then_some(slot);
            for (at, counts) in (2 * slot..).zip(both).filter(|(at, _)| weighed.scorer.weighs(*at))
            {
                terms.extend(counts.take().map(|counts| Term::new(at, counts, requirement)));
            }
        }
        let mut score = |doc, counts: &[u32], length| {
            judge.doc = doc;
            judge.given.copy_from_slice(counts);
            weighed.score(&mut judge, length, added)
        };
        best.run(self.pages, part, terms, &mut score, keys)
    }
}
