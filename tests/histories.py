"""Seeded histories that are hard on the journey rules. Timestamps are whole seconds."""

import json
import random
from itertools import pairwise
from pathlib import Path

from tests.reference import DAY

START = 1_767_225_600  # 2026-01-01
HOUR = 3600
CHANNELS = ("search", "social", "Direct", "email", "tv")
CASES = Path(__file__).parent / "cases"
_GAPS = (0, 0, 1, 60, HOUR, HOUR, 5 * HOUR, DAY, 2 * DAY, 14 * DAY - 1, 14 * DAY, 14 * DAY + 1)


def event(id_, day, channel=None, user="u", **more):
    """An impression on a day after START; with no channel, a conversion."""
    kind = {"type": "impression", "channel": channel} if channel else {"type": "conversion"}
    return {"event_id": id_, "user_id": user, "timestamp": START + round(day * DAY)} | kind | more


def history(seed, users=25):
    """Ties, gaps of exactly the timeout, repeat buyers, and clicks that name anything."""
    rng, events = random.Random(seed), []
    for user in range(users):
        time, ids = START + rng.randrange(40) * DAY // 2, rng.sample(range(200), rng.randint(1, 14))
        for id_ in ids:
            time += rng.choice(_GAPS) if rng.random() < 0.97 else 40 * DAY
            kind = rng.choices(("impression", "click", "conversion"), (6, 3, 2))[0]
            fields = {"event_id": f"e{id_}", "user_id": f"ü{user}", "timestamp": time, "type": kind}
            if kind == "conversion":
                fields["value"] = rng.randrange(0, 20_000, 5) / 100
            else:
                fields |= {"channel": rng.choice(CHANNELS), "cost": rng.randrange(500) / 1000}
                fields["campaign"] = rng.choice(("spring", "sale", None))
            if kind == "click" and rng.random() < 0.7:
                fields["impression_id"] = f"e{rng.choice(ids)}"
            events.append(fields)
    return events


