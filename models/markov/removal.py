"""Markov attribution: how much of the conversions and value is lost without each channel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from touchline.models.journeys import Flags, Floats
from touchline.models.markov import fundamental
from touchline.models.markov.chain import Chain, ChainTooLarge, Graph
from touchline.models.markov.fundamental import Transitions

MAX_WORK = 400_000_000  # distinct steps × channels, above order 1


@dataclass(frozen=True)
class RemovalEffects:
    """For each channel, the fraction lost if entering it led to (null). Not normalised."""

    channels: Sequence[str]
    conversions: Floats
    value: Floats


def removal_effects(chain: Chain) -> RemovalEffects:
    """Solve exactly. Raises ChainTooLarge before the costly work."""
    if not is_solvable(chain):
        raise _too_large(chain)
    graph, effects = chain.graph, np.zeros((len(chain.channels), 2))
    live = _reachable(graph)
    outcomes = np.column_stack([graph.conversions, graph.value])[live].clip(min=0)
    if outcomes.any():
        starts, transitions = _probabilities(chain, live)
        rewards, entered = outcomes / graph.visits[live, None], graph.states[live] % chain.base - 1
        # What is lost with a channel is the chance of first meeting it in each of its states,
        # times the worth from there. Nothing is subtracted, so tiny effects keep their digits.
        if chain.order == 1:
            visits, returns, worth = fundamental.solve(transitions, starts, rewards)
            first_entries = visits / returns
        else:
            from touchline.models.markov.first_entries import solve  # scipy is slow to import

            first_entries, worth = solve(transitions, starts, rewards, entered)
        np.add.at(effects, entered, (first_entries[:, None] * worth).clip(0))
        whole = starts @ worth
        effects = np.divide(effects, whole, out=np.zeros_like(effects), where=whole > 0).clip(0, 1)
    return RemovalEffects(chain.channels, effects[:, 0], effects[:, 1])


def is_solvable(chain: Chain) -> bool:
    """At order 1 that depends on the chain's loops, so the solver itself decides."""
    return chain.order == 1 or len(chain.steps) * len(chain.channels) <= MAX_WORK


def _too_large(chain: Chain) -> ChainTooLarge:
    order = next(k for k in range(chain.order - 1, 0, -1) if is_solvable(chain.at_order(k)))
    channels = max(MAX_WORK // len(chain.steps), int(MAX_WORK ** (1 / (chain.order + 2))) - 1)
    return ChainTooLarge(
        f"the Markov chain is too large to solve: order {chain.order} has {len(chain.steps):,} "
        f"distinct steps between {len(chain.channels):,} channels. Order {order} would fit, and "
        f"so would order {chain.order} with the channels merged into {channels:,}"
    )


def _reachable(graph: Graph) -> Flags:
    """The states that the start leads to. A closed loop among the others has no solution."""
    reached: Flags = np.arange(len(graph.states)) == 0
    source, target = graph.source, graph.target
    while (crossed := reached[source]).any():
        reached[target[crossed]] = True
        pending = ~reached[target]
        source, target = source[pending], target[pending]
    reached[0] = False
    return reached


def _probabilities(chain: Chain, live: Flags) -> tuple[Floats, Transitions]:
    """The chance of starting in each live state, and of each step between them."""
    graph, size, renumbered = chain.graph, int(live.sum()), live.cumsum() - 1
    chance = chain.counts / graph.visits[graph.source]
    opening, inner = graph.source == 0, live[graph.source]
    starts = np.zeros(size)
    starts[renumbered[graph.target[opening]]] = chance[opening]
    source, target = renumbered[graph.source[inner]], renumbered[graph.target[inner]]
    return starts, Transitions(size, source, target, chance[inner])
