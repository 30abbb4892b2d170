"""`tfidf(term, doc)` equals the model form to the bit, whatever the query around it.

A query is a use (where the call stands) of a source (how `doc` gets there from its corpus). A source
is a table in seeded random wrappings. Every table has its own statistics, so reading the wrong one fails.

A use writes a call as `«function|term|doc»`, which becomes each of the two forms in turn. `{s}` and
`{o}` are two sources with columns (id, body), and their aliases must be `s` and `o`.
SHAPES=1000 in the environment tries that many queries for each use.
"""

import os
import random
import re
from dataclasses import dataclass, replace

import psycopg
import pytest

from tests.database import unique

QUERIES_FOR_EACH_USE = int(os.environ.get("SHAPES", "12"))
TABLES = ["a", "b", "c", "parted", "parent", "ONLY parent", "parted_low"]

SCHEMA = """
    CREATE TABLE a (id int, body text);
    CREATE TABLE b (dropped int, body text, id int);  ALTER TABLE b DROP dropped;
    CREATE TABLE c (title text DEFAULT 'red', id int, body text);
    CREATE TABLE parted (id int, body text) PARTITION BY RANGE (id);
    CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (12);
    CREATE TABLE parted_high (body text, id int);  ALTER TABLE parted ATTACH PARTITION parted_high DEFAULT;
    CREATE TABLE parent (id int, body text);
    CREATE TABLE child (extra int) INHERITS (parent);
    CREATE TABLE target (id int PRIMARY KEY, score float8);  INSERT INTO target SELECT generate_series(1, 9);
    CREATE TABLE queries (word text);  INSERT INTO queries VALUES ('red'), ('mug pot'), ('absent');
    CREATE FUNCTION inlined_tfidf(term text, doc text, weighting text) RETURNS float8
        STABLE LANGUAGE sql AS 'SELECT tfidf(term, doc, weighting => weighting)';
    CREATE FUNCTION inlined_tfidf(term text, doc text, model tfidf_model, weighting text) RETURNS float8
        IMMUTABLE LANGUAGE sql AS 'SELECT tfidf(term, doc, model, weighting)';
"""

# These leave the corpus as it is. `{s}` is what they wrap, and `{o}` another table.
TRANSPARENT = [
    "SELECT id, body FROM {s} s",
    "SELECT body, 1 AS one, id FROM {s} s WHERE id % 3 <> 1",
    "SELECT id, body FROM {s} s ORDER BY id, body LIMIT 9",
    "SELECT id, body FROM {s} s OFFSET 0",
    "SELECT DISTINCT id / 2 AS id, body FROM {s} s",
    "SELECT min(id) AS id, body FROM {s} s GROUP BY body",
    "SELECT min(id) AS id, body FROM {s} s GROUP BY ROLLUP (body)",
    "SELECT rank() OVER (ORDER BY id)::int AS id, body FROM {s} s",
    "SELECT o.id, s.body FROM {o} o JOIN {s} s ON s.id = o.id",
    "SELECT o.id, s.body FROM {o} o LEFT JOIN {s} s ON s.id = o.id + 4",
    "SELECT id, s.body FROM {s} s FULL JOIN {o} o USING (id)",
    "SELECT j.id, j.body FROM ((SELECT id AS key FROM {o} o) k JOIN {s} s ON s.id = k.key) j",
    "SELECT l.id, l.body FROM {o} o, LATERAL (SELECT * FROM {s} s WHERE s.id = o.id OFFSET 0) l",
    "SELECT s.id, l.body FROM {s} s, LATERAL (SELECT s.body FROM {o} o WHERE o.id = s.id LIMIT 1) l",
    "SELECT id, body FROM {s} s WHERE id IN (SELECT id + 1 FROM {o} o)",
    "WITH w AS (SELECT id, body FROM {s} s) SELECT id, body FROM w",
    "WITH w AS MATERIALIZED (SELECT body, id FROM {s} s WHERE id > 2) SELECT id, body FROM w",
    "WITH w AS NOT MATERIALIZED (SELECT * FROM {s} s) SELECT x.id, y.body FROM w x JOIN w y USING (id)",
    "WITH w AS (SELECT * FROM {s} s), x AS (SELECT * FROM w) SELECT id, body FROM (SELECT * FROM x) y",
]

