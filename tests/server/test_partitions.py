"""Statistics from indexes cover the very partitions that the query reads."""

import pytest

from tests.server.support import paused

SCHEMA = """
    CREATE TABLE p (y int, m int, body text) PARTITION BY LIST (y);
    CREATE TABLE y25 PARTITION OF p FOR VALUES IN (25);
    CREATE TABLE y26 PARTITION OF p FOR VALUES IN (26) PARTITION BY LIST (m);
    CREATE TABLE y26m1 PARTITION OF y26 FOR VALUES IN (1);
    INSERT INTO p VALUES (25, 1, 'red'), (25, 1, 'mug'), (26, 1, 'pot')"""
INDEX = "CREATE INDEX whole ON p USING tfidf (body)"


def test_a_cached_plan_sees_a_new_partition_at_any_level(db):
    db.run(
        f"{SCHEMA}; {INDEX}; PREPARE n AS SELECT max(docs) FROM p, tfidf_explain('red', body) WHERE y = 25"
    )
    assert "tfidf_internal_statistics" in db.plan("EXECUTE n", options="VERBOSE")
    assert db.value("EXECUTE n") == 3
    db.session().run(
        "CREATE TABLE y26m2 PARTITION OF y26 FOR VALUES IN (2); INSERT INTO p VALUES (26, 2, 'lid')"
    )
    assert db.value("EXECUTE n") == 4


def test_a_partition_attached_during_planning_is_in_both_rows_and_statistics_or_in_neither(db):
    db.run(f"{SCHEMA}; {INDEX}; CREATE TABLE y27 (LIKE p); INSERT INTO y27 VALUES (27, 1, 'red')")
    query = "SELECT count(*), max(docs) FROM p, tfidf_explain('red', body)"
    with paused(db.session(), "indexes-after-listing", query) as result:
        db.run("ALTER TABLE p ATTACH PARTITION y27 FOR VALUES IN (27)")
    assert result.result().fetchone() in [(3, 3), (4, 4)]
    assert db.row(query) == (4, 4)


@pytest.mark.parametrize("analyzer", ["english", "Standard"])
@pytest.mark.parametrize(
    "adoption",
    [
        f"CREATE INDEX own ON y25 USING tfidf (body) WITH (analyzer = '{{}}') | {INDEX}",
        f"CREATE INDEX own ON y26 USING tfidf (body) WITH (analyzer = '{{}}') | {INDEX}",
        f"""{INDEX}; CREATE TABLE y27 (LIKE p);
            CREATE INDEX own ON y27 USING tfidf (body) WITH (analyzer = '{{}}')
            | ALTER TABLE p ATTACH PARTITION y27 FOR VALUES IN (27)""",
    ],
    ids=["partition", "level", "attach"],
)
def test_adopting_an_index_with_another_analyzer_is_pointed_out(db, adoption, analyzer):
    before, adopt = adoption.format(analyzer).split("|")
    db.run(f"{SCHEMA}; {before}")
    (session := db.session()).run(adopt)
    warning = 'index "own" has another analyzer than its parent "whole"'
    assert db.notices + session.notices == [warning] * (analyzer == "english")
    assert db.value("SELECT max(docs) FROM p, tfidf_explain('red', body)") == 3
