"""A search box: its speed beside Lucene's and beside plain text, and what it finds."""

import json
import os
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from statistics import fmean, geometric_mean

from benches.bench import Bench
from benches.data import UnavailableError, data_set
from benches.quality import load_collection, ndcg
from benches.results import Result
from benches.searching import CORPORA, WORD, indexed, latencies, plain_time, queries, searcher

RUN = re.compile(r"(?<!\S)[a-z]+(?: [a-z]+)+(?!\S)")
SEARCH = "tfidf_search(typed{settings}) q"
HITS = "SELECT id, tfidf(q, body) AS score FROM {table} WHERE tfidf_contains(q, body)"
PLAIN_HITS = "SELECT id, tfidf(typed, body, weighting => 'bm25') AS score FROM {table}"
# What is typed into our box for each kind of Lucene's query. Plain text stands for "any".
TYPED = {"all": "{}", "phrase": '"{}"', "typo": "{}~", "prefix": "{}*"}


def _runs(bench: Bench, length: int) -> list[str]:
    """Words that stand in a row in some document."""
    chance = random.Random(length)
    runs = (run.split() for text in chance.choices(bench.texts, k=2000) for run in RUN.findall(text)[:1])
    starts = ((run, chance.randint(0, len(run) - length)) for run in runs if len(run) >= length)
    return [" ".join(run[start : start + length]) for run, start in starts][:200]


def _words(bench: Bench, least: int, most: int = 99) -> list[str]:
    return [word for word in queries(bench, 1, 2000) if least <= len(word) <= most][:200]


def _mistyped(word: str) -> str:
    """With one letter changed."""
    at = random.Random(word).randrange(len(word))
    return word[:at] + ("x" if word[at] != "x" else "y") + word[at + 1 :]


def _kinds(bench: Bench) -> dict[str, tuple[str, list[str]]]:
    passages = [" ".join(WORD.findall(text.lower())) for text in random.Random(0).choices(bench.texts, k=60)]
    return {
        **{f"all of {n} words": ("all", queries(bench, n, 200)) for n in (2, 3)},
        **{f"a phrase of {n} words": ("phrase", _runs(bench, n)) for n in (2, 3)},
        "one typing error": ("typo", [_mistyped(word) for word in _words(bench, 5, 8)]),
        "a prefix of 3 letters": ("prefix", [word[:3] for word in _words(bench, 4)]),
        **{f"any of {n} word{'s' * (n > 1)}": ("any", queries(bench, n, 200)) for n in (1, 2, 3, 5, 8)},
        "any word of a passage": ("any", [passage for passage in passages if passage]),
    }


def lateral_time(bench: Bench, table: str, typed: list[str], settings: str | None = "") -> float:
    """The mean time of a top 10, with no round trip. With `settings` of None, it is for plain text."""
    search, hits = ("", PLAIN_HITS) if settings is None else (SEARCH.format(settings=settings) + ",", HITS)
    sql = f"""SELECT sum(id), sum(score) FROM unnest(%s::text[]) typed, {search}
              LATERAL ({hits.format(table=table)} ORDER BY 2 DESC LIMIT 10) hits"""
    return bench.time(sql, [typed]) / len(typed)


def _lucene_times(bench: Bench, table: str) -> dict[str, float]:
    if not (jars := os.environ.get("LUCENE")):
        raise UnavailableError("needs LUCENE=the class path of Lucene 10, and java 21 or later on the PATH")
    texts = (" ".join(text.split()) for (text,) in bench.rows(f"SELECT body FROM {table}"))
    lines = (f"{kind}\t{name}\t{text}" for name, (kind, typed) in _kinds(bench).items() for text in typed)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("texts", "index", "queries")]
        paths[0].write_text("\n".join(texts), encoding="utf-8")
        paths[2].write_text("\n".join(lines), encoding="utf-8")
        java = ["java", "--add-modules", "jdk.incubator.vector", "-Xmx4g", "-cp", jars]
        program = Path(__file__).with_name("Lucene.java")
        run = subprocess.run([*java, program, *paths], capture_output=True, text=True, check=True)
    return {name: float(time) for name, time in (line.split("\t") for line in run.stdout.splitlines())}


def beside_lucene(bench: Bench) -> Iterator[Result]:
    for corpus in CORPORA:
        with indexed(bench, corpus) as table:
            theirs, groups = _lucene_times(bench, table), dict[str, list[tuple[float, float]]]()
            for name, (kind, texts) in _kinds(bench).items():
                typed = [TYPED.get(kind, "{}").format(text) for text in texts]
                ours = lateral_time(bench, table, typed, None if kind == "any" else "")
                least = 1 / 3 if kind == "prefix" else 1
                yield Result(f"{corpus}: {name}", ours, "s", "Lucene", theirs[name], at_least=least)
                if kind != "prefix":
                    group = "any words" if kind == "any" else "required words, phrases and a typo"
                    groups.setdefault(group, []).append((ours, theirs[name]))
        for group, times in groups.items():
            ours, other = map(geometric_mean, zip(*times, strict=True))
            yield Result(f"{corpus}: {group}, geometric mean", ours, "s", "Lucene", other, at_least=2)


