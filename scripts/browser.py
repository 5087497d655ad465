"""Headless Chromium, for tests and measurements of pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

from scripts.programs import find_or_install

# The script says when it is drawing. This waits inside the page, which is quicker than polling.
_SETTLED = """async () => {
  while (document.querySelector('[aria-busy=true]')) await new Promise((go) => setTimeout(go, 2));
}"""


class Visit(NamedTuple):
    page: Page
    problems: list[str]  # errors and further requests


@contextmanager
def chromium() -> Iterator[Browser]:
    program = find_or_install("chromium", debian="chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def visit(browser: Browser, file: Path) -> Iterator[Visit]:
    """Open a file with the network off, and note all that a self-contained page should not do."""
    with browser.new_context(offline=True, has_touch=True) as context:
        page, problems = context.new_page(), list[str]()
        page.on("console", lambda m: problems.append(m.text) if m.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("request", lambda r: problems.append(r.url) if not _is_own(r.url) else None)
        load(page, file)
        yield Visit(page, problems)


def load(page: Page, file: Path) -> None:
    page.goto(file.resolve().as_uri())
    settled(page)


def settled(page: Page) -> None:
    page.evaluate(_SETTLED)


def _is_own(address: str) -> bool:
    return address.startswith(("blob:", "data:")) or address.endswith("/report.html")
