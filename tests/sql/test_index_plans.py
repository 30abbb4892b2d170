"""Which queries reach the index, unhinted, and that each shape keeps its answer."""

import random
import re

import pytest

from tests.database import RED, Database, rounded, unique
from tests.sql.texts import documents, load

RANKS, FILTERS, STATISTICS = "Ranked By: ", "Index Cond: ", "tfidf_internal_statistics"
MODEL = "(SELECT model FROM models WHERE name = 'standard')"


@pytest.fixture(scope="module")
def prepared(cluster):
    """The same tables in two schemas, of which one has the index. A third has `docs` in partitions."""
    name = unique("plans")
    cluster.sql(f"CREATE DATABASE {name}")
    with Database(cluster, name) as db:
        for schema in "plain", "indexed":
            db.run(f"CREATE SCHEMA {schema}; SET search_path = {schema}, public")
            load(db, "docs", [None, *documents("english", 6000, longest=40)])
            db.run(
                """ALTER TABLE docs ADD shop int; UPDATE docs SET shop = id % 50;
                   CREATE TABLE shops AS SELECT DISTINCT shop, 'shop ' || shop AS name FROM docs;
                   CREATE UNIQUE INDEX ON shops (shop);
                   CREATE TABLE searches (words) AS
                       VALUES ('light box'), ('heavy'), (NULL), ('missing'), ('heavy');
                   CREATE TABLE models AS
                       SELECT 'standard' AS name, tfidf_agg(body) AS model FROM docs WHERE id < 999
                       UNION ALL SELECT 'english', tfidf_agg(body, 'english') FROM docs;
                   CREATE VIEW reviews AS SELECT id, body AS text FROM docs WHERE shop < 40"""
            )
        db.run(
            """CREATE INDEX ON docs USING tfidf (body);
               CREATE SCHEMA parted;
               CREATE TABLE parted.docs (LIKE docs INCLUDING ALL) PARTITION BY HASH (id);
               CREATE TABLE parted.even PARTITION OF parted.docs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
               CREATE TABLE parted.odd PARTITION OF parted.docs FOR VALUES WITH (MODULUS 2, REMAINDER 1);
               INSERT INTO parted.docs TABLE docs"""
        )
        db.run("VACUUM ANALYZE")
    yield name
    cluster.sql(f"DROP DATABASE {name} WITH (FORCE)")


def connect(cluster, name, schema):
    """A new connection, in a transaction that is never committed."""
    db = Database(cluster, name)
    db.run(f"SET search_path = {schema}, public; BEGIN")
    return db


@pytest.fixture
def plain(cluster, prepared):
    with connect(cluster, prepared, "plain") as db:
        yield db


@pytest.fixture
def indexed(cluster, prepared):
    with connect(cluster, prepared, "indexed") as db:
        yield db


def uses(db, sql):
    plan = db.plan(sql, options="VERBOSE, COSTS OFF")
    filters = re.search(r"Index Cond: .*tfidf", plan)
    return {part for part in (RANKS, STATISTICS) if part in plan} | ({FILTERS} if filters else set())


def top(where="true", score="tfidf('light box', body)", tail="LIMIT 10"):
    return f"SELECT id, {score} FROM docs WHERE {where} ORDER BY 2 DESC, id {tail}"


def ids(where):
    return f"SELECT id FROM docs WHERE {where} ORDER BY id + 0"


