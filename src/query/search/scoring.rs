//! A search that has been looked up in a corpus, and so can score documents.

use std::rc::Rc;

use super::patterns::{Buffers, Patterns, Piece};
use super::tree::Added;
use super::{Facts, Reading, Search, Use};
use crate::analysis::{Analyzer, Read, Word};
use crate::budget::Footprint;
use crate::error::Result;
use crate::model::{Frequencies, Model, Statistics, readable};
use crate::query::{Scorer, Share};
use crate::terms::TermTable;

/// What a form other than the typed one is worth.
const OTHER_FORM: f64 = 0.5;

/// A spelling that a corpus has, and that meets some patterns.
#[derive(Clone, Copy)]
pub struct Spelled<'a> {
    pub spelling: &'a [u8],
    pub term: &'a [u8],
    pub occurrences: u64,
    pub pieces: &'a [Piece],
}

/// A corpus whose spellings can be searched.
pub trait Vocabulary {
    /// Gives `visit` each spelling of a term that is a piece of some pattern. It may give one several
    /// times, with a part of its occurrences each time, and may leave out those that only meet their term.
    fn spellings(&self, patterns: &Patterns, visit: &mut dyn FnMut(Spelled)) -> Result<()>;
}

impl Vocabulary for Model<'_> {
    fn spellings(&self, patterns: &Patterns, visit: &mut dyn FnMut(Spelled)) -> Result<()> {
        let (buffers, pieces) = (&mut Buffers::default(), &mut Vec::new());
        for entry in self.entries() {
            let (term, mut as_term) = (entry.term, entry.count);
            let mut offer = |spelling: &[u8], occurrences| {
                pieces.clear();
                patterns.pieces(
                    Word { spelling: spelling.into(), term: Some(term.into()), parts: 1 },
                    buffers,
                    pieces,
                );
                if !pieces.is_empty() && occurrences > 0 {
                    visit(Spelled { spelling, term, occurrences, pieces });
                }
            };
            for (spelling, occurrences) in entry.spellings() {
                as_term = as_term.saturating_sub(occurrences);
                offer(spelling, occurrences);
            }
            offer(term, as_term);
        }
        Ok(())
    }
}

/// Gives `visit` each of the corpus's words that meets a pattern by itself, with that pattern.
pub(super) fn each_whole_word(
    corpus: &impl Vocabulary,
    analyzer: &Analyzer,
    patterns: &Patterns,
    mut visit: impl FnMut(u32, Spelled),
) -> Result<()> {
    if patterns.are_terms() || !analyzer.keeps_words_whole() {
        return Ok(());
    }
    corpus.spellings(patterns, &mut |found| {
        if analyzer.ngrams() == 1 || !found.spelling.contains(&b' ') {
            found.pieces.iter().filter(|it| it.is_whole()).for_each(|it| visit(it.pattern, found));
        }
    })
}

pub struct Weighed {
    pub search: Rc<Search>,
    /// By slot.
    frequencies: Frequencies,
    /// The most that each slot adds. It has two terms there: the typed form, and any other.
    pub scorer: Scorer,
}

impl Weighed {
    pub fn new(search: Rc<Search>, corpus: &(impl Statistics + Vocabulary)) -> Result<Self> {
        // The terms that are forms, and for each pattern those that meet it.
        let (mut terms, mut meeting) =
            (TermTable::default(), vec![Vec::new(); search.patterns.count()]);
        for (term, pattern) in search.patterns.terms() {
            meeting[pattern as usize].push(terms.intern(term, || ()));
        }
        each_whole_word(corpus, &search.analyzer, &search.patterns, |pattern, found| {
            meeting[pattern as usize].push(terms.intern(found.term.into(), || ()))
        })?;
        let keys: Vec<_> = terms.iter().map(|(term, ())| term.bytes()).collect();
        let Frequencies { totals, doc_freqs } = corpus.frequencies(&keys)?;
        let commonest =
            |terms: &Vec<u32>| terms.iter().map(|&id| doc_freqs[id as usize]).max().unwrap_or(0);
        let commonest: Vec<_> = meeting.iter().map(commonest).collect();
        let doc_freq = |slot: &super::Slot| {
            let words = slot.others.iter().filter(|form| form.patterns.len() == 1);
            let patterns = words.map(|form| form.patterns[0]).chain([slot.typed]);
            let df = patterns.map(|pattern| commonest[pattern as usize]).max().unwrap_or(0);
            if slot.is_stop_word { totals.docs } else { df }
        };
        let frequencies =
            Frequencies { totals, doc_freqs: search.slots.iter().map(doc_freq).collect() };

        let mut weights = vec![0.0; search.slots.len()];
        search.each_leaf(
            |_| None,
            |leaf, meaning| {
                let (slots, weight) = leaf.slots(&search.phrases);
                let adds = slots.iter().filter(|_| meaning != Use::Excluded);
                adds.for_each(|&slot| weights[slot as usize] += weight);
            },
        );
        let terms = frequencies.doc_freqs.iter().zip(weights);
        let terms = terms.flat_map(|(&df, weight)| [(df, weight), (df, weight * OTHER_FORM)]);
        Ok(Self { scorer: Scorer::weighted(search.weighting, totals, terms), frequencies, search })
    }

