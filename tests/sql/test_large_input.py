"""Large documents and vocabularies work, can be cancelled, and keep to their memory."""

import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


def test_counts_and_lengths_pass_sixteen_bits(twins):
    twins.run(
        """INSERT INTO d (body) SELECT string_agg('w' || g, ' ') || repeat(' echo', 70000)
           FROM generate_series(1, 200000) g; INSERT INTO d (body) VALUES ('blue pot')"""
    )
    assert twins.scores("tfidf('echo', body)") == [0.179705, 0]
    assert twins.column("SELECT tfidf('w200000', body) FROM d WHERE id = 1") == [
        pytest.approx(2.567212e-06, rel=1e-6)
    ]
    assert twins.plain.value("SELECT cardinality(tfidf_tokens(repeat('ตากลม', 100000)))") >= 100000


def test_a_document_of_100_mb_is_scored(db):
    db.run("CREATE TABLE d AS SELECT repeat('kettle battery red  ', 5000000) AS body UNION ALL SELECT 'mug'")
    assert db.value("SELECT max(tfidf('battery', body)) FROM d") == pytest.approx(math.log(2) / 3)


@pytest.mark.parametrize(
    ("call", "piece"),
    [
        ("tfidf_agg(body, tfidf_analyzer('english', ngrams => 3))", "batteries last "),
        ("tfidf_agg(body)", "ตากลม"),
        ("tfidf_contains('absent', body)", "电池很好"),
        ("tfidf_keyphrases(body, (SELECT tfidf_agg(x) FROM unnest('{a,b}'::text[]) x))", "red-hot mug "),
        ("tfidf_headline('mugs', body, 'english')", "red mug "),
        ("tfidf('sức', body, (SELECT tfidf_agg('sức khỏe', 'vietnamese')))", "sức khỏe "),
        ("tfidf_agg(body, tfidf_analyzer('standard', pattern => '\\w'))", "red mug "),
    ],
)
def test_work_on_a_document_of_100_mb_stops_when_cancelled(db, call, piece):
    """The cancel comes at the thousandth look for one, so there is a look for each 100 kB at least."""
    db.run("CREATE TABLE d AS SELECT repeat(%s, 100000000 / octet_length(%s)) AS body", piece, piece)
    db.run("CREATE SEQUENCE finished; SET test.pause = 'interrupt!1000'")
    assert db.error(f"SELECT {call} IS NULL, nextval('finished') FROM d").sqlstate == "57014"
    assert not db.value("SELECT is_called FROM finished")
    assert db.value("SELECT tfidf_tokens('Still here')") == ["still", "here"]


def test_hash_aggregation_sees_the_models_memory_and_spills(db):
    db.run(
        """CREATE TABLE d AS SELECT g / 10 AS key, string_agg(md5((g * 50 + n)::text), ' ') AS body
           FROM generate_series(0, 1999) g, generate_series(1, 50) n GROUP BY g ORDER BY g; ANALYZE d;
           SET work_mem = '1MB'; SET hash_mem_multiplier = 1; SET enable_sort = off"""
    )
    query = "SELECT key, md5(tfidf_agg(body)::text) FROM d GROUP BY key"
    assert "Disk Usage" in db.plan(query, options="ANALYZE")
    spilled = sorted(db.rows(query))
    db.run("RESET enable_sort; SET enable_hashagg = off")
    assert sorted(db.rows(query)) == spilled


def growth(db, sql):
    """The result of `sql` in a new session, and the most that its private memory grew, in bytes."""
    session = db.session()
    session.run("SET max_parallel_workers_per_gather = 0; SELECT tfidf_tokens('load the library')")

    def private():
        return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{session.pid}/status").read_text())[1])

    peak = start = private()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(session.value, sql)
        while not result.done():
            peak = max(peak, private())
            time.sleep(0.005)
    return result.result(), peak - start


def test_memory_follows_the_vocabulary_and_a_constant_term_needs_none(db):
    terms = 1_000_000
    db.run(f"CREATE TABLE d AS SELECT g AS id, 'red w' || g AS body FROM generate_series(1, {terms}) g")
    score, grown = growth(db, "SELECT tfidf('w7', body) FROM d WHERE id = 7")
    assert score == pytest.approx(math.log(terms) / 2)
    assert grown < 4_000_000
    docs, grown = growth(db, "SELECT tfidf_docs(tfidf_agg(body)) FROM d")
    assert docs == terms
    assert grown < terms * (100 + len("w999999"))


def test_errors_and_changing_settings_leak_no_memory(db):
    db.run(
        """CREATE FUNCTION churn() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
           FOR n IN 1..300 LOOP BEGIN
               PERFORM tfidf_tokens('red', tfidf_analyzer('standard', words => ARRAY(
                   SELECT n || ' w' || g FROM generate_series(1, 1000) g)));
               PERFORM tfidf_agg(repeat('w', 200) || 1000 / g || g) FROM generate_series(-999, 0) g;
           EXCEPTION WHEN division_by_zero THEN END; END LOOP; RETURN 1; END $$"""
    )
    assert growth(db, "SELECT churn()")[1] < 16_000_000
