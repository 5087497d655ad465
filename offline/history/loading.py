"""Event files as one finished history, in time order."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from touchline.models.errors import TouchlineError, some
from touchline.offline.history.cohorts import COHORT_ROWS, Cohorts, SpilledCohort
from touchline.offline.history.contents import Contents
from touchline.offline.history.daily_spend import DailySpend, SpendRow, with_usual_channels
from touchline.offline.history.linking import FileLinks, erasure
from touchline.offline.history.numbering import featureless
from touchline.offline.history.observed import Observed
from touchline.offline.history.pool import Pool
from touchline.offline.history.ranking import Ranker
from touchline.offline.history.rows import HistoryRows
from touchline.offline.history.shared_orders import SharedOrders
from touchline.offline.history.spill import Spill, SpilledLines, open_spill
from touchline.offline.readers.event_files import read_parts
from touchline.offline.readers.order_tables import order_type
from touchline.offline.readers.records import Lines, Part, Records
from touchline.offline.spend.matching import following_campaigns, matched_channels
from touchline.offline.spend.reading import read_spend
from touchline.offline.spend.spent import Spent
from touchline.offline.tables.opening import open_file
from touchline.offline.tables.project import in_its_terms, readings
from touchline.streamer.events.event import REFUND, SPEND
from touchline.streamer.events.times import NEVER
from touchline.streamer.formats.converter import FORMATS
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_LONG = 1.5  # times as long as journeys are kept
LARGE = 200_000  # rows; below this, starting more processes costs more than it saves


class Spend(NamedTuple):
    """Spend files to add. Unless `needs_days`, spend with no day falls on the history's first."""

    files: Sequence[Path | tuple[str, Path]]
    needs_days: bool