    /// For each slot, whether a match of it adds anything.
    pub fn weighty(&self) -> Vec<bool> {
        (0..self.search.slots.len()).map(|slot| self.scorer.idf(2 * slot) > 0.0).collect()
    }

    /// Whether the typed form is the best, and the best one's tf.
    #[inline]
    fn best(&self, [typed, other]: [u32; 2], length: u32) -> (bool, f64) {
        let [typed, other] =
            [self.scorer.tf(typed, length), self.scorer.tf(other, length) * OTHER_FORM];
        (typed >= other, typed.max(other))
    }

    /// The score of a document of this `length`. `added` is left with each slot that adds to it, once.
    #[inline]
    pub fn score<F: Facts>(
        &self,
        facts: &mut F,
        length: u32,
        added: &mut Vec<Added>,
    ) -> Result<f64, F::Error> {
        if !self.search.is_met(facts, added)? {
            return Ok(0.0);
        }
        added.sort_by_key(|&(slot, ..)| slot);
        added.dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.2 += later.2).is_some());
        Ok(added.iter().fold(0.0, |sum, &added| sum + self.share(added, length)))
    }

    #[inline]
    fn share(&self, (slot, counts, weight): Added, length: u32) -> f64 {
        self.best(counts, length.max(1)).1 * self.scorer.idf(2 * slot as usize) * weight
    }

    /// The score of a text.
    #[inline]
    pub fn score_text(&self, doc: &str, reading: &mut Reading) -> f64 {
        reading.read(&self.search, &self.search.analyzer, doc);
        let (length, mut added) = (reading.length, std::mem::take(&mut reading.added));
        let Ok(score) = self.score(&mut reading.facts(&self.search), length, &mut added);
        reading.added = added;
        score
    }

    /// Gives `row` what each word that is not excluded adds to the score of `doc`, the largest first.
    /// Its term is the form that scored: as the document writes it, unless it is the one typed.
    pub fn explain(&self, doc: &str, mut row: impl FnMut(Share)) {
        let (search, reading) = (&*self.search, &mut Reading::default());
        self.score_text(doc, reading);
        let (length, mut rows) = (reading.length, Vec::new());
        let uses = search.uses(|field| Some(reading.fields.contains(&field)));
        for (slot, at) in
            search.slots.iter().zip(0..).filter(|&(_, at)| uses[at as usize] > Use::Excluded)
        {
            let Ok(counts) = reading.facts(search).counts(at);
            let (is_typed, tf) = self.best(counts, length.max(1));
            let written = reading.findings.count_others(slot).1.filter(|_| !is_typed);
            let typed = || slot.term.clone().or(slot.spelling.clone()).unwrap_or_default();
            let term =
                written.map_or_else(typed, |span| words_of(&search.analyzer, doc, span.words()));
            let score = reading
                .added
                .iter()
                .find(|it| it.0 == at)
                .map_or(0.0, |&it| self.share(it, length));
            rows.push((score, term, at as usize, counts[usize::from(!is_typed)], tf));
        }
        rows.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        for (score, term, slot, count, tf) in rows {
            let (df, docs) = (self.frequencies.doc_freqs[slot], self.frequencies.totals.docs);
            row(Share {
                term: term.as_bytes(),
                count,
                length,
                tf,
                df,
                docs,
                idf: self.scorer.idf(2 * slot),
                score,
            });
        }
    }
}

/// The spellings of a document's words from one position to another.
fn words_of(analyzer: &Analyzer, doc: &str, [first, last]: [u32; 2]) -> String {
    let mut words = Vec::new();
    analyzer.read(doc, |read| match read {
        Read::Word(word, place) if word.parts == 1 && (first..=last).contains(&place.position) => {
            words.push(word.spelling.to_vec())
        }
        _ => {}
    });
    readable(&words.join(&b' ')).into_owned()
}

impl Footprint for Weighed {
    #[inline]
    fn bytes(&self) -> usize {
        self.frequencies.doc_freqs.bytes() + self.scorer.bytes()
    }
}
