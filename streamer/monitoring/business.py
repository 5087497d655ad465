"""Summaries as metrics, for a bounded number of channels."""

from datetime import date, timedelta
from typing import Any

from touchline.streamer.events.event import BASELINE, UNATTRIBUTED, UNSCORED
from touchline.streamer.monitoring.metrics import BusinessMetrics
from touchline.streamer.totals.figures import returns
from touchline.streamer.totals.summary import Summary, View

TOP_CHANNELS = 20
OTHER = "(other)"
_WINDOW_DAYS = (7, 30)
_ALWAYS_SHOWN = (UNATTRIBUTED, BASELINE, UNSCORED)


def windows(today: date) -> dict[str, View]:
    """The recent windows by label. Each includes `today`."""
    return {f"{days}d": View(today - timedelta(days - 1), today) for days in _WINDOW_DAYS}


def set_window(metrics: BusinessMetrics, window: str, summary: Summary) -> None:
    metrics.set(metrics.conversions, summary["conversions"], window)
    metrics.set(metrics.value, summary["value"], window)
    for channel, row in _bounded(summary["channels"]).items():
        metrics.set(metrics.spend, row["spend"], window, channel)
        for model, credit in row["models"].items():
            labels = window, channel, model
            metrics.set(metrics.credited_conversions, credit["conversions"], *labels)
            metrics.set(metrics.credited_value, credit["value"], *labels)
            metrics.set(metrics.roas, credit["roas"], *labels)
            metrics.set(metrics.removal_effect, credit.get("removal_effect"), *labels)


def _bounded(channels: dict[str, Any]) -> dict[str, Any]:
    # A channel that is really named (other) goes in with the rest.
    ranked = sorted(
        channels.keys() - {*_ALWAYS_SHOWN, OTHER},
        key=lambda name: (-channels[name]["spend"], -channels[name]["touches"], name),
    )
    named = {*ranked[:TOP_CHANNELS], *_ALWAYS_SHOWN}
    shown = {name: row for name, row in channels.items() if name in named}
    if rest := [row for name, row in channels.items() if name not in named]:
        shown[OTHER] = _summed(rest)
    return shown


def _summed(rows: list[Any]) -> dict[str, Any]:
    """Several channels as one. Removal effects do not add up, so it has none."""
    spend, models = sum(row["spend"] for row in rows), {}
    for model in rows[0]["models"]:
        credits = [row["models"][model] for row in rows]
        conversions, value = (sum(c[name] for c in credits) for name in ("conversions", "value"))
        models[model] = returns(conversions, value, spend)
    return {"spend": spend, "models": models}