def beside_plain_text(bench: Bench) -> Iterator[Result]:
    words = queries(bench, 3, 200)
    with indexed(bench, "passages") as table:
        ours, plain = (lateral_time(bench, table, words, it) for it in (", match => 'any'", None))
        yield Result("3 bare words under `any`", ours, "s", "plain text", plain, "ratio", at_most=1.5)
        model, plain = f"(SELECT tfidf_agg(body) FROM {table})", plain_time(bench, table)
        for work, call, typed, most in [
            (
                "a completion of 3 letters",
                "* FROM tfidf_complete",
                [word[:3] for word in _words(bench, 4)],
                1,
            ),
            ("a suggestion", "tfidf_suggest", [_mistyped(word) for word in _words(bench, 5)], 3),
        ]:
            ours = fmean(latencies(searcher(bench, f"SELECT {call}(%(words)s, {model})"), typed))
            yield Result(work, ours, "s", "the plain query", plain, "ratio", at_most=most)
    top = f"SELECT id, {{}} FROM {table} ORDER BY 2 DESC LIMIT 10"
    ours, plain = (
        fmean(latencies(searcher(bench, top.format(score)), words[:4], rounds=2))
        for score in ("tfidf(tfidf_search(%(words)s), body)", "tfidf(%(words)s, body, weighting => 'bm25')")
    )
    yield Result("3 words with no index", ours, "s", "plain text", plain, "ratio", at_most=2)


def corrections(bench: Bench) -> Iterator[Result]:
    """Codespell's misspellings that have one correction, which the corpus has."""
    listed = files("codespell_lib").joinpath("data/dictionary.txt").read_text(encoding="utf-8")
    pairs = re.findall(r"^([a-z]+)->([a-z]+)$", listed, re.MULTILINE)
    with indexed(bench, "passages") as table:
        model = f"(SELECT tfidf_agg(body) FROM {table})"
        known = {term for (term,) in bench.rows(f"SELECT term FROM tfidf_terms({model})")}
        pairs = [(wrong, right) for wrong, right in pairs if right in known and wrong not in known]
        wrong, right = map(list, zip(*random.Random(0).sample(pairs, min(len(pairs), 1000)), strict=True))
        sql = f"""SELECT avg((tfidf_suggest(wrong, {model}) IS NOT DISTINCT FROM correct)::int)::float8
                  FROM unnest(%s::text[], %s::text[]) pairs (wrong, correct)"""
        yield Result("real misspellings corrected", 100 * bench.value(sql, [wrong, right]), "%", at_least=85)


def copied_words(bench: Bench) -> Iterator[Result]:
    sets = {
        "seg_th_tud": "thai",
        "seg_th_wisesight": "thai",
        "seg_vi_vtb": "vietnamese",
        "seg_zh_gsd": "standard",
    }
    sql = """SELECT avg(tfidf_contains(tfidf_search(word, %s), body)::int)::float8
             FROM unnest(%s::text[], %s::text[]) copies (word, body)"""
    for name, analyzer in sets.items():
        copies = [(word, row["text"]) for row in data_set(name) for word in json.loads(row["words"])]
        words, bodies = map(list, zip(*(it for it in copies if any(map(str.isalnum, it[0]))), strict=True))
        share = 100 * bench.value(sql, [analyzer, words, bodies])
        yield Result(f"a copied word finds its sentence, `{name}`", share, "%", at_least=99)


def relevance(bench: Bench) -> Iterator[Result]:
    def score(name: str, analyzer: str, doc: str, call: str) -> float:
        docs, asked = load_collection(bench, name)
        bench.run(f"CREATE INDEX relevance ON {docs} USING tfidf (({doc})) WITH (analyzer = '{analyzer}')")
        best = f"SELECT d.id FROM {docs} d ORDER BY {call.format(doc, analyzer)} DESC, d.id LIMIT 10"
        rankings = bench.rows(f"SELECT q.id, ARRAY({best}) FROM {asked} q")
        bench.run("DROP INDEX relevance")
        return ndcg(rankings, [row | {"grade": "1"} for row in data_set(f"{name}_qrels")])

    plain, search = (
        "tfidf(query, {0}, '{1}', 'bm25')",
        "tfidf(tfidf_search(query, '{1}', match => 'any'), {0})",
    )
    analyzers = {"ir_xquad_th": "thai", "ir_xquad_vi": "vietnamese", "ir_xquad_zh": "standard"}
    for name in "ir_cranfield", "ir_cisi", "ir_scifact", "ir_xquad_en", *analyzers:
        ours, theirs = (score(name, analyzers.get(name, "english"), "body", call) for call in (search, plain))
        yield Result(
            f"nDCG@10 under `any`, `{name}`", ours, "", "plain text", theirs, "difference", at_least=-0.005
        )
    weighted, joined = (
        score("ir_scifact", "english", doc, search)
        for doc in ("tfidf_fields('title^3', title, 'body', body)", "title || ' ' || body")
    )
    yield Result(
        "nDCG@10 with `title^3`, `ir_scifact`", weighted, "", "joined", joined, "difference", at_least=0
    )


MEASUREMENTS = [beside_lucene, beside_plain_text, corrections, copied_words, relevance]
