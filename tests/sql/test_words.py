"""Words as people write them, through every function that reads text, and through an index."""

import json
import random
import re

import pytest

from scripts.server import REPOSITORY
from tests.database import wording
from tests.sql import texts

FOUND = [
    ("invoice urgent sale", "customer_invoice_total _urgent_ #summer_sale", "standard"),
    ("2567 250", "ปี ๒๕๖๗ ۲۵۰ تومان", "standard"),
    ("12000", "costs 12,000 yen", "standard"),
    ("baker avion hotel", "the baker's oven, l'avion, l'hotel", "standard"),
    ("baker avion hotel", "the baker's oven, l'avion, l'hotel", "english"),
    ("baker avion hotel", "the baker's oven, l'avion, l'hotel", "thai"),
    ('کتاب דו"ח điện', "كتاب جديد דו״ח שנתי Ðiện thoại", "standard"),
    ("USB", "USB를 샀어요", "standard"),
    ("🔥 👍", "great 🔥 ok 👍🏽", "standard"),
    ("pin rat tot", "pin rất tốt", "vietnamese+unaccent"),
    ("tres bon", "très bon", "french+unaccent"),
    ("Tasche fuer Laptop", "Tasche für Laptop", "german"),
    ("ریخت", "می\u200cریخت", "persian"),
    ("जरूर", "ज़रूर", "hindi+unaccent"),
    ("café", '<p class="x">caf&eacute;</p>', "standard+html"),
    ("không đẹp", "ko đẹppppp", "vietnamese+social"),
    ("television", "my TV", '{"replace": {"tv": "television"}}'),
]


@pytest.mark.parametrize(("query", "doc", "analyzer"), FOUND)
def test_a_word_is_found_however_it_is_written(twins, query, doc, analyzer):
    twins.index("d", analyzer)
    twins.load(doc, "something else")
    assert twins.column("SELECT id FROM d WHERE tfidf_contains(%s, body, %s)", query, analyzer) == [1]
    assert "<mark>" in twins.plain.value("SELECT tfidf_headline(%s, %s, %s)", query, doc, analyzer)


def test_every_setting_works_with_every_other(db):
    doc = "<p>@ana Ko <b>kém</b>, TV's 12,000 #hàng_tốt</p>\r\n\r\nโรงพยาบาลไม่เป็นคับ sooo l'été t.co/x 🔥 có"
    db.run("CREATE TABLE d (body text)")
    db.run("INSERT INTO d SELECT unnest(%s::text[])", [doc, doc[::-1], doc[20:], "mug"])
    choices = {
        "html": True,
        "social": True,
        "unaccent": True,
        "numbers": False,
        "lowercase": False,
        "ngrams": 2,
        "stem": "english",
        "words": ["hàng tốt", "l'été"],
        "more_stopwords": ["ana", "so"],
        "replace": {"tv": "ti vi"},
        "pattern": r"\w+",
    }
    presets = ["standard", "thai+vietnamese+english", "french", "whitespace", "sklearn_tokens+thai"]
    generator = random.Random(1)
    for _ in range(60):
        settings = {name: value for name, value in choices.items() if generator.random() < 0.45}
        analyzer = db.value(
            "SELECT quote_literal(%s::text)", json.dumps({"preset": generator.choice(presets)} | settings)
        )
        model = f"SELECT tfidf_agg(body, {analyzer}) FROM d"
        counted = db.value(f"SELECT ({model})::jsonb")
        assert set(counted["terms"]) == set(
            db.column(f"SELECT unnest(tfidf_tokens(body, {analyzer})) FROM d")
        )
        assert db.rows(f"SELECT k FROM d, tfidf_keywords(body, {analyzer}) k")
        assert db.rows(f"SELECT k FROM d, tfidf_keyphrases(body, {analyzer}) k")
        assert all(
            "<mark>" in line for line in db.column(f"SELECT tfidf_headline(body, body, {analyzer}, 3) FROM d")
        )
        db.run(f"CREATE INDEX words ON d USING tfidf (body) WITH (analyzer = {analyzer})")
        assert db.value("SELECT tfidf_index_check('words')") == 4
        assert db.value(f"SELECT ({model})::jsonb") == counted
        db.run("DROP INDEX words")


def test_headlines_and_keyphrases_show_no_markup(db):
    page = "<style>b {}</style><p>Fish &amp; <i>chips</i> caf&eacute;</p>"
    assert db.value("SELECT tfidf_headline('café', %s, 'html')", page) == "Fish &amp; chips <mark>café</mark>"
    db.run("CREATE TABLE d AS SELECT unnest(%s::text[]) body", [page, "mug"])
    phrases = db.column("SELECT phrase FROM d, tfidf_keyphrases(body, 'english+html') WHERE body <> 'mug'")
    assert sorted(phrases) == ["Fish", "chips café"]


