"""Matrices and classifiers, against scikit-learn."""

import numpy as np
import psycopg.rows
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC, LinearSVC

from pg_tfidf.features import classifier_rows, read_matrix, to_matrix

TEXTS = ["red kettle", "red red mug", "", "blue mug lid tray", "green pot", "green kettle lid"]
VECTOR = "tfidf_vector(body, (SELECT model FROM fitted), 'sklearn')"


@pytest.fixture
def db(db):
    db.run("CREATE TABLE t AS SELECT * FROM unnest(%s::text[]) WITH ORDINALITY u (body, id)", TEXTS)
    db.run("CREATE TABLE fitted AS SELECT tfidf_agg(body, 'sklearn_tokens') AS model FROM t")
    return db


def test_the_matrix_is_scikit_learn_s(db):
    db.connection.row_factory = psycopg.rows.dict_row
    matrix, ids, texts = read_matrix(db.connection, f"SELECT {VECTOR}, id, body FROM t ORDER BY id")
    assert (ids, texts) == ([1, 2, 3, 4, 5, 6], TEXTS)
    assert matrix.indices.dtype == matrix.indptr.dtype == np.int32
    np.testing.assert_allclose(matrix.toarray(), TfidfVectorizer().fit_transform(TEXTS).toarray(), atol=1e-15)
    empty, ids = read_matrix(db.connection, f"SELECT {VECTOR}, id FROM t WHERE id > %s", [6])
    assert (empty.shape, ids) == ((0, 0), [])


def test_vectors_with_and_without_a_mark_mix(db):
    marked, unmarked = db.row(f"""SELECT tfidf_vector_send(v), tfidf_vector_send(v::text::tfidf_vector)
                                  FROM t, {VECTOR} v WHERE id = 2""")
    assert len(marked) > len(unmarked)
    first, *others = to_matrix([marked, unmarked, memoryview(marked)]).toarray().tolist()
    assert any(first)
    assert others == [first, first]


def test_what_is_not_one_model_s_vectors_is_refused(db):
    own_models = "SELECT tfidf_vector(min(body), tfidf_agg(body)) FROM t WHERE id = ANY (%s) GROUP BY id"
    for same_size_or_not in [1, 5], [1, 4]:
        with pytest.raises(ValueError, match="different vocabularies"):
            read_matrix(db.connection, own_models, [same_size_or_not])
    with pytest.raises(TypeError, match="must be a tfidf_vector, not text"):
        read_matrix(db.connection, "SELECT body FROM t")
    with pytest.raises(TypeError, match="NULL"):
        read_matrix(db.connection, "SELECT NULL::tfidf_vector")
    good = db.value(f"SELECT tfidf_vector_send({VECTOR}) FROM t WHERE id = 1")
    for bad in b"", good[:-1], good[:-4], good[:16], b"\3" + good[1:]:
        with pytest.raises(ValueError, match="not a tfidf_vector"):
            to_matrix([good, bad])


@pytest.mark.parametrize("labels", ["aabbab", "abcabc"])
def test_a_classifier_scores_in_sql_as_in_python(db, labels):
    (matrix,), labels = read_matrix(db.connection, f"SELECT {VECTOR} FROM t ORDER BY id"), list(labels)
    fitted = [each.fit(matrix, labels) for each in (LinearSVC(fit_intercept=False), RidgeClassifier())]
    for classifier in [*fitted, LogisticRegression().fit(matrix, labels).sparsify()]:
        rows = classifier_rows(classifier)
        query = f"""SELECT tfidf_dot({VECTOR}, tfidf_vector_from(%s, %s, model)) + %s
                    FROM t, fitted ORDER BY id"""
        scores = np.array([db.column(query, *row[1:]) for row in rows]).T
        expected = classifier.decision_function(matrix)
        np.testing.assert_allclose(scores if len(rows) > 2 else scores[:, 1], expected, atol=1e-12)
        assert [rows[best].label for best in scores.argmax(axis=1)] == classifier.predict(matrix).tolist()


def test_other_classifiers_are_refused():
    with pytest.raises(TypeError, match="not a fitted linear classifier"):
        classifier_rows(LinearSVC())
    with pytest.raises(TypeError, match="each pair of classes"):
        classifier_rows(SVC(kernel="linear").fit(np.eye(3), [1, 2, 3]))
