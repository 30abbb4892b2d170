"""Builds a tarball and a .deb of the release build for the server of PG_CONFIG, in target/package."""

import json
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from scripts.notices import notices
from scripts.server import REPOSITORY, Installation

META = json.loads((REPOSITORY / "META.json").read_text(encoding="utf-8"))
OUTPUT = REPOSITORY / "target/package"

INSTALLER = """#!/bin/sh
# Installs tfidf into the server of PG_CONFIG (default: the pg_config on PATH), under DESTDIR if that is set.
set -eu
here=$(dirname "$0")
: "${{PG_CONFIG:=pg_config}}" "${{DESTDIR:=}}"
case $("$PG_CONFIG" --version) in
    "PostgreSQL {major}"*) ;;
    *) echo "error: this package is for PostgreSQL {major}: set PG_CONFIG to its pg_config" >&2; exit 1 ;;
esac
install -m 755 "$here"/lib/* "$DESTDIR$("$PG_CONFIG" --pkglibdir)"
install -m 644 "$here"/extension/* "$DESTDIR$("$PG_CONFIG" --sharedir)/extension"
echo "Installed. In each database that needs it: CREATE EXTENSION tfidf;"
"""


def build(server: Installation) -> list[Path]:
    """Returns the tarball, then the .deb if this machine has dpkg-deb."""
    os.umask(0o022)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        server.install("release", root)
        library = server.under(root, "pkglibdir")
        subprocess.run(
            ["strip", "--strip-unneeded", "--keep-section=.pgrxsc", library / "tfidf.so"], check=True
        )
        doc = root / f"usr/share/doc/postgresql-{server.major}-tfidf"
        shutil.copytree(REPOSITORY / "docs", doc / "docs")
        shutil.copy(REPOSITORY / "README.md", doc)
        licence = (REPOSITORY / "LICENSE").read_text(encoding="utf-8")
        (doc / "copyright").write_text(f"{licence}\n{notices(server)}", encoding="utf-8")
        installer = Path(scratch, "install.sh")
        installer.write_text(INSTALLER.format(major=server.major))
        installer.chmod(0o755)
        extension = server.under(root, "sharedir") / "extension"
        tarball = _tarball(
            server, {"install.sh": installer, "lib": library, "extension": extension, "doc": doc}
        )
        return [tarball, _deb(server, root)] if shutil.which("dpkg-deb") else [tarball]


def _tarball(server: Installation, members: dict[str, Path]) -> Path:
    name = f"tfidf-{META['version']}-pg{server.major}-linux-{platform.machine()}"
    with tarfile.open(OUTPUT / f"{name}.tar.gz", "w:gz") as archive:
        for member, path in members.items():
            archive.add(path, f"{name}/{member}", filter=_owned_by_root)
    return OUTPUT / f"{name}.tar.gz"


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    return member


def _deb(server: Installation, root: Path) -> Path:
    depends = [f"libc6 (>= {platform.libc_ver()[1]})", "libgcc-s1"]
    if server.config("pkglibdir") == f"/usr/lib/postgresql/{server.major}/lib":
        depends.append(f"postgresql-{server.major}")
    fields = {
        "Package": f"postgresql-{server.major}-tfidf",
        "Version": META["version"],
        "Architecture": subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip(),
        "Maintainer": META["maintainer"],
        "Installed-Size": sum(path.stat().st_size for path in root.rglob("*")) // 1024,
        "Depends": ", ".join(depends),
        "Section": "database",
        "Priority": "optional",
        "Description": f"{META['abstract']}\n {META['description']}",
    }
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))
    package = OUTPUT / "{Package}_{Version}_{Architecture}.deb".format(**fields)
    subprocess.run(
        ["dpkg-deb", "--root-owner-group", "--build", root, package], check=True, stdout=subprocess.DEVNULL
    )
    return package


if __name__ == "__main__":
    for built in build(Installation()):
        print(built.relative_to(REPOSITORY))
