"""The parts of a page, and how they become one file."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import jinja2

from touchline.models.atomic import replacing
from touchline.offline.report.plotting import Chart

FILE_NAME = "report.html"


@dataclass(frozen=True)
class Table:
    """The first column is text and the rest are figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    folded_as: str = ""  # the words to click on, for a table that starts closed


@dataclass(frozen=True)
class Section:
    title: str
    how_to_read: str
    charts: Sequence[Chart] = ()
    table: Table | None = None
    meanings: dict[str, str] = field(default_factory=dict)  # of the models' names


@dataclass(frozen=True)
class Opening:
    title: str
    facts: Sequence[tuple[str, str]]  # a figure, and what it counts
    headline: str
    points: Sequence[str]
    cautions: Sequence[str]


def write_page(directory: Path, opening: Opening, parts: dict[str, Iterable[Section]]) -> None:
    """`parts` are by heading. The page appears whole, so a browser may reload it at any time."""
    ours = files(__package__)
    script = "\n".join(
        file.read_text("utf-8")
        for file in (files("plotly") / "package_data/plotly.min.js", ours / "draw.js")
    )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        opening=opening,
        parts={heading: shown for heading, sections in parts.items() if (shown := [*sections])},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(directory / FILE_NAME) as unfinished:
        unfinished.write_bytes(page.encode())
