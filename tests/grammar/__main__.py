"""Compares generated statements for as long as you ask: make fuzz ARGS='--statements 1000000'."""

import argparse
import itertools
import re
import sys
from collections import Counter

from scripts.cluster import Cluster
from scripts.server import Server
from tests.conftest import SETTINGS
from tests.database import Database
from tests.grammar.comparison import Comparison, CrashError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--statements", type=int, default=100_000, help="how many to run, counting all four ways")
parser.add_argument("--seed", type=int, default=1000, help="that of the first round")
arguments = parser.parse_args()

counts, seeds = Counter(), itertools.count(arguments.seed)
with Server("dev") as server:
    # A new cluster now and then keeps the catalogs small, and goes on after a crash.
    while counts["statements"] < arguments.statements:
        with Cluster(server, SETTINGS) as cluster, Database(cluster) as db:
            db.run("CREATE EXTENSION tfidf")
            comparison = Comparison(db)
            try:
                for seed in itertools.islice(seeds, 100):
                    for report in comparison.run_round(seed):
                        counts["differences"] += 1
                        print(report, end="\n\n", flush=True)
                    if (counts + comparison.counts)["statements"] >= arguments.statements:
                        break
            except CrashError as crash:
                counts["crashes"] += 1
                print(
                    f"-- seed {seed}: a crash\n{crash};\n--", *re.findall("TRAP.*", cluster.log()), end="\n\n"
                )
        counts += comparison.counts
        print(f"-- PostgreSQL {server.major}, seeds {arguments.seed} to {seed}: {dict(counts)}", flush=True)
sys.exit(bool(counts["differences"] or counts["crashes"]))
