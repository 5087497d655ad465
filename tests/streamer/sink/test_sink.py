import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import polars as pl
import pytest

from tests.credits import check_against_summary, check_credits, with_devices
from tests.histories import DAY, arriving, end_of, history, with_logins_and_refunds
from tests.reference import RULES, Reference, Tombstone
from tests.streamer.driver import Driver
from tests.streamer.sink.tables import query
from touchline.cli.sink import sink
from touchline.models.errors import TouchlineError, UsageError
from touchline.streamer.events.condensing import condensed
from touchline.streamer.events.erased import user_tombstone
from touchline.streamer.events.user_ids import key_of
from touchline.streamer.sink.daily import refresh
from touchline.streamer.sink.database import Database
from touchline.streamer.sink.schema import open_schema

pytestmark = pytest.mark.real_kafka


def order(id_, *credits, revision=1, touch=(), **more):
    """As 0.1.0 published it. Each of `credits` makes a touch."""
    stamp = {"event_id": id_, "timestamp": "2026-03-01T09:30:00Z"}
    seen = stamp | {"channel": "tv", "campaign": None, "clicked": False, "cost": 0} | dict(touch)
    head = {"schema": 1, "journey_id": id_, "revision": revision, "status": "converted"}
    touches = [seen | {"credit": dict.fromkeys(RULES, 1 / len(credits)) | c} for c in credits]
    unscored = dict.fromkeys(("baseline", "conversion_probability", "model_version"))
    rest = {"user_id": "u", "conversion": stamp | {"value": 10}, "truncated": False}
    return json.dumps(head | unscored | rest | {"touches": touches} | more).encode()


def test_revisions_retractions_and_erasures_in_any_order_by_two_sinks(feed, monkeypatch):
    monkeypatch.setattr("touchline.streamer.sink.follower.BATCH_RECORDS", 60)
    events = with_devices(with_logins_and_refunds(history(5, 30), 5))
    driver, arrivals = Driver(2, features=["device", "status"]), arriving(events, 5)
    for start in range(0, len(events), 8):
        driver.send(*arrivals[start : start + 8]).deliver()
    before = list(driver.feed["attributions"])
    assert any(json.loads(record)["status"] == "retracted" for record in before)
    assert feed.publish(before).sink() == len(before)
    check_credits(feed.query(), reference := Reference(events))
    check_against_summary(feed.query(), driver.summary()["channels"], RULES)

    user = next(j.user for j in reference.journeys if j.conversion and "/" not in j.user)
    driver.send({"type": "erase", "user_id": user, "timestamp": end_of(events) + DAY}).settle()
    tombstones = [each for each in driver.feed["attributions"] if isinstance(each, Tombstone)]
    feed.publish(tombstones).sink()
    assert tombstones and user not in {row["user_id"] for row in feed.query()}
    feed.publish(random.Random(0).sample(before, len(before))).sink()
    check_credits(feed.query(), reference, erased=[user])

    feed.query(f'DROP SCHEMA "{feed.given["namespace"]}" CASCADE')
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: feed.sink(), "ab"))
    check_credits(feed.query(), reference, erased=[user])


def test_an_erasure_finds_orders_that_get_no_tombstone(feed):
    later = {"event_id": "c", "timestamp": "2026-03-01T09:30:00.000001Z", "value": 10}
    orders = [order("a", {}, {}), order("b", user_id="v"), order("c", conversion=later)]
    feed.publish(orders).sink()
    erasure = Tombstone(user_tombstone(key_of("u"), 1_772_357_400 * 10**6))  # the time of `a`
    feed.publish([erasure]).sink()
    feed.publish(orders).sink()
    assert sorted(row["journey_id"] for row in feed.query()) == ["b", "c"]
    assert feed.query("SELECT journey_id FROM sink_revisions WHERE user_key IS NULL") == [
        {"journey_id": "a"}
    ]


def test_a_new_model_leaves_earlier_orders_unscored(feed):
    def earlier(prefix):
        return [
            order(f"{prefix}1", {}, {}),
            order(f"{prefix}2"),
            order(f"{prefix}3", {}, shares_touches=True),
        ]

    feed.publish(earlier("a")).sink()
    feed.publish([order("b", {"darnn": 1, "incremental": 0.25})]).sink()
    feed.publish([order("c", {"darnn": 1, "incremental": 0.5, "mine": 0.5}), *earlier("d")]).sink()
    sums = """SELECT channel, count(*), sum(value_linear), sum(value_incremental) AS caused,
        sum(credit_mine) AS mine FROM credits GROUP BY 1"""
    assert {tuple(row.values()) for row in feed.query(sums)} == {
        ("tv", 8, 60, 7.5, 0.5),
        ("(baseline)", 2, 0, 12.5, 0.5),
        ("(unattributed)", 4, 20, 40, 4),
        ("(unscored)", 3, 0, 20, 3),
    }


