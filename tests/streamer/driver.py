"""A synchronous driver for the engine: a topic, workers and a feed reader in one."""

import json
from collections import defaultdict
from copy import copy

from tests.histories import START, encode
from tests.reference import DAY, Tombstone, standing
from touchline.streamer.columnar.events import EventTable, spans
from touchline.streamer.columnar.labels import Labels
from touchline.streamer.columnar.users import START as START_ROW
from touchline.streamer.columnar.users import STOP, USER_ID
from touchline.streamer.engine.engine import Engine
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.events.batch import Batch, Origin
from touchline.streamer.events.control import ANY_STATE, Settled, encode_control, heartbeat
from touchline.streamer.events.routing import route
from touchline.streamer.events.user_ids import partition_of
from touchline.streamer.settings import Settings
from touchline.streamer.state.erasures import ERASING, erasures_in
from touchline.streamer.state.partition import OUTBOX, Partition
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.stores.memory import MemoryStore
from touchline.streamer.totals.summary import View, summarise

NOW = (START + 1000 * DAY) * 10**6


class Driver:
    def __init__(self, partitions=1, store=None, model=None, **settings):
        self.store = store or MemoryStore()
        self.engine = Engine(Settings(**settings), model)
        self.count = partitions
        self.feed = defaultdict(list)
        self.restart()
        self.logs = [[None] * each.position.offset for each in self.partitions]
        self.in_flight = []  # the parcels that are not yet in the logs, with their partitions

    def restart(self):
        """Forget all that is not in the store."""
        self.partitions = [Partition(self.store, n, self.count) for n in range(self.count)]
        return self

    def send(self, *events):
        """One batch for each partition that the events belong to."""
        batches = defaultdict(list)
        for event in events:
            batches[self.partition_of(event)].append(encode(event))
        for number, records in batches.items():
            self.send_to(number, records)
        return self

    def partition_of(self, event):
        fields = event if isinstance(event, dict) else {}
        return partition_of(str(fields.get("user_id") or fields.get("channel", "")), self.count)

    def send_each(self, *events):
        for event in events:
            self.send(event)
        return self

    def send_to(self, number, records):
        self.logs[number] += records
        return self.read(number)

    def read(self, number, most=10**9):
        """Take a batch from a partition's log."""
        partition = self.partitions[number]
        first = partition.position.offset
        records = self.logs[number][first : first + most]

        def origin(index):
            return Origin({"partition": number, "offset": first + index}, NOW + first + index)

        def arrivals(indexes):
            return [first + at for at in indexes], [NOW + first + at for at in indexes]

        # Recordings lack `arrivals`, so both ways are used, and must agree.
        batch = Batch(
            records, first + len(records), origin, arrivals=arrivals if first % 3 else None
        )
        batches = {partition: batch} if records else {}
        for entry in self.engine.run(batches):
            published, parcels = route(entry.messages)
            for topic, key, value in published:
                self.feed[topic].append(value or Tombstone(key))
            self.in_flight += parcels
            self.store.discard(OUTBOX, {number: [entry.name]})
        return self

    def post(self, twice=False):
        """Append the parcels to their partitions' logs, as the outbox would."""
        for number, parcel in self.in_flight * (1 + twice):
            self.logs[number].append(parcel)
        self.in_flight = []

    def deliver(self, twice=False):
        """Read until all is still."""
        self.post(twice)
        while any(
            at.position.offset < len(log)
            for at, log in zip(self.partitions, self.logs, strict=True)
        ):
            for number in range(self.count):
                self.read(number)
            self.post()
        return self

    def settle(self, trusting=False):
        """A round. If `trusting`, a leap in time is believed at once."""
        positions = [copy(each.position) for each in self.deliver().partitions]
        for number, at in enumerate(positions):
            erasures = erasures_in(self.store.snapshot(number, (ERASING,)).tables[ERASING])
            time = at.stream_time if trusting else at.proven_time
            self.logs[number].append(
                encode_control(Settled(at.state or ANY_STATE, time, erasures, trusting))
            )
        return self.deliver()

    def beat(self, seconds=None):
        newest = max(partition.position.stream_time for partition in self.partitions)
        for number in range(self.count):
            self.send_to(number, [heartbeat(seconds * 10**6 if seconds else max(newest, 0))])
        return self

    def summary(self, **view):
        return summarise(read_totals(self.store, self.count), View(**view))

    def records(self, topic):
        return [json.loads(value) for value in self.feed[topic]]

    def standing(self, topic="attributions"):
        return standing(self.feed[topic])

    def users(self):
        """Each stored user who has events, by id; and "" for one of the others."""
        found = {}
        for partition in self.partitions:
            users, stored = (
                LoadedUsers(EventTable(Labels()), [partition], []),
                [v for part in self.store.scan(partition.number, "users") for v in part.values()],
            )
            users.unpack({0: stored})
            found |= zip(users.table.heap.strings(users.columns[:, USER_ID]), stored, strict=True)
        return found

    def stored_events(self):
        return [
            event
            for partition in self.partitions
            for each in self.engine.stored_journeys(partition)
            for event in each.table.events(spans(each[START_ROW], each[STOP]))
        ]
