"""The shipped configuration, rules and dashboards on a real Prometheus."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from string import Template
from threading import Thread

import pytest
import yaml

from scripts.programs import run_quietly
from scripts.prometheus_server import PrometheusServer, promtool_program
from scripts.server import wait_until
from tests.deploy.watching import HOSTILE, ROOT, address_of
from tests.histories import end_of, event, history
from tests.models.builders import tiny_bundle
from tests.offline.report.summaries import judged_summary
from touchline.models.bundle import ModelBundle
from touchline.streamer.monitoring.business import set_window
from touchline.streamer.monitoring.metrics import BusinessMetrics
from touchline.streamer.namespace.registry import Registry

pytestmark = pytest.mark.slow

CONFIG = ROOT / "deploy/prometheus"
RULES = yaml.safe_load((CONFIG / "alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARDS = {
    path.stem: json.loads(path.read_text())
    for path in (ROOT / "deploy/grafana/dashboards").iterdir()
}
WATCHED = {"metrics": "127.0.0.1:0", "summary_interval": "0.3s"}


def test_every_alert_fires_when_it_should_and_only_then():
    cases = ROOT / "tests/deploy/alerts.test.yml"
    run_quietly([promtool_program(), "check", "config", CONFIG / "prometheus.yml"])
    run_quietly([promtool_program(), "test", "rules", cases])
    checks = [
        c for test in yaml.safe_load(cases.read_text())["tests"] for c in test["promql_expr_test"]
    ]
    fired = {s["labels"] for check in checks for s in check["exp_samples"]}
    assert {re.search(r"Touchline\w+", labels)[0] for labels in fired} == {
        r["alert"] for r in RULES
    }


def dashboard_queries(dashboard, **choices):
    """By panel and then by target, as the dashboard opens unless `choices` say otherwise."""
    chosen = {v["name"]: v["current"]["value"] for v in dashboard["templating"]["list"]} | choices
    return {
        panel["title"]: {
            target["refId"]: Template(target["expr"]).substitute(chosen, __rate_interval="1m")
            for target in panel["targets"]
        }
        for panel in dashboard["panels"]
    }


@contextmanager
def serving(page):
    """The address of a server that answers with what `page` returns."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(page())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_the_marketing_dashboard_follows_verdicts_and_the_margin(tmp_path):
    metrics, panels = BusinessMetrics("shop"), dashboard_queries(DASHBOARDS["marketing"])
    with serving(lambda: metrics.render()) as address:
        job = {"job_name": "touchline", "static_configs": [{"targets": [address]}]}
        config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
        with PrometheusServer(tmp_path / "prometheus", config) as prometheus:

            def shown(title, label="channel"):
                return {
                    target: {labels.get(label): value for labels, value in prometheus.query(query)}
                    for target, query in panels[title].items()
                }

            def show(summary, state):
                nonlocal metrics
                set_window(fresh := BusinessMetrics("shop"), "30d", summary)
                metrics, expected = fresh, {"A": {None: state}}
                wait_until(lambda: shown("The incremental model") == expected, "a scrape", 60)

            assert shown("The incremental model") == {"A": {None: 0}}
            show(judged_summary(margin=0.6), state=2)
            assert shown("Return on spend ($model)") == {
                "pays_back": {"social": 3},
                "unclear": {"search": 1.5},
                "loses": {"tv": 0.4},
                "prior": {"coupons": 9},
                "no_verdict": {},
            }
            assert shown("Break-even") == {"A": {None: pytest.approx(1 / 0.6)}}
            assert shown("Test next") == {"A": {"coupons": 1}}
            table = "What each return rests on (incremental)"
            assert [shown(table)[end]["tv"] for end in "CD"] == [0.1, 0.8]
            assert {"awareness", "new", "unpaid"} < shown(table, "kind")["A"].keys()
            assert shown("Cost per conversion ($model)")["A"]["tv"] == 25

            show(judged_summary(unscored=900), state=1)
            for title in ("Return on spend ($model)", "Cost per conversion ($model)"):
                assert not any(shown(title).values())


