"""Fixtures: one private server and one shared cluster for a run, and a fresh database for each test."""

import os
import re
from contextlib import ExitStack

import pytest

from scripts.cluster import Cluster, wait_until
from scripts.server import Server
from tests.database import BUILD, Database, unique

# Without autovacuum, statistics and visibility change only when a test says so.
SETTINGS = {"fsync": "off", "autovacuum": "off", "jit": "off", "statement_timeout": "5min"}

CRASH = re.compile(r"terminated by signal|PANIC:|TRAP:|tfidf panicked")


def pytest_configure():
    """The caller's libpq settings are for their own servers."""
    for name in [name for name in os.environ if re.fullmatch("PG[A-Z]+", name)]:
        del os.environ[name]


@pytest.fixture(scope="session")
def server():
    with Server(BUILD) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(server):
    """Shared by the tests: one that stops, crashes or reconfigures a cluster takes `new_cluster`."""
    with Cluster(server, SETTINGS) as cluster:
        cluster.sql("CREATE EXTENSION tfidf", "template1")
        yield cluster


@pytest.fixture
def new_database(cluster):
    """Makes databases, given options of CREATE DATABASE. The test fails if it crashes the server."""
    start = (cluster.directory / "log").stat().st_size
    made = []

    def make(options=""):
        name = unique("test")
        with Database(cluster) as admin:
            admin.run(f"CREATE DATABASE {name} {options}")
        made.append(Database(cluster, name))
        return made[-1]

    yield make
    for database in made:
        database.close()
    if CRASH.search(log := cluster.log(start)):
        wait_until(lambda: "ready to accept" in cluster.log(start), "recovery")
        pytest.fail(f"the server crashed:\n{log[-4000:]}")
    with Database(cluster) as admin:
        for database in made:
            admin.run(f"DROP DATABASE {database.name} WITH (FORCE)")


@pytest.fixture
def db(new_database):
    """A fresh database with the extension, as the superuser."""
    return new_database()


@pytest.fixture
def new_cluster(server):
    """Makes clusters for this test alone, with the extension in their `postgres` database."""
    with ExitStack() as clusters:

        def make(settings=None, *, primary=None, tcp=False):
            settings = SETTINGS | (settings or {})
            cluster = clusters.enter_context(Cluster(server, settings, primary=primary, tcp=tcp))
            if not primary:
                cluster.sql("CREATE EXTENSION tfidf")
            return cluster

        yield make
