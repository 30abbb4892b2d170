"""A model, written out or implied, is read from the index, and has the bits that counting gives."""

import pytest

from tests.sql.texts import documents

ANALYZERS = ["standard", "english", '{"preset": "english", "ngrams": 2}', "thai"]
MODEL = "(SELECT tfidf_agg(body, {A}) FROM d)"
TEXT = "'The batteries were charging slowly, unheard of. แบตเตอรี่'"

# Each reads no row of `d` but by its key.
QUESTIONS = [
    "SELECT tfidf_model_send(tfidf_agg(body, {A})) FROM d",
    "SELECT tfidf_docs({M}), tfidf_df('charging', {M}), tfidf_idf('battery', {M}, 'bm25')",
    "SELECT tfidf_doc_freq('battery', body, {A}), tfidf_doc_freq('slow cable', body, {A}) FROM d",
    "SELECT tfidf_doc_freq('', body, {A}), tfidf_doc_freq(NULL, body, {A}) FROM d",
    "SELECT * FROM tfidf_terms({M}, top => 10)",
    "SELECT * FROM tfidf_keywords({T}, {M}, top => 20)",
    "SELECT * FROM tfidf_keywords({T}, {M}, 'sklearn')",
    "SELECT * FROM tfidf_keyphrases({T}, {M})",
    "SELECT * FROM tfidf_explain('battery unheard', {T}, {M}, 'sklearn')",
    "SELECT tfidf('battery', {T}, {M}), tfidf_vector({T}, {M}), tfidf_similarity('battery', {T}, {M})",
    "SELECT tfidf_model_send(tfidf_prune({M}, min_df => 3))",
    "SELECT * FROM tfidf_distinctive((SELECT tfidf_agg(body, {A}) FROM d WHERE id BETWEEN 5 AND 50), {M})",
    "SELECT k.* FROM d, tfidf_keywords(body, {A}) k WHERE id = 11",
    "SELECT k.* FROM d, tfidf_keyphrases(body, {A}) k WHERE id = 11",
    "SELECT tfidf('battery', body, {A}, 'sklearn'), tfidf_similarity({T}, body, {A}) FROM d WHERE id = 11",
]
CHANGES = [
    "INSERT INTO d (body) SELECT body || ' charges' FROM d WHERE id < 30 ORDER BY id",
    "DELETE FROM d WHERE id % 7 = 0",
    "BEGIN; UPDATE d SET body = 'charged' WHERE id % 3 = 0; ROLLBACK",
    "VACUUM d",
    "DELETE FROM d WHERE body IS NOT NULL",
]


def ask_all(twins, analyzer):
    quoted = twins.plain.value("SELECT quote_literal(%s::text)", analyzer)
    for question in QUESTIONS:
        sql = question.format(A=quoted, M=MODEL.format(A=quoted), T=TEXT)
        plan = twins.indexed.plan(sql)
        assert "Seq Scan" not in plan, plan
        assert plan.count("Aggregate") <= ("BETWEEN" in sql), plan
        twins.rows(sql)


def fill(twins):
    twins.load(*documents("english", 400), None, "", *documents("thai", 50))


@pytest.mark.parametrize("analyzer", ANALYZERS)
def test_every_function_gives_the_same_through_writes_and_vacuum(twins, analyzer):
    twins.run("ALTER TABLE d ADD PRIMARY KEY (id)")
    fill(twins)
    twins.index("d", analyzer)
    ask_all(twins, analyzer)
    for change in CHANGES:
        twins.run(change)
        ask_all(twins, analyzer)


def test_partitions_add_up(twins):
    twins.run(
        """DROP TABLE d; CREATE TABLE d (id serial PRIMARY KEY, body text) PARTITION BY RANGE (id);
           CREATE TABLE low PARTITION OF d FOR VALUES FROM (0) TO (40);
           CREATE TABLE nothing PARTITION OF d FOR VALUES FROM (-5) TO (0);
           CREATE TABLE high (body text, id int NOT NULL); ALTER TABLE d ATTACH PARTITION high DEFAULT"""
    )
    twins.index("d", "english")
    fill(twins)
    for change in CHANGES[:3]:
        twins.run(change)
        ask_all(twins, "english")


