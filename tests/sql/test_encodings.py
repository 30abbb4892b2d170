"""A database that is not in UTF-8 gives the same results."""

import pytest

from tests.sql import texts

CORPORA = {
    "LATIN1": ["CAFÉ noir", "thé vert, café", "Größe ½ ÿ", "zèbre été"],
    "WIN874": ["ฉันกินข้าว", "ฉันอ่านข่าว ข้าว", "น้ำดื่ม Coffee"],
    "EUC_JP": ["猫が好きです", "ｶﾒﾗ と 猫", "犬"],
    "SQL_ASCII": ["CAFÉ noir", "ฉันกินข้าว café", "tea"],
}

QUERIES = [
    "SELECT tfidf(a.body, b.body), tfidf_contains(a.body, b.body) FROM d a, d b ORDER BY a.id, b.id",
    "SELECT id, tfidf('{word}', body, weighting => 'bm25') FROM d ORDER BY 2 DESC, 1 LIMIT 2",
    "SELECT tfidf_tokens(body) FROM d WHERE id < 3 ORDER BY id",
    "SELECT e.* FROM d, tfidf_explain('{word}', body) e ORDER BY id",
    "SELECT tfidf_vector(body, (SELECT tfidf_agg(body) FROM d))::text FROM d ORDER BY id",
    "SELECT t.* FROM tfidf_terms((SELECT tfidf_agg(body) FROM d WHERE id < 3)) t",
    "SELECT tfidf_df('{word}', tfidf_agg(body)::text::tfidf_model) FROM d",
    "SELECT tfidf_df('{word}', tfidf_agg(body)::jsonb::tfidf_model) FROM d WHERE id < 3",
    "SELECT tfidf_df('{word}', tfidf_agg(tfidf_tokens(body))) FROM d WHERE id < 3",
    "SELECT tfidf_tokens(body, tfidf_analyzer('standard', stopwords => '{{{word}}}')) FROM d WHERE id = 1",
]


@pytest.fixture
def database_in(new_database):
    def make(encoding):
        db = new_database(f"ENCODING '{encoding}' TEMPLATE template0")
        db.run("CREATE EXTENSION tfidf")
        return db

    return make


@pytest.mark.parametrize("encoding", CORPORA)
def test_results_equal_those_in_utf8(db, database_in, encoding):
    other = database_in(encoding)
    texts.load(db, "d", CORPORA[encoding])
    texts.load(other, "d", CORPORA[encoding])
    word = db.value("SELECT term FROM tfidf_terms((SELECT tfidf_agg(body) FROM d), top => 1)")
    assert not word.isascii()
    for step in ["SELECT", "CREATE INDEX ON d USING tfidf (body); SET enable_seqscan = off"]:
        other.run(step)
        for query in QUERIES:
            assert other.rows(query.format(word=word)) == db.rows(query.format(word=word)), query


def test_a_term_that_folds_out_of_the_encoding_still_scores_lists_and_restores(database_in):
    db = database_in("LATIN1")
    texts.load(db, "d", ["5 µm", "tea"])  # Folding makes µ the Greek μ, which LATIN1 lacks.
    assert round(db.value("SELECT tfidf('µm', body) FROM d WHERE id = 1"), 6) == 0.346574
    (_, listed) = db.value("SELECT tfidf_tokens('5 µm')")
    assert db.value("SELECT tfidf_df(%s, tfidf_agg(body)::text::tfidf_model) FROM d", listed) == 1
    assert listed in db.column("SELECT term FROM tfidf_terms((SELECT tfidf_agg(body) FROM d))")


def test_an_error_quotes_the_users_text_in_the_databases_encoding(database_in):
    assert "français" in database_in("LATIN1").error("SELECT tfidf_tokens('x', 'français')").message_primary


def test_bytes_that_are_not_utf8_in_sql_ascii_are_an_error(database_in):
    db = database_in("SQL_ASCII")
    db.run(r"CREATE TABLE d AS SELECT E'caf\xe9 noir'::text AS body")
    for call in ["tfidf_tokens(body)", "tfidf_agg(body)", "tfidf('noir', body)", "tfidf_agg(ARRAY[body])"]:
        assert db.error(f"SELECT {call} FROM d").sqlstate == "22021"
