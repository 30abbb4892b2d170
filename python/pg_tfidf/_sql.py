"""What the ORMs share. Settings go into the SQL as literals, which the planner can match to an index."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import TypedDict


class SearchOptions(TypedDict, total=False):
    """The settings of `tfidf_search`. One that is left out has the server's default."""

    weighting: str
    match: str
    prefix: bool
    typos: bool
    loose: bool
    synonyms: Mapping[str, Sequence[str]]


class HeadlineOptions(TypedDict, total=False):
    """The settings of `tfidf_headline`."""

    max_words: int
    start_sel: str
    stop_sel: str
    escape: bool


def literal(value: object) -> str:
    """SQL for a constant. It has no % or : for a driver or an ORM to take for a parameter."""
    if isinstance(value, bool | int):
        return json.dumps(value)
    if isinstance(value, Mapping):
        value = json.dumps(dict(value), ensure_ascii=False)
    if not isinstance(value, str):
        raise TypeError(f"a tfidf setting must be a string, a whole number, a bool or a dict, not {value!r}")
    escaped = re.sub(r"[%:'\\]", lambda special: f"\\x{ord(special[0]):02x}", value)
    return f"'{value}'" if escaped == value else f"E'{escaped}'"


def named(options: Mapping[str, object], known: type) -> list[str]:
    """`name => value` for each option that is not None. `known` is the TypedDict that lists them."""
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"there is no setting {name!r}: choose from {', '.join(known.__annotations__)}")
    return [f'"{name}" => {literal(value)}' for name, value in options.items() if value is not None]


def index_options(analyzer: str | None, analyzer_function: str | None, exact: bool | None) -> dict[str, str]:
    given = {"analyzer": analyzer, "analyzer_function": analyzer_function, "exact": exact}
    return {name: literal(value) for name, value in given.items() if value is not None}


def need_search(value: object, kind: type, maker: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"the first argument must be a search, as in {maker}('red kettle', 'english')")
