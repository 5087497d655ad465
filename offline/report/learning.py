"""Sections on what the learned models learned."""

from collections.abc import Iterator, Sequence
from typing import Any

from touchline.offline.report.figures import Axis, Bar, Bars, Line, Lines
from touchline.offline.report.page import Section
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.wording import counts, spoken


def decay(effects: dict[str, Any], ranking: Ranking) -> Iterator[Section]:
    charts, days = [], effects["days"]
    for kind in ("view", "click"):
        curves = ((c.name, effects["channels"].get(c.name, {}).get(kind)) for c in ranking.top)
        lines = [
            Line(ranking.short(name), days, [1000 * y for y in curve])
            for name, curve in curves
            if curve
        ]
        if lines:
            y = Axis.over("conversions a day, per 1,000 touches", 0, _highest(lines))
            charts.append(Lines(f"After a {kind}", Axis.over("days since", 0, days[-1]), y, lines))
    if charts:
        yield Section(
            "How long an ad keeps working",
            "The extra conversions that incremental expects after a touch, for a usual user. A "
            "higher curve is a stronger ad, and a flatter one lasts longer.",
            charts,
        )


def learning_curves(curves: dict[str, list[dict[str, float]]]) -> Iterator[Section]:
    def drawn(stage: str, epochs: list[dict[str, float]]) -> Lines:
        lines = [
            Line(users, range(1, len(epochs) + 1), [each[users] for each in epochs])
            for users in ("validation", "training")
        ]
        x = Axis.over("passes over the data", 1, len(epochs), least_step=1)
        y = Axis.over("loss", min(min(each.y) for each in lines), _highest(lines))
        return Lines(f"Predicting {stage}s", x, y, lines)

    if curves:
        yield Section(
            "Learning curves",
            "The error of the neural network, DARNN, as it trained; lower is better. The "
            "validation line is for users that it did not learn from, and the model is kept from "
            "where that line is lowest.",
            [drawn(stage, epochs) for stage, epochs in curves.items()],
        )


def positions(by_length: dict[str, Any], learned: list[str]) -> Iterator[Section]:
    """A rule's shares follow from its name, so only the learned models are drawn."""
    charts = []
    for length, table in by_length.items() if learned else ():
        places = range(1, int(length) + 1)
        lines = [Line(spoken(name), places, table["credit"][name]) for name in learned]
        x = Axis.over("touch", 1, int(length), least_step=1)
        y = Axis.over("mean credit", 0, _highest(lines), lambda own: [f"{n:.0%}" for n in own])
        charts.append(Lines(f"{length} touches ({table['journeys']:,} journeys)", x, y, lines))
    if charts:
        yield Section(
            "Credit by position",
            "Where in a journey each learned model puts the credit, oldest touch first. A rising "
            "line favours the touches just before the conversion.",
            charts,
        )


def click_weight(spread: dict[str, Any] | None) -> Iterator[Section]:
    if spread:
        sizes = spread["histogram"]
        names = [f"{n / len(sizes):.1f}–{(n + 1) / len(sizes):.1f}" for n in range(len(sizes))]
        yield Section(
            "Clicks or impressions (λ)",
            "For each conversion, DARNN weighs what was clicked (λ near 1) against what was seen "
            f"(near 0). The bars count conversions, and the median is {spread['median']:.2f}.",
            [Bars([*map(Bar, names, sizes, counts(sizes), strict=True)])],
        )


def _highest(lines: Sequence[Line]) -> float:
    return max(max(each.y) for each in lines)
