"""What this release stores, pinned, so that a change to it, ours or a dependency's, is noticed.

A failure here means that stored models, vectors or indexes would be misread: sql/README.md says
what to do. UPDATE_GOLDEN=1 in the environment writes the files again.
"""

import hashlib
import json
import lzma
import os
import random
import re
from pathlib import Path

import pytest

from scripts.cluster import Cluster
from scripts.server import REPOSITORY
from tests.conftest import SETTINGS
from tests.database import Database

HERE = Path(__file__).parent
UPDATING = bool(os.environ.get("UPDATE_GOLDEN"))

SENTENCES = [
    "The Batteries aren't charging; broke.Refund at 2.10.3, U.S. e-mail: ana@shop.example",
    "Straße İZMİR ΟΔΟΣ ﬁne ＦＵＬＬ cafe\u0301 don’t soft\u00adware Häuser работает",
    "แบตเตอรี่ใช้ได้นานมากและหน้าจอสวย น้ำดื่ม เเมว",
    "Tôi sẽ tập trung vào y tế và sức khoẻ của học sinh",
    "电池很好，猫が好きです ｶﾒﾗ 배터리가 हिन्दी ພາສາລາວ ភាសាខ្មែរ မြန်မာစာ",
]
ANALYZERS = [
    *["standard", "english", "thai", "vietnamese", "whitespace", "sklearn_tokens"],
    '{"preset": "standard", "unaccent": true, "ngrams": 2}',
]
REVISIONS = [1, 2]
LATER_ANALYZERS = ["thai+vietnamese+english+html+social", "french+unaccent"]
LATER_SENTENCES = [
    "<p>L'avion's C++ my_file: ๑๒,๐๐๐ 🔥 caf&eacute;</p> @ana #so_goood t.co/x",
    "ko có kích ứng, đẹppp โรงพยาบาลไม่กันน้ำคับ",
]
FIRST = "tfidf_analyzer(revision => 1)"
# Letters to make unspaced text from: Thai, Lao, Khmer, Burmese, kana and Han.
UNSPACED = [
    (0xE01, 0xE4C),
    (0xE81, 0xECB),
    (0x1780, 0x17D2),
    (0x1000, 0x103E),
    (0x3041, 0x30F6),
    (0x4E00, 0x4EFF),
]

# More than 32 terms, for a second level, and stems with spellings.
MODEL = """SELECT tfidf_agg('Batteries charging, battery w' || g || repeat(' ไฟ', g % 3),
                           tfidf_analyzer('english', revision => 1))
           FROM generate_series(1, 40) g"""
VECTOR = f"SELECT tfidf_vector('battery w7 w7 w30', ({MODEL}), 'bm25')"

ROWS = """INSERT INTO d SELECT g, CASE WHEN g % 97 > 0 THEN
              repeat('red ', g % 4) || repeat('mug ', g % 7) || 'w' || g % 200 END
          FROM generate_series({}, {}) g"""


