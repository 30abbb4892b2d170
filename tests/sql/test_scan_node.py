"""Our scan node gives the rows and bits of a plain scan, under any tie-break, filter, boost or policy."""

import random
import re
import threading

import pytest

from scripts.cluster import wait_until
from tests.sql.texts import documents

SCORE = "tfidf('light box', body)"
RARE = "tfidf('unique', body)"
COLUMNS = """id int PRIMARY KEY, title text, body text, shop int, votes bigint, weight float8, price numeric,
    posted date, seen timestamptz, sold boolean, tag varchar, mood mood, token uuid, wait interval,
    other int"""
INCLUDED = "shop, votes, weight, price, posted, seen, sold, tag, mood, token, wait"
ROWS = """INSERT INTO p SELECT n, left(x, 25), CASE WHEN n %% 700 = 0 THEN 'unique' ELSE nullif(x, '') END,
        n %% 50, n * 7919 %% 300, nullif(n %% 9, 0) / 4.0 - 0.25, (n * 31 %% 400 - 100) / 8.0,
        '2026-01-01'::date + nullif(n %% 90, 7), '2026-01-01'::timestamptz + n * interval '7 min',
        nullif(n %% 3, 2) = 1, (ARRAY['a', 'B', 'é', ''])[n %% 5], (enum_range(NULL::mood))[n %% 4],
        md5((n %% 20)::text)::uuid, n %% 40 * interval '1 day', n * 13 %% 1000
    FROM unnest(%s::text[]) WITH ORDINALITY u (x, k), LATERAL (SELECT k::int + %s AS n) n"""


@pytest.fixture
def shop(twins):
    """Table `p` has a built segment, a flushed one, dead and pending entries, and rows updated in place."""
    twins.plain.run("CREATE TYPE public.mood AS ENUM ('sad', 'ok', 'glad')")
    twins.run(f"CREATE TABLE p ({COLUMNS}) WITH (fillfactor = 80)")
    twins.run(ROWS, documents("english", 2500, longest=30), 0)
    twins.indexed.run(
        f"""CREATE INDEX words ON p USING tfidf (body) INCLUDE ({INCLUDED});
            CREATE INDEX titles ON p USING tfidf (title); CREATE INDEX ON p (other)"""
    )
    twins.run(ROWS, documents("english", 400, seed=2), 2500)
    twins.run("DELETE FROM p WHERE id % 31 = 0")
    twins.run("VACUUM ANALYZE p")
    twins.run(ROWS, documents("english", 30, seed=3), 2900)
    twins.run("DELETE FROM p WHERE id % 301 = 0; UPDATE p SET id = id WHERE id % 17 = 0")
    return twins


def top(where="true", order=f"{SCORE} DESC", tail="LIMIT 12", score=SCORE):
    return f"SELECT id, {score} FROM p WHERE {where} ORDER BY {order}, id {tail}"


def check(twins, sql, *shown):
    plan = twins.indexed.plan(sql, options="VERBOSE, COSTS OFF")
    for part in shown:
        assert re.search(part, plan), plan
    assert twins.indexed.rows(sql) == twins.plain.rows(sql), plan
    return plan


ORDERS = [
    f"round({SCORE}::numeric, 1) DESC",
    f"({SCORE} * 10)::int DESC",
    f"-{SCORE}",
    f"(1 - {SCORE} / 3)::real",
    f"{SCORE} * ln(2 + votes) DESC",
    f"votes * {SCORE} DESC",
    f"{SCORE} / (1 + shop) DESC",
    f"{SCORE} + votes / 100.0 DESC",
    f"0.7 * {SCORE} + 0.3 * sqrt(votes) DESC",
    f"{SCORE} - shop DESC",
    f"round(({SCORE} * votes)::numeric) DESC",
    f"{SCORE} * weight DESC NULLS LAST",
    f"{SCORE} * weight DESC",
    f"{SCORE} * price DESC",
    f"{SCORE} * (SELECT -2.0) DESC",
    f"{SCORE} / (1 + ('2027-01-01'::date - posted)) DESC NULLS LAST",
    f"{SCORE} / (1 + extract(epoch FROM '2027-01-01'::timestamptz - seen) / 86400) DESC",
    f"{SCORE} DESC, posted DESC",
    f"{SCORE} DESC, tfidf('cheap', title) DESC",
]


def test_orders(shop):
    for order in ORDERS:
        for sql in top(order=order), top(order=order, tail=""), top(order=order.replace(SCORE, RARE)):
            shop.indexed.run(f"SET enable_sort = {'LIMIT' in sql}")
            check(shop, sql, "Ranked By")


