"""Documents of several fields, and the plans by which searches of them reach the index."""

import pytest

from tests.sql.texts import documents

DOC = "tfidf_fields('title^3', title, 'body', body, 'tags^2', tags)"
REPEATED = "concat_ws(' . ', title, title, title, body, array_to_string(tags || tags, ' . '))"
MODEL = f"(SELECT tfidf_agg({DOC}, 'english') FROM p)"


@pytest.fixture
def shop(twins):
    twins.run(
        "CREATE TABLE p (id int PRIMARY KEY, title varchar(99), body text, tags text[], shop int, sold int)"
    )
    rows = """INSERT INTO p SELECT n, nullif(left(x, 20), ''), nullif(substr(x, 21), ''),
                  (string_to_array(x, ' '))[3:4], n %% 5, n %% 37
              FROM unnest(%s::text[]) WITH ORDINALITY u (x, k), LATERAL (SELECT k + %s AS n) n"""
    twins.run(rows, documents("english", 1500, longest=30), 0)
    twins.indexed.run(
        f"CREATE INDEX words ON p USING tfidf ({DOC}) INCLUDE (shop, sold) WITH (analyzer = english)"
    )
    twins.run("DELETE FROM p WHERE id % 31 = 0")
    twins.run("VACUUM ANALYZE p")
    twins.run(rows, documents("english", 40, seed=2), 1500)
    twins.run("DELETE FROM p WHERE id % 101 = 0")
    return twins


@pytest.mark.parametrize(
    "question",
    [
        "SELECT tfidf_model_send(tfidf_agg({0}, 'english')) FROM p",
        """SELECT tfidf_model_send(tfidf_agg({0}, '{{"preset": "english", "ngrams": 2}}')) FROM p""",
        "SELECT tfidf_doc_freq('light box', {0}), tfidf_doc_freq('light', {0}, 'english') FROM p",
        "SELECT id, tfidf('light box', {0}, 'english', 'bm25') FROM p ORDER BY 2 DESC, id LIMIT 9",
        "SELECT id FROM p WHERE tfidf_contains('light box', {0}, 'english') ORDER BY id",
        "SELECT id, tfidf_similarity('light box', {0}, 'english') FROM p ORDER BY 2 DESC, id LIMIT 9",
        "SELECT k.* FROM p, tfidf_keywords({0}, 'english') k WHERE id = 7",
        "SELECT k.* FROM p, tfidf_table({0}, 'english') k WHERE id = 7",
        "SELECT k.* FROM p, tfidf_explain('light', {0}) k WHERE id = 7",
        f"SELECT tfidf_vector({{0}}, {MODEL})::text FROM p WHERE id = 7",
        """SELECT tfidf_neighbors(id, {0}) OVER w, tfidf_duplicates({0}) OVER w
           FROM p WHERE id < 99 WINDOW w AS (ORDER BY id)""",
    ],
)
def test_a_weight_means_what_repeating_the_field_would(shop, question):
    assert shop.rows(question.format(DOC)) == shop.plain.rows(question.format(REPEATED))


def test_values_of_each_type(db):
    db.run("CREATE DOMAIN label AS varchar(9); CREATE DOMAIN labels AS label[]")
    doc = """tfidf_fields('a', 'One'::label, 'b'::varchar, '{two,NULL}'::labels, 'c', NULL, 'd', 'three',
                          'e', '{"key": ["four", 5, {"x": "six"}, null]}'::jsonb, 'f', '"seven"'::jsonb)"""
    assert db.value(f"SELECT tfidf_tokens({doc})") == ["one", "two", "three", "four", "six", "seven"]


@pytest.mark.parametrize(
    ("typed", "matches"),
    [
        ('"red mug"', True),
        ('"mug blue"', False),
        ('"mug blue"~99', False),
        ('"lid pot"', False),
        ("title:red", True),
        ("Title:blue", False),
        ('title:"red mug" body:(blue OR green)', True),
        ("body:re*", False),
        ("-title:blue", True),
        ("red:mug", True),
        ("colour:red", False),
    ],
)
def test_phrases_and_names_keep_to_their_fields(db, typed, matches):
    doc = "tfidf_fields('title^2', 'red mug', 'body', 'blue', 'tags', '{lid,pot}'::text[])"
    assert db.value(f"SELECT tfidf_contains(tfidf_search(%s), {doc})", typed) == matches


def test_two_words_in_two_fields_beat_one_in_both(db):
    ranked = db.column(
        """SELECT tfidf(tfidf_search('red kettle', 'english', match => 'any'),
                        tfidf_fields('title', a, 'body', b))
           FROM (VALUES ('red pot', 'red pot'), ('red pot', 'kettle pot'), ('kettle pot', 'kettle pot'),
                        ('mug pot', 'mug pot')) t (a, b)"""
    )
    assert ranked[1] > max(ranked[0], ranked[2]) > ranked[3] == 0


