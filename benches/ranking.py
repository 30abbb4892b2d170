"""Counting a column, and ranking it without an index."""

import statistics
from collections.abc import Iterator

from benches import data, peers
from benches.bench import Bench
from benches.measure import best_time
from benches.results import Result


def common_word(bench: Bench) -> str:
    """A word of the corpus that is in about one row in a hundred."""
    terms = f"tfidf_terms((SELECT tfidf_agg(body) FROM {bench.sample(20_000)}))"
    rows = min(len(bench.texts), 20_000)
    nearest = f"SELECT term FROM {terms} ORDER BY abs(doc_freq - {rows // 100}), term LIMIT 1"
    return str(bench.value(nearest))


def count(bench: Bench) -> Iterator[Result]:
    work = "`tfidf_agg(body)`"
    query = f"SELECT tfidf_docs(tfidf_agg(body)) FROM {bench.docs}"
    ours = bench.time(query)
    two = bench.time(query, max_parallel_workers_per_gather=1)
    yield Result(f"{work}, one parallel worker", two, "s", "no worker", ours, at_least=1.5)

    chart = "Count every word"
    polars = peers.polars_doc_freqs(bench.texts)
    yield Result(work, ours, "s", "Polars", polars, at_least=4, headline=chart)
    sklearn, _ = peers.sklearn_fit(bench.texts)
    yield Result(work, ours, "s", "scikit-learn", sklearn, at_least=15, headline=chart)
    vectors = f"SELECT to_tsvector('simple', body) FROM {bench.docs}"
    ts_stat = bench.time(f"SELECT count(*) FROM ts_stat($${vectors}$$)")
    yield Result(work, ours, "s", "`ts_stat`", ts_stat, at_least=20, headline=chart)


def top_ten(bench: Bench) -> Iterator[Result]:
    word = [common_word(bench)]
    work = "top 10 for a word, no index or model"

    def time(score: str) -> float:
        return bench.time(f"SELECT id FROM {bench.docs} ORDER BY {score} DESC LIMIT 10", word)

    ours = time("tfidf(%s, body)")
    ts_rank = time("ts_rank(to_tsvector('simple', body), plainto_tsquery('simple', %s))")
    yield Result(work, ours, "s", "`ts_rank`", ts_rank, at_least=15, headline="Top 10, no index")
    reading = bench.time(f"SELECT sum(hashtext(body)) FROM {bench.docs}")
    yield Result(work, ours, "s", "`sum(hashtext(body))`", reading, "ratio", at_most=4)
    stemmed = time("tfidf(%s, body, 'english', 'bm25')")
    ts_rank = time("ts_rank(to_tsvector('english', body), plainto_tsquery('english', %s))")
    yield Result(f"{work}, `english` and `bm25`", stemmed, "s", "`ts_rank`, `english`", ts_rank)


def long_query(bench: Bench) -> Iterator[Result]:
    table = bench.sample(100_000)
    terms = f"tfidf_terms((SELECT tfidf_agg(body) FROM {table}))"
    words = [word for (word,) in bench.rows(f"SELECT term FROM {terms} ORDER BY md5(term) LIMIT 89000")]

    def time(terms: int) -> float:
        return bench.time(f"SELECT sum(tfidf(%s, body)) FROM {table}", [" ".join(words[:terms])])

    work = f"scoring 100,000 rows for a query of {len(words):,} terms, no index"
    yield Result(work, time(len(words)), "s", "100 terms", time(100), "ratio", at_most=3)


def stored_model(bench: Bench) -> Iterator[Result]:
    def time(terms: int) -> float:
        numbers = f"SELECT tfidf_agg('w' || n) AS model FROM generate_series(1, {terms}) n"
        stored = bench.store(f"model_of_{terms}", numbers)
        return bench.time(f"SELECT sum(tfidf('w7 the', body, model)) FROM {stored}, {bench.docs}")

    large, small = time(1_000_000), time(100)
    work = "scoring with a stored model of a million terms"
    yield Result(work, large, "s", "a hundred terms", small, "ratio", at_most=1.5)


def first_call(bench: Bench) -> Iterator[Result]:
    table = bench.load_texts("three", ["a red kettle", "ฉันกินข้าว", "điện thoại"])

    def two_calls(analyzer: str) -> list[float]:
        with bench.connect() as connection:
            # Any first query fills the server's own caches.
            connection.execute(f"SELECT length(body), (SELECT count(*) FROM {table}) FROM {table}")
            query = f"SELECT tfidf('red', body, '{analyzer}') FROM {table}"
            return [best_time(lambda: connection.execute(query), runs=1) for _ in range(2)]

    for analyzer in "standard", "vietnamese":
        first, second = map(statistics.median, zip(*(two_calls(analyzer) for _ in range(15)), strict=True))
        work = f"first call on a new connection, `{analyzer}`"
        yield Result(work, first, "s", "second", second, "difference", at_most=2e-3)


def memory(bench: Bench) -> Iterator[Result]:
    model = f"SELECT tfidf_agg(body) FROM {bench.docs}"
    ((terms, text),) = bench.rows(f"SELECT count(*), sum(octet_length(term)) FROM tfidf_terms(({model}))")
    peak = bench.memory(f"SELECT tfidf_docs(({model}))", bench.docs)
    yield Result("`tfidf_agg`, peak memory a term beyond its text", (peak - text) / terms, "B", at_most=100)

    def constant_term(table: str) -> int:
        return bench.memory(f"SELECT max(tfidf('the', body)) FROM {table}", table)

    whole, few = constant_term(bench.docs), constant_term(bench.sample(1000))
    yield Result("a constant term, peak memory", whole, "B", "1,000 rows", few, "difference", at_most=1e6)


def languages(bench: Bench) -> Iterator[Result]:
    for language, name, copies, target in [
        ("Thai", "th_wisesight", 5, 50),
        ("Vietnamese", "vi_visfd", 10, 100),
        ("Chinese", "ir_xquad_zh_docs", 100, None),
    ]:
        texts = data.data_set_bodies(name) * copies
        table = bench.load_texts(f"{name}_repeated", texts)
        rate = data.size(texts) / 1e6 / bench.time(f"SELECT tfidf_docs(tfidf_agg(body)) FROM {table}")
        yield Result(f"`tfidf_agg(body)`, {language} (`{name}`)", rate, "MB/s", at_least=target)


MEASUREMENTS = [count, top_ten, long_query, stored_model, first_call, memory, languages]
