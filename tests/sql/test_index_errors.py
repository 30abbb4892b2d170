"""What the index refuses, and how it says so."""

import pytest


@pytest.fixture
def db(sample):
    sample.run("CREATE INDEX words ON t USING tfidf (body)")
    return sample


@pytest.mark.parametrize(
    ("definition", "sqlstate", "cause"),
    [
        ("(body) WITH (colour = red)", "22023", 'unrecognized parameter "colour"'),
        ("(body) WITH (exact = perhaps)", "22023", 'boolean option "exact"'),
        ("(body) WITH (analyzer = klingon)", "22023", 'unknown analyzer "klingon"'),
        ("(body) WITH (analyzer = '{\"stem\": ')", "22023", "invalid analyzer"),
        (f'(body) WITH (analyzer = \'{{"words": ["{"x" * 9000}"]}}\')', "54000", "analyzer of an index"),
        ("(body, body)", "0A000", "one key"),
        ("(body DESC)", "0A000", "ASC/DESC"),
        ("(id)", "42704", "integer has no default operator class"),
        ("(id tfidf_ops)", "42804", "does not accept data type integer"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_definition_is_refused_with_its_cause(db, definition, sqlstate, cause):
    error = db.error(f"CREATE INDEX ON t USING tfidf {definition}")
    assert (error.sqlstate, cause in error.message_primary) == (sqlstate, True), error.message_primary


def test_the_longest_analyzer_fits(db):
    words = "ARRAY(SELECT left(md5(n::text), 12) FROM generate_series(1, 505) n)"
    analyzer = db.value(f"SELECT tfidf_analyzer(words => {words})")
    assert len(analyzer) > 7500
    db.run(f"CREATE INDEX long ON t USING tfidf (body) WITH (analyzer = '{analyzer}', exact = off)")
    assert db.value("SELECT tfidf_index_check('long')") == 4


@pytest.mark.parametrize("function", ["tfidf_index_info", "tfidf_index_check"])
def test_inspection_needs_our_index_and_the_right_to_read_its_table(db, function):
    db.run(
        """CREATE TABLE parts (body text) PARTITION BY HASH (body);
           CREATE INDEX whole ON parts USING tfidf (body)"""
    )
    for name, sqlstate in ("t", "42809"), ("t_pkey", "42809"), ("whole", "42809"), ("0", "42704"):
        assert db.error(f"SELECT {function}('{name}')").sqlstate == sqlstate
    role = db.role()
    user = db.session(role)
    assert user.error(f"SELECT {function}('words')").sqlstate == "42501"
    db.run(f"GRANT SELECT ON t TO {role}")
    assert len(user.rows(f"SELECT {function}('words')")) == 1
    db.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert user.error(f"SELECT {function}('words')").sqlstate == "42501"


def test_another_sessions_temporary_index_is_refused(db):
    db.run("CREATE TEMPORARY TABLE mine (body text); CREATE INDEX private ON mine USING tfidf (body)")
    index = db.value("SELECT 'private'::regclass::oid")
    assert db.session().error(f"SELECT tfidf_index_info({index})").sqlstate == "55000"


def test_check_finds_an_index_that_differs_from_its_table(db):
    define = (
        "CREATE OR REPLACE FUNCTION f(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN {}; END'"
    )
    db.run(define.format("$1"))
    db.run(
        """CREATE INDEX terms ON t USING tfidf (f(body));
           CREATE INDEX part ON t USING tfidf (body) WHERE f(body) > 'u'"""
    )
    db.run(define.format("reverse($1)"))
    for index, cause in ("terms", "entries differ"), ("part", "0 of the table's 1 rows"):
        error = db.error(f"SELECT tfidf_index_check('{index}')")
        assert error.sqlstate == "XX002"
        assert error.message_primary.startswith(f'index "{index}" is damaged')
        assert cause in error.message_primary
        assert "REINDEX" in error.message_hint


@pytest.mark.parametrize(
    "call",
    [
        "tfidf_internal_statistics('red', 'standard', 'classic', '{words}', false, NULL)",
        "tfidf_internal_ranking('red', NULL, NULL, 1, NULL)",
        "'red' <@~> NULL",
        "'red' @~ '\\x00'::bytea",
        """'red' @~ '{"analyzer": "standard", "text": "red", "enough": []}'::bytea""",
    ],
)
def test_the_planners_functions_refuse_what_sql_can_give_them(db, call):
    assert db.error(f"SELECT {call}").sqlstate[:2] in ("0A", "22", "42")


def test_the_operator_that_plans_show_points_to_the_function(db):
    assert "tfidf_contains" in db.error("SELECT id FROM t WHERE body @~ 'red'").message_hint


def test_a_huge_document_is_indexed_and_can_be_cancelled(db):
    db.run("CREATE TABLE huge (body text); ALTER TABLE huge ALTER body SET STORAGE EXTERNAL")
    db.run(
        """INSERT INTO huge
           SELECT repeat(string_agg('w' || n, ' ') || ' ', 73) FROM generate_series(1, 100000) n"""
    )
    assert db.value("SELECT octet_length(body) FROM huge") > 50e6
    db.run("SET test.pause = 'interrupt!1000'")
    assert db.error("INSERT INTO t SELECT 5, body FROM huge").sqlstate == "57014"
    assert db.error("CREATE INDEX ON huge USING tfidf (body)").sqlstate == "57014"
    db.run("RESET test.pause; INSERT INTO t SELECT 5, body FROM huge; SET enable_seqscan = off")
    assert db.column("SELECT id FROM t WHERE tfidf_contains('w1 w100000', body)") == [5]
    assert db.value("SELECT tfidf_index_check('words')") == 5


def test_a_table_that_is_not_a_heap_is_refused(db, server):
    if not server.has_extension("citus_columnar"):
        pytest.skip("this server has no other table access method")
    db.run("CREATE EXTENSION citus_columnar")
    error = db.error("ALTER TABLE t SET ACCESS METHOD columnar")
    assert (error.sqlstate, error.message_primary) == ("0A000", 'table "t" is not a heap')
