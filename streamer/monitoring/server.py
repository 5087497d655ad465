"""A process's HTTP endpoints: /metrics, /healthz and /readyz."""

import errno
import logging
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Protocol

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from touchline.models.errors import UsageError

log = logging.getLogger(__name__)

PORTS_TRIED = 64
_LAST_PORT = 65535
_POLL_SECONDS = 0.1


class Monitor(Protocol):
    def render(self) -> bytes: ...
    def why_not_healthy(self) -> str | None: ...
    def why_not_ready(self) -> str | None: ...


@contextmanager
def serving(address: str, monitor: Monitor) -> Iterator[None]:
    """Serve at `address`, or at the next free port if another worker has that one."""
    server = None if address.lower() == "off" else _listen(address, monitor)
    if server is None:
        yield
        return
    threading.Thread(target=server.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
    with server:
        try:
            yield
        finally:
            server.shutdown()


def _listen(address: str, monitor: Monitor) -> _Server | None:
    match = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+):([0-9]{1,5})", address)
    if match is None or int(match[2]) > _LAST_PORT:
        raise UsageError("setting 'metrics': write HOST:PORT, such as 127.0.0.1:9464, or off")
    host, first = match[1], int(match[2])
    for port in range(first, min(first + PORTS_TRIED, _LAST_PORT + 1)):
        try:
            server = _Server(host, port, monitor)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                continue
            raise UsageError(
                f"cannot serve metrics at {address}: {error.strerror}. "
                "Set TOUCHLINE_METRICS to an address of this machine, or to off"
            ) from None
        url = f"http://{host}:{server.server_address[1]}/metrics"
        if port == first:
            log.info("serving metrics at %s", url)
        else:
            log.warning("port %d is taken; serving metrics at %s", first, url)
        return server
    log.warning("ports %d to %d are taken, so this worker serves no metrics", first, port)
    return None


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, monitor: Monitor) -> None:
        self.monitor = monitor
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host.strip("[]"), port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # a scraper that gave up
            super().handle()

    def do_GET(self) -> None:
        monitor, path = self.server.monitor, self.path.partition("?")[0]
        checks = {"/healthz": monitor.why_not_healthy, "/readyz": monitor.why_not_ready}
        if path == "/metrics":
            self._answer(HTTPStatus.OK, monitor.render(), CONTENT_TYPE_PLAIN_0_0_4)
        elif path not in checks:
            self._answer(HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n")
        elif problem := checks[path]():
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, f"{problem}\n".encode())
        else:
            self._answer(HTTPStatus.OK, b"ok\n")

    do_HEAD = do_GET  # as some load balancers probe

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")  # labels hold users' text
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
