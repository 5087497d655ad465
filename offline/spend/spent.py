"""What is known once all spend files are read."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from touchline.streamer.formats.campaigns import Campaign


@dataclass(frozen=True)
class SpendFile:
    """One reading of a file. Several described sources may each read the same file."""

    path: Path
    source: str  # its name in touchline.toml, or ""
    platform: str  # "" if unknown
    rows: int  # all that were read, with the totals and the dropped
    totals: int  # rows left out, as they sum up others
    dropped: int  # rows left out by `keep` and `drop`
    replaced: int = 0  # its money that another file stands in for, in millionths


@dataclass(frozen=True)
class Spent:
    """`rows` has `day` (null in a file with none), `platform`, `account`, `channel`, `campaign`,
    `cost` in millionths, and `file`, which is a place in `files`. A text that is unknown is "".
    """

    rows: pl.DataFrame
    files: list[SpendFile]
    campaigns: list[Campaign]
