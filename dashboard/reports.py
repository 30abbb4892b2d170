"""Loads the user's texts into the throwaway server, with the reports of reports.sql over them."""

import argparse
from pathlib import Path

from psycopg import sql

from demo import load
from demo.source import InputError, Source

REPORTS = Path(__file__).with_suffix(".sql")


def positions(source: Source, options: argparse.Namespace) -> dict[str, int | None]:
    """Where the source has each column that the reports read. Its own names reach no SQL."""
    if not options.text:
        raise InputError(f"name the column of texts with TEXT=. {source.listing}")
    given = {"body": options.text, "grouped": options.by, "day": options.at}
    return {ours: source.position(theirs) if theirs else None for ours, theirs in given.items()}


def prepare(connection: load.Connection, source: Source, options: argparse.Namespace) -> None:
    load.check_analyzer(connection, options.analyzer)
    load.copy_rows(connection, source, "loaded", positions(source, options))
    load.convert_dates(connection, "loaded", "day", options.dates)
    analyzer = sql.SQL("CREATE FUNCTION analyzer() RETURNS text IMMUTABLE PARALLEL SAFE RETURN {}")
    connection.execute(analyzer.format(options.analyzer))
    connection.execute(REPORTS.read_bytes())
    ((texts,),) = connection.execute("SELECT count(*) FROM texts")
    if not texts:
        raise InputError(f'the column "{options.text}" of {source.name} is empty')
    load.progress(f"Indexing {texts:,} distinct texts under the analyzer {options.analyzer}")
    index = sql.SQL("CREATE INDEX ON texts USING tfidf (body) INCLUDE (id, day) WITH (analyzer = {})")
    connection.execute(index.format(options.analyzer))
    connection.execute("VACUUM ANALYZE texts")
    connection.execute("CREATE TABLE search_choices AS SELECT word AS search FROM common(NULL, 200)")
