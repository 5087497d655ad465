"""Sections on how the models did in an evaluation."""

from collections.abc import Iterator
from typing import Any

from touchline.models.catalog import USUAL_MODELS
from touchline.offline.report.learning import model_colours
from touchline.offline.report.page import Section, Table
from touchline.offline.report.plotting import Chart, chart, line, named_axis, titled
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.wording import count, percent

_MOST_LINES = 10  # any eleven models include one of the usual four


def trial_sections(results: dict[str, Any], ranking: Ranking) -> Iterator[Section]:
    if truth := results["truth"]:
        ranked = sorted(truth["models"].items(), key=lambda m: m[1]["misplaced_share"] or 0)
        rows = [
            [name, percent(m["misplaced_share"]), count(m["caused_by_ads"])] for name, m in ranked
        ]
        yield Section(
            "Credit against the truth",
            "The share of credit that each model gives to the wrong channel; lower is better. Ads "
            f"truly caused {count(truth['true']['caused_by_ads'])} conversions in all.",
            table=Table(["model", "misplaced credit", "conversions credited to ads"], rows),
        )
    if prediction := results["prediction"]:
        rows = [
            [name, f"{m['auc']:.4f}", f"{m['log_loss']:.4f}", f"{m['calibration_error']:.2%}"]
            for name, m in sorted(prediction.items(), key=lambda m: -m[1]["auc"])
        ]
        yield Section(
            "Predicting who converts",
            "On users that the models never saw. An AUC of 0.5 is a coin toss and 1 is perfect; "
            "for the others, lower is better. To predict a conversion is not to know its cause.",
            table=Table(["model", "AUC", "log-loss", "calibration error"], rows),
        )
    if budget := results["budget"]:
        yield Section(
            "Budget curves",
            "The held-out users, replayed on a fraction of their cost that is split by each "
            "model's returns. More conversions at a lower cost is better. This test rewards ads "
            "that buyers happen to see, so it does not show cause. Click a name to add or hide it.",
            [
                _curves(budget, ranking, "conversions", "conversions kept"),
                _curves(budget, ranking, "cpa", "cost per conversion"),
            ],
        )


def _curves(budget: dict[str, Any], ranking: Ranking, measure: str, title: str) -> Chart:
    shares, colours = list(next(iter(budget.values())))[::-1], model_colours(ranking)
    lines = [
        line(name, range(len(shares)), [runs[share][measure] for share in shares], colours[name])
        for name, runs in budget.items()
    ]
    if len(lines) > _MOST_LINES:
        for each in lines:
            each["visible"] = each["name"] in USUAL_MODELS or "legendonly"
    x = named_axis(shares) | titled("budget, as a share of the full cost")
    y = titled(title, rangemode="tozero", hoverformat=",.4~r")
    return chart(lines, x, y, 380, showlegend=True, legend={"font": {"size": 11}})
