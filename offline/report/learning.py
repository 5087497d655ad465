"""Sections on what the learned models learned."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

from touchline.offline.report.page import Section
from touchline.offline.report.plotting import (
    BLUE,
    GREY,
    PALETTE,
    Chart,
    chart,
    line,
    named_axis,
    titled,
    tooltips,
)
from touchline.offline.report.ranking import Ranking

_BELOW = {"showlegend": True, "legend": {"orientation": "h", "y": -0.25, "yanchor": "top"}}


def model_colours(ranking: Ranking) -> dict[str, str]:
    return dict(zip(ranking.models, cycle(PALETTE)))


def decay(effects: dict[str, Any], ranking: Ranking) -> Iterator[Section]:
    charts = []
    for kind in ("view", "click"):
        curves = ((c.name, effects["channels"].get(c.name, {}).get(kind)) for c in ranking.top)
        lines = [
            line(
                name,
                effects["days"],
                [1000 * y for y in curve],
                ranking.colour(name),
                mode="lines",
            )
            for name, curve in curves
            if curve
        ]
        if lines:
            y = titled(
                "conversions a day, per 1,000 touches", rangemode="tozero", hoverformat=".3r"
            )
            charts.append(chart(lines, titled("days since"), y, 400, f"After a {kind}", **_BELOW))
    if charts:
        yield Section(
            "How long an ad keeps working",
            "The extra conversions that incremental expects after a touch, for a usual user. A "
            "higher curve is a stronger ad, and a flatter one lasts longer.",
            charts,
        )


def learning_curves(curves: dict[str, list[dict[str, float]]]) -> Iterator[Section]:
    def drawn(stage: str, epochs: list[dict[str, float]]) -> Chart:
        lines = [
            line(users, range(1, len(epochs) + 1), [each[users] for each in epochs], colour)
            for users, colour in (("training", GREY), ("validation", BLUE))
        ]
        x = titled("passes over the data", dtick=1 + len(epochs) // 12)
        return chart(
            lines, x, titled("loss", hoverformat=".4f"), 320, f"Predicting {stage}s", **_BELOW
        )

    if curves:
        yield Section(
            "Learning curves",
            "DARNN's error as it trained; lower is better. The validation line is for users that "
            "it did not learn from, and the model is kept from where that line is lowest.",
            [drawn(stage, epochs) for stage, epochs in curves.items()],
        )


def positions(by_length: dict[str, Any], ranking: Ranking, learned: list[str]) -> Iterator[Section]:
    """A rule's shares follow from its name, so only the learned models are drawn."""
    colours, charts = model_colours(ranking), []
    for length, table in by_length.items() if learned else ():
        places = range(1, int(length) + 1)
        lines = [line(name, places, table["credit"][name], colours[name]) for name in learned]
        y = titled("mean credit", tickformat=".0%", rangemode="tozero")
        title = f"{length} touches ({table['journeys']:,} journeys)"
        charts.append(chart(lines, titled("touch", dtick=1), y, 380, title, **_BELOW))
    if charts:
        yield Section(
            "Credit by position",
            "Where in a journey each learned model puts the credit, oldest touch first. A rising "
            "line favours the touches just before the conversion.",
            charts,
        )


def click_weight(spread: dict[str, Any] | None) -> Iterator[Section]:
    if spread:
        counts = spread["histogram"]
        names = [f"{n / len(counts):.1f}–{(n + 1) / len(counts):.1f}" for n in range(len(counts))]
        bars = {"type": "bar", "y": counts, "marker": {"color": BLUE}}
        bars |= tooltips(names, [f"{n:,} conversions" for n in counts])
        yield Section(
            "Clicks or impressions (λ)",
            "For each conversion, DARNN weighs what was clicked (λ near 1) against what was seen "
            f"(near 0). The median here is {spread['median']:.2f}.",
            [chart([bars], named_axis(names) | titled("λ"), titled("conversions"), 260)],
        )
