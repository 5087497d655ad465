"""The rows of a report that only sum up others.

A total lacks something that its parts have, such as a day or a campaign, or is labelled as a total.
One of these signs needs the sum to prove it. With neither, the sum must be too much for chance.
"""

import logging
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from touchline.models.errors import some
from touchline.offline.spend.cells import OTHER
from touchline.offline.spend.unmarked_totals import is_sum, unmarked_totals
from touchline.offline.tables.columns import LINE
from touchline.offline.tables.total_words import LIKE_TOTAL, TOTAL

log = logging.getLogger(__name__)

AMOUNT, WHEN = "#amount", "#when"  # the cost as a number; the row's days, if it names any
_NAMES = ("channel", "campaign", "campaign_id", "ad_group", "ad")
_GROUPS = ("platform", "account", "account_id", "campaign_type")
_AT, _IS_LABELLED, _SAYS_TOTAL, _LACKS = "#at", "#labelled", "#says total", "#lacks"

# By the cells that they share: some rows' places, and the running sum of their amounts.
_Groups = dict[tuple[object, ...], tuple[list[int], list[float]]]


def without_totals(rows: pl.DataFrame, names_all_rows: bool, place: str) -> pl.DataFrame:
    """`rows` has AMOUNT and WHEN. A platform's own report names every row that is no total."""
    rows = _without_plain_totals(rows, names_all_rows)
    rows = _without(rows, _proven(rows))
    found, is_proven = unmarked_totals(rows[AMOUNT], rows[WHEN], _labels(rows))
    if found:
        lines = some(map(str, rows[LINE].gather(sorted(found))))
        outcome = "left out as a total" if is_proven else "counted; delete it if it is a total"
        log.warning("%s %s: the cost is the sum of other rows, and is %s", place, lines, outcome)
    if is_proven:
        rows = _without(rows, found)
        rows = _without(rows, _proven(rows))  # whose sums those had spoiled
    return rows


def _without(rows: pl.DataFrame, places: Sequence[int]) -> pl.DataFrame:
    return rows.filter(~pl.int_range(pl.len()).is_in(list(places)))


