"""What a search means. Each is asked with an index and without, and must give the same bits."""

import json
import random
import unicodedata

import pytest

from tests.database import wording


def found(twins, typed, analyzer="english", settings="", doc="body"):
    """The ids that match, once ranking and counting have agreed with them."""
    literal = twins.plain.value("SELECT quote_literal(%s::text)", typed)
    search = f"tfidf_search({literal}, '{analyzer}' {settings})"
    scores = twins.scores(f"tfidf({search}, {doc})")
    ids = twins.column(f"SELECT id FROM d WHERE tfidf_contains({search}, {doc}) ORDER BY id")
    assert {key for key, score in enumerate(scores, 1) if score > 0} <= set(ids)
    assert twins.rows(f"SELECT tfidf_doc_freq({search}, {doc}) FROM d") == twins.rows(
        f"SELECT count({doc}) FROM d WHERE id = ANY (%s::int[])", ids
    )
    return ids


def load(twins, analyzer, *documents):
    twins.index("d", analyzer)
    twins.load(*documents)


# A search, its analyzer and settings, the documents that match, and those that do not.
CASES = [
    ('"lid of the kettle"', "english", "", "lid of the kettle|Lids, of the kettles",
     "lid kettle|lid fell off kettle|kettle of the lid"),
    ("“red kettle”", "english", "", "a red kettle", "kettle red"),
    ('"red kettle"~2', "english", "", "kettle red|red a b kettle", "red a b c kettle|red"),
    ('"red red"~1', "english", "", "red mug red", "red|red a b red"),
    *((f"{start}*", "english", "", "delivery was late", "late")
      for start in ["deliv", "delive", "deliver", "delivery"]),
    ("red ket", "english", ", prefix => true", "red kettle", "reddish kettle|red"),
    ("red can", "english", ", prefix => true", "red candle", "red mug"),
    ("headphnes~", "english", "", "headphones|headphone", "heads"),
    ("ketle muh", "english", ", typos => true, match => 'any'", "kettle|kelte", "mug|kettles"),
    ("kx4500~", "english", "", "KX4500", "kx4501"),
    ("headphones -sony", "english", "", "Bose headphones", "Sony headphones|Bose"),
    ('headphones NOT "sony x"', "english", "", "Sony headphones x", "Sony X headphones"),
    ("router -wi-fi", "english", "", "fi router", "wifi router|Wi-Fi router"),
    ("mug -cafe", "english", "", "café mug", "cafe mug|cafes mug"),
    ("1/4 inch", "english", "", "a 1/4 inch bit", "14 inch"),
    ("12 inch", "english", "", "12-inch", "1/2 inch|1-2 inch"),
    ("5551234", "english", "", "555-1234", "555-1235"),
    ("usb-a", "english", "", "USB-A|USB A", "a USB-C cable"),
    ("wif*", "english", "", "Wi-Fi|wife", "wi fi"),
    ("โทรสัพท์~", "thai", "", "โทรศัพท์", "โทรทัศน์"),
    ("điện thoạj", "vietnamese", ", typos => true", "điện thoại", "điện lực"),
    ("耳机 －无线", "standard", "", "有线耳机", "无线耳机"),
    ("\ufeff-red kettle", "english", "", "blue kettle", "red kettle"),
    ("「red kettle」", "english", "", "red kettle", "kettle red"),
    ("red mug OR cup", "english", "", "red mug|red cup", "cup|red"),
    ("red AND mug OR cup", "english", "", "red mug|cup", "mug|red"),
    ("(red mug) OR (blue -cup)", "english", "", "red mug cup|blue", "blue cup|mug"),
    ("+red mug", "english", ", match => 'any'", "red|red mug", "mug"),
    ("red mug pot lid", "english", ", match => '75%'", "red mug pot", "red mug"),
    ("red mug", "english", ", match => '10%'", "mug", "pot"),
    ('12" pan', "english", "", "a 12 inch pan", "pan"),
    ("note: lid", "english", "", "note the lid", "lid"),
    ("note:lid", "english", "", "lid note", "lid"),
    ("(red", "english", "", "red", "blue"),
    ("kettle AND", "standard", "", "kettle and lid", "kettle"),
    ('דו"ח', "standard", "", "דו״ח שנתי", "שנתי"),
    ("*", "english", "", "", "red|*"),
    ("", "english", "", "", "red"),
    ("The Who", "english", "", "Tickets for The Who", "the band"),
    ("IT", "english", "", "IT support desk", "support"),
    ("can", "english", "", "a can of soup", "soup"),
    ("the lid", "english", "", "lid", "the"),
    ("+the lid", "english", "", "the lid", "lid"),
    ("wifi", "english", "", "Wi-Fi|wi_fi|wi/fi", "wi fi|wi, fi"),
    ("wi-fi", "english", "", "wifi|Wi-Fi", "fi"),
    ("wifi", "english", ", loose => false", "WiFi", "Wi-Fi"),
    ('"wi-fi router"', "english", "", "wifi router", "router wifi"),
    ('"wifi router"', "english", "", "Wi-Fi routers", "router wi-fi"),
    ("WH1000XM4", "english", "", "WH-1000XM4|wh 1000 xm4|WH-1000-XM4-black", "WH-1000XM5|wh, 1000xm4"),
    ("KX-450", "english", "", "KX450", "KX451"),
    ("750 ml", "english", "", "750ml", "75ml"),
    ("750ml", "english", "", "750 ml|750\u00a0ml", "ml 750"),
    ("carpet", "english", "", "carpets", "car pet"),
    ("15", "english", "", "15", "1.5"),
    ("dien thoai", "standard", "", "điện thoại", "điện"),
    ("dien thoai", "vietnamese", "", "điện thoại mới", "điện"),
    ("dien th*", "vietnamese", "", "điện thoại mới", "điện"),
    ("kém", "vietnamese", "", "kém", "kem"),
    ("cửa hàng", "vietnamese", "", "mở cửa hàng|cửa hàng", "cửa, hàng|cửa hàn"),
    ("instagram", "turkish", "", "Instagram", "insta"),
    ("ทันที", "thai", "", "ตอบทันทีหลังสั่ง", "ทัน"),
    ("อเล็กซานเดอร์", "thai", "", "นายอเล็กซานเดอร์", "นาย"),
    ("ไทย", "thai", "", "ประเทศไทย", "ประเทศ"),
    ("กา", "thai", "", "กาแฟ", "ก่า|กำ"),
    ("好", "standard", "", "质量很好", "质量"),
    ("大学", "standard", "", "大学生", "大，学"),
    ("りんご", "standard", "", "リンゴを買った", "みかん"),
    ("책", "standard", "", "책을", "채소"),
    ("tv", "english", """, synonyms => '{"tv": ["flat screen"]}'""", "flat screens|TV", "screen flat"),
    ("flat screen", "english", """, synonyms => '{"Flat Screen": "tv"}'""", "a TV", "flat"),
    ("couch", "english", """, synonyms => '{"sofa": ["couch"]}'""", "couch", "sofa"),
]  # fmt: skip


