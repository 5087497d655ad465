"""Totals: whole numbers under keys of (kind, day, *names).

They add and subtract exactly, so a revision can be taken back and partitions can be summed.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

TIMELESS = 0  # the day of counters that no window narrows

# Kinds, and the names that follow the day. Money is in millionths.
# "accepted" or "duplicate" on arrival; "copies" are accepted ones that proved to be duplicates.
# Format 1 also counted events as "moved" away from one id, and then to another.
EVENTS = "events"
REJECTS = "rejects"  # reason
JOURNEYS = "journeys"  # status; on the conversion's day, else the first touch's
TOUCHES = "touches"  # channel, campaign
SPEND = "spend"  # channel, campaign
ABSORBED = "absorbed"  # channel, campaign; events that have a cost but are part of another touch
# The part of SPEND that came in exports, which a newer export may replace.
EXPORTED = "exported"  # channel, campaign, payer; the cost plus 1, so that a cost of 0 is kept
OUTDATED = "outdated"  # payer; present if a newer export is known to hold that day
WITH_EFFECTS = "with_effects"  # none; conversions scored by a model that has effects
# These come in pairs: conversions, and their value.
CONVERTED = "converted", "converted$"  # whether the journey had touches
SCORED = "scored", "scored$"  # learned model
CREDIT = "credit", "credit$"  # channel, campaign, model; times WHOLE
# The Markov chain, on the day that the journey began.
STEPS = "steps"  # the state's channels, "" for each before the start; then the next channel
EXITS = "exits", "exits$"  # the converting state's channels

OF_CONVERSIONS = frozenset({WITH_EFFECTS, *CONVERTED, *SCORED, *CREDIT, *EXITS})

# A kind may be stored under a longer name, which says which part of it the rows are.
RETURNING = 1  # conversions of returning customers
TO_TOUCH_DAY = 2  # what moves credit from the conversion's day to the touch's
NO_CONVERSIONS = ""  # in place of a name: how the totals would differ if nobody had converted


def part_of(kind: str, flags: int, name: str | None) -> str:
    """`name` is None for the default conversion."""
    return f"{kind}|{flags}" + ("" if name is None else f"|{name}")


def parts_in(stored: str) -> tuple[str, int, str | None]:
    kind, flags, name = (*stored.split("|", 2), None, None)[:3]
    return str(kind), int(flags or 0), name


Key = tuple[Any, ...]


class Totals(defaultdict[Key, int]):
    def __init__(self, zero: type[int] = int) -> None:  # as unpickling calls it
        super().__init__(zero)

    def add(self, amounts: Iterable[tuple[Key, int]]) -> None:
        current = self.get
        for key, amount in amounts:
            self[key] = current(key, 0) + amount