def _labels(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(n for n in rows.columns if n in _NAMES + _GROUPS or n.startswith(OTHER))


def _says(pattern: str, rows: pl.DataFrame) -> pl.Expr:
    texts = (pl.col(name) for name, kind in rows.schema.items() if kind == pl.String)
    return pl.any_horizontal(text.str.contains(pattern) for text in texts).fill_null(False)


def _keys(rows: pl.DataFrame) -> list[str]:
    return [name for name in (WHEN, *_NAMES) if name in rows and rows[name].is_not_null().any()]


def _without_plain_totals(rows: pl.DataFrame, names_all_rows: bool) -> pl.DataFrame:
    """These need no sum. An account's total also covers campaigns that the report leaves out."""
    keys = _keys(rows)
    names = [pl.col(name) for name in keys if name != WHEN]
    is_dated = pl.col(WHEN).is_not_null()
    is_unnamed = pl.all_horizontal(
        bool(names), *(name.str.contains(TOTAL).fill_null(True) for name in names)
    )
    lacks = pl.any_horizontal(False, *(pl.col(name).is_null() for name in keys))
    is_labelled = _says(TOTAL, rows)
    is_total = _says(LIKE_TOTAL, rows) & lacks & is_unnamed
    if WHEN in keys:
        is_total |= ~is_dated & (_says(LIKE_TOTAL, rows) | (pl.col(AMOUNT) == 0))
    else:  # at the foot, even with nothing else to show it
        at_foot = (is_labelled & (is_unnamed | (not names))).cast(pl.UInt8).cum_min(reverse=True)
        is_total |= (at_foot == 1) & (pl.len() > 1)
    if names_all_rows and names:
        is_total |= pl.all_horizontal(name.is_null() for name in names)
    parts = rows.filter(~is_total.fill_null(False))
    return parts if parts.height else rows


def _proven(rows: pl.DataFrame) -> list[int]:
    """The rows that have one sign of a total, and are the sum of rows that they could stand for."""
    keys = _keys(rows)
    lacks = pl.any_horizontal(False, *(pl.col(name).is_null() for name in keys))
    groups = keys + [name for name in _GROUPS if name in rows]
    labels = (pl.col(n) for n in _labels(rows).columns)
    # A word that is in every row, as `Total` may be for the type of budget, marks none.
    said = (
        (marks := label.str.contains(LIKE_TOTAL).fill_null(False)) & ~marks.all()
        for label in labels
    )
    rows = rows.with_row_index(_AT).with_columns(
        pl.any_horizontal(False, *said).alias(_IS_LABELLED),
        lacks.alias(_LACKS),
        _says(TOTAL, rows).alias(_SAYS_TOTAL),
    )
    is_marked = pl.col(_IS_LABELLED) | pl.col(_LACKS)
    marked, parts = rows.filter(is_marked & (pl.col(AMOUNT) > 0)), rows.filter(~is_marked)
    if not marked.height:
        return []
    sums = _Sums(parts, rows[AMOUNT])
    known = {name: set(parts[name].drop_nulls()) for name in groups}
    shapes: dict[tuple[object, ...], list[tuple[int, int]]] = defaultdict(list)
    for row in marked.iter_rows(named=True):
        is_undated = WHEN in keys and row[WHEN] is None
        is_sure = is_undated or (row[_IS_LABELLED] and (row[_LACKS] or row[_SAYS_TOTAL]))
        # What it names, its parts must name too, unless that is only its label.
        shared = {
            name: row[name]
            for name in groups
            if row[name] in known[name]
            or (row[name] and name in keys and not (is_undated or re.search(LIKE_TOTAL, row[name])))
        }
        if count := sums.parts_of(row[_AT], row[AMOUNT], shared, is_sure):
            shapes[is_sure, *shared].append((row[_AT], count))
    found: list[int] = []
    for (is_sure, *_), sums_found in shapes.items():
        counts = [count for _, count in sums_found]
        # Two equal rows are common, and so is some sum among many rows.
        is_usual = max(counts) > 1 and 2 * sum(count > 0 for count in counts) > len(counts)
        if is_sure or is_usual:
            found += [at for at, count in sums_found if count > 0]
    return found


class _Sums:
    def __init__(self, parts: pl.DataFrame, amounts: pl.Series) -> None:
        self._parts = parts
        self._unit = 1.0 if (amounts % 1 == 0).all() else 0.01
        self._groups: dict[tuple[str, ...], _Groups] = {}

    def parts_of(self, at: int, amount: float, shared: dict[str, object], is_sure: bool) -> int:
        """How many rows it sums: all that share these cells, or a run of them beside it.

        0 if no row shares them, and -1 if those that do have another sum.
        """
        if not (group := self._grouped(tuple(shared)).get(tuple(shared.values()))):
            return 0
        places, running = group
        here, unit = bisect_left(places, at), self._unit if is_sure else 0.01
        runs = [(0, len(places))]
        for sign in (-1, 1):
            end = bisect_left(running, running[here] + sign * amount)
            runs += [(min(here, e), max(here, e)) for e in (end - 1, end) if 0 <= e < len(running)]
        counts = [b - a for a, b in runs if is_sum(amount, running[b] - running[a], b - a, unit)]
        return max(counts, default=-1)

    def _grouped(self, names: tuple[str, ...]) -> _Groups:
        if names not in self._groups:
            members = defaultdict(list)
            for at, amount, *cells in self._parts.select(_AT, AMOUNT, *names).iter_rows():
                members[tuple(cells)].append((at, amount))
            self._groups[names] = {
                cells: ([at for at, _ in rows], [0, *accumulate(amount for _, amount in rows)])
                for cells, rows in members.items()
            }
        return self._groups[names]
