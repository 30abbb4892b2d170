"""SQLAlchemy: the index, and expressions for queries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Double,
    Index,
    SQLColumnExpression,
    Text,
    TextClause,
    func,
    literal,
    text,
)

from pg_tfidf import _sql

__all__ = ["fields", "headline", "matches", "score", "search", "tfidf_index"]

Expression = SQLColumnExpression[Any]


def tfidf_index(
    name: str,
    document: Expression | str,
    *,
    analyzer: str | None = None,
    analyzer_function: str | None = None,
    exact: bool | None = None,
    include: Sequence[str] = (),
    **options: Any,
) -> Index:
    """An index on a column, its name, or `fields(…)`. Other options, as `postgresql_where`, go to Index."""
    if include:
        options["postgresql_include"] = list(include)
    if settings := _sql.index_options(analyzer, analyzer_function, exact):
        options["postgresql_with"] = settings
    key: Any = document
    return Index(name, key, postgresql_using="tfidf", **options)


def fields(columns: Mapping[str, Expression]) -> ColumnElement[Any]:
    """Several columns as one document: `fields({"title^3": Post.title, "body": Post.body})`."""
    names = _verbatim(map(_sql.literal, columns))
    pairs = zip(names, map(_column, columns.values()), strict=True)
    return func.tfidf_fields(*(argument for pair in pairs for argument in pair))


def search(
    typed: str | Expression, analyzer: str = "standard", **options: Unpack[_sql.SearchOptions]
) -> ColumnElement[Any]:
    """What a person typed, under the analyzer of the index that is to serve it."""
    value = typed if isinstance(typed, SQLColumnExpression) else literal(typed, Text)
    settings = [_sql.literal(analyzer), *_sql.named(options, _sql.SearchOptions)]
    return func.tfidf_search(value, *_verbatim(settings))


def matches(search: Expression, document: Expression) -> ColumnElement[bool]:
    """Whether the document matches the search, for `where()`."""
    return func.tfidf_contains(*_arguments(search, document), type_=Boolean)


def score(search: Expression, document: Expression, model: Expression | None = None) -> ColumnElement[float]:
    """The document's score: against its whole column, or against a `model` such as a scalar subquery."""
    return func.tfidf(*_arguments(search, document), *([] if model is None else [model]), type_=Double)


def headline(
    search: Expression, document: Expression, **options: Unpack[_sql.HeadlineOptions]
) -> ColumnElement[str]:
    """The best passage of one column, as escaped HTML with the matches marked."""
    settings = _verbatim(_sql.named(options, _sql.HeadlineOptions))
    return func.tfidf_headline(*_arguments(search, document), *settings, type_=Text)


def _verbatim(pieces: Iterable[str]) -> list[TextClause]:
    """Not `literal_column`: an Index looks for its table in the first column of its expression."""
    return [text(piece) for piece in pieces]


def _arguments(search: Expression, document: Expression) -> tuple[Expression, Expression]:
    _sql.need_search(search, SQLColumnExpression, "search")
    return search, _column(document)


def _column(document: Expression) -> Expression:
    """SQLAlchemy would send a string as a constant, and every row would be the same document."""
    if isinstance(document, str):
        raise TypeError(f"give the column itself, such as Post.body, and not the string {document!r}")
    return document
