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
    return count > 0 and abs(total - parts) <= rounding + 1e-9


def unmarked_totals(amounts: pl.Series, days: pl.Series, labels: pl.DataFrame) -> list[int]:
    """Their places, if such totals account for the whole table and cannot be chance."""
    costs, places = amounts.fill_null(0).to_list(), range(len(amounts))
    for order in (places, places[::-1]) if labels.width and len(costs) > 2 else ():
        for totals in _tilings(costs, order):
            if _are_totals(totals, costs, days.to_list(), labels):
                return [at for at, _ in totals]
    return []


def _tilings(costs: Sequence[float], order: range) -> Iterator[list[_Total]]:
    """The ways to read the rows as groups that each end in their sum."""
    if is_sum(costs[order[-1]], sum(costs) - costs[order[-1]], len(costs) - 1):
        yield [(order[-1], list(order[:-1]))]
    for fewest in (2, 1):
        totals: list[_Total] = []
        parts, running, starts = list[int](), [0.0], [0]
        for at in order:
            # Straight after a total, another may sum several groups.
            has_new_parts = len(parts) > starts[-1]
            for start in starts[-1:] if has_new_parts else starts[:1] + starts[-50:-1]:
                count = len(parts) - start
                if count >= fewest and is_sum(costs[at], running[-1] - running[start], count):
                    totals.append((at, parts[start:]))
                    starts += [len(parts)] * has_new_parts
                    break
            else:
                parts.append(at)
                running.append(running[-1] + costs[at])
        if len(totals) > 1 and starts[-1] == len(parts):
            yield totals


def _are_totals(
    totals: list[_Total], costs: Sequence[float], days: Sequence[object], labels: pl.DataFrame
) -> bool:
    if any(days[at] and days[part] != days[at] for at, parts in totals for part in parts):
        return False
    places = [at for at, _ in totals]
    parts = sorted({part for _, each in totals for part in each})
    # Sums of equal figures, such as flat budgets, prove nothing.
    varied = [each for _, each in totals if len({costs[part] for part in each} - {0}) > 1]
    is_labelled = has_gap = has_second_sum = False
    for cells in labels:
        own, theirs = cells.gather(places), cells.gather(parts)
        numbers = list(map(_digits, cells))
        if cells.name.startswith("#") and all(numbers[at] is not None for at in parts):
            has_second_sum |= all(
                numbers[at] and numbers[at] == sum(numbers[part] or 0 for part in each)
                for at, each in totals
            ) and any(len({numbers[part] for part in each}) > 1 for _, each in totals)
        else:
            is_labelled |= not set(own) & set(theirs)
            has_gap |= cells.name.startswith("#") and own.is_null().all() and not theirs.has_nulls()
    has_cents = any(costs[part] % 1 for each in varied for part in each)
    is_long = len(varied) > 1 or any(
        len({costs[p] for p in each}) >= _MANY_PARTS for each in varied
    )
    is_proven = has_cents or is_long or has_second_sum or (has_gap and bool(varied))
    return is_labelled and is_proven


def _digits(cell: str | None) -> int | None:
    """A figure without its marks, which sums as well as the figure does."""
    is_figure = cell and re.fullmatch(r"\d[\d\s.,]{0,30}", cell)
    return int(re.sub(r"\D", "", cell)) if cell and is_figure else None
