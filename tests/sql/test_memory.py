"""Running out of memory is an error, and the caches keep to their budget."""

import itertools
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

MB = 1 << 20

INPUTS = """
    CREATE TABLE d AS
        SELECT string_agg('Word' || g || CASE WHEN g % 7 = 0 THEN ', é' ELSE '' END, ' ') AS body
        FROM generate_series(1, 100000) g;
    INSERT INTO d VALUES ('word1 word2');
    CREATE TABLE m AS SELECT tfidf_agg(body, tfidf_analyzer(ngrams => 2)) AS model FROM d;
    CREATE TABLE v AS SELECT tfidf_vector(body, model) AS vector FROM d, m;
    CREATE TABLE texts AS SELECT model::text, vector::text FROM m, v;
    CREATE TABLE indexed AS TABLE d; CREATE INDEX ranks ON indexed USING tfidf (body)"""
WORK = [
    "SELECT tfidf_tokens(body, 'english') FROM d",
    "SELECT tfidf_tokens(body, 'vietnamese') FROM d",
    "SELECT tfidf_tokens(body, tfidf_analyzer(pattern => '\\w+', char_ngrams => 3)) FROM d",
    "SELECT tfidf_tokens(repeat('ตากลม', length(body) / 9)) FROM d",
    "SELECT tfidf_tokens('red', tfidf_analyzer(words => string_to_array(left(body, 500000), ' '))) FROM d",
    "SELECT tfidf_agg(body, 'english') FROM d",
    "SELECT tfidf_agg(string_to_array(body, ' ')) FROM d",
    "SELECT tfidf_merge(model) FROM m, d",
    "SELECT tfidf_doc_freq(body, body) FROM d",
    "SELECT tfidf(body, body, weighting => 'sklearn') FROM d",
    "SELECT tfidf_contains(body, body) FROM d",
    "SELECT e FROM d, m, tfidf_explain(body, body, model) e",
    "SELECT tfidf_similarity(body, body, model) FROM d, m",
    "SELECT tfidf_vector(body, model) FROM d, m",
    "SELECT k FROM d, m, tfidf_keywords(body, model) k",
    "SELECT k FROM d, m, tfidf_keyphrases(body, model) k",
    "SELECT tfidf_headline(body, body, max_words => 1000000) FROM d",
    "SELECT t FROM m, tfidf_terms(model) t",
    "SELECT p FROM m, tfidf_phrases(model, min_count => 1) p",
    "SELECT t FROM m, tfidf_distinctive(model, model) t",
    "SELECT tfidf_subtract(model, model), tfidf_prune(model, max_terms => 99999) FROM m",
    "SELECT model::tfidf_model, vector::tfidf_vector FROM texts",
    "SELECT tfidf_cosine(vector, vector), tfidf_libsvm(vector), vector::real[] FROM v",
    "SELECT e FROM v, tfidf_entries(vector) e",
    "SELECT sum(vector) FROM v",
    "SELECT t FROM d, m, tfidf_table(body, model) t",
    "SELECT tfidf_duplicates(body || n) OVER (ORDER BY n, length(body)) FROM d, generate_series(1, 2) n",
    "SELECT tfidf_neighbors(n, body || n) OVER (ORDER BY n, length(body)) FROM d, generate_series(1, 2) n",
    "SELECT tfidf((SELECT max(body) FROM d), body) s FROM indexed ORDER BY s DESC LIMIT 1",
    "SELECT count(*) FROM d JOIN indexed i ON tfidf_contains(d.body, i.body)",
    "SELECT tfidf_index_check('ranks')",
    "CREATE INDEX ON d USING tfidf (body)",
    "INSERT INTO indexed TABLE d",
    "DELETE FROM indexed WHERE length(body) < 99",
]


def status(db, field):
    """A size from the kernel's account of the backend, in bytes."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{db.pid}/status").read_text())[1])


def limit_address_space(db, limit):
    assert db.cluster.server.spawn(["prlimit", f"--pid={db.pid}", f"--as={limit}:"]).wait() == 0


def run(db, sql):
    """Does the work and undoes it. Returns a digest of a query's rows."""
    with db.connection.transaction(force_rollback=True):
        if sql.startswith("SELECT"):
            return db.value(f"SELECT sum(hashtext(r::text)) FROM ({sql}) r")
        return db.run(sql).statusmessage


@pytest.mark.parametrize("share", range(3))
def test_each_function_and_the_build_fail_cleanly_with_too_little_memory(db, share):
    db.run(INPUTS)
    for sql in WORK[share::3]:
        expected = run(db, sql)
        with db.session() as session:
            session.run("SET enable_seqscan = off; SELECT tfidf_tokens('load the library')")
            start, failures = status(session, "VmSize"), 0
            for step in itertools.count():
                limit_address_space(session, start + int(MB * 1.5**step))
                try:
                    found = run(session, sql)
                    break
                except psycopg.errors.OutOfMemory:
                    failures += 1
            assert found == expected, sql
            assert failures or sql.startswith("DELETE"), f"the limit was never met: {sql}"
    assert db.value("SELECT tfidf_index_check('ranks')") == 2


def growth(db, sql):
    """The result of `sql` in a new session, and the most that its private memory grew, in bytes."""
    session = db.session()
    session.run("SET max_parallel_workers_per_gather = 0; SELECT tfidf_tokens('load the library')")
    peak = start = status(session, "RssAnon")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(session.value, sql)
        while not result.done():
            peak = max(peak, status(session, "RssAnon"))
            time.sleep(0.005)
    return result.result(), peak - start


def test_a_headline_needs_memory_for_its_passage(db):
    size = 40 * MB
    db.run(f"CREATE TABLE d AS SELECT repeat('a ', {size // 2}) AS body")
    headline, grown = growth(db, "SELECT tfidf_headline('a', body, max_words => 2) FROM d")
    assert headline.startswith("<mark>a</mark> <mark>a</mark>")
    assert grown < size + 8 * MB


def test_ranking_for_each_row_over_many_partitions_keeps_nothing_for_past_rows(db):
    db.run("CREATE TABLE p (id int, body text) PARTITION BY HASH (id)")
    for part in range(40):
        db.run(f"CREATE TABLE p{part} PARTITION OF p FOR VALUES WITH (MODULUS 40, REMAINDER {part})")
    db.run(
        """INSERT INTO p SELECT g, 'red w' || g % 1000 FROM generate_series(1, 20000) g;
           CREATE INDEX ON p USING tfidf (body); ANALYZE p"""
    )
    ranking = """SELECT count(*) FROM generate_series(1, {}) q,
        LATERAL (SELECT id FROM p ORDER BY tfidf('w' || q, body) DESC LIMIT 3) best"""
    assert "Ranked By" in db.plan(ranking.format(800))
    (_, for_few), (rows, for_many) = (growth(db, ranking.format(queries)) for queries in (20, 800))
    assert rows == 2400
    assert for_many < for_few + 16 * MB


def test_the_caches_of_many_calls_share_one_budget(db):
    db.run(
        """CREATE TABLE m AS SELECT k, tfidf_agg(md5(k || ' ' || g)) AS model
           FROM generate_series(1, 1200) k, generate_series(1, 20) g GROUP BY k"""
    )
    calls = " + ".join(f"tfidf_similarity('a', 'b {n}', model)" for n in range(300))
    assert growth(db, f"SELECT sum({calls}) FROM m")[1] < 400 * MB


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
