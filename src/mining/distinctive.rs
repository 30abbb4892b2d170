//! The terms that set one corpus apart from another.
//!
//! Each term is tested by the log-likelihood ratio G² of a 2 × 2 table: its df and all the other terms'
//! df, on either side. Taking a side's size as its sum of df cancels differences in document length.

use std::borrow::Cow;

use super::readable;
use super::shortlist::{best_first, shortlist};
use crate::analysis::Analyzer;
use crate::error::Result;
use crate::model::{Entry, Model, Statistics, aligned};

pub struct Distinctive<'a> {
    pub term: &'a [u8],
    pub label: Cow<'a, str>,
    pub doc_freq: u64,
    pub background_doc_freq: u64,
    /// How many times as common it is in the group.
    pub lift: f64,
    /// G².
    pub score: f64,
    /// The chance of so high a score, were the term as common on both sides.
    pub p_value: f64,
}

/// Finding one term costs about as much as passing this many.
const SEARCH_COST: usize = 64;

/// What a group is set apart from.
pub enum Background<'a, S> {
    /// It is walked beside the group, unless the group is so small that searching it is quicker.
    Whole(Model<'a>),
    Searched(&'a S),
}

/// The `top` terms that are commoner in `group` than in `background`, which has the same analyzer.
/// `sizes` are their [`Statistics::postings`].
pub fn distinctive<'a>(
    (group, background): (&Model<'a>, Background<'a, impl Statistics>),
    sizes: [f64; 2],
    analyzer: Option<&Analyzer>,
    top: usize,
    min_df: u64,
) -> Result<Vec<Distinctive<'a>>> {
    let mut candidates = Vec::new();
    let mut compare = |entry: Entry<'a>, other: u64| {
        let counts = [entry.df as f64, other as f64];
        if entry.df >= min_df && counts[0] * sizes[1] > counts[1] * sizes[0] {
            candidates.push((entry, (other, log_likelihood(counts, sizes))));
        }
    };
    match background {
        Background::Whole(whole) if group.vocabulary() >= whole.vocabulary() / SEARCH_COST => {
            for pair in aligned(group, &whole) {
                let (entry, other) = pair.or(Entry::ABSENT, Entry::ABSENT);
                compare(entry, other.df);
            }
        }
        background => {
            let entries: Vec<_> = group.entries().filter(|entry| entry.df >= min_df).collect();
            let terms: Vec<_> = entries.iter().map(|entry| entry.term).collect();
            let found = match background {
                Background::Whole(whole) => whole.find_all(&terms)?,
                Background::Searched(source) => source.find_all(&terms)?,
            };
            entries.into_iter().zip(found).for_each(|(entry, other)| compare(entry, other.df));
        }
    }
    let ranked = best_first(&candidates, |(_, (_, score))| *score).copied();
    let rows =
        shortlist(analyzer, ranked, top).into_iter().map(|(entry, (other, score))| Distinctive {
            term: entry.term,
            label: readable(entry.label()),
            doc_freq: entry.df,
            background_doc_freq: other,
            lift: ((entry.df as f64 + 0.5) / sizes[0]) / ((other as f64 + 0.5) / sizes[1]),
            score,
            // The upper tail of χ² with one degree of freedom.
            p_value: libm::erfc((score / 2.0).sqrt()),
        });
    Ok(rows.collect())
}

/// G² for `counts` out of `sizes`.
fn log_likelihood(counts: [f64; 2], sizes: [f64; 2]) -> f64 {
    let whole = sizes[0] + sizes[1];
    let row = |cells: [f64; 2]| {
        let share = (cells[0] + cells[1]) / whole;
        let cell = |side: usize| match cells[side] {
            0.0 => 0.0,
            seen => seen * (seen / (share * sizes[side])).ln(),
        };
        cell(0) + cell(1)
    };
    let sum = row(counts) + row([sizes[0] - counts[0], sizes[1] - counts[1]]);
    // Rounding can take a sum near 0 below it.
    if sum > 0.0 { 2.0 * sum } else { 0.0 }
}
