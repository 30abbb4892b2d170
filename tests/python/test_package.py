"""The package installs outside the checkout, and needs nothing else."""

import shutil
import subprocess
import sys
import tomllib

import pytest

from scripts.server import REPOSITORY

# The build backend is among the tests' packages, so nothing is downloaded.
OFFLINE = ["--quiet", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
IMPORT = "import pg_tfidf._sql, importlib.metadata as m; print(m.version('pg-tfidf'))"


def run(directory, *command):
    return subprocess.check_output(command, cwd=directory, text=True).strip()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs(tmp_path, source):
    copy, site, pip = tmp_path / "copy", tmp_path / "site", [sys.executable, "-m", "pip"]
    shutil.copytree(REPOSITORY / "python", copy / "python", ignore=shutil.ignore_patterns("__pycache__"))
    if source == "wheel":
        run(tmp_path, *pip, "wheel", *OFFLINE, copy / "python")
        (wanted,) = tmp_path.glob("*-py3-none-any.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
        for step in ["init"], ["add", "."], ["commit", "--message=Test"]:
            run(copy, "git", *author, *step)
        wanted = f"git+{copy.as_uri()}#subdirectory=python"
    run(tmp_path, *pip, "install", *OFFLINE, "--target", site, wanted)
    shutil.rmtree(copy)

    modules = {path.name for path in (site / "pg_tfidf").iterdir()}
    assert {"py.typed", "django.py", "sqlalchemy.py", "alembic.py", "features.py"} <= modules
    version = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]["version"]
    assert run(site, sys.executable, "-E", "-S", "-c", IMPORT) == version
