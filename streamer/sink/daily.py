"""Making `daily` equal to the totals in Redis, by writing only the rows that differ."""

import polars as pl
from xxhash import xxh3_128_hexdigest

from touchline.streamer.namespace.fingerprint import stored_fingerprint
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.settings import PURCHASE, Settings
from touchline.streamer.sink.database import Cursor, as_csv
from touchline.streamer.sink.schema import add_columns, copy_into
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.daily import daily_table

# Whole rows are compared as text, in which a null equals a null.
_DELETE_OUTDATED = """
    DELETE FROM daily WHERE day = ANY (%s::date[])
    AND NOT EXISTS (SELECT FROM fresh WHERE fresh::text = daily::text)
"""
_INSERT_NEW = """
    INSERT INTO daily SELECT * FROM fresh WHERE NOT EXISTS (
        SELECT FROM daily WHERE day = ANY (%s::date[]) AND daily::text = fresh::text
    )
"""


class DailySource:
    def __init__(self, settings: Settings) -> None:
        connection = RedisConnection(settings.redis.get_secret_value())
        self._store = RedisStore(connection, settings.namespace)
        self._registry = Registry(connection, settings.namespace)

    def read(self) -> pl.DataFrame | None:
        """None if Redis holds nothing of the namespace, which must not empty the table."""
        if (fingerprint := stored_fingerprint(self._store)) is None:
            return None
        totals = read_totals(self._store, fingerprint.partitions)
        default = fingerprint.settings.get("conversion", PURCHASE)
        return daily_table(totals, default, self._registry.active_effects())


def refresh(cursor: Cursor, table: pl.DataFrame) -> None:
    """Only the days whose digest has changed are sent."""
    add_columns(cursor, "daily", table)
    stored = dict(cursor.execute("SELECT day, digest FROM sink_days").fetchall())
    digests = {day: xxh3_128_hexdigest(as_csv(rows)) for (day,), rows in table.group_by("day")}
    if not (days := [day for day in stored | digests if stored.get(day) != digests.get(day)]):
        return
    cursor.execute("CREATE TEMPORARY TABLE fresh (LIKE daily) ON COMMIT DROP")
    copy_into(cursor, "fresh", table.filter(pl.col("day").is_in(days)))
    # Statistics lag behind both tables, and a nested loop over them would be quadratic.
    cursor.execute("SET LOCAL enable_nestloop = off; SET LOCAL jit = off")
    cursor.execute("SET LOCAL extra_float_digits = 1")
    cursor.execute(_DELETE_OUTDATED, (days,))
    cursor.execute(_INSERT_NEW, (days,))
    cursor.execute("DELETE FROM sink_days WHERE day = ANY (%s::date[])", (days,))
    kept = [(day, digests[day]) for day in days if day in digests]
    cursor.executemany("INSERT INTO sink_days VALUES (%s, %s)", kept)
