"""Duplicates and neighbours, against scikit-learn's cosines and SciPy's components."""

import json
import random

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.database import wording
from tests.sql import texts

ANALYZERS = {"words": "standard", "characters": json.dumps({"preset": "standard", "char_ngrams": 3})}
# Closer than this, the oracle's last bits may order two cosines otherwise.
CLOSE = 1e-9


def titles(count):
    """Titles, of which many are an earlier one again, or with a word changed."""
    generator = random.Random(1)
    words = ["".join(generator.choices("abcdefghijkl", k=generator.randint(2, 7))) for _ in range(3000)]
    weights = np.cumsum([1 / (rank + 2) for rank in range(len(words))]).tolist()
    made = []
    for _ in range(count):
        title = generator.choices(words, cum_weights=weights, k=generator.randint(1, 9))
        if made and generator.random() < 0.4:
            title = generator.choice(made)[generator.randint(0, 1) :] + title[: generator.randint(0, 1)]
        made.append(title or words[:1])
    return [" ".join(title) for title in made]


def cosines(db, analyzer):
    terms = db.column("SELECT tfidf_tokens(body, %s) FROM d ORDER BY id", analyzer)
    matrix = TfidfVectorizer(analyzer=list, sublinear_tf=True).fit_transform(terms)
    return matrix @ matrix.T


@pytest.mark.parametrize("terms", ANALYZERS)
def test_groups_are_the_components_of_the_pairs_that_reach_the_threshold(db, terms):
    texts.load(db, "d", titles(2000))
    pairs = cosines(db, ANALYZERS[terms])
    for threshold in 0.6, 0.8, 0.95:
        count, labels = connected_components(pairs >= threshold)
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels), 1)}
        groups = "SELECT tfidf_duplicates(body, %s, threshold => %s) OVER (ORDER BY id) FROM d ORDER BY id"
        assert db.column(groups, ANALYZERS[terms], threshold) == [numbers[label] for label in labels]
        assert 50 < count < 1900


@pytest.mark.parametrize(("terms", "rows"), [("words", 6000), ("characters", 1500)])
def test_neighbours_have_the_highest_cosines(db, terms, rows):
    texts.load(db, "d", titles(rows))
    db.run("SET work_mem = '64kB'")  # The partition is read back from disk.
    pairs = cosines(db, ANALYZERS[terms])
    for top, threshold in (10, 0), (3, 0.7):
        neighbours = "SELECT tfidf_neighbors(id - 1, body, %s, top => %s, threshold => %s) OVER (ORDER BY id)"
        found = db.column(f"{neighbours} FROM d ORDER BY id", ANALYZERS[terms], top, threshold)
        for row in range(0, rows, 7):
            others = pairs[row].toarray()[0]
            others[row] = 0
            best = np.sort(others[(others > 0) & (others >= threshold)])[::-1][:top]
            assert len(set(found[row])) == len(best)
            assert np.allclose(others[found[row]], best, rtol=0, atol=CLOSE)


@pytest.mark.parametrize("weighting", ["sublinear", "classic", "bm25"])
def test_each_partition_is_a_corpus_and_ties_go_by_the_order_of_the_window(db, weighting):
    texts.load(db, "d", [*texts.documents("english", 150, longest=5), None])
    found = db.rows(
        """SELECT id, tfidf_neighbors(id, body, 'english', %s) OVER (PARTITION BY id %% 2 ORDER BY id DESC)
           FROM d ORDER BY id""",
        weighting,
    )
    assert found == db.rows(
        """WITH m AS MATERIALIZED (SELECT id %% 2 part, tfidf_agg(body, 'english') FROM d GROUP BY 1),
                v AS MATERIALIZED (SELECT id, part, tfidf_vector(body, tfidf_agg, %s) v
                                   FROM d JOIN m ON part = id %% 2)
           SELECT id, ARRAY(SELECT id FROM v b
                            WHERE b.part = a.part AND b.id <> a.id AND tfidf_cosine(a.v, b.v) > 0
                            ORDER BY tfidf_cosine(a.v, b.v) DESC, id DESC LIMIT 5)
           FROM v a ORDER BY id""",
        weighting,
    )