@pytest.mark.parametrize("is_parallel", [False, True])
def test_keywords_of_every_row_go_on_from_the_whole_model(twins, is_parallel):
    twins.load(*(f"{text} word{number}s" for number, text in enumerate(documents("english", 1500))))
    twins.index("d", "english")
    if is_parallel:
        twins.indexed.run("RESET enable_seqscan")
        twins.indexed.force_parallel()
    for model in "'english'", MODEL.format(A="'english'"):
        twins.rows(f"SELECT id, k.* FROM d, tfidf_keywords(body, {model}, 'sklearn') k ORDER BY 1, 2")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT tfidf_agg(body) FROM t WHERE id > 1",
        "SELECT tfidf_agg(body) FROM t WHERE now() IS NULL",
        "SELECT tfidf_agg(body) FILTER (WHERE id > 1) FROM t",
        "SELECT tfidf_agg(DISTINCT body) FROM t",
        "SELECT tfidf_agg(body) FROM t TABLESAMPLE BERNOULLI (0)",
        "SELECT tfidf_agg(body), count(*) FROM t",
        "SELECT tfidf_agg(body) FROM t HAVING false",
        "SELECT tfidf_agg(body) FROM t GROUP BY GROUPING SETS ((), ())",
        "SELECT tfidf_agg(a.body) FROM t a, t b",
        "SELECT tfidf_agg(body) FROM (SELECT * FROM t ORDER BY id LIMIT 2) few",
        "SELECT tfidf_agg(upper(body) || id) FROM t",
        "SELECT tfidf_agg(body, 'english') FROM t",
        "SELECT tfidf_agg(body, (SELECT 'english')) FROM t",
        "SELECT tfidf_agg(body), generate_series(1, 2) FROM t",
        "SELECT tfidf_doc_freq(body, body) FROM t",
        "SELECT tfidf_doc_freq('red', body, (SELECT 'whitespace')) FROM t",
        "SELECT tfidf_doc_freq('red', body) FROM t ORDER BY 1",
        "SELECT DISTINCT tfidf_doc_freq('red', body) FROM t",
        "SELECT tfidf_doc_freq('red', body), rank() OVER () FROM t",
        "SELECT tfidf_doc_freq('red', body) FROM t UNION SELECT 7 ORDER BY 1",
        "SELECT tfidf_doc_freq('red', body) + 1 FROM t INTERSECT SELECT 3",
        "SELECT 1 FROM (SELECT tfidf_agg(body) FROM t) unused",
        "SELECT (SELECT tfidf_doc_freq(w, body) FROM t) FROM unnest('{red,mug,red mug}'::text[]) w",
        "SELECT tfidf_df('red', (SELECT tfidf_agg(body, a) FROM t)) FROM unnest('{standard,thai}'::text[]) a",
        "SELECT tfidf_docs((SELECT tfidf_agg(body) FROM t LIMIT 0))",
        "SELECT tfidf_docs((SELECT tfidf_agg(o.body))) FROM t o",
    ],
)
def test_an_aggregate_of_any_other_shape_is_still_right(twins, sql):
    twins.run("INSERT INTO t VALUES (5, 'red kettle'); SET enable_hashagg = off")
    twins.rows(sql)


def test_a_written_model_is_exact_under_exact_off(twins):
    twins.indexed.run("ALTER INDEX t_body_idx SET (exact = off)")
    twins.run("DELETE FROM t WHERE id = 1")
    twins.indexed.rows("SELECT tfidf('red', body) FROM t")
    twins.rows("SELECT tfidf_agg(body), tfidf_doc_freq('red', body) FROM t")
    twins.rows("SELECT k.* FROM t, tfidf_keywords(body) k WHERE id = 2")


