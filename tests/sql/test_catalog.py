"""What the extension declares about its objects."""

MEMBERS = """FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'tfidf'
             AND d.refclassid = 'pg_extension'::regclass AND d.deptype = 'e'"""
FUNCTIONS = f"SELECT p.oid::regprocedure::text {MEMBERS} JOIN pg_proc p ON p.oid = d.objid WHERE "

# These read a table when they are given no model.
READS_THE_CORPUS = """proname ~ '^tfidf(_explain|_keywords|_keyphrases|_similarity)?$'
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
    assert db.column(FUNCTIONS + "proname !~ '^_?tfidf'") == []
