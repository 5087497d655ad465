"""Chains above order 1, where a channel has many states: all channels are solved side by side."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gmres

from touchline.models.journeys import Floats, Ints
from touchline.models.markov.chain import ChainTooLarge
from touchline.models.markov.fundamental import Transitions

_BLOCK_CELLS = 2**17
_STRIDE = 6  # steps of the chain in one step of the solver
_TOLERANCE = 1e-14
_RESTART, _MOST_RESTARTS = 20, 2000


def solve(
    steps: Transitions, starts: Floats, rewards: Floats, entered: Ints
) -> tuple[Floats, Floats]:
    """For each state: the chance that its channel, `entered`, is first met there; and its worth."""
    shape = (steps.size, steps.size)
    places = steps.source.astype(np.int32), steps.target.astype(np.int32)
    forward = sparse.csr_array((steps.chance, places), shape=shape)
    backward = forward.T.tocsr()
    scale = np.where(rewards.any(axis=0), rewards.max(axis=0), 1)
    worth = _sum_of_powers(lambda x: forward @ x, rewards / scale) * scale

    first_entries, channels = np.zeros(steps.size), np.unique(entered)
    for block in np.array_split(channels, -(-len(channels) // max(_BLOCK_CELLS // steps.size, 4))):
        removed = np.nonzero(entered[:, None] == block)

        def advance(visits: Floats, removed: tuple[Ints, ...] = removed) -> Floats:
            moved: Floats = backward @ visits
            moved[removed] = 0
            return moved

        opening = np.repeat(starts[:, None], len(block), axis=1)
        opening[removed] = 0
        arrivals = starts[:, None] + backward @ _sum_of_powers(advance, opening)
        first_entries[removed[0]] = arrivals[removed]
    return first_entries, worth


def _sum_of_powers(advance: Callable[[Floats], Floats], first: Floats) -> Floats:
    """first + A·first + A²·first + …, to rounding, by GMRES on every _STRIDE-th term."""

    def remainder(flat: Floats) -> Floats:
        term = flat.reshape(first.shape)
        for _ in range(_STRIDE):
            term = advance(term)
        return flat - term.ravel()

    system = LinearOperator((first.size, first.size), remainder, dtype=np.float64)
    found, residual = np.zeros(first.size), first.ravel()
    for _ in range(_MOST_RESTARTS):
        # Relative to the answer, whose rounding is all that is left when journeys are long.
        allowed = _TOLERANCE * max(np.linalg.norm(found), np.linalg.norm(first))
        if np.linalg.norm(residual) <= allowed:
            break
        found += gmres(system, residual, rtol=0, atol=allowed / 2, restart=_RESTART, maxiter=1)[0]
        residual = first.ravel() - remainder(found)
    else:
        raise ChainTooLarge("the Markov chain's journeys are too long to solve it; use order 1")
    total = term = found.reshape(first.shape)
    for _ in range(_STRIDE - 1):
        total = total + (term := advance(term))
    return total
