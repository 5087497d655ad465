"""Traffic that keeps coming while a test breaks things."""

import random
import threading
import time
from contextlib import contextmanager

from confluent_kafka import Producer

from scripts.server import wait_until
from tests.histories import arriving, encode, history
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import connection_options
from touchline.streamer.namespace.status import live_summary
from touchline.streamer.stores.base import StoreUnavailable
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore

QUICK_FAILOVER = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 200}


def rough_history(seed, users=1500):
    """Out of order, and a tenth of it sent twice."""
    events = history(seed, users)
    return arriving(events + random.Random(seed).sample(events, len(events) // 10), seed)


@contextmanager
def flowing(live, events, seconds=20, partitioner="murmur2_random"):
    """Trickles `events` in over `seconds`; what is left at the end of the block goes at once."""
    Admin(live.settings).create_missing_topics()
    options = {"partitioner": partitioner, "enable.idempotence": True, "log_level": 0}
    producer, hurry = Producer(connection_options(live.settings) | options), threading.Event()

    def trickle():
        for index, event in enumerate(events):
            producer.produce(f"{live.namespace}.events", encode(event), event["user_id"])
            if index % 20 == 0:
                hurry.wait(20 * seconds / len(events))

    thread = threading.Thread(target=trickle)
    thread.start()
    try:
        yield
    finally:
        hurry.set()
        thread.join()
    assert producer.flush(60) == 0


def accepted(live):
    store = RedisStore(RedisConnection(live.given["redis"]), live.namespace)
    return live_summary(store)["events"]["accepted"]


def wait_for_progress(live):
    """Fails unless workers commit more events, and so unless traffic was still flowing."""
    counts = []

    def has_risen():
        time.sleep(0.1)
        try:
            counts.append(accepted(live))
        except StoreUnavailable:
            return False
        return counts[-1] > min(counts)

    wait_until(has_risen, "workers to commit more events", 60)
