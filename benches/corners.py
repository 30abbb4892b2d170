"""Every function and overload, on one row, on short titles and on megabyte documents, in four languages.

A slow corner shows as a figure far from its neighbours.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import cycle, islice

import psycopg

from benches import data
from benches.bench import Bench
from benches.measure import best_time
from benches.results import Result

# The analyzer, a word to look for, and the data set (None: the corpus).
LANGUAGES = {
    "English": ("english", "water", None),
    "Thai": ("thai", "อร่อย", "th_wisesight"),
    "Vietnamese": ("vietnamese", "pin", "vi_visfd"),
    "Chinese": ("standard", "大学", "ir_xquad_zh_docs"),
}

# A row has `body`, its `terms` as an array, its `vector`, and its own model `m`, which counts bigrams.
# A is the analyzer and Q the word. M, MB and MT are the language's models of texts, bigrams and arrays.
CALLS = [
    "tfidf_agg(body)",
    "tfidf_agg(body, A)",
    "tfidf_agg(terms)",
    "tfidf_merge(m)",
    "tfidf_doc_freq(Q, body)",
    "tfidf_doc_freq(Q, body, A)",
    "tfidf(Q, body, A)",
    "tfidf(Q, body, A, 'sklearn')",
    "tfidf(Q, body, M)",
    "tfidf(Q, terms)",
    "tfidf(Q, terms, MT)",
    "tfidf(body, body, M)",
    "tfidf_explain(Q, body, A)",
    "tfidf_explain(Q, body, M)",
    "tfidf_explain(Q, terms)",
    "tfidf_explain(Q, terms, MT)",
    "tfidf_contains(Q, body, A)",
    "tfidf_headline(Q, body, A)",
    "tfidf_tokens(body)",
    "tfidf_tokens(body, A)",
    "tfidf_tokens(body, 'whitespace')",
    "tfidf_tokens(body, 'sklearn_tokens')",
    "tfidf_tokens(body, tfidf_analyzer(A, ngrams => 2))",
    "tfidf_tokens(body, tfidf_analyzer(A, char_ngrams => 3))",
    "tfidf_tokens(body, tfidf_analyzer(A, pattern => '\\w+'))",
    "tfidf_tokens(body, tfidf_analyzer(A, unaccent => true))",
    "tfidf_keywords(body, A)",
    "tfidf_keywords(body, M)",
    "tfidf_keyphrases(body, A)",
    "tfidf_keyphrases(body, M)",
    "tfidf_vector(body, M)",
    "tfidf_vector(terms, MT)",
    "tfidf_similarity(Q, body, A)",
    "tfidf_similarity(Q, body, M)",
    "tfidf_entries(vector)",
    "tfidf_libsvm(vector)",
    "tfidf_cosine(vector, vector)",
    "vector::real[]",
    "vector::text::tfidf_vector",
    "tfidf_docs(m)",
    "tfidf_df(Q, m)",
    "tfidf_idf(Q, m)",
    "tfidf_terms(m)",
    "tfidf_prune(m, max_terms => 100)",
    "tfidf_subtract(m, m)",
    "tfidf_phrases(m, min_count => 2)",
    "tfidf_distinctive(m, MB, min_df => 1)",
    "m::text::tfidf_model",
    "m::jsonb::tfidf_model",
]
CANCELLED = [
    "tfidf_agg(body, 'english')",
    "tfidf('water', body, weighting => 'sklearn')",
    "tfidf_tokens(body)",
    "tfidf_keyphrases(body, 'english')",
    "tfidf_headline('water', body, 'english')",
]


def grid(bench: Bench, shape: str, cut: Callable[[list[str]], list[str]]) -> Iterator[Result]:
    """The time a row of each call, over the rows that `cut` makes of each language's texts."""
    cases = []
    for language, (analyzer, word, name) in LANGUAGES.items():
        texts = data.data_set_bodies(name)[::5] if name else bench.texts[:5000]
        source = bench.load_texts(f"{language}_texts", texts)
        bigrams = f"tfidf_analyzer('{analyzer}', ngrams => 2)"
        models = bench.store(
            f"{language}_models",
            f"""SELECT tfidf_agg(body, '{analyzer}') AS "M", tfidf_agg(body, {bigrams}) AS "MB",
                       tfidf_agg(tfidf_tokens(body, '{analyzer}')) AS "MT" FROM {source}""",
        )
        names = {name: f'(SELECT "{name}" FROM {models})' for name in ["M", "MB", "MT"]}
        names |= {"A": f"'{analyzer}'", "Q": f"'{word}'"}
        rows = cut(texts)
        table = bench.store(
            f"{language}_{shape}",
            f"""SELECT body, tfidf_tokens(body, '{analyzer}') AS terms,
                       tfidf_vector(body, {names["M"]}) AS vector, tfidf_agg(body, {bigrams}) AS m
                FROM {bench.load_texts(f"{language}_{shape}_texts", rows)} GROUP BY id, body""",
        )
        cases.append((language, names, table, rows))

    for call in CALLS:
        for language, names, table, rows in cases:
            filled = "".join(names.get(part, part) for part in re.split(r"(\w+)", call))
            # OFFSET keeps the call from being optimised away, and its results stay on the server.
            query = f"SELECT count(result) FROM (SELECT {filled} AS result FROM {table} OFFSET 0) results"
            seconds = best_time(partial(bench.run, query), seconds=0.03)
            yield Result(f"`{call}`", seconds / len(rows), column=language)


def one_row(bench: Bench) -> Iterator[Result]:
    """The whole statement."""
    return grid(bench, "row", lambda texts: texts[:1])


def titles(bench: Bench) -> Iterator[Result]:
    """Each of 5,000 rows of 40 characters."""

    def cut(texts: list[str]) -> list[str]:
        return [text[:40] for text in islice(cycle(texts), 5_000)]

    return grid(bench, "titles", cut)


def megabytes(bench: Bench) -> Iterator[Result]:
    """Each megabyte of two documents of that size."""

    def cut(texts: list[str]) -> list[str]:
        halves = ("\n".join(texts[half::2]).encode() + b"\n" for half in range(2))
        return [(text * (10**6 // len(text) + 1))[: 10**6].decode(errors="ignore") for text in halves]

    return grid(bench, "megabytes", cut)


def cancelling(bench: Bench) -> Iterator[Result]:
    text = "\n".join(bench.texts)[: 10**8]
    bench.run("CREATE TABLE huge (body text); ALTER TABLE huge ALTER body SET STORAGE EXTERNAL")
    bench.run("INSERT INTO huge VALUES (%s)", [text])

    def wait(query: str, seconds: float) -> float:
        start = time.perf_counter()
        with suppress(psycopg.errors.QueryCanceled):
            bench.run(f"SET LOCAL statement_timeout = {seconds * 1000:.0f}; {query}")
        return time.perf_counter() - start - seconds

    for call in CANCELLED:
        query = f"SELECT count(result) FROM (SELECT {call} AS result FROM huge OFFSET 0) results"
        whole = best_time(partial(bench.run, query), runs=1)
        longest = max(wait(query, whole * tenths / 10) for tenths in range(1, 10))
        yield Result(f"the longest wait to cancel `{call}`", longest)
    bench.run("DROP TABLE huge")


MEASUREMENTS = [one_row, titles, megabytes, cancelling]