SHAPES = {
    "tie-break": (top(), RANKS, STATISTICS),
    "offset": (top(tail="LIMIT 10 OFFSET 40"), RANKS),
    "with ties": ("SELECT tfidf('box', body) FROM docs ORDER BY 1 DESC FETCH FIRST 3 ROWS WITH TIES", RANKS),
    "nulls last": ("SELECT tfidf('box', body) FROM docs ORDER BY 1 DESC NULLS LAST LIMIT 5", RANKS),
    "ascending": ("SELECT tfidf('box', body) FROM docs ORDER BY 1 LIMIT 5", STATISTICS),
    "maximum": ("SELECT max(tfidf('box', body)) FROM docs", RANKS),
    "null term": (top(score="tfidf((SELECT NULL::text), body)"), RANKS),
    "term from a subquery": (top(score="tfidf((SELECT min(words) FROM searches), body)"), RANKS, STATISTICS),
    "loose filter": (top("shop < 25"), RANKS),
    "selective filter": (top("id BETWEEN 70 AND 75"), STATISTICS),
    "locking": (top(tail="LIMIT 10 FOR UPDATE"), RANKS),
    "view": ("SELECT id, tfidf('box', text) FROM reviews ORDER BY 2 DESC, id LIMIT 5", RANKS, STATISTICS),
    "join": (
        "SELECT id, name, tfidf('box', body) FROM docs JOIN shops USING (shop) ORDER BY 3 DESC, id LIMIT 5",
        RANKS,
    ),
    "lateral": (
        f"SELECT * FROM searches, LATERAL ({top(score='tfidf(words, body)')}) best ORDER BY 1, 2",
        RANKS,
        STATISTICS,
    ),
    "correlated": (
        "SELECT (SELECT max(tfidf(words, body)) FROM docs) FROM searches ORDER BY 1",
        RANKS,
        STATISTICS,
    ),
    "a term for each row": ("SELECT id, tfidf(left(body, 20), body) FROM docs ORDER BY id", STATISTICS),
    "more terms than are worth looking up": (
        "SELECT id, words, tfidf(words || id, body), tfidf(words, body) FROM docs, searches ORDER BY 1, 2",
        STATISTICS,
    ),
    "more outer rows than are worth looking up": (
        """SELECT id, n, (SELECT tfidf('box ' || every.id + n, body) FROM docs one WHERE one.id = 9)
           FROM (SELECT id FROM docs) every, generate_series(1, 2) n ORDER BY 1, 2""",
        STATISTICS,
    ),
    "explain": ("SELECT part.* FROM docs, tfidf_explain('the box', body) part WHERE id = 9", STATISTICS),
    "stored model": (top(score=f"tfidf('light box', body, {MODEL}, 'bm25')"), RANKS),
    "stored model of another analyzer": (
        top(
            "tfidf_contains('heavy', body)", f"tfidf('charged', body, {MODEL.replace('standard', 'english')})"
        ),
        RANKS,
    ),
    "filter by a model of another analyzer": (
        ids(f"tfidf('charged', body, {MODEL.replace('standard', 'english')}) > 0"),
        FILTERS,
    ),
    "a norm known only at run time": (
        top(score="tfidf('light box', body, weighting => (SELECT 'sklearn'))"),
        RANKS,
        STATISTICS,
    ),
    "an analyzer known only at run time": (top(score="tfidf('charged', body, (SELECT 'english'))"), RANKS),
    "a norm as a filter": (ids("tfidf('light', body, weighting => 'sklearn') > 0"), FILTERS),
    "above zero": (ids("tfidf('light box', body) > 0"), FILTERS, STATISTICS),
    "zero below": (ids("0 < tfidf('light', body)"), FILTERS),
    "threshold": (ids("tfidf('light', body) >= 0.2"), FILTERS),
    "zero passes": (ids("tfidf('light', body) >= 0"), STATISTICS),
    "contains": (ids("tfidf_contains('light box', body)"), FILTERS),
    "and": (ids("tfidf_contains('light', body) AND tfidf('box heavy', body) > 0"), FILTERS),
    "or": (
        ids("tfidf('cheap', body) > 0.3 OR tfidf_contains('light', body) AND tfidf_contains('box', body)"),
        FILTERS,
    ),
    "not": (ids("NOT tfidf_contains('the', body) AND tfidf('a', body) = 0"), STATISTICS),
    "ranked matches": (top("tfidf('light box', body) > 0"), RANKS, FILTERS),
    "ranked behind other words": (top("tfidf_contains('cheap', body)", tail="LIMIT 40"), RANKS, FILTERS),
    "filter as a join": (
        """SELECT words, count(id) FROM searches LEFT JOIN docs ON tfidf_contains(words, body)
           GROUP BY 1 ORDER BY 1""",
        FILTERS,
    ),
    "score as a join": (
        "SELECT words, sum(id) FROM searches JOIN docs ON tfidf(words, body) > 0 GROUP BY 1 ORDER BY 1",
        FILTERS,
        STATISTICS,
    ),
    "delete": (
        "WITH gone AS (DELETE FROM docs WHERE tfidf('box', body) > 0 RETURNING id) SELECT sum(id) FROM gone",
        FILTERS,
    ),
    "sample": (top().replace("docs", "docs TABLESAMPLE BERNOULLI (100)"), STATISTICS),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_connections_first_query_uses_the_index(plain, indexed, shape):
    sql, *expected = SHAPES[shape]
    assert uses(indexed, sql) >= set(expected), indexed.plan(sql)
    assert (RANKS in uses(indexed, sql)) == (RANKS in expected), indexed.plan(sql)
    assert indexed.rows(sql) == plain.rows(sql)


@pytest.mark.parametrize("schemas", ["indexed", "parted, indexed"])
@pytest.mark.parametrize("seqscan", ["on", "off"])
def test_workers_give_the_same_rows(cluster, prepared, plain, schemas, seqscan):
    with connect(cluster, prepared, schemas) as db:
        db.force_parallel()
        db.run(f"SET enable_seqscan = {seqscan}")
        for shape, (sql, *_) in SHAPES.items():
            # That one would start a worker for each of 12,000 rows.
            if shape != "more outer rows than are worth looking up":
                assert db.rows(sql) == plain.rows(sql), db.plan(sql)


@pytest.mark.parametrize("term", ["words", "leaders_word()"])
def test_a_worker_never_ranks_by_a_term_that_only_the_leader_has(sample, term):
    """The settings make the ranked scan the cheapest inner side of a parallel join."""
    sample.run(
        """CREATE INDEX ON t USING tfidf (body);
           ALTER TABLE t DROP CONSTRAINT t_pkey, SET (parallel_workers = 0);
           CREATE TABLE numbers (n) AS SELECT generate_series(1, 20000);
           CREATE INDEX ON numbers (n); ANALYZE t, numbers;
           CREATE TEMP TABLE searches (words) AS VALUES ('red');
           CREATE FUNCTION leaders_word() RETURNS text STABLE PARALLEL RESTRICTED LANGUAGE plpgsql
               AS 'BEGIN RETURN (TABLE searches); END';
           SET enable_seqscan = off; SET enable_nestloop = off"""
    )
    sample.force_parallel()
    sql = f"""SELECT score FROM searches, LATERAL (
        SELECT tfidf({term}, body, (SELECT tfidf_agg(body) FROM t)) AS score
        FROM t JOIN numbers ON md5(id::text) = md5(n::text) ORDER BY 1 DESC LIMIT 3) best"""
    assert rounded(sample.column(sql)) == sorted(RED, reverse=True)[:3]


def random_condition(generator, depth=2):
    words = generator.choice(["'box'", "'light box'", "'the cheap'", "'missing'", "''", "words"])
    if depth and generator.random() < 0.6:
        form = generator.choice(["({} AND {})", "({} AND {})", "({} OR {})", "({} OR NOT {})"])
        return form.format(random_condition(generator, depth - 1), random_condition(generator, depth - 1))
    bound = generator.choice(["> 0", "> 0", "> 0.1", ">= 0.2", "> -1"])
    return generator.choice([f"tfidf_contains({words}, body)", f"tfidf({words}, body) {bound}", "shop < 9"])


def test_random_conditions_under_every_kind_of_scan(plain, indexed):
    generator = random.Random(1)
    for _ in range(60):
        for method in "seqscan", "bitmapscan", "indexscan", "sort":
            indexed.run(f"SET enable_{method} = {generator.random() < 0.5}")
        where = random_condition(generator)
        inner = generator.choice(
            [
                f"SELECT count(*) FROM docs WHERE {where}",
                f"SELECT sum(id) FROM docs WHERE {where}",
                f"SELECT sum(id), count(*) FROM (SELECT 1) one LEFT JOIN docs ON {where}",
                f"SELECT count(*) FROM generate_series(0, 99) n LEFT JOIN docs ON id = n WHERE {where}",
                top(where, generator.choice(["tfidf('light box', body)", "tfidf(words, body)"])),
            ]
        )
        sql = f"SELECT * FROM searches, LATERAL ({inner}) found ORDER BY 1, 2"
        assert indexed.rows(sql) == plain.rows(sql), sql


def test_a_ranked_scan_goes_on_to_the_last_row_behind_any_filter(plain, indexed):
    indexed.run("SET enable_bitmapscan = off; SET enable_seqscan = off; SET enable_sort = off")
    for where in "tfidf_contains('the cheap', body) AND tfidf('box', body) > 0", "tfidf_contains('a', body)":
        sql = top(where, tail="")
        assert uses(indexed, sql) >= {RANKS, FILTERS}
        assert indexed.rows(sql) == plain.rows(sql)


@pytest.mark.parametrize("mode", ["force_generic_plan", "force_custom_plan"])
def test_parameters(plain, indexed, mode):
    for db in plain, indexed:
        db.run(f"SET plan_cache_mode = {mode}")
        db.run(f"PREPARE best (text, text, text) AS {top(score='tfidf($1, body, $2, $3)')}")
    assert uses(indexed, "EXECUTE best ('box', 'standard', 'bm25')") == {RANKS, STATISTICS}
    for arguments in (
        "'box', NULL, 'bm25'",
        "'boxes', 'english', NULL",
        "'a', NULL, 'gensim'",
        "NULL, NULL, NULL",
    ):
        assert indexed.rows(f"EXECUTE best ({arguments})") == plain.rows(f"EXECUTE best ({arguments})")


@pytest.mark.parametrize(
    "where",
    ["tfidf_contains('the box', body)", f"tfidf('box', body, {MODEL.replace('standard', 'english')}) > 0"],
)
def test_counting_needs_no_rows_of_the_table(plain, indexed, where):
    sql = f"SELECT count(*) FROM docs WHERE {where}"
    assert "Custom Scan (tfidf)" in indexed.plan(sql)
    for change in "SELECT", "DELETE FROM docs WHERE id % 400 < 20":
        plain.run(change)
        indexed.run(change)
        assert indexed.rows(sql) == plain.rows(sql)


def test_parallel_workers_share_the_statistics(plain, indexed):
    indexed.force_parallel()
    sql = "SELECT count(*), max(tfidf('light box', body)) FROM docs WHERE tfidf('the', body) < 0.2"
    assert "Gather" in indexed.plan(sql)
    assert indexed.rows(sql) == plain.rows(sql)


def test_an_index_with_another_analyzer_is_not_used(indexed):
    indexed.run("SET enable_seqscan = off")
    sql = top("tfidf_contains('boxes', body, 'english')", "tfidf('boxes', body, 'english')")
    assert uses(indexed, sql) == set()
    indexed.run("CREATE INDEX stems ON docs USING tfidf (body) WITH (analyzer = 'english')")
    assert set(re.findall("stems|docs_body_idx", indexed.plan(sql, options="VERBOSE"))) == {"stems"}


def test_a_generic_plan_finds_the_index_of_each_analyzer(plain, indexed):
    indexed.run("CREATE INDEX ON docs USING tfidf (body) WITH (analyzer = 'english')")
    ranking, counting = top(score="tfidf('boxes', body, $1)"), ids("tfidf_contains('boxes', body, $1)")
    for db in plain, indexed:
        db.run("SET plan_cache_mode = force_generic_plan")
        db.run(f"PREPARE ranking (text) AS {ranking}; PREPARE counting (text) AS {counting}")
    scans = "SELECT pg_stat_get_xact_numscans('docs'::regclass)"
    before = indexed.value(scans)
    for sql in "ranking ('standard')", "ranking ('english')", "counting ('standard')", "counting ('english')":
        assert indexed.rows(f"EXECUTE {sql}") == plain.rows(f"EXECUTE {sql}")
    assert indexed.value(scans) == before


def test_a_partial_index_ranks_but_gives_no_statistics(plain, indexed):
    indexed.run("DROP INDEX docs_body_idx; CREATE INDEX ON docs USING tfidf (body) WHERE shop < 25")
    assert uses(indexed, top()) == set()
    assert uses(indexed, top("shop < 20")) == {RANKS}
    assert indexed.rows(top("shop < 20")) == plain.rows(top("shop < 20"))


@pytest.mark.parametrize("word", ["the", "battery", "light"])
def test_row_estimates_come_from_document_frequencies(indexed, word):
    for where in f"tfidf('{word}', body) > 0", f"tfidf_contains('{word}', body)":
        (plan,) = indexed.value(f"EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM docs WHERE {where}")
        assert plan["Plan"]["Plan Rows"] == plan["Plan"]["Actual Rows"]


def test_row_security_narrows_the_corpus_and_hides_the_frequencies(plain, indexed):
    role = indexed.role()
    indexed.run(
        f"""GRANT USAGE ON SCHEMA indexed TO {role}; GRANT SELECT ON docs TO {role};
            ALTER TABLE docs ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON docs USING (shop < 25);
            PREPARE best AS {top()}"""
    )
    assert indexed.rows("EXECUTE best") == plain.rows(top())
    indexed.run(f"SET ROLE {role}")
    plain.run("DELETE FROM docs WHERE shop >= 25")
    assert uses(indexed, "EXECUTE best") == {RANKS}
    assert indexed.rows("EXECUTE best") == plain.rows(top())
    estimates = [
        indexed.plan(ids(f"tfidf_contains('{word}', body)"), options="COSTS") for word in ("a", "zz")
    ]
    assert len({re.search(r"rows=\d+", plan)[0] for plan in estimates}) == 1


@pytest.mark.parametrize("term", ["'box'", "left(text, 9)"])
def test_a_cached_plan_loses_the_statistics_with_the_privilege(indexed, term):
    role = indexed.role()
    indexed.run(
        f"""GRANT USAGE ON SCHEMA indexed TO {role}; GRANT SELECT ON reviews TO {role};
            GRANT {(reader := indexed.role())} TO {role}; GRANT SELECT (body) ON docs TO {reader};
            SET ROLE {role}; PREPARE scores AS SELECT tfidf({term}, text) FROM reviews WHERE id = 5"""
    )
    assert uses(indexed, "EXECUTE scores") == {STATISTICS}
    indexed.run(f"EXECUTE scores; RESET ROLE; ALTER ROLE {role} NOINHERIT; REVOKE {reader} FROM {role}")
    indexed.run(f"SET ROLE {role}")
    assert indexed.error("EXECUTE scores").sqlstate == "42501"
