//! A document's highest-scoring terms.

use super::{keep_top, readable};
use crate::analysis::{Analyzer, Document};
use crate::error::Result;
use crate::scoring::{Lookup, Weigher, Weight, Weighting};
use crate::terms::TermTable;

/// The labels looked up so far are forgotten past this many, about 50 MB.
const REMEMBERED_LABELS: usize = 500_000;

/// Remembers what it has looked up, so each use must pass the same model.
pub struct Keywords {
    weigher: Weigher,
    best: Vec<Weight>,
    labels: TermTable<Box<[u8]>>,
}

impl Keywords {
    pub fn new(weighting: Weighting) -> Self {
        Self {
            weigher: Weigher::new(weighting),
            best: Vec::new(),
            labels: TermTable::default(),
        }
    }

    /// Gives the term, label and score of the `top` terms of `doc` that score above 0, best first.
    /// `label_of` gives the label of one of the model's terms.
    pub fn find(
        &mut self,
        model: &impl Lookup,
        label_of: impl Fn(&[u8]) -> Result<Vec<u8>>,
        analyzer: &Analyzer,
        doc: &str,
        top: usize,
        mut row: impl FnMut(&[u8], &[u8], f64),
    ) -> Result<()> {
        let weigher = &mut self.weigher;
        weigher.weigh(model, Document::Text(analyzer, doc))?;
        let norm = weigher.norm();
        let scored = weigher.weights().iter().filter(|term| term.weight > 0.0);
        self.best.clear();
        self.best.extend(scored.map(|&term| Weight {
            weight: term.weight / norm,
            ..term
        }));
        keep_top(&mut self.best, top, |a, b| {
            // Features are numbered in byte order.
            b.weight
                .total_cmp(&a.weight)
                .then_with(|| match a.feature.min(b.feature) {
                    0 => weigher.term(a).cmp(&weigher.term(b)),
                    _ => a.feature.cmp(&b.feature),
                })
        });

        if !analyzer.stems() && analyzer.ngrams() == 1 {
            for keyword in &self.best {
                let term = weigher.term(keyword);
                row(&term, &term, keyword.weight);
            }
            return Ok(());
        }
        if self.labels.len() > REMEMBERED_LABELS {
            self.labels.clear();
        }
        let mut as_written = None;
        for (step, keyword) in self.best.iter().enumerate() {
            crate::interrupt::check_every(step);
            let term = weigher.term(keyword);
            if keyword.feature == 0 {
                let spellings = as_written.get_or_insert_with(|| first_spellings(analyzer, doc));
                let spelling = spellings.get(term).map_or(&*term, |spelling| spelling);
                row(&term, readable(spelling).as_bytes(), keyword.weight);
                continue;
            }
            let id = match self.labels.id(term) {
                Some(id) => id,
                None => {
                    let label = label_of(&term)?;
                    self.labels
                        .intern(term, || readable(&label).as_bytes().into())
                }
            };
            row(&term, self.labels.value(id), keyword.weight);
        }
        Ok(())
    }
}

/// How `doc` first spells each of its terms: the label of a term that the model has never seen.
fn first_spellings(analyzer: &Analyzer, doc: &str) -> TermTable<Box<[u8]>> {
    let mut spellings = TermTable::default();
    analyzer.spelled_terms(doc, |term, spelling| {
        spellings.intern(term, || spelling.bytes().into());
    });
    spellings
}
