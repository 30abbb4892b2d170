"""What every measurement is given: a server, a connection, and the corpus as a table and as a list."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import psycopg

from benches import data
from benches.measure import best_time, with_peak_memory
from scripts.cluster import Cluster

Connection = psycopg.Connection[tuple[Any, ...]]
Parameters = Sequence[object] | None

# One process a query, with the text in the cache, and nothing running in the background.
SETTINGS = {
    "shared_buffers": "2GB",
    "work_mem": "64MB",
    "max_parallel_workers_per_gather": 0,
    "max_parallel_maintenance_workers": 0,
    "jit": "off",
    "autovacuum": "off",
    "fsync": "off",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "1h",
}


class Bench:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.connection = self.connect()
        self.run("CREATE EXTENSION tfidf; CREATE EXTENSION pg_prewarm")
        self._tables: set[str] = set()

    def connect(self) -> Connection:
        return psycopg.connect(self.cluster.dsn(), autocommit=True, prepare_threshold=None)

    @cached_property
    def texts(self) -> list[str]:
        return data.bodies(data.corpus_path())

    @cached_property
    def docs(self) -> str:
        """The name of the table `(id, body)` that holds `texts`. Leave it as you find it."""
        return self.load_texts("docs", self.texts)

    def sample(self, rows: int) -> str:
        """The name of a table of the first `rows` texts."""
        return self.load_texts(f"first_{rows}", self.texts[:rows])

    def load_texts(self, table: str, texts: Iterable[str]) -> str:
        return self.load(table, "id int, body text", enumerate(texts, 1))

    def load(self, table: str, columns: str, rows: Iterable[Sequence[object]]) -> str:
        """Makes a vacuumed and cached table, unless this run has made it already. Returns its name."""
        if table not in self._tables:
            with self.connection.transaction(), self.connection.cursor() as cursor:
                cursor.execute(f"CREATE TABLE {table} ({columns})")
                with cursor.copy(f"COPY {table} FROM STDIN (FREEZE)") as copy:
                    for row in rows:
                        copy.write_row(row)
            self.settle(table)
            self._tables.add(table)
        return table

    def store(self, table: str, query: str) -> str:
        """Like `load`, for the rows of a query."""
        if table not in self._tables:
            self.run(f"CREATE TABLE {table} AS {query}")
            self.settle(table)
            self._tables.add(table)
        return table

    def settle(self, table: str) -> None:
        self.run(f"VACUUM (FREEZE, ANALYZE) {table}")
        self.run(f"SELECT pg_prewarm('{table}')")

    def run(self, sql: str, parameters: Parameters = None) -> None:
        self.connection.execute(sql, parameters)

    def rows(self, sql: str, parameters: Parameters = None) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Parameters = None) -> Any:
        return self.rows(sql, parameters)[0][0]

    def time(self, sql: str, parameters: Parameters = None, **settings: object) -> float:
        """A statement's best time in seconds, as its client sees it, under the given server settings."""
        with self.connection.transaction():
            _apply(self.connection, settings)
            return best_time(lambda: self.run(sql, parameters))

    def memory(self, sql: str, table: str, **settings: object) -> int:
        """The bytes by which a query over `table` raises a new backend's peak memory."""
        with self.connect() as connection, connection.transaction():
            _apply(connection, settings)
            # Shared pages count as resident once touched, so touch the table's first.
            connection.execute(f"SELECT sum(hashtext(body)), tfidf_tokens('warm') FROM {table}")
            return with_peak_memory(connection.info.backend_pid, lambda: connection.execute(sql))[1]


def _apply(connection: Connection, settings: dict[str, object]) -> None:
    for name, value in settings.items():
        connection.execute("SELECT set_config(%s, %s, true)", [name, str(value)])
