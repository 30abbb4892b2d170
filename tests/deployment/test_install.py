"""A database's owner can install the extension, in any schema, and gains no rights by it."""

import json
import tomllib

import pytest

from scripts.server import REPOSITORY
from tests.database import RED, SAMPLE, rounded


@pytest.fixture
def owner(db, new_database):
    """An ordinary role, in a database of its own that lacks the extension."""
    role = db.role()
    return new_database(f"OWNER {role} TEMPLATE template0").session(role)


@pytest.mark.parametrize("schema", ["public", '"Odd Schema;"'])
def test_an_owner_installs_it_in_a_schema_that_need_not_be_on_the_path(owner, schema):
    owner.run(f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE EXTENSION tfidf SCHEMA {schema}; {SAMPLE}")
    owner.run("SET search_path = ''")
    for step in ["SELECT", "CREATE INDEX ON public.t USING tfidf (body); SET enable_seqscan = off"]:
        owner.run(step)
        assert rounded(owner.column(f"SELECT {schema}.tfidf('red', body) FROM public.t ORDER BY id")) == RED
        assert owner.value(f"SELECT id FROM public.t ORDER BY {schema}.tfidf('red', body) DESC LIMIT 1") == 2
        assert owner.value(f"SELECT id FROM public.t WHERE {schema}.tfidf_contains('pot', body)") == 4
        assert (
            owner.value(f"SELECT term FROM public.t, {schema}.tfidf_keywords(body, top => 1) WHERE id = 1")
            == "kettle"
        )


def test_it_can_be_dropped_and_made_again_elsewhere_in_one_session(owner):
    owner.run(SAMPLE)
    for schema in ["first", "second"]:
        owner.run(f"CREATE SCHEMA {schema}; CREATE EXTENSION tfidf SCHEMA {schema}")
        owner.run("CREATE INDEX ON t USING tfidf (body); SET enable_seqscan = off")
        assert owner.value(f"SELECT id FROM t ORDER BY {schema}.tfidf('red', body) DESC LIMIT 1") == 2
        owner.run(f"DROP EXTENSION tfidf CASCADE; DROP SCHEMA {schema}")
        assert owner.value("SELECT id FROM t WHERE id > 0 ORDER BY length(body) DESC LIMIT 1") == 3


def test_the_owners_functions_of_similar_names_are_never_taken_for_ours(db, owner):
    """The script runs as a superuser, in a schema that the owner has had time to fill."""
    names = db.column("SELECT DISTINCT proname FROM pg_proc WHERE proname LIKE '%tfidf%'")
    for name in names:
        for arguments in ["point", "varchar", "varchar, varchar", "varchar, varchar, varchar"]:
            owner.run(f"CREATE FUNCTION {name}({arguments}) RETURNS point RETURN point(0, 0)")
    owner.run(f"CREATE EXTENSION tfidf; {SAMPLE}")
    depends_on_the_owners = """SELECT pg_describe_object(classid, objid, 0) FROM pg_depend d JOIN pg_proc p
        ON d.refclassid = 'pg_proc'::regclass AND p.oid = d.refobjid AND p.prorettype = 'point'::regtype"""
    assert owner.column(depends_on_the_owners) == []
    assert rounded(owner.column("SELECT tfidf('red'::text, body) FROM t ORDER BY id")) == RED


def test_the_script_adopts_nothing_and_leaves_no_name_to_be_resolved_later(db):
    script = "".join(path.read_text() for path in REPOSITORY.glob("sql/*.sql")).upper()
    assert "OR REPLACE" not in script
    assert "IF NOT EXISTS" not in script
    resolved_at_each_call = """SELECT proname FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE proname LIKE '%tfidf%' AND lanname NOT IN ('c', 'internal') AND prosqlbody IS NULL"""
    assert db.column(resolved_at_each_call) == []


def test_the_version_is_the_same_everywhere(db):
    meta = json.loads((REPOSITORY / "META.json").read_text())
    crate = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]
    installed = db.value("SELECT extversion FROM pg_extension WHERE extname = 'tfidf'")
    assert {meta["version"], meta["provides"]["tfidf"]["version"], crate["version"]} == {installed}


def test_sql_cannot_call_the_functions_that_trust_their_caller_to_be_a_plan(db):
    functions = db.rows(
        """SELECT proname, pronargs FROM pg_proc
           WHERE proname LIKE 'tfidf%' AND 'internal'::regtype = ANY (proargtypes || prorettype)"""
    )
    assert len(functions) > 10
    for name, count in functions:
        assert db.error(f"SELECT {name}({', '.join(['NULL'] * count)})").sqlstate[:2] in ("0A", "42")
