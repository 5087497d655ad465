"""A synchronous driver for the engine: a topic, a worker and a feed reader in one."""

import json
from collections import defaultdict

from tests.histories import START, encode
from tests.reference import DAY, Tombstone, standing
from touchline.streamer.engine.engine import Engine
from touchline.streamer.events.batch import Batch, Origin, heartbeat, partition_of
from touchline.streamer.events.control import Watermark, encode_control
from touchline.streamer.events.routing import route
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import OUTBOX, Partition
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.state.users import decode_user
from touchline.streamer.stores.memory import MemoryStore
from touchline.streamer.totals.summary import View, summarise

NOW = (START + 365 * DAY) * 10**6


class Driver:
    def __init__(self, partitions=1, store=None, model=None, **settings):
        self.store = store or MemoryStore()
        self.engine = Engine(Settings(**settings), model)
        self.count = partitions
        self.feed = defaultdict(list)
        self.in_flight = defaultdict(list)  # forwards and notes, by the partition they are for
        self.restart()

    def restart(self):
        """Forget all that is not in the store."""
        self.partitions = [Partition(self.store, n, self.count) for n in range(self.count)]

    def send(self, *events):
        """One batch for each partition that the events belong to."""
        batches = defaultdict(list)
        for event in events:
            user = (
                str(event.get("user_id") or event.get("channel")) if isinstance(event, dict) else ""
            )
            batches[partition_of(user, self.count)].append(encode(event))
        for number, records in batches.items():
            self.send_to(number, records)
        return self

    def send_each(self, *events):
        for event in events:
            self.send(event)
        return self

    def send_to(self, number, records, forwarded=False):
        partition = self.partitions[number]
        first = partition.position.offset

        def origin(index):
            return Origin({"partition": number, "offset": first + index}, NOW, forwarded)

        for entry in self.engine.run({partition: Batch(records, first + len(records), origin)}):
            for topic, key, value in entry.messages:
                self.feed[topic].append(value or Tombstone(key))
            for partition_number, _, record in route(entry.messages, self.count)[1]:
                self.in_flight[partition_number].append(record)
            self.store.discard(OUTBOX, {number: [entry.name]})

    def deliver(self, twice=False):
        """Append all forwards and notes to their partitions, as the outbox would."""
        while self.in_flight:
            number = next(iter(self.in_flight))
            self.send_to(number, self.in_flight.pop(number) * (1 + twice), forwarded=True)
            twice = False
        return self

    def settle(self):
        self.deliver()
        for each in self.partitions:
            self.send_to(each.number, [encode_control(Watermark(b"", each.position.stream_time))])
        return self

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
        return {
            decode_user(state).id: state for each in self.partitions for state in each.all_users()
        }
