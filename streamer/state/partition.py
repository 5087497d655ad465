"""One partition's state in a store: how it is laid out, loaded and committed."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from touchline.models.journeys import Ints
from touchline.streamer.columnar.labels import Label
from touchline.streamer.events.decoded import Codes
from touchline.streamer.events.feed import Message
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.state.daily_spend import DAILY_SPEND
from touchline.streamer.state.erasures import ERASING, SWEEPING, Erasure, name_of
from touchline.streamer.state.numbering import Numbering
from touchline.streamer.state.position import Position
from touchline.streamer.state.stored_totals import StoredTotals
from touchline.streamer.state.timers import Timers
from touchline.streamer.state.users import encode
from touchline.streamer.stores.base import USERS, Commit, Store, Write
from touchline.streamer.stores.fencing import FencingToken
from touchline.streamer.totals.rows import Rows
from touchline.streamer.totals.tally import Tally

META, OUTBOX, TIMEOUTS, EXPIRIES = "meta", "outbox", "timeouts", "expiries"
LABELS = "labels"

_decode_messages = msgspec.msgpack.Decoder(list[Message]).decode
_decode_labels = msgspec.msgpack.Decoder(list[Label]).decode


@dataclass
class Update:
    """Everything that one transaction changes in a partition, ready to be committed."""

    position: Position
    users: dict[UserKey, bytes]
    gone_users: list[UserKey]
    timeouts: tuple[list[UserKey], Ints]
    expiries: tuple[list[UserKey], Ints]
    daily_spend: dict[str, bytes]
    totals: Rows
    codes: Codes  # of the names in the totals
    asked_erasures: list[Erasure]
    done_erasures: list[Erasure]
    messages: list[Message]


class OutboxEntry(NamedTuple):
    """Messages that are committed, and stay in the store until they are delivered."""

    partition: int
    name: str
    messages: list[Message]


class Partition:
    """A view of the state as of one commit. After any exception, throw it away and load anew."""

    def __init__(self, store: Store, number: int, count: int, tally: Tally | None = None) -> None:
        """With a `tally`, totals are added to it and not stored."""
        self.number, self.count, self._tally = number, count, tally
        snapshot = store.snapshot(number, (META, OUTBOX, TIMEOUTS, EXPIRIES), (LABELS,))
        self.fence = FencingToken(store, number, snapshot.token)
        self.meta = snapshot.tables[META]
        self.position = Position.of(self.meta)
        labels = [label for entry in snapshot.logs[LABELS] for label in _decode_labels(entry)]
        self.labels = Numbering(LABELS, labels, len(labels), encode)
        self.timeouts = Timers(TIMEOUTS, snapshot.tables[TIMEOUTS], self.fence.logs)
        self.expiries = Timers(EXPIRIES, snapshot.tables[EXPIRIES], self.fence.logs)
        self.undelivered = [
            OutboxEntry(number, name, _decode_messages(entry))
            for name, entry in sorted(snapshot.tables[OUTBOX].items())
        ]
        self._totals = StoredTotals(self.fence)

    def set_meta(self, fields: dict[str, bytes]) -> None:
        self.fence.store.commit(done := self.fence.commit_of(Write(sets={META: fields})))
        self.fence.token, self.meta = done.new_token, self.meta | fields
        self.position = Position.of(self.meta) if "position" in fields else self.position

    def skip_to(self, offset: int) -> None:
        (moved := copy(self.position)).skip_to(offset)
        self.set_meta({"position": msgspec.json.encode(moved)})

    def prepare(self, update: Update) -> tuple[Commit, OutboxEntry]:
        """Build the commit that stores an update, and the messages to publish after it."""
        write, position = Write(), update.position
        write.sets[USERS], write.deletes[USERS] = update.users, update.gone_users
        write.sets[DAILY_SPEND] = update.daily_spend
        write.sets[ERASING] = dict.fromkeys(map(name_of, update.asked_erasures), b"")
        write.sets[SWEEPING] = done = dict.fromkeys(map(name_of, update.done_erasures), b"")
        write.deletes[ERASING] = list(done)
        self.labels.save(write)
        self.timeouts.save(*update.timeouts, write)
        self.expiries.save(*update.expiries, write)
        position.set_timers(self.timeouts.earliest, self.expiries.earliest)
        write.sets[META] = {"position": msgspec.json.encode(position)}
        if self._tally is None:
            self._totals.save(update.totals, update.codes, write)
        else:
            self._tally.add(update.totals, update.codes)

        commit = self.fence.commit_of(write)
        # The offset comes first so that entries are published again in their order.
        name = f"{position.offset:019}-{commit.new_token.decode()}"
        if update.messages:
            write.sets[OUTBOX] = {name: encode(update.messages)}
        return commit, OutboxEntry(self.number, name, update.messages)


def read_users(wanted: Mapping[Partition, Sequence[UserKey]]) -> list[list[bytes | None]]:
    """The wanted users, still packed. Raises Fenced if a token is out of date."""
    reads = [partition.fence.read_of(keys) for partition, keys in wanted.items()]
    return _store_of(wanted).read_users(*reads) if wanted else []


def require_current(partitions: Iterable[Partition]) -> None:
    """Raise Fenced if any of these partitions has changed in the store since it was loaded."""
    read_users(dict.fromkeys(partitions, ()))


def commit(updates: Mapping[Partition, Update]) -> list[OutboxEntry]:
    """Store all of each update or none of it. Raises Fenced if a token is out of date."""
    prepared = [partition.prepare(update) for partition, update in updates.items()]
    _store_of(updates).commit(*(each for each, _ in prepared))
    for (partition, update), (done, _) in zip(updates.items(), prepared, strict=True):
        partition.fence.token, partition.position = done.new_token, update.position
    return [entry for _, entry in prepared]


def _store_of(partitions: Iterable[Partition]) -> Store:
    (store,) = {partition.fence.store for partition in partitions}
    return store
