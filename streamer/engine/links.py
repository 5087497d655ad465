"""Links between ids, and erasure, which follows them.

A link is stored with the anonymous id, which passes its events on to its user. If that user is
linked too, they go further. Each event is in one place at a time, and carries the ids that it has
passed, so that it can be fetched back when one of their links changes.
"""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events.event import Event
from touchline.streamer.events.notes import Device, LinkNote, Move, Recall, Return, Unlink
from touchline.streamer.events.user_ids import (
    ERASED,
    MOST_HOPS,
    Hop,
    Link,
    UserKey,
    goes_on,
    hops_in,
    key_of,
    keys_in,
    place_of,
)
from touchline.streamer.state.users import RareState

_EVENTS_PER_NOTE = 500
_MOST_DEVICES = 1000
_MOST_CLAIMS = 100  # on a shared device, further users' identify events are not counted


class Links:
    """Each `key` is that of an id which belongs to this partition and has been loaded."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction, self._post = transaction, transaction.post

    def identify(self, key: UserKey, anonymous_id: str, link: Link) -> bool:
        """Link an id to a user, unless an earlier link wins.

        Returns False if the event is a duplicate, as when this user has named the id before.
        """
        rare, claim = self._transaction.revision_of(key).rare, _claim(key_of(link.user_id))
        if is_new := claim not in rare.claims and len(rare.claims) < _MOST_CLAIMS:
            rare.claims.append(claim)
        if rare.link is not None and rare.link.user_id == link.user_id:
            rare.link, rare.renewed_at = min(rare.link, link), max(rare.renewed_at, link.time)
        elif rare.link is None or link < rare.link:
            if rare.link is not None:
                self._post.send_to(rare.link.user_id, Recall(key_of(rare.link.user_id), key))
            rare.link, rare.renewed_at, rare.own_id = link, link.time, anonymous_id
            self._move(key, rare, self._release(key))
        return is_new

    def device(self, key: UserKey, rare: RareState) -> Device:
        """A linked id, as it names itself to its user."""
        assert rare.link is not None
        return Device(self._post.hop(key), rare.own_id, rare.link.time)

    def catch_up(self, key: UserKey, rare: RareState) -> None:
        """Pass on what format 1 left with a linked id, so that a repeat finds its original."""
        if self._transaction.revision_of(key).events and (events := self._release(key)):
            self._move(key, rare, events)

    def erase(self, key: UserKey, time: int) -> None:
        """Erase an id's events up to a time, and end the links that were made by then."""
        revision = self._transaction.revision_of(key)
        rare, link = revision.rare, revision.rare.link
        later = revision.take_out(lambda event: bool(event.via) and event.time > time)
        returned: dict[Hop, list[Event]] = {hop: [] for hop in rare.devices}
        for event in later:
            returned.setdefault(hops_in(event.via)[-1], []).append(event)
        for hop, events in returned.items():
            self._unlink(key, time, hop, "", events)
        revision.erase(time)
        rare.devices, rare.claims = [], []
        rare.erased_at, rare.erasing_at = max(rare.erased_at, time), max(rare.erasing_at, time)
        self._transaction.done_erasures.append((key, time))
        if link is not None and link.time <= time < rare.renewed_at:  # they logged in again
            rare.link = Link(rare.renewed_at, link.user_id)
            self._move(key, rare, self._release(key))
        elif link is not None and link.time <= time:
            rare.link, rare.own_id, rare.renewed_at = None, "", -1  # what has moved stays there

    def refuse(self, key: UserKey, device: Device, events: list[Event]) -> bool:
        """Send events back, and return True, if their link ended with this user's erasure."""
        erased_at = self._transaction.revision_of(key).rare.erased_at
        if device.linked_at <= erased_at:
            self._unlink(key, erased_at, device.hop, device.id, events)
        return device.linked_at <= erased_at

    def receive(self, key: UserKey, note: LinkNote) -> None:
        revision = self._transaction.revision_of(key)
        rare = revision.rare
        own_id = rare.own_id or revision.id
        match note:
            case Move() if not self.refuse(key, note.device, note.events):
                others = [hop for hop in rare.devices if hop != note.device.hop]
                rare.devices = [*others, note.device.hop][-_MOST_DEVICES:]
                self._place(key, note.user_id, note.events)
            case Recall():
                self._recall(key, note)
            case Return():
                self._place(key, own_id, note.events)
            case Unlink():
                rare.claims = [claim for claim in rare.claims if claim != _claim(note.user)]
                link = rare.link if rare.link and key_of(rare.link.user_id) == note.user else None
                if link and link.time <= note.time:
                    revision.take_in(own_id, note.events)
                    self.erase(key, note.time)
                else:
                    self._place(key, own_id or note.own_id, note.events)
                    if link:  # it was made after the erasure, so the user must know it again
                        self._move(key, rare, [])

    def _place(self, key: UserKey, own_id: str, events: list[Event]) -> None:
        """Keep events that have reached this id, or pass them on."""
        revision = self._transaction.revision_of(key)
        rare, staying, onward = revision.rare, list[Event](), list[Event]()
        for event in events:
            goes = rare.link and event.time > rare.erased_at and goes_on(key, keys_in(event.via))
            (onward if goes else staying).append(event)
        revision.take_in(own_id or ERASED + key.hex(), staying)
        if any(event.time <= rare.erased_at for event in staying):
            revision.erase(rare.erased_at)
        if onward:
            self._move(key, rare, onward)

    def _release(self, key: UserKey) -> list[Event]:
        revision = self._transaction.revision_of(key)
        return revision.take_out(lambda event: not event.via or goes_on(key, keys_in(event.via)))

    def _move(self, key: UserKey, rare: RareState, events: list[Event]) -> None:
        assert rare.link is not None
        device = self.device(key, rare)
        for part in _parts([replace(e, via=(e.via or b"") + device.hop) for e in events]):
            self._post.send_to(rare.link.user_id, Move(rare.link.user_id, device, part))

    def _recall(self, key: UserKey, note: Recall) -> None:
        revision = self._transaction.revision_of(key)
        rare, by_origin = revision.rare, defaultdict[Hop, list[Event]](list)
        if note.hops == 1:
            rare.devices = [hop for hop in rare.devices if place_of(hop)[0] != note.device]
        for event in revision.take_out(lambda event: note.device in keys_in(event.via)):
            by_origin[hops_in(event.via)[0]].append(replace(event, via=None))
        for hop, events in by_origin.items():
            origin, partition = place_of(hop)
            for part in _parts(events):
                self._post.send(partition, Return(origin, part))
        if rare.link is not None and note.hops < MOST_HOPS:
            onward = Recall(key_of(rare.link.user_id), note.device, note.hops + 1)
            self._post.send_to(rare.link.user_id, onward)

    def _unlink(self, key: UserKey, time: int, hop: Hop, id_: str, events: list[Event]) -> None:
        device, partition = place_of(hop)
        for part in _parts([replace(e, via=b"".join(hops_in(e.via)[:-1]) or None) for e in events]):
            self._post.send(partition, Unlink(device, id_, key, time, part))


def _parts(events: list[Event]) -> Iterator[list[Event]]:
    """At least one, since an empty note has something to say too."""
    for at in range(0, max(len(events), 1), _EVENTS_PER_NOTE):
        yield events[at : at + _EVENTS_PER_NOTE]


def _claim(user: UserKey) -> int:
    return int.from_bytes(user[:4])
