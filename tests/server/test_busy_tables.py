"""Statistics stay exact, and few pages are read, when the changed pages do not fit in shared buffers."""

import pytest

from tests.database import Database
from tests.server.support import add, assert_exact, create, info, paused

# The WAL is flushed only by a commit that waits for it, or to make room for another page.
SETTINGS = {
    "shared_buffers": "1MB",
    "wal_buffers": "4MB",
    "wal_writer_delay": "10s",
    "wal_writer_flush_after": "1GB",
    "bgwriter_lru_maxpages": 0,
    "enable_seqscan": "off",
}
SCORE = "SELECT tfidf('w1 w5 w40', body{}) FROM t WHERE id = 2"
WRITES = [
    "DELETE FROM t WHERE id IN (501, 2501)",
    "UPDATE t SET body = 'w1 w5' WHERE id IN (1001, 3001)",
    "UPDATE t SET n = 1 WHERE id = 1501",
    "INSERT INTO t VALUES (0, 'w40'), (-1, 'w5')",
]


def make_busy(db, kind=""):
    """Table `t`, with several times more pages to check than buffers, and nothing left to prune."""
    create(db, rows=6000, kind=kind, options="fillfactor = 10")
    db.run("UPDATE t SET body = 'w1 w5 w40' WHERE id = 2")
    db.run("DELETE FROM t WHERE id % 5 = 0")
    db.run("SELECT count(body) FROM t")
    assert info(db).heap_pages_to_check > 400


@pytest.fixture
def busy(new_cluster):
    with Database(new_cluster(SETTINGS)) as db:
        make_busy(db)
        yield db


def pages_read(db):
    """Asserts that a score is a scan's. Returns how many of the table's pages it took."""
    fetched = "SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)"
    with db.connection.transaction():
        before = db.value(fetched)
        score = db.value(SCORE.format(""))
        pages = db.value(fetched) - before
        assert score == db.value(SCORE.format(" || '', (SELECT tfidf_agg(body || '') FROM t)")) > 0
    return pages


def assert_reads_little(db):
    assert pages_read(db) < 20
    assert_exact(db)


def assert_reads_all(db):
    assert pages_read(db) > 300
    assert_exact(db)


def fill_the_file(db):
    """Leaves so little of the WAL's file that skipping to the next does not make the WAL too long."""
    left = "16777216 - (pg_current_wal_insert_lsn() - '0/0') % 16777216"
    db.run(f"SELECT pg_logical_emit_message(true, '', repeat('x', (({left}) * 0.99)::int))")


def evict(db):
    db.run("SELECT count(body) FROM t WHERE id > 0")


@pytest.mark.parametrize("level", ["READ COMMITTED", "SERIALIZABLE"])
@pytest.mark.parametrize(
    "settings", [{}, {"wal_level": "minimal", "max_wal_senders": 0}, {"wal_compression": "pglz"}]
)
def test_only_the_pages_that_the_wal_names_are_read_again(new_cluster, settings, level):
    with Database(new_cluster(SETTINGS | settings)) as db:
        make_busy(db)
        db.run(f"SET default_transaction_isolation = '{level}'")
        assert_reads_all(db)
        for write in WRITES:
            db.run(write)
            evict(db)
            assert_reads_little(db)


@pytest.mark.parametrize("is_evicted_meanwhile", [False, True])
def test_a_change_whose_wal_is_not_flushed_is_seen(busy, is_evicted_meanwhile):
    writer = busy.session()
    writer.run("SET synchronous_commit = off")
    assert_reads_all(busy)
    unflushed = 0
    for write in WRITES:
        writer.run(write)
        with paused(busy, "statistics-after-buffers", assert_reads_little) as query:
            unflushed += writer.value("SELECT pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn()")
            if is_evicted_meanwhile:
                evict(writer)
        query.result()
    assert unflushed


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("who", ["the reader", "another"])
def test_the_end_of_a_transaction_is_seen_though_the_wal_names_no_page(busy, who, ending):
    writer = busy if who == "the reader" else busy.session()
    assert_reads_all(busy)
    for step in ["BEGIN", *WRITES, ending]:
        writer.run(step)
        assert_reads_little(busy)


def test_the_wal_is_followed_from_one_file_to_the_next(busy):
    fill_the_file(busy)
    assert_reads_all(busy)
    busy.run(WRITES[0])
    busy.run("SELECT pg_switch_wal()")
    assert_reads_little(busy)
    busy.run(WRITES[1])
    assert_reads_little(busy)
    fill_the_file(busy)
    assert_reads_all(busy)
    busy.run("SELECT pg_logical_emit_message(true, '', repeat('x', 300000))")
    busy.run(WRITES[2])
    assert_reads_little(busy)


def test_pages_are_compared_when_the_wal_is_long(busy):
    assert_reads_all(busy)
    busy.run(WRITES[0])
    busy.run("CREATE TABLE other AS SELECT generate_series(1, 100000)")
    assert_reads_all(busy)
    busy.run(WRITES[1])
    assert_reads_little(busy)


