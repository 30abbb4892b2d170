"""The index on a table that is being written: what writers pay, and what readers do."""

import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from psycopg import Cursor

from benches.bench import Bench
from benches.measure import best_time
from benches.results import Result
from benches.searching import GIN, OURS, TEXTSEARCH, Engine, engines, own_cluster, queries, searcher

ROWS = 40_000
WRITES_A_SECOND = 200


def _at_once(bench: Bench, statements: list[str]) -> list[Cursor[tuple[Any, ...]]]:
    """Runs each statement on a connection of its own."""

    def run(sql: str) -> Cursor[tuple[Any, ...]]:
        with bench.connect() as connection:
            return connection.execute(sql)

    with ThreadPoolExecutor(len(statements)) as writers:
        return list(writers.map(run, statements))


def overhead(bench: Bench) -> Iterator[Result]:
    source = bench.store("shuffled", f"SELECT * FROM {bench.docs} ORDER BY hashint4(id) LIMIT {2 * ROWS}")
    with bench.connection.cursor().copy(f"COPY (SELECT * FROM {source} OFFSET {ROWS}) TO STDOUT") as out:
        lines = b"".join(out)
    bench.run(
        f"""CREATE PROCEDURE write(writer int, writers int) LANGUAGE plpgsql AS $$
            DECLARE doc text;
            BEGIN
                FOREACH doc IN ARRAY ARRAY(
                    SELECT body FROM (SELECT * FROM {source} OFFSET {ROWS}) rest WHERE id % writers = writer
                ) LOOP
                    INSERT INTO target VALUES (0, doc);
                    COMMIT;
                END LOOP;
            END $$"""
    )

    def copy() -> None:
        with bench.connection.cursor().copy("COPY target (id, body) FROM STDIN") as into:
            into.write(lines)

    def inserts(writers: int) -> Callable[[], object]:
        return lambda: _at_once(bench, [f"CALL write({writer}, {writers})" for writer in range(writers)])

    def per_row(write: Callable[[], object], engine: Engine | None) -> float:
        def once() -> float:
            bench.run(f"CREATE TABLE target AS SELECT * FROM {source} LIMIT {ROWS}")
            if engine:
                engine.prepare(bench, "target")
                engine.create(bench, "target")
            seconds = best_time(write, runs=1)
            bench.run("DROP TABLE target")
            return seconds / ROWS

        return min(once() for _ in range(2))

    for work, write in [
        ("a one-row INSERT", inserts(1)),
        ("one of four writers' INSERTs", inserts(4)),
        ("a row of COPY", copy),
    ]:
        plain = per_row(write, None)
        ours, gin = (per_row(write, engine) - plain for engine in [OURS, GIN])
        yield Result(f"time added to {work}", ours, "s", GIN.name, gin, "ratio", at_most=0.5)


def longest_insert(bench: Bench) -> Iterator[Result]:
    bench.run(
        f"""CREATE TABLE growing (LIKE {bench.docs});
            CREATE FUNCTION grow(part int, OUT longest float8) LANGUAGE plpgsql AS $$
            DECLARE doc record; start timestamptz;
            BEGIN
                FOR doc IN SELECT * FROM {bench.docs} WHERE id % 4 = part LOOP
                    start := clock_timestamp();
                    INSERT INTO growing VALUES (doc.id, doc.body);
                    longest := greatest(longest, extract(epoch FROM clock_timestamp() - start));
                END LOOP;
            END $$"""
    )
    OURS.create(bench, "growing")
    cursors = _at_once(bench, [f"SELECT grow({part})" for part in range(4)])
    longest = max(seconds for cursor in cursors for (seconds,) in cursor.fetchall())
    yield Result("the longest INSERT, as four writers load the corpus", longest, at_most=0.1)
    yield Result("the index's size after that", bench.value("SELECT pg_relation_size('growing_words')"), "B")
    bench.run("DROP TABLE growing; DROP FUNCTION grow")


