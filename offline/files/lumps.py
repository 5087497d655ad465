"""A history's lump spend, as one `spend` record for each day, channel and campaign."""

from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import polars as pl

from touchline.models.errors import TouchlineError
from touchline.streamer.events import MILLIONTHS, Event
from touchline.streamer.fields import Fields
from touchline.streamer.settings import Settings
from touchline.streamer.times import Calendar, day_name, day_number, parse_time

Timestamp = str | int | float | None


class Lump(NamedTuple):
    file: int
    line: int
    cost: int
    timestamp: Timestamp  # as written
    currency: str | None  # None where the rows named none


class Lumps:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._day = Calendar(settings.timezone).day
        self._lumps: dict[tuple[int, str, str], Lump] = {}

    def add(self, event: Event, lump: Lump, adds_up: bool) -> None:
        """A file's rows for one key add up. In a recording, and between files, the last stands."""
        key = self._day(event.time), event.channel, event.campaign
        lump = lump._replace(currency=lump.currency and self._settings.currency)
        if adds_up and (held := self._lumps.get(key)) and held.file == lump.file:
            lump = held._replace(
                cost=held.cost + lump.cost, currency=held.currency or lump.currency
            )
        self._lumps[key] = lump

    def add_table(
        self, spend: pl.DataFrame, file: int, first_time: int | None, until: int | None
    ) -> None:
        """From `read_spend`. Spend with no day falls on that of `first_time`, if given."""
        zone, table = ZoneInfo(self._settings.timezone), dict[tuple[int, str, str], int]()
        for day, channel, campaign, cost in spend.rows():
            if day is None and first_time is None:
                raise TouchlineError(
                    f"the spend of {channel!r} has no day, which is needed here; add a column `day`"
                )
            key = day_number(day) if day else self._day(first_time or 0), channel, campaign
            table[key] = table.get(key, 0) + cost
        for line, (key, cost) in enumerate(table.items(), 1):
            if until is None or parse_time(day_name(key[0]), zone) <= until:
                self._lumps[key] = Lump(file, line, cost, day_name(key[0]), self._settings.currency)

    def records(self) -> list[tuple[Lump, bytes]]:
        written = []
        for (_, channel, campaign), lump in self._lumps.items():
            cost = "{}.{:06}".format(*divmod(lump.cost, MILLIONTHS))
            fields = Fields(
                type="spend",
                timestamp=lump.timestamp,
                channel=channel,
                campaign=campaign or None,
                cost=cost,
                currency=lump.currency,
            )
            written.append((lump, msgspec.json.encode(fields)))
        return written
