"""The ordinary ways to write a query, each beside the plain one: the top 10 for 3 words under `bm25`."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import mean

from benches.bench import Bench
from benches.measure import best_time
from benches.results import Result
from benches.searching import CORPORA, corpus_table, latencies, queries, searcher

SCORE = "tfidf(%(words)s, body, weighting => 'bm25')"
# `slot` is even over 10,000 values. Tenant 0 has 40% of the rows, 1 has 10%, 2 has 1% and 3 has 0.1%.
# Most rows have few `votes`. None has to do with the text, or with the row's place.
COLUMNS = """slot, CASE WHEN slot < 4000 THEN 0 WHEN slot < 5000 THEN 1 WHEN slot < 5100 THEN 2
        ELSE 3 + (slot - 5100) / 10 END AS tenant,
    1 + abs(hashint4(id + 1)) % 5 AS stars,
    (1000 ^ (abs(hashint4(id + 2)) % 1000 / 1000.0))::int - 1 AS votes,
    '2024-01-01'::timestamptz + abs(hashint4(id + 3)) % 1000000 * interval '1 min' AS posted"""
TENANTS = {"0.1%": 3, "1%": 2, "10%": 1, "40%": 0}


def table_of(bench: Bench, corpus: str) -> str:
    """The corpus with a key, a title and the `COLUMNS`, of which `slot` has a btree."""
    rows = f"(SELECT *, abs(hashint4(id)) % 10000 AS slot FROM {corpus_table(bench, corpus)}) rows"
    table = bench.store(f"shop_{corpus}", f"SELECT id, body, left(body, 40) AS title, {COLUMNS} FROM {rows}")
    bench.run(f"CREATE UNIQUE INDEX IF NOT EXISTS {table}_key ON {table} (id)")
    bench.run(f"CREATE INDEX IF NOT EXISTS {table}_slots ON {table} (slot)")
    return table


@contextmanager
def index_on(bench: Bench, table: str, definition: str, name: str = "words") -> Iterator[None]:
    bench.run(f"CREATE INDEX {table}_{name} ON {table} USING tfidf {definition}")
    try:
        yield
    finally:
        bench.run(f"DROP INDEX {table}_{name}")


@contextmanager
def policy(bench: Bench, table: str, condition: str) -> Iterator[None]:
    """The connection has a role to which the policy applies."""
    bench.run(f"CREATE ROLE tenant; GRANT SELECT ON {table} TO tenant")
    bench.run(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    bench.run(f"CREATE POLICY own ON {table} USING ({condition}); SET ROLE tenant")
    try:
        yield
    finally:
        bench.run(f"RESET ROLE; DROP POLICY own ON {table}; DROP OWNED BY tenant; DROP ROLE tenant")


class Shapes:
    """Times queries of one table."""

    def __init__(self, bench: Bench, corpus: str, table: str) -> None:
        self.bench, self.corpus, self.table = bench, corpus, table
        self.words = queries(bench, 3, 100)
        self.plain = self.time(self.top())

    def top(self, where: str = "true", order: str = "2 DESC", score: str = SCORE, rows: int = 10) -> str:
        return f"SELECT id, {score} FROM {self.table} WHERE {where} ORDER BY {order} LIMIT {rows}"

    def time(self, sql: str, words: list[str] | None = None) -> float:
        return mean(latencies(searcher(self.bench, sql), words or self.words))

    def result(self, work: str, sql: str, most: float, words: list[str] | None = None) -> Result:
        return self.against(work, self.time(sql, words), "the plain query", self.plain, most)

    def against(self, work: str, ours: float, name: str, theirs: float, most: float) -> Result:
        return Result(f"{self.corpus}: {work}", ours, "s", name, theirs, "ratio", at_most=most)


def _each_corpus(
    bench: Bench, definition: str, shapes: Callable[[Shapes], Iterator[Result]]
) -> Iterator[Result]:
    for corpus in CORPORA:
        table = table_of(bench, corpus)
        with index_on(bench, table, definition):
            yield from shapes(Shapes(bench, corpus, table))


def _without_included(shapes: Shapes) -> Iterator[Result]:
    bench, table, top, few = shapes.bench, shapes.table, shapes.top, shapes.words[:10]
    rarest = f"SELECT term FROM tfidf_terms((SELECT tfidf_agg(body) FROM {table})) WHERE doc_freq = 2"
    rare = [*random.Random(1).choices([term for (term,) in bench.rows(rarest)], k=30), "qqqqzzzz"]
    yield shapes.result("a tie-break, when 2 rows match", top(order="2 DESC, id"), 3, rare)
    yield shapes.result("the score rounded", top(score=f"round({SCORE}::numeric, 3)", order="2 DESC, id"), 2)
    yield shapes.result("all the words required", top("tfidf_contains(%(words)s, body) IS TRUE"), 1.5)
    yield shapes.result("`score * ln(2 + votes) > 0`", top(f"{SCORE} * ln(2 + votes) > 0"), 1.5)
    for slots in 1, 10, 100, 300, 1000, 9000:
        yield shapes.result(f"a btree's filter that keeps {slots / 100:g}%", top(f"slot < {slots}"), 4)

    with index_on(bench, table, "(title)", "titles"):
        without = shapes.time(top(score="ln(2 + votes)"), few)
        for work, score in [
            ("`score * ln(2 + votes)`", f"{SCORE} * ln(2 + votes)"),
            (
                "that of a sum over two indexes",
                f"({SCORE} + 3 * {SCORE.replace('body', 'title')}) * ln(2 + votes)",
            ),
        ]:
            yield shapes.against(work, shapes.time(top(score=score), few), "without the score", without, 1.5)
    ids = shapes.time(f"SELECT id FROM {table} ORDER BY {SCORE} DESC LIMIT 100")
    yield shapes.against("the top 100 with scores", shapes.time(top(rows=100)), "their ids alone", ids, 2)

    for work, condition in {"every row": "stars > 0", "a tenth": "tenant = 1"}.items():
        with policy(bench, table, condition):
            allowed = shapes.plain + 1.5 * bench.time(f"SELECT count(*) FROM {table}")
            ours = shapes.time(top(), few)
        yield shapes.against(f"a policy that keeps {work}", ours, "plain + 1.5 `count(*)`", allowed, 1)


def _with_included(shapes: Shapes) -> Iterator[Result]:
    bench, table, top = shapes.bench, shapes.table, shapes.top
    for slots in 1, 100, 1000, 5000, 9000:
        yield shapes.result(f"a filter that keeps {slots / 100:g}%", top(f"slot < {slots}"), 2)
    for share, tenant in TENANTS.items():
        own = f"tfidf(%(words)s, body, (SELECT tfidf_agg(body) FROM {table} WHERE tenant = {tenant}), 'bm25')"
        yield shapes.result(f"a tenant of {share}, by `WHERE`", top(f"tenant = {tenant}", score=own), 3)
        with policy(bench, table, f"tenant = {tenant}"):
            result = shapes.result(f"a tenant of {share}, by a policy", top(), 3)
        yield result
    for boost in "* ln(2 + votes)", "+ stars":
        yield shapes.result(f"`score {boost}`", top(score=f"{SCORE} {boost}"), 5)
    word, rows = queries(bench, 1, 100), f"FROM {table} WHERE tfidf_contains(%(words)s, body)"
    yield shapes.result("one word's rows by stars", f"SELECT stars, count(*) {rows} GROUP BY 1", 4, word)
    yield shapes.result("the newest ten of them", f"SELECT id {rows} ORDER BY posted DESC LIMIT 10", 4, word)


def without_included(bench: Bench) -> Iterator[Result]:
    """An index on the text alone."""
    return _each_corpus(bench, "(body)", _without_included)


def with_included(bench: Bench) -> Iterator[Result]:
    """An index that includes all the columns."""
    return _each_corpus(bench, "(body) INCLUDE (slot, tenant, stars, votes, posted)", _with_included)


def including(bench: Bench) -> Iterator[Result]:
    """What one included `int` of 1,000 values costs."""
    table = bench.store("thousand", f"SELECT *, abs(hashint4(id)) % 1000 AS shop FROM {bench.docs}")
    times, sizes = [], []
    for definition in "(body)", "(body) INCLUDE (shop)":
        with index_on(bench, table, definition):
            times.append(best_time(lambda: bench.run(f"REINDEX INDEX {table}_words"), seconds=6))
            sizes.append(bench.value(f"SELECT pg_relation_size('{table}_words')") / len(bench.texts))
    yield Result("build with an included column", times[1], "s", "without", times[0], "ratio", at_most=1.2)
    yield Result("size for each row", sizes[1], "B", "without", sizes[0], "difference", at_most=3)


def partitions(bench: Bench) -> Iterator[Result]:
    """The corpus in 64 partitions."""
    bench.run("CREATE TABLE parted (id int PRIMARY KEY, body text) PARTITION BY HASH (id)")
    for nth in range(64):
        bench.run(
            f"CREATE TABLE part_{nth} PARTITION OF parted FOR VALUES WITH (MODULUS 64, REMAINDER {nth})"
        )
    bench.run(f"INSERT INTO parted TABLE {bench.docs}; CREATE INDEX ON parted USING tfidf (body)")
    bench.run("VACUUM ANALYZE parted")
    shapes = Shapes(bench, "64 partitions", "parted")
    by_key = shapes.time("SELECT id FROM parted WHERE %(words)s <> '' ORDER BY id LIMIT 10")
    yield shapes.against("the plain query", shapes.plain, "`ORDER BY id LIMIT 10`", by_key, 3)
    bench.run("DROP TABLE parted")


MEASUREMENTS = [without_included, with_included, including, partitions]
