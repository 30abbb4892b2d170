"""Tries for as long as one likes to make the index differ from a scan, or lose a row.

    make soak ARGS='--seconds 600 --crashes 200 --seed 7'

The seed fixes what each session sends. How the sessions interleave is up to the machine.
"""

import argparse
import contextlib
import itertools
import logging
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import psycopg

from scripts.cluster import Cluster
from scripts.server import Server
from tests.database import Database
from tests.server.support import adding, assert_recovers, assert_sound, compare, compare_models, create, info

ROWS = 1500
WRITERS = 3
SETTINGS = {
    "fsync": "off",
    "jit": "off",
    "enable_seqscan": "off",
    "autovacuum_naptime": 1,
    "wal_keep_size": "1GB",
    # Pages are evicted and read back all the time.
    "shared_buffers": "4MB",
}
FILTERS = ["true", "true", "id % 5 = 0", "tfidf({query}, {body}) > 0", "tfidf_contains('w1', {body})"]
FILTERS += ["tfidf_similarity({query}, {body}) > 0.3"]
# `id` is included in the index, and `n` is not, so that rows are still updated in place.
SUBSETS = ["id < 400", "id > 1400 OR id IN (1, 2, 3)", "n > 0", "id % 3 = 0"]
BOOSTS = ["", "", "", "* (id % 7)", "+ id / 500", "* (n + 1)"]
OPERATORS = ["{}", "{}", "{}", "+{}", "-{}", '"{} w{}"', '"w{1} {0}"~2', "{}*", "({} OR w{})", "walkd~"]
# Words that English stems, each in several spellings.
STEMMED = "concat(doc(id), ' walk', ('{{ing,ed,s}}'::text[])[(id + {seed}) % 4], ' ', id % 7, 'talked')"


def ask(db, random, counts, place):
    words = [f"w{random.randrange(2 << random.randrange(9))}" for _ in range(random.randint(1, 5))]
    weighting = random.choice(["classic", "bm25", "spark", "sublinear"])
    limit = random.choice([1, 10, 10, 10, 100, 2 * ROWS])
    where, corpus = random.choice(FILTERS + SUBSETS), random.choice([None] * 6 + SUBSETS)
    boost, ties = random.choice(BOOSTS), random.choice(["", ", id"])
    function = random.choice(["tfidf"] * 3 + ["tfidf_similarity"])
    search = None
    if (
        function == "tfidf"
        and "similarity" not in where
        and weighting != "sublinear"
        and random.random() < 0.4
    ):
        words = [random.choice(OPERATORS).format(word, random.randrange(4)) for word in words]
        search = f"match => '{random.choice(['all', 'any', 'any', '50%'])}'"
        where = random.choice([where, "tfidf_contains({query}, {body})"])
    by_index = compare(db, " ".join(words), weighting, limit, where, boost, ties, corpus, function, search)
    counts[f"by {'index' if by_index else 'scan'} {place}"] += 1
    if random.random() < 0.1:
        by_index = compare_models(db, random.choice(["standard", "english"]))
        counts[f"models by {'index' if by_index else 'scan'} {place}"] += 1


