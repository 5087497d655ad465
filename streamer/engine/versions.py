"""Cutting each loaded user's events into journeys: as stored, on the way, and as of now."""

from collections.abc import Sequence

import numpy as np

from touchline.models.journeys import Ints
from touchline.streamer.columnar.cutting import cut
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.columnar.layers import add_layers
from touchline.streamer.columnar.users import (
    CLOCK,
    GLANCE,
    IS_ERASED,
    NEW,
    NEW_START,
    NEW_STOP,
    OLD,
    OLD_CLOCK,
    OLD_START,
    OLD_STOP,
    PART,
    STAGE,
    START,
    STOP,
    USER,
    USER_ID,
    VERSION_WIDTH,
)
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.engine.revision import Version
from touchline.streamer.events.times import NEVER

_LAST_VERSION = np.zeros((1, VERSION_WIDTH), np.int64)
NO_GLANCES = np.zeros((0, VERSION_WIDTH), np.int64)


def cut_users(
    users: LoadedUsers, glances: Ints, clocks: Sequence[int], limits: Limits
) -> JourneyTable:
    """`clocks` say how far each partition has now timed its journeys out."""
    more = _add_revisions(users) if users.revisions else NO_GLANCES
    columns, count = users.columns, len(users.columns)
    versions = np.zeros((2 * count + len(glances) + len(more), VERSION_WIDTH), np.int64)
    old, between, new = np.split(versions, [count, len(versions) - count])
    between[: len(glances)], between[len(glances) :] = glances, more
    old[:, STAGE], between[:, STAGE], new[:, STAGE] = OLD, GLANCE, NEW
    old[:, USER] = new[:, USER] = np.arange(count)
    old[:, START : STOP + 1] = columns[:, OLD_START : OLD_STOP + 1]
    new[:, START : STOP + 1] = columns[:, NEW_START : NEW_STOP + 1]
    old[:, CLOCK] = columns[:, OLD_CLOCK]
    new[:, CLOCK] = np.where(columns[:, IS_ERASED], NEVER, np.array(clocks)[columns[:, PART]])
    columns, versions, origins = add_layers(users.table, columns, versions)
    rules = (
        limits.timeout,
        limits.max_touches,
        limits.refund_window,
        limits.repeat_orders == "share",
    )
    found = cut(users.table, np.concatenate([versions, _LAST_VERSION]), *rules)
    return JourneyTable(users.table, columns, *found, origins)


def _add_revisions(users: LoadedUsers) -> Ints:
    """Give the revised users their new rows, and return their glances.

    What a user had at an erasure becomes a user of its own, and the rest starts from nothing.
    """
    columns, table = users.columns, users.table
    finals: dict[int, tuple[str, Version]] = {}
    glances: list[tuple[int, Version]] = []
    erased: list[Ints] = []
    for index, revision in users.revisions.items():
        for user_id, version in revision.erased:
            finals[len(columns) + len(erased)] = user_id, version
            erased.append(columns[index].copy())
            erased[-1][IS_ERASED], columns[index, OLD_STOP] = 1, columns[index, OLD_START]
        if (final := revision.final_version()) is not None:
            finals[index] = revision.id, final
        glances += [(index, version) for version in revision.glances]
    if not (versions := [each for _, each in (*finals.values(), *glances)]):
        return NO_GLANCES
    if erased:
        columns = users.columns = np.concatenate([columns, erased])

    events = [event for version in versions for event in version.events]
    first = table.add_events(events, [each for version in versions for each in version.money])
    rows = np.zeros((len(versions), VERSION_WIDTH), np.int64)
    sizes = np.array([len(version.events) for version in versions])
    rows[:, USER] = [*finals, *(index for index, _ in glances)]
    rows[:, STOP], rows[:, CLOCK] = first + sizes.cumsum(), [each.clock for each in versions]
    rows[:, START] = rows[:, STOP] - sizes
    new = rows[: len(finals)]
    columns[new[:, USER], NEW_START : NEW_STOP + 1] = new[:, START : STOP + 1]
    columns[new[:, USER], USER_ID] = table.heap.add([user_id for user_id, _ in finals.values()])
    users.rewritten += finals
    return rows[len(finals) :]
