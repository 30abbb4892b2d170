"""The index on a quiet table: building it, and searching it beside GIN, pg_textsearch and tantivy."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from benches.bench import Bench
from benches.measure import best_time, sampled_private_memory
from benches.results import Result
from benches.searching import GIN, OURS, TEXTSEARCH, Engine, engines, latencies, queries, searcher

LENGTHS = [1, 2, 3, 5, 8]


@cache
def built(bench: Bench, engine: Engine) -> tuple[str, float]:
    """A copy of the corpus with a key and this engine's index, and the seconds that the index took."""
    table = bench.store(f"with_{engine.method}", f"SELECT * FROM {bench.docs}")
    storing = best_time(lambda: engine.prepare(bench, table), runs=1)
    bench.run(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    bench.settle(table)

    def build() -> None:
        bench.run(f"DROP INDEX IF EXISTS {table}_words")
        engine.create(bench, table)

    seconds = storing + best_time(build, runs=3)
    bench.run(f"SELECT pg_prewarm('{table}_words')")
    return table, seconds


@cache
def tantivy_index(bench: Bench) -> tuple[Callable[[str], object], float, int]:
    """A search for the top 10, the seconds that the build took on one thread, and the bytes."""
    import tantivy

    schema = tantivy.SchemaBuilder().add_text_field("body", index_option="position").build()
    folder = tempfile.TemporaryDirectory()
    index = tantivy.Index(schema, path=folder.name)
    documents = [tantivy.Document(body=text) for text in bench.texts]
    start = time.perf_counter()
    writer = index.writer(heap_size=1 << 30, num_threads=1)
    for document in documents:
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    seconds = time.perf_counter() - start
    index.reload()
    reader = index.searcher()
    size = sum(file.stat().st_size for file in Path(folder.name).iterdir())
    # Its files are mapped by now, and stay readable.
    folder.cleanup()
    return lambda words: reader.search(index.parse_query(words, ["body"]), 10, count=False), seconds, size


def build(bench: Bench) -> Iterator[Result]:
    def size(engine: Engine) -> int:
        return int(bench.value(f"SELECT pg_relation_size('{built(bench, engine)[0]}_words')"))

    ours = built(bench, OURS)[1]
    _, seconds, tantivy_size = tantivy_index(bench)
    for peer in engines(bench)[1:]:
        theirs = built(bench, peer)[1]
        yield Result("CREATE INDEX", ours, "s", peer.name, theirs, at_least=5, headline="Build an index")
    yield Result("CREATE INDEX", ours, "s", "tantivy", seconds, at_least=2, headline="Build an index")
    for peer in engines(bench)[1:]:
        yield Result("the index's size", size(OURS), "B", peer.name, size(peer), at_least=1)
    yield Result("the index's size", size(OURS), "B", "tantivy", tantivy_size)


def parallel_build(bench: Bench) -> Iterator[Result]:
    table = bench.store("built_in_parallel", f"SELECT * FROM {bench.docs}")
    bench.run(f"ALTER TABLE {table} SET (parallel_workers = 1); CREATE INDEX ON {table} USING tfidf (body)")
    alone, shared = (
        bench.time(f"REINDEX TABLE {table}", max_parallel_maintenance_workers=workers) for workers in [0, 1]
    )
    yield Result("CREATE INDEX, one parallel worker", shared, "s", "no worker", alone, at_least=1.6)


def top_ten(bench: Bench) -> Iterator[Result]:
    for length in LENGTHS:
        words = queries(bench, length)
        searches = {
            weighting: searcher(bench, OURS.top(built(bench, OURS)[0], weighting=weighting))
            for weighting in ["classic", "bm25"]
        }
        searches["tantivy"] = tantivy_index(bench)[0]
        if TEXTSEARCH in engines(bench):
            searches[TEXTSEARCH.name] = searcher(bench, TEXTSEARCH.top(built(bench, TEXTSEARCH)[0]))
        times = {name: latencies(search, words) for name, search in searches.items()}
        mean = {name: statistics.mean(each) for name, each in times.items()}
        tail = {name: statistics.quantiles(each, n=100)[98] for name, each in times.items()}
        for ours in "classic", "bm25":
            work = f"top 10 for {length} word{'s' * (length > 1)}, `{ours}`"
            chart = "Top 10, indexed" if (length, ours) == (3, "bm25") else ""
            if (peer := TEXTSEARCH.name) in times:
                yield Result(work, mean[ours], "s", peer, mean[peer], at_least=2, headline=chart)
                yield Result(f"{work}, 99th percentile", tail[ours], "s", peer, tail[peer], at_least=2)
            least = 1 if length > 1 else None
            yield Result(work, mean[ours], "s", "tantivy, in process", mean["tantivy"], at_least=least)


def other_searches(bench: Bench) -> Iterator[Result]:
    def mean(statement: Callable[[Engine, str], str], engine: Engine) -> float:
        # Ranking with GIN reads every row that matches, so it gets few queries, and rare words.
        search = searcher(bench, statement(engine, built(bench, engine)[0]))
        return statistics.mean(latencies(search, queries(bench, 2, 20, most=0.01), rounds=2))

    statements: dict[str, Callable[[Engine, str], str]] = {
        "top 1,000": partial(Engine.top, rows=1000),
        "top 10 behind a filter that keeps 1%": partial(Engine.top, where="id %% 100 = 7"),
        "counting matches": Engine.count,
    }
    for work, statement in statements.items():
        ours = mean(statement, OURS)
        for peer in engines(bench)[1:]:
            yield Result(f"{work}, two rare words", ours, "s", peer.name, mean(statement, peer), at_least=1)

    def count(engine: Engine) -> float:
        search = searcher(bench, engine.count(built(bench, engine)[0]))
        return statistics.mean(latencies(search, queries(bench, 1, 20), rounds=2))

    yield Result("counting matches, any one word", count(OURS), "s", GIN.name, count(GIN), at_least=1)


def stored_model(bench: Bench) -> Iterator[Result]:
    table = built(bench, OURS)[0]
    padded = f"SELECT body FROM {table} UNION ALL SELECT 'w' || n FROM generate_series(1, 1000000) n"
    models = bench.store("padded_model", f"SELECT tfidf_agg(body) AS model FROM ({padded}) texts")

    def mean(model: str) -> float:
        ranking = f"SELECT id, tfidf(%(words)s, body{model}) FROM {table} ORDER BY 2 DESC, id LIMIT 10"
        return statistics.mean(latencies(searcher(bench, ranking), queries(bench, 3)))

    work = "top 10 for 3 words against a stored model of over a million terms"
    yield Result(
        work, mean(f", (SELECT model FROM {models})"), "s", "no model", mean(""), "ratio", at_most=1.5
    )


def build_memory(bench: Bench) -> Iterator[Result]:
    def peak(*statements: str) -> int:
        with bench.connect() as connection:
            connection.execute("SET maintenance_work_mem = '16MB'; SELECT tfidf_tokens('warm')")
            pid = connection.info.backend_pid
            return sampled_private_memory(pid, lambda: [connection.execute(sql) for sql in statements])

    table, most = "in_little_memory", 16 * 2**20
    bench.run(f"CREATE UNLOGGED TABLE {table} AS SELECT * FROM {bench.docs}")
    work = "CREATE INDEX with `maintenance_work_mem` at 16 MB"
    yield Result(
        f"{work}, peak memory", peak(f"CREATE INDEX ON {table} USING tfidf (body)"), "B", at_most=most
    )
    merging = peak(f"TRUNCATE {table}", f"INSERT INTO {table} TABLE {bench.docs}", f"VACUUM {table}")
    yield Result(
        "merges while loading the corpus and vacuuming, at 16 MB, peak memory", merging, "B", at_most=most
    )
    small, usual = (
        bench.time(f"REINDEX TABLE {table}", maintenance_work_mem=size) for size in ["16MB", "64MB"]
    )
    yield Result(work, small, "s", "64 MB", usual, "ratio")
    bench.run(f"DROP TABLE {table}")


MEASUREMENTS = [build, parallel_build, top_ten, other_searches, stored_model, build_memory]
