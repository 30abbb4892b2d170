use std::collections::{BTreeMap, BTreeSet};

use allocator_api2::alloc::Global;
use proptest::prelude::*;

use super::*;
use crate::analysis::{Analyzer, Document};

fn count(analyzer: &Analyzer, docs: &[String]) -> Vec<u8> {
    let mut counter = Counter::new(Global);
    counter.expect(Some(analyzer)).unwrap();
    docs.iter().for_each(|doc| counter.add(Document::Text(analyzer, doc)));
    counter.finish(Global).unwrap().to_vec()
}

fn corpus() -> impl Strategy<Value = (&'static str, Vec<String>)> {
    let specs = &["standard", "english", r#"{"preset":"english","ngrams":2}"#][..];
    let doc = "((run|runs|running|the|business|busy|[a-z]{1,3}|é{20}[ab])[ ,] ?){0,60}";
    (prop::sample::select(specs), prop::collection::vec(doc, 0..70))
}

fn json_of(bytes: &[u8]) -> String {
    let mut json = Vec::new();
    to_json(&Model::open(bytes).unwrap(), &mut json).unwrap();
    String::from_utf8(json).unwrap()
}

proptest! {
    #![proptest_config(crate::testing::seeded(40))]

    #[test]
    fn counts_equal_naive_counting((spec, docs) in corpus()) {
        let analyzer = Analyzer::parse(spec).unwrap();
        let mut naive = BTreeMap::<Vec<u8>, (BTreeSet<usize>, Vec<Vec<u8>>)>::new();
        for (number, doc) in docs.iter().enumerate() {
            analyzer.tokens(doc, |token| {
                let (docs, spellings) = naive.entry(token.term.to_vec()).or_default();
                docs.insert(number);
                spellings.push(token.spelling.to_vec());
            });
        }
        let bytes = count(&analyzer, &docs);
        let model = Model::open(&bytes).unwrap();
        prop_assert_eq!(model.vocabulary(), naive.len());
        prop_assert_eq!(model.totals().length, naive.values().map(|t| t.1.len() as u64).sum::<u64>());
        for ((feature, entry), (term, (docs, spellings))) in (1..).zip(model.entries()).zip(&naive) {
            let df = docs.len() as u64;
            let rarity = |s: &&Vec<u8>| (spellings.iter().filter(|other| other != s).count(), s.to_vec());
            let label = spellings.iter().collect::<BTreeSet<_>>().into_iter().min_by_key(rarity).unwrap();
            prop_assert_eq!((entry.term, entry.df, entry.count), (&term[..], df, spellings.len() as u64));
            prop_assert_eq!(entry.label(), &label[..]);
            prop_assert_eq!(model.find(term).unwrap(), Found { feature, df });
            prop_assert_eq!(model.find(&[term, &b"!"[..]].concat()).unwrap(), Found::default());
        }
    }

    #[test]
    fn merging_and_subtracting_equal_counting((spec, docs) in corpus(), size in 1..40usize) {
        let analyzer = Analyzer::parse(spec).unwrap();
        let whole = count(&analyzer, &docs);
        let mut merger = Counter::new(Global);
        for part in docs.chunks(size) {
            merger.add_model(&Model::open(&count(&analyzer, part)).unwrap()).unwrap();
        }
        prop_assert_eq!(&merger.finish(Global).unwrap()[..], &whole[..]);

        let (part, rest) = docs.split_at(size.min(docs.len()));
        let part = count(&analyzer, part);
        let left = subtract(&Model::open(&whole).unwrap(), &Model::open(&part).unwrap(), Global);
        prop_assert_eq!(&left.unwrap()[..], &count(&analyzer, rest)[..]);
    }

    #[test]
    fn damaged_models_are_refused_or_whole(
        (spec, docs) in corpus(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 40),
    ) {
        let bytes = count(&Analyzer::parse(spec).unwrap(), &docs[..docs.len().min(4)]);
        let json = json_of(&bytes);
        prop_assert_eq!(validate(&bytes, Global), Ok(()));
        prop_assert_eq!(&from_json(&json, Global).unwrap()[..], &bytes[..]);
        for (at, byte) in damage {
            prop_assert!(validate(&bytes[..at.index(bytes.len())], Global).is_err());
            // With the checksum mended, the structure has to speak for itself.
            let mut damaged = bytes.clone();
            *at.get_mut(&mut damaged) = byte;
            let sum = checksum(&damaged);
            damaged[..sum.len()].copy_from_slice(&sum);
            if validate(&damaged, Global).is_ok() {
                prop_assert_eq!(&from_json(&json_of(&damaged), Global).unwrap()[..], &damaged[..]);
            } else if let Ok(model) = Model::open(&damaged) {
                let _ = model.find(b"run");
            }
            let mut damaged = json.clone().into_bytes();
            *at.get_mut(&mut damaged) = b"0179\",:[]{}a-"[usize::from(byte) % 13];
            if let Ok(read) = from_json(&String::from_utf8_lossy(&damaged), Global) {
                prop_assert_eq!(validate(&read, Global), Ok(()));
            }
        }
    }
}

#[test]
fn a_large_vocabulary_counts_as_its_small_parts_do() {
    let doc =
        |n: usize| format!("the w{n}a running runs w{}as of {}{}", n / 2, "long".repeat(4), n % 9);
    // The last has a stop word and a spelling that only a large counter meets.
    let docs: Vec<_> = (0..30_001).map(doc).chain(["whom runs run".to_owned()]).collect();
    for spec in ["standard", "english", r#"{"preset":"english","ngrams":2}"#] {
        let (analyzer, mut merger) = (Analyzer::parse(spec).unwrap(), Counter::new(Global));
        for part in docs.chunks(1000) {
            merger.add_model(&Model::open(&count(&analyzer, part)).unwrap()).unwrap();
        }
        assert!(merger.finish(Global).unwrap()[..] == count(&analyzer, &docs));
    }
}

#[test]
fn pruning_keeps_the_most_occurrences_and_breaks_ties_by_term() {
    let docs = ["yam yam yam", "fig pear", "fig date"].map(String::from);
    let bytes = count(&Analyzer::parse("standard").unwrap(), &docs);
    let kept = |limits| {
        let pruned = prune(&Model::open(&bytes).unwrap(), &limits, Global).unwrap();
        Model::open(&pruned)
            .unwrap()
            .entries()
            .map(|entry| entry.term)
            .collect::<Vec<_>>()
            .join(&b' ')
    };
    assert_eq!(kept(Limits { max_terms: Some(3), ..Limits::default() }), b"date fig yam");
    assert_eq!(kept(Limits { min_df: Some(0.5), ..Limits::default() }), b"fig");
    assert_eq!(
        kept(Limits { min_df: Some(1.0), max_df: Some(0.5), max_terms: None }),
        b"date pear yam"
    );
}
