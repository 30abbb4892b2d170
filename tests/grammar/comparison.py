"""Runs each generated statement four ways: with its models written out or not, with indexes or not."""

import random
from collections import Counter

from psycopg import pq

from tests.grammar.generator import WORDS, Generator, render

TEXT = 25
STATEMENTS_IN_A_ROUND, VIEWS_IN_A_ROUND = 100, 5

TABLES = """
    CREATE TABLE a (id int PRIMARY KEY, body text, s float8);
    CREATE TABLE b (dropped int, id int PRIMARY KEY, body text, s float8);  ALTER TABLE b DROP dropped;
    CREATE TABLE c (id int PRIMARY KEY, body text, s float8);
    CREATE TABLE parted (id int, body text, s float8) PARTITION BY RANGE (id);
    CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (4);
    CREATE TABLE parted_high (body text, s float8, id int);
    ALTER TABLE parted ATTACH PARTITION parted_high DEFAULT;
    CREATE TABLE parent (id int, body text, s float8);
    CREATE TABLE child (extra int) INHERITS (parent);
    CREATE TABLE words (word text);  INSERT INTO words VALUES ('red'), ('mug pot'), ('absent')"""
GENERATED = """CREATE TABLE generated (id int PRIMARY KEY, body text GENERATED ALWAYS AS (stored || ' lid'),
        s float8, stored text);
    INSERT INTO generated (id, stored) SELECT id, body FROM a"""
INDEXES = """
    CREATE INDEX ON a USING tfidf (body) INCLUDE (id, s);
    CREATE INDEX ON a USING tfidf (lower(body));
    CREATE INDEX ON b USING tfidf (body) WITH (analyzer = 'english');  CREATE INDEX ON b USING tfidf (body);
    CREATE INDEX ON c USING tfidf (body COLLATE "C") WHERE id > 2;
    CREATE INDEX ON parted USING tfidf (body) INCLUDE (s, id);
    CREATE INDEX ON parent USING tfidf (body);  CREATE INDEX ON child USING tfidf (body)"""
# They apply in some rounds. The first can be tested in an index, and the others cannot.
POLICIES = {"a": "id <> 2", "b": "id % 4 <> 0", "parted": "body IS DISTINCT FROM 'red'"}
FUNCTIONS = """
    CREATE FUNCTION twice(float8) RETURNS float8 IMMUTABLE PARALLEL SAFE LANGUAGE sql AS 'SELECT $1 + $1';
    CREATE FUNCTION inlined(term text, doc text, ⟦model tfidf_model⟧⟪analyzer text DEFAULT NULL⟫,
        weighting text DEFAULT NULL) RETURNS float8 STABLE PARALLEL SAFE LANGUAGE sql
        AS 'SELECT tfidf(term, doc, ⟦model⟧⟪analyzer⟫, weighting)';
    CREATE FUNCTION rows_of_a(term text) RETURNS SETOF a STABLE LANGUAGE sql
        AS 'SELECT id, body, tfidf(term, body⟦, (SELECT tfidf_agg(body) FROM a)⟧) FROM a WHERE id < 4';
    CREATE FUNCTION model_of(item text) RETURNS tfidf_model IMMUTABLE LANGUAGE plpgsql AS $$
        DECLARE model tfidf_model;
        BEGIN EXECUTE 'SELECT tfidf_agg(body) FROM ' || item INTO model; RETURN model; END $$"""

METHODS = (
    "seqscan seqscan seqscan hashjoin mergejoin nestloop hashagg sort material memoize bitmapscan indexscan"
)
SWITCHES = [f"enable_{method} = off" for method in METHODS.split()] + [
    "enable_partitionwise_join = on",
    "enable_partitionwise_aggregate = on",
    "from_collapse_limit = 1",
    "geqo_threshold = 2",
    "plan_cache_mode = force_generic_plan",
    "plan_cache_mode = force_generic_plan",
]

# The one refusal that the docs allow of a statement whose documents all have a corpus.
ALLOWED_REFUSAL = "Before PostgreSQL 18"


class CrashError(Exception):
    """The backend died on this statement."""


