"""`ingest` of Avro. The registry is a small HTTP server that knows two schemas."""

import io
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import urlopen

import fastavro
import pytest

from scripts.server import HOST, free_port, wait_until
from tests.integration.sources import round_robin, source_topic, start_ingest

pytestmark = pytest.mark.real_kafka

FIELDS = {
    "user_id": "string",
    "type": "string",
    "timestamp": {"type": "long", "logicalType": "timestamp-millis"},
    "channel": ["null", "string"],
    "value": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}],
}
SCHEMA = {"type": "record", "name": "Event"}
SCHEMA["fields"] = [{"name": name, "type": type_} for name, type_ in FIELDS.items()]
SCHEMAS = {"1": json.dumps(SCHEMA), "2": '{"type": "nonsense"}'}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        schema = SCHEMAS.get(self.path.partition("?")[0].removeprefix("/schemas/ids/"))
        answer = {"schema": schema} if schema else {"error_code": 40403, "message": "not found"}
        self.send_response(200 if schema else 404)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


def avro(schema_id, type_, channel=None, value=None):
    fields = {"user_id": "ana", "type": type_, "timestamp": datetime(2026, 3, 1, tzinfo=UTC)}
    fastavro.schemaless_writer(
        buffer := io.BytesIO(), SCHEMA, fields | {"channel": channel, "value": value}
    )
    return b"\0" + schema_id.to_bytes(4) + buffer.getvalue()


def test_avro_is_read_once_its_registry_is_up(live):
    click, topic = avro(1, "click", "search"), source_topic(live, 1)
    order = avro(1, "conversion", value=Decimal("59.90"))
    round_robin(live, topic, [click, avro(2, "click"), avro(3, "click"), click[:9], order], 1)
    live.worker()
    port, metrics = free_port(), f"{HOST}:{free_port()}"
    url = f"http://key:hunter2@{HOST}:{port}"
    ingest = start_ingest(
        live, topic, "--format", "touchline", schema_registry=url, metrics=metrics
    )
    ingest.wait_for_log("cannot reach the Schema Registry")
    assert urlopen(f"http://{metrics}/healthz").status == 200
    with pytest.raises(HTTPError, match="503") as refusal:
        urlopen(f"http://{metrics}/readyz")
    refusal.value.close()

    with ThreadingHTTPServer((HOST, port), Registry) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        counted = b"touchline_ingest_read_total 5.0"
        wait_until(
            lambda: counted in urlopen(f"http://{metrics}/metrics").read(), "the records", 60
        )
        registry.shutdown()
    summary = live.settled()
    assert summary["channels"]["search"]["models"]["linear"]["value"] == 59.9
    assert summary["rejects"] == {"malformed": 3}
    assert sum(b"has no schema 3" in each for each in live.read("rejects")) == 1
    assert "hunter2" not in ingest.log
