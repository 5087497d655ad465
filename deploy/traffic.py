"""Endless traffic from the simulated shop, for the compose file.

Events may not be stamped ahead of the clock, so the shop opens a year ago. Its first 60 days are
sent at once, to train on. Then a day passes each minute, and real time once it has caught up.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from touchline.cli.live import stop_on_signals
from touchline.models.errors import TouchlineError
from touchline.models.journeys import DAY, SECOND
from touchline.offline.simulation import simulate
from touchline.streamer.events.times import now
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.settings import load_settings

OPENED_DAYS_AGO, HISTORY_DAYS = 365, 60
SEASON_DAYS, SEASON_USERS = 120, 60_000  # simulated at a time
TICK_SECONDS, SPEED = 0.25, 1440
PROGRESS = Path("traffic.progress")  # so that a restart goes on, and sends nothing late


def shop_events(opened: int, since: int) -> Iterator[tuple[int, str, bytes]]:
    """The time, user and record of each event from `since` on, without end."""
    season = (since - opened) // (SEASON_DAYS * DAY)
    while True:
        start = opened + season * SEASON_DAYS * DAY
        shop = simulate(users=SEASON_USERS, days=SEASON_DAYS, seed=season, start=start)
        times = shop.events["timestamp"].dt.epoch("us")
        events = zip(times, shop.events["user_id"], shop.records(), strict=True)
        yield from (event for event in events if event[0] >= since)
        season += 1


def main() -> None:
    stop, admin = stop_on_signals(), Admin(load_settings())
    admin.create_missing_topics()

    def give_up_if_stopped(_: float) -> None:
        if stop.is_set():
            raise admin.clients.unavailable()

    sender = Sender(admin.clients, give_up_if_stopped)
    opened = sent_until = (now() // DAY - OPENED_DAYS_AGO) * DAY
    if PROGRESS.exists():
        opened, sent_until = json.loads(PROGRESS.read_text())
    events = shop_events(opened, sent_until)
    at, user_id, record = next(events)
    while not stop.is_set():
        sent_until = min(now(), sent_until + round(TICK_SECONDS * SPEED * SECOND))
        sent_until = max(sent_until, opened + HISTORY_DAYS * DAY)
        while at < sent_until:
            sender.put(admin.input, user_id, record)
            at, user_id, record = next(events)
        sender.flush()
        draft = PROGRESS.with_suffix(".part")
        draft.write_text(json.dumps([opened, sent_until]))
        draft.replace(PROGRESS)
        time.sleep(TICK_SECONDS)


if __name__ == "__main__":
    try:
        main()
    except TouchlineError as error:
        raise SystemExit(f"error: {error}") from None