FILTERS = [
    *("shop = 7", "shop <> 7", "shop < 45", "3 >= shop", "shop = 7::bigint", "shop = (SELECT 7)"),
    *("shop IN (1, 2, NULL, 30)", "shop = ANY ('{}')", "shop < ANY ('{3,9}')", "votes BETWEEN 10 AND 200"),
    *("weight > 0.5", "weight = 0", "weight < 'NaN'", "weight >= 1::real", "weight IS NULL"),
    *("price < 0", "price = 1.250", "price >= -3.1", "posted IS NOT NULL", "posted > '2026-03-01'"),
    *("posted < '2026-02-01 12:00'::timestamp", "seen > now() - interval '100 years'", "sold", "NOT sold"),
    *("seen <= '2026-01-05'::date", "tag = 'é'", "tag <> ''", "tag < 'a' COLLATE \"C\"", "tag IN ('a', 'x')"),
    *("mood = 'ok'", "mood > 'sad'", "token = md5('3')::uuid", "token < md5('3')::uuid", "wait >= '1 mon'"),
    *("shop = 1 OR sold AND tag IS NULL", "shop = (SELECT NULL::int)", "shop = 3 OR now() IS NULL"),
    *("tfidf_contains('cheap', body) IS TRUE", "shop = 3 OR tfidf_contains('cheap box', body)"),
]


def test_filters_on_included_columns_are_applied_in_the_index(shop):
    for where in FILTERS:
        assert not re.search("^ {8}Filter:", check(shop, top(where), "Index Cond"), re.MULTILINE)
        model = f"(SELECT tfidf_agg(body) FROM p WHERE {where})"
        check(shop, top(where, "2 DESC", score=f"tfidf('light box', body, {model}, 'bm25')"))
        plan = check(shop, f"SELECT * FROM tfidf_terms({model})", "tfidf_internal_model")
        assert (" on indexed.p" in plan) == ("tfidf_contains" in where), plan


def test_conditions_that_no_score_of_zero_passes_reach_the_index(shop):
    for where in (
        f"{SCORE} <> 0",
        f"({SCORE} > 0) IS TRUE",
        f"{SCORE} * ln(2 + votes) > 0",
        f"{SCORE} * (shop - 20) < -1",
        f"round({SCORE}::numeric, 1) >= 0.3",
        f"{SCORE} + tfidf('cheap', body) > 0.2",
    ):
        check(shop, top(where, tail=""), "Index Cond")
    shop.run("UPDATE p SET weight = 'Infinity' WHERE id = 700")
    assert 700 in shop.column(f"SELECT id FROM p WHERE {SCORE} * weight > 0 ORDER BY id")


def test_a_btree_narrows_the_search_at_once_or_when_many_rows_have_failed(shop):
    shop.indexed.run("SET enable_sort = off")
    for where in "other = 13", "other < 30", "other < 400 AND id % 200 = 0", "other < 9 OR id < 20":
        check(shop, top(where), "Ranked By", "Bitmap Index Scan")
        plan = shop.indexed.plan(top(where), options="ANALYZE, COSTS OFF")
        assert re.search(r"Bitmap Index Scan on p_other_idx \(actual", plan), plan


def test_few_matches_take_the_rest_from_the_tie_breaks_index(shop):
    plan = shop.indexed.plan(top(order="2 DESC", score=RARE), options="ANALYZE, COSTS OFF")
    assert int(re.search(r"using p_pkey on p.*rows=(\d+)", plan)[1]) < 20, plan
    for order in "2 DESC, id DESC", "2 DESC, other", "2 DESC, title", "round(tfidf('the', body)) DESC":
        check(shop, top("shop > 1 AND id % 3 = 0", order, "LIMIT 200", RARE), "Ranked By")


def test_scores_are_handed_up_and_included_columns_need_no_heap(shop):
    both = f"{SCORE} + 3 * tfidf('light', title)"
    shop.indexed.run("RESET enable_seqscan")
    check(shop, top(order=f"{both} DESC", score=both), "Scores: .*body.*title")
    check(shop, f"SELECT id FROM p WHERE {SCORE} - tfidf('cheap', title) < 0 ORDER BY id", "Scores")
    check(shop, f"SELECT other % 7, max({SCORE}) FROM p GROUP BY 1 ORDER BY 1", "Scores")
    shop.run("VACUUM (INDEX_CLEANUP on) p")
    fetched = "SELECT pg_stat_get_xact_blocks_fetched('p'::regclass)"
    for column in INCLUDED.split(", "):
        sql = f"""SELECT {column}, count(*), max({SCORE}) FROM p WHERE tfidf_contains('the', body) AND sold
                  GROUP BY 1 ORDER BY 1"""
        check(shop, sql, "Index Cond")
        with shop.indexed.connection.transaction():
            before = shop.indexed.value(fetched)
            shop.indexed.run(sql)
            # Those are of the visibility map.
            assert shop.indexed.value(fetched) - before < 5


