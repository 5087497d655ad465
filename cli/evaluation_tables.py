"""The tables of `evaluate`."""

from typing import Any

from touchline.cli.tables import figure, print_table

_PREDICTION_COLUMNS = {
    "auc": ("AUC", ".4f"),
    "log_loss": ("log-loss", ".4f"),
    "sample_log_loss": ("log-loss\nin sample", ".4f"),
    "predicted_rate": ("predicted\nrate", ".2%"),
    "observed_rate": ("observed\nrate", ".2%"),
    "calibration_error": ("calibration\nerror", ".2%"),
}
_TRUTH_COLUMNS = {
    "error": ("error", ".0%"),
    "misplaced_share": ("misplaced\nshare", ".1%"),
    "caused_by_ads": ("credited\nto ads", ",.0f"),
    "caused_by_ads_error": ("error\nin that", "+.0%"),
    "conversions_bought": ("true conversions\nits budget buys", ",.0f"),
}
_BUDGET_MEASURES = {
    "conversions": ("Conversions", ","),
    "cpa": ("CPA (lower is better)", ",.2f"),
    "cvr": ("CVR", ".2%"),
    "profit": ("Profit", ",.2f"),
}


def print_evaluation(results: dict[str, Any]) -> None:
    data = results["data"]
    for part in ("training", "held_out"):
        counts = ", ".join(f"{count:,} {name}" for name, count in data[part].items())
        print(f"{part.replace('_', '-')} users: {counts}")
    if data["negative_rate"] < 1:
        print(f"each journey that did not convert stands for {1 / data['negative_rate']:,.1f}")
    if results["prediction"]:
        _print_prediction(results["prediction"], sampled=data["negative_rate"] < 1)
    if results["budget"]:
        _print_back_test(results["budget"], data["conversion_value"])
    for length, table in results["position"].items():
        _print_position(int(length), table, list(results["prediction"]))
    if spread := results["lambda"]:
        print(
            f"\nDARNN's weight on click attention (lambda): mean {spread['mean']:.2f}, median "
            f"{spread['median']:.2f}, 90% between {spread['p5']:.2f} and {spread['p95']:.2f}"
        )
    for stage, curve in results["learning_curves"].items():
        losses = [epoch["validation"] for epoch in curve]
        print(
            f"DARNN's {stage} loss on validation users: {losses[0]:.4f} after one epoch, "
            f"{min(losses):.4f} at best in {len(losses)}"
        )
    if results["caused"]:
        print()
        print_estimates([{"channel": name} | each for name, each in results["caused"].items()])
    if results["truth"]:
        _print_truth(results["truth"])


def print_estimates(estimates: list[dict[str, Any]]) -> None:
    """What `incremental` found, for each channel or for each line of campaigns."""

    def row(each: dict[str, Any]) -> list[str]:
        first, *more = each.get("campaigns", [""])
        name = " / ".join(filter(None, (each["channel"], first)))
        numbers = (each.get("conversions"), *each.get("interval", (None, None)))
        return [
            f"{name} and {len(more):,} more" if more else name,
            *(each["kind"], each.get("evidence", "-")),
            *(figure(number, ",.0f") for number in numbers),
        ]

    print("Conversions that ads caused in the history, under incremental\n")
    header = ["channel", "kind", "rests on", "caused", "90% from", "to"]
    print_table(header, map(row, estimates))


def _print_truth(truth: dict[str, Any]) -> None:
    print("\nCredit against the truth\n")
    print_table(
        ["model", *(heading for heading, _ in _TRUTH_COLUMNS.values())],
        (
            [model, *(figure(row[key], style) for key, (_, style) in _TRUTH_COLUMNS.items())]
            for model, row in (truth["models"] | {"(the truth)": truth["true"]}).items()
        ),
    )


def _print_prediction(prediction: dict[str, Any], sampled: bool) -> None:
    shown = {k: v for k, v in _PREDICTION_COLUMNS.items() if sampled or k != "sample_log_loss"}
    print("\nPredicting which held-out journeys convert\n")
    print_table(
        ["model", *(heading for heading, _ in shown.values())],
        (
            [model, *(figure(row[key], style) for key, (_, style) in shown.items())]
            for model, row in prediction.items()
        ),
    )


def _print_back_test(budget: dict[str, Any], conversion_value: float | None) -> None:
    print("\nReplaying the held-out users on a share of their cost, split by each model's returns")
    if conversion_value is not None:
        print(f"Each conversion is valued at the training users' CPA, {conversion_value:,.6g}")
    cpas = [run["cpa"] or 0 for runs in budget.values() for run in runs.values()]
    for key, (title, style) in _BUDGET_MEASURES.items():
        style = style.replace("2f", "5f") if max(cpas) < 1 else style  # costs in tiny units
        print()
        print_table(
            [title, *next(iter(budget.values()))],
            (
                [model, *(figure(run[key], style) for run in runs.values())]
                for model, runs in budget.items()
            ),
        )


def _print_position(length: int, table: dict[str, Any], learned: list[str]) -> None:
    """A rule's shares follow from its name, so only the learned models are shown."""
    if learned:
        print(
            f"\nMean credit by position, in {table['journeys']:,} conversions of {length} touches\n"
        )
        print_table(
            ["model", *(str(position + 1) for position in range(length))],
            ([model, *(f"{share:.0%}" for share in table["credit"][model])] for model in learned),
        )