def with_resends(events, seed):
    """Exact copies, and copies stamped later that say something else."""
    rng, copies = random.Random(seed), []
    for original in rng.sample(events, len(events) // 5):
        other = rng.choice(events)
        same = {name: original[name] for name in ("event_id", "user_id")}
        later = {"timestamp": original["timestamp"] + rng.choice((1, HOUR, 2 * DAY))}
        copies.append(original if rng.random() < 0.5 else other | same | later)
    return events + copies


def with_priorities(events, seed):
    """Later copies of clicks and conversions that say something else, some with a priority."""
    rng, copies = random.Random(seed), []
    for order in (each for each in events if each["type"] == "conversion"):
        for delay in rng.sample((2, 58), rng.randrange(3)):
            other = {"value": rng.choice((0, 33, 44)), "priority": rng.randrange(3)}
            copies.append(order | other | {"timestamp": order["timestamp"] + delay})
    for click in (each for each in events if each["type"] == "click"):
        for delay in rng.sample((1, 59, HOUR + 1, 7 * HOUR, DAY + 2), rng.randrange(4)):
            other = {"channel": rng.choice(CHANNELS), "priority": rng.randrange(4)}
            copies.append(click | other | {"timestamp": click["timestamp"] + delay})
    return events + copies


def arriving(events, seed, lateness=3 * DAY):
    """In a random order in which none is more than `lateness` behind one before it."""
    rng = random.Random(seed)
    delays = (0, 0, lateness, lateness // 2, HOUR)
    return sorted(events, key=lambda e: (e["timestamp"] + rng.choice(delays), rng.random()))


def end_of(events):
    return max(each["timestamp"] for each in events)


def encode(fields):
    return fields if isinstance(fields, bytes | None) else json.dumps(fields).encode()


def write_events(path, events):
    Path(path).write_bytes(b"".join(encode(each) + b"\n" for each in events))
    return path


def assert_contains(found, expected, tolerance=1e-7):
    """Every figure of `expected` is in `found`, which may have more."""
    if isinstance(expected, dict):
        for name, part in expected.items():
            assert name in found, name
            assert_contains(found[name], part, tolerance)
    elif isinstance(expected, float):
        assert abs(found - expected) <= tolerance * max(1, abs(expected)), (found, expected)
    else:
        assert found == expected


def with_logins_and_refunds(events, seed, login_delay=0):
    """Some events under anonymous ids, one of which a second user claims too; and refunds."""
    rng, users, more = random.Random(seed), sorted({e["user_id"] for e in events}), []
    events = [
        e | {name: e["user_id"] + e[name] for name in ("event_id", "impression_id") if name in e}
        for e in events
    ]
    for order in [e for e in events if e["type"] == "conversion"]:
        for number in range(rng.choice((0, 0, 1, 2))):
            later = order["timestamp"] + rng.choice(
                (-HOUR, 0, DAY, 35 * DAY, -400 * DAY, -400 * DAY - 1)
            )
            refund = {"type": "refund", "conversion_id": order["event_id"], "timestamp": later}
            refund |= {"event_id": f"r{number}{order['event_id']}", "user_id": order["user_id"]}
            more.append(refund | rng.choice(({}, {"value": 0}, {"value": 60.5})))
    events, more = events + more, []
    for user in users:
        for device in range(rng.randrange(3)):
            if anonymous := [e for e in events if e["user_id"] == user and rng.random() < 0.4]:
                time = min(e["timestamp"] for e in anonymous) + login_delay - DAY
                link = {"type": "identify", "anonymous_id": f"{user}/{device}", "user_id": user}
                more += [link | {"timestamp": time}, link | {"timestamp": time + HOUR}]
                if rng.random() < 0.3:
                    rival = {
                        "user_id": rng.choice(users),
                        "timestamp": time + rng.choice((-9, 0, 9)),
                    }
                    more.append(link | rival)
                for each in anonymous:
                    if each["type"] == "conversion" and rng.random() < 0.5:
                        more.append(dict(each))  # the server reports the order too
                    each["user_id"] = link["anonymous_id"]
    return events + more


def with_shared_orders(events, seed):
    """Order ids; copies from servers, strangers and old receipts; and refunds by order id."""
    rng, users, more = random.Random(seed), sorted({e["user_id"] for e in events}), []
    events = [dict(each) for each in events]
    orders = {e["event_id"] for e in events if e["type"] == "conversion" and rng.random() < 0.8}
    for order in (e for e in events if e.get("event_id") in orders):
        order["order_id"] = id_ = f"#{order['event_id']}"
        for number in range(rng.choice((0, 1, 1, 2))):
            user = rng.choice((order["user_id"], f"server{id_}", rng.choice(users)))
            time = order["timestamp"] + rng.choice((-5, 0, 5, DAY, DAY + 1, 63 * DAY))
            copy = order | {"user_id": user, "timestamp": time, "value": rng.choice((0, 100))}
            more.append(copy | rng.choice(({}, {"event_id": f"copy{number}{id_}"})))
        if rng.random() < 0.3:
            order["value"] = 0
        if rng.random() < 0.3:
            refund = {"type": "refund", "order_id": id_, "event_id": f"back{id_}", "value": 7}
            refund["timestamp"] = order["timestamp"] + rng.choice((-HOUR, 35 * DAY))
            more.append(refund | rng.choice(({}, {"user_id": rng.choice(users)})))
    return events + more


def with_aliases(events, seed):
    """Links between the ids that are there already: chains, rival claims and rings."""
    rng, ids = random.Random(seed), sorted({e["user_id"] for e in events if "user_id" in e})
    first = min(each["timestamp"] for each in events)
    chain = rng.sample(ids, min(len(ids), rng.choice((0, 3, 3, 5, 11))))
    pairs = [*pairwise(chain), *(rng.sample(ids, 2) for _ in range(rng.randrange(4)))]
    if chain and rng.random() < 0.3:
        pairs.append((chain[-1], rng.choice(chain[:-1])))
    login = {"type": "identify"}
    return events + [
        login | {"anonymous_id": id_, "user_id": user, "timestamp": first + rng.randrange(9 * DAY)}
        for id_, user in pairs
    ]


def tangled_history(seed, users=10):
    """All of the above."""
    events = with_logins_and_refunds(history(seed, users), seed)
    return with_aliases(with_shared_orders(events, seed), seed)


def identify(day, anonymous_id, user):
    at = START + round(day * DAY)
    return {"type": "identify", "timestamp": at, "anonymous_id": anonymous_id, "user_id": user}


def purchases(count, days, first=0, logs_in=False):
    """Each buyer clicks, and orders soon after. As many others only look."""
    events = []
    for n in range(count):
        day, buyer = first + n * days / count, f"u{first}-{n}"
        events += [event(f"c{n}", day, "search", f"anon-{buyer}" if logs_in else buyer, cost=1)]
        events += [identify(day + 0.01, f"anon-{buyer}", buyer)] * logs_in
        events += [event(f"o{n}", day + 0.02, user=buyer, value=100)]
        events += [event("v", day, "tv", f"not-{buyer}")]
    return sorted(events, key=lambda each: each["timestamp"])
