"""The manual's examples run, and print what it says they print.

Each page gets one database, with the extension and the demo's sample, and one psql session.

    ```sql                  runs; a ```text block straight after it is its output
    ```sql needs=vector     runs where the server has that extension
    ```sql notest           is a fragment
    ```python test          runs in a scratch directory, with libpq's variables naming the database

Output is compared without padding, rules and row counts, and a last line of "..." stands for more.
UPDATE_DOCS=1 in the environment writes the real output into the pages.
"""

import os
import re
import subprocess
import sys

import pytest

from scripts.server import REPOSITORY

PAGES = [
    page for pattern in ["README.md", "docs/*.md", "sql/*.md"] for page in sorted(REPOSITORY.glob(pattern))
]
BLOCK = re.compile(
    r"^```(?P<info>[^\n]*)\n(?P<code>.*?)^```$(?:\s*^```text\n(?P<shown>.*?)^```$)?", re.DOTALL | re.MULTILINE
)
END = "end of the example"


class Psql:
    def __init__(self, db):
        self.process = subprocess.Popen(
            [db.cluster.server.bindir / "psql", db.cluster.dsn(db.name), "--no-psqlrc", "--quiet"],
            cwd=REPOSITORY,
            env=os.environ | {"PGCLIENTENCODING": "UTF8", "LC_ALL": "C"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def run(self, code):
        code = code.replace("CREATE EXTENSION tfidf;", "")
        print(code, f"\\echo {END}", sep="\n", file=self.process.stdin, flush=True)
        lines = []
        while (line := self.process.stdout.readline()) != END + "\n":
            assert line, f"psql ended: {''.join(lines)}"
            lines.append(re.sub(r"^psql:\S+ ", "", line))
        return "".join(lines)


def run_python(db, code, directory):
    where = {
        "PGHOST": db.cluster.directory,
        "PGPORT": db.cluster.port,
        "PGDATABASE": db.name,
        "PGUSER": "postgres",
    }
    environment = os.environ | {name: str(value) for name, value in where.items()}
    environment["PYTHONPATH"] = str(REPOSITORY / "python")
    return subprocess.check_output(
        [sys.executable, "-c", code], cwd=directory, env=environment, encoding="utf-8"
    )


def significant(output):
    lines = (re.sub(r" *\| *", "|", " ".join(line.split())) for line in output.splitlines())
    return [line for line in lines if not re.fullmatch(r"[-+]*|\(\d+ rows?\)|NOTICE:.*", line)]


def agrees(shown, output):
    shown, output = significant(shown), significant(output)
    if shown[-1:] == ["..."]:
        return len(output) >= len(shown) and output[: len(shown) - 1] == shown[:-1]
    return output == shown


def rewritten(shown, output):
    lines = [
        line.rstrip() for line in output.rstrip().splitlines() if not re.fullmatch(r"\(\d+ rows?\)", line)
    ]
    if significant(shown)[-1:] == ["..."]:
        lines = [*lines[: len(shown.splitlines()) - 1], "..."]
    return "\n".join(lines).rstrip() + "\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_examples_print_what_the_page_shows(db, page, tmp_path):
    text = page.read_text(encoding="utf-8")
    examples = [
        block
        for block in BLOCK.finditer(text)
        if re.fullmatch(r"sql( needs=\w+)?|python test", block["info"])
    ]
    psql = Psql(db)
    stale = []
    with psql.process:
        assert "ERROR:" not in psql.run("\\i demo/sample.sql")
        for block in examples:
            needed = block["info"].partition("needs=")[2]
            if needed and not db.cluster.server.has_extension(needed):
                continue
            code, shown = block["code"], block["shown"]
            output = psql.run(code) if block["info"].startswith("sql") else run_python(db, code, tmp_path)
            assert "ERROR:" not in output or "ERROR:" in (shown or ""), f"{code}\n{output}"
            if shown is not None and not agrees(shown, output):
                stale.append((block, output))
    if os.environ.get("UPDATE_DOCS"):
        for block, output in reversed(stale):
            text = (
                text[: block.start("shown")] + rewritten(block["shown"], output) + text[block.end("shown") :]
            )
        page.write_text(text, encoding="utf-8")
    elif stale:
        report = (f"{block['code']}shows\n{block['shown']}but prints\n{output}" for block, output in stale)
        pytest.fail("\n".join(report), pytrace=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo_runs(db, capfd):
    files = ["--file=demo/sample.sql", "--file=demo/queries.sql"]
    db.cluster.psql("--no-psqlrc", "--set=ON_ERROR_STOP=1", *files, database=db.name)
    printed = capfd.readouterr().out
    assert " rows)" in printed
    assert "(0 rows)" not in printed
