"""What the index tells of a corpus without reading its table."""

import random
from collections.abc import Iterator
from statistics import mean

from benches.bench import Bench
from benches.results import Result
from benches.searching import CORPORA, indexed, latencies, plain_time, queries, searcher

ANALYZERS = ["standard", "english"]


def _questions(bench: Bench, table: str, analyzer: str, label: str) -> Iterator[Result]:
    model = f"(SELECT tfidf_agg(body, '{analyzer}') FROM {table})"
    # A filter on the aggregate keeps it from the index.
    counted = model.replace(" FROM", " FILTER (WHERE true) FROM")
    plain = plain_time(bench, table, analyzer)
    passages, words = random.Random(1).choices(bench.texts, k=200), queries(bench, 1)
    for work, sql, texts, most in [
        ("keywords of a passage", f"SELECT * FROM tfidf_keywords(%(words)s, {model})", passages, 3),
        ("keyphrases of a passage", f"SELECT * FROM tfidf_keyphrases(%(words)s, {model})", passages, 3),
        ("`tfidf_idf` of a word", f"SELECT tfidf_idf(%(words)s, {model})", words, 2),
        ("`tfidf_doc_freq`", f"SELECT tfidf_doc_freq(%(words)s, body, '{analyzer}') FROM {table}", words, 2),
    ]:
        ours = mean(latencies(searcher(bench, sql), texts))
        yield Result(f"{label}: {work}", ours, "s", "the plain query", plain, "ratio", at_most=most)

    for work, sql, least in [
        ("top 10 of `tfidf_terms`", "SELECT * FROM tfidf_terms({}, top => 10)", 20),
        ("the whole model", "SELECT pg_column_size({})", 8),
        ("keywords of every row", f"SELECT count(*) FROM {table}, tfidf_keywords(body, {{}})", 1),
    ]:
        ours, theirs = (bench.time(sql.format(source)) for source in (model, counted))
        yield Result(f"{label}: {work}", ours, "s", "counting", theirs, at_least=least)

    group = model.replace(table, f"{table} WHERE tfidf_contains(%(words)s, body, '{analyzer}')")
    words = queries(bench, 1, 20, most=0.002)
    ours, theirs = (
        mean(latencies(searcher(bench, sql), words))
        for sql in (f"SELECT * FROM tfidf_distinctive({group}, {model})", f"SELECT pg_column_size({group})")
    )
    work = f"{label}: what sets a word's rows apart"
    yield Result(work, ours, "s", "counting those rows", theirs, "difference", at_most=0.010)


def from_the_index(bench: Bench) -> Iterator[Result]:
    """Each question with its model written out, on a vacuumed table."""
    for corpus in CORPORA:
        for analyzer in ANALYZERS:
            with indexed(bench, corpus, analyzer) as table:
                yield from _questions(bench, table, analyzer, f"{corpus}, `{analyzer}`")


MEASUREMENTS = [from_the_index]
