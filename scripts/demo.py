"""Loads the sample into a throwaway cluster, then shows the demo's queries or opens psql."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from scripts.cluster import Cluster, Settings
from scripts.server import Server

SCRIPT = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--pset=pager=off"]


@contextmanager
def throwaway(settings: Settings | None = None, *, tcp: bool = False) -> Iterator[Cluster]:
    """A cluster whose `postgres` database has the extension."""
    with Server() as server, Cluster(server, settings, tcp=tcp) as cluster:
        cluster.sql("CREATE EXTENSION tfidf")
        yield cluster


def load_sample(cluster: Cluster, database: str = "postgres") -> None:
    cluster.psql(*SCRIPT, "--file=demo/sample.sql", database=database)


def interact(cluster: Cluster) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for psql, to cancel a query.
    cluster.psql()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--psql", action="store_true", help="open psql instead of running the queries")
    interactive = parser.parse_args().psql
    with throwaway() as cluster:
        load_sample(cluster)
        if interactive:
            interact(cluster)
        else:
            cluster.psql(*SCRIPT, "--echo-all", "--file=demo/queries.sql")


if __name__ == "__main__":
    main()
