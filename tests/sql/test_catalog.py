"""What the extension declares about its objects."""

import re

from scripts.server import REPOSITORY

MEMBERS = """FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'tfidf'
             AND d.refclassid = 'pg_extension'::regclass AND d.deptype = 'e'"""
FUNCTIONS = f"SELECT p.oid::regprocedure::text {MEMBERS} JOIN pg_proc p ON p.oid = d.objid WHERE "

# These read a table when they are given no model.
READS_THE_CORPUS = """proname ~ '^tfidf(_explain|_keywords|_keyphrases|_similarity|_table)?$'
                      AND NOT 'tfidf_model'::regtype = ANY (proargtypes)"""
# Those that people call, apart from the two that inspect an index.
PUBLIC = """NOT '{internal,cstring,regclass}'::regtype[]::oid[] && (proargtypes::oid[] || prorettype)
            AND coalesce(obj_description(p.oid, 'pg_proc'), '') NOT ILIKE 'internal%'"""


def test_every_function_and_type_has_a_comment(db):
    assert len(db.column(FUNCTIONS + "true")) > 20
    assert db.column(FUNCTIONS + "obj_description(p.oid, 'pg_proc') IS NULL") == []
    types = f"SELECT typname {MEMBERS} JOIN pg_type t ON t.oid = d.objid AND typelem = 0"
    assert db.column(f"{types} WHERE obj_description(t.oid, 'pg_type') IS NULL") == []


def test_a_function_is_stable_if_it_reads_the_corpus_and_otherwise_immutable(db):
    assert db.column(FUNCTIONS + f"{READS_THE_CORPUS} AND (provolatile <> 's' OR prosupport = 0)") == []
    assert db.column(FUNCTIONS + f"{PUBLIC} AND NOT ({READS_THE_CORPUS}) AND provolatile <> 'i'") == []


def test_every_function_that_people_call_is_parallel_safe(db):
    assert db.column(FUNCTIONS + f"{PUBLIC} AND proparallel <> 's'") == []


def test_every_aggregate_can_combine_partial_states(db):
    serial = (
        "aggcombinefn = 0 OR aggtranstype = 'internal'::regtype AND (aggserialfn = 0 OR aggtransspace = 0)"
    )
    assert db.column(FUNCTIONS + f"p.oid IN (SELECT aggfnoid FROM pg_aggregate WHERE {serial})") == []


def test_a_function_that_analyses_a_document_costs_more_than_an_operator(db):
    assert db.column(FUNCTIONS + "'doc' = ANY (proargnames) AND prokind = 'f' AND procost < 10") == []


def test_no_function_runs_with_more_rights_than_its_caller(db):
    assert db.column(FUNCTIONS + "(prosecdef OR proleakproof)") == []


def test_every_name_has_our_prefix(db):
    assert db.column(FUNCTIONS + "proname !~ '^_?tfidf' AND proname NOT IN ('sum', 'avg')") == []


# The Rust type of a wrapper's parameter, and the SQL types that it may stand for.
PARAMETER_TYPES = {
    "Jsonb": {"jsonb"},
    "Text": {"text"},
    "DocText": {"text", "tfidf_doc"},
    "StoredSearch": {"tfidf_query"},
    "Variadic": {'"any"'},
    "TextArray": {"text[]"},
    "RelationArray": {"regclass[]"},
    "Bytea": {"bytea"},
    "StoredModel": {"tfidf_model"},
    "StoredVector": {"tfidf_vector"},
    "Stored": {"tfidf_model", "tfidf_vector", "tfidf_doc", "tfidf_query"},
    "Input": {"cstring"},
    "Passed": {"anyelement", "tfidf_model", "tfidf_query"},
    "Option<bool>": {"boolean"},
    "Option<i32>": {"integer"},
    "Option<i64>": {"bigint"},
    "Option<f64>": {"double precision"},
    "Option<Tid>": {"tid"},
    "Compared": {'"any"'},
    "Option<Oid>": {"oid", "regclass"},
    "BigintArray": {"bigint[]"},
    "FloatArray": {"double precision[]"},
    "Column<String>": {"text", "tfidf_doc"},
    "Column<i64>": {"bigint"},
    "Column<f64>": {"double precision"},
    "Column<Element>": {"anyelement"},
}
INTERNAL_TYPES = r"Seal|Message|Root|Operands|SupportRequest|Option<ContextLine>|(State|Lent)<\w+>"


def test_each_wrapper_has_the_parameters_that_its_functions_declare(db):
    source = "".join(path.read_text() for path in (REPOSITORY / "src/pg").rglob("*.rs"))
    wrappers = {
        name: [
            found
            for found in re.findall(r"(\w+): ([\w<>&]+)", parameters)
            if found[1] not in ("&Call", "Rows", "Window")
        ]
        for name, parameters in re.findall(r"fn (tfidf\w*)\((.*?)\) ->", source, re.DOTALL)
        if name != "tfidf_build_worker"  # A parallel worker's entry, which SQL does not call.
    }
    declared = db.rows(
        f"""SELECT prosrc, coalesce(proargnames, '{{}}'), proargtypes::regtype[]::text[] {MEMBERS}
            JOIN pg_proc p ON p.oid = d.objid WHERE prokind <> 'a'"""
    )
    assert {symbol for symbol, _, _ in declared} == wrappers.keys()
    for symbol, names, types in declared:
        assert len(types) <= len(wrappers[symbol]) or symbol == "tfidf_internal_no_corpus", symbol
        for (name, rust_type), sql_type, sql_name in zip(
            wrappers[symbol], types, names + [""] * 9, strict=False
        ):
            allowed = {"internal"} if re.fullmatch(INTERNAL_TYPES, rust_type) else PARAMETER_TYPES[rust_type]
            assert sql_type in allowed, (symbol, name)
            assert sql_name in ("", name.lstrip("_")), (symbol, name)


def test_a_null_setting_means_the_declared_default(db):
    db.run(
        """CREATE TABLE d AS SELECT g,
                   replace(string_agg('w' || (g * g + n) % 131, ' '), '4 ', '4 < ') AS body
               FROM generate_series(1, 60) g, generate_series(1, 90) n GROUP BY g;
           CREATE TABLE m AS SELECT tfidf_agg(body, tfidf_analyzer(ngrams => 2)) AS model,
               tfidf_agg(body, tfidf_analyzer(ngrams => 2)) FILTER (WHERE g < 9) AS few FROM d"""
    )
    calls = {
        "tfidf_keywords(body, model": 2,
        "tfidf_keyphrases(body, model": 1,
        "tfidf_phrases(model": 2,
        "tfidf_distinctive(few, model": 2,
        "tfidf_headline('w4', body": 5,
    }
    for call, settings in calls.items():
        left_out, nulls = (
            f"SELECT r::text FROM d, m, {call}{', NULL' * n}) r WHERE g = 1" for n in (0, settings)
        )
        assert db.column(left_out) == db.column(nulls) != [], call
