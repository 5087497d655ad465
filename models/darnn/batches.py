"""Journeys packed step by step, longest first, so that no work is spent on padding."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from touchline.models.darnn.devices import upload
from touchline.models.darnn.inputs import Inputs
from touchline.models.journeys import Ints


@dataclass(frozen=True)
class Batch:
    """Every journey's first touch, then the second touch of those that have one, and so on."""

    # Where the results belong in the inputs.
    journeys: Tensor
    rows: Tensor

    # One row a touch, in packed order.
    tokens: Tensor
    clicked: Tensor
    previous_click: Tensor
    owner: Tensor
    cell: Tensor  # its place in a flattened table of steps by journeys

    step_sizes: Tensor  # the journeys still running at each step; always on the CPU
    last: Tensor  # each journey's last touch
    by_journey: Tensor  # the touches again, journey after journey
    offsets: Tensor  # where each journey begins in `by_journey`

    def spread(self, per_journey: Tensor) -> Tensor:
        """Give each touch its journey's row."""
        return per_journey.index_select(0, self.owner)

    def softmax(self, energy: Tensor) -> Tensor:
        """A softmax over each journey's own touches."""
        steps = len(self.step_sizes)
        table = energy.new_full((steps * len(self.journeys),), -torch.inf)
        table = table.scatter_(0, self.cell, energy).view(steps, -1)
        return table.softmax(0).take(self.cell)

    def weighted_sum(self, states: Tensor, weights: Tensor) -> Tensor:
        """Sum the touches' states within each journey."""
        return torch.nn.functional.embedding_bag(
            self.by_journey,
            states,
            self.offsets,
            mode="sum",
            per_sample_weights=weights.take(self.by_journey),
        )


class Packer:
    """Holds the inputs on a device and packs batches there, so that the CPU never waits for it."""

    def __init__(self, inputs: Inputs, device: torch.device) -> None:
        self.lengths, self._first, self._device = inputs.lengths, inputs.first, device
        previous_click = np.roll(inputs.clicked, 1)
        previous_click[inputs.first] = False
        self._tokens = upload(inputs.tokens, device)
        self._clicks = upload(np.stack([inputs.clicked, previous_click], 1), device).float()

    def pack(self, chosen: Ints) -> Batch:
        """Pack one or more journeys."""
        order = chosen[(-self.lengths[chosen]).astype(np.int8).argsort(kind="stable")]
        lengths = self.lengths[order]
        sizes = np.bincount(lengths)[:0:-1].cumsum()[::-1].copy()
        starts, ends, count = sizes.cumsum() - sizes, lengths.cumsum(), len(order)
        last = starts[lengths - 1] + np.arange(count)
        # All that has a row for each journey or step goes to the device in one copy.
        parts = [order, self._first[order], ends - lengths, last, starts]
        sent = upload(np.concatenate(parts), self._device)
        journeys, first, offsets, last_touch, step_starts = torch.split(sent, list(map(len, parts)))

        place = torch.arange(ends[-1], device=self._device)
        step = torch.bucketize(place, step_starts[1:], right=True)
        owner = place - step_starts.take(step)
        rows = first.take(owner) + step
        clicks = self._clicks.index_select(0, rows)
        return Batch(
            journeys=journeys,
            rows=rows,
            tokens=self._tokens.index_select(0, rows),
            clicked=clicks[:, 0],
            previous_click=clicks[:, 1:],
            owner=owner,
            cell=owner.add(step, alpha=count),
            step_sizes=torch.from_numpy(sizes),
            last=last_touch,
            by_journey=torch.empty_like(place).scatter_(0, offsets.take(owner) + step, place),
            offsets=offsets,
        )


def group_by_length(lengths: Ints, max_touches: int) -> list[Ints]:
    """Cut journeys into groups of similar length, each of about `max_touches` touches at most."""
    if not len(lengths):
        return []
    if lengths.sum() <= max_touches:
        return [np.arange(len(lengths))]
    order = lengths.astype(np.int8).argsort(kind="stable")  # small numbers sort by counting
    ascending = lengths[order]
    full = np.diff(ascending.cumsum() // max_touches) > 0
    # Journeys of a single length take torch's fused LSTM, which repays a pass of their own.
    common = np.bincount(lengths, lengths) >= max_touches // 4
    new_length = (np.diff(ascending) > 0) & (common[ascending[:-1]] | common[ascending[1:]])
    return np.split(order, np.flatnonzero(full | new_length) + 1)
