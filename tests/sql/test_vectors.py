"""Feature vectors: their forms, their products and sums, classifiers, and pgvector."""

import io
import math
import random

import pytest
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from tests.database import rounded, wording
from tests.sql import texts


@pytest.fixture
def vectors(db):
    texts.load(db, "d", [*texts.documents("english", 40), None, ""])
    db.run(
        """CREATE TABLE m AS SELECT tfidf_agg(body) m FROM d;
           CREATE TABLE v AS SELECT id, body, tfidf_vector(body, m, 'sublinear') v FROM d, m"""
    )
    return db


def entries(db, key):
    return dict(db.rows("SELECT feature, weight FROM v, tfidf_entries(v) WHERE id = %s", key))


def test_features_trace_back_to_words(sample):
    vector = "(SELECT tfidf_vector('red red mug unseen', tfidf_agg(body), 'spark') FROM t)"
    idf = math.log(5 / 3)
    assert sample.value(f"SELECT {vector}::text") == f"{{5:{idf},7:{2 * idf}}}/8"
    words = f"""SELECT term, weight FROM tfidf_entries({vector})
                JOIN tfidf_terms((SELECT tfidf_agg(body) FROM t)) USING (feature) ORDER BY term"""
    assert sample.rows(words) == [("mug", idf), ("red", 2 * idf)]


def test_a_weight_is_the_score_of_its_term(vectors):
    pairs = vectors.rows(
        """SELECT weight, tfidf(term, body, m, 'sublinear')
           FROM v, m, tfidf_entries(v) e JOIN tfidf_terms(m) t USING (feature)"""
    )
    assert len(pairs) > 100
    assert all(weight == score for weight, score in pairs)


def test_every_form_holds_the_same_weights(vectors):
    size = vectors.value("SELECT count(*) FROM m, tfidf_terms(m)")
    for key, dense, line in vectors.rows("SELECT id, v::real[], tfidf_libsvm(v) FROM v"):
        sparse = entries(vectors, key)
        expected = [sparse.get(feature, 0) for feature in range(1, size + 1)]
        assert dense == pytest.approx(expected, rel=1e-6)
        matrix, _ = load_svmlight_file(io.BytesIO(f"0 {line}".encode()), n_features=size, zero_based=False)
        assert matrix.toarray()[0].tolist() == expected
    assert vectors.value("SELECT bool_and(v::text = v::text::tfidf_vector::text) FROM v")


def test_a_null_or_empty_document_has_the_zero_vector_whose_cosine_is_zero(vectors):
    rows = vectors.rows("SELECT left(v::text, 3), tfidf_cosine(v, v) FROM v WHERE id > 40")
    assert rows == [("{}/", 0), ("{}/", 0)]


def test_cosine_and_similarity_follow_the_definition(vectors):
    weights = {key: entries(vectors, key) for key in range(1, 13)}
    for left, right, cosine, by_model, by_column in vectors.rows(
        """SELECT a.id, b.id, tfidf_cosine(a.v, b.v), tfidf_similarity(a.body, b.body, m, 'sublinear'),
                  tfidf_similarity(a.body, b.body, weighting => 'sublinear')
           FROM v a, v b, m WHERE a.id < 13 AND b.id < 13"""
    ):
        dot = sum(weight * weights[right].get(feature, 0) for feature, weight in weights[left].items())
        assert [cosine, by_model] == pytest.approx([dot, dot], abs=1e-12)
        assert 0 <= cosine <= 1
        assert by_column == by_model


def test_cosine_holds_at_the_largest_and_smallest_weights(db):
    cosines = db.row(
        """SELECT tfidf_cosine('{1:3e69,2:4e69}/2', '{1:1e69}/2'),
                  tfidf_cosine('{1:3e-69,2:4e-69}/2', '{1:1e-69}/2')"""
    )
    assert rounded(cosines) == [0.6, 0.6]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("tfidf_cosine('{1:1}/23', '{1:1}/45')", "45"),
        ("'{1:1}/1000000000'::tfidf_vector::real[]", "too large"),
    ],
)
def test_sizes_that_do_not_fit_are_named(db, expression, cause):
    assert cause in wording(db.error(f"SELECT {expression}"))


