"""Analyzers and feature vectors."""

from collections.abc import Iterator

from sklearn.feature_extraction.text import TfidfVectorizer

from benches import data, peers
from benches.bench import Bench
from benches.measure import best_time
from benches.results import Result
from pg_tfidf.features import read_matrix


def fit_transform(table: str) -> str:
    """A query that makes the model and every row's vector, and keeps the vectors on the server."""
    model = f"(SELECT tfidf_agg(body) FROM {table})"
    return f"SELECT sum(pg_column_size(tfidf_vector(body, {model}, 'sklearn'))) FROM {table}"


def counting(table: str, analyzer: str) -> str:
    return f"SELECT tfidf_docs(tfidf_agg(body, {analyzer})) FROM {table}"


def vectors(bench: Bench) -> Iterator[Result]:
    ours = bench.time(fit_transform(bench.docs))
    theirs = peers.sklearn_vectors(bench.texts)
    work = "the model and every row's vector"
    yield Result(work, ours, "s", "scikit-learn", theirs, at_least=5, headline="Feature vectors")


def matrix(bench: Bench) -> Iterator[Result]:
    """Both sides start at the table, and end with the same matrix in this process."""
    model = f"(SELECT tfidf_agg(body, 'sklearn_tokens') FROM {bench.docs})"
    query = f"SELECT tfidf_vector(body, {model}, 'sklearn') FROM {bench.docs}"

    def fetch_and_vectorize() -> None:
        TfidfVectorizer().fit_transform([body for (body,) in bench.rows(f"SELECT body FROM {bench.docs}")])

    ours, theirs = best_time(lambda: read_matrix(bench.connection, query)), best_time(fetch_and_vectorize)
    yield Result("from a table to a SciPy matrix", ours, "s", "fetching + scikit-learn", theirs, at_least=3)


def thai_vectors(bench: Bench) -> Iterator[Result]:
    texts = data.data_set_bodies("th_wisesight")
    ours = bench.time(fit_transform(bench.load_texts("th_wisesight", texts)))
    theirs = peers.sklearn_vectors(texts, peers.pythainlp_words())
    work, peer = "Thai text to vectors (`th_wisesight`)", "PyThaiNLP + scikit-learn"
    yield Result(work, ours, "s", peer, theirs, at_least=10, headline="Thai feature vectors")


def stemming(bench: Bench) -> Iterator[Result]:
    english, standard = (bench.time(counting(bench.docs, name)) for name in ["'english'", "'standard'"])
    yield Result("`tfidf_agg` under `english`", english, "s", "`standard`", standard, "ratio", at_most=1.5)


def bigrams(bench: Bench) -> Iterator[Result]:
    query = counting(bench.docs, "tfidf_analyzer('standard', ngrams => 2)")
    seconds, peak = peers.sklearn_fit(bench.texts, ngrams=2)
    work = "`tfidf_agg` with `ngrams => 2`"
    yield Result(work, bench.time(query), "s", "scikit-learn", seconds, at_least=10)
    yield Result(
        f"{work}, peak memory", bench.memory(query, bench.docs), "B", "scikit-learn", peak, at_least=2
    )


def own_words(bench: Bench) -> Iterator[Result]:
    def per_row(words: int) -> float:
        """Leaves out what a statement pays once, to read the list."""
        listed = f"ARRAY(SELECT 'own' || n || ' phrase' FROM generate_series(1, {words}) n)"
        analyzer = f"(SELECT tfidf_analyzer('standard', words => {listed}))"
        once, whole = (bench.time(counting(table, analyzer)) for table in [bench.sample(1), bench.docs])
        return (whole - once) / len(bench.texts)

    work = "a row under a `words` list of 100,000"
    # The target is "no more": the margin is for timing noise.
    yield Result(work, per_row(100_000), "s", "a list of 10", per_row(10), "ratio", at_most=1.1)


def stored_vectors(bench: Bench) -> str:
    sample = bench.sample(100_000)
    vector = f"tfidf_vector(body, (SELECT tfidf_agg(body) FROM {sample}), 'sublinear')"
    return bench.store("vectors", f"SELECT id, {vector} AS vector FROM {sample}")


def cosine(bench: Bench) -> Iterator[Result]:
    stored = stored_vectors(bench)
    one = f"(SELECT vector FROM {stored} WHERE id = 1 LIMIT 1)"
    ours = bench.time(f"SELECT max(tfidf_cosine({one}, vector)) FROM {stored}")
    reading = bench.time(f"SELECT max(pg_column_size(vector)) FROM {stored}")
    work = "`tfidf_cosine`, one vector against 100,000"
    yield Result(work, ours, "s", "reading their sizes", reading, "ratio", at_most=2)


def classes(bench: Bench) -> Iterator[Result]:
    sample = bench.sample(100_000)
    stored = bench.store("vectorizer", f"SELECT tfidf_agg(body) AS model FROM {sample}")
    model = f"(SELECT model FROM {stored})"
    # As in a linear classifier, each class has a weight for every feature.
    weights = bench.store(
        "classes",
        f"""SELECT tfidf_vector_from(array_agg(feature), array_agg(sin(feature * class)), {model}) AS weights
            FROM tfidf_terms({model}), generate_series(1, 20) class GROUP BY class""",
    )
    making = bench.time(f"SELECT sum(pg_column_size(tfidf_vector(body, {model}, 'sublinear'))) FROM {sample}")
    ours = bench.time(f"SELECT max(tfidf_dot(vector, weights)) FROM {stored_vectors(bench)}, {weights}")
    work = "`tfidf_dot`, 20 classes for each of 100,000 vectors"
    yield Result(work, ours, "s", "making the vectors", making, "ratio", at_most=2)


MEASUREMENTS = [vectors, matrix, thai_vectors, stemming, bigrams, own_words, cosine, classes]
