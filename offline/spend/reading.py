"""Spend files, plain or as ad platforms hand them out, as one table of daily spend."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.spend.cells import require_used
from touchline.offline.spend.exports import exports_in
from touchline.offline.spend.format_1 import format_1_rows
from touchline.offline.spend.replacing import standing
from touchline.offline.spend.report import Report, read_report
from touchline.offline.spend.spent import SCHEMA, Spent
from touchline.offline.tables.columns import LINE
from touchline.offline.tables.project import in_its_terms, readings
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.fields import MAX_AMOUNT
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.settings import Settings

_KEY = [name for name in SCHEMA if name != "cost"]
_MOST_DAYS = 10_000_000


def read_spend(paths: Iterable[Path | tuple[str, Path]], settings: Settings) -> Spent:
    """A pair names the channel of all its file's rows. Raises TouchlineError."""
    given = [each if isinstance(each, tuple) else (None, each) for each in paths]
    reports = [each for channel, path in given for each in _reports(Path(path), channel, settings)]
    require_used([each.unused_map for each in reports if not each.file.source], settings)
    exports = [each for at, report in enumerate(reports) for each in exports_in(at, report)]
    tables, files = [pl.DataFrame(schema=SCHEMA)], [report.file for report in reports]
    cleared = tables.copy()
    for export, rows in standing(exports).items():
        file = files[export.file]
        account = export.account_id or export.account or file.source
        rows = rows.with_columns(account=pl.lit(account), file=export.file)
        sums = rows.group_by(_KEY).agg(pl.col("cost").cast(pl.Int128).sum())
        if (sums["cost"] > MAX_AMOUNT * MILLIONTHS).any():
            fix = "is over 1e12; check its unit"
            raise TouchlineError(f"{file.path}: a campaign's cost for one day {fix}")
        tables.append(sums.select(SCHEMA.names()).cast(SCHEMA))
        cleared.append(format_1_rows(tables[-1], export.report))
        gone = int(export.rows["cost"].cast(pl.Int128).sum()) - int(sums["cost"].sum())
        files[export.file] = replace(file, replaced=file.replaced + gone)
    rows = pl.concat(tables).sort("day", "channel", "campaign", "platform", "account", "cost")
    return Spent(rows, files, _campaigns(rows), pl.concat(cleared))


def _reports(path: Path, channel: str | None, settings: Settings) -> list[Report]:
    """One for each source that names the file. They add up, so none may have another's money."""
    reports = []
    for own in readings(path, settings, "spend"):
        with in_its_terms(own):
            reports.append(_within_limit(read_report(path, channel, own)))
    for one, other in combinations(reports, 2):
        lines = set(one.rows[LINE]) & set(other.rows[LINE])
        if lines and one.headers.get("cost") == other.headers.get("cost"):
            raise TouchlineError(
                f"{path}, line {min(lines)} would count twice, in sources.{one.file.source} and "
                f"sources.{other.file.source}; narrow their `files`, or part the rows with `keep`"
            )
    return reports


def _within_limit(report: Report) -> Report:
    rows = report.rows
    if (rows["last"] - rows["first"]).dt.total_days().sum() + rows.height > _MOST_DAYS:
        raise TouchlineError(
            f"{report.file.path} spreads over more than {_MOST_DAYS:,} rows of a day; split it"
        )
    return report


def _campaigns(rows: pl.DataFrame) -> list[Campaign]:
    named = rows.select("platform", "campaign_id", "campaign", "channel").unique().rows()
    return sorted(Campaign(*row) for row in named if row[1] or row[2])
