"""Several kinds of conversion: a user's events as each name sees them, with the others left out.

Each such view is a layer, and is cut as a user of its own. The totals are those of the default
name. Two differences are stored beside them, and only users with a conversion add to those:
from the default name to no conversions at all, and from there to each other name.
"""

from typing import NamedTuple

import numpy as np

from touchline.models.journeys import Ints
from touchline.streamer.columnar.events import KIND, REFERS_TO, EventTable, spans
from touchline.streamer.columnar.labels import known_code
from touchline.streamer.columnar.users import (
    LAYER,
    OWNER,
    SCOPE,
    STAGE,
    START,
    STOP,
    USER,
)
from touchline.streamer.events.event import CONVERSION
from touchline.streamer.totals.keys import NO_CONVERSIONS

# A user's LAYER. The first two are real users, with the default name's conversions.
ONLY, DEFAULT = 0, 1  # of one with no conversion of any name, and of one with some
NAMED = 2  # with the conversions of the name that is its SCOPE
BARE, BARE_TAKEN_BACK = 3, 4  # with none; to be added to its SCOPE's totals, or taken from them

_NO_CONVERSIONS = known_code(NO_CONVERSIONS)
_TOUCH = -1


class Layered(NamedTuple):
    users: Ints
    versions: Ints  # the old ones in their users' order, then glances, then the new ones
    origins: Ints  # for each row of the table, itself or the row that it is a copy of


def add_layers(table: EventTable, users: Ints, versions: Ints) -> Layered:
    rows, origins = table.rows[: table.used], np.arange(table.used)
    users[:, OWNER] = np.arange(len(users))
    is_conversion = rows[:, KIND] == CONVERSION
    before = np.concatenate([[0], is_conversion.cumsum()])
    converts = before[versions[:, STOP]] > before[versions[:, START]]
    if not converts.any():
        return Layered(users, versions, origins)

    # Each row's name as a code, which is 0 for the default; and who has which other name.
    names = np.where(is_conversion, 0, _TOUCH)
    own = spans(versions[converts, START], versions[converts, STOP])
    is_named = is_conversion[own] & (rows[own, REFERS_TO] != 0)
    owners = versions[converts, USER].repeat((versions[:, STOP] - versions[:, START])[converts])
    if len(named := own[is_named]):
        names[named] = table.labels.codes.of(table.heap.strings(rows[named, REFERS_TO]))
    holders, held = np.divmod(np.unique(owners[is_named] << 32 | names[named]), 1 << 32)
    buyers = np.unique(versions[converts, USER])

    users[buyers, LAYER] = DEFAULT
    more = users[np.concatenate([buyers, holders, holders])]
    more[:, LAYER] = np.repeat([BARE, NAMED, BARE_TAKEN_BACK], [len(buyers), *[len(holders)] * 2])
    more[:, SCOPE] = np.concatenate([np.full(len(buyers), _NO_CONVERSIONS), held, held])
    copies = _versions_of(more[:, OWNER], versions)
    copies[:, USER] += len(users)
    users, versions = np.concatenate([users, more]), np.concatenate([versions, copies])

    is_filtered = users[:, LAYER] > DEFAULT
    is_filtered[holders] = True
    seen = np.where(users[:, LAYER] >= BARE, _TOUCH, users[:, SCOPE])
    chosen = np.flatnonzero(is_filtered[versions[:, USER]])
    sizes = versions[chosen, STOP] - versions[chosen, START]
    sources = spans(versions[chosen, START], versions[chosen, STOP])
    is_seen = (names[sources] == _TOUCH) | (
        names[sources] == seen[versions[chosen, USER]].repeat(sizes)
    )
    ends = table.used + np.concatenate([[0], is_seen.cumsum()])
    versions[chosen, START], versions[chosen, STOP] = (
        ends[sizes.cumsum() - sizes],
        ends[sizes.cumsum()],
    )
    first = table.take_rows(len(sources := sources[is_seen]))
    table.rows[first : table.used] = table.rows[sources]
    in_order = versions[versions[:, STAGE].astype(np.int8).argsort(kind="stable")]
    return Layered(users, in_order, np.concatenate([origins, sources]))


def _versions_of(owners: Ints, versions: Ints) -> Ints:
    """A copy of each owner's versions, whose USER is a place in `owners`."""
    by_user = versions[:, USER].argsort(kind="stable")
    starts, stops = (
        versions[by_user, USER].searchsorted(owners, side) for side in ("left", "right")
    )
    copies: Ints = versions[by_user[spans(starts, stops)]]
    copies[:, USER] = np.arange(len(owners)).repeat(stops - starts)
    return copies
