"""An index changes nothing for a query that does not call us, and little for one that cannot use it."""

import psycopg
import pytest

SCHEMA = """
    CREATE TABLE t (id int PRIMARY KEY, body text, title varchar(20) COLLATE "C", tags text[]);
    INSERT INTO t SELECT g, (ARRAY['red mug', 'Red pot', 'lid', NULL])[1 + g % 4], 'title ' || g % 9, '{a}'
        FROM generate_series(1, 400) g;
    CREATE TABLE p (id int, body text) PARTITION BY HASH (id);
    CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO p SELECT id, body FROM t; ANALYZE t, p"""
INDEXES = """CREATE INDEX ON t USING tfidf (body); CREATE INDEX ON t USING tfidf (title);
    CREATE INDEX ON t USING tfidf (lower(body)); CREATE INDEX ON p USING tfidf (body)"""

FILTERS = [
    "LIKE 'red%'",
    "LIKE 'lid'",
    "ILIKE 'red%'",
    "~ '^red'",
    "~* '^red'",
    "^@ 'red'",
    "SIMILAR TO 'r%'",
]
FILTERS += ["= 'lid'", "> 'm'", "IN ('lid', 'x')", "IS NULL", "IS NOT NULL", "~ '('", "::int = 1"]
QUERIES = [
    *(
        f"SELECT id FROM t WHERE {column} {test}"
        for column in ("body", "title", "lower(body)")
        for test in FILTERS
    ),
    *(f"SELECT id FROM p WHERE id = 7 AND body {test}" for test in FILTERS),
    "SELECT id FROM t WHERE starts_with(body, 'red') OR (body, id) > ('m', 3)",
    "SELECT min(body), max(title) FROM t",
    "SELECT count(*) FROM t",
    "SELECT body FROM t ORDER BY body DESC LIMIT 3",
    "SELECT DISTINCT a.body FROM t a JOIN p b ON a.body LIKE b.body || '%' WHERE b.id < 5",
    "SELECT id FROM t ORDER BY id / 3.0::float8 DESC LIMIT 3",
    "UPDATE t SET tags = '{b}' WHERE body LIKE 'red%' RETURNING id",
    "DELETE FROM p WHERE body ^@ 'lid' RETURNING id",
    "INSERT INTO t VALUES (1, 'again') ON CONFLICT (id) DO UPDATE SET body = excluded.body RETURNING body",
    "INSERT INTO t VALUES (1, 'again') RETURNING id",
]
# PostgreSQL itself locks each index of a table that a query reads, whatever its kind.
TABLE_LOCKS = """SELECT relname, mode FROM pg_locks JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p')
    AND relnamespace = 'public'::regnamespace ORDER BY 1, 2"""


def outcome(db, query):
    try:
        with db.connection.transaction(force_rollback=True):
            return sorted(map(repr, db.rows(query))), db.rows(TABLE_LOCKS), db.plan(query)
    except psycopg.DatabaseError as error:
        return error.sqlstate, str(error)


@pytest.mark.parametrize("seqscan", ["on", "off"])
def test_other_queries_keep_their_rows_errors_locks_and_plans(db, seqscan):
    db.run(f"{SCHEMA}; SET enable_seqscan = {seqscan}")
    before = [outcome(db, query) for query in QUERIES]
    db.run(INDEXES)
    for query, expected in zip(QUERIES, before, strict=True):
        assert outcome(db, query) == expected, query


@pytest.mark.parametrize("index", ["", "CREATE INDEX ON p USING tfidf (body)"])
def test_a_filter_locks_only_the_partitions_that_it_reads(db, index):
    db.run(f"{SCHEMA}; {index}")
    with (other := db.session()).connection.transaction():
        pruned = other.value("SELECT tableoid::regclass::text FROM p WHERE id = 3")
        other.run(f"LOCK {'p0' if pruned == 'p1' else 'p1'}")
        db.run("SET lock_timeout = '1s'")
        ours, theirs = (
            outcome(db, f"SELECT id FROM p WHERE id = 3 AND {test}")[:2]
            for test in ("tfidf_contains('mug', body)", "body LIKE '%mug'")
        )
    assert ours == theirs


def test_a_btree_on_our_function_is_still_used(db):
    db.run(f"{SCHEMA}; {INDEXES}; SET enable_seqscan = off")
    db.run(
        """CREATE INDEX lids ON t (id) WHERE tfidf_contains('lid', body);
           CREATE INDEX titled ON t (tfidf_contains('title 3', title), id)"""
    )
    assert "using lids" in db.plan("SELECT id FROM t WHERE tfidf_contains('lid', body) ORDER BY id LIMIT 1")
    assert "using titled" in db.plan(
        "SELECT id FROM t WHERE tfidf_contains('title 3', title) ORDER BY id LIMIT 1"
    )


def test_a_foreign_partition_still_gets_the_filter(db, server):
    if not server.has_extension("postgres_fdw"):
        pytest.skip("this server has no postgres_fdw")
    db.run(
        """CREATE EXTENSION postgres_fdw;
           CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (extensions 'tfidf');
           CREATE USER MAPPING FOR postgres SERVER far;
           CREATE TABLE p (id int, body text) PARTITION BY RANGE (id);
           CREATE TABLE near PARTITION OF p FOR VALUES FROM (0) TO (9);
           CREATE INDEX ON near USING tfidf (body);
           CREATE FOREIGN TABLE away PARTITION OF p DEFAULT SERVER far; SET enable_seqscan = off"""
    )
    plan = db.plan("SELECT id FROM p WHERE tfidf_contains('red', body)", options="VERBOSE")
    assert "near_body_idx" in plan
    assert "public.away WHERE (public.tfidf_contains(" in plan


def test_index_only_scans_can_be_switched_off(db):
    db.run(f"{SCHEMA}; {INDEXES}")
    db.run("VACUUM t")
    count = "SELECT count(*) FROM t WHERE tfidf_contains('lid', body)"
    fetched = "SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)"
    db.run("SET enable_bitmapscan = off; BEGIN")
    for is_on in True, False:
        db.run(f"SET enable_indexonlyscan = {is_on}; {count}")
        before = db.value(fetched)
        db.run(count)
        # A page or two are those of the visibility map.
        assert (db.value(fetched) - before < 3) == is_on


@pytest.mark.parametrize(
    "statement",
    ["CREATE INDEX ON t USING tfidf (picky(body))", "SELECT tfidf('a', picky(body)) FROM t WHERE id = 1"],
)
def test_an_error_raised_inside_our_code_comes_out_unchanged(new_database, statement):
    db = new_database("ENCODING LATIN1 TEMPLATE template0")
    db.run(
        """CREATE EXTENSION tfidf; CREATE TABLE t (id, body) AS VALUES (1, 'fine'), (2, 'bad');
           CREATE FUNCTION picky(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
               IF $1 = 'bad' THEN RAISE 'café'
                   USING ERRCODE = 'U0001', DETAIL = 'thé', HINT = 'où', COLUMN = 'body';
               END IF; RETURN $1; END $$"""
    )
    error = db.error(statement)
    fields = (
        error.sqlstate,
        error.message_primary,
        error.message_detail,
        error.message_hint,
        error.column_name,
    )
    assert fields == ("U0001", "café", "thé", "où", "body")
    assert error.context.count("picky(text) line 2") == 1