def test_weights_may_be_negative(db):
    row = db.row(
        """SELECT tfidf_cosine(v, '{1:-3,2:4}/2'), tfidf_cosine(v, '{2:1}/2'), tfidf_dot(v, '{1:1,2:2}/2'),
                  v::text, '{1:-1e60}/1'::tfidf_vector::real[]
           FROM CAST('{2:-4,1:3}/2' AS tfidf_vector) v"""
    )
    assert row == (-1, -0.8, -5, "{1:3,2:-4}/2", [pytest.approx(-3.4028235e38)])


def test_vectors_go_together_only_if_their_terms_are_the_same(db):
    vector = "tfidf_vector('mug', (SELECT tfidf_agg(x) FROM unnest('{{{}}}'::text[]) x), 'sklearn')".format
    db.run(
        f"""CREATE TABLE v AS SELECT {vector("mug, red")} a, {vector("red mug, mug, mug")} same,
                {vector("mug, tea")} other, {vector("")} empty,
                tfidf_vector_from('{{1}}', '{{2}}', (SELECT tfidf_agg('mug tea'::text))) made"""
    )
    uses = [
        "SELECT tfidf_cosine(a, {}) FROM v, generate_series(1, 3)",
        "SELECT tfidf_dot({}, a) FROM v",
        "SELECT sum(x) FROM v, unnest(ARRAY[a::text::tfidf_vector, {}, a]) x",
        "SELECT tfidf_dot((SELECT avg(a) FROM v), {}) FROM v",
    ]
    for use in uses:
        for fitting in "same", "empty", "other::text::tfidf_vector":
            assert db.rows(use.format(fitting))[0][0] is not None
        for foreign in "other", "made":
            error = db.error(use.format(foreign))
            assert (error.sqlstate, error.message_primary) == ("22023", "vectors have different vocabularies")


@pytest.mark.parametrize("words", [40, 3000], ids=["in the row", "toasted"])
def test_a_classifier_trained_by_scikit_learn_gives_its_scores_in_sql(db, words):
    generator = random.Random(1)
    lengths = [400, 400, *(generator.randint(0, 30) for _ in range(200))]
    bodies = [" ".join(f"w{generator.randrange(words)}" for _ in range(length)) for length in lengths]
    matrix = TfidfVectorizer(sublinear_tf=True).fit_transform(bodies)
    fitted = LogisticRegression().fit(matrix, [key % 4 for key in range(len(bodies))])
    texts.load(db, "d", bodies)
    db.run(
        """CREATE TABLE m AS SELECT tfidf_agg(body) m FROM d;
           CREATE TABLE classes (class int, w tfidf_vector);
           CREATE TABLE v AS SELECT id, tfidf_vector(body, m, 'sublinear') v FROM d, m"""
    )
    backwards = list(range(matrix.shape[1], 0, -1))
    for number, weights in enumerate(fitted.coef_):
        made = "INSERT INTO classes SELECT %s, tfidf_vector_from(%s, %s, m) FROM m"
        db.run(made, number, backwards, weights[::-1].tolist())
    scores = db.column("SELECT tfidf_dot(v, w) FROM v, classes ORDER BY id, class")
    expected = fitted.decision_function(matrix) - fitted.intercept_
    assert scores == pytest.approx(expected.ravel().tolist(), abs=1e-12)
    in_memory = "WITH c AS MATERIALIZED (SELECT class, sum(w) w FROM classes GROUP BY class)"
    assert db.column(f"{in_memory} SELECT tfidf_dot(w, v) FROM v, c ORDER BY id, class") == scores


@pytest.mark.parametrize(
    ("features", "weights", "cause"),
    [
        ("{1,2}", "{1}", "2 features and 1 weights"),
        ("{0}", "{1}", "feature 0 is not from 1 to 8"),
        ("{9}", "{1}", "feature 9 is not from 1 to 8"),
        ("{4294967297}", "{1}", "feature 4294967297"),
        ("{2,1,2}", "{1,1,1}", "feature 2 is repeated"),
        ("{1,NULL}", "{1,1}", "features is NULL"),
        ("{1}", "{NULL}", "weights is NULL"),
        ("{1}", "{NaN}", "NaN"),
        ("{1}", "{-Infinity}", "inf"),
    ],
)
def test_lists_that_make_no_vector_are_refused(sample, features, weights, cause):
    error = sample.error("SELECT tfidf_vector_from(%s, %s, tfidf_agg(body)) FROM t", features, weights)
    assert error.sqlstate == "22023"
    assert cause in wording(error)


