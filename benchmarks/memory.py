"""Redis's memory over 90 days of steady traffic, with 36-character user and event ids."""

from collections.abc import Mapping

from benchmarks.bench import Bench
from benchmarks.deployment import Deployment, deployed
from benchmarks.harness import Figures, report
from benchmarks.traffic import FEATURES, Part, shop, split, with_three_names
from touchline.streamer.columnar.users import START, STOP
from touchline.streamer.engine.engine import Engine
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import Partition
from touchline.streamer.state.stored_totals import CHANGES, NAMES, TOTALS

USERS = 180_000
DAYS = (45, 60, 75, 90)


def run(bench: Bench) -> None:
    with bench.folder() as folder:
        parts = split(simulation := shop(bench.scaled(USERS), DAYS[-1]), folder, *DAYS[:-1])
        for title, features in {"no features": {}, "two features": FEATURES}.items():
            report([_measure(bench, parts, features) for _ in range(bench.runs)], title)
        parts = split(with_three_names(simulation), folder, *DAYS[:-1])
        report([_measure(bench, parts, {}) for _ in range(bench.runs)], "three kinds of conversion")


def _measure(bench: Bench, parts: list[Part], features: Mapping[str, str]) -> Figures:
    with deployed(bench, bench.model(features), features) as site, site.workers() as workers:
        without_events, used = _used_bytes(site), []
        for part in parts:
            site.load(part, workers)
            used.append(_used_bytes(site) - without_events)
        touches, totals = _retained_touches(site), _bytes_of_totals(site)
    return {f"day {day}, MB": size / 1e6 for day, size in zip(DAYS, used, strict=True)} | {
        f"day {DAYS[-1]} over day {DAYS[0]}": used[-1] / used[0],
        "retained touches": touches,
        "bytes a retained touch": used[-1] / touches,
        "of which daily totals, which are kept for good": totals / touches,
    }


def _used_bytes(site: Deployment) -> int:
    """Less the buffers of clients and of the log, which come and go."""
    info = site.redis.client().info("memory")
    return int(info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"])


def _bytes_of_totals(site: Deployment) -> int:
    redis = site.redis.client()
    keys = [key for name in (TOTALS, NAMES, CHANGES) for key in redis.scan_iter(f"*}}:{name}")]
    return sum(redis.memory_usage(key, samples=0) or 0 for key in keys)


def _retained_touches(site: Deployment) -> int:
    count, engine = Settings().partitions, Engine(Settings())
    partitions = (Partition(site.store, number, count) for number in range(count))
    tables = (each for partition in partitions for each in engine.stored_journeys(partition))
    return sum(int((each[STOP] - each[START] - each.converted).sum()) for each in tables)
