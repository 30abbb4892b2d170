"""Beside extensions that hook the planner or the executor. Each test needs its extension installed."""

import pytest

from tests.database import RED, SAMPLE, Database, rounded


def beside(new_cluster, server, extension, settings):
    if not server.has_extension(extension):
        pytest.skip(f"this server has no {extension}")
    db = Database(new_cluster({"shared_preload_libraries": extension} | settings))
    db.run(f"CREATE EXTENSION {extension}")
    return db


@pytest.mark.parametrize("classes", ["ddl", "all"])
def test_pgaudit_logs_the_reading_of_a_corpus(new_cluster, server, classes):
    with beside(new_cluster, server, "pgaudit", {"pgaudit.log": classes, "pgaudit.log_relation": "on"}) as db:
        db.run(SAMPLE)
        for _ in "plain", "indexed":
            assert rounded(db.session().column("SELECT tfidf('red', body) FROM t ORDER BY id")) == RED
            db.run("CREATE INDEX ON t USING tfidf (body)")
        assert ("READ,SELECT,TABLE,public.t" in db.cluster.log()) == (classes == "all")


@pytest.mark.parametrize("loaded_first", ["timescaledb", "tfidf,timescaledb"])
def test_a_hypertable_is_one_corpus_with_its_compressed_chunks(new_cluster, server, loaded_first):
    settings = {"shared_preload_libraries": loaded_first, "timescaledb.max_background_workers": 0}
    with beside(new_cluster, server, "timescaledb", settings) as db:
        db.run(
            """CREATE TABLE h (id int NOT NULL, body text); CREATE TABLE copy (LIKE h);
               SELECT create_hypertable('h', by_range('id', 1000));
               ALTER TABLE h SET (timescaledb.compress)"""
        )
        rows = "SELECT g, repeat('red ', g % 3) || 'w' || g % 50 FROM generate_series({}) g"
        steps = [
            f"INSERT INTO h {rows.format('1, 3999')}; INSERT INTO copy TABLE h",
            "CREATE INDEX ON h USING tfidf (body); ANALYZE h; SET enable_seqscan = off",
            "SELECT compress_chunk(c) FROM show_chunks('h', older_than => 2000) c",
            f"INSERT INTO h {rows.format('1, 30')}; INSERT INTO copy {rows.format('1, 30')}",
            "SELECT decompress_chunk(c) FROM show_chunks('h', older_than => 2000) c",
        ]
        queries = [
            "SELECT id, tfidf('red w7', body) s FROM {} ORDER BY s DESC, id LIMIT 70",
            "SELECT id, tfidf('red w7', body) s FROM {} WHERE id > 3000 ORDER BY s DESC, id LIMIT 9",
            "SELECT count(*) FROM {} WHERE tfidf_contains('w7', body)",
            "SELECT count(*), max(tfidf(body, body)) FROM {} WHERE tfidf('w7', body) > 0",
            "SELECT max(score) FROM {}, tfidf_keywords(body) WHERE id = 7",
        ]
        for number, query in enumerate(queries):
            db.run(f"PREPARE q{number} AS {query.format('h')}")
        for step, uses_index in zip(steps, [False, True, False, False, True], strict=True):
            db.run(step)
            assert (
                "tfidf_internal_statistics" in db.plan(queries[0].format("h"), options="VERBOSE")
            ) == uses_index
            for number, query in enumerate(queries):
                expected = db.rows(query.format("copy"))
                assert db.rows(f"EXECUTE q{number}") == expected, (step, query)
                with db.session() as fresh:
                    assert fresh.rows(query.format("h")) == expected, (step, query)