def test_sums_are_rounded_once_and_so_the_same_under_any_plan(db):
    generator = random.Random(1)
    # Each feature has its own spread of magnitudes, and some weights cancel.
    spreads = [0, 1, 5, 20, 60]
    rows = [
        [
            generator.choice([-1, 1]) * generator.uniform(1, 2) * 10.0 ** generator.randint(-n, n)
            for n in spreads
        ]
        for _ in range(600)
    ]
    rows += [[-weight if abs(weight) > 1e3 else 0.0 for weight in row] for row in rows]
    literals = ["{" + ",".join(f"{n}:{w!r}" for n, w in enumerate(row, 1)) + "}/6" for row in rows]
    db.run("CREATE TABLE v AS SELECT unnest(%s::text[])::tfidf_vector v", [*literals, None])
    sums = [math.fsum(column) for column in zip(*rows, strict=True)]

    def totals(aggregate):
        entries = f"tfidf_entries((SELECT {aggregate} FROM v))"
        return db.column(f"SELECT weight FROM {entries} ORDER BY feature")

    assert totals("sum(v)") == totals("sum(v ORDER BY v::text)") == sums
    assert totals("avg(v)") == [total / len(rows) for total in sums]
    both = "SELECT sum(v), avg(v) FROM v"
    serial = db.row(both)
    db.force_parallel()
    assert "Partial Aggregate" in db.plan(both)
    assert db.row(both) == serial


def test_sums_at_the_edges(db):
    total = "SELECT sum(v)::text FROM unnest(%s::text[]::tfidf_vector[]) v"
    assert db.value(total, []) is db.value(total, [None]) is None
    assert db.value(total, ["{1:1,2:2}/2", "{1:-1}/2", "{}/0"]) == "{2:2}/2"
    assert db.value(total, ["{1:1.5e-70}/1", "{1:-1e-70}/1"]) == "{}/1"
    assert db.value(total, ["{1:9007199254740992}/1", "{1:1}/1", "{1:1e-60}/1"]) == "{1:9007199254740994}/1"
    assert db.error(total, ["{1:1e70}/1"] * 2).sqlstate == "54000"
    assert "dimensions" in wording(db.error(total, ["{1:1}/1", "{1:1}/2"]))


@pytest.mark.parametrize("weighting", ["classic", "bm25", "sublinear"])
def test_the_table_of_a_document_explains_each_of_its_terms(vectors, weighting):
    rows = "SELECT id, t.* FROM d, {} WITH ORDINALITY t ORDER BY id, ordinality".format
    table = vectors.rows(rows("tfidf_table(body, 'english', %s)"), weighting)
    explained = vectors.rows(rows("tfidf_explain(body, body, 'english', %s)"), weighting)
    assert len(table) > 100
    assert [row[:-1] for row in table] == list(dict.fromkeys(row[:-1] for row in explained))
    from_terms = "tfidf_table(tfidf_tokens(body, 'english'), weighting => %s)"
    assert vectors.rows(rows(from_terms), weighting) == table
    vectors.run("CREATE INDEX ON d USING tfidf (body) WITH (analyzer = 'english')")
    assert vectors.rows(rows("tfidf_table(body, 'english', %s)"), weighting) == table


def test_pgvector_stores_and_ranks_our_vectors(vectors, server):
    if not server.has_extension("vector"):
        pytest.skip("this server has no pgvector")
    size = vectors.value("SELECT count(*) FROM m, tfidf_terms(m)")
    vectors.run(
        f"""CREATE EXTENSION vector; DELETE FROM v WHERE v::text LIKE '{{}}%';
            ALTER TABLE v ADD sparse sparsevec({size}), ADD dense vector({size});
            UPDATE v SET sparse = v::text::sparsevec, dense = v::real[]::vector;
            CREATE INDEX ON v USING hnsw (sparse sparsevec_cosine_ops)"""
    )
    for ours, *theirs in vectors.rows(
        """SELECT tfidf_cosine(a.v, b.v), 1 - (a.sparse <=> b.sparse), 1 - (a.dense <=> b.dense),
                  tfidf_cosine(a.v, b.sparse::text::tfidf_vector) FROM v a, v b"""
    ):
        assert theirs == pytest.approx([ours] * 3, abs=1e-6)
