"""Analyzers and weightings that cannot be used give an error that names the cause."""

import math

import pytest

from tests.database import wording

BAD = [
    ("tfidf_tokens('x', 'englsh')", ["englsh", "english", "vietnamese"]),
    ("tfidf('x', body, 'bm25')", ["weighting =>"]),
    ("tfidf('x', body, weighting => 'English')", ["analyzer =>"]),
    ("tfidf('x', body, weighting => 'okapi')", ["okapi", "bm25", "classic"]),
    ("tfidf_agg(body, 'englsh')", ["englsh"]),
    ("""tfidf_tokens('x', '{"stemm": true}')""", ["stemm", "ngrams"]),
    ("tfidf_tokens('x', '{\"ngrams\":')", ["analyzer"]),
    ("tfidf_tokens('x', repeat('{\"a\":', 100000))", ["analyzer"]),
    ("""tfidf('x', body, weighting => '{"k3": 1}')""", ["k3", "k1"]),
    ("tfidf_analyzer('englsh')", ["englsh", "english"]),
    ("tfidf_analyzer('standard', pattern => '(')", ["pattern"]),
    ("tfidf_analyzer('standard', pattern => '(a)\\1')", ["pattern"]),
    ("tfidf_analyzer('standard', pattern => '((a{1000}){1000}){1000}')", ["pattern"]),
    ("tfidf_analyzer('standard', pattern => repeat('a|', 1000000))", ["pattern"]),
    ("tfidf_analyzer('standard', ngrams => 0)", ["ngrams"]),
    ("tfidf_analyzer('standard', ngrams => 1000)", ["ngrams"]),
    ("tfidf_analyzer('standard', char_ngrams => -1)", ["char_ngrams"]),
    ("tfidf_analyzer('standard', words => array_fill('x'::text, '{5000000}'))", ["words"]),
    ("tfidf_tokens('x', 'english+htm')", ["htm", "html", "social"]),
    ("tfidf_tokens('x', 'english+')", ["analyzer"]),
    ("tfidf_analyzer('whitespace+sklearn_tokens')", ["whitespace", "sklearn_tokens"]),
    ("tfidf_analyzer(revision => 3)", ["revision", "from 1 to 2"]),
    ("tfidf_analyzer('english+html', revision => 1)", ["revision", "html"]),
    ("tfidf_analyzer('english+thai', revision => 1)", ["revision", "language"]),
    ("tfidf_analyzer(replace => '[1]')", ["replace", "object"]),
    ("""tfidf_analyzer(replace => '{"a": 1}')""", ["replace", "strings"]),
    ("""tfidf_analyzer(replace => '{"a": " "}')""", ["replace", "empty"]),
    ("tfidf_analyzer(more_stopwords => ARRAY[repeat('x', 256)])", ["stopwords", "255"]),
    ("tfidf_stopwords('klingon')", ["klingon", "english"]),
    ("tfidf_weighting('classic', epsilon => 1)", ["epsilon"]),
    ("tfidf_weighting('classic', epsilon => -0.1)", ["epsilon"]),
    ("tfidf_weighting('classic', epsilon => 'NaN')", ["epsilon"]),
    ("tfidf_weighting('bm25', k1 => -1)", ["k1"]),
    ("tfidf_weighting('bm25', k1 => 'Infinity')", ["k1"]),
    ("tfidf_weighting('bm25', b => 1.5)", ["from 0 to 1"]),
    ("tfidf_weighting('classic', tf => 'cubic')", ["cubic", "binary"]),
    ("tfidf_weighting('classic', norm => 'l3')", ["l3", "l2"]),
]


@pytest.mark.parametrize(("call", "words"), BAD, ids=[call for call, _ in BAD])
def test_a_bad_setting_is_named(sample, call, words):
    error = sample.error(f"SELECT {call} FROM t")
    assert error.sqlstate[:2] in ("22", "54")
    assert len(wording(error)) < 2000, "a long input is not repeated in full"
    for word in words:
        assert word in wording(error)


def test_a_setting_left_null_is_unset(sample):
    assert sample.value(
        """SELECT tfidf_agg(body, tfidf_analyzer('english', ngrams => NULL, words => NULL))::text
                  = tfidf_agg(body, 'english')::text FROM t"""
    )
    assert sample.value("SELECT tfidf_weighting('bm25', k1 => NULL) = tfidf_weighting('bm25')")


@pytest.mark.parametrize(
    ("weighting", "score"),
    [
        ("tfidf_weighting('classic', tf => 'binary')", math.log(2)),
        ("tfidf_weighting('classic', norm => 'l1')", 2 / 3),
        ("tfidf_weighting('classic', norm => 'l2')", 2 / math.sqrt(5)),
        ("tfidf_weighting('classic', epsilon => 0.5)", 2 / 3 * math.log(4 / 1.5)),
        ("tfidf_weighting('bm25', k1 => 0)", math.log(2)),
        ("tfidf_weighting('bm25', k1 => 2, b => 0)", 1.5 * math.log(2)),
    ],
)
def test_a_weighting_changes_in_parts(sample, weighting, score):
    call = f"tfidf('red', body, weighting => {weighting})"
    assert sample.value(f"SELECT {call} FROM t WHERE id = 2") == pytest.approx(score, rel=1e-12)


def test_a_pattern_that_would_backtrack_finishes(db):
    tokens = "tfidf_tokens(repeat('a', 100000) || ' ab', tfidf_analyzer('standard', pattern => '(?:a+)+b'))"
    assert db.value(f"SELECT {tokens}") == ["ab"]
