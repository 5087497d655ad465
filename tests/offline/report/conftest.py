import csv
import io
from pathlib import Path

import pytest

from scripts.browser import chromium, load, settled, visit
from tests.cli.conftest import touchline  # noqa: F401


class Report:
    """The page as Chromium shows it."""

    def __init__(self, page):
        self.page = page

    def choose(self, **controls):
        """Sets the explorer's controls by their ids, and returns the rows that it downloads."""
        for name, value in controls.items():
            control = self.page.locator(f"#{name.rstrip('_')}")
            control.fill(value) if name in ("from_", "to") else control.select_option(value)
        settled(self.page)
        return self.page.is_visible("#download") and self.download()

    def download(self):
        with self.page.expect_download() as saved:
            self.page.press("#download", "Enter")
        return list(
            csv.DictReader(io.StringIO(saved.value.path().read_bytes().decode("utf-8-sig")))
        )

    def rows(self, selector):
        rows = self.page.locator(f"{selector} tbody tr")
        return rows.evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.innerText))")


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    """Not for the session: the driver's event loop would be in the way of asyncio's tests."""
    (blank := tmp_path_factory.mktemp("blank") / "report.html").touch()
    with chromium() as browser, visit(browser, blank) as opened:
        yield opened


@pytest.fixture
def opened(tab):
    """Opens a folder's report. No page may log an error or ask for anything."""

    def open_report(folder):
        tab.page.emulate_media(media="screen", color_scheme="light")
        tab.page.set_viewport_size({"width": 1280, "height": 900})
        load(tab.page, Path(folder) / "report.html")
        return Report(tab.page)

    tab.problems.clear()
    yield open_report
    assert tab.problems == []
