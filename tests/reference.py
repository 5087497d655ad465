"""The journey rules, recomputed plainly from a whole set of events. Imports nothing of ours.

Events are dicts whose timestamps are whole seconds.
"""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import pytest
from xxhash import xxh3_128_digest

DAY = 86_400
RULES = ("first_touch", "last_touch", "last_non_direct", "linear", "position", "time_decay")


@dataclass
class Journey:
    user: str
    events: list = field(default_factory=list)
    conversion: dict | None = None
    status: str = "open"
    touches: list = field(default_factory=list)
    truncated: bool = False
    credited: list = field(default_factory=list)  # its touches, or those that it shares


def is_touch(event):
    return event["type"] in ("impression", "click")


def key_of(user):
    return xxh3_128_digest(user.encode())


def distinct(events):
    """The earliest copy of each event, or a click's best before the next conversion.

    A conversion gets `valued`: the priority, time and value of the copy that gives its value.
    """
    earliest, copies = {}, defaultdict(list)

    def orders(user):
        own = (e for e in earliest.values() if e["type"] == "conversion" and e["user_id"] == user)
        return [each["timestamp"] for each in own]

    for event in sorted(events, key=lambda event: event["timestamp"]):
        name = (
            event.get("user_id") or event["order_id"],
            event["event_id"],
            event["type"] == "refund",
        )
        first = earliest.setdefault(name, dict(event))
        copies[name].append(event)
        if event["type"] == "conversion" and value_of(event):
            copy = -event.get("priority", 0), event["timestamp"], event["value"]
            first["valued"] = min(copy, first.get("valued", copy))
    for name, first in earliest.items():
        if first["type"] == "click" and len(copies[name]) > 1:
            end = min((t for t in orders(name[0]) if t >= first["timestamp"]), default=math.inf)
            timely = [e for e in copies[name] if e["timestamp"] <= end and e["type"] == "click"]
            earliest[name] = max(timely, key=lambda e: e.get("priority", 0))
    return sorted(
        earliest.values(), key=lambda e: (e["timestamp"], e["type"] == "conversion", e["event_id"])
    )


def linked(events):
    """Each id's events under the user at the end of its links, and the links themselves."""
    links = sorted(
        (e["timestamp"], e["user_id"], e["anonymous_id"]) for e in events if e["type"] == "identify"
    )
    users = {id_: user for _, user, id_ in reversed(links) if id_ != user}

    def person(id_):
        path = [id_]
        while path[-1] in users and len(path) <= 8:
            ring = path[path.index(path[-1]) : -1]
            if ring and path[-1] == min(ring, key=key_of):
                break
            path.append(users[path[-1]])
        return path[-1]

    others = [e for e in events if e["type"] != "identify"]
    return [e | {"user_id": person(e.get("user_id"))} for e in others], {each[1:] for each in links}


def one_for_each_order(events, timeout):
    """The touches, and the conversions that count, with their value less their refunds."""
    touches, orders, refunds = defaultdict(list), defaultdict(list), defaultdict(list)
    order_of = {}
    for event in events:
        if is_touch(event):
            touches[event["user_id"]].append(event["timestamp"])
        elif event["type"] == "conversion":
            name = event["user_id"], event["event_id"]
            order_of[name] = event.get("order_id") or name
            orders[order_of[name]].append(event)
    for refund in (event for event in events if event["type"] == "refund"):
        named = order_of.get((refund["user_id"], refund.get("conversion_id")))
        by_order = refund.get("order_id")
        for order in {by_order, named if not by_order or isinstance(named, tuple) else None}:
            refunds[order].append(refund)

    counted = []
    for order, copies in orders.items():
        firsts = {copy["user_id"]: copy for copy in reversed(copies)}.values()
        winner = min(
            (copy for copy in firsts if copy["timestamp"] <= copies[0]["timestamp"] + DAY),
            key=lambda c: (
                not any(0 <= c["timestamp"] - at <= timeout for at in touches[c["user_id"]]),
                c["timestamp"],
                key_of(c["user_id"]),
            ),
        )
        value = min((copy["valued"] for copy in copies if "valued" in copy), default=(0,))[-1]
        back = sum(
            refund.get("value", value)
            for refund in {each["event_id"]: each for each in reversed(refunds[order])}.values()
            if abs(refund["timestamp"] - winner["timestamp"]) <= 400 * DAY
        )
        counted.append(winner | {"value": round(max(value - back, 0), 6)})
    return sorted(
        [*filter(is_touch, events), *counted],
        key=lambda e: (e["timestamp"], e["type"] == "conversion", e["event_id"]),
    )


