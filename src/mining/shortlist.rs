//! The best few terms of a model, without those that only echo a longer one.

use super::grammar::{ends_in_negation, is_particles};
use crate::analysis::Analyzer;
use crate::interrupt;
use crate::model::Entry;
use crate::terms::{Term, TermTable};

/// A term is left out when a listed phrase that holds it is in this many tenths of its documents.
const COVERED_TENTHS: u128 = 7;

#[derive(Default)]
struct Part {
    /// The highest df of a listed phrase that holds it.
    cover: u64,
    /// Its place in the list.
    listed: Option<usize>,
}

/// The first `top` of `ranked` that no other one on the list covers. Only n-grams cover anything.
/// Thai particles, and a phrase that ends in a negation, are left out too.
pub fn shortlist<'a, T>(
    analyzer: Option<&Analyzer>,
    ranked: impl Iterator<Item = (Entry<'a>, T)>,
    top: usize,
) -> Vec<(Entry<'a>, T)> {
    let ranked = ranked.filter(|(entry, _)| {
        let label = String::from_utf8_lossy(entry.label());
        !analyzer.is_some_and(|analyzer| {
            is_particles(analyzer, &label) || ends_in_negation(analyzer, &label)
        })
    });
    let Some(analyzer) = analyzer.filter(|analyzer| analyzer.ngrams() > 1) else {
        return ranked.take(top).collect();
    };
    let covers =
        |phrase: u64, part: u64| 10 * u128::from(phrase) >= COVERED_TENTHS * u128::from(part);
    let mut parts = TermTable::<Part>::default();
    let mut list: Vec<Option<(Entry, T)>> = Vec::new();
    let mut length = 0;
    for (step, (entry, figures)) in ranked.enumerate() {
        interrupt::check_every(step);
        if covers(parts.entry(Term::new(entry.term)).cover, entry.df) {
            continue;
        }
        // Only the analyzer knows which of the spaces in a term lie between its words.
        analyzer.terms(&String::from_utf8_lossy(entry.label()), |term| {
            if *term != *entry.term {
                let part = parts.entry(term);
                part.cover = part.cover.max(entry.df);
                let dropped = part
                    .listed
                    .and_then(|at| list[at].take_if(|(part, _)| covers(entry.df, part.df)));
                length -= usize::from(dropped.is_some());
            }
        });
        // Only now, since a phrase can make room for itself on a full list.
        if length == top {
            break;
        }
        parts.entry(Term::new(entry.term)).listed = Some(list.len());
        list.push(Some((entry, figures)));
        length += 1;
    }
    list.into_iter().flatten().collect()
}

/// `items`, best first and ties in their given order. Sorts only as far as it is read.
pub fn best_first<T>(items: &[T], score: impl Fn(&T) -> f64) -> impl Iterator<Item = &T> {
    // Scores are not negative, so their bits are in their order.
    let keys =
        items.iter().enumerate().map(|(at, item)| (score(item).to_bits(), std::cmp::Reverse(at)));
    let mut heap: std::collections::BinaryHeap<_> = keys.collect();
    std::iter::from_fn(move || heap.pop()).enumerate().map(|(step, (_, at))| {
        interrupt::check_every(step);
        &items[at.0]
    })
}
