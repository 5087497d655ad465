"""One run of `make bench`: its options, and the broker and inputs that its benchmarks share."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka.admin import AdminClient

from benchmarks.harness import touchline
from benchmarks.traffic import CHANNELS, FEATURES, WARM_UP_DAYS, Part, shop, split
from scripts.kafka_server import AS_DEPLOYED, KafkaServer
from scripts.redis_likes import SERVERS
from scripts.redis_server import RedisServer

SHOP_USERS, SHOP_DAYS = 360_000, 60
TRAINING_USERS = 10_000


class Bench:
    """Shared things are made when first asked for, and last until `cleanup` closes."""

    def __init__(self, runs: int, scale: float, cleanup: ExitStack, store: str = "redis") -> None:
        self.runs, self._scale, self._cleanup = runs, scale, cleanup
        self._models: dict[tuple[str | None, int], Path] = {}
        self._numbers, self._store = count(), SERVERS[store]

    def scaled(self, size: int, least: int = 1) -> int:
        return max(round(size * self._scale), least)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="touchline-bench-") as directory:
            yield Path(directory)

    @cached_property
    def kafka(self) -> KafkaServer:
        return self._cleanup.enter_context(
            KafkaServer(self._lasting_folder(), java_options=AS_DEPLOYED)
        )

    @cached_property
    def shop(self) -> list[Part]:
        """The events that warm a job up, and those that it is measured on."""
        simulation = shop(self.scaled(SHOP_USERS), SHOP_DAYS)
        return split(simulation, self._lasting_folder(), WARM_UP_DAYS)

    def model(self, features: Mapping[str, str] = FEATURES, channels: int = CHANNELS) -> Path:
        if (key := (features.get("features"), channels)) not in self._models:
            folder = self._lasting_folder()
            shop(TRAINING_USERS, seed=2, channels=channels).write(folder / "training.jsonl")
            touchline(folder, features, "train", "training.jsonl", "--out", "model")
            self._models[key] = folder / "model"
        return self._models[key]

    @contextmanager
    def namespace(self) -> Iterator[dict[str, str]]:
        """Settings for a new namespace. Topics whose names start with it are deleted afterwards."""
        name, address = f"bench{next(self._numbers):04}", self.kafka.address
        yield {"kafka": address, "namespace": name}
        admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
        topics = [topic for topic in admin.list_topics().topics if topic.startswith(name)]
        for deletion in admin.delete_topics(topics).values():
            deletion.result()

    @contextmanager
    def redis(self) -> Iterator[RedisServer]:
        """A new one, that writes its log to disk every second."""
        config = {"appendfsync": "everysec"}
        with self.folder() as folder, self._store(folder, append_only=True, config=config) as redis:
            yield redis

    def _lasting_folder(self) -> Path:
        return self._cleanup.enter_context(self.folder())
