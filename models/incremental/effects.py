"""The estimate as summaries need it: each line's doubt, and the credit that no touch carries.

It needs only numpy, so that `status` can read it quickly.
"""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from touchline.models.incremental.curves import delayed, saturated
from touchline.models.incremental.evidence import Activity
from touchline.models.incremental.lines import Daily, Line, Lines
from touchline.models.interface import SavedModel
from touchline.models.journeys import Floats

_ARRAYS = ("ratios", "kernels", "trained_spend")


@dataclass(frozen=True)
class Effects:
    lines: Lines
    first_day: int  # of the history that was trained on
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
        line = self.lines[at]
        if line.by_spend:
            units = saturated(daily.spend[at] / line.usual_spend, line.elasticity[1])
        else:
            units = daily.touches[at]
        return delayed(units, self.kernels[at])

    def saved(self) -> SavedModel:
        config = {"lines": list(map(asdict, self.lines)), "first_day": self.first_day}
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
        return cls(lines, int(saved.config["first_day"]), *arrays)
