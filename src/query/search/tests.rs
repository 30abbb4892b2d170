use std::rc::Rc;

use allocator_api2::alloc::Global;
use proptest::prelude::*;

use super::typos::Near;
use super::*;
use crate::analysis::Document;
use crate::model::{Counter, Model, Statistics};
use crate::query::Prepared;

/// The fewest errors, by trying every way to mend the first letters.
fn errors(a: &[u8], b: &[u8], most: usize) -> Option<usize> {
    let after = |skip_a: usize, skip_b: usize, cost: usize| {
        Some(cost + errors(a.get(skip_a..)?, b.get(skip_b..)?, most.checked_sub(cost)?)?)
    };
    if a.is_empty() && b.is_empty() {
        return Some(0);
    }
    let is_swap = a.len() > 1 && b.len() > 1 && (a[0], a[1]) == (b[1], b[0]);
    let ways = [after(1, 1, usize::from(a.first() != b.first())), after(1, 0, 1), after(0, 1, 1)];
    ways.into_iter().chain(is_swap.then(|| after(2, 2, 1))).flatten().min()
}

const TEXT: &str =
    "((the|of|red|Kettles?|wi|fi|750|ml|café|điện|thoại|không|có|ประเทศ|ไทย|ไม่|ได้)[ ,.]? ?){0,14}";

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn a_walk_finds_just_the_words_within_so_many_errors(
        word in "[abc]{1,7}", most in 1_usize..3, words in prop::collection::btree_set("[abcd]{1,8}", 0..150),
    ) {
        let (near, mut next, mut found) = (Near::new(&word, most).unwrap(), Vec::new(), Vec::new());
        for other in &words {
            prop_assert_eq!(near.errors_in(other), errors(word.as_bytes(), other.as_bytes(), most));
            if other.as_bytes() >= &next[..] {
                match near.look_at(other, &mut next) {
                    Ok(is_near) => found.extend(is_near.then_some(other)),
                    Err(()) if next.is_empty() => break,
                    Err(()) => {}
                }
            }
        }
        prop_assert_eq!(found, words.iter().filter(|other| near.errors_in(other).is_some()).collect::<Vec<_>>());
    }

    #[test]
    fn bare_words_under_any_have_the_bits_of_plain_text(
        typed in TEXT, docs in prop::collection::vec(TEXT, 1..12),
        spec in prop::sample::select(&[
            "standard", "english", "thai+vietnamese", "sklearn_tokens", r#"{"preset": "vietnamese", "ngrams": 3}"#,
            r#"{"preset": "english", "ngrams": 2}"#, r#"{"preset": "english", "char_ngrams": 3}"#,
        ][..]),
        weighting in prop::sample::select(&["bm25", "classic"][..]),
    ) {
        let (analyzer, mut counter) = (Rc::new(Analyzer::parse(spec).unwrap()), Counter::new(Global));
        counter.expect(Some(&analyzer)).unwrap();
        docs.iter().for_each(|doc| counter.add(Document::Text(&analyzer, doc)));
        let (model, query) = (counter.finish(Global).unwrap(), Query::analyze(&analyzer, &typed));
        prop_assume!(!query.is_empty());
        let model = Model::open(&model).unwrap();
        let frequencies = model.frequencies(&query.keys()).unwrap();
        let mut plain = Prepared::new(query, Weighting::parse(weighting).unwrap(), frequencies);
        let (matching, weighting) = ("any".into(), weighting.into());
        let settings = SearchSettings { typed, matching, weighting, loose: false, ..SearchSettings::default() };
        let weighed = Weighed::new(Search::new(&settings, analyzer.clone()).unwrap().into(), &model).unwrap();
        for doc in &docs {
            let expected = plain.score_before_norm(Document::Text(&analyzer, doc));
            prop_assert_eq!(weighed.score_text(doc, &mut Reading::default()), expected);
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(4000))]

    #[test]
    fn no_typed_text_is_an_error(
        typed in r#"([-+"“”()*~^:.,0-9 ]|AND|OR|NOT| |red|title|é|ไท|大|\PC){0,24}"#, prefix: bool, typos: bool,
    ) {
        thread_local!(static ENGLISH: Rc<Analyzer> = Analyzer::parse("english").unwrap().into());
        let analyzer = ENGLISH.with(Rc::clone);
        let settings = SearchSettings { typed, prefix, typos, ..SearchSettings::default() };
        let search = Search::new(&SearchSettings::parse(&settings.to_json()).unwrap(), analyzer.clone()).unwrap();
        let (mut counter, doc) = (Counter::new(Global), format!("red title {} tittle", settings.typed));
        counter.expect(Some(&analyzer)).unwrap();
        counter.add(Document::Text(&analyzer, &doc));
        let model = counter.finish(Global).unwrap();
        let model = Model::open(&model).unwrap();
        let score = Weighed::new(search.into(), &model).unwrap().score_text(&doc, &mut Reading::default());
        prop_assert!(score >= 0.0);
        prop_assert!(complete(&model, &analyzer, &settings.typed, 3).unwrap().len() <= 3);
        prop_assert!(suggest(&model, &analyzer, &settings.typed).is_ok());
    }
}
