"""Feature vectors: their forms, their cosines, and pgvector."""

import io
import math

import pytest
from sklearn.datasets import load_svmlight_file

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
    copied = vectors.connection.execute("SELECT v, v::text::tfidf_vector FROM v", binary=True).fetchall()
    assert all(vector == copy for vector, copy in copied)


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
