"""Any view of a history, from the plain recomputation of its journeys. Imports nothing of ours."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.reference import RULES, Reference, rule_shares, value_of


def day_of(event):
    return datetime.fromtimestamp(event["timestamp"], UTC).date()


def recomputed(events, by=(), name="purchase", first="0", last="9", on_touch_day=False):
    """By a row's labels, its model and the figure's name. `by` is in the order of nesting."""
    reference = Reference([each for each in events if each.get("conversion_name", name) == name])
    figures, buyers = Counter(), set()

    def add(touch, day, model, customer=None, **amounts):
        labels = {
            "campaign": touch.get("campaign") or "(none)",
            "day": str(day),
            "week": str(day - timedelta(day.weekday())),
            "month": f"{day:%Y-%m}",
            "customer": customer,
        }
        row = touch.get("channel", "(unattributed)"), *(labels[each] for each in by)
        if first <= str(day) <= last and None not in row:
            figures.update({(*row, model, name): amount for name, amount in amounts.items()})

    for journey in (each for each in reference.journeys if each.conversion):
        order, customer = journey.conversion, "returning" if journey.user in buyers else "new"
        buyers.add(journey.user)
        shares = rule_shares(journey) if journey.touches else dict.fromkeys(RULES, (1,))
        for model, own in shares.items():
            for touch, share in zip(journey.touches or [order], own, strict=True):
                day, value = day_of(touch if on_touch_day else order), share * value_of(order)
                add(touch, day, model, customer, conversions=share, value=value)
    for model in RULES:
        for event in reference.events:
            add(event, day_of(event), model, spend=event.get("cost", 0))
        for touch in (each for journey in reference.journeys for each in journey.events):
            add(touch, day_of(touch), model, touches=1)
    return figures


def rows_of(channels, by):
    rows = {(name,): row for name, row in channels.items()}
    for split in by:
        rows = {
            (*path, label): part
            for path, row in rows.items()
            for label, part in row.get(f"{split}s", {}).items()
        }
    return rows


def check_view(summary, events, by=(), **view):
    """Every level of the summary, with each return a ratio of that row's own sums."""
    for depth in range(len(by) + 1):
        found, wanted = Counter(), recomputed(events, by[:depth], **view)
        for path, row in rows_of(summary["channels"], by[:depth]).items():
            for model in RULES:
                credit = row["models"][model]
                found[*path, model, "spend"] = row["spend"] or 0
                found[*path, model, "touches"] = row["touches"] or 0
                found.update({(*path, model, n): credit[n] for n in ("conversions", "value")})
                if row["spend"] and row["touches"]:
                    assert credit["roas"] == credit["value"] / row["spend"]
        assert +wanted
        assert not [key for key in {*found, *wanted} if abs(found[key] - wanted[key]) > 1e-6]
