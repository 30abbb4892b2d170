"""Damaged models and vectors are refused with an error, or are whole values that every function can read."""

import json
import random

import psycopg
import pytest

from tests.sql import texts

VALUES = {
    "tfidf_model": "SELECT tfidf_agg(body, 'english') FROM d",
    "tfidf_vector": "SELECT tfidf_vector(string_agg(body, ' '), tfidf_agg(body), 'sklearn') FROM d",
}
READERS = {
    "tfidf_model": """SELECT tfidf('battery', 'battery screen', x, 'bm25'), tfidf('screen', 'screen', x),
        (SELECT coalesce(sum(idf), 0) FROM tfidf_terms(x)), tfidf_docs(tfidf_prune(x::text::tfidf_model, 2)),
        tfidf_cosine(tfidf_vector('battery day', x), tfidf_vector('battery', x)) FROM received""",
    "tfidf_vector": """SELECT abs(tfidf_cosine(x, x::text::tfidf_vector)), length(tfidf_libsvm(x)),
        (SELECT count(*) FROM tfidf_entries(x)) FROM received""",
}


def damaged(data, alphabet, count):
    generator = random.Random(1)
    for _ in range(count):
        start = generator.randrange(len(data))
        end = start + generator.choice([0, 1, 1, 1, 4, len(data)])
        yield data[:start] + bytes(generator.choices(alphabet, k=generator.choice([0, 1, 1, 4]))) + data[end:]


def receive(db, data, form):
    """Whether COPY accepts `data` as the one field of a row."""
    db.run("DELETE FROM received")
    try:
        with db.connection.cursor().copy(f"COPY received FROM STDIN (FORMAT {form})") as copy:
            copy.write_row([data if form == "binary" else data.decode(errors="ignore")])
    except psycopg.DatabaseError as error:
        refusal = error
    else:
        return True
    assert refusal.sqlstate[:2] in ("22", "54", "0A", "08"), f"{refusal} for {data!r}"
    return False


@pytest.mark.parametrize("form", ["text", "binary"])
@pytest.mark.parametrize("kind", VALUES)
def test_damage_is_refused_or_harmless(db, kind, form):
    texts.load(db, "d", texts.documents("english", 6))
    db.run(f"CREATE TABLE received (x {kind})")
    (whole,) = db.connection.execute(VALUES[kind], binary=form == "binary").fetchone()
    whole, alphabet = (whole, range(256)) if form == "binary" else (whole.encode(), b'0123456789-e.,:"{}[]/a')
    assert receive(db, whole, form)
    assert not any(receive(db, whole[:length], form) for length in range(0, len(whole) - 2, 7))
    refused = 0
    for data in damaged(whole, alphabet, 500):
        if receive(db, data, form):
            assert all(0 <= figure < 1e300 for figure in db.row(READERS[kind])), data
        else:
            refused += 1
    assert refused > 100


def test_a_model_whose_counts_contradict_each_other_is_refused(sample):
    model = sample.value("SELECT tfidf_agg(body)::jsonb FROM t")
    for change in [{"docs": 1}, {"docs": -4}, {"docs": 0}, {"analyzer": "klingon"}, {"surprise": 1}]:
        for cast in ["text", "jsonb"]:
            error = sample.error(f"SELECT %s::{cast}::tfidf_model", json.dumps(model | change))
            assert error.sqlstate.startswith("22")


@pytest.mark.parametrize("text", ["", "null", "[]", "{}", "red", "[" * 100000], ids=lambda text: text[:5])
def test_text_that_is_no_model_is_refused_with_a_hint(db, text):
    error = db.error("SELECT %s::text::tfidf_model", text)
    assert error.sqlstate == "22P02"
    assert error.message_hint


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{1:1}",
        "{0:1}/3",
        "{4:1}/3",
        "{1:1,1:2}/3",
        "{1:NaN}/3",
        "{1:inf}/3",
        "{1:1e200}/3",
        "{1:1e-200}/3",
        "{1:1}/-3",
        "{1:1}/3x",
        "{1:1}/99999999999",
    ],
)
def test_text_that_is_no_vector_is_refused(db, text):
    assert db.error("SELECT %s::text::tfidf_vector", text).sqlstate.startswith("22")
