"""The checks that every model passes. Call `check_model` in the tests of your own."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from touchline.models.errors import TouchlineError
from touchline.models.interface import Model
from touchline.models.journeys import DAY, HOUR, Categories, Floats, Journeys
from touchline.models.model_files import ModelFiles

TOLERANCE = 1e-6
_CHECKED_JOURNEYS = 300


def check_model(model: Model, journeys: Journeys) -> None:
    """Raise TouchlineError, naming the rule, unless the model can be saved and served."""
    won = journeys.take(np.flatnonzero(journeys.converted)[:_CHECKED_JOURNEYS])
    if not len(won):
        raise TouchlineError("A model is checked on conversions, and these journeys have none.")
    check_credit(model.name, model.credit, won, model.has_baseline)
    with blaming(model.name, "credit journeys that did not convert"):
        some = journeys.take(np.arange(min(len(journeys), _CHECKED_JOURNEYS)))
        checked_shares(model.name, model.credit(some), some, model.has_baseline)
    with blaming(model.name, "be saved and restored"):
        files = ModelFiles({model.name: model.saved()}, (), {}).encode()
        restored = type(model).restore(ModelFiles.decode(files).models[model.name], "cpu")
        same = np.allclose(restored.credit(won), model.credit(won), rtol=0, atol=TOLERANCE)
    _require(model.name, same, "give the same credit after it is saved and restored")


def check_credit(
    name: str, credit: Callable[[Journeys], Floats], won: Journeys, has_baseline: bool = False
) -> None:
    """The part of `check_model` that needs no saving. All of `won` must have converted."""

    def shares(journeys: Journeys, case: str) -> Floats:
        with blaming(name, f"credit {case}"):
            return checked_shares(name, credit(journeys), journeys, has_baseline)

    together = shares(won, "ordinary journeys")
    shares(won.take(np.arange(0)), "an empty set of journeys")
    for chosen in ([0], [won.lengths.argmax()], range(0, len(won), 7)):
        apart = shares(won.take(np.array(chosen)), "a few journeys")
        same = np.allclose(apart, together[np.isin(won.owner, chosen)], rtol=0, atol=TOLERANCE)
        _require(name, same, "credit a journey the same alone and beside others")
    features = {name: _renumbered(column) for name, column in won.features.items()}
    channel, campaign = _renumbered(won.channel), _renumbered(won.campaign)
    other = shares(replace(won, channel=channel, campaign=campaign, features=features), "new codes")
    same = np.allclose(other, together, rtol=0, atol=TOLERANCE)
    _require(name, same, "go by names and not by their codes, which differ from batch to batch")
    for wait in (0, 9000 * DAY):
        shares(replace(won, ended_at=won.time[won.last] + wait), "a very quick or slow conversion")
    new = Categories(won.channel.codes, [f"new {each}" for each in won.channel.names])
    unknown = replace(won, channel=new, campaign=new, features=dict.fromkeys(won.features, new))
    shares(unknown, "channels, campaigns and features that it has never seen")


def checked_shares(name: str, shares: Floats, journeys: Journeys, has_baseline: bool) -> Floats:
    """The shares as floats. Raises TouchlineError for any that would spoil the totals."""
    shares = np.asarray(shares, np.float64)
    _require(name, shares.shape == journeys.time.shape, "give one share for each touch")
    shares = np.where(journeys.converted[journeys.owner], shares, 0)  # the others do not count
    _require(name, bool((shares >= 0).all()), "give shares that are numbers from 0 up")
    sums = journeys.total(shares)[journeys.converted]
    _require(name, bool((sums <= 1 + TOLERANCE).all()), "share out at most one conversion")
    is_whole = has_baseline or bool((sums >= 1 - TOLERANCE).all())
    _require(name, is_whole, "give shares that sum to 1, or else set has_baseline")
    return shares


@contextmanager
def blaming(name: str, task: str) -> Iterator[None]:
    """Report any failure in a model's own code as that model's."""
    try:
        yield
    except TouchlineError:
        raise
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{last.filename}, line {last.lineno}"
        raise TouchlineError(f"The model {name} failed to {task}: {error!r} ({where})") from error


def example_journeys(count: int = 300, seed: int = 0) -> Journeys:
    """Random journeys to fit and check a model on. Those through `search` convert more often."""
    rng = np.random.default_rng(seed)
    lengths = rng.geometric(0.3, count)
    touches, last = int(lengths.sum()), lengths.cumsum() - 1
    channel = rng.integers(0, 4, touches, dtype=np.int32)
    searched = np.add.reduceat(channel == 0, last - lengths + 1) > 0
    converted = rng.random(count) < np.where(searched, 0.5, 0.1)
    time = rng.integers(1, 12 * HOUR, touches).cumsum()
    return Journeys(
        lengths=lengths,
        user=np.arange(count, dtype=np.uint64),
        converted=converted,
        ended_at=time[last] + np.where(converted, HOUR, 14 * DAY),
        value=np.where(converted, 50.0, 0),
        time=time,
        channel=Categories(channel, ["search", "social", "email", "direct"]),
        campaign=Categories(rng.integers(0, 2, touches, dtype=np.int32), ["", "spring"]),
        clicked=rng.random(touches) < 0.2,
        cost=rng.random(touches),
        features={},
    )


def _renumbered(column: Categories) -> Categories:
    return Categories(len(column.names) - 1 - column.codes, column.names[::-1])


def _require(name: str, holds: bool, rule: str) -> None:
    if not holds:
        raise TouchlineError(f"The model {name} must {rule}.")
