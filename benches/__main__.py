"""Measures the extension beside its peers, on a throwaway cluster.

    make bench                               everything, on en_large
    make bench CORPUS=file.csv               on the column "body" of your own file
    make bench DATA=folder                   adds what needs the labelled data sets
    make bench LUCENE=lucene-core.jar        adds the comparison with Lucene
    make bench ARGS="ranking mining.groups"  only some sections, or single measurements
    make bench ARGS=--publish                and put the results in docs/benchmarks.md and the README

A section is a module here. Its MEASUREMENTS are functions that take a Bench and yield Results.
"""

import argparse
import dataclasses
import importlib
import importlib.metadata
import json
import os
import platform
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# The peers get one thread, as a query does. They read these when they are imported.
os.environ.update(POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

from benches import data
from benches.bench import SETTINGS, Bench
from benches.publish import publish
from benches.results import COLUMNS, Result, table
from scripts.cluster import Cluster
from scripts.server import REPOSITORY, Server

SECTIONS = [
    "ranking",
    "index",
    "index_writes",
    "model",
    "cliffs",
    "search",
    "features",
    "similarity",
    "mining",
    "reports",
    "quality",
]
# These take minutes more, and run only when named.
LONG_SECTIONS = ["corners", "scale", "index_scale", "distributed"]
PEERS = ["polars", "scikit-learn", "pythainlp", "yake", "tantivy", "sp_matmul_rs", "sparse_dot_topn"]
EXTENSIONS = ["pg_textsearch", "citus"]

Measurement = Callable[[Bench], Iterator[Result]]


def chosen(names: list[str]) -> dict[str, Measurement]:
    every = {
        f"{section}.{measurement.__name__}": measurement
        for section in SECTIONS + LONG_SECTIONS
        for measurement in importlib.import_module(f"benches.{section}").MEASUREMENTS
    }
    for name in names:
        if name not in [*SECTIONS, *LONG_SECTIONS, *every]:
            sys.exit(f"{name} is not a section or one of: {' '.join(every)}")
    return {name: every[name] for name in every if {name, name.split(".")[0]} & set(names or SECTIONS)}


def line(cells: list[str]) -> str:
    plain = (cell.replace("`", "") for cell in cells)
    return "{:<58} {:>10}  {:<25} {:>9}  {:<15} {}".format(*plain).rstrip()


def conditions(bench: Bench) -> dict[str, str]:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    corpus = f"{len(bench.texts):,} rows, {data.size(bench.texts) / 1e6:,.0f} MB"
    peers = [f"{name} {importlib.metadata.version(name)}" for name in PEERS]
    installed = "SELECT name || ' ' || default_version FROM pg_available_extensions WHERE name = ANY (%s)"
    peers += [peer for (peer,) in bench.rows(installed, [EXTENSIONS])]
    return {
        "tfidf": bench.value("SELECT extversion FROM pg_extension WHERE extname = 'tfidf'"),
        "machine": f"{processor[0]}, {os.cpu_count()} cores, {memory:.0f} GB",
        "PostgreSQL": bench.value("SHOW server_version").split()[0],
        "corpus": f"{data.corpus_path().stem}: {corpus}",
        "peers": ", ".join(peers),
    }


def measure(bench: Bench, name: str, measurement: Measurement) -> dict[str, Any]:
    """Prints the results as they come, and returns them for the JSON file."""
    record: dict[str, Any] = {}
    results: list[Result] = []
    start = time.monotonic()
    try:
        for result in measurement(bench):
            results.append(result)
            if not result.column:
                print(line(result.cells()), flush=True)
    except data.UnavailableError as reason:
        print(f"{name} is skipped: it {reason}", flush=True)
    except Exception as error:  # The other measurements are still worth having.
        traceback.print_exc(limit=-1)
        record["error"] = f"{name} failed: {error}"
    if any(result.column for result in results):
        print(f"\n{name}: {measurement.__doc__}")
        for work, *cells in table(results):
            print(work.replace("`", "").ljust(58), *(cell.rjust(10) for cell in cells), flush=True)
    seconds = round(time.monotonic() - start, 1)
    return record | {"seconds": seconds, "results": [dataclasses.asdict(result) for result in results]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="section", help=", ".join(SECTIONS + LONG_SECTIONS))
    parser.add_argument("--json", type=Path, default=REPOSITORY / "target/bench/results.json")
    parser.add_argument("--publish", action="store_true", help="put the results in the docs")
    arguments = parser.parse_args()
    measurements = chosen(arguments.names)

    with Server() as server:
        preload = (
            {"shared_preload_libraries": "pg_textsearch"} if server.has_extension("pg_textsearch") else {}
        )
        with Cluster(server, SETTINGS | preload) as cluster:
            bench = Bench(cluster)
            run: dict[str, Any] = {"conditions": conditions(bench), "measurements": {}}
            print("\n".join(f"{name}: {value}" for name, value in run["conditions"].items()))
            print("\n" + line(COLUMNS))
            for name, measurement in measurements.items():
                run["measurements"][name] = measure(bench, name, measurement)

    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps(run, indent=1, ensure_ascii=False) + "\n")
    print(f"\nWritten to {arguments.json}")
    if arguments.publish:
        publish(run)
    sys.exit("\n".join(record["error"] for record in run["measurements"].values() if "error" in record) or 0)


if __name__ == "__main__":
    main()
