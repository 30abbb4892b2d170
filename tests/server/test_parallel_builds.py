"""A build by several processes gives an index as good as one process's, or fails as a whole."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from scripts.cluster import wait_until
from tests.database import Database
from tests.server.support import add, assert_exact, assert_recovers, assert_sound, compare, create, info

BUILD = "CREATE INDEX t_body ON t USING tfidf (body)"
WORKERS = """SELECT count(*) FROM pg_stat_activity
             WHERE backend_type = 'parallel worker' AND datname = current_database()"""
WAITING = """SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
             WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()"""
SCANS = "SELECT pg_stat_get_xact_numscans('t'::regclass)"
COUNTS = "SELECT reltuples FROM pg_class WHERE relname IN ('t', 't_body') ORDER BY relname"


def prepare(db, workers=2, index=False, **table):
    create(db, index=index, **table)
    db.run(f"ALTER TABLE t SET (parallel_workers = {workers})")


@contextmanager
def held(db, point, sql, processes):
    """Runs `sql`, and holds it until so many processes wait at `point` and the block has ended."""
    builder, gate = db.session(), db.session()
    gate.run("SELECT pg_advisory_lock(1)")
    builder.run(f"SET test.pause = '{point}'")
    *settings, statement = sql.split(";")
    for setting in settings:
        builder.run(setting)
    with ThreadPoolExecutor(1) as pool, gate:
        build = pool.submit(builder.run, statement)
        build.session = builder
        wait_until(lambda: build.done() or db.value(WAITING) == processes, "the build to wait")
        assert not build.done(), f"it never waited: {build.result()}"
        yield build


def build_together(db, sql=BUILD, workers=2):
    """Every process gets some rows, since each waits at its first for the others. Returns the session."""
    with held(db, "build-at-first-row", sql, workers + 1) as build:
        assert db.value(WORKERS) == workers
    build.result()
    return build.session


def build_without_the_leader(db, sql=BUILD):
    """The leader waits until a worker has written pages, which it does once the table has been read."""
    size = "SELECT pg_database_size(current_database())"
    before = db.value(size)
    with held(db, "build-before-leader-reads", sql, 1) as build:
        wait_until(lambda: db.value(size) > before + 8192 and not db.value(WORKERS), "the workers to finish")
    build.result()


@pytest.mark.parametrize(
    "sql",
    [
        BUILD,
        BUILD.replace("INDEX", "INDEX CONCURRENTLY"),
        "REINDEX INDEX t_body",
        "REINDEX INDEX CONCURRENTLY t_body",
    ],
)
def test_each_kind_of_build_is_shared_and_sound(db, sql):
    prepare(db, index=sql.startswith("REINDEX"))
    db.run("DELETE FROM t WHERE id % 10 = 3")
    build_together(db, sql)
    assert (info(db).segments, info(db).free_pages) == (3, 0)
    assert_sound(db)
    add(db, 3000, 50, "bulky")
    assert_recovers(db)


@pytest.mark.parametrize("kind", ["", "UNLOGGED"])
def test_processes_that_outgrow_their_memory_merge_their_own_runs(db, kind):
    prepare(db, rows=30_000, kind=kind)
    add(db, 40_000, 600, "bulky")
    build_together(db, f"SET maintenance_work_mem = '3MB'; {BUILD}")
    assert (info(db).segments, info(db).free_pages) == (3, 0)
    assert_sound(db)


def test_included_columns_filter_boost_and_count(db):
    prepare(db)
    build_together(db, f"{BUILD} INCLUDE (id)")
    assert_sound(db)
    assert_exact(db, where="id BETWEEN 300 AND 1500", boost="* (id % 7)", corpus="id > 200")
    assert_exact(db, query='"w1 w0" w4*', search="analyzer => 'standard'")


def test_fields_are_cut_by_the_analyzer_that_the_leader_was_given(db):
    prepare(db)
    db.run("""CREATE FUNCTION chosen() RETURNS text IMMUTABLE PARALLEL UNSAFE LANGUAGE sql
              RETURN tfidf_analyzer('english', more_stopwords => '{w2}')""")
    doc = "tfidf_fields('title^3', 'kettles w' || (id % 9)::text, 'body', body{})"
    indexed, scanned = doc.format(""), doc.format(" || ''")
    options = "INCLUDE (id) WITH (analyzer_function = 'public.chosen')"
    build_together(db, f"CREATE INDEX t_body ON t USING tfidf (({indexed})) {options}")
    assert db.value("SELECT tfidf_index_check('t_body')") == 2000
    db.run("SET enable_seqscan = off")
    analyzer = "'{}'".format(db.value("SELECT chosen()"))
    for sql in [
        "SELECT tfidf_model_send(tfidf_agg({doc}, {analyzer})) FROM t",
        """SELECT id, tfidf(tfidf_search('kettle title:w5 w40', analyzer => {analyzer}), {doc})
           FROM t ORDER BY 2 DESC, id LIMIT 300""",
    ]:
        ours, theirs = (sql.format(doc=doc, analyzer=analyzer) for doc in (indexed, scanned))
        with db.connection.transaction():
            scans, found = db.value(SCANS), db.rows(ours)
            assert db.value(SCANS) == scans, "the table was scanned"
        assert found == db.rows(theirs)


@pytest.mark.parametrize("build", [build_together, build_without_the_leader])
def test_the_rows_of_all_processes_are_counted(new_cluster, build):
    # PostgreSQL 18 keeps a table's old count where autovacuum is off.
    with Database(new_cluster({"autovacuum": "on", "autovacuum_naptime": "1d"})) as db:
        prepare(db)
        add(db, 3000, 3000)
        build(db, f"{BUILD} WHERE id % 2 = 0")
        assert db.column(COUNTS) == [5000, 2500]


def test_newer_text_that_only_a_worker_met_keeps_the_index_from_older_snapshots(db):
    prepare(db)
    old = db.session()
    old.run("SET enable_seqscan = off; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.run("UPDATE t SET body = 'w40' WHERE id % 50 = 0")
    build_without_the_leader(db)
    assert db.value("SELECT indcheckxmin FROM pg_index WHERE indexrelid = 't_body'::regclass")
    assert not compare(old)
    old.run("COMMIT")
    assert_sound(old)


def test_workers_see_the_rows_of_the_leaders_transaction(db):
    prepare(db)
    changes = "BEGIN; UPDATE t SET body = 'w40' WHERE id % 50 = 0; DELETE FROM t WHERE id > 1900"
    build_together(db, f"{changes}; {BUILD}").run("COMMIT")
    assert_sound(db)


@pytest.mark.parametrize(
    ("setting", "workers"),
    [
        ("max_parallel_maintenance_workers = 1", 1),
        ("max_parallel_maintenance_workers = 8", 3),
        ("maintenance_work_mem = '2MB'", 1),
    ],
)
def test_the_table_and_the_settings_limit_the_workers(db, setting, workers):
    prepare(db, workers=3)
    build_together(db, f"SET {setting}; {BUILD}", workers)
    assert info(db).segments == workers + 1


@pytest.mark.parametrize(
    "sql",
    [
        f"SET max_parallel_workers = 0; {BUILD}",
        f"SET max_parallel_maintenance_workers = 0; {BUILD}",
        f"ALTER TABLE t SET (parallel_workers = 0); {BUILD}",
        "CREATE INDEX t_body ON t USING tfidf (unsafe(body))",
        f"{BUILD} WHERE unsafe(body) IS DISTINCT FROM 'none'",
        f"CREATE TEMP TABLE t WITH (parallel_workers = 2) AS TABLE t; {BUILD}",
        f"BEGIN; TRUNCATE t; {BUILD}; TRUNCATE t; COMMIT",
    ],
)
def test_one_process_builds_where_workers_cannot(db, sql):
    prepare(db)
    db.run("CREATE FUNCTION unsafe(t text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN t; END'")
    db.run(f"SET test.pause = 'build-before-leader-reads:0'; {sql}")
    assert db.value("SELECT tfidf_index_check('t_body')") == db.value("SELECT count(*) FROM t")


def test_a_workers_error_is_the_statements(db):
    prepare(db)
    db.run("SET test.pause = 'build-before-leader-reads'")
    db.session().run("SELECT pg_advisory_lock(1)")
    error = db.error("CREATE INDEX t_body ON t USING tfidf ((body || (1 / (id - 1500))::text))")
    assert (error.sqlstate, error.context) == ("22012", "parallel worker")
    db.run(f"RESET test.pause; {BUILD}")
    assert_sound(db)


def test_a_full_disk_in_a_subtransaction_leaves_the_session_working(db):
    prepare(db)
    db.run("BEGIN; SAVEPOINT before; SET test.pause = 'write-page:2'")
    assert db.error(BUILD).sqlstate == "53100"
    db.run(f"ROLLBACK TO before; {BUILD}; COMMIT")
    assert_sound(db)


@pytest.mark.parametrize(
    ("stop", "code"),
    [
        ("SELECT pg_cancel_backend({})", "57014"),
        ("SELECT pg_terminate_backend(min(pid)) FROM pg_stat_activity WHERE leader_pid = {}", "57P01"),
    ],
)
def test_stopping_one_process_stops_them_all(db, stop, code):
    prepare(db)
    with held(db, "build-at-first-row", BUILD, 3) as build:
        db.run(stop.format(build.session.pid))
        assert build.exception().sqlstate == code
        wait_until(lambda: db.value(WORKERS) == 0, "the workers to exit")
    assert db.value("SELECT to_regclass('t_body')") is None


def test_the_workers_pages_reach_a_standby(new_cluster):
    primary = new_cluster({"wal_keep_size": "1GB"})
    standby = new_cluster({}, primary=primary)
    with Database(primary) as db:
        prepare(db)
        build_together(db)
        standby.catch_up(primary)
        assert_sound(db.session(cluster=standby))


@pytest.mark.parametrize("level", ["replica", "minimal"])
def test_the_workers_pages_survive_a_crash(new_cluster, level):
    cluster = new_cluster({"wal_level": level, "max_wal_senders": 0, "wal_skip_threshold": 0})
    with Database(cluster) as db:
        prepare(db)
        build_together(db)
        cluster.crash()
    with Database(cluster) as db:
        assert_sound(db)
