"""Asking the workers to credit the stored conversions with the active model."""

import time
from collections.abc import Iterator
from itertools import batched, compress

import numpy as np

from touchline.models.errors import TouchlineError
from touchline.streamer.columnar.users import NEW, OWNER, STAGE
from touchline.streamer.engine.inspection import journeys_in
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.scoring import is_scored_by_other
from touchline.streamer.events.control import Rescore, encode_control
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.records import FORWARDED_HEADER
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.namespace.fingerprint import Namespace
from touchline.streamer.namespace.rounds import Round
from touchline.streamer.state.partition import Partition
from touchline.streamer.stores.base import USERS

_KEYS_A_RECORD = 500
_AHEAD = 20_000  # users asked for before waiting, so that live events are not held up for long
_PAUSE_SECONDS, _LOOK_SECONDS = 0.05, 30


def rescore(namespace: Namespace, admin: Admin, version: str) -> int:
    """Returns the number of conversions, once their revisions are in the feed."""
    sender, asked, waiting = Sender(admin.clients, lambda _: None), 0, 0
    _require_workers(admin)
    for partition, keys, conversions in _stale(namespace, version):
        for some in batched(keys, _KEYS_A_RECORD, strict=False):
            record = encode_control(Rescore(partition.position.state, list(some)))
            sender.put(admin.input, None, record, partition.number, FORWARDED_HEADER)
        asked, waiting = asked + conversions, waiting + len(keys)
        if waiting >= _AHEAD:
            waiting = 0
            _wait(namespace, admin, sender)
    _wait(namespace, admin, sender)
    if left := sum(conversions for *_, conversions in _stale(namespace, version)):
        raise TouchlineError(
            f"{left:,} conversions still lack the credit of model {version}. Either another model "
            "became active, or a worker refuses this one and its log says why"
        )
    return asked


def _stale(namespace: Namespace, version: str) -> Iterator[tuple[Partition, list[UserKey], int]]:
    """Some users who have conversions that this model has not scored, and the count of those."""
    store, limits = namespace.store, Limits.of(namespace.settings)
    for number in range(namespace.partitions):
        for users in store.scan(number, USERS):
            partition = Partition(store, number, namespace.partitions)  # knows all their labels
            journeys = journeys_in(partition, list(users.values()), limits)
            stale = journeys.take((journeys[STAGE] == NEW) & is_scored_by_other(journeys, version))
            has_any = np.bincount(stale.of_user(OWNER), minlength=len(users))
            yield partition, list(compress(users, has_any)), len(stale)


def _wait(namespace: Namespace, admin: Admin, sender: Sender) -> None:
    sender.flush()
    round_, next_look = Round(namespace.store, admin, namespace.partitions), 0.0
    while not round_.is_over():
        time.sleep(_PAUSE_SECONDS)
        if time.monotonic() >= next_look:
            next_look = time.monotonic() + _LOOK_SECONDS
            _require_workers(admin)


def _require_workers(admin: Admin) -> None:
    if not admin.has_workers():
        raise TouchlineError("no worker is running; start one with `touchline run`, and try again")
