"""The dashboard's filters and charts. A chart is one query on reports.sql, and Superset's settings."""

import json
from dataclasses import dataclass

# Superset renders this for each query. The reports apply the filters, so it must not apply them again.
FILTERS = """decoded('{{ ({
    "search": filter_values("search", remove_filter=True) | join(" ") | trim or none,
    "groups": filter_values("groups", remove_filter=True) or none,
    "since": get_time_filter(strftime="%Y-%m-%d").from_expr,
    "until": get_time_filter(strftime="%Y-%m-%d").to_expr
} | tojson).encode().hex() }}')"""


def fixed_filters(**filters: object) -> str:
    """What FILTERS renders as, for running a chart without Superset."""
    return f"decoded('{json.dumps(filters, default=str).encode().hex()}')"


@dataclass(frozen=True)
class Chart:
    title: str
    # It reads the filters from `f`.
    select: str
    settings: dict[str, object]
    # Superset's grid is 12 columns wide, and its heights count steps of 8 pixels.
    width: int
    height: int

    def sql(self, filters: str = FILTERS) -> str:
        return f"SELECT report.* FROM {filters} AS f, LATERAL ({self.select}) AS report"


def total(column: str) -> dict[str, str]:
    return {"expressionType": "SQL", "sqlExpression": f"sum({column})", "label": column}


def table(title: str, columns: dict[str, str], source: str, width: int, height: int) -> Chart:
    """The `columns`, given as a heading and its SQL, in the order of `source`'s rows."""
    cells = ", ".join(f'{value} AS "{heading}"' for heading, value in columns.items())
    settings: dict[str, object] = {
        "viz_type": "table",
        "query_mode": "raw",
        "all_columns": list(columns),
        "order_by_cols": [json.dumps(["place", True])],
        "allow_render_html": True,
        "show_cell_bars": False,
        "table_timestamp_format": "%Y-%m-%d",
        "column_config": {"quotes": {"columnWidth": 300}},
    }
    select = f"SELECT r.ordinality AS place, {cells} FROM {source} WITH ORDINALITY AS r"
    return Chart(title, select, settings, width, height)


def over_time(title: str, report: str, metric: str, **settings: object) -> Chart:
    settings |= {"x_axis": "period", "metrics": [total(metric)], "x_axis_time_format": "%e %b %y"}
    return Chart(title, f"SELECT * FROM {report}(f)", settings, width=4, height=40)


def rows(by: str | None, at: str | None) -> list[list[Chart]]:
    """The charts that the columns allow. `by` and `at` are the user's names for them, for titles only."""
    word = {"word": "cell(escaped(r.word))", "texts": "r.texts"}
    group = {"group": "cell(escaped(r.name))"}
    cloud: dict[str, object] = {
        "viz_type": "word_cloud",
        "series": "word",
        "metric": total("texts"),
        "rotation": "flat",
        "size_from": 11,
        "size_to": 30,
    }
    overview = [Chart("Commonest words", "SELECT * FROM common(f, 30)", cloud, 4 if at else 12, height=40)]
    findings = []
    width = 6 if at else 12
    if by:
        columns = group | word | {"elsewhere": "r.elsewhere", "quotes": "quotes(r.within, r.word)"}
        findings.append(table(f"What sets each {by} apart", columns, "apart(f)", width, 58))
    else:
        columns = word | {"quotes": "quotes(f, r.word)"}
        findings.append(table("What the texts say", columns, "common(f, 12)", width, 58))
    if at:
        lines = {"groupby": ["word"], "markerEnabled": True, "show_legend": True, "y_axis_format": ".0%"}
        overview += [
            over_time("Texts over time", "volume", "texts", viz_type="echarts_timeseries_bar"),
            over_time(
                "Share of texts with a word", "trend", "share", viz_type="echarts_timeseries_line", **lines
            ),
        ]
        columns = word | {
            "since": "(r.recent).since",
            "before": "r.before",
            "quotes": "quotes(r.recent, r.word)",
        }
        findings.append(table("Rising in the latest period", columns, "rising(f)", width, 58))
    columns = {"day": "r.posted"} if at else {}
    columns |= {"group": "cell(escaped(array_to_string(r.names, ', ')))"} if by else {}
    details = [
        table(
            "Best matches, or the newest texts",
            columns | {"text": "cell(r.passage)"},
            "matches(f)",
            9 if by else 12,
            44,
        )
    ]
    if by:
        details.append(table(f"Texts by {by}", group | {"texts": "r.texts"}, "group_sizes(f)", 3, 44))
    return [overview, findings, details]


def native_filter(key: str, name: str, kind: str, target: dict[str, object], **controls: bool) -> object:
    """A filter that reaches every chart."""
    return {
        "id": f"NATIVE_FILTER-{key}",
        "type": "NATIVE_FILTER",
        "name": name,
        "filterType": kind,
        "targets": [target],
        "controlValues": controls,
        "defaultDataMask": {"extraFormData": {}, "filterState": {}, "ownState": {}},
        "cascadeParentIds": [],
        "scope": {"rootPath": ["ROOT_ID"], "excluded": []},
    }
