"""With an index, queries give the same rows and the same bits as they do without one."""

import random

import pytest

from tests.sql.texts import documents, load

TERMS = ["battery", "the", "slow charging cable", "the a of light light", "missing", "", "café missing"]
USES_INDEXES = "SET enable_seqscan = off"


def truth(db, term, weighting="classic", analyzer="standard", table="docs", doc="body"):
    """Each row's score under a model that is counted from the table."""
    model = f"(SELECT tfidf_agg({doc} || '', %s) FROM {table})"
    return dict(db.rows(f"SELECT id, tfidf(%s, {doc}, {model}, %s) FROM {table}", term, analyzer, weighting))


def assert_agrees(db, term, weighting="classic", analyzer="standard", table="docs", doc="body"):
    scores = truth(db, term, weighting, analyzer, table, doc)
    best_first = sorted(scores.values(), reverse=True)
    positive = {key: score for key, score in scores.items() if score > 0}
    call, arguments = f"tfidf(%s, {doc}, %s, %s)", (term, analyzer, weighting)

    def indexed(sql, *parameters, shows):
        plan = db.plan(sql, *parameters, options="VERBOSE, COSTS OFF")
        assert shows in plan, plan
        assert "Seq Scan" not in plan, plan
        return db.rows(sql, *parameters)

    for limit in 10, 100_000:
        ranking = f"SELECT id, {call} FROM {table} ORDER BY 2 DESC LIMIT {limit}"
        rows = indexed(ranking, *arguments, shows="Ranked By")
        assert [score for _, score in rows] == best_first[:limit]
        assert len(dict(rows)) == len(rows)
        assert dict(rows).items() <= scores.items()
    matching = f"SELECT id, {call} FROM {table} WHERE {call} > 0"
    assert sorted(indexed(matching, *arguments * 2, shows="Index Cond")) == sorted(positive.items())
    counting = f"SELECT count(*) FROM {table} WHERE {call} > 0"
    assert indexed(counting, *arguments, shows="Index Cond") == [(len(positive),)]
    rows = indexed(f"{matching} ORDER BY 2 DESC LIMIT 50", *arguments * 2, shows="Index Cond")
    assert [score for _, score in rows] == best_first[: min(50, len(positive))]
    contains = f"SELECT id FROM {table} WHERE tfidf_contains(%s, {doc}, %s)"
    rows = indexed(f"{contains} ORDER BY id + 0", term, analyzer, shows="Index Cond")
    assert rows == db.rows(f"{contains}::int = 1 ORDER BY id", term, analyzer)


def assert_sound(db, index="docs_body_idx", table="docs"):
    assert db.value("SELECT tfidf_index_check(%s)", index) == db.value(f"SELECT count(*) FROM {table}")


@pytest.fixture
def docs(db):
    load(db, "docs", [*documents("english", 1500), None, "", None])
    db.run(f"CREATE INDEX ON docs USING tfidf (body); {USES_INDEXES}")
    return db


@pytest.mark.parametrize("weighting", ["classic", "bm25", "spark"])
def test_scores_survive_writes_rollbacks_and_vacuum(docs, weighting):
    more = documents("english", 4000, seed=2)
    for change, *parameters in [
        ["SELECT"],
        ["INSERT INTO docs (body) SELECT unnest(%s::text[])", more[:100]],
        ["DELETE FROM docs WHERE id % 7 = 0"],
        ["UPDATE docs SET body = body || ' battery' WHERE id % 5 = 0"],
        ["BEGIN; UPDATE docs SET body = 'battery' WHERE id % 3 = 0; ROLLBACK"],
        ["VACUUM (INDEX_CLEANUP OFF) docs"],
        ["VACUUM docs"],
        ["INSERT INTO docs (body) SELECT unnest(%s::text[])", more],
        ["UPDATE docs SET body = NULL WHERE id % 2 = 0"],
        ["VACUUM FULL docs"],
        ["TRUNCATE docs"],
    ]:
        docs.run(change, *parameters)
        for term in random.Random(change).sample(TERMS, 3):
            assert_agrees(docs, term, weighting)
        assert_sound(docs)


