"""Compares generated statements for as long as you ask: make fuzz ARGS='--statements 1000000'."""

import argparse
import itertools
import sys

from scripts.cluster import Cluster
from scripts.server import Server
from tests.conftest import SETTINGS
from tests.database import Database
from tests.grammar.comparison import Comparison

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--statements", type=int, default=100_000, help="how many to run, counting all three ways"
)
parser.add_argument("--seed", type=int, default=1000, help="that of the first round")
arguments = parser.parse_args()

with Server("dev") as server, Cluster(server, SETTINGS) as cluster, Database(cluster) as db:
    db.run("CREATE EXTENSION tfidf")
    comparison = Comparison(db)
    try:
        for seed in itertools.count(arguments.seed):
            for report in comparison.run_round(seed):
                comparison.counts["differences"] += 1
                print(report, end="\n\n", flush=True)
            if comparison.counts["statements"] >= arguments.statements:
                break
            if seed % 100 == 0:
                print(f"-- seed {seed}: {dict(comparison.counts)}", flush=True)
                db.run("VACUUM")
    except AssertionError:
        print(f"-- seed {seed}\n{cluster.log()[-6000:]}")
        raise
    print(f"-- PostgreSQL {server.major}, seeds {arguments.seed} to {seed}: {dict(comparison.counts)}")
    sys.exit(bool(comparison.counts["differences"]))
