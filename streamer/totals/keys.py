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

Key = tuple[Any, ...]


class Totals(defaultdict[Key, int]):
    def __init__(self, zero: type[int] = int) -> None:  # as unpickling calls it
        super().__init__(zero)

    def add(self, amounts: Iterable[tuple[Key, int]]) -> None:
        current = self.get
        for key, amount in amounts:
            self[key] = current(key, 0) + amount
