use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use proptest::prelude::*;

use super::*;

fn words(run: &str) -> Vec<&str> {
    let script = run.chars().find_map(script).expect("a run has a letter");
    let mut words = Vec::new();
    Segmenter::default().split(script, ThaiWords::Short, run, |word| words.push(&run[word]));
    words
}

/// Each example is its own answer, with a space at every cut.
fn assert_cuts(examples: &[&str]) {
    for example in examples {
        assert_eq!(words(&example.replace(' ', "")).join(" "), *example);
    }
}

#[test]
fn letters_and_marks_have_a_script_and_digits_and_punctuation_do_not() {
    let scripts = [
        ("กำ\u{E49}ๆ", Some(Script::Thai)),
        ("ກ\u{EC9}", Some(Script::Lao)),
        ("ក\u{17D2}", Some(Script::Khmer)),
        ("က\u{103A}", Some(Script::Burmese)),
        ("猫々〇がカー𠮷", Some(Script::Han)),
        ("a1é๑฿๏໑១។၁။。・、한\u{301}\u{FE0F}😀", None),
    ];
    for (text, expected) in scripts {
        for c in text.chars() {
            assert_eq!(script(c), expected, "{c}");
        }
    }
}

#[test]
fn each_script_is_cut_into_its_words() {
    assert_cuts(&[
        "ฉัน กิน ข้าว",
        "ฉัน อ่าน ข่าว",
        "เสื้อ สี ขาว",
        "ພາສາ ລາວ ງ່າຍ",
        "ខ្ញុំ ចង់ ទិញ សៀវភៅ",
        "မြန်မာ စာ",
        "电池 很好",
        "猫 が 好き です",
    ]);
}

#[test]
fn the_whole_run_decides_where_the_longest_first_word_would_mislead() {
    assert_cuts(&["ไป หา มเหสี", "ระบบ บริหาร แบบ บ้าน", "研究 生命 的 起源"]);
}

#[test]
fn compounds_give_the_words_that_people_search_for() {
    assert_cuts(&["北京 大学", "デジタル カメラ", "ต่าง ๆ", "กรุงเทพ ฯ"]);
}

#[test]
fn an_unknown_word_in_kana_stays_whole_and_unknown_han_characters_stand_alone() {
    assert_cuts(&["クバネティス を 使う", "𠮷 𠀋"]);
}

#[test]
fn a_stretched_word_is_the_plain_word() {
    assert_eq!(words("อร่อยมากกกกค่าาาา"), ["อร่อย", "มาก", "ค่า"]);
    assert_eq!(words("แพงงงจริงงงงงฉันงง"), ["แพง", "จริง", "ฉัน", "งง"]);
    assert_eq!(words("ดีๆๆๆ"), ["ดี", "ๆ"]);
}

#[test]
fn a_stray_mark_joins_the_letter_before_it_or_is_left_out() {
    assert_eq!(words("\u{E49}ข้าว"), ["ข้าว"]);
    assert_eq!(words("猫\u{E0100}"), ["猫\u{E0100}"]);
    assert!(words("\u{E49}\u{E31}").is_empty());
}

#[test]
fn the_longest_run_is_cut_to_its_end() {
    assert_eq!(words(&"กินข้าว".repeat(3000)), ["กิน", "ข้าว"].repeat(3000));
}

fn is_mark(c: char) -> bool {
    GeneralCategoryGroup::Mark.contains(CodePointMapData::<GeneralCategory>::new().get(c))
}

proptest! {
    #![proptest_config(crate::testing::seeded(2000))]

    #[test]
    fn words_are_in_order_start_at_clusters_and_lose_only_repeats(
        run in "[ก-ฮ][ก-ฺเ-๎\u{301}]{0,40}|[ກງຄ][ກງຄດນມລະ-ູເ-ໄ່-໌]{0,40}|[ក-អ][ក-ឳា-្]{0,40}\
                |[က-အ][က-ဿ]{0,40}|[一-丿][一-丿あ-んア-ンー々𠮷\u{3099}]{0,40}"
    ) {
        let script = run.chars().find_map(script).unwrap();
        let mut ranges = Vec::new();
        Segmenter::default().split(script, ThaiWords::Whole, &run, |word| ranges.push(word));

        let only_repeats = |from: usize, to: usize| {
            run[from..to].chars().all(|c| run[..from].ends_with(c))
        };
        let leading = ['เ', 'ເ', '\u{17D2}', '\u{1039}'];
        let mut end = 0;
        for word in ranges {
            prop_assert!(end <= word.start && word.start < word.end);
            prop_assert!(only_repeats(end, word.start));
            prop_assert!(!run[word.start..].starts_with(is_mark));
            prop_assert!(!run[..word.start].ends_with(leading));
            end = word.end;
        }
        prop_assert!(only_repeats(end, run.len()));
    }
}
