//! A document's highest-scoring terms.

use super::links::Links;
use super::readable;
use crate::analysis::{Analyzer, Document, fields};
use crate::budget::Footprint;
use crate::error::Result;
use crate::least::keep_least;
use crate::model::{Found, Statistics};
use crate::scoring::{Weigher, Weight, Weighting};
use crate::terms::TermTable;
use crate::varint;

/// Remembers what it has looked up, so each use must pass the same model.
pub struct Keywords {
    weigher: Weigher,
    keys: Vec<u128>,
    /// The labels looked up so far, and by feature where each starts in them, plus 1.
    labels: Vec<u8>,
    label_starts: Vec<u32>,
}

impl Keywords {
    pub fn new(weighting: Weighting) -> Self {
        Self {
            weigher: Weigher::unordered(weighting),
            keys: Vec::new(),
            labels: Vec::new(),
            label_starts: Vec::new(),
        }
    }

    /// Gives the term, label and score of the `top` terms of `doc` that score above 0, best first.
    pub fn find(
        &mut self,
        model: &impl Statistics,
        analyzer: &Analyzer,
        doc: &str,
        top: usize,
        mut row: impl FnMut(&[u8], &[u8], f64),
    ) -> Result<()> {
        let weigher = &mut self.weigher;
        weigher.weigh(model, Document::Text(analyzer, doc))?;
        let allowed = terms_outside_links(analyzer, doc);
        let best = rank(weigher, top, allowed.as_ref(), &mut self.keys);

        if !analyzer.stems() && analyzer.ngrams() == 1 {
            for keyword in best {
                let term = weigher.term(&keyword);
                row(&term, readable(&term).as_bytes(), keyword.weight);
            }
            return Ok(());
        }
        if let Some(terms) = model.term_count().filter(|_| self.label_starts.is_empty()) {
            // Zeroed pages cost nothing until they are touched.
            self.label_starts = vec![0; terms as usize + 1];
        }
        let label_of =
            |term: &[u8]| model.with_entry(term, |_, entry| readable(entry.label()).into_owned());
        let mut as_written = None;
        for (step, keyword) in best.enumerate() {
            crate::interrupt::check_every(step);
            let term = weigher.term(&keyword);
            if keyword.feature == 0 {
                let spellings = as_written.get_or_insert_with(|| first_spellings(analyzer, doc));
                let spelling = spellings.get(term).map_or(&*term, |spelling| spelling);
                row(&term, readable(spelling).as_bytes(), keyword.weight);
                continue;
            }
            let Some(start) = self.label_starts.get_mut(keyword.feature as usize) else {
                row(&term, label_of(&term)?.unwrap_or_default().as_bytes(), keyword.weight);
                continue;
            };
            if *start == 0 {
                let label = label_of(&term)?.unwrap_or_default();
                *start = self.labels.len() as u32 + 1;
                varint::put(&mut self.labels, label.len() as u64);
                self.labels.extend(label.bytes());
            }
            let label = varint::take_bytes(&mut &self.labels[*start as usize - 1..]);
            row(&term, label.unwrap_or_default(), keyword.weight);
        }
        Ok(())
    }
}

/// The `top` terms that weigh more than 0, best first, each with its weight after the norm. With
/// `allowed`, only those are candidates.
fn rank<'a>(
    weigher: &'a Weigher,
    top: usize,
    allowed: Option<&TermTable<()>>,
    keys: &'a mut Vec<u128>,
) -> impl Iterator<Item = Weight> {
    let (weights, norm) = (weigher.weights(), weigher.norm());
    // Integers sort without branches: the score, falling; the feature, which is in byte order; the place.
    keys.clear();
    keys.extend((0u32..).zip(weights).filter(|(_, term)| term.weight > 0.0).map(|(at, term)| {
        u128::from(!(term.weight / norm).to_bits()) << 64
            | u128::from(term.feature) << 32
            | u128::from(at)
    }));
    let term = |key: &u128| &weights[*key as u32 as usize];
    if let Some(allowed) = allowed {
        keys.retain(|key| allowed.get(weigher.term(term(key))).is_some());
    }
    if weights.iter().any(|term| matches!(term.feature, 0 | Found::UNNUMBERED)) {
        keep_least(keys, top, |key| (key >> 64, weigher.term(term(key)).bytes()));
    } else {
        keep_least(keys, top, |&key| key);
    }
    keys.iter().map(move |key| Weight { weight: f64::from_bits(!(key >> 64) as u64), ..*term(key) })
}

/// The terms that `doc` has other than as pieces of links, if it has any link.
fn terms_outside_links(analyzer: &Analyzer, doc: &str) -> Option<TermTable<()>> {
    let texts = || fields::texts(doc).map(|(text, _)| analyzer.visible(text));
    texts().find(|(_, text)| !Links::of(text).is_empty())?;
    let mut terms = TermTable::default();
    for (analyzer, text) in texts() {
        let links = Links::of(&text);
        analyzer.tokens(&text, |token| {
            if !links.touch(&token.place) {
                terms.entry(token.term);
            }
        });
    }
    Some(terms)
}

/// How `doc` first spells each of its terms: the label of a term that the model has never seen.
fn first_spellings(analyzer: &Analyzer, doc: &str) -> TermTable<Box<[u8]>> {
    let mut spellings = TermTable::default();
    analyzer.spelled_terms(doc, |term, spelling| {
        spellings.intern(term, || spelling.bytes().into());
    });
    spellings
}

impl Footprint for Keywords {
    #[inline]
    fn bytes(&self) -> usize {
        self.weigher.bytes() + self.keys.bytes() + self.labels.bytes() + self.label_starts.bytes()
    }
}
