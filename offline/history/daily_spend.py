"""A history's daily spend, as one `spend` record for each day, channel and campaign."""

from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import polars as pl

from touchline.models.errors import TouchlineError
from touchline.streamer.events.event import MILLIONTHS, Event
from touchline.streamer.events.fields import Fields
from touchline.streamer.events.times import Calendar, day_name, day_number, parse_time
from touchline.streamer.settings import Settings

Timestamp = str | int | float | None


class SpendRow(NamedTuple):
    file: int
    line: int
    cost: int
    timestamp: Timestamp  # as written
    currency: str | None  # None where the rows named none


class DailySpend:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._day = Calendar(settings.timezone).day
        self._daily_spend: dict[tuple[int, str, str], SpendRow] = {}

    def add(self, event: Event, row: SpendRow, adds_up: bool) -> None:
        """A file's rows for one key add up. In a recording, and between files, the last stands."""
        key = self._day(event.time), event.channel, event.campaign
        row = row._replace(currency=row.currency and self._settings.currency)
        if adds_up and (held := self._daily_spend.get(key)) and held.file == row.file:
            row = held._replace(cost=held.cost + row.cost, currency=held.currency or row.currency)
        self._daily_spend[key] = row

    def add_table(
        self, spend: pl.DataFrame, file: int, first_time: int | None, until: int | None
    ) -> None:
        """Add a table from `read_spend`. Spend with no day falls on the day of `first_time`."""
        zone, table = ZoneInfo(self._settings.timezone), dict[tuple[int, str, str], int]()
        for day, channel, campaign, cost in spend["day", "channel", "campaign", "cost"].rows():
            if day is None and first_time is None:
                raise TouchlineError(
                    f"the spend of {channel!r} has no day, which is needed here; add a column `day`"
                )
            key = day_number(day) if day else self._day(first_time or 0), channel, campaign
            table[key] = table.get(key, 0) + cost
        for line, (key, cost) in enumerate(table.items(), 1):
            if until is None or parse_time(day_name(key[0]), zone) <= until:
                self._daily_spend[key] = SpendRow(
                    file, line, cost, day_name(key[0]), self._settings.currency
                )

    def records(self) -> list[tuple[SpendRow, bytes]]:
        written = []
        for (_, channel, campaign), row in self._daily_spend.items():
            cost = "{}.{:06}".format(*divmod(row.cost, MILLIONTHS))
            fields = Fields(
                type="spend",
                timestamp=row.timestamp,
                channel=channel,
                campaign=campaign or None,
                cost=cost,
                currency=row.currency,
            )
            written.append((row, msgspec.json.encode(fields)))
        return written