# These make a column, whose corpus is their own rows.
OWN_CORPUS = [
    "SELECT id, body FROM {s} s WHERE id < 15 UNION ALL SELECT id, body FROM {o} o",
    "SELECT id, body FROM {s} s UNION SELECT id, body FROM {o} o WHERE id > 5",
    "SELECT id, body FROM {s} s EXCEPT SELECT id, body FROM {o} o",
    "SELECT id / 2 AS id, string_agg(body, ' ' ORDER BY body) AS body FROM {s} s GROUP BY id / 2",
    "VALUES (1, 'red mug'), (2, 'red red pot'), (3, 'lid'), (4, NULL), (5, 'tray')",
    "SELECT n::int, x FROM unnest(ARRAY['red mug', 'pot', 'mug lid']) WITH ORDINALITY u (x, n)",
    """WITH RECURSIVE r AS (SELECT id, body FROM {s} s WHERE id < 8 UNION ALL
       SELECT id + 7, body || ' lid' FROM r WHERE id < 8) SELECT id, body FROM r""",
]

METHODS = "hashjoin mergejoin nestloop hashagg sort material memoize gathermerge parallel_append bitmapscan"
SWITCHES = [f"enable_{method} = off" for method in METHODS.split()] + [
    "enable_partitionwise_join = on",
    "enable_partitionwise_aggregate = on",
    "from_collapse_limit = 1",
    "geqo_threshold = 2",
    "max_parallel_workers = 0",
]

