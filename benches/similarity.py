"""Duplicates and neighbours. Our times include analysing the text, and the peer's do not."""

from collections.abc import Iterator

from benches import peers
from benches.bench import Bench
from benches.results import Result

TITLES, TITLE_LENGTH, TOP = 100_000, 40, 10
ANALYZERS = {"words": "'standard'", "character 3-grams": "tfidf_analyzer(char_ngrams => 3)"}
PEER = "`sp_matmul_rs`"


def titles(bench: Bench) -> str:
    """The name of a table of the openings of the first texts."""
    return bench.load_texts("titles", (text[:TITLE_LENGTH] for text in bench.texts[:TITLES]))


def terms(bench: Bench, table: str, analyzer: str) -> list[list[str]]:
    return [row for (row,) in bench.rows(f"SELECT tfidf_tokens(body, {analyzer}) FROM {table}")]


def for_every_row(call: str, table: str) -> str:
    return f"SELECT count(found) FROM (SELECT {call} OVER () AS found FROM {table}) AS rows"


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


MEASUREMENTS = [duplicates, neighbors, whole_corpus, copies]
