"""The network: equations 1 to 14 of the paper."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from touchline.models.darnn.batches import Batch
from touchline.models.darnn.lstm import run_lstm


class States(NamedTuple):
    """One row a touch."""

    embedded: Tensor  # x
    impression: Tensor  # h
    click: Tensor  # s


class Attended(NamedTuple):
    conversion_logit: Tensor  # one a journey
    click_weight: Tensor  # λ, one a journey
    impression_attention: Tensor  # one a touch
    click_attention: Tensor  # one a touch
    credit: Tensor  # one a touch


class Perceptron(nn.Module):
    """One number from the inputs side by side, through a hidden layer with tanh."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(input_size, hidden_size)
        self.output = nn.Linear(hidden_size, 1)

    def forward(self, *inputs: Tensor) -> Tensor:
        hidden = self.hidden(torch.cat(inputs, 1))
        # This is tanh, at a quarter of the cost of torch's own on the CPU.
        result: Tensor = self.output(hidden.mul_(2).sigmoid_().mul(2).sub_(1))
        return result.view(-1)


class ImpressionNetwork(nn.Module):
    """The encoder and its attention. Alone, they are the paper's baseline ARNN."""

    name = "ARNN"

    def __init__(
        self, tokens: int, embedding_size: int, hidden_size: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.embedding = nn.EmbeddingBag(tokens, embedding_size, mode="sum")
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.encoder = nn.LSTM(embedding_size, hidden_size)
        self.impression_energy = Perceptron(hidden_size + embedding_size, hidden_size)
        self.conversion = Perceptron(hidden_size, hidden_size)

    def states(self, batch: Batch) -> States:
        """Equation 1."""
        embedded = self._drop(self.embedding(batch.tokens))
        return States(
            embedded,
            run_lstm(self.encoder, embedded, batch.step_sizes),
            click=embedded.new_empty(0),
        )

    def attend(self, batch: Batch, states: States) -> Attended:
        """As DARNN with λ = 0."""
        last_touch = states.embedded.index_select(0, batch.last)
        attention, context = _attention(
            self.impression_energy, states.impression, last_touch, batch
        )
        logit = self.conversion(self._drop(context))
        return Attended(
            conversion_logit=logit,
            click_weight=torch.zeros_like(logit),
            impression_attention=attention,
            click_attention=torch.zeros_like(attention),
            credit=attention,
        )

    def _drop(self, values: Tensor) -> Tensor:
        if not self.training or values.is_cuda:
            return nn.functional.dropout(values, self.dropout, self.training)
        # On the CPU each random draw is slow, so one of 64 bits serves four values.
        draws = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        is_kept = draws.view(torch.int16)[: values.numel()] >= round((self.dropout - 0.5) * 2**16)
        return values * is_kept.view(values.shape).float().div_(1 - self.dropout)


class Network(ImpressionNetwork):
    name = "DARNN"

    def __init__(
        self, tokens: int, embedding_size: int, hidden_size: int, dropout: float = 0.0
    ) -> None:
        super().__init__(tokens, embedding_size, hidden_size, dropout)
        self.decoder = nn.LSTM(1 + hidden_size, hidden_size)
        self.click = Perceptron(1 + hidden_size, hidden_size)
        self.click_energy = Perceptron(hidden_size + embedding_size, hidden_size)
        self.balance = Perceptron(hidden_size + embedding_size, hidden_size)

    def states(self, batch: Batch) -> States:
        """Equation 4. A click reaches only the decoder, at the step after its own."""
        embedded, impression, _ = super().states(batch)
        summary = batch.spread(impression.index_select(0, batch.last))
        click = run_lstm(
            self.decoder, torch.cat([batch.previous_click, summary], 1), batch.step_sizes
        )
        return States(embedded, impression, click)

    def click_logits(self, batch: Batch, states: States) -> Tensor:
        """Equation 3."""
        logits: Tensor = self.click(batch.previous_click, self._drop(states.click))
        return logits

    def attend(self, batch: Batch, states: States) -> Attended:
        """Equations 6 and 8 to 14."""
        last_touch = states.embedded.index_select(0, batch.last)
        impression_attention, impression_context = _attention(
            self.impression_energy, states.impression, last_touch, batch
        )
        click_attention, click_context = _attention(
            self.click_energy, states.click, last_touch, batch
        )

        # A softmax over two scores is the sigmoid of their difference.
        click_weight = torch.sigmoid(
            self.balance(click_context, last_touch) - self.balance(impression_context, last_touch)
        )
        context = impression_context.lerp(click_context, click_weight[:, None])
        return Attended(
            conversion_logit=self.conversion(self._drop(context)),
            click_weight=click_weight,
            impression_attention=impression_attention,
            click_attention=click_attention,
            credit=impression_attention.lerp(click_attention, batch.spread(click_weight)),
        )


def _attention(
    energy: Perceptron, states: Tensor, last_touch: Tensor, batch: Batch
) -> tuple[Tensor, Tensor]:
    """Each touch's weight, and each journey's context."""
    weights = batch.softmax(energy(states, batch.spread(last_touch)))
    return weights, batch.weighted_sum(states, weights)
