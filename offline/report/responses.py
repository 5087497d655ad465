"""The section that draws each channel's response curve, with the budget on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from touchline.models.incremental.curves import saturated
from touchline.offline.report.decision import PLAN_DAYS, Plan
from touchline.offline.report.figures import Axis, Line, Lines, Point
from touchline.offline.report.page import Section
from touchline.offline.report.ranking import Channel, Ranking

_MOST_CURVES = 9
_MULTIPLES = np.linspace(0, 2, 41)  # of the past spend
_THOUSANDS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))


def response_section(ranking: Ranking, plan: Plan | None, days: int) -> Iterator[Section]:
    curved = [
        each
        for each in ranking.paid
        if ranking.standing(each) not in ("prior", "unjudged")
        and not (ranking.figure(each, "response") or {"flat_fee": True})["flat_fee"]
    ]
    if curved and days:
        yield Section(
            "What more or less spend would do",
            f"Each response curve shows what a channel causes in {PLAN_DAYS} days at each level "
            "of spend. Where it is steep, more money does the most. "
            + "Above the dashed line, the channel pays back. " * ranking.has_value
            + "The shade is the 90% interval, and a curve is least sure far from today's spend.",
            [_curve(ranking, each, plan, PLAN_DAYS / days) for each in curved[:_MOST_CURVES]],
        )


def _curve(ranking: Ranking, channel: Channel, plan: Plan | None, scale: float) -> Lines:
    measure, money = "value" if ranking.has_value else "conversions", ranking.money
    past, effect = channel.spend * scale, ranking.figure(channel, measure) * scale
    elasticity = max(ranking.figure(channel, "response")["elasticity"], 0.01)
    spends, shape = (past * _MULTIPLES).tolist(), saturated(_MULTIPLES, elasticity) * scale
    low, high = (
        (shape * end).tolist() for end in channel.interval(ranking.lead, measure) or (0, 0)
    )
    lines = [Line("", spends, (shape * effect / scale).tolist())]
    points = [Point(f"now {money(past)}", past, effect)]
    if plan and abs((budget := plan["channels"][channel.name]["budget"]) - past) > 0.01:
        caused = effect * saturated(np.array(budget / past), elasticity)
        points.append(Point(f"plan {money(budget)}", budget, float(caused)))

    def compact(ticks: Sequence[float]) -> list[str]:
        unit, suffix = next((each for each in _THOUSANDS if ticks[1] >= each[0] / 2), (1, ""))
        return [f"{money.symbol}{tick / unit:g}{suffix}" if tick else "0" for tick in ticks]

    if ranking.has_value:
        y = Axis.over("sales caused", 0, max(high[-1], past / ranking.margin), compact)
        even = min(spends[-1], y.ticks[-1] * ranking.margin)
        lines.append(Line("", [0, even], [0, even / ranking.margin]))
    else:
        y = Axis.over("conversions caused", 0, high[-1])
    band = Line("", spends + spends[::-1], low + high[::-1])
    x = Axis.over("spend", 0, spends[-1], compact)
    return Lines(ranking.short(channel.name), x, y, lines, points, band)
