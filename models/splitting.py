"""Holding out journeys, by user, so that no one is on both sides; and negative sampling."""

import numpy as np
from numpy.typing import NDArray

from touchline.models.errors import TouchlineError, UsageError
from touchline.models.journeys import Flags, Floats, Journeys

MIN_JOURNEYS = 10  # of each outcome
VALIDATION_SHARE = 0.15


def split_for_validation(journeys: Journeys, seed: int) -> tuple[Journeys, Journeys]:
    """The training and validation parts, each with both outcomes."""
    converted = int(journeys.converted.sum())
    if converted < MIN_JOURNEYS:
        raise TouchlineError(
            f"Training needs at least {MIN_JOURNEYS} conversions that follow a touch, and the data "
            f"has {converted}. Use a longer history, and check that conversions and touches carry "
            "the same user_id."
        )
    if len(journeys) - converted < MIN_JOURNEYS:
        raise TouchlineError(
            f"Training needs at least {MIN_JOURNEYS} journeys that did not convert, and the data "
            f"has {len(journeys) - converted}. Include the touches of users who never converted."
        )
    held = hold_out_users(journeys, VALIDATION_SHARE, seed)
    parts = journeys.take(~held), journeys.take(held)
    if any(part.converted.all() or not part.converted.any() for part in parts):
        raise TouchlineError(
            "Training needs journeys from more users: some users are held out for validation, "
            "and both sides need journeys that converted and journeys that did not."
        )
    return parts


def check_negative_rate(negative_rate: float) -> None:
    """`negative_rate` is the share of the non-converting journeys that was kept."""
    if not 0 < negative_rate <= 1:
        raise UsageError(f"negative_rate must be above 0 and at most 1, not {negative_rate}.")


def sampling_weights(converted: Flags, negative_rate: float) -> Floats:
    """How many journeys each one stands for, which undoes negative sampling."""
    return np.where(converted, 1, 1 / negative_rate)


def hold_out_users(journeys: Journeys, share: float, seed: int) -> Flags:
    """Mark the journeys of about `share` of the users, whatever order the journeys are in.

    Users with only conversions, with none and with both are drawn apart, so that a rare outcome
    lands on both sides.
    """
    users, user_of = np.unique(journeys.user, return_inverse=True)
    kind = np.zeros(len(users), dtype=np.int8)
    kind[user_of[journeys.converted]] += 1
    kind[user_of[~journeys.converted]] += 2
    held = np.zeros(len(users), dtype=np.bool_)
    shuffled = _scrambled(users, seed).argsort()
    for each in np.unique(kind):
        alike = shuffled[kind[shuffled] == each]
        held[alike[: round(share * len(alike))]] = True
    return held[user_of]


def _scrambled(hashes: NDArray[np.uint64], seed: int) -> NDArray[np.uint64]:
    """SplitMix64, so that this split is unrelated to any that a caller made on the same hashes."""
    mixed: NDArray[np.uint64] = hashes + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed
