"""The estimate as summaries need it: each line's doubt, and the credit that no touch carries.

It needs only numpy, so that `status` can read it quickly.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from touchline.models.incremental.curves import delayed, saturated
from touchline.models.incremental.evidence import Activity
from touchline.models.incremental.lines import Daily, Line, Lines
from touchline.models.interface import SavedModel
from touchline.models.journeys import Floats
from touchline.models.metrics import around

_ARRAYS = ("ratios", "kernels", "trained_spend")


class Together(NamedTuple):
    evidence: str  # what most of the estimate rests on
    kind: str
    ratios: Floats  # draws of the true effect over the estimate


@dataclass(frozen=True)
class Effects:
    lines: Lines
    first_day: int  # of the history that was trained on
    given: list[str]  # the experiments and kinds that the user gave
    # One row a line.
    ratios: Floats  # draws of the true effect over the estimate
    kernels: Floats  # the share of its conversions on each day after the spend
    trained_spend: Floats  # by day

    def daily(self, activity: Activity, days: range) -> Daily:
        """On a day when a channel has no spend, that which training was given stands in."""
        spend, touches = self.lines.daily(activity, days)
        trained = np.arange(days.start, days.stop) - self.first_day
        is_known = (trained >= 0) & (trained < self.trained_spend.shape[1])
        remembered = np.zeros_like(spend)
        remembered[:, is_known] = self.trained_spend[:, trained[is_known]]
        for places in self.lines.of_channel.values():
            spend[places] = np.where(spend[places].any(axis=0), spend[places], remembered[places])
        return Daily(spend, touches)

    def response(self, at: int, daily: Daily) -> Floats:
        """A line's response on each day, in the units that its `unseen` is given for."""
        return delayed(self.units(at, daily), self.kernels[at])

    def units(self, at: int, daily: Daily) -> Floats:
        """That response on the days that set it off."""
        line = self.lines[at]
        if line.by_spend:
            return saturated(daily.spend[at] / line.usual_spend, line.elasticity[1])
        return daily.touches[at]

    def ads_among(self, places: Iterable[int]) -> list[int]:
        return [at for at in places if at < len(self.lines) and self.lines[at].kind != "unpaid"]

    def together(self, credits: Mapping[int, float]) -> Together:
        """Of one or more lines that are ads, given the conversions that each is credited with."""
        places, weights = list(credits), np.array(list(credits.values())) + 1e-9
        # A line counts by what it may have caused, so that one in much doubt is not overlooked.
        sizes = weights * (self.ratios[places].mean(axis=1) + 1e-9)

        def largest(name: str) -> str:
            votes: dict[str, float] = defaultdict(float)
            for at, size in zip(places, sizes, strict=True):
                votes[getattr(self.lines[at], name)] += size
            votes["prior"] /= 2  # with a third from evidence, it is not a prior alone
            return max(votes, key=votes.__getitem__)

        ratios = np.average(self.ratios[places], axis=0, weights=weights)
        return Together(largest("evidence"), largest("kind"), ratios)

    def by_channel(self) -> dict[str, dict[str, Any]]:
        """What each channel caused in the history that was trained on."""
        ads = {name: self.ads_among(places) for name, places in self.lines.of_channel.items()}
        return {name: self._estimate(places) for name, places in ads.items() if places}

    def by_line(self) -> list[dict[str, Any]]:
        return [
            {"channel": line.channel, "campaigns": line.campaigns}
            | (self._estimate([at]) if line.kind != "unpaid" else {"kind": line.kind})
            for at, line in enumerate(self.lines)
        ]

    def _estimate(self, places: list[int]) -> dict[str, Any]:
        credits = {at: self.lines[at].conversions for at in places}
        (evidence, kind, ratios), conversions = self.together(credits), sum(credits.values())
        return {
            "kind": kind,
            "evidence": evidence,
            "conversions": conversions,
            "interval": around(conversions, conversions * ratios),
        }

    def saved(self) -> SavedModel:
        config: dict[str, Any] = {
            "lines": list(map(asdict, self.lines)),
            "first_day": self.first_day,
        }
        config["given"] = self.given
        return SavedModel(
            config, {name: getattr(self, name).astype(np.float32) for name in _ARRAYS}
        )

    @classmethod
    def restore(cls, saved: SavedModel) -> Self | None:
        """None for a model of format 1, which knew only timing."""
        if "lines" not in saved.config:
            return None
        lines = Lines([Line(**each) for each in saved.config["lines"]])
        arrays = [saved.weights[name].astype(np.float64) for name in _ARRAYS]
        if any(each.ndim != 2 or len(each) != len(lines) for each in arrays):
            raise ValueError("the arrays do not fit the lines")
        return cls(lines, int(saved.config["first_day"]), list(saved.config["given"]), *arrays)
