"""One namespace on real servers, used as a user would: through the command and the topics."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from scripts.server import wait_until
from tests.histories import encode
from tests.reference import Reference, Tombstone, standing
from touchline.models.errors import TouchlineError
from touchline.streamer.namespace.status import StatusReader
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import META
from touchline.streamer.state.position import Position
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.summary import View

COMMAND = [str(Path(sys.executable).with_name("touchline"))]


def touchline(*arguments, env=None, check=True):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert not check or result.returncode == 0, result.stderr
    return result


class Process:
    def __init__(self, command, env, log_file):
        self._log_file = log_file
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log_file.read_text()

    @property
    def running(self):
        return self.process.poll() is None

    def wait_for_log(self, text, seconds=60):
        wait_until(lambda: not self.running or text in self.log, f"{text!r} in a log", seconds)
        assert text in self.log, self.log
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def failure(self):
        """Wait for the process to give up, and return what it said."""
        assert self.process.wait(60) == 1, self.log
        assert "Traceback" not in self.log, self.log
        return self.log


class Live:
    def __init__(self, kafka, redis, namespace, directory, client_options=None, **settings):
        given = {"kafka": kafka, "redis": redis, "namespace": namespace, "partitions": 3}
        self.given = given | {"metrics": "off"} | settings
        self.namespace = namespace
        self.processes = []
        self._directory = directory
        self.client_options = {"bootstrap_servers": kafka} | (client_options or {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            print(process.log)

    @property
    def settings(self):
        return Settings(**self.given)

    def env(self, **settings):
        return {
            f"TOUCHLINE_{name.upper()}": json.dumps(v) if isinstance(v, dict) else str(v)
            for name, v in (self.given | settings).items()
        }

    def run(self, *arguments, check=True, **settings):
        return touchline(*arguments, env=self.env(**settings), check=check)

    def start(self, *command, **settings):
        log_file = self._directory / f"{self.namespace}-{len(self.processes)}.log"
        self.processes.append(Process(list(map(str, command)), self.env(**settings), log_file))
        return self.processes[-1]

    def worker(self, *arguments, **settings):
        return self.start(*COMMAND, "run", *arguments, **settings)

    def ready_worker(self, *arguments, **settings):
        return self.worker(*arguments, **settings).wait_for_log("assigned partitions")

    def produce(self, events, keyed=True, partition=None, **options):
        """With a client of our own, which knows nothing of Touchline."""
        producer = KafkaProducer(**self.client_options, max_request_size=2**24, **options)
        topic, sent = f"{self.namespace}.events", []
        for event in events:
            key = event.get("user_id", "").encode() if keyed and isinstance(event, dict) else None
            sent.append(producer.send(topic, encode(event), key, partition=partition))
        producer.flush()
        producer.close()
        assert all(future.succeeded() for future in sent)

    def is_settled(self):
        """The summary if nothing is left to do, and otherwise None."""
        try:
            summary = StatusReader(self.settings).read(View())[0]
        except TouchlineError:
            return None
        return summary if summary["lag"] == 0 else None

    def settled(self, seconds=60):
        summaries = [None]
        wait_until(
            lambda: summaries.append(self.is_settled()) or summaries[-1], "a lag of 0", seconds
        )
        return summaries[-1]

    def positions(self):
        store = RedisStore(RedisConnection(self.given["redis"]), self.namespace)
        states = (store.snapshot(number, (META,)) for number in range(self.given["partitions"]))
        return [Position.of(state.tables[META]) for state in states]

    def wait_until_forgetting(self):
        """Until all that has expired is gone."""
        self.settled()
        wait_until(
            lambda: all(at.next_expiry >= at.proven_time or at.is_held for at in self.positions()),
            "forgetting",
            60,
        )
        assert max(at.forgotten_touches for at in self.positions()) > 0
        self.settled()

    def read(self, suffix):
        """Every record's value in a topic."""
        consumer, topic = KafkaConsumer(**self.client_options), f"{self.namespace}.{suffix}"
        partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends, values = consumer.end_offsets(partitions), []
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            for records in consumer.poll(timeout_ms=200, max_records=50_000).values():
                values += (each.value or Tombstone(each.key.decode()) for each in records)
        consumer.close()
        return values

    def check(self, events):
        """Totals and the de-duplicated feed equal an independent recomputation."""
        summary, reference = self.settled(), Reference(events)
        assert summary["rejects"] == {}
        reference.check_summary(summary)
        reference.check_attributions(standing(self.read("attributions")))
        reference.check_timeouts(standing(self.read("timeouts")))
        return summary
