"""Reads a user's rows, from a CSV file or from a table of another server."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import psycopg
from psycopg import sql

Row = Sequence[str | None]

# Quoting is as spreadsheets write it, so that a text may start with ' or #. DuckDB's lenient
# options stay off: they cut a text short at a stray separator, and say nothing.
READ_CSV = """FROM read_csv(?, header = true, all_varchar = true, quote = '"', escape = '"', comment = '')"""
CSV_ADVICE = "A file must start with a row of column names, and have the same number of cells in every row."


class InputError(Exception):
    """The user's data or options are at fault, and the message says how."""


@dataclass(frozen=True)
class Source:
    """Named columns of text. The rows can be read once."""

    name: str
    columns: list[str]
    rows: Iterable[Row]
    # What to check if the columns are not those that the user expects.
    advice: str = ""

    def position(self, column: str) -> int:
        """Where a column is. Its name may be in another case, if that leaves no doubt."""
        if column in self.columns:
            return self.columns.index(column)
        alike = [n for n, name in enumerate(self.columns) if name.casefold() == column.strip().casefold()]
        if len(alike) != 1:
            raise InputError(f'{self.name} has no column "{column}". {self.listing}\n{self.advice}'.strip())
        return alike[0]

    @property
    def listing(self) -> str:
        return "Its columns are: " + ", ".join(f'"{name}"' for name in self.columns)


@contextmanager
def csv_file(path: Path, encoding: str) -> Iterator[Source]:
    """DuckDB finds the separator and the header.

    It gets the text as Python decodes it, since a byte-order mark or two kinds of line end can mislead it.
    """
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as decoded, duckdb.connect() as reader:
        try:
            with path.open(encoding=encoding) as file:
                shutil.copyfileobj(file, decoded)
            decoded.flush()
        except (OSError, LookupError) as error:
            raise InputError(f"cannot read {path}: {error}") from error
        except UnicodeError as error:
            advice = 'Save it as "CSV UTF-8", or name its encoding, as in ENCODING=cp1252, cp874 or utf-16.'
            raise InputError(f"{path} is not text in {encoding.removesuffix('-sig')}. {advice}") from error
        try:
            reader.execute(READ_CSV, [decoded.name])
            columns = [name for name, *_ in reader.description]
            batches = iter(lambda: reader.fetchmany(10_000), [])
            yield Source(path.stem, columns, (row for batch in batches for row in batch), CSV_ADVICE)
        except duckdb.Error as error:
            # What follows the cause is advice on options of DuckDB's that our users cannot set.
            cause = re.split("Possible |The search space", str(error).replace(decoded.name, str(path)))[0]
            raise InputError(f"cannot read {path}: {cause.strip()}\n{CSV_ADVICE}") from error


@contextmanager
def server_table(database: str, table: str, wanted: Sequence[str]) -> Iterator[Source]:
    """The `wanted` columns of `table` or `schema.table`, or all if none is, in a read-only transaction."""
    relation = sql.Identifier(*table.split(".", 1))
    try:
        with psycopg.connect(database, client_encoding="UTF8") as connection:
            connection.read_only = True
            connection.execute("SET LOCAL DateStyle = ISO")
            # Unlike SELECT *, this needs no privilege on the columns that are not wanted.
            names = connection.execute(
                """SELECT attname FROM pg_catalog.pg_attribute
                   WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
                [relation.as_string(connection)],
            )
            whole = Source(table, [name for (name,) in names], [])
            columns = [whole.columns[n] for n in sorted(set(map(whole.position, wanted)))] or whole.columns
            cells = sql.SQL(", ").join(sql.SQL("{}::text").format(sql.Identifier(name)) for name in columns)
            with connection.cursor("source") as cursor:
                cursor.itersize = 10_000
                cursor.execute(sql.SQL("SELECT {} FROM {}").format(cells, relation))
                yield Source(table, columns, cursor)
    except psycopg.Error as error:
        raise InputError(f"cannot read {table}: {cause_of(error)}") from error


def cause_of(error: psycopg.Error) -> str:
    """What the server or the driver said, without the statement."""
    said = [error.diag.message_primary, error.diag.message_detail, error.diag.message_hint]
    return "\n".join(filter(None, said)) or str(error).strip()
