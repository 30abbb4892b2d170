"""Calls in the places where PostgreSQL simplifies an expression under another query's state, or late."""

import re

import pytest

from tests.grammar.generator import render

SCHEMA = """
    CREATE TABLE t (id int PRIMARY KEY, body text);
    INSERT INTO t
        SELECT g, (ARRAY['red mug', 'red red pot', 'lid', 'tray mug', 'blue'])[1 + g % 5] || ' w' || g % 7
        FROM generate_series(1, 200) g;
    CREATE TABLE u AS SELECT g AS id, (ARRAY['red', 'pot', 'lid lid', 'tray'])[1 + g % 4] AS body
        FROM generate_series(1, 8) g;
    CREATE TABLE one AS SELECT 1 AS id"""
T, U = (f"⟦, (SELECT tfidf_agg(body) FROM {table})⟧" for table in "tu")
SCORED = f"(SELECT id, tfidf('red', body{T}) AS s FROM t)"
ARRAY = "ARRAY(SELECT body FROM u)"

QUERIES = {
    "values under in": f"""SELECT count(*) FROM one WHERE id IN
        (SELECT id FROM u WHERE 0::float8 IN (VALUES (tfidf('red', u.body{U})), (1)) OFFSET 0)""",
    "limit of an exists": f"""SELECT count(*) FROM t o WHERE id IN (SELECT id FROM u
        WHERE EXISTS (SELECT FROM t WHERE t.id = u.id LIMIT floor(tfidf('red', u.body{U}))) OFFSET 0)""",
    "hashed exists": f"""SELECT id FROM u WHERE id = 1
        OR EXISTS (SELECT FROM t WHERE t.id = u.id AND tfidf_similarity('red', t.body{T}) > 0.5)""",
    "series of a score": f"SELECT * FROM {SCORED} v, generate_series(1, (v.s * 4)::int)",
    "unnest of a score": f"WITH v AS {SCORED} SELECT * FROM v, unnest(ARRAY[v.s])",
    "json of a score": f"SELECT * FROM {SCORED} v, jsonb_each(jsonb_build_object('s', v.s))",
    "nullable score in lateral": f"""SELECT o.id, x.* FROM one o LEFT JOIN {SCORED} v USING (id),
        LATERAL (SELECT v.s LIMIT 1) x""",
    "rollup of lateral": f"""SELECT x.s, count(*) FROM {SCORED} v, LATERAL (SELECT v.s LIMIT 1) x
        GROUP BY ROLLUP (x.s)""",
    "nullable score with a subquery": f"""SELECT (SELECT v.s) FROM one
        LEFT JOIN (SELECT id, tfidf((SELECT 'red'), body{T}) s FROM t) v USING (id)""",
    "array of a subquery": f"""SELECT k.* FROM unnest({ARRAY}) b,
        tfidf_keywords(b⟦, (SELECT tfidf_agg(x) FROM unnest({ARRAY}) x)⟧) k""",
    "outer score under grouping sets": f"""SELECT count(*) FROM
        (SELECT id, tfidf('red', body{U}, weighting => (SELECT 'bm25')) s FROM u) v GROUP BY ROLLUP (id)
        HAVING min((SELECT count(*) FROM one GROUP BY ROLLUP (id) HAVING min(v.s + one.id) > 0 LIMIT 1))
            > 0""",
    "set as the term": f"SELECT tfidf(unnest(ARRAY['red', 'mug']), body{T}) s FROM t ORDER BY s DESC LIMIT 2",
    "window as the term": f"SELECT tfidf(max(body) OVER (), body{T}) s FROM t ORDER BY s DESC LIMIT 2",
    "aggregate as the term": f"SELECT tfidf(max(body), body{T}) s FROM t GROUP BY body ORDER BY s DESC",
}
SINCE = {
    17: f"""MERGE INTO t USING one ON t.id = one.id WHEN MATCHED THEN UPDATE SET id = 0
        RETURNING tfidf(merge_action() || ' red', t.body{T})""",
    18: """CREATE TABLE g (body text, doc text GENERATED ALWAYS AS (body || ' x') VIRTUAL);
        INSERT INTO g VALUES ('mug'), ('red'); INSERT INTO g VALUES ('red')
        RETURNING (SELECT tfidf('red', new.doc⟦, (SELECT tfidf_agg(doc) FROM g)⟧))""",
}


