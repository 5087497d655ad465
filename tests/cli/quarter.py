"""A shop's quarter as its tools export it, with the true totals counted as it is made."""

import csv
import gzip
import json
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

DAYS = [date(2026, 1, 1) + timedelta(n) for n in range(90)]
# A campaign's platform, id, type and channel.
CAMPAIGNS = {
    "Kettles brand": ("google", 11, "Search", "Brand Search"),
    "Kettles generic": ("google", 12, "Search", "Paid Search"),
    "Kettles max": ("google", 13, "Performance Max", "Cross-network"),
    "Spring": ("meta", 21, "", "Paid Social"),
    "Total Tea": ("meta", 22, "", "Paid Social"),
    "Steam": ("tiktok", 31, "", "Paid Social"),
}
LANDINGS = {
    "google": "?gclid=x&gad_source=1&gad_campaignid={id}",
    "meta": "?utm_source=facebook&utm_medium=paid_social&utm_id={id}&fbclid=y",
    "tiktok": "?utm_source=tiktok&utm_medium=cpc&utm_campaign={name}",
}
UNPAID = {"Email": "?utm_source=letter&utm_medium=email&utm_campaign=Spring", "Direct": ""}
SETTINGS = """
[[channel_rules]]
channel = "Brand Search"
medium = "cpc"
campaign = "*brand"

[sources.site]
files = "ga4/*.json.gz"
format = "ga4"

[sources.orders]
files = "orders.csv"
timezone = "America/New_York"
columns = { order_id = "Name", user_id = "Email", timestamp = "Created at", value = "Total" }
constants = { type = "conversion" }
drop = { "Financial Status" = "voided" }

[sources.refunds]
files = "orders.csv"
timezone = "America/New_York"
columns = { order_id = "Name", timestamp = "Created at", value = "Refunded Amount" }
constants = { type = "refund" }

[sources.ads]
files = "ads/*.csv"
format = "spend"
"""


@dataclass
class Truth:
    """In cents. `value` is by the channel of each order's last visit, after refunds."""

    orders: int = 0
    booked: int = 0
    untracked: int = 0
    value: Counter = field(default_factory=Counter)
    spend: Counter = field(default_factory=Counter)


