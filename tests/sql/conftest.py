"""A fixture that answers every query twice, with and without an index, and compares the bits."""

import pytest

from tests.database import SAMPLE


class Twins:
    """The tables `t` (the sample) and `d` (empty), twice over: plain, and indexed.

    The index on `t` is built from its rows. That on `d` gets them one by one.
    """

    def __init__(self, db):
        self.plain, self.indexed = db, db.session()
        for session, schema in (self.plain, "plain"), (self.indexed, "indexed"):
            session.run(f"CREATE SCHEMA {schema}; SET search_path = {schema}, public")
        self.run(SAMPLE + "; CREATE TABLE d (id serial, body text)")
        self.indexed.run("SET enable_seqscan = off")
        self.index("t")
        self.index("d")

    def index(self, table, analyzer="standard"):
        option = self.indexed.value("SELECT quote_literal(%s::text)", analyzer)
        self.indexed.run(f"CREATE INDEX ON {table} USING tfidf (body) WITH (analyzer = {option})")

    def run(self, sql, *parameters):
        self.plain.run(sql, *parameters)
        self.indexed.run(sql, *parameters)

    def load(self, *documents):
        self.run("INSERT INTO d (body) SELECT unnest(%s::text[])", list(documents))

    def rows(self, sql, *parameters):
        rows = self.plain.rows(sql, *parameters)
        assert self.indexed.rows(sql, *parameters) == rows
        return rows

    def column(self, sql, *parameters):
        return [value for (value,) in self.rows(sql, *parameters)]

    def scores(self, call, table="d"):
        """The values of `call` in id order, to 6 places, once ranking and filtering have agreed with them."""
        rows = self.rows(f"SELECT id, {call} FROM {table} ORDER BY id")
        ranked = self.column(f"SELECT {call} FROM {table} ORDER BY 1 DESC LIMIT 100")
        assert ranked == sorted((score for _, score in rows), reverse=True)[:100]
        matching = self.column(f"SELECT id FROM {table} WHERE {call} > 0 ORDER BY id")
        assert matching == [key for key, score in rows if score > 0]
        return [round(score, 6) for _, score in rows]


@pytest.fixture
def twins(db):
    return Twins(db)


@pytest.fixture
def sample(db):
    """A database with the table `t`."""
    db.run(SAMPLE)
    return db
