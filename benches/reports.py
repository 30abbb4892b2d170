"""The dashboard: how long its slowest chart takes, and how often it reports a trend that is not there."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta

import psycopg

from benches import data
from benches.bench import Bench, Connection
from benches.measure import best_time
from benches.results import Result
from dashboard import charts, reports
from demo import load
from demo.source import Row, Source

FIRST_DAY = date(2026, 1, 1)


def day(number: int) -> str:
    return str(FIRST_DAY + timedelta(number))


@contextmanager
def dashboard(bench: Bench, rows: Iterable[Row], analyzer: str) -> Iterator[Connection]:
    """A database of its own, with the reports over rows of a text, a group and a date."""
    bench.run("CREATE DATABASE dashboard")
    try:
        with psycopg.connect(bench.cluster.dsn("dashboard"), autocommit=True) as connection:
            connection.execute("CREATE EXTENSION tfidf")
            options = load.parser(None).parse_args(["--text=t", "--by=g", "--at=d", f"--analyzer={analyzer}"])
            reports.prepare(connection, Source("the corpus", ["t", "g", "d"], rows), options)
            yield connection
    finally:
        bench.run("DROP DATABASE dashboard")


def slowest_chart(bench: Bench) -> Iterator[Result]:
    draw = random.Random(1)
    rows = ((text, f"group {draw.randrange(20)}", day(draw.randrange(365))) for text in bench.texts[:100_000])
    cases = {
        "no filter": charts.fixed_filters(),
        "a search": charts.fixed_filters(search="water OR file"),
        "groups and dates": charts.fixed_filters(
            groups=["group 1", "group 2"], since=day(30), until=day(300)
        ),
    }
    with dashboard(bench, rows, "english") as connection:

        def seconds(query: str) -> float:
            return best_time(lambda: connection.execute(query), runs=3)

        for case, filters in cases.items():
            slowest = max(seconds(chart.sql(filters)) for row in charts.rows("g", "d") for chart in row)
            yield Result(f"the slowest chart on 100,000 rows, with {case}", slowest, at_most=1)


def false_trends(bench: Bench) -> Iterator[Result]:
    """Dates are drawn at random, so any trend is false. Each week is compared with the 24 before it."""
    draw = random.Random(1)
    weeks = range(25, 125)
    spans = [charts.fixed_filters(since=day(7 * (week - 25)), until=day(7 * week)) for week in weeks]
    for name, analyzer in ("vi_visfd", "vietnamese"), ("th_wisesight", "thai"):
        dated = [(text, day(draw.randrange(7 * weeks.stop))) for text in data.data_set_bodies(name)]
        rows = ((text, f"variant {copy}", posted) for text, posted in dated for copy in range(20))
        with dashboard(bench, rows, analyzer) as connection:
            shown = sum(bool(connection.execute(f"SELECT FROM rising({span})").rowcount) for span in spans)
        yield Result(f"weeks in 100 with a false trend, 20 copies of `{name}`", shown, "weeks", at_most=5)


MEASUREMENTS = [slowest_chart, false_trends]
