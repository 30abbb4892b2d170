"""The presets named after scikit-learn and gensim give what the real libraries give."""

import unicodedata

import numpy as np
import pytest
from gensim.corpora import Dictionary
from gensim.models import TfidfModel
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.sql import texts

STOP_WORDS = ["the", "and", "rất", "ราคา", "pin"]

# TfidfVectorizer's options; then our analyzer's, pruning and weighting.
VARIANTS = {
    "default": ({}, "", "", "'sklearn'"),
    "bigrams": ({"ngram_range": (1, 2)}, ", ngrams => 2", "", "'sklearn'"),
    "min_df count": ({"min_df": 25}, "", ", min_df => 25", "'sklearn'"),
    "df shares": ({"min_df": 0.1, "max_df": 0.4}, "", ", min_df => 0.1, max_df => 0.4", "'sklearn'"),
    "stop words": ({"stop_words": STOP_WORDS}, f", stopwords => ARRAY{STOP_WORDS}", "", "'sklearn'"),
    "sublinear": ({"sublinear_tf": True}, "", "", "'sublinear'"),
    "binary, l1": (
        {"binary": True, "norm": "l1"},
        "",
        "",
        "tfidf_weighting('sklearn', tf => 'binary', norm => 'l1')",
    ),
    "case kept": ({"lowercase": False}, ", lowercase => false", "", "'sklearn'"),
    "together": (
        {"ngram_range": (1, 3), "stop_words": STOP_WORDS, "min_df": 2, "max_df": 60, "sublinear_tf": True},
        f", ngrams => 3, stopwords => ARRAY{STOP_WORDS}",
        ", min_df => 2, max_df => 60",
        "'sublinear'",
    ),
}


def matrix(db, table, weighting):
    """The vocabulary of the model in `m`, and the dense vectors of `table` under it."""
    vocabulary = db.column("SELECT term FROM m, tfidf_terms(m) ORDER BY feature")
    dense = np.zeros((db.value(f"SELECT count(*) FROM {table}"), len(vocabulary)))
    query = f"SELECT id, feature, weight FROM {table}, m, tfidf_entries(tfidf_vector(body, m, {weighting}))"
    for key, feature, weight in db.rows(query):
        dense[key - 1, feature - 1] = weight
    return vocabulary, dense


@pytest.mark.filterwarnings("ignore:Your stop_words may be inconsistent")
@pytest.mark.parametrize("language", texts.WORDS)
def test_vectors_equal_tfidf_vectorizers(db, language, subtests):
    train = texts.documents(language, 150)
    held_out = [*texts.documents(language, 20, seed=2), "wholly unseen"]
    texts.load(db, "train", train)
    texts.load(db, "held_out", held_out)
    for name, (options, analyzer, pruning, weighting) in VARIANTS.items():
        with subtests.test(name):
            model = f"tfidf_agg(body, tfidf_analyzer('sklearn_tokens'{analyzer}))"
            model = f"tfidf_prune({model}{pruning})" if pruning else model
            db.run(f"DROP TABLE IF EXISTS m; CREATE TABLE m AS SELECT {model} m FROM train")
            theirs = TfidfVectorizer(**options).fit(train)
            for table, documents in ("train", train), ("held_out", held_out):
                vocabulary, ours = matrix(db, table, weighting)
                assert vocabulary == list(theirs.get_feature_names_out())
                np.testing.assert_allclose(ours, theirs.transform(documents).toarray(), rtol=0, atol=1e-12)


def test_tokens_equal_tfidf_vectorizers_for_every_character_python_knows(db):
    known = [chr(code) for code in range(1, 0x30000) if unicodedata.category(chr(code)) not in ("Cn", "Cs")]
    documents = [
        " ".join(f"a{c}b" for c in known[start : start + 500]) for start in range(0, len(known), 500)
    ]
    ours = db.column("SELECT tfidf_tokens(x, 'sklearn_tokens') FROM unnest(%s::text[]) x", documents)
    theirs = map(TfidfVectorizer().build_analyzer(), documents)
    for our_tokens, their_tokens in zip(ours, theirs, strict=True):
        assert our_tokens == their_tokens


@pytest.mark.parametrize("language", texts.WORDS)
def test_vectors_equal_gensims_on_the_same_tokens(db, language):
    texts.load(db, "raw", texts.documents(language, 150))
    db.run(
        """CREATE TABLE d AS SELECT id, tfidf_tokens(body) || '{everywhere}' AS body FROM raw;
           CREATE TABLE m AS SELECT tfidf_agg(body) m FROM d"""
    )
    documents = db.column("SELECT body FROM d ORDER BY id")
    vocabulary, ours = matrix(db, "d", "'gensim'")
    dictionary = Dictionary(documents)
    assert sorted(dictionary.token2id) == vocabulary
    model = TfidfModel(dictionary=dictionary)
    theirs = np.zeros_like(ours)
    for row, terms in enumerate(documents):
        for key, weight in model[dictionary.doc2bow(terms)]:
            theirs[row, vocabulary.index(dictionary[key])] = weight
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)
