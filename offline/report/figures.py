"""Charts and tables as plain data, which `assets/figures.html` draws.

Places are percentages and text is HTML, so a figure fits any width and needs no script.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import ClassVar, NamedTuple


@dataclass(frozen=True)
class Table:
    """The first column names the rows. On a narrow screen, a wide table's rows become cards."""

    kind: ClassVar = "table"
    columns: Mapping[str, Sequence[str]] | Sequence[tuple[str, Sequence[str]]]
    shades: Sequence[Sequence[float]] = ()  # from 0 to 1, by row, for the cells after the first
    title: str = ""
    is_text: bool = False  # and so set flush left

    @property
    def named(self) -> list[tuple[str, Sequence[str]]]:
        return list(self.columns.items() if isinstance(self.columns, Mapping) else self.columns)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(cells for _, cells in self.named), strict=True))


@dataclass(frozen=True)
class Bar:
    name: str
    length: float | None
    figure: str
    note: str = ""
    tone: str = "plain"  # or a standing
    verdict: str = ""
    interval: Sequence[float] | None = None


@dataclass(frozen=True)
class Bars:
    kind: ClassVar = "bars"
    bars: Sequence[Bar]
    title: str = ""
    mark: float | None = None  # where a line crosses every bar
    mark_name: str = ""
    end: float | None = None  # longer bars are cut

    def place(self, length: float) -> float:
        ends = (max([each.length or 0, *(each.interval or ())]) for each in self.bars)
        end = max(self.end or max(ends), (self.mark or 0) * 1.15)
        return round(min(max(length / (end or 1), 0), 1) * 100, 2)


class Line(NamedTuple):
    name: str
    x: Sequence[float]
    y: Sequence[float]


class Point(NamedTuple):
    name: str
    x: float
    y: float


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    written: Callable[[Sequence[float]], list[str]]

    @classmethod
    def over(
        cls,
        title: str,
        low: float,
        high: float,
        written: Callable[[Sequence[float]], list[str]] | None = None,
        least_step: float = 1e-9,
    ) -> Axis:
        """With round ticks, few enough for a phone."""
        rough = max((high - low or 1) / 4, least_step)
        unit = 10 ** floor(log10(rough))
        step = next(each * unit for each in (1, 2, 5, 10) if each * unit >= rough)
        first = floor(low / step)
        ticks = [each * step for each in range(first, max(ceil(high / step), first + 1) + 1)]
        places = max(-floor(log10(step)), 0)
        return cls(title, ticks, written or (lambda own: [f"{n:,.{places}f}" for n in own]))

    def place(self, at: float) -> float:
        return round((at - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]) * 100, 2)

    @property
    def labels(self) -> list[tuple[float, str]]:
        return list(zip(map(self.place, self.ticks), self.written(self.ticks), strict=True))


@dataclass(frozen=True)
class Lines:
    kind: ClassVar = "lines"
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    points: Sequence[Point] = ()
    band: Line | None = None  # the outline of an area

    def path(self, line: Line) -> str:
        pairs = zip(line.x, line.y, strict=True)
        return " ".join(f"{self.x.place(x)},{100 - self.y.place(y):.2f}" for x, y in pairs)


class Node(NamedTuple):
    name: str
    note: str
    x: float
    y: float
    side: str  # on which its name stands


class Arrow(NamedTuple):
    ends: Sequence[float]  # x and y of its start, then of its tip
    width: float
    style: str


@dataclass(frozen=True)
class Graph:
    kind: ClassVar = "graph"
    nodes: Sequence[Node]
    arrows: Sequence[Arrow]


Figure = Table | Bars | Lines | Graph