def journeys_of(events, timeout, max_touches, end, repeat_orders="unattributed"):
    journeys, current, lenders = [], {}, {}
    for event in events:
        user = event["user_id"]
        journey = current.get(user)
        if journey is None or event["timestamp"] - journey.events[-1]["timestamp"] > timeout:
            journey = current[user] = Journey(user)
            journeys.append(journey)
        if event["type"] == "conversion":
            journey.conversion, journey.status = event, "converted"
            del current[user]
        else:
            journey.events.append(event)
    for journey in journeys:
        if not journey.conversion and journey.events[-1]["timestamp"] + timeout < end:
            journey.status = "timed_out"
        if journey.events:
            lenders[journey.user] = journey, journey.events[-1]["timestamp"] + timeout
        shown = {e["event_id"] for e in journey.events if e["type"] == "impression"}
        joined = {e.get("impression_id") for e in journey.events if e["type"] == "click"} & shown
        journey.events = [
            e | {"clicked": e["type"] == "click" or e["event_id"] in joined}
            for e in journey.events
            if not (e["type"] == "click" and e.get("impression_id") in shown)
        ]
        journey.touches = journey.credited = journey.events[-max_touches:]
        if repeat_orders == "share" and journey.conversion and journey.user in lenders:
            lender, until = lenders[journey.user]
            if journey.conversion["timestamp"] <= until:
                journey.credited = lender.touches
        journey.truncated = len(journey.events) > max_touches
    return journeys


def rule_shares(journey):
    count = len(journey.credited)
    paid = [at for at, touch in enumerate(journey.credited) if touch["channel"].lower() != "direct"]
    ages = [journey.conversion["timestamp"] - touch["timestamp"] for touch in journey.credited]
    weights = {
        "first_touch": [at == 0 for at in range(count)],
        "last_touch": [at == count - 1 for at in range(count)],
        "last_non_direct": [at == (paid[-1] if paid else count - 1) for at in range(count)],
        "linear": [1] * count,
        "position": [0.4 if at in (0, count - 1) else 0.2 / (count - 2) for at in range(count)],
        "time_decay": [2 ** (-age / (7 * DAY)) for age in ages],
    }
    return {model: [each / sum(row) for each in row] for model, row in weights.items()}


def markov_shares(journeys, weight):
    """Remove each channel in turn and solve the chain again."""
    paths = [(j, [touch["channel"] for touch in j.touches]) for j in journeys if j.touches]
    states = ["(start)", *sorted({channel for _, path in paths for channel in path})]
    moves, wins, outflow = np.zeros((len(states),) * 2), np.zeros(len(states)), Counter()
    for journey, path in paths:
        walk = [0, *map(states.index, path)]
        outflow.update(walk)
        np.add.at(moves, (walk[:-1], walk[1:]), 1)
        wins[walk[-1]] += weight(journey.conversion) if journey.conversion else 0
    if not wins.any():
        return {}
    outflow = np.array([outflow[state] for state in range(len(states))])

    def reached(removed):
        step = moves / outflow[:, None]
        step[:, removed] = 0
        return np.linalg.solve(np.eye(len(states)) - step, wins / outflow)[0]

    effects = {states[at]: 1 - reached([at]) / reached([]) for at in range(1, len(states))}
    return {channel: effect / sum(effects.values()) for channel, effect in effects.items()}


