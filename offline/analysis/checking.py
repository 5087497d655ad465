"""The state of the data: what each source gave, and how well orders, visits and spend meet."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from touchline.offline.analysis.coverage import Coverage
from touchline.offline.analysis.problems import find_problems
from touchline.offline.history.contents import Contents
from touchline.offline.spend.spent import Spent
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.times import day_name
from touchline.streamer.totals.columns import Columns

Check = dict[str, Any]


def check_data(totals: Columns, sources: Sequence[Contents], spent: Spent | None) -> Check:
    """The findings come worst first."""
    coverage = Coverage.of(totals)
    return {
        "sources": [*map(_of_events, sources), *(_of_spend(spent) if spent else ())],
        "orders_without_touch": coverage.orders_without_touch.figures(),
        "spend_without_visits": coverage.spend_without_visits.figures(MILLIONTHS),
        "paid_visits_without_spend": coverage.paid_visits_without_spend.figures(),
        "findings": [each._asdict() for each in find_problems(coverage, sources)],
    }


def _of_events(source: Contents) -> Check:
    days = sorted(source.days)
    return _row(source.name, len(source.files), source.read, source.skipped.most_common()) | {
        "rejected": source.rejected,
        "from": day_name(days[0]) if days else None,
        "to": day_name(days[-1]) if days else None,
        "touches": source.touches,
        "orders": source.orders.height,
        "value": _money(source.orders["amount"]),
        "spend": source.spend / MILLIONTHS,
    }


def _of_spend(spent: Spent) -> Iterable[Check]:
    places: dict[str, list[int]] = {}
    for at, file in enumerate(spent.files):
        places.setdefault(file.source or str(file.path), []).append(at)
    for name, own in places.items():
        files, rows = [spent.files[at] for at in own], spent.rows.filter(pl.col("file").is_in(own))
        skipped = [("(total)", sum(f.totals for f in files))]
        skipped.append(("(not kept)", sum(f.dropped for f in files)))
        first, last = rows["day"].min(), rows["day"].max()
        yield _row(name, len(files), sum(f.rows for f in files), skipped) | {
            "from": first and str(first),
            "to": last and str(last),
            "spend": _money(rows["cost"]),
            "replaced": sum(f.replaced for f in files) / MILLIONTHS,
        }


def _row(name: str, files: int, read: int, skipped: Iterable[tuple[str, int]]) -> Check:
    row = {"name": name, "files": files, "read": read, "skipped": {k: n for k, n in skipped if n}}
    row |= {"rejected": 0, "from": None, "to": None, "touches": 0, "orders": 0}
    return row | {"value": 0.0, "spend": 0.0, "replaced": 0.0}


def _money(millionths: pl.Series) -> float:
    return int(millionths.cast(pl.Int128).sum()) / MILLIONTHS
