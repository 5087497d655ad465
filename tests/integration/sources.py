"""Someone else's topic, and what `ingest` should make of it."""

import json

from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import NewTopic

from tests.integration.live import COMMAND, touchline
from tests.streamer.formats.test_replay import outcome


def source_topic(live, partitions, name="source"):
    admin, topic = KafkaAdminClient(**live.client_options), f"{live.namespace}-{name}"
    admin.create_topics([NewTopic(topic, partitions, 1)])
    admin.close()
    return topic


def round_robin(live, topic, records, partitions):
    producer = KafkaProducer(**live.client_options, linger_ms=20)
    sent = [producer.send(topic, each, partition=n % partitions) for n, each in enumerate(records)]
    producer.flush()
    producer.close()
    assert all(future.succeeded() for future in sent)


def start_ingest(live, *arguments, **settings):
    return live.start(*COMMAND, "ingest", *arguments, **settings)


def true_outcome(truth, directory):
    path = directory / "truth.jsonl"
    path.write_text("\n".join(map(json.dumps, truth)))
    return outcome(json.loads(touchline("replay", path, "--json").stdout))
