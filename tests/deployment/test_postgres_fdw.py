"""Partitions behind postgres_fdw give the scores of one local table, never a shard's own."""

import pytest

from tests.sql import texts


@pytest.fixture(params=["", ", extensions 'tfidf'"], ids=["rows fetched", "calls shipped"])
def db(request, new_database):
    """Has the same rows in `whole` and in `spread`, two of whose three partitions are in other databases."""
    db = new_database()
    texts.load(db, "whole", [text for language in texts.WORDS for text in texts.documents(language, 100)])
    db.run(
        """CREATE EXTENSION postgres_fdw; CREATE TABLE spread (id int, body text) PARTITION BY RANGE (id);
           CREATE TABLE here PARTITION OF spread DEFAULT"""
    )
    for number, (low, high) in enumerate([(1, 60), (60, 180)]):
        shard = new_database()
        shard.run("CREATE TABLE shard (id int, body text); CREATE INDEX ON shard USING tfidf (body)")
        db.run(
            f"""CREATE SERVER s{number} FOREIGN DATA WRAPPER postgres_fdw
                    OPTIONS (host '{db.cluster.directory}', dbname '{shard.name}'{request.param});
                CREATE USER MAPPING FOR postgres SERVER s{number} OPTIONS (user 'postgres');
                CREATE FOREIGN TABLE shard{number} PARTITION OF spread FOR VALUES FROM ({low}) TO ({high})
                    SERVER s{number} OPTIONS (table_name 'shard')"""
        )
    db.run("INSERT INTO spread TABLE whole; CREATE INDEX ON here USING tfidf (body); ANALYZE spread")
    return db


QUERIES = [
    "SELECT id, tfidf('battery pin', body) FROM {0} ORDER BY 2 DESC, 1 LIMIT 10",
    "SELECT id, tfidf('battery', body, weighting => 'bm25') FROM {0} WHERE id < 20 ORDER BY id",
    "SELECT id FROM {0} WHERE tfidf('battery ราคา', body) > 0.1 ORDER BY id",
    "SELECT id FROM {0} WHERE tfidf('screen', body, weighting => 'sklearn') > 0.2 ORDER BY id",
    "SELECT id FROM {0} WHERE tfidf('battery', body, (SELECT tfidf_agg(body) FROM {0})) > 0.1 ORDER BY id",
    "SELECT id FROM {0} WHERE tfidf_contains('battery', body) ORDER BY id",
    "SELECT id, e.* FROM {0}, tfidf_explain('battery', body) e ORDER BY id",
    "SELECT tfidf_agg(body)::text, tfidf_doc_freq('battery', body) FROM {0}",
    """SELECT id, tfidf(q, body) FROM {0}, tfidf_search('batt* -"screen pin"') q
       WHERE tfidf_contains(q, body) ORDER BY id""",
    "SELECT id, tfidf(tfidf_search('a:battery'), tfidf_fields('a^2', body)) FROM {0} ORDER BY id",
    "SELECT id FROM {0} WHERE tfidf_contains('pin', tfidf_fields('a', body)) ORDER BY id",
]


def test_every_form_equals_the_local_table(db):
    for step in ["SELECT", "SET enable_partitionwise_aggregate = on; SET enable_seqscan = off"]:
        db.run(step)
        for query in QUERIES:
            assert db.rows(query.format("spread")) == db.rows(query.format("whole")) != [], query


def test_shards_can_count_their_own_rows_and_send_only_models(db):
    parts = " UNION ALL ".join(f"SELECT tfidf_agg(body) FROM {part}" for part in ["here", "shard0", "shard1"])
    merged = f"SELECT tfidf_merge(m)::text FROM ({parts}) parts (m)"
    assert db.value(merged) == db.value("SELECT tfidf_agg(body)::text FROM whole")
    shipped = db.value("SELECT count(*) FROM pg_foreign_server WHERE 'extensions=tfidf' = ANY (srvoptions)")
    assert db.plan(merged, options="VERBOSE").count("Remote SQL: SELECT public.tfidf_agg(body)") == shipped
