"""Models, vectors, documents, searches, indexes and views survive each way that PostgreSQL moves data."""

import os

import pytest

from scripts.cluster import Cluster, wait_until
from scripts.server import Server
from tests.database import Database
from tests.sql import texts

TABLES = """
    CREATE TABLE models (name text PRIMARY KEY, model tfidf_model);
    CREATE TABLE vectors (id int PRIMARY KEY, vector tfidf_vector);
    CREATE TABLE d (id int PRIMARY KEY, body text);
    CREATE INDEX ranking ON d USING tfidf (body);
    CREATE INDEX ON d USING tfidf (lower(body)) WITH (analyzer = 'english') WHERE id > 5;
    CREATE INDEX ON d USING tfidf (tfidf_fields('name^3', left(body, 20), 'body', body)) INCLUDE (id);
    CREATE TABLE saved (id int PRIMARY KEY, doc tfidf_doc, query tfidf_query);
    CREATE INDEX ON saved USING tfidf (doc);
"""
VIEWS = """
    CREATE VIEW best AS SELECT id, tfidf('battery pin', body) score FROM d ORDER BY 2 DESC;
    CREATE VIEW explained AS SELECT id, e.* FROM d, tfidf_explain('ราคา', body) e;
    CREATE VIEW found AS SELECT id, tfidf(q, tfidf_fields('name^3', left(body, 20), 'body', body))
        FROM d, tfidf_search('batt* -name:pin') q;
    CREATE MATERIALIZED VIEW stored AS SELECT id, tfidf('screen', body) FROM d;
"""
CONTENTS = {
    "models": "SELECT name, model, tfidf('battery', 'battery life', model) FROM models ORDER BY 1",
    # A vector's text leaves out the mark of its vocabulary.
    "vectors": "SELECT id, vector::text::tfidf_vector FROM vectors ORDER BY id",
    "saved": "SELECT *, tfidf_contains(query, doc), tfidf(tfidf_search('b*'), doc) FROM saved ORDER BY 1",
    "d": "SELECT tfidf('battery pin', body) FROM d ORDER BY 1 DESC LIMIT 20",
}


def fill(db):
    bodies = [None, *(text for language in texts.WORDS for text in texts.documents(language, 50))]
    db.run("INSERT INTO d SELECT n, x FROM unnest(%s::text[]) WITH ORDINALITY u (x, n)", bodies)
    db.run(
        """INSERT INTO models SELECT name, model FROM (
               SELECT tfidf_agg(body) plain, tfidf_agg(body) FILTER (WHERE false) empty,
                      tfidf_agg(body, tfidf_analyzer('english', ngrams => 2, words => '{C++,y tế}')) custom
               FROM d) m,
           LATERAL (VALUES ('plain', plain), ('empty', empty), ('custom', custom), ('null', NULL),
                           ('pruned', tfidf_prune(custom, min_df => 2))) v (name, model);
           INSERT INTO vectors SELECT id, tfidf_vector(body, model, 'sklearn') FROM d, models
           WHERE name = 'custom';
           INSERT INTO saved SELECT id, tfidf_fields('name^2', left(body, 9), 'tags', ARRAY[body, 'x']),
               tfidf_search(left(body, 30), 'thai', typos => true, synonyms => '{"pin": ["battery"]}')
           FROM d"""
    )


def contents(db):
    """The bytes of every stored value, and a ranking read from the index."""
    db.run("SET enable_seqscan = off")
    assert "Index: ranking" in db.plan(CONTENTS["d"])
    return [db.connection.execute(query, binary=True).fetchall() for query in CONTENTS.values()]


def everything(db):
    views = [db.rows(f"TABLE {view} ORDER BY id") for view in ["best", "explained", "found", "stored"]]
    assert all(views)
    return contents(db), views


@pytest.mark.parametrize("schema", ["public", "search"])
def test_dump_and_restore(new_database, server, schema):
    source, copy = new_database("TEMPLATE template0"), new_database("TEMPLATE template0")
    for db in source, copy:
        db.run("SET search_path = public, search")
    source.run(f"CREATE SCHEMA search; CREATE EXTENSION tfidf SCHEMA {schema};" + TABLES)
    fill(source)
    source.run(VIEWS)
    dump = server.directory() / "dump"
    server.run("pg_dump", "--format=custom", "--file", dump, source.cluster.dsn(source.name))
    server.run("pg_restore", "--exit-on-error", "--dbname", copy.cluster.dsn(copy.name), dump)
    assert everything(copy) == everything(source)


@pytest.mark.parametrize("form", ["binary", "csv"])
def test_copy(new_database, form):
    source, copy = new_database(), new_database()
    for db in source, copy:
        db.run(TABLES)
    fill(source)
    for table in CONTENTS:
        with (
            source.connection.cursor().copy(f"COPY {table} TO STDOUT (FORMAT {form})") as reader,
            copy.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT {form})") as writer,
        ):
            for data in reader:
                writer.write(data)
    assert contents(copy) == contents(source)


@pytest.mark.parametrize("binary", [False, True])
def test_logical_replication(new_cluster, binary):
    with Database(new_cluster({"wal_level": "logical"})) as source, Database(new_cluster()) as copy:
        for db in source, copy:
            db.run(TABLES)
        fill(source)
        source.run("CREATE PUBLICATION p FOR ALL TABLES")
        copy.run(
            f"""CREATE SUBSCRIPTION s CONNECTION '{source.cluster.dsn()}'
                PUBLICATION p WITH (binary = {binary})"""
        )
        wait_until(
            lambda: copy.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"), "the first copy"
        )
        assert contents(copy) == contents(source)
        with source.connection.transaction():
            source.run("DELETE FROM d; DELETE FROM models; DELETE FROM vectors; DELETE FROM saved")
            fill(source)
            source.run("UPDATE d SET body = 'battery' WHERE id = 1")
        wait_until(lambda: copy.value("SELECT body FROM d WHERE id = 1"), "the changes")
        assert contents(copy) == contents(source)


def test_pg_upgrade(server):
    if not (older := os.environ.get("UPGRADE_FROM")):
        pytest.skip("set UPGRADE_FROM to the pg_config of an older server")
    with Server("dev", older) as old_server, Cluster(old_server) as old, Cluster(server) as new:
        with Database(old) as db:
            db.run("CREATE EXTENSION tfidf;" + TABLES)
            fill(db)
            db.run(
                "REINDEX TABLE d; INSERT INTO d VALUES (0, 'battery'); DELETE FROM d WHERE id % 9 = 1;"
                + VIEWS
            )
            before = everything(db)
        old.stop()
        new.stop()
        if old_server.major < 18 <= server.major:  # 18 turned checksums on, and both sides must agree.
            old_server.run("pg_checksums", "--enable", "--no-sync", old.data)
        sides = ["-b", old_server.bindir, "-d", old.data, "-B", server.bindir, "-D", new.data]
        server.run("pg_upgrade", "--username=postgres", "--no-sync", *sides, cwd=new.directory)
        new.start()
        with Database(new) as db:
            assert everything(db) == before
            db.run("INSERT INTO d VALUES (-1, 'pin battery')")
            db.run("VACUUM d")
            assert db.value("SELECT tfidf_index_check('ranking')") == db.value("SELECT count(*) FROM d")
