"""Shows the demo's sample in Apache Superset, on loopback, until Ctrl-C."""

import argparse
import contextlib
import json
import secrets
import signal
import socket
import sys

from dashboard import superset
from dashboard.charts import ROWS, Chart
from scripts.cluster import Cluster
from scripts.demo import sample

SLUG = "reviews"


def grant_reader(cluster: Cluster) -> str:
    """Makes a role that may only read the reviews, and returns its connection URI."""
    password = secrets.token_hex(16)
    cluster.sql(f"CREATE ROLE dashboard LOGIN PASSWORD '{password}'; GRANT SELECT ON reviews TO dashboard")
    return f"postgresql+psycopg2://dashboard:{password}@127.0.0.1:{cluster.port}/postgres"


def add_chart(client: superset.Client, chart: Chart, database: int, dashboard: int) -> int:
    dataset = client.create(
        "dataset", database=database, schema="public", table_name=chart.title, sql=chart.sql
    )
    return client.create(
        "chart",
        slice_name=chart.title,
        viz_type=chart.settings["viz_type"],
        datasource_id=dataset,
        datasource_type="table",
        params=json.dumps(chart.settings),
        dashboards=[dashboard],
    )


def add_dashboard(client: superset.Client, uri: str) -> None:
    database = client.create("database", database_name="tfidf demo", sqlalchemy_uri=uri)
    dashboard = client.create("dashboard", dashboard_title="Product reviews", slug=SLUG, published=True)
    layout: dict[str, object] = {"DASHBOARD_VERSION_KEY": "v2"}

    def place(kind: str, name: str, children: list[str], **meta: object) -> str:
        layout[name] = {"type": kind, "id": name, "children": children, "meta": meta}
        return name

    def place_chart(chart: Chart) -> str:
        number = add_chart(client, chart, database, dashboard)
        return place("CHART", f"CHART-{number}", [], chartId=number, width=chart.width, height=chart.height)

    rows = [
        place("ROW", f"ROW-{n}", [place_chart(chart) for chart in row], background="BACKGROUND_TRANSPARENT")
        for n, row in enumerate(ROWS)
    ]
    place("ROOT", "ROOT_ID", [place("GRID", "GRID_ID", rows)])
    client.call("PUT", f"dashboard/{dashboard}", position_json=json.dumps(layout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8088, help="Superset's port (default: %(default)s)")
    port = parser.parse_args().port
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        sys.exit(f"error: cannot listen on port {port}: {error}\nTry: make dashboard ARGS=--port=0")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    superset.install()
    with listener, sample(tcp=True) as cluster, superset.serve(listener) as client:
        add_dashboard(client, grant_reader(cluster))
        print(f"Open {client.url}/superset/dashboard/{SLUG}/")
        print(f"Sign in as {superset.USER} with the password {client.password}. Ctrl-C stops it.", flush=True)
        signal.pause()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
