"""Frames as people have them in a notebook, as polars frames."""

from typing import Any, Protocol

import polars as pl

from touchline.models.errors import UsageError


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...


def is_pandas(table: object) -> bool:
    return hasattr(table, "iloc")


def to_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not hasattr(frame, "columns") or not is_pandas(frame):
        raise UsageError(f"give a polars or pandas frame or a path, not a {type(frame).__name__}")
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    names = list(map(str, frame.columns))
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"the frame has two columns named {twice[0]!r}; keep one")
    return pl.DataFrame({name: _column(frame.iloc[:, at]) for at, name in enumerate(names)})


def _column(cells: Any) -> pl.Series:
    if getattr(cells.dtype, "tz", None):  # polars knows no fixed offsets
        cells = cells.dt.tz_convert("UTC")
    if getattr(cells.dtype, "storage", None) == "pyarrow" and cells.dtype.type is str:
        # `from_pandas` would join its chunks, which is a copy.
        return pl.Series(pl.from_arrow(cells.array.__arrow_array__(), rechunk=False))
    try:
        return pl.Series(pl.from_pandas(cells))
    except TypeError, ValueError, OverflowError:  # mixed types, which a file would hold as text
        return pl.Series(pl.from_pandas(cells.astype(object).astype("string")))
