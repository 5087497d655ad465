"""A summary's channels as the page ranks them, and the model that it leads with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from touchline.models.catalog import most_trusted
from touchline.offline.report.plotting import GREY, PALETTE
from touchline.streamer.events.event import NOT_CHANNELS
from touchline.streamer.totals.groups import group_figures
from touchline.streamer.totals.labels import rests_on
from touchline.streamer.totals.verdicts import Verdict, has_value, partial_models, verdict

SHOWN = 10
_CRUMB = 1e-6


@dataclass(frozen=True)
class Channel:
    name: str
    spend: float
    models: dict[str, Any]  # as in a summary
    touches: float | None = None  # an evaluation does not count them
    is_group: bool = False

    def interval(self, model: str, measure: str) -> list[float] | None:
        bounds: list[float] | None = self.models[model].get("intervals", {}).get(measure)
        return bounds

    def has_no_return(self, model: str) -> bool:
        """It spends, but the model cannot say to what effect."""
        return self.spend > 0 and self.models[model]["roas"] is None

    def is_assumed(self, model: str) -> bool:
        """Its figure rests on a prior alone, so the page neither judges nor praises it."""
        return rests_on(self.models[model]) == "prior"


def summed(name: str, channels: Sequence[Channel]) -> Channel:
    models = group_figures([(each.spend, each.models) for each in channels])
    return Channel(name, sum(each.spend for each in channels), models, is_group=True)


def largest(channels: Sequence[Channel]) -> list[Channel]:
    """The first few, and the rest as one."""
    rest = channels[SHOWN:]
    return [*channels[:SHOWN], summed(others(len(rest)), rest)] if rest[1:] else list(channels)


def others(how_many: int) -> str:
    return f"({how_many:,} others)"


def _credits(figures: dict[str, Any]) -> dict[str, Any]:
    """A fit leaves crumbs such as 1e-15 conversions, whose cost each would be astronomical."""
    return {
        model: credit | {"cpa": None} if credit["conversions"] < _CRUMB else credit
        for model, credit in figures["models"].items()
    }


class Ranking:
    def __init__(self, results: dict[str, Any]) -> None:
        """`results` are a summary or an evaluation."""
        channels = results["channels"]
        self.margin: float = results.get("margin", 1)
        self.next_test: dict[str, Any] | None = results.get("next_test")
        self.rows = {
            n: Channel(n, each["spend"], _credits(each), each.get("touches"))
            for n, each in channels.items()
        }
        self.models: list[str] = list(next(iter(channels.values()))["models"]) if channels else []
        self.partial = partial_models(channels)
        self.whole = [model for model in self.models if model not in self.partial]
        self.lead = most_trusted(self.whole) or ""

        real = [each for name, each in self.rows.items() if name not in NOT_CHANNELS]
        self.spend = sum(each.spend for each in real)
        self.credited = {m: sum(c.models[m]["conversions"] for c in real) for m in self.models}
        self.channels = sorted(real, key=lambda each: (-self._size(each), -(each.touches or 0)))
        self.top = largest(self.channels)
        self.paid = sorted((each for each in real if each.spend > 0), key=lambda c: -c.spend)
        credits = (each.models[self.lead] for each in self.rows.values())
        self.has_value = any(has_value(each["conversions"], each["value"]) for each in credits)
        self._colours = {c.name: hue for c, hue in zip(self.top, PALETTE, strict=False)}

    def verdict(self, channel: Channel) -> Verdict | None:
        """Under the lead. A summary holds only `incremental`'s verdicts."""
        figures = channel.models[self.lead]
        found: Verdict | None = figures.get("verdict", verdict(figures, self.margin))
        return None if channel.is_group else found

    def share(self, channel: Channel, model: str) -> float:
        """Of the conversions that the model credits to channels."""
        return float(channel.models[model]["conversions"] / (self.credited[model] or 1))

    def share_of(self, name: str, model: str) -> float:
        """Of all conversions."""
        if name not in self.rows:
            return 0.0
        whole = sum(each.models[model]["conversions"] for each in self.rows.values())
        return float(self.rows[name].models[model]["conversions"] / (whole or 1))

    def colour(self, name: str) -> str:
        return self._colours.get(name, GREY)

    def _size(self, channel: Channel) -> float:
        """A channel matters if it costs much, or if any model credits it with much."""
        return max(
            channel.spend / (self.spend or 1), *(self.share(channel, m) for m in self.models)
        )
