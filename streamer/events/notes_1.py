"""The notes of format 1, which a topic may hold unread when its state is migrated."""

import msgspec
from msgspec.structs import replace

from touchline.streamer.events import notes
from touchline.streamer.events.event import Event
from touchline.streamer.events.user_ids import Link, UserKey, hop_of, key_of


class _Note(msgspec.Struct, tag_field="touchline_note", tag=str.lower):
    to: UserKey


class Move(_Note):
    link: Link
    anonymous_id: str
    partition: int
    events: list[Event]


class Recall(_Note):
    device: UserKey


class Return(_Note):
    events: list[Event]


class Unlink(_Note):
    user: UserKey
    time: int


class Settled(_Note):
    pass


Note = Move | Recall | Return | Unlink | Settled


def upgraded(note: Note) -> notes.LinkNote | None:
    match note:
        case Move():
            hop = hop_of(key_of(note.anonymous_id), note.partition)
            device = notes.Device(hop, note.anonymous_id, note.link.time)
            return notes.Move(note.link.user_id, device, [replace(e, via=hop) for e in note.events])
        case Recall():
            return notes.Recall(note.to, note.device)
        case Return():
            return notes.Return(note.to, [replace(each, via=None) for each in note.events])
        case Unlink():
            return notes.Unlink(note.to, "", note.user, note.time, [])
    return None
