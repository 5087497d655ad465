"""What a summary says of `incremental`'s figures: their evidence, their doubt and their curves."""

from collections import defaultdict
from typing import Any

import numpy as np

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.incremental.curves import saturated
from touchline.models.journeys import Floats
from touchline.models.metrics import around
from touchline.streamer.events.event import BASELINE, MILLIONTHS, NOT_CHANNELS, WHOLE
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.channel_rows import Figures
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.credits import NO_CAMPAIGN
from touchline.streamer.totals.rows import FIRST_NAME
from touchline.streamer.totals.unseen import Unseen
from touchline.streamer.totals.verdicts import has_value

_Credits = dict[int, Floats]  # by line, its conversions and value
_MOST_MISSING = 0.1  # of a channel's spend. With more, its effect is set against too little cost


def describe_causes(
    channels: dict[str, Figures], totals: Columns, unseen: Unseen, margin: float
) -> dict[str, Any] | None:
    """Add to each channel's and campaign's figures. Returns the test most worth running."""
    describer, credits = _Describer(unseen), _credits(totals, unseen)
    ours = [row["models"][CAUSAL_MODEL] for row in channels.values()]
    conversions, value = (sum(each[name] for each in ours) for name in ("conversions", "value"))
    is_valued = has_value(conversions, value)
    doubts, stakes = np.zeros((2, describer.draws)), {}
    for name, row in channels.items():
        if name in NOT_CHANNELS:
            continue
        of_channel: _Credits = {
            at: np.zeros(2) for at in unseen.effects.lines.of_channel.get(name, ())
        }
        for campaign in credits[name].values():
            for at, credit in campaign.items():
                of_channel[at] = of_channel.get(at, 0) + credit
        draws = describer.describe(row, of_channel, value / (conversions or 1))
        if draws is None:
            continue
        figures = row["models"][CAUSAL_MODEL]
        doubts += draws - [[figures["conversions"]], [figures["value"]]]
        figures["response"] = describer.response(of_channel)
        if figures["roas"] is not None:
            stakes[name] = _stake(draws[1] * margin - row["spend"] if is_valued else draws[0])
        for campaign, part in row.get("campaigns", {}).items():
            at = unseen.effects.lines.find(name, "" if campaign == NO_CAMPAIGN else campaign)
            own = credits[name].get(campaign, {at: np.zeros(2)})
            describer.describe(part, own, value / (conversions or 1))
    if BASELINE in channels:
        figures = channels[BASELINE]["models"][CAUSAL_MODEL]
        rest = (np.array([[figures["conversions"]], [figures["value"]]]) - doubts).clip(0)
        figures["intervals"] = _intervals(figures, rest, spend=0)
    if not stakes or not stakes[name := max(stakes, key=stakes.__getitem__)]:
        return None
    figures = channels[name]["models"][CAUSAL_MODEL]
    return {"channel": name, "evidence": figures["evidence"], "spend": channels[name]["spend"]}


class _Describer:
    def __init__(self, unseen: Unseen) -> None:
        self._unseen, self._lines = unseen, unseen.effects.lines
        self.draws = unseen.effects.ratios.shape[1]
        # Few conversions are a matter of chance too. The draws are fixed, so summaries repeat.
        self._chance = np.random.RandomState(0).standard_normal(self.draws) / 3

    def describe(self, row: Figures, credits: _Credits, usual_value: float) -> Floats | None:
        """Returns draws of its conversions and value, unless it is unpaid or new to the model."""
        figures, effects = row["models"][CAUSAL_MODEL], self._unseen.effects
        known, ads = any(at < len(self._lines) for at in credits), effects.ads_among(credits)
        if not ads:
            figures |= {"evidence": "prior", "kind": "unpaid" if known else None}
            if not figures["conversions"]:  # it was not estimated, so this is no return of 0
                figures |= {"roas": None, "roi": None}
            return None
        figures["evidence"], figures["kind"], ratio = effects.together(
            {at: credits[at][0] for at in ads}
        )
        conversions = max(figures["conversions"], 0)
        worth = figures["value"] / conversions if conversions > 1e-6 else usual_value
        draws: Floats = np.outer(
            [1, worth], (np.sqrt(ratio * conversions) + self._chance).clip(0) ** 2
        )
        figures["intervals"] = _intervals(figures, draws, row["spend"])
        if row["spend"] and (missing := self._unseen.missing_spend(ads)) > _MOST_MISSING:
            figures |= {"roas": None, "roi": None, "cpa": None, "missing_spend": round(missing, 3)}
            figures["intervals"]["roas"] = None
        return draws

    def response(self, credits: _Credits) -> dict[str, Any]:
        """How the channel's effect answers to a change in all its spend, at the days' own level."""
        ads = self._unseen.effects.ads_among(credits)
        weights = [credits[at][0] + 1e-9 for at in ads]
        low, middle, high = np.average(list(map(self._elasticity, ads)), 0, weights).tolist()
        spend = self._unseen.daily.spend[ads].sum(axis=1)
        flat = spend @ [self._lines[at].has_flat_fee for at in ads]
        return {
            "elasticity": round(middle, 6),
            "elasticity_interval": [round(low, 6), round(high, 6)],
            "flat_fee": bool(flat > spend.sum() / 2),
        }

    def _elasticity(self, at: int) -> Floats:
        line = self._lines[at]
        spend, usual = self._unseen.daily.spend[at] / line.usual_spend, np.array(line.elasticity)
        if not spend.any():
            return usual
        now, more = (saturated(spend * each, usual[:, None]).sum(axis=1) for each in (1, 1.001))
        elasticity: Floats = np.log(more / now) / np.log(1.001)
        return elasticity


def _credits(totals: Columns, unseen: Unseen) -> dict[str, dict[str, _Credits]]:
    """By channel and campaign."""
    credits: dict[str, dict[str, _Credits]] = defaultdict(dict)
    for column, (kind, unit) in enumerate(zip(kinds.CREDIT, (1, MILLIONTHS), strict=True)):
        sums = totals.sums(kind, *range(FIRST_NAME, FIRST_NAME + 3))
        for (channel, campaign, model), amount in sums.items():
            if model == CAUSAL_MODEL:
                at = unseen.effects.lines.find(channel, campaign)
                own = credits[channel].setdefault(campaign or NO_CAMPAIGN, {})
                own.setdefault(at, np.zeros(2))[column] += amount / WHOLE / unit
    return credits


def _intervals(figures: dict[str, Any], draws: Floats, spend: float) -> dict[str, Any]:
    value = around(figures["value"], draws[1])
    return {
        "conversions": around(figures["conversions"], draws[0]),
        "value": value,
        "roas": [each / spend for each in value] if spend else None,
    }


def _stake(profit: Floats) -> float:
    """What a sure answer is worth: the loss expected from acting on the wrong side of break-even.

    A little of the spread is added, which ranks the channels whose side is already known.
    """
    return float(min(profit.clip(0).mean(), (-profit).clip(0).mean()) + 0.2 * profit.std())
