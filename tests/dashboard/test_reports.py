"""The charts' queries, without Superset. in_browser.py tests the page."""

import html
import random
import re
from datetime import date, timedelta

import pytest

from dashboard import charts, reports
from demo import load
from demo.source import InputError, Source
from scripts.demo import load_sample
from tests.database import Database

COLUMNS = ["text", "group", "day"]
APART, RISING = "What sets each group apart", "Rising in the latest period"
MATCHES = "Best matches, or the newest texts"


@pytest.fixture(scope="session")
def reviews(cluster):
    cluster.sql("CREATE DATABASE sample")
    load_sample(cluster, "sample")
    with Database(cluster, "sample") as db:
        return db.rows("""SELECT DISTINCT ON (body) body, category, posted::text FROM reviews
                          WHERE language = 'english' ORDER BY body, id""")


def prepare(db, rows, analyzer="english", columns=("--text=text", "--by=group", "--at=day")):
    options = load.parser(None).parse_args([*columns, f"--analyzer={analyzer}"])
    reports.prepare(db.connection, Source("test", COLUMNS, rows), options)


def page(db, by="group", at="day", **filters):
    """Each chart's rows, by its title."""
    given = charts.fixed_filters(**filters)
    return {chart.title: sorted(db.rows(chart.sql(given))) for row in charts.rows(by, at) for chart in row}


def plain(cell):
    return html.unescape(re.sub("</?(span|mark)>", "", cell))


def test_each_filter_changes_every_chart(db, reviews):
    prepare(db, reviews)
    whole = page(db)
    assert [plain(row[1]) for row in whole[RISING][:2]] == ["christmas", "courier"]
    for filters in [
        {"search": "battery"},
        {"groups": ["audio"]},
        {"since": "2026-02-01", "until": "2026-07-01"},
    ]:
        filtered = page(db, **filters)
        assert [title for title in whole if filtered[title] == whole[title]] == [], filters


def test_filtering_equals_loading_only_those_rows(new_database, reviews):
    whole, part = new_database(), new_database()
    prepare(whole, reviews)
    prepare(part, [row for row in reviews if row[1] == "kitchen" and "2026-01-03" <= row[2] < "2026-07-10"])
    filtered, expected = page(whole, groups=["kitchen"], since="2026-01-03", until="2026-07-10"), page(part)
    assert "recall" in [plain(row[1]) for row in filtered[RISING]]
    # The groups that are not chosen stay as the background.
    assert filtered.pop(APART)
    assert not expected.pop(APART)
    assert filtered == expected


def test_the_search_box_takes_the_syntax_of_a_search(db):
    texts = ["The battery life is short.", "Life of the battery", "Battery life and a charger"]
    prepare(db, [(text, None, None) for text in texts])
    ((*_, passage),) = page(db, search='"battery life" -charger')[MATCHES]
    assert plain(passage) == texts[0]
    assert "<mark>battery" in passage
    assert len(page(db, search='(battery" AND')[MATCHES]) == 3


def test_copies_change_no_chart(new_database, reviews):
    once, copied = new_database(), new_database()
    prepare(once, reviews[::5])
    later = [(text.replace(" ", "\u00a0 "), group, "2026-12-31") for text, group, _ in reviews[::25]]
    prepare(copied, reviews[::5] * 3 + later)
    assert page(copied) == page(once)


def test_a_copied_text_is_in_each_of_its_groups(db):
    prepare(db, [("red", "a", "2026-01-02"), ("red", "b", "2026-01-01"), ("blue", None, None)])
    assert db.rows("SELECT * FROM group_sizes(NULL)") == [("(none)", 1), ("a", 1), ("b", 1)]
    assert page(db, groups=["a", "b"])["Texts over time"] == [(date(2026, 1, 1), 1)]


def test_shuffled_dates_and_copies_seldom_show_a_trend(db, reviews):
    draw, first = random.Random(1), date(2026, 1, 5)
    dated = [(text, str(first + timedelta(draw.randrange(7 * 40)))) for text, *_ in reviews]
    prepare(db, [(text, f"variant {n}", day) for text, day in dated for n in range(20)])
    ends = [first + timedelta(weeks=week) for week in range(21, 41)]
    spans = [charts.fixed_filters(since=end - timedelta(weeks=20), until=end) for end in ends]
    assert sum(bool(db.rows(f"SELECT FROM rising({span})")) for span in spans) <= 1


def test_quotes_are_whole_sentences_that_differ(db):
    long = "Mr. Lee says that the lid leaks all over the counter whenever the kettle is full!"
    other = "Two lids cracked within a\nmonth of careful use in our office."
    texts = ["Lid.", f"Nice. {long} Oh well.", long.replace("Lee", "Smithson"), f"Title\n{other}\nBye"]
    prepare(db, [(text, None, None) for text in texts])
    quotes = db.value("SELECT quotes(NULL, 'lid')")
    assert plain(quotes).split("<br>") == [long, other.replace("\n", " ")]
    assert re.findall("<mark>(.*?)</mark>", quotes) == ["lid", "lids"]


@pytest.mark.parametrize(
    ("analyzer", "text", "word", "quote"),
    [
        ("vietnamese", "Giao nhanh. Màn hình rất đẹp. Tốt", "màn hình", "Màn hình rất đẹp."),
        ("standard", "很好。电池不行！退货", "电池", "电池不行！"),
        ("thai", "ส่งไวมาก " * 30 + "รองเท้าใส่สบาย ขอบคุณ", "รองเท้า", "รองเท้าใส่สบาย"),
    ],
    ids=["vietnamese", "chinese", "thai"],
)
def test_quotes_in_other_languages(db, analyzer, text, word, quote):
    prepare(db, [(text, None, None)], analyzer)
    assert plain(db.value("SELECT quotes(NULL, %s)", word)) == quote


def test_cells_hold_no_markup_but_ours(db):
    bold = "<b>o'bold</b>"
    rows = [(f"<img/src=x> &amp; {n}", bold, "2026-01-01") for n in range(3)] + [("other", "b", "2026-01-02")]
    prepare(db, rows, "whitespace")
    shown = page(db, groups=[bold])
    cells = [
        cell for title in (APART, MATCHES) for row in shown[title] for cell in row if isinstance(cell, str)
    ]
    assert {bold, "<img/src=x>", "<img/src=x> &amp; 0"} <= set(map(plain, cells))
    assert set(re.findall(r"</?(\w+)", "".join(cells))) <= {"span", "mark", "br"}


def test_only_the_text_is_needed(db):
    prepare(db, [("The lid leaks.", None, None), ("A good lid.", None, None)], columns=["--text=text"])
    shown = page(db, by=None, at=None)
    assert shown["Commonest words"] == [("good", 1), ("leaks", 1), ("lid", 2)]
    assert all(shown.values())
    assert not any(page(db, search="absent").values())


def test_the_text_column_must_be_named_and_hold_text(db):
    with pytest.raises(InputError, match=r'TEXT=\. Its columns are: "text", "group", "day"'):
        prepare(db, [], columns=[])
    with pytest.raises(InputError, match='"text" of test is empty'):
        prepare(db, [(" ", "a", None)])
