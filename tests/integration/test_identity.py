"""Links across partitions, and erasure, on real servers."""

from pathlib import Path

import pytest
from redis import Redis

from tests.histories import START, encode, event, identify, purchases
from tests.integration.live import Live
from tests.reference import DAY, Tombstone, standing
from touchline.offline.testing import replay_recording
from touchline.streamer.events.erased import user_tombstone
from touchline.streamer.events.user_ids import key_of

pytestmark = [pytest.mark.real_kafka, pytest.mark.slow]
USER, DEVICES = "ana@example.com", [f"cookie-number-{number}" for number in range(4)]


def all_of_redis(live):
    redis = Redis.from_url(live.given["redis"])
    readers = {
        b"hash": redis.hgetall,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"string": redis.get,
    }
    keys = redis.keys(f"{live.namespace}:*")
    return repr([(key, readers.get(redis.type(key), repr)(key)) for key in keys])


def test_devices_join_their_user_and_erasure_leaves_no_id_in_redis(live):
    live.ready_worker()
    live.produce([event(f"t{day}", day, "tv", device) for day, device in enumerate(DEVICES)])
    live.produce([event("o", 5, user=USER, value=9), event("after", 6, "email", USER)])
    login = {"type": "identify", "user_id": USER, "timestamp": START + 6 * DAY}
    live.produce([login | {"anonymous_id": device} for device in DEVICES])
    summary = live.settled()
    (record,) = standing(live.read("attributions"))
    assert (record["user_id"], len(record["touches"])) == (USER, 4)
    assert USER in all_of_redis(live)
    live.run("record", "--out", "topic.rec")
    assert replay_recording("topic.rec").summary["channels"] == summary["channels"]

    live.produce([{"type": "erase", "user_id": USER, "timestamp": START + 7 * DAY}])
    assert live.settled()["channels"] == summary["channels"]
    assert [id_ for id_ in (USER, *DEVICES) if id_ in all_of_redis(live)] == []
    assert standing(live.read("attributions")) == []


def test_erasure_reaches_forgotten_journeys_and_rejects_and_holds_through_a_rebuild(live, tmp_path):
    live.ready_worker()
    own = [
        event("t", 0, "tv", DEVICES[0]),
        event("o", 20, user=USER, value=9),
        event("x", 21, "tv", USER, cost=-1),
    ]
    live.produce([*own, identify(1, DEVICES[0], USER), *purchases(200, 80)])
    live.wait_until_forgetting()
    again = event("p", 80.5, user=USER, value=1)
    live.produce([again, {"type": "erase", "user_id": USER, "timestamp": START + 80 * DAY}])
    summary = live.settled()

    def of_user(site):
        records = standing(site.read("attributions")) + standing(site.read("timeouts"))
        return [
            each["conversion"]["event_id"]
            for each in records
            if each["user_id"] in (USER, *DEVICES)
        ]

    assert of_user(live) == ["p"]
    assert isinstance(live.read("rejects")[-1], Tombstone)
    assert user_tombstone(key_of(USER), (START + 80 * DAY) * 10**6) in live.read("attributions")
    live.run("record", "--out", "topic.rec")
    replayed = replay_recording("topic.rec")
    assert (len(replayed.timeouts), replayed.rejects) == (len(standing(live.read("timeouts"))), [])
    live.run("replay", "topic.rec", "--out", "out")
    assert USER not in Path("out/timeouts.jsonl").read_text()

    with Live(live.given["kafka"], live.given["redis"], f"{live.namespace}-2", tmp_path) as rebuilt:
        rebuilt.run("send", "topic.rec")
        rebuilt.worker()
        assert rebuilt.settled()["channels"] == summary["channels"]
        published = [
            each for name in ("attributions", "timeouts", "rejects") for each in rebuilt.read(name)
        ]
        named = [each for each in published if USER in str(each) or DEVICES[0] in str(each)]
        assert [each for each in named if b'"event_id":"p"' not in each] == []
        assert of_user(rebuilt) == ["p"]
        rebuilt.produce(own[:2])
        assert rebuilt.settled()["rejects"]["erased"] == 2


def test_files_that_are_sent_one_by_one_give_what_they_give_together(live):
    order = {"type": "conversion", "order_id": "7"}
    refund = {"type": "refund", "user_id": "server", "conversion_id": "s", "value": 40}
    days = {
        "1.jsonl": [
            event("c", 0, "search", "browser"),
            event("x", 0, user="shared", value=5),
            identify(2, "shared", "bob"),
        ],
        "2.jsonl": [
            event("s", 1, user="server", value=100) | order,
            event("b", 1.001, user="browser", value=0) | order,
            identify(1, "shared", "amy"),
        ],
        "3.jsonl": [event("r", 3) | refund],
    }
    live.ready_worker()
    for name, events in days.items():
        Path(name).write_bytes(b"\n".join(map(encode, events)))
        live.run("send", name)
    live.run("send", *days)
    assert live.settled()["value"] == 65
    won = {each["user_id"]: each for each in standing(live.read("attributions"))}
    assert won.keys() == {"amy", "browser"}
    assert [touch["channel"] for touch in won["browser"]["touches"]] == ["search"]
