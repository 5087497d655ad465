"""The days that each row of a spend file covers."""

import logging
import re
from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo

import polars as pl

from touchline.models.errors import TouchlineError, some
from touchline.offline.spend.cells import OTHER, Cells
from touchline.offline.spend.periods import Period, date_of, named_period, period_from
from touchline.offline.spend.preamble import Preamble
from touchline.offline.tables.columns import LINE
from touchline.offline.tables.conventions import Unclear
from touchline.offline.tables.dates import Dates
from touchline.offline.tables.strict import refuse
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

FIRST, LAST = "#first", "#last"
_UNITS = ("day", "week", "week_ending", "month", "quarter", "year")  # the finest comes first
_ENDS = ("first_day", "last_day")
_RANGE = r"\s+(?:-|to|bis)\s+|\s*[–~]\s*"
_LIKE_DATE = r"^\d{1,4}[./-]\d\d?[./-]\d{2,4}\b|^\d{4}-\d\d(-\d\d|$)|^[\w.]{1,10}[ ,].*\b20\d\d$"
_NOT_OF_SPEND = r"(?i)start|end|stop|creat|edit|updat|modif|sync|load|extract|export|launch"
_ALSO_ENGLISH = ("tag", "data")  # a day in German, and a date in Italian
_LONGEST_SPAN = 3660
_DATE_FIX = "write a date, such as 2026-03-01"


