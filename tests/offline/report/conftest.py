from contextlib import ExitStack
from pathlib import Path

import pytest

from scripts.browser import chromium, visit
from tests.cli.conftest import touchline  # noqa: F401

DRAWN = "[...document.querySelectorAll('figure')].every(f => f.querySelector('.xy'))"


class Report:
    """The page as Chromium shows it."""

    def __init__(self, page):
        self.page = page
        self.opening = page.inner_text("header")
        self.titles = page.locator("h3").all_inner_texts()

    def section(self, title):
        return self.page.locator("section", has=self.page.locator(f"h3:text-is('{title}')"))

    def texts(self, title, selector):
        return self.section(title).locator(selector).all_text_contents()

    def traces(self, title):
        return self.section(title).locator("figure > div").first.evaluate("chart => chart.data")

    def rows(self, title):
        rows = self.section(title).locator("tbody tr")
        return rows.evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.textContent))")


@pytest.fixture(scope="module")
def browser():
    """Not for the session: the driver's event loop would be in the way of asyncio's tests."""
    with chromium() as running:
        yield running


@pytest.fixture
def opened(browser):
    """Opens a folder's report. No page may log an error or ask for anything."""
    visits = []
    with ExitStack() as stack:

        def open_report(folder):
            visits.append(stack.enter_context(visit(browser, Path(folder) / "report.html")))
            assert visits[-1].page.evaluate(DRAWN)
            return Report(visits[-1].page)

        yield open_report
    assert [problem for each in visits for problem in each.problems] == []
