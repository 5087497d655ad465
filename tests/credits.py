"""Checks a table of credits, as rows of dicts, against the plain recomputation."""

from collections import Counter, defaultdict

import pytest

from tests.reference import RULES, rule_shares, value_of


def with_devices(events):
    """Most touches get one, and a feature that looks like a retraction."""
    kinds = [{"device": "ios"}, {"device": '=1+"ü",\nx', "status": "retracted"}, None]
    return [e | {"features": kinds[e["timestamp"] % 7 % 3]} for e in events]


def check_credits(rows, reference, learned=(), erased=()):
    found = defaultdict(list)
    for row in rows:
        found[row["user_id"], row["conversion_id"]].append(row)
    orders = [j for j in reference.journeys if j.conversion and j.user not in erased]
    assert orders and found.keys() == {(j.user, j.conversion["event_id"]) for j in orders}
    for journey in orders:
        order, own = journey.conversion, found[journey.user, journey.conversion["event_id"]]
        order_id = order.get("order_id", "").removeprefix("#") or None
        touches = sorted((r for r in own if r["event_id"]), key=lambda row: row["touch_number"])
        assert {
            (r["order_id"], r["order_time"].timestamp(), r["order_value"], r["truncated"])
            for r in own
        } == {(order_id, order["timestamp"], value_of(order), journey.truncated)}
        assert [
            (r["event_id"], r["timestamp"].timestamp(), r["channel"], r["campaign"], r["clicked"])
            for r in touches
        ] == [
            (t["event_id"], t["timestamp"], t["channel"], t.get("campaign"), t["clicked"])
            for t in journey.credited
        ]
        assert [row.get("feature_device") for row in touches] == [
            (touch.get("features") or {}).get("device") for touch in journey.credited
        ]
        for model, shares in rule_shares(journey).items() if touches else ():
            assert [row[f"credit_{model}"] for row in touches] == pytest.approx(shares, abs=1e-9)
        for model in (*RULES, *learned):
            assert sum(row[f"credit_{model}"] for row in own) == pytest.approx(1)
            assert sum(r[f"value_{model}"] for r in own) == pytest.approx(value_of(order), 0, 1e-8)


def check_against_summary(rows, summary, models):
    """Each channel gets what the totals give it, the rows for no channel included."""
    for model in models:
        for column, measure in (("credit", "conversions"), ("value", "value")):
            sums = Counter()
            for row in rows:
                sums[row["channel"]] += row[f"{column}_{model}"]
            wanted = {name: each["models"][model][measure] for name, each in summary.items()}
            assert {n: sums[n] for n in wanted | sums} == pytest.approx(wanted, 1e-6, 1e-6), model
