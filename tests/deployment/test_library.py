"""The shape of the code that knows PostgreSQL."""

import re

import pytest

from scripts.server import REPOSITORY
from tests.database import BUILD

# Each may import only those before it.
LAYERS = ["sys", "wording", "analyzers", "searches", "index", "functions", "scan", "planner", "am"]


def test_imports_run_one_way():
    root = REPOSITORY / "src/pg"
    for path in set(root.rglob("*.rs")) - {root / "mod.rs"}:
        parts = path.relative_to(root).with_suffix("").parts
        up_to_root = "super::" * (len(parts) - (parts[-1] == "mod"))
        imports = re.findall(rf"(?:crate::pg::|(?<!:){up_to_root})(\w+|\{{.*?\}})", path.read_text())
        assert set(re.findall(r"\w+", " ".join(imports))) <= set(LAYERS[: LAYERS.index(parts[0]) + 1]), path


@pytest.mark.skipif(BUILD != "release", reason="only a release build leaves unused code out")
def test_no_call_goes_through_a_boundary_that_rebuilds_errors(server):
    library = (server.under(server.root, "pkglibdir") / "tfidf.so").read_bytes()
    assert b"pg_re_throw" in library
    assert b"CopyErrorData" not in library
