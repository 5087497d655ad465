from collections import Counter
from datetime import date
from itertools import product

import polars as pl
import pytest

from tests.histories import history
from tests.streamer.driver import Driver
from tests.streamer.engine.test_names import NAMES, with_names
from tests.streamer.engine.test_promise import run_roughly
from tests.views import recomputed
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.totals.daily import daily_table

KEYS = ["day", "channel", "campaign", "model", "conversion_name"]


def daily_figures(events, default):
    """Each figure of the daily table, by its keys and its column."""
    figures = Counter()
    for name, suffix, prefix in product(NAMES, ("", "_on_touch_day"), ("", "new_")):
        by = ("campaign", "day", "customer")[: 2 + bool(prefix)]
        own = recomputed(events, by, name, on_touch_day=bool(suffix))
        for (channel, campaign, day, *customer, model, measure), amount in own.items():
            keys = date.fromisoformat(day), channel, campaign, model, name
            if measure in ("spend", "touches"):
                figures[*keys, measure] = amount * (name == default)
            elif customer != ["returning"]:
                figures[*keys, prefix + measure + suffix] = amount
    return figures


def check_daily(table, events, default="purchase"):
    assert table.select(KEYS).is_unique().all()
    cells = table.unpivot(index=KEYS, value_name="figure")
    found, wanted = (
        Counter({row[:-1]: row[-1] for row in cells.rows()}),
        daily_figures(events, default),
    )
    assert max(abs(found[key] - wanted[key]) for key in {*found, *wanted}) < 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_equals_a_recomputation(seed):
    events = with_names(history(seed), seed)
    driver = run_roughly(events, seed)
    check_daily(daily_table(read_totals(driver.store, driver.count), "purchase"), events)


def test_no_totals_give_the_columns_and_no_row():
    table = daily_table(read_totals(Driver().store, 1), "purchase")
    assert (table.height, table.columns[:5], table.schema["day"]) == (0, KEYS, pl.Date)