def expected_figures(live, today):
    """What `status --json` says, under the labels of the business metrics."""
    figures = {}
    for window, days in (("all", None), ("7d", 7), ("30d", 30)):
        flags = ("--from", today - timedelta(days - 1), "--to", today) if days else ()
        status = json.loads(live.run("status", "--json", *flags).stdout)
        for name in ("conversions", "value"):
            figures[name, window, None, None] = status[name]
        for channel, row in status["channels"].items():
            figures["channel_spend", window, channel, None] = row["spend"]
            for model, credit in row["models"].items():
                for name in ("conversions", "value", "roas", "removal_effect"):
                    if credit.get(name) is not None:
                        figures[f"channel_{name}", window, channel, model] = credit[name]
    return pytest.approx(figures)


def business_figures(prometheus):
    """Under a plain sum, which any second copy would double."""
    names = '{__name__=~"touchline_(channel_)?(spend|conversions|value|roas|removal_effect)"}'
    figures = {}
    for labels, value in prometheus.query(f"sum by (__name__, window, channel, model) ({names})"):
        name = labels["__name__"].removeprefix("touchline_")
        figures[name, labels["window"], labels.get("channel"), labels.get("model")] = value
    return figures


@pytest.mark.real_kafka
def test_dashboards_have_data_and_figures_equal_status_through_a_restart(live, tmp_path):
    tiny, events = tiny_bundle(), history(1, users=60)
    metadata = {"history_end": "2026-01-01T00:00:00Z"}
    Registry.connect(live.settings).push(ModelBundle(tiny.darnn, tiny.incremental, (), metadata))
    last = {"timestamp": end_of(events)}
    for name in HOSTILE:
        events += [
            event("t", 0, name, name, cost=2) | last,
            event("o", 0, None, name, value=7) | last,
        ]
    events.sort(key=lambda each: each["timestamp"])
    workers = [live.worker(**WATCHED), live.worker(**WATCHED)]
    addresses = list(map(address_of, workers))

    config = yaml.safe_load((CONFIG / "prometheus.yml").read_text())
    config |= {"global": {"scrape_interval": "500ms"}, "rule_files": [str(CONFIG / "alerts.yml")]}
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": addresses}]
    with PrometheusServer(tmp_path / "prometheus", config) as prometheus:

        def wait_for(query, expected):
            wait_until(lambda: [v for _, v in prometheus.query(query)] == [expected], query, 60)

        wait_for("count(touchline_partitions > 0 and touchline_ready == 1)", 2)
        half = len(events) // 2
        live.produce([*events[:half], events[half - 1], b"junk"])
        wait_for("count(touchline_unknown_values_total) > bool 0", 1)  # a rate needs two samples
        live.produce(events[half:])
        status = live.settled()
        for outcome, count in status["events"].items():
            wait_for(f'sum(touchline_events_total{{outcome="{outcome}"}})', count)
        wait_for("sum(touchline_conversion_latency_seconds_count)", status["conversions"])

        expected = expected_figures(live, datetime.fromtimestamp(end_of(events), UTC).date())
        wait_until(lambda: business_figures(prometheus) == expected, "the figures of status", 60)
        for name in HOSTILE:
            assert business_figures(prometheus)["channel_value", "7d", name, "darnn"] == 7
        # These channels are new to the tiny model, so another test covers `incremental`'s queries.
        for dashboard in DASHBOARDS.values():
            panels = dashboard_queries(dashboard, model="darnn").values()
            for query in (query for panel in panels for query in panel.values()):
                if not re.search("incremental|verdict|evidence|next_test", query):
                    assert any(v == v for _, v in prometheus.query(query)), query  # not NaN
        for name in {name for rule in RULES for name in re.findall(r"touchline_\w+", rule["expr"])}:
            assert prometheus.query(name), name

        # Each hands over in turn, so the last to lead has started from nothing.
        for worker, address in zip(workers, addresses, strict=True):
            worker.stop()
            live.ready_worker(**WATCHED | {"metrics": address})
        since = datetime.now(UTC).timestamp()
        wait_for(f"touchline_summary_timestamp_seconds > bool {since}", 1)
        assert business_figures(prometheus) == expected
        wait_for('count(count_over_time(touchline_conversions{window="all"}[1h]))', 1)
        wait_for("sum(touchline_events_total)", 0)
