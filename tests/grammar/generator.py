"""Random statements from SQL's grammar, with our calls wherever an expression may stand.

Every table, view and subquery has the columns (id int, body text, s float8), and the generator
knows the corpus of each `body`. A statement is written once for two forms: what is between ⟦ and ⟧
is only in the form with its models written out, and what is between ⟪ and ⟫ only in the other.
Every statement has one right set of rows: a LIMIT sorts by all columns, and no float is summed.
"""

import itertools
import random
import re
from dataclasses import dataclass, field, replace

TABLES = ["a", "b", "c", "parted", "parent", "ONLY parent", "parted_low"]
WORDS = ["red", "mug", "pot", "lid", "tray"]
# The corpus of a column that its query makes: the rows of whichever FROM item the query becomes.
OWN = object()


def render(sql, written_out):
    """One of the two forms."""
    opening, closing = "⟪⟫" if written_out else "⟦⟧"
    kept, depth = [], 0
    for piece in re.split("([⟦⟧⟪⟫])", sql):
        depth += (piece == opening) - (piece == closing)
        if depth == 0 and piece not in "⟦⟧⟪⟫":
            kept.append(piece)
    return "".join(kept)


@dataclass(frozen=True)
class Corpus:
    item: str
    document: str = "body"


@dataclass(frozen=True)
class Text:
    """An expression, and its corpus if it has one."""

    sql: str
    corpus: object = None


@dataclass(frozen=True)
class Scope:
    """What an expression may name. `own` is the aliases of its own query, as opposed to outer ones."""

    aliases: dict = field(default_factory=dict)
    own: tuple = ()
    ctes: dict = field(default_factory=dict)

    def adding(self, aliases):
        return replace(self, aliases=self.aliases | aliases, own=(*self.own, *aliases))

    def inner(self):
        return replace(self, own=())


def weighted(*pairs):
    """Makes a method of productions, each with its weight. One that returns None is passed over."""
    weights, productions = pairs[::2], pairs[1::2]

    def produce(self, *arguments):
        while True:
            (production,) = self.random.choices(productions, weights)
            if (made := production(self, *arguments)) is not None:
                return made

    return produce


def costs(fuel):
    """A production that nests, and is passed over when the statement is large enough."""

    def decorate(production):
        def produce(self, *arguments):
            if self.fuel < fuel:
                return None
            self.fuel -= fuel
            return production(self, *arguments)

        return produce

    return decorate


