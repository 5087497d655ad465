"""Journeys and models for tests."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from touchline.models.baselines import TRAINERS
from touchline.models.bundle import ModelBundle
from touchline.models.darnn.options import DarnnOptions
from touchline.models.journeys import DAY, HOUR, Categories, Journeys
from touchline.models.metrics import log_loss
from touchline.models.splitting import split_for_validation
from touchline.models.training import train_bundle
from touchline.offline.training.dataset import Dataset

CHANNELS = ("search", "social", "display", "email", "direct")
TINY = DarnnOptions(embedding_size=8, hidden_size=8, max_epochs=1, min_batches=1)


def journeys_of(*paths: str, gap: int = DAY) -> Journeys:
    """Converted journeys from paths such as "a b! c", where "!" marks a click.

    The touches and the conversion are `gap` apart.
    """
    touches = [touch for path in paths for touch in path.split()]
    lengths = np.array([len(path.split()) for path in paths], dtype=np.int64)
    return Journeys(
        lengths=lengths,
        user=np.arange(len(paths), dtype=np.uint64),
        converted=np.ones(len(paths), dtype=np.bool_),
        ended_at=lengths * gap,
        value=np.ones(len(paths)),
        time=np.array([step * gap for length in lengths for step in range(length)], np.int64),
        channel=Categories.of(touch.rstrip("!") for touch in touches),
        campaign=Categories.of("" for _ in touches),
        clicked=np.array([touch.endswith("!") for touch in touches], dtype=np.bool_),
        cost=np.zeros(len(touches)),
        features={},
    )


def random_journeys(count: int, seed: int = 0, features: Sequence[str] = ()) -> Journeys:
    """A world in which "search" makes people convert, and "email" makes them click."""
    rng = np.random.default_rng(seed)
    lengths = rng.geometric(0.25, count)
    owner = np.repeat(np.arange(count), lengths)
    channel = rng.choice(len(CHANNELS), len(owner), p=[0.08, 0.23, 0.23, 0.23, 0.23])
    searched = np.bincount(owner, channel == CHANNELS.index("search")) > 0
    converted = rng.random(count) < np.where(searched, 0.7, 0.05)
    time = rng.integers(1, 12 * HOUR, len(owner)).cumsum()

    def noise() -> Categories:
        return Categories(rng.integers(0, 3, len(owner), dtype=np.int32), ["", "x", "y"])

    return Journeys(
        lengths=lengths,
        user=rng.integers(0, 2**64, count, dtype=np.uint64),
        converted=converted,
        ended_at=time[lengths.cumsum() - 1] + np.where(converted, HOUR, 14 * DAY),
        value=converted * 10.0,
        time=time,
        channel=Categories(channel.astype(np.int32), CHANNELS),
        campaign=noise(),
        clicked=rng.random(len(owner)) < np.where(channel == CHANNELS.index("email"), 0.7, 0.05),
        cost=rng.random(len(owner)),
        features={name: noise() for name in features},
    )


def tiny_bundle(seed: int = 0, features: Sequence[str] = ()) -> ModelBundle:
    """A barely trained model on the CPU. Each seed gives another version."""
    return _tiny_bundle(seed, tuple(features))


@cache
def _tiny_bundle(seed: int, features: tuple[str, ...]) -> ModelBundle:
    return train_bundle(random_journeys(200, seed, features), seed=seed, device="cpu", darnn=TINY)


def fit(name: str, journeys: Journeys, **changes):
    """One of the paper's six models, trained on the CPU."""
    arguments = {"seed": 0, "device": "cpu", "negative_rate": 1, "progress": lambda _: None}
    return TRAINERS[name](*split_for_validation(journeys, seed=0), **arguments | changes)


def click_loss_over_base_rate(model, journeys: Journeys) -> float:
    """The decoder's log-loss on clicks, over that of always predicting the click rate."""
    from touchline.models.darnn.batches import Packer  # torch takes seconds to import

    batch = Packer(model.vocabulary.encode(journeys), "cpu").pack(np.arange(len(journeys)))
    logits = model.network.click_logits(batch, model.network.states(batch)).detach()
    clicked = journeys.clicked[batch.rows.numpy()]
    base_rate = np.full(len(clicked), clicked.mean())
    return log_loss(clicked, logits.sigmoid().numpy()) / log_loss(clicked, base_rate)


def matured(journeys: Journeys, negative_rate: float = 1.0) -> Dataset:
    return Dataset(journeys, negative_rate, end=int(journeys.ended_at.max()) + 1, timeout=0)
