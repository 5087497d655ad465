"""Identity and erasure. A link lives with its anonymous id, which sends its events to the user.

Notes may arrive twice, or after a newer one. Events are known by their ids and links by their
serial numbers, so neither does harm.
"""

import msgspec

from touchline.streamer.engine import feed
from touchline.streamer.engine.batch import partition_of
from touchline.streamer.engine.limits import require_room
from touchline.streamer.engine.notes import Move, Note, Recall, Return, Settled, Unlink, encode_note
from touchline.streamer.engine.step import Step
from touchline.streamer.engine.users import Device, Key, Link, key_of
from touchline.streamer.events import REFUND, Event

_EVENTS_PER_NOTE = 500
_MOST_DEVICES = 1000
_MOST_CLAIMS = 100  # on a shared device, further users' identify events count as duplicates


class Links:
    def __init__(self, step: Step, number: int, count: int, messages: list[feed.Message]) -> None:
        self._step, self._number, self._count = step, number, count
        self._messages = messages

    def expect(self, user: Key, anonymous_id: str) -> None:
        """Keep a user's journeys open to change until the id's events have had time to come."""
        device = Device(partition_of(anonymous_id, self._count))
        if (key := key_of(anonymous_id)) not in self._step.draft(user).ties.devices:
            self._remember(user, key, device)

    def identify(self, device: Key, anonymous_id: str, link: Link) -> bool:
        """Returns False if this user has named the id before."""
        draft = self._step.draft(device)
        ties, claim = draft.ties, _claim(key_of(link.user_id))
        if is_new := claim not in ties.claims and len(ties.claims) < _MOST_CLAIMS:
            ties.claims.append(claim)
        if ties.link is not None and ties.link.user_id == link.user_id:
            ties.link, ties.renewed_at = min(ties.link, link), max(ties.renewed_at, link.time)
        elif ties.link is None or link < ties.link:
            self._recall(device)
            ties.link, ties.serial, ties.renewed_at = link, ties.serial + 1, link.time
            ties.own_id = anonymous_id
            self._move(device, draft.take_out(via=None))
        return is_new

    def pass_on(self, device: Key, event: Event) -> None:
        """Send a linked id's new event to its user."""
        self._step.outcome.ledger.count_moved(-1)
        self._move(device, [event])

    def erase(self, key: Key, time: int) -> bool:
        """Returns False if the user was already erased as of then."""
        draft = self._step.draft(key)
        ties = draft.ties
        if time <= ties.erased_at:
            return False
        draft.erase()
        ties.link, ties.own_id = None, ""  # what has moved is its user's by now
        for device, known in ties.devices.items():
            self._send(known.partition, Unlink(device, key, time))
        ties.devices, ties.claims, ties.erased_at = {}, [], time
        return True

    def receive(self, note: Note) -> None:
        match note:
            case Move():
                self._on_move(note)
            case Recall():
                draft = self._step.draft(note.to)
                if note.serial >= draft.ties.devices.get(note.device, Device(0)).serial:
                    self._remember(note.to, note.device, Device(note.partition, note.serial, True))
                    self._return(note, draft.take_out(via=note.device))
            case Return():
                self._on_return(note)
            case Unlink():
                ties = self._step.draft(note.to).ties
                ties.claims = [claim for claim in ties.claims if claim != _claim(note.user)]
                link = ties.link
                if link and key_of(link.user_id) == note.user and link.time <= note.time:
                    ties.erased_at = max(ties.erased_at, note.time)
                    if ties.renewed_at > note.time:  # they have logged in again since
                        link.time = ties.renewed_at
                        self._move(note.to, [])
                    else:
                        ties.link, ties.own_id = None, ""
            case Settled():
                at = self._step.position
                at.settled = max(at.settled, note.time)

    def _on_move(self, note: Move) -> None:
        draft = self._step.draft(note.to)
        ties, known = draft.ties, draft.ties.devices.get(note.device, Device(0))
        if note.link.time <= ties.erased_at:
            self._send(note.partition, Unlink(note.device, note.to, ties.erased_at))
            self._return(note, note.events)
        elif known.is_revoked and note.serial <= known.serial:
            self._return(note, note.events)
        else:
            device = Device(note.partition, max(note.serial, known.serial))
            self._remember(note.to, note.device, device)
            require_room(draft.stored, any(event.kind == REFUND for event in note.events))
            draft.take_in(note.link.user_id, note.events)

    def _remember(self, user: Key, key: Key, device: Device) -> None:
        devices = self._step.draft(user).ties.devices
        devices[key] = device
        if len(devices) > _MOST_DEVICES:
            del devices[next(iter(devices))]
        self._step.position.has_links = True

    def _on_return(self, note: Return) -> None:
        draft = self._step.draft(note.to)
        kept, erased = list[Event](), list[Event]()
        for event in note.events:
            has_home = event.time > draft.ties.erased_at and (draft.ties.link or note.anonymous_id)
            (kept if has_home else erased).append(msgspec.structs.replace(event, via=None))
        self._step.count_nameless(note.to, erased)
        if draft.ties.link is not None:
            self._move(note.to, kept)
        elif kept:
            draft.take_in(note.anonymous_id, kept)

    def _move(self, device: Key, events: list[Event]) -> None:
        ties = self._step.draft(device).ties
        assert ties.link is not None
        link, moved = ties.link, [msgspec.structs.replace(event, via=device) for event in events]
        for part in _parts(moved) or [[]]:
            note = Move(key_of(link.user_id), link, ties.own_id, self._number, ties.serial, part)
            self._send(partition_of(link.user_id, self._count), note)

    def _recall(self, device: Key) -> None:
        ties = self._step.draft(device).ties
        if (link := ties.link) is not None:
            note = Recall(key_of(link.user_id), device, self._number, ties.serial)
            self._send(partition_of(link.user_id, self._count), note)
            ties.link = None

    def _return(self, cause: Move | Recall, events: list[Event]) -> None:
        anonymous_id = cause.anonymous_id if isinstance(cause, Move) else ""
        for part in _parts(events):
            self._send(cause.partition, Return(cause.device, anonymous_id, part))

    def _send(self, partition: int, note: Note) -> None:
        self._messages.append((feed.NOTES, str(partition), encode_note(note)))


def _parts(events: list[Event]) -> list[list[Event]]:
    return [events[at : at + _EVENTS_PER_NOTE] for at in range(0, len(events), _EVENTS_PER_NOTE)]


def _claim(user: Key) -> int:
    return int.from_bytes(user[:4])
