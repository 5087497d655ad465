"""Totals that look like any other row, as those labelled in an unknown language do."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

_Total = tuple[int, list[int]]  # a row's place, and those of its parts
_MOST_ROUNDING = 0.005  # of a total
_MANY_PARTS = 4


def is_sum(total: float, parts: float, count: int, unit: float = 0.01) -> bool:
    """Each figure may have been rounded to `unit`."""
    rounding = min(unit * (count + 1) / 2, max(total * _MOST_ROUNDING, 0.01))
    return count > 0 and total > 0 and abs(total - parts) <= rounding + 1e-9


def unmarked_totals(
    amounts: pl.Series, days: pl.Series, labels: pl.DataFrame
) -> tuple[list[int], bool]:
    """The rows whose sums account for the whole table, and whether chance is ruled out."""
    costs, places, doubtful = amounts.fill_null(0).to_list(), range(len(amounts)), list[int]()
    periods = days.to_list()
    ends = [None] * len(costs) if days.has_nulls() else periods
    for order in (places, places[::-1]) if labels.width and len(costs) > 2 else ():
        for totals in _tilings(costs, ends, order):
            verdict = _are_totals(totals, costs, periods, labels)
            if verdict:
                return [at for at, _ in totals], True
            if verdict is None:
                doubtful = [at for at, _ in totals]
    return doubtful, False


def _tilings(
    costs: Sequence[float], days: Sequence[object], order: range
) -> Iterator[list[_Total]]:
    """The ways to read the rows as groups that each end in their sum."""
    if is_sum(costs[order[-1]], sum(costs) - costs[order[-1]], len(costs) - 1):
        yield [(order[-1], list(order[:-1]))]
    for fewest in (2, 1):
        totals: list[_Total] = []
        parts, running, starts = list[int](), [0.0], [0]
        for at in order:
            # Straight after a total, another may sum several groups.
            has_new_parts = len(parts) > starts[-1]
            if has_new_parts and days[at] != days[parts[-1]]:
                break  # a day has ended without its total
            for start in starts[-1:] if has_new_parts else starts[:1] + starts[-50:-1]:
                count = len(parts) - start
                if count >= fewest and is_sum(costs[at], running[-1] - running[start], count):
                    totals.append((at, parts[start:]))
                    starts += [len(parts)] * has_new_parts
                    break
            else:
                parts.append(at)
                running.append(running[-1] + costs[at])
        if len(totals) > 1 and totals[-1][0] == order[-1]:
            yield totals


def _are_totals(
    totals: list[_Total], costs: Sequence[float], days: Sequence[object], labels: pl.DataFrame
) -> bool | None:
    """None where it may well be chance."""
    if any(days[at] and days[part] != days[at] for at, parts in totals for part in parts):
        return False
    places = [at for at, _ in totals]
    parts = sorted({part for _, each in totals for part in each})
    is_labelled, has_gap, second_sums = False, False, list[bool]()
    for cells in labels:
        own, theirs = cells.gather(places), cells.gather(parts)
        is_other, numbers = cells.name.startswith("#"), list(map(_digits, cells))
        if cells.name == "campaign_id" and any(numbers[at] for at in places):
            return False
        if not is_other or any(numbers[at] is None for at in parts):
            is_labelled |= not set(own) & set(theirs)
            has_gap |= is_other and own.is_null().all() and not theirs.has_nulls()
        elif any(len({numbers[part] for part in each}) > 1 for _, each in totals):
            sums = all(numbers[at] == sum(numbers[p] or 0 for p in each) for at, each in totals)
            if sums or own.fill_null("").str.contains(r"^\d+$").all():  # a ratio would not sum
                second_sums.append(sums)
    # Sums of equal figures, such as flat budgets, prove nothing.
    varied = [sizes for _, each in totals if len(sizes := {costs[p] for p in each} - {0}) > 1]
    if not is_labelled or second_sums or not varied:
        return is_labelled and any(second_sums)
    has_cents = any(cost % 1 for sizes in varied for cost in sizes)
    return has_gap or has_cents or len(varied) > 1 or len(varied[0]) >= _MANY_PARTS or None


def _digits(cell: str | None) -> int | None:
    """A figure without its marks, which sums as well as the figure does."""
    is_figure = cell and re.fullmatch(r"\d[\d\s.,]{0,30}", cell)
    return int(re.sub(r"\D", "", cell)) if cell and is_figure else None
