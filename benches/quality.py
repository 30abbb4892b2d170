"""How good the words, vectors, rankings and keywords are, on labelled data."""

import io
import json
import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import Any

from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import LinearSVC

from benches import peers
from benches.bench import Bench
from benches.data import data_set, data_set_bodies
from benches.results import Result


def tokens(bench: Bench, texts: list[str], analyzer: str) -> list[list[str]]:
    query = f"SELECT tfidf_tokens(text, {analyzer}) FROM unnest(%s::text[]) text"
    return [words for (words,) in bench.rows(query, [texts])]


def f1(found: set[Any], right: set[Any]) -> float:
    return 2 * len(found & right) / (len(found) + len(right))


def spans(texts: list[str], segmentations: Iterable[list[str]]) -> set[tuple[int, int, int]]:
    """Where each word lies among its text's letters and digits, however it was folded."""

    def letters(text: str) -> str:
        folded = unicodedata.normalize("NFKD", text.replace("แ", "เเ")).casefold()
        return "".join(str(unicodedata.decimal(c, c)) for c in folded if c.isalnum())

    found = set()
    for number, (text, words) in enumerate(zip(map(letters, texts), segmentations, strict=True)):
        end = 0
        for place, word in enumerate(filter(None, map(letters, words))):
            start = text.find(word, end)
            if start < 0:
                found.add((number, -1, place))
            else:
                end = start + len(word)
                found.add((number, start, end))
    return found


def segmentation(bench: Bench) -> Iterator[Result]:
    thai = peers.pythainlp_words()
    vietnamese = "tfidf_analyzer('vietnamese', stopwords => '{}')"
    cases: list[tuple[str, str, str, Callable[[str], list[str]], int | None]] = [
        ("seg_th_tud", "'standard'", "PyThaiNLP", thai, 85),
        ("seg_th_wisesight", "'standard'", "PyThaiNLP", thai, 84),
        ("seg_vi_vtb", vietnamese, "syllables", str.split, 94),
        ("seg_zh_gsd", "'standard'", "characters", list, None),
    ]
    for name, analyzer, peer, segment, target in cases:
        rows = data_set(name)
        texts = [row["text"] for row in rows]
        right = spans(texts, (json.loads(row["words"]) for row in rows))
        ours = 100 * f1(spans(texts, tokens(bench, texts, analyzer)), right)
        theirs = 100 * f1(spans(texts, map(segment, texts)), right)
        yield Result(f"word F1, `{name}`", ours, "", peer, theirs, "value", at_least=target)


def classifier_scores(
    bench: Bench, name: str, column: str, analyzer: str = "standard"
) -> tuple[float, float]:
    """Five-fold macro-F1 with our vectors and with TfidfVectorizer's, both fitted on the training folds."""
    texts, labels = data_set_bodies(name), [row[column] for row in data_set(name)]
    table = bench.load_texts(name, texts)
    model = f"(SELECT tfidf_agg(body, '{analyzer}') FROM {table} WHERE id - 1 IN (SELECT unnest(%s::int[])))"
    export = f"SELECT '0 ' || tfidf_libsvm(tfidf_vector(body, {model}, 'sublinear')) FROM {table} ORDER BY id"

    def score(vectors: Any, train: list[int], test: list[int]) -> float:
        svm = LinearSVC(random_state=0).fit(vectors[train], [labels[i] for i in train])
        return 100 * float(f1_score([labels[i] for i in test], svm.predict(vectors[test]), average="macro"))

    ours, theirs = [], []
    for fold in StratifiedKFold(5, shuffle=True, random_state=0).split(texts, labels):
        train, test = (part.tolist() for part in fold)
        lines = "\n".join(line for (line,) in bench.rows(export, [train]))
        vectors = load_svmlight_file(io.BytesIO(lines.encode()))[0]
        # The SVM takes 32-bit indices only.
        vectors.indices, vectors.indptr = vectors.indices.astype("int32"), vectors.indptr.astype("int32")
        ours.append(score(vectors, train, test))
        theirs.append(score(TfidfVectorizer().fit(texts[i] for i in train).transform(texts), train, test))
    return fmean(ours), fmean(theirs)


def classifiers(bench: Bench) -> Iterator[Result]:
    for name, column, margin in [("en_bbc", "category", 0), ("th_wisesight", "label", 5)]:
        ours, theirs = classifier_scores(bench, name, column)
        work = f"linear SVM macro-F1, `{name}`"
        yield Result(work, ours, "", "TfidfVectorizer", theirs, "difference", at_least=margin)
        if name == "th_wisesight":
            whole, _ = classifier_scores(bench, name, column, "thai")
            yield Result(f"{work}, `thai`", whole, "", "`standard`", ours, "difference", at_least=0)


def ndcg(rankings: list[tuple[Any, ...]], judgements: list[dict[str, str]]) -> float:
    """Mean nDCG@10 of rows (query, its documents in order), with the grade as the gain."""
    grades: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row in judgements:
        grades[row["query_id"]][row["doc_id"]] = int(row["grade"])

    def gain(ranked: list[int]) -> float:
        return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(ranked[:10]))

    return fmean(
        gain([grades[query].get(doc, 0) for doc in docs]) / gain(sorted(grades[query].values(), reverse=True))
        for query, docs in rankings
    )