def answer(db, sql):
    with db.connection.transaction(force_rollback=True):
        return sorted(map(repr, [db.run(statement) for statement in sql.split(";")][-1].fetchall()))


def assert_agrees(db, query):
    db.run(SCHEMA)
    expected = answer(db, render(query, written_out=True))
    assert expected
    assert answer(db, render(query, written_out=False)) == expected
    db.run(
        "CREATE INDEX ON t USING tfidf (body); CREATE INDEX ON u USING tfidf (body); SET enable_seqscan = off"
    )
    assert answer(db.session(), render(query, written_out=False)) == expected, "as a connection's first query"
    for written_out in True, False:
        assert answer(db, render(query, written_out)) == expected


@pytest.mark.parametrize("name", QUERIES)
def test_a_call_has_its_own_corpus(db, name):
    assert_agrees(db, QUERIES[name])


@pytest.mark.parametrize("version", SINCE)
def test_a_call_has_its_own_corpus_in_newer_syntax(db, server, version):
    if server.major < version:
        pytest.skip(f"this needs PostgreSQL {version}")
    assert_agrees(db, SINCE[version])


def test_the_copies_of_a_score_in_grouping_sets_are_one_key(db):
    db.run(SCHEMA)
    score = "tfidf('red', body)"
    rows = db.rows(
        f"""SELECT round({score}), count(*) FROM u WHERE tfidf_similarity('red', body) >= 0
            AND id IN (SELECT id FROM t)
            GROUP BY ROLLUP ({score}) HAVING {score} IS NULL OR {score} > 0 ORDER BY 2"""
    )
    assert rows == [(1, 2), (None, 8)]


def test_a_long_chain_of_ctes_that_repeat_a_column_is_planned_in_stages(db):
    """Written out as one expression, the document would have 3⁴⁰ parts."""
    db.run(SCHEMA)
    step = "CASE WHEN b LIKE '%w{0}%' THEN replace(b, 'w{0}', 'red') ELSE b END"
    chain = ["c0 AS MATERIALIZED (SELECT id, body AS b FROM t)"]
    chain += [f"c{n} AS MATERIALIZED (SELECT id, {step.format(n)} AS b FROM c{n - 1})" for n in range(1, 41)]
    score = "tfidf('red', b⟦, (SELECT tfidf_agg(b) FROM c40)⟧)"
    query = f"WITH {', '.join(chain)} SELECT {score} FROM c40 WHERE id < 9"
    assert db.rows(render(query, written_out=False)) == db.rows(render(query, written_out=True))


def test_a_users_function_of_our_name_is_not_taken_for_ours(db):
    db.run(SCHEMA + "; CREATE INDEX ON t USING tfidf (body); SET enable_seqscan = off")
    db.run(
        """CREATE FUNCTION keep(tfidf_model, tfidf_model, int) RETURNS tfidf_model
               LANGUAGE sql AS 'SELECT $2';
           CREATE AGGREGATE tfidf_agg(tfidf_model, int) (SFUNC = keep, STYPE = tfidf_model);
           CREATE FUNCTION tfidf_contains(int, text, text) RETURNS boolean LANGUAGE internal AS 'int4_bool';
           CREATE TABLE models AS SELECT tfidf_agg(body) AS model FROM t"""
    )
    ranking = "SELECT tfidf('red', body, (SELECT {} FROM models)) s FROM t ORDER BY s DESC LIMIT 2"
    assert db.rows(ranking.format("tfidf_agg(model, 7)")) == db.rows(ranking.format("model"))
    assert not re.search("@~", db.plan("SELECT FROM t WHERE tfidf_contains(7, body, 'standard')"))
