"""Workers on the shared broker, with a Redis and a namespace of their own."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.harness import COMMAND, touchline
from benchmarks.processes import PAUSE_MS, Running, running, wait_for
from benchmarks.traffic import FEATURES, Part, Tally, produce
from scripts.redis_server import RedisServer
from touchline.streamer.events.feed import CHANNELS
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.namespace.status import live_summary, read_lag
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import META
from touchline.streamer.state.position import Position
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.summary import Summary

WITH_STOPWATCH = (sys.executable, "-P", str(Path(__file__).with_name("stopwatch.py")))


class Deployment:
    def __init__(self, folder: Path, settings: dict[str, str], redis: RedisServer) -> None:
        self.folder, self.redis = folder, redis
        self.settings = settings | {"redis": redis.url}
        self.admin = Admin(Settings.model_validate(self.settings))
        connection = RedisConnection(redis.url)
        self.store = RedisStore(connection, settings["namespace"])
        self._registry = Registry(connection, settings["namespace"])
        self.sent = Tally()

    def send(self, part: Part, is_keyed: bool = True) -> None:
        produce(part, self.settings["kafka"], self.admin.input, is_keyed)
        self.sent = self.sent.plus(part.events)

    @contextmanager
    def workers(
        self, count: int = 1, command: Sequence[str] = (COMMAND,)
    ) -> Iterator[list[Running]]:
        """Yields once each of them has partitions."""
        options = f'{{"session.timeout.ms": {PAUSE_MS}}}'
        settings = self.settings | {"metrics": "127.0.0.1:0", "kafka_options": options}
        with ExitStack() as stack:
            logs = [self.folder / f"worker{number}.log" for number in range(count)]
            run = [*command, "run"]
            workers = [stack.enter_context(running(log, settings, run)) for log in logs]
            wait_for(lambda: all("assigned partitions" in log.read_text() for log in logs), workers)
            yield workers

    def wait_until_idle(self, workers: Sequence[Running]) -> None:
        """Until all is read, and all that has expired is gone."""

        def is_idle() -> bool:
            states = (self.store.snapshot(n, (META,)) for n in range(Settings().partitions))
            positions = (Position.of(state.tables[META]) for state in states)
            has_forgotten = (at.next_expiry >= at.proven_time or at.is_held for at in positions)
            return not read_lag(self.store, self.admin) and all(has_forgotten)

        wait_for(is_idle, workers)

    def load(self, part: Part, workers: Sequence[Running]) -> Summary:
        """Also waits for a first summary, whose process has a start-up of its own."""
        self.send(part)
        self.wait_until_idle(workers)
        summaries = (self.admin.topics[CHANNELS], 0)
        wait_for(lambda: self.admin.ends_of([summaries])[summaries], workers)
        return self.checked_summary()

    def checked_summary(self) -> Summary:
        summary = live_summary(self.store, effects=self._registry.active_effects())
        self.sent.check(summary)
        return summary


@contextmanager
def deployed(
    bench: Bench, model: Path, features: Mapping[str, str] = FEATURES
) -> Iterator[Deployment]:
    with bench.folder() as folder, bench.namespace() as settings, bench.redis() as redis:
        deployment = Deployment(folder, settings | dict(features), redis)
        touchline(folder, deployment.settings, "model", "push", model)
        yield deployment
