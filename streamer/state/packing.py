"""Events as they are stored. Redis's memory goes mostly to these, so little is written twice.

A channel and campaign are a number from the partition's list of labels. Features may say who a
user is, so they are in no shared list: they are left out where they are the user's usual ones.
"""

from collections.abc import Collection, Iterable

import msgspec

from touchline.streamer.events.event import Event
from touchline.streamer.state.users import User, encode
from touchline.streamer.stores.base import Write

LABELS = "labels"  # a log, to which each commit appends the labels that are new
MOST_LABELS = 16_384  # further ones are written out in each event
_ARRAY_32 = b"\xdd"

Label = tuple[str, str]  # a channel and a campaign


class _Row(msgspec.Struct, array_like=True, gc=False):
    time: int
    kind: int
    id: str
    amount: int
    label: int | Label
    features: str | None = None
    refers_to: str = ""
    via: bytes | None = None
    order_id: str = ""


_decode_rows = msgspec.msgpack.Decoder(list[_Row]).decode
_decode_labels = msgspec.msgpack.Decoder(list[Label]).decode


class Packer:
    """Packs and unpacks one partition's events."""

    def __init__(self, log: Iterable[bytes]) -> None:
        self._labels = [label for entry in log for label in _decode_labels(entry)]
        self._numbers = {label: number for number, label in enumerate(self._labels)}
        self._saved = len(self._labels)

    def append(self, user: User, events: Collection[Event]) -> None:
        """Store events that come after all the user's others."""
        numbers, rows = self._numbers, []
        if not user.count:
            user.features = next(iter(events)).features
        for event in events:
            label: int | Label | None = numbers.get((event.channel, event.campaign))
            if label is None:
                label = self._learn((event.channel, event.campaign))
            row: tuple[object, ...] = event.time, event.kind, event.id, event.amount, label
            if event.features != user.features:
                row += event.features, event.refers_to, event.via, event.order_id
            elif event.refers_to or event.via or event.order_id:
                row += None, event.refers_to, event.via, event.order_id
            rows.append(encode(row))
        user.packed_events += b"".join(rows)
        user.count += len(rows)

    def events(self, user: User) -> list[Event]:
        if not user.count:
            return []
        labels, usual, events = self._labels, user.features, []
        for row in _decode_rows(_ARRAY_32 + user.count.to_bytes(4) + user.packed_events):
            channel, campaign = labels[row.label] if isinstance(row.label, int) else row.label
            features = usual if row.features is None else row.features
            events.append(
                Event(
                    row.time,
                    row.kind,
                    row.id,
                    row.amount,
                    channel,
                    campaign,
                    features,
                    row.refers_to,
                    row.via,
                    row.order_id,
                )
            )
        return events

    def save(self, write: Write) -> None:
        if self._saved < len(self._labels):
            write.appends[LABELS] = encode(self._labels[self._saved :])
            self._saved = len(self._labels)

    def _learn(self, label: Label) -> int | Label:
        if len(self._labels) >= MOST_LABELS:
            return label
        self._numbers[label] = len(self._labels)
        self._labels.append(label)
        return self._numbers[label]
