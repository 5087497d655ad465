"""Sections on how the models did in an evaluation."""

from collections.abc import Callable, Iterator
from typing import Any

from touchline.offline.report.figures import Table
from touchline.offline.report.page import Section
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.wording import Numbers, count, counts, percent, percents, spoken


def outcome(results: dict[str, Any]) -> Section:
    """What an evaluation's page opens with."""
    words = "An evaluation compares models, and gives no verdict on channels."
    if truth := results["truth"]:
        shares = {name: m["misplaced_share"] for name, m in truth["models"].items()}
        if known := {name: share for name, share in shares.items() if share is not None}:
            best = min(known, key=known.__getitem__)
            wrong = f"It gives {percent(known[best])} of the credit to the wrong channel."
            return Section(f"The {spoken(best)} model is closest to the truth", f"{wrong} {words}")
    if prediction := results["prediction"]:
        best = max(prediction, key=lambda name: prediction[name]["auc"])
        words = f"To predict a conversion is not to know its cause. {words}"
        return Section(f"The {spoken(best)} model is best at predicting who converts", words)
    return Section("How the models compare", words)


def trial_sections(results: dict[str, Any], ranking: Ranking) -> Iterator[Section]:
    if truth := results["truth"]:
        ranked = sorted(truth["models"].items(), key=lambda m: m[1]["misplaced_share"] or 0)
        columns = {
            "Model": [spoken(name) for name, _ in ranked],
            "Misplaced credit": percents([m["misplaced_share"] for _, m in ranked]),
            "Conversions credited to ads": counts([m["caused_by_ads"] for _, m in ranked]),
        }
        yield Section(
            "Credit against the truth",
            "The share of credit that each model gives to the wrong channel; lower is better. Ads "
            f"truly caused {count(truth['true']['caused_by_ads'])} conversions in all.",
            [Table(columns)],
        )
    if prediction := results["prediction"]:
        ranked = sorted(prediction.items(), key=lambda m: -m[1]["auc"])
        columns = {
            "Model": [spoken(name) for name, _ in ranked],
            "AUC": [f"{m['auc']:.4f}" for _, m in ranked],
            "Log-loss": [f"{m['log_loss']:.4f}" for _, m in ranked],
            "Calibration error": [f"{m['calibration_error']:.2%}" for _, m in ranked],
        }
        yield Section(
            "Predicting who converts",
            "On users that the models never saw. An AUC of 0.5 is a coin toss and 1 is perfect; "
            "for the others, lower is better.",
            [Table(columns)],
        )
    if budget := results["budget"]:
        yield Section(
            "Smaller budgets",
            "The held-out users, replayed on a fraction of their cost that is split by each "
            "model's returns. More conversions at a lower cost is better. This test rewards ads "
            "that buyers happen to see, so it does not show cause.",
            [
                _by_budget(budget, "conversions", "Conversions kept", counts),
                _by_budget(budget, "cpa", "Cost per conversion", ranking.money.prices),
            ],
        )


def _by_budget(
    budget: dict[str, Any], measure: str, title: str, written: Callable[[Numbers], list[str]]
) -> Table:
    shares = list(next(iter(budget.values())))[::-1]
    columns = {each: written([runs[each][measure] for runs in budget.values()]) for each in shares}
    return Table({"Model": [*map(spoken, budget)], **columns}, title=f"{title}, by share of cost")
