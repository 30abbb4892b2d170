"""Similar texts, duplicates and neighbours. Our times include analysing the text, and the peer's do not."""

import random
import time
from collections.abc import Iterator
from statistics import mean, median

from benches import peers
from benches.bench import Bench
from benches.results import Result
from benches.searching import indexed, latencies, plain_time, queries, searcher

TITLES, TITLE_LENGTH, TOP = 100_000, 40, 10
ANALYZERS = {"words": "'standard'", "character 3-grams": "tfidf_analyzer(char_ngrams => 3)"}
PEER = "`sp_matmul_rs`"
PASSAGES, CONNECTIONS = 200, 7


def titles(bench: Bench) -> str:
    """The name of a table of the openings of the first texts."""
    return bench.load_texts("titles", (text[:TITLE_LENGTH] for text in bench.texts[:TITLES]))


def terms(bench: Bench, table: str, analyzer: str) -> list[list[str]]:
    return [row for (row,) in bench.rows(f"SELECT tfidf_tokens(body, {analyzer}) FROM {table}")]


def for_every_row(call: str, table: str) -> str:
    return f"SELECT count(found) FROM (SELECT {call} OVER () AS found FROM {table}) AS rows"


def best_rows(table: str, function: str = "tfidf_similarity") -> str:
    score = f"{function}(%(words)s, body, weighting => 'sublinear')"
    return f"SELECT id, {score} FROM {table} ORDER BY 2 DESC LIMIT {TOP}"


def first_query(bench: Bench, sql: str, passage: str) -> float:
    with bench.connect() as connection:
        start = time.perf_counter()
        searcher(bench, sql, connection)(passage)
        return time.perf_counter() - start


def after_writes(bench: Bench, passages: list[str]) -> float:
    """The mean time of a query that follows another connection's insert, on a copy of the corpus."""
    table = bench.store("written", f"SELECT * FROM {bench.docs}")
    bench.run(f"CREATE INDEX ON {table} USING tfidf (body)")
    search, times = searcher(bench, best_rows(table)), []
    latencies(search, passages[:TOP], rounds=1)
    with bench.connect() as writer:
        for passage, text in zip(
            passages * 3, random.Random(1).choices(bench.texts, k=3 * len(passages)), strict=True
        ):
            writer.execute(f"INSERT INTO {table} VALUES (0, %s)", [text])
            start = time.perf_counter()
            search(passage)
            times.append(time.perf_counter() - start)
    bench.run(f"DROP TABLE {table}")
    return mean(times)


def from_the_index(bench: Bench) -> Iterator[Result]:
    passages, work = random.Random(0).choices(bench.texts, k=PASSAGES), f"top {TOP} by `tfidf_similarity`"
    with indexed(bench, "passages") as table:
        quiet = mean(latencies(searcher(bench, best_rows(table)), passages))
        first = median(first_query(bench, best_rows(table), text) for text in passages[:CONNECTIONS])
        sql = best_rows(table, "tfidf")
        words, plain = mean(latencies(searcher(bench, sql), queries(bench, 3))), plain_time(bench, table)
    theirs = peers.sparse_most_like(bench.texts, passages, TOP)
    yield Result(f"{work} for a passage", quiet, "s", "`sparse_dot_topn`", theirs, at_least=2)
    yield Result(f"{work}, a connection's first query", first, "s", at_most=0.1)
    written = after_writes(bench, passages)
    yield Result(f"{work}, a write before each query", written, "s", "no writes", quiet, "ratio", at_most=3)
    yield Result(
        f"top {TOP} for 3 words under `sublinear`", words, "s", "the plain query", plain, "ratio", at_most=3
    )


def duplicates(bench: Bench) -> Iterator[Result]:
    table = titles(bench)
    for name, analyzer in ANALYZERS.items():
        ours = bench.time(for_every_row(f"tfidf_duplicates(body, {analyzer}, threshold => 0.8)", table))
        theirs = peers.sparse_neighbors(terms(bench, table, analyzer), TOP, threshold=0.8)
        yield Result(f"`tfidf_duplicates` of titles at 0.8, {name}", ours, "s", PEER, theirs, at_least=3)


def neighbors(bench: Bench) -> Iterator[Result]:
    table = titles(bench)
    for name, analyzer in ANALYZERS.items():
        ours = bench.time(for_every_row(f"tfidf_neighbors(id, body, {analyzer}, top => {TOP})", table))
        theirs = peers.sparse_neighbors(terms(bench, table, analyzer), TOP)
        yield Result(f"`tfidf_neighbors` of titles, top {TOP}, {name}", ours, "s", PEER, theirs, at_least=2)


def whole_corpus(bench: Bench) -> Iterator[Result]:
    query, work = (
        for_every_row("tfidf_duplicates(body)", bench.docs),
        "`tfidf_duplicates` of every row at 0.9",
    )
    yield Result(work, bench.time(query), "s", at_most=30)
    yield Result(f"{work}, peak memory", bench.memory(query, bench.docs), "B", at_most=1e9)


def copies(bench: Bench) -> Iterator[Result]:
    table = bench.load_texts("copies", [bench.texts[0]] * 100_000)
    ours = bench.time(for_every_row("tfidf_duplicates(body)", table))
    reading = bench.time(for_every_row("count(body)", table))
    yield Result("`tfidf_duplicates` of 100,000 copies", ours, "s", "`count(body) OVER ()`", reading, "ratio")


MEASUREMENTS = [from_the_index, duplicates, neighbors, whole_corpus, copies]