CALL = "«tfidf|'red mug'|s.body»"
OTHER = "«tfidf|'red mug'|o.body»"
USES = {
    "select list": f"SELECT id, {CALL}, «tfidf|'pot'|s.body» FROM {{s}} s WHERE id > 2",
    "where": f"SELECT id FROM {{s}} s WHERE {CALL} > 0.21",
    "matching": f"SELECT id, {CALL} FROM {{s}} s WHERE {CALL} > 0",
    "ranking": f"SELECT id, {CALL} FROM {{s}} s ORDER BY 2 DESC, 1 LIMIT 5",
    "two corpora": f"SELECT {CALL}, {OTHER} FROM {{s}} s LEFT JOIN {{o}} o ON o.id = s.id + 3",
    "join condition": f"SELECT s.id, o.id FROM {{s}} s JOIN {{o}} o ON {CALL} > {OTHER} AND o.id < 6",
    "term from a row": "SELECT word, id, «tfidf|word|s.body» FROM queries, {s} s",
    "term from a document": "SELECT «tfidf|o.body|s.body» FROM {s} s JOIN {o} o USING (id)",
    "term from a subquery": "SELECT «tfidf|(SELECT max(word) FROM queries)|s.body» FROM {s} s",
    "aggregate": f"SELECT id % 3, max({CALL}) FROM {{s}} s GROUP BY 1 HAVING min({CALL}) < 9",
    "grouped document": f"SELECT {CALL}, count(*) FROM {{s}} s GROUP BY s.body HAVING {CALL} < 9",
    "grouping sets": f"SELECT id, {CALL} FROM {{s}} s GROUP BY GROUPING SETS ((s.body), (id, s.body), ())",
    "grouped score": f"SELECT {CALL}, count(*) FROM {{s}} s GROUP BY 1",
    "distinct": f"SELECT DISTINCT {CALL} FROM {{s}} s",
    "window": f"SELECT id, max({CALL}) OVER (ORDER BY {CALL}) FROM {{s}} s",
    "outer column": f"SELECT id, (SELECT max({CALL} + {OTHER}) FROM {{o}} o WHERE o.id = s.id) FROM {{s}} s",
    "two levels out": f"SELECT (SELECT (SELECT {CALL} FROM a LIMIT 1) FROM b LIMIT 1) FROM {{s}} s",
    "exists": f"""SELECT id FROM {{s}} s
        WHERE EXISTS (SELECT FROM {{o}} o WHERE o.id = s.id AND {OTHER} < {CALL})""",
    "exists under or": f"""SELECT id FROM {{s}} s WHERE id = 1
        OR EXISTS (SELECT FROM {{o}} o WHERE o.id = s.id AND {OTHER} > 0.21)""",
    "hashed exists on the score": f"""SELECT id FROM {{s}} s WHERE id = 1
        OR EXISTS (SELECT FROM {{o}} o WHERE round({OTHER} * 20) = round({CALL} * 20))""",
    "not in": f"""SELECT id FROM {{s}} s
        WHERE round({CALL} * 20) NOT IN (SELECT round({OTHER} * 20) FROM {{o}} o)""",
    "subquery": f"SELECT x FROM {{o}} o JOIN (SELECT id, {CALL} x FROM {{s}} s) q USING (id) WHERE x >= 0",
    "nullable subquery": f"""SELECT x FROM {{o}} o
        LEFT JOIN (SELECT id + 5 id, {CALL} x FROM {{s}} s) q USING (id)""",
    "lateral": f"""SELECT l.* FROM {{s}} s,
        LATERAL (SELECT {CALL}, {OTHER} FROM {{o}} o WHERE o.id = s.id OFFSET 0) l""",
    "lateral ranking": """SELECT word, l.* FROM queries,
        LATERAL (SELECT «tfidf|word|s.body» FROM {s} s ORDER BY 1 DESC LIMIT 3) l""",
    "lateral matching": """SELECT word, l.* FROM queries,
        LATERAL (SELECT id FROM {s} s WHERE «tfidf|word|s.body» > 0 OFFSET 0) l""",
    "lateral values": f"SELECT v.* FROM {{s}} s, LATERAL (VALUES ({CALL}), (0)) v",
    "scalar in from": f"SELECT id, x FROM {{s}} s, {CALL} x",
    "rows in from": "SELECT s.id, e.* FROM {o} o JOIN {s} s USING (id), «tfidf_explain|'red mug'|s.body» e",
    "rows in select list": "SELECT id, («tfidf_explain|'red mug'|s.body»).score FROM {s} s",
    "rows under nested lateral": """SELECT s.id, l.* FROM {s} s, LATERAL (SELECT m.* FROM {o} o,
        LATERAL (SELECT e.score, f.score FROM «tfidf_explain|'red'|s.body» e, «tfidf_explain|'mug'|o.body» f
        OFFSET 0) m WHERE o.id = s.id) l""",
    "rows under pulled-up lateral": """SELECT s.id, l.* FROM {s} s, LATERAL (SELECT m.* FROM {o} o,
        LATERAL (SELECT e.score FROM «tfidf_explain|'red'|s.body» e) m WHERE o.id = s.id OFFSET 0) l""",
    "keywords in a subquery": """SELECT (SELECT max(k.score) FROM {o} o, «tfidf_keywords||s.body» k
        WHERE o.id = s.id) FROM {s} s""",
    "similarity": "SELECT id, «tfidf_similarity|'red mug'|s.body» FROM {s} s",
    "cte": f"WITH q AS MATERIALIZED (SELECT id, {CALL} FROM {{s}} s) SELECT * FROM q, q r WHERE q.id = r.id",
    "recursive cte": f"""WITH RECURSIVE q (n, x) AS (SELECT 1, 0::float8 UNION
        SELECT n + 1, {CALL} FROM q JOIN {{s}} s ON s.id = n WHERE n < 7) SELECT * FROM q""",
    "union all": f"SELECT * FROM (SELECT {CALL} FROM {{s}} s UNION ALL SELECT {OTHER} FROM {{o}} o) u",
    "union": f"SELECT {CALL} FROM {{s}} s UNION SELECT {OTHER} FROM {{o}} o",
    "inlined function": "SELECT id, «inlined_tfidf|'red mug'|s.body» FROM {s} s",
    "inlined table function": f"""CREATE FUNCTION f() RETURNS TABLE (id int, x float8) STABLE LANGUAGE sql
        AS $$ SELECT s.id, {CALL} FROM {{s}} s $$; SELECT f.* FROM {{o}} o JOIN f() USING (id)""",
    "plpgsql": """CREATE FUNCTION f(q text) RETURNS SETOF float8 LANGUAGE plpgsql
        AS $$ BEGIN RETURN QUERY SELECT «tfidf|q|s.body» FROM {s} s END_OF_STATEMENT END $$;
        SELECT word, f(word) FROM queries""",
    "view of a view": f"""CREATE VIEW inner_view AS SELECT id, {CALL} x FROM {{s}} s;
        CREATE VIEW outer_view AS SELECT x, {OTHER} y FROM inner_view JOIN {{o}} o USING (id);
        TABLE outer_view""",
    "materialized view": f"""CREATE MATERIALIZED VIEW m AS SELECT id, {CALL} x FROM {{s}} s;
        REFRESH MATERIALIZED VIEW m; TABLE m""",
    "generic plan": """DEALLOCATE ALL; SET LOCAL plan_cache_mode = force_generic_plan;
        PREPARE q (text, int) AS SELECT id, «tfidf|$1|s.body» FROM {s} s WHERE id > $2;
        EXECUTE q('pot', 0); EXECUTE q('red', 12)""",
    "scroll cursor": f"""DECLARE k SCROLL CURSOR FOR SELECT {CALL} FROM {{s}} s ORDER BY 1 DESC;
        MOVE 6 FROM k; FETCH BACKWARD 4 FROM k""",
    "insert": f"INSERT INTO target SELECT 100 + row_number() OVER (), {CALL} FROM {{s}} s RETURNING score",
    "update": f"""UPDATE target SET score = (SELECT max({CALL}) FROM {{s}} s WHERE s.id = target.id)
        RETURNING *""",
    "delete": f"""WITH gone AS (DELETE FROM target USING {{s}} s WHERE s.id = target.id AND {CALL} > 0.21
        RETURNING target.id) SELECT * FROM gone""",
    "merge": f"""MERGE INTO target USING (SELECT id, max({CALL}) x FROM {{s}} s WHERE id > 0 GROUP BY id) q
        ON q.id = target.id WHEN MATCHED THEN UPDATE SET score = x
        WHEN NOT MATCHED THEN INSERT VALUES (q.id, x); TABLE target""",
}

