"""The notes that a transaction sends to partitions, its own among them."""

from collections import defaultdict
from collections.abc import Iterator

from touchline.streamer.events import feed
from touchline.streamer.events.control import PARCEL_BYTES, Stamp, parcels
from touchline.streamer.events.notes import Misplaced, Note
from touchline.streamer.events.user_ids import Hop, UserKey, hop_of, partition_of


class Post:
    """A note is stamped with the record that caused it.

    After Redis is restored, the same records cause the same notes with the same stamps, and their
    receivers skip them. So a note must depend on the partition's log alone, and never on where a
    batch ends.
    """

    def __init__(self, number: int, count: int) -> None:
        self.number, self.count = number, count
        self.unstamped: list[tuple[int, Note]] = []
        self._stamped: dict[int, list[tuple[Stamp, Note]]] = defaultdict(list)
        self._misplaced: dict[int, Misplaced] = {}
        self._last = -1, -1

    def is_here(self, user_id: str) -> bool:
        return partition_of(user_id, self.count) == self.number

    def hop(self, key: UserKey) -> Hop:
        return hop_of(key, self.number)

    def send(self, partition: int, note: Note) -> None:
        self.unstamped.append((partition, note))

    def send_to(self, user_id: str, note: Note) -> None:
        self.unstamped.append((partition_of(user_id, self.count), note))

    def send_misplaced(self, partition: int, note: Misplaced) -> None:
        """Once for a partition. Its records cause no other note."""
        self._misplaced[partition] = note

    def stamp(self, revision: int) -> None:
        """Call it after each record that has sent notes."""
        for partition, note in self.unstamped:
            self._last = revision, self._last[1] + 1 if self._last[0] == revision else 0
            self._stamped[partition].append((self._last, note))
        self.unstamped.clear()

    def messages(self, state: str) -> list[feed.Message]:
        assert not self.unstamped
        return [
            (feed.CONTROL, str(partition), parcel)
            for partition in self._stamped | self._misplaced
            for parcel in parcels(state, self.number, self._in_order(partition))
        ]

    def _in_order(self, partition: int) -> Iterator[tuple[Stamp, Note]]:
        misplaced, sent = self._misplaced.get(partition), 0
        for stamp, note in self._stamped.get(partition, ()):
            if misplaced:
                yield from _in_pieces(misplaced.part(sent, sent := misplaced.count_until(stamp[0])))
            yield stamp, note
        if misplaced:
            yield from _in_pieces(misplaced.part(sent))


def _in_pieces(note: Misplaced) -> Iterator[tuple[Stamp, Note]]:
    if (count := len(note.records)) > 1 and sum(map(len, note.records)) > PARCEL_BYTES:
        yield from _in_pieces(note.part(0, count // 2))
        yield from _in_pieces(note.part(count // 2))
    elif count:
        yield (note.offsets[-1] + note.revision_lead, 0), note
