"""A summary's channels as the page ranks and judges them, and the model that it leads with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from touchline.models.catalog import CAUSAL_MODEL, most_trusted
from touchline.offline.report.wording import Money, short_names
from touchline.streamer.events.event import NOT_CHANNELS
from touchline.streamer.totals.groups import group_figures
from touchline.streamer.totals.labels import rests_on
from touchline.streamer.totals.verdicts import has_value, partial_models, verdict

SHOWN = 10
ENOUGH = 10  # conversions. With fewer, one order more or less moves a return by over a tenth
_MOST_PAID = 20
_CRUMB = 1e-6
_GROUPS = {"loses": " that lose", "pays_back": " that pay back"}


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

    def is_assumed(self, model: str) -> bool:
        """Its figure rests on a prior alone, so the page neither judges nor praises it."""
        return rests_on(self.models[model]) == "prior"


def summed(name: str, channels: Sequence[Channel]) -> Channel:
    models = group_figures([(each.spend, each.models) for each in channels])
    touches = sum(each.touches or 0 for each in channels)
    return Channel(name, sum(each.spend for each in channels), models, touches, is_group=True)


def largest(channels: Sequence[Channel], most: int = SHOWN) -> list[Channel]:
    """The first few, and the rest as one."""
    rest = channels[most:]
    return [*channels[:most], summed(others(len(rest)), rest)] if rest[1:] else list(channels)


def others(how_many: int, which: str = "") -> str:
    return f"({how_many:,} others{which})"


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
        self.money = Money(results.get("currency"))
        self.next_test: dict[str, Any] | None = results.get("next_test")
        self.rows = {
            n: Channel(n, each["spend"], _credits(each), each.get("touches"))
            for n, each in channels.items()
        }
        self.models: list[str] = list(next(iter(channels.values()))["models"]) if channels else []
        self.partial = partial_models(channels)
        self.whole = [model for model in self.models if model not in self.partial]
        self.lead = most_trusted(self.whole) or ""
        self.is_causal = self.lead == CAUSAL_MODEL

        real = [each for name, each in self.rows.items() if name not in NOT_CHANNELS]
        self.spend = sum(each.spend for each in real)
        self.credited = {m: sum(c.models[m]["conversions"] for c in real) for m in self.models}
        self.channels = sorted(real, key=lambda each: (-self._size(each), -(each.touches or 0)))
        self.top = largest(self.channels)
        self.paid = sorted((each for each in real if each.spend > 0), key=lambda c: -c.spend)
        credits = (each.models[self.lead] for each in self.rows.values())
        self.has_value = any(has_value(each["conversions"], each["value"]) for each in credits)

    def short(self, name: str) -> str:
        return self._short.get(name, name)

    def quoted(self, name: str) -> str:
        return f"“{self.short(name)}”"

    def figure(self, channel: Channel, measure: str) -> Any:
        """Under the lead."""
        return channel.models[self.lead].get(measure)

    def profit(self, channel: Channel) -> float:
        """Where conversions have no value, only spend that brought none is known to be lost."""
        return float(self.figure(channel, "value") * self.margin * self.has_value - channel.spend)

    def standing(self, channel: Channel, model: str | None = None) -> str | None:
        """A key of `terms.STANDINGS`. None for an unpaid channel, or a return with no value."""
        figures = channel.models[model or self.lead]
        if not channel.spend or channel.is_group:
            return None
        if figures["roas"] is None:
            return "unjudged"
        if rests_on(figures) == "prior":
            return "prior"
        if "verdict" in figures:  # `incremental`'s, whose intervals allow for few conversions
            return str(figures["verdict"]) if figures["verdict"] else None
        found = verdict(figures, self.margin)
        if not self.has_value:
            found = "loses" if figures["conversions"] < _CRUMB else None
        # Few conversions do show a loss, if that spend usually buys many.
        due = channel.spend / self.spend * self.credited[self.lead] * (found in ("loses", None))
        return "thin" if max(round(figures["conversions"]), due) < ENOUGH else found

    def standing_as(self, *standings: str | None) -> list[Channel]:
        """The paid channels that stand so, with the largest loss or gain first."""
        found = (each for each in self.paid if self.standing(each) in standings)
        return sorted(found, key=lambda each: -abs(self.profit(each)))

    @cached_property
    def top_paid(self) -> list[Channel]:
        """The largest and the worst. The rest are grouped by verdict, so that no loss is hidden."""
        if len(self.paid) <= _MOST_PAID:
            return self.paid
        named = {c.name for c in (*self.paid[:SHOWN], *self.standing_as("loses")[: SHOWN // 2])}
        shown, groups = [each for each in self.paid if each.name in named], defaultdict(list)
        for each in self.paid:
            if each.name not in named:
                is_judged = self.figure(each, "roas") is not None
                which = _GROUPS.get(self.standing(each) or "", "" if is_judged else ", not judged")
                groups[which].append(each)
        return shown + [
            summed(others(len(group), which), group) if group[1:] else group[0]
            for which, group in groups.items()
        ]

    def share(self, channel: Channel, model: str) -> float:
        """Of the conversions that the model credits to channels."""
        return float(channel.models[model]["conversions"] / (self.credited[model] or 1))

    def share_of(self, name: str, model: str) -> float:
        """Of all conversions."""
        if name not in self.rows:
            return 0.0
        whole = sum(each.models[model]["conversions"] for each in self.rows.values())
        return float(self.rows[name].models[model]["conversions"] / (whole or 1))

    @cached_property
    def _short(self) -> dict[str, str]:
        return short_names(self.rows)

    def _size(self, channel: Channel) -> float:
        """A channel matters if it costs much, or if any model credits it with much."""
        return max(
            channel.spend / (self.spend or 1), *(self.share(channel, m) for m in self.models)
        )
