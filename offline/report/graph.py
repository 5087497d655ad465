"""The Markov chain as nodes and arrows."""

from collections.abc import Iterator

import numpy as np

from touchline.models.journeys import Floats
from touchline.offline.report.figures import Arrow, Graph, Node
from touchline.offline.report.wording import percents

_ARROWS = 12  # of each style
_CLEARANCE = 3.2  # around a node
_ASIDE = np.array([0.8, -0.8])  # so that a step and its reverse both show


def graph(sources: list[str], counts: Floats) -> Graph:
    """The start is at the top, the conversion at the bottom, and channels on two arcs between.

    Channels take the arcs in turn, so that the busiest steps cross the open middle.
    """
    size = len(sources) - 1
    points = np.array([[50.0, 8], *np.zeros((size, 2)), [50, 92]])
    for first, side in ((1, -1), (2, 1)):
        arc = points[first:-1:2]
        down = np.linspace(-1, 1, len(arc) + 2)[1:-1]
        arc[:, 0], arc[:, 1] = 50 + side * 20 * np.sqrt(1 - down**2), 50 + 45 * down
    moves = np.pad(counts[:, :-1], ((0, 1), (1, 0)))  # from node to node
    np.fill_diagonal(moves, 0)

    def arrows(starts: slice, ends: slice, style: str) -> Iterator[Arrow]:
        part = np.zeros_like(moves)
        part[starts, ends] = moves[starts, ends]
        for place in np.argsort(-part, axis=None)[: min(_ARROWS, np.count_nonzero(part))]:
            a, b = divmod(int(place), len(part))
            way = (points[b] - points[a]) / np.hypot(*(points[b] - points[a]))
            line = points[[a, b]] + _ASIDE * way[::-1] + np.outer([1, -1.3], way * _CLEARANCE)
            width = round(0.15 + 0.75 * part[a, b] / part.max(), 2)
            yield Arrow(line.round(2).ravel().tolist(), width, style)

    chances = percents((counts[1:, -2] / counts[1:].sum(axis=1)).tolist())
    names, notes = [*sources, "(conversion)"], ["", *chances, ""]
    sides = ["above", *("right" if n % 2 else "left" for n in range(size)), "below"]
    inner = slice(1, -1)
    return Graph(
        [*map(Node, names, notes, *points.round(2).T.tolist(), sides, strict=True)],
        [
            *arrows(slice(1), inner, "first"),
            *arrows(inner, inner, "between"),
            *arrows(inner, slice(-1, None), "converting"),
        ],
    )
