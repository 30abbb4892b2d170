"""N, df and the mean length are those of the statement's snapshot, whatever else is going on."""

import pytest

from tests.server.support import add, assert_exact, assert_sound, compare, create, info, paused

DELETE = "DELETE FROM t WHERE id % 10 = 3"


@pytest.mark.parametrize("point", ["statistics-after-view", "statistics-after-map"])
def test_a_vacuum_in_the_middle_does_not_revive_deleted_rows(db, point):
    create(db)
    db.run(DELETE)
    with paused(db.session(), point, assert_exact) as query:
        db.run("VACUUM t")
        assert (info(db).dead_entries, info(db).heap_pages_to_check) == (200, 0)
    query.result()


@pytest.mark.parametrize("point", ["statistics-before-view", "statistics-after-view", "statistics-after-map"])
def test_rows_put_on_clean_pages_in_the_middle_are_not_counted(db, point):
    create(db)
    assert info(db).heap_pages_to_check == 0
    with paused(db.session(), point, assert_exact) as query:
        db.run("UPDATE t SET body = 'w1 w5' WHERE id % 100 = 0")
    query.result()


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("write", [DELETE, "INSERT INTO t VALUES (0, 'w5')"])
def test_the_end_of_a_transaction_is_seen_though_no_page_changes(db, write, ending):
    create(db)
    writer = db.session()
    writer.run("BEGIN")
    writer.run(write)
    assert_exact(db)
    writer.run(ending)
    assert_exact(db)


@pytest.mark.parametrize("kind", ["UNLOGGED", "TEMPORARY"])
def test_changes_are_seen_on_pages_that_have_no_lsn(db, kind):
    create(db, kind=kind)
    for remainder in range(3):
        db.run(f"DELETE FROM t WHERE id % 10 = {remainder}")
        assert_exact(db)


def test_heap_only_updates_pruning_and_aborted_inserts_count_once_or_never(db):
    create(db)
    for _ in range(8):
        db.run("UPDATE t SET n = n + 1 WHERE id % 9 = 0")
        with db.connection.transaction(force_rollback=True):
            add(db, 5000, 30)
        assert_exact(db)
    assert info(db).entries == 2000 + 8 * 30, "the updates were not heap-only"
    db.run("DELETE FROM t WHERE id % 18 = 0")
    assert_sound(db)


def test_the_loser_of_an_upsert_race_is_not_counted(db):
    create(db)
    upsert = "INSERT INTO t VALUES (0, 'w5 w40') ON CONFLICT (id) DO NOTHING"
    with paused(db.session(), "insert-after-tail", upsert) as loser:
        db.run(upsert)
        assert_exact(db)
    assert (loser.result().rowcount, info(db).entries) == (0, 2002)
    assert_sound(db)


def test_savepoints_change_what_a_transaction_counts(db):
    create(db)
    steps = ["SAVEPOINT a", DELETE, "SAVEPOINT b", "INSERT INTO t VALUES (0, 'w5')", "ROLLBACK TO b"]
    for step in ["BEGIN", *steps, "ROLLBACK TO a", *steps, "RELEASE a", "ROLLBACK"]:
        db.run(step)
        assert_exact(db)


@pytest.mark.parametrize("deleter", ["same session", "another session"])
def test_a_cursor_keeps_its_snapshot_after_newer_queries(db, deleter):
    create(db)
    db.run("SET enable_seqscan = off")
    ranking = "SELECT tfidf('w1 w5', body) AS score FROM t ORDER BY score DESC"
    before = db.column(ranking)
    db.run(f"BEGIN; DECLARE old CURSOR FOR {ranking}")
    (db if deleter == "same session" else db.session()).run(DELETE)
    assert_exact(db)
    assert db.column("FETCH ALL old") == before
    assert_exact(db)


def test_a_reused_tid_counts_for_its_new_row_only(db):
    create(db, options="fillfactor = 100")
    freed = db.column("DELETE FROM t WHERE id % 20 = 0 RETURNING ctid")
    db.run("VACUUM t")
    old = db.session()
    old.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert_exact(old)
    add(db, 5000, 100)
    assert set(freed) & set(db.column("SELECT ctid FROM t"))
    assert info(db).dead_entries == 100
    assert_sound(db)
    assert_sound(old)