def test_a_label_keeps_its_accents_and_loses_its_article(db):
    labels = "SELECT term, label FROM tfidf_terms((SELECT tfidf_agg(%s::text, %s)))"
    assert db.rows(labels, "kém kém kem", "vietnamese+unaccent") == [("kem", "kém")]
    assert db.rows(labels, "l'hôtel l'hôtel", "french+unaccent") == [("hotel", "hôtel")]


@pytest.mark.parametrize("analyzer", ["standard", "english", '{"ngrams": 2}'])
def test_no_keyword_is_a_piece_of_a_link(db, analyzer):
    docs = ["kettle https://t.co/Xq7z9 WWW.Shop.example/kettle bit.ly/3abc", "mug"]
    db.run("CREATE TABLE d AS SELECT unnest(%s::text[]) body", docs)
    for call in "label FROM d, tfidf_keywords(body, %s)", "phrase FROM d, tfidf_keyphrases(body, %s)":
        assert sorted(db.column(f"SELECT {call}", analyzer)) == ["kettle", "mug"]


@pytest.mark.parametrize(
    ("language", "complaint", "other", "negation", "wanted"),
    [
        ("thai", "ร้านไม่{}ครับ", "อาหารดี", "ไม่", ["สะอาด", "อร่อย", "เปิด"]),
        ("vietnamese", "sản phẩm không {}", "pin tốt", "không", ["bền", "đẹp", "nét"]),
    ],
)
def test_no_listed_phrase_ends_in_a_negation(db, language, complaint, other, negation, wanted):
    db.run("CREATE TABLE d AS SELECT unnest(%s::text[]) body", [*map(complaint.format, wanted), other] * 9)
    model = "(SELECT tfidf_agg(body, tfidf_analyzer(%s, ngrams => 2)) FROM d WHERE {})".format
    distinctive = (
        f"SELECT label FROM tfidf_distinctive({model('body <> %s')}, {model('body = %s')}, top => 50)"
    )
    labels = db.column(distinctive, language, other, language, other)
    labels += db.column(f"SELECT phrase FROM tfidf_phrases({model('true')})", language)
    assert any(label.startswith(negation) and label.endswith(wanted[0]) for label in labels)
    assert not [
        label for label in labels if (label.endswith(negation) and label != negation) or label == "ครับ"
    ]


def test_the_recipe_learns_a_name_from_the_corpus(db):
    names = {"thai": "กรุบกริบมาร์ท", "vietnamese": "mộc tuyền"}
    db.run("CREATE TABLE reviews (id serial, language text, body text)")
    for language, name in names.items():
        docs = texts.documents(language, 300, seed=1)
        docs = [f"{doc} {name} {docs[-at]}" if at % 10 == 0 else doc for at, doc in enumerate(docs)]
        db.run("INSERT INTO reviews (language, body) SELECT %s, unnest(%s::text[])", language, docs)
        assert len(db.value("SELECT tfidf_tokens(%s, %s)", name, language)) > 1
    page = (REPOSITORY / "docs/analyzers.md").read_text(encoding="utf-8")
    db.run(db.value(re.search(r"(SELECT format\('CREATE FUNCTION.*?)\\gexec", page, re.DOTALL)[1]))
    for name in names.values():
        assert db.value("SELECT tfidf_tokens(%s, shop_analyzer())", name) == [name]


LONG = """
    CREATE SCHEMA "My words";
    CREATE FUNCTION "My words".brands() RETURNS text IMMUTABLE PARALLEL SAFE
        RETURN tfidf_analyzer('english',
                              words => ARRAY(SELECT 'brand ' || g FROM generate_series(1, 20000) g));
    CREATE TABLE d AS SELECT g AS id, 'my brand ' || g AS body FROM generate_series(1, 500) g;
    CREATE INDEX brands ON d USING tfidf (body) WITH (analyzer_function = '"My words".brands')"""


def test_an_index_takes_a_long_analyzer_from_a_function_through_a_restore(new_database, server):
    source, copy = new_database(), new_database("TEMPLATE template0")
    source.run(LONG)
    dump = server.directory() / "dump"
    server.run("pg_dump", "--format=custom", "--file", dump, source.cluster.dsn(source.name))
    server.run("pg_restore", "--exit-on-error", "--dbname", copy.cluster.dsn(copy.name), dump)
    query = """SELECT id FROM d WHERE tfidf_contains('brand 7', body, "My words".brands()) ORDER BY id"""
    for db in source, copy:
        db.run("SET enable_seqscan = off; INSERT INTO d VALUES (501, 'Brand 7'), (502, '7 brand')")
        assert re.search("(using|Scan on|Index:) brands", db.plan(query))
        assert db.column(query) == [7, 501]


