"""The index at ten times the corpus, and after every row has been rewritten ten times."""

import statistics
from collections.abc import Iterator

from benches.bench import Bench
from benches.measure import best_time
from benches.results import Result
from benches.scale import large_table
from benches.searching import OURS, latencies, own_cluster, queries, searcher


def _size_and_search(bench: Bench, table: str) -> tuple[int, float]:
    mean = statistics.mean(latencies(searcher(bench, OURS.top(table)), queries(bench, 3)))
    return bench.value(f"SELECT pg_relation_size('{table}_words')"), mean


def ten_times(bench: Bench) -> Iterator[Result]:
    def measure(table: str) -> tuple[float, int, float]:
        figures = best_time(lambda: OURS.create(bench, table), runs=1), *_size_and_search(bench, table)
        bench.run(f"DROP INDEX {table}_words")
        return figures

    works = [("CREATE INDEX", "s", 15), ("the index's size", "B", 12), ("top 10 for 3 words", "s", 10)]
    for (work, unit, most), ten, one in zip(
        works, measure(large_table(bench)), measure(bench.docs), strict=True
    ):
        yield Result(f"{work}, ten times the corpus", ten, unit, "the corpus", one, "ratio", at_most=most)


def rewrites(bench: Bench) -> Iterator[Result]:
    # Ten rewrites take minutes here and days in life, so autovacuum must look in more often too.
    with own_cluster(bench, autovacuum="on", autovacuum_naptime="1s", autovacuum_vacuum_cost_delay=0) as own:
        table, rows = own.docs, len(bench.texts)
        own.run(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
        OURS.create(own, table)
        heap = f"SELECT pg_relation_size('{table}')"
        fresh_heap = own.value(heap)
        fresh_size, fresh = _size_and_search(own, table)
        for ending in [" ", ""] * 5:
            for first in range(1, rows + 1, 2000):
                change = f"UPDATE {table} SET body = rtrim(body) || %s WHERE id BETWEEN %s AND %s"
                own.run(change, [ending, first, first + 1999])
        own.run(f"VACUUM {table}")
        size, mean = _size_and_search(own, table)
        grown_heap = own.value(heap)
    work = "after every row is rewritten ten times"
    yield Result(f"the index's size {work}", size, "B", "fresh", fresh_size, "ratio", at_most=2)
    yield Result(f"the table's size {work}", grown_heap, "B", "fresh", fresh_heap, "ratio")
    yield Result(f"top 10 for 3 words {work}", mean, "s", "fresh", fresh, "ratio", at_most=1.5)


MEASUREMENTS = [ten_times, rewrites]
