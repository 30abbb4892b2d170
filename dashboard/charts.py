"""The dashboard's rows of charts. Each chart is one query on the sample, and Superset's settings for it."""

from dataclasses import dataclass
from textwrap import dedent


@dataclass(frozen=True)
class Chart:
    title: str
    sql: str
    settings: dict[str, object]
    # Superset's grid is 12 columns wide, and its heights count steps of 8 pixels.
    width: int
    height: int


def total(column: str) -> dict[str, str]:
    return {"expressionType": "SQL", "sqlExpression": f"sum({column})", "label": column}


def word_cloud(title: str, language: str, group: str, width: int) -> Chart:
    """What sets the reviews that meet the condition `group` apart from the rest."""
    # Many Thai words are two dictionary words, as ผิดหวัง (disappointed) is.
    analyzer = f"tfidf_analyzer('{language}', ngrams => {2 if language == 'thai' else 1})"
    sql = f"""
        SELECT label, score
        FROM (SELECT tfidf_agg(body, {analyzer}) FILTER (WHERE {group}) AS chosen,
                     tfidf_agg(body, {analyzer}) FILTER (WHERE NOT ({group})) AS rest
              FROM reviews WHERE language = '{language}') AS models,
             tfidf_distinctive(chosen, rest, top => 20)"""
    settings = {
        "viz_type": "word_cloud",
        "series": "label",
        "metric": total("score"),
        "rotation": "flat",
        "size_from": 11,
        "size_to": 30,
    }
    return Chart(title, dedent(sql), settings, width, height=38)


def table(title: str, sql: str, columns: list[str], width: int, height: int) -> Chart:
    """A table in descending order of its column `score`."""
    settings: dict[str, object] = {
        "viz_type": "table",
        "query_mode": "raw",
        "all_columns": columns,
        "order_by_cols": ['["score", false]'],
        "allow_render_html": True,
        "column_config": {"score": {"d3NumberFormat": ".2f"}},
    }
    return Chart(title, dedent(sql), settings, width, height)


TREND = Chart(
    "Share of English reviews that mention a word",
    dedent("""
        SELECT date_trunc('month', posted)::date AS month, word,
               tfidf_doc_freq(word, body, 'english')::float8 / count(*) AS share
        FROM reviews, unnest(ARRAY['battery', 'courier', 'firmware', 'recall']) AS word
        WHERE language = 'english'
        GROUP BY month, word"""),
    {
        "viz_type": "echarts_timeseries_line",
        "x_axis": "month",
        "groupby": ["word"],
        "metrics": [total("share")],
        "markerEnabled": True,
        "show_legend": True,
        "x_axis_time_format": "%b",
        "y_axis_format": ".0%",
    },
    width=4,
    height=44,
)

RISING = table(
    "Rising in December",
    """
    SELECT label AS word, doc_freq AS reviews, score
    FROM (SELECT tfidf_agg(body, 'english') FILTER (WHERE posted >= '2026-12-01') AS recent,
                 tfidf_agg(body, 'english') FILTER (WHERE posted < '2026-12-01') AS earlier
          FROM reviews WHERE language = 'english') AS models,
         tfidf_distinctive(recent, earlier, top => 8)
    WHERE p_value < 0.0001""",
    ["word", "reviews", "score"],
    width=3,
    height=44,
)

# Superset draws a cell as HTML only if a tag encloses it.
SEARCH = table(
    "Best matches for “battery charging”",
    """
    SELECT tfidf('battery charging', body, 'english', 'bm25') AS score, stars,
           '<span>' || tfidf_headline('battery charging', body, 'english', max_words => 9)
                    || '</span>' AS review
    FROM reviews
    ORDER BY score DESC, id LIMIT 8""",
    ["score", "stars", "review"],
    width=5,
    height=44,
)

ROWS = [
    [TREND, RISING, SEARCH],
    [
        word_cloud(f"What sets 1-star reviews apart: {language.title()}", language, "stars = 1", width=4)
        for language in ("english", "thai", "vietnamese")
    ],
    [
        word_cloud(category.title(), "english", f"category = '{category}'", width=3)
        for category in ("audio", "phones", "kitchen", "footwear")
    ],
]
