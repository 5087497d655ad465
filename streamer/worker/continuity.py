"""Whether a partition's log still goes on from where it was read, and what to do if not."""

import logging
from bisect import bisect_left

from touchline.models.errors import TouchlineError
from touchline.streamer.events.batch import Bookmark
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.ranges import RangeReader
from touchline.streamer.kafka.records import appended_at, bookmark_of
from touchline.streamer.state.position import Position

log = logging.getLogger(__name__)


def is_whole(admin: Admin, reader: RangeReader, number: int, at: Position) -> bool:
    """Whether the next record can be read, and the last one is still the one that was read."""
    first, end = _bounds(admin, number)
    if not first <= at.offset <= end:
        return False
    if at.bookmark is None or at.bookmark.offset < first:
        return True
    found = reader.record_at(admin.input, number, at.bookmark.offset, end)
    return found is not None and bookmark_of(found) == at.bookmark


def resume_offset(
    admin: Admin, reader: RangeReader, number: int, at: Position, skip_lost: bool
) -> int | None:
    """The offset to go on from; None if the log is whole. Raises if unread records were lost."""
    if is_whole(admin, reader, number, at):
        return None
    place, where = (admin.input, number), f"partition {number} of {admin.input}"
    first, end = _bounds(admin, number)
    if at.offset < first:
        loss = f"offsets {at.offset} to {first - 1} of {where} were lost to retention, unread"
        if not skip_lost:
            raise TouchlineError(
                f"{loss}. To go on without them, run `touchline run --skip-lost` once. To count "
                "them, send the whole history to a new TOUCHLINE_NAMESPACE"
            )
        log.warning("%s; skipping them", loss)
        return first
    offset = _first_new(reader, place, range(first, min(at.offset, end)), end, at.bookmark)
    log.warning(
        "Kafka lost the end of %s, which had been read up to offset %s. What was read stays "
        "counted, and reading goes on from offset %s",
        *(where, at.offset, offset),
    )
    return offset


def _bounds(admin: Admin, number: int) -> tuple[int, int]:
    place = admin.input, number
    return admin.firsts_of([place])[place], admin.ends_of([place])[place]


def _first_new(
    reader: RangeReader, place: tuple[str, int], read: range, end: int, last: Bookmark | None
) -> int:
    """The first record written since `last`. In doubt, an earlier one: repeats do no harm."""

    def may_be_new(offset: int) -> bool:
        message = reader.record_at(*place, offset, end)
        if message is None or last is None or appended_at(message) is None:
            return True
        found = bookmark_of(message)
        return found.leader_epoch > last.leader_epoch or found.timestamp >= last.timestamp

    return read.start + bisect_left(read, True, key=may_be_new)
