"""The Python tools that do the same jobs.

Each is timed on one thread, after its imports and set-up, on text that is already in its memory.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from benches.measure import apart, best_time, with_peak_memory


def polars_doc_freqs(texts: list[str]) -> float:
    """Seconds to count each word's documents with the streaming engine, which is Polars' fastest."""

    def work() -> float:
        import polars as pl  # Its threads must start after the fork.

        words = pl.col("body").str.to_lowercase().str.extract_all(r"\w+").list.unique()
        query = pl.LazyFrame({"body": texts}).select(words).explode("body").group_by("body").len()
        return best_time(lambda: query.collect(engine="streaming"), seconds=5)

    return apart(work)


def sklearn_fit(texts: list[str], ngrams: int = 1) -> tuple[float, int]:
    """Seconds and bytes to learn the vocabulary and its counts, without weighting anything."""
    vectorizer = CountVectorizer(ngram_range=(1, ngrams))
    return apart(lambda: with_peak_memory("self", lambda: best_time(lambda: vectorizer.fit(texts))))


def sklearn_vectors(texts: list[str], tokenizer: Callable[[str], list[str]] | None = None) -> float:
    options = {"tokenizer": tokenizer, "token_pattern": None} if tokenizer else {}
    return apart(lambda: best_time(lambda: TfidfVectorizer(**options).fit_transform(texts)))


def sklearn_keywords(texts: list[str]) -> float:
    """Seconds to fit, transform and name each row's ten heaviest terms."""

    def work() -> list[Any]:
        vectorizer = TfidfVectorizer()
        matrix = vectorizer.fit_transform(texts)
        names = vectorizer.get_feature_names_out()
        weights, terms, ends = -matrix.data, matrix.indices, matrix.indptr.tolist()
        rows = (slice(start, end) for start, end in itertools.pairwise(ends))
        return [names[terms[row][np.argsort(weights[row])[:10]]] for row in rows]

    return apart(lambda: best_time(work))


def sparse_neighbors(documents: list[list[str]], top: int, threshold: float | None = None) -> float:
    """Seconds to find each row's `top` others, once the vectors are made, in single precision."""

    def work() -> float:
        from sp_matmul_rs import sp_matmul_topn

        matrix = TfidfVectorizer(analyzer=list, sublinear_tf=True, dtype=np.float32).fit_transform(documents)
        transposed = matrix.T.tocsr()
        # A row finds itself too.
        return best_time(lambda: sp_matmul_topn(matrix, transposed, top + 1, threshold), seconds=8)

    return apart(work)


def sparse_most_like(texts: list[str], passages: list[str], top: int) -> float:
    """Mean seconds to find the `top` texts for a passage, given all vectors in single precision."""

    def work() -> float:
        from sparse_dot_topn import sp_matmul_topn

        vectorizer = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
        transposed = vectorizer.fit_transform(texts).T.tocsr()
        rows = [vectorizer.transform([passage]) for passage in passages]
        return best_time(lambda: [sp_matmul_topn(row, transposed, top, sort=True) for row in rows]) / len(
            rows
        )

    return apart(work)


def pythainlp_words() -> Callable[[str], list[str]]:
    """PyThaiNLP's default segmenter, with its dictionary loaded."""
    from pythainlp.tokenize import word_tokenize

    def words(text: str) -> list[str]:
        return list(word_tokenize(text, engine="newmm", keep_whitespace=False))

    words("ภาษาไทย")
    return words


def yake_keyphrases() -> Callable[[str], list[str]]:
    import yake

    extractor = yake.KeywordExtractor(lan="en", n=3, top=10)
    return lambda text: [phrase for phrase, _ in extractor.extract_keywords(text)]
