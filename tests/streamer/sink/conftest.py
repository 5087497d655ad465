import json
import threading

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from scripts.postgres_server import temporary_postgres
from tests.reference import Tombstone
from tests.streamer.sink.tables import query
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.settings import Settings
from touchline.streamer.sink.runner import Sink


@pytest.fixture(scope="session")
def postgres():
    with temporary_postgres(fsync="off") as server:
        yield server


class Feed:
    """A namespace's attributions topic, and sinks that run in this process."""

    def __init__(self, **given):
        self.given, self.topic = given, f"{given['namespace']}.attributions"
        self.client = AdminClient({"bootstrap.servers": given["kafka"], "log_level": 0})
        self.client.create_topics([NewTopic(self.topic, 2)])[self.topic].result()
        self._sender = Sender(Admin(Settings(**given)).clients, lambda _: None)

    def publish(self, records):
        for record in records:
            if isinstance(record, Tombstone):
                self._sender.put(self.topic, str(record), None)
            else:
                self._sender.put(self.topic, json.loads(record)["journey_id"], record)
        self._sender.flush()
        return self

    def trim(self):
        ends = [TopicPartition(self.topic, number, -1) for number in range(2)]
        for deletion in self.client.delete_records(ends).values():
            deletion.result()

    def sink(self, skip_lost=False):
        return Sink(Settings(**self.given), threading.Event(), skip_lost).run(once=True)

    def query(self, statement="SELECT * FROM credits"):
        return query(self.given["postgres"], self.given["namespace"], statement)


@pytest.fixture
def feed(kafka, redis_url, postgres, namespace):
    servers = {"kafka": kafka, "redis": redis_url, "postgres": postgres.url}
    return Feed(**servers, namespace=namespace, metrics="off")
