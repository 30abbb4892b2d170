"""A throwaway Apache Superset on loopback, and a client for its REST API.

Its packages stay in target/superset. Its state is in a temporary directory that goes when it stops.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scripts.server import REPOSITORY

HERE = Path(__file__).resolve().parent
ENVIRONMENT = REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target") / "superset"
USER = "admin"
LONGEST_NAME = 250


class Client:
    """A session of Superset's administrator."""

    def __init__(self, url: str, password: str) -> None:
        self.url = url
        self.password = password
        no_proxy = urllib.request.ProxyHandler({})
        self._opener = urllib.request.build_opener(no_proxy, urllib.request.HTTPCookieProcessor())
        self._headers = {"Content-Type": "application/json"}
        login = self.call("POST", "security/login", username=USER, password=password, provider="db")
        self._headers["Authorization"] = f"Bearer {login['access_token']}"
        self._headers["X-CSRFToken"] = self.call("GET", "security/csrf_token/")["result"]

    def call(self, method: str, path: str, **fields: object) -> Any:
        body = json.dumps(fields).encode() if fields else None
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", body, self._headers, method=method)
        try:
            with self._opener.open(request, timeout=300) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"Superset refused {method} {path}: {error.read().decode()}") from error

    def create(self, kind: str, **fields: object) -> int:
        """Makes a database, dataset, chart or dashboard, and returns its id."""
        return int(self.call("POST", f"{kind}/", **fields)["id"])


def install() -> None:
    """Installs Superset, unless these same requirements are installed already."""
    requirements = HERE / "requirements.txt"
    installed = ENVIRONMENT / "installed.txt"
    if installed.exists() and installed.read_text() == requirements.read_text():
        return
    print(f"Installing Apache Superset into {ENVIRONMENT}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    pip: list[str | Path] = [ENVIRONMENT / "bin/python", "-m", "pip"]
    subprocess.run([*pip, "install", "--quiet", "--requirement", requirements], check=True)
    installed.write_text(requirements.read_text())


@contextmanager
def serve(listener: socket.socket) -> Iterator[Client]:
    """Runs a new Superset that answers on `listener`."""
    with tempfile.TemporaryDirectory(prefix="tfidf-superset-") as home, Path(home, "log").open("a") as log:
        password = secrets.token_hex(8)
        settings = {name: value for name, value in os.environ.items() if not name.startswith("SUPERSET")} | {
            "HOME": home,
            "SCARF_ANALYTICS": "false",
            "SUPERSET_CONFIG_PATH": str(HERE / "superset_config.py"),
            "SUPERSET_HOME": home,
            "SUPERSET_SECRET_KEY": secrets.token_hex(32),
        }
        options: dict[str, Any] = {"cwd": home, "env": settings, "stdout": log, "stderr": log}

        def superset(*arguments: str, answers: str = "") -> None:
            # With no terminal of its own it reads the password from `answers`, which `ps` does not show.
            command: list[str | Path] = [ENVIRONMENT / "bin/superset", *arguments]
            subprocess.run(command, input=answers.encode(), start_new_session=True, check=True, **options)

        print("Starting Superset", file=sys.stderr)
        try:
            superset("db", "upgrade")
            person = [f"--username={USER}", "--firstname=Demo", "--lastname=Admin", "--email=admin@localhost"]
            superset("fab", "create-admin", *person, answers=f"{password}\n" * 2)
            superset("init")
            gunicorn: list[str | Path] = [ENVIRONMENT / "bin/gunicorn", "--threads=8", "--timeout=300"]
            gunicorn += [f"--bind=fd://{listener.fileno()}", "superset.app:create_app()"]
            with subprocess.Popen(gunicorn, pass_fds=[listener.fileno()], **options) as server:
                try:
                    host, port = listener.getsockname()
                    yield Client(f"http://{host}:{port}", password)
                finally:
                    server.terminate()
        except Exception as error:
            error.add_note(f"Superset's log ends:\n{Path(log.name).read_text()[-4000:]}")
            raise