class Days:
    """Reads one file's dates, which all have one order of day and month."""

    def __init__(self, cells: Cells, preamble: Preamble, settings: Settings) -> None:
        self._path, self._headers, layout = cells.path, cells.table.headers, cells.layout
        self._place, self._zone = f"{cells.path}, line", ZoneInfo(settings.timezone)
        if layout.fixes_order:
            settings = settings.model_copy(update={"date_order": settings.source.date_order})
        self._dates, self._written = Dates(settings, layout.date_order), preamble.dates
        self._is_download = bool(layout.platform)
        self._stated: dict[str, date] = {}
        self._column = ""  # that which dates the rows
        title = "\n".join(cells.table.title)
        stated = re.search(r"(?im)^report aggregation: (week|month|year)ly", title)
        self._day_unit = stated[1].lower() if stated else "day"

    @property
    def made(self) -> date | None:
        return self._stated.get("made")

    @property
    def range(self) -> Period | None:
        """That of the whole report, if its preamble gives one."""
        first, last = self._stated.get("first"), self._stated.get("last")
        return (first, last) if first and last else None

    def added_to(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds FIRST and LAST, which are null in a row that names no days of its own."""
        ends = [name for name in _ENDS if name in rows]
        if self._headers.get("day", "").casefold() in _ALSO_ENGLISH and not (
            rows["day"].str.contains(_LIKE_DATE).any()
        ):
            rows = rows.drop("day")
        unit = next((name for name in _UNITS if name in rows), "")
        column = unit or ("" if ends else self._unnamed_column(rows))
        unit = self._day_unit if unit in ("day", "") else unit
        if "year" in rows and column in ("week", "month", "quarter"):
            own = pl.col(column)
            whole = (
                pl.when(own.str.contains(r"\d{4}")).then(own).otherwise(own + " " + pl.col("year"))
            )
            rows = rows.with_columns(whole.alias(column))
        if column and unit == "day":
            ends = []  # those of the report that the day is in
        periods = self._periods(
            rows, dict.fromkeys(ends, "day") | ({column: unit} if column else {})
        )
        self._column = column or (ends[0] if ends else "")

        def end(name: str, side: int) -> pl.Expr:
            days = {text: period[side] for text, period in periods[name].items()}
            known = (
                pl.Series(list(days), dtype=pl.String),
                pl.Series(list(days.values()), dtype=pl.Date),
            )
            return pl.col(name).replace_strict(*known, default=None, return_dtype=pl.Date)

        first = last = pl.lit(None, pl.Date)
        if self._column:
            first, last = end(self._column, 0), end(self._column, 1)
        if column:  # a week or a month may run past the row's own range
            is_read = first.is_not_null()
            if "first_day" in ends:
                first = pl.when(is_read).then(pl.max_horizontal(first, end("first_day", 0)))
            if "last_day" in ends:
                last = pl.when(is_read).then(pl.min_horizontal(last, end("last_day", 1)))
        elif len(ends) == 2:
            last = end("last_day", 1)
        return rows.with_columns(first.alias(FIRST), last.alias(LAST))

    def checked(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Every row gets its days, within the report's range. Raises TouchlineError."""
        first, last = pl.col(FIRST), pl.col(LAST)
        if self._column:
            named = rows.rename({self._column: "day"} if self._column.startswith(OTHER) else {})
            name = "day" if self._column.startswith(OTHER) else self._column
            refuse(self._place, named, first.is_null(), name, _DATE_FIX)
            name = "last_day" if "last_day" in rows else name
            refuse(self._place, named, last.is_null(), name, _DATE_FIX)
            fix = f"a row covers 1 to {_LONGEST_SPAN:,} days, from its first"
            wrong = ~(last - first).dt.total_days().is_between(0, _LONGEST_SPAN - 1)
            refuse(self._place, named, wrong, name, fix)
        if self.range:
            start, stop = map(pl.lit, self.range)
            if not self._column and not 0 <= (self.range[1] - self.range[0]).days < _LONGEST_SPAN:
                line, text = self._written["last"]
                fix = f"a report covers 1 to {_LONGEST_SPAN:,} days, from its first"
                raise TouchlineError(f"{self._place} {line}: the range ends on {text!r}; {fix}")
            meets = ((first <= stop) & (last >= start)).fill_null(True)
            first, last = (
                pl.when(meets).then(pl.max_horizontal(first, start)).otherwise(first),
                pl.when(meets).then(pl.min_horizontal(last, stop)).otherwise(last),
            )
        # A range may end after the export was made, but nothing was spent then.
        today = pl.lit(datetime.now(self._zone).date())
        last = pl.when(last > today).then(pl.max_horizontal(first, today)).otherwise(last)
        return rows.with_columns(first.alias(FIRST), last.alias(LAST))

    def _unnamed_column(self, rows: pl.DataFrame) -> str:
        """The column that holds dates, under a header that is not known."""
        found = []
        for name in (name for name in rows.columns if name.startswith(OTHER)):
            cells = rows[name].drop_nulls()
            dated = cells.filter(cells.str.contains(_LIKE_DATE))
            is_attribute = "first" in self._written and re.search(
                _NOT_OF_SPEND, self._headers[name]
            )
            if len(dated) and 2 * len(dated) >= len(cells) and not is_attribute:
                with suppress(Unclear):
                    text = self._dates.iso(dated.head(1))[0]
                    if not (date_of(text, self._zone) or named_period(text, "day")):
                        continue
                found.append(name)
        headers = [self._headers[name] for name in found]
        if self._is_download and found and all(re.search(_NOT_OF_SPEND, h) for h in headers):
            log.warning("%s: %s are not taken as its spend's days", self._path, some(headers))
            return ""
        if len(found) > 1 or any(re.search(_NOT_OF_SPEND, header) for header in headers):
            raise TouchlineError(
                f"{self._path} has dates in {' and '.join(map(repr, headers))}, which may be the "
                "days of its spend; name those with --map spend.day=COLUMN, or with "
                "spend.first_day and spend.last_day, or else delete the column"
            )
        return found[0] if found else ""

    def _periods(self, rows: pl.DataFrame, units: dict[str, str]) -> dict[str, dict[str, Period]]:
        """The period of each text that is one, by column. Also reads the preamble's dates."""
        lines = {
            name: dict(rows.select(name, LINE).drop_nulls().unique(name, keep="first").rows())
            for name in units
        }
        named = {
            name: {text: each for text in lines[name] if (each := named_period(text, unit))}
            for name, unit in units.items()
        }
        # The preamble's dates may settle the order of the rows', but need no order beside them.
        needed = {} if "day" in units.values() and len(units) == 1 else self._written
        pieces = {text: line for line, text in needed.values()} | {
            piece: line
            for name in units
            for text, line in sorted(lines[name].items(), key=lambda each: each[1])
            if text not in named[name]
            for piece in re.split(_RANGE, text)
        }
        with suppress(Unclear):
            self._dates.iso(pl.Series([t for _, t in self._written.values()], dtype=pl.String))
        days = self._read(pieces)
        with suppress(TouchlineError):
            days |= self._read({text: line for line, text in self._written.values()})
        self._stated = {n: day for n, (_, text) in self._written.items() if (day := days.get(text))}
        for name, unit in units.items():
            for text in lines[name].keys() - named[name].keys():
                match [days[piece] for piece in re.split(_RANGE, text)]:
                    case [date() as day]:
                        named[name][text] = period_from(day, unit)
                    case [date() as first, date() as last]:
                        named[name][text] = first, last
        return named

    def _read(self, lines: dict[str, int]) -> dict[str, date | None]:
        texts = pl.Series(list(lines), dtype=pl.String)
        try:
            standard = self._dates.iso(texts)
        except Unclear as doubt:
            text = texts[doubt.index]
            raise TouchlineError(f"{self._place} {lines[text]}: day is {text!r}: {doubt}") from None
        return {text: date_of(iso, self._zone) for text, iso in zip(texts, standard, strict=True)}


def dates_in(place: str, rows: pl.DataFrame, name: str, settings: Settings) -> pl.Series:
    """A column of ISO 8601 times as dates. Raises TouchlineError."""
    zone, written = ZoneInfo(settings.timezone), rows[name].drop_nulls().unique()
    days = pl.Series([date_of(text, zone) for text in written], dtype=pl.Date)
    dates = rows[name].replace_strict(written, days, default=None, return_dtype=pl.Date)
    refuse(place, rows, pl.lit(dates).is_null(), name, _DATE_FIX)
    return dates