@pytest.mark.parametrize(
    ("analyzer", "language", "term"),
    [
        ("'english'", "english", "charged batteries the"),
        ("'thai'", "thai", "กินข้าวอ่านข่าว"),
        ("'vietnamese'", "vietnamese", "sức khoẻ điện thoại"),
        ("'whitespace'", "english", "Battery don't"),
        ("'sklearn_tokens'", "english", "İzmir battery x"),
        ("tfidf_analyzer(ngrams => 2)", "english", "the battery screen"),
        ("tfidf_analyzer(char_ngrams => 3, unaccent => true)", "english", "cafe"),
        ("tfidf_analyzer(words => ARRAY['all day', 'e-mail'])", "english", "all day e-mail"),
    ],
)
def test_every_kind_of_analyzer(db, analyzer, language, term):
    analyzer = db.value(f"SELECT {analyzer}::text")
    load(db, "docs", documents(language, 400))
    option = db.value("SELECT quote_literal(%s::text)", analyzer)
    db.run(f"CREATE INDEX ON docs USING tfidf (body) WITH (analyzer = {option}); {USES_INDEXES}")
    db.run("INSERT INTO docs (body) SELECT unnest(%s::text[])", documents(language, 100, seed=2))
    assert any(truth(db, term, "bm25", analyzer).values())
    assert_agrees(db, term, "bm25", analyzer)
    assert_sound(db)


@pytest.mark.parametrize(
    ("kind", "column", "key", "doc"),
    [
        ("", "varchar(900)", "body", "body"),
        ("", 'text COLLATE "C"', "body", "body"),
        ("", "text", 'body COLLATE "C"', "body"),
        ("", "text", "(id::text || coalesce(body, ' battery'))", "id::text || coalesce(body, ' battery')"),
        ("UNLOGGED", "text", "body", "body"),
        ("TEMPORARY", "text", "body", "body"),
    ],
)
def test_kinds_of_table_and_column(db, kind, column, key, doc):
    db.run(f"CREATE {kind} TABLE docs (id serial, body {column})")
    db.run("INSERT INTO docs (body) SELECT unnest(%s::text[])", [None, *documents("english", 300)])
    db.run(f"CREATE INDEX docs_body_idx ON docs USING tfidf ({key}); {USES_INDEXES}")
    for change in "SELECT", "DELETE FROM docs WHERE id % 3 = 0", "UPDATE docs SET body = body || ' slow'":
        db.run(change)
        assert_agrees(db, "slow battery", "bm25", doc=doc)
    db.run("VACUUM docs")
    assert_sound(db)


def test_every_partition_scores_against_the_whole_table(db):
    db.run(
        """CREATE TABLE docs (id serial, body text) PARTITION BY RANGE (id);
           CREATE TABLE low PARTITION OF docs FOR VALUES FROM (0) TO (200) PARTITION BY HASH (id);
           CREATE TABLE even PARTITION OF low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
           CREATE TABLE odd PARTITION OF low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
           CREATE TABLE high (gone int, body text, id int NOT NULL);
           ALTER TABLE high DROP gone;
           ALTER TABLE docs ATTACH PARTITION high DEFAULT;
           CREATE INDEX ON docs USING tfidf (body)"""
    )
    db.run("INSERT INTO docs (body) SELECT unnest(%s::text[])", documents("english", 600))
    db.run(f"DELETE FROM docs WHERE id % 9 = 0; {USES_INDEXES}")
    assert_agrees(db, "slow battery", "bm25")
    db.run("PREPARE few AS SELECT id, tfidf('slow', body) FROM docs WHERE id >= 200")
    for change in "SELECT", "DROP INDEX docs_body_idx", "ALTER TABLE low DETACH PARTITION odd":
        db.run(change)
        assert dict(db.rows("EXECUTE few")).items() <= truth(db, "slow").items()


def test_children_count_unless_the_query_says_only(docs):
    docs.run(
        "CREATE TABLE child (extra int) INHERITS (docs); INSERT INTO child (body) VALUES ('slow'), ('x')"
    )
    every = "SELECT id, tfidf('slow', body) FROM docs"
    assert dict(docs.rows(every)) == truth(docs, "slow")
    assert_agrees(docs, "slow", table="ONLY docs")
    docs.run("CREATE INDEX ON child USING tfidf (body)")
    assert_agrees(docs, "slow")


def test_a_transaction_sees_its_own_writes_and_savepoints(docs):
    docs.run("BEGIN")
    for step in [
        "INSERT INTO docs (body) VALUES ('battery battery')",
        "SAVEPOINT here",
        "DELETE FROM docs WHERE id < 700",
        "ROLLBACK TO here",
        "UPDATE docs SET body = 'slow' WHERE id < 20",
        "ROLLBACK",
    ]:
        docs.run(step)
        assert_agrees(docs, "slow battery", "bm25")


