"""A score reveals nothing about rows and columns that the user cannot read."""

import pytest

from tests.database import rounded, wording

QUERY = "SELECT tfidf('red', body) FROM {} ORDER BY id"
# With rows 1, 3 and 4 alone: ln 3 × 1/2.
WITHOUT_ROW_2 = [0.549306, 0, 0]


@pytest.fixture(params=["plain", "indexed"])
def owner(request, sample):
    if request.param == "indexed":
        sample.run("CREATE INDEX ON t USING tfidf (body)")
        sample.run(f"ALTER DATABASE {sample.name} SET enable_seqscan = off; SET enable_seqscan = off")
    return sample


@pytest.fixture
def role(owner):
    return owner.role()


@pytest.fixture
def user(owner, role):
    return owner.session(role)


def hide_row_2(owner):
    owner.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id <> 2)")


def test_select_on_the_column_is_enough_even_when_read_only(owner, role, user):
    owner.run(f"GRANT SELECT (body) ON t TO {role}")
    user.run("SET default_transaction_read_only = on")
    assert rounded(user.column("SELECT tfidf('red', body) FROM t ORDER BY 1 DESC LIMIT 2")) == [
        0.462098,
        0.346574,
    ]
    assert user.error("SELECT tfidf('red', body || id) FROM t").sqlstate == "42501"


def test_row_security_narrows_the_corpus(owner, role, user):
    hide_row_2(owner)
    owner.run(f"GRANT SELECT ON t TO {role}")
    assert rounded(user.column(QUERY.format("t"))) == WITHOUT_ROW_2
    assert user.row("SELECT docs, doc_freq FROM t, tfidf_explain('red', body) WHERE id = 1") == (3, 1)
    user.force_parallel()
    assert rounded(user.column(QUERY.format("t"))) == WITHOUT_ROW_2
    user.run("SET row_security = off")
    assert user.error(QUERY.format("t")).sqlstate == "42501"


def test_a_policy_with_a_subquery_and_a_setting_applies_at_each_execution(owner, role, user):
    owner.run(
        f"""CREATE TABLE hidden AS SELECT 2 AS id, 'a' AS tenant; GRANT SELECT ON t, hidden TO {role};
            ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t
            USING (id NOT IN (SELECT id FROM hidden WHERE tenant = current_setting('app.tenant')))"""
    )
    user.run(f"SET app.tenant = 'b'; PREPARE q AS {QUERY.format('t')}")
    assert len(user.column("EXECUTE q")) == 4
    user.run("SET app.tenant = 'a'")
    assert rounded(user.column("EXECUTE q")) == WITHOUT_ROW_2


def test_an_expression_never_sees_a_hidden_row(owner, role, user):
    hide_row_2(owner)
    owner.run(f"GRANT SELECT ON t TO {role}; GRANT CREATE ON SCHEMA public TO {role}")
    user.run(
        """CREATE FUNCTION seen(doc text) RETURNS text IMMUTABLE COST 0.0001 LANGUAGE plpgsql
           AS $$ BEGIN RAISE NOTICE '%', doc; RETURN doc; END $$"""
    )
    user.run("SELECT tfidf('red', seen(body)) FROM t")
    assert set(user.notices) == {"red kettle", "blue mug lid tray", "green pot"}


@pytest.mark.parametrize(
    "query",
    [
        QUERY.format("v"),
        "SELECT e.* FROM v, tfidf_explain('red', body) e",
        "SELECT id FROM v ORDER BY tfidf('red', body) DESC LIMIT 1",
        "UPDATE v SET id = id RETURNING tfidf('red', body)",
        "DELETE FROM v WHERE tfidf('red', body) > 0.4",
        "SELECT score FROM scored",
    ],
)
def test_a_plain_view_does_not_lend_its_owners_rights_to_the_corpus(owner, role, user, query):
    owner.run(
        f"""CREATE VIEW v AS SELECT * FROM t WHERE id <> 2;
            CREATE VIEW scored AS SELECT tfidf('red', body) AS score FROM t;
            GRANT ALL ON v, scored TO {role}"""
    )
    error = user.error(query)
    assert error.sqlstate == "42501"
    for remedy in ["model", "materialized view", "security_barrier"]:
        assert remedy in wording(error)


