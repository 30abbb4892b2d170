"""Keywords, keyphrases, phrases, distinctive terms and headlines."""

import html
import random
import re
import unicodedata
from collections import Counter

import pytest
from scipy.stats import chi2_contingency

BIGRAMS = "tfidf_analyzer('standard', ngrams => 2)"
INVALID = "22023"


def model(analyzer="'standard'"):
    """SQL for the model of a list of texts, which is one parameter."""
    return f"(SELECT tfidf_agg(text, {analyzer}) FROM unnest(%s::text[]) text)"


def random_texts(seed, rows, words="tea teas pot pots lid mug red hot cold green leaking leaks the of"):
    draw, words = random.Random(seed), words.split()
    weights = [draw.random() for _ in words]
    return [" ".join(draw.choices(words, weights, k=draw.randint(0, 9))) for _ in range(rows)]


def load(db, texts):
    db.run("CREATE TABLE d AS SELECT id, body FROM unnest(%s::text[]) WITH ORDINALITY t(body, id)", texts)


# Keywords


@pytest.mark.parametrize("weighting", ["classic", "bm25", "sklearn"])
@pytest.mark.parametrize("analyzer", ["standard", "english"])
def test_keywords_are_the_terms_that_tfidf_scores_highest(db, analyzer, weighting):
    load(db, [*random_texts(1, 60), None])
    scores = f"""SELECT id, term, label, tfidf(label, body, '{analyzer}', '{weighting}') AS score
                 FROM d, tfidf_terms((SELECT tfidf_agg(body, '{analyzer}') FROM d))"""
    expected = db.rows(f"""
        SELECT id, term, label, score
        FROM (SELECT *, rank() OVER (PARTITION BY id ORDER BY score DESC, term COLLATE "C")
              FROM ({scores}) scores) ranked
        WHERE score > 0 AND rank <= 3 ORDER BY id, rank""")
    assert len(expected) > 100
    for corpus in f"'{analyzer}'", f"(SELECT tfidf_agg(body, '{analyzer}') FROM d)":
        call = f"tfidf_keywords(body, {corpus}, '{weighting}', top => 3)"
        assert db.rows(f"SELECT id, k.* FROM d, {call} k") == expected
        assert db.rows(f"SELECT id, (k).* FROM (SELECT id, {call} AS k FROM d) s") == expected


@pytest.mark.parametrize(
    ("analyzer", "doc", "labels"),
    [
        ("tfidf_analyzer('thai', ngrams => 2)", "ไม่อร่อย", {"ไม่", "อร่อย", "ไม่อร่อย"}),
        ("'standard'", "ΔΡΌΜΟΣ 3σ", {"δρόμος", "3σ"}),
        ("tfidf_analyzer('greek', ngrams => 2)", "καλός δρόμος", {"καλός", "δρόμος", "καλός δρόμος"}),
    ],
)
def test_every_function_labels_a_term_as_people_write_it(db, analyzer, doc, labels):
    model = f"(SELECT tfidf_agg('{doc}', {analyzer}))"
    for rows in f"tfidf_terms({model})", f"tfidf_keywords('{doc}', {model}, 'bm25')":
        assert set(db.column(f"SELECT label FROM {rows}")) == labels


def test_a_keyword_is_labelled_as_the_corpus_spells_it_or_else_as_the_document_does(db):
    corpus = ["businesses", "business", "business", "tea", "pot"]
    keywords = f"""SELECT term, label FROM tfidf_keywords('Businesses Batteries', {model("'english'")})"""
    assert db.rows(keywords, corpus) == [("batteri", "batteries"), ("busi", "business")]


def test_a_term_in_every_document_is_no_keyword(db):
    load(db, ["tea hot", "tea cold", "tea"])
    assert db.rows("SELECT id, term FROM d, tfidf_keywords(body)") == [(1, "hot"), (2, "cold")]


@pytest.mark.parametrize("function", ["tfidf_keywords", "tfidf_keyphrases"])
def test_nothing_to_say_gives_no_rows(db, function):
    load(db, ["the and of", "", None, " ?! ", "kettle"])
    assert db.column(f"SELECT id FROM d, {function}(body, 'english')") == [5]
    assert db.rows(f"SELECT id FROM d, {function}(body, top => 0)") == []
    assert db.rows(f"SELECT {function}('kettle', {model()})", []) == []
    assert db.rows(f"SELECT {function}('kettle', NULL::tfidf_model)") == []


