"""Loads the sample into a throwaway cluster, then shows the demo's queries or opens psql."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from scripts.cluster import Cluster
from scripts.server import Server

SCRIPT = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--pset=pager=off"]


@contextmanager
def sample(*, tcp: bool = False) -> Iterator[Cluster]:
    """A cluster whose `postgres` database has the extension and the sample."""
    with Server() as server, Cluster(server, tcp=tcp) as cluster:
        cluster.sql("CREATE EXTENSION tfidf")
        cluster.psql(*SCRIPT, "--file=demo/sample.sql")
        yield cluster


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--psql", action="store_true", help="open psql instead of running the queries")
    interactive = parser.parse_args().psql
    with sample() as cluster:
        if interactive:
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for psql, to cancel a query.
            cluster.psql()
        else:
            cluster.psql(*SCRIPT, "--echo-all", "--file=demo/queries.sql")


if __name__ == "__main__":
    main()
