import json
import os
import pty
import signal
import subprocess

import polars as pl

from scripts.server import wait_until
from tests.histories import event, history
from tests.integration.live import COMMAND
from tests.streamer.engine.test_names import with_names
from tests.streamer.totals.test_daily import check_daily
from tests.views import check_view


def test_watch_follows_the_totals_and_keeps_the_report_fresh(live, tmp_path):
    live.ready_worker()
    watch = [*COMMAND, "status", "--watch", "--every", "0.3s"]
    table = live.start(*watch, "--out", tmp_path / "out").wait_for_log("0 conversions worth 0.00")
    lines = live.start(*watch, "--json").wait_for_log('"conversions":0')
    live.produce([event("t", 0, "search", cost=2), event("o", 1, value=50)])
    table.wait_for_log("1 conversions worth 50.00").stop()
    lines.wait_for_log('"conversions":1,').stop()

    assert "\x1b" not in table.log  # a file is no terminal
    assert json.loads(lines.log.splitlines()[-1])["value"] == 50
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "too few conversions to judge" in page and "25.00" in page
    assert f"Live totals of {live.namespace}" in page and "The Markov graph" in page


def test_a_terminal_gets_the_rows_that_fit_and_ctrl_c_ends_it(live):
    live.ready_worker()
    live.produce([event(f"t{n}", 0, f"channel{n}") for n in range(30)])
    live.settled()
    ours, theirs = pty.openpty()
    env = os.environ | live.env() | {"TERM": "xterm", "LINES": "20"}
    with subprocess.Popen([*COMMAND, "status", "--watch"], stdout=theirs, env=env) as watching:
        os.close(theirs)
        screen = b""
        while b"lag:" not in screen:
            screen += os.read(ours, 4096)
        watching.send_signal(signal.SIGINT)
    os.close(ours)
    assert watching.returncode == 0
    assert screen.startswith(b"\x1b[2J") and b"and 23 more" in screen
    assert screen.count(b"\n") < 20


def test_every_view_is_live_and_follows_the_workers_settings(live, tmp_path):
    events = sorted(with_names(history(3, users=60), 3), key=lambda each: each["timestamp"])
    live.ready_worker(conversion="trial", currency="EUR", summary_interval="0.3s")
    live.produce(events)
    assert (live.settled()["conversion"], live.settled()["currency"]) == ("trial", "EUR")

    by, days = ("campaign", "week", "customer"), ("--from", "2026-01-20", "--to", "2026-01-29")
    flags = "--conversion", "purchase", "--by", ",".join(by), "--credit-day", "touch", "--compare"
    summary = json.loads(live.run("status", "--json", *flags, *days).stdout)
    check_view(summary, events, by, first="2026-01-20", last="2026-01-29", on_touch_day=True)
    before = {"first": "2026-01-10", "last": "2026-01-19", "on_touch_day": True}
    check_view(summary["previous"], events, by[::2], **before)
    live.run("status", "--out", tmp_path, "--tables", "parquet")
    check_daily(pl.read_parquet(tmp_path / "daily.parquet"), events, default="trial")

    more = {"cost": 1, "timestamp": events[-1]["timestamp"]}
    live.produce([event(f"t{n}", 0, f"channel{n}", f"user{n}", **more) for n in range(300)])
    whole = live.settled()["channels"]

    def published():
        return json.loads(live.read("channels")[-1])["channels"]

    wait_until(lambda: published().get("(other)", {}).get("rest") == 205, "the summary", 30)
    touches = [sum(row["touches"] for row in rows.values()) for rows in (published(), whole)]
    assert len(published()) == 102 and touches[0] == touches[1]