@pytest.mark.parametrize("function", ["tfidf_keywords", "tfidf_keyphrases"])
def test_each_row_may_bring_its_own_model_and_be_left_half_read(db, function):
    db.run("CREATE TABLE models AS SELECT 1 AS id, tfidf_agg(x) AS m FROM unnest('{tea,tea,pot}'::text[]) x")
    db.run("INSERT INTO models SELECT 2, tfidf_agg(x, 'english') FROM unnest('{tea,pot,pot}'::text[]) x")
    first = f"SELECT (SELECT {function}('tea, pot', m) LIMIT 1)::text FROM models, generate_series(1, 2) n"
    assert [row[1:4] for row in db.column(f"{first} ORDER BY n, id")] == ["pot", "tea", "pot", "tea"]


# Keyphrases


def keyphrases(db, doc, analyzer):
    others = ["a mug", "แก้ว", "cái ly"]
    query = f"SELECT phrase FROM tfidf_keyphrases(%s, {model('%s')}, top => 99)"
    return db.column(query, doc, analyzer, [doc, *others])


@pytest.mark.parametrize("own_stop_words", [True, False])
@pytest.mark.parametrize(
    ("language", "doc", "expected"),
    [
        (
            "english",
            "The Stainless-Steel kettle has a leaking lid, and 2024 is the year of AI.",
            {"Stainless-Steel kettle", "leaking lid", "year", "AI"},
        ),
        ("thai", "อาหารอร่อยแต่พนักงานไม่สุภาพ ราคาแพงมาก", {"อาหารอร่อย", "พนักงานไม่สุภาพ", "ราคาแพง"}),
        ("vietnamese", "Màn hình đẹp nhưng pin không tốt.", {"Màn hình đẹp", "pin không tốt"}),
    ],
)
def test_keyphrases_are_written_as_in_the_document(db, language, doc, expected, own_stop_words):
    assert set(keyphrases(db, doc, language if own_stop_words else "standard")) == expected


def test_a_wrapped_line_keeps_a_phrase_whole_and_a_heading_ends_one(db):
    doc = "Green tea\nCold brew rewards\n\tpatience\n\nfresh leaves"
    expected = {"Green tea", "Cold brew rewards patience", "fresh leaves"}
    assert set(keyphrases(db, doc, "english")) == expected
    assert set(keyphrases(db, doc.replace("\n", "\r\n").replace(" ", "\u00a0"), "english")) == expected


def test_invisible_characters_and_nfd_change_no_phrase(db):
    for clean, odd in [
        ("อาหารอร่อยแต่ราคาแพง", "อาหาร\u200bอร่อย\u200bแต่\u200bราคา\u200bแพง"),
        ("green tea and steel lid", "\ufeffgreen \u200etea and steel\u00ad lid"),
        ("Màn hình đẹp và pin tốt", unicodedata.normalize("NFD", "Màn hình đẹp và pin tốt")),
    ]:
        expected, found = (keyphrases(db, doc, "standard") for doc in (clean, odd))
        assert len(expected) == 2
        assert [db.value("SELECT tfidf_tokens(%s)", phrase) for phrase in found] == [
            db.value("SELECT tfidf_tokens(%s)", phrase) for phrase in expected
        ]


def test_a_phrase_is_listed_once_and_outranks_a_single_word(db):
    assert keyphrases(db, "Kettle; green tea, Green teas", "english") == ["green tea", "Kettle"]


def test_verbs_and_vague_words_are_trimmed_but_names_and_hyphens_are_kept(db):
    doc = """We boil green tea. New York said a state-of-the-art kettle heats the built-in tank slowly;
             a new lid cracked, or not. Sales jumped 7%."""
    expected = {"green tea", "New York", "state-of-the-art kettle", "built-in tank", "lid", "Sales"}
    assert set(keyphrases(db, doc, "english")) == expected


def test_a_phrase_that_repeats_a_listed_one_gives_way(db):
    assert keyphrases(db, "green tea pot, tea pot, steel lid, steel, lid", "english")[:2] == [
        "green tea pot",
        "steel lid",
    ]


def test_a_long_run_is_cut_at_its_commonest_word(db):
    assert set(keyphrases(db, "tall red clay mug holds hot green tea", "english")) == {
        "tall red clay",
        "holds hot green tea",
    }


# Phrases


def with_phrase(phrase, filler, glue=" "):
    """Texts in which the words of `filler` meet by chance, and `phrase` is in one in five."""
    draw = random.Random(2)
    texts = [draw.choices(filler.split(), k=6) for _ in range(200)]
    for text in texts[::5]:
        text.insert(draw.randrange(6), phrase)
    return [glue.join(text) for text in texts]


