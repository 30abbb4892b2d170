"""Shows your texts, or the demo's sample, in Apache Superset, on loopback, until Ctrl-C."""

import argparse
import contextlib
import json
import secrets
import signal
import socket
import sys
from collections.abc import Iterator

import psycopg

from dashboard import charts, reports, superset
from demo import load
from scripts.cluster import Cluster
from scripts.demo import load_sample, throwaway

SLUG = "texts"
SAMPLE_LANGUAGES = ["english", "thai", "vietnamese"]


def choose_sample(cluster: Cluster, options: argparse.Namespace) -> None:
    """Points the options at the sample's reviews in the analyzer's language."""
    language = next((name for name in SAMPLE_LANGUAGES if options.analyzer.startswith(name)), "english")
    cluster.sql("CREATE DATABASE sample")
    load_sample(cluster, "sample")
    cluster.sql(f"DELETE FROM reviews WHERE language <> '{language}'", "sample")
    options.database, options.table = cluster.dsn("sample"), "reviews"
    options.text, options.by = options.text or "body", options.by or "category"
    options.at = options.at or "posted"


@contextlib.contextmanager
def loaded(options: argparse.Namespace) -> Iterator[tuple[Cluster, str]]:
    """A cluster with the reports, and the name of their source."""
    with contextlib.ExitStack() as stack:
        cluster = None
        if not (options.csv or options.database or options.table):
            cluster = stack.enter_context(throwaway(load.SETTINGS, tcp=True))
            choose_sample(cluster, options)
        wanted = [column for column in (options.text, options.by, options.at) if column]
        with load.open_source(options, wanted if options.text else []) as source:
            reports.positions(source, options)  # A wrong name need not wait for the build.
            cluster = cluster or stack.enter_context(throwaway(load.SETTINGS, tcp=True))
            with psycopg.connect(cluster.dsn(), autocommit=True, client_encoding="UTF8") as connection:
                reports.prepare(connection, source, options)
        yield cluster, source.name


def grant_reader(cluster: Cluster) -> str:
    """Makes a role that may only read, and returns its connection URI."""
    password = secrets.token_hex(16)
    cluster.sql(f"""CREATE ROLE dashboard LOGIN PASSWORD '{password}';
                    GRANT SELECT ON ALL TABLES IN SCHEMA public TO dashboard""")
    return f"postgresql+psycopg2://dashboard:{password}@127.0.0.1:{cluster.port}/postgres"


def add_dashboard(client: superset.Client, uri: str, title: str, by: str | None, at: str | None) -> None:
    database = client.create("database", database_name="tfidf demo", sqlalchemy_uri=uri)
    dashboard = client.create("dashboard", dashboard_title=title, slug=SLUG, published=True)
    layout: dict[str, object] = {"DASHBOARD_VERSION_KEY": "v2"}

    def dataset(name: str, **fields: str) -> int:
        return client.create("dataset", database=database, schema="public", table_name=name, **fields)

    def place(kind: str, name: str, children: list[str], **meta: object) -> str:
        layout[name] = {"type": kind, "id": name, "children": children, "meta": meta}
        return name

    def place_chart(chart: charts.Chart) -> str:
        number = client.create(
            "chart",
            slice_name=chart.title[: superset.LONGEST_NAME],
            viz_type=chart.settings["viz_type"],
            datasource_id=dataset(f"report_{len(layout)}", sql=chart.sql()),
            datasource_type="table",
            params=json.dumps(chart.settings),
            dashboards=[dashboard],
        )
        return place("CHART", f"CHART-{number}", [], chartId=number, width=chart.width, height=chart.height)

    def select(column: str, name: str, choices: str, **controls: bool) -> object:
        target = {"datasetId": dataset(choices), "column": {"name": column}}
        return charts.native_filter(column, name, "filter_select", target, **controls)

    rows = [
        place("ROW", f"ROW-{n}", [place_chart(chart) for chart in row], background="BACKGROUND_TRANSPARENT")
        for n, row in enumerate(charts.rows(by, at))
    ]
    place("ROOT", "ROOT_ID", [place("GRID", "GRID_ID", rows)])
    # Superset has no plain text box: this is a list of common words that also takes whatever is typed.
    # A comma ends an entry, so it takes several, which are joined into one search.
    filters = [select("search", "Search", "search_choices", creatable=True, multiSelect=True)]
    if by:
        filters.append(select("groups", by, "group_choices", multiSelect=True, searchAllOptions=True))
    if at:
        filters.append(charts.native_filter("days", at, "filter_time", {}))
    metadata = {
        "native_filter_configuration": filters,
        "filter_bar_orientation": "HORIZONTAL",
        "cross_filters_enabled": False,
    }
    client.call(
        "PUT", f"dashboard/{dashboard}", position_json=json.dumps(layout), json_metadata=json.dumps(metadata)
    )


def main() -> None:
    parser = load.parser(__doc__)
    parser.add_argument("--port", type=int, default=8088, help="Superset's port (default: %(default)s)")
    options = parser.parse_args()
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except (OSError, OverflowError) as error:
        sys.exit(f"error: cannot listen on port {options.port}: {error}\nTry: make dashboard ARGS=--port=0")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with load.plain_errors(), listener, loaded(options) as (cluster, title):
        superset.install()
        with superset.serve(listener) as client:
            add_dashboard(client, grant_reader(cluster), title, options.by, options.at)
            print(f"Open {client.url}/superset/dashboard/{SLUG}/")
            sign_in = f"Sign in as {superset.USER} with the password {client.password}."
            print(sign_in, "Ctrl-C stops it.", flush=True)
            signal.pause()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