@pytest.mark.parametrize(("typed", "analyzer", "settings", "hits", "misses"), CASES)
def test_what_a_search_matches(twins, typed, analyzer, settings, hits, misses):
    hits = hits.split("|") if hits else []
    load(twins, analyzer, *hits, *misses.split("|"), "", None)
    expected = list(range(1, len(hits) + 1))
    assert found(twins, typed, analyzer, settings) == expected
    twins.run("VACUUM d")
    as_typed = unicodedata.normalize("NFD", typed).replace(" ", "\u00a0 ")
    assert found(twins, typed, analyzer, settings) == found(twins, as_typed, analyzer, settings) == expected


def test_exclusions_alone_match_every_other_row_at_0(twins):
    load(twins, "english", "red mug", "blue pot", "", None)
    assert found(twins, "-red") == [2, 3, 4]
    assert twins.scores("tfidf(tfidf_search('-red', 'english'), body)") == [0] * 4


def test_other_forms_score_half_at_the_commonest_idf_and_do_not_add_up(twins):
    load(
        twins, "english", *["kettle pot"] * 50, "kettel pot", "kettel kettlo", "settee pot", *["mug pot"] * 50
    )
    search = """tfidf_search('kettle~', 'english', synonyms => '{"kettle": ["settee"]}')"""
    scores = twins.scores(f"tfidf({search}, body)")
    assert scores[50:54] == pytest.approx([scores[0] / 2] * 3 + [0], abs=1e-6)
    explained = f"""SELECT term, count, doc_freq, round(score::numeric, 6)::float8
                    FROM d, tfidf_explain({search}, body)"""
    assert twins.rows(f"{explained} WHERE id IN (1, 51) ORDER BY id") == [
        ("kettl", 1, 50, scores[0]),
        ("kettel", 1, 50, scores[50]),
    ]


