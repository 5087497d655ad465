"""The feed, as the files that `replay --out` writes."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import compress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from touchline.models.atomic import replacing_files
from touchline.offline.tables.writing import write_parts
from touchline.streamer.events import feed
from touchline.streamer.events.erased import ErasedRecords
from touchline.streamer.state.erasures import Erasure, erasures_in
from touchline.streamer.totals.credit_table import Layout, credit_table

_BYTES_AT_ONCE = 4 * 1024 * 1024


class FeedFile:
    """JSON Lines that end up holding the last revision of each journey, and no retracted one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._keys = array("q")
        self._retractions: list[int] = []

    def add(self, key: str, record: bytes | None) -> None:
        if record is None or feed.is_retraction(record):
            self._retractions.append(len(self._keys))
        self._keys.append(hash(key))
        self._file.write((record or b"") + b"\n")

    def drop_superseded(self, path: Path, erasures: list[Erasure]) -> None:
        self._file.flush()
        if erasures:
            erased = ErasedRecords(erasures)
            with path.open("rb") as source:
                for key, line in zip(self._keys, source, strict=True):
                    erased.see(str(key), line.strip() or None)
            self._retractions += np.flatnonzero(
                np.isin(self._keys, list(map(int, erased.keys())))
            ).tolist()
        keys = np.frombuffer(self._keys, np.int64)
        kept = np.zeros(len(keys), np.bool_)
        kept[len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]] = True
        kept[self._retractions] = False
        if not kept.all():
            with path.open("rb") as source:
                self._file.seek(0)  # what is written never overtakes what has been read
                self._file.writelines(compress(source, kept))
            self._file.truncate()


@contextmanager
def open_output(
    directory: Path, layout: Layout, suffix: str
) -> Iterator[Callable[[Sequence[feed.Message]], None]]:
    """Give a sink that writes the feed's files, and then the table of credits.

    Earlier files are replaced only on success.
    """
    directory.mkdir(parents=True, exist_ok=True)
    topics = (feed.ATTRIBUTIONS, feed.TIMEOUTS, feed.REJECTS)
    with replacing_files(directory) as unfinished, ExitStack() as stack:
        parts = {topic: unfinished / f"{topic}.jsonl" for topic in topics}
        files = {topic: FeedFile(stack.enter_context(parts[topic].open("wb"))) for topic in topics}
        erased: list[str] = []

        def publish(messages: Sequence[feed.Message]) -> None:
            for topic, key, record in messages:
                if file := files.get(topic):
                    file.add(key, record)
                elif topic == feed.ERASED:
                    erased.append(key)

        yield publish
        for topic, part in parts.items():
            files[topic].drop_superseded(part, erasures_in(erased))
        stack.close()
        write_parts(_credits(parts[feed.ATTRIBUTIONS], layout), unfinished / f"credits.{suffix}")


def _credits(attributions: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    with attributions.open("rb") as file:
        while True:
            lines = file.readlines(_BYTES_AT_ONCE)
            yield credit_table(list(map(feed.decode_attribution, lines)), layout)
            if not file.peek():
                return
