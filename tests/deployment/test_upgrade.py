"""A database of release 0.1.0 works under this library, before and after ALTER EXTENSION."""

import os
import subprocess
from pathlib import Path

import pytest

from scripts.cluster import Cluster
from scripts.server import REPOSITORY, Server
from tests.conftest import SETTINGS
from tests.database import BUILD, Database
from tests.sql import texts

RELEASE = "d64f9b4"

SCHEMA = """
    CREATE EXTENSION tfidf;
    CREATE TABLE d (id serial PRIMARY KEY, body text);
    CREATE INDEX plain ON d USING tfidf (body);
    CREATE INDEX stems ON d USING tfidf (body) WITH (analyzer = 'english')"""
STORED = """
    CREATE TABLE models AS
        SELECT name, tfidf_agg(body, name) AS model
        FROM d, unnest('{standard,english,thai,vietnamese}'::text[]) name GROUP BY name;
    CREATE TABLE vectors AS
        SELECT id, name, tfidf_vector(body, model, 'sklearn') AS vector FROM d, models WHERE id % 40 = 1;
    CREATE TABLE kept AS SELECT * FROM d WHERE id % 40 = 1
        UNION ALL SELECT 0, 'The baker''s C++ my_file: 12,000 ๒๕ 🔥 l''avion Noé '
            'โรงพยาบาลกันน้ำครับ không kích ứng';
    CREATE TABLE odd AS
        SELECT tfidf_agg(body, tfidf_analyzer('vietnamese', unaccent => true, ngrams => 2)) model FROM kept;
    CREATE TABLE tagged (body text, terms text[] GENERATED ALWAYS AS (tfidf_tokens(body)) STORED);
    CREATE INDEX by_terms ON tagged USING gin (tfidf_tokens(body, 'english'));
    CREATE VIEW ranked AS SELECT id, tfidf('battery cable', body, 'english', 'bm25') AS score FROM d;
    CREATE VIEW keywords AS SELECT id, k.* FROM d, tfidf_keywords(body, 'english') k WHERE id < 9;
    CREATE VIEW terms AS SELECT * FROM tfidf_terms((SELECT tfidf_agg(body) FROM d), top => 9);
    CREATE VIEW counts AS
        SELECT tfidf_doc_freq('battery', body), tfidf_analyzer('english', ngrams => 2) FROM d"""
# What stored values give must never change.
FROM_STORED = [
    "SELECT name, tfidf_model_send(model), model::text FROM models ORDER BY 1",
    "SELECT id, name, vector::text FROM vectors ORDER BY 1, 2",
    """SELECT id, name, tfidf_vector_send(vector), tfidf_cosine(vector, tfidf_vector(body, model))
       FROM vectors JOIN kept USING (id) JOIN models USING (name) ORDER BY 1, 2""",
    """SELECT id, name, tfidf_vector(body, model, 'sklearn')::text, tfidf('battery ราคา pin', body, model)
       FROM kept, models ORDER BY 1, 2""",
    "SELECT id, tfidf_vector(body, model, 'bm25')::text, model::text FROM kept, odd ORDER BY 1",
]
# Each is asked of `d`, and of a copy that has no index.
FROM_TABLE = [
    "SELECT tfidf('battery cable', body, 'english', 'bm25') FROM {0} ORDER BY 1 DESC LIMIT 20",
    "SELECT id FROM {0} WHERE tfidf_contains('battery', body) ORDER BY id",
    "SELECT k.* FROM {0}, tfidf_keywords(body, 'english') k WHERE id = 2",
    "SELECT tfidf('battery', body, (SELECT tfidf_agg(body) FROM {0})) FROM {0} ORDER BY 1 DESC LIMIT 20",
    "SELECT tfidf_model_send(tfidf_agg(body, 'english')), tfidf_doc_freq('battery', body) FROM {0}",
]
# Every object of the extension, with all that pg_dump would say of it.
CATALOG = """
    SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::text),
        (SELECT concat(pg_get_function_arguments(oid), pg_get_function_result(oid), prosrc, probin,
                       provolatile, proparallel, proisstrict, proleakproof,
                       procost, prorows, prosupport, proacl)
         FROM pg_proc WHERE oid = objid AND classid = 'pg_proc'::regclass),
        (SELECT concat(aggtransfn, aggfinalfn, aggcombinefn, aggserialfn, aggtranstype::regtype, agginitval)
         FROM pg_aggregate WHERE aggfnoid = objid AND classid = 'pg_proc'::regclass)
    FROM pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'tfidf')
    UNION ALL SELECT amopopr::regoperator::text, amopstrategy::text, amoppurpose::text, ''
    FROM pg_amop JOIN pg_am ON pg_am.oid = amopmethod WHERE amname = 'tfidf'
    ORDER BY 1"""