def test_any_text_stays_text(feed):
    odd = "'); DROP TABLE credits; --\"%s %I $$\\N,\n\\.\n"
    names = [odd, "長" * 30 + "1", "長" * 30 + "2", "a\0", "A", "a"]
    features = {name: f"{number}{odd}" for number, name in enumerate(names)}
    feed.publish([order("a", {})]).sink()
    touch = {"channel": "a\0b", "campaign": "", "features": features}
    foreign = [b'{"journey_id":"x"}', order("a" * 9000), order("c", revision=10**30)]
    feed.publish([*foreign, order("b", {odd: 1}, touch=touch, user_id=odd)]).sink()
    [row] = feed.query("SELECT * FROM credits WHERE journey_id > 'a'")
    assert (row["user_id"], row["channel"], row["campaign"]) == (odd, "a\ufffdb", "")
    assert {row[name] for name in row if name.startswith("feature_")} == {*features.values()}
    assert row[f"value_{odd}"] == 10 and row["conversion_name"] == "purchase"


def test_a_condensed_record_keeps_its_sums(feed):
    feed.publish([condensed(order("a", {}, {}, {}, {}), 1000)]).sink()
    rows = feed.query("SELECT channel, condensed, value_linear FROM credits")
    assert rows == [{"channel": "tv", "condensed": True, "value_linear": 10}]


def test_gaps_in_the_feed(feed):
    feed.publish([order("a")]).trim()
    with pytest.raises(TouchlineError, match=r"deleted, unread.*--skip-lost"):
        feed.publish([order("b")]).sink()
    feed.sink(skip_lost=True)
    assert feed.sink() == 0

    # As if Kafka had lost a partition's end, and other records had taken those offsets.
    feed.query("DELETE FROM credits; DELETE FROM sink_revisions")
    feed.query("UPDATE sink_offsets SET last_timestamp = 1")
    feed.publish([order("b", revision=0)]).sink()
    assert feed.query("SELECT revision FROM sink_revisions") == [{"revision": 1}]

    with pytest.raises(TouchlineError, match="schema 2; upgrade"):
        feed.publish([order("c", schema=2, touches=None)]).sink()
    feed.query("UPDATE sink_feed SET topic_id = 'another'")
    with pytest.raises(TouchlineError, match="another topic"):
        feed.sink()


def test_only_changed_daily_rows_are_written(postgres, namespace):
    database = Database(postgres.url, namespace)

    def written(*rows):
        schema = {"day": pl.Date, "campaign": pl.String, "spend": pl.Float64}
        given = [(date(2026, 1, day), *rest) for day, *rest in rows]
        with database.transaction() as cursor:
            open_schema(cursor, namespace, "topic")
            refresh(cursor, pl.DataFrame(given, schema, orient="row"))
        found = query(postgres.url, namespace, "SELECT xmin::text, * FROM daily")
        assert len(found) == len(rows)
        return {(r["day"].day, r["campaign"], r["spend"]): r["xmin"] for r in found}

    first = written((1, None, 1), (1, "a", 2), (2, "a", 3), (3, "a", 4))
    second = written(*(rows := [(1, None, 1), (1, "a", 2.5), (3, "a", 4), (4, "", 5)]))
    assert second.keys() == set(rows)
    assert dict(first.items() & second.items()).keys() == {(1, None, 1), (3, "a", 4)}
    assert written() == {}


@pytest.mark.parametrize(
    "password", ["s3cret", "s3@cret", "s3/cret", "s3%cret", "s3 cret", "s3%00cret", "s3?cret"]
)
def test_errors_never_show_the_url(postgres, password):
    url = postgres.url.replace("only-for-tests", password)
    with pytest.raises(TouchlineError) as raised, Database(url, "public").transaction():
        pass
    assert "TOUCHLINE_POSTGRES" in str(raised.value) and "cret" not in str(raised.value)


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.setattr("touchline.cli.sink.stop_on_signals", lambda: None)
    flags = dict.fromkeys(("kafka", "redis", "namespace", "metrics"))
    with pytest.raises(UsageError, match="set TOUCHLINE_POSTGRES"):
        sink(**flags)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(TouchlineError, match="`postgres` extra"):
        sink(**flags)
