"""Whether time follows the input up to ten times the corpus."""

from collections.abc import Iterator

from benches.bench import Bench
from benches.features import counting, fit_transform
from benches.results import Result

QUERIES = {
    "`tfidf_agg(body)`": counting("{0}", "'standard'"),
    "`tfidf_agg(body, 'english')`": counting("{0}", "'english'"),
    "top 10 for a word": "SELECT id FROM {0} ORDER BY tfidf('water', body) DESC LIMIT 10",
    "the model and every row's vector": fit_transform("{0}"),
    "keywords of every row": "SELECT count(*) FROM (SELECT tfidf_keywords(body) FROM {0}) found",
    "keyphrases of every row": "SELECT count(*) FROM {0}, tfidf_keyphrases(body, 'english')",
    "a headline of every row": "SELECT sum(length(tfidf_headline('water', body))) FROM {0}",
}


def large_table(bench: Bench) -> str:
    # One row in five of each copy gains a word of its own, so that the vocabulary grows too.
    body = "body || CASE WHEN copy > 0 AND id % 5 = 0 THEN format(' w%sx%s', copy, id) ELSE '' END"
    return bench.store("large", f"SELECT id, {body} AS body FROM {bench.docs}, generate_series(0, 9) copy")


def ten_times(bench: Bench) -> Iterator[Result]:
    large = large_table(bench)
    for work, query in QUERIES.items():
        ten, one = (bench.time(query.format(table)) for table in [large, bench.docs])
        yield Result(f"{work}, ten times the corpus", ten, "s", "the corpus", one, "ratio", at_most=15)


MEASUREMENTS = [ten_times]