def test_rows_are_counted_in_the_index(shop):
    rows = "FROM p WHERE tfidf_contains({}, body) AND shop < 40"
    for words in "'the'", "'unique'", "'absent'", "'the', body, (SELECT 'english')) OR tfidf_contains('a'":
        for sql in (
            "SELECT count(*) {}",
            "SELECT tag, count(*) {} GROUP BY 1 HAVING count(*) > 1 ORDER BY 1",
            "SELECT date_trunc('week', posted), count(*) + 1, count(*) {} GROUP BY 1 ORDER BY 1",
            "SELECT sold, mood, count(*) {} GROUP BY 1, 2 ORDER BY 1, 2",
        ):
            check(shop, sql.format(rows.format(words)), "Counts: PARTIAL count")
    check(shop, f"SELECT shop, count(*) {rows.format(repr('the'))} AND shop = 99 GROUP BY 1")


def test_the_newest_rows_with_a_word(shop):
    for order in (
        "seen DESC",
        "posted",
        "posted DESC NULLS LAST",
        "price DESC",
        "weight",
        "token",
        "sold DESC",
    ):
        check(shop, top("tfidf_contains('the', body)", order, "LIMIT 40"), "Ranked By")


def test_arithmetic_that_fails_on_a_hidden_or_unwanted_row_is_no_error(shop):
    check(shop, top("shop > 0 AND id % 2 = 0", f"{SCORE} / shop DESC"), "Ranked By")
    check(shop, top("id % 50 > 0", f"{SCORE} * (100 / shop) DESC"), "Ranked By")
    assert shop.indexed.error(top(order=f"{SCORE} * (100 / shop) DESC")).sqlstate == "22012"


def test_numbers_keep_their_order_and_their_bytes(twins):
    generator = random.Random(1)
    numbers = [
        f"{generator.uniform(-9, 9):.{generator.randint(0, 22)}f}e{generator.randint(-9, 9)}"
        for _ in range(300)
    ]
    numbers += ["0", "-0", "1.0", "1.00", "NaN", "Infinity", "-Infinity", "10000", "9999.9999", "-10000"]
    twins.run("CREATE TABLE n (id serial, body text DEFAULT 'red', a numeric, b float8, c real)")
    twins.run(
        "INSERT INTO n (a, b, c) SELECT x::numeric, x::float8, x::real FROM unnest(%s::text[]) x", numbers
    )
    twins.indexed.run("CREATE INDEX ON n USING tfidf (body) INCLUDE (a, b, c); SET enable_sort = off")
    for column in "abc":
        rows = "FROM n WHERE tfidf_contains('red', body)"
        check(twins, f"SELECT id {rows} ORDER BY {column}, id", "Ranked By")
        check(twins, f"SELECT array_agg({column}::text ORDER BY {column}::text) {rows}", "Index Cond")
        for number in numbers[-20:]:
            twins.rows(f"SELECT count(*), count(*) {rows} AND {column} <= '{number}'")


@pytest.mark.parametrize("policy", ["shop = current_setting('test.shop')::int", "other % 10 = 3", "true"])
def test_a_tenant_has_its_own_statistics(shop, policy):
    role = shop.plain.role()
    shop.plain.run(f"GRANT USAGE ON SCHEMA plain, indexed TO {role}")
    shop.run(
        f"""GRANT SELECT ON p TO {role}; ALTER TABLE p ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON p USING ({policy}); SET plan_cache_mode = force_generic_plan;
            PREPARE best (text) AS {top(order="2 DESC", score="tfidf($1, body)")}"""
    )
    for setting in "RESET ROLE", f"SET ROLE {role}; SET test.shop = 7", "SET test.shop = 8", "RESET ROLE":
        shop.run(setting)
        plan = check(shop, "EXECUTE best ('light box')", "Ranked By")
        assert "tfidf_agg" not in plan
        assert "excerpt" not in plan
        shop.rows("SELECT k.* FROM p, tfidf_keywords(body) k WHERE id IN (7, 8, 31, 57) ORDER BY id, 1")
        shop.rows("SELECT * FROM tfidf_terms((SELECT tfidf_agg(body) FROM p))")
        shop.rows("SELECT count(*) FROM p WHERE tfidf_contains('the', body)")


def test_a_model_of_some_rows_is_right_where_the_index_turns_out_not_to_answer(shop):
    shop.run("SET test.analyzer = english")
    for where in "shop = 7", "other < 200":
        model = f"(SELECT tfidf_agg(body, current_setting('test.analyzer')) FROM p WHERE {where})"
        check(shop, f"SELECT * FROM tfidf_terms({model})", "tfidf_internal_model")
    check(shop, top("shop < 9 AND tfidf('box', body) > 0", "tfidf('boxes', body, (SELECT 'english')) DESC"))