@pytest.mark.parametrize("cleanup", ["off", "auto"])
def test_a_vacuum_that_skips_the_index_leaves_it_exact(db, cleanup):
    create(db, rows=10_000)
    db.run("DELETE FROM t WHERE id = 7")
    db.run(f"VACUUM (INDEX_CLEANUP {cleanup}) t")
    assert (info(db).entries, info(db).heap_pages_to_check) == (10_000, 1)
    assert_exact(db)


@pytest.mark.parametrize("rewrite", ["VACUUM FULL t", "CLUSTER t USING t_id"])
def test_a_table_with_no_visibility_map_is_read_once_for_a_snapshot(db, rewrite):
    create(db, rows=5000)
    db.run(DELETE)
    db.run(rewrite)
    pages = info(db).heap_pages
    assert info(db).heap_pages_to_check == pages > 20

    def pages_read():
        fetched = "SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)"
        with db.connection.transaction():
            before = db.value(fetched)
            db.run("SELECT id FROM t ORDER BY tfidf('w5', body) DESC LIMIT 1")
            return db.value(fetched) - before

    db.run("SET enable_seqscan = off")
    assert pages_read() >= pages
    assert pages_read() <= 2
    db.run("DELETE FROM t WHERE id = 1")
    assert pages_read() <= 4
    assert_exact(db)


def test_updates_of_other_columns_show_as_pages_to_check(db):
    create(db)
    pages = db.column("UPDATE t SET n = 1 WHERE id % 400 = 0 RETURNING (ctid::text::point)[0]")
    assert info(db).heap_pages_to_check == len(set(pages)) == 5
    assert_exact(db)


def test_truncating_and_loading_frozen_rows_in_one_transaction(db):
    create(db)
    with db.connection.transaction():
        # Each load has the same segment ids and hides the same TIDs, but has other words there.
        for modulus in (7, 2, 3):
            db.run("TRUNCATE t")
            with db.connection.cursor().copy("COPY t (id, body) FROM STDIN (FREEZE)") as copy:
                for number in range(1000):
                    copy.write_row((number, ("w1 w1 " if number % modulus else "w5,,, ") + "y" * 200))
            db.run("DELETE FROM t WHERE id % 100 = 3")
            assert_exact(db)
    assert_sound(db)


def test_a_statement_does_not_count_the_rows_that_it_writes(db):
    create(db)
    db.run("SET enable_seqscan = off")
    score = "tfidf('w1 w5', body)"
    expected = dict(db.rows(f"SELECT id, {score} FROM t WHERE id % 10 = 3"))
    update = f"UPDATE t SET n = 1, body = body || '' WHERE id % 10 = 3 RETURNING id, {score}"
    assert dict(db.rows(update)) == expected
    assert dict(db.rows(f"{DELETE} RETURNING id, {score}")) == expected


@pytest.mark.parametrize(
    "write", ["INSERT INTO t VALUES ({id} + 5000, 'w5')", "DELETE FROM t WHERE id = {id}"]
)
@pytest.mark.parametrize("order", ["both read first", "one writes first"])
def test_serializable_detects_write_skew_through_the_statistics_alone(db, write, order):
    create(db)
    db.run("CREATE TABLE probe AS SELECT ctid AS place FROM t WHERE id = 1")
    read = f"SELECT tfidf('w5', body) FROM t WHERE ctid = '{db.value('TABLE probe')}'"
    first, second = db.session(), db.session()
    for session in (first, second):
        session.run("SET enable_seqscan = off")
        session.run(read)
        session.run("BEGIN ISOLATION LEVEL SERIALIZABLE")
    steps = [(first, read), (second, read), (first, write.format(id=900)), (second, write.format(id=1800))]
    if order == "one writes first":
        steps[1], steps[2] = steps[2], steps[1]
    for session, sql in [*steps, (first, "COMMIT")]:
        session.run(sql)
    assert second.error("COMMIT").sqlstate == "40001"


def test_statistics_too_large_for_work_mem_are_still_exact(db):
    create(db, rows=20_000)
    db.run("SET work_mem = '64kB'")
    for remainder in range(3):
        db.run(f"UPDATE t SET body = doc(id + 1) WHERE id % 3 = {remainder}")
        assert compare(db)
