"""For your own tests: replay a recorded topic with no server, and assert on what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from touchline.models.bundle import ModelBundle
from touchline.offline.replay.run import replay
from touchline.offline.replay.sources import open_source
from touchline.streamer.events import feed
from touchline.streamer.events.erased import ErasedRecords
from touchline.streamer.settings import checked_settings
from touchline.streamer.state.erasures import erasures_in
from touchline.streamer.totals.summary import Summary, View, summarise

Record = dict[str, Any]


@dataclass(frozen=True)
class Replayed:
    """What a reader of the feed ends up with: each journey's last revision, unless retracted."""

    attributions: list[Record]
    timeouts: list[Record]
    rejects: list[Record]
    summary: Summary

    def attribution(self, user_id: str, conversion_id: str) -> Record:
        """The record of one conversion. Raises KeyError if there is none."""
        for each in self.attributions:
            if (each["user_id"], each["conversion"]["event_id"]) == (user_id, conversion_id):
                return each
        raise KeyError(f"user {user_id!r} has no conversion {conversion_id!r}")


def replay_recording(
    *paths: str | Path, model: str | Path | None = None, **settings: object
) -> Replayed:
    """Replay recordings, or event files, under `settings` such as `timeout="7d"`.

    It reads neither variables nor `touchline.toml`, so a test gives one result everywhere.
    """
    chosen = checked_settings(settings)
    bundle = ModelBundle.load(model, chosen.device) if model else None
    chosen = chosen.keeping(bundle.features if bundle else ())
    topics = (feed.ATTRIBUTIONS, feed.TIMEOUTS, feed.REJECTS)
    standing: dict[str, dict[str, bytes]] = {topic: {} for topic in (*topics, feed.ERASED)}

    def keep(messages: Sequence[feed.Message]) -> None:
        for topic, key, record in messages:
            standing[topic].pop(key, None)
            if topic == feed.ERASED or (record and not feed.is_retraction(record)):
                standing[topic][key] = record or b""

    def kept(topic: str) -> list[Record]:
        erased = ErasedRecords(erasures_in(standing[feed.ERASED]))
        for key, record in standing[topic].items():
            erased.see(key, record)
        gone = set(erased.keys())
        return [
            msgspec.json.decode(each) for key, each in standing[topic].items() if key not in gone
        ]

    with open_source(list(map(Path, paths)), chosen) as source:
        summary = summarise(
            replay(source, chosen, bundle, sink=keep).totals,
            View().under(chosen),
            bundle.effects if bundle else None,
        )
    attributions, timeouts, rejects = map(kept, topics)
    return Replayed(attributions, timeouts, rejects, summary)
