"""The loop of `ingest`: read, convert, merge, deliver, and only then commit."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby

from confluent_kafka import KafkaError, Message

from touchline.models.errors import UsageError
from touchline.models.journeys import HOUR, SECOND
from touchline.streamer.events.times import now
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.ingest.keying import Keying
from touchline.streamer.ingest.merging import Merge
from touchline.streamer.ingest.monitor import IngestMonitor
from touchline.streamer.ingest.reader import Reader
from touchline.streamer.ingest.stopping import finish_or_leave
from touchline.streamer.ingest.topics import topic_settings
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.backoff import Backoff, Stopped
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.monitoring.server import serving
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_COMMIT_SECONDS, _REPORT_SECONDS, _SLOW_DELIVERY_SECONDS = 1.0, 60.0, 3.0


class Ingest:
    """Runs `ingest`. It fails if it cannot connect when made, and waits out later outages."""

    def __init__(
        self,
        settings: Settings,
        topics: Sequence[str],
        stop: threading.Event,
        campaigns: Callable[[], Sequence[Campaign]] = tuple,
    ) -> None:
        """With no `topics`, it reads those of the sources. `campaigns` is asked now and then."""
        self.monitor = IngestMonitor()
        self.counts = self.monitor.counts
        self._settings, self._sources, self._stop = settings, topic_settings(settings, topics), stop
        self._topics, self._ask_campaigns = sorted(self._sources), campaigns
        self._campaigns = campaigns()
        self._admin = admin = Admin(settings)
        for topic in self._topics:
            if topic in admin.topics.values():
                raise UsageError(f"{topic} is this namespace's own topic; name the source's")
            if not admin.partition_count(topic):
                raise UsageError(f"Kafka at {settings.kafka} has no topic {topic}; check its name")
        admin.create_missing_topics()
        self._backoff = Backoff(stop)
        self._sender = Sender(admin.clients, self._on_slow_delivery)
        self._reader = Reader(admin, f"{settings.namespace}.ingest", self._leave)
        self._next_commit = self._next_report = self._next_look = 0.0
        self._reset()

    def run(self, once: bool = False, skip_lost: bool = False) -> None:
        """Run until asked to stop or, with `once`, until the topics are read to their ends."""
        with serving(self._settings.metrics, self.monitor):
            finish_or_leave(lambda: self._work(once, skip_lost), self._stop)

    def _work(self, once: bool, skip_lost: bool) -> None:
        self._reader.join(self._topics)
        try:
            with suppress(Stopped):
                while not self._stop.is_set():
                    try:
                        self.monitor.on_turn(is_caught_up := self._turn(skip_lost))
                        if is_caught_up and once and self._commit():
                            break
                    except KafkaUnavailable as problem:
                        self._wait(problem)
        finally:
            self._reader.close()  # which commits, by way of `_leave`

    def _turn(self, skip_lost: bool) -> bool:
        """Returns whether all that the topics held is delivered."""
        messages = self._reader.read()
        if self._reader.pending is not None:
            self._start(skip_lost)
        else:
            self._convert(messages)
        merge = self._merge
        self._deliver()
        while merge.needs_stretch and not self._stop.is_set() and self._commit():
            for place, end in self._admin.ends_of(list(merge.lanes)).items():
                merge.lanes[place].end = end
            merge.next_stretch()
            self._deliver()
        self._reader.pause(merge.ahead(self._reader.paused))
        if time.monotonic() >= self._next_commit:
            self._commit()
        for keying in self._keyings.values():
            if keying.problem and time.monotonic() >= self._next_report:
                count = self.counts["rejected"]
                log.warning("%s rejected so far. The newest: %s", f"{count:,}", keying.problem)
                keying.problem, self._next_report = None, time.monotonic() + _REPORT_SECONDS
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _REPORT_SECONDS
            if (campaigns := self._ask_campaigns()) != self._campaigns:
                self._campaigns = campaigns
                self._make_keyings()
        return bool(merge.lanes) and merge.is_drained

    def _start(self, skip_lost: bool) -> None:
        topics = self._reader.pending
        self._merge.lanes = self._reader.start(skip_lost)
        if topics:
            log.info("reading %s into %s", ", ".join(topics), self._admin.input)
        else:
            log.info("standing by: another process of the group %s is reading", self._reader.group)

    def _convert(self, messages: list[Message]) -> None:
        lanes, latest = self._merge.lanes, now() + HOUR
        # A fetch brings a long run of records from each partition.
        errors, start = list(map(Message.error, messages)), 0
        topics_of, partitions_of = map(Message.topic, messages), map(Message.partition, messages)
        kinds = zip(topics_of, partitions_of, map(id, errors), strict=True)  # errors do not compare
        for (topic, partition, _), alike in groupby(kinds):
            lane, error = lanes.get((topic, partition)), errors[start]  # type: ignore[arg-type]
            run = messages[start : (start := start + len(list(alike)))]
            last = run[-1].offset() or 0
            if error is None:
                if lane is not None:
                    lane.add(self._keyings[topic or ""].keyed(run, latest), last + 1)
            elif error.code() == KafkaError._PARTITION_EOF:
                if lane is not None:  # past any transaction markers, which are never delivered
                    lane.position = max(lane.position, last)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                topics = {topic for topic, _ in lanes}
                self._leave()
                self._reader.restart(topics)  # which finds the loss, and says so
                break
            else:
                self._reader.check(error)

    def _deliver(self) -> None:
        if records := self._merge.take():
            topic, self._undelivered = self._admin.input, True
            self._sender.put_all([(topic, key, value) for key, value in records])
            self._sender.flush()
            self._undelivered = False

    def _commit(self) -> bool:
        self._next_commit = time.monotonic() + _COMMIT_SECONDS
        return not self._undelivered and self._reader.commit(self._merge.lanes)

    def _leave(self) -> None:
        self._commit()
        self._reset()

    def _reset(self) -> None:
        self._merge = Merge(max(self._settings.lateness // 4, 60 * SECOND))
        self._undelivered = False
        self._make_keyings()

    def _make_keyings(self) -> None:
        self._keyings = {
            topic: Keying(own, self.counts, self._campaigns, self._avro_reader(topic))
            for topic, own in self._sources.items()
        }

    def _on_slow_delivery(self, waited: float) -> None:
        if waited >= _SLOW_DELIVERY_SECONDS:
            self._wait(self._admin.clients.unavailable())

    def _wait(self, problem: Exception) -> None:
        self.monitor.on_outage()
        self._backoff.wait(problem)

    def _avro_reader(self, topic: str) -> Callable[[bytes], bytes] | None:
        if (url := self._settings.schema_registry) is None:
            return None
        try:
            from touchline.streamer.ingest.avro import AvroReader
        except ImportError as error:
            fix = "install Touchline with its extra `avro`"
            raise UsageError(f"schema_registry needs the package {error.name}; {fix}") from None
        return AvroReader(url.get_secret_value(), topic, self._wait).as_json
