"""Sections on the Markov chain's steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from touchline.models.journeys import Floats
from touchline.models.markov.chain import Chain
from touchline.offline.report.figures import Table
from touchline.offline.report.graph import graph
from touchline.offline.report.page import Section
from touchline.offline.report.ranking import Ranking, others
from touchline.offline.report.wording import percents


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
    sources = [*map(ranking.short, steps.sources)]
    targets = [*sources[1:], "(conversion)", "(no conversion)"]
    columns = zip(targets, map(percents, steps.chances.T.tolist()), strict=True)
    shades = np.sqrt(steps.chances).tolist()  # so that rare steps still differ
    yield Section(
        "What follows each channel",
        f"Of the people at each row's channel, the share who went to each column's next.{order}",
        [Table([("From", sources), *columns], shades)],
    )
    yield Section(
        "The Markov graph",
        "Dashed arrows are first touches, and the others the busiest steps between channels and "
        "to a conversion. Among arrows of a kind, thicker means more people. Under a name is the "
        "chance of converting right after it.",
        [graph(sources, steps.counts)],
    )
