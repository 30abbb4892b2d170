"""An index serves only the snapshots, terms and corpora that it was built for."""

import pytest

from scripts.cluster import wait_until
from tests.server.support import add, assert_exact, assert_sound, compare, create, info, paused

BUILD = "CREATE INDEX t_body ON t USING tfidf (body)"
BUILD_CONCURRENTLY = BUILD.replace("INDEX", "INDEX CONCURRENTLY")


def old_snapshot(db):
    """A session whose snapshot is fixed now, and which has not touched the table."""
    session = db.session()
    session.run("SET enable_seqscan = off; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    return session


def test_a_concurrent_build_indexes_each_row_once(db):
    create(db, index=False)
    gate, writer = db.session(), db.session()
    with paused(db.session(), "write-page", BUILD_CONCURRENTLY, gate) as build, writer:
        # The table has been scanned, and writers do not know of the index yet.
        add(db, 3000, 200)
        writer.run("BEGIN; INSERT INTO t VALUES (0, 'w5')")
        gate.close()
        ready = "SELECT indisready FROM pg_index WHERE indexrelid = 't_body'::regclass"
        wait_until(lambda: db.value(ready), "the index to take writes")
        # These are pending when validation asks what the index has. Some are empty or NULL.
        add(db, 4000, 200)
        db.run("UPDATE t SET body = doc(id + 1) WHERE id % 50 = 1")
        writer.run("COMMIT")
    build.result()
    assert_sound(db)
    db.run("VACUUM (INDEX_CLEANUP on) t")
    assert info(db).entries == 2401


def test_a_build_keeps_the_rows_that_only_older_snapshots_see(db):
    create(db, index=False)
    db.run("UPDATE t SET n = 1 WHERE id % 9 = 0")
    db.run("VACUUM t")
    old = old_snapshot(db)
    db.run("DELETE FROM t WHERE id % 10 = 3")
    db.run(BUILD)
    assert info(db).entries == 2000
    assert_exact(old, limit=3000)
    assert_sound(db)


def test_an_index_with_newer_text_than_a_snapshot_does_not_serve_it(db):
    create(db, index=False)
    old = old_snapshot(db)
    db.run("UPDATE t SET body = 'w40' WHERE id % 50 = 0")
    db.run(BUILD)
    assert db.value("SELECT indcheckxmin FROM pg_index WHERE indexrelid = 't_body'::regclass")
    assert not compare(old)
    old.run("COMMIT")
    assert_exact(old)


def test_an_index_left_invalid_serves_nothing(db):
    create(db, index=False)
    builder = db.session()
    with paused(builder, "write-page", BUILD_CONCURRENTLY) as build:
        add(db, 3000, 200)
        db.run(f"SELECT pg_cancel_backend({builder.pid})")
        assert build.exception().sqlstate == "57014"
    db.run("SET enable_seqscan = off")
    assert not compare(db)
    db.run("REINDEX INDEX t_body")
    assert_sound(db)


@pytest.mark.parametrize(
    ("analyzer", "weighting"), [("standard", "bm25"), ("english", "bm25"), ("standard", "sklearn")]
)
def test_a_model_or_weighting_known_only_at_run_time_ranks_as_a_scan_does(db, analyzer, weighting):
    create(db)
    db.run("INSERT INTO t VALUES (-1, 'kettles'), (-2, 'kettle w1'), (-3, 'the kettles w1 w2')")
    db.run(f"CREATE TABLE stored AS SELECT tfidf_agg(body, '{analyzer}') AS model FROM t")
    db.run("SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan")
    for name, body in [("indexed", "body"), ("scanned", "body || ''")]:
        score = f"tfidf('kettle w5', {body}, (TABLE stored), $1)"
        db.run(f"PREPARE {name}(text) AS SELECT {score} AS score FROM t ORDER BY score DESC LIMIT 20")
    assert "t_body" in db.plan(f"EXECUTE indexed('{weighting}')")
    assert db.rows(f"EXECUTE indexed('{weighting}')") == db.rows(f"EXECUTE scanned('{weighting}')")


@pytest.mark.parametrize(
    "index", ["(body) WHERE id > 1000", "(left(body, 9))", "(body) WITH (analyzer = 'whitespace')"]
)
def test_an_index_of_another_corpus_gives_no_statistics(db, index):
    create(db, index=False)
    db.run(f"CREATE INDEX ON t USING tfidf {index}; SET enable_seqscan = off")
    assert not compare(db, where="id > 1000")


def test_a_term_in_every_row_neither_matches_nor_ranks(db):
    create(db)
    db.run("UPDATE t SET body = body || ' always'")
    for query in ("always", "always w40"):
        assert_exact(db, query=query, weighting="classic", limit=3000)
        assert_exact(db, query=query, weighting="classic", limit=3000, where="tfidf({query}, {body}) > 0")


@pytest.mark.parametrize("weighting", ["classic", "bm25", "spark"])
def test_long_sums_keep_their_bits_and_their_order_behind_a_filter(db, weighting):
    create(db, rows=6000)
    query = " ".join(f"w{number * 7 % 31}" for number in range(40))
    for limit in (1, 30, 2000):
        assert_exact(db, query=query, weighting=weighting, limit=limit, where="id % 7 = 0")


@pytest.mark.parametrize("weighting", ["classic", "bm25"])
def test_a_query_of_many_terms_has_the_same_bits_with_and_without_the_index(db, weighting):
    create(db)
    db.run("""INSERT INTO t SELECT -i, string_agg('w' || n * i, ' ')
              FROM generate_series(1, 3) i, generate_series(1, 20000) n GROUP BY i""")
    add(db, 3000, 200)
    query = " ".join(f"w{number * 37 % 40009}" for number in range(40_500))
    assert_exact(db, query=query, weighting=weighting, limit=2204)
    # Here only the query's terms are counted.
    scores = f"SELECT tfidf('{query}', {{}}, weighting => '{weighting}') FROM t ORDER BY id"
    assert db.rows(scores.format("body || ''")) == db.rows(scores.format("body"))


def test_a_build_in_the_least_memory_is_sound_and_has_no_free_page(db):
    create(db, rows=30_000, index=False)
    add(db, 40_000, 300, "bulky")
    db.run(f"SET maintenance_work_mem = '1MB'; {BUILD}")
    assert info(db).free_pages == 0
    assert_sound(db)
