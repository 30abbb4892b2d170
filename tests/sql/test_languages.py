"""What counts as a word, and that the same words match however they were typed."""

import unicodedata

import pytest


def tokens(db, text, analyzer="standard"):
    return db.value("SELECT tfidf_tokens(%s, %s)", text, analyzer)


def test_one_letter_words_are_kept(twins):
    assert tokens(twins.plain, "vitamin D plan B 5") == ["vitamin", "d", "plan", "b", "5"]
    assert tokens(twins.plain, "vitamin D plan B 5", "sklearn_tokens") == ["vitamin", "plan"]
    twins.load("vitamin D", "vitamin C", "zinc")
    assert twins.scores("tfidf('d', body)") == [0.549306, 0, 0]


def test_addresses_split_into_words_and_versions_do_not(db):
    for text, words in {
        "ana.lee@shop.example": "ana lee shop example",
        "https://docs.shop.example/faq?id=7": "https docs shop example faq id 7",
        "2.10.3 v2.10.3 invoice.pdf": "2.10.3 v2.10.3 invoice pdf",
        "broke.refund note:urgent": "broke refund note urgent",
    }.items():
        assert " ".join(tokens(db, text)) == words
    assert db.value("SELECT tfidf_contains('refund', 'It broke.Refund please')")


def test_the_users_own_words_keep_their_symbols(twins):
    assert tokens(twins.plain, ".NET net") == ["net", "net"]
    twins.load(".NET jobs", "net jobs", "C jobs")
    analyzer = "tfidf_analyzer('standard', words => ARRAY['.NET'])"
    twins.index("d", twins.plain.value(f"SELECT {analyzer}"))
    assert twins.scores("tfidf('.net', body)") == [0.202733, 0.202733, 0]
    assert twins.scores(f"tfidf('.net', body, analyzer => {analyzer})") == [0.549306, 0, 0]


def test_thai_marks_tell_words_apart(twins):
    twins.load("ฉันกินข้าว", "ฉันอ่านข่าว", "เสื้อสีขาว")
    assert twins.column("SELECT tfidf_tokens(body) FROM d ORDER BY id") == [
        ["ฉัน", "กิน", "ข้าว"],
        ["ฉัน", "อ่าน", "ข่าว"],
        ["เสื้อ", "สี", "ขาว"],
    ]
    assert twins.scores("tfidf('ข้าว', body)") == [0.366204, 0, 0]
    assert tokens(twins.plain, "ข้าว ข่าว ขาว", "sklearn_tokens") == ["าว", "าว", "ขาว"]


def test_composed_and_decomposed_vietnamese_are_one_and_accents_stay(twins):
    twins.load("điện thoại", unicodedata.normalize("NFD", "điện thoại"), "máy ảnh")
    assert twins.column("SELECT tfidf_tokens(body) FROM d WHERE id < 3") == [["điện", "thoại"]] * 2
    assert twins.scores("tfidf('điện', body)") == [0.202733, 0.202733, 0]
    assert twins.scores("tfidf('dien', body)") == [0, 0, 0]
    unaccented = "tfidf('dien', body, tfidf_analyzer('standard', unaccent => true))"
    assert twins.scores(unaccented) == [0.202733, 0.202733, 0]


def test_both_vietnamese_tone_placements_are_one(twins):
    twins.load("sức khỏe", "sức khoẻ", "khoe áo")
    assert twins.scores("tfidf('khỏe', body)") == [0.202733, 0.202733, 0]
    assert twins.scores("tfidf('khoẻ', body)") == [0.202733, 0.202733, 0]
    assert tokens(twins.plain, "quý hoàn giá") == ["quý", "hoàn", "giá"]


def test_a_vietnamese_word_of_two_syllables_is_the_keyword_of_its_sentence(twins):
    sentence = "Tôi sẽ tập trung vào y tế"
    twins.index("d", "vietnamese")
    twins.load(
        sentence,
        "Tôi sẽ đi học vào buổi sáng",
        "Chúng ta cần tập trung vào công việc",
        "Hôm nay tôi tập trung học bài",
        "Kinh tế năm nay sẽ phát triển",
    )
    others = set(tokens(twins.plain, sentence, "vietnamese")) - {"y tế"}
    assert "tập trung" in others
    best = twins.scores("tfidf('y tế', body, 'vietnamese')")
    assert best[1:] == [0, 0, 0, 0]
    assert all(twins.scores(f"tfidf('{word}', body, 'vietnamese')")[0] < best[0] for word in others)