def write_quarter(folder: Path, seed, visitors=900):
    rng, truth, hits, orders = random.Random(seed), Truth(), [], []
    for number in range(visitors):
        day = DAYS[0 if number == 0 else -1 if number == 1 else rng.randrange(len(DAYS))]
        time = datetime(day.year, day.month, day.day, rng.randrange(20), tzinfo=UTC)
        device, is_tracked = f"{number}.1", number < 2 or rng.random() < 0.9
        for session in range(rng.randint(1, 3)):
            time += timedelta(hours=1)
            channel, query = _arrival(rng)
            views = [("session_start", query, None), ("page_view", query, None)]
            views += [("page_view", "", "https://kettle.example/"), ("scroll", "", None)]
            for at, (name, *page) in enumerate(views if is_tracked else ()):
                hits.append(_hit(name, device, session, time + timedelta(seconds=at), *page))
        if rng.random() < 0.25:
            time += timedelta(minutes=9)
            _order(rng, truth, orders, number, time, channel if is_tracked else "(unattributed)")
            if is_tracked:  # without shipping, and a moment before the shop's own record
                sale = {"transaction_id": str(number + 1000), "purchase_revenue": 19.0}
                hit = _hit("purchase", device, session, time - timedelta(seconds=2), "", None)
                hits.append(hit | {"ecommerce": sale})
    orders.append(
        ["#9", "test@example.org", "voided", "5.00", "2026-02-01 10:00:00", "Lid", "0.00"]
    )
    orders.append(["#9", "test@example.org", "", "", "2026-02-01 10:00:00", "Mug", ""])

    (folder / "ga4").mkdir()
    for month in ("202601", "202602", "202603"):
        lines = (json.dumps(hit) for hit in hits if hit["event_date"].startswith(month))
        (folder / f"ga4/{month}.json.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    (folder / "ga4/again.json.gz").write_bytes((folder / "ga4/202603.json.gz").read_bytes())
    header = "Name,Email,Financial Status,Total,Created at,Lineitem name,Refunded Amount"
    _write(folder / "orders.csv", [header.split(","), *orders])
    _write_spend(folder / "ads", rng, truth)
    (folder / "touchline.toml").write_text(SETTINGS)
    return truth


def _arrival(rng):
    name = rng.choice([*CAMPAIGNS, *UNPAID])
    if name in UNPAID:
        return name, UNPAID[name]
    platform, id_, _, channel = CAMPAIGNS[name]
    return channel, LANDINGS[platform].format(id=id_, name=name)


def _hit(name, device, session, time, query, referrer):
    given = {"page_location": f"https://kettle.example/{query}", "page_referrer": referrer}
    parameters = [{"key": k, "value": {"string_value": v}} for k, v in given.items() if v]
    parameters.append({"key": "ga_session_id", "value": {"int_value": str(session + 1)}})
    return {
        "event_date": f"{time:%Y%m%d}",
        "event_timestamp": str(int(time.timestamp()) * 10**6),
        "event_name": name,
        "user_pseudo_id": device,
        "event_params": parameters,
    }


def _order(rng, truth, rows, number, time, channel):
    cents = rng.randrange(2_000, 150_000)
    back = rng.choice((0, 0, 0, cents, cents // 3))
    email = rng.choice(("", f"buyer{number}@example.org"))
    local = f"{time.astimezone(ZoneInfo('America/New_York')):%Y-%m-%d %H:%M:%S}"
    name = f"#{number + 1000}"
    rows.append([name, email, "paid", _money(cents), local, "Kettle", _money(back)])
    rows += [[name, email, "", "", local, "Lid", ""]] * rng.randrange(3)
    truth.orders += 1
    truth.booked += cents
    truth.untracked += channel == "(unattributed)"
    truth.value[channel] += cents - back


def _write_spend(folder, rng, truth):
    before = [DAYS[0] - timedelta(n) for n in range(5, 0, -1)]
    costs = {
        (day, name): rng.randrange(500, 200_000) for day in before + DAYS for name in CAMPAIGNS
    }
    for (day, name), cents in costs.items():
        truth.spend[CAMPAIGNS[name][3]] += cents * (day in DAYS)

    def of(platform, days):
        own = [(d, n) for d in days for n in CAMPAIGNS if CAMPAIGNS[n][0] == platform]
        return [(*key, costs[key]) for key in own], sum(map(costs.get, own))

    folder.mkdir()
    rows, total = of("google", before + DAYS)
    _write(
        folder / "google.csv",
        [["Campaign report"], ["December 27, 2025 - March 31, 2026"]]
        + [["Day", "Campaign", "Campaign ID", "Campaign type", "Currency code", "Cost"]]
        + [[day, name, *CAMPAIGNS[name][1:3], "USD", _money(cents)] for day, name, cents in rows]
        + [[f"Total: {what}", " --", " --", " --", "USD", _money(total)] for what in ("A", "B")],
    )
    header = ["Reporting starts", "Reporting ends", "Campaign name", "Campaign ID"]
    for name, days in (("meta-1", DAYS[:60]), ("meta-2", DAYS[50:])):
        rows, total = of("meta", days)
        _write(
            folder / f"{name}.csv",
            [[*header, "Amount spent (USD)"], [days[0], days[-1], "", "", _money(total)]]
            + [[day, day, name, CAMPAIGNS[name][1], _money(cents)] for day, name, cents in rows],
        )
    rows, total = of("tiktok", DAYS)
    _write(
        folder / "tiktok.csv",
        [["Campaign name", "By Day", "Cost", "Clicks (destination)", "Currency"]]
        + [[name, day, _money(cents), 7, "USD"] for day, name, cents in rows]
        + [[f"Total of {len(rows)} results", "-", _money(total), 7 * len(rows), "USD"]],
    )


def _money(cents):
    return f"{cents / 100:,.2f}"


def _write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
