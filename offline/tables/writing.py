"""Tables for spreadsheets and notebooks."""

from pathlib import Path

import polars as pl

from touchline.models.atomic import replacing
from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.tables.formulas import escaped


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Writes CSV or Parquet, as the name says. A file at `path` is replaced only on success."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise UsageError(f"{path}: a table is written as .csv or .parquet; end its name in one")
    try:
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            if suffix == ".csv":
                # Quoted, so that a spreadsheet that also splits at semicolons keeps text whole.
                _inert(frame).write_csv(file, quote_style="non_numeric")
            else:
                frame.write_parquet(file)
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TouchlineError(f"{path} cannot be written: {cause}") from None


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Escape text that a spreadsheet would run. Headers too, since they may be channel names."""
    texts = (cells for cells in frame if cells.dtype in (pl.String, pl.Categorical, pl.Enum))
    frame = frame.with_columns(escaped(cells.cast(pl.String)) for cells in texts)
    headers = escaped(pl.Series(frame.columns, dtype=pl.String))
    return frame.rename(dict(zip(frame.columns, headers, strict=True)))
