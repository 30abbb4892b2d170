"""The text that is measured: the large corpus, and the labelled data sets."""

import csv
import gzip
import os
import sys
from pathlib import Path

from benches import en_large
from scripts.server import REPOSITORY

csv.field_size_limit(sys.maxsize)


class UnavailableError(Exception):
    """Something that a measurement needs is not on this machine, so it is skipped."""


def corpus_path() -> Path:
    """$CORPUS, or else en_large, which is made on first use."""
    if path := os.environ.get("CORPUS"):
        return Path(path)
    made = REPOSITORY / "target/bench/en_large.csv"
    if not made.exists():
        print(f"Making {made} from Debian's packages", file=sys.stderr)
        made.parent.mkdir(parents=True, exist_ok=True)
        en_large.write(made)
    return made


def bodies(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        if "body" not in (rows.fieldnames or []):
            sys.exit(f"{path} needs commas, and a first line with a column named body")
        return [row["body"] or "" for row in rows]


def data_set(name: str) -> list[dict[str, str]]:
    """The rows of $DATA/`name`.csv.gz. docs/benchmarks.md lists the files and their columns."""
    folder = os.environ.get("DATA")
    path = Path(folder or "", f"{name}.csv.gz")
    if not folder or not path.exists():
        raise UnavailableError(f"needs DATA=a folder with {path.name}")
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def data_set_bodies(name: str) -> list[str]:
    return [row["body"] for row in data_set(name)]


def size(texts: list[str]) -> int:
    return sum(len(text.encode()) for text in texts)
