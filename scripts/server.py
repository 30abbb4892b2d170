"""A private copy of a PostgreSQL installation, with the extension installed in it.

PostgreSQL finds its libraries and scripts relative to its programs. So the copy repeats the
original's paths under a temporary directory, and the original is only ever read.

Under root the server runs as `nobody`, who may be unable to read the checkout or the original:
everything that it needs is in the copy.
"""

import os
import pwd
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Literal, Self

REPOSITORY = Path(__file__).resolve().parent.parent

PROGRAMS = ["postgres", "initdb", "psql", "pgbench", "vacuumdb"]
UNUSED = shutil.ignore_patterns("tfidf*", "*.a", "bitcode", "doc", "locale", "man", "terminfo")

# Waits for its input to end, which it does however this process ends, SIGKILL included.
JANITOR = """
read -r _
for pid in "$1"/*/data/postmaster.pid; do "$2" stop --mode immediate --pgdata "${pid%/*}"; done
rm -rf "$1"
"""


class Installation:
    """The PostgreSQL of `pg_config` (default: $PG_CONFIG, or the one on PATH)."""

    def __init__(self, pg_config: str | None = None) -> None:
        script = 'source scripts/common.sh; need_server; echo "$PG_MAJOR $PG_CONFIG"'
        settings = os.environ | ({"PG_CONFIG": pg_config} if pg_config else {})
        found = subprocess.check_output(["bash", "-c", script], cwd=REPOSITORY, env=settings, text=True)
        major, self.pg_config = found.strip().split(" ", 1)
        self.major = int(major)

    def config(self, name: str) -> str:
        """What pg_config says of `name`."""
        return subprocess.check_output([self.pg_config, f"--{name}"], text=True).strip()

    def under(self, root: Path, name: str) -> Path:
        """One of pg_config's directories, such as "sharedir", moved under `root`."""
        return root / Path(self.config(name)).relative_to("/")

    def install(self, profile: str, root: Path) -> None:
        """Builds the extension and installs it under `root`."""
        settings = {"PG_CONFIG": self.pg_config, "DESTDIR": str(root)}
        subprocess.run([REPOSITORY / "scripts/install.sh", profile], env=os.environ | settings, check=True)


class Server(Installation):
    """A private copy of an installation. Use it in a `with`.

    `profile` is the build of the extension to install, or None for none.
    Closing it stops every cluster made from it and deletes their files.
    """

    def __init__(
        self, profile: Literal["dev", "release"] | None = "release", pg_config: str | None = None
    ) -> None:
        super().__init__(pg_config)
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        # Root's own temporary directory may be closed to others.
        self.root = Path(tempfile.mkdtemp(prefix="tfidf-", dir="/tmp" if self._owner else None))
        self._give(self.root)
        self.bindir = self.under(self.root, "bindir")
        self._janitor = self.spawn(
            ["/bin/sh", "-c", JANITOR, "janitor", self.root, self.bindir / "pg_ctl"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            self._copy()
            if profile:
                self.install(profile, self.root)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._janitor.communicate()
        shutil.rmtree(self.root, ignore_errors=True)

    def has_extension(self, name: str) -> bool:
        return (self.under(self.root, "sharedir") / "extension" / f"{name}.control").exists()

    def directory(self) -> Path:
        """A new directory that the server may write to."""
        path = Path(tempfile.mkdtemp(prefix="", dir=self.root))
        self._give(path)
        return path

    def spawn(
        self, command: list[str | Path], env: dict[str, str] | None = None, **options: Any
    ) -> subprocess.Popen[str]:
        """Starts a program as the server's user, out of reach of the terminal's Ctrl-C."""
        options.setdefault("cwd", self.root)
        options.setdefault("stdin", subprocess.DEVNULL)
        if self._owner:
            options |= {"user": self._owner.pw_uid, "group": self._owner.pw_gid, "extra_groups": []}
        return subprocess.Popen(
            command,
            env={"PATH": os.defpath, "HOME": str(self.root), "LC_ALL": "C", "RUST_BACKTRACE": "1"}
            | (env or {}),
            text=True,
            start_new_session=True,
            **options,
        )

    def run(self, program: str, *arguments: str | Path, cwd: Path | None = None) -> str:
        """Runs one of the server's programs as the server's user, and returns what it printed."""
        process = self.spawn(
            [self.bindir / program, *arguments],
            cwd=cwd or self.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        output, errors = process.communicate()
        if process.returncode:
            raise RuntimeError(f"{program} failed:\n{output}{errors}")
        return output

    def _copy(self) -> None:
        original = Path(self.config("bindir"))
        self.bindir.mkdir(parents=True)
        from_conda = (original.parent / "conda-meta").exists()
        for program in [*original.glob("pg_*"), *(original / name for name in PROGRAMS)]:
            if from_conda:
                _copy_with_new_prefix(program, self.bindir / program.name, self.root)
            else:
                _link_or_copy(program, self.bindir / program.name)
        for name in ("pkglibdir", "sharedir"):
            shutil.copytree(
                self.config(name),
                self.under(self.root, name),
                ignore=UNUSED,
                copy_function=_link_or_copy,
                dirs_exist_ok=True,
            )
        for directory, _, _ in os.walk(self.root):
            os.chmod(directory, 0o700)
            self._give(Path(directory))

    def _give(self, directory: Path) -> None:
        """Only for directories: a file may be a hard link to the original."""
        if self._owner:
            os.chown(directory, self._owner.pw_uid, self._owner.pw_gid)


def _link_or_copy(source: str | Path, destination: str | Path) -> None:
    source = Path(source).resolve()
    if not source.exists():
        return
    if source.stat().st_mode & 0o004:
        try:
            os.link(source, destination)
            return
        except OSError:  # Another file system, or another user's file.
            pass
    shutil.copyfile(source, destination)
    os.chmod(destination, 0o755)


def _copy_with_new_prefix(program: Path, destination: Path, root: Path) -> None:
    """Moves a conda program's built-in paths under `root`.

    conda writes the installed paths over long placeholders and pads them with zeros. That defeats
    PostgreSQL's own search relative to the program, but leaves room for a longer path.
    """
    added = os.fsencode(root)
    padded = re.escape(os.fsencode(program.parent.parent)) + rb"[^\0]*(?=\0{%d})" % (len(added) + 1)
    image = bytearray(program.read_bytes())
    for path in re.finditer(padded, bytes(image)):
        image[path.start() : path.end() + len(added)] = added + path.group()
    destination.write_bytes(image)
    destination.chmod(0o755)
