"""Summaries as metrics, for a bounded number of channels."""

from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from touchline.streamer.monitoring.metrics import BusinessMetrics
from touchline.streamer.totals.bounding import bounded
from touchline.streamer.totals.labels import assumed_kind, rests_on
from touchline.streamer.totals.summary import Summary, View

TOP_CHANNELS = 20
_WINDOW_DAYS = (7, 30)


def windows(view: View, today: date) -> dict[str, View]:
    """The recent windows by label. Each includes `today`."""
    return {
        f"{days}d": replace(view, first_day=today - timedelta(days - 1), last_day=today)
        for days in _WINDOW_DAYS
    }


def set_window(metrics: BusinessMetrics, window: str, summary: Summary) -> None:
    metrics.set(metrics.conversions, summary["conversions"], window)
    metrics.set(metrics.value, summary["value"], window)
    metrics.set(metrics.break_even, 1 / summary["margin"])
    if test := summary["next_test"]:
        metrics.set(metrics.next_test, 1, window, test["channel"])
    (channels,) = bounded([summary["channels"]], TOP_CHANNELS, summary["margin"])
    for channel, row in channels.items():
        metrics.set(metrics.spend, row["spend"], window, channel)
        for model, credit in row["models"].items():
            _set_credit(metrics, credit, window, channel, model)


def _set_credit(metrics: BusinessMetrics, credit: dict[str, Any], *labels: str) -> None:
    metrics.set(metrics.credited_conversions, credit["conversions"], *labels)
    metrics.set(metrics.credited_value, credit["value"], *labels)
    metrics.set(metrics.roas, credit["roas"], *labels)
    metrics.set(metrics.cpa, credit["cpa"] or None, *labels)  # it is 0 where there is no spend
    metrics.set(metrics.removal_effect, credit.get("removal_effect"), *labels)
    for name, bounds in credit.get("intervals", {}).items():
        for bound, end in zip(("low", "high"), bounds or (), strict=False):
            metrics.set(metrics.intervals[name], end, *labels, bound)
    if "evidence" in credit:
        words = rests_on(credit) or "", assumed_kind(credit) or ""
        metrics.set(metrics.evidence, 1, *labels, *words)
    if verdict := credit.get("verdict"):
        metrics.set(metrics.verdict, 1, *labels, verdict)