class Busy:
    """A copy of the corpus, never vacuumed, with one engine's index and a primary key."""

    def __init__(self, bench: Bench, engine: Engine) -> None:
        self.bench, self.table = bench, f"busy_{engine.method}"
        self.sql = engine.top(self.table)
        self.words = queries(bench, 3)
        self.random = random.Random(0)
        bench.run(f"CREATE TABLE {self.table} AS SELECT * FROM {bench.docs}")
        bench.run(f"ALTER TABLE {self.table} ADD PRIMARY KEY (id)")
        engine.create(bench, self.table)
        bench.run(f"ANALYZE {self.table}")

    def update(self, percents: range) -> None:
        chosen = f"abs(hashint4(id) % 100) BETWEEN {percents[0]} AND {percents[-1]}"
        self.bench.run(f"UPDATE {self.table} SET body = body || ' ' WHERE {chosen}")

    def mean(self, rate: int = 0, least: int = 0, seconds: float = 2) -> float:
        """Of queries sent one after another, with `rate` updates a second, and at `least` so many a query."""
        update = f"UPDATE {self.table} SET body = body || ' ' WHERE id = %s"
        search, times = searcher(self.bench, self.sql), []
        with self.bench.connect() as writer:
            search(self.words[0])
            begun, written = time.perf_counter(), 0
            for words in self.words * 3:
                due = max(least, int((time.perf_counter() - begun) * rate) - written)
                for _ in range(due):
                    writer.execute(update, [self.random.randint(1, len(self.bench.texts))])
                written += due
                start = time.perf_counter()
                search(words)
                times.append(time.perf_counter() - start)
                if start - begun > seconds:
                    break
        return statistics.mean(times)

    def first(self) -> float:
        """The median of new connections' first queries."""

        def once(words: str) -> float:
            with self.bench.connect() as connection:
                return best_time(lambda: searcher(self.bench, self.sql, connection)(words), runs=1)

        return statistics.median(map(once, self.words[:9]))


def _under_writes(bench: Bench, cache: str, fits: bool) -> Iterator[Result]:
    busy = Busy(bench, OURS)
    no_index = best_time(lambda: searcher(bench, OURS.top(bench.docs))(busy.words[0]))
    loaded, first = busy.mean(), busy.first()
    bench.run(f"VACUUM {busy.table}")
    quiet, quiet_first = min(busy.mean(), busy.mean()), busy.first()

    def result(state: str, seconds: float, at_most: float | None = None) -> Result:
        work = f"top 10, {state}; {cache}"
        return Result(work, seconds, "s", "quiet and vacuumed", quiet, "ratio", at_most=at_most)

    def on_connecting(state: str, seconds: float) -> Result:
        work = f"top 10, {state}, on a new connection; {cache}"
        return Result(work, seconds, "s", "quiet and vacuumed", quiet_first, "ratio", at_most=2)

    yield result("no index", no_index)
    yield result("never vacuumed", loaded, 1.5)
    yield on_connecting("never vacuumed", first)
    for state, percents, at_most in [("1% updated", range(1), 3), ("10% updated", range(1, 10), 10)]:
        busy.update(percents)
        yield result(f"{state}, {WRITES_A_SECOND} writes a second", busy.mean(WRITES_A_SECOND), at_most)
        yield result(f"{state}, a write before every query", busy.mean(least=1), 3)
        yield on_connecting(state, busy.first())
    bench.run(f"ALTER INDEX {busy.table}_words SET (exact = off)")
    inexact = busy.mean(WRITES_A_SECOND)
    state = f"10% updated, {WRITES_A_SECOND} writes a second, `exact = off`"
    yield result(state, inexact, 1.5)
    if fits and TEXTSEARCH in engines(bench):
        peer = Busy(bench, TEXTSEARCH)
        bench.run(f"VACUUM {peer.table}")
        peer.update(range(10))
        yield result(f"{state.rpartition(',')[0]}, by {TEXTSEARCH.name}", peer.mean(WRITES_A_SECOND))
        bench.run(f"DROP TABLE {peer.table}")
    bench.run(f"DROP TABLE {busy.table}")


def reading(bench: Bench) -> Iterator[Result]:
    yield from _under_writes(bench, "table cached", fits=True)


def reading_with_default_settings(bench: Bench) -> Iterator[Result]:
    with own_cluster(bench, shared_buffers="128MB", work_mem="4MB") as small:
        yield from _under_writes(small, "128 MB of buffers", fits=False)


def rolled_back(bench: Bench) -> Iterator[Result]:
    busy = Busy(bench, OURS)
    bench.run(f"VACUUM {busy.table}")
    search = partial(searcher(bench, busy.sql), "water")
    quiet = best_time(search)
    bench.run(f"BEGIN; INSERT INTO {busy.table} SELECT -generate_series(1, 1000000), 'water water'; ROLLBACK")
    first, later = best_time(search, runs=1), best_time(search)
    for query, seconds, at_most in ("the first query", first, None), ("later ones", later, 10):
        work = f"a word in a million rolled-back rows, {query}"
        yield Result(work, seconds, "s", "quiet and vacuumed", quiet, "ratio", at_most=at_most)
    bench.run(f"DROP TABLE {busy.table}")


MEASUREMENTS = [overhead, longest_insert, reading, reading_with_default_settings, rolled_back]
