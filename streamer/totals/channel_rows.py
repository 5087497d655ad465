"""Each channel's touches, spend and credit, whole or by campaign or day."""

from collections import defaultdict
from typing import Any

from touchline.streamer.events.event import MILLIONTHS, UNATTRIBUTED, UNSCORED, WHOLE
from touchline.streamer.events.times import day_name
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.figures import returns
from touchline.streamer.totals.keys import Key
from touchline.streamer.totals.rows import DAY, FIRST_NAME

_CHANNEL, _CAMPAIGN, _MODEL = range(FIRST_NAME, FIRST_NAME + 3)  # places in keys
_PARTS = {"channel": (), "campaign": (_CAMPAIGN,), "day": (DAY,)}
NO_CAMPAIGN = "(none)"

Figures = dict[str, Any]


def channel_rows(totals: Columns, models: list[str], by: str) -> dict[str, Figures]:
    channels = {name: figures for (name,), figures in _figures(totals, models, "channel").items()}
    if by != "channel":
        named = day_name if by == "day" else str
        parts = _figures(totals, models, by)
        labels = {part: named(part) for part in {part for _, part in parts}}
        for (channel, part), figures in parts.items():
            if channel not in channels:  # its parts cancel out
                channels[channel] = _without_credit(0, 0, models)
            channels[channel].setdefault(f"{by}s", {})[labels[part]] = figures
    return channels


def _figures(totals: Columns, models: list[str], by: str) -> dict[Key, Figures]:
    """In the order of their keys: a channel, and a day or a campaign if `by` names one."""
    places = _CHANNEL, *_PARTS[by]
    touches, spend = (totals.sums(kind, *places) for kind in (kinds.TOUCHES, kinds.SPEND))
    counts, values = (totals.sums(kind, *places, _MODEL) for kind in kinds.CREDIT)
    for credit, converted, scored in zip(
        (counts, values), kinds.CONVERTED, kinds.SCORED, strict=True
    ):
        for (channel, day, model), rest in _the_rest(totals, converted, scored, models).items():
            part = {"channel": (), "campaign": ("",), "day": (day,)}[by]
            credit[channel, *part, model] = credit.get((channel, *part, model), 0) + rest * WHOLE
    if by == "campaign":
        touches, spend, counts, values = map(_named_campaigns, (touches, spend, counts, values))

    credited = counts | values
    rows = {
        row: _without_credit(touches.get(row, 0), spend.get(row, 0), models)
        for row in sorted({*touches, *spend, *[key[:-1] for key in credited]})
    }
    for key in credited:
        figures = rows[key[:-1]]
        if key[-1] in figures["models"]:
            figures["models"][key[-1]] = returns(
                round(counts.get(key, 0) / WHOLE, 9),
                round(values.get(key, 0) / (WHOLE * MILLIONTHS), 9),
                figures["spend"],
            )
    return rows


def _the_rest(totals: Columns, converted: str, scored: str, models: list[str]) -> dict[Key, int]:
    """By channel, day and model: the conversions without touches, and those a model never saw."""
    seen, rests = totals.sums(scored, DAY, FIRST_NAME), {}
    for (day, had_touches), amount in totals.sums(converted, DAY, FIRST_NAME).items():
        for model in models:
            if rest := amount - seen.get((day, model), 0) if had_touches else amount:
                rests[UNSCORED if had_touches else UNATTRIBUTED, day, model] = rest
    return rests


def _named_campaigns(sums: dict[Key, int]) -> dict[Key, int]:
    named: dict[Key, int] = defaultdict(int)
    for key, amount in sums.items():
        named[key if key[1] else (key[0], NO_CAMPAIGN, *key[2:])] += amount
    return named


def _without_credit(touches: int, millionths: int, models: list[str]) -> Figures:
    nothing = returns(0.0, 0.0, spend := millionths / MILLIONTHS)
    return {"touches": touches, "spend": spend, "models": {name: nothing.copy() for name in models}}