@pytest.mark.parametrize("mode", ["force_custom_plan", "force_generic_plan"])
@pytest.mark.parametrize(
    "source",
    [
        "p, tfidf_search($1, 'english', typos => true) q, LATERAL (SELECT {0} AS doc) fields",
        "p CROSS JOIN tfidf_search(analyzer => 'english', typed => $1) q, LATERAL (SELECT {0} AS doc) fields",
        "(SELECT *, {0} AS doc FROM p) p, (SELECT tfidf_search($1, 'english') AS q) s",
    ],
)
def test_a_search_in_from_reaches_the_index_under_any_plan(shop, mode, source):
    doc = DOC.replace("'body'", "'body'::varchar").replace(" title,", " title::text,")
    shop.run(
        f"""SET plan_cache_mode = {mode};
            PREPARE box (text) AS SELECT id, tfidf(q, doc), tfidf_headline(q, body)
            FROM {source.format(doc)}
            WHERE tfidf_contains(q, doc) AND shop = 3
            ORDER BY tfidf(q, doc) * ln(2 + sold) DESC, id LIMIT 9"""
    )
    plan = shop.indexed.plan("EXECUTE box ('light')")
    assert [part in plan for part in ("Ranked By", "Seq Scan", "Filter")] == [True, False, False], plan
    for typed in "light -box", '"light box" OR title:batt*', "ligth", "-light", "":
        assert bool(shop.rows(f"EXECUTE box ('{typed}')")) or typed in ("", "ligth")
    assert shop.rows("EXECUTE box (NULL)") == []


def test_a_search_that_an_outer_join_may_leave_null_is_not_taken_for_its_call(shop):
    shop.run(
        f"""SET plan_cache_mode = force_generic_plan;
            PREPARE some_rows (text) AS SELECT count(tfidf(q, {DOC})), count(tfidf_contains(q, body))
            FROM p LEFT JOIN tfidf_search($1, 'english') q ON id < 10"""
    )
    assert shop.rows("EXECUTE some_rows ('light')") == [(9, 9)]


@pytest.mark.parametrize(
    "searches",
    [
        "unnest('{light,\"box -light\",batt*}'::text[]) typed, tfidf_search(typed, 'english') q",
        """(SELECT typed, tfidf_search(typed, 'english') q
            FROM unnest('{light,batt*}'::text[]) typed OFFSET 0) s""",
    ],
)
def test_a_search_for_each_row_is_ranked_by_the_index(shop, searches):
    sql = f"""SELECT typed, hit.* FROM {searches}, LATERAL (SELECT id, tfidf(q, {DOC}) FROM p
                  WHERE tfidf_contains(q, {DOC}) ORDER BY 2 DESC, id LIMIT 3) hit"""
    assert shop.rows(sql)
    assert "Ranked By" in shop.indexed.plan(sql)
    assert shop.rows(
        f"SELECT typed, count(*) FROM {searches} JOIN p ON tfidf_contains(q, {DOC}) GROUP BY 1 ORDER BY 1"
    )


def test_a_tenant_sees_only_its_own_words(shop):
    role = shop.plain.role()
    shop.run(
        f"""INSERT INTO p VALUES (9000, 'secretive', 'lighg', NULL, 1, 0), (9001, 'secrets', 'x', NULL, 2, 0);
            GRANT USAGE ON SCHEMA plain, indexed TO {role}; GRANT SELECT ON p TO {role};
            ALTER TABLE p ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON p USING (shop = 2); SET ROLE {role}"""
    )
    assert shop.rows(f"SELECT * FROM tfidf_complete('secr', {MODEL})") == [("secrets", 3)]
    assert shop.column(f"SELECT tfidf_suggest('secretiv lighg', {MODEL})") == ["secrets light"]
    search = "tfidf_search('secret* OR ligth~', 'english')"
    ranked = f"SELECT id, tfidf({search}, {DOC}) FROM p ORDER BY 2 DESC, id LIMIT 5"
    assert shop.rows(ranked)[0][0] == 9001
    assert "Ranked By" in shop.indexed.plan(ranked)


def test_a_stored_column_whose_rows_have_different_fields(twins):
    twins.run(
        """CREATE TABLE s (id int, doc tfidf_doc);
           INSERT INTO s SELECT n, CASE n % 4 WHEN 0 THEN tfidf_fields('name', 'red', 'about', 'mug')
               WHEN 1 THEN tfidf_fields('name^5', 'mug', 'about', 'red')
               WHEN 2 THEN tfidf_fields('x', 'name red') END
           FROM generate_series(0, 399) n"""
    )
    twins.indexed.run("CREATE INDEX stored ON s USING tfidf (doc)")
    for typed, kinds in ("name:red", [0, 2]), ("-name:red", [1, 3]):
        where = f"tfidf_contains(tfidf_search('{typed}'), doc)"
        assert twins.column(f"SELECT DISTINCT id % 4 FROM s WHERE {where} ORDER BY 1") == kinds
    assert twins.indexed.value("SELECT tfidf_index_check('stored')") == 400
