"""The events that one turn of the engine works on, as rows of whole numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from touchline.models.journeys import Ints
from touchline.streamer.columnar.compiling import helper
from touchline.streamer.columnar.labels import Labels
from touchline.streamer.columnar.texts import Bytes, Heap, is_same_text
from touchline.streamer.events.decoded import Decoded
from touchline.streamer.events.event import CONVERSION, Event

TIME, KIND, AMOUNT, PRIORITY, LABEL = range(5)
ID, FEATURES, REFERS_TO, VIA, ORDER_ID = range(5, 10)  # texts
# How a conversion stands in the totals: its value, which another copy may have given, what was
# refunded of that, its packed credits, and a place in CUSTOMERS.
VALUE, REFUNDED, CREDIT, CUSTOMER = range(10, 14)
WIDTH = 14


class EventTable:
    """Rows are only ever added. A user's events are a range of them, in order."""

    def __init__(self, labels: Labels) -> None:
        self.labels, self.heap = labels, Heap()
        self.rows, self.used = np.empty((256, WIDTH), np.int64), 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"rows": self.rows[: self.used]}

    def make_room(self, count: int) -> None:
        """`rows` may be another array afterwards."""
        if self.used + count > len(self.rows):
            old, self.rows = self.rows, np.empty((4 * (self.used + count), WIDTH), np.int64)
            self.rows[: self.used] = old[: self.used]

    def take_rows(self, count: int) -> int:
        """Returns the first of them."""
        self.make_room(count)
        self.used += count
        return self.used - count

    def add(self, decoded: Decoded) -> int:
        """Returns the first new row."""
        first, heap = self.take_rows(len(decoded)), self.heap
        columns = np.zeros((WIDTH, len(decoded)), np.int64)
        columns[TIME], columns[KIND] = decoded.time, decoded.kind
        columns[PRIORITY] = decoded.priority
        columns[AMOUNT] = columns[VALUE] = decoded.amount
        columns[LABEL] = self.labels.of(decoded.labels)[decoded.label]
        texts = (ID, decoded.ids), (REFERS_TO, decoded.refers_to), (ORDER_ID, decoded.order_ids)
        for column, strings in texts:
            if any(strings):
                columns[column] = heap.add(strings)
        if any(decoded.packs):
            columns[FEATURES] = heap.add(decoded.packs)[decoded.features]
        if decoded.via:
            columns[VIA, list(decoded.via)] = heap.add_binary(list(decoded.via.values()))
        self.rows[first : self.used] = columns.T
        return first

    def add_events(self, events: Sequence[Event], money: Sequence[tuple[int, int]]) -> int:
        """As `add`. `money` has each conversion's value, and what was refunded."""
        decoded = Decoded.unread(len(events))
        decoded.put(range(len(events)), [""] * len(events), events)
        first = self.add(decoded)
        if money:
            self.rows[first + np.flatnonzero(decoded.kind == CONVERSION), VALUE:CREDIT] = money
        return first

    def events(self, chosen: Ints) -> list[Event]:
        if not len(chosen):
            return []
        rows, heap, labels = self.rows[chosen], self.heap, self.labels.names
        numbers = rows[:, [TIME, KIND, AMOUNT, PRIORITY, LABEL, VIA]].tolist()
        texts = iter(heap.strings(rows[:, [ID, FEATURES, REFERS_TO, ORDER_ID]].ravel()))
        return [
            Event(  # type: ignore[call-arg]
                time,
                kind,
                id_,
                amount,
                *(labels[label] if kind < CONVERSION else ("", "")),
                features,
                refers_to,
                heap.binary(via) if via else None,
                order,
                priority,
            )
            for (time, kind, amount, priority, label, via), id_, features, refers_to, order in zip(
                numbers, *[texts] * 4, strict=True
            )
        ]


def spans(starts: Ints, stops: Ints) -> Ints:
    """The numbers of each range, end to end."""
    lengths = stops - starts
    numbers: Ints = (stops - lengths.cumsum()).repeat(lengths)
    numbers += np.arange(len(numbers))
    return numbers


@helper
def is_same_event(rows: Ints, heap: Bytes, one: int, other: int) -> bool:
    for column in range(LABEL if rows[one, KIND] == CONVERSION else ID):
        if rows[one, column] != rows[other, column]:
            return False
    for column in range(ID, VALUE):
        if not is_same_text(heap, rows[one, column], rows[other, column]):
            return False
    return True
