//! A query whose scores are divided by a norm: `tfidf` under such a weighting, or `tfidf_similarity`.

use super::{Cosine, Direction, Prepared, Query};
use crate::analysis::{Analyzer, Document};
use crate::error::Result;
use crate::model::Statistics;
use crate::scoring::{Weigher, Weighting};

/// What a document's score is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// The sum of its weights for the query's terms.
    Sum,
    Cosine,
}

impl Measure {
    /// The weighting whose norm divides the score. A cosine is the same under any, and divides by L2.
    pub fn dividing(self, weighting: Weighting) -> Weighting {
        if self == Self::Cosine { weighting.with_l2_norm() } else { weighting }
    }
}

/// It scores with a [`Prepared`] that was made with it, and each use must pass the same model.
pub struct Normed {
    pub direction: Direction,
    cosine: Option<(Cosine, Weigher)>,
}

impl Normed {
    /// Under [`Measure::Sum`] the weighting must have a norm.
    pub fn new(
        (analyzer, text): (&Analyzer, &str),
        model: &impl Statistics,
        weighting: Weighting,
        measure: Measure,
    ) -> Result<(Self, Prepared)> {
        let query = Query::analyze(analyzer, text);
        let frequencies = model.frequencies(&query.keys())?;
        let prepared = Prepared::new(query, measure.dividing(weighting), frequencies);
        if measure == Measure::Sum {
            let direction = Direction::new(&prepared, |at| prepared.query.repeats(at).into());
            return Ok((Self { direction, cosine: None }, prepared));
        }
        let (mut weigher, terms) = (Weigher::new(weighting), prepared.query.keys());
        let cosine = Cosine::new(&mut weigher, model, Document::Text(analyzer, text))?;
        let direction = Direction::new(&prepared, |at| cosine.share_of(terms[at]));
        Ok((Self { direction, cosine: Some((cosine, weigher)) }, prepared))
    }

    pub fn score(
        &mut self,
        prepared: &mut Prepared,
        model: &impl Statistics,
        doc: Document,
    ) -> Result<f64> {
        match &mut self.cosine {
            Some((cosine, weigher)) => cosine.with(weigher, model, doc),
            None => prepared.score(model, doc),
        }
    }
}
