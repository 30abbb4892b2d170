use proptest::prelude::*;

use super::*;
use crate::analysis::Analyzer;
use crate::query::Query;
use crate::testing::seeded;

fn headline(analyzer: &Analyzer, query: &str, doc: &str, max_words: usize) -> String {
    let markup = Markup { start: "[", stop: "]", escape: false };
    let query = Query::analyze(analyzer, query);
    Headlines::default()
        .make(analyzer, super::Sought::Terms(&query), doc, max_words, &markup)
        .unwrap()
        .to_owned()
}

/// How many distinct letters of `query`, and how many in all, are among `words`.
fn coverage(query: &str, words: &[&str]) -> (usize, usize) {
    let count = |letter: char| words.iter().filter(|word| word.contains(letter)).count();
    (query.chars().filter(|&letter| count(letter) > 0).count(), query.chars().map(count).sum())
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_window_matches_better_than_the_headline(
        doc in "([a-z][.,]? ){1,200}",
        max_words in 1..12usize,
    ) {
        let headline = headline(&Analyzer::parse("standard").unwrap(), "a b c", &doc, max_words);
        let shown: Vec<&str> = headline.split(' ').collect();
        let words: Vec<&str> = doc.split_whitespace().collect();
        let best = words.windows(max_words.min(words.len())).map(|words| coverage("abc", words)).max();

        prop_assert!(shown.len() <= max_words);
        prop_assert_eq!(Some(coverage("abc", &shown)), best);
        prop_assert_eq!(headline.matches('[').count(), coverage("abc", &shown).1);
    }

    #[test]
    fn a_headline_is_a_part_of_the_document_however_folding_moves_its_words(
        doc in "(tea|Teas|ﬁ|½|İ|㍿|e\u{301}|\u{301}|\u{200B}|กิน|เเก|y tế|猫|[ .<\n]){0,20}",
        analyzer in prop::sample::select(
            &["standard", "english", "whitespace", "sklearn_tokens", r#"{"char_ngrams":2}"#][..]
        ),
        max_words in 1..6usize,
    ) {
        let headline = headline(&Analyzer::parse(analyzer).unwrap(), "tea 2 กิน fi 会社", &doc, max_words);
        prop_assert!(doc.contains(&headline.replace(['[', ']'], "")));
    }

    #[test]
    fn keeping_the_top_equals_sorting_everything(
        mut items in prop::collection::vec(0..50u8, 0..200),
        top in 0..60usize,
    ) {
        let mut sorted = items.clone();
        sorted.sort();
        sorted.truncate(top);
        crate::least::keep_least(&mut items, top, |&item| item);
        prop_assert_eq!(items, sorted);
    }
}
