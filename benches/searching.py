"""The indexes that are compared, the SQL that each is asked in, and the queries."""

import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from statistics import mean

from benches.bench import SETTINGS, Bench, Connection
from scripts.cluster import Cluster

WORD = re.compile(r"(?<!\S)[a-z]+(?!\S)")
# The corpus as it is, and with its rows joined a hundred at a time.
CORPORA = {"passages": 1, "long": 100}


@dataclass(frozen=True)
class Engine:
    """In the SQL, `{table}` has a column `body`, and a row matches if it has any of `%(words)s`."""

    name: str
    method: str
    key: str
    score: str
    matches: str
    direction: str = "DESC"
    # Whether an ordered scan needs `matches` to use the index.
    ranks_matches: bool = False
    # A column that the index and the queries read instead of `body`.
    stored: str = ""

    def prepare(self, bench: Bench, table: str) -> None:
        if self.stored:
            bench.run(f"ALTER TABLE {table} ADD {self.stored}")

    def create(self, bench: Bench, table: str) -> None:
        bench.run(f"CREATE INDEX {table}_words ON {table} USING {self.method} {self.key}")

    def top(self, table: str, rows: int = 10, where: str = "true", weighting: str = "bm25") -> str:
        """The README's query: the score is selected, and the key breaks ties."""
        where = f"{where} AND {self.matches}" if self.ranks_matches else where
        sql = (
            f"SELECT id, {self.score} FROM {table} WHERE {where} ORDER BY 2 {self.direction}, id LIMIT {rows}"
        )
        return sql.format(table=table, weighting=weighting)

    def count(self, table: str) -> str:
        sql = f"SELECT count(*) FROM {table} WHERE {self.matches}"
        if self.method == "bm25":
            # Its index serves only an ordered scan, which gives just the rows that match.
            sql = f"SELECT count(*) FROM (SELECT FROM {table} ORDER BY {self.score} LIMIT 100000) matches"
        return sql.format(table=table)


OURS = Engine(
    "tfidf",
    "tfidf",
    "(body)",
    "tfidf(%(words)s, body, weighting => '{weighting}')",
    "tfidf(%(words)s, body) > 0",
)
_ANY_WORD = "to_tsquery('simple', replace(%(words)s, ' ', '|'))"
GIN = Engine(
    "GIN",
    "gin",
    "(vector)",
    f"ts_rank(vector, {_ANY_WORD})",
    f"vector @@ {_ANY_WORD}",
    ranks_matches=True,
    stored="vector tsvector GENERATED ALWAYS AS (to_tsvector('simple', body)) STORED",
)
_DISTANCE = "body <@> to_bm25query(%(words)s, '{table}_words')"
TEXTSEARCH = Engine("pg_textsearch", "bm25", "(body) WITH (text_config = 'simple')", _DISTANCE, "", "ASC")


@cache
def engines(bench: Bench) -> list[Engine]:
    """Ours, and then the peers that this server has."""
    if not bench.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_textsearch'"):
        return [OURS, GIN]
    bench.run("CREATE EXTENSION IF NOT EXISTS pg_textsearch")
    return [OURS, GIN, TEXTSEARCH]


@cache
def _shares(bench: Bench) -> dict[str, float]:
    texts = random.Random(0).choices(bench.texts, k=20_000)
    counts = Counter(word for text in texts for word in set(WORD.findall(text.lower())))
    return {word: count / len(texts) for word, count in counts.items()}


def queries(bench: Bench, length: int, count: int = 300, most: float = 1) -> list[str]:
    """Each is `length` different words of one document, among those in at `most` that share of the rows."""
    generator = random.Random(length)
    found: list[str] = []
    for text in generator.choices(bench.texts, k=100 * count):
        words = sorted({word for word in WORD.findall(text.lower()) if _shares(bench).get(word, 0) <= most})
        if len(words) >= length:
            found.append(" ".join(generator.sample(words, length)))
        if len(found) == count:
            break
    return found


def searcher(bench: Bench, sql: str, connection: Connection | None = None) -> Callable[[str], object]:
    """Sends `sql` with its words as a parameter, to be planned afresh each time, and fetches the rows."""
    cursor = (connection or bench.connection).cursor()
    return lambda words: cursor.execute(sql, {"words": words}).fetchall()


def latencies(search: Callable[[str], object], queries: list[str], rounds: int = 3) -> list[float]:
    """The time of every single run in some rounds of all the queries, but the first, which warms up."""

    def timed(words: str) -> float:
        start = time.perf_counter()
        search(words)
        return time.perf_counter() - start

    return [timed(words) for words in queries * rounds][len(queries) :]


def corpus_table(bench: Bench, corpus: str) -> str:
    """The name of a table `(id, body)` of one of `CORPORA`."""
    step, texts = CORPORA[corpus], bench.texts
    joined = ("\n\n".join(texts[at : at + step]) for at in range(0, len(texts), step))
    return bench.docs if step == 1 else bench.load_texts(corpus, joined)


@contextmanager
def indexed(bench: Bench, corpus: str, analyzer: str = "standard") -> Iterator[str]:
    """That table, while it has a key and our index."""
    table = corpus_table(bench, corpus)
    bench.run(f"CREATE UNIQUE INDEX {table}_key ON {table} (id)")
    bench.run(f"CREATE INDEX {table}_words ON {table} USING tfidf (body) WITH (analyzer = '{analyzer}')")
    bench.run(f"SELECT pg_prewarm('{table}_words')")
    try:
        yield table
    finally:
        bench.run(f"DROP INDEX {table}_words, {table}_key")


def plain_time(bench: Bench, table: str, analyzer: str = "standard") -> float:
    """The mean time of the plain query: the top 10 ids and scores for 3 words under `bm25`."""
    sql = f"SELECT id, tfidf(%(words)s, body, '{analyzer}', 'bm25') FROM {table} ORDER BY 2 DESC LIMIT 10"
    return mean(latencies(searcher(bench, sql), queries(bench, 3)))


@contextmanager
def own_cluster(bench: Bench, **settings: str | int) -> Iterator[Bench]:
    """A bench like this one, on a new cluster with other settings."""
    with Cluster(bench.cluster.server, SETTINGS | settings) as cluster:
        own = Bench(cluster)
        own.texts = bench.texts
        with own.connection:
            yield own
