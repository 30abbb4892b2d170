"""Opens psql on your own rows, as a table of a throwaway server."""

import argparse
import contextlib
import itertools

import psycopg
from psycopg import sql

from demo import load
from demo.source import InputError, Source
from scripts.demo import interact, throwaway

NAME_BYTES = 63


def sql_names(names: list[str]) -> list[str]:
    """The names as PostgreSQL would cut them, with a number on any that then repeats another."""
    taken: list[str] = []
    for name in names:
        endings = itertools.chain([""], (f"_{n}" for n in itertools.count(2)))
        tries = (name.encode()[: NAME_BYTES - len(end)].decode(errors="ignore") + end for end in endings)
        taken.append(next(short for short in tries if short not in taken))
    return taken


def make_table(connection: load.Connection, source: Source, options: argparse.Namespace) -> str:
    """Loads every column, indexes the one named TEXT, and returns the table's name as SQL writes it."""
    (table,), names = sql_names([source.name]), sql_names(source.columns)
    text, at = (column and names[source.position(column)] for column in (options.text, options.at))
    if at and at == text:
        raise InputError(f'"{at}" is given as both TEXT and AT')
    load.check_analyzer(connection, options.analyzer)
    load.copy_rows(connection, source, table, {name: n for n, name in enumerate(names)})
    if at:
        load.convert_dates(connection, table, at, options.dates)
    if text:
        load.progress(f"Indexing {text} under the analyzer {options.analyzer}")
        index = sql.SQL("CREATE INDEX ON {} USING tfidf ({}) WITH (analyzer = {})")
        connection.execute(index.format(sql.Identifier(table), sql.Identifier(text), options.analyzer))
    connection.execute(sql.SQL("VACUUM ANALYZE {}").format(sql.Identifier(table)))
    return str(connection.execute("SELECT quote_ident(%s)", [table]).fetchall()[0][0])


def main() -> None:
    options = load.parser(__doc__).parse_args()
    with load.plain_errors(), contextlib.ExitStack() as stack:
        with load.open_source(options) as source:
            cluster = stack.enter_context(throwaway(load.SETTINGS))
            with psycopg.connect(cluster.dsn(), autocommit=True, client_encoding="UTF8") as connection:
                table = make_table(connection, source, options)
        load.progress(f"The table is {table}. {source.listing}")
        interact(cluster)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