# Here the sources are bare tables, each id once.
WRITES = {
    "update returning": f"UPDATE {{s}} s SET body = 'red ' || body WHERE id < 9 RETURNING id, {CALL}",
    "update from": f"""UPDATE target SET score = {CALL} FROM {{s}} s WHERE s.id = target.id
        RETURNING score, {CALL}""",
    "delete returning": f"DELETE FROM {{s}} s WHERE id % 2 = 0 RETURNING id, {CALL}",
    "writing cte": f"WITH s AS (DELETE FROM {{s}} s WHERE id < 9 RETURNING id, {CALL}) TABLE s",
    "merge actions": f"""MERGE INTO target USING {{s}} s ON s.id = target.id
        WHEN MATCHED AND {CALL} > 0.1 THEN UPDATE SET score = {CALL}
        WHEN NOT MATCHED THEN INSERT VALUES (s.id, {CALL}); TABLE target""",
    "locking": f"SELECT id, {CALL} FROM {{s}} s ORDER BY 2 DESC, 1 LIMIT 4 FOR UPDATE",
    "sample": f"SELECT id, {CALL} FROM {{s}} s TABLESAMPLE BERNOULLI (50) REPEATABLE (1)",
}


@dataclass(frozen=True)
class Source:
    """A FROM item. The corpus of its `body` is `document` over `corpus`."""

    item: str
    corpus: str
    document: str = "body"


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.set_up = []

    def source(self, depth):
        table = self.random.choice(TABLES)
        source = Source(table, table)
        for _ in range(depth):
            source = self.wrap(source)
        return source

    def wrap(self, source):
        def select(templates):
            return self.random.choice(templates).format(s=source.item, o=self.random.choice(TABLES))

        def view(options):
            name = unique("v")
            self.set_up.append(f"CREATE VIEW {name} {options} AS {select(TRANSPARENT)}")
            return name

        match self.random.choices(["subquery", "view", "barrier", "expression", "own"], [6, 2, 1, 1, 2])[0]:
            case "subquery":
                return replace(source, item=f"({select(TRANSPARENT)})")
            case "view":
                return replace(source, item=view(""))
            case "barrier":
                name = view("WITH (security_barrier)")
                return Source(name, name)
            case "expression":
                expression = self.random.choice(["left({}, 11)", "coalesce({}, 'mug') || ' tray'"])
                item = f"(SELECT id, {expression.format('body')} AS body FROM {source.item} s)"
                return Source(item, source.corpus, expression.format(source.document))
        item = f"(SELECT * FROM ({select(OWN_CORPUS)}) made (id, body))"
        return Source(item, item)

    def switches(self):
        """Settings that lead the planner to plans that it seldom picks."""
        return "; ".join(f"SET {setting}" for setting in self.random.sample(SWITCHES, 4))

    def forms(self, use, depth):
        """The statements of a query without models, and of the same query with them."""
        sources = {alias: self.source(self.random.randint(0, depth)) for alias in "so"}
        weighting = self.random.choice(["classic", "classic", "bm25", "sklearn"])

        def call(match, with_model):
            function, term, doc = match.group(1).split("|")
            source = sources[doc[0]]
            model = f"(SELECT tfidf_agg({source.document}) FROM {source.corpus} corpus)" if with_model else ""
            return f"{function}({', '.join(filter(None, [term, doc, model]))}, weighting => '{weighting}')"

        sql = use.format(**{alias: source.item for alias, source in sources.items()})
        return [re.sub("«(.*?)»", lambda match, m=m: call(match, m), sql) for m in (False, True)]


