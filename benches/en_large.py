"""Builds en_large, a corpus of English passages from Debian 12 packages.

Writes CSV with the header `id,body`: one paragraph or dictionary entry a row,
white space collapsed, without duplicates, in a fixed shuffled order so that any
prefix is a fair sample. The same package versions give the same bytes.
Needs `apt-get` (with current package lists) and `dpkg-deb`; installs nothing.
"""

import csv
import gzip
import hashlib
import html
import re
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

MIN_CHARS, MAX_CHARS = 60, 20_000
TAG = re.compile(r"<[^>]*>")
PARAGRAPH = re.compile(r'<(?:p|p [^>]*|div class="block")>(.*?)(?=</p>|</div>|<p[ >]|<pre)', re.S)
OSIS_BREAK = re.compile(r"<(?:div|lb|title|chapter)\b[^>]*>|</?p>|</title>")
DICT_MARKUP = re.compile(r"\\[^\\\n]*\\|\[(?:1913 Webster|Webster 1913|WordNet|PJC)[^\]]*\]|[{}]")
POD_MARKUP = re.compile(r"[A-Z]<+([^<>]*)>+")


def files(root: Path, pattern: str) -> list[Path]:
    return [p for p in root.rglob(pattern) if p.is_file() and not p.is_symlink()]


def decode(data: bytes) -> str:
    return data.decode("utf-8", errors="ignore").replace("\0", "")


def dictionary(root: Path) -> Iterator[str]:
    for path in files(root, "*.dict.dz"):
        text = DICT_MARKUP.sub("", decode(gzip.decompress(path.read_bytes())))
        yield from re.split(r"\n\n+|\n(?=\S)", text)


def manual(root: Path) -> Iterator[str]:
    for path in files(root, "*.html"):
        if "translations" not in path.parts:
            for paragraph in PARAGRAPH.findall(decode(path.read_bytes())):
                yield html.unescape(TAG.sub("", paragraph))


def pod(root: Path) -> Iterator[str]:
    for path in files(root, "*.pod"):
        for paragraph in decode(path.read_bytes()).split("\n\n"):
            if paragraph[:1].isalpha():
                yield POD_MARKUP.sub(r"\1", paragraph)


def fortunes(root: Path) -> Iterator[str]:
    for index in files(root, "*.dat"):
        yield from decode(index.with_suffix("").read_bytes()).split("\n%\n")


def sword(root: Path) -> Iterator[str]:
    """A SWORD module is zlib blocks of markup, with an index of (offset, size, full size)."""
    for path in files(root, "*.?zz"):
        data, index = path.read_bytes(), path.with_name(path.name[:-1] + "s").read_bytes()
        for offset, size, _ in struct.iter_unpack("<III", index):
            if size:
                for paragraph in OSIS_BREAK.split(decode(zlib.decompress(data[offset : offset + size]))):
                    yield html.unescape(TAG.sub("", paragraph))


SOURCES: dict[Callable[[Path], Iterator[str]], str] = {
    dictionary: "dict-foldoc dict-gcide dict-jargon dict-wn",
    manual: "anarchism erlang-doc gap-doc libboost1.74-doc libreoffice-help-en-us linux-doc-6.1"
    " openjdk-17-doc postgresql-doc-15 python-django-doc python-sqlalchemy-doc python3.11-doc"
    " qtbase5-doc-html racket-doc",
    pod: "perl-doc",
    fortunes: "fortunes",
    sword: "sword-comm-mhcc sword-comm-tdavid",
}


def passages() -> Iterator[str]:
    for read, packages in SOURCES.items():
        for package in packages.split():
            with tempfile.TemporaryDirectory() as temp:
                root = Path(temp)
                subprocess.run(["apt-get", "-qq", "download", package], cwd=root, check=True)
                subprocess.run(["dpkg-deb", "-x", next(root.glob("*.deb")), root / "x"], check=True)
                for passage in read(root / "x"):
                    body = " ".join(passage.split())
                    if MIN_CHARS <= len(body) <= MAX_CHARS:
                        yield body


def write(out: Path) -> None:
    partial = out.with_name(out.name + ".partial")
    with partial.open("w", encoding="utf-8", newline="") as file:
        bodies = sorted(set(passages()), key=lambda body: hashlib.sha256(body.encode()).digest())
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "body"])
        writer.writerows(enumerate(bodies, 1))
    partial.replace(out)
