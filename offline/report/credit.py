"""Sections on what each channel is credited with."""

from collections.abc import Iterator, Sequence
from typing import Any

from touchline.models.catalog import CAUSAL_MODEL
from touchline.offline.report.answer import break_even, with_interval
from touchline.offline.report.channel_table import every_channel
from touchline.offline.report.evidence import evidence_table
from touchline.offline.report.page import Section
from touchline.offline.report.plotting import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    Chart,
    chart,
    named_axis,
    titled,
    tooltips,
)
from touchline.offline.report.ranking import Channel, Ranking, largest
from touchline.offline.report.slopes import slopes
from touchline.offline.report.wording import amount
from touchline.streamer.totals.labels import rests_on

_COLOURS = {"pays_back": GREEN, "unclear": AMBER, "loses": RED, None: GREY}
_UNJUDGED = "cannot be judged"
_AXES = {
    "roas": "conversion value per 1 spent",
    "cpa": "spend per conversion",
    "conversions": "conversions",
}


def credit_sections(ranking: Ranking, data_file: str) -> Iterator[Section]:
    lead = ranking.lead
    if ranking.credited.get(lead):
        whiskers = ""
        if any(each.interval(lead, "conversions") for each in ranking.channels):
            chance = ": they show chance, not a model's bias" * (lead != CAUSAL_MODEL)
            whiskers = f" Thin lines are 90% intervals{chance}."
        if ranking.paid and ranking.has_value:
            yield Section(
                "Return by channel",
                f"Under {lead}. A channel pays back past the dotted line. {break_even(ranking)}"
                f"{whiskers}{whiskers and ' Amber could go either way, and grey has no verdict.'}",
                [_bars(ranking, largest(ranking.paid), "roas")],
            )
        elif any(each.models[lead]["cpa"] for each in ranking.paid):
            yield Section(
                "Cost per conversion",
                f"Under {lead}. Shorter is better; a channel with no credit has no bar.",
                [_bars(ranking, largest(ranking.paid), "cpa")],
            )
        yield Section(
            "Conversions by channel",
            f"Under {lead}. Channels that touched the same conversion split it.{whiskers}",
            [_bars(ranking, ranking.top, "conversions")],
        )
        yield from evidence_table(ranking)
    if len(models := [m for m in ranking.models if ranking.credited[m]]) > 1:
        yield slopes(ranking, models)
    if ranking.rows:
        yield every_channel(ranking, data_file)


def _absence(channel: Channel, model: str) -> str | None:
    """Why it has no bar. Its credit is 0 only because the model did not estimate it."""
    figures = channel.models[model]
    if figures["conversions"]:
        return None
    if figures.get("kind") == "unpaid":
        return "unpaid, so not estimated"
    is_new = channel.is_assumed(model) and "intervals" not in figures
    return _UNJUDGED if is_new or channel.has_no_return(model) else None


def _bars(ranking: Ranking, channels: Sequence[Channel], measure: str) -> Chart:
    model = ranking.lead

    def figure(each: Channel) -> float | None:
        return None if _absence(each, model) else each.models[model][measure]

    def rank(each: Channel) -> tuple[bool, bool, bool, float]:
        size = (figure(each) or 0) * (1 if measure == "cpa" else -1)
        return each.is_group, figure(each) is None, each.is_assumed(model), size

    def colour(each: Channel) -> str:
        if measure == "roas":
            return _COLOURS[ranking.verdict(each)]
        return GREY if each.is_group or each.is_assumed(model) else BLUE

    def words(each: Channel) -> str:
        if absence := _absence(each, model):
            return absence
        if each.models[model][measure] is None and each.has_no_return(model):
            return _UNJUDGED  # a group, which may have credit all the same
        evidence = rests_on(each.models[model])
        return with_interval(each, model, measure) + (f" · {evidence}" if evidence else "")

    channels = sorted(channels, key=rank)
    names, places = [each.name for each in channels], list(range(len(channels)))
    figures = [figure(each) or 0 for each in channels]
    bounds = [c.interval(model, measure) or [x, x] for c, x in zip(channels, figures, strict=True)]
    details = [f"{words(each)}; spend {amount(each.spend)}" for each in channels]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [*map(figure, channels)],
        "y": places,
        "marker": {"color": [*map(colour, channels)]},
    }
    if any(low < high for low, high in bounds):
        bars["error_x"] = {
            "array": [high - x for x, (_, high) in zip(figures, bounds, strict=True)],
            "arrayminus": [x - low for x, (low, _) in zip(figures, bounds, strict=True)],
        } | {"color": INK, "thickness": 1.2, "width": 0}
    # In a column of their own: at the end of an interval, a figure would be read as that end.
    texts = [
        {"xref": "paper", "x": 1, "y": y, "text": words(each)}
        | {"showarrow": False, "xanchor": "left", "xshift": 6}
        for y, each in enumerate(channels)
    ]
    at = 1 / ranking.margin if measure == "roas" else 0
    even: dict[str, Any] = {"type": "line", "x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1}
    end = max(at, *(high for _, high in bounds)) * 1.02
    return chart(
        [bars | tooltips(names, details)],
        titled(_AXES[measure], range=[0, end]),
        named_axis(names) | {"autorange": "reversed"},
        height=70 + 32 * len(channels),
        annotations=texts,
        margin={"l": 16, "t": 10, "b": 16, "r": 20 + 8 * max(len(str(t["text"])) for t in texts)},
        shapes=[even | {"line": {"dash": "dot", "width": 1.5, "color": INK}}] * (measure == "roas"),
    )
