//! A query under a norm, as a vector. A document scores its product with the document's own vector,
//! which is at most 1 long. So some of the terms add at most the length of their part of the query.

use super::Prepared;

/// Far more than rounding can change a score, as a share of it.
const SLACK: f64 = 1e-6;

#[derive(Clone)]
struct Component {
    term: Vec<u8>,
    idf: f64,
    size: f64,
}

/// The terms that add to a score, the largest first.
#[derive(Clone)]
pub struct Direction(Vec<Component>);

impl Direction {
    /// `size` is given each term's place in the query, whose weighting has a norm.
    pub fn new(prepared: &Prepared, size: impl Fn(usize) -> f64) -> Self {
        let component = |(at, term): (usize, &[u8])| Component {
            term: term.to_vec(),
            idf: prepared.scorer.idf(at),
            size: size(at),
        };
        let mut components: Vec<_> =
            prepared.query.keys().into_iter().enumerate().map(component).collect();
        components.retain(|component| component.idf > 0.0);
        components.sort_by(|a, b| b.size.total_cmp(&a.size));
        Self(components)
    }

    /// No score is higher, rounding aside.
    pub fn length(&self) -> f64 {
        self.0.iter().map(|component| component.size * component.size).sum::<f64>().sqrt()
    }

    /// What each term adds for each unit of tf, before the division by the document's norm.
    pub fn weights(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|component| component.size * component.idf)
    }

    /// The first terms, of which a document needs one to score `least`, and above 0.
    pub fn needed_for(&self, least: f64) -> Vec<&[u8]> {
        let mut squares = 0.0;
        let falls_short = |component: &&Component| {
            squares += component.size * component.size;
            squares.sqrt() * (1.0 + SLACK) < least
        };
        let spare = self.0.iter().rev().take_while(falls_short).count();
        self.0[..self.0.len() - spare].iter().map(|component| &component.term[..]).collect()
    }
}
