"""The summary: totals turned into each channel's credit and return under each model."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import numpy as np

from touchline.models.catalog import in_order
from touchline.models.incremental.effects import Effects
from touchline.models.markov.chain import Chain, ChainTooLarge
from touchline.models.rules import RULE_MODELS
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.feed import SCHEMA
from touchline.streamer.events.times import NEVER, day_name, day_number
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.caused import describe_causes
from touchline.streamer.totals.channel_rows import channel_rows
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.figures import Order, add_markov, at_order
from touchline.streamer.totals.keys import Key, Totals
from touchline.streamer.totals.rows import DAY, FIRST_NAME, Rows
from touchline.streamer.totals.spend import spend_within, without_old_exports
from touchline.streamer.totals.unseen import Unseen
from touchline.streamer.totals.verdicts import has_value, judge

log = logging.getLogger(__name__)

Summary = dict[str, Any]


@dataclass(frozen=True)
class View:
    """Which days a summary covers, both ends included, and how it splits each channel."""

    first_day: date | None = None
    last_day: date | None = None
    by: Literal["channel", "campaign", "day"] = "channel"
    order: Order | None = None  # of the Markov chain, if not the one that it was counted at
    margin: float = 1.0  # the share of a conversion's value that is profit
    conversion: str | None = None  # its name, if it is not the default
    customers: Literal["new", "returning"] | None = None
    on_touch_day: bool = False  # whether credit counts on the touch's day, not the conversion's

    @property
    def days(self) -> range:
        first = day_number(self.first_day) if self.first_day else -NEVER
        return range(first, day_number(self.last_day) + 1 if self.last_day else NEVER)


def summarise(
    totals: Totals | Columns, view: View | None = None, effects: Effects | None = None
) -> Summary:
    return summarise_with_chain(totals, view or View(), effects)[0]


def summarise_with_chain(
    totals: Totals | Columns, view: View, effects: Effects | None = None
) -> tuple[Summary, Chain | None]:
    """`effects` are those of the model that scores. A chain that is too large is left out."""
    totals = Columns.of(totals) if isinstance(totals, Totals) else totals
    totals = totals.select(view.conversion, view.customers, view.on_touch_day)
    totals = without_old_exports(totals)
    shown = totals.within(view.days)
    shown, spend_left_out = spend_within(shown, _days_of_spend(shown, view))

    def by_name(kind: str) -> dict[Any, int]:
        return {name: amount for (name,), amount in shown.sums(kind, FIRST_NAME).items()}

    models = in_order({*RULE_MODELS, *by_name(kinds.SCORED[0])})
    days, unseen = days_with_data(shown), Unseen.within(totals, effects, view.days)
    if unseen:
        shown = unseen.moved(shown, False, view.by == "campaign")
    channels = channel_rows(shown, models, view.by)
    count, value = map(by_name, kinds.CONVERTED)
    touched, untouched = (
        (count.get(had, 0), value.get(had, 0) / MILLIONTHS) for had in (True, False)
    )
    chain: Chain | None
    try:
        add_markov(channels, chain := at_order(_chain(shown), view.order), touched, untouched)
    except ChainTooLarge as refusal:
        log.warning("markov is left out: %s", refusal)
        chain = None

    next_test = describe_causes(channels, shown, unseen, view.margin) if unseen else None
    conversions, worth = sum(count.values()), sum(value.values()) / MILLIONTHS
    judge(channels, view.margin, has_value(conversions, worth))

    events, rejects, journeys = map(by_name, (kinds.EVENTS, kinds.REJECTS, kinds.JOURNEYS))
    copies = events.get("copies", 0)
    summary = {
        "schema": SCHEMA,
        "events": {
            "accepted": events.get("accepted", 0) + events.get("moved", 0) - copies,
            "duplicate": events.get("duplicate", 0) + copies,
            "rejected": sum(rejects.values()),
        },
        "rejects": dict(sorted(rejects.items())),
        "journeys": {name: journeys.get(name, 0) for name in ("converted", "timed_out", "open")},
        "conversions": conversions,
        "value": worth,
        "markov_order": chain and chain.order,
        "days": {"from": day_name(days[0]), "to": day_name(days[-1]), "count": len(days)}
        if days
        else None,
        "spend_left_out": spend_left_out,
        "margin": view.margin,
        "next_test": next_test,
        "channels": channels,
    }
    return summary, chain


def describe_rejects(totals: Columns) -> str:
    counts = sorted(totals.sums(kinds.REJECTS, FIRST_NAME).items())
    return ", ".join(f"{count:,} {reason}" for (reason,), count in counts)


def days_with_data(
    totals: Columns, of_kinds: Sequence[str] = (kinds.TOUCHES, kinds.SPEND, kinds.CONVERTED[0])
) -> range:
    days = [day for kind in of_kinds for (day,) in totals.sums(kind, DAY)]
    return range(min(days), max(days) + 1) if days else range(0)


def _days_of_spend(shown: Columns, view: View) -> range:
    """No return can be set against spend from before or after the events, unless that is asked."""
    events = kinds.TOUCHES, kinds.ABSORBED, kinds.CONVERTED[0]
    covered = days_with_data(shown, events) or view.days
    first = view.days if view.first_day else covered
    return range(first.start, (view.days if view.last_day else covered).stop)


def _chain(totals: Columns) -> Chain:
    steps, exits, worth = map(totals.without_days, (kinds.STEPS, *kinds.EXITS))

    def states(rows: Rows) -> Iterator[Key]:
        return zip(*rows.keys[FIRST_NAME:].tolist(), strict=True)

    values = dict(zip(states(worth), worth.amounts(), strict=True))
    return Chain.from_codes(
        totals.names,
        steps.keys[FIRST_NAME:],
        steps.floats(),
        exits.keys[FIRST_NAME:],
        exits.floats(),
        np.array([values.get(state, 0) for state in states(exits)], float),
    )
