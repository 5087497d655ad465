"""A stretch of records as a list of things to do: events, notes and records to reject."""

from collections.abc import Sequence

from touchline.streamer.events import notes_1
from touchline.streamer.events.batch import Origin, Stretch
from touchline.streamer.events.control import Heartbeat, Parcel, Settled
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import IDENTIFY, Event, Rejected
from touchline.streamer.events.notes import Forward, LinkNote, Move, Note, Report, Ruling
from touchline.streamer.events.refusals import user_named_in
from touchline.streamer.events.user_ids import UserKey, id_of_order, key_of, keys_of
from touchline.streamer.state.position import Position

Other = LinkNote | Report | Ruling | Heartbeat | Rejected


class Inbox:
    """Each item has a key, an id and an event. Where the event is None, see `others`.

    Parcels are opened, and the notes that were heard before are left out.
    """

    def __init__(self, stretch: Stretch, decoder: Decoder, position: Position) -> None:
        self.stretch = stretch
        self.forwards: dict[int, Forward] = {}
        self.others: dict[int, Other] = {}
        self.moved_by_format_1 = 0
        self._indexes: Sequence[int] = stretch.indexes  # each item's record in the batch
        self._records = stretch.batch.records
        if stretch.control:
            self._open(position)
        self.ids, self.events = self._decode(decoder)
        self.keys = keys_of(self.ids)
        for item, other in self.others.items():
            if isinstance(other, Move | Report):
                self.keys[item] = key_of(
                    other.user_id if isinstance(other, Move) else id_of_order(other.order_id)
                )
            elif not isinstance(other, Heartbeat | Rejected):
                self.keys[item] = other.to

    def users(self) -> set[UserKey]:
        linked = [key_of(e.refers_to) for e in self.events if e is not None and e.kind == IDENTIFY]
        settled = self.stretch.settled
        return {*self.keys, *linked, *(key for key, _ in (settled.erasures if settled else ()))}

    def record(self, item: int) -> bytes | None:
        return self._records[item]

    def origin(self, item: int) -> Origin:
        if forward := self.forwards.get(item):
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
                if isinstance(note, Forward):
                    self.forwards[len(records)] = note
                else:
                    self.others[len(records)] = note
                indexes.append(index)
                records.append(note.record if isinstance(note, Forward) else batch.records[index])
        self._indexes, self._records = indexes, records

    def _notes_in(self, index: int, position: Position) -> Sequence[Note | Heartbeat]:
        record = self.stretch.control[index]
        if isinstance(record, Heartbeat):
            return [record]
        if isinstance(record, Parcel):
            if record.state != position.state or not record.notes:
                return []
            heard = position.hear(record.sender, record.notes[-1][0])
            return [note for stamp, note in record.notes if stamp > heard]
        if isinstance(record, Settled) or position.format_1_refund_window is None:
            return []
        if isinstance(record, notes_1.Move | notes_1.Return):
            self.moved_by_format_1 += len(record.events)
        return list(filter(None, [notes_1.upgraded(record)]))

    def _decode(self, decoder: Decoder) -> tuple[list[str], list[Event | None]]:
        records, others = self._records, self.others
        unread = (
            [None if at in others else r for at, r in enumerate(records)] if others else records
        )
        known = self.stretch.batch.decoded or decoder.decode_all(unread)
        ids, events = list(known[0]), list(known[1])
        for item in [at for at, event in enumerate(events) if event is None and at not in others]:
            try:
                ids[item], events[item] = decoder.decode(records[item])
            except Rejected as problem:
                # A copy, since the traceback would keep the whole batch alive.
                others[item] = Rejected(problem.reason, problem.message)
                ids[item] = user_named_in(records[item])
        for item, forward in self.forwards.items():
            if (event := events[item]) is not None and forward.via:
                ids[item], event.via = forward.user_id, forward.via
        return ids, events
