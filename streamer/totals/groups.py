"""Several channels as one, where there is no room for each."""

from collections.abc import Sequence
from typing import Any

from touchline.streamer.totals.figures import returns


def group_figures(
    members: Sequence[tuple[float, dict[str, Any]]], margin: float = 1
) -> dict[str, Any]:
    """The figures by model, from each member's spend and figures by model.

    Ratios come from the sums of the members that spend. If one of those has no return, the group
    has none, since its spend would count as wasted. Intervals and removal effects do not add up.
    """
    paid = [models for spend, models in members if spend]
    spend, figures = sum(spend for spend, _ in members), {}
    for model in members[0][1]:
        is_judged = all(models[model]["roas"] is not None for models in paid)
        ratios = returns(*_sums(paid, model), spend)
        ratios = ratios if is_judged else dict.fromkeys(ratios)
        if ratios["roas"] is not None:
            ratios["roi"] = ratios["roas"] * margin - 1
        conversions, value = _sums([models for _, models in members], model)
        figures[model] = ratios | {"conversions": conversions, "value": value}
    return figures


def _sums(members: Sequence[dict[str, Any]], model: str) -> tuple[float, float]:
    credits = [models[model] for models in members]
    return sum(each["conversions"] for each in credits), sum(each["value"] for each in credits)
