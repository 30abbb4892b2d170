//! What a search finds in one document's text.

use std::convert::Infallible;

use super::patterns::{Buffers, Piece};
use super::tree::Added;
use super::{Event, Facts, Findings, Node, Search, Start, Use};
use crate::analysis::fields::Field;
use crate::analysis::{Analyzer, Document, Read};
use crate::budget::Footprint;

/// The last document that was read, and buffers for the next.
#[derive(Default)]
pub struct Reading {
    pub findings: Findings,
    /// The counts of [`Search::grams`].
    pub grams: Vec<u32>,
    /// The search's fields that the document has.
    pub fields: Vec<u32>,
    pub length: u32,
    /// What added to its score, if that was worked out.
    pub(super) added: Vec<Added>,
    pieces: Vec<Piece>,
    buffers: Buffers,
}

/// A word of a document that matched, for a headline.
#[derive(Clone, Copy)]
pub struct Mark {
    pub position: u32,
    pub slot: u32,
    /// Whether the match goes on in the next word.
    pub goes_on: bool,
}

impl Search {
    /// The number of a document's field, if the search names it.
    pub fn number_of(&self, field: Field) -> Option<u32> {
        self.fields.iter().position(|name| name == field.name).map(|at| at as u32)
    }
}

impl Reading {
    /// Makes it that of a document with nothing in it.
    #[inline]
    pub fn clear(&mut self, search: &Search) {
        self.findings.clear();
        self.fields.clear();
        self.grams.clear();
        self.grams.resize(search.grams.len(), 0);
    }

    /// `analyzer` is the search's, or one that stands for it.
    #[inline]
    pub fn read(&mut self, search: &Search, analyzer: &Analyzer, doc: &str) {
        self.clear(search);
        let Self { findings, fields, pieces, buffers, .. } = self;
        let (mut length, mut weight) = (0_u32, 1);
        analyzer.read(
            doc,
            #[inline(always)]
            |read| match read {
                Read::Field(field) => {
                    weight = field.weight.into();
                    fields.extend(search.number_of(field));
                }
                Read::Text(field, position) => findings.starts.push(Start {
                    position,
                    weight: field.weight,
                    field: search.number_of(field),
                }),
                Read::Word(word, place) => {
                    length += if word.term.is_some() { weight } else { 0 };
                    search.patterns.pieces(word, buffers, pieces);
                    if !pieces.is_empty() {
                        findings
                            .events
                            .extend(pieces.drain(..).map(|piece| Event { piece, place }));
                    }
                }
            },
        );
        findings.seal();
        self.length = match analyzer.is_word_by_word() {
            true => length,
            false => search.grams.count(Document::Text(analyzer, doc), &mut self.grams),
        };
    }

    /// The facts of the document, which was read for `search`.
    #[inline]
    pub fn facts<'a>(&'a mut self, search: &'a Search) -> impl Facts<Error = Infallible> {
        (search, self)
    }

    /// As [`Search::passes`], of a text.
    #[inline]
    pub fn passes(&mut self, search: &Search, doc: &str, weighty: Option<&[bool]>) -> bool {
        self.read(search, &search.analyzer, doc);
        let mut added = std::mem::take(&mut self.added);
        let Ok(passes) = search.passes(&mut self.facts(search), weighty, &mut added);
        self.added = added;
        passes
    }

    /// The words that match a word or a phrase that is not excluded, in order.
    pub fn marks(&mut self, search: &Search) -> Vec<Mark> {
        let (findings, mut marks, mut done) =
            (&mut self.findings, Vec::new(), vec![false; search.slots.len()]);
        let has_field = |field| Some(self.fields.contains(&field));
        search.each_leaf(has_field, |leaf, meaning| {
            let slots = leaf.slots(&search.phrases).0;
            let mut mark = |spans: &[super::findings::Span]| {
                for [first, last] in spans.iter().map(|span| span.words()) {
                    crate::interrupt::check();
                    let slots = slots.iter().chain(std::iter::repeat(&slots[slots.len() - 1]));
                    let mark =
                        |(position, &slot)| Mark { position, slot, goes_on: position < last };
                    marks.extend((first..=last).zip(slots).map(mark));
                }
            };
            match *leaf {
                _ if meaning == Use::Excluded => {}
                Node::Phrase { phrase, .. } => {
                    findings.phrase(search, &search.phrases[phrase as usize], mark)
                }
                _ if std::mem::replace(&mut done[slots[0] as usize], true) => {}
                _ => {
                    let mut spans = Vec::new();
                    findings.add_slot(&search.slots[slots[0] as usize], false, &mut spans);
                    mark(&spans);
                }
            }
        });
        marks.sort_unstable_by_key(|mark| (mark.position, mark.slot, !mark.goes_on));
        marks.dedup_by_key(|mark| (mark.position, mark.slot));
        marks
    }
}

impl Facts for (&Search, &mut Reading) {
    type Error = Infallible;

    #[inline]
    fn counts(&mut self, slot: u32) -> Result<[u32; 2], Infallible> {
        let (search, Reading { findings, grams, .. }) = self;
        if findings.events.is_empty() && search.grams.is_empty() {
            return Ok([0; 2]);
        }
        let slot = &search.slots[slot as usize];
        let term = slot.term.as_deref().filter(|_| slot.field.is_none());
        let typed = match term.and_then(|term| search.grams.position(term.into())) {
            Some(gram) => grams[gram],
            None => findings.count(&[slot.typed], slot.field).0,
        };
        Ok([typed, findings.count_others(slot).0])
    }

    fn has_phrase(&mut self, phrase: u32) -> Result<bool, Infallible> {
        let (search, reading) = self;
        Ok(reading.findings.phrase(search, &search.phrases[phrase as usize], |it| !it.is_empty()))
    }

    fn has_field(&mut self, field: u32) -> Result<bool, Infallible> {
        Ok(self.1.fields.contains(&field))
    }
}

impl Footprint for Reading {
    #[inline]
    fn bytes(&self) -> usize {
        self.findings.events.bytes() + self.findings.starts.bytes() + self.grams.bytes()
    }
}