@pytest.mark.parametrize("is_parallel", [False, True])
def test_rescans_and_workers(shop, is_parallel):
    if is_parallel:
        shop.indexed.run("RESET enable_seqscan")
        shop.indexed.force_parallel()
    for where, order in (
        ("shop = n", "tfidf(words, body) * (1 + votes) DESC"),
        ("other < n * 9", "tfidf(words, body) DESC"),
        ("true", "tfidf(words, body) + tfidf(words, title) DESC"),
    ):
        inner = top(where, order, score=f"tfidf(words, body, (SELECT tfidf_agg(body) FROM p WHERE {where}))")
        outer = "(VALUES (1, 'box'), (2, 'unique'), (3, NULL), (4, 'light the')) v (n, words)"
        check(shop, f"SELECT n, best.* FROM {outer}, LATERAL ({inner}) best ORDER BY 1, 2")
    check(shop, f"SELECT shop, max({SCORE}), count(*) FROM p WHERE {SCORE} < 0.3 GROUP BY 1 ORDER BY 1")


def test_cursors(shop):
    shop.run(f"BEGIN; DECLARE back SCROLL CURSOR FOR {top(tail='')}")
    for move in "FORWARD 20", "BACKWARD 5", "LAST", "FIRST":
        shop.rows(f"FETCH {move} FROM back")
    shop.indexed.run(f"CLOSE back; DECLARE c CURSOR FOR SELECT id FROM p ORDER BY {SCORE} DESC, id")
    *_, last = shop.indexed.column("FETCH 30 FROM c")
    assert shop.indexed.value("UPDATE p SET shop = 0 WHERE CURRENT OF c RETURNING id") == last
    assert shop.indexed.error("REINDEX INDEX words").sqlstate == "55006"


@pytest.mark.parametrize(
    "sql",
    [
        top(f"shop < 40 AND {SCORE} > 0", tail="LIMIT 3 FOR UPDATE"),
        f"UPDATE p SET weight = {SCORE} WHERE {SCORE} * 2 > other / 9e9 RETURNING id, weight",
    ],
    ids=["for update", "update"],
)
@pytest.mark.parametrize("change", ["body = 'box box'", "body = 'none'", "shop = 45"])
def test_a_row_that_changes_while_it_is_waited_for_is_checked_again(shop, sql, change):
    first, found = shop.plain.rows(top("shop < 40"))[0][0], []
    for db, schema in (shop.plain, "plain"), (shop.indexed, "indexed"):
        writer = db.session()
        writer.run(f"BEGIN; UPDATE {schema}.p SET {change} WHERE id = {first}")
        reader = threading.Thread(target=lambda db=db: found.append(sorted(db.rows(sql))))
        reader.start()
        wait_until(lambda w=writer: w.value("SELECT count(*) FROM pg_locks WHERE NOT granted"), "the lock")
        writer.run("COMMIT")
        reader.join()
    assert found[0] == found[1]


def test_explain_counts_the_changed_pages(shop):
    changed = shop.indexed.value("SELECT heap_pages_to_check FROM tfidf_index_info('words')")
    assert f"Changed Pages Checked: {changed}" in shop.indexed.plan(top(), options="ANALYZE")
    assert shop.indexed.value("SELECT tfidf_index_check('words')") == shop.plain.value(
        "SELECT count(*) FROM p"
    )


@pytest.mark.parametrize(
    ("definition", "cause"),
    [("(body, title)", "INCLUDE"), ("(body) INCLUDE (id, tags)", '"tags", of type jsonb')],
)
def test_what_an_index_cannot_keep_is_refused(db, definition, cause):
    db.run("CREATE TABLE t (id int, title text, body text, tags jsonb)")
    error = db.error(f"CREATE INDEX ON t USING tfidf {definition}")
    assert (error.sqlstate, cause in error.message_primary + error.message_hint) == ("0A000", True)


def test_rows_that_were_rolled_back_are_passed_over_without_being_fetched(shop):
    shop.run(
        "BEGIN; INSERT INTO p (id, body) SELECT -i, 'light box' FROM generate_series(1, 9000) i; ROLLBACK"
    )
    fetched = "SELECT pg_stat_get_xact_blocks_fetched('p'::regclass)"
    for order in "2 DESC", "2 DESC, id", f"{SCORE} * votes DESC NULLS LAST":
        check(shop, top(order=order), "Ranked By")
    with shop.indexed.connection.transaction():
        before = shop.indexed.value(fetched)
        shop.indexed.run(top(order="2 DESC"))
        assert shop.indexed.value(fetched) - before < 25