@pytest.mark.parametrize(
    ("preset", "phrase", "filler", "glue"),
    [
        ("english", "prime ministers", "tea pot lid mug red hot", " "),
        ("standard", "điện thoại", "pin tốt đẹp mua máy nhanh", " "),
        ("standard", "ชาเขียว", "แมว บ้าน รถ กิน นอน ฝน", ""),
    ],
)
def test_the_best_phrase_fed_to_words_is_one_term(db, preset, phrase, filler, glue):
    bigrams = model(f"tfidf_analyzer('{preset}', ngrams => 2)")
    ((found, count, _),) = db.rows(
        f"SELECT * FROM tfidf_phrases({bigrams}, 1)", with_phrase(phrase, filler, glue)
    )
    assert (found, count) == (phrase, 40)
    assert len(db.value("SELECT tfidf_tokens(%s, %s)", phrase, preset)) == 2
    joined = "SELECT tfidf_tokens(%s, tfidf_analyzer(%s, words => %s::text[]))"
    assert db.value(joined, phrase, preset, [found]) == [phrase]


def test_phrases_leave_out_function_words_single_words_and_rarities(db):
    def phrases(texts, analyzer, min_count=5):
        return db.column(
            f"SELECT phrase FROM tfidf_phrases({model(analyzer)}, min_count => %s)", texts, min_count
        )

    texts = ["of the", "green tea", "12 34"] * 5 + ["oolong leaf"] * 4
    assert phrases(texts, BIGRAMS) == ["green tea"]
    assert phrases(texts, BIGRAMS, 4) == ["green tea", "oolong leaf"]
    trigrams = "tfidf_analyzer('standard', ngrams => 3)"
    assert phrases(["bank of england", "new york city"] * 5, trigrams) == ["bank of england", "new york city"]
    words = "tfidf_analyzer('vietnamese', ngrams => 2)"
    assert phrases(["điện thoại", "điện", "thoại", "màn hình đẹp"] * 5, words) == ["màn hình đẹp"]
    assert phrases([], BIGRAMS) == []


# Distinctive terms


@pytest.mark.parametrize("more_terms", [0, 1000], ids=["like sizes", "a far larger background"])
def test_distinctive_terms_have_the_figures_of_scipys_g_test(db, more_terms):
    group, rest = random_texts(3, 80), random_texts(4, 200) + [f"w{n}" for n in range(more_terms)]
    ours, theirs = (Counter(word for text in texts for word in set(text.split())) for texts in (group, rest))
    expected = []
    for term, df in ours.items():
        table = [[df, ours.total() - df], [theirs[term], theirs.total() - theirs[term]]]
        test = chi2_contingency(table, correction=False, lambda_="log-likelihood")
        lift = (df + 0.5) / ours.total() / ((theirs[term] + 0.5) / theirs.total())
        if df >= 2 and df / ours.total() > theirs[term] / theirs.total():
            expected.append((term, term, df, theirs[term], lift, test.statistic, test.pvalue))
    expected.sort(key=lambda row: -row[5])
    assert len(expected) > 3
    rows = db.rows(f"SELECT * FROM tfidf_distinctive({model()}, {model()})", group, rest)
    assert [row[:4] for row in rows] == [row[:4] for row in expected]
    assert [row[4:] for row in rows] == [pytest.approx(row[4:], rel=1e-9) for row in expected]


def distinctive(db, group, rest, analyzer="'standard'", options=""):
    query = f"SELECT label FROM tfidf_distinctive({model(analyzer)}, {model(analyzer)}{options})"
    return db.column(query, group, rest)


@pytest.mark.parametrize(("alone", "expected"), [(3, ["black friday"]), (4, ["black", "black friday"])])
def test_a_listed_phrase_hides_a_word_if_it_is_in_seven_tenths_of_its_documents(db, alone, expected):
    group = ["black friday"] * 7 + ["black"] * alone + ["tea"] * 9
    assert distinctive(db, group, ["tea"] * 30, BIGRAMS) == expected


def test_hidden_words_make_room_and_thai_phrases_have_no_spaces(db):
    group = ["ส่งช้า"] * 9 + ["แพง"] * 5 + ["ดี"] * 9
    assert distinctive(db, group, ["ดี"] * 30, BIGRAMS, ", top => 2") == ["ส่งช้า", "แพง"]


def test_min_df_and_ties_and_empty_sides(db):
    group, rest = ["pot lid", "lid pot", "rare", "tea"], ["tea"] * 9
    assert distinctive(db, group, rest) == ["lid", "pot"]
    assert distinctive(db, group, rest, options=", min_df => 1") == ["lid", "pot", "rare"]
    for pair in (group, group), ([], rest), (group, []), (group, [""]):
        assert distinctive(db, *pair) == []


def test_models_of_arrays_have_distinctive_terms(db):
    sides = "SELECT tfidf_agg(ARRAY['a b', 'c']) a, tfidf_agg(ARRAY['c']) b FROM generate_series(1, 3)"
    assert db.column(f"SELECT term FROM ({sides}) s, tfidf_distinctive(a, b)") == ["a b"]


