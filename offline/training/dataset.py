"""Training data. The engine assembles the journeys, so training and serving cannot differ."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from touchline.models.errors import TouchlineError
from touchline.models.incremental.evidence import Evidence, Experiment, History, KindRule, Orders
from touchline.models.journeys import DAY, Flags, Floats, Journeys
from touchline.offline.replay.run import replay, warn_of_rejects
from touchline.offline.replay.sources import Source
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.events.times import Calendar
from touchline.streamer.settings import Settings, format_duration
from touchline.streamer.totals.unseen import activity_of

log = logging.getLogger(__name__)

Preset = Literal["default", "paper"]

MAX_TOUCHES = {"default": 1_500_000, "paper": 15_000_000}  # kept of each outcome
PAPER_NEGATIVES = 20  # for each conversion
_THINNING = 0.7


@dataclass(frozen=True)
class Dataset:
    journeys: Journeys  # those with touches, open ones too
    negative_rate: float  # the share kept of those that did not convert, over that of the others
    end: int
    timeout: int
    evidence: Evidence = field(default_factory=Evidence)  # what else `incremental` learns from

    @property
    def positive_rate(self) -> float:
        """The share kept of the journeys that converted."""
        return self.evidence.positive_rate

    @cached_property
    def history(self) -> History:
        return History(self.journeys, self.end, self.negative_rate, self.evidence)

    @cached_property
    def is_matured(self) -> Flags:
        """Conversions close at once and the rest only later, so newer journeys would mislead."""
        return self.journeys.time[self.journeys.last] + self.timeout < self.end

    @property
    def absent_features(self) -> list[str]:
        return [name for name, column in self.journeys.features.items() if not any(column.names)]

    @cached_property
    def matured(self) -> Journeys:
        return self.journeys.take(self.is_matured)


def assemble(
    source: Source,
    settings: Settings,
    seed: int = 0,
    preset: Preset = "default",
    experiments: Sequence[Experiment] = (),
) -> Dataset:
    """A history's journeys, sampled by user if they are too many. Raises if none has matured."""
    sample = _Sample(settings.features, seed, preset)
    run = replay(source, settings, on_journeys=sample.add)
    end = run.time
    warn_of_rejects(run)
    dataset = sample.dataset(end, settings.timeout)
    if not len(dataset.journeys):
        needed = "journeys of 3 to 20 touches within 14 days" if preset == "paper" else "touches"
        raise TouchlineError(
            f"the history has no {needed}, so there is nothing to learn from; "
            "check the files, --until or --window"
        )
    if not dataset.is_matured.any():
        raise TouchlineError(
            f"no journey has had time to show its outcome: training needs a history longer than "
            f"`timeout` ({format_duration(settings.timeout)}). If nothing happened after its last "
            "event, say when it really ends with --until"
        )
    if preset == "paper":
        conversions = int(dataset.matured.converted.sum())
        others = len(dataset.matured) - conversions
        if 0 < PAPER_NEGATIVES * conversions < others:
            sample.rates[False] *= PAPER_NEGATIVES * conversions / others
            dataset = sample.dataset(end, settings.timeout)
    log.info("%s of %s journeys are used", f"{len(dataset.matured):,}", f"{sample.seen:,}")
    evidence = replace(
        dataset.evidence,
        activity=activity_of(run.totals),
        experiments=experiments,
        kinds=[KindRule(**rule.model_dump()) for rule in settings.channel_kinds],
        day_of=Calendar(settings.timezone).day,
    )
    return replace(dataset, evidence=evidence)


class _Sample:
    """Keeps a journey if its user's draw is below its outcome's rate, which falls as it must."""

    def __init__(self, features: tuple[str, ...], seed: int, preset: Preset) -> None:
        self.seen = 0
        self.rates = [1.0, 1.0]  # by whether the journey converted
        self._features = features
        self._seed = seed + 1  # seed 0 gives `Journeys.user`, which splits are made from
        self._preset = preset
        self._parts: list[tuple[Journeys, Floats]] = []
        self._touches = np.zeros(2)
        self._untouched: list[tuple[float, int, int]] = []  # a draw, a user and a time

    def add(self, journeys: JourneyTable) -> None:
        is_touched, draws = journeys.lengths > 0, journeys.user_hashes(self._seed) / 2**64
        self.seen += int(is_touched.sum())
        is_drawn = draws < np.where(journeys.converted, self.rates[True], self.rates[False])
        bare = journeys.take(is_bare := is_drawn & ~is_touched)
        self._untouched += zip(
            draws[is_bare].tolist(), bare.user_hashes().tolist(), bare.ends_at.tolist(), strict=True
        )
        kept = np.flatnonzero(is_drawn & is_touched)
        part = journeys.take(kept).arrays(self._features)
        if self._preset == "paper":
            is_brief = part.time[part.last] - part.time[part.first] <= 14 * DAY
            is_wanted = is_brief & (part.lengths >= 3) & (part.lengths <= 20)
            part, kept = part.take(is_wanted), kept[is_wanted]
        self._parts.append((part, draws[kept]))
        self._touches += _touches_by_outcome(part)
        self._touches[1] += len(bare)
        while (too_many := self._touches > MAX_TOUCHES[self._preset]).any():
            self.rates = (np.where(too_many, _THINNING, 1) * self.rates).tolist()
            self.rates[False] = min(self.rates)
            self._touches = _touches_by_outcome(self._thin())
            self._touches[1] += len(self._untouched)

    def dataset(self, end: int, timeout: int) -> Dataset:
        if not self._parts:
            self.add(JourneyTable.empty())
        journeys = self._thin()
        # One order, however the history was batched or partitioned.
        order = np.lexsort((journeys.user, journeys.time[journeys.first]))
        negative, positive = self.rates
        untouched = sorted(each[1:] for each in self._untouched)
        orders = Orders(
            np.array([user for user, _ in untouched], np.uint64),
            np.array([time for _, time in untouched], np.int64),
        )
        evidence = Evidence(untouched=orders, timeout=timeout, positive_rate=positive)
        return Dataset(journeys.take(order), negative / positive, end, timeout, evidence)

    def _thin(self) -> Journeys:
        journeys = Journeys.concatenate([part for part, _ in self._parts])
        draws = np.concatenate([draws for _, draws in self._parts])
        kept = draws < np.where(journeys.converted, self.rates[True], self.rates[False])
        self._untouched = [each for each in self._untouched if each[0] < self.rates[True]]
        self._parts = [(journeys.take(kept), draws[kept])]
        return self._parts[0][0]


def _touches_by_outcome(journeys: Journeys) -> Floats:
    return np.bincount(journeys.converted, journeys.lengths, 2).astype(np.float64)