class Generator:
    def __init__(self, seed, version, is_parallel):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.version, self.is_parallel = version, is_parallel
        self.numbers = itertools.count(1)
        self.relations = {table: Corpus(table) for table in TABLES + ["generated"] * (version >= 18)}
        self.fuel = 0
        # What holds for the whole statement: whether it has `$1`, and the CTEs at its head.
        self.has_parameter = False
        self.top = Scope()

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def chance(self, probability):
        return self.random.random() < probability

    def fill(self, template, scope):
        """Puts a new expression in place of each {float}, {int}, {bool} and {term}."""
        kinds = {"float": self.number, "int": self.integer, "bool": self.condition, "term": self.term}
        return re.sub(r"\{(float|int|bool|term)\}", lambda kind: kinds[kind[1]](scope), template)

    def column(self, scope, name):
        if not scope.aliases:
            return None
        return f"{self.pick(scope.own if scope.own and self.chance(0.7) else list(scope.aliases))}.{name}"

    # Our calls

    def document(self, scope):
        """A text with a corpus, if one is in scope."""
        aliases = [alias for alias, corpus in scope.aliases.items() if corpus]
        if not aliases:
            return None
        own = [alias for alias in aliases if alias in scope.own]
        alias = self.pick(own if own and self.chance(0.65) else aliases)
        doc = Text(f"{alias}.body", scope.aliases[alias])
        if self.chance(0.85):
            return doc
        model = f"(SELECT tfidf_agg({doc.corpus.document}) FROM {doc.corpus.item} corpus)"
        scored = f"CASE WHEN {self.pick(['tfidf', 'tfidf_similarity'])}('red', @⟦, {model}⟧) > 0.1 THEN @ END"
        template = self.pick(
            ["left(@, 7)", "coalesce(@, 'mug') || ' tray'", "lower(@)", "@::varchar", scored]
        )
        document = template.replace("@", doc.corpus.document)
        return Text(template.replace("@", doc.sql), replace(doc.corpus, document=document))

    def term(self, scope):
        word = f"'{' '.join(self.random.sample(WORDS, self.pick([1, 1, 2])))}'"
        if self.chance(0.6):
            return word
        choices = [f"(SELECT {word})", "(SELECT max(word) FROM words)", f"lower((SELECT {word})) || ' lid'"]
        choices += [self.column(scope, "body") or word] * 3 + ["$1"] * 2 * self.has_parameter
        return self.pick([*choices, "current_setting('test.word')", "NULL::text", f"{word}::varchar"])

    def typed(self, term, settings=""):
        """A search for the term and an operator."""
        more = self.pick(["", "", " -lid", ' "red mug"', " OR tr*", " +pot"])
        settings += self.pick(["", ", match => 'any'", ", match => 'any', prefix => true"])
        return f"tfidf_search({term} || '{more}'{settings})"

    def call(self, function, term, doc):
        analyzer = self.pick([None] * 8 + ["'english'", "(SELECT 'standard')"])
        weighting = self.pick(["'classic'"] * 4 + ["'bm25'"] * 3 + ["'sklearn'", "(SELECT 'bm25')"])
        counted, sql = doc.corpus.document, doc.sql
        is_search = function in ("tfidf", "tfidf_explain") and "sklearn" not in weighting and self.chance(0.2)
        if function in ("tfidf", "tfidf_explain") and not is_search and self.chance(0.05):
            analyzer, counted, sql = None, f"string_to_array({counted}, ' ')", f"string_to_array({sql}, ' ')"
        counted += f", {analyzer}" if analyzer else ""
        model = f"(SELECT tfidf_agg({counted}) FROM {doc.corpus.item} corpus)"
        named, weighted_by = f", analyzer => {analyzer}" if analyzer else "", f", weighting => {weighting}"
        if is_search:
            return f"{function}({self.typed(term, named + weighted_by)}, {sql}⟦, {model}⟧)"
        settings = named and f"⟪{named}⟫"
        return f"{function}({f'{term}, ' if term else ''}{sql}⟦, {model}⟧{settings}{weighted_by})"

    def score(self, scope, term=None):
        function = self.pick(["tfidf"] * 10 + ["tfidf_similarity", "inlined"])
        doc = self.document(scope)
        return doc and self.call(function, term or self.term(scope), doc)

    # Expressions

    def subquery(self, scope):
        return self.query(scope.inner()).sql

    @costs(1)
    def arithmetic(self, scope):
        forms = [
            "({float} + {float})",
            "coalesce({float}, {float})",
            "greatest({float}, 0.1)",
            "nullif({float}, 0)",
        ]
        forms += ["CASE WHEN {bool} THEN {float} ELSE {float} END", "CASE {int} WHEN 1 THEN {float} END"]
        forms += ["(ARRAY[{float}, 1])[1]", "(SELECT {float})", "(ROW({float}, 1)).f1", "twice({float})"]
        return self.fill(self.pick(forms), scope)

    @costs(3)
    def scalar_subquery(self, scope):
        forms = ["(SELECT max(s) FROM (@) x)", "(ARRAY(SELECT s FROM (@) x ORDER BY 1))[1]"]
        return self.pick([*forms, "(SELECT s FROM (@) x ORDER BY s DESC LIMIT 1)"]).replace(
            "@", self.subquery(scope)
        )

    @costs(3)
    def aggregate_subquery(self, scope):
        rows, scope = self.rows(scope.inner())
        return self.fill(f"(SELECT max({{float}} + {self.pick(scope.own)}.id * 0) ", scope) + f"{rows})"

    number = weighted(
        *(8, score, 4, lambda self, scope: self.column(scope, "s"), 3, arithmetic, 1, scalar_subquery),
        *(1, aggregate_subquery, 0.3, lambda self, scope: "0.2::float8"),
    )

    integer = weighted(
        *(4, lambda self, scope: self.column(scope, "id"), 0.5, lambda self, scope: "(1 + 1)"),
        *(2, lambda self, scope: f"({self.number(scope)} * 6)::int"),
    )

    def small(self, scope):
        # Workers keep the first LIMIT that they are given, which is PostgreSQL's own fault.
        if self.is_parallel:
            return "2"
        return f"coalesce(abs({self.integer(scope)}) % 4, 1)"

    def search(self, scope):
        if self.chance(0.4) and scope.aliases:
            term = self.typed(self.term(scope)) if self.chance(0.4) else self.term(scope)
            return f"tfidf_contains({term}, {self.column(scope, 'body')})"
        score = self.score(scope)
        return score and self.pick(["@ > 0", "@ > 0", "0 < @", "@ >= 0.2", "@ > 0.3"]).replace("@", score)

    def comparison(self, scope):
        forms = [
            "{float} < {float}",
            "{int} = {int}",
            "{int} <= {int}",
            "{float} IS NOT NULL",
            "{int} % 2 = 0",
        ]
        forms += [
            "{float} IN (VALUES ({float}), (0))",
            "0::float8 IN (VALUES ({float}), (1))",
            "{int} IN (1, {int})",
        ]
        return self.fill(self.pick(forms), scope)

    @costs(1)
    def logic(self, scope):
        forms = ["({bool} AND {bool})", "({bool} OR {bool})", "({bool} OR {bool})", "NOT ({bool})"]
        return self.fill(self.pick([*forms, "({bool}) IS NOT TRUE"]), scope)

    @costs(3)
    def quantified(self, scope):
        forms = ["{int} IN (SELECT id FROM", "{int} NOT IN (SELECT id FROM", "{float} > ANY (SELECT s FROM"]
        forms += [
            "{float} <= ALL (SELECT s FROM",
            "({int}, {float}) IN (SELECT id, s FROM",
            "EXISTS (SELECT FROM",
        ]
        return f"{self.fill(self.pick(forms), scope)} ({self.subquery(scope)}) x)"

    @costs(3)
    def exists(self, scope):
        """One that can be joined or hashed, as its only link to the outer row is an equality."""
        rows, inner = self.rows(self.top if self.chance(0.7) else scope.inner(), always_where=True)
        link = f"{self.integer(inner)} = {self.integer(scope)}"
        limit = f" LIMIT {self.small(scope)}" if self.chance(0.2) else ""
        before = self.pick(["", "NOT ", self.fill("{int} = 1 OR ", scope)])
        return f"({before}EXISTS (SELECT {rows} AND {link}{limit}))"

    condition = weighted(5, search, 4, comparison, 3, logic, 1.5, quantified, 2, exists)

    # Items of FROM. Each gives its SQL, and the corpus of each alias's `body`.

    def relation(self, scope):
        known = self.relations | scope.ctes
        name = self.pick(list(scope.ctes) if scope.ctes and self.chance(0.5) else list(known))
        alias = self.name("t")
        sample = ""
        if name in ("a", "b") and self.chance(0.05):
            sample = f" TABLESAMPLE BERNOULLI (100 * sign({self.small(scope)})) REPEATABLE (1)"
        return f"{name} {alias}{sample}", {alias: known[name]}

    def named_query(self, scope):
        """A query to be read by name or alias. Only one that stands alone can be its own corpus."""
        stands_alone = self.chance(0.5)
        query = self.query(self.top if stands_alone else scope.inner())
        if query.corpus is OWN:
            return replace(query, corpus=Corpus(f"({query.sql})") if stands_alone else None)
        return query

    @costs(2)
    def derived_table(self, scope):
        query, alias = self.named_query(scope), self.name("q")
        return f"LATERAL ({query.sql}) {alias}", {alias: query.corpus}

    @costs(1)
    def lateral_function(self, scope):
        alias, doc, term = self.name("f"), self.document(scope), self.term(scope)
        forms = [
            f"ROWS FROM (generate_series(1, {self.small(scope)}), lower('X'), unnest(ARRAY[0.5::float8]))",
            "unnest(ARRAY[{int}], ARRAY['pot'], ARRAY[{float}, {float}])",
            "ROWS FROM (abs({int}), jsonb_each_text(jsonb_build_object('k', {float})), sqrt(0.25::float8))",
            "LATERAL (VALUES ({int}, 'lid', {float}), (0, 'red', {float}))",
            f"rows_of_a({term})",
        ]
        form = self.pick(forms)
        if doc and self.chance(0.5):
            keywords = (
                f"ROWS FROM (abs(1), {self.call('tfidf_keywords', None, doc)}) {alias} (id, body, label, s)"
            )
            explained = f"{self.call('tfidf_explain', term, doc)} {alias} (body, id, n, tf, df, docs, idf, s)"
            scalar = f"ROWS FROM (abs(1), lower('X'), {self.call('tfidf', term, doc)}) {alias} (id, body, s)"
            return self.pick([keywords, explained, scalar]), {alias: None}
        columns = "(id, k, body, s)" if "jsonb" in form else "(id, body, s)"
        return f"{self.fill(form, scope)} {alias} {columns}", {alias: None}

    @costs(1)
    def made_table(self, _scope):
        items = ["(VALUES (1, 'red mug', 0::float8), (2, 'red red pot', 1), (3, NULL, 2), (4, 'lid', 3))"]
        items += ["unnest(ARRAY[1, 2, 3], ARRAY['red mug', 'pot', 'mug lid'], '{1}'::float8[])"]
        items += ["unnest(ARRAY[1, 2], ARRAY(SELECT word FROM words ORDER BY 1), '{1}'::float8[])"]
        item, alias = self.pick(items), self.name("m")
        return f"{item} {alias} (id, body, s)", {alias: Corpus(f"(SELECT * FROM {item} made (id, body, s))")}

    @costs(2)
    def join(self, scope):
        kind = self.pick(["JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
        left, aliases = self.item(scope)
        right, more = self.item(scope.adding(aliases) if kind in ("JOIN", "LEFT JOIN") else scope)
        on = f"{self.pick(list(aliases))}.id = {self.pick(list(more))}.id + {self.pick([0, 0, 2])}"
        if self.chance(0.3):
            extra = self.condition(scope.adding(aliases | more))
            on = f"{on} AND {extra}" if kind == "FULL JOIN" or self.chance(0.7) else extra
        if len(aliases) == len(more) == 1 and kind != "FULL JOIN" and self.chance(0.1):
            (first,), (second,), alias = aliases, more, self.name("j")
            if first[0] in "tq" and second[0] in "tq" and "generated" not in left + right:
                joined = f"({left} {kind} {right} ON {on}) {alias} (other, text, x, id, body, s)"
                return joined, {alias: more[second]}
        return f"({left} {kind} {right} ON {on})", aliases | more

    item = weighted(7, relation, 4, derived_table, 3, join, 1, lateral_function, 0.7, made_table)

    def rows(self, scope, always_where=False):
        """`FROM … WHERE …`, and the scope that it makes."""
        items = []
        while not items or (self.fuel > 1 and len(items) < 3 and self.chance(0.25)):
            item, aliases = self.lateral_function(scope) if items and self.chance(0.5) else self.item(scope)
            self.fuel -= bool(items)
            items.append(item)
            scope = scope.adding(aliases)
        where = f" WHERE ({self.condition(scope)})" if always_where or self.chance(0.5) else ""
        return f"FROM {', '.join(items)}{where}", scope

    # Queries

    def text(self, scope):
        return self.document(scope) or Text(self.column(scope, "body"))

    def select(self, scope):
        rows, inner = self.rows(scope)
        text, number = self.text(inner), self.number(inner)
        if self.chance(0.1):
            terms = ["unnest(ARRAY['red', 'mug'])", f"max({self.column(inner, 'body')}) OVER ()"]
            number = self.score(inner, self.pick(terms)) or number
        elif self.chance(0.05):
            frame = f"ORDER BY {{float}} GROUPS {self.small(scope)} PRECEDING"
            number = self.fill(f"max({{float}}) OVER (PARTITION BY {{int}} {frame})", inner)
        columns = f"{self.integer(inner)} AS id, {text.sql}::text AS body, {number} AS s"
        ranked = f" ORDER BY s DESC, id, body LIMIT {self.pick([self.small(scope), '3'])}"
        tail = self.pick(
            ["", "", "", "", " OFFSET 0", ranked, ranked, " ORDER BY s DESC FETCH FIRST 2 ROWS WITH TIES"]
        )
        if not tail and self.chance(0.1):
            tail = self.fill(" ORDER BY {float} DESC, 1, 2, 3 LIMIT 4", inner)
        elif self.chance(0.1):
            columns = f"DISTINCT {columns}"
        return Text(f"SELECT {columns} {rows}{tail}", text.corpus)

    def grouped(self, scope):
        rows, inner = self.rows(scope)
        alias = self.pick(inner.own)
        anchored = self.fill(f"({{float}} + {alias}.id * 0)", inner)
        grouping = self.pick(["@", "@", "ROLLUP (@)", "GROUPING SETS ((@), ())"])
        having = self.pick(["", "", f" HAVING min({anchored}) IS NOT NULL"])
        corpus = inner.aliases[alias]
        doc = Text(f"{alias}.body", corpus)
        match self.pick(["document", "document", "score", "id"] if corpus else ["id"]):
            case "document":
                term = self.pick(["'red'", f"{alias}.body", f"max({alias}.body)", "(SELECT 'pot')"])
                columns = f"count(*)::int AS id, {doc.sql} AS body, {self.call('tfidf', term, doc)} AS s"
                return Text(
                    f"SELECT {columns} {rows} GROUP BY {grouping.replace('@', doc.sql)}{having}", corpus
                )
            case "score":
                key = self.call("tfidf", "'red'", doc)
                repeated = "count(*)::int"
                # Before 18, PostgreSQL cannot match the copies of a key that has a subquery.
                if corpus.item in TABLES and corpus.document == "body":
                    key = f"tfidf('red', {doc.sql}⟦, model_of('{corpus.item}')⟧)"
                    repeated, having = (
                        f"({key} * 9)::int",
                        self.pick([having, f" HAVING {key} IS NULL OR count(*) > 1"]),
                    )
                columns = f"{repeated} AS id, max({doc.sql}) AS body, {key} AS s"
                return Text(f"SELECT {columns} {rows} GROUP BY {grouping.replace('@', '3')}{having}", OWN)
        total = self.pick([f"max({anchored})", self.fill(f"min({alias}.s) FILTER (WHERE {{bool}})", inner)])
        total = self.pick(
            [total, total, f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {anchored})", f"(SELECT {total})"]
        )
        joined = f"string_agg({alias}.body, ' ' ORDER BY {alias}.body)"
        columns = f"{alias}.id::int AS id, {joined} AS body, {total} AS s"
        return Text(f"SELECT {columns} {rows} GROUP BY {grouping.replace('@', '1')}{having}", OWN)

    @costs(3)
    def set_operation(self, scope):
        operator = self.pick(["UNION ALL", "UNION ALL", "UNION", "EXCEPT", "INTERSECT ALL"])
        branches = [self.query(scope).sql for _ in range(2)]
        # A branch that returns an outer column as it is can fail an assertion of PostgreSQL's own.
        if operator == "UNION ALL" and scope.aliases:
            branches = [f"SELECT id + 0 id, body || '' body, s + 0 s FROM ({sql}) x" for sql in branches]
        return Text(f"({branches[0]}) {operator} ({branches[1]})", OWN)

    def cte(self, scope):
        """A WITH clause, and the scope that it makes."""
        name, query = self.name("w"), self.named_query(scope)
        clause = f"WITH {name} AS {self.pick(['', 'MATERIALIZED', 'NOT MATERIALIZED'])} ({query.sql})"
        return clause, replace(scope, ctes=scope.ctes | {name: query.corpus})

    @costs(2)
    def with_cte(self, scope):
        clause, scope = self.cte(scope)
        query = self.pick([self.select, self.select, self.grouped])(scope)
        return replace(query, sql=f"{clause} {query.sql}")

    @costs(4)
    def recursive(self, scope):
        name, table = self.name("r"), self.pick(TABLES)
        inner = scope.adding({name: None, f"{name}_rows": Corpus(table)})
        step = f"SELECT {name}.id + 1, {name}_rows.body, {self.number(inner)} FROM {name}"
        step += f" JOIN {table} {name}_rows ON {name}_rows.id = {name}.id WHERE {name}.id < 4"
        first = self.fill("SELECT 1 AS id, 'red'::text AS body, {float} AS s", scope)
        return Text(f"WITH RECURSIVE {name} AS ({first} UNION {step}) TABLE {name}", OWN)

    query = weighted(10, select, 2.5, grouped, 1.5, set_operation, 1.5, with_cte, 0.3, recursive)

    # Statements

    def view(self):
        """CREATE VIEW. Later statements read it."""
        self.fuel, self.has_parameter, self.top = self.pick([0, 2, 4]), False, Scope()
        known, self.relations = (
            self.relations,
            {name: Corpus(name) for name in TABLES} if self.chance(0.7) else self.relations,
        )
        query, name, is_barrier = self.named_query(self.top), self.name("v"), self.chance(0.2)
        self.relations = known | {name: Corpus(name) if is_barrier else query.corpus}
        return f"CREATE VIEW {name} WITH (security_barrier = {is_barrier}) AS {query.sql}"

    def write(self):
        table = self.pick(["a", "b", "generated"] if self.version >= 18 else ["a", "b"])
        scope = self.top.adding({"t": Corpus(table)})
        returning = self.fill(" RETURNING t.id, {float}", scope)
        if self.version >= 18 and self.chance(0.5):
            rows = dict.fromkeys(["old", "new"], Corpus(table))
            first, second = (self.number(self.top.adding(rows)) for _ in range(2))
            # PostgreSQL 18.6 crashes by itself on `old` or `new` to the left of a hashed IN.
            first = "0" if " IN (" in first else first
            returning = f" RETURNING t.id, {first}, (SELECT {second})"
        match self.pick(["insert", "upsert", "update", "delete", "merge"]):
            case "insert":
                rows = f"SELECT 99 + row_number() OVER (ORDER BY s), s FROM ({self.subquery(self.top)}) x"
                return f"INSERT INTO {table} AS t (id, s) {rows}{returning}"
            case "upsert":
                change = self.fill("SET s = {float} WHERE {bool}", scope.adding({"excluded": Corpus(table)}))
                conflict = f"ON CONFLICT (id) DO UPDATE {change}"
                return f"INSERT INTO {table} AS t (id) VALUES (1), (99) {conflict}{returning}"
            case "update":
                change = self.pick(["SET s = {float}", "SET (s, id) = (SELECT {float}, t.id)"])
                return f"UPDATE {table} t {self.fill(change + ' WHERE {bool}', scope)}{returning}"
            case "delete":
                item, aliases = self.item(self.top)
                where = self.condition(scope.adding(aliases))
                return f"DELETE FROM {table} t USING {item} WHERE {where}{returning}"
        source = self.top.adding({"c": Corpus("c")})
        actions = self.fill(
            "WHEN MATCHED AND {bool} THEN UPDATE SET s = {float}", source.adding({"t": Corpus(table)})
        )
        actions += self.fill(" WHEN NOT MATCHED THEN INSERT (id, s) VALUES (c.id, {float})", source)
        returning = (
            f" RETURNING t.id, t.s, {self.score(scope, 'merge_action()')}" if self.version >= 17 else ""
        )
        return f"MERGE INTO {table} t USING c ON c.id = t.id {actions}{returning}"

    def statement(self):
        """One statement, which may use a text parameter."""
        self.fuel, self.has_parameter, self.top = self.pick([1, 3, 5, 7, 10]), True, Scope()
        if self.chance(0.1):
            return self.write()
        if self.chance(0.9):
            return self.query(self.top).sql
        clause, self.top = self.cte(self.top)
        return f"{clause} {self.select(self.top).sql}"
