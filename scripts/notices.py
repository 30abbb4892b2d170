"""The licence notices of everything that is built into the library."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from scripts.server import REPOSITORY, Installation

# Those that ask for no more than a notice.
PERMISSIVE = {
    *["0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "CC0-1.0", "ISC", "MIT"],
    *["Unicode-3.0", "Unlicense", "Zlib"],
}
RULE = "=" * 100


def _crates() -> list[dict[str, Any]]:
    """The library's dependencies, and those of its own build script, which supply the dictionaries."""
    options = ["--format-version=1", "--filter-platform=host-tuple"]
    graph = json.loads(subprocess.check_output([REPOSITORY / "scripts/cargo.sh", "metadata", *options]))
    crates = {crate["id"]: crate for crate in graph["packages"]}
    edges = {node["id"]: node["deps"] for node in graph["resolve"]["nodes"]}
    used: set[str] = set()

    def visit(parent: str, kinds: set[str | None]) -> None:
        for edge in edges[parent]:
            wanted = any(use["kind"] in kinds for use in edge["dep_kinds"])
            is_macro = any("proc-macro" in target["kind"] for target in crates[edge["pkg"]]["targets"])
            if wanted and not is_macro and edge["pkg"] not in used:
                used.add(edge["pkg"])
                visit(edge["pkg"], {None})

    visit(graph["resolve"]["root"], {None, "build"})
    return [crates[key] for key in sorted(used)]


def _is_permissive(expression: str) -> bool:
    choices = (set(re.split(r" OR |/", part.strip("()"))) for part in expression.split(" AND "))
    return all(choice & PERMISSIVE for choice in choices)


def _icu_notice(server: Installation) -> str:
    """ICU4X's crates leave out the notices of the dictionaries' authors. ICU's own licence has them."""

    def found() -> list[Path]:
        shares = [Path(server.config("sharedir")), Path("/usr/share")]
        return [file for share in shares for file in share.glob("icu/*/LICENSE")]

    if not found():
        script = 'source scripts/common.sh; provide "the licence file of ICU" libicu-dev'
        subprocess.run(["bash", "-c", script], cwd=REPOSITORY, check=True)
    return found()[0].read_text(encoding="utf-8").strip()


def notices(server: Installation) -> str:
    """Each distinct notice once, under the crates that carry it. Fails on a licence that asks for more."""
    holders = defaultdict(list)
    holders[_icu_notice(server)].append(
        "ICU's word lists for Thai, Lao, Khmer, Burmese, Chinese and Japanese"
    )
    holders["Dedicated to the public domain under CC0 1.0 by PyThaiNLP."] = [
        "PyThaiNLP's Thai word list and word counts of the Thai National Corpus, as kham-core carries them"
    ]
    holders["Copyright The Rust Project Developers. The MIT licence's text is given in this file."] = [
        "Rust's standard library (MIT OR Apache-2.0)"
    ]
    for crate in _crates():
        title = f"{crate['name']} {crate['version']} ({crate['license']})"
        if not _is_permissive(crate["license"] or ""):
            raise SystemExit(f"error: {title} cannot be packaged until its licence has been checked")
        files = sorted(Path(crate["manifest_path"]).parent.iterdir())
        texts = [
            file.read_text(encoding="utf-8").strip()
            for file in files
            if file.is_file() and re.match("(?i)licen[cs]e|copying|copyright|notice", file.name)
        ]
        for text in texts or [f"Copyright {', '.join(crate['authors'])}. See {crate['repository']}"]:
            holders[text].append(title)
    sections = [f"{RULE}\n" + "\n".join(titles) + f"\n{RULE}\n\n{text}\n" for text, titles in holders.items()]
    return "\n".join(["The library includes the following work of others.\n", *sections])