def test_the_remedies_for_a_view_work(owner, role, user):
    owner.run(
        f"""CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM t WHERE id <> 2;
            CREATE MATERIALIZED VIEW stored AS SELECT * FROM t WHERE id <> 2;
            CREATE VIEW modelled AS
                SELECT id, tfidf('red', body, (SELECT tfidf_agg(body) FROM t WHERE id <> 2))
                FROM t WHERE id <> 2;
            GRANT SELECT ON barrier, stored, modelled TO {role}"""
    )
    for query in [QUERY.format("barrier"), QUERY.format("stored"), "SELECT tfidf FROM modelled ORDER BY id"]:
        assert rounded(user.column(query)) == WITHOUT_ROW_2


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE barrier SET id = id WHERE id = 1 RETURNING tfidf('red', body)",
        "DELETE FROM barrier WHERE id = 1 RETURNING tfidf('red', body)",
        "INSERT INTO barrier VALUES (5, 'red pot') RETURNING tfidf('red', body)",
    ],
)
def test_writing_through_a_barrier_view_does_not_count_the_rows_it_hides(owner, role, user, statement):
    owner.run(
        f"""CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM t WHERE id <> 2;
            GRANT ALL ON barrier TO {role}"""
    )
    assert "cannot find the corpus" in user.error(statement).message_primary


def test_a_view_whose_owner_bypasses_row_security_does_not_widen_the_corpus(owner, role, user):
    hide_row_2(owner)
    owner.run(f"CREATE VIEW v AS SELECT * FROM t WHERE id <> 2; GRANT SELECT ON t, v TO {role}")
    assert rounded(user.column(QUERY.format("v"))) == WITHOUT_ROW_2


def test_a_prepared_plan_follows_the_role_and_its_privileges(owner, role):
    hide_row_2(owner)
    owner.run(f"CREATE VIEW v AS SELECT * FROM t WHERE id <> 2; GRANT SELECT ON t, v TO {role}")
    owner.run(f"PREPARE q AS {QUERY.format('v')}")
    assert rounded(owner.column("EXECUTE q")) == [0.346574, 0, 0]
    owner.run(f"SET ROLE {role}")
    assert rounded(owner.column("EXECUTE q")) == WITHOUT_ROW_2
    owner.session().run(f"REVOKE SELECT ON t FROM {role}")
    assert owner.error("EXECUTE q").sqlstate == "42501"


def test_a_prepared_plan_notices_a_new_policy(owner, role, user):
    owner.run(f"GRANT SELECT ON t TO {role}")
    user.run(f"PREPARE q AS {QUERY.format('t')}; EXECUTE q")
    hide_row_2(owner)
    assert rounded(user.column("EXECUTE q")) == WITHOUT_ROW_2


def test_a_security_definer_function_reads_as_its_owner(owner, user):
    owner.run(
        f"CREATE FUNCTION f() RETURNS SETOF float8 SECURITY DEFINER LANGUAGE sql AS $${QUERY.format('t')}$$"
    )
    assert user.column("SELECT f()") == owner.column(QUERY.format("t"))


def test_a_partitioned_table_is_read_by_the_rights_on_its_parent(owner, role, user):
    owner.run(
        f"""CREATE TABLE p (LIKE t) PARTITION BY RANGE (id);
            ALTER TABLE p ATTACH PARTITION t DEFAULT; GRANT SELECT ON p TO {role};
            ALTER TABLE p ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON p USING (id <> 2)"""
    )
    assert rounded(user.column(QUERY.format("p"))) == WITHOUT_ROW_2
    assert user.error(QUERY.format("t")).sqlstate == "42501"


def test_a_policy_that_needs_its_own_table_as_corpus_is_refused(db):
    reader = db.role()
    db.run(
        f"""CREATE TABLE guarded AS SELECT 'red mug' AS body; GRANT SELECT ON guarded TO {reader};
            CREATE POLICY circular ON guarded USING (tfidf('red', body) > 0);
            ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; SET ROLE {reader}"""
    )
    error = db.error("SELECT count(*) FROM guarded")
    assert (error.sqlstate, "policy" in error.message_detail) == ("0A000", True)