def write(writer, db, random, counts):
    """One transaction. Writers share only the rows that they upsert alone, so any deadlock is a fault."""
    seed = random.randrange(1 << 30)
    upsert = "ON CONFLICT (id) DO UPDATE SET body = excluded.body"
    db.run(f"INSERT INTO t VALUES ({-random.randrange(3)}, doc({seed})) {upsert}")
    with db.connection.transaction(force_rollback=(is_aborted := random.random() < 0.15)):
        for _ in range(random.randint(1, 4)):
            first = random.randrange(ROWS // WRITERS) * WRITERS + writer + 1
            ids = f"generate_series({first}, {first + random.choice([0, 0, 10, 100])}, {WRITERS})"
            rows = f"id = ANY (ARRAY(SELECT {ids}))"
            statements = [
                f"INSERT INTO t SELECT i, doc(i + {seed}) FROM {ids} i {upsert}",
                f"INSERT INTO t SELECT i, doc(i + {seed}) FROM {ids} i ON CONFLICT DO NOTHING",
                f"UPDATE t SET body = doc(id + {seed}) WHERE {rows}",
                f"UPDATE t SET body = {STEMMED.format(seed=seed)} WHERE {rows}",
                f"UPDATE t SET n = n + 1 WHERE {rows}",
                f"DELETE FROM t WHERE {rows}",
                f"SELECT FROM t WHERE {rows} FOR KEY SHARE",
            ]
            with db.connection.transaction(force_rollback=random.random() < 0.1):
                db.run(random.choice(statements))
        if random.random() < 0.1:
            # Enough to flush and merge. They are gone again, so the table stays quick to scan.
            first = 10_000 * (writer + 1)
            text = random.choice(["bulky", "bulky(i + 1) || ' ' || bulky"])
            db.run(adding(first, random.randrange(20), text))
            db.run(f"DELETE FROM t WHERE id BETWEEN {first} AND {first + 20}")
        if random.random() < 0.1:
            ask(db, random, counts, "inside a writer")
    counts["rollbacks" if is_aborted else "commits"] += 1
    time.sleep(0.01)


def read(levels, place, db, random, counts):
    with db.connection.transaction():
        db.run(f"SET TRANSACTION ISOLATION LEVEL {random.choice(levels)}")
        db.run(f"SET LOCAL ROLE {random.choice(['NONE', 'NONE', 'tenant'])}")
        for _ in range(random.choice([1, 2, 20])):
            ask(db, random, counts, place)


def read_anew(levels, place, db, random, counts):
    """A new connection starts from what others have found."""
    with Database(db.cluster) as new:
        try:
            new.run(f"SET default_transaction_isolation = '{random.choice(levels)}'")
            for _ in range(random.choice([1, 3])):
                ask(new, random, counts, place)
        except psycopg.Error as error:
            if not is_recovery_conflict(db.cluster, new, error):
                raise
    counts[f"new connections {place}"] += 1


def maintain(db, random, counts):
    time.sleep(random.choice([0, 0, 0.05, 0.2, 1]))
    if counts["vacuums"] > 6 * counts["reindexes"]:
        db.run("SET min_parallel_table_scan_size = 0; SET maintenance_work_mem = '96MB'")
        db.run(f"SET max_parallel_maintenance_workers = {random.choice([0, 1, 2])}")
        db.run("REINDEX INDEX CONCURRENTLY t_body")
        db.run("RESET min_parallel_table_scan_size; RESET maintenance_work_mem")
        counts["reindexes"] += 1
    db.run(f"VACUUM (INDEX_CLEANUP {random.choice(['on', 'on', 'auto', 'off'])}) t")
    db.run("SELECT tfidf_index_check('t_body')")
    counts["vacuums"] += 1


def is_recovery_conflict(cluster, db, error):
    """Whether replay ended the query or the session, as it may."""
    if "conflict with recovery" in str(error):
        return True
    # PostgreSQL's planner lists a table's indexes and then opens them, and replay can drop one between.
    if "could not open relation with OID" in str(error):
        return (cluster.data / "standby.signal").exists()
    return db and f"[{db.pid}] FATAL:  terminating connection due to conflict" in cluster.log()


@contextlib.contextmanager
def running(jobs, seed, is_expected):
    """Repeats each (cluster, step) in its own session. Yields the sum of their counts, and an event
    that is set when one fails or the block ends."""
    stop = threading.Event()

    def repeat(number, cluster, step):
        random, counts = Random(f"{seed} {number}"), Counter()
        try:
            while not stop.is_set():
                db = None
                try:
                    with Database(cluster) as db:
                        while not stop.is_set():
                            step(db, random, counts)
                except psycopg.Error as error:
                    if not is_expected(cluster, db, error):
                        raise
                    counts["interrupted"] += 1
        finally:
            stop.set()
        return counts

    total = Counter()
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(repeat, number, *job) for number, job in enumerate(jobs)]
        try:
            yield total, stop
        finally:
            stop.set()
    for future in futures:
        total += future.result()


