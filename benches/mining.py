"""Keywords, snippets, and models for groups and periods."""

from collections.abc import Iterator

from benches import peers
from benches.bench import Bench
from benches.measure import apart, best_time
from benches.ranking import common_word
from benches.results import Result


def keywords(bench: Bench) -> Iterator[Result]:
    ours = bench.time(f"SELECT count(*) FROM (SELECT tfidf_keywords(body) FROM {bench.docs}) keywords")
    theirs = peers.sklearn_keywords(bench.texts)
    work = "top 10 keywords of every row"
    yield Result(work, ours, "s", "scikit-learn", theirs, at_least=5, headline="Keywords of every row")
    lateral = bench.time(f"SELECT count(*) FROM {bench.docs}, tfidf_keywords(body)")
    yield Result(f"{work}, called in `FROM`", lateral, "s", "scikit-learn", theirs, at_least=5)


def keyphrases(bench: Bench) -> Iterator[Result]:
    rows = 3000
    ours = bench.time(f"SELECT count(*) FROM {bench.sample(rows)}, tfidf_keyphrases(body, 'english')")
    yake = peers.yake_keyphrases()
    theirs = apart(lambda: best_time(lambda: [yake(text) for text in bench.texts[:rows]]))
    work = f"keyphrases of {rows:,} rows, counting included"
    yield Result(work, ours, "s", "YAKE", theirs, at_least=50, headline="Keyphrases")


def headlines(bench: Bench) -> Iterator[Result]:
    word = common_word(bench)
    matches = f"SELECT * FROM {bench.docs} WHERE tfidf_contains($word${word}$word$, body)"
    table = bench.store("matches", matches)
    for analyzer, configuration in [("standard", "simple"), ("english", "english")]:
        ours = bench.time(f"SELECT sum(length(tfidf_headline(%s, body, '{analyzer}'))) FROM {table}", [word])
        call = f"ts_headline('{configuration}', body, plainto_tsquery('{configuration}', %s), 'MaxWords=30')"
        theirs = bench.time(f"SELECT sum(length({call})) FROM {table}", [word])
        work = f"`tfidf_headline` of a word's rows, `{analyzer}`"
        chart = "Snippets" if analyzer == "english" else ""
        yield Result(work, ours, "s", "`ts_headline`", theirs, at_least=5, headline=chart)


def merging(bench: Bench) -> Iterator[Result]:
    daily = bench.store("daily", f"SELECT tfidf_agg(body) AS model FROM {bench.docs} GROUP BY id % 365")
    ours = bench.time(f"SELECT tfidf_docs(tfidf_merge(model)) FROM {daily}")
    again = bench.time(f"SELECT tfidf_docs(tfidf_agg(body)) FROM {bench.docs}")
    yield Result("merging 365 daily models", ours, "s", "counting the text again", again, at_least=2)


def groups(bench: Bench) -> Iterator[Result]:
    each = f"SELECT tfidf_docs(tfidf_agg(body)) AS docs FROM {bench.docs}"
    query = f"SELECT sum(docs) FROM ({each} GROUP BY id % 100000) groups"
    work = "`tfidf_agg` in 100,000 groups"
    yield Result(work, bench.time(query), "s", "one group", bench.time(each), "ratio", at_most=4)

    # A hash table may take work_mem times hash_mem_multiplier. Sorting is the planner's other choice.
    hashed = {"enable_sort": "off", "hash_mem_multiplier": 1}
    allowed = bench.value("SELECT pg_size_bytes(current_setting('work_mem'))")
    peak = bench.memory(query, bench.docs, **hashed)
    yield Result(f"{work}, hashed, peak memory", peak, "B", "`work_mem`", allowed, "ratio", at_most=1.25)


MEASUREMENTS = [keywords, keyphrases, headlines, merging, groups]