# Headlines


def headline(db, term, doc, analyzer="standard", max_words=30):
    return db.value("SELECT tfidf_headline(%s, %s, %s, %s, '[', ']', false)", term, doc, analyzer, max_words)


@pytest.mark.parametrize(
    ("analyzer", "term", "marked"),
    [
        ("english", "leaks", "The lid [LEAKED], and it is still [leaking]."),
        ("english", "the lid", "The [lid]"),
        ("standard", "ข้าว", "ฉันกิน[ข้าว]และอ่านข่าว"),
        ("thai", "กินข้าว", "ฉัน[กินข้าว]และอ่านข่าว"),
        ("standard", "thoại", unicodedata.normalize("NFD", "Điện [thoại] này tốt")),
        ("vietnamese", "sức khoẻ", "[Sức  khỏe] và sức mạnh"),
        ("standard", "izmir file", "İİİ ﬁne ＡＢＣ [İZMİR] [ﬁle]"),
        ("standard", "电池", "[电池]很好。"),
        ('{"ngrams": 2}', "red mug", "a [red] [mug]"),
        ('{"char_ngrams": 3}', "kettle", "two [kettles] here"),
    ],
)
def test_a_headline_marks_the_matches_where_they_are_written(db, analyzer, term, marked):
    assert headline(db, term, re.sub(r"[][]", "", marked), analyzer) == marked


def test_a_headline_is_the_passage_with_the_most_of_the_query(db):
    doc = (
        "Red red red paint. "
        + "Some filler goes here. " * 9
        + 'I love my "red kettle" dearly, I do. The end.'
    )
    assert headline(db, "red kettle", doc, max_words=6) == 'I love my "[red] [kettle]" dearly,'
    assert headline(db, "red", doc, max_words=4) == "[Red] [red] [red] paint."
    assert headline(db, "kettle", doc, max_words=1) == '[kettle]"'


def test_a_headline_with_no_match_is_the_opening_and_counts_stop_words(db):
    for term in "absent", "the", "":
        assert headline(db, term, "  (The lid of the pot) is red", "english", 5) == "(The lid of the pot)"
    assert headline(db, "absent", "ฉันกินข้าวและอ่านข่าว", "thai", 3) == "ฉันกินข้าว"
    assert [headline(db, "tea", doc) for doc in ("", " ?! ", None)] == ["", "?!", None]
    assert headline(db, None, "tea") is None


def test_a_headline_is_text_in_html(db):
    doc = """<script>alert("x" & 'y')</script>"""
    escaped = db.value("SELECT tfidf_headline('script', %s)", doc)
    assert escaped.count("<mark>script</mark>") == 2
    rest = escaped.replace("<mark>", "").replace("</mark>", "")
    assert not set(rest) & set("<>\"'")
    assert html.unescape(rest) == doc
    own = "SELECT tfidf_headline('<b>', 'a <b>', 'whitespace', start_sel => '<i>', stop_sel => '</i>')"
    assert db.value(own) == "a <i>&lt;b&gt;</i>"


# Bad input


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("tfidf_keywords('tea', m, top => -1)", "top"),
        ("tfidf_keyphrases('tea', m, top => -1)", "top"),
        ("tfidf_phrases(pairs, top => -1)", "top"),
        ("tfidf_phrases(pairs, min_count => -1)", "min_count"),
        ("tfidf_distinctive(m, m, top => -1)", "top"),
        ("tfidf_distinctive(m, m, min_df => -1)", "min_df"),
        ("tfidf_distinctive(m, pairs)", "different analyzers"),
        ("tfidf_phrases(m)", "n-grams"),
        ("tfidf_phrases(arrays)", "n-grams"),
        ("tfidf_keyphrases('tea', letters)", "char_ngrams"),
        ("tfidf_headline('tea', 'tea', max_words => 0)", "max_words"),
    ],
)
def test_a_bad_argument_is_named(db, call, named):
    models = f"""SELECT tfidf_agg(x) m, tfidf_agg(x, {BIGRAMS}) pairs, tfidf_agg(ARRAY[x]) arrays,
                 tfidf_agg(x, tfidf_analyzer('standard', char_ngrams => 2)) letters FROM lower('Hot tea') x"""
    error = db.error(f"SELECT {call} FROM ({models}) models")
    assert error.sqlstate == INVALID
    assert named in error.message_primary


def test_a_headline_past_a_gigabyte_is_refused(db):
    call = "tfidf_headline('a', repeat('a ', 2000), max_words => 2000, start_sel => repeat('x', 1000000))"
    assert db.error(f"SELECT {call}").sqlstate == "54000"