class Way:
    """A session with its own copy of the tables, views and functions."""

    def __init__(self, db, schema, is_written_out, role):
        self.db, self.schema, self.is_written_out = db.session(), schema, is_written_out
        self.version = self.db.connection.info.server_version // 1_0000
        self.db.run(f"CREATE SCHEMA {schema}")
        self.reset()
        self.db.run(TABLES)
        generator = random.Random(7)
        for table, size in {"a": 5, "b": 6, "c": 7, "parted": 8, "parent": 4, "child": 5}.items():
            weights = [generator.uniform(1, 3) for _ in WORDS]
            bodies = [
                " ".join(generator.choices(WORDS, weights, k=generator.randint(1, 4))) for _ in range(size)
            ]
            rows = "SELECT x, n, n / 9.0 FROM unnest(%s::text[]) WITH ORDINALITY u (x, n)"
            self.db.run(f"INSERT INTO {table} (body, id, s) {rows}", [*bodies, None])
        if self.version >= 18:
            self.db.run(GENERATED)
        self.db.run(render(FUNCTIONS, is_written_out))
        self.db.run(
            f"GRANT ALL ON SCHEMA {schema} TO {role}; GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {role}"
        )
        for table, policy in POLICIES.items():
            self.db.run(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
            self.db.run(f"CREATE POLICY some_rows ON {table} USING ({policy}) WITH CHECK (true)")

    def reset(self, role="NONE"):
        self.db.run(
            f"RESET ALL; SET ROLE {role}; SET search_path = {self.schema}, public; SET test.word = 'pot'"
        )
        self.db.run("SET statement_timeout = '20s'")

    def answer(self, statement):
        """The sorted rows, or the error's SQLSTATE and words."""
        connection, sql = self.db.connection.pgconn, render(statement, self.is_written_out)
        writes = sql.startswith(("INSERT", "UPDATE", "DELETE", "MERGE"))
        if writes:
            connection.exec_(b"BEGIN")
        result = connection.exec_params(sql.encode(), [b"mug red"], [TEXT])
        if connection.status != pq.ConnStatus.OK:
            raise CrashError(sql)
        if result.status == pq.ExecStatus.COMMAND_OK and writes:
            result = connection.exec_(b"SELECT id, s FROM a UNION ALL SELECT id, s FROM b")
        if writes:
            connection.exec_(b"ROLLBACK")
        if result.status == pq.ExecStatus.FATAL_ERROR:
            return (
                f"{result.error_field(pq.DiagnosticField.SQLSTATE).decode()} {result.error_message.decode()}"
            )
        columns = range(result.nfields)
        return sorted(
            [result.get_value(row, column) or b"" for column in columns] for row in range(result.ntuples)
        )


class Comparison:
    def __init__(self, db):
        self.role = db.role()
        names = {"written": True, "plain": False, "indexed": False, "written_indexed": True}
        self.ways = [Way(db, schema, is_written_out, self.role) for schema, is_written_out in names.items()]
        for way in self.ways[2:]:
            way.db.run(INDEXES)
        self.db, self.counts = db, Counter()

    def run_round(self, seed):
        """Yields a report of each statement whose ways disagree."""
        (written, *others), is_parallel = self.ways, seed % 20 == 1
        generator = Generator(seed, written.version, is_parallel)
        self.db.run(
            "VACUUM ANALYZE " + ", ".join(f"{way.schema}.{table}" for way in self.ways for table in "ab")
        )
        for way in self.ways:
            way.reset(self.role if seed % 3 == 0 else "NONE")
        views = []
        while len(views) < VIEWS_IN_A_ROUND:
            known, view = generator.relations, generator.view()
            if isinstance(written.answer(view), str):
                generator.relations = known
                continue
            views.append(view)
            for way in others:
                way.db.run(render(view, way.is_written_out))
        settings = []
        for way in others:
            settings.append("; ".join(f"SET {switch}" for switch in generator.random.sample(SWITCHES, 3)))
            way.db.run(
                settings[-1] + "; SET enable_seqscan = off" * (way is not others[0] and generator.chance(0.7))
            )
        if is_parallel:
            generator.pick(others).db.force_parallel()

        for _ in range(STATEMENTS_IN_A_ROUND):
            statement = generator.statement()
            expected = written.answer(statement)
            if isinstance(expected, str):
                self.counts[f"invalid ({expected[:5]})"] += 1
                continue
            self.counts["statements"] += len(self.ways)
            self.counts["compared"] += 1
            self.counts["with rows"] += bool(expected)
            for way, switches in zip(others, settings, strict=True):
                found = way.answer(statement)
                if isinstance(found, str) and ALLOWED_REFUSAL in found:
                    self.counts["refused"] += 1
                elif found != expected:
                    script = [
                        render(view, way.is_written_out)
                        for view in views
                        if f"{view.split()[2]} " in "".join([*views, statement]).replace(view, "")
                    ]
                    script = ";\n".join([switches, *script, render(statement, way.is_written_out)])
                    place = f"seed {seed}, {way.schema}{', parallel' * is_parallel}"
                    yield f"-- {place}\n{script};\n-- found {found!s:.400}\n-- expected {expected!s:.400}"
        for way in self.ways:
            way.db.run(f"DROP VIEW {', '.join(view.split()[2] for view in views)}")
