"""Checking a part of an event file, and giving each row its place in time."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from touchline.offline.files.lumps import Timestamp
from touchline.offline.files.parts import Records
from touchline.offline.files.rows import UNUSABLE, Row, frame_of
from touchline.streamer.decoding import Decoder
from touchline.streamer.engine.admission import FUTURE_TOLERANCE
from touchline.streamer.engine.users import encode
from touchline.streamer.events import (
    CONVERSION,
    IMPRESSION,
    REFUND,
    SPEND,
    Event,
    Rejected,
    unpack_features,
)
from touchline.streamer.fields import parse_fields
from touchline.streamer.settings import Settings
from touchline.streamer.times import NEVER, now

Other = tuple[
    int, str, Event, Timestamp, str | None
]  # line, user, event, and two fields as written


@dataclass
class Observed:
    """What some rows show about their file."""

    usable: int = 0
    unusable: int = 0
    skipped: int = 0
    problem: tuple[int, str] | None = None  # the first line that cannot be used, and why
    unread_flag: str | None = None
    features: set[str] = field(default_factory=set)
    channels: set[str] = field(default_factory=set)
    has_conversions: bool = False
    first_time: int = NEVER  # of touches and conversions
    last_time: int = -1
    # Spend, links and erasures, which matter beyond their own rows.
    others: list[Other] = field(default_factory=list)


@dataclass(frozen=True)
class Ranker:
    settings: Settings
    until: int
    file: int
    layout: str
    keeps_events: bool

    def rank(self, part: Records) -> tuple[pl.DataFrame, Observed]:
        found = Observed(skipped=part.skipped, unread_flag=part.unread_flag)
        check, pack, features = Decoder(self.settings).check, self.keeps_events, set()
        latest = now() + FUTURE_TOLERANCE
        rows: list[Row] = []
        for record, line in zip(part.records, part.lines, strict=True):
            try:
                fields = parse_fields(record)
                user, event = check(fields)
            except Rejected as rejected:
                if found.problem is None or line < found.problem[0]:
                    found.problem = line, part.problems.get(line, rejected.message)
                found.unusable += 1
                rows.append(self.unchecked(record, line))
                continue
            kind, given = event.kind, fields.event_id
            if kind < CONVERSION:
                features.add(event.features)
                found.channels.add(event.channel)
            elif kind == CONVERSION:
                found.has_conversions = True
            elif kind != REFUND and event.time <= min(self.until, latest):
                found.others.append((line, user, event, fields.timestamp, fields.currency))
                if kind == SPEND:
                    continue
            idless = given != event.id and (given is None or not str(given).strip())
            rank = 2 * event.time + (kind >= CONVERSION)
            rows.append((rank, line, user, kind, idless, record, encode(event) if pack else None))

        found.usable = len(part.records) - found.unusable
        found.features = {name for packed in features for name in unpack_features(packed)}
        # In a recording, equal id-less records are resends, as they were live.
        flat = self.layout != "jsonl" and bool(self.settings.features)
        frame = frame_of(rows, self.file, self.layout != "recording", flat)
        frame = frame.filter((time := pl.col("rank") // 2) <= self.until)
        moves_time = (pl.col("kind") <= CONVERSION) & pl.col("event").is_not_null()
        times = frame.select(time.filter(moves_time & (time <= latest)))
        if not times.is_empty():
            found.first_time, found.last_time = times.min().item(), times.max().item()
        return frame, found

    def unchecked(self, record: bytes, line: int) -> Row:
        """A worker with other settings may accept what these reject, so it must keep its place."""
        try:
            fields = parse_fields(record)
            fields.currency = None
            user, event = self.featureless.check(fields)
        except Rejected:
            return UNUSABLE, line, "", IMPRESSION, False, record, None
        return (
            2 * event.time + (event.kind >= CONVERSION),
            line,
            user,
            event.kind,
            False,
            record,
            None,
        )

    @cached_property
    def featureless(self) -> Decoder:
        return Decoder(self.settings.model_copy(update={"features": ()}))
