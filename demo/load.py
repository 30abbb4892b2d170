"""Copies a user's rows into the throwaway server: the part that `make psql` and `make dashboard` share."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from demo.source import InputError, Source, cause_of, csv_file, server_table

Connection = psycopg.Connection[tuple[Any, ...]]

DATE_ORDERS = ["DMY", "MDY", "YMD"]
ROWS_PER_REPORT = 50_000
# The data is gone when the server stops, so nothing is gained by keeping it safe.
SETTINGS = {
    "fsync": "off",
    "jit": "off",
    "shared_buffers": "512MB",
    "work_mem": "128MB",
    "maintenance_work_mem": "256MB",
}


def parser(description: str | None) -> argparse.ArgumentParser:
    """The Makefile passes CSV=… as --csv=…, and so on."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--csv", help="a file whose first row names its columns")
    options.add_argument("--encoding", default="utf-8-sig", help="the file's encoding (default: UTF-8)")
    options.add_argument("--database", help="another server's URL or connection string, to read from")
    options.add_argument("--table", help="a table or view there")
    options.add_argument("--text", help="the column of texts")
    options.add_argument("--by", help="a column that groups them")
    options.add_argument("--at", help="a column of dates")
    options.add_argument("--dates", type=str.upper, choices=DATE_ORDERS, help="how to read 01/02/2026")
    options.add_argument("--analyzer", default="english", help="the texts' language (default: %(default)s)")
    return options


def open_source(options: argparse.Namespace, wanted: Sequence[str] = ()) -> AbstractContextManager[Source]:
    """The rows that the options name, with at least the `wanted` columns."""
    if options.csv and not (options.database or options.table):
        return csv_file(Path(options.csv).expanduser(), options.encoding)
    if options.database and options.table and not options.csv:
        return server_table(options.database, options.table, wanted)
    raise InputError("give either CSV=file, or both DATABASE=url and TABLE=name")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the program without a traceback if the input is at fault."""
    try:
        yield
    except InputError as error:
        sys.exit(f"error: {error}")


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def check_analyzer(connection: Connection, analyzer: str) -> None:
    try:
        connection.execute("SELECT tfidf_analyzer(%s)", [analyzer])
    except psycopg.Error as error:
        raise InputError(f"ANALYZER={analyzer}: {cause_of(error)}") from error


def copy_rows(connection: Connection, source: Source, table: str, columns: dict[str, int | None]) -> None:
    """Makes a table of text, given each column's position in the source. An empty cell is NULL."""
    name = sql.Identifier(table)
    definitions = sql.SQL(", ").join(sql.SQL("{} text").format(sql.Identifier(column)) for column in columns)
    connection.execute(sql.SQL("CREATE TABLE {} ({})").format(name, definitions))
    count = 0
    with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(name)) as copy:
        for row in source.rows:
            cells = [None if n is None else (row[n] or "").strip() or None for n in columns.values()]
            if not any(cells):
                continue
            count += 1
            if any(cell and "\0" in cell for cell in cells):
                raise InputError(f"row {count:,} of {source.name} has a zero byte, which text cannot hold")
            copy.write_row(cells)
            if count % ROWS_PER_REPORT == 0:
                progress(f"Reading {source.name}: {count:,} rows so far")
    if not count:
        raise InputError(f"{source.name} has no rows")
    progress(f"Read {count:,} rows of {source.name}")


def convert_dates(connection: Connection, table: str, column: str, order: str | None) -> None:
    """Makes a column of text one of dates. Without an `order`, those that fit every cell must agree."""
    names = {"table": sql.Identifier(table), "column": sql.Identifier(column)}
    query = sql.SQL("""SELECT cell, cell::date
                       FROM (SELECT DISTINCT {column} FROM {table}) cells (cell) WHERE cell IS NOT NULL""")
    readings: dict[str, dict[str, date]] = {}
    failures: dict[str, str] = {}
    for tried in [order] if order else DATE_ORDERS:
        connection.execute(f"SET DateStyle = ISO, {tried}")
        try:
            readings[tried] = dict(connection.execute(query.format(**names)).fetchall())
        except psycopg.DataError as error:
            failures[tried] = error.diag.message_primary or str(error)
    if not readings:
        causes = "".join(f"\n  as {tried}: {cause}" for tried, cause in failures.items())
        raise InputError(f"the column given as AT has a cell that is not a date:{causes}")
    chosen, dates = next(iter(readings.items()))
    for cell, day in dates.items():
        if any(other[cell] != day for other in readings.values()):
            choices = " or ".join(f"DATES={tried} for {other[cell]}" for tried, other in readings.items())
            raise InputError(f'the date "{cell}" can be read in more than one way: add {choices}')
    connection.execute(f"SET DateStyle = ISO, {chosen}")
    alter = sql.SQL("ALTER TABLE {table} ALTER {column} TYPE date USING {column}::date")
    connection.execute(alter.format(**names))
