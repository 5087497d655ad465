"""What is known once all spend files are read."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from touchline.streamer.formats.campaigns import Campaign

# A text that is unknown is "".
SCHEMA = pl.Schema(
    {
        "day": pl.Date,  # null in a file that has none
        "platform": pl.String,
        "account": pl.String,
        "channel": pl.String,
        "campaign": pl.String,
        "campaign_id": pl.String,
        "usual_channel": pl.String,  # that of its platform and type, unless the user named one
        "cost": pl.Int64,  # in millionths
        "file": pl.Int32,  # a place in `Spent.files`
    }
)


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
    rows: pl.DataFrame  # see SCHEMA
    files: list[SpendFile]
    campaigns: list[Campaign]
    cleared: pl.DataFrame  # rows of 0, which replace what release 0.1.0 sent for the same files
