//! The cosine of one text with many, under a model that need not number its terms.
//!
//! It has the bits of the cosine of their vectors: the same weights are added up, in the same order.

use crate::analysis::Document;
use crate::budget::Footprint;
use crate::error::Result;
use crate::model::Statistics;
use crate::scoring::{Weigher, cosine_from};
use crate::terms::{Term, TermTable};

pub struct Cosine {
    weights: TermTable<f64>,
    squares: f64,
}

/// The entries of the vector of the document that has been weighed.
#[inline]
fn entries(weigher: &Weigher) -> impl Iterator<Item = (Term<'_>, f64)> {
    let (norm, seen) = (weigher.norm(), weigher.weights().iter().filter(|term| term.feature != 0));
    seen.map(move |term| (weigher.term(term), term.weight / norm))
}

impl Cosine {
    pub fn new(weigher: &mut Weigher, model: &impl Statistics, text: Document) -> Result<Self> {
        weigher.weigh(model, text)?;
        let (mut weights, mut squares) = (TermTable::default(), 0.0);
        for (term, weight) in entries(weigher) {
            *weights.entry(term) = weight;
            squares += weight * weight;
        }
        Ok(Self { weights, squares })
    }

    /// The weighting and the model are those that it was made with.
    #[inline]
    pub fn with(
        &self,
        weigher: &mut Weigher,
        model: &impl Statistics,
        doc: Document,
    ) -> Result<f64> {
        weigher.weigh(model, doc)?;
        let (dot, squares) = entries(weigher).fold((0.0, 0.0), |(dot, squares), (term, weight)| {
            (dot + weight * self.weights.get(term).unwrap_or(&0.0), squares + weight * weight)
        });
        Ok(cosine_from(dot, [self.squares, squares]))
    }

    /// A term's weight in the text's vector, once that is made 1 long.
    pub fn share_of(&self, term: &[u8]) -> f64 {
        let weight = self.weights.get(term.into()).filter(|&&weight| weight > 0.0);
        weight.map_or(0.0, |weight| weight / self.squares.sqrt())
    }
}

impl Footprint for Cosine {
    #[inline]
    fn bytes(&self) -> usize {
        self.weights.memory()
    }
}
