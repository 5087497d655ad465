import random

import pytest

from touchline.streamer.ingest import merging
from touchline.streamer.ingest.lanes import TIMELESS, Lane
from touchline.streamer.ingest.merging import Merge

STRETCH = 500


def merged(logs, rng, crash=0.0):
    """Reads the logs in random bursts. Returns (partition, offset) as delivered, and peak bytes."""
    marks, out, peak, merge = dict.fromkeys(range(len(logs)), (0, "")), [], 0, None
    while merge is None or not merge.is_drained:
        if merge is None or rng.random() < crash:
            merge, paused = Merge(STRETCH), set()
            merge.lanes = {number: Lane(*mark) for number, mark in marks.items()}
            for number, lane in merge.lanes.items():
                lane.end = len(logs[number])
        ready = [n for n, lane in merge.lanes.items() if n not in paused and not lane.is_caught_up]
        for number in rng.choices(ready, [9**n for n in ready]) if ready else ():
            lane = merge.lanes[number]
            offsets = range(lane.position, min(lane.position + 300, lane.end))
            lane.add(
                [(logs[number][at], at, [((number, at), b"")]) for at in offsets], offsets.stop
            )
        peak = max(peak, sum(lane.held_bytes for lane in merge.lanes.values()))
        out += merge.take()
        while merge.needs_stretch:
            marks = {number: lane.mark() for number, lane in merge.lanes.items()}
            merge.next_stretch()
            out += merge.take()
        paused = merge.ahead(paused)
    return [place for place, _ in out], peak


@pytest.mark.parametrize("crash", [0, 0.03])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_lost_or_far_behind_despite_stray_dates_and_crashes(seed, crash, monkeypatch):
    monkeypatch.setattr(merging, "PAUSE_BYTES", 1_000_000)
    rng = random.Random(seed)
    logs = [list(range(1 + n, 24_000, 3)) for n in range(3)] + [[], [5, 23_000]]
    for log in logs[:3]:
        log[0] = log[2000] = 23_999
        log[rng.randrange(1, 2000)] = TIMELESS
    places, peak = merged(logs, rng, crash)
    assert set(places) == {(n, offset) for n, log in enumerate(logs) for offset in range(len(log))}
    newest = 0
    for time in filter(None, (logs[number][offset] for number, offset in places)):
        assert time >= newest - (STRETCH if crash else 0)
        newest = max(newest, time)
    assert peak < 1_500_000  # of 9,600,000


def test_a_partition_in_no_order_does_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(merging, "MOST_BYTES", 1_000_000)
    log = [time if time % 2 else 1 for time in range(1, 20_000)]
    places, peak = merged([log], random.Random(0))
    assert len(places) == len(log) and peak < 1_500_000
