"""Django: the extension and the index for migrations, and expressions for queries."""

from collections.abc import Mapping
from typing import Any, Unpack

from django.contrib.postgres.indexes import PostgresIndex
from django.contrib.postgres.operations import CreateExtension
from django.db.models import BooleanField, Expression, Field, FloatField, Func, TextField, Value
from django.db.models.expressions import Combinable

from pg_tfidf import _sql

__all__ = ["Fields", "Headline", "Matches", "Score", "Search", "TfidfExtension", "TfidfIndex"]

# A string names a field of the model.
Document = str | Combinable


class TfidfExtension(CreateExtension):
    """A migration's operation: CREATE EXTENSION tfidf."""

    def __init__(self) -> None:
        super().__init__("tfidf")


class TfidfIndex(PostgresIndex):
    """An index on one field or expression. `name`, `include` and `condition` are as for any index."""

    suffix = "tfidf"

    def __init__(
        self,
        *expressions: Any,
        analyzer: str | None = None,
        analyzer_function: str | None = None,
        exact: bool | None = None,
        **options: Any,
    ) -> None:
        self.settings: dict[str, Any] = {
            "analyzer": analyzer,
            "analyzer_function": analyzer_function,
            "exact": exact,
        }
        super().__init__(*expressions, **options)
        if len(self.fields) + len(self.expressions) != 1:
            raise ValueError("a TfidfIndex has one key: join several with Fields('title', 'body')")

    def deconstruct(self) -> Any:
        path, arguments, options = super().deconstruct()
        given = {name: value for name, value in self.settings.items() if value is not None}
        return path, arguments, options | given

    def get_with_params(self) -> list[str]:
        return [f"{name} = {value}" for name, value in _sql.index_options(**self.settings).items()]


class _Verbatim(Expression):
    """SQL from `_sql`. A Value would become a parameter under server-side binding."""

    def __init__(self, sql: str) -> None:
        super().__init__(output_field=TextField())
        self.sql = sql

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return self.sql, ()

    def get_group_by_cols(self) -> list[Any]:
        return []


class Fields(Func):
    """Several fields as one document: `Fields("title^3", "body")`.

    A dict gives names to other fields or expressions: `Fields({"title^3": "name", "tags": F("data__tags")})`.
    """

    function = "tfidf_fields"
    output_field = Field()

    def __init__(self, *fields: str | Mapping[str, Document]) -> None:
        arguments: list[Document] = []
        for field in fields:
            pairs = {field: field.partition("^")[0]} if isinstance(field, str) else field
            for name, value in pairs.items():
                arguments += [_Verbatim(_sql.literal(name)), value]
        super().__init__(*arguments)


class Search(Func):
    """What a person typed, under the analyzer of the index that is to serve it."""

    function = "tfidf_search"
    output_field = Field()

    def __init__(
        self, typed: str | Combinable, analyzer: str = "standard", **options: Unpack[_sql.SearchOptions]
    ) -> None:
        text = typed if isinstance(typed, Combinable) else Value(typed, TextField())
        settings = [_sql.literal(analyzer), *_sql.named(options, _sql.SearchOptions)]
        super().__init__(text, *map(_Verbatim, settings))


class _OfSearch(Func):
    def __init__(self, search: Search, document: Document, *more: Combinable) -> None:
        _sql.need_search(search, Combinable, "Search")
        super().__init__(search, document, *more)


class Matches(_OfSearch):
    """Whether the document matches the search, for `filter()`."""

    function = "tfidf_contains"
    output_field = BooleanField()


class Score(_OfSearch):
    """The document's score: against its whole column, or against a `model` expression."""

    function = "tfidf"
    output_field = FloatField()

    def __init__(self, search: Search, document: Document, model: Combinable | None = None) -> None:
        super().__init__(search, document, *([] if model is None else [model]))


class Headline(_OfSearch):
    """The best passage of one field, as escaped HTML with the matches marked."""

    function = "tfidf_headline"
    output_field = TextField()

    def __init__(self, search: Search, document: Document, **options: Unpack[_sql.HeadlineOptions]) -> None:
        super().__init__(search, document, *map(_Verbatim, _sql.named(options, _sql.HeadlineOptions)))
