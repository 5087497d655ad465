from collections import Counter
from datetime import UTC, datetime

import polars as pl
import pytest

from tests.histories import history
from tests.reference import RULES, Reference, rule_shares, value_of
from tests.streamer.driver import Driver
from tests.streamer.engine.test_names import NAMES, with_names
from tests.streamer.engine.test_promise import run_roughly
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.totals.daily import daily_table

KEYS = ["day", "channel", "campaign", "model", "conversion_name"]


def cell(event):
    day = datetime.fromtimestamp(event["timestamp"], UTC).date()
    return day, event.get("channel", "(unattributed)"), event.get("campaign") or "(none)"


def recomputed(events):
    """Each figure of the daily table, by its keys and its column."""
    figures = Counter()
    for name in NAMES:
        reference = Reference([e for e in events if e.get("conversion_name", name) == name])
        buyers = set()
        for journey in (each for each in reference.journeys if each.conversion):
            prefixes = ("",) if journey.user in buyers else ("", "new_")
            buyers.add(journey.user)
            order = journey.conversion
            shares = rule_shares(journey) if journey.touches else dict.fromkeys(RULES, (1,))
            for model, own in shares.items():
                for touch, share in zip(journey.touches or [order], own, strict=True):
                    for suffix, dated in (("", order), ("_on_touch_day", touch)):
                        keys = cell(dated)[0], *cell(touch)[1:], model, name
                        for prefix in prefixes:
                            figures[*keys, f"{prefix}conversions{suffix}"] += share
                            figures[*keys, f"{prefix}value{suffix}"] += share * value_of(order)
        for model in RULES if name == "purchase" else ():
            for event in reference.events:
                figures[*cell(event), model, name, "spend"] += event.get("cost", 0)
            for touch in (each for journey in reference.journeys for each in journey.events):
                figures[*cell(touch), model, name, "touches"] += 1
    return figures


def check_daily(table, events):
    assert table.select(KEYS).is_unique().all()
    cells = table.unpivot(index=KEYS, value_name="figure")
    found, wanted = Counter({row[:-1]: row[-1] for row in cells.rows()}), recomputed(events)
    assert max(abs(found[key] - wanted[key]) for key in {*found, *wanted}) < 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_equals_a_recomputation(seed):
    events = with_names(history(seed), seed)
    driver = run_roughly(events, seed)
    check_daily(daily_table(read_totals(driver.store, driver.count), "purchase"), events)


def test_no_totals_give_the_columns_and_no_row():
    table = daily_table(read_totals(Driver().store, 1), "purchase")
    assert (table.height, table.columns[:5], table.schema["day"]) == (0, KEYS, pl.Date)
