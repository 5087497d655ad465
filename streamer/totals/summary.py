"""The summary: totals turned into each channel's credit and return under each model."""

import logging
from datetime import date
from typing import Any

from touchline.models.errors import some
from touchline.models.incremental.effects import Effects
from touchline.models.markov.chain import Chain
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.feed import SCHEMA
from touchline.streamer.events.times import day_name
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.bounding import bounded
from touchline.streamer.totals.channel_rows import Channels, row_at, rows_at
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.conversions import (
    by_customer,
    conversions_by_name,
    require_conversion,
)
from touchline.streamer.totals.keys import Totals
from touchline.streamer.totals.period import EVENT_KINDS, AddModels, Period
from touchline.streamer.totals.rows import DAY, FIRST_NAME
from touchline.streamer.totals.spend import warn_of_left_out, without_old_exports
from touchline.streamer.totals.view import View as View

log = logging.getLogger(__name__)

Summary = dict[str, Any]


def summarise(
    totals: Totals | Columns, view: View | None = None, effects: Effects | None = None
) -> Summary:
    return summarise_with_chain(totals, view or View(), effects)[0]


def summarise_with_chain(
    totals: Totals | Columns,
    view: View,
    effects: Effects | None = None,
    more: AddModels | None = None,
) -> tuple[Summary, Chain | None]:
    """`effects` are those of the model that scores. A chain that is too large is left out."""
    totals = without_old_exports(Columns.of(totals) if isinstance(totals, Totals) else totals)
    require_conversion(totals, view)
    periods = [now := Period(totals, view, effects, more)]
    history = range(0)
    if view.compare or view.on_touch_day:
        history = totals.only(*EVENT_KINDS).select(view.conversion).days(*EVENT_KINDS)
    if view.compare:
        newest = date.fromisoformat(day_name(history.stop - 1))
        periods.append(before := Period(totals, view.before(newest), effects))
        for splits in ((), ("campaign",)):  # what has stopped since must show too
            for path, _ in rows_at(before.channels, splits):
                row_at(now.channels, splits, path, now.models)
    shown = bounded([each.channels for each in periods], view.top, view.margin)
    for period, channels in zip(periods, shown, strict=True):
        period.split(channels)

    summary = _counts(now.shown) | {
        "conversion": view.conversion or view.default_conversion,
        "conversion_names": conversions_by_name(totals, view),
        "currency": view.currency,
        "credit_day": "touch" if view.on_touch_day else "conversion",
        "markov_order": now.chain and now.chain.order,
        "days": _span(now.shown.days(kinds.TOUCHES, kinds.SPEND, kinds.CONVERTED[0])),
        "spend_left_out": now.spend_left_out,
        "margin": view.margin,
        "next_test": now.next_test,
    }
    summary |= _figures(totals, now, shown[0], history)
    if view.compare:
        asked = range(before.view.days.start, view.days.stop if view.last_day else history.stop)
        summary["previous"] = {
            "days": _span(before.view.days),
            "history": _span(history),
            "is_covered": asked.start in history
            and max(asked.stop - 1, view.days.start) in history,
        } | _figures(totals, before, shown[1], history)
    return summary, now.chain


def _counts(shown: Columns) -> Summary:
    events, rejects, journeys = (
        {name: amount for (name,), amount in shown.sums(kind, FIRST_NAME).items()}
        for kind in (kinds.EVENTS, kinds.REJECTS, kinds.JOURNEYS)
    )
    copies = events.get("copies", 0)
    return {
        "schema": SCHEMA,
        "events": {
            "accepted": events.get("accepted", 0) + events.get("moved", 0) - copies,
            "duplicate": events.get("duplicate", 0) + copies,
            "rejected": sum(rejects.values()),
        },
        "rejects": dict(sorted(rejects.items())),
        "journeys": {name: journeys.get(name, 0) for name in ("converted", "timed_out", "open")},
    }


def _figures(totals: Columns, period: Period, channels: Channels, history: range) -> Summary:
    view, spend = period.view, sum(period.shown.sums(kinds.SPEND, DAY).values()) / MILLIONTHS
    figures: Summary = {"conversions": period.conversions, "value": period.value}
    figures["customers"] = by_customer(totals, view, spend)
    if view.on_touch_day:  # a touch can earn credit for as long as its journey may be open
        young = max(history.stop - 1 - view.days_to_mature, view.days.start, history.start)
        figures["immature_from"] = day_name(young) if history and young in view.days else None
    return figures | {"channels": channels}


def _span(days: range) -> dict[str, Any] | None:
    if not days:
        return None
    return {"from": day_name(days[0]), "to": day_name(days[-1]), "count": len(days)}


def warn_of_gaps(summary: Summary) -> None:
    """Of what a reader of the figures alone would take for a result."""
    warn_of_left_out(summary["spend_left_out"])
    if not summary["conversions"] and any((names := summary["conversion_names"]).values()):
        log.warning(
            "there is no conversion named %r in these days, but there are %s; choose one with "
            "--conversion",
            summary["conversion"],
            some(f"{count:,} named {name!r}" for name, count in names.items() if count),
        )
    if (previous := summary.get("previous")) and not previous["is_covered"]:
        history = previous["history"]
        log.warning(
            "the history does not cover both periods, so the comparison is not like for like: %s",
            f"its events run from {history['from']} to {history['to']}"
            if history
            else "it is empty",
        )


def describe_rejects(totals: Columns) -> str:
    counts = sorted(totals.sums(kinds.REJECTS, FIRST_NAME).items())
    return ", ".join(f"{count:,} {reason}" for (reason,), count in counts)
