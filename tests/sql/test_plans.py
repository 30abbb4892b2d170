"""Indexes, parallel workers, dead rows and standbys change the speed and never the score."""

from concurrent.futures import ThreadPoolExecutor

from scripts.cluster import wait_until
from tests.database import RED, SAMPLE, Database, rounded

QUERY = "SELECT tfidf('red', body) FROM t ORDER BY id"
RED_WITH_A_FIFTH_ROW = [0.255413, 0.340550, 0, 0, 0.510826]


def test_an_index_of_other_terms_or_fewer_rows_supplies_no_statistics(sample):
    sample.run(
        """CREATE INDEX ON t USING tfidf (body) WITH (analyzer = 'english');
           CREATE INDEX ON t USING tfidf (body) WHERE id < 3; SET enable_seqscan = off"""
    )
    rows = sample.rows(
        """SELECT id, tfidf('mugs', body), tfidf('red', body), tfidf('red', body, weighting => 'bm25')
           FROM t WHERE id < 3 ORDER BY 3 DESC"""
    )
    assert [rounded(row) for row in rows] == [[2, 0, 0.462098, 0.929316], [1, 0, 0.346574, 0.780194]]


def test_parallel_plans_give_the_same_scores_and_the_same_model(twins):
    twins.run(
        """INSERT INTO d (body) SELECT CASE WHEN g % 10 = 0 THEN 'red mug' ELSE 'blue pot' END
           FROM generate_series(1, 100000) g; ANALYZE d; SET max_parallel_workers_per_gather = 0"""
    )
    query = """SELECT max(tfidf('red', body)), count(*) FILTER (WHERE tfidf('red', body) > 0),
                      md5(tfidf_agg(body)::text) FROM d"""
    (serial,) = twins.rows(query)
    assert rounded(serial[:2]) == [1.151293, 10000]
    twins.plain.force_parallel()
    twins.indexed.force_parallel()
    assert twins.plain.plan(query).count("Gather") == 2, "the corpus and the query are both read in parallel"
    assert twins.rows(query) == [serial]


def test_scores_follow_updates_deletes_and_vacuum(twins):
    def scores():
        return twins.scores("tfidf('red', body)", "t")

    twins.run("UPDATE t SET body = body || ' ' WHERE id = 2")
    assert scores() == RED
    twins.run("BEGIN; INSERT INTO t VALUES (9, 'red'); ROLLBACK")
    assert scores() == RED
    twins.run("DELETE FROM t WHERE id = 4")
    assert scores() == [0.202733, 0.270310, 0]
    for vacuum in ["VACUUM (INDEX_CLEANUP OFF) t", "VACUUM t"]:
        twins.run(vacuum)
        assert scores() == [0.202733, 0.270310, 0]
    twins.run("INSERT INTO t VALUES (4, 'red pot')")
    assert scores() == [0.143841, 0.191788, 0, 0.143841]
    assert twins.rows("SELECT id FROM t WHERE tfidf_contains('green', body)") == []


def test_an_old_snapshot_keeps_its_scores(twins):
    twins.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    writer = twins.plain.session()
    for table in ["plain.t", "indexed.t"]:
        for change in ["DELETE FROM {} WHERE id = 4", "VACUUM {}", "INSERT INTO {} VALUES (4, 'red pot')"]:
            writer.run(change.format(table))
            assert twins.scores("tfidf('red', body)", "t") == RED


def test_a_prepared_plan_reads_the_corpus_each_time(twins):
    twins.run(
        """SET plan_cache_mode = force_generic_plan;
           PREPARE q (text) AS SELECT tfidf($1, body) FROM t ORDER BY id"""
    )
    assert rounded(twins.column("EXECUTE q('red')")) == RED
    assert rounded(twins.column("EXECUTE q('pot')")) == [0, 0, 0, 0.693147]
    twins.run("INSERT INTO t VALUES (5, 'red')")
    assert rounded(twins.column("EXECUTE q('red')")) == RED_WITH_A_FIFTH_ROW


def test_a_standby_connection_follows_the_primary_and_its_own_promotion(new_cluster):
    primary = new_cluster()
    primary.sql(SAMPLE + "; CREATE INDEX ON t USING tfidf (body)")
    standby = new_cluster(primary=primary)
    with Database(standby) as plain, Database(standby) as indexed:
        plain.run("SET enable_indexscan = off; SET enable_bitmapscan = off")
        indexed.run("SET enable_seqscan = off")

        def scores():
            assert indexed.column(QUERY) == plain.column(QUERY)
            return rounded(indexed.column(QUERY))

        assert scores() == RED
        primary.sql("INSERT INTO t VALUES (5, 'red')")
        standby.catch_up(primary)
        assert scores() == RED_WITH_A_FIFTH_ROW
        standby.promote()
        assert scores() == RED_WITH_A_FIFTH_ROW


def test_a_concurrent_build_under_a_writer_holds_each_row_once(sample):
    writer, builder = sample.session(), sample.session()
    # Doubling N and df leaves `classic` as it is, so it would hide rows indexed twice.
    ranked = "SELECT id, tfidf('red', body, weighting => 'bm25') FROM t ORDER BY 2 DESC LIMIT 10"
    writer.run("BEGIN; INSERT INTO t VALUES (5, 'red')")
    expected = sorted(writer.rows(ranked))
    with ThreadPoolExecutor() as pool:
        build = pool.submit(builder.run, "CREATE INDEX CONCURRENTLY ti ON t USING tfidf (body)")
        wait_until(
            lambda: build.done() or sample.value("SELECT pg_blocking_pids(%s)", builder.pid), "the build"
        )
        writer.run("COMMIT")
        build.result()
    sample.run("SET enable_seqscan = off")
    for step in ["SELECT", "REINDEX INDEX CONCURRENTLY ti"]:
        sample.run(step)
        assert "Index: ti" in sample.plan(ranked)
        assert sorted(sample.rows(ranked)) == expected
        assert rounded(sample.column(QUERY)) == RED_WITH_A_FIFTH_ROW
