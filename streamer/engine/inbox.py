"""A stretch of records as a list of things to do: events, notes and records to reject."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

import numpy as np
from msgspec import Raw

from touchline.models.journeys import Flags
from touchline.streamer.events import notes_1
from touchline.streamer.events.batch import Origin, Stretch
from touchline.streamer.events.control import Heartbeat, Parcel, Rescore, Settled
from touchline.streamer.events.decoded import UNREAD, Decoded
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import Rejected
from touchline.streamer.events.notes import Forward, LinkNote, Misplaced, Move, Note, Report, Ruling
from touchline.streamer.events.refusals import user_named_in
from touchline.streamer.events.user_ids import id_of_order
from touchline.streamer.state.position import Position

_SMALL_RECORD = 4096

Other = LinkNote | Report | Ruling | Heartbeat | Rescore | Rejected


class Inbox:
    """One partition's items. Those that are no events are in `others`.

    Parcels are opened, and the notes that were heard before are left out.
    """

    def __init__(self, stretch: Stretch, position: Position, first: int) -> None:
        """Its items are the turn's rows from `first` on."""
        self.stretch = stretch
        self._forwards: dict[int, Forward] = {}
        self._misplaced: list[tuple[int, Misplaced]] = []  # each with its first item
        self.others: dict[int, Other] = {}
        self.moved_by_format_1 = 0
        self._indexes: Sequence[int] = stretch.indexes  # each item's record in the batch
        self._records = stretch.batch.records
        if stretch.control:
            self._open(position)
        self.rows = slice(first, first + len(self._records))

    def record(self, item: int) -> bytes | None:
        return self._records[item]

    def forward(self, item: int) -> Forward | None:
        """The note that brought an item, if one did."""
        if before := bisect_right(self._misplaced, item, key=itemgetter(0)):
            first, note = self._misplaced[before - 1]
            if item - first < len(note.records):
                return note.forward(item - first)
        return self._forwards.get(item)

    def are_small(self) -> Flags:
        """A larger record could nest so deeply that a parcel with its JSON would not be read."""
        sizes = np.array([len(record or b"") for record in self._records], np.int64)
        return sizes <= _SMALL_RECORD

    def as_misplaced(self, items: list[int], revision_lead: int) -> Misplaced:
        """Each must be an event that came in no note, in a batch that has `arrivals`."""
        assert self.stretch.batch.arrivals is not None
        arrivals = self.stretch.batch.arrivals(list(map(self._indexes.__getitem__, items)))
        records = list(map(Raw, map(self._records.__getitem__, items)))  # type: ignore[arg-type]
        return Misplaced(self.origin(items[0]).position, revision_lead, *arrivals, records)

    def origin(self, item: int) -> Origin:
        if forward := self.forward(item):
            return Origin(forward.position, forward.received_at)
        return self.stretch.batch.origin(self._indexes[item])

    def offset(self, item: int) -> int:
        return self.stretch.offset(self._indexes[item])

    def _open(self, position: Position) -> None:
        batch, control = self.stretch.batch, self.stretch.control
        indexes, records = list[int](), list[bytes | None]()
        for index in self.stretch.indexes:
            if index not in control:
                indexes.append(index)
                records.append(batch.records[index])
                continue
            for note in self._notes_in(index, position):
                if isinstance(note, Misplaced):
                    self._misplaced.append((len(records), note))
                    indexes += [index] * len(note.records)
                    records += map(b"".__add__, note.records)
                    continue
                if isinstance(note, Forward):
                    self._forwards[len(records)] = note
                else:
                    self.others[len(records)] = note
                indexes.append(index)
                records.append(note.record if isinstance(note, Forward) else batch.records[index])
        self._indexes, self._records = indexes, records

    def _notes_in(self, index: int, position: Position) -> Sequence[Note | Heartbeat | Rescore]:
        record = self.stretch.control[index]
        if isinstance(record, Heartbeat):
            return [record]
        if isinstance(record, Rescore):
            return [record] * (record.state == position.state)
        if isinstance(record, Parcel):
            if record.state != position.state or not record.notes:
                return []
            heard = position.hear(record.sender, record.notes[-1][0])
            return [
                note.part(note.count_until(heard[0])) if isinstance(note, Misplaced) else note
                for stamp, note in record.notes
                if stamp > heard
            ]
        if isinstance(record, Settled) or position.format_1_refund_window is None:
            return []
        if isinstance(record, notes_1.Move | notes_1.Return):
            self.moved_by_format_1 += len(record.events)
        return list(filter(None, [notes_1.upgraded(record)]))

    def _to_decode(self) -> Sequence[bytes | None]:
        if not self.others:
            return self._records
        return [b"{}" if at in self.others else each for at, each in enumerate(self._records)]

    def _complete(self, decoded: Decoded, decoder: Decoder) -> None:
        """Name the user of each item that has one, and find out why a record was not decoded."""
        rows, users, events, first = [], [], [], self.rows.start
        for item in np.flatnonzero(decoded.kind[self.rows] == UNREAD).tolist():
            match self.others.get(item):
                case Move(user_id=user_id):
                    decoded.users[first + item] = user_id
                case Report(order_id=order_id):
                    decoded.users[first + item] = id_of_order(order_id)
                case Heartbeat(time=time):
                    decoded.time[first + item] = time
                case None:
                    try:
                        user_id, event = decoder.decode(self._records[item])
                    except Rejected as problem:
                        # A copy, since the traceback would keep the whole batch alive.
                        self.others[item] = Rejected(problem.reason, problem.message)
                        decoded.users[first + item] = user_named_in(self._records[item])
                    else:
                        rows.append(first + item)
                        users.append(user_id)
                        events.append(event)
        decoded.put(rows, users, events)
        for item, forward in self._forwards.items():
            if forward.via and item not in self.others:
                decoded.users[first + item], decoded.via[first + item] = (
                    forward.user_id,
                    forward.via,
                )


def decode_together(inboxes: Sequence[Inbox], decoder: Decoder) -> Decoded:
    decoded = inboxes[0].stretch.batch.decoded if len(inboxes) == 1 else None
    if decoded is None:
        decoded = decoder.decode_all(list(chain(*map(Inbox._to_decode, inboxes))))
    for inbox in inboxes:
        inbox._complete(decoded, decoder)
    return decoded