def load_collection(bench: Bench, name: str) -> tuple[str, str]:
    """The names of the tables `(id, title, body)` and `(id, query)` of a test collection."""
    docs = ((row["id"], row.get("title"), row["body"]) for row in data_set(f"{name}_docs"))
    queries = ((row["id"], row["query"]) for row in data_set(f"{name}_queries"))
    return (
        bench.load(f"{name}_docs", "id text, title text, body text", docs),
        bench.load(f"{name}_queries", "id text, query text", queries),
    )


def search_scores(bench: Bench, name: str, analyzer: str, graded: bool) -> tuple[float, float]:
    """nDCG@10 under bm25, and under ts_rank for any of the query's words with its best normalisation."""
    docs, queries = load_collection(bench, name)
    judgements = [row if graded else row | {"grade": "1"} for row in data_set(f"{name}_qrels")]

    def score(order: str, docs: str, queries: str) -> float:
        best = f"SELECT d.id FROM {docs} d ORDER BY {order} DESC, d.id LIMIT 10"
        return ndcg(bench.rows(f"SELECT q.id, ARRAY({best}) FROM {queries} q"), judgements)

    configuration = "english" if analyzer == "english" else "simple"
    any_word = f"replace(plainto_tsquery('{configuration}', query)::text, ' & ', ' | ')::tsquery"
    parsed = (
        bench.store(f"{docs}_parsed", f"SELECT id, to_tsvector('{configuration}', body) body FROM {docs}"),
        bench.store(f"{queries}_parsed", f"SELECT id, {any_word} query FROM {queries}"),
    )
    theirs = max(score(f"ts_rank(body, query, {normalisation})", *parsed) for normalisation in [0, 1, 2])
    model = f"(SELECT tfidf_agg(body, '{analyzer}') FROM {docs})"
    return score(f"tfidf(query, body, {model}, 'bm25')", docs, queries), theirs


def search(bench: Bench) -> Iterator[Result]:
    for name, analyzer, graded, target in [
        ("ir_cranfield", "english", False, 0.38),
        ("ir_cranfield", "english", True, None),
        ("ir_cisi", "english", False, 0.41),
        ("ir_xquad_en", "english", False, None),
        ("ir_xquad_th", "thai", False, None),
        ("ir_xquad_vi", "vietnamese", False, None),
        ("ir_xquad_zh", "standard", False, None),
    ]:
        ours, theirs = search_scores(bench, name, analyzer, graded)
        work = f"nDCG@10{' by grade' if graded else ''}, `{name}`, `{analyzer}` and `bm25`"
        yield Result(work, ours, "", "`ts_rank`", theirs, "value", at_least=target)


def keyphrases(bench: Bench) -> Iterator[Result]:
    rows = data_set("kw_inspec")
    table = bench.load_texts("kw_inspec", (row["body"] for row in rows))

    def stems(phrases: list[str]) -> set[tuple[str, ...]]:
        return set(map(tuple, tokens(bench, phrases, "tfidf_analyzer('english', stopwords => '{}')")))

    right = [stems(json.loads(row["keyphrases"])) for row in rows]

    def score(found: Iterable[list[str]]) -> float:
        return fmean(map(f1, map(stems, found), right))

    phrases = "ARRAY(SELECT phrase FROM tfidf_keyphrases(body, 'english'))"
    ours = score(found for (found,) in bench.rows(f"SELECT {phrases} FROM {table} ORDER BY id"))
    yake = peers.yake_keyphrases()
    theirs = score(yake(" ".join(row["body"].split())) for row in rows)
    yield Result("keyphrase F1@10 on stems, `kw_inspec`", ours, "", "YAKE", theirs, "value", at_least=0.3)


def distinctive(bench: Bench) -> Iterator[Result]:
    rows = [(row["category"], row["body"]) for row in data_set("en_bbc")]
    table = bench.load("articles", "category text, body text", rows)
    whole = f"(SELECT tfidf_agg(body) FROM {table})"
    ((by_postgres, by_tfidf),) = bench.rows(f"""
        SELECT count(*) FILTER (WHERE ts_lexize('english_stem', term) = '{{}}'),
               count(*) FILTER (WHERE term = ANY (tfidf_stopwords('english')))
        FROM (SELECT tfidf_agg(body) AS model FROM {table} GROUP BY category) categories,
             tfidf_distinctive(model, tfidf_subtract({whole}, model), top => 20)""")
    work = "100 most distinctive words of `en_bbc`: on {} stop list"
    yield Result(work.format("PostgreSQL's"), by_postgres, "", at_most=2)
    yield Result(work.format("tfidf's longer"), by_tfidf, "")

    chance = f"""
        SELECT count(*)
        FROM (SELECT tfidf_agg(body) FILTER (WHERE heads) a, tfidf_agg(body) FILTER (WHERE NOT heads) b
              FROM (SELECT body, md5(%s || row_number() OVER ()) < '8' AS heads FROM {table}) tossed) halves,
             tfidf_distinctive(a, b, top => 1000)
        WHERE p_value < 0.0001"""
    mean = fmean(bench.value(chance, [f"{split}:"]) for split in range(20))
    yield Result("terms with `p_value < 0.0001` in a random half of `en_bbc`", mean, "terms", at_most=2)


MEASUREMENTS = [segmentation, classifiers, search, keyphrases, distinctive]
