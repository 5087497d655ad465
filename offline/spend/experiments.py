"""The experiments table: what a holdout or a regional test found that a channel caused."""

from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.models.incremental.evidence import Experiment
from touchline.offline.spend.days import dates_in
from touchline.offline.tables.columns import LINE, Chunk, Column, Holds, locate
from touchline.offline.tables.parquet import as_text
from touchline.offline.tables.reading import mend
from touchline.offline.tables.strict import read_whole, refuse
from touchline.streamer.events.times import day_number
from touchline.streamer.settings import Settings

MOST_EXPERIMENTS = 200
_GAPS = ("NA", "N/A", "n/a", "NULL", "null", "NaN", r"\N", "-", "--")
_RESULT = ("conversions", "standard_error")
_GROUPS = ("exposed_size", "exposed_conversions", "holdout_size", "holdout_conversions")
_OTHER_NAMES = {
    "conversions": ("incremental_conversions",),
    "standard_error": ("std_error", "stderr", "se"),
    "share": ("audience_share", "spend_share", "audience", "fraction", "coverage"),
    **{
        f"exposed_{each}": (f"test_{each}", f"treatment_{each}") for each in ("size", "conversions")
    },
    **{f"holdout_{each}": (f"control_{each}",) for each in ("size", "conversions")},
}
_COLUMNS = (
    Column("channel", required=True),
    Column("from", Holds.TIME, required=True, fallbacks=("start", "start_date")),
    Column("to", Holds.TIME, required=True, fallbacks=("end", "end_date")),
    Column("campaign", fallbacks=("campaign_name", "campaigns", "campaign_id")),
    Column("region", fallbacks=("regions", "geo", "geos", "market", "markets")),
    *(Column(n, Holds.AMOUNT, fallbacks=names, absent=_GAPS) for n, names in _OTHER_NAMES.items()),
)
_FRAME = "the experiments"


def read_experiments(source: Path | pl.DataFrame | None, settings: Settings) -> list[Experiment]:
    """Raises TouchlineError, naming a file's line or a frame's row (from 0)."""
    if source is None:
        return []
    if isinstance(source, pl.DataFrame):
        place, rows = f"{_FRAME}, row", _from_frame(source, settings)
    else:
        place, rows = f"{source}, line", read_whole(Path(source), _COLUMNS, settings).frame
    if rows.height > MOST_EXPERIMENTS:
        raise TouchlineError(
            f"{place} {rows[LINE][MOST_EXPERIMENTS]}: there may be {MOST_EXPERIMENTS} tests at "
            "most; give each test one row, for all its days"
        )
    rows = rows.with_columns(
        pl.lit(None, pl.String).alias(c.name) for c in _COLUMNS if c.name not in rows
    )
    refuse(place, rows, pl.col("channel").is_null(), "channel", "name the channel that was tested")
    first, last = (dates_in(place, rows, name, settings) for name in ("from", "to"))
    refuse(place, rows, pl.lit(last < first), "to", "it is before `from`")
    tests = rows.select(
        "channel", first, last, *_result(place, rows), "campaign", _share(place, rows)
    )
    is_repeat = ~tests.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    refuse(place, rows, pl.lit(is_repeat), "channel", "an earlier row has the same test; keep one")
    return [
        Experiment(
            channel,
            day_number(start),
            day_number(end),
            caused,
            error,
            campaign,
            share,
            f"{place} {line}",
        )
        for (channel, start, end, caused, error, campaign, share), line in zip(
            tests.rows(), rows[LINE], strict=True
        )
    ]


def _from_frame(frame: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    places = locate(_FRAME, frame.columns, _COLUMNS)
    present = [column for column in _COLUMNS if column.name in places]
    frame = frame.fill_nan(None)
    cells = {c.name: as_text(_FRAME, frame.to_series(places[c.name]), c) for c in present}
    chunk = Chunk(pl.DataFrame(cells).with_row_index(LINE))
    return next(mend([chunk], f"{_FRAME}, row", present, settings)).frame


def _result(place: str, rows: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """Each test's conversions and standard error: as given, or from its two groups."""
    is_raw = pl.any_horizontal(pl.col(_GROUPS).is_not_null())
    either = f"give {' and '.join(_RESULT)}, or else {', '.join(_GROUPS)}"
    for name in _RESULT:
        refuse(place, rows, is_raw & pl.col(name).is_not_null(), name, f"{either}, but not both")

    def number(name: str, applies: pl.Expr, least: float, rule: str) -> pl.Expr:
        refuse(place, rows, applies & pl.col(name).is_null(), name, either)
        value = pl.col(name).cast(pl.Float64, strict=False)
        refuse(place, rows, applies & ~value.is_between(least, 1e12).fill_null(False), name, rule)
        return value

    caused = number("conversions", ~is_raw, -1e12, "write the number that the ads caused")
    error = number("standard_error", ~is_raw, 1e-9, "write a number above 0: no test is exact")
    exposed, held = (number(n, is_raw, 1, "write how many were in the group") for n in _GROUPS[::2])
    won, held_won = (number(n, is_raw, 0, "write a number from 0 up") for n in _GROUPS[1::2])
    scale = exposed / held
    # As counts, and not as shares of people, since one person may convert many times.
    counted_error = (won + 0.5 + (held_won + 0.5) * scale**2).sqrt()
    return (
        pl.coalesce(caused, won - held_won * scale).alias("conversions"),
        pl.coalesce(error, counted_error).alias("standard_error"),
    )


def _share(place: str, rows: pl.DataFrame) -> pl.Expr:
    is_unclear = pl.col("region").is_not_null() & pl.col("share").is_null()
    fix = "a region is named, so give the part of the spend that the result is for, or 1 for all"
    refuse(place, rows, is_unclear, "share", fix)
    written = pl.col("share").fill_null("1")
    number = written.str.strip_suffix("%").str.strip_chars().str.replace(",", ".")
    share = number.cast(pl.Float64, strict=False) / (1 + 99 * written.str.ends_with("%"))
    wrong = ~share.is_between(0, 1, closed="right").fill_null(False)
    refuse(place, rows, wrong, "share", "write a share above 0 and up to 1, such as 0.25 or 25%")
    return share.alias("share")