class History:
    """The sorted rows of some files. Unusable rows are kept, so that they end in the rejects."""

    def __init__(
        self,
        spill: Spill,
        pool: Pool,
        settings: Settings,
        until: int | None,
        for_replay: bool,
        hides_erased: bool,
    ) -> None:
        self.pool = pool  # whose processes can read the cohorts
        self.cohorts: list[SpilledCohort] = []
        self.rows = 0  # all that `batches` gives, the unusable among them
        self.sources: dict[str, Contents] = {}
        self.spent: Spent | None = None
        self.last_time = -1  # of a touch or conversion
        self.first_touch = self.first_order = NEVER
        self.is_resolved = True  # whether no row's user or order depends on another user's rows
        self._spill, self._settings, self._until = spill, settings, until
        self._for_replay = for_replay
        self._rows = Cohorts(spill, settings, are_many=for_replay)
        self.links, self._daily_spend = FileLinks(hides_erased), DailySpend(settings)
        self._paths: list[Path] = []
        self._first_time = NEVER
        self._unseen_features = set(settings.features)
        self._channels: set[str] = set()
        self._labels: set[tuple[str, str]] = set()
        self._has_conversions = False
        self._unread_flag: tuple[Path, str] | None = None

    @property
    def skipped(self) -> int:
        """The records that mean nothing to attribution."""
        return sum(each.skipped.total() for each in self.sources.values())

    @property
    def unusable(self) -> int:
        return sum(each.rejected for each in self.sources.values())

    @property
    def first_problem(self) -> str | None:
        return next(filter(None, (each.first_problem for each in self.sources.values())), None)

    def batches(self, size: int) -> Iterator[HistoryRows]:
        """The rows, at most `size` at a time. Each call starts from the beginning."""
        for cohort in self.cohorts:
            yield from cohort.batches(size)

    def _load(
        self, paths: Sequence[Path], spend: Spend | None, is_unread: Callable[[], bool]
    ) -> None:
        if spend and spend.files:  # first, since it says which channel a campaign is in
            self.spent = read_spend(spend.files, self._settings)
        for path in paths:
            for settings in readings(path, self._settings, "events"):
                with in_its_terms(settings):
                    self._load_file(path, settings)
        if spend and self.spent:
            first_time = None if spend.needs_days or self._first_time == NEVER else self._first_time
            table = self.spent.rows
            if self._for_replay:
                table = following_campaigns(table, self._labels)
                self.spent = replace(self.spent, rows=table)
            else:
                table = pl.concat([table, self.spent.cleared])
            # Sent spend keeps its names, or sending it again by itself would double it.
            channels = matched_channels(set(table["channel"]), self._channels, self._for_replay)
            table = table.with_columns(pl.col("channel", "usual_channel").replace(channels))
            table = with_usual_channels(table)
            self._daily_spend.add_table(table, len(self._paths), first_time, self._until)
            self._paths.append(Path("--spend"))
        self._add_daily_spend()
        self.cohorts = self._rows.close(self._paths)
        is_long = self.last_time - self._first_time > _LONG * (
            self._settings.timeout + self._settings.lateness
        )
        self.links.moves = self._for_replay or (is_long and is_unread())
        self._resolve()
        if self._unread_flag and not self._has_conversions:
            path, header = self._unread_flag
            raise TouchlineError(
                f"{path} has no row of type conversion, but its column {header!r} seems to mark "
                f"some; read them with --map conversion={header}, or remove that column"
            )
        if self.skipped and self._channels and not self._has_conversions:
            log.warning("no record is a conversion; name those that are with --conversion-events")
        if self._unseen_features and self._channels:
            names = " or ".join(map(repr, sorted(self._unseen_features)))
            raise TouchlineError(
                f"no touch in {', '.join(map(str, paths))} has a feature named {names}; add it as "
                "a column or a key of `features`, or take it out of the `features` setting"
            )

    def _load_file(self, path: Path, settings: Settings) -> None:
        usable, problems = 0, list[tuple[int, str]]()
        name = settings.source.name or (
            settings.format if settings.format in FORMATS else str(path)
        )
        contents = self.sources.setdefault(name, Contents(name))
        contents.files.append(path)
        campaigns = self.spent.campaigns if self.spent else ()
        with open_file(path) as source:
            ranker = replace(self._ranker(len(self._paths), source.layout), settings=settings)
            parts = map(self._set_aside, read_parts(source, settings, campaigns))
            for frame, seen in self.pool.map(ranker.rank, parts, lambda _: self.rows > LARGE):
                usable += seen.usable
                problems += filter(None, [seen.problem])
                contents.add(seen)
                self._add_observed(seen, path, ranker)
                self.rows += frame.height
                self._rows.add(frame)
        self._paths.append(path)
        # Within one file, such rows have been made one refund or refused.
        has_no_ids = (
            order_type(settings.source) == "refund" and "event_id" not in settings.column_map
        )
        if has_no_ids and len(contents.files) > 1 and len(grown := contents.disputed(REFUND)):
            raise TouchlineError(
                f"{path} and another file of sources.{name} give different refunds, at the same "
                f"time, for order {some(grown)}. If the refunded amount has grown, leave out the "
                "older export; if they are separate refunds, map `event_id` to their ids"
            )
        problem = "line {}: {}".format(*min(problems)) if problems else None
        # A source may well have nothing to keep, such as no refund, in one of its files.
        if not usable and (problem or not settings.source.name):
            hint = ". For another tool's export, give its --format" * (
                source.layout == "jsonl" and bool(problem)
            )
            raise TouchlineError(
                f"{path} has no usable row; {problem or 'it holds no events'}{hint}"
            )
        if problem and not contents.first_problem:
            contents.first_problem = f"{path}, {problem}"

    def _set_aside(self, part: Part) -> Part:
        if self._for_replay and isinstance(part, Lines):
            return SpilledLines.of(part, self._spill)
        return part

    def _add_observed(self, seen: Observed, path: Path, ranker: Ranker) -> None:
        self.last_time = max(self.last_time, seen.last_time)
        self._first_time = min(self._first_time, seen.first_time)
        self.first_touch = min(self.first_touch, seen.first_touch)
        self.first_order = min(self.first_order, seen.first_order)
        self._unseen_features -= seen.features
        self._channels |= seen.channels
        self._labels |= seen.labels
        self._has_conversions |= seen.has_conversions
        if seen.unread_flag:
            self._unread_flag = path, seen.unread_flag
        for line, user, event, timestamp, currency in seen.others:
            if event.kind == SPEND:
                row = SpendRow(ranker.file, line, event.amount, timestamp, currency)
                self._daily_spend.add(event, row, adds_up=ranker.layout != "recording")
            else:
                self.links.add(user, event)

    def _ranker(self, file: int, layout: str) -> Ranker:
        until = NEVER if self._until is None else self._until
        return Ranker(
            self._settings, until, file, layout, self._spill if self._for_replay else None
        )

    def _add_daily_spend(self) -> None:
        records = sorted(self._daily_spend.records(), key=lambda each: each[0].file)
        for file, daily_spend in groupby(records, key=lambda each: each[0].file):
            part = Records([], [])
            for row, record in daily_spend:
                part.add(record, row.line)
            self._rows.add(self._ranker(file, "jsonl").rank_unchecked(part))
            self.rows += len(part.records)

    def _resolve(self) -> None:
        """Give rows to their final users, now that all links and orders are known.

        Rows that are sent keep their users, since later files may bear on them too. The exception
        is a long history that no worker is reading, which Redis would otherwise hold all at once.
        """
        links, decoder = self.links, featureless(self._settings)
        if links.changes_rows:
            self._regroup(links.apply(rows, decoder) for rows in self.batches(COHORT_ROWS))
        if not links.is_complete:
            self.is_resolved = False
            if self._for_replay:
                self._regroup(self.batches(COHORT_ROWS))
            return
        parts = (
            (order_id, links.user_of(user, time))
            for source in self.sources.values()
            for rows in source.payments
            for order_id, user, time in rows.filter("has_id").select("key", "user", "time").rows()
        )
        orders = SharedOrders(parts, self._settings)
        self.is_resolved = links.moves or not orders
        if orders and links.moves:
            for cohort in self.cohorts:
                orders.learn(cohort.batches(COHORT_ROWS))
            self._regroup(map(orders.apply, self.batches(COHORT_ROWS)))

    def _regroup(self, batches: Iterable[HistoryRows]) -> None:
        cohorts = Cohorts(self._spill, self._settings, self._for_replay and self.is_resolved)
        for rows in batches:
            cohorts.add(rows.frame.with_columns(idless=False))
        if hidden := self.links.take_hidden():
            part = Records([erasure(*each) for each in hidden], [0] * len(hidden))
            cohorts.add(self._ranker(0, "recording").rank(part)[0])
            self.rows += len(hidden)
        self.cohorts = cohorts.close(self._paths)


@contextmanager
def open_history(
    paths: Sequence[Path],
    settings: Settings,
    until: int | None = None,
    spend: Spend | None = None,
    for_replay: bool = False,
    hides_erased: bool = True,
    is_unread: Callable[[], bool] = lambda: False,
) -> Iterator[History]:
    """Reads and orders `paths`, leaving out the rows after `until`.

    With `for_replay`, the rows come in many cohorts and already decoded. Otherwise there is one.
    `is_unread` says whether they go to an empty topic that has no worker.

    Raises TouchlineError, before any row is given, if a file cannot be read or has no usable row.
    """
    with open_spill() as spill, Pool(settings.processes, [spill.descriptor]) as pool:
        history = History(spill, pool, settings, until, for_replay, hides_erased)
        history._load(paths, spend, is_unread)
        yield history
