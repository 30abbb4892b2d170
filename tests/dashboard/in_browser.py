"""`make dashboard` in Chromium. It takes minutes, so only `make test-dashboard` runs this file."""

import csv
import itertools
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from scripts.server import REPOSITORY

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=60_000)


class Dashboard:
    def __init__(self, page):
        self.page, self.answers = page, {}
        page.on("requestfinished", self._note)

    def _note(self, request):
        if chart := re.search(r"chart/data.*slice_id%22%3A(\d+)", request.url):
            self.answers[chart[1]] = request

    def data(self):
        """Waits for every chart, and gives the rows that each was sent."""
        while len(self.answers) < max(1, self.page.locator(".dashboard-component-chart-holder").count()):
            self.page.wait_for_event("requestfinished", timeout=60_000)
        answers = {chart: request.response() for chart, request in self.answers.items()}
        assert [answer.text() for answer in answers.values() if not answer.ok] == []
        return {chart: answer.json()["result"][0]["data"] for chart, answer in answers.items()}

    def choose(self, name, typed):
        self.page.get_by_role("combobox", name=f"NATIVE_FILTER-{name}").click(force=True)
        self.page.keyboard.type(typed)
        self.page.wait_for_timeout(1500)  # The list follows the typing after a pause.
        self.page.keyboard.press("Enter")
        self.page.keyboard.press("Escape")
        return self._apply()

    def choose_days(self, column, since, until):
        self.page.get_by_role("button", name=column).click()
        editor = self.page.get_by_role("tooltip").filter(has_text="Edit time range")
        editor.get_by_title("No filter").click()
        self.page.get_by_text("Advanced", exact=True).click()
        for box, day in zip(editor.get_by_role("textbox").all(), [since, until], strict=True):
            box.fill(day)
        expect(editor).to_contain_text(f"{since} ≤ col < {until}")
        editor.get_by_role("button", name="APPLY").click()
        return self._apply()

    def _apply(self):
        self.answers.clear()
        self.page.get_by_role("button", name="Apply", exact=True).click()
        return self.data()


@contextmanager
def dashboard(*variables):
    chromium = shutil.which("chromium") or pytest.fail("this needs Chromium (on Debian: chromium)")
    command = ["make", "--silent", "dashboard", "ARGS=--port=0", *variables]
    options = {"cwd": REPOSITORY, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as make, sync_playwright() as playwright:
        try:
            printed = make.stdout.readline() + make.stdout.readline()
            url, password = re.search(r"(?s)Open (\S+).*password (\w+)", printed).groups()
            browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
            page = browser.new_page(viewport={"width": 1500, "height": 1320})
            board = Dashboard(page)
            page.goto(url + "?standalone=1")
            page.fill("#username", "admin")
            page.fill("#password", password)
            page.keyboard.press("Enter")
            yield board
        finally:
            os.killpg(make.pid, signal.SIGINT)


def test_each_filter_changes_every_chart_of_the_sample():
    with dashboard() as board:
        seen = [board.data()]
        assert len(seen[0]) == 7
        assert all(seen[0].values())
        expect(board.page.locator("mark", has_text="courier").first).to_be_visible()
        if picture := os.environ.get("PICTURE"):
            board.page.wait_for_timeout(3000)  # The charts grow into place.
            board.page.screenshot(path=REPOSITORY / picture)
        seen.append(board.choose("search", "battery OR courier"))
        expect(board.page.locator("mark", has_text="battery").first).to_be_visible()
        seen.append(board.choose("groups", "phones"))
        seen.append(board.choose_days("posted", "2026-02-01", "2026-07-01"))
        for before, after in itertools.pairwise(seen):
            assert [chart for chart in before if before[chart] == after[chart]] == []


def test_a_file_s_names_and_cells_stay_text(tmp_path):
    by, group = "<i>shop</i> {{ 6 * 7 }}'", "<b>O'Neil</b> {{ 1 }} 5% :x"
    texts = [f"The <u>lid</u> leaks <img src=x> {n} times." for n in range(5)]
    with (tmp_path / "odd.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = [["say; it", by], *([text, group] for text in texts), ["A fine mug.", "other"]]
        csv.writer(file, delimiter=";").writerows(rows)
    with dashboard(f"CSV={tmp_path}/odd.csv", "TEXT=say; it", f"BY={by}") as board:
        assert all(board.data().values())
        for text in (f"Texts by {by}", group, texts[0], "A fine mug."):
            expect(board.page.get_by_text(text).first).to_be_visible()
        assert board.page.locator("table").locator("b, u, img").count() == 0
        assert all(board.choose("groups", "O'Neil").values())
        expect(board.page.get_by_text("A fine mug.")).to_have_count(0)
        assert not any(board.choose("search", "'); {{ absent }} \\ %s").values())
