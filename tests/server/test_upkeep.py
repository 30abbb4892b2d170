"""Inserts, flushes, merges and vacuums that meet each other."""

import pytest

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
    waiting,
)

DELETE = "DELETE FROM t WHERE id % 10 = 3"
VACUUM = "VACUUM (INDEX_CLEANUP on) t"


@pytest.mark.parametrize(
    ("point", "rows"),
    [
        ("flush-before-publish", FLUSH),
        ("small-merge-before-publish", SMALL_MERGE),
        ("merge-before-checkpoint", LARGE_MERGE),
        ("merge-before-publish", LARGE_MERGE),
    ],
)
def test_a_vacuum_waits_for_a_flush_or_merge_that_holds_its_dead_entries(db, point, rows):
    create(db)
    add(db, 3000, 100)
    db.run(DELETE)
    gate = db.session()
    with (
        paused(db.session(), point, adding(5000, rows, "bulky"), gate) as insert,
        waiting(db.session(), VACUUM, gate.close) as vacuum,
    ):
        assert_exact(db)
    insert.result()
    vacuum.result()
    assert info(db).entries == 2100 - 210 + rows
    assert_recovers(db)


@pytest.mark.parametrize("point", ["vacuum-after-claim", "vacuum-before-publish", "merge-before-publish"])
def test_writers_merge_around_the_segments_that_a_vacuum_has_claimed(db, point):
    create(db)
    add(db, 3000, 3 * FLUSH, "bulky")
    db.run(DELETE)
    with paused(db.session(), point, VACUUM) as vacuum:
        db.run("SET lock_timeout = '20s'")
        add(db, 5000, 2 * SMALL_MERGE, "bulky")
        assert info(db).segments < 16
        assert_exact(db)
    vacuum.result()
    assert info(db).entries == db.value("SELECT count(*) FROM t")
    assert_recovers(db)


@pytest.mark.parametrize("point", ["insert-after-tail", "insert-before-page"])
def test_a_slow_insert_does_not_write_to_a_page_that_was_flushed(db, point):
    create(db)
    add(db, 3000, 1, "bulky")
    with paused(db.session(), point, adding(4000, 1, "bulky" if "page" in point else "doc")) as insert:
        add(db, 5000, SMALL_MERGE if "page" in point else 0, "bulky")
        db.run(VACUUM)
    insert.result()
    assert_recovers(db)


def test_an_insert_during_a_flush_is_kept(db):
    create(db)
    add(db, 3000, 5)
    with paused(db.session(), "flush-after-read", VACUUM) as vacuum:
        add(db, 4000, 5)
    vacuum.result()
    assert_recovers(db)


def test_a_large_merge_is_spread_over_many_inserts_and_none_waits_for_it(db):
    create(db)
    with paused(db.session(), "merge-after-step", adding(5000, LARGE_MERGE, "bulky")) as insert:
        assert info(db).merging
        db.run("SET lock_timeout = '20s'")
        add(db, 9000, SMALL_MERGE, "bulky")
        assert info(db).merging
        assert info(db).pending_entries < FLUSH
    insert.result()
    assert not info(db).merging
    assert_sound(db)


def test_a_cursor_goes_on_after_its_pages_are_reused(db):
    create(db)
    db.run("SET enable_seqscan = off")
    ranking = "SELECT id, tfidf('w1 w5', body) AS score FROM t ORDER BY score DESC"
    expected = db.rows(ranking)
    db.run(f"BEGIN; DECLARE old CURSOR FOR {ranking}")
    found = db.rows("FETCH 5 old")
    add(db.session(), 5000, 2 * SMALL_MERGE, "bulky")
    assert found + db.rows("FETCH ALL old") == expected


def test_a_huge_document_can_be_cancelled_and_then_indexed(db):
    create(db)
    huge = """INSERT INTO t SELECT 0, repeat(string_agg('w' || i, ' ') || ' ', 80)
              FROM generate_series(1, 100000) i"""
    writer = db.session()
    with paused(writer, "write-page", huge) as insert:
        db.run(f"SELECT pg_cancel_backend({writer.pid})")
        assert insert.exception().sqlstate == "57014"
    assert info(db).reserved_pages > 0
    db.run(huge)
    assert db.value("SELECT octet_length(body) FROM t WHERE id = 0") > 50 << 20
    assert (info(db).reserved_pages, db.value("SELECT tfidf_index_check('t_body')")) == (0, 2001)
    assert db.column("SELECT id FROM t ORDER BY tfidf('w99999', body) DESC LIMIT 1") == [0]
