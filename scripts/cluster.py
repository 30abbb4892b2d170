"""A throwaway PostgreSQL cluster, for the tests, the demo and the benchmarks.

    with Server() as server, Cluster(server, {"work_mem": "64MB"}) as cluster:
        connection = psycopg.connect(cluster.dsn())

It listens on a Unix socket in a directory that only its user can enter. With `tcp=True` it also
listens on loopback, where it asks for a password, since any local user can connect there.
"""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, Self

from scripts.server import REPOSITORY, Server

Settings = Mapping[str, object]

# One for the process, so that its clusters can connect to each other.
PASSWORD = secrets.token_hex(16)


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    pause = 0.005
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)


class Cluster:
    """A running cluster in UTF-8 whose superuser is `postgres`, or a streaming standby of `primary`."""

    def __init__(
        self,
        server: Server,
        settings: Settings | None = None,
        *,
        tcp: bool = False,
        primary: "Cluster | None" = None,
    ) -> None:
        self.server = server
        self.directory = server.directory()
        self.data = self.directory / "data"
        self.port = _free_port() if tcp else 5432
        self._postmaster: subprocess.Popen[str] | None = None
        if primary:
            backup = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
            server.run("pg_basebackup", "--dbname", primary.dsn(), "--pgdata", self.data, *backup)
        else:
            locale = ["--encoding=UTF8", "--no-locale"]
            access = ["--username=postgres", "--auth-local=trust", "--auth-host=scram-sha-256"]
            server.run("initdb", "--pgdata", self.data, "--no-sync", *locale, *access)
        self.configure(
            {
                "listen_addresses": "127.0.0.1" if tcp else "",
                "port": self.port,
                "unix_socket_directories": self.directory,
                **(settings or {}),
            }
        )
        self.start()
        if tcp and not primary:
            self.sql(f"ALTER ROLE postgres PASSWORD '{PASSWORD}'")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop("immediate")
        shutil.rmtree(self.directory, ignore_errors=True)

    def dsn(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"host={self.directory} port={self.port} dbname={database} user={user}"

    def sql(self, statements: str, database: str = "postgres") -> str:
        """Runs SQL through psql, and returns the rows unaligned."""
        options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align"]
        return self.server.run("psql", self.dsn(database), *options, "--command", statements).strip()

    def psql(self, *arguments: str | Path, database: str = "postgres") -> None:
        """Runs psql as the caller, in the repository and on the caller's terminal."""
        settings = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        program = Path(self.server.config("bindir"), "psql")
        subprocess.run(
            [program, self.dsn(database), *arguments],
            cwd=REPOSITORY,
            env=settings | {"PGCLIENTENCODING": "UTF8"},
            check=True,
        )

    def log(self, offset: int = 0) -> str:
        with (self.directory / "log").open("rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")

    def configure(self, settings: Settings) -> None:
        """Adds settings, which take effect at the next start."""
        with (self.data / "postgresql.conf").open("a") as file:
            for name, value in settings.items():
                quoted = str(value).replace("\\", "\\\\").replace("'", "''")
                file.write(f"{name} = '{quoted}'\n")

    def start(self) -> None:
        with (self.directory / "log").open("a") as log:
            command: list[str | Path] = [self.server.bindir / "postgres", "-D", self.data]
            postmaster = self.server.spawn(command, {"PGPASSWORD": PASSWORD}, stdout=log, stderr=log)
        self._postmaster = postmaster

        def ready() -> bool:
            if postmaster.poll() is not None:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log()[-4000:]}")
            with contextlib.suppress(FileNotFoundError):
                state = (self.data / "postmaster.pid").read_text().split()
                return state[:1] == [str(postmaster.pid)] and state[-1] == "ready"
            return False

        wait_until(ready, "PostgreSQL to start")

    def stop(self, mode: Literal["fast", "immediate"] = "fast") -> None:
        """An immediate stop writes no checkpoint, so the next start recovers from the WAL."""
        if self._postmaster:
            self._postmaster.send_signal(signal.SIGINT if mode == "fast" else signal.SIGQUIT)
            self._postmaster.wait()
            self._postmaster = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def crash(self) -> None:
        """Kills every process of the cluster with SIGKILL, then starts it and waits for recovery."""
        assert self._postmaster, "the cluster is not running"
        self._postmaster.send_signal(signal.SIGSTOP)  # Or it might fork while we list its children.
        os.waitid(os.P_PID, self._postmaster.pid, os.WSTOPPED | os.WNOWAIT)
        children = [pid for pid, parent in _processes().items() if parent == self._postmaster.pid]
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: _processes().keys().isdisjoint(children), "the backends to die")
        self._postmaster.kill()
        self._postmaster.wait()
        self.start()

    def catch_up(self, primary: "Cluster") -> None:
        """Waits until this standby has replayed all that `primary` has done."""
        # A transactional message commits, and so flushes whatever came before it.
        position = primary.sql("SELECT pg_logical_emit_message(true, 'catch up', '')")
        replayed = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
        wait_until(lambda: self.sql(replayed) == "t", "the standby to catch up")

    def promote(self) -> None:
        self.server.run("pg_ctl", "promote", "--pgdata", self.data)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _processes() -> dict[int, int]:
    """Each living process, with its parent."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent = (path / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(path.name)] = int(parent)
    return parents
