"""Spend from several accounts and exports, and the days that it is counted on."""

import random
from datetime import date

import pytest

from tests.histories import START, encode, event
from tests.reference import DAY
from tests.streamer.driver import Driver
from touchline.streamer.state.daily_spend import DAILY_SPEND
from touchline.streamer.stores.base import Write


def spend(channel, cost, day=0, **more):
    return {
        "type": "spend",
        "timestamp": START + day * DAY,
        "channel": channel,
        "cost": cost,
    } | more


def export(number, *rows, **payer):
    return [
        spend(channel, cost, day, campaign=name, exported_at=number, platform="google", **payer)
        for day, channel, name, cost in rows
    ]


def spent(driver, **view):
    channels = driver.deliver().summary(**view)["channels"]
    return {name: each["spend"] for name, each in channels.items() if each["spend"]}


def test_accounts_add_up_and_each_replaces_its_own():
    driver = Driver(3).send(spend("ads", 1, platform="Meta"), spend("ads", 2, platform="tiktok"))
    driver.send(*(spend("ads", 10 * n, platform="google", account=n) for n in (1, 2)))
    assert spent(driver.send(spend("ads", 4, platform="meta"))) == {"ads": 36}


@pytest.mark.parametrize("seed", range(15))
def test_the_newest_export_of_a_day_stands_however_the_records_arrive(seed):
    rng, records, truth = random.Random(seed), [], {}
    for number in range(1, 7):
        account, first = rng.choice("xy"), rng.randrange(4)
        for day in range(first, first + 3):
            rows = [(day, rng.choice("abc"), n, rng.randrange(4)) for n in rng.sample("pqrs", 2)]
            records += export(number, *rows, account=account)
            truth[account, day] = rows
    driver, records = Driver(3), records + rng.sample(records, 10)
    rng.shuffle(records)
    for record in records:
        driver.send_to(rng.randrange(3), [encode(record)])
        if rng.random() < 0.2:
            driver.deliver(twice=True).restart()
    rows = [row for each in truth.values() for row in each]
    sums = {name: sum(row[3] for row in rows if row[1] == name) for name in "abc"}
    assert spent(driver) == {name: cost for name, cost in sums.items() if cost}


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([(0, "a", "p", 6), (0, "a", "renamed", 8)], {"a": 14}),
        ([(0, "b", "p", 5), (0, "b", "q", 8)], {"b": 13}),
        ([(0, "a", "r", 1)], {"a": 13}),
        ([(0, "b", "p", 1)], {"a": 12, "b": 1}),
    ],
)
def test_with_no_account_a_shared_campaign_shows_the_same_one(later, expected):
    driver = Driver(3).send(*export(1, (0, "a", "p", 5), (0, "a", "q", 7)))
    assert spent(driver.send(*export(2, *later))) == expected


def test_an_export_replaces_what_was_sent_with_no_account():
    driver = Driver().send(spend("a", 5, campaign="p"), spend("a", 1, campaign="fee"))
    fence = driver.partitions[0].fence
    tables = driver.store.snapshot(0, (DAILY_SPEND,)).tables
    name = next(name for name in tables[DAILY_SPEND] if '"p"' in name)
    driver.store.commit(
        fence.commit_of(Write(sets={DAILY_SPEND: {name: b"5000000 7"}}))
    )  # format 1
    assert spent(driver.restart().send(*export(1, (0, "a", "p", 5), account="x"))) == {"a": 6}


def test_only_spend_reads_the_fields_of_an_export():
    driver = Driver().send(event("t", 0, "a") | {"account": {"id": 1}, "platform": ["ios"]})
    driver.send(spend("a", 1, account={"id": 1}), spend("a", 1, exported_at="2999-01-01"))
    assert driver.summary()["rejects"] == {"future": 1, "invalid": 1}
    assert driver.summary()["channels"]["a"]["touches"] == 1


def test_spend_outside_the_events_days_is_named_and_left_out():
    driver = Driver(2).send(*(spend("a", 10, day) for day in range(5)))
    assert spent(driver) == {"a": 50}  # with no events, nothing is outside them
    whole = driver.summary()["days"]
    driver.send(event("t", 1, "a"), event("o", 2, value=60))
    summary = driver.summary()
    assert summary["channels"]["a"]["models"]["last_touch"]["roas"] == 3
    assert summary["spend_left_out"] == {"a": 30}
    assert spent(driver, first_day=date.fromisoformat(whole["from"])) == {"a": 30}
