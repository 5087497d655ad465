"""The totals as one flat table, for a BI tool to sum."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from touchline.models.grouping import grouped
from touchline.models.incremental.effects import Effects
from touchline.streamer.events.event import MILLIONTHS, WHOLE
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.credits import CAMPAIGN, CHANNEL, MODEL, completed, models_in
from touchline.streamer.totals.rows import DAY, Rows
from touchline.streamer.totals.spend import without_old_exports
from touchline.streamer.totals.unseen import Unseen

_CELL = DAY, CHANNEL, CAMPAIGN
_CREDITS = {"conversions": (kinds.CREDIT[0], WHOLE), "value": (kinds.CREDIT[1], WHOLE * MILLIONTHS)}
_ACTIVITY = {"touches": (kinds.TOUCHES, 1), "spend": (kinds.SPEND, MILLIONTHS)}

_Amounts = Mapping[str, tuple[Rows, int]]  # by column: its rows, and their unit


def daily_table(
    totals: Columns, default_conversion: str, effects: Effects | None = None
) -> pl.DataFrame:
    """One row for each conversion name, day, channel, campaign and model that has any figure.

    `totals` are as they are stored. Under one model, every column can be summed: `touches` and
    `spend` are on the default name's rows alone. Credit is in `conversions` and `value`, with
    `new_` before them for new customers only, and `_on_touch_day` after them for that day.
    """
    totals = without_old_exports(totals)
    return pl.concat(
        _of_name(totals, name, None if name else effects).insert_column(
            4, pl.lit(name or default_conversion).alias("conversion_name")
        )
        for name in (None, *totals.other_conversions())
    )


def _of_name(totals: Columns, name: str | None, effects: Effects | None) -> pl.DataFrame:
    plain = totals.select(name)
    models, unseen = models_in(plain), Unseen.within(plain, effects)
    # All choices must give the same codes to the names that they add.
    totals, credits = totals.naming(*completed(plain, models).names), {}
    totals = totals.naming(*models, *(unseen.names() if unseen else ()))
    for suffix, on_touch_day in (("", False), ("_on_touch_day", True)):
        for prefix in ("", "new_"):
            own = totals.select(name, "new" if prefix else None, on_touch_day)
            own = unseen.moved(own, on_touch_day, by_campaign=True) if unseen else own
            own = completed(own, models)
            for measure, (kind, unit) in _CREDITS.items():
                rows = own.rows(kind, MODEL + 1).summed((*_CELL, MODEL))
                credits[prefix + measure + suffix] = rows, unit
    paid = own.within(range(0)) if name else own
    activity = {
        column: (paid.rows(kind, MODEL).summed(_CELL), unit)
        for column, (kind, unit) in _ACTIVITY.items()
    }
    return _frame(own, models, activity, credits)


def _frame(
    totals: Columns, models: list[str], activity: _Amounts, credits: _Amounts
) -> pl.DataFrame:
    amounts = {**activity, **credits}
    keys = np.hstack([rows.keys[:MODEL] for rows, _ in amounts.values()])
    texts = pl.Series(
        [each if isinstance(each, str) else None for each in totals.names], dtype=pl.String
    )
    rank = texts.rank("dense").fill_null(0).to_numpy().astype(np.int32)
    examples, cells = grouped((keys[DAY], rank[keys[CHANNEL]], rank[keys[CAMPAIGN]]), keys.shape[1])
    ends = np.cumsum([len(rows) for rows, _ in amounts.values()])
    places = dict(zip(amounts, np.split(cells, ends[:-1]), strict=True))
    model_at = np.full(len(texts), -1)
    model_at[list(map(totals.code_of, models))] = range(len(models))

    def spread(column: str) -> np.ndarray:
        """By cell and model."""
        (rows, unit), table = amounts[column], np.zeros((len(examples), len(models) + 1))
        # The spare last place takes the models that are left out.
        model = model_at[rows.keys[MODEL], None] if column in credits else np.arange(len(models))
        table[places[column][:, None], model] = (rows.floats() / unit).round(9)[:, None]
        return table[:, :-1]

    tables = {column: spread(column) for column in amounts}
    is_kept = np.logical_or.reduce([table != 0 for table in tables.values()])
    cell, model = np.nonzero(is_kept)
    keys = keys[:, examples]
    return pl.DataFrame(
        {
            "day": pl.Series(keys[DAY][cell]).cast(pl.Date),
            "channel": texts.gather(keys[CHANNEL][cell]),
            "campaign": texts.gather(keys[CAMPAIGN][cell]),
            "model": pl.Series(models).gather(model),
        }
        | {column: tables.pop(column)[is_kept] for column in amounts}
    ).cast({"touches": pl.Int64})