def install_release(server):
    """Builds the release from the repository's history, apart from our own build and unoptimised."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target")) / f"release-{RELEASE}"
    source = target / "source"
    if not (source / "scripts/install.sh").exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=REPOSITORY, capture_output=True)
        if archive.returncode:
            pytest.skip(f"this checkout does not have commit {RELEASE}")
        source.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
        manifest = source / "Cargo.toml"
        manifest.write_text(manifest.read_text().split("[profile.dev]")[0] + "[profile.dev]\ndebug = false\n")
    settings = {"CARGO_TARGET_DIR": str(target), "PG_CONFIG": server.pg_config, "DESTDIR": str(server.root)}
    subprocess.run([source / "scripts/install.sh", "dev"], env=os.environ | settings, check=True)


def write(db, seed):
    """Leaves segments, dead entries and pending ones."""
    bodies = [text for language in texts.WORDS for text in texts.documents(language, 400, seed=seed)]
    db.run("INSERT INTO d (body) SELECT unnest(%s::text[])", [*bodies, None])
    db.run(f"DELETE FROM d WHERE id % 23 = {seed + 10}")
    db.run("VACUUM (INDEX_CLEANUP on) d")
    db.run(f"UPDATE d SET body = body || ' batteries' WHERE id % 97 = {seed + 10}")


def assert_right(db):
    db.run("DROP TABLE IF EXISTS copy; CREATE TABLE copy AS TABLE d; SET enable_seqscan = off")
    for question in FROM_TABLE:
        assert db.rows(question.format("d")) == db.rows(question.format("copy"))
    assert all(db.rows(f"TABLE {view}") for view in ["ranked", "keywords", "terms", "counts"])
    for index in "plain", "stems":
        assert db.value("SELECT tfidf_index_check(%s)", index) == db.value("SELECT count(*) FROM d")


def assert_updated(db):
    stale = [
        "generated column public.tagged.terms",
        *(f"index public.{name}" for name in ["by_terms", "plain", "stems"]),
    ]
    warnings = [notice for notice in db.notices if "release 0.1.0" in notice]
    assert warnings == [f"{what} may hold terms of release 0.1.0" for what in stale]
    assert sum("terms of analysis revision 1" in notice for notice in db.notices) == 1

    first = "tfidf_analyzer('english', revision => 1)"
    assert "Index: stems" in db.plan(
        f"SELECT id FROM d ORDER BY tfidf('battery', body, {first}) DESC LIMIT 1"
    )
    both = "SELECT model FROM models WHERE name = 'english' UNION ALL SELECT tfidf_agg('mug'::text, {})"
    merge = f"SELECT tfidf_docs(tfidf_merge(model)) - max(tfidf_docs(model)) FROM ({both}) two"
    assert db.value(merge.format(first)) == 1
    assert "revision => 1" in db.error(merge.format("'english'")).message_hint


@pytest.mark.skipif(BUILD == "release", reason="the dev build's run covers it")
def test_upgrade_from_the_first_release():
    with Server(None) as server:
        install_release(server)
        with Cluster(server, SETTINGS) as cluster:
            with Database(cluster) as db:
                db.run(SCHEMA)
                write(db, 1)
                db.run(STORED)
                state = db.row("SELECT dead_entries, pending_entries FROM tfidf_index_info('stems')")
                assert all(state)
                stored = [db.rows(question) for question in FROM_STORED]
            server.install(BUILD, server.root)

            with Database(cluster) as db:
                for seed, step in enumerate(["SELECT", "ALTER EXTENSION tfidf UPDATE", "REINDEX TABLE d"], 2):
                    db.run(step)
                    if step.startswith("ALTER"):
                        assert_updated(db)
                    assert_right(db)
                    write(db, seed)
                    assert_right(db)
                    assert [db.rows(question) for question in FROM_STORED] == stored
                assert "Scan" not in db.plan(FROM_TABLE[-1].format("d"))
                db.run("CREATE DATABASE fresh")
                with Database(cluster, "fresh") as fresh:
                    fresh.run("CREATE EXTENSION tfidf")
                    assert db.rows(CATALOG) == fresh.rows(CATALOG)
