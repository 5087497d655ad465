"""The parts of a page, and how they become one file."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from touchline.models.atomic import replacing
from touchline.offline.report.figures import Figure
from touchline.offline.report.wording import spoken

FILE_NAME = "report.html"
_SCRIPTS = "blocks days formats elements sums views download table trend explorer"
# A page with no server cannot import. The files are modules, so that the linter can check each.
_MODULE_SYNTAX = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)


class Tile(NamedTuple):
    name: str
    figure: str
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    words: str = ""
    figures: Sequence[Figure] = ()
    points: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    terms: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    title: str
    scope: Sequence[str]  # the days, the currency and so on
    decision: Section  # whose title is the headline
    lesson: Section | None
    doubts: Sequence[Section]
    data: Section
    channels: Iterable[Section]
    explorer: dict[str, Any] | None
    further: dict[str, Iterable[Section]]  # by heading


def write_page(directory: Path, page: Page) -> None:
    """The page appears whole, so a browser may reload it at any time."""
    sources = (files(__package__) / f"assets/{name}.js" for name in _SCRIPTS.split())
    script = _MODULE_SYNTAX.sub("", "\n".join(each.read_text("utf-8") for each in sources))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["spoken"] = spoken
    templates.globals |= {"zip": zip, "enumerate": enumerate}
    html = templates.get_template("page.html").render(
        page=page,
        channels=[*page.channels],
        further={heading: shown for heading, own in page.further.items() if (shown := [*own])},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(directory / FILE_NAME) as unfinished:
        unfinished.write_bytes(html.encode())
