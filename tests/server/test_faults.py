"""After a kill, a cancel or a full disk at any step, every committed row is found and no page is lost."""

import pytest

from tests.database import Database
from tests.server.support import (
    FLUSH,
    LARGE_MERGE,
    SMALL_MERGE,
    add,
    adding,
    assert_exact,
    assert_recovers,
    assert_sound,
    create,
    info,
    paused,
)

VACUUM = "VACUUM (INDEX_CLEANUP on) t"
OWN_SEGMENT = "INSERT INTO t VALUES (0, bulky(1) || ' ' || bulky(2))"
INSERT_STEPS = {
    "insert-after-tail": 1,
    "insert-before-page": 2,
    "flush-after-read": FLUSH,
    "flush-before-publish": FLUSH,
    "flush-after-publish": FLUSH,
    "small-merge-before-publish": SMALL_MERGE,
    "merge-after-claim": LARGE_MERGE,
    "merge-before-checkpoint": LARGE_MERGE,
    "merge-after-step": LARGE_MERGE,
    "merge-before-publish": LARGE_MERGE,
}
VACUUM_STEPS = [
    "flush-before-publish",
    "vacuum-after-claim",
    "vacuum-before-publish",
    "vacuum-after-publish",
    "merge-after-claim",
    "merge-before-publish",
]
STEPS = [
    *((point, adding(10_000, rows, "bulky")) for point, rows in INSERT_STEPS.items()),
    ("insert-before-publish", OWN_SEGMENT),
    *((point, VACUUM) for point in VACUUM_STEPS),
]


def prepare(db):
    """A table with committed rows in segments and pending pages, some of them dead."""
    db.run("DROP TABLE IF EXISTS t")
    create(db, rows=500)
    add(db, 1000, FLUSH, "bulky")
    add(db, 2000, 50)
    db.run("DELETE FROM t WHERE id % 5 = 3")
    return db.value("SELECT count(*) FROM t")


def assert_goes_on(db, rows):
    assert db.value("SELECT count(*) FROM t") == rows
    assert_sound(db)
    add(db, 3000, 2 * FLUSH, "bulky")
    assert_recovers(db)
    assert info(db).entries == rows + 2 * FLUSH


def test_a_kill_at_each_step(new_cluster):
    cluster = new_cluster()
    for point, work in STEPS:
        with Database(cluster) as db:
            rows = prepare(db)
            db.run("CHECKPOINT")
            with paused(db.session(), point, work):
                # A commit writes out all the WAL before it, so recovery comes to this very step.
                db.run("SELECT pg_logical_emit_message(true, 'flush', '')")
                before = info(db)
                cluster.crash()
        with Database(cluster) as db:
            assert (info(db).entries, info(db).reserved_pages) == (before.entries, before.reserved_pages)
            assert_goes_on(db, rows)


@pytest.mark.parametrize(("point", "work"), STEPS, ids=[f"{work[:6]} {point}" for point, work in STEPS])
def test_a_cancel_at_each_step(db, point, work):
    rows = prepare(db)
    session = db.session()
    with paused(session, point, work) as future:
        db.run(f"SELECT pg_cancel_backend({session.pid})")
        assert future.exception().sqlstate == "57014"
    session.run("RESET test.pause")
    assert_goes_on(session, rows)


@pytest.mark.parametrize("work", [adding(10_000, SMALL_MERGE, "bulky"), VACUUM, "REINDEX INDEX t_body"])
def test_a_disk_that_fills_while_pages_are_written(db, work):
    rows = prepare(db)
    for writes in (1, 2, 3, 5, 8):
        db.run(f"SET test.pause = 'write-page:{writes}'")
        assert db.error(work).sqlstate == "53100"
        assert_sound(db)
    db.run("RESET test.pause")
    assert_goes_on(db, rows)


def test_failing_again_and_again_reserves_no_more_than_failing_once(db):
    prepare(db)
    db.run("SET test.pause = 'insert-before-publish:1'")
    reserved = set()
    for _ in range(3):
        assert db.error(OWN_SEGMENT).sqlstate == "53100"
        reserved.add(info(db).reserved_pages)
    assert reserved == {max(reserved)} != {0}


def test_an_error_caught_by_a_savepoint_frees_the_locks(db):
    rows = prepare(db)
    db.run("BEGIN; SAVEPOINT a; SET LOCAL test.pause = 'flush-before-publish:1'")
    assert db.error(adding(10_000, FLUSH, "bulky")).sqlstate == "53100"
    db.run("ROLLBACK TO a")
    assert db.value("SELECT count(*) FROM pg_locks WHERE locktype = 'page' AND pid = pg_backend_pid()") == 0
    db.run("COMMIT")
    assert_goes_on(db, rows)


@pytest.mark.parametrize("point", ["statistics-after-view", "statistics-after-map"])
def test_a_cancelled_query_leaves_nothing_wrong_in_the_cache(db, point):
    prepare(db)
    reader = db.session()
    assert_exact(reader)
    db.run("DELETE FROM t WHERE id % 5 = 1")
    with paused(reader, point, assert_exact) as query:
        db.run(f"SELECT pg_cancel_backend({reader.pid})")
        assert query.exception().sqlstate == "57014"
    assert_exact(reader)


def test_an_unlogged_index_is_empty_and_usable_after_a_crash(new_cluster):
    cluster = new_cluster()
    with Database(cluster) as db:
        create(db, kind="UNLOGGED")
        cluster.crash()
    with Database(cluster) as db:
        assert info(db).entries == 0
        add(db, 1, 500)
        assert_goes_on(db, 500)


def test_vacuum_frees_what_it_can_on_a_full_disk(db):
    create(db, rows=3000)
    add(db, 5000, SMALL_MERGE, "bulky")
    db.run("REINDEX INDEX t_body")
    add(db, 6000, 30)
    db.run("DELETE FROM t WHERE id % 2 = 0; SET test.pause = 'extend-file:0'")
    size = db.value("SELECT pg_relation_size('t_body')")
    assert db.error(adding(10_000, LARGE_MERGE, "bulky")).sqlstate == "53100"
    db.run(VACUUM)
    assert db.value("SELECT pg_relation_size('t_body')") == size
    assert info(db).entries == db.value("SELECT count(*) FROM t")
    assert db.notices == ['there is no room to compact index "t_body"']
    assert_sound(db)
    db.run("RESET test.pause")
    assert_recovers(db)
    assert info(db).dead_entries == 0


def test_documents_that_each_need_a_segment_load_in_any_number(db):
    create(db, rows=0)
    words = "SELECT string_agg(g || 'w' || n, ' ') FROM generate_series(1, 3000) n"
    db.run(f"INSERT INTO t SELECT g, ({words}) FROM generate_series(1, 900) g")
    db.run("DELETE FROM t WHERE id % 3 = 0")
    assert_recovers(db)
