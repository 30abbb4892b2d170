"""The numbers: worked examples, each weighting's formula, and the edges where other tools go wrong."""

import math
from collections import Counter

import pytest

from tests.database import RED, rounded, wording
from tests.sql import texts

PRESETS = ["classic", "bm25", "sublinear", "sklearn", "gensim", "spark"]


def test_worked_example_of_a_hundred_documents(twins):
    def document(length, high, screw, blade):
        words = ["High"] * high + ["Screw"] * screw + ["Blade"] * blade
        return " ".join(words + ["filler"] * (length - len(words)))

    others = [document(9, n < 78, n < 8, n < 10) for n in range(98)]
    twins.load(document(70, 15, 4, 1), document(80, 5, 1, 5), *others)
    for term, docs, idf, scores in [
        ("High", 80, 0.223, [0.048, 0.014]),
        ("Screw", 10, 2.303, [0.132, 0.029]),
        ("Blade", 12, 2.120, [0.030, 0.133]),
    ]:
        assert twins.column(f"SELECT tfidf_doc_freq('{term}', body) FROM d") == [docs]
        assert round(twins.plain.value(f"SELECT tfidf_idf('{term}', tfidf_agg(body)) FROM d"), 3) == idf
        assert [round(score, 3) for score in twins.scores(f"tfidf('{term}', body)")[:2]] == scores


@pytest.mark.parametrize(
    ("kind", "first", "second"), [("text[]", "{Tôi,tên,A}", "{Tôi,là,B}"), ("text", "Tôi tên A", "Tôi là B")]
)
def test_worked_example_of_two_sentences(db, kind, first, second):
    db.run(f"CREATE TABLE d (body {kind}); INSERT INTO d VALUES ('{first}'), ('{second}')")
    assert db.rows("SELECT tf, idf, score FROM d, tfidf_explain('Tôi', body)") == [(1 / 3, 0, 0)] * 2
    assert rounded(db.column("SELECT tfidf('tên', body) FROM d")) == rounded([math.log(2) / 3, 0])


def naive_scores(query, corpus, weighting):
    docs = len(corpus)
    mean = sum(map(len, corpus)) / docs
    frequency = Counter(term for terms in corpus for term in set(terms))

    def weight(term, terms):
        count, length, df = terms.count(term), len(terms), frequency[term]
        if count == 0:
            return 0
        smooth = math.log((1 + docs) / (1 + df))
        saturated = count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length / mean))
        return {
            "classic": count / length * math.log(docs / df),
            "bm25": saturated * math.log(1 + (docs - df + 0.5) / (df + 0.5)),
            "sublinear": (1 + math.log(count)) * (smooth + 1),
            "sklearn": count * (smooth + 1),
            "gensim": count * math.log2(docs / df),
            "spark": count * smooth,
        }[weighting]

    def score(terms):
        normed = weighting in ("sublinear", "sklearn", "gensim")
        norm = math.hypot(*(weight(term, terms) for term in set(terms))) if normed else 1
        return sum(weight(term, terms) for term in query) / norm if norm else 0

    return [score(terms) for terms in corpus]


@pytest.mark.parametrize("weighting", PRESETS)
def test_each_weighting_follows_its_formula_and_is_explained(twins, weighting):
    twins.load(*texts.documents("english", 60))
    corpus = twins.column("SELECT tfidf_tokens(body) FROM d ORDER BY id")
    for query in ["battery", "cable the price", "screen slow screen absent"]:
        arguments = f"'{query}', body, weighting => '{weighting}'"
        twins.scores(f"tfidf({arguments})")
        scores = twins.column(f"SELECT tfidf({arguments}) FROM d ORDER BY id")
        assert scores == pytest.approx(naive_scores(query.split(), corpus, weighting), rel=1e-12)
        parts = f"SELECT (SELECT coalesce(sum(score), 0) FROM tfidf_explain({arguments})) FROM d ORDER BY id"
        assert twins.column(parts) == pytest.approx(scores, rel=1e-12)


def test_explain_shows_each_figure_best_first(twins):
    rows = twins.rows("SELECT e.* FROM t, tfidf_explain('mug red', body) e WHERE id = 2")
    assert [(term, *rounded(figures)) for term, *figures in rows] == [
        ("red", 2, 3, 0.666667, 2, 4, 0.693147, 0.462098),
        ("mug", 1, 3, 0.333333, 2, 4, 0.693147, 0.231049),
    ]


def test_a_word_in_every_document_scores_zero_and_is_still_found(twins):
    twins.load("tea hot", "tea cold", "tea")
    for weighting, scores in {
        "classic": [0, 0, 0],
        "gensim": [0, 0, 0],
        "sklearn": [0.508542, 0.508542, 1],
        "bm25": [0.123432, 0.123432, 0.159657],
    }.items():
        assert twins.scores(f"tfidf('tea', body, weighting => '{weighting}')") == scores
    assert twins.column("SELECT id FROM d WHERE tfidf_contains('tea', body) ORDER BY id") == [1, 2, 3]


def test_idf_is_never_negative(twins):
    twins.load("tea hot", "tea cold", "tea")
    (figures,) = twins.rows(
        """SELECT tfidf_docs(m), tfidf_df('tea', m), tfidf_idf('tea', m),
                  tfidf_idf('tea', m, tfidf_weighting('classic', epsilon => 0.5))
           FROM (SELECT tfidf_agg(body) m FROM d) s"""
    )
    assert rounded(figures) == [3, 3, 0, 0.182322]