def fill(db):
    db.run(SCHEMA)
    generator = random.Random(7)
    for table, size in {"a": 17, "b": 19, "c": 23, "parted": 29, "parent": 13, "child": 18}.items():
        weights = [generator.uniform(1, 3) for _ in range(5)]
        words = ["red", "mug", "pot", "lid", "tray"]
        bodies = [" ".join(generator.choices(words, weights, k=generator.randint(0, 5))) for _ in range(size)]
        db.run(
            f"""INSERT INTO {table} (body, id)
                SELECT x, n + %s FROM unnest(%s::text[]) WITH ORDINALITY u (x, n)""",
            14 if table == "child" else 0,
            [*bodies, None],
        )
    db.run("ANALYZE " + ", ".join(["a", "b", "c", "parted", "parent", "child", "queries", "target"]))


def answer(db, statements):
    db.run("SAVEPOINT query")
    try:
        for statement in statements.split(";"):
            cursor = db.run(statement.replace("END_OF_STATEMENT", ";"))
        return sorted(map(repr, cursor.fetchall()))
    except psycopg.Error as error:
        return f"{error.sqlstate}: {error}"
    finally:
        db.run("ROLLBACK TO query")


def test_the_tables_have_different_statistics(db):
    fill(db)
    idfs = {db.value(f"SELECT tfidf_idf('red', tfidf_agg(body)) FROM {table}") for table in TABLES}
    assert len(idfs) == len(TABLES)


@pytest.mark.parametrize("name", USES | WRITES)
def test_a_call_reads_the_corpus_that_the_model_form_names(db, name):
    fill(db)
    for number in range(QUERIES_FOR_EACH_USE):
        generator = Generator(f"{name} {number}")
        if number == QUERIES_FOR_EACH_USE // 2:
            for table in ["a", "b", "parted", "parent"]:
                db.run(f"CREATE INDEX ON {table} USING tfidf (body)")
            db.run("SET enable_seqscan = off")
        implicit, explicit = generator.forms((USES | WRITES)[name], depth=3 if name in USES else 0)
        with db.connection.transaction(force_rollback=True):
            for statement in generator.set_up:
                db.run(statement)
            expected = answer(db, explicit)
            assert isinstance(expected, list), explicit
            script = ";\n".join([*generator.set_up, implicit])
            assert answer(db, implicit) == expected, script
            db.force_parallel()
            assert answer(db, implicit) == expected, f"in parallel: {script}"
            switches = generator.switches()
            assert answer(db, f"{switches}; {implicit}") == expected, f"in parallel: {switches}; {script}"
