//! Words as people write them: what analysis revision 2 brought.

use itertools::Itertools;
use proptest::prelude::*;

use super::canonical::unaccent;
use super::tests::terms;
use super::*;

/// Each case is an analyzer, a text and its terms.
fn assert_terms(cases: &[(&str, &str, &str)]) {
    let wrong = cases.iter().filter_map(|&(spec, text, expected)| {
        let found = terms(spec, text);
        (found != expected).then(|| format!("{spec}, {text:?}: {found}, not {expected}"))
    });
    let wrong = wrong.collect_vec();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn words_end_where_a_reader_ends_them() {
    assert_terms(&[
        (
            "standard",
            "customer_invoice_total _urgent_ #summer_sale é_א",
            "customer|invoice|total|urgent|summer|sale|é|א",
        ),
        (
            "standard",
            "the baker's oven, don't, it's, O'Brien's",
            "the|baker|oven|don't|it's|o'brien",
        ),
        (
            "standard",
            "l'avion L’Hôtel dell'anno aujourd'hui c'mon",
            "avion|hôtel|anno|aujourd'hui|c'mon",
        ),
        ("french", "c'est l'avion qu'il n'a pas", "avion|n|pas"),
        ("german", "Müller's l'avion", "mull|avion"),
        ("standard", "USB를 S24는 iPhoneов 5μm", "usb|를|s24|는|iphone|ов|5μm"),
        ("standard", "C++, c# or C. a+b x#y C++11", "c++|c#|or|c|a|b|x|y|c++|11"),
        ("standard", "hot🔥🔥 👍🏽 ❤️ 🇹🇭🇻🇳 🤦‍♀️ © ™", "hot|🔥|🔥|👍|❤|🇹🇭|🇻🇳|🤦"),
        (
            r#"{"words":["McDonald's","l'oréal","a_b"]}"#,
            "McDonald's L'Oréal a_b",
            "mcdonald's|l'oréal|a_b",
        ),
    ]);
}

#[test]
fn numbers_have_one_spelling() {
    assert_terms(&[
        ("standard", "ปี ๒๕๖๗ ۲۵۰ ١٢٬٠٠٠ ९९ 𝟗", "ปี|2567|250|12000|99|9"),
        ("standard", "12,000 $1,234,567.50 1,00,000 12,000yen", "12000|1234567.50|100000|12000yen"),
        ("standard", "1,2,3 0,500 1234,567 3.142 12,00", "1,2,3|0,500|1234,567|3.142|12,00"),
        ("vietnamese", "12.000đ 1.250.000,5 v1.200 2.5", "12000đ|1250000,5|v1.200|2.5"),
        (
            r#"{"numbers":false,"words":["747"]}"#,
            "3 mugs 1,000 ½ 2.5 750ml 747 🔥",
            "mugs|750ml|747|🔥",
        ),
    ]);
}

#[test]
fn look_alikes_are_one_letter() {
    for (spec, one, other) in [
        ("standard", "کتاب ایران", "كتاب ايران"),
        ("arabic", "کتـــابی", "كتابي"),
        ("persian", "کتاب ریخت", "كتاب می\u{200c}ریخت"),
        ("persian+unaccent", "ریخت", "می\u{200c}ریخت"),
        ("standard", "דו\"ח ג'ירפה", "דו״ח ג׳ירפה"),
        ("vietnamese", "điện thoại, đẹp", "Ðiện thoại, ðẹp"),
        ("hindi+unaccent", "जरूर", "ज़रूर"),
        ("german", "Tasche für Laptop", "Tasche fuer Laptop"),
    ] {
        assert_eq!(terms(spec, one), terms(spec, other), "{spec}");
    }
    assert_terms(&[("standard", "Noé Zoé hoà khoẻ maður", "noé|zoé|hòa|khỏe|maður")]);
}

#[test]
fn an_ngram_or_a_word_bridges_no_blank_line() {
    assert_terms(&[
        (r#"{"ngrams":2}"#, "a\r\nb \r\n \r\nc's d", "a|b|a b|c|d|c d"),
        (r#"{"preset":"vietnamese","ngrams":2}"#, "y\ntế\n\ny \n\n tế", "y tế|y|tế"),
        (r#"{"preset":"html","ngrams":2}"#, "<li>a <i>b</i><li>c", "a|b|a b|c"),
    ]);
}

#[test]
fn thai_and_vietnamese_words_are_whole() {
    assert_terms(&[
        ("thai", "เจ้าหน้าที่โรงพยาบาลตรวจสอบน้ำท่วม", "เจ้าหน้าที่|โรงพยาบาล|ตรวจสอบ|น้ำท่วม"),
        ("thai", "ผิดหวังกับสติกเกอร์กันน้ำ", "ผิดหวัง|สติกเกอร์|กันน้ำ"),
        ("thai", "ส่งมันฝรั่งและของเล่นตามที่อยู่", "ส่ง|มันฝรั่ง|ของเล่น|ที่อยู่"),
        ("vietnamese", "Mặt nạ nha đam thẩm thấu nhanh", "mặt nạ|nha đam|thẩm thấu|nhanh"),
        ("vietnamese", "nước tẩy trang có dung tích lớn", "nước|tẩy trang|dung tích|lớn"),
        (
            "vietnamese",
            "cửa hàng hóa chất của Nguyễn Văn Minh",
            "cửa hàng|hóa chất|nguyễn văn minh",
        ),
        (r#"{"preset":"vietnamese","lowercase":false}"#, "Hà Nội", "Hà Nội"),
        (r#"{"preset":"vietnamese","words":["thoại xịn"]}"#, "điện thoại xịn", "điện|thoại xịn"),
        (
            r#"{"preset":"vietnamese","more_stopwords":["cửa","hàng mới"]}"#,
            "cửa hàng mới, cửa, hàng mới",
            "cửa hàng|mới",
        ),
    ]);
}

#[test]
fn a_negation_stays_and_keeps_what_it_negates() {
    assert_terms(&[
        ("vietnamese", "không kích ứng, không vừa", "không|kích ứng|không|vừa"),
        ("vietnamese", "có pin mà không có sạc, chưa được", "pin|không|có|sạc|chưa|được"),
        ("vietnamese", "hàng không đẹp, không trung thực", "hàng|không|đẹp|không|trung thực"),
        ("vietnamese", "không khí, hàng không", "không khí|hàng không"),
        ("thai", "เป็นสีที่ไม่เป็นคราบ ไม่ดี ไม่พอ", "สี|ไม่|เป็น|คราบ|ไม่|ดี|ไม่|พอ"),
    ]);
}

#[test]
fn no_entry_of_a_stop_list_gives_a_term() {
    for language in languages::stemmers().map(|(name, _)| name).chain(["thai", "vietnamese"]) {
        let analyzer = Analyzer::parse(language).unwrap();
        for word in stopwords(language).into_iter().flatten() {
            analyzer.terms(word, |_| panic!("{language}: {word}"));
        }
    }
}

#[test]
fn html_gives_the_terms_of_what_a_reader_sees() {
    assert_terms(&[
        ("html", r#"<p class="x>y">caf&eacute;</p>"#, "café"),
        (
            "html",
            "<!DOCTYPE html><?xml v?>a<br>b<td>c</td>d<!-- <p>e -->, k<B>ett</B>le",
            "a|b|c|d|kettle",
        ),
        ("html", "a<SCRIPT>if (x<y) z('</p>')</script >b<style>p{}</style>c<script/>d", "a|b|c|d"),
        ("html", "R&D &amp; &#xE9;t&#233;&nbsp;x &bogus; &lt;b&gt;", "r|d|été|x|bogus|b"),
        ("html", "1 < 2 <3 <i>a</i> x<y and caf&eacute;", "1|2|3|a|x|y|and|café"),
        ("html", "a <!-- never closed", "a|never|closed"),
        ("html", "a <p title=\"open>b", "a|p|title|open|b"),
        ("vietnamese+html", "<b>điện</b>\n  thoại", "điện thoại"),
    ]);
}

#[test]
fn social_gives_plain_words() {
    assert_terms(&[
        (
            "social",
            "see https://t.co/Ab_1?x=2 www.shop.io, bit.ly/x ana@shop.example @ana.lee_1 ok",
            "see|ok",
        ),
        ("social", "it broke.Me too 5@3 and/or", "it|broke|me|too|5|3|and|or"),
        ("thai+social", "@shopสวย http://a.b/cสวย", "สวย|สวย"),
        ("english+social", "#Summer_Sales#fun #1 c#", "#summer_sales|summer|sale|#fun|fun|1|c#"),
        ("thai+social", "#กินข้าวเย็นนี้", &format!("#กินข้าวเย็นนี้|{}", terms("thai", "กินข้าวเย็นนี้"))),
        (
            "social",
            "sooo goooood looove godddd coool www viii 1000",
            "so|good|love|god|cool|www|viii|1000",
        ),
        ("social", "thx u, plsss u-turn даааа", "thanks|you|please|u|turn|да"),
        (
            "vietnamese+social",
            "ko đẹppppp, đt ngonn quáaa, app 50 k",
            "không|đẹp|điện thoại|ngon|app|50|k",
        ),
        ("vietnamese+social", "k đc, bảo hànhhh", "không|được|bảo hành"),
        ("thai+social", "ม่ายยยอาหร่อยเรย", "ไม่|อร่อย|เลย"),
        (r#"{"preset":"social","words":["thx","zzzip"]}"#, "thx zzzip", "thx|zzzip"),
    ]);
}

#[test]
fn replace_maps_a_word_before_anything_else_is_done_to_it() {
    let english =
        r#"{"preset":"english","replace":{"TV":"televisions","e-mail":"email","a":"b","b":"c"}}"#;
    let others = r#"{"preset":"thai+vietnamese","replace":{"dế":"điện thoại","มือถือ":"โทรศัพท์","xe hơi":"ô tô"}}"#;
    assert_terms(&[
        (english, "tv TV's e-mail a b", "televis|televis|email|b|c"),
        (others, "dế, xe hơi ซื้อมือถือใหม่", "điện thoại|ô tô|ซื้อ|โทรศัพท์|ใหม่"),
        (r#"{"preset":"unaccent","replace":{"café":"thé"}}"#, "cafe café", "the|the"),
    ]);
}

#[test]
fn languages_add_up() {
    assert_terms(&[
        ("thai+english", "the batteries ของโรงพยาบาล", "batteri|โรงพยาบาล"),
        ("english+russian", "the cats и кошки", "cat|кошк"),
        ("english+vietnamese", "cây và máy bay, the cables", "cây|máy bay|cabl"),
        ("portuguese+english", "no", "no"),
    ]);
}

#[test]
fn equal_analyzers_are_equal_however_they_are_spelt() {
    let spec = |text| Analyzer::parse(text).unwrap().spec().to_owned();
    for (one, other) in [
        (
            "thai+english+social",
            r#"{"preset":"English + standard + THAI","social":true,"revision":2}"#,
        ),
        ("russian+english", "english+russian+english+lowercase"),
        (
            r#"{"preset":"english+html","html":false,"more_stopwords":["the"],"replace":{}}"#,
            "english",
        ),
        (r#"{"more_stopwords":["b"],"stopwords":["a"]}"#, r#"{"stopwords":["a","b"]}"#),
    ] {
        assert_eq!(spec(one), spec(other));
    }
    assert_ne!(spec("english+french"), spec("french+english"));
}

#[test]
fn a_spec_of_the_first_revision_is_stored_as_its_release_stored_it() {
    for stored in
        ["english", r#"{"preset":"thai","ngrams":2}"#, r#"{"preset":"standard","stem":"french"}"#]
    {
        let full = spec::from_stored(FIRST_REVISION, stored);
        assert_eq!(Analyzer::parse(&full).unwrap().spec(), full);
        assert_eq!(spec::to_stored(&full), (FIRST_REVISION, stored.into()));
    }
}

#[test]
fn places_lead_back_through_markup_and_respelling() {
    let text = "<p>Ko&nbsp;<b>đẹppp</b> 12,000 caf&eacute; đt</p>";
    let mut found = Vec::new();
    Analyzer::parse("vietnamese+html+social+unaccent").unwrap().tokens(text, |token| {
        found.push((&text[token.place], String::from_utf8(token.spelling.to_vec()).unwrap()));
    });
    let (places, spellings): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    assert_eq!(spellings, ["không", "đẹp", "12000", "café", "điện thoại"]);
    assert_eq!(places, ["Ko", "đẹppp</b>", "12,000", "caf&eacute;", "đt"]);
}

proptest! {
    #![proptest_config(crate::testing::seeded(30))]

    #[test]
    fn under_unaccent_accents_change_no_term(
        texts in prop::collection::vec(
            "((không|kích|ứng|của|cửa|hàng|đã|da|rất|có|thể|đc|đẹppp|quáaa|très|l'été|sûr|à|für|Ðiện|thoại|#)[ ,]?){0,12}",
            30,
        )
    ) {
        for spec in ["vietnamese+unaccent+social", "french+unaccent", "german+vietnamese+unaccent"] {
            let analyzer = Analyzer::parse(spec).unwrap();
            let terms = |text: &str| {
                let mut terms = Vec::new();
                analyzer.terms(text, |term| terms.push(String::from_utf8(term.to_vec()).unwrap()));
                terms
            };
            for text in &texts {
                prop_assert_eq!(terms(text), terms(&unaccent(text)), "{} {}", spec, text);
            }
        }
    }
}
