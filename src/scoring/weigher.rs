//! Weighs every term of a document against a model: for norms, vectors and keywords.

use super::{Vector, Vocabulary, Weighting};
use crate::analysis::Document;
use crate::budget::Footprint;
use crate::error::Result;
use crate::model::{Found, Statistics, Totals};
use crate::terms::{Queue, Term, TermTable};

/// What was learnt of the model is forgotten past this many terms, about 100 MB.
const REMEMBERED_TERMS: usize = 2_000_000;

/// A term's idf. One never seen (`df` 0) weighs nothing where the vocabulary is closed.
pub fn idf(weighting: Weighting, totals: Totals, df: u64) -> f64 {
    if df == 0 && (totals.pruned || weighting.has_norm()) {
        return 0.0;
    }
    weighting.idf(totals.docs, df)
}

#[derive(Default)]
struct Known {
    idf: f64,
    feature: u32,
    /// Its occurrences in the document at hand.
    count: u32,
}

/// One distinct term of a document.
#[derive(Clone, Copy)]
pub struct Weight {
    /// For [`Weigher::term`].
    pub id: u32,
    /// As in [`Found`].
    pub feature: u32,
    pub count: u32,
    /// tf × idf, before the norm.
    pub weight: f64,
}

/// Remembers the terms it has looked up, so each use must pass the same model.
pub struct Weigher {
    weighting: Weighting,
    known: TermTable<Known>,
    /// By the ids of `known`, whose entries are kept small.
    doc_freqs: Vec<u64>,
    queue: Queue<()>,
    /// The feature above the id, for each distinct term of the document.
    order: Vec<u64>,
    weights: Vec<Weight>,
    length: u32,
    is_ordered: bool,
    /// An error or a cancel left `known` half counted.
    unfinished: bool,
}

impl Weigher {
    pub fn new(weighting: Weighting) -> Self {
        let (known, queue, order, weights) = Default::default();
        Self {
            weighting,
            known,
            doc_freqs: Vec::new(),
            queue,
            order,
            weights,
            length: 0,
            is_ordered: true,
            unfinished: false,
        }
    }

    /// A quicker one whose weights come in any order, so it makes no vectors.
    pub fn unordered(weighting: Weighting) -> Self {
        // A norm is a sum, whose last bit depends on the order.
        Self { is_ordered: weighting.has_norm(), ..Self::new(weighting) }
    }

    pub fn weighting(&self) -> Weighting {
        self.weighting
    }

    /// Weighs `doc`, which the other methods then describe.
    pub fn weigh(&mut self, model: &impl Statistics, doc: Document) -> Result<()> {
        let known = &mut self.known;
        if std::mem::replace(&mut self.unfinished, true) || known.len() > REMEMBERED_TERMS {
            known.clear();
            self.doc_freqs.clear();
        }
        let (order, learnt, mut length) = (&mut self.order, known.len() as u32, 0u32);
        order.clear();
        let mut drain = |queue: &mut Queue<()>| {
            length = length.saturating_add(queue.len() as u32);
            queue.drain(
                known,
                |_| Known::default(),
                |id, entry, ()| {
                    if entry.count == 0 {
                        order.push(u64::from(id));
                    }
                    entry.count += 1;
                },
            );
        };
        let queue = &mut self.queue;
        queue.clear();
        doc.terms(
            #[inline(always)]
            |term| {
                queue.push(term, ());
                if queue.is_full() {
                    drain(queue);
                }
            },
        );
        drain(queue);
        let totals = model.totals();
        if known.len() as u32 > learnt {
            let new: Vec<_> =
                (learnt..known.len() as u32).map(|id| known.term(id).bytes()).collect();
            for (id, Found { feature, df }) in (learnt..).zip(model.find_all(&new)?) {
                let entry = known.value_mut(id);
                (entry.feature, entry.idf) = (feature, idf(self.weighting, totals, df));
                self.doc_freqs.push(df);
            }
        }
        if self.is_ordered && model.term_count().is_some() {
            order
                .iter_mut()
                .for_each(|key| *key |= u64::from(known.value(*key as u32).feature) << 32);
            order.sort_unstable();
        } else if self.is_ordered {
            order.sort_unstable_by_key(|&id| known.term(id as u32).bytes());
        }
        let mean_length = totals.mean_length();
        self.weights.clear();
        self.weights.extend(order.iter().map(|&key| {
            let entry = known.value_mut(key as u32);
            let count = std::mem::take(&mut entry.count);
            let weight = self.weighting.tf(count, length, mean_length) * entry.idf;
            Weight { id: key as u32, feature: entry.feature, count, weight }
        }));
        (self.unfinished, self.length) = (false, length);
        Ok(())
    }

    /// The document's distinct terms. Those that the model has seen are in byte order.
    pub fn weights(&self) -> &[Weight] {
        &self.weights
    }

    pub fn term(&self, weight: &Weight) -> Term<'_> {
        self.known.term(weight.id)
    }

    /// A term's df and its idf.
    pub fn rarity(&self, weight: &Weight) -> (u64, f64) {
        (self.doc_freqs[weight.id as usize], self.known.value(weight.id).idf)
    }

    /// The document's length in terms.
    pub fn length(&self) -> u32 {
        self.length
    }

    /// What the document's weights are to be divided by.
    pub fn norm(&self) -> f64 {
        self.weighting.norm(self.weights.iter().map(|term| term.weight))
    }

    /// Writes the document's vector to `out`. The model must number its terms.
    pub fn vector<'a>(&self, vocabulary: Vocabulary, out: &'a mut Vec<u8>) -> Vector<'a> {
        let norm = self.norm();
        let seen = self.weights.iter().filter(|term| term.feature != 0);
        Vector::write(vocabulary, seen.map(|term| (term.feature, term.weight / norm)), out)
    }
}

impl Footprint for Weigher {
    #[inline]
    fn bytes(&self) -> usize {
        self.known.memory() + self.doc_freqs.bytes() + self.order.bytes() + self.weights.bytes()
    }
}
