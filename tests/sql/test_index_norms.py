"""An index gives the rows and bits of a plain scan for `tfidf_similarity` and weightings with a norm."""

import re

import pytest

from tests.server.support import FUNCTIONS

TEXT = "'w1 w2 w2 w9 w40 w41 w300 w1500 unheard'"
LIKE = f"tfidf_similarity({TEXT}, body)"
SCORES = [
    *(
        f"tfidf_similarity({TEXT}, body, {{}}weighting => '{name}')"
        for name in ("classic", "bm25", "sublinear")
    ),
    *(
        f"tfidf('w1 w9 w9 w300', body, {{}}weighting => '{name}')"
        for name in ("sublinear", "sklearn", "gensim")
    ),
    f"tfidf({TEXT}, body, {{}}weighting => tfidf_weighting('bm25', norm => 'l1'))",
]
ADD = "INSERT INTO p SELECT n, doc(n), n % 5, n * 13 % 1000 FROM generate_series({}, {}) n"


def fill(twins, partitions=0):
    """Table `p` has a built segment, a flushed one, dead and pending entries, and rows updated in place."""
    twins.run(FUNCTIONS)
    layout = "PARTITION BY HASH (id)" if partitions else "WITH (fillfactor = 80)"
    twins.run(f"CREATE TABLE p (id int PRIMARY KEY, body text, shop int, other int) {layout}")
    for nth in range(partitions):
        twins.run(
            f"CREATE TABLE p{nth} PARTITION OF p FOR VALUES WITH (MODULUS {partitions}, REMAINDER {nth})"
        )
    twins.run(ADD.format(1, 2500))
    twins.indexed.run("CREATE INDEX ON p USING tfidf (body) INCLUDE (shop); CREATE INDEX ON p (other)")
    twins.run(ADD.format(2501, 2900) + "; DELETE FROM p WHERE id % 31 = 0")
    twins.run("VACUUM ANALYZE p")
    twins.run(
        ADD.format(2901, 2930) + "; DELETE FROM p WHERE id % 301 = 0; UPDATE p SET id = id WHERE id % 17 = 0"
    )
    return twins


@pytest.fixture
def shop(twins):
    return fill(twins)


def top(score=LIKE, where="true", order="2 DESC, id", tail="LIMIT 12"):
    return f"SELECT id, {score} FROM p WHERE {where} ORDER BY {order} {tail}"


def check(twins, sql, shown="Ranked By"):
    plan = twins.indexed.plan(sql)
    assert re.search(shown, plan), plan
    assert twins.indexed.rows(sql) == twins.plain.rows(sql), plan


def fetches(db, sql):
    """How many pages of `p` a query reads, the second time. It must not scan the table."""
    counts = "SELECT pg_stat_get_xact_numscans('p'::regclass), pg_stat_get_xact_blocks_fetched('p'::regclass)"
    db.run(sql)
    with db.connection.transaction():
        before = db.row(counts)
        db.run(sql)
        after = db.row(counts)
    assert after[0] == before[0], "the table was scanned"
    return after[1] - before[1]


@pytest.mark.parametrize("partitions", [0, 3])
def test_each_score_under_each_kind_of_model(twins, partitions):
    shop = fill(twins, partitions)
    shop.run("CREATE TABLE frozen AS SELECT tfidf_agg(body) AS model FROM p WHERE id < 900")
    for model, where in (
        ("", "true"),
        ("(SELECT model FROM frozen), ", "true"),
        ("(SELECT tfidf_prune(model, max_terms => 30) FROM frozen), ", "true"),
        ("(SELECT tfidf_agg(body) FROM p WHERE shop = 2), ", "shop = 2"),
        ("(SELECT tfidf_agg(body) FROM p WHERE shop = 2), ", "true"),
        ("(SELECT tfidf_agg(body) FROM p WHERE other < 300), ", "other < 300"),
        ("(SELECT tfidf_agg(body) FROM t), ", "true"),
        ("(SELECT tfidf_agg(body) FROM d), ", "true"),
    ):
        for score in (score.format(model) for score in SCORES):
            check(shop, top(score, where))
        for score in SCORES[2].format(model), SCORES[4].format(model):
            check(shop, f"SELECT id FROM p WHERE {where} AND {score} > 0.3 ORDER BY id", "Index Cond|Filter")


def test_few_rows_are_read(shop):
    shop.run("VACUUM (INDEX_CLEANUP on) p")
    shop.run("CREATE TABLE frozen AS SELECT tfidf_agg(body) AS model FROM p")
    for score in (score.format(model) for score in SCORES for model in ("", "(SELECT model FROM frozen), ")):
        assert fetches(shop.indexed, top(score, order="2 DESC", tail="LIMIT 5")) < 60, score
    assert fetches(shop.indexed, f"SELECT max(id) FROM p WHERE {LIKE} > 0.3") < 20


