"""Counting during VACUUM, a build's progress, and pages damaged on disk."""

import random

from tests.database import Database
from tests.server.support import create, paused

COUNT = "SELECT count(*) FROM t WHERE tfidf_contains('w1', body)"


def test_a_count_ignores_entries_that_vacuum_removes_after_they_are_listed(db):
    create(db)
    db.run("DELETE FROM t WHERE id % 2 = 0")
    reader = db.session()
    reader.run("SET enable_seqscan = off; SET enable_bitmapscan = off")
    assert "Custom Scan (tfidf)" in reader.plan(COUNT)
    with paused(reader, "statistics-after-view", COUNT) as counted:
        db.run("VACUUM t")
        assert db.value("SELECT heap_pages_to_check FROM tfidf_index_info('t_body')") == 0
    assert counted.result().fetchone() == db.row(f"{COUNT}::int = 1")


def test_a_build_reports_its_progress(db):
    create(db, index=False)
    with paused(db.session(), "write-page", "CREATE INDEX ON t USING tfidf (body)"):
        columns = "phase, tuples_done, blocks_done = blocks_total"
        progress = db.row(f"SELECT {columns} FROM pg_stat_progress_create_index")
    assert progress == ("building index: writing postings", 2000, True)


def test_a_build_on_many_unvacuumed_pages_says_so(db):
    db.run("CREATE TABLE t (body text) WITH (fillfactor = 10)")
    db.run("INSERT INTO t SELECT repeat('red ', 150) FROM generate_series(1, 1200)")
    db.run("CREATE INDEX t_body ON t USING tfidf (body)")
    db.run("VACUUM t")
    db.run("REINDEX INDEX t_body")
    assert db.notices == ["queries must check 1200 pages of the table until it is vacuumed"]


def test_a_damaged_page_gives_an_error_that_names_the_index(new_cluster):
    cluster = new_cluster({"ignore_checksum_failure": "on"})
    with Database(cluster) as db:
        create(db, rows=500)
        names = [f"copy_{n}" for n in range(12)]
        for name in names:
            db.run(
                f"CREATE TABLE {name}_rows AS TABLE t; CREATE INDEX {name} ON {name}_rows USING tfidf (body)"
            )
        path = "SELECT current_setting('data_directory') || '/' || pg_relation_filepath(%s)"
        files = [db.value(path, name) for name in names]
    cluster.stop()
    generator = random.Random(1)
    for n, name in enumerate(files):
        with open(name, "r+b") as file:
            page, kind = n % 3, n // 3
            start, size = [(0, 8192), (24, 8168), (24, 16), (60, 400)][kind]
            file.seek(page * 8192 + start)
            file.write(generator.randbytes(size) if kind else bytes(size))
    cluster.start()
    with Database(cluster) as db:
        db.run("SET enable_seqscan = off")
        for name in names:
            error = db.error(f"SELECT tfidf_index_check('{name}')")
            assert f'index "{name}"' in error.message_primary
            assert "REINDEX" in error.message_hint
            ranking = f"SELECT id FROM {name}_rows ORDER BY tfidf('w1 w5', body) DESC, id LIMIT 600"
            assert "REINDEX" in db.error(ranking).message_hint
            db.run(f"REINDEX INDEX {name}")
            assert db.rows(ranking) == db.rows(ranking.replace(f"{name}_rows", "t"))
