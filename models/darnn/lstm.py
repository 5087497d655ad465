"""An LSTM over a packed batch.

On the CPU, torch's own makes a gradient the size of the whole batch for each step of a packed one.
Written out here, training takes about half the time.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence


def run_lstm(lstm: nn.LSTM, inputs: Tensor, step_sizes: Tensor) -> Tensor:
    """The hidden state at each row of `inputs`."""
    if inputs.is_cuda or not torch.is_grad_enabled():
        states = lstm(PackedSequence(inputs, step_sizes))[0].data
    else:
        weights = list(lstm.parameters())
        states = _Steps.apply(inputs, *weights[:2], weights[2] + weights[3], step_sizes.tolist())
    return states


class _Steps(torch.autograd.Function):
    """The gates are torch's: input, forget, candidate and output."""

    @staticmethod
    def forward(
        context: Any,
        inputs: Tensor,
        of_input: Tensor,
        of_state: Tensor,
        bias: Tensor,
        sizes: list[int],
    ) -> Tensor:
        size = of_state.shape[1]
        # tanh(x) is 2 × sigmoid(2x) − 1, so one sigmoid does for all four gates.
        scale = torch.ones_like(bias)
        scale[2 * size : 3 * size] = 2
        gates, recurrent = torch.addmm(bias * scale, inputs, of_input.T * scale), of_state.T * scale
        cells, squashed, states = (inputs.new_empty(len(inputs), size) for _ in range(3))
        columns = (gates, *gates.chunk(4, 1), cells, squashed, states)
        before = None
        for step in zip(*(torch.split(column, sizes) for column in columns), strict=True):
            all_gates, admit, keep, candidate, emit, cell, squash, state = step
            if before:
                all_gates.addmm_(before[1][: len(cell)], recurrent)
            all_gates.sigmoid_()
            torch.mul(admit, candidate.mul_(2).sub_(1), out=cell)
            if before:
                cell.addcmul_(keep, before[0][: len(cell)])
            torch.mul(emit, torch.mul(cell, 2, out=squash).sigmoid_().mul_(2).sub_(1), out=state)
            before = cell, state
        context.save_for_backward(inputs, of_input, of_state, gates, cells, squashed, states)
        context.sizes = sizes
        return states

    @staticmethod
    def backward(context: Any, given: Tensor) -> tuple[Tensor | None, ...]:
        inputs, of_input, of_state, gates, cells, squashed, states = context.saved_tensors
        sizes, counts = context.sizes, torch.tensor(context.sizes)
        later = slice(sizes[0], None)
        rows_before = torch.arange(sizes[0], len(inputs)) - counts[:-1].repeat_interleave(
            counts[1:]
        )
        admit, keep, candidate, emit = gates.chunk(4, 1)
        # How each gate's input moves the cell, or for the last gate the state.
        slopes = torch.addcmul(gates, gates, gates, value=-1)
        of_admit, of_keep, of_candidate, of_emit = slopes.chunk(4, 1)
        of_admit.mul_(candidate)
        of_keep[: sizes[0]] = 0
        of_keep[later].mul_(cells.index_select(0, rows_before))
        torch.addcmul(admit, admit, candidate.square(), value=-1, out=of_candidate)
        of_emit.mul_(squashed)
        state_by_cell = torch.addcmul(emit, states, squashed, value=-1)

        by_state, by_cell = (
            given.clone(memory_format=torch.contiguous_format),
            torch.zeros_like(cells),
        )
        into_cell = slopes.view(len(inputs), 4, -1)[:, :3]
        columns = slopes, into_cell, of_emit, keep, state_by_cell, by_state, by_cell
        after = None
        for step in reversed(list(zip(*(column.split(sizes) for column in columns), strict=True))):
            all_slopes, cell_slopes, emit_slope, kept, through_cell, state, cell = step
            if after:
                state[: len(after[0])].addmm_(after[0], of_state)
                torch.mul(after[1], after[2], out=cell[: len(after[0])])
            cell_slopes.mul_(cell.addcmul_(state, through_cell).unsqueeze(1))
            emit_slope.mul_(state)
            after = all_slopes, cell, kept
        recurrent = slopes[later].T @ states.index_select(0, rows_before)
        return slopes @ of_input, slopes.T @ inputs, recurrent, slopes.sum(0), None