def check(name, actual):
    path = HERE / name
    if UPDATING:
        path.write_text(json.dumps(actual, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    assert actual == json.loads(path.read_text(encoding="utf-8"))


def under(revision, analyzer):
    settings = json.loads(analyzer) if analyzer.startswith("{") else {"preset": analyzer}
    return json.dumps(settings | {"revision": revision})


def check_terms(name, revision, actual):
    """The files of revision 1 are those of release 0.1.0, and are never written again."""
    actual = {"revision": revision, **actual}
    if revision == 1:
        assert actual == json.loads((HERE / f"{name}.json").read_text(encoding="utf-8"))
    else:
        check(f"{name}-{revision}.json", actual)


def list_entries(revision):
    lists = REPOSITORY / "src/analysis/lists"
    paths = [*sorted(lists.glob("stop/*.txt")), lists / "vietnamese_words.txt"]
    if revision > 1:
        paths += [*sorted(lists.glob("chat/*.txt")), lists / "doubled.txt"]
        paths += sorted((REPOSITORY / "build").glob("*.txt"))
    lines = [line for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    if revision == 1:
        lines = [line.lstrip("-~!") for line in lines if not line.startswith("+")]
    return ", ".join(line for line in lines if line and not line.startswith("#"))


def test_the_golden_files_cover_the_newest_revision(db):
    assert db.value("SELECT tfidf_agg(''::text)::jsonb")["revision"] == REVISIONS[-1]


@pytest.mark.parametrize("revision", REVISIONS)
def test_sentences_give_the_same_terms(db, revision):
    terms = "SELECT array_to_string(tfidf_tokens(x, %s), '|') FROM unnest(%s::text[]) x"
    analyzers = ANALYZERS + LATER_ANALYZERS * (revision > 1)
    sentences = SENTENCES + LATER_SENTENCES * (revision > 1)
    listed = {analyzer: db.column(terms, under(revision, analyzer), sentences) for analyzer in analyzers}
    check_terms("tokens", revision, listed)


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_character_dictionary_stemmer_and_word_list_gives_the_same_terms(db, revision):
    def digest(text, analyzer):
        return db.value("SELECT md5(tfidf_tokens(%s, %s)::text)", text, under(revision, analyzer))

    generator = random.Random(1)

    def pick(low, high):  # `random` alone is promised to stay the same in every Python.
        return low + int(generator.random() * (high + 1 - low))

    codes = [code for code in range(1, 0x20000) if not 0xD800 <= code < 0xE000]
    characters = " ".join(f"a{chr(code)}b {chr(code)}" for code in codes)
    digests = {
        f"characters, {analyzer}": digest(characters, analyzer) for analyzer in ANALYZERS[:1] + ANALYZERS[-2:]
    }
    for low, high in UNSPACED:
        text = "".join(chr(pick(low, high)) for _ in range(200000))
        digests[f"words from U+{low:04X}"] = digest(text, "standard")
        if revision > 1 and low == UNSPACED[0][0]:
            digests["whole Thai words"] = digest(text, "thai")
    words = list_entries(revision)
    digests["word lists"] = hashlib.md5(words.encode()).hexdigest()
    choices = db.error("SELECT tfidf_tokens('', 'none')").message_hint
    presets = re.search(r"standard(, \w+)+(?=, html)", choices)[0].split(", ")
    assert len(presets) > 20
    digests |= {preset: digest(words, preset) for preset in presets + LATER_ANALYZERS * (revision > 1)}
    check_terms("token_digests", revision, digests)


@pytest.mark.parametrize(
    ("name", "kind", "query"),
    [
        ("model", "model", MODEL),
        ("vector", "vector", f"SELECT ({VECTOR})::text::tfidf_vector"),
        ("vector-2", "vector", VECTOR),
        ("doc", "doc", "SELECT tfidf_fields('Title^3', 'Café', 'tags', '{a,b}'::text[], 'none', NULL)"),
        (
            "query",
            "query",
            """SELECT tfidf_search('"é" -x', 'thai', typos => true, synonyms => '{"a": "b"}')""",
        ),
    ],
    ids=["model", "vector", "vector with a mark", "document", "search"],
)
def test_a_value_has_the_same_bytes_and_text_and_reads_both_back(db, name, kind, query):
    db.run(f"CREATE TABLE v (x) AS {query}")
    forms = db.row(f"SELECT tfidf_{kind}_send(x), x::text FROM v")
    check(f"{name}.json", {"bytes": forms[0].hex("\n", -32).split(), "text": forms[1]})
    from_text = db.row(f"SELECT tfidf_{kind}_send(x::text::tfidf_{kind}), x::text FROM v")
    assert (from_text == forms) == (name != "vector-2")
    for form, data in zip(["binary", "text"], forms, strict=True):
        with db.connection.cursor().copy(f"COPY v FROM STDIN (FORMAT {form})") as copy:
            copy.write_row([data])
    assert db.rows(f"SELECT tfidf_{kind}_send(x), x::text FROM v") == [forms, forms, from_text]


@pytest.mark.parametrize("version", [1, 2])
def test_an_index_file_of_each_format_still_answers_and_takes_writes(server, version):
    """An index has a random build id, so its bytes are pinned by reading them, not by writing them again."""
    golden = HERE / f"index-{version}.xz"
    with Cluster(server, SETTINGS) as cluster:
        with Database(cluster) as db:
            # A built segment with dead entries, and then pending ones.
            db.run("CREATE EXTENSION tfidf; CREATE TABLE d (id int, body text);" + ROWS.format(1, 3000))
            option = db.value(f"SELECT quote_literal({FIRST})")
            db.run(f"CREATE INDEX ranking ON d USING tfidf (body) WITH (analyzer = {option})")
            db.run("DELETE FROM d WHERE id % 50 = 0")
            db.run("VACUUM (INDEX_CLEANUP ON) d")
            db.run(ROWS.format(3001, 3020))
            file = cluster.data / db.value("SELECT pg_relation_filepath('ranking')")
            has_checksums = db.value("SHOW data_checksums") == "on"
        cluster.stop()
        if UPDATING and version == 2:
            pages = bytearray(file.read_bytes())
            for start in range(0, len(pages), 8192):
                pages[start : start + 10] = bytes(10)  # Its WAL position and checksum are this cluster's.
            golden.write_bytes(lzma.compress(pages))
        file.write_bytes(lzma.decompress(golden.read_bytes()))
        if has_checksums:
            server.run("pg_checksums", "--disable", "--no-sync", cluster.data)
        cluster.start()
        with Database(cluster) as db:
            db.run("SET enable_seqscan = off")
            ranked = f"SELECT id, tfidf('red w7', body, {FIRST}, 'bm25') FROM {{}} ORDER BY 2 DESC"
            for step in ["SELECT", ROWS.format(3021, 3100), "DELETE FROM d WHERE id % 3 = 0", "VACUUM d"]:
                db.run(step)
                db.run("DROP TABLE IF EXISTS plain; CREATE TABLE plain AS TABLE d")
                assert "Index: ranking" in db.plan(ranked.format("d"))
                assert sorted(db.rows(ranked.format("d"))) == sorted(db.rows(ranked.format("plain")))
                model = f"SELECT tfidf_model_send(tfidf_agg(body, {FIRST})) FROM {{}}"
                assert ("Scan" in db.plan(model.format("d"))) == (version == 1)
                assert db.value(model.format("d")) == db.value(model.format("plain"))
                assert db.value("SELECT tfidf_index_check('ranking')") == db.value("SELECT count(*) FROM d")