def test_weights_and_both_sides_of_an_or_add_up(twins):
    load(twins, "standard", "red mug", "red pot", "mug pot", "lid")
    red, mug = (twins.scores(f"tfidf('{word}', body, weighting => 'bm25')") for word in ["red", "mug"])
    expected = [3 * a + b for a, b in zip(red, mug, strict=True)]
    assert twins.scores("tfidf(tfidf_search('red^3 OR mug'), body)") == pytest.approx(expected, abs=1e-5)
    assert twins.scores("tfidf(tfidf_search('(red pot) OR mug'), body)")[0] == mug[0]


@pytest.mark.parametrize(
    ("typed", "doc", "expected"),
    [
        ('"lid of the kettle"', "The lid of the <kettle>, a lid", "The [lid of the &lt;kettle]&gt;, a lid"),
        ("deliv* ketle~ -late", "Late delivery of a Kettle", "Late [delivery] of a [Kettle]"),
        ("wifi tv", "Wi-Fi on a flat screen", "[Wi-Fi] on a [flat screen]"),
        ("title:red", "a red title", "a [red] [title]"),
    ],
)
def test_a_headline_marks_what_matched(db, typed, doc, expected):
    search = """tfidf_search(%s, 'english', synonyms => '{"tv": "flat screen"}')"""
    assert db.value(f"SELECT tfidf_headline({search}, %s, 30, '[', ']')", typed, doc) == expected
    long = "filler " * 9000 + doc + " more" * 9000
    assert expected in db.value(f"SELECT tfidf_headline({search}, %s, 30, '[', ']')", typed, long)


def test_completions_and_corrections(twins):
    words = ["libraries"] * 20 + ["library"] * 30 + ["librariries", "café", "cart", "care", "care", "gone"]
    load(twins, "english", *words)
    twins.run("DELETE FROM d WHERE body = 'gone'")
    model = "(SELECT tfidf_agg(body, 'english') FROM d)"
    for _ in range(2):
        complete = f"SELECT * FROM tfidf_complete(%s, {model}, 2)"
        assert twins.rows(complete, "Public LIBRARI") == [("Public libraries", 20), ("Public librariries", 1)]
        assert twins.rows(complete, '-x "ca') == [('-x "care', 2), ('-x "café', 1)]
        assert twins.rows(complete, "gon") == twins.rows(complete, "") == []
        suggestions = {
            'the Libary OR -"carz x9z" title:lbrry libr*': 'the library OR -"care x9z" title:library libr*',
            "library": None,
            "gonne": None,
        }
        for typed, expected in suggestions.items():
            assert twins.column(f"SELECT tfidf_suggest(%s, {model})", typed) == [expected]
        twins.run("VACUUM d")
    assert "Scan on d" not in twins.indexed.plan(f"SELECT * FROM tfidf_complete('ca', {model})")


def test_an_unfinished_word_of_thai_or_vietnamese_is_completed_whole(db):
    model = (
        "(SELECT tfidf_agg(x, 'thai+vietnamese') FROM unnest('{โรงพยาบาล,điện thoại,thêm mùi}'::text[]) x)"
    )
    for typed, expected in ("ไปโรงพยา", "ไปโรงพยาบาล"), ("mua dien th", "mua điện thoại"):
        assert db.rows(f"SELECT * FROM tfidf_complete(%s, {model})", typed) == [(expected, 1)]


def test_a_search_reads_back_from_its_text_and_binary_forms(db):
    db.run(
        """CREATE TABLE s AS SELECT tfidf_search('"ré d" -x*', tfidf_analyzer('english', ngrams => 2),
               'classic', '75%', true, true, false, '{"a": "b"}') q;
           CREATE TABLE back (q tfidf_query, d tfidf_doc)"""
    )
    both = "SELECT q, tfidf_fields('T^2', 'é', 'b', '{x,y}'::text[]) FROM s"
    for form in "text", "binary":
        with db.connection.cursor() as cursor:
            with cursor.copy(f"COPY ({both}) TO STDOUT (FORMAT {form})") as out:
                data = b"".join(out)
            with cursor.copy(f"COPY back FROM STDIN (FORMAT {form})") as into:
                into.write(data)
    assert db.rows("TABLE back") == db.rows(both) * 2


def test_damaged_text_forms_are_refused_cleanly(db):
    chance = random.Random(1)
    values = {
        "tfidf_query": "tfidf_search('a b', synonyms => '{\"a\": \"c\"}')",
        "tfidf_doc": "tfidf_fields('a^2', 'b')",
    }
    db.run(
        """CREATE FUNCTION state(value text, type text) RETURNS text LANGUAGE plpgsql AS $$
           BEGIN EXECUTE format('SELECT %L::%s::text', value, type); RETURN '00';
           EXCEPTION WHEN OTHERS THEN RETURN left(SQLSTATE, 2); END $$"""
    )
    for name, value in values.items():
        text = db.value(f"SELECT {value}::text")
        places = (chance.randrange(len(text)) for _ in range(1000))
        damaged = [
            text[:at] + chance.choice(['"', "0", "", "\\u0000", "[", "é"]) + text[at + 1 :] for at in places
        ]
        states = db.column("SELECT DISTINCT state(x, %s) FROM unnest(%s::text[]) x ORDER BY 1", name, damaged)
        assert states == ["00", "22"]