def test_equal_texts_share_a_group_even_without_terms_and_null_has_none(db):
    texts.load(db, "d", ["", None, "red mug", "!", "", "Mug, red", "tea", None])
    groups = "SELECT tfidf_duplicates(body, threshold => %s) OVER (ORDER BY id) FROM d"
    assert db.column(groups, 1) == [1, None, 2, 3, 1, 2, 4, None]
    assert db.column(groups, 0) == [1, None, 1, 1, 1, 1, 1, None]
    neighbours = "SELECT tfidf_neighbors(id, body, top => %s) OVER (ORDER BY id) FROM d"
    assert db.column(neighbours, 2**63 - 1) == [[], [], [6], [], [], [3], [], []]
    assert db.column(neighbours, 0) == [[]] * 8


@pytest.mark.parametrize(
    "key",
    [
        "id::smallint",
        "nullif(id, 2)",
        "md5(id::text)::uuid",
        "id * 1.5",
        "repeat(body, 900)",
        "body::name",
        "ROW(id, body)::t",
    ],
)
def test_an_id_may_have_any_type(sample, key):
    sample.run(f"CREATE TABLE k AS SELECT id, {key} AS key, body FROM t")
    found = sample.column("SELECT (tfidf_neighbors(key, body) OVER (ORDER BY id))::text FROM k")
    keys = "SELECT ARRAY(SELECT key FROM k WHERE id = ANY (%s) ORDER BY id)"
    assert found == [sample.value(f"{keys}::text", ids) for ids in [[2], [1, 3], [2], []]]


def test_a_window_that_is_read_again_starts_afresh(sample):
    first = """SELECT (SELECT tfidf_neighbors(id, body) OVER (ORDER BY id) FROM t WHERE id >= n LIMIT 1)
               FROM generate_series(1, 4) n"""
    assert sample.column(first) == [[2], [3], [], []]


def test_a_null_setting_means_the_declared_default(db):
    texts.load(db, "d", titles(500))
    for call, settings in ("tfidf_duplicates(body", 3), ("tfidf_neighbors(id, body", 4):
        left_out, nulls = (f"SELECT {call}{', NULL' * n}) OVER (ORDER BY id) FROM d" for n in (0, settings))
        assert db.column(left_out) == db.column(nulls)


def test_a_setting_may_differ_between_partitions(sample):
    groups = (
        "SELECT tfidf_duplicates(body, threshold => id / 3) OVER (PARTITION BY id / 3) FROM t ORDER BY id"
    )
    assert sorted(sample.column(groups)) == [1, 1, 1, 2]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("tfidf_duplicates(body, threshold => 90)", "threshold must be from 0 to 1, not 90"),
        ("tfidf_duplicates(body, threshold => 'NaN')", "threshold must be from 0 to 1"),
        ("tfidf_neighbors(id, body, threshold => -0.1)", "threshold must be from 0 to 1, not -0.1"),
        ("tfidf_neighbors(id, body, top => -1)", "top must be 0 or more"),
        ("tfidf_neighbors(id, body, top => id)", "top must be the same"),
        ("tfidf_duplicates(body, CASE id WHEN 4 THEN 'thai' END)", "analyzer must be the same"),
        ("tfidf_duplicates(body, 'bm25')", "That is a weighting"),
    ],
)
def test_bad_settings_are_named(sample, call, cause):
    error = sample.error(f"SELECT {call} OVER (ORDER BY id) FROM t")
    assert error.sqlstate == "22023"
    assert cause in wording(error)


def test_many_copies_and_texts_that_differ_by_a_word_of_their_own(db):
    """Comparing each pair of these would take minutes."""
    rows = """FROM (SELECT n, CASE WHEN n % 2 = 0 THEN 'Great, thanks!' ELSE 'order ' || n END AS body
                    FROM generate_series(1, 100000) n) d"""
    groups = f"SELECT tfidf_duplicates(body) OVER (ORDER BY n) {rows}"
    assert db.value(f"SELECT max(g) FROM ({groups}) r (g)") == 50001
    neighbours = f"SELECT tfidf_neighbors(n, body, top => 2) OVER (ORDER BY n) {rows} OFFSET 99998"
    assert db.column(neighbours) == [[1, 3], [2, 4]]


@pytest.mark.parametrize("call", ["tfidf_duplicates(body)", "tfidf_neighbors(id, body)"])
def test_every_stage_can_be_cancelled(db, call):
    texts.load(db, "d", titles(300))
    query = f"SELECT {call} OVER (ORDER BY id) FROM d"
    expected = db.rows(query)
    # Each stage looks for a cancel about once a row.
    for look in range(100, 1300, 200):
        with db.session() as session:
            session.run(f"SET test.pause = 'interrupt!{look}'")
            assert session.error(query).sqlstate == "57014"
            session.run("RESET test.pause")
            assert session.rows(query) == expected