class Reference:
    def __init__(self, events, timeout=14 * DAY, max_touches=1000, until=None, **rules):
        events, links = linked(events)
        events = distinct(events)
        self.events = one_for_each_order(events, timeout)
        self.accepted = len(self.events) + len(links) + sum(e["type"] == "refund" for e in events)
        end = until or self.events[-1]["timestamp"]
        self.journeys = journeys_of(self.events, timeout, max_touches, end, **rules)

    def check_summary(self, summary):
        conversions = [j for j in self.journeys if j.conversion]
        assert summary["events"]["accepted"] == self.accepted
        assert +Counter(summary["journeys"]) == Counter(j.status for j in self.journeys)
        assert summary["conversions"] == len(conversions)
        assert summary["value"] == round(sum(value_of(j.conversion) for j in conversions), 6)

        spend, channels = defaultdict(float), summary["channels"]
        for event in self.events:
            spend[event.get("channel")] += event.get("cost", 0)
        touches = Counter(event["channel"] for j in self.journeys for event in j.events)
        assert {
            name: each["touches"] for name, each in channels.items() if each["touches"]
        } == touches
        assert {name: each["spend"] for name, each in channels.items() if each["spend"]} == {
            name: round(cost, 6) for name, cost in spend.items() if cost
        }
        for measure, weight in (("conversions", lambda _: 1), ("value", value_of)):
            wanted = self._credits(conversions, weight)
            assert {channel for channel, _ in +wanted} <= channels.keys()
            for name, channel in channels.items():
                for model in (*RULES, "markov"):
                    found = channel["models"][model][measure]
                    assert found == pytest.approx(wanted[name, model], abs=1e-6), (name, model)

    def _credits(self, conversions, weight):
        credits = Counter()
        for journey in conversions:
            amount = weight(journey.conversion)
            if not journey.touches:
                credits["(unattributed)", "markov"] += amount
            if not journey.credited:
                credits.update({("(unattributed)", model): amount for model in RULES})
                continue
            for model, shares in rule_shares(journey).items():
                for touch, share in zip(journey.credited, shares, strict=True):
                    credits[touch["channel"], model] += amount * share
        touched = sum(weight(j.conversion) for j in conversions if j.touches)
        for channel, share in markov_shares(self.journeys, weight).items():
            credits[channel, "markov"] = touched * share
        return credits

    def check_attributions(self, records):
        found = {(r["user_id"], r["conversion"]["event_id"]): r for r in records}
        wanted = {(j.user, j.conversion["event_id"]): j for j in self.journeys if j.conversion}
        assert len(records) == len(found)
        assert found.keys() == wanted.keys()
        for key, journey in wanted.items():
            record = found[key]
            assert record["conversion"]["value"] == value_of(journey.conversion)
            assert record["truncated"] == journey.truncated
            assert [(t["event_id"], t["channel"], t["clicked"]) for t in record["touches"]] == [
                (t["event_id"], t["channel"], t["clicked"]) for t in journey.credited
            ]
            for model, shares in rule_shares(journey).items() if journey.credited else ():
                given = [touch["credit"][model] for touch in record["touches"]]
                assert np.allclose(given, shares, rtol=0, atol=1e-9)

    def check_timeouts(self, records):
        found = Counter((r["user_id"], *r["path"]) for r in records)
        wanted = Counter(
            (j.user, *(touch["channel"] for touch in j.touches))
            for j in self.journeys
            if j.status == "timed_out"
        )
        assert found == wanted


def value_of(conversion):
    return conversion.get("value", 0)


class Tombstone(str):
    """The id of a journey whose record has no value."""


def standing(records):
    """What a reader of the feed keeps: each journey's highest revision, unless retracted."""
    latest, erased = {}, {record for record in records if isinstance(record, Tombstone)}
    for record in (json.loads(each) for each in records if each not in erased):
        held = latest.get(record["journey_id"])
        if held is not None and held["revision"] == record["revision"]:
            assert held["status"] == record["status"], "one revision says two things"
        if held is None or record["revision"] > held["revision"]:
            latest[record["journey_id"]] = record
    return [r for id_, r in latest.items() if r["status"] != "retracted" and id_ not in erased]
