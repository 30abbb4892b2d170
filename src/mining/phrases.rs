//! Collocations: the n-grams of a model whose words belong together.
//!
//! An n-gram's cohesion is the normalised pointwise mutual information of its two parts, at its weakest
//! joint: 0 if they meet by chance, 1 if they are never apart. Cohesion alone would list rarities and
//! count alone "of the", so the score is cohesion² × ln(1 + count).

use std::borrow::Cow;

use super::grammar::{Grammar, Role};
use super::readable;
use super::shortlist::{best_first, shortlist};
use crate::analysis::Analyzer;
use crate::error::{Error, Result};
use crate::interrupt;
use crate::model::{Entry, Model};
use crate::terms::{Term, TermTable};

pub struct Phrase<'a> {
    /// Its commonest spelling.
    pub text: Cow<'a, str>,
    pub count: u64,
    pub score: f64,
}

/// The `top` phrases of those that occur at least `min_count` times. `analyzer` is the model's.
pub fn phrases<'a>(
    model: &Model<'a>,
    analyzer: Option<&Analyzer>,
    top: usize,
    min_count: u64,
) -> Result<Vec<Phrase<'a>>> {
    if model.totals().docs == 0 {
        return Ok(Vec::new());
    }
    let analyzer = analyzer.filter(|analyzer| analyzer.ngrams() > 1).ok_or(Error::NoNgrams)?;
    let mut corpus = Corpus { analyzer, counts: TermTable::default(), words: 0.0 };
    // A phrase's parts occur at least as often as it does.
    let mut frequent = Vec::new();
    for entry in model.entries() {
        let is_word = !entry.term.contains(&b' ');
        corpus.words += if is_word { entry.count as f64 } else { 0.0 };
        if entry.count >= min_count {
            *corpus.counts.entry(Term::new(entry.term)) = entry.count;
            frequent.extend((!is_word).then_some((entry, 0.0)));
        }
    }
    let mut step = 0;
    frequent.retain_mut(|(entry, score)| {
        step += 1;
        interrupt::check_every(step);
        *score = corpus.cohesion(entry).unwrap_or(0.0).powi(2) * (entry.count as f64).ln_1p();
        *score > 0.0
    });
    let ranked = best_first(&frequent, |(_, score)| *score).copied();
    let rows = shortlist(Some(analyzer), ranked, top).into_iter();
    Ok(rows
        .map(|(entry, score)| Phrase { text: readable(entry.label()), count: entry.count, score })
        .collect())
}

struct Corpus<'a> {
    analyzer: &'a Analyzer,
    counts: TermTable<u64>,
    /// Its length in words.
    words: f64,
}

impl Corpus<'_> {
    /// From 0 to 1. None for one word, and for a phrase with a function word at either end.
    fn cohesion(&self, phrase: &Entry) -> Option<f64> {
        let text = str::from_utf8(phrase.label()).ok()?;
        let grammar = Grammar::of(self.analyzer, text);
        // The counts of its first and of its last words, from one word up to the whole.
        let (mut openings, mut endings, mut is_fit) = (Vec::new(), Vec::new(), true);
        self.analyzer.tokens(text, |token| {
            let (opens, ends) = (token.place.start == 0, token.place.end == text.len());
            let count = self.counts.get(token.term).copied();
            openings.extend(opens.then_some(count));
            endings.extend(ends.then_some(count));
            is_fit &= !((opens || ends)
                && token.words == 1
                && grammar.role(token.spelling) == Some(Role::Stop));
        });
        openings.pop();
        endings.pop();
        if !is_fit || openings.len() != endings.len() || !text.contains(char::is_alphabetic) {
            return None;
        }
        let together = phrase.count as f64;
        // At least twice its count, so that the divisor below is positive.
        let words = self.words.max(2.0 * together);
        let joints = openings.iter().zip(endings.iter().rev()).map(|(&left, &right)| {
            // Pruning may have removed a part.
            let Some((left, right)) = left.zip(right) else {
                return 0.0;
            };
            (together * words / (left as f64 * right as f64)).ln() / (words / together).ln()
        });
        joints.reduce(f64::min).map(|cohesion| cohesion.clamp(0.0, 1.0))
    }
}
