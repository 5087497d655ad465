"""How often each path did and did not convert: from counts, a 0/1 flag or its last state."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.readers.conversion_flags import NO, YES
from touchline.offline.readers.path_columns import CONVERSIONS, COUNT, FLAG, NULLS, VALUE
from touchline.offline.readers.path_states import ending_in
from touchline.offline.tables.strict import refuse
from touchline.streamer.formats.reading import plain

_LARGEST = 1e18  # so that sums stay finite


def outcomes(
    place: str, frame: pl.DataFrame, headers: Mapping[str, str], given: Collection[str]
) -> tuple[pl.DataFrame, list[str]] | None:
    """`conversions`, `value` and `nulls`, and the columns that need no mention.

    None if nothing tells them. The user has named the columns `given`. Raises TouchlineError.
    """
    flag = _flag(place, frame, headers, given)
    if flag is not None:
        source, converted = flag
        used = [source, COUNT, NULLS]
        journeys = _amounts(place, frame, COUNT) if COUNT in frame else 1.0
        conversions, nulls = converted * journeys, (1 - converted) * journeys
    elif CONVERSIONS in frame:
        used, conversions = [CONVERSIONS], _amounts(place, frame, CONVERSIONS)
        nulls = pl.Series(np.zeros(frame.height))
        if COUNT in frame and NULLS not in frame:
            rest = _amounts(place, frame, COUNT) - conversions
            if COUNT in given or (rest >= 0).all():
                refuse(place, frame, pl.lit(rest < 0), COUNT, "that is less than the conversions")
                _require_counts(conversions, rest, headers, given)
                used, nulls = [*used, COUNT, NULLS], rest
    else:
        return None
    if NULLS in frame:
        used, nulls = [*used, NULLS], _amounts(place, frame, NULLS)
    if VALUE in frame:
        # pandas saves NaN as an empty cell, so a gap is 0 only where nothing else could be meant.
        used, value = [*used, VALUE], _amounts(place, frame, VALUE, may_be_empty=conversions == 0)
    else:
        value = pl.Series(np.zeros(frame.height))
    return pl.DataFrame({"conversions": conversions, "value": value, "nulls": nulls}), used


def _flag(
    place: str, frame: pl.DataFrame, headers: Mapping[str, str], given: Collection[str]
) -> tuple[str, pl.Series] | None:
    """The column that says whether a row's journeys converted, and what it says, as 1 or 0."""
    if FLAG in frame and (FLAG in given or CONVERSIONS not in frame):
        said = _yes_or_no(frame[FLAG])
        fix = f"write 1 or 0; if it counts conversions, give --map {CONVERSIONS}=COLUMN"
        refuse(place, frame, pl.lit(said.is_null()), FLAG, fix)
        return FLAG, said
    if CONVERSIONS not in frame:
        won, lost = (frame["path"].str.contains(ending_in(end)) for end in ("conversion", "null"))
        return ("path", won.cast(pl.Float64)) if (won | lost).all() else None
    if NULLS in frame or plain(headers.get(CONVERSIONS, CONVERSIONS)) == plain(CONVERSIONS):
        return None
    cells = frame[CONVERSIONS]
    if (said := _yes_or_no(cells)).has_nulls() or cells.has_nulls():
        return None
    # A row with no conversions and no other count can only stand for a journey that had none.
    is_worded = cells.cast(pl.String).cast(pl.Float64, strict=False).has_nulls()
    return (CONVERSIONS, said) if is_worded or (COUNT not in frame and said.min() == 0) else None


def _yes_or_no(cells: pl.Series) -> pl.Series:
    meanings = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
    words = cells.cast(pl.String).str.to_lowercase().fill_null("")
    return words.replace_strict(meanings, default=None, return_dtype=pl.Float64)


def _require_counts(
    conversions: pl.Series, rest: pl.Series, headers: Mapping[str, str], given: Collection[str]
) -> None:
    """Beside 15 journeys, a 1 may mean that one converted or that all did."""
    may_be_flag = conversions.is_in([0.0, 1.0]).all() and (conversions * rest).sum() > 0
    if may_be_flag and CONVERSIONS not in given:
        ours, count = headers[CONVERSIONS], headers.get(COUNT, COUNT)
        raise TouchlineError(
            f"the column {ours!r} holds only 0 and 1, so it may count conversions or mark all of "
            f"{count!r} as converted; give --map '{CONVERSIONS}={ours}' or --map '{FLAG}={ours}'"
        )


def _amounts(
    place: str, frame: pl.DataFrame, name: str, may_be_empty: pl.Series | None = None
) -> pl.Series:
    cells = frame[name]
    if cells.dtype.is_integer() and not cells.has_nulls():
        numbers = pl.Series(cells.to_numpy().astype(np.float64))  # quicker than polars' cast
    else:
        numbers = cells.cast(pl.Float64, strict=False)
    if may_be_empty is not None and cells.has_nulls():
        numbers = numbers.set(cells.is_null() & may_be_empty, 0.0)
    plain_numbers = numbers.to_numpy()  # with NaN for a gap
    if not 0 <= plain_numbers.min() <= plain_numbers.max() <= _LARGEST:
        wrong = ~numbers.is_between(0, _LARGEST).fill_null(False)
        refuse(place, frame, pl.lit(wrong), name, "write a number from 0 to 1e18")
    return numbers
