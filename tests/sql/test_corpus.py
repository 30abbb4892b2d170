"""Which rows are the corpus, how often they are read, and what happens when there is none."""

import pytest

from tests.database import RED, rounded, wording


def test_the_query_may_come_from_a_joined_row(twins):
    scores = twins.column("SELECT tfidf(a.body, b.body) FROM t a, t b WHERE a.id = 2 ORDER BY b.id")
    assert rounded(scores) == [0.693147, 1.155245, 0.173287, 0]


@pytest.mark.parametrize("materialized", ["MATERIALIZED", "NOT MATERIALIZED"])
def test_a_plain_view_keeps_the_corpus_and_a_barrier_view_is_its_own(twins, materialized):
    query = f"""WITH c AS {materialized} (SELECT * FROM v)
                SELECT tfidf('red', body) FROM c, generate_series(1, 2) ORDER BY id"""
    twins.run("CREATE VIEW v AS SELECT * FROM t WHERE id < 3")
    assert rounded(twins.column(query)) == [0.346574, 0.346574, 0.462098, 0.462098]
    twins.run("ALTER VIEW v SET (security_barrier)")
    assert twins.column(query) == [0, 0, 0, 0]


def test_an_expression_over_several_columns_is_a_corpus(twins):
    call = "tfidf('red', CASE WHEN id = 3 THEN 'red' ELSE body END)"
    assert twins.scores(call, "t") == [0.143841, 0.191788, 0.287682, 0]


def test_a_new_row_is_scored_against_the_rows_before_it(sample):
    assert round(sample.value("INSERT INTO t VALUES (5, 'red') RETURNING tfidf('red', body)"), 6) == 0.693147


def test_a_table_of_the_same_name_earlier_on_the_path_is_not_read(sample):
    sample.run("CREATE TEMP TABLE t AS SELECT 1 AS id, 'red' AS body")
    assert rounded(sample.column("SELECT tfidf('red', body) FROM public.t ORDER BY id")) == RED


@pytest.mark.parametrize(
    "query",
    [
        "SELECT tfidf('red', 'red mug')",
        "SELECT tfidf('red', 'red mug') FROM t",
        "SELECT * FROM tfidf_explain('red', 'red mug')",
        "SELECT tfidf('red', a.body || b.body) FROM t a, t b",
        "SELECT tfidf('red', body || random()) FROM t",
        "SELECT tfidf('red', x) FROM own_rows() x",
        "SELECT tfidf('red', x) FROM t, unnest(string_to_array(body, ' ')) x",
        "SELECT tfidf('red', x) FROM t, LATERAL (SELECT body UNION SELECT 'mug') u (x)",
        "SELECT tfidf('red', x) FROM (SELECT body FROM t WHERE random() < 2 UNION SELECT 'mug') u (x)",
        "SELECT tfidf('red', body) FROM t FULL JOIN t other USING (body)",
        "DO $$ DECLARE doc text := 'red'; BEGIN PERFORM tfidf('red', doc); END $$",
        "ALTER TABLE t ADD CHECK (tfidf('red', body) >= 0)",
    ],
)
def test_a_document_without_a_corpus_is_an_error_that_shows_the_model_form(sample, query):
    sample.run(
        """CREATE FUNCTION own_rows() RETURNS SETOF text LANGUAGE plpgsql
           AS 'BEGIN RETURN QUERY SELECT body FROM t; END'"""
    )
    assert "tfidf_agg(" in sample.error(query).message_hint


def test_swapped_arguments_are_pointed_out(sample):
    assert "swapped" in sample.error("SELECT tfidf(body, 'red') FROM t").message_detail
    assert "swapped" not in sample.error("SELECT tfidf('red', 'red mug') FROM t").message_detail


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE INDEX ON t (tfidf('red', body))",
        "ALTER TABLE t ADD score float8 GENERATED ALWAYS AS (tfidf('red', body)) STORED",
    ],
)
def test_a_score_that_depends_on_other_rows_cannot_be_stored_as_if_it_did_not(sample, statement):
    assert "immutable" in wording(sample.error(statement)).lower()


def test_a_failure_in_a_row_that_was_filtered_out_says_that_the_corpus_was_being_read(db):
    db.run(
        """CREATE TABLE j (ok bool, raw text); INSERT INTO j VALUES (true, '{"a": "red"}'), (false, '{')"""
    )
    error = db.error("SELECT tfidf('red', raw::jsonb ->> 'a') FROM j WHERE ok")
    assert error.sqlstate == "22P02"
    assert "corpus" in error.context


def scans_of_t(db, query):
    """How many times the query scans `t`, by the server's own counter."""
    count = "SELECT pg_stat_get_xact_numscans('t'::regclass)"
    with db.connection.transaction():
        before = db.value(count)
        db.run(query)
        return db.value(count) - before


@pytest.mark.parametrize(
    "query",
    [
        "SELECT tfidf('red', body) FROM t",
        "SELECT tfidf('red', body) FROM t WHERE tfidf('red', body) > 0 ORDER BY tfidf('red', body) + 1",
        "SELECT tfidf('red', body), tfidf('red', body, weighting => 'bm25') FROM t",
        "SELECT s, s + 1 FROM (SELECT tfidf('red', body) s FROM t) q WHERE s > 0",
        "SELECT tfidf('red', body), e.* FROM t, tfidf_explain('red', body) e",
        "SELECT tfidf(body, body), tfidf(id::text, body) FROM t",
        "SELECT (SELECT tfidf('red', body) FROM generate_series(1, id) LIMIT 1) FROM t",
        "SELECT k.* FROM t, LATERAL (SELECT * FROM tfidf_explain(body, body) OFFSET 0) k",
    ],
)
def test_equal_calls_share_one_reading_of_the_corpus(sample, query):
    assert scans_of_t(sample, query) == 2, sample.plan(query)


def test_a_term_from_an_outer_row_does_not_read_the_corpus_for_each(sample):
    query = """SELECT best FROM unnest(ARRAY['red', 'mug', 'pot']) word,
               LATERAL (SELECT max(tfidf(word, body)) best FROM t) l"""
    assert scans_of_t(sample, query) == 3 + 1
