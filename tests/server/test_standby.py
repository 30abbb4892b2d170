"""A streaming standby gives a scan's answers, with no feedback to hold the primary back."""

import psycopg
import pytest

from scripts.cluster import wait_until
from tests.database import Database
from tests.server.support import (
    LARGE_MERGE,
    SMALL_MERGE,
    add,
    adding,
    assert_exact,
    assert_recovers,
    assert_sound,
    compare,
    create,
    info,
    paused,
    waiting,
)


@pytest.fixture
def pair(new_cluster):
    """A primary and a session on its standby, whose replay compares each index page with the primary's."""
    primary = new_cluster({"wal_consistency_checking": "generic", "wal_keep_size": "1GB"})
    standby = new_cluster({"hot_standby_feedback": "off", "max_standby_streaming_delay": 0}, primary=primary)
    with Database(primary) as db:
        create(db)
        standby.catch_up(primary)
        yield db, db.session(cluster=standby)
    assert "inconsistent page" not in standby.log()


def replay(db, standby):
    standby.cluster.catch_up(db.cluster)


def test_a_vacuum_replayed_in_the_middle_does_not_revive_deleted_rows(pair):
    db, standby = pair
    for remainder, point in enumerate(["statistics-after-view", "statistics-after-map"]):
        db.run(f"DELETE FROM t WHERE id % 10 = {remainder}")
        replay(db, standby)
        with paused(standby, point, assert_exact) as query:
            db.run("VACUUM t")
            replay(db, standby)
        query.result()


def test_a_page_is_never_all_visible_to_a_snapshot_that_cannot_see_its_rows(pair):
    db, standby = pair
    standby.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert_exact(standby)
    add(db, 5000, 200)
    replay(db, standby)
    assert_exact(standby)
    db.run("VACUUM t")
    replay(db, standby)
    with pytest.raises(psycopg.OperationalError):
        compare(standby)
    assert "conflict with recovery" in standby.cluster.log()


def test_a_cursor_goes_on_after_replay_reuses_its_pages(pair):
    db, standby = pair
    standby.run("SET enable_seqscan = off")
    ranking = "SELECT id, tfidf('w1 w5', body) AS score FROM t ORDER BY score DESC"
    expected = standby.rows(ranking)
    standby.run(f"BEGIN; DECLARE old CURSOR FOR {ranking}")
    found = standby.rows("FETCH 5 old")
    add(db, 5000, 2 * SMALL_MERGE, "bulky")
    replay(db, standby)
    assert found + standby.rows("FETCH ALL old") == expected


def test_an_index_built_concurrently_does_not_serve_an_older_snapshot(pair):
    db, standby = pair
    standby.run("SET enable_seqscan = off; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    # Replay would cancel the snapshot if the primary pruned catalog rows that it can still see.
    with standby.session() as admin:
        admin.run("ALTER SYSTEM SET hot_standby_feedback = on")
        admin.run("SELECT pg_reload_conf()")
    wait_until(lambda: db.value("SELECT backend_xmin FROM pg_stat_replication"), "feedback")
    db.run("DELETE FROM t WHERE id % 10 = 3")
    db.run("REINDEX INDEX CONCURRENTLY t_body")
    replay(db, standby)
    assert info(db).entries == 1800
    compare(standby, limit=3000)
    compare(standby, limit=3000, where="tfidf_contains('w1', {body})")
    standby.run("COMMIT")
    assert_exact(standby)


def keep_catalog_rows(db):
    """Holds a snapshot on the primary: replay of its pruning of the catalogs would cancel a query."""
    db.session().run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")


def test_an_index_that_is_dropped_during_planning_is_passed_over(pair):
    db, standby = pair
    keep_catalog_rows(db)
    replay(db, standby)
    with paused(standby, "indexes-after-listing", compare) as query:
        db.run("DROP INDEX CONCURRENTLY t_body")
        replay(db, standby)
    assert not query.result(), "only a scan can answer"


def test_an_index_that_is_retired_after_planning_does_not_serve_a_newer_snapshot(pair):
    """A concurrent drop or reindex waits for the primary's queries alone before it stops the inserts."""
    db, standby = pair
    db.run(
        """CREATE FUNCTION planned() RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 40; END'"""
    )
    keep_catalog_rows(db)
    replay(db, standby)
    ranking = "SELECT tfidf('w1 w5', body) FROM t ORDER BY 1 DESC LIMIT "
    gate, first, second = standby.session(), db.session(), db.session()
    gate.run("SELECT pg_advisory_lock(1)")
    first.run("BEGIN; LOCK t IN ACCESS SHARE MODE")
    with (
        waiting(standby, ranking + "planned()", gate.close) as query,
        waiting(db.session(), "DROP INDEX CONCURRENTLY t_body", lambda: (first.close(), second.close())),
    ):
        second.run("BEGIN; LOCK t IN ACCESS SHARE MODE")
        first.run("COMMIT")
        is_ready = "SELECT indisready FROM pg_index WHERE indexrelid = 't_body'::regclass"
        wait_until(lambda: not db.value(is_ready), "the index to be retired")
        add(db, 5000, 200)
        replay(db, standby)
        gate.close()
        assert query.result().fetchall() == db.rows(ranking + "40")


def test_a_standby_promoted_in_the_middle_of_a_merge_finishes_it(pair):
    db, standby = pair
    db.run("DELETE FROM t WHERE id % 10 = 3")
    db.run("VACUUM t")
    with paused(db.session(), "merge-before-publish", adding(5000, LARGE_MERGE, "bulky")):
        replay(db, standby)
        assert_sound(standby)
        db.cluster.stop("immediate")
    standby.cluster.promote()
    assert info(standby).merging
    add(standby, 9000, SMALL_MERGE, "bulky")
    assert not info(standby).merging
    assert_recovers(standby)
