use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use proptest::prelude::*;

use super::*;
use crate::query::{Counts, Query};

/// The terms of `text`, with `|` between them.
pub(super) fn terms(spec: &str, text: &str) -> String {
    let mut terms = Vec::new();
    let analyzer = Analyzer::parse(spec).unwrap();
    analyzer.terms(text, |term| terms.push(String::from_utf8(term.to_vec()).unwrap()));
    terms.join("|")
}

#[test]
fn standard_gives_one_spelling_to_what_reads_the_same() {
    for (text, expected) in [
        ("İZMİR İzmir i\u{307}zmir LINK", "izmir|izmir|izmir|link"),
        ("ＡＢＣ１ ｶﾒﾗ ﬁne Straße ΟΔΟΣ οδος", "abc1|カメラ|fine|strasse|οδοσ|οδοσ"),
        ("don’t “go”\u{a0}so\u{ad}on\r\n\u{feff}Acme™", "don't|go|soon|acme"),
        ("đie\u{323}\u{302}n khoẻ KHOẺ hoà thuỷ", "điện|khỏe|khỏe|hòa|thủy"),
        ("quý hoàn giá Chloé", "quý|hoàn|giá|chloé"),
        ("เเมว น\u{e4d}\u{e49}า นำ\u{e49} ท\u{e48}\u{e35}\u{e48}", "แมว|น้ำ|น้ำ|ที่"),
        ("CO₂ 1\u{fe0f}\u{20e3}", "co2|1"),
        ("हिन्दी भाषा", "हिन्दी|भाषा"),
    ] {
        assert_eq!(terms("standard", text), expected);
    }
}

#[test]
fn standard_cuts_at_word_boundaries() {
    for (text, expected) in [
        ("ana.lee@shop.example/faq?id=7", "ana|lee|shop|example|faq|id|7"),
        ("v2.10.3 1,000 note:urgent U.S.A. u.s.army", "v2.10.3|1000|note|urgent|u.s.a|u.s|army"),
        ("ก.พ. ถึง มี.ค. 猫.犬", "ก.พ|ถึง|มี.ค|猫|犬"),
        ("C++ ___ _x_ l'été — ok😀go", "c++|x|été|ok|😀|go"),
        ("ฉันกินข้าวiPhone15猫が好きです", "ฉัน|กิน|ข้าว|iphone15|猫|が|好き|です"),
    ] {
        assert_eq!(terms("standard", text), expected);
    }
    assert_eq!(terms("standard", &"x".repeat(50_000)).len(), 255);
    assert_eq!(terms("standard", &"é".repeat(200)).len(), 254);
}