def test_the_table_is_read_with_its_privileges_and_policies(sample):
    role = sample.role()
    sample.run("CREATE INDEX ON t USING tfidf (body)")
    user, docs = sample.session(role), "SELECT tfidf_docs((SELECT tfidf_agg(body) FROM t))"
    assert user.error(docs).sqlstate == "42501"
    sample.run(f"GRANT SELECT (id) ON t TO {role}")
    assert user.error(docs).sqlstate == "42501"
    sample.run(f"GRANT SELECT (body) ON t TO {role}")
    user.run(f"PREPARE docs AS {docs}")
    assert user.value("EXECUTE docs") == 4
    sample.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id < 3)")
    assert user.value("EXECUTE docs") == 2
    assert user.error("SELECT tfidf_internal_deferrable(tfidf_agg(body), NULL) FROM t").sqlstate != "00000"


def test_a_materialized_view_with_no_data_is_an_error(sample):
    sample.run("CREATE MATERIALIZED VIEW m AS TABLE t WITH NO DATA; CREATE INDEX ON m USING tfidf (body)")
    assert sample.error("SELECT tfidf_agg(body) FROM m").sqlstate == "55000"


def test_a_worker_is_never_left_to_read_a_temporary_table(sample):
    sample.run("CREATE TEMP TABLE mine AS TABLE t; CREATE INDEX ON mine USING tfidf (body)")
    scores = "SELECT tfidf('red', body, (SELECT tfidf_agg(body) FROM {})) FROM t ORDER BY id"
    sample.force_parallel()
    assert sample.rows(scores.format("mine")) == sample.rows(scores.format("t"))


def test_statistics_follow_each_row_that_an_outer_command_writes(twins):
    twins.run(
        """CREATE TABLE seen (id serial, score float8, docs bigint);
           CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               INSERT INTO seen (score, docs)
               SELECT max(tfidf('red', body)), tfidf_docs((SELECT tfidf_agg(body) FROM t)) FROM t;
               RETURN NEW; END $$;
           CREATE FUNCTION best() RETURNS float8 VOLATILE LANGUAGE sql
               AS $$SELECT max(tfidf('red', body)) FROM t$$;
           CREATE TRIGGER look BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION look()"""
    )
    twins.run("BEGIN")
    scores = twins.column("INSERT INTO t SELECT g, 'pot' FROM generate_series(5, 9) g RETURNING best()")
    assert len(set(scores)) == 5
    twins.scores("tfidf('red', body)", "t")
    twins.run("UPDATE t SET body = NULL WHERE id > 4")
    assert twins.column("SELECT docs FROM seen ORDER BY id") == [9, 8, 7, 6, 5]
    twins.rows("TABLE seen ORDER BY id")
    twins.run("CREATE TRIGGER quiet BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION look()")
    twins.run("INSERT INTO t VALUES (10, 'red')")
    twins.scores("tfidf('red', body)", "t")


@pytest.mark.parametrize(
    ("word", "df"), [("government", 3), ("Government", 3), ("governmental", 1), ("govern", 3), ("the", 0)]
)
def test_a_word_that_is_also_a_stem_counts_as_the_word(twins, word, df):
    twins.load("the government", "governments", "governing", "governmental")
    twins.index("d", "english")
    assert twins.column("SELECT tfidf_df(%s, (SELECT tfidf_agg(body, 'english') FROM d))", word) == [df]


@pytest.mark.parametrize("language", ["english", "thai", "vietnamese"])
def test_each_label_finds_its_own_term(twins, language):
    twins.load(*documents(language, 200), "government governmental governing")
    model = "SELECT tfidf_agg(body, tfidf_analyzer(%s, ngrams => 2)) m FROM d"
    lost = f"SELECT label FROM ({model}) m, tfidf_terms(m) WHERE tfidf_df(label, m) <> doc_freq"
    assert twins.column(lost, language) == []