@pytest.mark.parametrize(
    ("sql", "state", "words"),
    [
        ("tfidf_search(repeat('a ', 1001))", "54000", "1,000 words"),
        ("tfidf_search(repeat('a', 2000000))", "54000", "1 MB"),
        ("tfidf_search(repeat('(', 33) || 'a' || repeat(')', 33))", "54000", "32 levels"),
        ("tfidf_search('a', match => 'most')", "22023", "'75%'"),
        ("tfidf_search('a', weighting => 'sklearn')", "22023", "no norm"),
        ("tfidf_search('a', synonyms => '[1]')", "22023", "synonyms must be an object"),
        ("'red'::tfidf_query", "22P02", "tfidf_search"),
        ("tfidf(tfidf_search('a', 'english'), body, (SELECT tfidf_agg(body) FROM t))", "22023", "analyzers"),
        ("tfidf(tfidf_search('a', CASE WHEN id > 1 THEN 'thai' END), body)", "0A000", "Pass a model"),
        ("tfidf(CASE WHEN id > 1 THEN tfidf_search('a') END, body)", "0A000", "Pass a model"),
        ("tfidf_fields('a')", "22023", "needs a value"),
        ("tfidf_fields('a^101', body)", "22023", "1 to 100"),
        ("tfidf_fields('a^1.5', body)", "22023", "whole number"),
        ("tfidf_fields('a', body, 'A', body)", "22023", "twice"),
        ("tfidf_fields(NULL, body)", "22023", "a name"),
        ("tfidf_fields('a', id)", "42804", "integer"),
        ("tfidf_fields('a', '{}'::json)", "42804", "jsonb"),
    ],
)
def test_refusals(sample, sql, state, words):
    error = sample.error(f"SELECT {sql} FROM t")
    assert error.sqlstate == state
    assert words in wording(error)


def test_deep_unclosed_or_expensive_searches_end_and_can_be_cancelled(twins):
    load(twins, "standard", *(" ".join(f"w{n * k}xyzabc" for k in range(50)) for n in range(300)), "red")
    assert found(twins, "(" * 5000 + "red", "standard") == [301]
    assert found(twins, "a:(" * 30 + "red" + ")" * 30, "standard") == []
    assert len(found(twins, "w*", "standard")) == 300
    typed = " ".join(f"abcdefgh{a}{b}" for a in "abcdefghij" for b in "abcdefghij")
    for db in twins.plain, twins.indexed:
        db.run("SET statement_timeout = '100ms'")
        slow = f"""SELECT count(*) FROM d, generate_series(1, 9999) n
                   WHERE tfidf_contains(tfidf_search('{typed} ' || n, typos => true), body)"""
        assert db.error(slow).sqlstate == "57014"


def test_null_settings_are_the_defaults(db):
    given = db.value("SELECT tfidf_search('a', NULL, NULL, NULL, NULL, NULL, NULL, NULL)::text")
    assert json.loads(given) == json.loads(db.value("SELECT tfidf_search('a')::text"))
    assert db.row("SELECT tfidf_search(NULL), tfidf_contains(tfidf_search(NULL), 'a')") == (None, None)


def test_marks_that_were_typed_belong_to_the_completion(db):
    model = "(SELECT tfidf_agg(x) FROM unnest('{C++,cup,o''reilly,wired}'::text[]) x)"
    for typed, expected in {"c+": ["c++"], "O’": ["o'reilly"], "wi-": [], "(cu)": ["(cup)"]}.items():
        assert db.column(f"SELECT suggestion FROM tfidf_complete(%s, {model})", typed) == expected


@pytest.mark.parametrize(
    ("analyzer", "typed", "corpus"),
    [("standard", "dien", "điện diet"), ("vietnamese", "màn", "màn hình, bàn"), ("thai", "น้ำ", "น้ำแข็ง ซ้ำ")],
)
def test_a_word_that_a_search_finds_is_not_corrected(db, analyzer, typed, corpus):
    assert (
        db.value("SELECT tfidf_suggest(%s, tfidf_agg(%s::text, %s::text))", typed, corpus, analyzer) is None
    )