def test_empty_documents_count_and_null_ones_do_not(twins):
    twins.load("red kettle", "", None, " ?! ", "blue mug")
    assert twins.column("SELECT tfidf_docs(tfidf_agg(body)) FROM d") == [4]
    assert twins.scores("tfidf('red', body)") == [0.693147, 0, 0, 0, 0]
    assert twins.scores("tfidf('red', body, weighting => 'bm25')") == [0.854432, 0, 0, 0, 0]
    assert twins.column("SELECT id FROM d WHERE NOT tfidf_contains('red', body) ORDER BY id") == [2, 3, 4, 5]
    assert twins.rows("SELECT e.* FROM d, tfidf_explain('red', body) e WHERE id = 3") == []


@pytest.mark.parametrize("weighting", PRESETS)
def test_degenerate_models_give_finite_scores(db, weighting):
    score = "SELECT tfidf('red', 'red', (SELECT tfidf_agg(x) FROM unnest(%s::text[]) x), %s)"
    assert 0 <= db.value(score, ["", " ?! "], weighting) < math.inf
    assert db.value(score, [], weighting) == 0
    assert db.value(score, [None], weighting) == 0


def test_a_query_without_terms_matches_nothing_and_loses_no_row(twins):
    twins.index("t", "english")
    for call, score in [
        ("tfidf('', body)", 0),
        ("tfidf('the', body, analyzer => 'english')", 0),
        ("tfidf(NULL::text, body)", None),
    ]:
        assert twins.column(f"SELECT {call} FROM t") == [score] * 4
        assert twins.column(f"SELECT {call} FROM t ORDER BY 1 DESC LIMIT 3") == [score] * 3
    assert twins.rows("SELECT id FROM t WHERE tfidf_contains('the', body, 'english')") == []


def test_null_in_gives_null_out(sample):
    assert (
        sample.row(
            """SELECT tfidf('red', body, NULL::tfidf_model), tfidf_contains(NULL, body), tfidf_tokens(NULL),
                  tfidf_docs(NULL), tfidf_vector(body, NULL), tfidf_cosine(NULL, NULL) FROM t WHERE id = 1"""
        )
        == (None,) * 6
    )


def test_contains_needs_every_term(twins):
    assert twins.column("SELECT id FROM t WHERE tfidf_contains('MUG, red', body)") == [2]
    assert twins.column("SELECT tfidf_doc_freq('MUG, red', body) FROM t") == [1]


def test_a_new_word_counts_as_rare_unless_the_vocabulary_is_closed(sample):
    scores = sample.row(
        """SELECT tfidf('new', 'new red', m), tfidf_df('new', m), tfidf('new', 'new red', m, 'sklearn'),
                  tfidf('red', 'red kettle', p), tfidf('red', 'red kettle', p, 'sklearn'),
                  tfidf('kettle', 'red kettle', p)
           FROM (SELECT tfidf_agg(body) m FROM t) s, tfidf_prune(m, min_df => 2) p"""
    )
    assert rounded(scores) == [0.693147, 0, 0, 0.346574, 1, 0]


def test_arrays_are_terms_as_written(db):
    db.run("""CREATE TABLE d (body text[]); INSERT INTO d VALUES ('{"New York",Red}'), ('{red}'), (NULL)""")
    scores = db.rows("SELECT tfidf('New York', body), tfidf('red', body), tfidf('York', body) FROM d")
    assert [rounded(row) for row in scores] == [[0.346574, 0, 0], [0, 0.693147, 0], [0, 0, 0]]
    error = db.error("SELECT tfidf('red', '{red}'::text, tfidf_agg(body)) FROM d")
    assert "text[]" in wording(error)


def test_arguments_go_by_name_and_as_parameters(sample):
    call = "tfidf(doc => body, weighting => %s, analyzer => %s, term => %s)"
    assert rounded(sample.column(f"SELECT {call} FROM t ORDER BY id", "classic", "standard", "red")) == RED


def test_other_string_types_are_documents_too(sample):
    sample.run("CREATE DOMAIN note AS text")
    for kind in ["varchar(40)", "char(40)", "note", 'text COLLATE "C"']:
        sample.run(f"ALTER TABLE t ALTER body TYPE {kind}")
        assert rounded(sample.column("SELECT tfidf('red', body) FROM t ORDER BY id")) == RED


def test_settings_may_change_from_row_to_row(sample):
    choices = [(a, w) for a in ["standard", "english"] for w in PRESETS]
    sample.run(
        """CREATE TABLE m AS SELECT a, tfidf_agg(body, a) m
           FROM t, unnest('{standard,english}'::text[]) a GROUP BY a"""
    )
    together = sample.rows(
        "SELECT a, w, tfidf('mugs red', body, m, w) FROM t, m, unnest(%s::text[]) w WHERE id = 2", PRESETS
    )
    one = "SELECT tfidf('mugs red', body, %s::text, %s) FROM t WHERE id = 2"
    assert sorted(together) == sorted((a, w, sample.value(one, a, w)) for a, w in choices)
