"""Reading the feed from where the tables stand, and committing each batch with its offsets."""

import logging
from collections import defaultdict
from collections.abc import Generator
from contextlib import closing

from confluent_kafka import Message

from touchline.models.errors import TouchlineError
from touchline.streamer.events import feed
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.kafka.ranges import RangeReader
from touchline.streamer.sink import credits
from touchline.streamer.sink.database import Database
from touchline.streamer.sink.monitor import SinkMonitor
from touchline.streamer.sink.offsets import Mark, load_marks, save_marks
from touchline.streamer.sink.schema import open_schema

log = logging.getLogger(__name__)

BATCH_RECORDS = 5000
_PATIENCE_SECONDS = 15


class Follower:
    """A record that is applied again changes nothing, so in any doubt it reads again."""

    def __init__(
        self, admin: Admin, database: Database, monitor: SinkMonitor, skip_lost: bool
    ) -> None:
        self._admin, self._database, self._monitor = admin, database, monitor
        self._topic, self._skip_lost = admin.topics[feed.ATTRIBUTIONS], skip_lost
        self._reader = RangeReader(admin, _PATIENCE_SECONDS)
        self._marks: dict[int, Mark] = {}  # of what this process has read
        self._is_open = False
        self.records = 0

    def close(self) -> None:
        self._reader.close()

    def catch_up(self) -> Generator[None]:
        """Apply all that the feed holds now. Yields after each batch."""
        is_whole = False
        while not is_whole:
            is_whole, ranges = True, self._unread()
            with closing(self._reader.read(self._topic, ranges, BATCH_RECORDS)) as batches:
                for messages in batches:
                    if messages and not (is_whole := self._commit(messages)):
                        break
                    left = (ranges[n].stop - self._marks[n].next_offset for n in ranges)
                    self._monitor.lag.set(sum(left))
                    yield

    def _unread(self) -> dict[int, range]:
        """Each range begins with the last record that was read, if Kafka still has it."""
        if (topic := self._admin.topic(self._topic)) is None:
            raise KafkaUnavailable(f"Kafka has no topic {self._topic}; a worker makes it")
        places, ranges = [(self._topic, number) for number in range(topic.partitions)], {}
        with self._database.transaction() as cursor:
            open_schema(cursor, self._database.schema, topic.id)
            if not self._is_open:
                credits.make_room(cursor)
            # In the transaction, so that no other sink can get past these ends meanwhile.
            firsts, ends = self._admin.firsts_of(places), self._admin.ends_of(places)
            stored = load_marks(cursor)
            for (_, number), first in firsts.items():
                mark, end = stored.get(number, Mark()), ends[self._topic, number]
                if not first <= mark.next_offset <= end:
                    mark = self._restarted(number, mark, first)
                    save_marks(cursor, {number: mark})
                if mark.next_offset == first:
                    mark = Mark(first)
                if mark.next_offset < end:
                    ranges[number] = range(max(mark.next_offset - 1, first), end)
                self._marks[number] = mark
        self._is_open = True
        self._monitor.lag.set(sum(ranges[n].stop - self._marks[n].next_offset for n in ranges))
        return ranges

    def _restarted(self, number: int, mark: Mark, first: int) -> Mark:
        where = f"partition {number} of {self._topic}"
        if mark.next_offset > first:
            log.warning("Kafka lost the end of %s; reading it again from its start", where)
            return Mark(first)
        loss = f"offsets {mark.next_offset} to {first - 1} of {where} were deleted, unread"
        if not self._skip_lost:
            raise TouchlineError(
                f"{loss}, so `credits` would miss orders, revisions or erasures. To go on without "
                "them, run `touchline sink --skip-lost` once"
            )
        log.warning("%s; skipping them", loss)
        return Mark(first)

    def _commit(self, messages: list[Message]) -> bool:
        """Returns False if the batch does not go on from what the tables hold."""
        runs: dict[int, list[Message]] = defaultdict(list)
        for message in messages:
            runs[message.partition() or 0].append(message)
        latest = credits.latest_in((each.key(), each.value()) for each in messages)
        with self._database.transaction() as cursor:
            stored, reached = load_marks(cursor), {}
            for number, run in runs.items():
                mark, begins = self._marks[number], _mark_after(run[0])
                if stored.get(number, Mark()).next_offset < mark.next_offset:
                    return False  # the database was restored, or another sink began again
                if begins.next_offset == mark.next_offset and begins != mark:
                    first = self._admin.firsts_of([(self._topic, number)])[self._topic, number]
                    save_marks(cursor, {number: self._restarted(number, mark, first)})
                    return False
                reached[number] = _mark_after(run[-1])
            rows = credits.apply(cursor, latest)
            ahead = (n for n in reached if reached[n][0] > stored.get(n, Mark()).next_offset)
            save_marks(cursor, {number: reached[number] for number in ahead})
        self._count(messages, latest.unreadable, rows, reached)
        self._marks |= reached
        return True

    def _count(
        self, messages: list[Message], unreadable: list[int], rows: int, reached: dict[int, Mark]
    ) -> None:
        records = sum(reached[n].next_offset - self._marks[n].next_offset for n in reached)
        self.records += records
        self._monitor.records.inc(records)
        self._monitor.rows.inc(rows)
        places = [(messages[at].partition() or 0, messages[at].offset() or 0) for at in unreadable]
        if new := [(n, offset) for n, offset in places if offset >= self._marks[n].next_offset]:
            self._monitor.unreadable.inc(len(new))
            said = "skipped %s records that are no attributions; the first: partition %s offset %s"
            log.warning(said, f"{len(new):,}", *new[0])


def _mark_after(message: Message) -> Mark:
    return Mark((message.offset() or 0) + 1, message.timestamp()[1])
