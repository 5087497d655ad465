"""Sections on the Markov chain's steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from touchline.models.journeys import Floats
from touchline.models.markov.chain import Chain
from touchline.offline.report.graph import graph
from touchline.offline.report.page import Section
from touchline.offline.report.plotting import (
    INK,
    Chart,
    chart,
    label,
    named_axis,
    titled,
    tooltips,
)
from touchline.offline.report.ranking import Ranking, others
from touchline.offline.report.wording import count, percent


@dataclass(frozen=True)
class Steps:
    """Counts from the start and each channel, to each channel, a conversion and none."""

    channels: list[str]
    counts: Floats

    @property
    def sources(self) -> list[str]:
        return ["(start)", *self.channels]

    @property
    def chances(self) -> Floats:
        visits = self.counts.sum(axis=1, keepdims=True)
        return self.counts / np.where(visits, visits, 1)


def grouped_steps(chain: Chain, shown: list[str]) -> Steps:
    """At order 1, with the channels that are not `shown` as one."""
    chain = chain.at_order(1) if chain.order > 1 else chain
    graph, known = chain.graph, set(chain.channels)
    places = {name: n + 1 for n, name in enumerate(name for name in shown if name in known)}
    rest = [name for name in chain.channels if name not in places]
    names = [*places, *([others(len(rest))] if rest[1:] else rest)]
    row = np.array([0, *(places.get(name, len(names)) for name in chain.channels)])[graph.states]
    counts = np.zeros((len(names) + 1, len(names) + 2))
    np.add.at(counts, (row[graph.source], row[graph.target] - 1), chain.counts)
    counts[:, -2] = np.bincount(row, graph.conversions, len(counts))
    counts[:, -1] = (np.bincount(row, graph.visits, len(counts)) - counts.sum(axis=1)).round(6)
    return Steps(names, counts)


def step_sections(chain: Chain, ranking: Ranking) -> Iterator[Section]:
    if not len(chain.steps):
        return
    steps = grouped_steps(chain, [each.name for each in ranking.top if not each.is_group])
    order = f" Markov's credit looks {chain.order} channels back; this, one." * (chain.order > 1)
    yield Section(
        "What follows each channel",
        f"Read along a row: of the people at that channel, the share who went to each next.{order}",
        [_heatmap(steps)],
    )
    yield Section(
        "The Markov graph",
        "Grey arrows are first touches, blue ones the busiest steps between channels, and green "
        "ones conversions. Within a colour, thicker means more people. Under a name is the chance "
        "of converting right after it.",
        [graph(steps.sources, steps.counts, ranking)],
    )


def _heatmap(steps: Steps) -> Chart:
    targets = [*steps.channels, "(conversion)", "(no conversion)"]
    tips = [
        tooltips([f"{source} → {to}" for to in targets], [f"{count(n)} steps" for n in row])
        for source, row in zip(steps.sources, steps.counts.tolist(), strict=True)
    ]
    cells = {
        "type": "heatmap",
        "z": np.sqrt(steps.chances).tolist(),  # so that rare steps still differ in shade
        "text": [[label(percent(p)) if p else "" for p in row] for row in steps.chances.tolist()],
        "texttemplate": "%{text}",
        "textfont": {"size": 12, "color": INK},
        "hovertext": [each["hovertext"] for each in tips],
        "hoverinfo": "text",
        "colorscale": [[0, "#fafcfe"], [0.5, "#c2dcf1"], [1, "#5ba3dc"]],
    } | {"zmin": 0, "zmax": 1, "showscale": False, "xgap": 2, "ygap": 2}
    x = named_axis(targets) | titled("to", side="top", ticks="")
    y = named_axis(steps.sources) | titled("from", autorange="reversed", ticks="")
    return chart(
        [cells], x, y, height=70 + 32 * len(steps.sources) + 3 * min(max(map(len, targets)), 40)
    )
