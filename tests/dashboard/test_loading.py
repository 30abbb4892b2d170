"""A user's file or table arrives whole, or the message says why not."""

import os
import subprocess
import sys
from datetime import date

import pytest

from demo import load
from demo.__main__ import make_table
from demo.source import InputError
from scripts.server import REPOSITORY

CLEAN = 'comment,day\n"Boils fast, café ""ok""",2026-01-05\n#1 kettle,2026-01-19\n"\'Tis\nred",\n'
ROWS = [('Boils fast, café "ok"', date(2026, 1, 5)), ("#1 kettle", date(2026, 1, 19)), ("'Tis\nred", None)]


def loaded(db, *arguments):
    options = load.parser(None).parse_args(arguments)
    with load.open_source(options) as source:
        return make_table(db.connection, source, options)


@pytest.fixture
def read(db, tmp_path):
    def read(content, *arguments):
        (tmp_path / "file.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        db.run("DROP TABLE IF EXISTS file")
        return db.rows(f"TABLE {loaded(db, f'--csv={tmp_path}/file.csv', *arguments)}")

    return read


def dated(first, second):
    return CLEAN.replace("2026-01-05", first).replace("2026-01-19", second)


def test_a_file_reads_the_same_however_it_was_saved(read):
    saved = {
        "clean": CLEAN,
        "semicolons": CLEAN.replace(",", ";").replace("fast;", "fast,"),
        "tabs": CLEAN.replace(",", "\t").replace("fast\t", "fast,"),
        "byte-order mark": "\ufeff" + CLEAN,
        "Windows": CLEAN.replace("\n", "\r\n"),
        "a mark, and a name in quotes": "\ufeff" + CLEAN.replace("comment", '"comment"', 1),
        "line ends of two kinds": CLEAN.replace("\n", "\r\n", 2),
        "empty rows": CLEAN.replace("\n#", "\n\n,\n#") + ",\n\n",
        "names in capitals": CLEAN.replace("comment,day", "Comment, DAY"),
        "day first": dated("05.01.2026", "19.01.2026"),
        "month first": dated("1/5/2026", "1/19/2026"),
        "month names": dated("5 Jan 2026", '"January 19, 2026"'),
        "times": dated("2026-01-05T23:30:00-08:00", "2026/01/19 08:00"),
    }
    results = {how: read(content, "--text=comment", "--at=day") for how, content in saved.items()}
    assert results == dict.fromkeys(saved, ROWS)
    assert read(CLEAN.encode("cp1252"), "--at=day", "--encoding=cp1252") == ROWS


def test_a_date_that_can_be_read_two_ways_needs_an_order(read):
    content = dated("01/02/2026", "01/02/2026")
    with pytest.raises(InputError, match="DATES=DMY for 2026-02-01 or DATES=MDY for 2026-01-02"):
        read(content, "--at=day")
    assert read(content, "--at=day", "--dates=dmy")[0][1] == date(2026, 2, 1)
    assert read(content, "--at=day", "--dates=MDY")[0][1] == date(2026, 1, 2)


def test_bad_input_is_named(read, db):
    cases = [
        (CLEAN, "--text=body", 'no column "body". Its columns are: "comment", "day"'),
        (CLEAN, "--analyzer=klingon", "ANALYZER=klingon"),
        (CLEAN, "--encoding=klingon", "unknown encoding"),
        (CLEAN, "--at=comment", "both TEXT and AT"),
        (dated("2026-01-05", "last week"), "--at=day", '(?s)not a date.*"last week"'),
        (CLEAN.encode("cp1252"), "--at=day", "CSV UTF-8"),
        (CLEAN + "one,too,many\n", "--at=day", "same number of cells"),
        (CLEAN + "a\0b,\n", "--at=day", "row 4 of file has a zero byte"),
        ("comment,day\n", "--at=day", "has no rows"),
    ]
    for content, argument, message in cases:
        with pytest.raises(InputError, match=message):
            read(content, "--text=comment", argument)
    with pytest.raises(InputError, match=r"No such file.*missing\.csv"):
        loaded(db, "--csv=missing.csv")
    with pytest.raises(InputError, match="both DATABASE=url and TABLE=name"):
        loaded(db, "--table=t")


def test_names_and_cells_stay_text(read, db):
    odd, long = 'x"); DROP TABLE file; -- %s {0}', "ก" * 30
    header = ",".join(['"' + odd.replace('"', '""') + '"', long + "1", long + "2"])
    assert read(f"{header}\n007,\\N,'); --\n", f"--text={odd}") == [("007", "\\N", "'); --")]
    assert [column.name for column in db.run("TABLE file").description] == [odd, "ก" * 21, "ก" * 20 + "_2"]
    assert "USING tfidf" in db.value("SELECT indexdef FROM pg_indexes WHERE tablename = 'file'")


def test_a_large_file_shows_progress(read, capsys):
    assert len(read("comment\n" + "red\n" * 50_001)) == 50_001
    assert "50,000 rows so far" in capsys.readouterr().err


def test_another_server_is_only_read(db, new_database):
    theirs = new_database("TEMPLATE template0")
    theirs.run("""CREATE SCHEMA shop; CREATE TABLE shop."Reviews" (body text, stars int, at timestamp);
                  INSERT INTO shop."Reviews" VALUES ('red', 5, '2026-01-02 10:00');
                  CREATE SEQUENCE counter; CREATE VIEW writing AS SELECT nextval('counter') AS body""")
    database = f"--database={theirs.cluster.dsn(theirs.name)} options=-cDateStyle=SQL,DMY"
    table = loaded(db, database, "--table=shop.Reviews", "--at=at")
    assert db.rows(f"TABLE {table}") == [("red", "5", date(2026, 1, 2))]
    with pytest.raises(InputError, match="read-only transaction"):
        loaded(db, database, "--table=writing")
    assert not theirs.value("SELECT is_called FROM counter")
    with pytest.raises(InputError, match='"nothing" does not exist'):
        loaded(db, database, "--table=nothing")


def test_make_opens_psql_on_a_file(tmp_path):
    file, column = tmp_path / "my reviews.csv", "it's $(HOME) `id`"
    file.write_text(f"{column}\nred kettles\nblue mug\n")
    printed = subprocess.check_output(
        ["make", "--silent", "psql", f"CSV={file}", f"TEXT={column}"],
        input=f"""COPY (SELECT * FROM "my reviews"
                        WHERE tfidf_contains('kettle', "{column}", 'english')) TO STDOUT""",
        cwd=REPOSITORY,
        env=os.environ | {"PYTHON": sys.executable, "DATABASE": "for another program"},
        text=True,
    )
    assert printed == "red kettles\n"