def test_pages_are_compared_when_the_wal_is_gone(busy):
    fill_the_file(busy)
    assert_reads_all(busy)
    busy.run(WRITES[0])
    file = busy.value("SELECT pg_walfile_name(pg_current_wal_lsn())")
    busy.run("SELECT pg_switch_wal()")
    busy.run("CHECKPOINT")
    assert file not in busy.column("SELECT name FROM pg_ls_waldir()")
    assert_reads_all(busy)


def test_an_unlogged_table_is_read_again(new_cluster):
    with Database(new_cluster(SETTINGS)) as db:
        make_busy(db, "UNLOGGED")
        for write in WRITES:
            db.run(write)
            assert_reads_all(db)


def test_rows_that_take_the_places_of_vacuumed_ones_are_counted(busy):
    holder = busy.session()
    assert_reads_all(busy)
    # Its snapshot lets VACUUM free the old rows' places, and keeps the pages from being all-visible.
    holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    busy.run("UPDATE t SET n = 1 WHERE id % 5 = 1")
    assert_exact(busy)
    busy.run("VACUUM (INDEX_CLEANUP on) t")
    add(busy, 10_000, 300)
    assert_exact(busy)


def test_a_new_connection_starts_from_what_another_has_found(busy):
    assert_reads_all(busy)
    for write in WRITES:
        busy.run(write)
        with busy.session() as new:
            assert_reads_little(new)


def test_what_is_handed_over_keeps_up_with_the_writes(busy):
    assert_reads_all(busy)
    for number in range(1, 6000, 50):
        busy.run(f"DELETE FROM t WHERE id = {number}")
        busy.run(SCORE.format(""))
    assert_reads_little(busy.session())


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_a_writer_does_not_hand_over_its_own_rows(busy, ending):
    for step in ["BEGIN", *WRITES]:
        busy.run(step)
    assert_reads_all(busy)
    assert_reads_little(busy.session())
    busy.run(ending)
    assert_reads_little(busy.session())


def test_an_older_snapshot_does_not_start_from_what_a_newer_has_found(busy):
    old = busy.session()
    old.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    for write in WRITES:
        busy.run(write)
    assert_reads_all(busy)
    assert_reads_all(old)
    assert_reads_little(busy.session())


@pytest.mark.parametrize("upkeep", ["VACUUM t", "REINDEX INDEX t_body", "VACUUM FULL t"])
def test_what_was_handed_over_before_upkeep_does_not_mislead(busy, upkeep):
    assert_reads_all(busy)
    busy.run(upkeep)
    add(busy, 10_000, 300)
    busy.run("DELETE FROM t WHERE id % 5 = 1")
    assert_exact(busy.session())


def test_nothing_is_handed_over_a_crash(busy):
    busy.run("SET synchronous_commit = off")
    assert_reads_all(busy)
    busy.run(WRITES[0])
    busy.cluster.crash()
    with Database(busy.cluster) as db:
        assert_reads_all(db)


def test_a_database_that_was_changed_in_another_tablespace_is_checked_again(busy):
    busy.run("SET allow_in_place_tablespaces = on")
    busy.run("CREATE TABLESPACE away LOCATION ''")
    busy.run("CREATE DATABASE moved")
    with Database(busy.cluster, "moved") as db:
        db.run("CREATE EXTENSION tfidf")
        make_busy(db)
        assert_reads_all(db)
    for tablespace, write in [("away", WRITES[0]), ("pg_default", WRITES[3])]:
        busy.run(f"ALTER DATABASE moved SET TABLESPACE {tablespace}")
        with Database(busy.cluster, "moved") as db:
            db.run(write)
    with Database(busy.cluster, "moved") as db:
        assert_reads_all(db)


def test_shared_memory_stays_bounded_however_many_indexes_there_are(new_cluster):
    cluster = new_cluster(SETTINGS | {"dynamic_shared_memory_type": "mmap"})
    with Database(cluster) as db:
        create(db, rows=500, options="fillfactor = 10")
        db.run("DELETE FROM t WHERE id % 5 = 0")
        before = len(db.column("SELECT pg_ls_dir('pg_dynshmem')"))
        for _ in range(80):
            db.run("REINDEX INDEX t_body")
            db.run("DELETE FROM t WHERE id = (SELECT max(id) FROM t)")
            assert_exact(db)
        assert len(db.column("SELECT pg_ls_dir('pg_dynshmem')")) == before + 64


def test_a_standby_follows_the_wal_that_it_replays_and_goes_on_when_promoted(new_cluster):
    primary = new_cluster(SETTINGS | {"wal_keep_size": "1GB"})
    with Database(primary) as db:
        make_busy(db)
        standby = new_cluster(SETTINGS, primary=primary)
        reader = db.session(cluster=standby)
        assert_reads_all(reader)
        for write in WRITES[:2]:
            db.run(write)
            standby.catch_up(primary)
            assert_reads_little(reader)
            assert_reads_little(reader.session())
        standby.promote()
        reader.run(WRITES[2])
        assert_reads_all(reader)
        reader.run(WRITES[3])
        assert_reads_little(reader)
