"""Two-stage training: the click loss, then both losses."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from touchline.models.darnn.batches import Batch, Packer, group_by_length
from touchline.models.darnn.devices import choose_device, full_precision, upload
from touchline.models.darnn.inputs import MAX_TOUCHES, Vocabulary
from touchline.models.darnn.model import Darnn, touches_per_pass
from touchline.models.darnn.network import ImpressionNetwork, Network
from touchline.models.darnn.optimizer import ClippedAdam
from touchline.models.darnn.options import DarnnOptions
from touchline.models.errors import TouchlineError
from touchline.models.interface import Progress
from touchline.models.journeys import Flags, Ints, Journeys

Stage = Literal["click", "conversion"]  # named for the loss that decides when it ends

_MAX_SINGLE_THREAD_SIZE = 64
# Touches × hidden size in one step, from which a GPU is the faster.
_GPU_CELLS = 2**18


def train_darnn(
    training: Journeys,
    validation: Journeys,
    options: DarnnOptions,
    *,
    seed: int,
    device: str,
    negative_rate: float,
    progress: Progress,
    architecture: type[ImpressionNetwork] = Network,
) -> tuple[Darnn, dict[str, Any]]:
    """The model, and a record of its training. `validation` only decides when stages end."""
    vocabulary = Vocabulary.fit(training, options.max_values, options.min_count)
    step_touches = np.minimum(training.lengths, MAX_TOUCHES).sum() / _batches(
        len(training), options
    )
    target = choose_device(device, step_touches * options.hidden_size >= _GPU_CELLS)
    with _seeded(seed, target), _threads_for(options), full_precision():
        network = architecture(
            vocabulary.size, options.embedding_size, options.hidden_size, options.dropout
        ).to(target)
        trainer = _Trainer(network, vocabulary, training, validation, options, progress)
        curves = {stage: trainer.run(stage) for stage in trainer.stages}
        model = Darnn(vocabulary, network, intercept=0, device=device)
        model.calibrate(training, negative_rate)
    return model, {"options": asdict(options), "device": target.type, "curves": curves}


class _Examples(NamedTuple):
    packer: Packer
    converted: Tensor


@dataclass
class _Trainer:
    network: ImpressionNetwork
    vocabulary: Vocabulary
    training: Journeys
    validation: Journeys
    options: DarnnOptions
    progress: Progress

    def __post_init__(self) -> None:
        self.device = self.network.embedding.weight.device
        self.learned_from, self.checked_on = (
            _Examples(
                Packer(self.vocabulary.encode(each), self.device),
                upload(each.converted, self.device).float(),
            )
            for each in (self.training, self.validation)
        )
        self.unknown = torch.tensor(self.vocabulary.unknown, dtype=torch.int32, device=self.device)
        # With no clicks, or nothing but clicks, there is no click pattern to learn.
        has_pattern = 0 < self.training.clicked.sum() < len(self.training.clicked)
        self.decoding = self.network if has_pattern and isinstance(self.network, Network) else None
        self.stages: list[Stage] = ["click", "conversion"] if self.decoding else ["conversion"]
        # Starting at the base rates saves the epochs that finding them would take.
        if self.decoding:
            self.decoding.click.output.bias.data.fill_(_log_odds(self.training.clicked))
        self.network.conversion.output.bias.data.fill_(_log_odds(self.training.converted))

    def run(self, stage: Stage) -> list[dict[str, float]]:
        """Train until the validation loss stops falling, and keep the best epoch's weights."""
        optimizer = ClippedAdam(
            self.network.parameters(), self.options.learning_rate, self.options.gradient_clip
        )
        needed, most = self.options.min_progress, self.options.max_epochs
        if stage == "click":
            needed, most = self.options.min_click_progress, min(most, self.options.max_click_epochs)
        curve: list[dict[str, float]] = []
        best_loss, best_weights, stalls = math.inf, {}, 0
        while stalls < self.options.patience and len(curve) < most:
            training_loss, loss = self._train_epoch(stage, optimizer), self._validate(stage)
            if not math.isfinite(loss):
                raise TouchlineError("Training diverged. Use a lower learning rate.")
            curve.append({"training": training_loss, "validation": loss})
            name = self.network.name
            self.progress(f"{name} {stage} stage, epoch {len(curve)}: validation loss {loss:.4f}")
            stalls = 0 if loss < best_loss * (1 - needed) else stalls + 1
            if loss < best_loss:
                best_loss, best_weights = loss, copy.deepcopy(self.network.state_dict())
            if stalls:
                optimizer.learning_rate /= 2
        self.network.load_state_dict(best_weights)
        return curve

    def _train_epoch(self, stage: Stage, optimizer: ClippedAdam) -> float:
        self.network.train()
        drawn, kept = self._draw()
        batches = _batches(len(drawn), self.options)
        packer, converted = self.learned_from
        total = torch.zeros((), device=self.device)
        for step, chosen in enumerate(np.array_split(drawn, batches), 1):
            batch = self._with_unknowns(packer.pack(chosen))
            losses = self._losses(stage, batch, converted, shift=-math.log(kept))
            optimizer.step(torch.stack(list(losses.values())).sum() / len(chosen))
            total += losses[stage].detach()
            if step > batches * (1 - self.options.averaged):
                optimizer.remember()
        optimizer.move_to_mean()
        return total.item() / len(drawn)

    def _draw(self) -> tuple[Ints, float]:
        """An epoch's journeys, shuffled, and the share kept of those that did not convert.

        Where conversions are rare, each further journey without one teaches little.
        """
        converted, options = self.training.converted, self.options
        positives = int(converted.sum())
        fewest = options.min_batches * options.batch_size
        wanted = max(options.negatives * positives, fewest - positives)
        kept = min(wanted / max(len(converted) - positives, 1), 1)
        order = torch.randperm(len(converted)).numpy()
        if kept < 1:
            order = order[converted[order] | (torch.rand(len(order)).numpy() < kept)]
        return order, kept

    @torch.no_grad()
    def _validate(self, stage: Stage) -> float:
        self.network.eval()
        packer, converted = self.checked_on
        groups = group_by_length(packer.lengths, touches_per_pass(self.network))
        losses = [self._losses(stage, packer.pack(each), converted)[stage] for each in groups]
        return torch.stack(losses).double().sum().item() / len(self.validation)

    def _losses(
        self, stage: Stage, batch: Batch, converted: Tensor, shift: float = 0
    ) -> dict[Stage, Tensor]:
        """Equations 5 and 7, summed over the batch. Sampling adds `shift` to the log-odds."""
        states = self.network.states(batch)
        losses: dict[Stage, Tensor] = {}
        if self.decoding:
            losses["click"] = _log_loss(self.decoding.click_logits(batch, states), batch.clicked)
        if stage == "conversion":
            logits = self.network.attend(batch, states).conversion_logit + shift
            losses["conversion"] = _log_loss(logits, converted.take(batch.journeys))
        return losses

    def _with_unknowns(self, batch: Batch) -> Batch:
        """Hide a few values, so that each unknown slot has a meaning when a new value comes."""
        fields, gaps = batch.tokens[:, :-1], batch.tokens[:, -1:]
        hidden = torch.rand(fields.shape, device=self.device) < self.options.unknown_rate
        return replace(batch, tokens=torch.cat([self.unknown.where(hidden, fields), gaps], 1))


def _batches(journeys: int, options: DarnnOptions) -> int:
    """In an epoch."""
    return min(journeys, max(options.min_batches, journeys // options.batch_size))


def _log_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, labels, reduction="sum")


def _log_odds(labels: Flags) -> float:
    positives = int(labels.sum())
    return math.log((positives + 0.5) / (len(labels) - positives + 0.5))


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed % 2**64)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed % 2**64)
        yield


@contextmanager
def _threads_for(options: DarnnOptions) -> Iterator[None]:
    """A small network's steps are too short to share, and on busy cores threads stall them."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if options.hidden_size <= _MAX_SINGLE_THREAD_SIZE else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