def churn(server, seconds, seed, feedback):
    """Compares queries with scans on a primary and a standby, under writes and maintenance."""
    replica = SETTINGS | {
        "hot_standby_feedback": feedback,
        "max_standby_streaming_delay": "50ms",
        "wal_receiver_status_interval": 1,
    }
    with Cluster(server, SETTINGS) as primary, Database(primary) as db:
        db.run("CREATE EXTENSION tfidf")
        # Sparse pages, so that there are enough for the WAL to be read and for connections to share.
        create(db, ROWS, options="fillfactor = 20", include="INCLUDE (id)")
        db.run("CREATE INDEX t_stems ON t USING tfidf (body) WITH (analyzer = 'english')")
        db.run("CREATE ROLE tenant; GRANT SELECT ON t TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
        db.run(f"CREATE POLICY own ON t USING ({'id < 700' if feedback == 'on' else 'id % 2 = 0'})")
        with Cluster(server, replica, primary=primary) as standby:
            levels = ["READ COMMITTED", "REPEATABLE READ"]
            jobs = [(primary, partial(write, writer)) for writer in range(WRITERS)]
            jobs += [(primary, partial(read, [*levels, "SERIALIZABLE"], "on the primary"))] * 2
            jobs += [(standby, partial(read, levels, "on the standby"))] * 2
            jobs += [(primary, partial(read_anew, levels, "on the primary"))]
            jobs += [(standby, partial(read_anew, levels, "on the standby"))]
            with running([*jobs, (primary, maintain)], seed, is_recovery_conflict) as (counts, stop):
                stop.wait(seconds)
            assert_recovers(db)
            standby.catch_up(primary)
            assert_sound(db.session(cluster=standby))
            assert "terminated by signal" not in primary.log() + standby.log()
    return counts


def crashes(server, times, seed):
    """Kills a busy server at random moments, and then looks for each row whose commit was reported."""
    random, total, batches = Random(seed), Counter(), itertools.count(1)
    present = set()

    def insert(db, random, counts):
        batch, rows = next(batches), random.choice([1, 10, 60])
        text = f"concat('batch{batch} ', {random.choice(['doc', 'bulky', 'bulky'])}(i))"
        db.run(f"INSERT INTO t SELECT i, {text} FROM generate_series({batch}00, {batch}00 + {rows - 1}) i")
        present.add((batch, rows))
        counts["committed rows"] += rows

    def clean(db, random, _):
        time.sleep(random.random())
        db.run(random.choice(["VACUUM (INDEX_CLEANUP on) t", "VACUUM (INDEX_CLEANUP on) t", "CHECKPOINT"]))

    with Cluster(server, SETTINGS) as cluster:
        with Database(cluster) as db:
            db.run("CREATE EXTENSION tfidf")
            create(db, 0, include="INCLUDE (id)")
        for _ in range(times):
            jobs = [(cluster, insert), (cluster, insert), (cluster, clean)]
            with running(jobs, random.random(), lambda *_: stop.is_set()) as (counts, stop):
                stop.wait(random.uniform(0.05, 0.7))
                stop.set()
                cluster.crash()
            total += counts
            with Database(cluster) as db:
                total["crashes"] += 1
                total["crashes with pages reserved"] += info(db).reserved_pages > 0
                for batch, rows in present:
                    found = db.value(f"SELECT count(*) FROM t WHERE tfidf_contains('batch{batch}', body)")
                    assert found == rows, f"batch {batch}"
                # Otherwise the next crash comes on top of what this one left.
                (assert_recovers if random.random() < 0.4 else assert_sound)(db)
                newest = "SELECT id FROM t ORDER BY id DESC LIMIT 1200"
                oldest = db.value(f"SELECT coalesce(min(id) / 100, 0) FROM ({newest}) kept")
                db.run(f"DELETE FROM t WHERE id < {oldest}00")
                present -= {(batch, rows) for batch, rows in present if batch < oldest}
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600, help="of churn, half with standby feedback")
    parser.add_argument("--crashes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # The driver warns of each session that a kill or a recovery conflict ends.
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    with Server("release") as server:
        for feedback in ("on", "off") if options.seconds else ():
            counts = churn(server, options.seconds / 2, options.seed, feedback)
            print(f"churn, feedback {feedback}, no difference:", dict(sorted(counts.items())), flush=True)
        print("kills, nothing lost:", dict(crashes(server, options.crashes, options.seed)))


if __name__ == "__main__":
    main()
