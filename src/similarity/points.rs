//! The vectors of a corpus, each kept once.
//!
//! A term that only one row has is in no product, so it is left out once it has counted in its
//! vector's length. Texts that are then the same make one point: "order 1041 shipped" and "order 1042
//! shipped" have equal cosines with every other text, and would otherwise all tie with each other.

use std::ops::Range;

use super::corpus::Text;
use super::{Corpus, Numbering};
use crate::model::Totals;
use crate::scoring::{Weighting, cosine_from, idf};
use crate::{interrupt, prefetch};

struct Point {
    /// Its place in [`Points::features`] and [`Points::weights`].
    entries: Range<usize>,
    /// The sum of its squared weights, those that were left out included.
    squares: f64,
}

#[derive(Default)]
pub struct Points {
    /// The number of each row's text, unless that is NULL.
    pub rows: Vec<Option<u32>>,
    /// The point of each text.
    pub of_text: Vec<u32>,
    /// For each feature, the points that have it. Features count from 0 in the byte order of the terms.
    pub frequencies: Vec<u32>,
    points: Vec<Point>,
    /// Rising within each point, which is the order in which a product is added up.
    features: Vec<u32>,
    weights: Vec<f64>,
}

/// A term of a point.
pub struct RankedTerm {
    /// Its frequency, above its feature.
    rank: u64,
    pub weight: f64,
}

impl RankedTerm {
    pub fn feature(&self) -> u32 {
        self.rank as u32
    }
}

/// What is known of a term, by its place in byte order.
struct Term {
    idf: f64,
    /// `None` if it is in no product.
    feature: Option<u32>,
}

/// Each text with the place of its terms.
fn spans(texts: &[Text]) -> impl Iterator<Item = (&Text, Range<usize>)> {
    texts.iter().scan(0, |start, text| {
        interrupt::check();
        Some((text, std::mem::replace(start, text.end)..text.end))
    })
}

impl Points {
    pub fn new(corpus: Corpus, weighting: Weighting) -> Self {
        let Corpus { rows, texts, mut counts, terms, .. } = { corpus };
        let mut places = vec![0; terms.len()];
        (0..).zip(terms.sorted_ids()).for_each(|(place, id)| places[id as usize] = place);
        drop(terms);

        let (mut totals, mut doc_freqs) = (Totals::default(), vec![0u32; places.len()]);
        for (text, span) in spans(&texts) {
            totals.docs += u64::from(text.copies);
            totals.length += u64::from(text.copies) * u64::from(text.length);
            for (term, _) in &mut counts[span.clone()] {
                *term = places[*term as usize];
                doc_freqs[*term as usize] += text.copies;
            }
            counts[span].sort_unstable_by_key(|&(term, _)| term);
        }

        let mut points = Self { rows, ..Self::default() };
        let describe = |df: u32| {
            let idf = idf(weighting, totals, df.into());
            let is_shared = df > 1 && idf > 0.0;
            let feature = is_shared.then_some(points.frequencies.len() as u32);
            points.frequencies.extend(is_shared.then_some(0));
            Term { idf, feature }
        };
        let terms: Vec<_> = doc_freqs.into_iter().map(describe).collect();

        points.features.reserve_exact(counts.len());
        points.weights.reserve_exact(counts.len());
        let (mut numbering, mut weights, mut key) = (Numbering::default(), Vec::new(), Vec::new());
        for (text, span) in spans(&texts) {
            weights.clear();
            weights.extend(counts[span].iter().map(|&(term, count)| {
                let Term { idf, feature } = terms[term as usize];
                (feature, weighting.tf(count, text.length, totals.mean_length()) * idf)
            }));
            let norm = weighting.norm(weights.iter().map(|&(_, weight)| weight));
            let entries = weights.iter().map(|&(feature, weight)| (feature, weight / norm));
            points.add(entries, &mut numbering, &mut key);
        }
        points
    }

    /// Gives the next text its point, which is new unless an earlier text has the same.
    fn add(
        &mut self,
        entries: impl Iterator<Item = (Option<u32>, f64)>,
        numbering: &mut Numbering,
        key: &mut Vec<u8>,
    ) {
        let (start, mut squares) = (self.features.len(), 0.0);
        key.clear();
        for (feature, weight) in entries {
            squares += weight * weight;
            if let Some(feature) = feature {
                self.features.push(feature);
                self.weights.push(weight);
                key.extend_from_slice(&feature.to_le_bytes());
                key.extend_from_slice(&weight.to_le_bytes());
            }
        }
        key.extend_from_slice(&f64::to_le_bytes(squares));
        let (point, is_new) = numbering.number(key);
        self.of_text.push(point);
        if is_new {
            self.features[start..]
                .iter()
                .for_each(|&feature| self.frequencies[feature as usize] += 1);
            self.points.push(Point { entries: start..self.features.len(), squares });
        } else {
            self.features.truncate(start);
            self.weights.truncate(start);
        }
    }

    pub fn count(&self) -> usize {
        self.points.len()
    }

    /// The point of a row, unless its text is NULL.
    pub fn of_row(&self, row: usize) -> Option<u32> {
        self.rows[row].map(|text| self.of_text[text as usize])
    }

    #[inline]
    pub fn squares(&self, point: u32) -> f64 {
        self.points[point as usize].squares
    }

    /// `(feature, weight)`, by rising feature.
    #[inline]
    pub fn entries(&self, point: u32) -> impl ExactSizeIterator<Item = (u32, f64)> {
        let entries = self.points[point as usize].entries.clone();
        self.features[entries.clone()].iter().copied().zip(self.weights[entries].iter().copied())
    }

    /// Writes a point's terms over `out`. All points put their terms in the same order.
    pub fn commonest_first(&self, point: u32, out: &mut Vec<RankedTerm>) {
        out.clear();
        out.extend(self.entries(point).map(|(feature, weight)| {
            let rank = u64::from(self.frequencies[feature as usize]) << 32 | u64::from(feature);
            RankedTerm { rank, weight }
        }));
        out.sort_unstable_by_key(|term| std::cmp::Reverse(term.rank));
    }

    /// Starts loading the first of a point's entries.
    #[inline]
    pub fn prefetch(&self, point: u32) {
        let start = self.points[point as usize].entries.start;
        [0, 16]
            .iter()
            .for_each(|at| prefetch::line(self.features.as_ptr().wrapping_add(start + at)));
        [0, 8, 16]
            .iter()
            .for_each(|at| prefetch::line(self.weights.as_ptr().wrapping_add(start + at)));
    }

    /// The cosine of two rows that both have this point.
    pub fn inner_cosine(&self, point: u32) -> f64 {
        let dot = self.entries(point).fold(0.0, |dot, (_, weight)| dot + weight * weight);
        cosine_from(dot, [self.squares(point); 2])
    }
}
