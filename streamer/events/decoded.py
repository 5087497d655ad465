"""Checked events, column by column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from touchline.models.journeys import Ints
from touchline.streamer.events.event import Event

UNREAD = -1  # the kind and the time of a row that holds no event


class Codes(dict[Any, int]):
    """Numbers each name when first asked for it. None is 0."""

    def __init__(self) -> None:
        super().__init__({None: 0})
        self.names: list[Any] = [None]

    def __missing__(self, name: Any) -> int:
        code = self[name] = len(self.names)
        self.names.append(name)
        return code

    def of(self, names: Collection[Any]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, names), np.int32, len(names))


@dataclass
class Decoded:
    """One row for each record. A label is a channel and a campaign, or None."""

    users: list[str]
    ids: list[str]
    time: Ints
    kind: Ints
    amount: Ints
    label: NDArray[np.int32]  # a place in `labels`
    labels: list[tuple[str, str] | None]
    features: NDArray[np.int32]  # a place in `packs`
    packs: list[str]
    refers_to: list[str]
    order_ids: list[str]
    priority: Ints
    via: dict[int, bytes] = field(default_factory=dict)

    @classmethod
    def unread(cls, count: int) -> Self:
        users, ids, refers_to, order_ids = ([""] * count for _ in range(4))
        time, kind, amount = np.full((3, count), UNREAD, np.int64)
        label, features = np.zeros((2, count), np.int32)
        columns = time, kind, amount, label, [None], features, [""]
        return cls(users, ids, *columns, refers_to, order_ids, np.zeros(count, np.int64))  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.users)

    def put(self, rows: Sequence[int], users: Sequence[str], events: Sequence[Event]) -> None:
        if not events:
            return
        for row, user, event in zip(rows, users, events, strict=True):
            self.users[row], self.ids[row] = user, event.id
            self.refers_to[row], self.order_ids[row] = event.refers_to, event.order_id
            if event.via:
                self.via[row] = event.via
        at, labels, packs = np.array(rows), Codes(), Codes()
        self.time[at] = [event.time for event in events]
        self.kind[at] = [event.kind for event in events]
        self.amount[at] = [event.amount for event in events]
        self.priority[at] = [event.priority for event in events]
        named = [(event.channel, event.campaign) if event.channel else None for event in events]
        self.label[at] = labels.of(named) + len(self.labels)
        self.features[at] = packs.of([event.features for event in events]) + len(self.packs) - 1
        self.labels += labels.names
        self.packs += packs.names[1:]

    def event(self, row: int) -> Event:
        return Event(
            self.time.item(row),
            self.kind.item(row),
            self.ids[row],
            self.amount.item(row),
            *(self.labels[self.label.item(row)] or ("", "")),
            self.packs[self.features.item(row)],
            self.refers_to[row],
            self.via.get(row),
            self.order_ids[row],
            self.priority.item(row),
        )


def utf8_of(strings: Sequence[str]) -> tuple[bytes, Ints]:
    """The strings end to end, and the size of each."""
    joined = "".join(strings)
    sizes = map(len, strings if joined.isascii() else map(str.encode, strings))
    return joined.encode(), np.fromiter(sizes, np.int64, len(strings))