@pytest.mark.parametrize("locale", ["", "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'tr'"])
def test_dotted_i_folds_the_same_in_any_database_locale(db, new_database, locale):
    if locale and not db.value(
        "SELECT count(*) FROM pg_collation WHERE collprovider = 'i' AND collname ~ '^tr'"
    ):
        pytest.skip("this server has no ICU")
    db = new_database(locale)
    db.run("CREATE EXTENSION IF NOT EXISTS tfidf")
    assert tokens(db, "İZMİR İzmir izmir LINK") == ["izmir", "izmir", "izmir", "link"]
    assert db.row("SELECT tfidf_contains('ılık', 'ILIK'), tfidf_contains('ılık', 'ILIK', 'turkish')") == (
        False,
        True,
    )
    assert tokens(db, "İZMİR izmir", "sklearn_tokens") == ["zmi", "izmir"]


def test_chinese_and_japanese_are_cut_into_words(twins):
    twins.load("电池很好。", "屏幕 很亮", "猫が好きです")
    assert twins.column("SELECT tfidf_tokens(body) FROM d ORDER BY id") == [
        ["电池", "很好"],
        ["屏幕", "很亮"],
        ["猫", "が", "好き", "です"],
    ]
    assert twins.scores("tfidf('电池', body)") == [0.549306, 0, 0]
    assert twins.scores("tfidf('猫', body)") == [0, 0, 0.274653]
    assert twins.plain.value("SELECT tfidf_contains('カメラ', 'ｶﾒﾗ')")


def test_character_ngrams_find_a_korean_word_before_its_particle(db):
    contains = (
        "SELECT tfidf_contains('배터리', '배터리가 좋다', tfidf_analyzer('standard', char_ngrams => %s))"
    )
    assert not db.value(contains, None)
    assert db.value(contains, 2)


def test_a_very_long_word_is_cut_at_a_character_and_still_matches(twins):
    assert tokens(twins.plain, "x" * 50000) == ["x" * 255]
    assert tokens(twins.plain, "é" * 200) == ["é" * 127]
    twins.load("x" * 50000 + " mug", "blue pot")
    assert twins.scores("tfidf('mug', body)") == [0.346574, 0]
    assert twins.scores("tfidf(repeat('x', 300), body)") == [0.346574, 0]


@pytest.mark.parametrize("analyzer", ["standard", "english", "thai", "vietnamese"])
def test_text_as_other_programs_save_it_gives_the_same_terms(db, analyzer):
    clean = "The café's fine office\ndoesn't open: sức khỏe, y tế, น้ำดื่ม 42"
    for variant in [
        clean.upper(),
        unicodedata.normalize("NFD", clean),
        clean.replace("'", "’"),
        clean.replace("\n", "\r\n"),
        clean.replace(" ", "\u00a0"),
        clean.replace(" ", " \t "),
        clean.replace("fi", "ﬁ").replace("42", "４２"),
        "\ufeff" + clean.replace("open", "op\u00aden"),
    ]:
        assert tokens(db, variant, analyzer) == tokens(db, clean, analyzer), variant


@pytest.mark.parametrize(
    ("analyzer", "text", "terms"),
    [
        ("'english'", "The batteries are not charging", ["batteri", "not", "charg"]),
        ("'german'", "Die Häuser", ["haus"]),
        ("'whitespace'", "a.b  c++", ["a.b", "c++"]),
        ("tfidf_analyzer('standard', lowercase => false)", "Red mug", ["Red", "mug"]),
        ("tfidf_analyzer('standard', stopwords => ARRAY['RED'])", "Red mug", ["mug"]),
        (
            "tfidf_analyzer(stopwords => '{e-mail,covid-19,c++}')",
            "E-mail mail COVID-19, c++ c",
            ["mail", "c"],
        ),
        ("tfidf_analyzer('standard', pattern => '#[a-z]+')", "a #Mug b", ["#mug"]),
        (
            "tfidf_analyzer('standard', words => ARRAY['new york', 'new york city'])",
            "New York City",
            ["new york city"],
        ),
        ("tfidf_analyzer('standard', ngrams => 2)", "red mug, lid", ["red", "mug", "red mug", "lid"]),
        ("tfidf_analyzer('english', ngrams => 2)", "lid of mug", ["lid", "mug"]),
    ],
)
def test_presets_and_settings_shape_the_terms(db, analyzer, text, terms):
    assert sorted(db.value(f"SELECT tfidf_tokens(%s, {analyzer})", text)) == sorted(terms)


def test_stop_lists_hold_no_negation(db):
    for language, function_word, negation in [
        ("english", "the", "not"),
        ("thai", "และ", "ไม่"),
        ("vietnamese", "và", "không"),
    ]:
        words = db.value("SELECT tfidf_stopwords(%s)", language)
        assert function_word in words
        assert negation not in words