def test_orders_and_filters(shop):
    shop.indexed.run("SET enable_sort = off")
    rare = "tfidf_similarity('w1500 unheard', body)"
    for score in LIKE, rare, "tfidf_similarity('', body)", "tfidf_similarity((SELECT NULL), body)":
        for order in "2 DESC, id", "2 DESC, other DESC, id", f"round({score}::numeric, 1) DESC, id":
            check(shop, top(score, order=order))
        check(shop, top(score, tail=""))
        assert len(shop.column(f"SELECT {score} FROM p ORDER BY 1 DESC")) > 2800
    for where in (
        *("shop = 3", "id % 7 = 0", "other = 13", "other < 400 AND id % 200 = 0", f"{LIKE} < 0.2"),
        *(f"{LIKE} > 0", f"{LIKE} >= 0.25", "tfidf_contains('w3', body)", f"tfidf({TEXT}, body) > 0"),
    ):
        check(shop, top(where=where))
    check(shop, top(order=f"{LIKE} * shop DESC, id"), "Sort")
    check(shop, top("tfidf('w9', body, weighting => (SELECT 'sklearn')) * shop"))
    check(shop, top("tfidf_similarity('w9', body, (SELECT 'english'))"))


def test_thresholds(shop):
    score = shop.plain.rows(top())[5][1]
    for where in (
        *(f"{LIKE} {sign} '{score!r}'" for sign in (">", ">=", "=")),
        *(f"{LIKE} > 0", f"0.2 < {LIKE}", f"{LIKE} > 1", f"{LIKE} > 0.3 OR other = 13"),
        *(f"round({LIKE}::numeric, 1) >= 0.3", "tfidf('w1 w9', body, weighting => 'sublinear') > 0.6"),
        "tfidf_similarity(doc(7), body) >= 1",
    ):
        check(shop, f"SELECT id, {LIKE} FROM p WHERE {where} ORDER BY id + 0", "Index Cond")


@pytest.mark.parametrize("is_parallel", [False, True])
def test_joins_and_rescans(shop, is_parallel):
    if is_parallel:
        shop.indexed.force_parallel()
    like = "tfidf_similarity(a.body, b.body, weighting => 'sublinear')"
    pairs = f"SELECT a.id, b.id, {like} FROM p a JOIN p b ON {like} > 0.6 WHERE a.id < 60 ORDER BY 1, 2"
    check(shop, pairs, r"Index Cond: \(body @~ tfidf_internal_reaching\(a.body")
    best = f"SELECT b.id, {like} AS score FROM p b WHERE b.id <> a.id ORDER BY 2 DESC, 1 LIMIT 3"
    check(shop, f"SELECT a.id, best.* FROM p a, LATERAL ({best}) best WHERE a.id < 60 ORDER BY 1, 2")


@pytest.mark.parametrize("partitions", [0, 3])
def test_ranking_follows_writes_that_move_the_idfs(twins, partitions):
    shop = fill(twins, partitions)
    shop.run("INSERT INTO p VALUES (0, 'w1 w9 w300 solo lone single')")
    for write in (
        # These words weigh less and less, which raises the first row's score.
        *["INSERT INTO p SELECT min(id) - 1, 'solo lone single' FROM p"] * 3,
        "INSERT INTO p SELECT -n, 'solo lone single' FROM generate_series(10, 150) n",
        "VACUUM p",
        "BEGIN; DELETE FROM p WHERE id > 100",
        "ROLLBACK",
        "UPDATE p SET body = body || ' w9' WHERE id % 2 = 1",
        "REINDEX TABLE p",
    ):
        shop.run(write)
        for score in SCORES[0], SCORES[1], SCORES[3]:
            check(shop, top(score.format("")))


@pytest.mark.parametrize("policy", ["shop = current_setting('test.shop')::int", "other % 10 = 3"])
def test_a_tenant_ranks_by_its_own_rows_and_counts_no_others(shop, policy):
    role = shop.plain.role()
    shop.plain.run(f"GRANT USAGE ON SCHEMA plain, indexed TO {role}")
    shop.run(
        f"""GRANT SELECT ON p TO {role}; ALTER TABLE p ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON p USING ({policy}); SET plan_cache_mode = force_generic_plan;
            PREPARE best (text) AS {top("tfidf_similarity($1, body)")}"""
    )
    above = f"SELECT id FROM p WHERE {LIKE} > 0.2 ORDER BY id + 0"
    for setting in "RESET ROLE", f"SET ROLE {role}; SET test.shop = 1", "SET test.shop = 2":
        shop.run(setting)
        for _ in range(2):
            check(shop, f"EXECUTE best ({TEXT})")
            check(shop, above, "Index Cond")
    for sql in top(), above:
        plan = shop.indexed.plan(sql, options="ANALYZE, COSTS OFF")
        scan = plan[plan.index("Custom Scan") :]
        assert "Rows Removed" not in scan, plan
        assert "@~" not in scan, plan


def test_a_cursor_keeps_its_order_while_later_queries_see_other_rows(shop):
    shop.run(f"BEGIN; DECLARE c CURSOR FOR {top(tail='')}")
    shop.rows("FETCH 5 FROM c")
    shop.run("DELETE FROM p WHERE id % 2 = 0; " + ADD.format(3000, 4000))
    check(shop, top())
    shop.rows("FETCH ALL FROM c")


def test_a_document_of_fields(shop):
    doc = "tfidf_fields('title^100', left(body, 6), 'body^2', body)"
    shop.indexed.run(f"CREATE INDEX ON p USING tfidf ({doc}) WITH (analyzer = english)")
    shop.run("INSERT INTO p VALUES (0, 'w9 w9 w40'), (-1, 'walked walks w9'), (-2, NULL)")
    for function in "tfidf", "tfidf_similarity":
        score = f"{function}('w1 w9 w40 walking', {doc}, 'english', 'sublinear')"
        check(shop, top(score))
        check(shop, f"SELECT id FROM p WHERE {score} > 0.4 ORDER BY id + 0", "Index Cond")
