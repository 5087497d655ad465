"""Notes: what one partition tells another. Each is applied once, and in its sender's order."""

from bisect import bisect_right

import msgspec

from touchline.streamer.events.event import Event
from touchline.streamer.events.orders import Claim, Verdict
from touchline.streamer.events.user_ids import Hop, UserKey

Place = dict[str, str | int]  # of a record, as shown in a reject


class _Note(msgspec.Struct, array_like=True, tag=str.lower, gc=False):
    pass


class Device(msgspec.Struct, array_like=True, gc=False):
    """The linked id that sends a note to its user."""

    hop: Hop
    id: str
    linked_at: int


class Forward(_Note):
    """A record for a user of another partition, or for the user of a linked id."""

    user_id: str
    record: bytes
    position: Place
    received_at: int
    via: bytes | None = None
    device: Device | None = None


class Misplaced(_Note):
    """Many events that were in the wrong partition. Each stands for a `Forward` of its own."""

    position: Place  # but for the offset
    revision_lead: int  # added to an offset to give that record's stamp
    offsets: list[int]
    received_at: list[int]
    records: list[msgspec.Raw]

    def part(self, start: int, stop: int | None = None) -> Misplaced:
        columns = (each[start:stop] for each in (self.offsets, self.received_at, self.records))
        return Misplaced(self.position, self.revision_lead, *columns)  # type: ignore[arg-type]

    def count_until(self, revision: int) -> int:
        return bisect_right(self.offsets, revision - self.revision_lead)

    def forward(self, at: int) -> Forward:
        position = self.position | {"offset": self.offsets[at]}
        return Forward("", bytes(self.records[at]), position, self.received_at[at])


class Move(_Note):
    """Tells a user that an id is linked to them, and brings the events that it held."""

    user_id: str
    device: Device
    events: list[Event]


class Recall(_Note):
    """Asks for the events that came through an id, which now has another user."""

    to: UserKey
    device: UserKey
    hops: int = 1  # the links that this note has followed


class Return(_Note):
    """Gives events back to the id that first had them, to follow its present link."""

    to: UserKey
    events: list[Event]


class Unlink(_Note):
    """Tells an id that its user was erased, and gives back its events from after that time."""

    to: UserKey
    own_id: str  # "" if the sender does not know it
    user: UserKey
    time: int
    events: list[Event]


class Report(_Note):
    """Tells an order's own state what a user now holds of it."""

    order_id: str
    user: Hop
    claim: Claim | None
    is_erased: bool = False  # if so, the order stays in the totals as this user's


class Ruling(_Note):
    """Tells a user what to count for an order: nothing, if there is no verdict."""

    to: UserKey
    order_id: str
    verdict: Verdict | None


LinkNote = Move | Recall | Return | Unlink
Note = Forward | Misplaced | LinkNote | Report | Ruling
