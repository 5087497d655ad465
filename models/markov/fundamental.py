"""The parts of an absorbing chain's fundamental matrix, F = (I − Q)⁻¹, that attribution needs.

A small chain is inverted whole. A large one is split into hubs, chosen so that every loop passes
through one, and the rest. Without loops the rest is triangular and cheap, so only a matrix of
the hubs' size is inverted. Both ways are exact.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from touchline.models.journeys import Floats, Ints
from touchline.models.markov.chain import ChainTooLarge

MAX_DENSE_STATES = 1_000  # up to here a whole inverse costs less than importing scipy
MAX_HUBS = 4_000  # their inverse takes 128 MB
MAX_STATES = 100_000
_BLOCK_CELLS = 1_000_000  # the size of the dense work arrays


@dataclass(frozen=True)
class Transitions:
    """Q, one row a distinct step."""

    size: int
    source: Ints
    target: Ints
    chance: Floats


class Solution(NamedTuple):
    visits: Floats  # starts · F: a journey's expected visits to each state
    returns: Floats  # the diagonal of F: the expected visits once a state is entered
    worth: Floats  # F · rewards: the expected rewards from each state on


def solve(steps: Transitions, starts: Floats, rewards: Floats) -> Solution:
    """`rewards` has a row for each state and a column for each kind of reward."""
    if steps.size > MAX_DENSE_STATES:
        return _solve_by_hubs(steps, starts, rewards)
    system = np.eye(steps.size)
    system[steps.source, steps.target] -= steps.chance
    inverse = np.linalg.inv(system).astype(np.float64, copy=False)
    return Solution(starts @ inverse, inverse.diagonal(), inverse @ rewards)


def _solve_by_hubs(steps: Transitions, starts: Floats, rewards: Floats) -> Solution:
    """Block inversion of I − Q = [[A, B], [C, D]], where D is the hubs' block."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    shape = (steps.size, steps.size)
    q = sparse.csr_array((steps.chance, (steps.source, steps.target)), shape=shape)
    hubs, rest = _split_at_hubs(q)
    system = sparse.eye_array(steps.size, format="csr") - q
    a, b = system[rest][:, rest].tocsc(), system[rest][:, hubs].tocsc()
    c, d = system[hubs][:, rest], system[hubs][:, hubs]
    triangle = splu(a, permc_spec="NATURAL", diag_pivot_thresh=0)
    width = _BLOCK_CELLS // steps.size
    blocks = [slice(start, start + width) for start in range(0, len(hubs), width)]

    schur = d.toarray()
    for block in blocks:
        schur[:, block] -= c @ triangle.solve(b[:, block].toarray())
    core = np.linalg.inv(schur)

    visits, returns, worth = np.empty_like(starts), np.empty_like(starts), np.empty_like(rewards)
    visits[hubs] = (starts[hubs] - b.T @ triangle.solve(starts[rest], "T")) @ core
    visits[rest] = triangle.solve(starts[rest] - c.T @ visits[hubs], "T")
    worth[hubs] = core @ (rewards[hubs] - c @ triangle.solve(rewards[rest]))
    worth[rest] = triangle.solve(rewards[rest] - b @ worth[hubs])
    returns[hubs] = core.diagonal()
    returns[rest] = 1 / a.diagonal()
    for block in blocks:
        to_hubs = triangle.solve(b @ core[:, block])
        from_hubs = triangle.solve(c[block].T.toarray(), "T")
        returns[rest] += np.einsum("ij,ij->i", to_hubs, from_hubs)
    return Solution(visits, returns, worth)


def _split_at_hubs(q: Any) -> tuple[Ints, Ints]:
    """The hubs, and the other states in an order that makes their block triangular."""
    from scipy.sparse.csgraph import connected_components

    size = q.shape[0]
    rest = np.arange(size)
    while size <= MAX_STATES and size - len(rest) <= MAX_HUBS:
        graph = q[rest][:, rest].tocoo()
        _, component = connected_components(graph, connection="strong")
        looping = (component[graph.row] == component[graph.col]) & (graph.row != graph.col)
        if not looping.any():
            return np.setdiff1d(np.arange(size), rest), rest[component.argsort()]
        ways_out = np.bincount(graph.row[looping], minlength=len(rest))
        ways_in = np.bincount(graph.col[looping], minlength=len(rest))
        routes = ways_in * ways_out
        # Removing a few at a time lets the loops that they break spare the next busiest states.
        busiest = routes.argsort()[-1 - np.count_nonzero(routes) // 20 :]
        rest = np.delete(rest, busiest)
    raise ChainTooLarge(
        f"The Markov chain is too large to solve: it has {size:,} channels. Up to {MAX_HUBS:,} "
        f"always fit, and up to {MAX_STATES:,} if few of them lead to each other. Use fewer "
        "channel names, and put the detail in `campaign`."
    )
