//! The join against comparing every pair of vectors.

use allocator_api2::alloc::Global;
use proptest::prelude::*;

use super::*;
use crate::analysis::{Analyzer, Document};
use crate::model::{Counter, Model};
use crate::scoring::{Product, Vector, Vocabulary, Weigher, Weighting};

type Docs = Vec<Option<String>>;

/// Few words of skewed frequencies, so that there are copies, ties and long lists; and some rare ones.
fn docs() -> impl Strategy<Value = Docs> {
    let word = prop_oneof![4 => 0..3u32, 4 => 0..25u32, 1 => 0..2000u32];
    let doc = prop::collection::vec(word, 0..9)
        .prop_map(|words| words.iter().map(|word| format!("w{word} ")).collect::<String>());
    prop::collection::vec(prop::option::weighted(0.95, doc), 0..250)
}

fn weighting() -> impl Strategy<Value = Weighting> {
    let names =
        vec!["sublinear", "classic", "bm25", r#"{"tf": "binary", "idf": "none", "norm": "l1"}"#];
    prop::sample::select(names).prop_map(|name| Weighting::parse(name).unwrap())
}

fn corpus(docs: &Docs) -> Corpus {
    let (analyzer, mut corpus) = (Analyzer::parse("standard").unwrap(), Corpus::default());
    docs.iter().for_each(|doc| corpus.add(&analyzer, doc.as_deref()).unwrap());
    corpus
}

/// The cosine of every pair, by way of a model and its vectors.
fn cosines(docs: &Docs, weighting: Weighting) -> Vec<Vec<f64>> {
    let (analyzer, mut counter) = (Analyzer::parse("standard").unwrap(), Counter::new(Global));
    counter.expect(Some(&analyzer)).unwrap();
    docs.iter().flatten().for_each(|doc| counter.add(Document::Text(&analyzer, doc)));
    let model = counter.finish(Global).unwrap();
    let (model, mut weigher) = (Model::open(&model).unwrap(), Weigher::new(weighting));
    let vocabulary = Vocabulary::of(&model);
    let vectorize = |doc: &Option<String>| {
        weigher.weigh(&model, Document::Text(&analyzer, doc.as_deref().unwrap_or(""))).unwrap();
        weigher.vector(vocabulary, &mut Vec::new()).bytes().to_vec()
    };
    let vectors: Vec<_> = docs.iter().map(vectorize).collect();
    let vectors = || vectors.iter().map(|bytes| Vector::open(bytes).unwrap());
    vectors().map(|a| vectors().map(|b| Product::of(a, b).unwrap().cosine()).collect()).collect()
}

/// Mostly a cosine that some pair has, so that the last bit decides.
fn threshold_among(cosines: &[Vec<f64>], pick: prop::sample::Index) -> f64 {
    let mut choices: Vec<_> = cosines.iter().flatten().copied().chain([0.0, 1.0]).collect();
    choices.sort_unstable_by(f64::total_cmp);
    choices.dedup();
    *pick.get(&choices)
}

proptest! {
    #![proptest_config(crate::testing::seeded(48))]

    #[test]
    fn groups_are_those_that_every_pair_gives(
        docs in docs(), weighting in weighting(), pick: prop::sample::Index,
    ) {
        let cosines = cosines(&docs, weighting);
        for threshold in [threshold_among(&cosines, pick), 0.0, 0.8, 1.0] {
            let (mut expected, mut groups) = (vec![None; docs.len()], 0);
            for first in (0..docs.len()).filter(|&row| docs[row].is_some()) {
                groups += u32::from(expected[first].is_none());
                let mut reached = vec![first];
                while let Some(a) = reached.pop() {
                    if expected[a].is_none() && docs[a].is_some() {
                        expected[a] = Some(groups);
                        let is_linked = |&b: &usize| cosines[a][b] >= threshold || docs[a] == docs[b];
                        reached.extend((0..docs.len()).filter(is_linked));
                    }
                }
            }
            prop_assert_eq!(duplicates(corpus(&docs), weighting, Threshold(threshold)), expected);
        }
    }

    #[test]
    fn neighbors_are_those_that_every_pair_gives(
        docs in docs(), weighting in weighting(), top in 0..12usize, pick: prop::sample::Index,
    ) {
        let cosines = cosines(&docs, weighting);
        for (top, threshold) in [(top, 0.0), (usize::MAX, threshold_among(&cosines, pick)), (top, 0.5)] {
            let neighbors = Neighbors::new(corpus(&docs), weighting, top, Threshold(threshold));
            for (row, cosines) in cosines.iter().enumerate() {
                let counts = |&other: &usize| other != row && cosines[other] > 0.0 && cosines[other] >= threshold;
                let mut expected: Vec<_> = (0..docs.len()).filter(counts).collect();
                expected.sort_by(|&a, &b| cosines[b].total_cmp(&cosines[a]));
                let expected: Vec<_> = expected.into_iter().take(top).map(|row| row as u32).collect();
                prop_assert_eq!(neighbors.of(row), expected);
            }
        }
    }
}