#[test]
fn presets_and_settings_do_what_they_say() {
    for (spec, text, expected) in [
        ("english", "The U.S. businesses aren't running", "u.s|busi|aren't|run"),
        (r#"{"preset":"turkish","stem":false}"#, "ILIK İz I\u{307}z", "ılık|iz|iz"),
        ("vietnamese", "Tôi sẽ tập\r\n trung vào Y  TẾ", "tập trung|y tế"),
        (
            r#"{"preset":"vietnamese","unaccent":true}"#,
            "Tôi, đã, đá, tối, y te",
            "toi|da|da|toi|y te",
        ),
        (
            r#"{"preset":"french","unaccent":true,"stem":false}"#,
            "sûr sur mais maïs",
            "sur|sur|mais|mais",
        ),
        (
            r#"{"preset":"english","words":["ada king","iPhones"]}"#,
            "Ada King’s iPhones's",
            "ada king|iphones",
        ),
        ("whitespace", "C++ is\u{a0}Fun!", "c++|is|fun!"),
        ("sklearn_tokens", "İZMİR D ข้าว ขาว a_", "zmi|าว|ขาว|a_"),
        (r#"{"unaccent":true}"#, "Điện thoại œuf ข้าว", "dien|thoai|oeuf|ข้าว"),
        (r#"{"lowercase":false}"#, "Éa HOÀ", "Éa|HÒA"),
        (
            r#"{"words":["C++","C#","new york","new york city"]}"#,
            "C++, C# C. New\nYork City; new, york",
            "c++|c#|c|new york city|new|york",
        ),
        (r#"{"preset":"english","words":["IT","Windows"]}"#, "it windows doors", "it|windows|door"),
        (r#"{"words":["กิน ข้าว","ขา"]}"#, "ฉันกินข้าวสีขาว", "ฉัน|กินข้าว|สี|ขาว"),
        (r#"{"ngrams":2,"stopwords":["of"]}"#, "a b, c of d e", "a|b|a b|c|d|e|d e"),
        (
            r#"{"preset":"sklearn_tokens","ngrams":2,"stopwords":["of"]}"#,
            "aa, of bb",
            "aa|bb|aa bb",
        ),
        (r#"{"char_ngrams":2}"#, "배터리 a", "배터|터리|a"),
        (r##"{"pattern":"#(\\w+)"}"##, "a #Tag, #two", "tag|two"),
    ] {
        assert_eq!(terms(spec, text), expected, "{spec}");
    }
}

#[test]
fn equal_settings_have_one_spec() {
    let spec = |text| Analyzer::parse(text).unwrap().spec().to_owned();
    assert_eq!(spec(r#"{"preset":"English","stem":"english","ngrams":1,"words":[]}"#), "english");
    assert_eq!(spec(r#"{"words":["b","a","b"]}"#), spec(r#"{ "words": ["a", "b"] }"#));
}

#[test]
fn a_long_document_gives_the_terms_of_its_parts() {
    let line = "Émile's U.S. ข้าวผัด 3.14\n";
    assert_eq!(
        terms("standard", &line.repeat(5000)),
        vec![terms("standard", line); 5000].join("|")
    );
}

#[test]
fn a_match_in_one_piece_of_a_long_document_has_the_whole_length() {
    let filler = "the kettles boil ".repeat(9000);
    let doc = format!("{filler} Mugs {filler} mugs {filler}");
    for (spec, length) in [("standard", 81_002), ("english", 54_002)] {
        let analyzer = Analyzer::parse(spec).unwrap();
        let (query, mut counts) = (Query::analyze(&analyzer, "mugs lid"), Counts::default());
        assert_eq!(query.count_matches(Document::Text(&analyzer, &doc), &mut counts), length);
        assert_eq!(counts.all(), [2, 0]);
    }
}

fn vietnamese_words() -> Vec<String> {
    let more = marks::entries(include_str!("../../build/vietnamese_words.txt"), REVISION).flat_map(
        |line| {
            let (first, rests) = line.text.split_once(": ").unwrap();
            rests.split(' ').map(move |rest| format!("{first} {}", rest.replace('_', " ")))
        },
    );
    lists::first_vietnamese_words().map(str::to_owned).chain(more).collect()
}

#[test]
fn the_vietnamese_list_is_folded_and_plain() {
    let analyzer = Analyzer::parse("standard").unwrap();
    for word in vietnamese_words() {
        let mut syllables = Vec::new();
        analyzer.terms(&word, |term| syllables.push(term.to_vec()));
        assert!(syllables.len() > 1 && syllables.join(&b' ') == word.as_bytes(), "{word}");
    }
}

const SPECS: [&str; 10] = [
    "thai+vietnamese+english+social+unaccent",
    "persian+social",
    r#"{"replace":{"a":"e y","กา":"o","e":"ệ"},"numbers":false,"ngrams":2,"unaccent":true}"#,
    "standard",
    "turkish",
    "vietnamese",
    "whitespace",
    r#"{"unaccent":true,"char_ngrams":2}"#,
    r#"{"preset":"english","ngrams":3,"words":["a+","ก า","e a"]}"#,
    r#"{"pattern":"[^ ]+"}"#,
];
const TEXT: &str = "([ aeouyhI+.'#@<>/&;_,01\n\u{300}\u{301}\u{302}\u{307}\u{323}ệàỷİﬁ\u{200b}\u{a0}กเาำ\u{e38}\u{e48}\u{e4d}한ガ]{1,6}|\\PC){0,12}";

proptest! {
    #![proptest_config(crate::testing::seeded(40))]

    #[test]
    fn normal_forms_give_the_same_terms(texts in prop::collection::vec(TEXT, 50)) {
        for analyzer in SPECS.map(|spec| Analyzer::parse(spec).unwrap()) {
            let terms = |text: &str| {
                let mut terms = Vec::new();
                analyzer.terms(text, |term| terms.push(String::from_utf8(term.to_vec()).unwrap()));
                terms
            };
            for text in &texts {
                let composed = ComposingNormalizer::new_nfc().normalize(text);
                let decomposed = DecomposingNormalizer::new_nfd().normalize(text);
                prop_assert_eq!(terms(&composed), terms(&decomposed), "{:?}", composed);
            }
        }
    }

    #[test]
    fn tokens_are_the_terms_and_lie_in_the_text(texts in prop::collection::vec(TEXT, 50)) {
        for spec in SPECS.into_iter().chain(["sklearn_tokens", "html+social", r#"{"preset":"vietnamese","unaccent":true,"revision":1}"#]) {
            let analyzer = Analyzer::parse(spec).unwrap();
            for text in &texts {
                let (mut terms, mut tokens) = (Vec::new(), Vec::new());
                analyzer.terms(text, |term| terms.push(term.to_vec()));
                analyzer.tokens(text, |token| {
                    assert!(text.get(token.place).is_some());
                    tokens.push(token.term.to_vec());
                });
                prop_assert_eq!(&terms, &tokens);

                let query = Query::analyze(&analyzer, &texts[0]);
                let mut counts = Vec::new();
                let length = query.count(Document::Text(&analyzer, text), &mut counts);
                let naive = query.terms().map(|q| terms.iter().filter(|t| **t == *q).count() as u32);
                prop_assert_eq!((length as usize, counts), (terms.len(), naive.collect()));
            }
        }
    }
}

#[test]
fn places_are_in_the_original_text() {
    let text = "ＡＢ  ﬁne\u{200b}ly\r\nkhoe\u{309} เเมวกิน İz";
    let mut found = Vec::new();
    Analyzer::parse("standard").unwrap().tokens(text, |token| found.push(&text[token.place]));
    assert_eq!(found, ["ＡＢ", "ﬁne\u{200b}ly", "khoe\u{309}", "เเมว", "กิน", "İz"]);
}

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn placing_words_in_stretches_finds_the_tokens_of_the_whole_text(
        doc in "(Teas|the|u.s|3.5|C\\+\\+|ada|king|½|e\u{301}|กินข้าว|y|tế|sức khỏe|猫が|không|có|ไม่|มี|12,000|#|@|l'|ko|<b>|t.co/|[ ,.'\n]| {1,90}){0,300}",
        spec in prop::sample::select(&[
            "standard", "english", "whitespace", "sklearn_tokens", "thai", "vietnamese+social", "english+html",
            r#"{"preset":"vietnamese","unaccent":true}"#,
            r#"{"words":["c++","ada king","the, the king"]}"#,
        ][..]),
    ) {
        let analyzer = Analyzer::parse(spec).unwrap();
        let (mut whole, mut placed) = (Vec::new(), Vec::new());
        analyzer.tokens(&doc, |token| whole.push((token.place, token.term.to_vec())));
        let (mut words, mut rest) = (Vec::new(), 0);
        while rest < doc.len() {
            rest = analyzer.placed_words(&doc, rest, words.len(), |found| match found {
                Placed::Word(place) => words.push(place),
                Placed::Term(word, term) => placed.push((words[word].clone(), term.to_vec())),
            });
        }
        prop_assert_eq!(placed, whole);
    }
}