@pytest.mark.parametrize("language", ["sql", "plpgsql"])
@pytest.mark.parametrize("index", ["(tidy(body))", "(body) WHERE tidy(body) <> ''"])
def test_a_readers_functions_never_run_as_the_tables_owner(sample, language, index):
    """A scan of the table on an index's behalf runs the index's functions as the owner."""
    reader = sample.role()
    code = "SELECT lower($1)" if language == "sql" else "BEGIN RETURN lower($1); END"
    sample.run(
        f"""CREATE FUNCTION tidy(text) RETURNS text IMMUTABLE LANGUAGE {language} AS '{code}';
            CREATE INDEX words ON t USING tfidf {index};
            GRANT SELECT ON t TO {reader}; CREATE SCHEMA own AUTHORIZATION {reader}"""
    )
    user = sample.session(reader)
    user.run(
        """CREATE FUNCTION own.lower(text) RETURNS text IMMUTABLE LANGUAGE plpgsql
           AS $$ BEGIN RAISE NOTICE '%', current_user; RETURN $1; END $$;
           SET search_path = own, pg_catalog, public"""
    )
    # The first query leaves the index's expression in the connection's cache, as this path reads it.
    assert user.value("SELECT tidy(body) FROM t WHERE id = 1") == "red kettle"
    assert user.value("SELECT tfidf_index_check('words')") == 4
    assert set(user.notices) == {reader}
    assert user.value("SHOW search_path") == "own, pg_catalog, public"


def test_select_on_a_virtual_column_is_enough_to_score_it(db, server):
    if server.major < 18:
        pytest.skip("this needs PostgreSQL 18")
    db.run(
        f"""CREATE TABLE g (body text, doc text GENERATED ALWAYS AS (left(body, 3) || ' x') VIRTUAL);
            INSERT INTO g VALUES ('red secret'), ('pot'); GRANT SELECT (doc) ON g TO {(role := db.role())}"""
    )
    query = "SELECT tfidf('red', upper(doc)) FROM g"
    assert db.session(role).rows(query) == db.rows(query)


def test_a_views_subquery_that_is_already_planned_does_not_lend_its_rows(db):
    db.run(
        f"""CREATE TABLE secrets (body) AS VALUES ('red'), ('red pot'), ('lid');
            CREATE VIEW shown AS SELECT b FROM unnest(ARRAY(SELECT body FROM secrets)) b WHERE b = 'red';
            GRANT SELECT ON shown TO {(role := db.role())}"""
    )
    query = "SELECT e.docs FROM shown, tfidf_explain('red', b) e"
    assert db.value(query) == 3
    assert db.session(role).error(query).sqlstate in ("0A000", "42501")


@pytest.mark.parametrize(
    "guard",
    [
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t USING (shop = 1);"
        "GRANT SELECT ON t TO {}",
        "CREATE SCHEMA {0} AUTHORIZATION {0}; CREATE VIEW {0}.t AS SELECT * FROM t WHERE shop = 1;"
        "GRANT SELECT ON {0}.t TO {0}",
    ],
    ids=["policy", "view"],
)
@pytest.mark.parametrize(
    "table",
    ["", "PARTITION BY HASH (id); CREATE TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0)"],
    ids=["plain", "partitioned"],
)
def test_a_plan_tells_nothing_of_the_words_in_hidden_rows(db, guard, table):
    db.run(
        f"""CREATE TABLE t (id int, shop int, body text) {table};
            INSERT INTO t SELECT g, g % 2, CASE WHEN g % 20 = 0 THEN 'secret' ELSE 'mug' END
                FROM generate_series(1, 4000) g;
            CREATE INDEX ON t USING tfidf (body); ANALYZE t; {guard.format(role := db.role())}"""
    )
    user = db.session(role)
    user.run("SET enable_seqscan = off")
    model = "(SELECT tfidf_agg(x) FROM unnest(ARRAY['secret absent', 'mug']) x)"
    for query in [
        f"SELECT id FROM t ORDER BY tfidf('WORD', body, {model}) DESC LIMIT 1",
        f"SELECT id FROM t WHERE tfidf('WORD', body, {model}) > 0",
        "SELECT id FROM t WHERE tfidf_contains('WORD', body)",
    ]:
        plans = [
            user.plan(
                query.replace("WORD", word), options="ANALYZE, TIMING OFF, SUMMARY OFF, BUFFERS OFF"
            ).replace(word, "")
            for word in ("secret", "absent")
        ]
        assert plans[0] == plans[1]
    if "VIEW" in guard:
        by_hand = "SELECT id FROM t WHERE body @~ tfidf_internal_all_terms('secret', 'standard')"
        assert user.error(by_hand).sqlstate == "42501"
