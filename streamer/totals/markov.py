"""Markov's credit, from the totals of its chain."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from touchline.models.markov.chain import Chain
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.figures import Order, add_markov, at_order
from touchline.streamer.totals.keys import Key
from touchline.streamer.totals.rows import FIRST_NAME, Rows

OF_MARKOV = (kinds.STEPS, *kinds.EXITS, *kinds.CONVERTED)  # the kinds that it reads


def credit_markov(channels: dict[str, Any], totals: Columns, order: Order | None) -> Chain:
    """Raises ChainTooLarge."""
    count, value = (totals.sums(kind, FIRST_NAME) for kind in kinds.CONVERTED)
    touched, untouched = (
        (count.get((had,), 0), value.get((had,), 0) / MILLIONTHS) for had in (True, False)
    )
    add_markov(channels, chain := at_order(_chain(totals), order), touched, untouched)
    return chain


def _chain(totals: Columns) -> Chain:
    steps, exits, worth = map(totals.without_days, (kinds.STEPS, *kinds.EXITS))

    def states(rows: Rows) -> Iterator[Key]:
        return zip(*rows.keys[FIRST_NAME:].tolist(), strict=True)

    values = dict(zip(states(worth), worth.amounts(), strict=True))
    return Chain.from_codes(
        totals.names,
        steps.keys[FIRST_NAME:],
        steps.floats(),
        exits.keys[FIRST_NAME:],
        exits.floats(),
        np.array([values.get(state, 0) for state in states(exits)], float),
    )
