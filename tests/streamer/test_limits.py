"""The caps that keep one user, or one outage, from taking a worker down."""

import time
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from scripts.server import HOST, free_port
from tests.histories import event, identify
from tests.streamer.driver import Driver
from touchline.streamer.engine import admission, links, orders
from touchline.streamer.events.feed import ATTRIBUTIONS
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.monitoring import monitor
from touchline.streamer.monitoring.server import serving
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import OUTBOX, OutboxEntry
from touchline.streamer.stores.base import NO_TOKEN, Commit, Write
from touchline.streamer.stores.memory import MemoryStore
from touchline.streamer.worker import outbox


def test_a_worker_that_is_stuck_is_unhealthy_until_it_stirs(monkeypatch):
    monkeypatch.setattr(monitor, "STUCK_SECONDS", 0.5)
    with serving(address := f"{HOST}:{free_port()}", watched := monitor.Monitor()):
        time.sleep(0.6)
        with pytest.raises(HTTPError, match="503") as refusal:
            urlopen(f"http://{address}/healthz")
        assert b"stuck" in refusal.value.read()
        monkeypatch.setattr(monitor, "STUCK_SECONDS", 0.55)
        watched.on_outage()
        assert watched.why_not_healthy() is None


def test_the_outbox_waits_for_kafka_once_too_much_is_undelivered(kafka, namespace, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_UNDELIVERED", 5)
    admin, store = Admin(Settings(kafka=kafka, namespace=namespace, partitions=1)), MemoryStore()
    admin.create_missing_topics()
    store.commit(Commit(0, NO_TOKEN, b"one", Write({OUTBOX: {"a": b"", "b": b""}})))
    box = outbox.Outbox(store, Sender(admin.clients, lambda _: None), admin)
    box.publish(OutboxEntry(0, "a", [(ATTRIBUTIONS, "key", b"{}")] * 3))
    assert (box.undelivered, len(store.snapshot(0, [OUTBOX]).tables[OUTBOX])) == (3, 2)
    box.publish(OutboxEntry(0, "b", [(ATTRIBUTIONS, "key", b"{}")] * 3))
    assert (box.undelivered, store.snapshot(0, [OUTBOX]).tables[OUTBOX]) == (0, {})
    assert list(admin.ends_of([(admin.topics[ATTRIBUTIONS], 0)]).values()) == [6]


def test_refunds_past_a_users_cap_are_rejected(monkeypatch):
    monkeypatch.setattr(admission, "MAX_USER_REFUNDS", 3)
    refunds = (event(f"r{n}", 2, type="refund", conversion_id="o", value=1) for n in range(5))
    summary = Driver().send(event("o", 1, value=10), *refunds).summary()
    assert (summary["value"], summary["rejects"]) == (7, {"limit": 2})


def test_a_device_past_the_cap_is_erased_when_it_is_next_used(monkeypatch):
    monkeypatch.setattr(links, "_MOST_DEVICES", 2)
    driver = Driver().send(*(identify(n, f"device{n}", "ana") for n in range(3))).deliver()
    driver.send(event("x", 5, user="ana", type="erase")).settle(trusting=True)
    driver.send(*(event(f"e{n}", 4, "tv", f"device{n}") for n in range(3))).deliver()
    assert driver.summary()["rejects"] == {"erased": 3}


def test_users_past_the_cap_of_a_shared_device_are_not_counted(monkeypatch):
    monkeypatch.setattr(links, "_MOST_CLAIMS", 2)
    logins = [identify(5 - n, "kiosk", f"user{n}") for n in range(4)]
    driver = Driver().send(*logins, event("o", 9, user="kiosk")).deliver()
    assert driver.summary()["events"]["accepted"] == 3
    assert [record["user_id"] for record in driver.standing()] == ["user3"]  # still the earliest


def test_an_order_with_more_copies_than_the_cap_still_counts_once(monkeypatch):
    monkeypatch.setattr(orders, "_MOST_CLAIMS", 2)
    driver = Driver(3)
    for n in (3, 5, 4, 6, 1, 7):
        driver.send(event("o", n / 100, user=f"user{n}", order_id="7", value=10)).deliver()
    assert driver.summary()["value"] == 10
    assert [record["user_id"] for record in driver.standing()] == ["user1"]
