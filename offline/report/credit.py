"""Sections on what each channel is credited with."""

from collections.abc import Iterator, Sequence
from typing import Any

from touchline.offline.report.answer import verdict, with_interval
from touchline.offline.report.channel_table import every_channel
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

_COLOURS = {"gains": GREEN, "unclear": AMBER, "loses": RED, "unseen": GREY}
_AXES = {
    "roas": "conversion value per 1 spent",
    "cpa": "spend per conversion",
    "conversions": "conversions",
}


def credit_sections(ranking: Ranking, data_file: str) -> Iterator[Section]:
    lead = ranking.lead
    if ranking.credited.get(lead):
        whiskers = ""
        if ranking.channels[0].interval(lead, "conversions"):
            whiskers = " Thin lines are 90% intervals: they show chance, not a model's bias."
        if ranking.paid and ranking.has_value:
            yield Section(
                "Return by channel",
                f"Under {lead}. A bar past the dotted line brings in more than it costs, before "
                f"your own margin.{whiskers}{whiskers and ' Amber could go either way.'}",
                [_bars(largest(ranking.paid), lead, "roas")],
            )
        elif any(each.models[lead]["cpa"] for each in ranking.paid):
            yield Section(
                "Cost per conversion",
                f"Under {lead}. Shorter is better; a channel with no credit has no bar.",
                [_bars(largest(ranking.paid), lead, "cpa")],
            )
        yield Section(
            "Conversions by channel",
            f"Under {lead}. Channels that touched the same conversion split it.{whiskers}",
            [_bars(ranking.top, lead, "conversions")],
        )
    if len(models := [m for m in ranking.models if ranking.credited[m]]) > 1:
        yield slopes(ranking, models)
    if ranking.rows:
        yield every_channel(ranking, data_file)


def _bars(channels: Sequence[Channel], model: str, measure: str) -> Chart:
    def rank(each: Channel) -> tuple[bool, bool, float]:
        figure = each.models[model][measure]
        return each.is_group, figure is None, (figure or 0) * (1 if measure == "cpa" else -1)

    channels = sorted(channels, key=rank)
    names, places = [each.name for each in channels], list(range(len(channels)))
    figures = [each.models[model][measure] or 0 for each in channels]
    bounds = [c.interval(model, measure) or [x, x] for c, x in zip(channels, figures, strict=True)]
    colours = [
        GREY if c.is_group else _COLOURS[verdict(c, model)] if measure == "roas" else BLUE
        for c in channels
    ]
    details = [f"{with_interval(c, model, measure)}; spend {amount(c.spend)}" for c in channels]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": figures,
        "y": places,
        "marker": {"color": colours},
    }
    if any(low < high for low, high in bounds):
        bars["error_x"] = {
            "array": [high - x for x, (_, high) in zip(figures, bounds, strict=True)],
            "arrayminus": [x - low for x, (low, _) in zip(figures, bounds, strict=True)],
        } | {"color": INK, "thickness": 1.2, "width": 0}
    # In a column of their own: at the end of an interval, a figure would be read as that end.
    texts = [
        {"xref": "paper", "x": 1, "y": y, "text": with_interval(each, model, measure)}
        | {"showarrow": False, "xanchor": "left", "xshift": 6}
        for y, each in enumerate(channels)
    ]
    even: dict[str, Any] = {"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1}
    end = max(measure == "roas", *(high for _, high in bounds)) * 1.02
    return chart(
        [bars | tooltips(names, details)],
        titled(_AXES[measure], range=[0, end]),
        named_axis(names) | {"autorange": "reversed"},
        height=70 + 32 * len(channels),
        annotations=texts,
        margin={"l": 16, "t": 10, "b": 16, "r": 20 + 8 * max(len(str(t["text"])) for t in texts)},
        shapes=[even | {"line": {"dash": "dot", "width": 1.5, "color": INK}}] * (measure == "roas"),
    )
