"""A history's daily spend, as one `spend` record for each day, channel, campaign and account."""

from collections import Counter, defaultdict
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import polars as pl

from touchline.models.errors import TouchlineError
from touchline.streamer.events.event import MILLIONTHS, Event
from touchline.streamer.events.fields import Fields
from touchline.streamer.events.spend import Payer, payer_named
from touchline.streamer.events.times import Calendar, day_name, day_number, now, parse_time
from touchline.streamer.settings import Settings

Timestamp = str | int | float | None
_Key = tuple[int, str, str]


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
        self._daily_spend: dict[_Key, dict[Payer, SpendRow]] = defaultdict(dict)

    def add(self, event: Event, row: SpendRow, adds_up: bool) -> None:
        """A file's rows for one key add up. In a recording, and between files, the last stands."""
        key, payer = (
            (self._day(event.time), event.channel, event.campaign),
            payer_named(event.refers_to),
        )
        row = row._replace(currency=row.currency and self._settings.currency)
        for other, held in self._daily_spend[key].items() if adds_up else ():
            if held.file == row.file and other[2:] == payer[2:] and other.may_share_owner(payer):
                currency = held.currency or row.currency
                payer, row = other, held._replace(cost=held.cost + row.cost, currency=currency)
                break
        self._put(key, payer, row)

    def add_table(
        self, spend: pl.DataFrame, file: int, first_time: int | None, until: int | None
    ) -> None:
        """Add rows from `read_spend`. Spend with no day falls on the day of `first_time`."""
        zone, table = ZoneInfo(self._settings.timezone), Counter[tuple[_Key, Payer]]()
        # With no account, each file, and each channel that the user named, is replaced by itself.
        named = pl.when(pl.col("usual_channel") == "").then("channel").fill_null("")
        report = (
            pl.when(pl.col("account") == "")
            .then(pl.struct("file", named).rank("dense"))
            .cast(pl.String)
        )
        rows = spend.select("day", "channel", "campaign", "platform", "account", report, "cost")
        exported_at = now()
        for day, channel, campaign, platform, account, part, cost in rows.iter_rows():
            if day is None and first_time is None:
                raise TouchlineError(
                    f"the spend of {channel!r} has no day, which is needed here; add a column `day`"
                )
            key = day_number(day) if day else self._day(first_time or 0), channel, campaign
            table[key, Payer(platform, account, exported_at, part or "")] += cost
        for line, ((key, payer), cost) in enumerate(table.items(), 1):
            if until is None or parse_time(day_name(key[0]), zone) <= until:
                row = SpendRow(file, line, cost, day_name(key[0]), self._settings.currency)
                self._put(key, payer, row)

    def records(self) -> list[tuple[SpendRow, bytes]]:
        written = []
        for (_, channel, campaign), rows in self._daily_spend.items():
            for payer, row in rows.items():
                fields = Fields(
                    type="spend",
                    timestamp=row.timestamp,
                    channel=channel,
                    campaign=campaign or None,
                    cost="{}.{:06}".format(*divmod(row.cost, MILLIONTHS)),
                    currency=row.currency,
                    platform=payer.platform or None,
                    account=payer.account or None,
                    exported_at=payer.exported_at or None,
                    report=payer.report or None,
                )
                written.append((row, msgspec.json.encode(fields)))
        return written

    def _put(self, key: _Key, payer: Payer, row: SpendRow) -> None:
        """Only what depends on the order of arrival is settled here. The engine does the rest."""
        held = self._daily_spend[key]
        for other in list(held):
            if other.may_share_owner(payer) and not (other.exported_at and payer.exported_at):
                del held[other]
        held[payer] = row


def with_usual_channels(spend: pl.DataFrame) -> pl.DataFrame:
    """Add a cost of 0 in each campaign's usual channel, where its spend counts in another.

    That replaces whatever was sent for it before a rule moved it.
    """
    moved = spend.filter(
        pl.col("usual_channel") != "", pl.col("usual_channel") != pl.col("channel")
    )
    return pl.concat([spend, moved.with_columns(channel="usual_channel", cost=pl.col("cost") * 0)])
