"""The Markov chain as nodes and arrows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from touchline.models.journeys import Floats
from touchline.offline.report.plotting import (
    BLUE,
    GREEN,
    INK,
    Chart,
    chart,
    label,
    tooltips,
    wrapped,
)
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.wording import count, percent

_ARROWS = 12  # of each colour
_ASIDE = np.array([0.007, -0.022])  # so that a step and its reverse both show


def graph(sources: list[str], counts: Floats, ranking: Ranking) -> Chart:
    """The start is on the left, the conversion on the right, and channels on two arcs between.

    Channels take the arcs in turn, so that the busiest steps cross the open middle.
    """
    names, size = [*sources, "(conversion)"], len(sources) - 1
    points = np.array([[-1.0, 0], *np.zeros((size, 2)), [1, 0]])
    for first, side in ((1, 1), (2, -1)):
        arc = points[first:-1:2]
        arc[:, 0] = np.linspace(-1, 1, len(arc) + 2)[1:-1]
        arc[:, 1] = side * (1 - arc[:, 0] ** 2)
    moves = np.pad(counts[:, :-1], ((0, 1), (1, 0)))  # from node to node
    np.fill_diagonal(moves, 0)

    def arrows(starts: slice, ends: slice, colour: str) -> Iterator[dict[str, Any]]:
        part = np.zeros_like(moves)
        part[starts, ends] = moves[starts, ends]
        for place in np.argsort(-part, axis=None)[: min(_ARROWS, np.count_nonzero(part))]:
            a, b = divmod(int(place), len(part))
            way = points[b] - points[a]
            (ax, ay), (x, y) = (points[[a, b]] + _ASIDE * way[::-1] / np.hypot(*way)).tolist()
            yield {
                **{"ax": ax, "ay": ay, "x": x, "y": y, "axref": "x", "ayref": "y", "text": ""},
                **{"standoff": 16, "startstandoff": 14, "opacity": 0.6},
                **{"arrowcolor": colour, "arrowhead": 2, "arrowsize": 0.7},
                "arrowwidth": 1 + 5 * part[a, b] / part.max(),
            }

    visits = [*counts.sum(axis=1).tolist(), float(counts[:, -2].sum())]
    texts = [
        f"{wrapped(names[n])}<br><b>{label(percent(counts[n, -2] / visits[n]))}</b>"
        for n in range(1, size + 1)
    ]
    sides = ["bottom center" if n % 2 else "top center" for n in range(size)]
    nodes = {
        **{"type": "scatter", "mode": "markers+text", "cliponaxis": False},
        **{"x": points[:, 0].tolist(), "y": points[:, 1].tolist(), "textfont": {"size": 12}},
        "marker": {"size": 24, "color": [INK, *map(ranking.colour, sources[1:]), INK]},
        "text": [names[0], *texts, names[-1]],
        "textposition": ["middle left", *sides, "middle right"],
    } | tooltips(names, [f"reached {count(n)} times" for n in visits])
    inner = slice(1, -1)
    drawn = [
        *arrows(slice(1), inner, "#b4bdc7"),
        *arrows(inner, inner, BLUE),
        *arrows(inner, slice(-1, None), GREEN),
    ]
    across, up = ({"visible": False, "range": [-end, end]} for end in (1.22, 1.42))
    return chart([nodes], across, up, height=420 if size < 5 else 560, annotations=drawn)
