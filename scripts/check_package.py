"""Builds the packages, then runs the README's first query from each of them, and from a git clone.

Each is installed into its own copy of the server, by the commands that a user would run, and the
extension is created by a database owner who is no superuser.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from scripts import package
from scripts.cluster import Cluster
from scripts.demo import SCRIPT
from scripts.server import REPOSITORY, Installation, Server


def install(source: Path, server: Server, scratch: Path) -> None:
    where = {"PG_CONFIG": server.pg_config, "DESTDIR": str(server.root)}
    # The clone shares our compiled dependencies.
    environment = {"CARGO_TARGET_DIR": str(REPOSITORY / "target")} | os.environ | where

    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=scratch, env=environment, check=True)

    if source.is_dir():
        run("git", "clone", "--quiet", source.as_uri(), ".")
        run("make", "install")
    elif source.suffix == ".deb":
        run("dpkg-deb", "--extract", source, ".")
        run("cp", "--recursive", ".", server.root)
    else:
        run("tar", "--extract", "--strip-components=1", "--file", source)
        run("./install.sh")


def first_example() -> str:
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    example = next(code for code in re.findall(r"```sql\n(.*?)```", readme, re.DOTALL) if "tfidf(" in code)
    return str(example).replace("CREATE EXTENSION tfidf;", "")


def main() -> None:
    for source in [*package.build(Installation()), REPOSITORY]:
        print(f"\nFrom {'a git clone' if source.is_dir() else source.name}:", flush=True)
        with Server(None) as server, tempfile.TemporaryDirectory() as scratch:
            install(source, server, Path(scratch))
            cluster = Cluster(server)
            cluster.sql("CREATE ROLE owner")
            cluster.sql("CREATE DATABASE shop OWNER owner")
            set_up = ["--command=SET ROLE owner; CREATE EXTENSION tfidf", "--file=demo/sample.sql"]
            cluster.psql(*SCRIPT, *set_up, f"--command={first_example()}", database="shop")
            cluster.close()


if __name__ == "__main__":
    main()