def test_a_cursor_keeps_its_snapshot_and_can_go_back(docs):
    expected = sorted(truth(docs, "slow", "bm25").values(), reverse=True)
    docs.run("BEGIN")
    docs.run(
        """DECLARE best SCROLL CURSOR FOR
           SELECT tfidf('slow', body, weighting => 'bm25') FROM docs ORDER BY 1 DESC"""
    )
    docs.run("DELETE FROM docs WHERE id % 2 = 0")
    assert_agrees(docs, "slow", "bm25")
    assert docs.column("FETCH 30 FROM best") == expected[:30]
    assert docs.column("FETCH BACKWARD 2 FROM best") == [expected[28], expected[27]]
    assert docs.column("FETCH ALL FROM best") == expected[28:]


def test_a_build_in_little_memory_gives_the_same_index(db):
    db.run(
        """CREATE TABLE docs AS
           SELECT id, 'red w' || id || ' v' || id % 7 AS body FROM generate_series(1, 60000) id"""
    )
    db.run(f"SET maintenance_work_mem = '1MB'; CREATE INDEX ON docs USING tfidf (body); {USES_INDEXES}")
    assert_sound(db)
    best = db.rows("SELECT id, tfidf('w7 v3', body) FROM docs ORDER BY 2 DESC LIMIT 1")
    assert best == [(7, truth(db, "w7 v3")[7])]


def test_little_work_mem_changes_nothing(db):
    load(db, "docs", documents("english", 30_000, longest=4))
    db.run(f"CREATE INDEX ON docs USING tfidf (body); {USES_INDEXES}; SET work_mem = '64kB'")
    db.run("DELETE FROM docs WHERE id % 3 = 0")
    assert_agrees(db, "the a")
    db.run("SET enable_bitmapscan = off")
    assert_agrees(db, "the a")


def test_without_exact_the_statistics_count_dead_rows_but_the_rows_stay_exact(docs):
    before = truth(docs, "slow", "bm25")
    docs.run("ALTER INDEX docs_body_idx SET (exact = off); DELETE FROM docs WHERE id % 2 = 0")
    ranking = "SELECT id, tfidf('slow', body, weighting => 'bm25') FROM docs ORDER BY 2 DESC"
    assert dict(docs.rows(ranking)) == {key: score for key, score in before.items() if key % 2}
    assert docs.row("SELECT exact, heap_pages_to_check FROM tfidf_index_info('docs_body_idx')") == (False, 0)
    docs.run("VACUUM docs")
    assert_agrees(docs, "slow", "bm25")
    docs.run("DELETE FROM docs WHERE id % 3 = 0; ALTER INDEX docs_body_idx RESET (exact)")
    assert_agrees(docs, "slow", "bm25")


def test_a_new_analyzer_option_waits_for_reindex(docs):
    docs.run(
        "ALTER INDEX docs_body_idx SET (analyzer = 'english'); INSERT INTO docs (body) VALUES ('the cables')"
    )
    assert_agrees(docs, "the cables")
    docs.run("REINDEX INDEX CONCURRENTLY docs_body_idx")
    assert_agrees(docs, "the cables", analyzer="english")


def test_info_follows_the_life_of_an_entry(docs):
    def info():
        columns = "entries, docs, dead_entries, pending_entries, heap_pages_to_check > 0"
        return docs.row(f"SELECT {columns} FROM tfidf_index_info('docs_body_idx')")

    assert info() == (1503, 1501, 0, 0, True)
    docs.run("INSERT INTO docs (body) VALUES ('red'), (NULL); DELETE FROM docs WHERE id <= 10")
    assert info() == (1505, 1502, 0, 2, True)
    docs.run("VACUUM (INDEX_CLEANUP ON) docs")
    assert info() == (1495, 1492, 10, 0, False)
    docs.run("DELETE FROM docs WHERE id <= 1000")
    docs.run("VACUUM (INDEX_CLEANUP ON) docs")
    assert info() == (505, 502, 0, 0, False)
    pages = "SELECT used_pages + reserved_pages + free_pages FROM tfidf_index_info('docs_body_idx')"
    assert docs.value(pages) == docs.value("SELECT pg_relation_size('docs_body_idx') / 8192")


def test_a_database_in_another_encoding(new_database):
    db = new_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    db.run("CREATE EXTENSION tfidf")
    load(db, "docs", ["CAFÉ noir 5 µm", "thé vert", "café au lait"])
    db.run(f"CREATE INDEX ON docs USING tfidf (body); {USES_INDEXES}; INSERT INTO docs (body) VALUES ('µm')")
    assert sum(score > 0 for score in truth(db, "café µm").values()) == 3
    assert_agrees(db, "café µm")
    assert_sound(db)
