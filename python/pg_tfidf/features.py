"""Vectors from the server as a SciPy matrix, and a fitted linear classifier as rows for the server."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

if TYPE_CHECKING:
    import psycopg

__all__ = ["ClassRow", "classifier_rows", "read_matrix", "to_matrix"]

# The binary form of a tfidf_vector, in little-endian words of 4 bytes: its format, its dimensions, two for
# a sum, in format 2 two for the mark of its vocabulary, and then the entries. Features count from 1.
_WORD = np.dtype("<u4")
_UNMARKED, _MARKED = 1, 2
_HEADER_WORDS, _MARK_WORDS = 4, 2
_ENTRY = np.dtype([("feature", "<u4"), ("weight", "<f8")])

# The server refuses a weight that is nearer to 0 than this.
_LEAST_WEIGHT = 1e-70


def read_matrix(
    connection: "psycopg.Connection[Any]",
    query: Any,
    parameters: Sequence[Any] | Mapping[str, Any] | None = None,
) -> tuple[Any, ...]:
    """Runs a query whose first column is a `tfidf_vector`, on a connection of psycopg 3.

    Returns a `csr_matrix` with a row for each vector, and then a list for each further column.
    """
    import psycopg.rows

    with psycopg.Cursor(connection, row_factory=psycopg.rows.tuple_row) as cursor:
        rows = cursor.execute(query, parameters, binary=True).fetchall()
        columns = cursor.description or []
        width, first_type = len(columns), columns[0].type_code
        ((type_name,),) = cursor.execute("SELECT typname FROM pg_type WHERE oid = %s", [first_type])
    if type_name != "tfidf_vector":
        raise TypeError(f"the query's first column must be a tfidf_vector, not {type_name}")
    vectors, *others = ([row[n] for row in rows] for n in range(width))
    return to_matrix(vectors), *others


def to_matrix(vectors: Sequence[bytes | memoryview]) -> csr_matrix:
    """A row for each result of `tfidf_vector_send(vector)`, from any driver. Feature 1 is column 0."""
    try:
        joined = b"".join(vectors)
    except TypeError as error:
        raise TypeError(f"a vector is NULL, or is not from tfidf_vector_send: {error}") from None
    sizes = np.fromiter(map(len, vectors), np.int64, len(vectors))
    unreadable = ValueError("some bytes are not a tfidf_vector, or are in a format newer than this package")
    if (sizes % _WORD.itemsize).any() or (sizes < _HEADER_WORDS * _WORD.itemsize).any():
        raise unreadable
    words = np.frombuffer(joined, _WORD)
    starts = (sizes.cumsum() - sizes) // _WORD.itemsize
    marked = words[starts] == _MARKED
    header_sizes = (_HEADER_WORDS + _MARK_WORDS * marked) * _WORD.itemsize
    counts, left_over = np.divmod(sizes - header_sizes, _ENTRY.itemsize)
    if left_over.any() or (words[starts[~marked]] != _UNMARKED).any():
        raise unreadable

    headers = starts[:, None] + np.arange(_HEADER_WORDS)
    marks = starts[marked, None] + _HEADER_WORDS + np.arange(_MARK_WORDS)
    # A vector of an empty model has no dimensions, and goes with any.
    dimensions = np.setdiff1d(words[starts + 1], [0])
    if len(dimensions) > 1 or (words[marks] != words[marks[:1]]).any():
        raise ValueError("the vectors have different vocabularies: make them all from one model")

    entries = np.delete(words, np.append(headers, marks)).view(_ENTRY)
    parts = entries["weight"].astype(np.float64), entries["feature"] - 1, np.append(0, counts.cumsum())
    return csr_matrix(parts, shape=(len(vectors), int(dimensions.max(initial=0))))


class ClassRow(NamedTuple):
    """A class, the arguments of `tfidf_vector_from` for its weights, and what to add to the dot product."""

    label: Any
    features: list[int]
    weights: list[float]
    intercept: float


def classifier_rows(classifier: Any) -> list[ClassRow]:
    """A row for each class of a fitted linear classifier of scikit-learn's. The highest score predicts.

    Of two classes the first has no weights, so the second's score is `decision_function`'s.
    """
    if not (hasattr(classifier, "coef_") and hasattr(classifier, "classes_")):
        raise TypeError(f"{type(classifier).__name__} is not a fitted linear classifier, with a coef_")
    labels = np.asarray(classifier.classes_).tolist()
    if len(labels) > 2 and hasattr(classifier, "decision_function_shape"):
        raise TypeError("this classifier has weights for each pair of classes, not each class: use LinearSVC")
    weights = csr_matrix(classifier.coef_, dtype=np.float64, copy=True)
    weights.data[abs(weights.data) < _LEAST_WEIGHT] = 0
    weights.eliminate_zeros()
    intercepts = np.broadcast_to(classifier.intercept_, weights.shape[0]).tolist()
    rows = [ClassRow(labels.pop(0), [], [], 0.0)] if len(labels) == 2 and len(intercepts) == 1 else []
    for label, row, intercept in zip(labels, weights, intercepts, strict=True):
        rows.append(ClassRow(label, (row.indices + 1).tolist(), row.data.tolist(), intercept))
    return rows
