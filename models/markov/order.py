"""Choosing a chain's order by held-out likelihood."""

import numpy as np

from touchline.models.grouping import numbered
from touchline.models.journeys import Floats, Ints
from touchline.models.markov.chain import Chain
from touchline.models.markov.removal import is_solvable


def best_order(chain: Chain) -> int:
    """Of the orders up to the chain's own that can be solved; the lowest, where they tie."""
    scores = held_out_likelihoods(chain)
    return max(scores, key=lambda order: round(scores[order], 6))


def held_out_likelihoods(chain: Chain) -> dict[int, float]:
    """By order, the log-likelihood of every move, when that one move is left out of the counts.

    Each state is given one more visit, spread as all moves are, so that no move is impossible.
    """
    base, (source, following, counts) = chain.base, chain.moves()
    state = chain.graph.states[source]
    held = np.minimum(counts, 1)

    def others(keys: Ints) -> Floats:
        _, group = numbered(keys)
        sums: Floats = np.bincount(group, counts).astype(float)[group] - held
        return sums

    usual, scores = (others(following) + 1) / (counts.sum() + base + 1), {}
    for order in range(1, chain.order + 1):
        if not is_solvable(chain.at_order(order)):
            break
        seen = state % base**order
        chance = (others(seen * (base + 2) + following) + usual) / (others(seen) + 1)
        scores[order] = float(counts @ np.log(chance))
    return scores
