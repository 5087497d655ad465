"""Links between anonymous ids and users, and erasure.

A link is stored with the anonymous id, whose partition sends that id's events to the user's.
"""

import msgspec

from touchline.streamer.engine.limits import require_room
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events import feed
from touchline.streamer.events.batch import partition_of
from touchline.streamer.events.control import (
    ControlMessage,
    Move,
    Recall,
    Return,
    Unlink,
    Watermark,
    encode_control,
)
from touchline.streamer.events.event import REFUND, Event
from touchline.streamer.events.user_ids import Link, UserKey, key_of
from touchline.streamer.state.users import Device

_EVENTS_PER_MESSAGE = 500
_MOST_DEVICES = 1000
_MOST_CLAIMS = 100  # on a shared device, further users' identify events count as duplicates


class Links:
    """Applies `identify`, `erase` and control messages within one partition's transaction.

    Call it after the users concerned are loaded, and before the transaction's `pop_timers`. A
    `user` or `device` argument is the key of an id that belongs to this partition. For an
    `identify` event, the user's partition calls `expect` and the anonymous id's calls `identify`.

    It does no I/O. Control messages are appended to `messages`, to be sent after the commit. They
    may arrive twice, or after a newer one. Neither does harm, because events are recognised by
    their ids and links by their serial numbers.

    Only `receive` raises Rejected, when moved events reach a user who is at their limit.
    """

    def __init__(
        self, transaction: Transaction, number: int, count: int, messages: list[feed.Message]
    ) -> None:
        self._transaction, self._number, self._count = transaction, number, count
        self._messages = messages

    def expect(self, user: UserKey, anonymous_id: str) -> None:
        """Keep a user's journeys open to change until the id's events have had time to come."""
        device = Device(partition_of(anonymous_id, self._count))
        if (key := key_of(anonymous_id)) not in self._transaction.revision_of(user).rare.devices:
            self._remember(user, key, device)

    def identify(self, device: UserKey, anonymous_id: str, link: Link) -> bool:
        """Link an anonymous id to a user and move its events, unless an earlier link wins.

        Returns False if the event is a duplicate, as when this user has named the id before.
        """
        revision = self._transaction.revision_of(device)
        rare, claim = revision.rare, _claim(key_of(link.user_id))
        if is_new := claim not in rare.claims and len(rare.claims) < _MOST_CLAIMS:
            rare.claims.append(claim)
        if rare.link is not None and rare.link.user_id == link.user_id:
            rare.link, rare.renewed_at = min(rare.link, link), max(rare.renewed_at, link.time)
        elif rare.link is None or link < rare.link:
            self._recall(device)
            rare.link, rare.serial, rare.renewed_at = link, rare.serial + 1, link.time
            rare.own_id = anonymous_id
            self._move(device, revision.take_out(via=None))
        return is_new

    def pass_on(self, device: UserKey, event: Event) -> None:
        """Send a linked id's new event to its user."""
        self._transaction.outcome.ledger.count_moved(-1)
        self._move(device, [event])

    def erase(self, key: UserKey, time: int) -> bool:
        """Erase a user and end their links. Returns False if they were erased as of then."""
        revision = self._transaction.revision_of(key)
        rare = revision.rare
        if time <= rare.erased_at:
            return False
        revision.erase()
        rare.link, rare.own_id = None, ""  # events that have moved stay with their user
        for device, known in rare.devices.items():
            self._send(known.partition, Unlink(device, key, time))
        rare.devices, rare.claims, rare.erased_at = {}, [], time
        return True

    def receive(self, message: ControlMessage) -> None:
        """Apply a control message that was read from this partition."""
        match message:
            case Move():
                self._on_move(message)
            case Recall():
                revision = self._transaction.revision_of(message.to)
                if message.serial >= revision.rare.devices.get(message.device, Device(0)).serial:
                    self._remember(
                        message.to, message.device, Device(message.partition, message.serial, True)
                    )
                    self._return(message, revision.take_out(via=message.device))
            case Return():
                self._on_return(message)
            case Unlink():
                rare = self._transaction.revision_of(message.to).rare
                rare.claims = [claim for claim in rare.claims if claim != _claim(message.user)]
                link = rare.link
                if link and key_of(link.user_id) == message.user and link.time <= message.time:
                    rare.erased_at = max(rare.erased_at, message.time)
                    if rare.renewed_at > message.time:  # they have logged in again since
                        link.time = rare.renewed_at
                        self._move(message.to, [])
                    else:
                        rare.link, rare.own_id = None, ""
            case Watermark():
                at = self._transaction.position
                at.watermark = max(at.watermark, message.time)

    def _on_move(self, message: Move) -> None:
        revision = self._transaction.revision_of(message.to)
        rare, known = revision.rare, revision.rare.devices.get(message.device, Device(0))
        if message.link.time <= rare.erased_at:
            self._send(message.partition, Unlink(message.device, message.to, rare.erased_at))
            self._return(message, message.events)
        elif known.is_revoked and message.serial <= known.serial:
            self._return(message, message.events)
        else:
            device = Device(message.partition, max(message.serial, known.serial))
            self._remember(message.to, message.device, device)
            require_room(revision.stored, any(event.kind == REFUND for event in message.events))
            revision.take_in(message.link.user_id, message.events)

    def _remember(self, user: UserKey, key: UserKey, device: Device) -> None:
        devices = self._transaction.revision_of(user).rare.devices
        devices[key] = device
        if len(devices) > _MOST_DEVICES:
            del devices[next(iter(devices))]
        self._transaction.position.has_links = True

    def _on_return(self, message: Return) -> None:
        revision = self._transaction.revision_of(message.to)
        kept, erased = list[Event](), list[Event]()
        for event in message.events:
            has_home = event.time > revision.rare.erased_at and (
                revision.rare.link or message.anonymous_id
            )
            (kept if has_home else erased).append(msgspec.structs.replace(event, via=None))
        self._transaction.count_erased(message.to, erased)
        if revision.rare.link is not None:
            self._move(message.to, kept)
        elif kept:
            revision.take_in(message.anonymous_id, kept)

    def _move(self, device: UserKey, events: list[Event]) -> None:
        rare = self._transaction.revision_of(device).rare
        assert rare.link is not None
        link, moved = rare.link, [msgspec.structs.replace(event, via=device) for event in events]
        for part in _parts(moved) or [[]]:
            message = Move(key_of(link.user_id), link, rare.own_id, self._number, rare.serial, part)
            self._send(partition_of(link.user_id, self._count), message)

    def _recall(self, device: UserKey) -> None:
        rare = self._transaction.revision_of(device).rare
        if (link := rare.link) is not None:
            message = Recall(key_of(link.user_id), device, self._number, rare.serial)
            self._send(partition_of(link.user_id, self._count), message)
            rare.link = None

    def _return(self, cause: Move | Recall, events: list[Event]) -> None:
        anonymous_id = cause.anonymous_id if isinstance(cause, Move) else ""
        for part in _parts(events):
            self._send(cause.partition, Return(cause.device, anonymous_id, part))

    def _send(self, partition: int, message: ControlMessage) -> None:
        self._messages.append((feed.CONTROL, str(partition), encode_control(message)))


def _parts(events: list[Event]) -> list[list[Event]]:
    return [
        events[at : at + _EVENTS_PER_MESSAGE] for at in range(0, len(events), _EVENTS_PER_MESSAGE)
    ]


def _claim(user: UserKey) -> int:
    return int.from_bytes(user[:4])
