"""Criteo's Attribution Modeling for Bidding data set, as published, in Touchline's columns."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from touchline.offline.tables.columns import LINE, Chunk, Column
from touchline.offline.tables.opening import InputFile
from touchline.offline.tables.reading import read_table
from touchline.streamer.settings import CRITEO_FEATURES, Settings

# Not click_pos, click_nb, attribution or cpo: they give the outcome away.
_NEEDED = ("timestamp", "uid", "campaign", "conversion_timestamp", "conversion_id", "click", "cost")
_COLUMNS = [Column(name, required=True) for name in (*_NEEDED, *CRITEO_FEATURES)]
_COST_SCALE = 1000  # the published costs are near a millionth, the smallest amount that is kept


def read_criteo(source: InputFile, settings: Settings) -> Iterator[Chunk]:
    """Each row as a touch, and each conversion once, with a value of 1."""
    seen: set[str] = set()
    cost = pl.col("cost").cast(pl.Float64, strict=False) * _COST_SCALE
    for chunk in read_table(source, _COLUMNS, settings):
        touches = chunk.frame.select(
            LINE,
            "timestamp",
            pl.col(CRITEO_FEATURES).name.prefix("features."),
            event_id=pl.format("{}-{}", "timestamp", pl.col(LINE).cast(pl.String).str.zfill(8)),
            user_id="uid",
            type=pl.when(click="1").then(pl.lit("click")).otherwise(pl.lit("impression")),
            channel="campaign",
            cost=pl.coalesce(cost.cast(pl.String), "cost"),
        )
        yield replace(chunk, frame=touches)

        # A conversion is repeated on each impression before it, and ids collide across users.
        conversions = chunk.frame.filter(pl.col("conversion_timestamp") != "-1").select(
            LINE,
            timestamp="conversion_timestamp",
            event_id=pl.format("c{}-{}", "conversion_id", "conversion_timestamp"),
            user_id="uid",
            type=pl.lit("conversion"),
            value=pl.lit("1"),
        )
        keys = conversions.select(pl.concat_str("user_id", "event_id", separator=" ")).to_series()
        is_new = keys.is_first_distinct() & pl.Series(
            [k not in seen for k in keys], dtype=pl.Boolean
        )
        seen.update(keys)
        yield Chunk(conversions.filter(is_new))
