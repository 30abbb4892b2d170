//! Weighs every term of a document against a model: for norms, vectors and keywords.

use super::scorer::idf;
use super::{Vector, Weighting};
use crate::analysis::Document;
use crate::budget::Footprint;
use crate::error::Result;
use crate::model::{Found, Model, Totals};
use crate::terms::{Queue, Term, TermTable};

/// What was learnt of the model is forgotten past this many terms, about 100 MB.
const REMEMBERED_TERMS: usize = 2_000_000;

/// A model, however it is stored.
pub trait Lookup {
    fn totals(&self) -> Totals;
    fn term_count(&self) -> u32;
    fn find(&self, term: &[u8]) -> Result<Option<Found>>;
}

impl Lookup for Model<'_> {
    fn totals(&self) -> Totals {
        Model::totals(self)
    }

    fn term_count(&self) -> u32 {
        Model::term_count(self) as u32
    }

    fn find(&self, term: &[u8]) -> Result<Option<Found>> {
        Model::find(self, term)
    }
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
    /// 0 if the model has never seen the term.
    pub feature: u32,
    pub count: u32,
    /// tf × idf, before the norm.
    pub weight: f64,
}

/// Remembers the terms it has looked up, so each use must pass the same model.
pub struct Weigher {
    weighting: Weighting,
    known: TermTable<Known>,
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
    pub fn weigh(&mut self, model: &impl Lookup, doc: Document) -> Result<()> {
        let known = &mut self.known;
        if std::mem::replace(&mut self.unfinished, true) || known.len() > REMEMBERED_TERMS {
            known.clear();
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
        for id in learnt..known.len() as u32 {
            crate::interrupt::check_every(id as usize);
            let found = model.find(&known.term(id))?;
            let entry = known.value_mut(id);
            entry.feature = found.map_or(0, |found| found.feature);
            entry.idf = idf(self.weighting, totals, found.map_or(0, |found| found.df));
        }
        if self.is_ordered {
            order
                .iter_mut()
                .for_each(|key| *key |= u64::from(known.value(*key as u32).feature) << 32);
            order.sort_unstable();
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

    /// The document's distinct terms: the unseen ones, and then the rest by feature.
    pub fn weights(&self) -> &[Weight] {
        &self.weights
    }

    pub fn term(&self, weight: &Weight) -> Term<'_> {
        self.known.term(weight.id)
    }

    /// The document's length in terms.
    pub fn length(&self) -> u32 {
        self.length
    }

    /// What the document's weights are to be divided by.
    pub fn norm(&self) -> f64 {
        self.weighting.norm(self.weights.iter().map(|term| term.weight))
    }

    /// Writes the document's vector to `out`.
    pub fn vector<'a>(&self, model: &impl Lookup, out: &'a mut Vec<u8>) -> Vector<'a> {
        let norm = self.norm();
        let seen = self.weights.iter().filter(|term| term.feature != 0);
        Vector::write(model.term_count(), seen.map(|term| (term.feature, term.weight / norm)), out)
    }
}

impl Footprint for Weigher {
    #[inline]
    fn bytes(&self) -> usize {
        self.known.memory() + self.order.bytes() + self.weights.bytes()
    }
}