def test_only_a_build_calls_the_function_and_as_the_tables_owner(db):
    owner = db.role()
    db.run(f"""
        CREATE FUNCTION who() RETURNS text IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', current_user; RETURN 'english'; END $$;
        CREATE TABLE d (body text); ALTER TABLE d OWNER TO {owner};
        CREATE INDEX words ON d USING tfidf (body);
        ALTER INDEX words SET (analyzer_function = 'public.who')""")
    assert db.notices == []
    db.run("REINDEX INDEX words; INSERT INTO d VALUES ('mugs')")
    assert db.notices == [owner]
    assert db.value("SELECT analyzer FROM tfidf_index_info('words')") == "english"
    db.run("CREATE TEMP TABLE fleeting (body text) ON COMMIT DELETE ROWS")
    db.run("CREATE INDEX ON fleeting USING tfidf (body) WITH (analyzer_function = 'public.who')")
    db.run("INSERT INTO fleeting VALUES ('mug')")
    db.run("REVOKE EXECUTE ON FUNCTION who FROM PUBLIC")
    assert db.error("REINDEX INDEX words").sqlstate == "42501"


@pytest.mark.parametrize(
    ("function", "options", "sqlstate", "cause"),
    [
        ("text IMMUTABLE RETURN 'english'", "analyzer_function = 'f'", "42602", "schema"),
        ("text IMMUTABLE RETURN 'english'", "analyzer_function = ''", "42602", "schema"),
        ("text IMMUTABLE RETURN 'english'", "analyzer_function = 'public.g'", "42883", "does not exist"),
        ("text IMMUTABLE RETURN 'english'", "analyzer_function = 'nowhere.f'", "3F000", "nowhere"),
        (
            "text IMMUTABLE RETURN 'english'",
            "analyzer_function = 'public.f', analyzer = 'thai'",
            "22023",
            "both",
        ),
        ("text STABLE RETURN 'english'", "analyzer_function = 'public.f'", "42P17", "IMMUTABLE"),
        ("int IMMUTABLE RETURN 1", "analyzer_function = 'public.f'", "42809", "text"),
        ("SETOF text IMMUTABLE RETURN 'english'", "analyzer_function = 'public.f'", "42809", "one text"),
        ("text IMMUTABLE RETURN NULL", "analyzer_function = 'public.f'", "22004", "NULL"),
        ("text IMMUTABLE RETURN 'englsh'", "analyzer_function = 'public.f'", "22023", "englsh"),
    ],
)
def test_a_function_that_cannot_give_an_analyzer_is_refused(sample, function, options, sqlstate, cause):
    sample.run(f"CREATE FUNCTION f() RETURNS {function}")
    error = sample.error(f"CREATE INDEX ON t USING tfidf (body) WITH ({options})")
    assert (error.sqlstate, cause in wording(error)) == (sqlstate, True)


@pytest.mark.parametrize("call", ["tfidf('red', body, '{}') > 0", "tfidf_contains('red', body, '{}')"])
def test_one_notice_says_that_only_the_analyzer_keeps_an_index_from_use(sample, call):
    sample.run("CREATE INDEX pairs ON t USING tfidf (body) WITH (analyzer = 'thai+english')")
    sample.run("CREATE INDEX ON t USING tfidf (body) WITH (analyzer = 'french')")
    for analyzer in "english+thai", "french":
        sample.run(f"SELECT id FROM t WHERE {call.format(analyzer)}")
    assert sample.notices == []
    for analyzer in "english", "german":
        sample.run(f"SELECT id FROM t WHERE {call.format(analyzer)}")
    (notice,) = sample.notices
    assert notice.endswith("is not used, as it has another analyzer")


def test_a_model_of_the_first_revision_keeps_it(db):
    db.run(
        "CREATE TABLE m AS SELECT tfidf_agg('my_mug'::text, tfidf_analyzer('english', revision => 1)) model"
    )
    stored = db.value("SELECT model::jsonb FROM m")
    assert (stored["revision"], stored["analyzer"], list(stored["terms"])) == (1, "english", ["my_mug"])
    assert db.value("SELECT tfidf_df('my_mug', model::text::tfidf_model) FROM m") == 1
