"""Measures the extension beside its peers, on a throwaway cluster.

    make bench                               everything, on en_large
    make bench CORPUS=file.csv               on the column "body" of your own file
    make bench DATA=folder                   adds what needs the labelled data sets
    make bench ARGS="ranking mining.groups"  only some sections, or single measurements

A section is a module here. Its MEASUREMENTS are functions that take a Bench and yield Results.
"""

import argparse
import dataclasses
import importlib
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
from benches.results import COLUMNS, Result
from scripts.cluster import Cluster
from scripts.server import REPOSITORY, Server

SECTIONS = ["ranking", "features", "mining", "quality"]

Measurement = Callable[[Bench], Iterator[Result]]


def chosen(names: list[str]) -> dict[str, Measurement]:
    every = {
        f"{section}.{measurement.__name__}": measurement
        for section in SECTIONS
        for measurement in importlib.import_module(f"benches.{section}").MEASUREMENTS
    }
    for name in names:
        if name not in every and name not in SECTIONS:
            sys.exit(f"{name} is not one of: {' '.join([*SECTIONS, *every])}")
    return {name: every[name] for name in every if not names or {name, name.split(".")[0]} & set(names)}


def line(cells: list[str]) -> str:
    plain = (cell.replace("`", "") for cell in cells)
    return "{:<58} {:>10}  {:<25} {:>9}  {:<15} {}".format(*plain).rstrip()


def conditions(bench: Bench) -> dict[str, str]:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    corpus = f"{len(bench.texts):,} rows, {data.size(bench.texts) / 1e6:,.0f} MB"
    return {
        "machine": f"{processor[0]}, {os.cpu_count()} cores, {memory:.0f} GB",
        "PostgreSQL": bench.value("SHOW server_version").split()[0],
        "corpus": f"{data.corpus_path().stem}: {corpus}",
    }


def measure(bench: Bench, name: str, measurement: Measurement) -> dict[str, Any]:
    """Prints the results as they come, and returns them for the JSON file."""
    record: dict[str, Any] = {"results": []}
    start = time.monotonic()
    try:
        for result in measurement(bench):
            print(line(result.cells()), flush=True)
            record["results"].append(dataclasses.asdict(result))
    except data.UnavailableError as reason:
        print(f"{name} is skipped: it {reason}", flush=True)
    except Exception as error:  # The other measurements are still worth having.
        traceback.print_exc(limit=-1)
        record["error"] = f"{name} failed: {error}"
    return record | {"seconds": round(time.monotonic() - start, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="section", help=", ".join(SECTIONS))
    parser.add_argument("--json", type=Path, default=REPOSITORY / "target/bench/results.json")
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
    sys.exit("\n".join(record["error"] for record in run["measurements"].values() if "error" in record) or 0)


if __name__ == "__main__":
    main()
