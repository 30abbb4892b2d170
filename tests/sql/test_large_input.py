"""Large documents and vocabularies work, and can be cancelled."""

import math

import pytest


def test_counts_and_lengths_pass_sixteen_bits(twins):
    twins.run(
        """INSERT INTO d (body) SELECT string_agg('w' || g, ' ') || repeat(' echo', 70000)
           FROM generate_series(1, 200000) g; INSERT INTO d (body) VALUES ('blue pot')"""
    )
    assert twins.scores("tfidf('echo', body)") == [0.179705, 0]
    assert twins.column("SELECT tfidf('w200000', body) FROM d WHERE id = 1") == [
        pytest.approx(2.567212e-06, rel=1e-6)
    ]
    assert twins.plain.value("SELECT cardinality(tfidf_tokens(repeat('ตากลม', 100000)))") >= 100000


def test_a_document_of_100_mb_is_scored(db):
    db.run("CREATE TABLE d AS SELECT repeat('kettle battery red  ', 5000000) AS body UNION ALL SELECT 'mug'")
    assert db.value("SELECT max(tfidf('battery', body)) FROM d") == pytest.approx(math.log(2) / 3)


@pytest.mark.parametrize(
    ("call", "piece"),
    [
        ("tfidf_agg(body, tfidf_analyzer('english', ngrams => 3))", "batteries last "),
        ("tfidf_agg(body)", "ตากลม"),
        ("tfidf_contains('absent', body)", "电池很好"),
        ("tfidf_keyphrases(body, (SELECT tfidf_agg(x) FROM unnest('{a,b}'::text[]) x))", "red-hot mug "),
        ("tfidf_headline('mugs', body, 'english')", "red mug "),
        ("tfidf('sức', body, (SELECT tfidf_agg('sức khỏe', 'vietnamese')))", "sức khỏe "),
        ("tfidf_agg(body, tfidf_analyzer('standard', pattern => '\\w'))", "red mug "),
    ],
)
def test_work_on_a_document_of_100_mb_stops_when_cancelled(db, call, piece):
    """The cancel comes at the thousandth look for one, so there is a look for each 100 kB at least."""
    db.run("CREATE TABLE d AS SELECT repeat(%s, 100000000 / octet_length(%s)) AS body", piece, piece)
    db.run("CREATE SEQUENCE finished; SET test.pause = 'interrupt!1000'")
    assert db.error(f"SELECT {call} IS NULL, nextval('finished') FROM d").sqlstate == "57014"
    assert not db.value("SELECT is_called FROM finished")
    assert db.value("SELECT tfidf_tokens('Still here')") == ["still", "here"]
